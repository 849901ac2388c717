"""Grade one side against the reference."""

from typing import NamedTuple

import numpy as np

from .._math.arrays import difference, rms, sample
from .._math.causes import Diagnosis, diagnose, side_effects
from .._math.filters import NEAREST, POOL
from .._math.problem import Check, Problem

TORCH_CONVENTIONS = {"tie", "clamp", "non-finite"}  # what torch's definition leaves open


class Grade(NamedTuple):
    kind: str  # rounding, inconclusive, convention, defect or unexplained
    causes: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # for each cause, what the side does
    others: tuple[str, ...] = ()
    outside: int = 0  # elements beyond the bound
    row_wide: bool = False  # whether it needed the bound for normalised coordinates


def grade(problem: Problem, output: np.ndarray, library: bool) -> Grade:
    """`library` marks an outside library, for which any confirmed recipe is a convention."""
    if output.shape != problem.expected.shape:
        return _judged(Diagnosis([("shape", _shape_words(output.shape, problem.expected.shape))], []), library, 0)
    with np.errstate(all="ignore"):
        check = problem.check(output, problem.recipe, problem.arithmetic)
        outside = int(np.count_nonzero(check.outside))
        if outside and (wide := _row_wide(problem, output, check)) is None:
            return _judged(diagnose(problem, output, check.outside), library, outside)
        check = wide if outside and wide else check
        if causes := side_effects(problem, output, problem.recipe, check):
            return _judged(Diagnosis(causes, []), library, 0)
        return Grade("inconclusive" if _rivals(problem, check.bound) else "rounding", row_wide=bool(outside))


def _judged(diagnosis: Diagnosis | None, library: bool, outside: int) -> Grade:
    if diagnosis is None:
        return Grade("unexplained" if library else "defect", outside=outside)
    causes = tuple(dict.fromkeys(cause for cause, _ in diagnosis.causes))
    kind = "convention" if library or set(causes) <= TORCH_CONVENTIONS else "defect"
    return Grade(kind, causes, tuple(words for _, words in diagnosis.causes), tuple(diagnosis.others), outside)


def _shape_words(got: tuple[int, ...], want: tuple[int, ...]) -> str:
    swapped = len(got) == len(want) > 3 and got == (*want[:-2], want[-1], want[-2])
    return f"returns the shape {got} where the definition has {want}" + " (height and width are swapped)" * swapped


def _row_wide(problem: Problem, output: np.ndarray, check: Check) -> Check | None:
    """The check for normalised coordinates, if it passes. One stray pixel must not hide behind it."""
    got, want, bound, outside = sample(output, check.expected, check.bound, check.outside)
    error = np.abs(difference(got[outside], want[outside]))
    axes = problem.recipe.axes
    most = 32 * problem.arithmetic.compute * sum(axis.n_in + 1 for axis in axes) * max(problem.peak, rms(want))
    if axes[0].filter in (NEAREST, POOL) or not (error <= bound[outside] + most).all():
        return None
    positions = np.count_nonzero(check.outside.any(axis=(0, 1)))
    if positions < 3 and not (error.size and (error <= 4 * bound[outside]).all()):
        return None
    wide = problem.check(output, problem.recipe, problem.arithmetic._replace(row_wide=True))
    return None if wide.outside.any() else wide


def _rivals(problem: Problem, bound: np.ndarray) -> bool:
    """Whether the bound is over a tenth of the size of the values."""
    coarse = problem.arithmetic.storage or problem.arithmetic.whole
    if not coarse and float(bound.max()) < 1e-3 * problem.peak:
        return False
    want, bound = sample(problem.expected, bound)
    finite = np.isfinite(want)
    # In a fine type, a result that cancels to nothing is still known well beside its input.
    return rms(bound[finite]) > 0.1 * max(rms(want[finite]), 0 if coarse else 0.1 * problem.peak)
