"""A recipe in words, with no definition to set it against."""

import numpy as np

from ..._causes.fit import Fit
from ..._judge import causes
from ..._judge.wording import number
from ..._recipes.prediction import Prediction
from ..._recipes.recipe import Recipe
from ..._recipes.resampling import Resampling
from ..._referee import reference
from ..._referee.filters import LINEAR, NEAREST, Cubic, Filter
from .scaling import Scaling

_TOLD_APART = "scale crop pad alignment antialias filter border gain precision truncation".split()  # noqa: SIM905


def _scaling_words(scaled: Scaling, fit: Fit) -> str:
    if scaled.divisor == 1 and (scaled.mean == (0,) or scaled.std == (1,)):
        return causes.WORDS["gain"](fit, ())
    parts = [f"divides by {scaled.divisor:.15g}"] if scaled.divisor != 1 else []
    if scaled[1:] != Scaling()[1:]:
        parts.append("normalises with mean {} and std {}".format(*map(causes.numbers_words, scaled[1:])))
    return ", and ".join(parts)


def resize_words(recipe: Recipe) -> str:
    """The filter, the grid and the border."""
    axes = recipe.axes
    names: dict[Filter, str] = {LINEAR: ("linear", "bilinear", "trilinear")[len(axes) - 1], NEAREST: "nearest"}

    def shape(axis: Resampling) -> str:
        cubic = "bicubic with" if len(axes) == 2 else "cubic with"
        words = names.get(
            axis.filter, f"{cubic if isinstance(axis.filter, Cubic) else 'a resize by'} {axis.filter.words}"
        )
        if axis.weights:
            return f"a filter with no name, of up to {axis.weights.pixel.shape[1]} measured taps"
        if axis.blurred:
            return f"{words}, antialiased by a Gaussian blur of σ = (step - 1)/2"
        can_antialias = axis.filter.widens and any(other.step > 1 for other in axes)
        return f"{words}, {'with' if axis.antialias else 'without'} antialias" if can_antialias else words

    def grid(axis: Resampling) -> str:
        step = f", with a step of {causes.step_words(axis)}" if axis.stretch != 1 or axis.stepping != "size" else ""
        return "" if axis.weights else axis.alignment.words + step

    def border(axis: Resampling) -> str:
        meets_it = axis.border.blanks or (axis.filter.widens and not reference.all_taps(axis).inside.all())
        return axis.border.words if meets_it else ""

    parts = {
        ", sampled at ": causes.along(list(map(grid, axes))),
        ", with ": any(axis.shift for axis in axes) and causes.shift_words(axes),
        ". At the edge it ": causes.along(list(map(border, axes))),
    }
    return causes.along(list(map(shape, axes))) + "".join(lead + words for lead, words in parts.items() if words)


def describe(fit: Fit, definition: Prediction, sizing: str = "", scaled: Scaling | None = None) -> str:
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
    if scaled:
        sentences.append(f"Then it {_scaling_words(scaled, fit)}")
    return ". ".join(sentences) + "."


def within(distance: float) -> str:
    return f"to within {number(distance)}" if distance else "exactly"
