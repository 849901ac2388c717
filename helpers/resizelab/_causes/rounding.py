"""Evidence of how an output was rounded. A looser bound explains anything, so it has to be earned."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._recipes.prediction import Prediction, Rounding, Trial, blends
from .._recipes.recipe import Gain, Recipe
from .._referee.arrays import rms, sample, to_bits
from .._referee.bound import U16, U32, UB16, Arithmetic
from .._referee.problem import Problem
from .fit import Fit
from .sample import Sample, telling_rows
from .subject import Subject
from .values import gains

_HAIR = 1e-9  # of a level: float64's own error must not carry a whole number over to the next
_HONEST: list[Rounding] = [np.rint, lambda v: np.floor(v + 0.5 + _HAIR)]
_BIASED: dict[str, Rounding] = {
    "down": lambda v: np.floor(v + _HAIR),
    "up": lambda v: np.ceil(v - _HAIR),
    "toward zero": lambda v: np.trunc(v + np.sign(v) * _HAIR),
}
_LEANING = 0.25  # of a level: halfway between the mean errors of honest rounding and of truncation
_WITNESSES = 4  # distinct values by which one way of rounding must beat another
_CLOSE_IN_LEVELS, CLOSE_IN_BITS = 0.25, 0.05  # the share of values that a way of rounding may miss
_WIDESPREAD = 0.01
_LEAST_DISTINCT = 6  # values that must sit on the levels
_ON_LEVELS = 0.95  # the least length of the mean of the values' phases, where one turn is one level


class Way(NamedTuple):
    """How an output rounds to its levels. A distance is the mean squared error of its distinct values, in levels."""

    distance: float
    bias: str = ""  # its direction, if the values tell it from honest rounding
    first_pass: str = ""  # "width" or "height", if they show that it rounds after that pass too

    @property
    def is_close(self) -> bool:
        return self.distance <= _CLOSE_IN_LEVELS


def _spacing(values: np.ndarray, arithmetic: Arithmetic) -> np.ndarray | float:
    """Between the values that a coarse type holds."""
    return 2 * arithmetic.whole or np.ldexp(arithmetic.storage, np.frexp(values)[1])


def read_way(part: Sample, recipe: Recipe, arithmetic: Arithmetic) -> Way:
    """The mean error alone cannot tell truncation: honest kernels have a bias too, as halves go up in both passes."""
    if not (arithmetic.whole or arithmetic.storage) or part.problem.transpose:
        return Way(0.0)
    _, distinct = np.unique(part.simulate(recipe).round(9) + 1j * np.nan_to_num(part.seen), return_index=True)
    gain_comes_first = part.output.dtype.kind in "iu" or not arithmetic.whole
    unit = 1.0 if gain_comes_first else np.abs((recipe.gain or Gain()).factors).mean()

    def by(rule: Rounding | None) -> Rounding | None:
        return rule and (lambda values: rule(values / _spacing(values, arithmetic)) * _spacing(values, arithmetic))

    def distance(last: Rounding, between: Rounding | None, first_pass: str) -> float:
        found, finish = [], by(last)
        assert finish
        for before in [None, finish] if arithmetic.any_step or blends(recipe.channels) else [None]:
            y = part.simulate(recipe, before, by(between), first_pass)
            y = finish(recipe.gained(y)) if gain_comes_first else recipe.gained(finish(y))
            error = part.leftover(recipe, y) / unit / _spacing(np.maximum(np.abs(y), np.abs(part.seen)), arithmetic)
            found.append(np.minimum(error.flat[distinct] ** 2, 4).mean())
        return float(min(found))

    def beats(a: float, b: float) -> bool:
        return a < 0.5 * b and b * len(distinct) >= _WITNESSES

    clamp = recipe.effect("clamp")
    orders = [clamp.first_pass] if clamp and clamp.first_pass else ["width", "height"][: len(recipe.axes)]
    honest = {order: min(distance(rule, rule if order else None, order) for rule in _HONEST) for order in ["", *orders]}
    best, second = sorted(honest, key=honest.__getitem__)[:2]
    way = Way(honest[best], first_pass=best if beats(honest[best], honest[second]) else "")
    if not beats(0, way.distance) or (recipe.copies and not (recipe.gain or arithmetic.any_step)):
        return way
    biased = {}
    for direction, rule in _BIASED.items():
        stages = (rule, None), (rule, rule), (rule, _HONEST[1]), (_HONEST[1], rule)
        biased[direction] = min(distance(last, between, order) for last, between in stages for order in orders)
    direction = min(biased, key=biased.__getitem__)
    # In a half type, a stored weight can lean a few rows one way too, so the match has to be closer.
    is_close = biased[direction] <= (_CLOSE_IN_LEVELS if arithmetic.whole else CLOSE_IN_BITS)
    return Way(biased[direction], direction) if is_close and beats(biased[direction], way.distance) else way


def looks_biased(problem: Problem, output: np.ndarray) -> bool:
    """Whether errors within the bound lean one way, and no honest rounding gives them. It is a reason to ask again."""
    arithmetic = problem.arithmetic
    if not (arithmetic.whole or arithmetic.storage) or problem.transpose or problem.copies:
        return False
    got, want = sample(output, problem.expected)
    want = problem.stored(want, got)
    error = (got - want) / _spacing(want, arithmetic)
    inexact = np.isfinite(error) & (np.abs(error) > 1e-6)
    error, signs = error[inexact], np.sign(want[inexact])
    if not (np.abs(error) > 0.5).any() or max(abs(error.mean()), abs((error * signs).mean())) <= _LEANING:
        return False
    trial = Trial(problem if isinstance(problem, Prediction) else Prediction.of(problem), output)
    recipe = trial.problem.recipe
    return read_way(Sample(trial, recipe, telling_rows(trial, recipe)), recipe, arithmetic)[:2] != (0, "")


def on_levels(part: Sample, recipe: Recipe) -> Iterator[Fit]:
    """If the values were rounded to whole numbers, or to 8 bits at some scale: the fit, with the levels' gain."""
    own, (low, high, _) = part.problem.arithmetic, part.problem.extremes
    factors, offsets = (recipe.gain or Gain()).columns(part.seen.ndim)
    before_gain, exact = np.nan_to_num((part.seen - offsets) / factors), part.simulate(recipe)
    others = (0, *range(2, exact.ndim))
    if own.whole or len(np.unique(before_gain[:, 0])) < _LEAST_DISTINCT:
        return
    # Many equal values, as the zeros of a mask or a gradient, count as one.
    _, which, counts = np.unique(before_gain, return_inverse=True, return_counts=True)
    shares = 1 / counts[which]
    for step in dict.fromkeys([1, 1 / 255, 2 / 255, high / 255, (high - low) / 255]):
        # A half type's own values sit on such levels too.
        if (high - low) < _LEAST_DISTINCT * step or 4 * own.storage * max(high, -low) >= step:
            continue
        levels = before_gain / step
        phases = (np.exp(2j * np.pi * levels) * shares).sum(others, keepdims=True) / shares.sum(others, keepdims=True)
        needs_rounding = np.abs(exact / step - np.rint(exact / step)) > 0.05
        if np.abs(phases).min() > _ON_LEVELS and needs_rounding.mean() > _WIDESPREAD:
            # A fitted offset has taken up the bias of the rounding, which is half a level if it truncates.
            bias = (np.angle(phases) / (2 * np.pi) + 0.25) % 1 - 0.25
            name = "whole numbers" if step == 1 else f"8 bits, in levels of {step * 255:.4g}/255"
            arithmetic = own._replace(name=name, compute=U32, whole=step / 2, any_step=True)
            for gain in gains(np.rint(levels - bias) * step, part.seen, own.coarsest):
                yield Fit(recipe._replace(gain=gain), arithmetic)
            return


