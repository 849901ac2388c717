"""What some data should give under a recipe, and where an output leaves that."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import reference
from .arrays import Index, chunks, difference, largest_in, saturate
from .bound import Arithmetic, coordinate_error, error_bound
from .recipe import Measured, Recipe

Rounding = Callable[[np.ndarray], np.ndarray]
_OVERSHOOT = 64  # a value this close to the largest float may overflow on its way through a filter
_GAIN_ROUNDINGS = 4  # of a factor and an offset: their own, the product and the sum


class Extremes(NamedTuple):
    """Of the finite values of some data."""

    low: float
    high: float
    all_finite: bool

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)


class Check(NamedTuple):
    outside: np.ndarray  # where the output leaves the recipe
    beyond: int  # how many those are
    non_finite: int  # further elements, in which NaN or infinity depends on the order of the arithmetic


class Problem:
    """An input and a recipe. For a gradient, the data is the output's gradient, and the matrices are transposed."""

    def __init__(self, data: np.ndarray, recipe: Recipe, arithmetic: Arithmetic, transpose: bool = False) -> None:
        self.data, self.recipe, self.arithmetic, self.transpose = data, recipe, arithmetic, transpose

    def under(self, recipe: Recipe, arithmetic: Arithmetic | None = None) -> "Problem":
        """The same data under another recipe. What is worked out already, and still holds, is shared."""
        other = Problem(self.data, recipe, arithmetic or self.arithmetic, self.transpose)
        if (other.recipe, other.arithmetic) == (self.recipe, self.arithmetic):
            return self
        other.extremes = self.extremes
        if recipe._replace(gain=None) == self.recipe._replace(gain=None):
            other.resized = self.resized
        return other

    @cached_property
    def extremes(self) -> Extremes:
        low, high = (float(self.data.min()), float(self.data.max())) if self.data.size else (0.0, 0.0)
        if math.isfinite(low) and math.isfinite(high):
            return Extremes(low, high, True)
        finite = self.data[np.isfinite(self.data)]
        return Extremes(float(finite.min()), float(finite.max()), False) if finite.size else Extremes(0.0, 0.0, False)

    @cached_property
    def resized(self) -> np.ndarray:
        """The result before any gain."""
        build = reference.quick_matrix if self.extremes.all_finite else reference.matrix
        matrices = [build(axis, self.transpose) for axis in self.recipe.axes]
        return self.resample(matrices, arranged(self.data, self.recipe))

    @cached_property
    def expected(self) -> np.ndarray:
        return self.recipe.gained(self.resized)

    def resample(
        self, matrices: Sequence[Any], x: np.ndarray, rounding: Rounding | None = None, first_pass: str = ""
    ) -> np.ndarray:
        """Apply the matrices and the recipe's effects to arranged data. `rounding` acts between passes."""
        effects = self.recipe.effects

        def between(y: np.ndarray) -> np.ndarray:
            for effect in effects:
                y = effect.between(y, self)
            return rounding(y) if rounding else y

        for effect in effects:
            x, first_pass = effect.before(x, self), effect.first_pass or first_pass
        if first_pass == "width":
            reverse = (0, 1, *range(x.ndim - 1, 1, -1))
            y = reference.apply(matrices[::-1], x.transpose(reverse), between).transpose(reverse)
        else:
            y = reference.apply(matrices, x, between)
        for effect in effects:
            y = effect.after(y, self, matrices)
        return mixed(y, None, self.recipe.channels) if self.recipe.mixes_last else y

    @cached_property
    def bound(self) -> np.ndarray:
        recipe, x = self.recipe, arranged(self.data, self.recipe._replace(mixes_last=False))
        bounds = [bound for effect in recipe.effects if (bound := effect.bound(x, self)) is not None]
        bound = bounds[0] if bounds else error_bound(recipe.axes, self.arithmetic, x, self.resized, self.transpose)
        unit = _GAIN_ROUNDINGS * self.arithmetic.compute + 2 * self.arithmetic.storage
        if blends(recipe.channels) or blends(recipe.items):  # a sum of planes rounds too, and its weights may be coarse
            bound = bound + 2 * self.arithmetic.whole + 2 * unit * self.extremes.peak
        if recipe.gain:
            factors, offsets = map(np.abs, recipe.gain.columns(x.ndim))
            # A fitted gain is known only as well as the levels show it, even where the input is black.
            bound = np.maximum(bound, self.arithmetic.whole) * factors + unit * (
                np.abs(self.resized) * factors + offsets
            )
        return bound + self.arithmetic.slack if self.arithmetic.slack else bound

    def stored(self, expected: np.ndarray, output: np.ndarray) -> np.ndarray:
        """The expected values as the output's type holds them.

        Saturating is rounding only in a type that has room for the input.
        """
        if output.dtype.kind not in "iu":
            return expected
        for effect in self.recipe.effects:
            expected = effect.stored(expected, output)
        return saturate(expected, output.dtype) if np.can_cast(self.data.dtype, output.dtype) else expected

    def error(self, output: np.ndarray, where: Any = ...) -> np.ndarray:
        return difference(output[where], self.stored(self.expected[where], output[where]))

    def _beyond(self, output: np.ndarray) -> np.ndarray:
        mask = np.empty(output.shape, bool)
        extra = 0.5 if self.recipe.gain and output.dtype.kind in "iu" else 0.0  # it may round again after its gain
        for where in chunks(output.shape):
            allowed = self.bound[where] + extra
            np.logical_not(np.abs(self.error(output, where)) <= allowed, out=mask[where])
            got = output[where]
            if got.dtype.kind == "f" and mask[where].any() and np.isinf(got).any():
                reach = self.expected[where] * np.sign(got) + allowed
                mask[where] &= ~(np.isinf(got) & (reach >= np.finfo(got.dtype).max))  # past that is infinity
        return mask

    def check(self, output: np.ndarray) -> Check:
        outside = self._beyond(output)
        count = int(np.count_nonzero(outside))
        if not count or (excused := self._non_finite(output)) is None:
            return Check(outside, count, 0)
        outside &= ~excused
        return Check(outside, left := int(np.count_nonzero(outside)), count - left)

    def passes(self, output: np.ndarray) -> bool:
        return not self.check(output).beyond

    def worst(self, output: np.ndarray, among: np.ndarray) -> Index:
        """The index of the largest error in a mask. NaN counts as the largest."""
        found = []
        for where in chunks(output.shape):
            error = np.abs(self.error(output, where))
            found.append(largest_in(np.where(among[where], error, -1), where))
        return max(found, key=lambda pair: pair[0])[1]

    def _non_finite(self, output: np.ndarray) -> np.ndarray | None:
        """Where NaN, infinity or an overflowing value lies under the filter, at a weight of zero too.

        There 0 × inf and inf - inf make the answer depend on the order of the arithmetic. No order changes a sign.
        """
        axes, x = self.recipe.axes, arranged(self.data, self.recipe)
        huge = float(np.finfo(np.float64 if x.dtype == np.float64 else np.float32).max) / _OVERSHOOT
        if self.transpose or self.recipe.copies or (self.extremes.all_finite and self.extremes.peak < huge):
            return None
        reach = []
        for axis in axes:
            index = reference.find_taps(axis).pixel
            index = np.hstack([index[:, :1] - 1, index, index[:, -1:] + 1]).clip(0, axis.n_in - 1)
            reach.append(reference.sparse(index, np.ones(index.shape), axis.columns))

        def near(mask: np.ndarray) -> np.ndarray:
            return reference.apply(reach, mask) > 0

        with np.errstate(over="ignore"):
            risky = ~(np.abs(x) < np.float64(huge))
        weight = reference.apply([abs(reference.matrix(axis)) for axis in axes], risky)
        faint = weight <= sum(3 * coordinate_error(axis, self.arithmetic).max() for axis in axes)
        sign_is_open = near(risky & np.isfinite(x))  # a difference of huge values overflows either way
        if self.recipe.overshoots:
            sign_is_open |= faint
        else:
            sign_is_open |= faint & np.where(output > 0, near(x == np.inf), near(x == -np.inf))
        finite_is_open = faint & ~np.isfinite(self.expected)
        return near(risky) & (np.isnan(output) | np.where(np.isinf(output), sign_is_open, finite_is_open))


