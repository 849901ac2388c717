"""A few outputs of a trial, on which a suspect can be tried in a fraction of a millisecond. It confirms nothing."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from . import reference
from .arrays import unsaturated
from .borders import BORDERS
from .bound import Arithmetic, coordinate_error
from .problem import Rounding, Trial, arranged
from .recipe import Axis, Recipe

_ROWS = {1: 48, 2: 8, 3: 3}  # spread over each axis, by the number of axes; the ends and the worst come on top
_ENOUGH_ELEMENTS = 256  # in one channel, for which further batch items are taken
_CHANNELS = 4
_MOST_DENSE = 20_000  # inputs. Past that a dense product uses threads, which crawl on a busy machine.
_LEAST_TIE = 1e-7  # pixels: the least move of a coordinate that is clear of float64's own rounding
_ENOUGH_INSIDE = 24  # outputs clear of the border, with which the border rule need not be known
_ROUGH = 0.03  # of its range: the usual difference between neighbours in a channel that is like noise
_BUSY = 0.8  # the share of outputs that differ from a neighbour, above which flat parts cannot sway a score
_TRIMMED = 0.7  # the share of the errors that a score counts, so that a clamp or a stray pixel does not spoil it


class _Rows(NamedTuple):
    weights: np.ndarray  # sampled outputs × the inputs in `reads`
    reads: np.ndarray
    inside: np.ndarray  # clear of the border
    steady: np.ndarray  # clear of ties
    tied: tuple[np.ndarray, ...]  # the weights with every tie broken upward, and downward


class Patch:
    def __init__(
        self,
        trial: Trial,
        around: Sequence[tuple[int, ...]] = (),
        density: int = 1,
        checkpoint: Callable[[], None] = lambda: None,
        is_picture: bool = False,
    ) -> None:
        """`around` are elements that have to be in it. `is_picture` says that no noise could be run in its place."""
        self.problem, output = trial
        self.around, self.checkpoint = around, checkpoint
        places = np.transpose(around or [(0,) * output.ndim])
        # In a drawing or a document, most outputs are like their neighbours, and every recipe gets those right.
        edges = _edges(output[0, 1 if output.shape[1] in (3, 4) else 0]) if is_picture else None
        edges = edges if edges is not None and 0 < edges.mean() < _BUSY else None
        self.rows = []
        for k, (n, at) in enumerate(zip(output.shape[2:], places[2:], strict=True)):
            count = _ROWS[output.ndim - 2] * density
            # Rows near the start lead a fit to the step, before any error in it has grown.
            spread = np.r_[np.linspace(0, n - 1, count), np.geomspace(1, n, count // 2 + 2)].astype(int)
            if edges is not None:
                spread = np.r_[spread, _rows_on(edges, k, count)]
            self.rows.append(np.unique(np.r_[:3, n - 2 : n, at - 1, at, at + 1, spread].clip(0, n - 1)))
        items = math.ceil(_ENOUGH_ELEMENTS / math.prod(map(len, self.rows)))
        self.items = np.unique([*range(min(items, len(output))), *places[0]])
        self.channels = np.unique([*range(min(_CHANNELS, output.shape[1])), *places[1]])
        self.output = output[np.ix_(self.items, self.channels, *self.rows)]
        self.seen = self.output.astype(np.float64)
        self.usable = np.isfinite(self.seen)
        self._telling = edges[np.ix_(*self.rows)] if edges is not None else np.True_
        self._axes: dict[tuple[int, Axis], _Rows] = {}
        self._predictions: dict[Recipe, np.ndarray] = {}
        self._counted: dict[tuple[Axis, ...], np.ndarray] = {}
        self.bordered: dict[Recipe, Recipe] = {}  # the border that suits a recipe best, where a score needed one
        self._key, self._may_be_weighted = self._key_channel()

    def _key_channel(self) -> tuple[int, bool]:
        """The one to score, which a reversal of RGB leaves alone, and whether a weighting by alpha would change it."""
        count, last = self.problem.data.shape[1], self.seen[:, -1]
        has_alpha = count in (2, 4) and np.ptp(last) > 0
        if has_alpha and last.shape[-1] > 1 and np.median(np.abs(np.diff(last[..., :3]))) > _ROUGH * np.ptp(last):
            return count - 1, False  # a smooth alpha would not tell filters apart
        return 1 if count in (3, 4) else 0, has_alpha

    def _on_axis(self, k: int, axis: Axis) -> _Rows:
        if (k, axis) not in self._axes:
            rows, nudges = None if self.problem.transpose else self.rows[k], list[Any]([0.0])
            if axis.filter.jumps and not (axis.nudges or axis.coarse):
                delta = np.maximum(coordinate_error(axis, self.problem.arithmetic, rows), _LEAST_TIE)
                nudges += [delta, -delta]
            taps = [reference.find_taps(axis, rows, nudge) for nudge in nudges]
            # Only the pixels that are read get a column: a whole row can be millions long.
            if rows is None:
                reads = np.flatnonzero(np.any([np.isin(t.pixel, self.rows[k]).any(axis=1) for t in taps], axis=0))
                columns = [self.rows[k].searchsorted(t.pixel[reads]).clip(max=len(self.rows[k]) - 1) for t in taps]
                weights, *moved = (
                    reference.dense(c, t.weight[reads] * (self.rows[k][c] == t.pixel[reads]), len(self.rows[k])).T
                    for c, t in zip(columns, taps, strict=True)
                )
                inside = np.zeros(len(weights), bool)
            else:
                reads, inside = np.unique([t.pixel for t in taps]), taps[0].inside
                weights, *moved = (reference.dense(reads.searchsorted(t.pixel), t.weight, len(reads)) for t in taps)
            steady = np.ones(len(weights), bool)
            if moved:
                steady = np.abs(moved[0] - moved[1]).max(axis=1, initial=0) < 0.01 / max(1.0, axis.step)
            self._axes[k, axis] = _Rows(weights, reads, inside, steady, tuple(moved))
        return self._axes[k, axis]

    def _rows_of(self, recipe: Recipe) -> list[_Rows]:
        self.checkpoint()
        return [self._on_axis(k, axis) for k, axis in enumerate(recipe.axes)]

    def _source(self, recipe: Recipe, channels: Any, rows: Sequence[_Rows]) -> np.ndarray:
        if recipe.reversed_channels:
            channels = np.where(channels < 3, 2 - channels, channels)
        data = arranged(self.problem.data, recipe._replace(reversed_channels=False))
        values = data[np.ix_(self.items, channels, *(r.reads for r in rows))]
        return values if self.problem.extremes.all_finite else np.nan_to_num(values, posinf=0, neginf=0)

    def simulate(
        self, recipe: Recipe, before: Rounding | None = None, between: Rounding | None = None, order: str = ""
    ) -> np.ndarray:
        """What the recipe gives, without its gain, and with any rounding of the input and between passes."""
        rows = self._rows_of(recipe)
        x = self._source(recipe, self.channels, rows)
        if not x.size:  # a gradient's pixels that nothing reads
            return np.zeros(self.seen.shape)
        matrices = [csr_array(r.weights) if x.size > _MOST_DENSE else r.weights for r in rows]
        return self.problem.resample(recipe, matrices, before(x) if before else x, between, order)

    def predict(self, recipe: Recipe) -> np.ndarray:
        recipe = recipe._replace(gain=None)
        if recipe not in self._predictions:
            self._predictions[recipe] = self.simulate(recipe)
        return self._predictions[recipe]

    def counted(self, recipe: Recipe, inside: bool = False) -> np.ndarray:
        """The elements that no tie decides. With `inside`, only those clear of the border, if there are enough."""
        if recipe.axes not in self._counted:
            self._counted[recipe.axes] = self.usable & _outer([r.steady for r in self._rows_of(recipe)])
        mask = self._counted[recipe.axes]
        inner = mask & _outer([r.inside for r in self._rows_of(recipe)]) if inside else mask
        return inner if inner[:, 0].sum() >= _ENOUGH_INSIDE else mask

    def with_gain(self, values: np.ndarray, recipe: Recipe) -> np.ndarray:
        if not recipe.gain:
            return values
        factors, offsets = (c if len(c) == 1 else c[self.channels] for c in recipe.gain.columns(values.ndim))
        return values * factors + offsets

    def residual(self, recipe: Recipe, free_gain: bool = False, within: np.ndarray | None = None) -> np.ndarray:
        """The output minus the recipe's, and zero where it does not count."""
        mask, predicted = self.counted(recipe) if within is None else within, self.predict(recipe)
        if free_gain:
            predicted = _matched(predicted, self.seen, mask)
        else:
            predicted = self.problem.stored(self.with_gain(predicted, recipe), self.output, recipe.overflow)
        return np.where(mask, self.seen - predicted, 0)

    def score(self, recipe: Recipe) -> float:
        """The typical error of a recipe's grid and filter, in units of the input, whatever else is done around them."""
        rows = self._rows_of(recipe)
        if any(2 * r.steady.sum() < len(r.steady) for r in rows):  # too many ties to leave out
            ways = ([r._replace(weights=weights) for weights in r.tied] for r in rows)
            everywhere = [np.ones_like(r.steady) for r in rows]
            return min(self._score(recipe, way, everywhere) for way in itertools.product(*ways))
        if recipe.axes[0].filter.copies or recipe.axes[0].filter.averages:
            return self._score(recipe, rows, [r.steady for r in rows])
        if math.prod(int(r.inside.sum()) for r in rows) * len(self.items) >= _ENOUGH_INSIDE:
            return self._score(recipe, rows, [r.inside & r.steady for r in rows])
        scores = {}
        for option in (recipe.on_axes(border=border) for border in dict.fromkeys([recipe.axes[0].border, *BORDERS])):
            scores[option] = self._score(option, rows := self._rows_of(option), [r.steady for r in rows])
        self.bordered[recipe] = next(option for option in scores if not scores[option] > 1.1 * min(scores.values()))
        return min(scores.values())

    def _score(self, recipe: Recipe, rows: Sequence[_Rows], kept: Sequence[np.ndarray]) -> float:
        values, seen = self._source(recipe, self.channels[[self._key]], rows)[:, 0], self.seen[:, self._key]
        plain = self._plane_score(values, seen, rows, kept)
        if not self._may_be_weighted:
            return plain
        alpha, peak = self._source(recipe, self.channels[-1:], rows)[:, 0], np.float64(self.problem.extremes.peak)
        return min(plain, self._plane_score(values * (alpha / peak), seen * (self.seen[:, -1] / peak), rows, kept))

    def _plane_score(
        self, values: np.ndarray, seen: np.ndarray, rows: Sequence[_Rows], kept: Sequence[np.ndarray]
    ) -> float:
        for r in rows:  # each pass takes the first spatial axis, and leaves it last
            values = np.moveaxis(values, 1, -1) @ r.weights.T
        mask = self.usable[:, self._key] & _outer(kept)
        if (telling := mask & self._telling).sum() >= _ENOUGH_INSIDE:
            mask = telling
        predicted, seen = values[mask], seen[mask]
        if not seen.size:
            return math.inf
        plain = _trimmed(seen - predicted)
        inner = (seen > seen.min()) & (seen < seen.max())
        if _ENOUGH_INSIDE <= inner.sum() < seen.size - 2:  # saturated values would bend the factor
            predicted, seen = predicted[inner], seen[inner]
        centred = predicted - predicted.mean()
        factor = centred @ seen / (centred @ centred) if seen.size > 4 and centred.any() else 0
        if not factor or not np.isfinite(factor):
            return plain
        return min(plain, _trimmed((seen - seen.mean()) / factor - centred))

    def ceiling(self, recipe: Recipe, arithmetic: Arithmetic) -> float:
        """A generous limit on the recipe's error bound."""
        terms = math.prod(max(a.n_in / a.n_out, a.n_out / a.n_in) + 1 for a in recipe.axes)
        relative = arithmetic.compute * (400 + 8 * terms + 32 * sum(a.n_in for a in recipe.axes))
        relative += 16 * arithmetic.storage + (2.0**-7 if arithmetic.whole else 0)
        peak = self.problem.extremes.peak * (4 * terms if self.problem.transpose else 1)
        limit = peak * relative + 8 * arithmetic.whole + 8 * arithmetic.tiny
        if recipe.gain:
            factor, offset = (float(np.abs(numbers).max()) for numbers in recipe.gain)
            limit = limit * factor + relative * offset + (self.output.dtype.kind in "iu")
        return math.inf if recipe.premultiplied else limit + arithmetic.slack


