"""One axis of a recipe: the referee's axis, with every further way in which an axis can be resampled."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._referee import reference
from .._referee.definition import Alignment, Axis, lay_grid
from .._referee.reference import Taps
from .grids import LONE_PIXEL_AT_ZERO, STEPPINGS

LEAST_DOUBT = 1e-12  # of a measured weight, as least squares in float64 loses digits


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


@dataclass(frozen=True)
class Resampling(Axis):
    """With its own fields at their defaults, it resamples as the `Axis` does. `stepping` is any key of STEPPINGS."""

    blurred: bool = False  # the input is first blurred by a Gaussian, of σ = (step - 1)/2
    stretch: float = 1.0  # a fitted factor on the step
    shift: float = 0.0  # a fitted move of every coordinate
    window: Window | None = None
    flip: str = ""  # which is reversed: the "input" or the "output"
    coarse: Coarse | None = None
    nudges: Measured | None = None  # how rounding moved each output's coordinate at a tie
    weights: Weights | None = None  # if given, they take the place of all the rest

    @classmethod
    def of(cls, axis: Axis) -> "Resampling":
        return cls(*(getattr(axis, field.name) for field in fields(axis)))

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
        spare = self.n_in - length if before else length - self.n_out
        return start, spare - start

    @property
    def pads(self) -> bool:
        return self.weights.fills if self.weights else min(self.margins) < 0

    @property
    def columns(self) -> int:
        """A pad reads one more pixel after the input's last, which holds the fill."""
        return self.n_in + 1 if self.pads else self.n_in

    @property
    def copies(self) -> bool:
        return self.filter.copies and not self.blurred

    @property
    def is_smooth(self) -> bool:
        return self.filter.smooth and not self.coarse

    @property
    def weight_doubt(self) -> float:
        return self.weights.doubt if self.weights else 0.0

    @cached_property
    def grid(self) -> tuple[Fraction, Fraction]:
        """The exact part. A stretch, a shift and nudges come on top."""
        return _grid(*self.sizes, self.alignment, self.stepping, self.scale, self.filter.copies)

    @property
    def step(self) -> float:
        return float(self.grid[1]) * self.stretch

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Where these outputs lie in the resized image, before it is cropped or flipped."""
        rows = self.n_out - 1 - rows if self.flip == "output" else rows
        return rows + self.window.start if self.window and not self.window.before else rows

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """Where these outputs sample the image that is resized, in float64."""
        places = self.places(rows)
        return super().coordinates(places) + self.fitted_move(places)

    def in_input(self, pixels: np.ndarray) -> np.ndarray:
        """Where pixels of the image that is resized lie in the input, which may be cropped or flipped first."""
        pixels = pixels + self.window.start if self.window and self.window.before else pixels
        return self.n_in - 1 - pixels if self.flip == "input" else pixels

    def fitted_move(self, places: np.ndarray) -> Any:
        if self.stretch == 1:
            return self.shift
        centres = places + 0.5 if self.alignment.centred else places
        return self.shift + (self.stretch - 1) * float(self.grid[1]) * centres


@lru_cache(maxsize=4096)
def _grid(
    n_in: int, n_out: int, alignment: Alignment, stepping: str, scale: float | None, is_nearest: bool
) -> tuple[Fraction, Fraction]:
    start, step = lay_grid(n_in, n_out, STEPPINGS[stepping].step(n_in, n_out, scale), alignment, is_nearest)
    return Fraction(0) if alignment == LONE_PIXEL_AT_ZERO and n_out == 1 else start, step


@reference.find_taps.register
def _find_taps(axis: Resampling, rows: np.ndarray | None = None, nudge: float | np.ndarray = 0.0) -> Taps:
    """The reference's three steps, with the recipe's own between them."""
    rows = np.arange(axis.n_out) if rows is None else rows
    if axis.weights:
        return Taps(axis.weights.pixel[rows], axis.weights.weight[rows], np.ones(len(rows), bool))
    coarse, places = axis.coarse or Coarse(""), axis.places(rows)

    whole, fraction = reference.project(axis, places)
    if coarse.coordinates:
        fraction = coarse.coordinates(axis, places) - whole
    fraction = coarse.fraction(fraction + (axis.fitted_move(places) + nudge))
    if axis.nudges:
        fraction = fraction + axis.nudges.values[rows]

    index, weight = reference.weigh(axis, whole, fraction)
    if axis.blurred and axis.step > 1:
        index, weight = _blur(index, weight, (axis.step - 1) / 2)

    n_in, n_out = axis.sizes
    pixel, weight, inside = reference.fold(axis.border, n_in, index, weight)
    pixel, weight = axis.in_input(pixel), coarse.weights(weight)
    if axis.border.blanks:
        coordinates = axis.coordinates(rows)
        weight[(coordinates < 0) | (coordinates > n_in - 1)] = 0
    if axis.pads:
        is_image = ((places >= 0) & (places < n_out))[:, None]
        pixel = np.where(is_image & (pixel >= 0) & (pixel < axis.n_in), pixel, axis.n_in)
        weight = np.where(is_image, weight, np.arange(weight.shape[1]) == 0)
    return Taps(pixel, weight, inside)


def _blur(index: np.ndarray, weight: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Spread each weight by a Gaussian, cut off at four sigmas as SciPy's is."""
    radius, count = int(4 * sigma + 0.5), weight.shape[1]
    bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    spread = np.zeros((len(weight), count + 2 * radius))
    for tap in range(count):
        spread[:, tap : tap + len(bell)] += weight[:, tap, None] * bell
    return index[:, :1] + np.arange(-radius, count + radius), spread
