"""A recipe that reproduces an output, with the way that it rounds, and the causes that it stands for."""

from typing import NamedTuple

from . import rounding, suspects
from .bound import Arithmetic
from .problem import Problem
from .recipe import Axis, Recipe


class Fit(NamedTuple):
    recipe: Recipe
    arithmetic: Arithmetic  # the case's own, or a coarser one that an experiment has shown
    bias: str = ""  # the direction in which it rounds, if not to the nearest
    normalised: bool = False  # its coordinates are rounded at the size of the row

    @property
    def allowed(self) -> Arithmetic:
        return rounding.truncating(self.arithmetic) if self.bias else self.arithmetic

    @property
    def breaks_ties(self) -> bool:
        return not self.normalised and any(axis.nudges for axis in self.recipe.axes)

    def causes(self, definition: Problem) -> tuple[str, ...]:
        """The ids of everything that sets it apart from the definition."""
        recipe, pairs = self.recipe, list(zip(self.recipe.axes, definition.recipe.axes, strict=True))
        axis, own = pairs[0]
        swapped = suspects.swaps_steps(recipe)

        def is_other_rule(a: Axis, b: Axis) -> bool:
            usual = "size" if recipe.transposed or a.crop else b.stepping
            return a.stepping not in (usual, b.stepping) and not a.alignment.corner_step

        found = {
            "scale": not swapped and any(a.stretch != 1 or is_other_rule(a, b) for a, b in pairs),
            "crop": any(a.crop for a, _ in pairs),
            "alignment": any(a.alignment != b.alignment or a.shift for a, b in pairs),
            "antialias": axis.antialias != own.antialias or axis.blurred,
            "filter": axis.filter != own.filter,
            "border": axis.border != own.border,
            "axes": recipe.transposed or swapped,
            "channels": recipe.reversed_channels,
            "alpha": recipe.premultiplied,
            "clamp": recipe.clamp,
            "overflow": recipe.overflow,
            "gain": recipe.gain,
            "precision": axis.coarse or self.arithmetic != definition.arithmetic,
            "truncation": self.bias,
            "tie": self.breaks_ties,
        }
        return tuple(cause for cause, present in found.items() if present)
