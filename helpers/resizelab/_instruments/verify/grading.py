"""In a worker: the outcome of one sample. The function stays alive from one to the next, as in a program."""

import contextlib
import functools
import pickle
import resource
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._case.case import cotangent, sides
from ..._case.tensors import to_numpy
from ..._judge.findings import Finding
from ..._judge.grade import Grade
from ..._judge.outcome import Outcome, outcome_of
from ..._referee.problem import Check
from ..._runners.run import LEFT_BEHIND, Run
from ..._runners.runner import Runner
from ..._workers import jobs
from ..._workers.calls import Call
from ..sweeps.sweep import Grading, Row, outcome_columns, outcome_in
from .checking import FOR_PARITY, Broken, broken_promises, promises_for
from .gross import is_gross
from .lines import Lines
from .plans import USUAL_VALUES
from .samples import Sample, call_source
from .tuning import counting_configs

AS_EAGER = "as eager"
# Columns of a row that the table does not get.
PRIVATE = ["lines", "configs", "failure", "later", "checked", "broken", "remarks"]
_MOST_BYTES = 8 << 30  # for a worker on the large cases
_MOST_CRASHES = 10  # each costs a new process
_MOST_DOUBTS = 8  # of a function that has failed already: runs whose verdict takes further runs


class Standard(NamedTuple):
    """What a run is held to."""

    eager: Runner
    parity: bool  # against="eager"
    memory_format: bool


@dataclass
class Lane:
    """What the samples of one batch share."""

    checks_promises: bool = True
    is_large: bool = False
    has_failed: bool = False
    doubts: int = 0
    last_call: str = ""  # the source of the last small call whose values were right


def kept_alive(runner: Runner) -> Runner:
    """The runner, with a function that each worker loads only once."""
    assert runner.function
    loading_once = functools.partial(_call_the_kept, runner.function.pickled)
    return replace(runner, function=replace(runner.function, pickled=pickle.dumps(loading_once)))


_kept = functools.cache(pickle.loads)


def _call_the_kept(pickled: bytes, /, *arguments: Any, **keywords: Any) -> Any:
    return _kept(pickled)(*arguments, **keywords)


def _cap_memory() -> None:
    """A function that needs in × in memory then gets an error on a long axis, and does not exhaust the machine."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY or soft > _MOST_BYTES:
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, hard))


def graded_afresh(runner: Runner, grading: "Verifying") -> Row:
    """A job: the row that a sample gives when the function's variables are as they were at first."""
    _kept.cache_clear()
    return grading.row(runner)