def narrower(own: Arithmetic) -> Iterator[Arithmetic]:
    """The floating-point types that could explain an error, finest first."""
    if own.compute < U32:
        yield Arithmetic("float32", U32, 2.0**-126, U32, any_step=True)
    for name, unit, tiny in (("float16", U16, 2.0**-24), ("bfloat16", UB16, 2.0**-126)):
        if unit > own.storage:
            yield Arithmetic(name, U32, tiny, unit, any_step=True, slack=own.slack)


def shows_narrower(subject: Subject, fit: Fit) -> bool:
    """Whether errors that fit a narrower type's bound are that type's rounding.

    Rounding errors shrink with the input, unlike an offset or added noise. And they are new for each input, unlike
    those of a wrong weight, which follow any multiple of it.
    """
    trial, arithmetic = subject.trials[0], fit.arithmetic
    strict = trial.problem.under(fit.recipe)
    beyond = strict.check(trial.output).outside
    error, loose = strict.error(trial.output)[beyond], fit.on(trial).bound[beyond]
    is_widespread = beyond.mean() >= _WIDESPREAD and beyond.any(axis=(0, 1)).sum() >= min(2, beyond[0, 0].size)
    if not (is_widespread and np.isfinite(error).all()):
        return False
    if not subject.ask:  # all that one output can show is that the type holds it exactly
        bits, values = round(-math.log2(arithmetic.storage)), trial.output.astype(np.float64)
        holds_anyway = not (values % 1).any() and np.abs(values).max() <= 2**bits  # as it does any 8-bit image
        return bool((to_bits(values, bits) == values).all()) and not holds_anyway

    def error_at(factor: float) -> np.ndarray:
        scaled = subject.on_noise(1, factor)
        return scaled.problem.under(fit.recipe).error(scaled.output)[beyond]

    if rms(error_at(1 / 4)) > 0.6 * rms(error):
        return False
    if arithmetic.name == "float32":  # in float64, a weight that is off by so little was rounded to float32
        return bool(np.max(np.abs(error) / loose) > 1e-4)
    is_large_enough = np.max(np.abs(error) / loose) >= 1 / 32
    return bool(is_large_enough and np.median(np.abs(error_at(0.7) / 0.7 - error)) >= 0.5 * np.median(np.abs(error)))
