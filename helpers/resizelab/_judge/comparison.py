"""The plain record of one comparison. Everything below the front door takes this, and not a `Result`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from .._case.case import sides
from .._case.tensors import dtype_name, memory_format
from .._runners.run import Run
from .._runners.runner import Runner, Settings
from .explain import explain
from .findings import Finding
from .judge import Judge
from .notes import notes_on
from .outcome import Outcome, outcome_of


class Comparison:
    def __init__(self, judge: Judge, settings: Settings, runs: Mapping[str, Run], environment: dict[str, Any]) -> None:
        self.judge = judge
        self.case = judge.case
        self.settings = settings
        self.environment = environment
        reference = runs.get("reference") or judge.reference()
        # In the order asked for, whichever finished first.
        self.runs = {"reference": reference} | {name: runs[name] for name in settings.runners if name in runs}
        self.findings: dict[tuple[str, str, str], Finding] = {}
        self.is_loaded = False
        self.fix_sought: set[tuple[str, str, str]] = set()

    def __getitem__(self, name: str) -> Run:
        if name not in self.runs:
            raise KeyError(f"No run named {name!r}. This result has {tuple(self.runs)}.")
        return self.runs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.runs)

    @property
    def graded(self) -> list[str]:
        """The names of all runs but the reference."""
        return list(self.runs)[1:]

    def runnable(self, name: str) -> Runner | None:
        """The runner behind a run, or None for the reference. ValueError says why it cannot be run here."""
        if self[name].ran == "reference":
            return None
        self.settings.runners[name].check_runnable()
        self.check_device()
        return self.settings.runners[name]

    def check_device(self) -> None:
        device = self.environment["device"]
        if device != str(self.case.input.device):
            raise ValueError(
                f"This result was made on {device} and loaded onto the CPU, where a new run would be of other code. "
                "Call rerun() first, on a machine with that device."
            )

    def finding(self, a: str, b: str = "reference", of: str = "output") -> Finding:
        """It has a fix only once one has been sought."""
        if of not in ("output", "grad"):
            raise ValueError(f"of must be 'output' or 'grad', not {of!r}.")
        if a == b:
            raise ValueError(f"A finding needs two different runs, not {a!r} twice.")
        if (a, b, of) not in self.findings:
            finding = self.judge.finding(self[a], self[b], of)
            if finding.verdict != "not-compared":
                pair = [(self[name], self.settings.runners.get(name)) for name in (a, b)]
                finding = replace(finding, notes=notes_on(self.case, pair, of))
            words = explain(self.judge, finding, self[a], self[b], self["reference"])
            self.findings[a, b, of] = replace(finding, explanation=words)
        return self.findings[a, b, of]

    def outcome(self, name: str, against: str = "reference") -> Outcome:
        """What came of a run, all told: its status, output, gradient, dtype and shape."""
        findings = [self.finding(name, against, of) for of in sides(self.case)]
        return outcome_of(self.case, self.settings.runners[name], self[name], self[against], findings)

    def side_at_fault(self, a: str, b: str, of: str | None) -> str:
        """`of` if it is given. Else the output, or the gradient if only that is at fault."""
        if of:
            return of
        is_only_the_gradient = self.finding(a, b, "grad").blamed and not self.finding(a, b).blamed
        return "grad" if is_only_the_gradient else "output"


def table_row(run: Run, finding: Finding) -> dict[str, Any]:
    values = run.values(finding.of)
    return {
        "runner": run.name,
        "status": run.status,
        "ran": run.ran,
        "verdict": finding.verdict,
        "causes": finding.causes,
        "blamed": finding.blamed,
        "max_abs": finding.max_abs,
        "bound": finding.bound,
        "unequal": finding.unequal,
        "beyond": finding.beyond,
        "output_dtype": None if values is None else dtype_name(values.dtype),
        "output_shape": None if values is None else tuple(values.shape),
        "output_strides": None if values is None else values.stride(),
        "output_format": None if values is None else memory_format(values),
        "seconds": run.seconds,
        "message": run.message,
    }
