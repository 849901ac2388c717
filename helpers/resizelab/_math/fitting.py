"""Fitting the free numbers of a recipe: a shift, a step, a cubic coefficient, and a gain."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from . import suspects
from .arrays import rms, unsaturated
from .bound import U64
from .experiments import Experiments
from .filters import LINEAR, Cubic
from .patch import Patch
from .problem import Trial
from .recipe import CORNERS, HALF_PIXEL, NO_OFFSET, Axis, Gain, Recipe

_STARTS = 0, 0.5, -0.5, 1, -1, 1.5, -1.5, 2, -2  # shifts, in pixels. On noise, a fit finds its way from half a pixel.
_STRETCHES = np.linspace(0.8, 1.2, 17)
_FIRST_REACH, _GROWTH = 4, 2  # a step is fitted on the first few outputs, then on ever more
_SLOPE_STEP = 1e-6
_MOST_STEPS = 12
_SETTLED = 0.98  # of the last error
_DOUBT = 4  # standard errors within which a number cannot be told from a shorter one
_GAIN_SAMPLE = 20_000  # elements of each channel
_OTHER_FILTERS = 2  # the best on a fitted grid, for which it is fitted again
_FURTHEST, _HAIR = 8, 1e-9  # pixels
_MOST_FORMS = 6
_SAME_GRID = 0.15  # pixels between a fit and a simpler form of it
_AS_SHORT = 1.03  # times the error of a number, which its shorter decimal may have
_EARNED = 0.85  # of the error without a further cause
_AS_CLOSE = 1.5  # times the error of the fit with every number free


class _Numbers:
    """A recipe as a vector: for each axis a shift, then for each a drift at its far end, then a coefficient."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.count, filter = recipe, len(recipe.axes), recipe.axes[0].filter
        self.lengths = np.array([max(1.0, axis.step * axis.n_out) for axis in recipe.axes])
        self.origin = np.r_[np.zeros(2 * self.count), filter.coefficient if isinstance(filter, Cubic) else 0]
        unit = np.eye(len(self.origin))
        moving = [k for k, axis in enumerate(recipe.axes) if axis.n_in > 1]
        self.shifts = [unit[k] for k in moving]
        self.drifts = [unit[self.count + k] for k in moving if recipe.axes[k].n_out > 1]
        self.coefficient = [unit[-1]] if isinstance(filter, Cubic) else []
        self.common_drift = np.sum(self.drifts, axis=0) * np.r_[self.lengths, self.lengths, 0] / self.lengths.max()
        self.everything = np.array([*self.shifts, *self.drifts, *self.coefficient])

    def recipe_at(self, numbers: np.ndarray) -> Recipe:
        stretches = np.maximum(1 + numbers[self.count : -1] / self.lengths, 0.01).clip(max=8)
        recipe = self.recipe.on_each_axis("shift", numbers[: self.count].tolist())
        recipe = recipe.on_each_axis("stretch", stretches.tolist())
        return recipe.on_axes(filter=Cubic(float(numbers[-1]))) if self.coefficient else recipe

    def bases(self) -> list[np.ndarray]:
        """Every way of doing with fewer numbers, fewest first: none, one for all axes, one axis's, or all."""

        def choices(rows: list[np.ndarray], together: np.ndarray) -> list[list[np.ndarray]]:
            return [[], rows] if len(rows) < 2 else [[], [together], *([row] for row in rows), rows]

        options = choices(self.shifts, np.sum(self.shifts, axis=0)), choices(self.drifts, self.common_drift)
        found = [[*a, *b, *c] for a, b, c in itertools.product(*options, choices(self.coefficient, self.origin))]
        return [np.array(rows) for rows in sorted(found, key=len) if rows]

    def cost(self, basis: np.ndarray, realigned: bool) -> tuple[int, float]:
        """The causes that a form would name, then its numbers. A known alignment is simpler than a fitted shift."""
        used = np.asarray(basis.any(axis=0))
        causes = (realigned or used[: self.count].any(), used[self.count : -1].any(), used[-1])
        return sum(map(int, causes)), len(basis) + 0.5 * realigned

    def shortenings(self, numbers: np.ndarray) -> Iterator[Recipe]:
        """With ever more decimals. The round number may be the factor on a step, the step, or the scale."""
        stretches, steps = 1 + numbers[self.count : -1] / self.lengths, [a.step or 1 for a in self.recipe.axes]
        for digits in range(1, 13):
            recipe = self.recipe_at(numbers.round(digits) + 0.0)
            yield recipe.on_each_axis("stretch", stretches.round(digits).tolist())
            scales = np.maximum((1 / (stretches * steps)).round(digits), 10.0**-digits)
            for rounded in (1 / scales, (stretches * steps).round(digits)):
                yield recipe.on_each_axis("stretch", np.where(stretches == 1, 1, rounded / steps).tolist())


