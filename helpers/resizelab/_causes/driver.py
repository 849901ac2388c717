"""From an output to what may be said of it. On few pixels or at a whole ratio, absurd recipes fit too. So:

- A recipe is checked as it is printed: every number has all the digits that were checked.
- Plain recipes come before fitted ones, and a number is the roundest that fits.
- Each named part is needed: with the definition's part put back, the fit fails. Others that fit as well are listed.
- A name holds at two more sizes, whose ratios are not whole. A shift of half a step does not, so it gets no name.
- A name that fails at a second size stands only if it is torch's own definition under other keywords.
- A dump cannot be asked again, so each of its fitted numbers needs several distinct values to bear it out.
- With no second size, all axes follow one rule. Else some mix of rules would fit almost any few rows.
"""

from typing import NamedTuple

import numpy as np

from .._recipes.prediction import Trial
from .._recipes.recipe import Recipe
from . import telling
from .fit import Fit, carried, without_needless_parts
from .regression import NEAR
from .search import Rows, Search, find_name, find_rivals, find_rows
from .subject import Subject


class Diagnosis(NamedTuple):
    """It has a fit, or rows, or neither."""

    fit: Fit | None = None  # its names give every value
    rows: Rows | None = None
    others: tuple[Recipe, ...] = ()  # axes that fit as well, wherever it was asked
    also_at: Trial | None = None  # a second size at which the names hold
    only_here: bool = False  # a second size was needed, and it failed there or was refused


@np.errstate(all="ignore")
def diagnose(subject: Subject) -> Diagnosis:
    # 1. Find a recipe that gives every value, here and on noise.
    search = find_name(subject)
    # 2. Keep it if it holds at a second size, or if it is torch under other keywords.
    found = _across_sizes(search)
    # 3. With no name, show the measurement.
    if not found.fit:
        return Diagnosis(rows=_rows(search))
    # 4. Drop each part that is not needed, and list the recipes that do as well.
    trials = [found.also_at, *subject.trials] if found.also_at else subject.trials
    fit = without_needless_parts(found.fit, trials)
    may_have_rivals = fit.axis_causes(subject.own.problem.recipe) or (fit.breaks_ties and not subject.elsewhere)
    rivals = find_rivals(search, fit) if may_have_rivals else []
    if found.also_at:
        rivals = [rival for rival in rivals if rival.gives_at_other_size(found.also_at)]
    return found._replace(fit=fit, others=tuple(rival.recipe for rival in rivals))


def _across_sizes(search: Search) -> Diagnosis:
    subject, fit = search.subject, search.fit
    definition = subject.own.problem.recipe
    if fit and not telling.depends_on_size(fit, definition):
        return Diagnosis(fit)
    other = subject.elsewhere
    if not other:
        return (
            Diagnosis(fit, only_here=bool(subject.ask))
            if fit and telling.one_size_suffices(fit, subject)
            else Diagnosis()
        )
    if fit and telling.holds_at(fit, other):
        return _at_both_sizes(fit, subject, other)

    # Rules that are alike at this size differ there, so the one that fits there is tried here.
    there = find_name(other).fit
    brought = there and _carried_back(there, search)
    if brought and telling.holds_at(brought, other, was_read_there=True):
        return _at_both_sizes(brought, subject, other)
    if fit and not telling.depends_on_size(fit.without_ties(), definition):
        return Diagnosis(fit, only_here=True)  # only its ties differ here, but there it has some other fault

    # A function may take other keywords at some sizes. If it follows no rule there, this fit is chance.
    torchs = there and ((fit and telling.as_torch_does(fit, subject)) or telling.as_torch_does(there, subject))
    return Diagnosis(torchs, only_here=True)


def _at_both_sizes(fit: Fit, subject: Subject, other: Subject) -> Diagnosis:
    """The second size has no ties, so it says nothing of them."""
    has_more_than_ties = telling.depends_on_size(fit.without_ties(), subject.own.problem.recipe)
    return Diagnosis(fit, also_at=other.own if has_more_than_ties else None)


def _carried_back(there: Fit, search: Search) -> Fit | None:
    """A fit from the second size, if it gives every value at this one."""
    subject, reading = search.subject, search.reading
    if not reading or there.recipe.transposed != reading.definition.transposed:
        return None
    recipe = reading.tied(carried(there.recipe, subject.own.problem.recipe))
    fit = there._replace(recipe=recipe)
    return fit if all(map(fit.gives, subject.trials)) else None


def _rows(search: Search) -> Rows | None:
    """Only if they say it all, and were measured sharply. An integer type may saturate besides."""
    problem = search.subject.own.problem
    rows = find_rows(search, problem.recipe)
    if not rows or set(rows.fit.causes(problem)) - ({"clamp"} if problem.arithmetic.whole else set()):
        return None
    recipe = rows.fit.recipe
    if not np.isfinite(recipe.fill).all():  # an output of NaN has no weights, not even of zero
        return None
    return rows if all(axis.weight_doubt <= NEAR for axis in recipe.axes) else None
