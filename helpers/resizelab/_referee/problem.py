"""What some data should give, and where an output leaves that."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from . import reference
from .arrays import Index, chunks, difference, largest_in, saturate
from .bound import Arithmetic, coordinate_error, error_bound
from .definition import Axis

_OVERSHOOT = 64  # a value this close to the largest float may overflow on its way through a filter


class Extremes(NamedTuple):
    """Of the finite values of some data."""

    low: float
    high: float
    all_finite: bool

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)


class Check(NamedTuple):
    outside: np.ndarray  # where the output leaves its bound
    beyond: int  # how many those are
    non_finite: int  # further elements, in which NaN or infinity depends on the order of the arithmetic


class Problem:
    """An input and its axes. For a gradient, the data is the output's gradient, and the matrices are transposed."""

    def __init__(self, data: np.ndarray, axes: Sequence[Axis], arithmetic: Arithmetic, transpose: bool = False) -> None:
        self.data, self.axes, self.arithmetic, self.transpose = data, axes, arithmetic, transpose

    def in_arithmetic(self, arithmetic: Arithmetic) -> Self:
        """The same problem with another bound."""
        if arithmetic == self.arithmetic:
            return self
        other = copy.copy(self)
        other.arithmetic = arithmetic
        vars(other).pop("bound", None)
        return other

    @property
    def copies(self) -> bool:
        """Whether no axis does arithmetic on the values."""
        return all(axis.copies for axis in self.axes)

    @property
    def source(self) -> np.ndarray:
        """What the matrices read."""
        return self.data

    @cached_property
    def extremes(self) -> Extremes:
        low, high = (float(self.data.min()), float(self.data.max())) if self.data.size else (0.0, 0.0)
        if math.isfinite(low) and math.isfinite(high):
            return Extremes(low, high, True)
        finite = self.data[np.isfinite(self.data)]
        return Extremes(float(finite.min()), float(finite.max()), False) if finite.size else Extremes(0.0, 0.0, False)

    def matrices(self) -> list[Any]:
        build = reference.quick_matrix if self.extremes.all_finite else reference.matrix
        return [build(axis, self.transpose) for axis in self.axes]

    @cached_property
    def expected(self) -> np.ndarray:
        return reference.apply(self.matrices(), self.data)

    @cached_property
    def bound(self) -> np.ndarray:
        """How far rounding can take each element from `expected`."""
        bound = error_bound(self.axes, self.arithmetic, self.data, self.expected, self.transpose)
        return bound + self.arithmetic.slack if self.arithmetic.slack else bound

    def stored(self, expected: np.ndarray, output: np.ndarray) -> np.ndarray:
        """The expected values as the output's type holds them.

        Saturating is rounding only in a type that has room for the input.
        """
        return saturate(expected, output.dtype) if np.can_cast(self.data.dtype, output.dtype) else expected

    def allowed(self, output: np.ndarray, where: Any) -> np.ndarray:
        return self.bound[where]

    def error(self, output: np.ndarray, where: Any = ...) -> np.ndarray:
        return difference(output[where], self.stored(self.expected[where], output[where]))

    def _beyond(self, output: np.ndarray) -> np.ndarray:
        mask = np.empty(output.shape, bool)
        for where in chunks(output.shape):
            allowed = self.allowed(output, where)
            mask[where] = ~(np.abs(self.error(output, where)) <= allowed)  # NaN is beyond too
            got = output[where]
            if got.dtype.kind == "f" and mask[where].any() and np.isinf(got).any():
                reach = self.expected[where] * np.sign(got) + allowed
                mask[where] &= ~(np.isinf(got) & (reach >= np.finfo(got.dtype).max))  # past that is infinity
        return mask

    def check(self, output: np.ndarray) -> Check:
        outside = self._beyond(output)
        count = int(np.count_nonzero(outside))
        excused = self._non_finite(output) if count else None
        if excused is None:
            return Check(outside, count, 0)
        outside &= ~excused
        left = int(np.count_nonzero(outside))
        return Check(outside, left, count - left)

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
        axes, x = self.axes, self.source
        huge = float(np.finfo(np.float64 if x.dtype == np.float64 else np.float32).max) / _OVERSHOOT
        if self.transpose or self.copies or (self.extremes.all_finite and self.extremes.peak < huge):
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
        if any(axis.filter.overshoots for axis in axes):
            sign_is_open |= faint
        else:
            sign_is_open |= faint & np.where(output > 0, near(x == np.inf), near(x == -np.inf))
        finite_is_open = faint & ~np.isfinite(self.expected)
        return near(risky) & (np.isnan(output) | np.where(np.isinf(output), sign_is_open, finite_is_open))