def fitted(patch: Patch, base: Recipe, is_hopeful: Callable[[Recipe], bool]) -> Iterator[Recipe]:
    """The base, or another filter on its grid, with fitted numbers. Those with the fewest come first.

    `is_hopeful` says whether a recipe is near enough to be worth simplifying.
    """
    filter = base.axes[0].filter
    if filter.copies or filter.averages:  # no slope to follow
        directions = [np.ones(len(base.axes)), *np.eye(len(base.axes))]
        shifted = [base.on_each_axis("shift", (size * d).tolist()) for size in _STARTS[1:] for d in directions]
        yield from (recipe for recipe in sorted(shifted, key=patch.score)[:2] if is_hopeful(recipe))
    smooth = base if filter.widens else base.on_axes(filter=LINEAR)
    if not _Numbers(smooth).shifts:
        return
    starts = [smooth]
    if any(axis.step > 1 for axis in base.axes):
        starts.append(smooth.on_axes(antialias=not smooth.axes[0].antialias))
    found = [(start, _rough_fit(patch, start)) for start in starts]
    start, rough = min(found, key=lambda pair: patch.score(pair[1]))
    grid = rough.on_axes(filter=start.axes[0].filter)
    others = sorted((recipe for _, recipe in suspects.filters(grid) if recipe.axes[0].filter.widens), key=patch.score)
    for other in (recipe for recipe in others[:_OTHER_FILTERS] if recipe != grid):
        axis = other.axes[0]
        start = base.on_axes(filter=axis.filter, antialias=axis.antialias, blurred=axis.blurred)
        found.append((start, _refit(patch, start, other)))
    least = min(patch.score(recipe) for _, recipe in found) + patch.ceiling(base, patch.problem.arithmetic) / 1000
    for start, recipe in found:
        if patch.score(recipe) <= _AS_CLOSE * least and is_hopeful(recipe):
            yield from itertools.islice(_simplified(patch, start, recipe), _MOST_FORMS)


def refitted(patch: Patch, recipe: Recipe) -> Iterator[Recipe]:
    """A border or a clamp that was not known pulls a fit aside, so it is fitted again once they are."""
    if recipe.axes[0].filter.widens:
        base = recipe.on_axes(shift=0.0, stretch=1.0)
        yield from itertools.islice(_simplified(patch, base, _refit(patch, base, recipe)), _MOST_FORMS)


def _refit(patch: Patch, base: Recipe, near: Recipe) -> Recipe:
    space, inside = _Numbers(base), patch.counted(near, inside=True)

    def residual(numbers: np.ndarray) -> np.ndarray:
        return patch.residual(space.recipe_at(numbers), True, inside).ravel()

    return space.recipe_at(_least_squares(residual, _in_terms_of(space, near), space.everything))


