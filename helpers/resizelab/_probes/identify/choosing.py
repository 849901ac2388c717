"""Of all the recipes that fit a pair, the best, and those that the input cannot tell from it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._math import fitting, nudges, reference, suspects
from ..._math.arrays import rms, sample
from ..._math.borders import BORDERS
from ..._math.experiments import Experiments
from ..._math.fit import Fit
from ..._math.patch import Patch
from ..._math.problem import Trial
from ..._math.recipe import Clamp, Gain, Recipe
from ..._math.rounding import Roundings
from ..._math.search import Search

_MOST_CONFIRMED = 4  # suspects for which everything around the grid and filter is searched
_MOST_TRIED = 14  # suspects that are tried in the place of one that fits
_MOST_MEASURED, _CLOSEST_DENSITY = 40, 8  # suspects, and the density of their patch, when none fits
_RIVAL = 3  # times the best score
_DECISIVE = 25  # variances by which one sum of squares must pass another: five standard errors


class Choice(NamedTuple):
    found: bool
    fit: Fit  # or the closest, if none was found
    others: list[Fit]
    first_pass: str  # "width" or "height", if it rounds to levels between its passes


def choose(experiments: Experiments) -> Choice:
    with np.errstate(all="ignore"):
        search = Search(experiments)
        recipes = [recipe for level in suspects.geometries(search.definition.recipe) for recipe in level]
        ranked = search.ranked(recipes)
        best_score = search.scores[ranked[0]] if ranked else 0
        close = [recipe for recipe in ranked if search.scores[recipe] <= _RIVAL * best_score + search.noise_floor]
        first = next(filter(None, map(search.confirm, _distinct(close)[:_MOST_CONFIRMED])), None)
        first = first or next(iter(search.beyond_fixed()), None)
        if not first:
            closest = _closest(search)
            first = search.confirm(closest.recipe._replace(gain=None))  # the quick scores can pass over the true one
            if not first:
                return Choice(False, closest, [], "")
        fits = [first, *filter(search.passes, _rivals(search, first, _distinct(close)))]
        best, *_ = _undecided(search.trial, fits)
        bordered = [best._replace(recipe=best.recipe.on_axes(border=border)) for border in BORDERS]
        best, *others = _undecided(search.trial, [best, *fits, *filter(search.passes, bordered)])
        best = _sharpened(search, best)
        first_pass = Roundings(search.patch, best.recipe, best.arithmetic).first_pass if best.arithmetic.whole else ""
        return Choice(True, _saturating(search, best, first_pass), others, first_pass)


def _rivals(search: Search, fit: Fit, recipes: list[Recipe]) -> Iterator[Fit]:
    """The fit with each other grid and filter in its place, unless the patch shows that one to be further."""
    own, has_gain = fit.recipe.axes[0], fit.recipe.gain is not None
    errors = search.patch.residual(fit.recipe, has_gain)
    for recipe in recipes if not own.crop else ():
        if own.filter.widens and recipe.axes[0].filter.widens:
            recipe = recipe.on_axes(border=own.border)
        recipe = fit.recipe._replace(axes=recipe.axes, transposed=recipe.transposed)
        if not _is_clearly_further(fit, search.patch.residual(recipe, has_gain), errors):
            yield fit._replace(recipe=nudges.with_ties(search.trial, recipe))


def _is_clearly_further(fit: Fit, error: np.ndarray, nearest: np.ndarray) -> bool:
    error, nearest = error - error.mean(), nearest - nearest.mean()  # a kernel's own bias says nothing of its weights
    is_coarse = fit.arithmetic.whole or fit.arithmetic.storage or fit.arithmetic.slack
    apart, worse = np.sum((error - nearest) ** 2), np.sum(error**2) - np.sum(nearest**2)
    return bool(is_coarse and worse > 0.5 * apart and apart > _DECISIVE * rms(nearest) ** 2)


def _distinct(recipes: list[Recipe]) -> list[Recipe]:
    """The first of each set of recipes that have the very same weights."""
    kept: list[Recipe] = []
    for recipe in recipes:
        if len(kept) < _MOST_TRIED and not any(_same_weights(recipe, other) for other in kept):
            kept.append(recipe)
    return kept


def _same_weights(a: Recipe, b: Recipe) -> bool:
    if a.transposed != b.transposed:
        return False
    matrices = ((reference.matrix(p), reference.matrix(q)) for p, q in zip(a.axes, b.axes, strict=True))
    return all(abs(p - q).max() < 1e-9 for p, q in matrices)


def _undecided(trial: Trial, fits: list[Fit]) -> list[Fit]:
    """Those that are not clearly further from the output than the nearest, in the order given.

    The bound is a worst case, so in 8 bits a wrong border can pass it and still be clearly further.
    """
    recipes = _distinct([fit.recipe for fit in fits])
    fits = [next(fit for fit in fits if fit.recipe == recipe) for recipe in recipes]
    problems = (trial.problem.under(fit.recipe) for fit in fits)
    errors = [np.nan_to_num(sample(problem.error(trial.output))[0]) for problem in problems]
    nearest = min(errors, key=np.std)
    return [fit for fit, error in zip(fits, errors, strict=True) if not _is_clearly_further(fit, error, nearest)]


def _sharpened(search: Search, fit: Fit) -> Fit:
    """If the values were whole before their gain, the spacing of the output's own levels gives that gain exactly."""
    gain, output = fit.recipe.gain, search.trial.output
    if not gain or output.dtype.kind != "f" or fit.arithmetic.whole != 0.5:
        return fit
    lines = []
    for channel, (factor, offset) in enumerate(_each(gain, output)):
        values = np.unique(sample(output[:, channel])[0]).astype(np.float64)
        levels = np.rint((values - offset) / factor)
        if len(values) > 2:
            lines.append(np.polyfit(levels, values, 1))
        elif len(gain.factors) + len(gain.offsets) > 2:  # a flat channel keeps its own gain, or else takes the rest's
            lines.append(np.array([factor, offset]))
    if not lines:
        return fit
    factors, offsets = np.array(lines).T
    offsets = np.where(np.abs(offsets) < 0.01 * np.abs(factors), 0, offsets)
    sharp = Gain(
        *(tuple(v.tolist()) if np.ptp(v) > 1e-5 * np.abs(v).max() else (float(v.mean()),) for v in (factors, offsets))
    )
    sharper = fit._replace(recipe=fit.recipe._replace(gain=sharp))
    return sharper if search.passes(sharper) else fit


