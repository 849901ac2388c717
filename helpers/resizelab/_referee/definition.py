"""The definition: how torch's documentation says that each axis is resampled."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from .borders import RENORMALISE, REPLICATE, Border
from .filters import LINEAR, NEAREST, POOL, Cubic, Filter, Lanczos

AXIS_NAMES = ("depth", "height", "width")
# Torch's own resizes, the simplest first: the mode, align_corners and antialias.
TORCH_CALLS = (
    ("nearest", False, False),
    ("nearest-exact", False, False),
    ("linear", False, False),
    ("linear", False, True),
    ("linear", True, False),
    ("area", False, False),
    ("bicubic", False, False),
    ("bicubic", False, True),
    ("bicubic", True, False),
)


class Alignment(NamedTuple):
    """How the output's grid is laid over the input's."""

    words: str
    centred: bool = False  # output pixel i is taken at its centre, i + 0.5
    corner_step: bool = False  # the step is (in - 1)/(out - 1), whatever the scale
    floors: bool = False  # a nearest filter rounds the coordinate down


HALF_PIXEL = Alignment("pixel centres, (i + 0.5) × step - 0.5", centred=True)
CORNERS = Alignment("aligned corners, i × (in - 1)/(out - 1)", corner_step=True)
NO_OFFSET = Alignment("i × step, with no half-pixel offset", floors=True)


@dataclass(frozen=True)
class Axis:
    """How one axis is resampled."""

    n_in: int
    n_out: int
    filter: Filter
    alignment: Alignment = HALF_PIXEL
    border: Border = REPLICATE
    antialias: bool = False  # the filter is widened by the step
    scale: float | None = None  # the call's scale_factor, whether or not it sets the step
    stepping: str = "size"  # what sets the step: the "size" or the "scale"

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    @cached_property
    def grid(self) -> tuple[Fraction, Fraction]:
        """Output pixel i samples at `start + i * step`, where input pixel j is centred on j."""
        step = exact_step(self.n_in, self.n_out, self.scale if self.stepping == "scale" else None)
        return lay_grid(self.n_in, self.n_out, step, self.alignment, self.filter.copies)

    @property
    def step(self) -> float:
        """In input pixels for each output pixel."""
        return float(self.grid[1])

    @property
    def width(self) -> float:
        """How much wider the filter is made when shrinking."""
        return max(1.0, self.step) if self.antialias and self.filter.widens else 1.0

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """Where these outputs sample the input, in float64."""
        start, step = self.grid
        return float(start) + rows * float(step)

    # What the reference and the bound ask of an axis. A subclass that resamples otherwise answers for itself.

    @property
    def columns(self) -> int:
        """Of its matrix."""
        return self.n_in

    @property
    def copies(self) -> bool:
        """Whether it does no arithmetic on the values."""
        return self.filter.copies

    @property
    def is_smooth(self) -> bool:
        """Whether its weights follow the coordinate with no kink."""
        return self.filter.smooth

    @property
    def weight_doubt(self) -> float:
        """How far its own weights may be off."""
        return 0.0


@lru_cache(maxsize=4096)
def define(
    n_in: int, n_out: int, mode: str, corners: bool, antialias: bool, scale: float | None = None, by_scale: bool = False
) -> Axis:
    """Torch's documented definition of one axis. With antialias, the documentation promises Pillow's."""
    filters = {
        "nearest": NEAREST,
        "nearest-exact": NEAREST,
        "area": POOL,
        "bicubic": Cubic(-0.5 if antialias else -0.75),
        "lanczos": Lanczos(3),
    }
    alignment = CORNERS if corners else HALF_PIXEL
    if mode == "nearest":
        alignment = NO_OFFSET
    border = RENORMALISE if antialias else REPLICATE
    stepping = "scale" if by_scale else "size"
    return Axis(n_in, n_out, filters.get(mode, LINEAR), alignment, border, antialias, scale, stepping)


def exact_step(n_in: int, n_out: int, scale: float | None) -> Fraction:
    """1/scale if there is one, and else in/out."""
    return 1 / simplest_fraction(scale) if scale else Fraction(n_in, n_out)


def lay_grid(
    n_in: int, n_out: int, step: Fraction, alignment: Alignment, is_nearest: bool
) -> tuple[Fraction, Fraction]:
    """The first output's coordinate, and the step."""
    if alignment.corner_step:
        step = Fraction(n_in - 1, n_out - 1) if n_out > 1 else Fraction(0)
    start = (step - 1) / 2 if alignment.centred else Fraction(0)
    if alignment.floors and is_nearest:  # rounding down is rounding to the nearest, half a pixel earlier
        start -= Fraction(1, 2)
    return start, step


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
