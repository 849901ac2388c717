"""With no definition to hold it to, the simplest resize that fits comes first, and the others that fit go beside it."""

from collections.abc import Iterator

from ..._causes.confirm import confirm
from ..._causes.fit import Fit
from ..._causes.sample import Sample, even_rows
from ..._causes.search import Search, find_name, find_rivals, find_rows, measure_axis
from ..._causes.subject import Refused, Subject
from ..._causes.taps import is_linear
from ..._recipes.recipe import Recipe
from ..._recipes.resampling import Resampling
from ..._referee.definition import TORCH_CALLS, define

_EFFORT = 30  # times the runs that a comparison spends on free weights


def simplest(subject: Subject) -> tuple[Search, list[Recipe]]:
    """The search with its simplest fit, which may hold measured weights, and the other axes that fit."""
    try:
        search = find_name(subject, _EFFORT)
        fit = search.fit or _as_torch_does(subject) or _by_measured_weights(search)
    except Refused:  # the one output is then all that there is
        return simplest(Subject(subject.own))
    if not fit:
        return search, []
    usual = [fit.with_axes(recipe.axes) for recipe in _usual(fit.recipe)]
    usual = [option for option in usual if _gives_as_closely(subject, option, fit)]
    rivals = find_rivals(search, fit) if search.fit else []
    return search._replace(fit=[*usual, fit][0]), [option.recipe for option in (*usual, fit, *rivals)]


def _usual(like: Recipe) -> Iterator[Recipe]:
    """Each of torch's resizes, first alone and then with any crop, pad or flip of this recipe."""
    is_placed = any(axis.window or axis.flip for axis in like.axes)
    for keeps_place in (False, True) if is_placed else (False,):
        for call in TORCH_CALLS:
            axes = [Resampling.of(define(axis.n_in, axis.n_out, *call)) for axis in like.axes]
            if keeps_place:
                axes = [axis.but(window=own.window, flip=own.flip) for axis, own in zip(axes, like.axes, strict=True)]
            yield like._replace(axes=tuple(axes))


def _misfit(subject: Subject, recipe: Recipe) -> float:
    trial = subject.trials[0]
    return float(Sample(trial, recipe, even_rows(trial.output.shape)).leftover(recipe).std())


def _gives_as_closely(subject: Subject, option: Fit, fit: Fit) -> bool:
    """A bound in levels is wide, and on a smooth picture it lets other filters through."""
    floor = fit.arithmetic.compute * subject.own.problem.extremes.peak
    is_as_close = _misfit(subject, option.recipe) <= 1.01 * _misfit(subject, fit.recipe) + floor
    return option == fit or (is_as_close and all(map(option.gives, subject.trials)))


def _as_torch_does(subject: Subject) -> Fit | None:
    """A few pixels picked out of noise correlate with nothing, so no reading finds them."""
    if subject.ask:
        return None
    picking = [recipe for recipe in _usual(subject.own.problem.recipe) if recipe.copies]
    return next(filter(None, (confirm(subject, recipe) for recipe in picking)), None)


def _by_measured_weights(search: Search) -> Fit | None:
    subject, reading = search.subject, search.reading
    rows = find_rows(search, search.closest.on_axes(nudges=None))
    if rows or not reading or not is_linear(subject):
        return rows.fit if rows else None
    # A name can be near in every row, and still miss. A port can use the measured weights all the same.
    axes = [measure_axis(subject, reading, k) for k in range(len(reading.lines))]
    return confirm(subject, reading.definition._replace(axes=tuple(filter(None, axes)))) if all(axes) else None
