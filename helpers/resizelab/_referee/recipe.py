"""A recipe says how a resize is done. The definition is the recipe that torch documents."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .borders import RENORMALISE, REPLICATE, Border
from .filters import LINEAR, NEAREST, POOL, Cubic, Filter, Lanczos

AXIS_NAMES = ("depth", "height", "width")


class Alignment(NamedTuple):
    """How the output's grid is laid over the input's."""

    words: str
    centred: bool = False  # output pixel i is taken at its centre, i + 0.5
    corner_step: bool = False  # the step is (in - 1)/(out - 1), whatever the scale
    floors: bool = False  # a nearest filter rounds the coordinate down
    lone_pixel_at_zero: bool = False


HALF_PIXEL = Alignment("pixel centres, (i + 0.5) × step - 0.5 (ONNX's half_pixel)", centred=True)
CORNERS = Alignment("aligned corners, i × (in - 1)/(out - 1) (ONNX's align_corners)", corner_step=True)
NO_OFFSET = Alignment("i × step, with no half-pixel offset (ONNX's asymmetric)", floors=True)
ALIGNMENTS = (
    HALF_PIXEL,
    NO_OFFSET,
    CORNERS,
    Alignment(
        "pixel centres, but at 0 on an axis of one pixel (ONNX's pytorch_half_pixel)",
        centred=True,
        lone_pixel_at_zero=True,
    ),
    Alignment(
        "the step of aligned corners, (in - 1)/(out - 1), but with a half-pixel offset (ONNX has no such mode)",
        centred=True,
        corner_step=True,
    ),
    # These differ from the ones above only for a nearest filter.
    Alignment("i × step, rounded to the nearest pixel (ONNX's asymmetric, with round_prefer_ceil)"),
    Alignment("aligned corners, rounded down (ONNX's align_corners, with floor)", corner_step=True, floors=True),
    Alignment("pixel centres, rounded down (ONNX's half_pixel, with floor)", centred=True, floors=True),
)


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


class Window(NamedTuple):
    """A crop of one axis, or a pad where it reaches past the image."""

    before: bool  # it is a window on the input; else on the resized image
    start: int
    length: int  # of the window on the input, or of the whole resized image


@dataclass(frozen=True, eq=False)
class Measured:
    """A measured array. It is compared by identity, as it can be millions long."""

    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Weights:
    """The measured taps of an axis that follows no known rule. Both arrays are outputs × taps."""

    pixel: np.ndarray
    weight: np.ndarray
    doubt: float  # how far measuring may have left each weight off
    fills: bool = False  # some rows read the fill of a pad


class Coarse(NamedTuple):
    """A way to hold coordinates or weights in too few bits. Each default changes nothing."""

    words: str  # follows "it"
    fraction: Callable[..., np.ndarray] = np.asarray  # rounds the fraction of each coordinate
    weights: Callable[..., np.ndarray] = np.asarray
    coordinates: Callable[..., np.ndarray] | None = None  # works them out anew, from the axis and the outputs' places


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
    window: Window | None = None
    flip: str = ""  # which is reversed: the "input" or the "output"
    coarse: Coarse | None = None
    nudges: Measured | None = None  # how rounding moved each output's coordinate
    weights: Weights | None = None  # if given, they take the place of all the rest

    @property
    def sizes(self) -> tuple[int, int]:
        """Of the resize itself, inside any window."""
        if self.window is None:
            return self.n_in, self.n_out
        return (self.window.length, self.n_out) if self.window.before else (self.n_in, self.window.length)

    @property
    def margins(self) -> tuple[int, int]:
        """The pixels that a window cuts from each end. They are negative for a pad."""
        if self.window is None:
            return 0, 0
        before, start, length = self.window
        return start, (self.n_in - length if before else length - self.n_out) - start

    @property
    def pads(self) -> bool:
        return self.weights.fills if self.weights else min(self.margins) < 0

    @property
    def columns(self) -> int:
        """Of its matrix. A pad reads one more pixel after the input's last, which holds the fill."""
        return self.n_in + self.pads

    @property
    def grid(self) -> tuple[Fraction, Fraction]:
        """Pixel i of the resized image samples at `start + i * step`, where input pixel j is centred on j.

        This is the exact part. A stretch, a shift and nudges come on top.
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

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Where these outputs lie in the resized image, before it is cropped or flipped."""
        rows = self.n_out - 1 - rows if self.flip == "output" else rows
        return rows + self.window.start if self.window and not self.window.before else rows

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """Where these outputs sample the image that is resized, in float64."""
        start, step = map(float, self.grid)
        places = self.places(rows)
        return start + places * step + self.fitted_move(places)

    def in_input(self, pixels: np.ndarray) -> np.ndarray:
        """Where pixels of the image that is resized lie in the input, which may be cropped or flipped first."""
        pixels = pixels + self.window.start if self.window and self.window.before else pixels
        return self.n_in - 1 - pixels if self.flip == "input" else pixels

    def fitted_move(self, places: np.ndarray) -> Any:
        if self.stretch == 1:
            return self.shift
        return self.shift + (self.stretch - 1) * float(self.grid[1]) * (places + 0.5 * self.alignment.centred)


