"""Complete some axes with what is done to the values, and test that on the user's output and on noise."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._recipes.prediction import blends
from .._recipes.recipe import Recipe
from .._referee.arrays import rms
from .._referee.bound import U32
from . import rounding, values
from .coarse import COARSE_WEIGHTS
from .effects import offered, with_effects
from .fit import Fit
from .lines import Lines
from .nudges import is_normalised
from .numbers import free_numbers
from .regression import NEAR
from .sample import Sample, even_rows, telling_rows
from .subject import LEVELS, Subject

_A_FEW = 0.01  # of the values, that a way of rounding misses by chance
_VALUES_PER_NUMBER = 3  # distinct ones, that bear out each fitted number where there is no second run


def confirm(subject: Subject, axes: Recipe, measured: Sequence[Lines] = ()) -> Fit | None:
    """The first fit with these axes that gives every value of every trial. Those with no free number come first."""
    samples = samples_of(subject, axes)
    if plain := plain_fit(subject, axes, samples):
        return plain
    recipe = complete(subject, axes, samples)
    for fit, parts in _fitted(recipe, samples, measured):
        fit = fit._replace(recipe=values.with_fill(subject.trials[0], fit.recipe))
        if any(part.rules_out(fit) for part in parts):
            continue
        if all(map(fit.gives, subject.trials)) and _is_earned(subject, fit):
            return fit
    can_saturate = recipe.overshoots and subject.own.problem.data.dtype == np.uint8 and not recipe.pads
    if blends(recipe.channels) and can_saturate and not recipe.mixes_last:
        return confirm(subject, axes._replace(mixes_last=True), measured)
    return None


def samples_of(subject: Subject, axes: Recipe) -> list[Sample]:
    """One of each trial. Numbers are fitted on the first, and the user's has the rows in which it errs most."""
    own = Sample(subject.own, axes, telling_rows(subject.own, values.with_fill(subject.own, axes)))
    return [Sample(subject.noise, axes, even_rows(subject.noise.output.shape)), own] if subject.noise else [own]


def plain_fit(subject: Subject, axes: Recipe, samples: list[Sample]) -> Fit | None:
    """The axes alone, and then with each effect in turn. In a coarse type, most values must round as the fit's do."""
    if axes.pads or _is_far(samples[0], axes):
        return None
    arithmetic = subject.own.problem.arithmetic
    for effects in [(), *((effect,) for effect in offered(subject.trials, axes))]:
        fit = Fit(axes._replace(effects=effects), arithmetic)
        if not any(part.rules_out(fit) for part in samples):
            way = rounding.read_way(samples[0], fit.recipe, arithmetic)
            if way.is_close and not way.bias and all(map(fit.gives, subject.trials)):
                return fit._replace(first_pass=way.first_pass)
    return None


def complete(subject: Subject, axes: Recipe, samples: list[Sample]) -> Recipe:
    """The axes with their mixes, effects and likeliest gain."""
    first, batch = samples[0], len(subject.own.output)

    def with_gain(recipe: Recipe) -> Recipe:
        return values.with_fill(subject.trials[0], recipe._replace(gain=_gains(first, recipe)[0]))

    recipe = with_gain(values.with_mixes(first, axes, batch))
    recipe = with_effects(samples, offered(subject.trials, recipe), recipe)
    if recipe.mixes_last:  # the effects act first, so the mix is read again on what they leave
        recipe = values.with_mixes(first, recipe._replace(items=None, channels=None), batch)
    return with_gain(recipe)


def _fitted(recipe: Recipe, samples: list[Sample], measured: Sequence[Lines]) -> Iterator[tuple[Fit, list[Sample]]]:
    """Each way to round, for the recipe as it is and then for the coarse weights that bring it nearest."""
    if _is_far(samples[0], recipe):
        return
    yield from ((fit, samples) for fit in _ways_to_round(recipe, samples[0], measured))
    errors = samples[0].leftover(recipe)
    is_named = all(axis.filter.widens and not (axis.coarse or axis.weights) for axis in recipe.axes)
    is_small = 0 < np.abs(errors).max() < 8 * NEAR * np.ptp(np.nan_to_num(samples[0].seen))
    if not (is_named and is_small):
        return
    options = [recipe.on_axes(coarse=way) for way in COARSE_WEIGHTS]
    spreads = {option: samples[0].under(option).leftover(option).std() for option in options}
    for option in sorted(options, key=spreads.__getitem__)[:2]:
        if spreads[option] < (1 - _A_FEW) * errors.std():
            parts = [sample.under(option) for sample in samples]
            yield from ((fit, parts) for fit in _ways_to_round(option, parts[0], measured))


