"""The words for each cause. Each follows the runner's name."""

from collections.abc import Callable, Sequence

from .._math.filters import Cubic
from .._math.fit import Fit
from .._math.recipe import AXIS_NAMES, STEPPINGS, Axis, Gain
from .wording import joined

_THEIRS = "where torch's definition has"


def along(recipe_axes: Sequence[Axis], words: Sequence[str]) -> str:
    """What each axis does, or nothing for one that has no words. It is said once if all do the same."""
    if len(set(words)) == 1:
        return words[0]
    names = AXIS_NAMES[-len(recipe_axes) :]
    return joined([f"{said} along the {name}" for said, name in zip(words, names, strict=True) if said])


def step_words(axis: Axis) -> str:
    if axis.stretch != 1 or axis.alignment.corner_step:
        return f"{axis.step:.7g}"
    if axis.stepping == "scale":
        return f"1/scale_factor = 1/{axis.scale:g}"
    return f"{STEPPINGS[axis.stepping].words} = {axis.grid[1]}"


def _scale(fit: Fit, own: Sequence[Axis]) -> str:
    pairs = list(zip(fit.recipe.axes, own, strict=True))
    changed = [a.step != b.step or all(a.step == b.step for a, b in pairs) for a, b in pairs]
    theirs, ours = (
        along(own, [step_words(axis) if c else "" for axis, c in zip(axes, changed, strict=True)])
        for axes in (fit.recipe.axes, own)
    )
    return f"steps by {theirs}, {_THEIRS} {ours}"


def shift_words(axes: Sequence[Axis]) -> str:
    return "a shift of " + along(axes, [f"{axis.shift:.7g} pixels" if axis.shift else "" for axis in axes])


def _alignment(fit: Fit, own: Sequence[Axis]) -> str:
    axes, parts = fit.recipe.axes, []
    changed = [a.alignment.words if a.alignment != b.alignment else "" for a, b in zip(axes, own, strict=True)]
    if any(changed):
        parts.append(f"at {along(axes, changed)}, {_THEIRS} {own[0].alignment.words}")
    if any(axis.shift for axis in axes):
        parts.append(f"with {shift_words(axes)}")
    return f"samples {', and '.join(parts)}"


def _antialias(fit: Fit, own: Sequence[Axis]) -> str:
    axes = fit.recipe.axes
    if axes[0].blurred:
        return "blurs with a Gaussian of σ = (step - 1)/2 before it samples"
    if not axes[0].antialias:
        return "does not antialias (its filter keeps its width)"
    widths = dict.fromkeys(f"{axis.width:.3g}×" for axis in axes if axis.width > 1)
    return f"antialiases (its filter is {joined(list(widths) or ['1×'])} as wide)"


def _filter(fit: Fit, own: Sequence[Axis]) -> str:
    theirs, ours = fit.recipe.axes[0].filter, own[0].filter
    both_cubic = isinstance(theirs, Cubic) and isinstance(ours, Cubic)
    return f"uses {theirs.words} {_THEIRS} {f'{ours.coefficient:g}' if both_cubic else ours.words}"  # type: ignore[attr-defined]


def _border(fit: Fit, own: Sequence[Axis]) -> str:
    return f"{fit.recipe.axes[0].border.words} at the border, where torch's definition {own[0].border.words}"


def crop_words(axes: Sequence[Axis]) -> str:
    crops = [axis.crop for axis in axes if axis.crop]
    size = "×".join(str(crop.length) for crop in crops)
    spare = [abs(a.sizes[0] - a.n_in) + abs(a.sizes[1] - a.n_out) for a in axes]
    is_centred = all(abs(2 * crop.start - n) <= 1 for crop, n in zip(crops, spare, strict=True))
    corner = f"row {crops[0].start} and column {crops[1].start}"
    place = f"the centre (from {corner})" if is_centred else f"from {corner}"
    if crops[0].before:
        return f"crops {size} out of the input, {'at ' if is_centred else ''}{place}, before it resizes"
    return f"resizes to {size}, then crops {place}"


def clamp_words(fit: Fit) -> str:
    clamp = fit.recipe.clamp
    assert clamp
    limits = "[{:g}, {:g}]".format(*clamp.limits) if clamp.limits else "the range of its input"
    return f"clamps to {limits} " + (f"after the {clamp.between} pass too" if clamp.between else "at the end")


def numbers_words(numbers: Sequence[float]) -> str:
    listed = ", ".join(f"{value:.8g}" for value in numbers[:4])
    return listed if len(numbers) == 1 else f"({listed}{', …' if len(numbers) > 4 else ''})"


def gain_words(gain: Gain) -> str:
    parts = []
    if set(gain.factors) != {1}:
        parts.append(
            f"multiplies {'the result' if len(gain.factors) == 1 else 'its channels'} by {numbers_words(gain.factors)}"
        )
    if set(gain.offsets) != {0}:
        parts.append(
            f"adds {numbers_words(gain.offsets)} to {'every value' if len(gain.offsets) == 1 else 'its channels'}"
        )
    return " and ".join(parts)


def _precision(fit: Fit, own: Sequence[Axis]) -> str:
    coarse, parts = fit.recipe.axes[0].coarse, []
    if coarse:
        parts.append(coarse.words)
    if fit.arithmetic.any_step:
        parts.append(
            f"rounds its values to {fit.arithmetic.name}" + (" at some step" if not fit.arithmetic.whole else "")
        )
    return " and ".join(parts)


def _truncation(fit: Fit, own: Sequence[Axis]) -> str:
    if fit.bias == "up":
        return "always rounds up, where it should round to the nearest"
    return f"truncates (it rounds {fit.bias}), where it should round to the nearest"


def _axes(fit: Fit, own: Sequence[Axis]) -> str:
    if fit.recipe.transposed:
        return "swaps height and width (the image is transposed)"
    return "swaps the steps of height and width"


def _overflow(fit: Fit, own: Sequence[Axis]) -> str:
    if fit.recipe.overflow == "sum":
        return "adds up in the input's integer type, so its sums wrap around"
    return "lets values beyond the integer range wrap around, where it should saturate"


WORDS: dict[str, Callable[[Fit, Sequence[Axis]], str]] = {
    "scale": _scale,
    "crop": lambda fit, own: crop_words(fit.recipe.axes),
    "alignment": _alignment,
    "antialias": _antialias,
    "filter": _filter,
    "border": _border,
    "axes": _axes,
    "channels": lambda fit, own: "reverses the channels (RGB for BGR)",
    "alpha": lambda fit, own: "premultiplies the colours by alpha, and divides by it afterwards",
    "clamp": lambda fit, own: clamp_words(fit),
    "overflow": _overflow,
    "gain": lambda fit, own: gain_words(fit.recipe.gain or Gain()),
    "precision": _precision,
    "truncation": _truncation,
    "tie": lambda fit, own: "takes the other pixel where a coordinate lies on a boundary, within its own rounding",
}
NON_FINITE = "differs next to NaN, infinite or overflowing input, where 0 × inf and inf - inf are NaN"


def shape_words(got: tuple[int, ...], want: tuple[int, ...]) -> str:
    words = f"returns the shape {got} {_THEIRS} {want}"
    if len(got) == len(want) > 3 and got == (*want[:-2], want[-1], want[-2]):
        return f"{words} (height and width are swapped)"
    return words
