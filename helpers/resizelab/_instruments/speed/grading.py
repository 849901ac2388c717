"""In a worker: whether a runner is right, and so may be timed."""

from dataclasses import replace

from ..._case.case import Case
from ..._judge.findings import Finding
from ..._judge.outcome import FAILURES
from ..._runners.run import Run
from ..._runners.runner import Runner
from ..._workers import jobs
from ..sweeps.sweep import Grading, Row, outcome_in

UNTIMED = (*FAILURES, "unexplained", "unsupported")  # outcomes


class RaceGrading(Grading):
    """Against the reference. But where eager has a defect, a runner that does the same can take its place."""

    def __init__(self, number: int, case: Case, eager: Runner) -> None:
        super().__init__(number, case, None)
        self.eager = eager

    def findings(self, run: Run) -> list[Finding]:
        findings = super().findings(run)
        for k, finding in enumerate(findings):
            if finding.blamed and run.name != self.eager.name and self._errs_as_eager(run, finding.of):
                findings[k] = replace(finding, verdict="convention", causes=("as eager",), blamed=())
        return findings

    def _errs_as_eager(self, run: Run, of: str) -> bool:
        self.runners[self.eager.name] = self.eager
        eager = jobs.execute(self.eager, self.judge.case)
        return not self.judge.is_within_bound(eager, of) and self.agrees_with_eager(run, eager, of)


def grade(_: Runner, runner: Runner, grading: RaceGrading) -> Row:
    """The verdict is the outcome of the whole run, with its gradient."""
    row = grading.row(runner)
    outcome = outcome_in(row)
    message = row["message"]
    if outcome.state in UNTIMED and row["status"] == "ok":
        message = f"It is wrong: {outcome}. {message}".strip()
    return dict(verdict=outcome.state, causes=outcome.causes, message=message, output_format=row["output_format"])
