"""The words for each cause. Each follows the runner's name, or "it"."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .._causes.fit import Fit, oriented
from .._causes.nudges import misses_exact_coordinate
from .._causes.numbers import value_of
from .._recipes.grids import STEPPINGS
from .._recipes.prediction import Prediction, blends
from .._recipes.recipe import Gain, Recipe
from .._recipes.resampling import Measured, Resampling
from .._referee.definition import AXIS_NAMES
from .._referee.filters import FILTERS
from .wording import LINES, exact, joined

NON_FINITE = "differs next to NaN, infinite or overflowing input, where 0 × inf and inf - inf are NaN"
GEOMETRY = {"scale", "alignment", "antialias", "filter", "border"}  # the causes that a call's arguments decide


def words_for(fit: Fit, definition: Prediction, contrast: bool = True) -> dict[str, str]:
    """For each of a fit's causes, in order. With `contrast`, they end with what the definition has in its place."""
    own = oriented(definition.recipe, fit.recipe.transposed).axes
    said = {}
    for cause in fit.causes(definition):
        said[cause] = WORDS[cause](fit, own) if cause in WORDS else fit.recipe.effect(cause).words
        if contrast and cause in _PARTS and not fit.recipe.transposed:  # a transposed definition is not torch's
            pairs = zip(map(_PARTS[cause], fit.recipe.axes), map(_PARTS[cause], own), strict=True)
            if defined := list(dict.fromkeys(ours for theirs, ours in pairs if theirs != ours)):
                said[cause] += f", where torch's definition {'' if cause == 'border' else 'has '}{joined(defined)}"
    return said


def other_words(fit: Fit, rivals: Sequence[Recipe], definition: Prediction) -> list[str]:
    """For each rival that is not just the fit's axes with further parts, the simplest first."""

    def said(recipe: Recipe) -> frozenset[str]:
        axes = Recipe(recipe.on_axes(nudges=None).axes, recipe.transposed, fill=fit.recipe.fill)
        return frozenset(words_for(Fit(axes, definition.arithmetic), definition, contrast=False).values())

    found = [said(fit.recipe)]
    for words in sorted(map(said, rivals), key=len):
        if words and not any(known and known <= words for known in found):
            found.append(words)
    return [" and ".join(sorted(words)) for words in found[1:]]


def along(words: Sequence[str]) -> str:
    """What each axis does, or nothing for one that has no words. It is said once if all do the same."""
    if len(set(words)) == 1:
        return words[0]
    return joined(
        [f"{said} along the {name}" for said, name in zip(words, AXIS_NAMES[-len(words) :], strict=True) if said]
    )


def _differing(fit: Fit, own: Sequence[Resampling], words: Callable[[Resampling], str]) -> str:
    """The words for the axes on which they differ from the definition's."""
    pairs = zip(map(words, fit.recipe.axes), map(words, own), strict=True)
    return along([theirs if theirs != ours else "" for theirs, ours in pairs])


def _about(fit: Fit) -> str:
    """It comes before a fitted number."""
    return "about " if fit.from_one_output else ""


def step_words(axis: Resampling, about: str = "") -> str:
    if axis.alignment.corner_step:
        rule, value = "(in - 1)/(out - 1)", str(axis.grid[1])
    else:
        rule = STEPPINGS[axis.stepping].words
        value = f"1/{axis.scale:.15g}" if axis.stepping == "scale" else str(axis.grid[1])
    if axis.stretch == 1:
        return f"{rule} = {value}"
    is_round = round(axis.stretch, 8) == axis.stretch  # else it is the scale that is round
    return about + (f"{exact(axis.stretch)} × {rule}" if is_round else exact(axis.step))


def shift_words(axes: Sequence[Resampling], about: str = "") -> str:
    return f"a shift of {about}" + along(
        [f"{exact(a.shift)} {'pixel' if abs(a.shift) == 1 else 'pixels'}" if a.shift else "" for a in axes]
    )


def _alignment(fit: Fit, own: Sequence[Resampling]) -> str:
    grid = _differing(fit, own, _PARTS["alignment"])
    parts = [f"at {grid}"] if grid else []
    if any(axis.shift for axis in fit.recipe.axes):
        parts.append(f"with {shift_words(fit.recipe.axes, _about(fit))}")
    return f"samples {', and '.join(parts)}"


def _antialias(fit: Fit, own: Sequence[Resampling]) -> str:
    def words(axis: Resampling) -> str:
        if axis.blurred:
            return "blurs with a Gaussian of σ = (step - 1)/2 before it samples"
        return "antialiases" if axis.antialias else "does not antialias"

    widths = list(dict.fromkeys(f"{axis.width:.3g}×" for axis in fit.recipe.axes if axis.width > 1))
    return _differing(fit, own, words) + (f" (its filter is {joined(widths)} as wide)" if widths else "")


