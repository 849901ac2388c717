"""A quick look at a suspect recipe on a few outputs, and the fitting of its free numbers. It confirms nothing."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import reference
from .arrays import rms, saturate
from .borders import REPLICATE
from .bound import Arithmetic, _stretch, coordinate_error
from .filters import POOL, Cubic
from .problem import Problem
from .recipe import Axis, Recipe
from .switches import Switch, filter_switch, shift_switch


class _Rows(NamedTuple):
    weights: np.ndarray  # sampled outputs × the inputs in `reads`
    reads: np.ndarray
    inside: np.ndarray  # clear of the border
    steady: np.ndarray  # clear of ties


class Screen:
    """The outputs at both ends of each axis, around the worst one, and a few between, on up to three planes."""

    def __init__(self, problem: Problem, output: np.ndarray, worst: tuple[int, ...]) -> None:
        self.problem = problem
        self.rows = []
        for n, at in zip(output.shape[2:], worst[2:], strict=True):
            spread = np.linspace(0, n - 1, 6 if output.ndim > 3 else 64).astype(int)
            self.rows.append(np.unique(np.r_[:3, n - 3 : n, at - 2 : at + 3, spread].clip(0, n - 1)))
        self.planes = list(dict.fromkeys([worst[:2], *itertools.islice(np.ndindex(output.shape[:2]), 3)]))[:3]
        self.seen = np.stack([output[plane][np.ix_(*self.rows)] for plane in self.planes])
        self.finite = np.isfinite(self.seen)
        self._axes: dict[tuple[int, Axis], _Rows] = {}
        self._residuals: dict[Recipe, tuple[np.ndarray, float]] = {}

    def _rows(self, k: int, axis: Axis) -> _Rows:
        if (k, axis) not in self._axes:
            rows, nudges = None if self.problem.transpose else self.rows[k], list[Any]([0.0])
            if axis.filter.jumps:
                delta = np.maximum(coordinate_error(axis, self.problem.arithmetic, rows), 1e-7)
                nudges += [delta, -delta]
            taps = [reference.find_taps(axis, rows, nudge) for nudge in nudges]
            # Only the pixels that are read get a column: a whole row can be millions long.
            if rows is None:
                reads = np.flatnonzero(np.any([np.isin(t.pixel, self.rows[k]).any(axis=1) for t in taps], axis=0))
                read = (reference.sparse(t.pixel[reads], t.weight[reads], axis.n_in) for t in taps)
                weights, *moved = (matrix[:, self.rows[k]].toarray().T for matrix in read)
                inside = np.zeros(len(weights), bool)
            else:
                reads, inside = np.unique([t.pixel for t in taps]), taps[0].inside
                weights, *moved = (reference.dense(reads.searchsorted(t.pixel), t.weight, len(reads)) for t in taps)
            steady = np.ones(len(weights), bool)
            if moved:
                steady = np.abs(moved[0] - moved[1]).max(axis=1, initial=0) < 0.01 / _stretch(axis)
            self._axes[k, axis] = _Rows(weights, reads, inside, steady)
        return self._axes[k, axis]

    def residual(self, recipe: Recipe) -> tuple[np.ndarray, float]:
        """The sampled output minus the recipe's, and the largest such error that no border rule could change."""
        if recipe not in self._residuals:
            rows = [self._rows(k, axis) for k, axis in enumerate(recipe.axes)]
            source, reads = self.problem.source(recipe), np.ix_(*(r.reads for r in rows))
            values = np.array([source[plane][reads] for plane in self.planes], dtype=np.float64)
            if not self.problem.extremes[2]:
                values = np.nan_to_num(values, posinf=0, neginf=0)
            order = range(len(rows)) if recipe.clamp_after == "first" else reversed(range(len(rows)))
            for k in order:
                values = (values.swapaxes(k + 1, -1) @ rows[k].weights.T).swapaxes(k + 1, -1)
                if recipe.clamp and recipe.clamp_after != "the end":
                    values = values.clip(*recipe.clamp)
            values = saturate(values.clip(*recipe.clamp) if recipe.clamp else values, self.seen.dtype)
            residual = np.where(self.finite & _outer([r.steady for r in rows]), self.seen - values, 0)
            inner = np.abs(residual * _outer([r.inside for r in rows])).max()
            self._residuals[recipe] = residual.ravel(), float(inner)
        return self._residuals[recipe]

    def tolerance(self, arithmetic: Arithmetic) -> float:
        """A generous ceiling on any recipe's error bound."""
        axes = self.problem.recipe.axes
        terms = math.prod(max(a.n_in / a.n_out, a.n_out / a.n_in) + 1 for a in axes)
        relative = arithmetic.compute * (400 + terms + 32 * sum(a.n_in for a in axes)) + 12 * arithmetic.storage
        relative += 4e-7 * terms * any(a.filter == POOL for a in axes)  # the bounds of its rivals allow for a probe
        relative += 2.0**-7 * bool(arithmetic.whole)
        gain = 4 * terms if self.problem.transpose else 1
        return self.problem.peak * relative * gain + 4 * arithmetic.whole + 8 * arithmetic.tiny

    def score(self, recipe: Recipe, tolerance: float) -> float:
        """The root mean square of the residual, or infinity if the recipe is ruled out."""
        if self.residual(recipe.on_axes(border=REPLICATE))[1] > tolerance:  # one look serves every border rule
            return math.inf
        residual = self.residual(recipe)[0]
        return rms(residual) if np.abs(residual).max() <= tolerance else math.inf

    def fits(self, recipe: Recipe, tolerance: float, wide: bool) -> Iterator[tuple[Switch, ...]]:
        """Switches for a shift and a cubic coefficient that bring the recipe close. `wide` looks at large shifts."""
        own, count = recipe.axes[0], len(recipe.axes)
        starts = [np.zeros(count)]
        if wide:
            directions = [np.ones(count), *np.eye(count)]
            starts += [size * direction for size in (0.5, -0.5, 1, -1, 2, -2) for direction in directions]
        if own.filter.jumps or own.filter == POOL:  # no slope to follow
            yield from ((shift_switch(tuple(map(float, start))),) for start in starts[1:])
            return

        cubic = isinstance(own.filter, Cubic)
        parameter = getattr(own.filter, "coefficient", 0.0)

        def residual(numbers: np.ndarray) -> np.ndarray:
            axes = (
                a._replace(shift=s, filter=Cubic(numbers[-1]) if cubic else a.filter)
                for a, s in zip(recipe.axes, numbers, strict=False)
            )
            return self.residual(recipe._replace(axes=tuple(axes)))[0]

        origin, unit = np.r_[np.zeros(count), parameter], np.eye(count + 1)
        start = min((np.r_[s, parameter] for s in starts), key=lambda numbers: rms(residual(numbers)))
        coefficients = [[], [unit[-1]]] if cubic else [[]]
        best, _ = _least_squares(residual, start, np.array([*unit[:-1], *coefficients[-1]]))
        if np.abs(residual(best)).max() > tolerance:
            return
        # Then every way of doing with fewer numbers: none, one shift for all axes, or one on a single axis.
        shifts = [[], [unit[:-1].sum(axis=0)], *([[row] for row in unit[:-1]] + [list(unit[:-1])]) * (count > 1)]
        for shift, coefficient in itertools.product(shifts, coefficients):
            if free := [*shift, *coefficient]:
                basis = np.array(free)
                guess = origin + np.linalg.lstsq(basis.T, best - origin)[0] @ basis
                numbers, spread = _least_squares(residual, guess, basis)
                numbers = np.array([_shortest(n, s) for n, s in zip(numbers, spread, strict=True)])
                found = [shift_switch(tuple(map(float, numbers[:-1])))] if numbers[:-1].any() else []
                if numbers[-1] != parameter:
                    found.append(filter_switch(self.problem, Cubic(float(numbers[-1])))._replace(fitted=1))
                if found:
                    yield tuple(found)


