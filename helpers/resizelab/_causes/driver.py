"""Measure, read, confirm: the one path from an output to what made it, for functions and dumps alike."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from .._referee import reference
from .._referee.filters import LINEAR
from .._referee.problem import Trial
from .._referee.recipe import Axis, Recipe, Weights
from . import measure_dump, numbers
from .confirm import confirm
from .fit import Fit, axis_causes, carried, oriented, same_weights, styled
from .free_weights import NEAR, solve_dump
from .lines import Lines
from .measure_function import SPARE_LINES, Probe, forward_lines
from .nudges import with_ties
from .read import DEPTH, filters, free_numbers, grids, read_axis, score
from .subject import Refused, Subject
from .taps import NotLinear, check_linear
from .unnamed import measured_axis, named_part

_ROUNDS = 2  # of holding all axes of a dump but one
_SHORT_LIST = 12  # candidates of all the axes together, that are combined
_MOST_TRIED = 3  # recipes
_TELLING_ROWS, _TELLING_JUMPS = 8, 40  # pixels on an axis that pin down a smooth filter's grid, and a jumping one's
_OTHER_STYLE = 0.005  # in a score: of two equal answers, the one that treats its axes alike is taken
ELEMENTS = 3e8  # of input and output, that may be run to measure one axis's free weights
_MOST_RUNS, _GRADIENT_RUNS = 600, 128  # a gradient has no other lines, so it always gets so many


class Answer(NamedTuple):
    fit: Fit | None
    """It gives every value. An axis that has no name holds its measured weights."""
    closest: Recipe
    """The axes that were read first, whether or not they fit."""
    others: tuple[Recipe, ...] = ()
    """Other axes that the measurements cannot tell from these."""
    named: tuple[tuple[Axis, np.ndarray], ...] = ()
    """With measured weights: for each axis the nearest rule that has a name, and the rows that leave it."""
    is_confirmed: bool = False
    """Whether the fit also predicted an input that it was not measured on."""


class Reading(NamedTuple):
    """For each axis: what was measured, its candidates, and a way to its free weights."""

    definition: Recipe  # with its axes swapped, if the output's are
    lines: list[Lines]
    candidates: list[list[Axis]]
    weights: Callable[[int], Weights | None]


@np.errstate(all="ignore")
def explain(subject: Subject, effort: float = 1) -> Answer:
    """What makes the subject's output. `effort` scales the runs that free weights may take, and 0 allows none."""
    try:
        return _explain(subject, effort)
    except Refused:  # the one output is then all that there is
        return _explain(Subject(subject.own), effort)


def _explain(subject: Subject, effort: float) -> Answer:
    definition, tried = subject.own.problem.recipe, list[Recipe]()
    noise, reading = subject.on_noise(1) if subject.ask else None, None
    for reading in read_function(subject, effort) if subject.ask else read_dump(subject.own):
        recipes = ranked(reading)
        fits = (confirm(subject, noise, recipe, reading.lines) for recipe in _attempts(reading, recipes, tried))
        if fit := next(filter(None, fits), None):
            break
    if reading is None:
        return Answer(confirm(subject, noise, definition), definition, is_confirmed=bool(noise))
    fit = fit or confirm(subject, noise, _tied(reading, reading.definition), reading.lines)  # a wrap spoils lines
    others = _as_good(reading, recipes, fit) if fit else ()
    if _needs_another_size(reading, fit) and (other := subject.other_size()):
        named, fit, others = fit, _settled_by(other, subject, noise, reading, fit), ()
        if named and not fit:  # the names fit by chance, so the rows are set against the definition
            reading, recipes = reading._replace(candidates=[[] for _ in reading.lines]), [reading.definition]
    if fit or not effort:
        return Answer(fit, recipes[0], others, is_confirmed=bool(noise))
    try:
        if subject.ask:
            check_linear(subject)
    except NotLinear:
        return Answer(None, recipes[0])
    answer = _with_free_weights(subject, noise, reading, recipes[0])
    # A name can be near in every row, and still miss. That is no finding, but a port can use the measured weights.
    if (
        not answer.fit
        and effort > 1
        and all(axes := [_measured(subject, reading, k) for k in range(len(reading.lines))])
    ):
        return answer._replace(fit=confirm(subject, noise, recipes[0]._replace(axes=tuple(filter(None, axes)))))
    return answer


