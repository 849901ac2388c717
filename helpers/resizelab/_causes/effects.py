"""What is not linear, read from what the linear part leaves over.

Each effect is a class, and a function in OFFERS that says when it is worth a try.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from .._recipes.prediction import Prediction, Trial
from .._recipes.recipe import Effect, Recipe
from .._referee.arrays import finite_or_zero, rms, sample
from .._referee.filters import POOL
from .sample import Sample
from .subject import ALPHA_CHANNELS

# Those with one side come first, so that a limit is named only if some value reached it.
_USUAL_LIMITS = (0, math.inf), (-math.inf, 255), (-math.inf, 1), (0, 255), (0, 1), (-1, 1), (0, 65535)
_FLOAT64_NOISE = 1e-13  # of the data's peak


@dataclass(frozen=True)
class Clamp(Effect):
    limits: tuple[float, float] | None  # None: the least and the greatest value of the input
    first_pass: str = ""  # if it also clamps between passes
    cause = "clamp"

    @property
    def words(self) -> str:  # type: ignore[override]
        limits = "[{:.15g}, {:.15g}]".format(*self.limits) if self.limits else "the range of its input"
        return f"clamps to {limits} " + (f"after the {self.first_pass} pass too" if self.first_pass else "at the end")

    @property
    def code(self) -> str:  # type: ignore[override]
        limits = (
            "{:.15g}, {:.15g}".format(*self.limits).replace("inf", "torch.inf") if self.limits else "x.min(), x.max()"
        )
        return f".clamp({limits})"

    def between(self, y: np.ndarray, problem: Prediction) -> np.ndarray:
        return y.clip(*(self.limits or problem.extremes[:2]), out=y) if self.first_pass else y

    def after(self, y: np.ndarray, problem: Prediction, matrices: Sequence[Any]) -> np.ndarray:
        if self.limits:  # as the input's type holds them
            return y.clip(*np.array(self.limits, np.result_type(problem.data, np.float32)), out=y)
        return _within_range(y, problem.data, problem.calls)


@dataclass(frozen=True)
class ClampEachPlane(Effect):
    cause = "clamp"
    words = "clamps each channel to the range that it has in the input"
    code = ".clamp(*(end[..., None, None] for end in x.flatten(2).aminmax(dim=2)))"

    def after(self, y: np.ndarray, problem: Prediction, matrices: Sequence[Any]) -> np.ndarray:
        return _within_range(y, problem.data, math.prod(y.shape[:2]))


def _within_range(y: np.ndarray, x: np.ndarray, parts: int) -> np.ndarray:
    """Each of so many equal parts of y, clamped to the finite range of that part of x."""
    x = finite_or_zero(x.reshape(parts, -1))
    return y.reshape(parts, -1).clip(x.min(axis=1)[:, None], x.max(axis=1)[:, None]).reshape(y.shape)


def clamps(trials: Sequence[Trial], recipe: Recipe) -> list[Effect]:
    """Only limits that hold the whole input: anything tighter destroys the image, and is no convention."""
    if not recipe.overshoots:
        return []
    problem = trials[-1].problem
    low, high, _ = problem.extremes
    passes = ("", "width", "height") if len(recipe.axes) > 1 else ("",)
    limits: list[Any] = []
    if problem.data.dtype.kind in "iu":
        limits.append((np.iinfo(problem.data.dtype).min, np.iinfo(problem.data.dtype).max))
    if any(axis.weights for axis in recipe.axes):  # any other clamp could only be hiding the doubt of those weights
        return [Clamp(pair, first) for pair in limits for first in passes if first]
    limits = [pair for pair in dict.fromkeys([*limits, *_USUAL_LIMITS]) if pair[0] <= low and high <= pair[1]]
    found: list[Effect] = [Clamp(pair, first) for pair in [*limits, None] for first in passes]
    if trials[-1].output.shape[1] == problem.data.shape[1] > 1:
        found.append(ClampEachPlane())
    least, most = _seen_limits(trials)
    if least <= low and high <= most and not recipe.gain:
        found += [Clamp(pair) for pair in ((least, math.inf), (-math.inf, most), (least, most))]
    return list(dict.fromkeys(found))


def _seen_limits(trials: Sequence[Trial]) -> list[float]:
    """The least and the greatest output, if it is a round number or several values lie on it. Else no limit."""
    values, limits = np.concatenate([sample(trial.output)[0] for trial in trials]), []
    is_fine = not (trials[0].problem.arithmetic.storage or trials[0].problem.arithmetic.whole)  # else all are round
    for end, no_limit in ((values.min(), -math.inf), (values.max(), math.inf)):
        limit = float(str(end.astype(np.result_type(end, np.float32))))  # as typed, if it went through float32
        is_round = is_fine and limit == round(limit, 2)
        limits.append(limit if is_round or np.sum(values == end) > 2 else no_limit)
    return limits


@dataclass(frozen=True)
class Wrap(Effect):
    cause = "overflow"
    words = "lets values beyond the integer range wrap around, where it should saturate"

    def stored(self, expected: np.ndarray, output: np.ndarray) -> np.ndarray:
        period = 2.0 ** (8 * output.dtype.itemsize)
        return expected + period * np.rint((output - expected) / period)


@dataclass(frozen=True)
class WrappedSum(Effect):
    cause = "overflow"
    words = "adds up in the input's integer type, so its sums wrap around"

    def after(self, y: np.ndarray, problem: Prediction, matrices: Sequence[Any]) -> np.ndarray:
        counts = reduce(np.multiply.outer, [np.asarray((matrix != 0).sum(axis=1)) for matrix in matrices])
        least, period = np.iinfo(problem.data.dtype).min, 2.0 ** (8 * problem.data.itemsize)
        return ((np.rint(y * counts) - least) % period + least) / np.maximum(counts, 1)


def overflows(trials: Sequence[Trial], recipe: Recipe) -> list[Effect]:
    problem, output = trials[-1]
    found: list[Effect] = [Wrap()] if output.dtype.kind in "iu" else []
    if recipe.axes[0].filter == POOL and problem.data.dtype.kind in "iu":
        found.append(WrappedSum())
    return found


@dataclass(frozen=True)
class Premultiplied(Effect):
    """The last channel is alpha."""

    opaque: float
    cause = "alpha"
    words = "premultiplies the colours by alpha, and divides by it afterwards"

    def before(self, x: np.ndarray, problem: Prediction) -> np.ndarray:
        return np.concatenate([x[:, :-1] * (x[:, -1:] / np.float64(self.opaque)), x[:, -1:]], axis=1)

    def after(self, y: np.ndarray, problem: Prediction, matrices: Sequence[Any]) -> np.ndarray:
        if clamp := problem.recipe.effect("clamp"):  # it acts before the division too
            y = clamp.after(y, problem, matrices)
        alpha = y[:, -1:]
        y[:, :-1] *= np.divide(self.opaque, alpha, out=np.zeros_like(alpha), where=alpha != 0)
        return y

    def bound(self, x: np.ndarray, problem: Prediction) -> np.ndarray:
        """A colour is a quotient, so a faint alpha enlarges its error, and under no alpha it is anything."""
        plain = Recipe(problem.recipe.axes), problem.arithmetic._replace(any_step=True, slack=0)
        bound, resized = Prediction(self.before(x, problem), *plain).bound.copy(), np.abs(problem.resized)
        room = resized[:, -1:] - bound[:, -1:]
        spread = bound[:, :-1] * self.opaque + bound[:, -1:] * resized[:, :-1]
        quotient = np.divide(spread, room, out=np.full(spread.shape, self.opaque), where=room > 0)
        bound[:, :-1] = quotient + 2 * problem.arithmetic.whole
        return bound


def alphas(trials: Sequence[Trial], recipe: Recipe) -> list[Effect]:
    own = trials[-1]
    low, high, _ = own.problem.extremes
    opaque = 1.0 if high <= 1 and own.problem.data.dtype.kind == "f" else 255.0
    has_alpha = own.output.shape[1] in ALPHA_CHANNELS and low >= 0 and not recipe.pads
    return [Premultiplied(opaque)] if has_alpha else []


# Each gives the effects of one kind that the trials could show. The user's trial is the last.
# Those that are taken act in this order.
OFFERS: tuple[Callable[[Sequence[Trial], Recipe], list[Effect]], ...] = (alphas, clamps, overflows)


def offered(trials: Sequence[Trial], recipe: Recipe) -> list[Effect]:
    return [] if trials[0].problem.transpose else [effect for offer in OFFERS for effect in offer(trials, recipe)]


def with_effects(samples: Sequence[Sample], effects: list[Effect], recipe: Recipe) -> Recipe:
    """The recipe with each effect that clearly brings it nearer to the samples. Its gain is only a guess."""

    def errors(option: Recipe) -> np.ndarray:
        ways = dict.fromkeys([option._replace(gain=None), option])
        parts = ([s.leftover(way) / (s.problem.extremes.peak or 1) for s in samples] for way in ways)
        return min((np.concatenate(part, axis=None) for part in parts), key=rms)

    # Take the best, then try the other kinds on top of it, until no more than a few roundings are left.
    while True:
        now = errors(recipe)
        if np.abs(now).max() <= 8 * samples[0].problem.arithmetic.compute:
            return recipe
        better = {}
        for effect in effects:
            if not recipe.effect(effect.cause):
                option = recipe._replace(effects=tuple(sorted((*recipe.effects, effect), key=effects.index)))
                new = errors(option)
                if _is_better(new, now):
                    better[option] = rms(new)
        if not better:
            return recipe
        # Of those that are as good as the best, the first listed is the likeliest.
        as_good = 1.001 * min(better.values()) + _FLOAT64_NOISE
        recipe = next(option for option in better if better[option] <= as_good)


def _is_better(new: np.ndarray, old: np.ndarray) -> bool:
    """An effect must at least halve the squared errors that it changes."""
    changed = np.abs(new - old) > 2 * rms(new) + _FLOAT64_NOISE
    return bool(changed.any() and np.sum(new[changed] ** 2) < np.sum(old[changed] ** 2) / 2)
