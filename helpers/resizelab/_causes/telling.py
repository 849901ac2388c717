"""What one size can show, and what takes a second. On few rows, or at a whole ratio, absurd recipes fit."""

import numpy as np

from .._recipes.recipe import Recipe
from .._recipes.resampling import Resampling
from .._referee import reference
from . import rounding
from .fit import Fit, carried, oriented
from .numbers import free_numbers
from .sample import Sample, even_rows
from .subject import Subject

# Pixels on an axis that pin down a smooth filter's grid, and that of one which takes whole pixels.
_TELLING_ROWS, _TELLING_JUMPS = 8, 40
_LEAST_SHARE = 1 / 3  # of the rows: a rule that changes fewer is said more plainly by listing them


def depends_on_size(fit: Fit, definition: Recipe) -> bool:
    """Whether it has a part that another could pass for at this size."""
    return bool(fit.axis_causes(definition) or fit.is_fitted or _leans_in_bits(fit))


def could_hide_a_name(definition: Recipe, came_near: bool) -> bool:
    """Whether a rule that is read at a second size might fit here, though none was read here."""
    is_tiny = any(min(axis.sizes) < _TELLING_ROWS for axis in definition.axes)
    return (came_near or is_tiny) and not all(map(_is_telling, definition.axes))


def holds_at(fit: Fit, other: Subject, was_read_there: bool = False) -> bool:
    """Whether the fit gives a second size's output."""
    problem, output = other.own
    if not (was_read_there or fit.gives_at_other_size(other.own)):
        return False
    if _leans_in_bits(fit):
        return rounding.looks_biased(problem.under(carried(fit.recipe, problem.recipe)), output)
    if any(axis.filter.jumps and free_numbers(axis) for axis in fit.recipe.axes):
        # Whole pixels show a number so roughly that one which changes with the size can fit two sizes.
        return bool(other.elsewhere and fit.gives_at_other_size(other.elsewhere.own))
    return True


def stands_alone(fit: Fit, subject: Subject) -> bool:
    """Whether a fit may be named with no second size."""
    axes = fit.recipe.axes
    if _leans_in_bits(fit) or any(free_numbers(axis) and not _is_telling(axis) for axis in axes):
        return False
    if any(max(axis.margins) > 0 and min(axis.sizes) < _TELLING_ROWS for axis in axes):
        return False
    if not fit.recipe.gain:
        return True
    # In a coarse type the bound is wide enough for a gentle curve, so a gain must give most values to the last bit.
    part = Sample(subject.own, fit.recipe, even_rows(subject.own.output.shape))
    way = rounding.read_way(part, fit.recipe, fit.arithmetic)
    return fit.arithmetic.any_step or (way.is_close if fit.arithmetic.whole else way.distance <= rounding.CLOSE_IN_BITS)


def is_worth_a_name(fit: Fit, definition: Recipe) -> bool:
    """For a rule at one size: it changes many rows, or it takes the other of the two steps that the call offers."""
    if fit.axis_causes(definition) == {"scale"} and all(axis.stepping in ("size", "scale") for axis in fit.recipe.axes):
        return True
    for axis, defined in zip(fit.recipe.axes, oriented(definition, fit.recipe.transposed).axes, strict=True):
        change = abs(reference.matrix(axis) - reference.matrix(defined)).sum(axis=1)
        if np.count_nonzero(change.round(9)) > _LEAST_SHARE * axis.n_out:
            return True
    return False


def _is_telling(axis: Resampling) -> bool:
    """At a whole ratio, a filter that takes whole pixels hides a small move."""
    shorter, longer = sorted(axis.sizes)
    if axis.filter.widens:
        return longer == 1 or shorter >= _TELLING_ROWS
    return longer == 1 or (shorter >= _TELLING_JUMPS and longer % shorter > 0)


def _leans_in_bits(fit: Fit) -> bool:
    """A bias in a half type. Stored weights of 1/3 and 2/3 give one too."""
    return bool(fit.bias and not fit.arithmetic.whole)
