"""A recipe that reproduces an output, with the way that it rounds, and the causes that it stands for."""

import math
from typing import NamedTuple

from .._cancelling import checkpoint
from .._referee import reference
from .._referee.bound import Arithmetic
from .._referee.problem import Problem, Trial
from .._referee.recipe import Axis, Recipe


class Fit(NamedTuple):
    recipe: Recipe
    arithmetic: Arithmetic  # the case's own, or a coarser one that an experiment has shown
    bias: str = ""  # the direction in which it rounds, if not to the nearest
    normalised: bool = False  # its coordinates are rounded at the size of the row
    first_pass: str = ""  # "width" or "height", if it rounds after that pass too

    @property
    def allowed(self) -> Arithmetic:
        """With a bias, each rounding can be a whole level off, and not only half."""
        factor = 2 if self.bias else 1
        if self.arithmetic.whole:
            return self.arithmetic._replace(whole=factor * self.arithmetic.whole)
        return self.arithmetic._replace(storage=factor * self.arithmetic.storage)

    @property
    def breaks_ties(self) -> bool:
        return not self.normalised and any(axis.nudges for axis in self.recipe.axes)

    def on(self, trial: Trial) -> Problem:
        return trial.problem.under(self.recipe, self.allowed)

    def gives(self, trial: Trial) -> bool:
        """Whether it gives every value of the trial's output, within rounding."""
        checkpoint()
        return self.on(trial).passes(trial.output)

    def causes(self, definition: Problem) -> tuple[str, ...]:
        """The ids of everything that sets it apart from the definition."""
        recipe = self.recipe
        pairs = zip(recipe.axes, oriented(definition.recipe, recipe.transposed).axes, strict=True)
        found = {cause for pair in pairs for cause in axis_causes(*pair)}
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


def axis_causes(axis: Axis, definition: Axis) -> list[str]:
    """Measured weights have no name, so they stand for no cause."""
    other_rule = axis.stepping != definition.stepping and not (axis.window or axis.alignment.corner_step)
    present = {
        "flip": axis.flip,
        "scale": axis.stretch != 1 or other_rule,
        "crop": max(axis.margins) > 0,
        "pad": axis.pads,
        "alignment": axis.alignment != definition.alignment or axis.shift,
        "antialias": axis.antialias != definition.antialias or axis.blurred,
        "filter": axis.filter != definition.filter,
        "border": axis.border != definition.border,
        "precision": axis.coarse,
    }
    return [] if axis.weights else list(filter(present.get, present))


def oriented(definition: Recipe, transposed: bool) -> Recipe:
    """The definition, for an input whose last two axes may be swapped."""
    if not transposed:
        return definition
    *rest, y, x = definition.axes
    turned = (a._replace(n_in=b.n_in, stepping="size") for a, b in ((y, x), (x, y)))
    return Recipe((*rest, *turned), transposed=True)


def swaps_steps(recipe: Recipe) -> bool:
    if len(recipe.axes) < 2:
        return False
    y, x = recipe.axes[-2:]
    return y.stretch != 1 and math.isclose(y.step, x.grid[1]) and math.isclose(x.step, y.grid[1])


def styled(axis: Axis, like: Axis) -> Axis:
    """An axis of these sizes that is resampled as another is. Its window stays its own."""
    return like._replace(n_in=axis.n_in, n_out=axis.n_out, scale=axis.scale, window=axis.window, nudges=None)


def carried(recipe: Recipe, definition: Recipe) -> Recipe:
    """The same recipe at the sizes of another definition. A crop or a pad keeps its margins."""
    axes = []
    for axis, like in zip(oriented(definition, recipe.transposed).axes, recipe.axes, strict=True):
        if window := like.window:
            growth = axis.n_in - like.n_in if window.before else axis.n_out - like.n_out
            window = window._replace(length=max(1, window.length + growth))
        axes.append(styled(axis, like)._replace(window=window))
    return recipe._replace(axes=tuple(axes))


def same_weights(a: Recipe, b: Recipe) -> bool:
    pairs = zip(map(reference.matrix, a.axes), map(reference.matrix, b.axes), strict=True)
    return a.transposed == b.transposed and all(p.shape == q.shape and abs(p - q).max() < 1e-9 for p, q in pairs)
