"""The verdict on one side against the reference."""

from typing import NamedTuple

from .._causes.fit import Fit
from .._referee.arrays import Index, rms, sample
from .._referee.bound import Arithmetic
from .._referee.problem import Problem
from .explanation import Fact

TORCH_CONVENTIONS = {"tie", "clamp", "non-finite"}  # what torch's definition leaves open
RIGHT = ("rounding", "inconclusive")
TOO_COARSE = 0.1  # a bound of this share of the values' size decides nothing
_CLEARLY_FINE = 1e-3  # a bound under this share of the input's peak needs no closer look


class Grade(NamedTuple):
    kind: str  # rounding, inconclusive, convention, defect or unexplained
    causes: tuple[str, ...] = ()
    lead: str = ""  # what the side does, in words that follow its name
    facts: tuple[Fact, ...] = ()
    outside: int = 0  # elements beyond the bound
    breach: Index | None = None  # the worst of those
    symptom: str = ""  # if names do not cover it all: whether those are "non-finite", "zeros" or other "values"
    only_here: bool = False  # its causes are not known to hold at another size
    unsteady: bool = False  # this is the grade of a later call on the same input, as the first was right
    arithmetic: Arithmetic | None = None  # of the bound that it earned
    fit: Fit | None = None  # the recipe itself, if names cover it all. It is not saved.

    def adding(self, *facts: Fact) -> "Grade":
        return self._replace(facts=(*self.facts, *facts))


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
