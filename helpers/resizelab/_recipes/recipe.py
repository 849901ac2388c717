"""A recipe says how a whole resize is done: each axis, and what is done to the values around them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .resampling import Measured, Resampling


class Effect:
    """Something that is not linear, done to the values around the resize. Each hook's default changes nothing.

    The arrays are N, C and the spatial axes. `problem` is the `Prediction` whose recipe holds the effect.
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

    def stored(self, expected: np.ndarray, output: np.ndarray) -> np.ndarray | None:
        """What the output's integer type makes of the exact values, if they do not saturate."""
        return None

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
    axes: tuple[Resampling, ...]
    transposed: bool = False  # the last two axes of the input are swapped
    items: Measured | None = None  # out × in: what each batch item is made of
    channels: Measured | None = None  # the same for the channels
    # Of a pad, before the gain: one value, one for each channel, or none in a gradient.
    fill: tuple[float, ...] = (0.0,)
    effects: tuple[Effect, ...] = ()
    gain: Gain | None = None
    mixes_last: bool = False  # the channels are mixed after the effects, which shows only if those saturate

    def on_axes(self, **changes: Any) -> "Recipe":
        return self._replace(axes=tuple(axis.but(**changes) for axis in self.axes))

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
        return all(axis.copies for axis in self.axes)

    @property
    def pads(self) -> bool:
        return any(axis.pads for axis in self.axes)

    @property
    def overshoots(self) -> bool:
        return any(axis.filter.overshoots for axis in self.axes)