def _simplified(patch: Patch, base: Recipe, found: Recipe) -> Iterator[Recipe]:
    """The forms of a fit that are as close as it is, with the fewest numbers first."""
    inside = patch.counted(found, inside=True)  # fixed, so that a fit cannot gain by moving outputs onto the border
    free_gain = rms(patch.residual(found, True, inside)) < 0.8 * rms(patch.residual(found, False, inside))
    rounding = U64 * patch.problem.extremes.peak * sum(axis.n_in for axis in base.axes)
    least = rms(patch.residual(found, free_gain, inside)) + rounding
    options = []
    for k, alignment in enumerate(dict.fromkeys([base.axes[0].alignment, HALF_PIXEL, NO_OFFSET, CORNERS])):
        space = _Numbers(base.on_axes(alignment=alignment))
        options += [(space.cost(basis, realigned=k > 0), space, basis) for basis in space.bases()]
    simpler: dict[int, float] = {}  # the least error of a form with so many causes
    for (causes, _), space, basis in sorted(options, key=lambda option: option[0]):
        wanted = _in_terms_of(space, found)
        guess = space.origin + np.linalg.lstsq(basis.T, wanted - space.origin)[0] @ basis
        if np.abs(guess - wanted).max() > _SAME_GRID:
            continue

        def residual(numbers: np.ndarray, space: _Numbers = space) -> np.ndarray:
            return patch.residual(space.recipe_at(numbers), free_gain, inside).ravel()

        numbers = _least_squares(residual, guess, basis)
        error = rms(residual(numbers))
        earns_its_causes = all(error < _EARNED * other for count, other in simpler.items() if count < causes)
        simpler[causes] = min(error, simpler.get(causes, error))
        if error <= _AS_CLOSE * least and earns_its_causes:
            allowed = _AS_SHORT * error + rounding
            short = (r for r in space.shortenings(numbers) if rms(patch.residual(r, free_gain, inside)) <= allowed)
            yield from dict.fromkeys([*itertools.islice(short, 1), space.recipe_at(numbers)])


def _in_terms_of(space: _Numbers, recipe: Recipe) -> np.ndarray:
    """The numbers that give the same grid and filter, starting from another alignment."""
    numbers, zero = space.origin.copy(), np.zeros(1, int)
    for k, (base, axis) in enumerate(zip(space.recipe.axes, recipe.axes, strict=True)):
        stretch = axis.step / base.step if base.step and base.n_out > 1 else 1.0
        numbers[k] = (axis.coordinates(zero) - base._replace(stretch=stretch).coordinates(zero))[0] * (base.n_in > 1)
        numbers[space.count + k] = (stretch - 1) * space.lengths[k]
    numbers[-1] = getattr(recipe.axes[0].filter, "coefficient", 0)
    return numbers


