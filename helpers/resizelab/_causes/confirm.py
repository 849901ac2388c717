"""Complete some axes with what is done to the values, and test that on the user's output and on fresh noise."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._referee.arrays import rms
from .._referee.bound import U32
from .._referee.problem import Trial, blends
from .._referee.recipe import Recipe
from . import rounding, values
from .coarse import COARSE_WEIGHTS
from .effects import with_effects
from .fit import Fit
from .free_weights import NEAR
from .lines import Lines
from .nudges import with_normalised_grid
from .read import free_numbers
from .sample import Sample, even_rows, telling_rows
from .subject import Subject

_FINER = 0.99  # of the plain error: below this, coarse weights are checked
_A_FEW = 0.01  # of the values, that a way of rounding misses by chance
_VALUES_PER_NUMBER = 3  # distinct ones, that bear out each fitted number where there is no second run


def complete(own: Trial, fitted_on: Trial, recipe: Recipe) -> tuple[Recipe, list[Sample]]:
    """The recipe with its mixes, effects and likeliest gain, and samples of the trials: `fitted_on` first."""
    samples = [Sample(fitted_on, recipe, even_rows(fitted_on.output.shape))]
    recipe = values.with_mixes(samples[0], recipe, len(own.output))
    recipe = values.with_fill(fitted_on, recipe._replace(gain=_gains(samples[0], recipe)[0]))
    if fitted_on is own or not _is_far(samples[0], recipe):
        samples[fitted_on is not own :] = [Sample(own, recipe, telling_rows(own, recipe))]
    recipe = with_effects(samples, own, recipe)
    if recipe.mixes_last:
        recipe = values.with_mixes(samples[0], recipe._replace(items=None, channels=None), len(own.output))
    return values.with_fill(fitted_on, recipe._replace(gain=_gains(samples[0], recipe)[0])), samples


def confirm(subject: Subject, noise: Trial | None, recipe: Recipe, measured: Sequence[Lines] = ()) -> Fit | None:
    """The fit with these axes that gives every value of the user's output and of a second input, if one does."""
    own, fitted_on = subject.own, noise or subject.own
    recipe, samples = complete(own, fitted_on, recipe)
    for option, parts in _with_coarse_weights(recipe, samples, [fitted_on, own]):
        for fit in _ways_to_round(option, parts[0], measured):
            fit = fit._replace(recipe=values.with_fill(fitted_on, fit.recipe))
            if any(part.rules_out(fit) for part in parts) or not all(map(fit.gives, filter(None, (noise, own)))):
                continue
            is_narrower = fit.arithmetic.any_step and fit.arithmetic.whole == own.problem.arithmetic.whole
            if is_narrower and not rounding.shows_narrower(subject, fitted_on, fit):
                continue
            if _predicts(subject, fit) if noise else _is_borne_out(own, fit):
                return fit
    can_saturate = recipe.overshoots and own.problem.data.dtype == np.uint8 and not recipe.pads
    if blends(recipe.channels) and can_saturate and not recipe.mixes_last:
        return confirm(subject, noise, Recipe(recipe.axes, recipe.transposed, mixes_last=True), measured)
    return None


def _gains(part: Sample, recipe: Recipe) -> list:
    """Values beyond the input's range are left out, as an effect may act on them."""
    x, (low, high, _) = part.simulate(recipe), part.problem.extremes
    counted = part.problem.transpose or (x >= low) & (x <= high)
    return values.gains(x, part.seen, part.problem.arithmetic.compute, counted)


def _is_far(part: Sample, recipe: Recipe) -> bool:
    """Whether the typical error is more than any rounding."""
    limit = NEAR * np.ptp(np.nan_to_num(part.seen)) + part.problem.arithmetic.whole
    return bool(np.median(np.abs(part.leftover(recipe))) > limit)


