"""What some data gives under a recipe, and the bound about that.

Its bound is the referee's, with further terms where they apply. A gain or a mix of channels adds 4u + 2v of each of
its terms. Measured weights add four standard errors each. Premultiplied alpha carries both errors through its division.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._referee import reference
from .._referee.bound import Arithmetic, error_bound
from .._referee.problem import Problem
from .recipe import Recipe
from .resampling import Measured, Resampling

Rounding = Callable[[np.ndarray], np.ndarray]
_GAIN_ROUNDINGS = 4  # of a factor and an offset: their own, the product and the sum


class Prediction(Problem):
    """The referee's problem, with a recipe in the place of the definition."""

    calls = 1  # the data may be the inputs of several, one after another along the batch

    def __init__(self, data: np.ndarray, recipe: Recipe, arithmetic: Arithmetic, transpose: bool = False) -> None:
        super().__init__(data, recipe.axes, arithmetic, transpose)
        self.recipe = recipe._replace(fill=()) if transpose else recipe  # no gradient shows the fill of a pad

    @classmethod
    def of(cls, problem: Problem) -> "Prediction":
        """With the definition as its recipe."""
        recipe = Recipe(tuple(map(Resampling.of, problem.axes)))
        prediction = cls(problem.data, recipe, problem.arithmetic, problem.transpose)
        prediction.resized, prediction.bound = problem.expected, problem.bound
        return prediction

    def under(self, recipe: Recipe, arithmetic: Arithmetic | None = None) -> "Prediction":
        """The same data under another recipe. What is worked out already, and still holds, is shared."""
        other = Prediction(self.data, recipe, arithmetic or self.arithmetic, self.transpose)
        if (other.recipe, other.arithmetic) == (self.recipe, self.arithmetic):
            return self
        other.extremes, other.calls = self.extremes, self.calls
        if other.recipe._replace(gain=None) == self.recipe._replace(gain=None):
            other.resized = self.resized
        return other

    @property
    def source(self) -> np.ndarray:
        return arranged(self.data, self.recipe)

    @cached_property
    def resized(self) -> np.ndarray:
        """The result before any gain."""
        return self.resample(self.matrices(), self.source)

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
            x = effect.before(x, self)
            first_pass = effect.first_pass or first_pass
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
        recipe, arithmetic = self.recipe, self.arithmetic
        x = arranged(self.data, recipe._replace(mixes_last=False))
        bounds = (effect.bound(x, self) for effect in recipe.effects)
        bound = next((bound for bound in bounds if bound is not None), None)
        if bound is None:
            bound = error_bound(recipe.axes, arithmetic, x, self.resized, self.transpose)
        unit = _GAIN_ROUNDINGS * arithmetic.compute + 2 * arithmetic.storage
        if blends(recipe.channels) or blends(recipe.items):  # a sum of planes rounds too, and its weights may be coarse
            bound = bound + 2 * arithmetic.whole + 2 * unit * self.extremes.peak
        if recipe.gain:
            factors, offsets = map(np.abs, recipe.gain.columns(x.ndim))
            # A fitted gain is known only as well as the levels show it, even where the input is black.
            bound = np.maximum(bound, arithmetic.whole) * factors
            bound = bound + unit * (np.abs(self.resized) * factors + offsets)
        return bound + arithmetic.slack if arithmetic.slack else bound

    def allowed(self, output: np.ndarray, where: Any) -> np.ndarray:
        rounds_after_gain = self.recipe.gain and output.dtype.kind in "iu"
        return self.bound[where] + 0.5 if rounds_after_gain else self.bound[where]

    def stored(self, expected: np.ndarray, output: np.ndarray) -> np.ndarray:
        for effect in self.recipe.effects if output.dtype.kind in "iu" else ():
            if (held := effect.stored(expected, output)) is not None:
                return held
        return super().stored(expected, output)


class Trial(NamedTuple):
    """An input under torch's definition, and what a runner made of it."""

    problem: Prediction
    output: np.ndarray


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
