"""Grades the runs of one case, each once, and pairs them."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch

from .._case.case import Case, wants_grad
from .._case.definition import problem_of
from .._case.tensors import to_numpy
from .._causes.subject import Subject
from .._referee.arrays import Gap, difference, gap
from .._referee.problem import Check, Problem, Trial
from .._runners.run import Run
from .._runners.runner import Runner
from .asking import subject_of
from .findings import Finding
from .grades import RIGHT, Grade, first_look, investigate
from .measured import taps_words
from .variants import when_words

_GRAVEST_FIRST = ("defect", "unexplained", "convention", "inconclusive", "rounding")
_MOST_COMPILES = 2  # of variants, to say when a compiled run goes wrong
_REFERENCE_CALL = "# One sparse float64 matrix per axis, from exact coordinates. No torch is involved.\n"


class Judge:
    """`respond` is an `asking.Respond` that takes the runner first. A `brief` judge makes no run just for words."""

    def __init__(
        self, case: Case, runners: Mapping[str, Runner], respond: Callable[..., Any], brief: bool = False
    ) -> None:
        self.case, self.runners, self.respond, self.brief = case, runners, respond, brief
        self.device: str | None = None  # where the runs were made, if not on the case's own device
        self._problems: dict[str, Problem] = {}
        self._grades: dict[tuple[str, str], Grade | Check] = {}
        self._gaps: dict[tuple[frozenset[str], str], Gap] = {}

    def problem(self, of: str = "output") -> Problem:
        if of not in self._problems:
            self._problems[of] = problem_of(self.case, of, self.device)
        return self._problems[of]

    def reference(self) -> Run:
        output = torch.from_numpy(self.problem().expected)
        grad = torch.from_numpy(self.problem("grad").expected) if wants_grad(self.case) else None
        return Run("reference", "ok", "reference", output=output, grad=grad, call=_REFERENCE_CALL)

    def first_look(self, run: Run, of: str) -> Grade | Check | None:
        """The grade if that is known, or needs no further run. None for the reference, and with nothing to grade."""
        values = run.values(of)
        if values is None or run.ran == "reference" or not len(self.case.input):
            return None
        if (run.name, of) not in self._grades:
            self._grades[run.name, of] = first_look(self.problem(of), to_numpy(values))
        return self._grades[run.name, of]

    def subject(self, run: Run, of: str) -> Subject:
        runner, values = self.runners[run.name], run.values(of)
        assert values is not None
        respond = None if runner.refusal else partial(self.respond, runner)
        return subject_of(self.case, of, Trial(self.problem(of), to_numpy(values)), respond)

    @np.errstate(all="ignore")
    def _investigated(self, run: Run, of: str, check: Check) -> Grade:
        """If names do not cover it all: with the taps of its worst output, and with what makes it right."""
        runner, subject = self.runners[run.name], self.subject(run, of)
        graded = investigate(subject, check, runner.claims_torch)
        if graded.fit or not graded.breach or not subject.ask or self.brief:
            return graded
        measured = graded.measured or taps_words(subject, graded.breach)
        most = _MOST_COMPILES if runner.compiler else None
        when = when_words(self.case, of, partial(self.respond, runner), graded.breach, most)
        return graded._replace(measured=(*measured, *when))

    def grade(self, run: Run, of: str) -> Grade | None:
        graded = self.first_look(run, of)
        if graded is None:
            return None
        runner = self.runners[run.name]
        if isinstance(graded, Check):
            graded = self._grades[run.name, of] = self._investigated(run, of, graded)
        is_right = graded.kind in RIGHT
        if is_right and of == "output" and run.repeated is not None and self._is_wrong(run.repeated, graded):
            graded = Grade("defect" if runner.claims_torch else "unexplained", unsteady=True)
            self._grades[run.name, of] = graded
        return graded

    def is_within_bound(self, run: Run, of: str) -> bool:
        """Whether every value is known to be, with no further run."""
        look = self.first_look(run, of)
        return look is None or (isinstance(look, Grade) and look.kind in RIGHT)

    def _is_wrong(self, output: torch.Tensor, graded: Grade) -> bool:
        problem = self._allowed("output", graded)
        return output.shape != problem.expected.shape or bool(problem.check(to_numpy(output)).beyond)

    def remember(self, name: str, of: str, graded: Grade) -> None:
        self._grades[name, of] = graded

    def gap(self, a: Run, b: Run, of: str) -> Gap | None:
        x, y = a.values(of), b.values(of)
        if x is None or y is None or x.shape != y.shape or not x.numel():
            return None
        key = (frozenset((a.name, b.name)), of)
        if key not in self._gaps:
            self._gaps[key] = gap(to_numpy(x), to_numpy(y))
        return self._gaps[key]

    def _allowed(self, of: str, graded: Grade | Check) -> Problem:
        problem = self.problem(of)
        if not (isinstance(graded, Grade) and graded.row_wide):
            return problem
        if (key := f"{of}, row-wide") not in self._problems:
            self._problems[key] = problem.under(problem.recipe, problem.arithmetic._replace(row_wide=True))
        return self._problems[key]

    def bound(self, run: Run, of: str) -> np.ndarray:
        """The rounding allowed to one side, in each element."""
        graded = self.first_look(run, of)
        return self._allowed(of, graded).bound if graded else np.broadcast_to(0.0, self.problem(of).expected.shape)

    def saturation(self, a: Run, b: Run, of: str, where: Any) -> Any:
        """How far saturating to an integer type alone sets the two apart."""
        outputs = [values for run in (a, b) if (values := run.values(of)) is not None]
        if all(values.is_floating_point() for values in outputs):
            return 0.0
        problem = self.problem(of)
        exact = np.asarray(problem.expected[where])
        x, y = (problem.stored(exact, to_numpy(values.new_empty(0))) for values in outputs)
        return np.nan_to_num(np.abs(difference(x, y)))

    def allowance(self, a: Run, b: Run, of: str, where: Any) -> Any:
        """How far rounding, with saturation, can set two runs apart."""
        return self.bound(a, of)[where] + self.bound(b, of)[where] + self.saturation(a, b, of, where)

    def finding(self, a: Run, b: Run, of: str) -> Finding:
        """The finding, without its explanation."""
        grades = {run.name: graded for run in (a, b) if (graded := self.grade(run, of))}
        blamed = tuple(name for name, graded in grades.items() if graded.kind == "defect")
        if a.values(of) is None or b.values(of) is None or not len(self.case.input):
            return Finding(a.name, b.name, of, "not-compared", blamed=blamed)
        apart = self.gap(a, b, of)
        if apart and not apart.unequal and not any(graded.unsteady for graded in grades.values()):
            verdict = "same-kernel" if shared_kernels(a, b, of) else "identical"
        else:
            verdict = min((graded.kind for graded in grades.values()), key=_GRAVEST_FIRST.index)
        at_fault = blamed if verdict == "defect" else grades
        facts: dict[str, Any] = {
            "causes": tuple(dict.fromkeys(cause for name in at_fault for cause in grades[name].causes)),
            "blamed": blamed,
            "beyond": max(grades[name].outside for name in at_fault),
        }
        if apart:
            has_shape = not any("shape" in graded.causes for graded in grades.values())
            bound = float(self.allowance(a, b, of, apart.worst)) if has_shape else math.nan
            facts |= apart._asdict() | {"bound": bound}
        return Finding(a.name, b.name, of, verdict, **facts)


def shared_kernels(a: Run, b: Run, of: str) -> list[str]:
    """The native kernels that both ran, the most specific first."""
    ours, theirs = (a.grad_kernels, b.grad_kernels) if of == "grad" else (a.kernels, b.kernels)
    return sorted(set(ours) & set(theirs))
