"""What one size can show, and what takes a second. On few rows, or at a whole ratio, absurd recipes fit."""

from .._recipes.recipe import Recipe
from .._recipes.resampling import Resampling
from .._referee.definition import TORCH_CALLS, define
from . import rounding
from .confirm import confirm
from .fit import Fit, carried, swaps_steps
from .numbers import free_numbers
from .sample import Sample, even_rows
from .subject import Subject

# Pixels on an axis that pin down a smooth filter's grid, and that of one which takes whole pixels.
_TELLING_ROWS, _TELLING_JUMPS = 8, 40
_TO_FRACTIONS = 0.7  # a factor on noise


def depends_on_size(fit: Fit, definition: Recipe) -> bool:
    """Whether it has a part that another could pass for at this size."""
    return bool(fit.axis_causes(definition) or fit.is_fitted or _leans_in_bits(fit))


def holds_at(fit: Fit, other: Subject, was_read_there: bool = False) -> bool:
    """Whether the fit gives the output at a second size, and at a third."""
    axes = fit.recipe.axes
    if not (was_read_there or fit.gives_at_other_size(other.own)):
        return False
    if any(round(axis.stretch, 8) != axis.stretch for axis in axes) and not swaps_steps(fit.recipe):
        return False  # it is said as one step, which is another at another size
    if _leans_in_bits(fit):
        # On whole numbers, a stored weight of 1/3 gives the very bits of a truncation. On fractions it does not.
        trial, recipe = other.on_noise(2, _TO_FRACTIONS), carried(fit.recipe, other.own.problem.recipe)
        part = Sample(trial, recipe, even_rows(trial.output.shape))
        return bool(rounding.read_way(part, recipe, fit.arithmetic).bias)
    if axes[0].filter.averages and not fit.is_fitted:  # an area has no other grid, and its edges can tie
        return True
    # Two rules can be alike at two sizes, as where whole pixels or a half type show them only roughly.
    return bool(other.elsewhere and fit.gives_at_other_size(other.elsewhere.own))


def one_size_suffices(fit: Fit, subject: Subject) -> bool:
    """Whether a fit may be named with no second size."""
    axes = fit.recipe.axes
    if _leans_in_bits(fit) or any(free_numbers(axis) and not _is_telling(axis) for axis in axes):
        return False
    if any(max(axis.margins) > 0 and min(axis.sizes) < _TELLING_ROWS for axis in axes):
        return False
    if len({(axis.stepping, axis.alignment, axis.filter, axis.border) for axis in axes}) > 1:
        return False
    if not (fit.recipe.gain or axes[0].coarse):
        return True
    # A coarse type's bound has room for a curve or another cubic, so these must give most values to the last bit.
    part = Sample(subject.own, fit.recipe, even_rows(subject.own.output.shape))
    way = rounding.read_way(part, fit.recipe, fit.arithmetic)
    return fit.arithmetic.any_step or (way.is_close if fit.arithmetic.whole else way.distance <= rounding.CLOSE_IN_BITS)


def as_torch_does(fit: Fit, subject: Subject) -> Fit | None:
    """If the fit's axes are torch's definition under some keywords: those at this size, with nothing fitted."""
    axes = carried(fit.recipe, subject.own.problem.recipe).axes
    options = (
        tuple(Resampling.of(define(a.n_in, a.n_out, *call, a.scale, a.stepping == "scale")) for a in axes)
        for call in TORCH_CALLS
    )
    found = confirm(subject, Recipe(axes)) if axes in options and not fit.recipe.transposed else None
    return found if found and not (found.is_fitted or _leans_in_bits(found)) else None


def _is_telling(axis: Resampling) -> bool:
    """At a whole ratio, a filter that takes whole pixels hides a small move."""
    shorter, longer = sorted(axis.sizes)
    if longer == 1:
        return True
    if axis.filter.widens:
        return shorter >= _TELLING_ROWS
    return shorter >= _TELLING_JUMPS and longer % shorter > 0


def _leans_in_bits(fit: Fit) -> bool:
    """A bias in a half type. Stored weights of 1/3 and 2/3 give one too."""
    return bool(fit.bias and not fit.arithmetic.whole)
