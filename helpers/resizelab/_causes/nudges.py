"""How each coordinate was rounded. A tie, or a normalised grid, is then one rule for a whole row of the output."""

from typing import Any

import numpy as np

from .._recipes.resampling import Measured, Resampling
from .._referee.arrays import rms
from .._referee.bound import Arithmetic, coordinate_error
from .lines import Lines

_LEAST_TIE = 1e-9  # pixels: clear of float64's own rounding
_JUMP = 1e-3  # of the input's peak, for each step: a smaller change is a filter's slope
# Normalised coordinates err as much near 0 as anywhere. There, their spread is about a tenth of the largest error.
_FIRST_PART, _LEAST_SPREAD = 8, 1 / 32


def with_ties(lines: Lines, axis: Resampling) -> Resampling:
    """The axis, with each tie in these lines' rows broken as they break it."""
    if not axis.filter.jumps or axis.coarse:
        return axis
    axis = axis.but(nudges=None)
    return _moved(lines, axis, _tie_limits(axis, lines.arithmetic, lines.rows), are_ties=True)


def with_normalised_grid(lines: Lines, axis: Resampling) -> Resampling | None:
    """The axis with the measured error of each coordinate, if those are a normalised grid's all along the row."""
    arithmetic = lines.arithmetic
    limits = coordinate_error(axis, arithmetic._replace(row_wide=True))
    if 8 * limits[0] <= arithmetic.storage:  # too fine for the type to show, except beside a zero
        return axis.but(nudges=Measured(0 * limits))
    moved = _moved(lines, axis, limits, are_ties=False)
    if moved.nudges is None:
        return axis
    moves = moved.nudges.values
    first = moves[: max(_FIRST_PART, len(moves) // _FIRST_PART)]
    spread = np.ptp(np.quantile(first, [0.25, 0.75])) / 2 + arithmetic.compute
    is_ordinary = (np.abs(moves) <= coordinate_error(axis, arithmetic)).all()
    return moved if is_ordinary or spread >= _LEAST_SPREAD * np.abs(moves).max() else None


def _tie_limits(axis: Resampling, arithmetic: Arithmetic, rows: np.ndarray) -> np.ndarray:
    """How far rounding can move each coordinate. The floor of a product that no arithmetic rounds has no ties."""
    limits, step = np.maximum(coordinate_error(axis, arithmetic, rows), _LEAST_TIE), axis.grid[1]
    is_exact = step.denominator.bit_count() == 1 and step > 0 and axis.stretch == 1 and not axis.shift
    if not (axis.alignment.floors and axis.filter.copies and is_exact):
        return limits
    places, rounds = axis.places(rows), np.zeros(len(rows), bool)
    for kind in (np.float32, np.float64):  # it may still round on its way through 1/step
        index: Any = places.astype(kind)
        scale = kind(1 / step)
        for product in (index * kind(step), index / scale, index * (kind(1) / scale)):
            rounds |= product != places * float(step)
    return limits * rounds


def _moved(lines: Lines, axis: Resampling, limits: np.ndarray, are_ties: bool) -> Resampling:
    """Move each coordinate, within its limit, to where its row fits best. A tie moves all the way or not at all."""
    (plain, fill), (down, _), (up, _) = (lines.predict(axis, sign * limits) for sign in (0, -1, 1))
    least = _JUMP * lines.peak / max(1.0, axis.step) if are_ties else 0
    if np.abs(up - down).max() <= least:
        return axis
    # The gain is taken from whichever fits best, as every row may be a tie.
    guess = min((plain, down, up), key=lambda guess: rms(lines.leftover(guess, fill)))
    left = guess + lines.leftover(guess, fill) - plain
    moves, best = np.zeros(axis.n_out), np.zeros(len(limits))
    for target, change in ((-limits, down - plain), (limits, up - plain)):
        size, overlap = (change * change).sum(axis=1), (change * left).sum(axis=1)
        # Beyond the border, a coordinate can move and change nothing.
        has_effect = (np.abs(change).max(axis=1) > least) & (size > (0 if are_ties else 1e-4 * size.mean()))
        share = np.divide(overlap, size, out=np.zeros(len(size)), where=has_effect).clip(0, 1)
        share = share.round() if are_ties else share
        gained = share * (2 * overlap - share * size)
        moves[lines.rows] = np.where(gained > best, share * target, moves[lines.rows])
        best = np.maximum(best, gained)
    return axis.but(nudges=Measured(moves)) if moves.any() else axis
