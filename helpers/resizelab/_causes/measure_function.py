"""Measure a function: vary its input along one axis at a time, and read one line of its output."""

import itertools
import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from .._recipes.prediction import Prediction
from .._recipes.resampling import Resampling, Weights
from .._referee import reference
from .._referee.arrays import finite_or_zero
from .free_weights import first_band, solve_rows
from .lines import Lines
from .subject import ALPHA_CHANNELS, LEVELS, Subject

_ENOUGH_VALUES = 480  # of output, over all the lines of an axis
_LEAST_LINES, _MOST_LINES = 4, 40
_FEW_LEVELS, _LINES_OF_A_MASK = 32, 24  # with so few levels, it takes more lines to tell two pixels apart
_PLACES = 48  # along each other axis, among which the line that is read is chosen
_FAINT = 0.1  # of the strongest response: below this, a line or a row counts as taking no input
_SHORTER = 8  # each wave's period is this many times shorter than the last one's
_SHORTEST = 12  # steps in a period, which any filter lets through
_PHASES = 2 * np.pi * np.arange(3) / 3
_LINES_PER_TAP = 1.5
_MIDDLE = LEVELS // 4, 3 * LEVELS // 4  # probes keep to these levels, so that an overshoot does not saturate
_MOST_WORK = 1e7  # multiplications in least squares, for each run that is allowed
_LIFT = LEVELS // 10


