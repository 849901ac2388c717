"""How each coordinate was rounded: which way each tie went, and whether the grid was normalised."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._recipes.resampling import Measured, Resampling
from .._referee.arrays import rms
from .._referee.bound import ROW_WIDE, Arithmetic, coordinate_error
from .lines import Lines

_LEAST_TIE = 1e-9  # pixels: clear of float64's own rounding
_JUMP = 1e-3  # of the input's peak, for each step: a smaller change is a filter's slope
# Normalised coordinates err as much near 0 as anywhere. There, their spread is about a tenth of the largest error.
_FIRST_PART, _LEAST_SPREAD = 8, 1 / 32
_MOST_LEAN = 1 / 4  # of the row-wide limit: two of its eight roundings are of constants, and err alike in every row


def with_ties(lines: Lines, axis: Resampling) -> Resampling:
    """The axis, with each tie in these lines' rows broken as they break it."""
    if not axis.filter.jumps or axis.coarse:
        return axis
    axis = axis.but(nudges=None)
    moves = _moves(lines, axis, _tie_limits(axis, lines.arithmetic, lines.rows), are_ties=True)
    return axis.but(nudges=Measured(moves)) if moves.any() else axis


def misses_exact_coordinate(axis: Resampling) -> bool:
    """Whether it takes the other pixel at a coordinate that no arithmetic rounds, as when it doubles or halves."""
    return bool(axis.nudges and axis.nudges.values[~_may_round(axis, np.arange(axis.n_out))].any())


def errors_beyond_torch(lines: Lines, axis: Resampling) -> np.ndarray:
    """Each coordinate's measured error, or zeros if torch's own formula can leave them or they are a shift."""
    limits = coordinate_error(axis, lines.arithmetic._replace(row_wide=True))
    moves = _moves(lines, axis, limits, are_ties=False)
    is_a_shift = abs(moves.mean()) > _MOST_LEAN * limits[0]
    is_beyond = any(np.abs(moves) > coordinate_error(axis, lines.arithmetic))
    return moves if is_beyond and not is_a_shift else np.zeros_like(moves)


def is_normalised(measured: Sequence[Lines], axes: Sequence[Resampling]) -> bool:
    """Whether the measured errors of the coordinates are those of a normalised grid, and not of torch's own formula."""
    shown = False
    for lines, axis in zip(measured, axes, strict=True):
        arithmetic = lines.arithmetic
        limits = coordinate_error(axis, arithmetic._replace(row_wide=True))
        if ROW_WIDE * limits[0] <= arithmetic.storage:  # too fine for the type to show, except beside a zero
            shown = True
        elif (moves := errors_beyond_torch(lines, axis)).any():
            first = moves[moves != 0][: max(_FIRST_PART, len(moves) // _FIRST_PART)]  # flat rows show no move
            if np.ptp(np.quantile(first, [0.25, 0.75])) / 2 + arithmetic.compute < _LEAST_SPREAD * np.abs(moves).max():
                return False
            shown = True
    return shown


def _tie_limits(axis: Resampling, arithmetic: Arithmetic, rows: np.ndarray) -> np.ndarray:
    """How far rounding can move each coordinate. The floor of an exact product has no ties.

    To round an exact half down is a rule that libraries have, so that is still read as a tie.
    """
    limits = np.maximum(coordinate_error(axis, arithmetic, rows), _LEAST_TIE)
    return limits * _may_round(axis, rows) if axis.alignment.floors else limits


def _may_round(axis: Resampling, rows: np.ndarray) -> np.ndarray:
    """For each of these outputs, whether floating point can miss the coordinate at which a nearest filter picks."""
    step = axis.grid[1]
    is_exact = step.denominator.bit_count() == 1 and step > 0 and axis.stretch == 1 and not axis.shift
    if not (axis.filter.copies and is_exact):
        return np.ones(len(rows), bool)
    places, rounds = axis.places(rows) + axis.alignment.centred / 2, np.zeros(len(rows), bool)
    for kind in (np.float32, np.float64):  # it may still round on its way through 1/step
        index: Any = places.astype(kind)
        scale = kind(1 / step)
        for product in (index * kind(step), index / scale, index * (kind(1) / scale)):
            rounds |= product != places * float(step)
    return rounds


def _moves(lines: Lines, axis: Resampling, limits: np.ndarray, are_ties: bool) -> np.ndarray:
    """The move of each coordinate, within its limit, at which its row fits best. A tie moves fully or not at all."""
    (plain, fill), (down, _), (up, _) = (lines.predict(axis, sign * limits) for sign in (0, -1, 1))
    least = _JUMP * lines.peak / max(1.0, axis.step) if are_ties else 0
    if np.abs(up - down).max() <= least:
        return np.zeros(axis.n_out)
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
    return moves
