"""What a case should give under a recipe, and where an output leaves that."""

import itertools
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from . import reference
from .arrays import chunks, difference, saturate
from .bound import Arithmetic, coordinate_error, error_bound, least_bound
from .filters import NEAREST
from .recipe import NO_OFFSET, Axis, Recipe


class Check(NamedTuple):
    outside: np.ndarray  # where the output leaves the recipe, with no excuse
    excused: dict[str, int]  # how many elements a tie or a non-finite input accounts for
    expected: np.ndarray
    bound: np.ndarray


class Problem:
    """The output or the gradient of one case: the same matrices, applied to the input or transposed."""

    def __init__(self, data: np.ndarray, recipe: Recipe, arithmetic: Arithmetic, transpose: bool = False) -> None:
        self.data, self.recipe, self.arithmetic, self.transpose = data, recipe, arithmetic, transpose

    @cached_property
    def expected(self) -> np.ndarray:
        return self.predict(self.recipe)

    @cached_property
    def bound(self) -> np.ndarray:
        return error_bound(self.recipe.axes, self.arithmetic, self.data, self.expected, self.transpose)

    @cached_property
    def extremes(self) -> tuple[float, float, bool]:
        """The least and greatest finite value of the data, and whether all of it is finite."""
        low, high = (float(self.data.min()), float(self.data.max())) if self.data.size else (0.0, 0.0)
        if math.isfinite(low) and math.isfinite(high):
            return low, high, True
        finite = self.data[np.isfinite(self.data)]
        return (float(finite.min()), float(finite.max()), False) if finite.size else (0.0, 0.0, False)

    @property
    def peak(self) -> float:
        return max(-self.extremes[0], self.extremes[1])

    def source(self, recipe: Recipe) -> np.ndarray:
        data = self.data[:, ::-1] if recipe.reversed_channels else self.data
        return data.swapaxes(-1, -2) if recipe.transposed else data

    def predict(self, recipe: Recipe) -> np.ndarray:
        build = reference.quick_matrix if self.extremes[2] else reference.matrix
        matrices, x = [build(axis, self.transpose) for axis in recipe.axes], self.source(recipe)
        if recipe.clamp_after == "last":
            order = (0, 1, *range(x.ndim - 1, 1, -1))
            return reference.apply(matrices[::-1], x.transpose(order), recipe.clamp).transpose(order)
        out = reference.apply(matrices, x, recipe.clamp if recipe.clamp_after == "first" else None)
        return out.clip(*recipe.clamp, out=out) if recipe.clamp else out

    def check(self, output: np.ndarray, recipe: Recipe, arithmetic: Arithmetic, lazy: bool = False) -> Check:
        """With `lazy`, the check's bound may be only a part of the whole, if that part is enough to pass."""
        expected = self.expected if recipe == self.recipe else self.predict(recipe)
        if lazy and recipe.axes != self.recipe.axes and not self.transpose and self.extremes[2]:
            bound = least_bound(recipe.axes, arithmetic, self.source(recipe))
            if not (outside := _outside(output, expected, bound)).any():
                return Check(outside, {}, expected, bound)
        if recipe._replace(clamp=None, clamp_after="the end") == self.recipe and arithmetic == self.arithmetic:
            bound = self.bound  # clamping never enlarges an error
        else:
            bound = error_bound(recipe.axes, arithmetic, self.source(recipe), expected, self.transpose)
        outside, excused = _outside(output, expected, bound), {}
        for cause, excuse in (("tie", self._ties), ("non-finite", self._non_finite)) if outside.any() else ():
            if (mask := excuse(output, recipe, expected, bound)) is not None:
                if count := int((outside & mask).sum()):
                    excused[cause] = count
                outside &= ~mask
        return Check(outside, excused, expected, bound)

    def _ties(self, output: np.ndarray, recipe: Recipe, expected: np.ndarray, bound: np.ndarray) -> np.ndarray | None:
        """Where the output is what the pixel on the other side of a tie gives."""
        if recipe.axes[0].filter != NEAREST:
            return None
        choices, x = [self._tie_choices(axis) for axis in recipe.axes], self.source(recipe)
        if all(len(choice) == 1 for choice in choices):
            return None
        if self.transpose:  # each contribution at a tie may or may not arrive
            either = [(choice[0] + choice[-1]).sign().T.tocsr() for choice in choices]
            sure = [choice[0].multiply(choice[-1]).T.tocsr() for choice in choices]
            gain, loss = (reference.apply(either, g) - reference.apply(sure, g) for g in (x.clip(0), x.clip(None, 0)))
            rest, slack = output - reference.apply(sure, x), 2 * bound + (gain - loss) * self._grad_slack(either)
            return (rest >= loss - slack) & (rest <= gain + slack)
        mask = np.zeros(output.shape, bool)
        for matrices in itertools.product(*choices):
            mask |= ~_outside(output, reference.apply(matrices, x), bound)
        return mask

    def _grad_slack(self, matrices: list[csr_array]) -> float:
        terms = np.prod([np.diff(m.indptr).max() for m in matrices])
        return float(terms + 1) * max(self.arithmetic.compute, self.arithmetic.storage)

    def _tie_choices(self, axis: Axis) -> list[csr_array]:
        step = axis.grid[1]
        halves = all(part & (part - 1) == 0 for part in (step.numerator, step.denominator))
        if axis.alignment == NO_OFFSET and halves:  # flooring a coordinate that no arithmetic would round
            return [reference.matrix(axis)]
        delta = coordinate_error(axis, self.arithmetic)
        low, high = (reference.find_taps(axis, nudge=sign * delta) for sign in (-1, 1))
        matrices = [reference.sparse(taps.pixel, taps.weight, axis.n_in) for taps in (low, high)]
        for matrix in matrices:
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        return matrices if (matrices[0] != matrices[1]).nnz else matrices[:1]

    def _non_finite(self, output: np.ndarray, recipe: Recipe, expected: np.ndarray, _: np.ndarray) -> np.ndarray | None:
        """Where NaN, infinity or an overflowing value lies under the filter, at a weight of zero too.

        There 0 × inf and inf - inf make the answer depend on the order of the arithmetic.
        """
        huge = float(np.finfo(np.float64 if self.data.dtype == np.float64 else np.float32).max) / 64
        if self.transpose or recipe.axes[0].filter.copies or self.extremes[2] and self.peak < huge:
            return None
        with np.errstate(over="ignore"):
            risky = ~(np.abs(self.source(recipe)) < np.float64(huge))
        reach = []
        for axis in recipe.axes:
            index = reference.find_taps(axis).pixel
            index = np.hstack([index[:, :1] - 1, index, index[:, -1:] + 1]).clip(0, axis.n_in - 1)
            reach.append(reference.sparse(index, np.ones(index.shape), axis.n_in))
        weight = reference.apply([abs(reference.matrix(axis)) for axis in recipe.axes], risky)
        faint = weight <= sum(3 * coordinate_error(axis, self.arithmetic).max() for axis in recipe.axes)
        return (reference.apply(reach, risky) > 0) & (~np.isfinite(output) | faint & ~np.isfinite(expected))


def _outside(output: np.ndarray, expected: np.ndarray, bound: np.ndarray) -> np.ndarray:
    mask = np.empty(output.shape, bool)
    for where in chunks(output.shape):
        got, want = output[where], saturate(expected[where], output.dtype)
        np.logical_not(np.abs(difference(got, want)) <= bound[where], out=mask[where])
        if got.dtype.kind == "f" and mask[where].any() and np.isinf(got).any():  # past the largest float is infinity
            mask[where] &= ~(np.isinf(got) & (want * np.sign(got) + bound[where] >= np.finfo(got.dtype).max))
    return mask
