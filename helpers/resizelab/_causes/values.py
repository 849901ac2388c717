"""What is linear but not spatial: a mix of batch items or channels, a gain, and the fill of a pad."""

import itertools

import numpy as np

from .._recipes.prediction import Trial
from .._recipes.recipe import Gain, Recipe
from .._recipes.resampling import Measured
from .._referee import reference
from .._referee.arrays import finite_or_zero, rms
from .._referee.bound import U32, U64
from .regression import DOUBT, Regression, regress, shortest, unsaturated
from .sample import Sample

_AS_CLOSE = 1.5  # times the error of the form with the most numbers
_MOST_PLANES = 16  # that each get numbers of their own
_MOST_VALUES = 20_000
_MOST_FORMS = 3
_ROUNDINGS = 32  # by which rounded coordinates can move a fitted factor, as whole rows err alike
_HONEST_BIAS = 0.05  # levels: a typical mean error of a kernel that rounds to whole numbers
_PLAIN_SUMS = 0.2, 5  # a blend whose weights add up to something outside these also holds a gain


def with_mixes(sample: Sample, recipe: Recipe, batch: int) -> Recipe:
    """The recipe with any exchange or blend of the channels, and of the items in a batch of this size."""
    if batch > 1:
        x, y = (
            values.mean(axis=1).reshape(len(values) // batch, batch, -1)
            for values in (sample.simulate(recipe), sample.seen)
        )
        recipe = recipe._replace(items=_mix(x, y))
    return recipe._replace(channels=_mix(sample.simulate(recipe), sample.seen))


def _mix(x: np.ndarray, y: np.ndarray) -> Measured | None:
    """The matrix that takes axis 1 of x to that of y, up to a gain for each plane. None if each keeps to its own."""
    x, y = (finite_or_zero(np.moveaxis(a, 1, 0).reshape(a.shape[1], -1)) for a in (x, y))
    offsets = y.mean(axis=1)[:, None] - x.mean(axis=1)
    x, y = x - x.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
    correlation = np.nan_to_num(y @ x.T / np.outer(np.linalg.norm(y, axis=1), np.linalg.norm(x, axis=1)))
    # What one plane alone leaves of each. Where they do equally well, its own wins.
    errors = y.std(axis=1)[:, None] * np.sqrt((1 - correlation**2).clip(0)) + 1e-6 * rms(y) * (
        2 - np.eye(len(y), len(x))
    )
    blends = [regress(x.T, plane) for plane in y] if 1 < len(x) <= min(_MOST_PLANES, x.shape[1] / 8) else []
    picked = rms(errors.min(axis=1))
    least = min(picked, rms(np.array([blend.error for blend in blends])) + 2e-6 * rms(y)) if blends else picked
    # Where planes differ by little but an offset, an exchange that needs no offset comes first.
    unshifted = np.hypot(errors, offsets)
    if rms(unshifted.min(axis=1)) <= _AS_CLOSE * least:
        errors = unshifted
    if len(x) == len(y) and rms(errors.diagonal()) <= _AS_CLOSE * least:
        return None
    if picked <= _AS_CLOSE * least:
        return Measured(np.eye(len(x))[errors.argmin(axis=1)])
    # Saturated values would make the weights too small. The rest have other means, so an offset is fitted too.
    features = np.c_[x.T, np.ones(x.shape[1])]
    blends = [regress(features[counted := unsaturated(plane)], plane[counted]) for plane in y]
    numbers, doubts = np.array([blend[:2] for blend in blends])[..., :-1].swapaxes(0, 1)
    totals = np.abs(numbers).sum(axis=1, keepdims=True)
    gain = np.where((totals == 0) | (totals > _PLAIN_SUMS[0]) & (totals < _PLAIN_SUMS[1]), 1, totals)
    return Measured(shortest(numbers / gain, DOUBT * (doubts / gain + U32)))


def gains(x: np.ndarray, y: np.ndarray, unit: float, counted: np.ndarray | bool = True) -> list[Gain | None]:
    """The simplest factors and offsets that take x to y, each rounded and then in full. None is no gain.

    Both are N, C, ... arrays, and `unit` is the roundoff of y.
    """
    counted = counted & np.stack([unsaturated(plane) for plane in np.moveaxis(y, 1, 0)], axis=1)
    channels = np.broadcast_to(np.arange(y.shape[1]).reshape(-1, *[1] * (y.ndim - 2)), y.shape)
    # Equal values round alike, so they are no further evidence.
    _, distinct = np.unique((x + np.pi * channels + 1j * y)[counted][:_MOST_VALUES], return_index=True)
    if len(distinct) < 2:
        return [None]
    count, (x, y, channels) = y.shape[1], (values[counted][distinct] for values in (x, y, channels))
    # A factor or an offset is absent, shared by the channels, or each one's own.
    groups = [
        np.zeros((len(x), 0)),
        np.ones((len(x), 1)),
        *([np.eye(count)[channels]] if 1 < count <= _MOST_PLANES else []),
    ]
    forms = sorted(itertools.product(groups, repeat=2), key=lambda form: form[0].shape[1] + form[1].shape[1])
    bias = unit * rms(y) if (y % 1).any() else _HONEST_BIAS
    fits = [regress(np.hstack([x[:, None] * f, o]), y if f.size else y - x, bias) for f, o in forms]
    allowed = _AS_CLOSE * fits[-1].error + 64 * U64 * rms(y)
    found: list[Gain | None] = []
    for (factors, _), fit in [pair for pair in zip(forms, fits, strict=True) if pair[1].error <= allowed][:_MOST_FORMS]:
        split = factors.shape[1]
        if (np.abs(fit.numbers[:split]) > 2 * DOUBT * fit.doubts[:split]).all():  # else it owes nothing to the input
            for numbers in (
                _roundest(fit, split, unit),
                shortest(fit.numbers, np.abs(fit.numbers) * unit / 2).tolist(),
            ):
                gain = Gain(tuple(numbers[:split]) or (1.0,), tuple(numbers[split:]) or (0.0,))
                found.append(gain if set(gain.factors) != {1} or set(gain.offsets) != {0} else None)
    return list(dict.fromkeys(found)) or [None]


def _roundest(fit: Regression, factors: int, unit: float) -> list[float]:
    """Each number as the shortest decimal that cannot be told from it. For a factor, that may be a divisor: 1/255."""
    slack = DOUBT * fit.doubts + _ROUNDINGS * unit * np.abs(fit.numbers)
    numbers = list(map(float, map(shortest, fit.numbers, slack)))
    for k in range(factors):
        divisor = float(shortest(1 / fit.numbers[k], slack[k] / fit.numbers[k] ** 2))
        if abs(divisor) > 1 and len(f"{divisor:.15g}") < len(f"{abs(numbers[k]):.15g}".lstrip("0.")) + 1:
            numbers[k] = 1 / divisor
    return numbers


def with_fill(trial: Trial, recipe: Recipe) -> Recipe:
    """The recipe with the roundest fill for its pad, from the output that is made of nothing else."""
    if not recipe.pads:
        return recipe
    if trial.problem.transpose:
        return recipe._replace(fill=())
    shares = [reference.matrix(axis)[:, [-1]].toarray()[:, 0] * axis.pads for axis in recipe.axes]
    corner = [int(np.abs(share - 1).argmin()) for share in shares]
    factors, offsets = (np.array(numbers) for numbers in recipe.gain or Gain())
    fill = (trial.output[0].T[tuple(corner[::-1])] - offsets) / factors
    arithmetic = trial.problem.arithmetic
    rounding = 2 * max(arithmetic.compute, arithmetic.storage / 2) * (np.abs(fill) + np.abs(offsets / factors))
    lost = arithmetic.slack + (arithmetic.whole if recipe.gain and trial.output.dtype.kind in "iu" else 0)
    fill = shortest(fill, rounding + lost / np.abs(factors))
    return recipe._replace(fill=tuple(fill.tolist()) if np.ptp(fill) else (float(fill[0]),))