class Verifying(Grading):
    """It grades against the reference, and seeks no more causes than it needs to tell right from wrong."""

    def __init__(self, number: int, sample: Sample, standard: Standard, lane: Lane) -> None:
        super().__init__(number, sample.case, standard.eager if standard.parity else None)
        self.around = sample[1:]
        self.standard = standard
        self.lane = lane

    @functools.cached_property
    def sample(self) -> Sample:
        return Sample(self.judge.case, *self.around)

    def gives_up(self, deaths: list[Run]) -> bool:
        return deaths[-1].status == "timeout" or len(deaths) >= _MOST_CRASHES

    def row(self, runner: Runner) -> Row:
        """With the PRIVATE columns too."""
        if self.lane.is_large and self.judge.case.input.is_cpu:
            _cap_memory()
        self.lines = Lines()
        with counting_configs() as configs:
            row = super().row(runner)
            row |= {"lines": self.lines, "failure": self.failure, "checked": [], "broken": None, "remarks": []}
            has_values = row["status"] == "ok" and len(self.judge.case.input)
            if self.lane.checks_promises and has_values and not outcome_in(row).failed:
                self._check_promises(runner, row)
        self.lane.has_failed |= outcome_in(row).failed
        return row | {"configs": max(configs, default=0)}

    def run(self, runner: Runner) -> Run:
        with self.lines.traced({} if runner.compiler else runner.files):
            if self.sample.earlier:
                call = Call(runner, self.judge.case)
                with contextlib.suppress(Exception), call.ready():  # it has its own verdict, in another sample
                    eval(self.sample.earlier, {"torch": torch, "function": call.function})
            run = jobs.execute(runner, self.judge.case)
        self.failure = run.failure
        return replace(run, status="unsupported") if self._fails_as_eager(run) else run

    def _fails_as_eager(self, run: Run) -> bool:
        """With against="eager", eager's own error is no fault: CUDA's antialias has no room for a large ratio."""
        if not self.standard.parity or run.status != "error" or run.failure == LEFT_BEHIND:
            return False
        return self.base.message.startswith(run.message.partition("\n")[0])

    def outcome(self, runner: Runner, run: Run, findings: list[Finding]) -> Outcome:
        has_a_format = self.standard.memory_format and len(self.judge.case.input)
        return outcome_of(self.judge.case, runner, run, self.base if has_a_format else self.judge.reference(), findings)

    def _check_promises(self, runner: Runner, row: Row) -> None:
        """The first that is broken becomes the row's outcome."""
        assert runner.function
        sample = self.sample._replace(later=self.sample.later or self.lane.last_call)
        if sample.plan.cost <= USUAL_VALUES:
            self.lane.last_call = call_source(runner.function, sample.case)
        promises = list(promises_for(sample))
        row["later"] = sample.later
        row["checked"] = [promise.check for promise in promises]
        with self.lines.traced(runner.files):
            found = list(broken_promises(runner, self.judge.case, promises))
        for broken in found:
            if self.standard.parity and self._eager_breaks_it_too(broken):
                continue
            if self.standard.parity or broken.promise.check not in FOR_PARITY:
                row |= outcome_columns(broken.outcome) | {"broken": broken.promise, "message": broken.message}
                return
            row["remarks"].append(broken)

    def _eager_breaks_it_too(self, broken: Broken) -> bool:
        theirs = broken_promises(self.standard.eager, self.judge.case, [broken.promise])
        return any(other.outcome == broken.outcome for other in theirs)

    def findings(self, run: Run) -> list[Finding]:
        found: list[Finding] = []
        for of in sides(self.judge.case):
            if found and found[0].verdict in ("defect", "not-compared"):  # a wrong output has a wrong gradient
                found.append(Finding(run.name, "reference", of, "not-compared"))
            elif found and AS_EAGER in found[0].causes and self._is_own_transpose(run):
                found.append(replace(found[0], of=of))
            else:
                found.append(self._finding(run, of))
        return found

    def _finding(self, run: Run, of: str) -> Finding:
        judge = self.judge
        look = judge.first_look(run, of)
        if isinstance(look, Check):  # its grade takes further runs, which cost a hundred times as much as this one
            if look.beyond and self._follows_eager(run, of):
                return Finding(run.name, "reference", of, "convention", causes=(AS_EAGER,))
            if not self._settles(run, of, look):
                return Finding(run.name, "reference", of, "not-compared")
        finding = judge.finding(run, judge.reference(), of)
        if finding.blamed and self._errs_as_eager(run, of):
            return replace(finding, verdict="convention", causes=(AS_EAGER,), blamed=())
        if "clamp" in finding.causes and judge.case.input.is_floating_point():  # torch saturates only integers
            return replace(finding, verdict="defect", blamed=(run.name,))
        return finding

    def _settles(self, run: Run, of: str, look: Check) -> bool:
        """Whether the run gets a verdict. A gross error needs no search, and a function that has failed gets few."""
        values = run.values(of)
        assert values is not None
        problem = self.judge.problem(of)
        if values.shape != problem.expected.shape:
            self.judge.remember(run.name, of, Grade("defect", ("shape",)))
        elif look.beyond and is_gross(problem, to_numpy(values), look.outside):
            self.judge.remember(run.name, of, Grade("defect", outside=look.beyond))
        elif self.lane.has_failed:
            self.lane.doubts += 1
            return self.lane.doubts <= _MOST_DOUBTS
        return True

    def _follows_eager(self, run: Run, of: str) -> bool:
        """Whether eager leaves its bound too, and the two agree to within rounding."""
        look = self.judge.first_look(self.base, of)
        return isinstance(look, Check) and look.beyond > 0 and self.agrees_with_eager(run, self.base, of)

    def _errs_as_eager(self, run: Run, of: str) -> bool:
        """For a defect that lies within the bound, such as a sum in a half type: whether eager has the same.

        How much such a sum loses changes with the order of its atomic adds, so a shared cause is enough.
        """
        if not self.standard.parity or not self.agrees_with_eager(run, self.base, of):
            return False
        ours, theirs = self.judge.grade(run, of), self.judge.grade(self.base, of)
        return bool(ours and theirs and ours.causes == theirs.causes and (ours.causes or ours.kind == theirs.kind))

    def _is_own_transpose(self, run: Run) -> bool:
        """Whether <g, f(x)> = <backward(g), x>. Where eager leaves the definition, its own backward need not follow."""
        if run.output is None or run.grad is None:
            return False
        case = self.judge.case
        x, g, y, grad = (to_numpy(t).astype(float) for t in (case.input, cotangent(case), run.output, run.grad))
        allowed = np.sum(self.judge.bound(run, "output") * abs(g)) + np.sum(self.judge.bound(run, "grad") * abs(x))
        return bool(abs(np.sum(g * y) - np.sum(grad * x)) <= allowed)
