"""At one size: find the simplest recipe that gives every value, or else the measured weights that do."""

import itertools
import operator
from typing import NamedTuple

import numpy as np

from .._recipes.grids import ALIGNMENTS
from .._recipes.recipe import Recipe
from .._recipes.resampling import Resampling
from .._referee import reference
from .confirm import confirm, plain_fit, samples_of
from .fit import Fit, same_weights, styled
from .lines import Lines
from .readings import SHORT_LIST, Reading, read_dump, read_function
from .subject import Subject
from .taps import is_linear
from .unnamed import measured_axis, odd_rows

_MOST_TRIED = 3  # recipes of each reading


class Search(NamedTuple):
    subject: Subject
    reading: Reading | None  # the deepest that was needed; None if it does not resize axis by axis
    closest: Recipe  # the axes that were read first, whether or not they fit
    fit: Fit | None = None


class Rows(NamedTuple):
    """Measured weights, beside a rule that has a name."""

    fit: Fit  # it gives every value. Each axis with odd rows holds its measured weights.
    odd: tuple[np.ndarray, ...]  # for each axis, the rows that leave the rule


def find_name(subject: Subject, effort: float = 1) -> Search:
    """Read ever deeper, and confirm the best few recipes of each reading."""
    definition = subject.own.problem.recipe
    search, tried = Search(subject, None, definition), list[Recipe]()
    # A clamp needs no reading, and can spoil one.
    if definition.overshoots and (fit := plain_fit(subject, definition, samples_of(subject, definition))):
        return search._replace(fit=fit)

    def attempt(reading: Reading, recipe: Recipe) -> Fit | None:
        tried.append(recipe)
        is_ruled_out = subject.ask and any(map(Lines.has_odd_rows, reading.lines, recipe.axes))
        return None if is_ruled_out else confirm(subject, recipe, reading.lines)

    def is_new(recipe: Recipe) -> bool:
        return not any(same_weights(recipe, other) for other in tried)

    for reading in read_function(subject, effort) if subject.ask else read_dump(subject.own):
        if search.reading and all(map(operator.is_, reading.candidates, search.reading.candidates)):
            continue  # nothing new was read
        ranked = reading.ranked()
        search = Search(subject, reading, ranked[0])
        for recipe in itertools.islice(filter(is_new, reading.near(ranked)), _MOST_TRIED):
            if fit := attempt(reading, recipe):
                return search._replace(fit=fit)
        if subject.own.output.dtype.kind == "f" and not is_linear(subject):  # integers may only saturate
            break
    if not search.reading:
        return search._replace(fit=confirm(subject, definition))
    # An effect such as a wrap spoils the lines, so the definition is tried however they read.
    definition = search.reading.tied(search.reading.definition)
    return search._replace(fit=attempt(search.reading, definition) if is_new(definition) else None)


def find_rivals(search: Search, fit: Fit) -> list[Fit]:
    """The fit on other axes, all of one style, that the lines cannot tell from its own, and that give every value."""
    recipes = search.reading.as_good_as(fit.recipe) if search.reading else []
    if fit.breaks_ties:  # another grid can take the very pixels that its ties do
        recipes += [fit.recipe.on_axes(alignment=alignment) for alignment in ALIGNMENTS]
    alike = [recipe for recipe in recipes if len({styled(recipe.axes[0], axis) for axis in recipe.axes}) == 1]
    rivals = dict.fromkeys(fit.with_axes(recipe.axes).without_ties() for recipe in alike)
    others = [rival for rival in rivals if rival != fit.without_ties()][:SHORT_LIST]
    return [rival for rival in others if all(map(rival.gives, search.subject.trials))]


def find_rows(search: Search, rule: Recipe) -> Rows | None:
    """Measure the matrix of each axis that leaves the rule."""
    subject, reading = search.subject, search.reading
    if reading is None or reading.definition.transposed != rule.transposed or not is_linear(subject):
        return None
    axes, odd = [], []
    for k, (lines, named) in enumerate(zip(reading.lines, rule.axes, strict=True)):
        axis = (None if lines.fits(named) else measure_axis(subject, reading, k)) or named
        odd.append(odd_rows(reference.matrix(axis), axis.weight_doubt, named, lines.arithmetic))
        axes.append(axis if len(odd[k]) else named)
    fit = confirm(subject, rule._replace(axes=tuple(axes))) if any(map(len, odd)) else None
    return fit and Rows(fit, tuple(odd))


def measure_axis(subject: Subject, reading: Reading, k: int) -> Resampling | None:
    """Axis k by its free weights, if those can be had."""
    definition, weights = reading.definition.axes[k], reading.weights(k)
    if not weights:
        return None
    if subject.own.problem.transpose:
        matrix = reference.sparse(weights.pixel, weights.weight, definition.n_out).T.tocsr()
    else:
        matrix = reference.sparse(weights.pixel, weights.weight, definition.n_in)
    return measured_axis(definition, matrix, weights.doubt, fills=not subject.own.problem.transpose)
