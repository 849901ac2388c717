"""From an output to what may be said of it. docs/verdicts.md gives the rules, and each stage here applies one."""

from typing import NamedTuple

import numpy as np

from .._recipes.prediction import Trial
from .._recipes.recipe import Gain, Recipe
from .._referee import reference
from . import rounding
from .fit import Fit, axis_causes, carried, oriented, without_needless_parts
from .numbers import free_numbers
from .regression import NEAR
from .search import Rows, Search, find_name, find_rows
from .subject import Refused, Subject
from .taps import is_linear

# Pixels on an axis that pin down a smooth filter's grid, and that of one which takes whole pixels.
_TELLING_ROWS, _TELLING_JUMPS = 8, 40
_LEAST_SHARE = 1 / 3  # of the rows: a rule that changes fewer is said more plainly by listing them


class Diagnosis(NamedTuple):
    """It has a fit, or rows, or neither."""

    fit: Fit | None = None  # its names give every value
    rows: Rows | None = None
    others: tuple[Recipe, ...] = ()  # axes that fit as well, wherever it was asked
    was_asked: bool = False  # it also gave a second input
    also_at: Trial | None = None  # a second size at which the names hold
    only_here: bool = False  # they had to hold at a second size, which failed or was refused


@np.errstate(all="ignore")
def diagnose(subject: Subject) -> Diagnosis:
    try:
        return _diagnose(subject)
    except Refused:  # the one output is then all that there is
        return _diagnose(Subject(subject.own))


def _diagnose(subject: Subject) -> Diagnosis:
    # 1. Find a recipe that gives every value, here and on noise.
    search = find_name(subject)
    # 2. Keep it if it holds at a second size, or if this size shows it beyond doubt.
    found = _name(search)
    if found.fit:
        # 3. Drop each part that is not needed, and list the recipes that do as well.
        trials = [*filter(None, [found.also_at]), *subject.trials]
        fit = without_needless_parts(found.fit, trials)
        found = found._replace(fit=fit, others=_others(search, fit, found.also_at))
    elif not subject.ask or is_linear(subject):
        # 4. With no name, show the measurement.
        found = _rows(search)
    return found._replace(was_asked=bool(subject.ask))


def _name(search: Search) -> Diagnosis:
    subject, fit = search.subject, search.fit
    if fit and not _depends_on_size(subject, fit):
        return Diagnosis(fit)
    definition = subject.own.problem.recipe
    is_tiny = any(min(axis.sizes) < _TELLING_ROWS for axis in definition.axes)
    if not fit and (_is_telling(definition) or not (search.came_near or is_tiny)):
        return Diagnosis()  # no name from another size could fit here
    other = subject.elsewhere
    if not other:
        return Diagnosis(fit, only_here=True) if fit and _stands_alone(subject, fit) else Diagnosis()
    if fit and _holds_at(other, fit):
        return Diagnosis(fit, also_at=other.own)

    # Rules that are alike at this size differ there, so the one that fits there is tried here.
    there = find_name(other).fit
    if there and search.reading:
        recipe = search.reading.tied(carried(there.recipe, definition))
        brought = there._replace(recipe=recipe, normalised=False)
        if recipe.transposed == search.closest.transposed and all(map(brought.gives, subject.trials)):
            return _unless_plain(subject, brought, other)
    if fit and _is_only_ties(subject, fit):
        return Diagnosis(fit)
    # A function may switch to another known rule at some sizes. If it does anything else there, this fit is chance.
    if fit and there and not (_is_fitted(fit) or _is_fitted(there)) and _changes_many_rows(subject, fit):
        return Diagnosis(fit, only_here=True)
    return Diagnosis()


def _unless_plain(subject: Subject, fit: Fit, other: Subject) -> Diagnosis:
    """Where ties are all that is left, the second size has shown nothing."""
    return Diagnosis(
        fit, also_at=other.own if _depends_on_size(subject, fit) and not _is_only_ties(subject, fit) else None
    )


def _depends_on_size(subject: Subject, fit: Fit) -> bool:
    """Whether it has a part that another could pass for at this size."""
    leans_in_bits = fit.bias and not fit.arithmetic.whole  # as weights of 1/3 do, in a half type
    return bool(_axis_causes(subject, fit) or _is_fitted(fit) or leans_in_bits)


def _axis_causes(subject: Subject, fit: Fit) -> set[str]:
    definitions = oriented(subject.own.problem.recipe, fit.recipe.transposed).axes
    return {cause for pair in zip(fit.recipe.axes, definitions, strict=True) for cause in axis_causes(*pair)}