class Effect:
    """Something that is not linear, done to the values around the resize. Each hook's default changes nothing.

    The arrays are N, C and the spatial axes. `problem` is the `Problem` whose recipe holds the effect.
    """

    cause: str  # its id in `Finding.causes`
    words: str  # follows "it"
    code: str = ""  # what `after` does, as torch code that follows a tensor
    first_pass: str = ""  # "width" or "height", if `between` depends on the order of the passes

    def before(self, x: np.ndarray, problem: Any) -> np.ndarray:
        return x

    def between(self, y: np.ndarray, problem: Any) -> np.ndarray:
        return y

    def after(self, y: np.ndarray, problem: Any, matrices: Sequence[Any]) -> np.ndarray:
        return y

    def stored(self, expected: np.ndarray, output: np.ndarray) -> np.ndarray:
        """What the output's integer type makes of the exact values, before they saturate."""
        return expected

    def bound(self, x: np.ndarray, problem: Any) -> np.ndarray | None:
        """The error bound, from an effect that can enlarge errors."""
        return None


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
    items: Measured | None = None  # out × in: what each batch item is made of
    channels: Measured | None = None  # the same for the channels
    fill: tuple[float, ...] = (
        0.0,
    )  # of a pad, before the gain: one value, one for each channel, or none in a gradient
    effects: tuple[Effect, ...] = ()
    gain: Gain | None = None
    mixes_last: bool = False  # the channels are mixed after the effects, which shows only if those saturate

    def on_axes(self, **changes: Any) -> "Recipe":
        return self._replace(axes=tuple(axis._replace(**changes) for axis in self.axes))

    def effect(self, cause: str) -> Any:
        return next((effect for effect in self.effects if effect.cause == cause), None)

    def gained(self, values: np.ndarray) -> np.ndarray:
        """N, C, ... values under its gain."""
        if not self.gain:
            return values
        factors, offsets = self.gain.columns(values.ndim)
        return values * factors + offsets

    def without(self, cause: str) -> "Recipe":
        return self._replace(effects=tuple(effect for effect in self.effects if effect.cause != cause))

    @property
    def copies(self) -> bool:
        """Whether no axis does arithmetic on the values."""
        return all(axis.filter.copies and not axis.blurred for axis in self.axes)

    @property
    def pads(self) -> bool:
        return any(axis.pads for axis in self.axes)

    @property
    def overshoots(self) -> bool:
        return any(axis.filter.overshoots for axis in self.axes)


@lru_cache(maxsize=4096)
def _grid(
    n_in: int, n_out: int, alignment: Alignment, stepping: str, scale: float | None, copies: bool
) -> tuple[Fraction, Fraction]:
    step = STEPPINGS[stepping].step(n_in, n_out, scale)
    if alignment.corner_step:
        step = Fraction(n_in - 1, n_out - 1) if n_out > 1 else Fraction(0)
    is_centred = alignment.centred and not (alignment.lone_pixel_at_zero and n_out == 1)
    start = (step - 1) / 2 if is_centred else Fraction(0)
    return start - Fraction(1, 2) if alignment.floors and copies else start, step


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
