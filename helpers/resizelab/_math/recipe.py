"""A recipe says how a resize is done. The reference is the recipe that torch documents, and the others are suspects."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .borders import RENORMALISE, REPLICATE, Border
from .coarse import Coarse
from .filters import LINEAR, NEAREST, POOL, Cubic, Filter, Lanczos

AXIS_NAMES = ("depth", "height", "width")


class Alignment(NamedTuple):
    """How the output's grid is laid over the input's."""

    words: str
    centred: bool = False  # output pixel i is taken at its centre, i + 0.5
    corner_step: bool = False  # the step is (in - 1)/(out - 1), whatever the scale
    floors: bool = False  # a nearest filter rounds the coordinate down
    lone_pixel_at_zero: bool = False


HALF_PIXEL = Alignment("pixel centres, (i + 0.5) × step - 0.5", centred=True)
CORNERS = Alignment("aligned corners, i × (in - 1)/(out - 1)", corner_step=True)
NO_OFFSET = Alignment("i × step, with no half-pixel offset", floors=True)
CORNER_STEP = Alignment(
    "the step of aligned corners, (in - 1)/(out - 1), but with a half-pixel offset", centred=True, corner_step=True
)
# ONNX calls this one pytorch_half_pixel.
LONE_PIXEL_AT_ZERO = Alignment("pixel centres, but at 0 on an axis of one pixel", centred=True, lone_pixel_at_zero=True)
NO_OFFSET_ROUNDED = Alignment("i × step, rounded to the nearest pixel")
CORNERS_FLOORED = Alignment("aligned corners, i × (in - 1)/(out - 1), rounded down", corner_step=True, floors=True)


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


class Stepping(NamedTuple):
    """A rule for the step, from the input's size, the output's size and the scale."""

    words: str
    step: Callable[[int, int, Any], Fraction]


STEPPINGS = {
    "size": Stepping("in/out", lambda n, m, scale: Fraction(n, m)),
    "scale": Stepping("1/scale_factor", lambda n, m, scale: 1 / simplest_fraction(scale)),
    "rounded size": Stepping("in over the rounded size", lambda n, m, scale: Fraction(n, max(1, round(n * scale)))),
    "short input": Stepping("(in - 1)/out", lambda n, m, scale: Fraction(n - 1, m) or Fraction(1)),
    "short output": Stepping("in/(out - 1)", lambda n, m, scale: Fraction(n, max(1, m - 1))),
    "whole": Stepping("in // out", lambda n, m, scale: Fraction(n // m or 1)),
}


class Crop(NamedTuple):
    before: bool  # it is the input that is cropped; else the resized image
    start: int
    length: int  # of the part of the input that is kept, or of the whole resized image


class Nudges:
    """A measured move of each output pixel's coordinate. It is compared by identity, as it can be millions long."""

    def __init__(self, moves: np.ndarray) -> None:
        self.moves = moves


class Axis(NamedTuple):
    """How one axis is resampled."""

    n_in: int
    n_out: int
    filter: Filter
    alignment: Alignment = HALF_PIXEL
    border: Border = REPLICATE
    antialias: bool = False  # the filter is widened by the step
    scale: float | None = None  # the call's scale_factor, whether or not it sets the step
    stepping: str = "size"  # a key of STEPPINGS
    blurred: bool = False  # the input is first blurred by a Gaussian, of σ = (step - 1)/2
    stretch: float = 1.0  # a fitted factor on the step
    shift: float = 0.0  # a fitted move of every coordinate
    crop: Crop | None = None
    coarse: Coarse | None = None
    nudges: Nudges | None = None

    @property
    def sizes(self) -> tuple[int, int]:
        """Of the resize itself, between any crops."""
        if self.crop is None:
            return self.n_in, self.n_out
        return (self.crop.length, self.n_out) if self.crop.before else (self.n_in, self.crop.length)

    @property
    def grid(self) -> tuple[Fraction, Fraction]:
        """Output pixel i samples the input at `start + i * step`, where input pixel j is centred on j.

        This is the exact part. A stretch, a shift and nudges come on top, and a crop moves i or the input.
        """
        return _grid(*self.sizes, self.alignment, self.stepping, self.scale, self.filter.copies)

    @property
    def step(self) -> float:
        """In input pixels for each output pixel."""
        return float(self.grid[1]) * self.stretch

    @property
    def width(self) -> float:
        """How much wider the filter is made when shrinking."""
        return max(1.0, self.step) if self.antialias and self.filter.widens else 1.0

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """In float64, and before any crop of the input."""
        rows = rows + self.crop.start if self.crop and not self.crop.before else rows
        start, step = map(float, self.grid)
        return start + rows * step + self.fitted_move(rows)

    def fitted_move(self, rows: np.ndarray) -> Any:
        if self.stretch == 1:
            return self.shift
        return self.shift + (self.stretch - 1) * float(self.grid[1]) * (rows + 0.5 * self.alignment.centred)


class Clamp(NamedTuple):
    limits: tuple[float, float] | None  # None: the least and the greatest value of the input
    between: str = ""  # it also clamps between passes, of which that along the "width" or the "height" comes first


class Gain(NamedTuple):
    """One number for all channels, or one for each."""

    factors: tuple[float, ...] = (1.0,)
    offsets: tuple[float, ...] = (0.0,)

    def columns(self, ndim: int) -> tuple[np.ndarray, np.ndarray]:
        """Shaped to broadcast over an N, C, ... array."""
        shape = (-1, *[1] * (ndim - 2))
        return np.reshape(self.factors, shape), np.reshape(self.offsets, shape)


class Recipe(NamedTuple):
    axes: tuple[Axis, ...]
    transposed: bool = False  # the last two axes of the input are swapped
    reversed_channels: bool = False  # RGB for BGR
    premultiplied: bool = False  # colours are weighted by the last channel
    clamp: Clamp | None = None
    overflow: str = ""  # integers wrap around, in the "result" or in the "sum" of a mean
    gain: Gain | None = None

    def on_axes(self, **changes: Any) -> "Recipe":
        return self._replace(axes=tuple(axis._replace(**changes) for axis in self.axes))

    def on_each_axis(self, field: str, values: Iterable[Any]) -> "Recipe":
        return self._replace(axes=tuple(a._replace(**{field: v}) for a, v in zip(self.axes, values, strict=True)))


@lru_cache(maxsize=4096)
def _grid(
    n_in: int, n_out: int, alignment: Alignment, stepping: str, scale: float | None, copies: bool
) -> tuple[Fraction, Fraction]:
    step = STEPPINGS[stepping].step(n_in, n_out, scale)
    if alignment.corner_step:
        step = Fraction(n_in - 1, n_out - 1) if n_out > 1 else Fraction(0)
    if alignment.centred and not (alignment.lone_pixel_at_zero and n_out == 1):
        return (step - 1) / 2, step
    if alignment.floors and copies:
        return Fraction(-1, 2), step
    return Fraction(0), step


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
    alignment = NO_OFFSET if mode == "nearest" else CORNERS if corners else HALF_PIXEL
    border = RENORMALISE if antialias else REPLICATE
    return Axis(
        n_in, n_out, filters.get(mode, LINEAR), alignment, border, antialias, scale, "scale" if by_scale else "size"
    )
