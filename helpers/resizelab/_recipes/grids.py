"""The grids and steps that have a name, besides the definition's own."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from .._referee.definition import CORNERS, HALF_PIXEL, NO_OFFSET, Alignment, exact_step

LONE_PIXEL_AT_ZERO = Alignment("pixel centres, but at 0 on an axis of one pixel", centred=True)
ALIGNMENTS = (
    HALF_PIXEL,
    NO_OFFSET,
    CORNERS,
    LONE_PIXEL_AT_ZERO,
    Alignment("(i + 0.5) × (in - 1)/(out - 1) - 0.5", centred=True, corner_step=True),
    # These differ from the ones above only for a nearest filter.
    Alignment("i × step, rounded to the nearest pixel"),
    Alignment("aligned corners, rounded down", corner_step=True, floors=True),
    Alignment("pixel centres, rounded down", centred=True, floors=True),
)


class Stepping(NamedTuple):
    """A rule for the step, from the input's size, the output's size and the scale."""

    words: str
    step: Callable[[int, int, Any], Fraction]


STEPPINGS = {
    "size": Stepping("in/out", lambda n, m, scale: Fraction(n, m)),
    "scale": Stepping("1/scale_factor", exact_step),
    "rounded size": Stepping("in over the rounded size", lambda n, m, scale: Fraction(n, max(1, round(n * scale)))),
    "short input": Stepping("(in - 1)/out", lambda n, m, scale: Fraction(n - 1, m)),
    "short output": Stepping("in/(out - 1)", lambda n, m, scale: Fraction(n, max(1, m - 1))),
    "whole": Stepping("in // out", lambda n, m, scale: Fraction(n // m)),
}
