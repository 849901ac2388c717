"""A recipe says how a resize is done. The reference is the recipe that torch documents, and the others are suspects."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from .borders import RENORMALISE, REPLICATE, Border
from .filters import LINEAR, NEAREST, POOL, Cubic, Filter, Lanczos

AXIS_NAMES = ("depth", "height", "width")


class Alignment(NamedTuple):
    """How the output's grid is laid over the input's."""

    words: str
    centred: bool = False  # output pixel i is taken at its centre, i + 0.5
    corner_step: bool = False  # the step is (in - 1)/(out - 1), whatever the scale
    floors: bool = False  # a nearest filter rounds the coordinate down


HALF_PIXEL = Alignment("pixel centres, (i + 0.5) × step - 0.5", centred=True)
CORNERS = Alignment("aligned corners, i × (in - 1)/(out - 1)", corner_step=True)
NO_OFFSET = Alignment("i × step, with no half-pixel offset", floors=True)
CORNER_STEP = Alignment(
    "the step of aligned corners, (in - 1)/(out - 1), but with a half-pixel offset", centred=True, corner_step=True
)


class Axis(NamedTuple):
    """How one axis is resampled."""

    n_in: int
    n_out: int
    step: Fraction  # input pixels per output pixel, unless the alignment sets its own
    filter: Filter
    alignment: Alignment = HALF_PIXEL
    border: Border = REPLICATE
    antialias: bool = False
    shift: float = 0.0
    scale: float | None = None  # the call's scale_factor, whether or not it sets the step
    rounded: tuple[int, float | None] | None = None  # so many bits of the coordinate plus an offset, or of its fraction

    def __hash__(self) -> int:  # hashing a Fraction is slow, and axes are the keys of every cache
        return hash((self[:2], self[3:], self.step.numerator))

    @property
    def grid(self) -> tuple[Fraction, Fraction]:
        """Output pixel i samples the input at `start + i * step`, where input pixel j is centred on j."""
        return _grid(self)

    @property
    def width(self) -> float:
        """How much wider the filter is made when shrinking."""
        if self.antialias and not (self.filter.averages or self.filter.copies):
            return max(1.0, float(self.grid[1]))
        return 1.0


class Recipe(NamedTuple):
    axes: tuple[Axis, ...]
    clamp: tuple[float, float] | None = None
    clamp_after: str = "the end"  # or the "first" or "last" axis, whichever is resampled first
    transposed: bool = False  # the last two axes of the input are swapped
    reversed_channels: bool = False

    def on_axes(self, **changes: Any) -> "Recipe":
        return self._replace(axes=tuple(axis._replace(**changes) for axis in self.axes))


@lru_cache(maxsize=4096)
def _grid(axis: Axis) -> tuple[Fraction, Fraction]:
    step = axis.step
    if axis.alignment.corner_step:
        step = Fraction(axis.n_in - 1, axis.n_out - 1) if axis.n_out > 1 else Fraction(0)
    if axis.alignment.centred:
        return (step - 1) / 2, step
    if axis.alignment.floors and axis.filter.copies:
        return Fraction(-1, 2), step
    return Fraction(0), step


@lru_cache(maxsize=1024)
def simplest_fraction(value: float) -> Fraction:
    """The simplest fraction that rounds to this float: 2.3 is 23/10."""
    below, above = (Fraction(math.nextafter(value, toward)) for toward in (0, math.inf))
    return simplest_between((below + Fraction(value)) / 2, (above + Fraction(value)) / 2)


def simplest_between(low: Fraction, high: Fraction) -> Fraction:
    if math.ceil(low) <= high:
        return Fraction(math.ceil(low))
    whole = math.floor(low)
    return whole + 1 / simplest_between(1 / (high - whole), 1 / (low - whole))


@lru_cache(maxsize=4096)
def define(
    n_in: int, n_out: int, mode: str, corners: bool, antialias: bool, scale: float | None = None, by_scale: bool = False
) -> Axis:
    """Torch's documented definition of one axis. With antialias, the documentation promises Pillow's."""
    step = 1 / simplest_fraction(scale) if scale and by_scale else Fraction(n_in, n_out)
    filters = {
        "nearest": NEAREST,
        "nearest-exact": NEAREST,
        "area": POOL,
        "bicubic": Cubic(-0.5 if antialias else -0.75),
        "lanczos": Lanczos(3),
    }
    alignment = NO_OFFSET if mode == "nearest" else CORNERS if corners else HALF_PIXEL
    border = RENORMALISE if antialias else REPLICATE
    return Axis(n_in, n_out, step, filters.get(mode, LINEAR), alignment, border, antialias, scale=scale)
