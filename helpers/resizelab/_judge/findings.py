"""The verdict on a pair of runs, and the words for it."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._case.case import Case, wants_grad
from .._case.definition import problem_of
from .._case.tensors import dtype_name, to_numpy
from .._math.arrays import Gap, difference, gap, saturate
from .._math.problem import Problem
from .._runners.run import Run
from .._runners.runner import Runner
from .grades import Grade, grade


@dataclass(frozen=True, repr=False)
class Finding:
    """The verdict on two runs, and the numbers behind it."""

    a: str
    b: str
    of: str
    verdict: str
    """not-compared, same-kernel, identical, inconclusive, rounding, defect, convention or unexplained."""
    explanation: str = ""
    max_abs: float = math.nan
    """The largest difference. Infinite where only one side is NaN or infinite; NaN if nothing was compared."""
    worst: tuple[int, ...] | None = None
    bound: float = math.nan
    """How far rounding can set the two apart at `worst`."""
    unequal: int = 0
    causes: tuple[str, ...] = ()
    blamed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """Differences of shape, dtype and strides."""
    fix: dict[str, Any] | None = None
    """A change of arguments under which the two were run again, and agreed."""

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.explanation}"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(textwrap.fill(repr(self), 100, break_on_hyphens=False))


class Judge:
    """Grades the runs of one case, each once."""

    def __init__(
        self, case: Case, runners: Mapping[str, Runner], run_again: Callable[[Runner, Sequence[Case]], list[Run]]
    ) -> None:
        self.case, self.runners, self.run_again = case, runners, run_again
        self._problems: dict[str, Problem] = {}
        self._grades: dict[tuple[str, str], Grade] = {}
        self._gaps: dict[tuple[frozenset[str], str], Gap] = {}

    def problem(self, of: str = "output") -> Problem:
        if of not in self._problems:
            self._problems[of] = problem_of(self.case, of)
        return self._problems[of]

    def reference(self) -> Run:
        output = torch.from_numpy(self.problem().expected)
        grad = torch.from_numpy(self.problem("grad").expected) if wants_grad(self.case) else None
        call = "# One sparse float64 matrix per axis, from exact coordinates. No torch is involved.\n"
        return Run("reference", "ok", "reference", output=output, grad=grad, call=call)

    def grade(self, run: Run, of: str) -> Grade | None:
        """None for the reference, and for a run with nothing to grade."""
        values = run.values(of)
        if values is None or run.ran == "reference" or not len(self.case.input):
            return None
        if (run.name, of) not in self._grades:
            self._grades[run.name, of] = grade(
                self.problem(of), to_numpy(values), not self.runners[run.name].claims_torch
            )
        return self._grades[run.name, of]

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

    def bound(self, run: Run, of: str) -> np.ndarray:
        """The rounding allowed to one side, in each element."""
        problem, graded = self.problem(of), self.grade(run, of)
        if graded and graded.row_wide:
            return problem.check(problem.expected, problem.recipe, problem.arithmetic._replace(row_wide=True)).bound
        return problem.bound if graded else np.broadcast_to(0.0, problem.expected.shape)

    def saturation(self, a: Run, b: Run, of: str, where: Any) -> Any:
        """How far saturating to an integer type alone sets the two apart."""
        if all(values.is_floating_point() for values in self._values(a, b, of)):
            return 0.0
        exact = np.asarray(self.problem(of).expected[where])
        x, y = (saturate(exact, to_numpy(values.new_empty(0)).dtype) for values in self._values(a, b, of))
        return np.nan_to_num(np.abs(difference(x, y)))

    def _values(self, a: Run, b: Run, of: str) -> list[torch.Tensor]:
        return [values for run in (a, b) if (values := run.values(of)) is not None]

    def finding(self, a: Run, b: Run, of: str) -> Finding:
        """The finding, without its explanation."""
        grades = {run.name: graded for run in (a, b) if (graded := self.grade(run, of))}
        blamed = tuple(name for name, graded in grades.items() if graded.kind == "defect")
        if len(self._values(a, b, of)) < 2 or not len(self.case.input):
            return Finding(a.name, b.name, of, "not-compared", blamed=blamed)
        apart, kinds = self.gap(a, b, of), {graded.kind for graded in grades.values()}
        if apart and not apart.unequal:
            verdict = "same-kernel" if shared_kernels(a, b, of) else "identical"
        else:
            order = ("defect", "unexplained", "convention", "inconclusive", "rounding")
            verdict = next(kind for kind in order if kind in kinds)
        causes = tuple(dict.fromkeys(cause for graded in grades.values() for cause in graded.causes))
        notes = _notes(self.case, a, b, of)
        if not apart:
            return Finding(a.name, b.name, of, verdict, causes=causes, blamed=blamed, notes=notes)
        bound = math.nan
        if "shape" not in causes:
            bound = sum(float(self.bound(run, of)[apart.worst]) for run in (a, b))
            bound += float(self.saturation(a, b, of, apart.worst))
        return Finding(a.name, b.name, of, verdict, "", *apart[:2], bound, apart.unequal, causes, blamed, notes)


def shared_kernels(a: Run, b: Run, of: str) -> list[str]:
    """The native kernels that both ran, the most specific first."""
    ours, theirs = (a.grad_kernels, b.grad_kernels) if of == "grad" else (a.kernels, b.kernels)
    return sorted(set(ours) & set(theirs))


def _notes(case: Case, a: Run, b: Run, of: str) -> tuple[str, ...]:
    sides: Mapping[str, Any] = {run.name: run.values(of) for run in (a, b) if run.ran != "reference"}
    if len(sides) == 1:
        ((name, x),) = sides.items()
        wrong = x.dtype != case.input.dtype
        return (f"{name} returns {dtype_name(x.dtype)} for {dtype_name(case.input.dtype)} input",) * wrong
    x, y = sides.values()
    pairs = {
        "shapes": (tuple(x.shape), tuple(y.shape)),
        "dtypes": (dtype_name(x.dtype), dtype_name(y.dtype)),
        "strides": (x.stride(), y.stride()),
    }
    if "library" in (a.ran, b.ran):  # its strides come from this kit's conversion, and say nothing about it
        del pairs["strides"]
    return tuple(f"their {what} differ, {p} against {q}" for what, (p, q) in pairs.items() if p != q)
