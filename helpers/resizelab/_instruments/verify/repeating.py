"""Running a failure again: alone, after an earlier call, and on smaller cases."""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ..._case.case import Case, output_shape
from ..._case.tensors import to_numpy
from ..._judge.findings import Finding
from ..._judge.outcome import Outcome
from ..._runners.run import Run
from ..._runners.runner import Runner
from ..._workers import jobs, probing, schedule
from ..sweeps.shrink import smallest
from ..sweeps.sweep import Row, outcome_in, unjudged
from .grading import Lane, Standard, Verifying, graded_afresh, kept_alive
from .samples import Sample

SECONDS = 1.5  # for one search. A try that has begun is finished.
Kind = tuple[Outcome, str]


def kind_of(row: Mapping[str, Any]) -> Kind:
    """What the failures of one entry share: their outcome, less any cause of wrong values, and their error."""
    outcome = outcome_in(row)
    if outcome.state == "defect" and not row.get("broken"):
        outcome = outcome._replace(causes=("shape",) if "shape" in outcome.causes else ())
    if outcome.state not in ("error", "crashed", "no gradient"):
        return outcome, ""
    first_line = row["message"].partition("\n")[0].partition(" Last output:")[0]
    return outcome, re.sub(r"\b\d+(\.\d+)?\b", "#", first_line)


class Repeater:
    """Tries samples on one runner, each time with the function's variables as they were at first."""

    def __init__(self, runner: Runner, standard: Standard, row: Row, progress: Callable[[str], None]) -> None:
        self.runner = runner if runner.compiler else kept_alive(runner)
        self.standard = standard
        self.kind = kind_of(row)
        self.checks_promises = bool(row.get("broken")) or row["status"] in ("crashed", "timeout")
        self.progress = progress

    def fails(self, sample: Sample) -> Row | None:
        """Its row, if it fails in the same way."""
        lane = Lane(self.checks_promises and not self.runner.compiler, has_failed=True)
        answer = schedule.call(graded_afresh, self.runner, Verifying(0, sample, self.standard, lane))
        row = unjudged(answer) if isinstance(answer, Run) else answer
        return row if kind_of(row) == self.kind else None

    def after_one_of(self, sample: Sample, calls: Iterable[str]) -> Sample | None:
        """The sample with an earlier call that makes it fail, twice, where it passes without one."""
        deadline = time.monotonic() + SECONDS
        for tries, call in enumerate(calls, 1):
            self.progress(f"seeking the earlier call, after {tries} tries")
            after = sample._replace(earlier=call)
            if self.fails(after) and not self.fails(sample._replace(earlier="")) and self.fails(after):
                return after
            if time.monotonic() > deadline:
                break
        return None

    def shrunk(self, sample: Sample, row: Row, least_telling: int = 0) -> tuple[Sample, Row]:
        """The smallest found within the budget, and its row."""
        search = _Search(self, sample, row, least_telling)
        case = smallest(search, self.progress, SECONDS)
        return sample._replace(case=case), search.row

    def dies_in_the_backward(self, case: Case) -> bool:
        """For a crash, which leaves no word of where it was."""
        forward = schedule.call(probing.responses, self.runner, case, "output", [np.array(to_numpy(case.input))])
        return not isinstance(forward, Run) and schedule.call(jobs.execute, self.runner, case).status == "crashed"


class _Search:
    """It accepts a candidate that fails in the same way."""

    def __init__(self, repeater: Repeater, sample: Sample, row: Row, least_telling: int) -> None:
        self.repeater = repeater
        self.sample = sample
        self.least_telling = least_telling
        self._keep(sample.case, row)

    def _keep(self, case: Case, row: Row) -> None:
        self.case = case
        self.row = row
        self.finding = Finding("", "", row["outcome_of"], "defect", worst=row.get("worst"))

    def accepts(self, case: Case) -> bool:
        if how_telling(case) < self.least_telling:
            return False
        row = self.repeater.fails(self.sample._replace(case=case))
        if row:
            self._keep(case, row)
        return bool(row)


def size_of(case: Case) -> int:
    return max(case.input.numel(), math.prod(output_shape(case)))


def how_telling(case: Case) -> int:
    """The number of ways in which it is large enough to tell one fault from another."""
    channels, *lengths = case.input.shape[1:]
    size = case.output_size
    return sum(
        [
            channels > 1,
            channels not in size,
            min(lengths) > 2,
            min(size) > 3,
            len(set(lengths)) == len(lengths),
            len(set(size)) == len(size),
            all(n != m for n, m in zip(lengths, size, strict=True)),
        ]
    )