def _is_fitted(fit: Fit) -> bool:
    """Whether it has a number that was chosen to fit. The way that each tie goes is one."""
    recipe = fit.recipe
    return bool(recipe.gain or fit.breaks_ties or any(free_numbers(axis) or axis.window for axis in recipe.axes))


def _is_only_ties(subject: Subject, fit: Fit) -> bool:
    return fit.breaks_ties and not _depends_on_size(subject, fit._replace(recipe=fit.recipe.on_axes(nudges=None)))


def _is_telling(recipe: Recipe) -> bool:
    """Whether the size has rows enough to tell grids apart. At a whole ratio, whole pixels hide a small move."""
    for axis in recipe.axes:
        shorter, longer = sorted(axis.sizes)
        least = _TELLING_ROWS if axis.filter.widens else _TELLING_JUMPS
        if longer > 1 and (shorter < least or not (axis.filter.widens or longer % shorter)):
            return False
    return True


def _stands_alone(subject: Subject, fit: Fit) -> bool:
    """With no second size, a fitted grid needs a telling size, and a lean in a half type may be its weights'."""
    has_fitted_grid = any(free_numbers(axis) or axis.window for axis in fit.recipe.axes)
    if _axis_causes(subject, fit) == {"pad"}:  # its margin is there to be seen
        has_fitted_grid = False
    return (not has_fitted_grid or _is_telling(fit.recipe)) and not (fit.bias and not fit.arithmetic.whole)


def _holds_at(other: Subject, fit: Fit) -> bool:
    problem, output = other.own
    if fit.bias and not fit.arithmetic.whole:
        recipe = carried(fit.recipe, problem.recipe)
        if not rounding.looks_biased(problem.under(recipe), output):
            return False
    return fit.gives_at_other_size(other.own)


def _changes_many_rows(subject: Subject, fit: Fit) -> bool:
    definitions = oriented(subject.own.problem.recipe, fit.recipe.transposed).axes
    for axis, definition in zip(fit.recipe.axes, definitions, strict=True):
        change = abs(reference.matrix(axis) - reference.matrix(definition)).sum(axis=1)
        if np.count_nonzero(change.round(9)) > _LEAST_SHARE * axis.n_out:
            return True
    return False


def _others(search: Search, fit: Fit, also_at: Trial | None) -> tuple[Recipe, ...]:
    if not (search.reading and _axis_causes(search.subject, fit)):
        return ()
    rivals = search.reading.as_good_as(fit.recipe)
    if also_at:
        rivals = [rival for rival in rivals if fit.with_axes(rival.axes).gives_at_other_size(also_at)]
    return tuple(rivals)


def _rows(search: Search) -> Diagnosis:
    """Beside a named rule only if a second size shows the same rule, and else beside the definition."""
    subject = search.subject
    rows = find_rows(search, may_name=True)
    if not rows or (rows.rule.causes(subject.own.problem) and not _has_rule(subject, rows)):
        rows = find_rows(search, may_name=False)
        rows = rows and _with_nothing_named(rows, subject)
    is_sharp = rows and all(axis.weight_doubt <= NEAR for axis in rows.fit.recipe.axes)
    return Diagnosis(rows=rows if is_sharp else None)


def _with_nothing_named(rows: Rows, subject: Subject) -> Rows | None:
    """If the rows then say it all. Where one axis alone has odd rows, a factor can be part of their weights."""
    rule, (factors, offsets) = rows.rule, rows.rule.recipe.gain or Gain()
    if np.count_nonzero([len(odd) for odd in rows.odd]) == 1 and len(factors) == 1 and not any(offsets):
        rule = rule._replace(recipe=rule.recipe._replace(gain=None))
    return None if set(rule.causes(subject.own.problem)) - {"clamp"} else rows._replace(rule=rule)


def _has_rule(subject: Subject, rows: Rows) -> bool:
    """Whether most rows follow the rule, here and at a second size."""
    rule = rows.rule
    if any(2 * len(odd) > axis.n_out for odd, axis in zip(rows.odd, rule.recipe.axes, strict=True)):
        return False
    other = subject.elsewhere
    if not other:
        return False
    if rule.gives_at_other_size(other.own):
        return True
    there = find_rows(find_name(other), may_name=True)
    if not there:
        return False
    has_same_axes = carried(rule.recipe, other.own.problem.recipe).axes == there.rule.recipe.axes
    return has_same_axes and rule.with_axes(there.fit.recipe.axes).gives(other.own)
