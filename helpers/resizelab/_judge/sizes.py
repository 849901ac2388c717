"""The reason for an output of the wrong shape."""

import math
from collections.abc import Callable

import numpy as np

from .._recipes.resampling import Resampling
from .._referee.definition import AXIS_NAMES, simplest_fraction
from .wording import joined

_RULES: dict[str, Callable[[int, float], float]] = {
    "working it out exactly": lambda n, scale: math.floor(n * simplest_fraction(scale)),
    "rounding to the nearest (a half goes up)": lambda n, scale: math.floor(n * scale + 0.5),
    "rounding to the nearest (a half goes to even)": lambda n, scale: round(n * scale),
    "rounding up (ceil)": lambda n, scale: math.ceil(n * scale),
    "working it out in float32": lambda n, scale: math.floor(np.float32(n) * np.float32(scale)),
}


def rules_for(got: tuple[int, ...], axes: tuple[Resampling, ...]) -> list[str]:
    """The ways to round in × scale that give these lengths on every axis."""
    return [words for words, rule in _RULES.items() if tuple(rule(a.n_in, a.scale or 1) for a in axes) == got]


def size_reason(got: tuple[int, ...], axes: tuple[Resampling, ...], rules: list[str]) -> str:
    k = next(k for k, axis in enumerate(axes) if axis.n_out != got[k])
    n, scale = axes[k].n_in, axes[k].scale or 1
    gives = f"{joined(rules, 'or').capitalize()} gives {got[k]}" if rules else "No way of rounding gives this shape"
    return f"The {AXIS_NAMES[k - len(axes)]} is {n} × {scale!r} = {n * scale!r}, which torch rounds down. {gives}."