def _each(gain: Gain, output: np.ndarray) -> list[tuple[float, float]]:
    factors, offsets = (np.broadcast_to(numbers, output.shape[1]) for numbers in gain)
    return list(zip(factors, offsets, strict=True))


def _saturating(search: Search, fit: Fit, first_pass: str) -> Fit:
    """Whatever held 8 bits had to saturate there, even if this picture never made it."""
    is_8_bit = search.definition.data.dtype == np.uint8 and fit.arithmetic.whole == 0.5
    if not (is_8_bit and fit.recipe.axes[0].filter.overshoots) or fit.recipe.overflow:
        return fit
    between = first_pass or (fit.recipe.clamp.between if fit.recipe.clamp else "")
    clamped = fit._replace(recipe=fit.recipe._replace(clamp=Clamp((0, 255), between)))
    return clamped if search.passes(clamped) else fit


def _closest(search: Search) -> Fit:
    """Whatever kept every recipe from fitting also blurs their scores, so many are measured again, on more pixels."""
    patch = Patch(search.own, density=_CLOSEST_DENSITY)
    likely = sorted(search.scores, key=search.scores.__getitem__)[:_MOST_MEASURED]
    recipe = min(likely, key=lambda recipe: rms(patch.residual(recipe, free_gain=True, within=patch.usable)))
    recipe = search.trimmed(recipe)._replace(clamp=None, overflow="")
    gains = fitting.gains(search.own, recipe) if search.gain_helps(recipe) else []
    return Fit(recipe._replace(gain=gains[0] if gains else None), search.definition.arithmetic)
