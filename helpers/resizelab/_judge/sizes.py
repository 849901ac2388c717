"""The reason for an output of the wrong shape."""

import math
from collections.abc import Callable

import numpy as np

from .._recipes.resampling import Resampling
from .._referee.definition import AXIS_NAMES, simplest_fraction
from .wording import joined

NO_RULE = "No way of rounding gives this shape."
_RULES: dict[str, Callable[[int, float], float]] = {
    "working it out exactly": lambda n, scale: math.floor(n * simplest_fraction(scale)),
    "rounding to the nearest (a half goes up)": lambda n, scale: math.floor(n * scale + 0.5),
    "rounding to the nearest (a half goes to even)": lambda n, scale: round(n * scale),
    "rounding up (ceil)": lambda n, scale: math.ceil(n * scale),
    "working it out in float32": lambda n, scale: math.floor(np.float32(n) * np.float32(scale)),
}


def shape_words(got: tuple[int, ...], want: tuple[int, ...]) -> str:
    words = f"returns the shape {got} where torch's definition has {want}"
    if len(got) == len(want) > 3 and got == (*want[:-2], want[-1], want[-2]):
        return f"{words} (height and width are swapped)"
    return words


def size_reason(got: tuple[int, ...], want: tuple[int, ...], axes: tuple[Resampling, ...]) -> str:
    """Which ways to round in × scale give this shape on every axis. Empty if that does not set the shape."""
    if len(got) != len(want) or got[:2] != want[:2] or not axes[0].scale:
        return ""
    rules = [words for words, rule in _RULES.items() if tuple(rule(a.n_in, a.scale or 1) for a in axes) == got[2:]]
    k = next(k for k, axis in enumerate(axes) if axis.n_out != got[2 + k])
    n, scale = axes[k].n_in, axes[k].scale or 1
    product = f"The {AXIS_NAMES[k - len(axes)]} is {n} × {scale!r} = {n * scale!r}, which torch rounds down"
    return f"{product}. {joined(rules, 'or').capitalize()} gives {got[2 + k]}." if rules else f"{product}. {NO_RULE}"