def read_function(subject: Subject, effort: float = 1) -> Iterator[Reading]:
    """Ever deeper readings. There are none if it does not resize axis by axis, or if a gradient takes too many runs."""
    problem, output = subject.own
    probes = sorted((Probe(subject, axis) for axis in range(2, output.ndim)), key=lambda probe: probe.output_axis)
    if [probe.output_axis for probe in probes] != list(range(2, output.ndim)):
        return
    definition = oriented(problem.recipe, probes[-1].axis != probes[-1].output_axis)
    most_runs = effort * min(_MOST_RUNS, ELEMENTS / (problem.data.size + output.size))
    spare = int(SPARE_LINES * max(effort, 1) ** 0.5)
    weights = cache(lambda k: probes[k].weights(max(most_runs, _GRADIENT_RUNS * problem.transpose), spare))
    lines = []
    for k, probe in enumerate(probes):
        if not problem.transpose:
            lines.append(probe.lines(definition.axes[k]))
        elif backward := weights(k):
            lines.append(forward_lines(backward, problem, probe.n_in))
        else:
            return
    readers = (read_axis(lines[k], axis, _hints(definition, k)) for k, axis in enumerate(definition.axes))
    for candidates in zip(*readers, strict=True):
        yield Reading(definition, lines, list(candidates), weights)


def read_dump(own: Trial) -> Iterator[Reading]:
    """Ever deeper readings. Each holds all axes but one, in turn, until none changes."""
    if own.problem.transpose:
        return
    definition = own.problem.recipe
    if definition.axes[0].filter.jumps:  # ties alone come first, as many a wrong grid could pass for them
        plain = [measure_dump.hold_others(own, definition, k, np.zeros(n)) for k, n in enumerate(own.output.shape[2:])]
        yield Reading(definition, plain, [[axis] for axis in definition.axes], lambda k: None)
    transposed, centres = measure_dump.place(own)
    definition = oriented(definition, transposed)
    held, lines, candidates = list(map(_through, definition.axes, centres)), {}, {}
    for depth in range(DEPTH):
        unchanged = 0
        for k in list(range(len(held))) * _ROUNDS:
            axis, before = definition.axes[k], held[k]._replace(nudges=None)
            lines[k] = measure_dump.hold_others(own, definition._replace(axes=tuple(held)), k, centres[k])
            named = [like for like in held if not (like.window or free_numbers(like))]
            hints = [*_hints(definition, k), *(styled(axis, like) for like in named)]
            hints += [*grids(before), *filters(before)] if held[k] in named else []
            *_, candidates[k] = itertools.islice(read_axis(lines[k], axis, hints), depth + 1)
            held[k] = min(with_ties(lines[k], candidates[k][0]), held[k], key=lines[k].few.error)
            unchanged = unchanged + 1 if held[k]._replace(nudges=None) == before else 1
            if unchanged == len(held):
                break
        yield Reading(definition, list(lines.values()), list(candidates.values()), lambda k: solve_dump(lines[k]))


def _through(axis: Axis, centres: np.ndarray) -> Axis:
    """A linear filter on a grid through the rough centres."""
    rows = np.flatnonzero(np.isfinite(centres))
    start = Axis(
        axis.n_in, axis.n_out, LINEAR, antialias=True, flip="output" if centres[rows[-1]] < centres[rows[0]] else ""
    )
    return numbers.projected(start, numbers.GRID, rows, centres[rows])


def _hints(definition: Recipe, k: int) -> list[Axis]:
    """An axis with the step of the other."""
    axis, last_two = definition.axes[k], definition.axes[-2:]
    is_one_of_them = k >= len(definition.axes) - 2 and axis.step
    return [axis._replace(stretch=other.step / axis.step) for other in last_two if is_one_of_them and other.step]


