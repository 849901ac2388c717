"""What some data should give under a recipe, and where an output leaves that."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from . import reference
from .arrays import chunks, difference, largest_in, saturate
from .bound import Arithmetic, coordinate_error, error_bound, least_bound
from .recipe import Recipe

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
        return self.resample(self.recipe, matrices, arranged(self.data, self.recipe))

    @cached_property
    def expected(self) -> np.ndarray:
        if not self.recipe.gain:
            return self.resized
        factors, offsets = self.recipe.gain.columns(self.data.ndim)
        return self.resized * factors + offsets

    def resample(
        self, recipe: Recipe, matrices: Sequence[Any], x: np.ndarray, rounding: Rounding | None = None, order: str = ""
    ) -> np.ndarray:
        """Everything of a recipe between its matrices and its gain. `rounding` acts between passes."""
        limits = recipe.clamp and (recipe.clamp.limits or self.extremes[:2])
        clamps_between = bool(recipe.clamp and recipe.clamp.between)

        def between(values: np.ndarray) -> np.ndarray:
            values = values.clip(*limits) if limits and clamps_between else values
            return rounding(values) if rounding else values

        x = self._weighted(x) if recipe.premultiplied else x
        if (recipe.clamp and recipe.clamp.between or order) == "width":
            reverse = (0, 1, *range(x.ndim - 1, 1, -1))
            out = reference.apply(matrices[::-1], x.transpose(reverse), between).transpose(reverse)
        else:
            out = reference.apply(matrices, x, between if clamps_between or rounding else None)
        if recipe.overflow == "sum":
            counts = reduce(np.multiply.outer, [np.asarray((m != 0).sum(axis=1)) for m in matrices])
            out = _wrap(np.rint(out * counts), self.data.dtype) / np.maximum(counts, 1)
        if limits:
            out.clip(*limits, out=out)
        if recipe.premultiplied:
            alpha = out[:, -1:]
            out[:, :-1] *= np.divide(self._opaque, alpha, out=np.zeros_like(alpha), where=alpha != 0)
            out = out.clip(*limits) if limits else out
        return out

    @property
    def _opaque(self) -> float:
        return 1.0 if self.extremes.high <= 1 and self.data.dtype.kind == "f" else 255.0

    def _weighted(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([x[:, :-1] * (x[:, -1:] / np.float64(self._opaque)), x[:, -1:]], axis=1)

    @cached_property
    def bound(self) -> np.ndarray:
        recipe, x = self.recipe, arranged(self.data, self.recipe)
        if recipe.premultiplied:
            bound = self._premultiplied_bound(x)
        else:  # clamping never enlarges an error
            bound = error_bound(recipe.axes, self.arithmetic, x, self.resized, self.transpose)
        if recipe.gain:
            factors, offsets = map(np.abs, recipe.gain.columns(x.ndim))
            unit = _GAIN_ROUNDINGS * self.arithmetic.compute + 2 * self.arithmetic.storage
            # A fitted gain is known only as well as the levels show it, even where the input is black.
            bound = np.maximum(bound, self.arithmetic.whole) * factors + unit * (
                np.abs(self.resized) * factors + offsets
            )
        return bound + self.arithmetic.slack if self.arithmetic.slack else bound

    def _premultiplied_bound(self, x: np.ndarray) -> np.ndarray:
        """A colour is a quotient, so a faint alpha enlarges its error, and under no alpha it is anything."""
        weighted = Problem(
            self._weighted(x), Recipe(self.recipe.axes), self.arithmetic._replace(any_step=True, slack=0)
        )
        bound, alpha = weighted.bound.copy(), self.resized[:, -1:]
        room = np.abs(alpha) - bound[:, -1:]
        spread = bound[:, :-1] * self._opaque + bound[:, -1:] * np.abs(self.resized[:, :-1])
        quotient = np.divide(spread, room, out=np.full(spread.shape, self._opaque), where=room > 0)
        bound[:, :-1] = quotient + 2 * self.arithmetic.whole
        return bound

    def stored(self, expected: np.ndarray, output: np.ndarray, overflow: str = "") -> np.ndarray:
        """The expected values as the output's type holds them.

        Saturating is rounding only in a type that has room for the input. A wrap goes to the nearest of its turns.
        """
        if output.dtype.kind not in "iu":
            return expected
        if overflow == "result":
            period = 2.0 ** (8 * output.dtype.itemsize)
            return expected + period * np.rint((output - expected) / period)
        return saturate(expected, output.dtype) if np.can_cast(self.data.dtype, output.dtype) else expected

    def error(self, output: np.ndarray, where: Any = ...) -> np.ndarray:
        return difference(output[where], self.stored(self.expected[where], output[where], self.recipe.overflow))

    def _beyond(self, output: np.ndarray, bound: np.ndarray) -> np.ndarray:
        mask = np.empty(output.shape, bool)
        extra = 0.5 if self.recipe.gain and output.dtype.kind in "iu" else 0.0  # it may round again after its gain
        for where in chunks(output.shape):
            allowed = bound[where] + extra if extra else bound[where]
            np.logical_not(np.abs(self.error(output, where)) <= allowed, out=mask[where])
            got = output[where]
            if got.dtype.kind == "f" and mask[where].any() and np.isinf(got).any():
                reach = self.expected[where] * np.sign(got) + allowed
                mask[where] &= ~(np.isinf(got) & (reach >= np.finfo(got.dtype).max))  # past that is infinity
        return mask

    def check(self, output: np.ndarray) -> Check:
        outside = self._beyond(output, self.bound)
        count = int(np.count_nonzero(outside))
        if not count or (excused := self._non_finite(output)) is None:
            return Check(outside, count, 0)
        outside &= ~excused
        return Check(outside, left := int(np.count_nonzero(outside)), count - left)

    def passes(self, output: np.ndarray) -> bool:
        """Like `check`, but an output within the cheapest terms of the bound needs no more work."""
        plain = not (self.transpose or self.recipe.gain or self.recipe.premultiplied) and self.extremes.all_finite
        least = least_bound(self.recipe.axes, self.arithmetic, self.expected) if plain else None
        return least is not None and not self._beyond(output, least).any() or not self.check(output).beyond

    def worst(self, output: np.ndarray, among: np.ndarray | None = None) -> tuple[int, ...]:
        """The index of the largest error. NaN counts as the largest."""
        found = []
        for where in chunks(output.shape):
            error = np.abs(self.error(output, where))
            found.append(largest_in(error if among is None else np.where(among[where], error, -1), where))
        return max(found, key=lambda pair: pair[0])[1]

    def _non_finite(self, output: np.ndarray) -> np.ndarray | None:
        """Where NaN, infinity or an overflowing value lies under the filter, at a weight of zero too.

        There 0 × inf and inf - inf make the answer depend on the order of the arithmetic. No order changes a sign.
        """
        axes, x = self.recipe.axes, arranged(self.data, self.recipe)
        huge = float(np.finfo(np.float64 if x.dtype == np.float64 else np.float32).max) / _OVERSHOOT
        if self.transpose or axes[0].filter.copies or self.extremes.all_finite and self.extremes.peak < huge:
            return None
        reach = []
        for axis in axes:
            index = reference.find_taps(axis).pixel
            index = np.hstack([index[:, :1] - 1, index, index[:, -1:] + 1]).clip(0, axis.n_in - 1)
            reach.append(reference.sparse(index, np.ones(index.shape), axis.n_in))

        def near(mask: np.ndarray) -> np.ndarray:
            return reference.apply(reach, mask) > 0

        with np.errstate(over="ignore"):
            risky = ~(np.abs(x) < np.float64(huge))
        weight = reference.apply([abs(reference.matrix(axis)) for axis in axes], risky)
        faint = weight <= sum(3 * coordinate_error(axis, self.arithmetic).max() for axis in axes)
        sign_is_open = near(risky & np.isfinite(x))  # a difference of huge values overflows either way
        if axes[0].filter.overshoots:
            sign_is_open |= faint
        else:
            sign_is_open |= faint & np.where(output > 0, near(x == np.inf), near(x == -np.inf))
        finite_is_open = faint & ~np.isfinite(self.expected)
        return near(risky) & (np.isnan(output) | np.where(np.isinf(output), sign_is_open, finite_is_open))


def arranged(x: np.ndarray, recipe: Recipe) -> np.ndarray:
    """The data as the recipe reads it."""
    if recipe.reversed_channels:
        x = x[:, ::-1] if x.shape[1] == 3 else x[:, [2, 1, 0, *range(3, x.shape[1])]]
    return x.swapaxes(-1, -2) if recipe.transposed else x


def _wrap(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    least = np.iinfo(dtype).min
    return (values - least) % 2.0 ** (8 * dtype.itemsize) + least


class Trial(NamedTuple):
    """A problem under torch's definition, and what a runner made of it."""

    problem: Problem
    output: np.ndarray
