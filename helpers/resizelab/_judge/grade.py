"""The verdict on one side against the reference."""

from typing import NamedTuple

from .._causes.fit import Fit
from .._referee.arrays import Index, rms, sample
from .._referee.bound import Arithmetic
from .._referee.problem import Problem

TORCH_CONVENTIONS = {"tie", "clamp", "non-finite"}  # what torch's definition leaves open
RIGHT = ("rounding", "inconclusive")
TOO_COARSE = 0.1  # a bound of this share of the values' size decides nothing
_CLEARLY_FINE = 1e-3  # a bound under this share of the input's peak needs no closer look


class Grade(NamedTuple):
    kind: str  # rounding, inconclusive, convention, defect or unexplained
    causes: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # for each cause, what the side does
    others: tuple[str, ...] = ()  # what else fits as well
    outside: int = 0  # elements beyond the bound
    breach: Index | None = None  # the worst of those
    within: float | None = None  # how closely its causes, or its measured weights, reproduce it
    asked_again: bool = False  # whether they also gave a second input
    only_here: bool = False  # its causes are not known to hold at another size
    onnx: str = ""  # the attributes of a Resize node that does the same
    where: str = ""  # if names do not cover it all: where it is wrong,
    how: str = ""  # what the wrong values are like,
    symptom: str = ""  # and whether they are "non-finite", "zeros" or other "values"
    unsteady: bool = False  # this is the grade of a later call on the same input, as the first was right
    measured: tuple[str, ...] = ()  # sentences on what else further runs showed
    fit: Fit | None = None  # the recipe itself, if names cover it all. It is not saved.
    # The bound that it earned, as in `Arithmetic`.
    row_wide: bool = False
    any_step: bool = False
    wide_sums: bool = False
    slack: float = 0.0

    def earned(self, usual: Arithmetic) -> Arithmetic:
        return usual._replace(
            row_wide=self.row_wide, any_step=self.any_step, wide_sums=self.wide_sums, slack=self.slack
        )

    def under(self, arithmetic: Arithmetic) -> "Grade":
        """It was judged in this arithmetic."""
        return self._replace(
            row_wide=self.row_wide or arithmetic.row_wide,
            any_step=arithmetic.any_step,
            wide_sums=arithmetic.wide_sums,
            slack=arithmetic.slack,
        )

    def saying(self, *sentences: str) -> "Grade":
        return self._replace(measured=(*self.measured, *filter(None, sentences)))


def fault(claims_torch: bool) -> str:
    """The kind of a difference that is no convention."""
    return "defect" if claims_torch else "unexplained"


def is_too_coarse(problem: Problem) -> bool:
    is_coarse_type, peak = problem.arithmetic.storage or problem.arithmetic.whole, problem.extremes.peak
    if not is_coarse_type and float(problem.bound.max()) < _CLEARLY_FINE * peak:
        return False
    want, bound = sample(problem.expected, problem.bound)
    finite = abs(want) < float("inf")
    # In a fine type, a result that cancels to nothing is still known well beside its input.
    size = max(rms(want[finite]), 0 if is_coarse_type else TOO_COARSE * peak)
    return rms(bound[finite]) > TOO_COARSE * size