def _window(fit: Fit, own: Sequence[Resampling]) -> str:
    """A crop or a pad, before or after the resize."""
    recipe, steps = fit.recipe, {True: list[str](), False: list[str]()}
    for axis, noun in zip(recipe.axes, LINES[-len(recipe.axes) :], strict=True):
        if not axis.window:
            continue
        (first, last), said = axis.margins, steps[axis.window.before]
        if max(first, last) > 0:
            length = axis.n_in if axis.window.before else axis.window.length
            said.append(f"crops {noun}s {max(first, 0)} to {length - 1 - max(last, 0)}")
        if axis.pads:
            margins = f"{max(-first, 0)} before and {max(-last, 0)} after"
            said.append(f"pads {noun}s ({margins}) with {numbers_words(recipe.fill) if recipe.fill else 'a constant'}")
    resizes = f"resizes to {'×'.join(str(axis.sizes[1]) for axis in recipe.axes)}"
    return ", then ".join([joined(parts) for parts in (steps[True], [resizes], steps[False]) if parts])


def numbers_words(numbers: Sequence[float]) -> str:
    listed = ", ".join(map(exact, numbers))
    return listed if len(numbers) == 1 else f"({listed})"


def _gain(fit: Fit, own: Sequence[Resampling]) -> str:
    (factors, offsets), parts = fit.recipe.gain or Gain(), []
    if set(factors) != {1}:
        what = "the result" if len(factors) == 1 else "its channels"
        parts.append(f"multiplies {what} by {_about(fit)}{numbers_words(factors)}")
    if set(offsets) != {0}:
        what = "every value" if len(offsets) == 1 else "its channels"
        parts.append(f"adds {_about(fit)}{numbers_words(offsets)} to {what}")
    return " and ".join(parts)


def _mix_words(mix: Measured | None, noun: str, about: str) -> str:
    assert mix
    matrix, sources = mix.values, mix.values.argmax(axis=1).tolist()
    if not blends(mix) and noun == "channel" and sources in ([2, 1, 0], [2, 1, 0, 3]):
        return "reverses the channels (RGB for BGR)"
    if not blends(mix):
        return f"takes its {noun}s from the input's {numbers_words(sources)}"
    changed = np.flatnonzero((matrix != np.eye(*matrix.shape)).any(axis=1))
    made = [f"{noun} {k} from {about}{numbers_words(matrix[k].tolist())}" for k in changed]
    return f"makes {joined(made)} times the input's {noun}s"


def _precision(fit: Fit, own: Sequence[Resampling]) -> str:
    parts = list(dict.fromkeys(axis.coarse.words for axis in fit.recipe.axes if axis.coarse))
    name = fit.arithmetic.name
    if fit.arithmetic.any_step and fit.arithmetic.whole:
        parts.append(f"rounds its values to {name}")
    elif fit.arithmetic.any_step:  # a value, a weight or a step may be what it rounds. TF32 has float16's bits.
        parts.append(f"is no more precise than {name}")
    return " and ".join(parts)


def _truncation(fit: Fit, own: Sequence[Resampling]) -> str:
    how = "always rounds up" if fit.bias == "up" else f"truncates (it rounds {fit.bias})"
    return f"{how}, where it should round to the nearest"


def _flip(fit: Fit, own: Sequence[Resampling]) -> str:
    names = [name for axis, name in zip(fit.recipe.axes, AXIS_NAMES[-len(own) :], strict=True) if axis.flip]
    return f"is mirrored along the {joined(names)}"


def _axes(fit: Fit, own: Sequence[Resampling]) -> str:
    if fit.recipe.transposed:
        return "swaps height and width (the image is transposed)"
    return "swaps the steps of height and width"


def _tie(fit: Fit, own: Sequence[Resampling]) -> str:
    is_exact = any(map(misses_exact_coordinate, fit.recipe.axes))
    how = "though nothing rounds it" if is_exact else "within its own rounding"
    return f"takes the other pixel where a coordinate lies on a boundary, {how}"


def _filter(axis: Resampling, about: str = "") -> str:
    if about and axis.filter not in FILTERS:
        return f"a cubic coefficient of about {value_of(axis, 'coefficient'):.15g}"
    floors = axis.filter.copies and axis.alignment.floors
    return "the pixel at or before the coordinate" if floors else axis.filter.words


# For each cause that is a part of an axis: the words for that part, of a fit or of the definition.
_PARTS: dict[str, Callable[[Resampling], str]] = {
    "scale": step_words,
    "alignment": lambda axis: axis.alignment.words,
    "filter": _filter,
    "border": lambda axis: axis.border.words,
}
WORDS: dict[str, Callable[[Fit, Sequence[Resampling]], str]] = {
    "flip": _flip,
    "scale": lambda fit, own: f"steps by {_differing(fit, own, partial(step_words, about=_about(fit)))}",
    "crop": _window,
    "pad": _window,
    "alignment": _alignment,
    "antialias": _antialias,
    "filter": lambda fit, own: f"uses {_differing(fit, own, partial(_filter, about=_about(fit)))}",
    "border": lambda fit, own: f"has another border: at the edge it {_differing(fit, own, _PARTS['border'])}",
    "axes": _axes,
    "batch": lambda fit, own: _mix_words(fit.recipe.items, "batch item", _about(fit)),
    "channels": lambda fit, own: _mix_words(fit.recipe.channels, "channel", _about(fit)),
    "gain": _gain,
    "precision": _precision,
    "truncation": _truncation,
    "tie": _tie,
}
