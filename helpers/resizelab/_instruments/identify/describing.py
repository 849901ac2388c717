"""A recipe in words, with no definition to set it against."""

from typing import NamedTuple

import numpy as np

from ..._causes.fit import Fit
from ..._causes.regression import shortest
from ..._judge import causes
from ..._referee import reference
from ..._referee.filters import LINEAR, NEAREST, Cubic, Filter
from ..._referee.problem import Problem
from ..._referee.recipe import Axis, Recipe

_TOLD_APART = "scale crop pad alignment antialias filter border gain precision truncation".split()  # noqa: SIM905
_SAME = 3e-6  # relative: numbers this close are one number that went through float32


class Scaling(NamedTuple):
    """A gain as people write it: (y / divisor - mean) / std."""

    divisor: float = 1.0
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)


def scaling(problem: Problem) -> Scaling | None:
    """The gain of a problem's recipe, with as few digits as its values are known to."""
    gain, peak, slack = problem.recipe.gain, problem.extremes.peak or 1, problem.arithmetic.slack
    if not gain:
        return None
    factors, offsets = np.array(gain.factors), np.array(gain.offsets)
    tolerance = _SAME + slack / (peak * np.abs(factors).min())

    def short(values: np.ndarray, size: float) -> tuple[float, ...]:
        rounded = shortest(values, tolerance * size).tolist()
        return tuple(rounded) if len(set(rounded)) > 1 else (rounded[0],)

    if len(factors) == 1 and not offsets.any() and abs(factors[0]) < 1:
        return Scaling(short(1 / factors, abs(1 / factors[0]))[0])
    divisor = 255.0 if peak > 2 and np.abs(factors).max() < 0.5 else 1.0
    std = 1 / (divisor * factors)
    return Scaling(divisor, short(-offsets * std, peak / divisor), short(std, float(np.abs(std).max())))


def _scaling_words(scaled: Scaling, fit: Fit) -> str:
    if scaled.divisor == 1 and (scaled.mean == (0,) or scaled.std == (1,)):
        return causes.WORDS["gain"](fit, ())
    parts = [f"divides by {scaled.divisor:g}"] if scaled.divisor != 1 else []
    if scaled[1:] != Scaling()[1:]:
        parts.append("normalises with mean {} and std {}".format(*map(causes.numbers_words, scaled[1:])))
    return ", and ".join(parts)


def resize_words(recipe: Recipe) -> str:
    """The filter, the grid and the border."""
    axes = recipe.axes
    names: dict[Filter, str] = {LINEAR: ("linear", "bilinear", "trilinear")[len(axes) - 1], NEAREST: "nearest"}

    def shape(axis: Axis) -> str:
        cubic = f"{'bi' * (len(axes) == 2)}cubic with" if isinstance(axis.filter, Cubic) else "a resize by"
        words = names.get(axis.filter, f"{cubic} {axis.filter.words}")
        if axis.weights:
            return f"a filter with no name, of up to {axis.weights.pixel.shape[1]} measured taps"
        if axis.blurred:
            return f"{words}, antialiased by a Gaussian blur of σ = (step - 1)/2"
        can_antialias = axis.filter.widens and any(other.step > 1 for other in axes)
        return f"{words}, {'with' if axis.antialias else 'without'} antialias" if can_antialias else words

    def grid(axis: Axis) -> str:
        step = f", with a step of {causes.step_words(axis)}" * (axis.stretch != 1 or axis.stepping != "size")
        return "" if axis.weights else axis.alignment.words + step

    def border(axis: Axis) -> str:
        meets_it = axis.border.blanks or (axis.filter.widens and not reference.all_taps(axis).inside.all())
        return axis.border.words * meets_it

    parts = {
        ", sampled at ": causes.along(list(map(grid, axes))),
        ", with ": any(axis.shift for axis in axes) and causes.shift_words(axes),
        ". At the border it ": causes.along(list(map(border, axes))),
    }
    return causes.along(list(map(shape, axes))) + "".join(lead + words for lead, words in parts.items() if words)


def describe(fit: Fit, definition: Problem, sizing: str | None) -> str:
    """`sizing` is the words of its rule for sizes, if that is known."""
    recipe, said = fit.recipe, causes.words_for(fit, definition)
    is_in_bytes = fit.arithmetic.whole == 0.5 and definition.data.dtype == np.uint8
    steps = [sizing or said.get("crop") or said.get("pad")]
    if recipe.pads and (sizing or "pad" not in said):
        steps.append(f"fills its margin with {causes.numbers_words(recipe.fill)}")
    steps += [said[cause] for cause in said if cause not in _TOLD_APART and not (cause == "clamp" and is_in_bytes)]
    steps += dict.fromkeys(axis.coarse.words for axis in recipe.axes if axis.coarse)
    if fit.arithmetic.whole and (fit.arithmetic.any_step or not recipe.copies):
        how = {"": "rounds", "up": "rounds up"}.get(fit.bias, "truncates")
        when = f" after each pass, the {fit.first_pass} first" if fit.first_pass else ""
        steps.append(f"{how} to {'8 bits' if is_in_bytes else fit.arithmetic.name}{when}")
    elif fit.arithmetic.any_step:
        steps.append(f"takes a step in {fit.arithmetic.name}")
    sentences = [resize_words(recipe), *(f"It {words}" for words in steps if words)]
    if scaled := scaling(definition.under(recipe)):
        sentences.append(f"Then it {_scaling_words(scaled, fit)}")
    return ". ".join(sentences) + "."