def _ways_to_round(recipe: Recipe, part: Sample, measured: Sequence[Lines]) -> Iterator[Fit]:
    """The recipe under each gain and arithmetic that the sample suggests, the strictest first."""
    own = part.problem.arithmetic
    plain = Fit(recipe._replace(gain=None), own)
    gained = (plain._replace(recipe=recipe._replace(gain=gain)) for gain in _gains(part, plain.recipe))
    options = list(dict.fromkeys([plain, *(_if_gain_matters(part, fit) for fit in gained)]))
    # 1. In the case's own arithmetic.
    yield from _with_bias(part, options)
    # 2. With coordinates that are rounded at the size of the row.
    is_smooth = measured and all(axis.filter.widens for axis in recipe.axes)
    if is_smooth and not part.rules_out(plain) and is_normalised(measured, recipe.axes):
        yield plain._replace(normalised=True)
    # 3. Rounded to whole numbers, or to 8 bits.
    for option in options:
        yield from _with_bias(part, [_if_gain_matters(part, fit) for fit in rounding.on_levels(part, option.recipe)])
    # 4. Through a narrower float type. Beside free weights or levels, so loose a bound would fit anything.
    if not (own.whole or any(axis.weights for axis in recipe.axes)):
        yield from (Fit(option.recipe, arithmetic) for option in options for arithmetic in rounding.narrower(own))


def _gains(part: Sample, recipe: Recipe) -> list:
    """Values beyond the input's range are left out, as an effect may act on them."""
    x = part.simulate(recipe)
    low, high, _ = part.problem.extremes
    counted = np.isfinite(x) if part.problem.transpose else (x >= low) & (x <= high)
    return values.gains(x, part.seen, part.problem.arithmetic.compute, counted)


def _is_far(part: Sample, recipe: Recipe) -> bool:
    """Whether the typical error is more than any rounding."""
    arithmetic = part.problem.arithmetic
    spread = np.ptp(np.nan_to_num(part.seen)) or part.problem.extremes.peak
    limit = NEAR * spread + arithmetic.whole + arithmetic.slack
    return bool(np.median(np.abs(part.leftover(recipe))) > limit)


def _if_gain_matters(part: Sample, fit: Fit) -> Fit:
    """Without a gain so faint that it is the rounding of a weight or a mix, or the bias of an honest kernel."""
    x, arithmetic, gain = part.simulate(fit.recipe), fit.arithmetic, fit.recipe.gain
    faint = max((2 * U32 + arithmetic.storage) * rms(x), 0.6 * arithmetic.whole)
    if gain and np.abs(np.subtract(gain.factors, 1)).max() * rms(x) <= faint:
        gain = gain._replace(factors=(1.0,))
    recipe = fit.recipe._replace(gain=gain)
    return fit._replace(recipe=recipe if rms(recipe.gained(x) - x) > faint else recipe._replace(gain=None))


def _with_bias(part: Sample, fits: list[Fit]) -> Iterator[Fit]:
    """Each fit with the bias that it shows. A gain has free numbers, so it comes first only if it is much closer."""
    fits = [fit for fit in fits if not part.rules_out(fit._replace(bias="down"))]
    ways = {fit: rounding.read_way(part, fit.recipe, fit.arithmetic) for fit in fits}
    much_closer = [fit for fit in fits if ways[fit].distance < ways[fits[0]].distance / 2 - _A_FEW]
    for fit in dict.fromkeys([*much_closer, *fits]):
        # Where the gain comes before the rounding, an offset and a bias cannot be told apart.
        has_offset = fit.recipe.gain and any(fit.recipe.gain.offsets) and not fit.arithmetic.any_step
        yield fit if has_offset else fit._replace(bias=ways[fit].bias, first_pass=ways[fit].first_pass)


def _is_earned(subject: Subject, fit: Fit) -> bool:
    """A looser bound or a free number can fit by chance, so each needs evidence of its own."""
    is_narrower = fit.arithmetic.any_step and not fit.arithmetic.whole
    if is_narrower and not rounding.shows_narrower(subject, fit):
        return False
    if not subject.ask:
        return _has_enough_values(subject, fit)
    if fit.recipe.gain:  # a dim input shows a gain that follows the image
        return fit.gives(subject.on_noise(2, 1 / 2)) and _gives_flat_input(subject, fit)
    return fit.gives(subject.on_noise(2)) if fit.recipe.items or fit.recipe.channels else True


def _gives_flat_input(subject: Subject, fit: Fit) -> bool:
    """Integer code that drops remainders errs by about a constant. On a flat input, it errs otherwise at each level."""
    if subject.own.output.dtype.kind not in "iu":
        return True
    shape = subject.own.problem.data.shape
    flats = subject.trial([np.full(shape, level) for level in subject.levels[LEVELS // 2 :][:4]])
    middle = Sample(flats, fit.recipe, [np.array([n // 2]) for n in flats.output.shape[2:]])
    return bool(np.abs(middle.leftover(fit.recipe)).max() <= (1 if fit.bias else 0.5) + _A_FEW)


def _has_enough_values(subject: Subject, fit: Fit) -> bool:
    """With no second run, a few values can be fitted by anything."""
    recipe, output = fit.recipe, subject.own.output
    count = sum(map(len, recipe.gain or ()))
    count += sum(len(mix.values) for mix in (recipe.items, recipe.channels) if mix)
    for axis in recipe.axes:
        count += len(free_numbers(axis)) + (2 if axis.window else 0)
    # A mask has few values, but each change between neighbours is evidence too.
    evidence = max(len(np.unique(output)) - 2, int(np.count_nonzero(np.diff(output))) // 10)
    return not count or evidence >= _VALUES_PER_NUMBER * count
