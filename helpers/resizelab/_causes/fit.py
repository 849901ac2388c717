"""A recipe that reproduces an output, with the way that it rounds, and the causes that it stands for."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .._cancelling import checkpoint
from .._recipes.prediction import Prediction, Trial
from .._recipes.recipe import Recipe
from .._recipes.resampling import Resampling
from .._referee import reference
from .._referee.bound import Arithmetic
from .numbers import free_numbers


class Fit(NamedTuple):
    recipe: Recipe
    arithmetic: Arithmetic  # the case's own, or a coarser one that an experiment has shown
    bias: str = ""  # the direction in which it rounds, if not to the nearest
    normalised: bool = False  # its coordinates are rounded at the size of the row
    first_pass: str = ""  # "width" or "height", if it rounds after that pass too
    from_one_output: bool = False  # no second run has confirmed its numbers

    @property
    def allowed(self) -> Arithmetic:
        """With a bias, each rounding can be a whole level off, and not only half."""
        factor = 2 if self.bias else 1
        arithmetic = self.arithmetic._replace(row_wide=True) if self.normalised else self.arithmetic
        if arithmetic.whole:
            return arithmetic._replace(whole=factor * arithmetic.whole)
        return arithmetic._replace(storage=factor * arithmetic.storage)

    @property
    def breaks_ties(self) -> bool:
        return any(axis.nudges for axis in self.recipe.axes)

    @property
    def is_fitted(self) -> bool:
        """Whether it has a number that was chosen to fit. The way that each tie goes is one."""
        has_numbers = any(free_numbers(axis) or axis.window for axis in self.recipe.axes)
        return bool(has_numbers or self.recipe.gain or self.breaks_ties)

    def without_ties(self) -> "Fit":
        return self._replace(recipe=self.recipe.on_axes(nudges=None))

    def on(self, trial: Trial) -> Prediction:
        return trial.problem.under(self.recipe, self.allowed)

    def gives(self, trial: Trial) -> bool:
        """Whether it gives every value of the trial's output, within rounding."""
        checkpoint()
        return self.on(trial).passes(trial.output)

    def gives_at_other_size(self, trial: Trial) -> bool:
        """The same, with the recipe carried to the trial's size."""
        recipe = carried(self.recipe, trial.problem.recipe)
        return trial.problem.under(recipe, self.allowed).passes(trial.output)

    def with_axes(self, axes: Iterable[Resampling]) -> "Fit":
        return self._replace(recipe=self.recipe._replace(axes=tuple(axes)))

    def axis_causes(self, definition: Recipe) -> set[str]:
        pairs = zip(self.recipe.axes, oriented(definition, self.recipe.transposed).axes, strict=True)
        return {cause for pair in pairs for cause in axis_causes(*pair)}

    def causes(self, definition: Prediction) -> tuple[str, ...]:
        """The ids of everything that sets it apart from the definition."""
        recipe, found = self.recipe, self.axis_causes(definition.recipe)
        if swaps_steps(recipe):
            found = found - {"scale"} | {"axes"}
        others = {
            "axes": recipe.transposed,
            "batch": recipe.items,
            "channels": recipe.channels,
            **{effect.cause: True for effect in recipe.effects},
            "gain": recipe.gain,
            "precision": self.arithmetic != definition.arithmetic,
            "truncation": self.bias,
            "tie": self.breaks_ties,
        }
        return tuple(dict.fromkeys([*sorted(found, key=_AXIS_CAUSES.index), *filter(others.get, others)]))


_AXIS_CAUSES = "flip", "scale", "crop", "pad", "alignment", "antialias", "filter", "border", "axes", "precision"


