"""Measure every axis of a function or a dump, and combine the candidates for each into recipes that are worth a try."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from .._recipes.prediction import Trial
from .._recipes.recipe import Recipe
from .._recipes.resampling import Resampling, Weights
from .._referee.filters import LINEAR
from . import measure_dump, numbers
from .fit import oriented, styled
from .free_weights import solve_dump
from .lines import Lines
from .measure_function import Probe, forward_lines
from .nudges import with_ties
from .read import DEPTH, read_axis, score
from .subject import Subject

SHORT_LIST = 12  # candidates of all the axes together, that are combined
_OTHER_STYLE = 0.005  # in a score: far below a cause's price, so it only decides between equal answers
# The runs that one axis's free weights may take. The second limit covers a photo of a megapixel, in seconds.
_MOST_RUNS, _MOST_ELEMENTS = 600, 3e8
_SPARE_LINES = 24  # beyond those that the taps need
_GRADIENT_RUNS = 128  # a gradient has no other lines, so it always gets so many


class Reading(NamedTuple):
    """For each axis: what was measured, its candidates with the best first, and a way to its free weights."""

    definition: Recipe  # with its axes swapped, if the output's are
    lines: list[Lines]
    candidates: list[list[Resampling]]
    weights: Callable[[int], Weights | None]

    def ranked(self) -> list[Recipe]:
        """Combinations of the axes' candidates, the best first. Each axis is also tried as the others were read."""
        few, definitions = [lines.few for lines in self.lines], self.definition.axes
        options = []
        for lines, (best, *rest), definition in zip(few, self.candidates, definitions, strict=True):
            bases = [best, definition]  # with its own crop or pad, and with none
            alike = [styled(base, other).but(flip=best.flip) for base in bases for other, *_ in self.candidates]
            tied = [with_ties(lines, axis) for axis in (*alike, definition)]
            options.append(dict.fromkeys([best, *rest[: SHORT_LIST // len(few)], *tied]))

        def total(axes: Sequence[Resampling]) -> float:
            styles = {styled(definitions[0], axis) for axis in axes}
            orders = {bool(axis.window and axis.window.before) for axis in axes}
            return score(few, axes, definitions) + _OTHER_STYLE * (len(styles) + len(orders))

        return [self.definition._replace(axes=axes) for axes in sorted(itertools.product(*options), key=total)]

    def near(self, ranked: list[Recipe]) -> Iterator[Recipe]:
        """The recipes that leave about as little of the lines as the best, and whose numbers the lines settle."""
        allowed = 1.5 * self._errors(ranked[0]) + [lines.floor() for lines in self.lines]
        for recipe in ranked[: SHORT_LIST**2]:
            # In a dump, a tie on one axis spoils the lines of the others, so the best is tried in any case.
            is_near = (self._errors(recipe) <= allowed).all() and all(map(Lines.is_near, self.lines, recipe.axes))
            is_near = is_near or (recipe is ranked[0] and recipe.copies)
            if not is_near:
                continue
            if not all(map(numbers.are_settled, self.lines, recipe.axes)):
                return  # a later one would be settled only by chance
            yield self.tied(recipe)

    def as_good_as(self, recipe: Recipe) -> list[Recipe]:
        """The recipes that the lines cannot tell from this one."""
        allowed = [lines.few.as_good_as(axis) for lines, axis in zip(self.lines, recipe.axes, strict=True)]
        return [other for other in self.ranked() if (self._errors(other) <= allowed).all()]

    def tied(self, recipe: Recipe) -> Recipe:
        """With each tie broken as the lines break it."""
        return recipe._replace(axes=tuple(map(with_ties, self.lines, recipe.axes)))

    def _errors(self, recipe: Recipe) -> np.ndarray:
        return np.array([lines.few.error(axis) for lines, axis in zip(self.lines, recipe.axes, strict=True)])


def read_function(subject: Subject, effort: float) -> Iterator[Reading]:
    """Ever deeper readings. There are none if it does not resize axis by axis, or if a gradient takes too many runs.

    `effort` scales the runs that free weights may take.
    """
    problem, output = subject.own
    probes = sorted((Probe(subject, axis) for axis in range(2, output.ndim)), key=lambda probe: probe.output_axis)
    if [probe.output_axis for probe in probes] != list(range(2, output.ndim)):
        return
    definition = oriented(problem.recipe, probes[-1].axis != probes[-1].output_axis)
    most_runs = effort * min(_MOST_RUNS, _MOST_ELEMENTS / (problem.data.size + output.size))
    if problem.transpose:
        most_runs = max(most_runs, _GRADIENT_RUNS)
    weights = cache(lambda k: probes[k].weights(int(_SPARE_LINES * effort ** (1 / 3)), most_runs))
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
    held = list(map(_through, definition.axes, centres))
    lines, candidates = {}, {}
    for depth in range(DEPTH):
        unchanged = 0
        for k in list(range(len(held))) * 2:
            axis, before = definition.axes[k], held[k].but(nudges=None)
            lines[k] = measure_dump.hold_others(own, definition._replace(axes=tuple(held)), k, centres[k])
            named = [like for like in held if not (like.window or numbers.free_numbers(like))]
            hints = [*_hints(definition, k), *(styled(axis, like) for like in named)]
            *_, candidates[k] = itertools.islice(read_axis(lines[k], axis, hints), depth + 1)
            held[k] = min(with_ties(lines[k], candidates[k][0]), held[k], key=lines[k].few.error)
            unchanged = unchanged + 1 if held[k].but(nudges=None) == before else 1
            if unchanged == len(held):
                break
        yield Reading(definition, list(lines.values()), list(candidates.values()), lambda k: solve_dump(lines[k]))


def _through(axis: Resampling, centres: np.ndarray) -> Resampling:
    """A linear filter on a grid through the rough centres."""
    rows = np.flatnonzero(np.isfinite(centres))
    flip = "output" if centres[rows[-1]] < centres[rows[0]] else ""
    start = Resampling(axis.n_in, axis.n_out, LINEAR, antialias=True, flip=flip)
    return numbers.projected(start, numbers.GRID, rows, centres[rows])


def _hints(definition: Recipe, k: int) -> list[Resampling]:
    """An axis with the step of the other."""
    axis, last_two = definition.axes[k], definition.axes[-2:]
    is_one_of_them = k >= len(definition.axes) - 2 and axis.step
    return [axis.but(stretch=other.step / axis.step) for other in last_two if is_one_of_them and other.step]
