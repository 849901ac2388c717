"""Measuring how each coordinate was rounded. A tie, or a normalised grid, is then one recipe for the whole output."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import reference
from .bound import Arithmetic, coordinate_error
from .problem import Problem, Trial, arranged
from .recipe import Axis, Nudges, Recipe

_MOST_ELEMENTS = 1 << 21  # of input and output; further planes would only repeat the measurement
_ROUNDS, _FINE_ROUNDS = 3, 6  # for ties, and for moves of any size
_NO_EFFECT = 1e-4  # of the usual effect of a move. Beyond the border, a coordinate can move and change nothing.
_LEAST_TIE = 1e-9  # pixels: clear of float64's own rounding
# Normalised coordinates err as much near 0 as anywhere. There, their spread is about a tenth of the largest error.
_FIRST_PART, _LEAST_SPREAD = 8, 1 / 32
_NOISE = 1  # roundoffs of a pixel, below which the spread cannot be measured


def with_ties(trial: Trial, recipe: Recipe) -> Recipe:
    """The recipe, with each tie broken as the output breaks it: one way for a whole row, in every plane."""
    limits = [_tie_limits(axis, trial.problem.arithmetic) for axis in recipe.axes]
    tied = [axis.filter.jumps and _has_ties(axis, limit) for axis, limit in zip(recipe.axes, limits, strict=True)]
    if not any(tied):
        return recipe
    part = _part(trial, recipe)
    # If every row is tied, no row can be measured until the other axes are right.
    directions = itertools.product(*([0, -1] if has_ties else [0] for has_ties in tied))
    starts = [_nudged(recipe, [d * limit for d, limit in zip(signs, limits, strict=True)]) for signs in directions]
    start = min(starts, key=lambda start: np.abs(_residual(part, start)).sum())
    measured = _measure(part, start, [limit * has_ties for limit, has_ties in zip(limits, tied, strict=True)], True)
    changed = (_changing(plain, nudged) for plain, nudged in zip(recipe.axes, measured.axes, strict=True))
    return _nudged(recipe, list(changed))


def with_normalised_grid(trial: Trial, recipe: Recipe) -> Recipe | None:
    """The recipe with the measured error of each coordinate, if those are a normalised grid's all along the row."""
    arithmetic = trial.problem.arithmetic
    limits = [coordinate_error(axis, arithmetic._replace(row_wide=True)) for axis in recipe.axes]
    measured = _measure(_part(trial, recipe), recipe, limits, False)
    for axis, moves in zip(recipe.axes, _moves(measured), strict=True):
        first = moves[: max(_FIRST_PART, len(moves) // _FIRST_PART)]
        spread = np.ptp(np.quantile(first, [0.25, 0.75])) / 2
        is_ordinary = (np.abs(moves) <= coordinate_error(axis, arithmetic)).all()
        if not is_ordinary and spread + _NOISE * arithmetic.compute < _LEAST_SPREAD * np.abs(moves).max():
            return None
    return measured


def _tie_limits(axis: Axis, arithmetic: Arithmetic) -> np.ndarray:
    """How far rounding can move each coordinate. A floor of a product that no arithmetic rounds has no ties."""
    limits, step = np.maximum(coordinate_error(axis, arithmetic), _LEAST_TIE), axis.grid[1]
    is_exact = step.denominator.bit_count() == 1 and step > 0 and axis.stretch == 1 and not axis.shift
    if axis.alignment.floors and axis.filter.copies and is_exact:
        rows, rounds = np.arange(axis.n_out), np.zeros(axis.n_out, bool)
        for kind in (np.float32, np.float64):  # it may still round on its way through 1/step
            index: Any = rows.astype(kind)
            scale = kind(1 / step)
            for product in (index * kind(step), index / scale, index * (kind(1) / scale)):
                rounds |= product != rows * float(step)
        return limits * rounds
    return limits


def _has_ties(axis: Axis, limits: np.ndarray) -> bool:
    return bool(_changing(axis._replace(nudges=Nudges(-limits)), axis._replace(nudges=Nudges(limits))).any())


def _changing(axis: Axis, nudged: Axis) -> np.ndarray:
    """The nudges of the second axis, where they make its weights jump."""
    change = abs(reference.matrix(nudged) - reference.matrix(axis)).sum(axis=1)
    return np.where(change > 0.01 / max(1.0, axis.step), nudged.nudges.moves if nudged.nudges else 0.0, 0.0)


def _moves(recipe: Recipe) -> list[np.ndarray]:
    return [axis.nudges.moves if axis.nudges else np.zeros(axis.n_out) for axis in recipe.axes]


def _nudged(recipe: Recipe, moves: Sequence[np.ndarray]) -> Recipe:
    return recipe.on_each_axis("nudges", [Nudges(values) if values.any() else None for values in moves])


def _part(trial: Trial, recipe: Recipe) -> Trial:
    """Enough planes of the trial, with the channels put in order and any gain undone."""
    problem, output = trial
    planes = max(1, _MOST_ELEMENTS // (math.prod(output.shape[2:]) + math.prod(problem.data.shape[2:])))
    where = np.s_[: max(1, planes // output.shape[1]), :planes]
    values = output[where].astype(np.float64)
    if recipe.gain:
        factors, offsets = (column[:planes] for column in recipe.gain.columns(output.ndim))
        values = (values - offsets) / factors
    data = np.nan_to_num(arranged(problem.data, recipe)[where].astype(np.float64), posinf=0, neginf=0)
    part = Problem(data, Recipe(recipe.axes), problem.arithmetic, problem.transpose)
    if recipe.axes[0].filter.jumps and not problem.transpose:
        values = _without_gain(values, part.expected)
    return Trial(part, values)


def _without_gain(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Noise has the same mean and spread whichever pixels are taken, so a large gain shows without the grid."""
    others = (0, *range(2, values.ndim))
    mean, spread = np.nanmean(values, others, keepdims=True), np.nanstd(values, others, keepdims=True)
    own_mean, own_spread = like.mean(others, keepdims=True), like.std(others, keepdims=True)
    doubt = 4 * own_spread / math.sqrt(values[:, 0].size)
    has_gain = (np.abs(mean - own_mean) > doubt) | (np.abs(spread - own_spread) > doubt)
    return np.where(has_gain & (spread > 0), (values - mean) / spread * own_spread + own_mean, values)


def _residual(part: Trial, recipe: Recipe) -> np.ndarray:
    return np.nan_to_num(part.output - part.problem.under(Recipe(recipe.axes)).expected, posinf=0, neginf=0)


def _measure(part: Trial, recipe: Recipe, limits: Sequence[np.ndarray], all_or_nothing: bool) -> Recipe:
    """Move each coordinate, within its limit, to where the output fits best, by least squares over its row."""
    moves, transpose = _moves(recipe), part.problem.transpose
    for _, k in itertools.product(range(_ROUNDS if all_or_nothing else _FINE_ROUNDS), range(len(moves))):
        if not limits[k].any():
            continue
        if not all_or_nothing:  # from an earlier guess, a move could cross a pixel's centre, where the slope changes
            moves[k] = np.zeros(len(moves[k]))
        now = _nudged(recipe, moves)
        others = part.problem.data
        for j, axis in enumerate(now.axes):
            if j != k:
                others = _along(reference.matrix(axis, transpose), others, j)
        lines, residual = _lines(others, k), _lines(_residual(part, now), k)
        best, start = np.zeros(len(moves[k])), moves[k]
        for target in (-limits[k], limits[k]):
            change = reference.matrix(now.axes[k]._replace(nudges=Nudges(target))) - reference.matrix(now.axes[k])
            if transpose:
                overlap = ((change @ residual) * lines).sum(axis=1)
                size = change.multiply(change).sum(axis=1) * (lines * lines).sum(axis=1)
            else:
                effect = change @ lines
                overlap, size = (effect * residual).sum(axis=1), (effect * effect).sum(axis=1)
            share = np.divide(overlap, size, out=np.zeros(len(size)), where=size > _NO_EFFECT * size.mean()).clip(0, 1)
            share = np.rint(share) if all_or_nothing else share
            gained = share * (2 * overlap - share * size)
            moves[k] = np.where(gained > best, start + share * (target - start), moves[k])
            best = np.maximum(best, gained)
    return _nudged(recipe, moves)


def _lines(x: np.ndarray, k: int) -> np.ndarray:
    """Spatial axis k against everything else."""
    return np.moveaxis(x, k + 2, 0).reshape(x.shape[k + 2], -1)


def _along(matrix: object, x: np.ndarray, k: int) -> np.ndarray:
    return np.moveaxis(reference.one_pass(matrix, np.moveaxis(x, k + 2, 0)), -1, k + 2)
