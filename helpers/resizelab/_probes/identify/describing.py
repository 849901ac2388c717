"""A recipe in words, with no definition to set it against."""

from typing import NamedTuple

import numpy as np

from ..._judge import causes
from ..._math import reference
from ..._math.filters import LINEAR, NEAREST, Cubic, Filter
from ..._math.fit import Fit
from ..._math.recipe import Gain

_DIGITS = range(1, 9)
_SAME = 3e-6  # relative: numbers this close are one number that went through float32


class Scaling(NamedTuple):
    """A gain as people write it: (y / divisor - mean) / std."""

    divisor: float
    mean: tuple[float, ...]
    std: tuple[float, ...]


def scaling(gain: Gain, peak: float, slack: float) -> Scaling:
    """`peak` is the input's, and `slack` how well the output's values are known."""
    factors, offsets = np.array(gain.factors), np.array(gain.offsets)
    is_to_unit = peak > 2 and np.abs(factors).max() < 0.5
    tolerance = _SAME + slack / (peak * np.abs(factors).min())

    def short(values: np.ndarray, size: float) -> tuple[float, ...]:
        close = (r for digits in _DIGITS if np.abs((r := values.round(digits)) - values).max() <= tolerance * size)
        rounded = (next(close, values) + 0.0).tolist()
        return tuple(rounded) if len(set(rounded)) > 1 else (rounded[0],)

    if len(factors) == 1 and not offsets.any() and abs(factors[0]) < 1:
        return Scaling(short(1 / factors, abs(1 / factors[0]))[0], (0.0,), (1.0,))
    divisor = 255.0 if is_to_unit else 1.0
    std = 1 / (divisor * factors)
    return Scaling(divisor, short(-offsets * std, peak / divisor), short(std, float(np.abs(std).max())))


def scaling_words(scaled: Scaling, gain: Gain) -> str:
    parts = [f"divided by {scaled.divisor:g}"] if scaled.divisor != 1 else []
    mean, std = map(causes.numbers_words, (scaled.mean, scaled.std))
    if scaled.mean != (0,) and scaled.std != (1,):
        parts.append(f"mean {mean} and std {std}")
    elif max(scaled.mean) < 0:
        parts.append(f"raised by {causes.numbers_words([-value for value in scaled.mean])}")
    elif scaled.mean != (0,):
        parts.append(f"lowered by {mean}")
    elif scaled.std != (1,):
        parts.append(
            f"multiplied by {causes.numbers_words([float(f'{f * scaled.divisor:.6g}') for f in gain.factors])}"
        )
    return ", then ".join(parts)


def resize_words(fit: Fit) -> str:
    """The grid, the filter and the border."""
    axes = fit.recipe.axes
    axis = axes[0]
    names: dict[Filter, str] = {LINEAR: ("linear", "bilinear", "trilinear")[len(axes) - 1], NEAREST: "nearest"}
    name = names.get(axis.filter, "")
    if isinstance(axis.filter, Cubic):
        name = f"{'bi' if len(axes) == 2 else ''}cubic ({axis.filter.words})"
    words = name or f"a resize by {axis.filter.words}"
    if axis.blurred:
        words += ", antialiased by a Gaussian blur of σ = (step - 1)/2"
    elif any(a.width > 1 for a in axes):
        words += " with antialias"
    elif axis.filter.widens and any(a.step > 1 for a in axes):
        words += " without antialias"
    words += f", sampled at {causes.along(axes, [a.alignment.words for a in axes])}"
    if any(a.stretch != 1 or a.stepping != "size" for a in axes):
        words += f", with a step of {causes.along(axes, list(map(causes.step_words, axes)))}"
    if any(a.shift for a in axes):
        words += f", with {causes.shift_words(axes)}"
    meets_border = not all(reference.all_taps(a).inside.all() for a in axes)
    if axis.border.blanks or meets_border and not (axis.filter.copies or axis.filter.averages):
        words += f". At the border it {axis.border.words}"
    return words


def describe(fit: Fit, first_pass: str, scaled: Scaling | None, from_bytes: bool) -> str:
    recipe, axis, steps = fit.recipe, fit.recipe.axes[0], []
    for cause, is_present in {
        "crop": axis.crop,
        "axes": recipe.transposed,
        "channels": recipe.reversed_channels,
        "alpha": recipe.premultiplied,
        "tie": fit.breaks_ties,
        "overflow": recipe.overflow,
    }.items():
        if is_present:
            steps.append(causes.WORDS[cause](fit, recipe.axes))
    if axis.coarse:
        steps.append(axis.coarse.words)
    if fit.arithmetic.whole and (fit.arithmetic.any_step or axis.blurred or not axis.filter.copies):
        how = {"": "rounds", "up": "rounds up"}.get(fit.bias, "truncates")
        name = fit.arithmetic.name
        levels = "8 bits" if name == "uint8" or name == "whole numbers" and from_bytes else name
        when = f" after each pass, the {first_pass} first" if first_pass else ""
        steps.append(f"{how} to {levels}{when}")
    elif fit.arithmetic.any_step:
        steps.append(f"takes a step in {fit.arithmetic.name}")
    elif recipe.clamp:
        steps.append(causes.clamp_words(fit))
    sentences = [resize_words(fit), *(f"It {words}" for words in steps)]
    if scaled and recipe.gain:
        sentences.append(f"The result is {scaling_words(scaled, recipe.gain)}")
    return f"{'. '.join(sentences)}."