def _with_coarse_weights(
    recipe: Recipe, samples: list[Sample], trials: list[Trial]
) -> Iterator[tuple[Recipe, list[Sample]]]:
    """The recipe as it is, and then with the coarse weights that bring it nearest."""
    yield recipe, samples
    errors = samples[0].leftover(recipe)
    is_plain = all(axis.filter.widens and not (axis.coarse or axis.weights) for axis in recipe.axes)
    if not is_plain or not 0 < np.abs(errors).max() < 8 * NEAR * np.ptp(np.nan_to_num(samples[0].seen)):
        return
    options = [recipe.on_axes(coarse=way) for way in COARSE_WEIGHTS]
    spreads = {option: Sample(trials[0], option, samples[0].rows).leftover(option).std() for option in options}
    for option in sorted(options, key=spreads.__getitem__)[:2]:
        if spreads[option] < _FINER * errors.std():
            yield option, [Sample(trial, option, part.rows) for trial, part in zip(trials, samples, strict=False)]


def _ways_to_round(recipe: Recipe, part: Sample, measured: Sequence[Lines]) -> Iterator[Fit]:
    """The recipe under each gain and arithmetic that the sample suggests, the strictest first."""
    own = part.problem.arithmetic
    if _is_far(part, recipe):
        return
    plain = recipe._replace(gain=None)
    options = dict.fromkeys([plain, *(_if_it_matters(part, plain._replace(gain=g)) for g in _gains(part, recipe))])
    yield from _with_bias(part, [Fit(option, own) for option in options])
    if measured and all(axis.filter.widens for axis in recipe.axes) and not part.rules_out(Fit(plain, own)):
        axes = tuple(filter(None, map(with_normalised_grid, measured, recipe.axes)))
        if len(axes) == len(measured):
            yield Fit(plain._replace(axes=axes), own, normalised=True)
    for option in options:
        fits = rounding.on_levels(part, option)
        yield from _with_bias(part, [fit._replace(recipe=_if_it_matters(part, fit.recipe)) for fit in fits])
    yield from (Fit(option, arithmetic) for option in options for arithmetic in rounding.narrower(own))


def _if_it_matters(part: Sample, recipe: Recipe) -> Recipe:
    """Without a gain so faint that it is the rounding of a weight or a mix, or the bias of an honest kernel."""
    x, own = part.simulate(recipe), part.problem.arithmetic
    matters = rms(recipe.gained(x) - x) > max((2 * U32 + own.storage) * rms(x), 0.6 * own.whole)
    return recipe if matters else recipe._replace(gain=None)


def _with_bias(part: Sample, fits: list[Fit]) -> Iterator[Fit]:
    """Each fit with the bias that it shows. A gain has free numbers, so it comes first only if it is much closer."""
    fits = [fit for fit in fits if not part.rules_out(fit._replace(bias="down"))]
    ways = [rounding.read_way(part, fit.recipe, fit.arithmetic) for fit in fits]
    for fit, way in sorted(
        zip(fits, ways, strict=True), key=lambda pair: pair[1].distance >= ways[0].distance / 2 - _A_FEW
    ):
        # Where the gain comes before the rounding, an offset and a bias cannot be told apart.
        has_offset = fit.recipe.gain and any(fit.recipe.gain.offsets) and not fit.arithmetic.any_step
        yield fit if has_offset else fit._replace(bias=way.bias, first_pass=way.first_pass)


def _predicts(subject: Subject, fit: Fit) -> bool:
    """The first noise is fresh only if nothing was fitted on it. A dim input shows a gain that follows the image."""
    recipe = fit.recipe
    if fit == Fit(Recipe(recipe.axes, recipe.transposed), subject.own.problem.arithmetic, normalised=fit.normalised):
        return True
    return fit.gives(subject.on_noise(2, 1 / 2 if recipe.gain else 1))


def _is_borne_out(own: Trial, fit: Fit) -> bool:
    """With no second run, a few values can be fitted by anything."""
    recipe = fit.recipe
    count = sum(len(free_numbers(axis)) + 2 * bool(axis.window) for axis in recipe.axes)
    count += sum(axis.n_out for axis in recipe.axes if fit.normalised and axis.nudges and axis.nudges.values.any())
    count += sum(map(len, recipe.gain or ())) + sum(len(mix.values) for mix in (recipe.items, recipe.channels) if mix)
    # A mask has few values, but each change between neighbours is evidence too.
    evidence = max(len(np.unique(own.output)) - 2, int(np.count_nonzero(np.diff(own.output))) // 10)
    return not count or evidence >= _VALUES_PER_NUMBER * count
