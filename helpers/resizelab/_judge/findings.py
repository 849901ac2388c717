"""The verdict on a pair of runs."""

import math
from dataclasses import dataclass
from typing import Any

from .explanation import Explanation


@dataclass(frozen=True, repr=False)
class Finding:
    """The verdict on two runs, and the numbers behind it."""

    a: str
    b: str
    of: str
    verdict: str
    """not-compared, same-kernel, identical, inconclusive, rounding, defect, convention or unexplained."""
    explanation: Explanation = Explanation()
    """A str: a lead line, then one fact a line."""
    max_abs: float = math.nan
    """The largest difference. Infinite where only one side is NaN or infinite; NaN if nothing was compared."""
    worst: tuple[int, ...] | None = None
    bound: float = math.nan
    """How far rounding can set the two apart at `worst`."""
    unequal: int = 0
    causes: tuple[str, ...] = ()
    blamed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """Differences of shape, dtype and strides, and whatever else a reader should know."""
    fix: dict[str, Any] | None = None
    """A change of arguments under which the two were run again, and agreed."""
    beyond: int = 0
    """How many values lie beyond their bound about the reference, on the side that has more."""

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.explanation}"

    def _repr_html_(self) -> str:
        return self.explanation.html(f"{self.verdict}: ")