def arranged(x: np.ndarray, recipe: Recipe) -> np.ndarray:
    """The data as the recipe's matrices read it: with its planes mixed, its axes swapped, and the fill of a pad."""
    x = mixed(x, recipe.items, None if recipe.mixes_last else recipe.channels)
    x = x.swapaxes(-1, -2) if recipe.transposed else x
    if not (recipe.pads and recipe.fill):
        return x
    padded = np.empty((*x.shape[:2], *(axis.columns for axis in recipe.axes)))
    padded[:] = np.reshape(recipe.fill, (-1, *[1] * (x.ndim - 2)))
    padded[tuple(map(slice, x.shape))] = x
    return padded


def blends(mix: Measured | None) -> bool:
    """Whether it adds planes up, and does not only pick them."""
    return mix is not None and not (np.isin(mix.values, (0, 1)).all() and (mix.values.sum(axis=1) == 1).all())


def mixed(x: np.ndarray, items: Measured | None, channels: Measured | None) -> np.ndarray:
    """x may hold several batches, one after another."""
    if items:
        batches = x.reshape(-1, items.values.shape[1], *x.shape[1:])
        x = mixed(batches, None, items).reshape(x.shape)
    if channels and blends(channels):
        return np.moveaxis(np.tensordot(channels.values, x, (1, 1)), 0, 1)
    return x[:, channels.values.argmax(axis=1)] if channels else x


class Trial(NamedTuple):
    """An input under torch's definition, and what a runner made of it."""

    problem: Problem
    output: np.ndarray
