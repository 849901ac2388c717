"""The words for each cause. Each follows the runner's name, or "it"."""

from collections.abc import Callable, Sequence

import numpy as np

from .._causes.fit import Fit, axis_causes, oriented
from .._causes.nudges import misses_exact_coordinate
from .._recipes.grids import STEPPINGS
from .._recipes.prediction import Prediction, blends
from .._recipes.recipe import Gain, Recipe
from .._recipes.resampling import Measured, Resampling
from .._referee.definition import AXIS_NAMES
from .wording import LINES, exact, joined

NON_FINITE = "differs next to NaN, infinite or overflowing input, where 0 × inf and inf - inf are NaN"
GEOMETRY = {"scale", "alignment", "antialias", "filter", "border"}  # the causes that a call's arguments decide
_THEIRS = "where torch's definition has"


def words_for(fit: Fit, definition: Prediction) -> dict[str, str]:
    """For each of a fit's causes, in order. An effect brings its own words."""
    own = oriented(definition.recipe, fit.recipe.transposed).axes
    return {
        cause: WORDS[cause](fit, own) if cause in WORDS else fit.recipe.effect(cause).words
        for cause in fit.causes(definition)
    }


def other_words(fit: Fit, rivals: Sequence[Recipe], definition: Prediction) -> tuple[str, ...]:
    """For each rival that is not just the fit's axes with further parts, the simplest first."""

    def said(recipe: Recipe) -> frozenset[str]:
        axes = Recipe(recipe.on_axes(nudges=None).axes, recipe.transposed, fill=fit.recipe.fill)
        words = words_for(Fit(axes, definition.arithmetic), definition).values()
        return frozenset(said.partition(", where torch's")[0] for said in words)

    found = [said(fit.recipe)]
    for words in sorted(map(said, rivals), key=len):
        if words and not any(known and known <= words for known in found):
            found.append(words)
    return tuple(" and ".join(sorted(words)) for words in found[1:])


def along(words: Sequence[str]) -> str:
    """What each axis does, or nothing for one that has no words. It is said once if all do the same."""
    if len(set(words)) == 1:
        return words[0]
    return joined(
        [f"{said} along the {name}" for said, name in zip(words, AXIS_NAMES[-len(words) :], strict=True) if said]
    )


def _contrast(fit: Fit, own: Sequence[Resampling], words: Callable[[Resampling], str]) -> tuple[str, str]:
    """The words for the axes on which they differ from the definition's, and the definition's words there."""
    pairs = [(words(axis), words(defined)) for axis, defined in zip(fit.recipe.axes, own, strict=True)]
    theirs = along([said if said != defined else "" for said, defined in pairs])
    return theirs, joined(list(dict.fromkeys(defined for said, defined in pairs if said != defined)) or [""])


def step_words(axis: Resampling) -> str:
    if axis.alignment.corner_step and axis.stretch == 1:
        return f"(in - 1)/(out - 1) = {axis.grid[1]}"
    if axis.stretch != 1:
        rule = step_words(axis.but(stretch=1.0)).partition(" = ")[0]
        is_round = round(axis.stretch, 8) == axis.stretch  # else it is the scale that is round
        return f"{exact(axis.stretch)} × {rule}" if is_round else exact(axis.step)
    if axis.stepping == "scale":
        return f"1/scale_factor = 1/{axis.scale:.15g}"
    return f"{STEPPINGS[axis.stepping].words} = {axis.grid[1]}"


def shift_words(axes: Sequence[Resampling]) -> str:
    return "a shift of " + along(
        [f"{exact(a.shift)} {'pixel' if abs(a.shift) == 1 else 'pixels'}" if a.shift else "" for a in axes]
    )


def _alignment(fit: Fit, own: Sequence[Resampling]) -> str:
    theirs, ours = _contrast(fit, own, lambda axis: axis.alignment.words)
    is_other = any("alignment" in axis_causes(a.but(shift=0), b) for a, b in zip(fit.recipe.axes, own, strict=True))
    parts = [f"at {theirs}, {_THEIRS} {ours}"] if is_other else []
    if any(axis.shift for axis in fit.recipe.axes):
        parts.append(f"with {shift_words(fit.recipe.axes)}")
    return f"samples {', and '.join(parts)}"


def _antialias(fit: Fit, own: Sequence[Resampling]) -> str:
    def words(axis: Resampling) -> str:
        if axis.blurred:
            return "blurs with a Gaussian of σ = (step - 1)/2 before it samples"
        return "antialiases" if axis.antialias else "does not antialias"

    widths = list(dict.fromkeys(f"{axis.width:.3g}×" for axis in fit.recipe.axes if axis.width > 1))
    return _contrast(fit, own, words)[0] + (f" (its filter is {joined(widths)} as wide)" if widths else "")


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
        parts.append(f"multiplies {'the result' if len(factors) == 1 else 'its channels'} by {numbers_words(factors)}")
    if set(offsets) != {0}:
        parts.append(f"adds {numbers_words(offsets)} to {'every value' if len(offsets) == 1 else 'its channels'}")
    return " and ".join(parts)


def _mix_words(mix: Measured | None, noun: str) -> str:
    assert mix
    matrix, sources = mix.values, mix.values.argmax(axis=1).tolist()
    if not blends(mix) and noun == "channel" and sources in ([2, 1, 0], [2, 1, 0, 3]):
        return "reverses the channels (RGB for BGR)"
    if not blends(mix):
        return f"takes its {noun}s from the input's {numbers_words(sources)}"
    changed = np.flatnonzero((matrix != np.eye(*matrix.shape)).any(axis=1))
    made = [f"{noun} {k} from {numbers_words(matrix[k].tolist())}" for k in changed]
    return f"makes {joined(made)} times the input's {noun}s"


def _precision(fit: Fit, own: Sequence[Resampling]) -> str:
    parts = list(dict.fromkeys(axis.coarse.words for axis in fit.recipe.axes if axis.coarse))
    if fit.arithmetic.any_step:
        parts.append(f"rounds its values to {fit.arithmetic.name}" + ("" if fit.arithmetic.whole else " at some step"))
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


def _filter_words(axis: Resampling) -> str:
    return (
        "the pixel at or before the coordinate" if axis.filter.copies and axis.alignment.floors else axis.filter.words
    )


def _contrasting(template: str, words: Callable[[Resampling], str]) -> Callable[[Fit, Sequence[Resampling]], str]:
    return lambda fit, own: template.format(*_contrast(fit, own, words))


WORDS: dict[str, Callable[[Fit, Sequence[Resampling]], str]] = {
    "flip": _flip,
    "scale": _contrasting(f"steps by {{}}, {_THEIRS} {{}}", step_words),
    "crop": _window,
    "pad": _window,
    "alignment": _alignment,
    "antialias": _antialias,
    "filter": _contrasting(f"uses {{}}, {_THEIRS} {{}}", _filter_words),
    "border": _contrasting(
        "has another border: at the edge it {}, where torch's definition {}", lambda axis: axis.border.words
    ),
    "axes": _axes,
    "batch": lambda fit, own: _mix_words(fit.recipe.items, "batch item"),
    "channels": lambda fit, own: _mix_words(fit.recipe.channels, "channel"),
    "gain": _gain,
    "precision": _precision,
    "truncation": _truncation,
    "tie": _tie,
}