def ranked(reading: Reading) -> list[Recipe]:
    """Combinations of the axes' candidates, the best first. Each axis is also tried as the others were read."""
    few, definitions = [lines.few for lines in reading.lines], reading.definition.axes
    options = []
    for lines, (best, *rest), definition in zip(few, reading.candidates, definitions, strict=True):
        bases = [best, definition]  # with its own crop or pad, and with none
        alike = [styled(base, other)._replace(flip=best.flip) for base in bases for other, *_ in reading.candidates]
        options.append(
            dict.fromkeys(
                [best, *rest[: _SHORT_LIST // len(few)], *map(partial(with_ties, lines), [*alike, definition])]
            )
        )

    def total(axes: Sequence[Axis]) -> float:
        styles = {styled(definitions[0], axis) for axis in axes}
        orders = {bool(axis.window and axis.window.before) for axis in axes}
        return score(few, axes, definitions) + _OTHER_STYLE * (len(styles) + len(orders))

    return [reading.definition._replace(axes=axes) for axes in sorted(itertools.product(*options), key=total)]


def _errors(reading: Reading, recipe: Recipe) -> np.ndarray:
    return np.array([lines.few.error(axis) for lines, axis in zip(reading.lines, recipe.axes, strict=True)])


def _tied(reading: Reading, recipe: Recipe) -> Recipe:
    return recipe._replace(axes=tuple(map(with_ties, reading.lines, recipe.axes)))


def _attempts(reading: Reading, recipes: list[Recipe], tried: list[Recipe]) -> Iterator[Recipe]:
    """The best few that are near the lines, and whose weights are new. Each is added to `tried`."""
    near = [2 * NEAR * np.ptp(lines.x) + 8 * lines.noise for lines in reading.lines]
    allowed = np.minimum(near, 1.5 * _errors(reading, recipes[0])) + [lines.floor() for lines in reading.lines]
    most = len(tried) + _MOST_TRIED
    for recipe in recipes[: 4 * _SHORT_LIST]:
        # In a dump, a tie on one axis spoils the lines of the others, so the first is tried in any case.
        is_near = (_errors(reading, recipe) <= allowed).all() or (not tried and recipe.copies)
        if is_near and len(tried) < most:
            recipe = _tied(reading, recipe)
            if not any(same_weights(recipe, other) for other in tried):
                tried.append(recipe)
                yield recipe


def _as_good(reading: Reading, recipes: list[Recipe], fit: Fit) -> tuple[Recipe, ...]:
    """The other recipes that leave no more of the lines than chance would."""
    allowed = [
        lines.few.error(axis) * (1 + 4 / lines.few.y.size) + lines.floor()
        for lines, axis in zip(reading.lines, fit.recipe.axes, strict=True)
    ]
    return tuple(recipe for recipe in recipes if (_errors(reading, recipe) <= allowed).all())


def _needs_another_size(reading: Reading, fit: Fit | None) -> bool:
    """Whether so few rows show a grid or a filter that another could be alike at this size."""
    for axis, definition in zip((fit.recipe if fit else reading.definition).axes, reading.definition.axes, strict=True):
        if fit and axis.nudges and not fit.normalised:
            return True
        shorter, longer = sorted((axis.n_in, axis.n_out))
        # A filter that takes whole pixels hides a small move, and at a whole ratio every row is alike.
        is_telling = shorter >= _TELLING_ROWS if axis.filter.widens else shorter >= _TELLING_JUMPS and longer % shorter
        causes = axis_causes(axis, definition)
        may_cancel = axis.window and len(causes) > 1  # as a pad and another grid can, in all but one row
        if (may_cancel or not is_telling) and longer > 1 and (not fit or causes):
            return True
    return False


def _settled_by(other: Subject, subject: Subject, noise: Trial | None, reading: Reading, fit: Fit | None) -> Fit | None:
    """Rules that are alike at this size differ at another. The one that fits both is taken."""
    there = explain(other, effort=0).fit
    if there is None:  # it is wrong there in no way that has a name, so a rule that fits here does so by chance
        return None if fit and any(map(axis_causes, fit.recipe.axes, reading.definition.axes)) else fit
    is_fitted = fit and any(free_numbers(axis) or axis.window for axis in fit.recipe.axes)
    if is_fitted and not there.causes(other.own.problem):  # it is right there, so these numbers are no rule either
        return None
    recipe = carried(Recipe(there.recipe.axes, there.recipe.transposed), subject.own.problem.recipe)
    if recipe.transposed != reading.definition.transposed or (
        fit and recipe.axes == fit.recipe.on_axes(nudges=None).axes
    ):
        return fit
    return confirm(subject, noise, _tied(reading, recipe), reading.lines) or fit


def _measured(subject: Subject, reading: Reading, k: int) -> Axis | None:
    """Axis k by its free weights, if those can be had."""
    definition, is_gradient = reading.definition.axes[k], subject.own.problem.transpose
    if not (weights := reading.weights(k)):
        return None
    matrix = reference.sparse(weights.pixel, weights.weight, definition.n_out if is_gradient else definition.n_in)
    return measured_axis(definition, matrix.T.tocsr() if is_gradient else matrix, weights.doubt, not is_gradient)


def _with_free_weights(subject: Subject, noise: Trial | None, reading: Reading, closest: Recipe) -> Answer:
    """Measure the matrix of each axis on which the best name leaves more than rounding."""
    axes, named = list(closest.axes), []
    for k, (lines, definition) in enumerate(zip(reading.lines, reading.definition.axes, strict=True)):
        axes[k] = with_ties(lines, definition if lines.fits(definition) else axes[k])
        named.append((axes[k], np.zeros(0, int)))
        if not lines.fits(axes[k]) and (measured := _measured(subject, reading, k)):
            named[k] = named_part(measured, lines, reading.candidates[k], definition)
            axes[k] = measured if len(named[k][1]) else named[k][0]
    is_new = tuple(axes) != closest.axes
    fit = confirm(subject, noise, closest._replace(axes=tuple(axes))) if is_new else None
    return Answer(fit, closest, named=tuple(named), is_confirmed=bool(noise))