def _outer(masks: Sequence[np.ndarray]) -> np.ndarray:
    out = masks[0]
    for mask in masks[1:]:
        out = out[..., None] & mask
    return out


def _least_squares(
    residual: Callable[[np.ndarray], np.ndarray], numbers: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Newton along the rows of `basis`. Returns the numbers and their standard errors."""
    now, spread = residual(numbers), np.zeros(len(numbers))
    for _ in range(12):
        slopes = np.stack([(residual(numbers + 1e-6 * row) - now) / 1e-6 for row in basis], axis=1)
        if not np.isfinite(slopes).all():
            break
        inverse = np.linalg.pinv(slopes, rcond=1e-7)
        spread = (rms(now) * np.linalg.norm(inverse, axis=1)) @ basis
        moved = numbers - (inverse @ now).clip(-0.5, 0.5) @ basis
        if not rms(after := residual(moved)) < rms(now):
            break
        numbers, gained, now = moved, rms(after) < 0.9 * rms(now), after
        if not gained:
            break
    return numbers, spread


def _shortest(value: float, spread: float) -> float:
    """The shortest decimal that the measurement cannot tell from the value."""
    slack = min(max(4 * spread, 1e-14), 0.05 * max(abs(value), 0.02)) if spread else 0
    return next((r for digits in range(15) if abs((r := round(value, digits)) - value) <= slack), value) + 0.0