def _edges(plane: np.ndarray) -> np.ndarray:
    """The elements that differ from a neighbour."""
    edges = np.zeros(plane.shape, bool)
    for k in range(plane.ndim):
        along, marks = np.moveaxis(plane, k, 0), np.moveaxis(edges, k, 0)
        differs = along[1:] != along[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    return edges


def _rows_on(edges: np.ndarray, axis: int, count: int) -> np.ndarray:
    """Places along an axis, with an equal share of the edges between each two."""
    so_far = edges.sum(axis=tuple(k for k in range(edges.ndim) if k != axis)).cumsum()
    return so_far.searchsorted(np.linspace(1, so_far[-1], count))


def _trimmed(errors: np.ndarray) -> float:
    count = math.ceil(_TRIMMED * errors.size)
    return float(np.partition(np.abs(errors), count - 1)[:count].mean())


def _outer(masks: Sequence[np.ndarray]) -> np.ndarray:
    return reduce(np.logical_and.outer, masks)


def _matched(predicted: np.ndarray, seen: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The prediction under the factor and offset that suit each channel best, and cut off where the output is."""
    others = (0, *range(2, seen.ndim))
    low = seen.min(others, keepdims=True, where=mask, initial=np.inf)
    high = seen.max(others, keepdims=True, where=mask, initial=-np.inf)
    free = unsaturated(seen, mask, others)
    count = np.maximum(free.sum(others, keepdims=True), 1)
    x_mean, y_mean = (values.sum(others, keepdims=True, where=free) / count for values in (predicted, seen))
    x = predicted - x_mean
    spread = (x * x).sum(others, keepdims=True, where=free)
    factor = np.divide((x * seen).sum(others, keepdims=True, where=free), spread, out=spread * 0, where=spread > 0)
    return np.minimum(np.maximum(factor * x + y_mean, low), high)