def axis_causes(axis: Resampling, definition: Resampling) -> list[str]:
    """Measured weights have no name, so they stand for no cause."""
    # To take the pixel at or before a coordinate is another filter, on the same grid.
    is_same_grid = axis.filter != definition.filter and axis.alignment[1:3] == definition.alignment[1:3]
    other_grid = axis.alignment != definition.alignment and not (is_same_grid and axis.filter.copies)
    other_rule = axis.stepping != definition.stepping and not (axis.window or axis.alignment.corner_step)
    present = {
        "flip": axis.flip,
        "scale": axis.stretch != 1 or other_rule,
        "crop": max(axis.margins) > 0,
        "pad": axis.pads,
        "alignment": other_grid or axis.shift,
        "antialias": axis.antialias != definition.antialias or axis.blurred,
        "filter": axis.filter != definition.filter,
        "border": axis.border != definition.border,
        "precision": axis.coarse,
    }
    return [] if axis.weights else list(filter(present.get, present))


# The fields of an axis that make up each part that can be named.
_PARTS = (
    ("filter",), ("antialias", "blurred"), ("border",), ("alignment",), ("shift",), ("stepping", "stretch"), ("flip",)
)  # fmt: skip


def without_needless_parts(fit: Fit, trials: Sequence[Trial]) -> Fit:
    """With the definition's part put back wherever the fit then still gives every trial. The user's is the last."""
    own = trials[-1].problem
    for simpler in _with_a_part_put_back(fit, oriented(own.recipe, fit.recipe.transposed)):
        checks = (
            simpler.gives if trial.problem.recipe == own.recipe else simpler.gives_at_other_size for trial in trials
        )
        if all(check(trial) for check, trial in zip(checks, trials, strict=True)):
            return without_needless_parts(simpler, trials)
    return fit


def _with_a_part_put_back(fit: Fit, definition: Recipe) -> Iterator[Fit]:
    """Axes that have the same part lose it together."""
    for fields in _PARTS:
        ours, theirs = (
            [{field: getattr(axis, field) for field in fields} for axis in recipe.axes]
            for recipe in (fit.recipe, definition)
        )
        for k, part in enumerate(ours):
            if part != theirs[k] and part not in ours[:k]:
                parts = (defined if own == part else own for own, defined in zip(ours, theirs, strict=True))
                yield fit.with_axes(axis.but(**own) for axis, own in zip(fit.recipe.axes, parts, strict=True))


def oriented(definition: Recipe, transposed: bool) -> Recipe:
    """The definition, for an input whose last two axes may be swapped."""
    if not transposed:
        return definition
    *rest, y, x = definition.axes
    turned = (a.but(n_in=b.n_in, stepping="size") for a, b in ((y, x), (x, y)))
    return Recipe((*rest, *turned), transposed=True)


def swaps_steps(recipe: Recipe) -> bool:
    if len(recipe.axes) < 2:
        return False
    y, x = recipe.axes[-2:]
    return y.stretch != 1 and math.isclose(y.step, x.grid[1]) and math.isclose(x.step, y.grid[1])


def styled(axis: Resampling, like: Resampling) -> Resampling:
    """An axis of these sizes that is resampled as another is. Its window stays its own."""
    return like.but(n_in=axis.n_in, n_out=axis.n_out, scale=axis.scale, window=axis.window, nudges=None)


def carried(recipe: Recipe, definition: Recipe) -> Recipe:
    """The same recipe at the sizes of another definition. A crop or a pad keeps its margins."""
    axes = []
    for axis, like in zip(oriented(definition, recipe.transposed).axes, recipe.axes, strict=True):
        window = like.window
        if window:
            growth = axis.n_in - like.n_in if window.before else axis.n_out - like.n_out
            window = window._replace(length=max(1, window.length + growth))
        axes.append(styled(axis, like).but(window=window))
    if swaps_steps(recipe):
        y, x = axes[-2:]
        axes[-2:] = y.but(stretch=float(x.grid[1] / y.grid[1])), x.but(stretch=float(y.grid[1] / x.grid[1]))
    return recipe._replace(axes=tuple(axes))


def same_weights(a: Recipe, b: Recipe) -> bool:
    pairs = zip(map(reference.matrix, a.axes), map(reference.matrix, b.axes), strict=True)
    return a.transposed == b.transposed and all(p.shape == q.shape and abs(p - q).max() < 1e-9 for p, q in pairs)
