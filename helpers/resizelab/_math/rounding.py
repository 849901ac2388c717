"""Evidence of how an output was rounded. A looser bound explains anything, so it has to be earned by an experiment."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .arrays import rms, sample, to_bits
from .bound import U16, U32, UB16, Arithmetic
from .experiments import Experiments
from .patch import Patch
from .problem import Problem, Rounding, Trial
from .recipe import Recipe

_ORDERS = ("width", "height")
_HAIR = 1e-9  # of a level: float64's own error must not carry a whole number over to the next
_HONEST: list[Rounding] = [np.rint, lambda v: np.floor(v + 0.5 + _HAIR)]
_BIASED: dict[str, Rounding] = {
    "down": lambda v: np.floor(v + _HAIR),
    "up": lambda v: np.ceil(v - _HAIR),
    "toward zero": lambda v: np.trunc(v + np.sign(v) * _HAIR),
}
_LEANING = 0.25  # of a level: halfway between the mean errors of honest rounding and of truncation
_LEAST_WITNESSES = 4  # values that no honest order of rounding gives
_CLOSE_IN_LEVELS, _CLOSE_IN_BITS = 0.25, 0.05  # the share of values that a way of rounding may miss
_WIDESPREAD = 0.01
_LEVELS = 255
_OVERSHOOTING = 2  # times as many levels, if it does not saturate
_LEAST_DISTINCT = 6  # values that must sit on the levels; each does so by chance about once in 15
_OFF_LEVEL = 0.03  # of a level


class Levels(NamedTuple):
    """The values that a coarse type holds: multiples of `step`, or floats of so many `bits`."""

    step: float = 0.0
    bits: int = 0

    @classmethod
    def of(cls, arithmetic: Arithmetic) -> "Levels | None":
        if arithmetic.whole:
            return cls(step=2 * arithmetic.whole)
        return cls(bits=round(-math.log2(arithmetic.storage))) if arithmetic.storage else None

    def spacing(self, values: np.ndarray) -> np.ndarray | float:
        return self.step or np.ldexp(1.0, np.frexp(values)[1] - self.bits)

    def rounder(self, rule: Rounding | None) -> Rounding | None:
        return rule and (lambda values: rule(values / (spacing := self.spacing(values))) * spacing)


def looks_biased(trial: Trial) -> bool:
    """Whether errors within the bound lean one way, and no honest rounding gives them. It is a reason to ask again."""
    problem, output = trial
    if not _leans(problem, output):
        return False
    tried = Roundings(Patch(trial, [problem.worst(output)]), problem.recipe, problem.arithmetic)
    return tried.honest > 0 and (tried.biased <= tried.honest or tried.honest > _LEANING * tried.patch.seen.size)


def _leans(problem: Problem, output: np.ndarray) -> bool:
    levels = Levels.of(problem.arithmetic)
    if not levels or problem.transpose or problem.recipe.axes[0].filter.copies:
        return False
    got, want = sample(output, problem.expected)
    want = problem.stored(want, got)
    error = (got - want) / levels.spacing(want)
    inexact = np.isfinite(error) & (np.abs(error) > 1e-6)
    if not (np.abs(error[inexact]) > 0.5).any():
        return False
    return bool(max(abs(error[inexact].mean()), abs((error * np.sign(want))[inexact].mean())) > _LEANING)


class Roundings:
    """How near each way of rounding comes to a patch of output.

    The mean error alone cannot tell truncation: honest kernels have a bias too, as halves go up in both passes.
    """

    def __init__(self, patch: Patch, recipe: Recipe, arithmetic: Arithmetic) -> None:
        levels = Levels.of(arithmetic)
        assert levels
        self.patch, self.recipe, self.levels = patch, recipe, levels
        self.inputs_too = arithmetic.any_step
        once = min(self._distance(rule, None) for rule in _HONEST)
        twice = {order: min(self._distance(rule, rule, orders=[order]) for rule in _HONEST) for order in _ORDERS}
        self.honest = min(once, *twice.values())
        # The pass after which it rounds too, if it does.
        order = recipe.clamp and recipe.clamp.between or min(twice, key=twice.__getitem__)
        self.first_pass = order if self.honest < 0.5 * once else ""

    @cached_property
    def _by_direction(self) -> dict[str, float]:
        distances = {}
        for direction, rule in _BIASED.items():
            stages = (rule, None), (rule, rule), (rule, _HONEST[1]), (_HONEST[1], rule)
            distances[direction] = min(self._distance(last, between, rule) for last, between in stages)
        return distances

    @property
    def direction(self) -> str:
        return min(self._by_direction, key=self._by_direction.__getitem__)

    @property
    def biased(self) -> float:
        return self._by_direction[self.direction]

    @property
    def is_biased(self) -> bool:
        # In a half type, a stored weight can lean a few rows one way too, so the match has to be closer.
        is_close = self.biased <= (_CLOSE_IN_LEVELS if self.levels.step else _CLOSE_IN_BITS) * self.patch.seen.size
        return is_close and self.honest >= _LEAST_WITNESSES and self.biased < 0.5 * self.honest

    def _distance(
        self, last: Rounding, between: Rounding | None, first: Rounding = np.rint, orders: Sequence[str] = _ORDERS
    ) -> float:
        """The sum of squared errors, in levels, under the better order of the passes."""
        patch, recipe, levels = self.patch, self.recipe, self.levels
        befores = [None, levels.rounder(first)] if self.inputs_too else [None]
        found = []
        for before, order in itertools.product(befores, orders if between else ("",)):
            values = patch.simulate(recipe, before, levels.rounder(between), order)
            finish = levels.rounder(last)
            assert finish
            if patch.output.dtype.kind in "iu" or not levels.step:  # a gain then comes before the last rounding
                values, unit = finish(patch.with_gain(values, recipe)), 1.0
            else:
                values = patch.with_gain(finish(values), recipe)
                unit = np.abs(recipe.gain.factors).mean() if recipe.gain else 1.0
            error = (patch.seen - patch.problem.stored(values, patch.output, recipe.overflow)) / unit
            error = (error / levels.spacing(np.maximum(np.abs(values), np.abs(patch.seen))))[patch.counted(recipe)]
            found.append(float(np.sum(np.minimum(error**2, 4))))
        return min(found)


def truncating(arithmetic: Arithmetic) -> Arithmetic:
    """Each rounding can then be a whole level off, and not only half."""
    if arithmetic.whole:
        return arithmetic._replace(whole=2 * arithmetic.whole)
    return arithmetic._replace(storage=2 * arithmetic.storage)


def on_levels(trials: Sequence[Trial], recipe: Recipe, patch: Patch) -> Arithmetic | None:
    """The arithmetic of 8 bits at some scale, or of whole numbers, if the outputs all sit on such levels."""
    own, (low, high, _) = trials[0].problem.arithmetic, trials[0].problem.extremes
    if own.whole:
        return None
    factor = abs(recipe.gain.factors[0]) if recipe.gain else 1.0
    values = np.unique(np.concatenate([sample(trial.output[:, 0])[0] for trial in trials]).astype(np.float64))
    values = values[np.isfinite(values)]
    if len(values) < _LEAST_DISTINCT:
        return None
    gaps = np.diff(values)
    usual = 1, 1 / _LEVELS, 2 / _LEVELS, high / _LEVELS, (high - low) / _LEVELS
    for step in (*usual, gaps.min() / factor):
        count = np.rint(gaps / (step * factor)).sum() if step > 0 else 0
        if count and (count <= _OVERSHOOTING * _LEVELS or step == 1) and (high - low) / step >= _LEAST_DISTINCT:
            measured = (values[-1] - values[0]) / count
            places = (values - values[0]) / measured
            slack = _OFF_LEVEL + 2 * (own.storage * np.abs(values).max() + own.slack) / measured
            is_sharp = slack < 0.3  # else these may be the levels of a half type itself
            if is_sharp and abs(measured / factor / step - 1) < 0.01 and np.abs(places - np.rint(places)).max() < slack:
                if np.mean(np.abs(patch.residual(recipe, within=patch.usable)) > slack * measured) < 10 * _WIDESPREAD:
                    return None  # the exact result sits on the levels too, as a copy of them does
                name = "whole numbers" if step == 1 else f"8 bits, in levels of {_level_words(step)}"
                return own._replace(name=name, compute=U32, whole=step / 2, any_step=True)
    return None


def _level_words(step: float) -> str:
    return f"{step * _LEVELS:.4g}/{_LEVELS}"


def narrower(own: Arithmetic) -> Iterator[Arithmetic]:
    """The floating-point types that could explain an error, finest first."""
    if own.compute < U32:
        yield Arithmetic("float32", U32, 2.0**-126, U32, any_step=True)
    for name, unit, tiny in (("float16", U16, 2.0**-24), ("bfloat16", UB16, 2.0**-126)):
        if unit >= own.storage:
            yield Arithmetic(name, U32, tiny, unit, own.whole, any_step=True, slack=own.slack)


def shows_narrower(experiments: Experiments, under: Callable[[Trial], Problem], arithmetic: Arithmetic) -> bool:
    """Whether errors that fit a narrower type's bound are that type's rounding. `under` gives the suspect's problem.

    Rounding errors shrink with the input, unlike an offset or added noise. And they are new for each input, unlike
    those of a wrong weight, which follow any multiple of it.
    """
    trial = experiments.noise or experiments.own
    problem = under(trial)
    beyond = problem.check(trial.output).outside
    error, loose = problem.error(trial.output)[beyond], problem.under(problem.recipe, arithmetic).bound[beyond]
    # In the case's own type, only a few values pass the usual bound. In a narrower one, many do.
    enough = _WIDESPREAD * beyond.size if arithmetic.storage > problem.arithmetic.storage else 0
    is_widespread = beyond.sum() >= enough and beyond.any(axis=(0, 1)).sum() >= min(3, beyond[0, 0].size)
    if not (is_widespread and np.isfinite(error).all()):
        return False
    if not experiments.noise:  # all that one output can show is that the type holds it exactly
        bits = round(-math.log2(arithmetic.storage))
        values = trial.output.astype(np.float64)
        holds_anyway = not (values % 1).any() and np.abs(values).max() <= 2**bits  # as it does any 8-bit image
        is_held = bool((to_bits(values, bits) == values).all())
        return arithmetic.storage > problem.arithmetic.storage and is_held and not holds_anyway
    quarter = experiments.scaled_noise(1 / 4)
    if quarter is None or rms(under(quarter).error(quarter.output)[beyond]) > 0.6 * rms(error):
        return False
    if arithmetic.name == "float32":  # in float64, a weight that is off by so little was rounded to float32
        return bool(np.max(np.abs(error) / loose) > 1e-4)
    odd = experiments.scaled_noise(factor := 0.7)
    if odd is None or np.max(np.abs(error) / loose) < 1 / 32:  # too small for that type
        return False
    change = under(odd).error(odd.output)[beyond] / factor - error
    return bool(np.median(np.abs(change)) >= 0.5 * np.median(np.abs(error)))