def _rough_fit(patch: Patch, base: Recipe) -> Recipe:
    """All numbers at once. It starts from the best of some shifts, and works outward from the first pixels."""
    space = _Numbers(base)

    def within(reach: float) -> np.ndarray:
        near = [rows < reach * max(1, n / m) for rows, n, m in zip(patch.rows, *_sizes(patch, base), strict=True)]
        return patch.usable & reduce(np.logical_and.outer, near)

    def on(mask: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        return lambda numbers: patch.residual(space.recipe_at(numbers), True, within=mask).ravel()

    shifts = itertools.product(_STARTS[: 9 if space.count < 3 else 5], repeat=len(space.shifts))
    starts = [space.origin + np.array(shift) @ space.shifts for shift in shifts]
    starts += [space.origin + (stretch - 1) * space.common_drift * space.lengths.max() for stretch in _STRETCHES]
    first = within(_FIRST_REACH)
    outward, reach = min(starts, key=lambda numbers: rms(on(first)(numbers))), _FIRST_REACH
    while not within(reach / _GROWTH)[patch.usable].all():
        # A drift is counted at the far end, so it has to move further to be felt nearby.
        drifts = [row * max(1, space.lengths.max() / reach / 4) for row in space.drifts]
        outward, reach = _least_squares(on(within(reach)), outward, np.array(space.shifts + drifts)), reach * _GROWTH
    shifted = min(starts, key=lambda numbers: rms(on(patch.usable)(numbers)))
    ends = (_least_squares(on(patch.usable), start, space.everything) for start in (shifted, outward))
    return min((_refit(patch, base, space.recipe_at(numbers)) for numbers in ends), key=patch.score)


def _sizes(patch: Patch, recipe: Recipe) -> tuple[list[int], list[int]]:
    """The lengths of what is judged, and of the data."""
    sizes = [axis.n_out for axis in recipe.axes], [axis.n_in for axis in recipe.axes]
    return sizes[::-1] if patch.problem.transpose else sizes


def fitted_copies(experiments: Experiments, base: Recipe) -> Iterator[Recipe]:
    """A nearest filter has no slope to follow. So ask which pixels it takes, and find a grid that takes those."""
    axes = list(range(2, 2 + len(base.axes)))
    sources = [*axes[:-2], *axes[:-3:-1]] if base.transposed else axes
    pixels = [experiments.copied_pixels(source, axis) for source, axis in zip(sources, axes, strict=True)]
    if any(taken is None for taken in pixels):
        return
    alignments = dict.fromkeys([base.axes[0].alignment, HALF_PIXEL, NO_OFFSET, CORNERS])
    forms = [("shift", base), *(("stretch", base.on_axes(alignment=alignment)) for alignment in alignments)]
    slopes = np.array([_slope(axis, taken) for axis, taken in zip(base.axes, pixels, strict=True)])
    if (slopes < 0).any():  # a flip is no wrong step
        return
    forms += [("shift", base.on_each_axis("stretch", slopes.round(digits).tolist())) for digits in range(2, 6)]
    ranges = [
        (
            field,
            recipe,
            np.array([_feasible(axis, field, taken) for axis, taken in zip(recipe.axes, pixels, strict=True)]),
        )
        for field, recipe in forms
    ]
    for field, recipe, bounds in ranges[: 1 + len(alignments)]:  # one number for all axes
        if (least := bounds[:, 0].max()) <= (most := bounds[:, 1].min()):
            yield recipe.on_axes(**{field: _shortest_between(least, most, field)})
    for field, recipe, bounds in ranges:
        if (bounds[:, 0] <= bounds[:, 1]).all():
            yield recipe.on_each_axis(field, [_shortest_between(least, most, field) for least, most in bounds])


def _slope(axis: Axis, pixels: Any) -> float:
    """Of the line through the pixels, as a factor on the step."""
    return np.polyfit(np.arange(axis.n_out), pixels, 1)[0] / axis.step if axis.step and axis.n_out > 1 else 1.0


def _feasible(axis: Axis, field: str, pixels: Any) -> tuple[float, float]:
    """The least and greatest shift, or stretch, under which a nearest filter takes these pixels."""
    rows, neutral = np.arange(axis.n_out), getattr(axis, field)
    plain = axis.coordinates(rows)
    slope = axis._replace(**{field: neutral + 1}).coordinates(rows) - plain
    low = np.where(pixels > 0, pixels - 0.5 - plain, -np.inf)[slope > 0] / slope[slope > 0]
    high = np.where(pixels < axis.n_in - 1, pixels + 0.5 - plain, np.inf)[slope > 0] / slope[slope > 0]
    return neutral + low.max(initial=-_FURTHEST) - _HAIR, neutral + high.min(initial=_FURTHEST) + _HAIR


def _shortest_between(least: float, most: float, field: str) -> float:
    middle = float(least + most) / 2
    options = Axis._field_defaults[field], *(round(middle, digits) for digits in range(12)), middle
    return next(value for value in options if least <= value <= most)


def _least_squares(residual: Callable[[np.ndarray], np.ndarray], numbers: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Gauss-Newton along the rows of `basis`."""
    now = residual(numbers)
    for _ in range(_MOST_STEPS):
        slopes = np.stack([(residual(numbers + _SLOPE_STEP * row) - now) / _SLOPE_STEP for row in basis], axis=1)
        if not np.isfinite(slopes).all():
            break
        moved = numbers - np.linalg.lstsq(slopes, now, rcond=1e-7)[0].clip(-0.5, 0.5) @ basis
        after = residual(moved)
        if not rms(after) < rms(now):
            break
        numbers, is_settled, now = moved, rms(after) > _SETTLED * rms(now), after
        if is_settled:
            break
    return numbers


def shortest(value: float, spread: float) -> float:
    """The shortest decimal that a measurement with this standard error cannot tell from the value."""
    slack = min(max(_DOUBT * spread, 1e-14 * abs(value)), 0.1 * max(abs(value), 0.02)) if spread else 0
    return float(next((r for d in range(18) if abs((r := round(value, d)) - value) <= slack), value)) + 0.0


def gains(trial: Trial, recipe: Recipe) -> list[Gain]:
    """The simplest factors and offsets that take the recipe's result to the output: as short decimals, then in full."""
    problem, output = trial.problem.under(recipe), trial.output
    stride = max(1, math.prod(output.shape[2:]) // _GAIN_SAMPLE) | 1
    x, y = (np.moveaxis(a, 1, 0).reshape(output.shape[1], -1)[:, ::stride] for a in (problem.resized, output))
    y = y.astype(np.float64)
    free = np.isfinite(x) & np.isfinite(y)
    inner = unsaturated(y, free, axis=1)
    if (inner != free).any(axis=1).all():
        free = inner
    elif output.dtype.kind in "iu":
        free &= (y > np.iinfo(output.dtype).min) & (y < np.iinfo(output.dtype).max)
    x, y = np.where(free, x, 0), np.where(free, y, 0)
    models = [(factor, offset) for factor in ("none", "one", "each") for offset in ("none", "one", "each")][1:]
    models.sort(key=lambda model: (model.count("each"), model.count("one")))
    fits = [_regress(x, y, free, *model) for model in models]
    # Further numbers always gain a little, and rounding is not quite random. So the bound decides among the close ones.
    least = min((error for error, _, _ in fits if not math.isnan(error)), default=0)  # a flat channel has no own factor
    allowed = _AS_CLOSE**2 * least + (64 * U64) ** 2 * np.sum(y**2)
    close = [(factors, offsets) for error, factors, offsets in fits if error <= allowed][:3]
    found = []
    for factors, offsets in close:
        if (np.abs(factors[0]) > 2 * _DOUBT * factors[1]).all():  # a channel that owes nothing to the input has no gain
            found.append(
                Gain(
                    *(
                        tuple(map(shortest, values, doubts + problem.arithmetic.compute * np.abs(values)))
                        for values, doubts in (factors, offsets)
                    )
                )
            )
            found.append(Gain(tuple(factors[0].tolist()), tuple(offsets[0].tolist())))
    return [gain for gain in dict.fromkeys(found) if set(gain.factors) != {1} or set(gain.offsets) != {0}]


def _regress(
    x: np.ndarray, y: np.ndarray, free: np.ndarray, factor: str, offset: str
) -> tuple[float, np.ndarray, np.ndarray]:
    """Each of factor and offset is "none", "one" or "each". Gives the squared error, and each's values over doubts."""

    def total(values: np.ndarray, kind: str) -> np.ndarray:
        return values.sum(axis=1 if kind == "each" else None, keepdims=True)

    count = np.maximum(total(free, offset), 1)
    centred_x, centred_y = x, y
    if offset != "none":
        centred_x, centred_y = (free * (values - total(values, offset) / count) for values in (x, y))
    spread = total(centred_x**2, factor)
    factors = np.ones((1, 1)) if factor == "none" else total(centred_x * centred_y, factor) / spread
    offsets = np.zeros((1, 1)) if offset == "none" else total(y - factors * x, offset) / count
    error = float(np.sum(free * (y - factors * x - offsets) ** 2))
    repeats = max(1, free.sum() / len(np.unique(x)))  # equal values round alike, and are no further evidence
    deviation = np.sqrt(error / max(1, free.sum()) * repeats)
    factor_doubt = np.zeros((1, 1)) if factor == "none" else deviation / np.sqrt(spread)
    offset_doubt = deviation / np.sqrt(count) + np.abs(total(x, offset) / count) * factor_doubt.max()
    offset_doubt = offset_doubt if offset != "none" else np.zeros((1, 1))
    return error, np.array([factors.ravel(), factor_doubt.ravel()]), np.array([offsets.ravel(), offset_doubt.ravel()])