class Probe:
    """Inputs of the case's own shape that vary along one axis alone, which is counted from the batch."""

    def __init__(self, subject: Subject, axis: int) -> None:
        self.subject, self.axis, self.problem = subject, axis, subject.own.problem
        self.n_in, self._random = self.problem.data.shape[axis], np.random.default_rng(axis)
        line = self._random.integers(*_MIDDLE, (self.n_in,))
        self._x = [line, (line - _MIDDLE[0] + LEVELS // 4) % (LEVELS // 2) + _MIDDLE[0]]  # unequal in every pixel
        first, second = subject.outputs(map(self._spread, self._x))
        self.output_axis, self._index = self._typical_line(first, second)
        self.n_out = first.shape[self.output_axis]
        self._y = [output[self._index].astype(float) for output in (first, second)]

    def _spread(self, line: np.ndarray) -> np.ndarray:
        """An input from the levels of one line. A channel that may be alpha is opaque."""
        shape = self.problem.data.shape
        channels = shape[1] if shape[1] in ALPHA_CHANNELS else 1
        index = np.tile(line.reshape(-1, *[1] * (len(shape) - self.axis - 1)), (1, channels, *[1] * (len(shape) - 2)))
        index[:, -1] = LEVELS - 1 if channels > 1 else index[:, -1]
        return self.subject.levels[index]

    def _typical_line(self, first: np.ndarray, second: np.ndarray) -> tuple[int, tuple[int | slice, ...]]:
        """The output's axis that follows this one, and the index of a line along it with a median response."""
        # The last two axes may be swapped. That can be told from other faults only with several pixels on each.
        sizes, options = (*first.shape[2:][-2:], *self.problem.data.shape[2:][-2:]), []
        can_swap = first.ndim > 3 and self.axis >= first.ndim - 2 and min(sizes) > 1 and not self.problem.transpose
        for axis in [self.axis, 2 * first.ndim - 3 - self.axis] if can_swap else [self.axis]:
            strides = [1 if k == axis else math.ceil(n / _PLACES) for k, n in enumerate(first.shape)]
            part = tuple(slice(None, None, stride) for stride in strides)
            response = finite_or_zero(first[part].astype(float) - second[part])
            strength = np.abs(response).mean(axis, keepdims=True)
            responsive = np.flatnonzero(strength >= _FAINT * strength.max())
            median = responsive[strength.flat[responsive].argsort(kind="stable")[len(responsive) // 2]]
            place = np.unravel_index(median, strength.shape)
            line = response[tuple(slice(None) if k == axis else i for k, i in enumerate(place))]
            index = tuple(slice(None) if k == axis else int(i) * strides[k] for k, i in enumerate(place))
            # A short line can respond evenly by chance. Rounding must not then decide for a swap.
            handicap = 0 if axis == self.axis else _FAINT * strength.max()
            options.append((np.abs(np.diff(line)).sum() - handicap, axis, index))
        return max(options, key=lambda option: option[0])[1:]

    def _respond(self, lines: Iterable[np.ndarray]) -> list[np.ndarray]:
        return [output[self._index].astype(float) for output in self.subject.outputs(map(self._spread, lines))]

    def random_lines(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """n_in × lines and n_out × lines, with at least so many lines. Each is run only once."""
        more = max(0, count - len(self._x))
        brightness = self._random.choice([-_LIFT, _LIFT], (more, 1))  # it shows the sum of each row's weights
        # A byte holds each level, which matters on a long axis.
        new = list((self._random.integers(*_MIDDLE, (more, self.n_in)) + brightness).astype("uint8"))
        self._x, self._y = self._x + new, self._y + self._respond(new)
        return self.subject.levels[np.transpose(self._x)].astype(float), np.transpose(self._y)

    @cached_property
    def centres(self) -> np.ndarray:
        """Where each output comes from, by the phase that it gives to ever shorter waves. NaN if it takes no input."""
        periods = [2.0 * self.n_in]
        while periods[-1] / _SHORTER > _SHORTEST * max(1, self.n_in / self.n_out):
            periods.append(periods[-1] / _SHORTER)
        angles = (
            2 * np.pi * np.arange(self.n_in) / period + phase for period, phase in itertools.product(periods, _PHASES)
        )
        waves = self._respond((LEVELS / 2 + LEVELS / 4 * np.cos(angle)).round().astype(int) for angle in angles)
        phasors = np.nan_to_num(np.exp(-1j * _PHASES) @ np.reshape(waves, (len(periods), len(_PHASES), -1)))
        centres = np.full(self.n_out, self.n_in / 2)
        for period, phasor in zip(periods, phasors, strict=True):
            centres += np.angle(phasor * np.exp(-2j * np.pi * centres / period)) * period / (2 * np.pi)
        strength = np.abs(phasors[0])
        return np.where(strength > _FAINT * strength.max(), centres, np.nan)

    def weights(self, spare: int, most_runs: float = math.inf) -> Weights | None:
        """The whole matrix, with any gain in it. Each row is sought in a band, which widens until it holds the row."""
        taps, rows = first_band(self.n_in, self.n_out), np.arange(self.n_out)
        known = np.isfinite(self.centres)  # a faint row is sought between its neighbours
        centres = np.interp(rows, rows[known], self.centres[known]) if known.any() else rows
        pixel, weight, doubt = np.zeros((self.n_out, 0), int), np.zeros((self.n_out, 0)), 0.0
        while True:
            taps = min(taps, self.n_in)
            count = int(_LINES_PER_TAP * taps) + spare
            if count > most_runs or len(rows) * taps**3 > _MOST_WORK * most_runs:
                return None
            x, y = self.random_lines(count)
            found, is_settled = solve_rows(x, y[rows], centres[rows], taps)
            pixel, weight = (np.pad(held, [(0, 0), (0, taps - held.shape[1])]) for held in (pixel, weight))
            pixel[rows], weight[rows] = found.pixel, found.weight
            doubt = found.doubt if len(rows) == self.n_out else max(doubt, found.doubt)
            if is_settled.all() or taps == self.n_in:
                return Weights(pixel, weight, doubt)
            # As many settled rows go on too, since a loose row is known by its error against the typical one.
            loose = rows[~is_settled]
            rows = np.union1d(loose, rows[is_settled][: len(loose) + 1])
            taps = 2 * taps + 1

    def lines(self, expected: Resampling) -> Lines:
        count = np.clip(math.ceil(_ENOUGH_VALUES / self.n_out), _LEAST_LINES, _MOST_LINES)
        is_mask = len(np.unique(self.subject.levels)) < _FEW_LEVELS
        x, y = self.random_lines(max(count, _LINES_OF_A_MASK) if is_mask else count)
        return Lines(x, y, np.arange(self.n_out), self.problem.arithmetic, lambda: self.centres, expected)


def forward_lines(backward: Weights, problem: Prediction, n_out: int) -> Lines:
    """A gradient's matrix is the transpose of a resize's. These are the lines that such a resize would give."""
    matrix = reference.sparse(backward.pixel, backward.weight, n_out).T
    x = np.random.default_rng(0).uniform(-1, 1, (matrix.shape[1], _MOST_LINES // 4))
    totals = matrix.sum(axis=1)
    centres = matrix @ np.arange(len(x)) / np.where(totals == 0, np.nan, totals)
    return Lines(x, matrix @ x, np.arange(n_out), problem.arithmetic, lambda: centres)
