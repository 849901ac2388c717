"""A few rows and columns of a trial, on which a way to treat the values can be tried at once. It confirms nothing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._cancelling import checkpoint
from .._recipes.prediction import Rounding, Trial, mixed
from .._recipes.recipe import Recipe
from .._referee import reference
from .._referee.arrays import chunks, finite_or_zero, rms
from .fit import Fit

_PIXELS = 600  # at even distances; half as many rows again are chosen for their errors
_PEAK_OVER_TYPICAL = 4  # at least, of a generous limit on rounding errors


def even_rows(shape: Sequence[int]) -> list[np.ndarray]:
    """For each spatial axis of an N, C, ... array."""
    count = round(_PIXELS ** (1 / (len(shape) - 2)))
    return [np.unique(np.linspace(0, n - 1, min(n, count)).astype(int)) for n in shape[2:]]


def telling_rows(trial: Trial, recipe: Recipe) -> list[np.ndarray]:
    """`even_rows`, and those through the elements in which the output is furthest from the recipe."""
    problem, output, even = trial.problem.under(recipe), trial.output, even_rows(trial.output.shape)
    largest = [np.zeros(n) for n in output.shape]
    for where in chunks(output.shape):
        error = np.nan_to_num(np.abs(problem.error(output, where)))
        for k in range(2, output.ndim):
            part = largest[k][where[k] if k < len(where) else slice(None)]
            np.maximum(part, error.max(axis=tuple(j for j in range(output.ndim) if j != k)), out=part)
    return [
        np.union1d(rows, errors.argsort()[-len(rows) // 2 :]) for rows, errors in zip(even, largest[2:], strict=True)
    ]


class Sample:
    """It keeps to the axes of the recipe that it is made with. Of a pad, it has the rows that read least fill."""

    def __init__(self, trial: Trial, recipe: Recipe, rows: Sequence[np.ndarray]) -> None:
        self._trial, self.problem = trial, trial.problem
        self.rows, self._matrices, reads = [], [], []
        for axis, wanted in zip(recipe.axes, rows, strict=True):
            matrix = reference.matrix(axis, self.problem.transpose)
            if axis.pads and not self.problem.transpose:
                fill = np.abs(matrix[:, [-1]].toarray()[wanted, 0])
                wanted = wanted[fill == fill.min()]
            self.rows.append(wanted)
            reads.append(np.union1d(matrix[wanted].indices, [0]))
            self._matrices.append(matrix[wanted][:, reads[-1]])
        data = self.problem.data.swapaxes(-1, -2) if recipe.transposed else self.problem.data
        reads = [np.minimum(pixels, n - 1) for pixels, n in zip(reads, data.shape[2:], strict=True)]
        self._x = finite_or_zero(_picked(data, reads))
        self.output = _picked(trial.output, self.rows)
        self.seen = self.output.astype(np.float64)

    def under(self, recipe: Recipe) -> "Sample":
        """The same rows, for a recipe with other axes."""
        return Sample(self._trial, recipe, self.rows)

    def simulate(
        self, recipe: Recipe, before: Rounding | None = None, between: Rounding | None = None, first_pass: str = ""
    ) -> np.ndarray:
        """What the recipe gives before its gain, with any rounding of the input and between passes."""
        checkpoint()
        x = mixed(self._x, recipe.items, None if recipe.mixes_last else recipe.channels)
        return self.problem.under(recipe).resample(self._matrices, before(x) if before else x, between, first_pass)

    def leftover(self, recipe: Recipe, values: np.ndarray | None = None) -> np.ndarray:
        """The output minus the recipe's, or minus these final values. It is 0 where the output is not finite."""
        values = recipe.gained(self.simulate(recipe)) if values is None else values
        return finite_or_zero(self.seen - self.problem.under(recipe).stored(values, self.output))

    def rules_out(self, fit: Fit) -> bool:
        """Whether the errors are beyond a generous limit on the fit's bound, which takes longer to work out."""
        recipe, arithmetic = fit.recipe, fit.allowed
        terms = math.prod(max(a.n_in / a.n_out, a.n_out / a.n_in) + 1 for a in recipe.axes)
        relative = arithmetic.compute * (400 + 8 * terms + 32 * sum(axis.n_in for axis in recipe.axes))
        relative += 16 * arithmetic.storage + (2.0**-7 if arithmetic.whole else 0)
        relative += sum(axis.weights.doubt * axis.weights.pixel.shape[1] for axis in recipe.axes if axis.weights)
        peak = self.problem.extremes.peak * (4 * terms if self.problem.transpose else 1)
        limit = peak * relative + 8 * arithmetic.whole + 8 * arithmetic.tiny
        if recipe.gain:
            factor, offset = (float(np.abs(numbers).max()) for numbers in recipe.gain)
            limit = limit * factor + relative * offset + (1 if self.output.dtype.kind in "iu" else 0)
        errors = self.leftover(recipe)
        largest = max(np.abs(errors).max(), _PEAK_OVER_TYPICAL * (rms(errors) - arithmetic.slack))
        return largest > limit + arithmetic.slack and not recipe.effect("alpha")


def _picked(values: Any, rows: Sequence[np.ndarray]) -> np.ndarray:
    return values[:, :, *np.ix_(*rows)]
