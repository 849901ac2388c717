"""The parts of a recipe that can be switched, each with its cause id and the words for it."""

import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .borders import BORDERS
from .filters import FAMILIES, LINEAR, POOL, Cubic, Filter
from .problem import Problem
from .recipe import AXIS_NAMES, CORNER_STEP, CORNERS, HALF_PIXEL, NO_OFFSET, Recipe, simplest_fraction


class Switch(NamedTuple):
    cause: str
    words: str  # follows "it"
    apply: Callable[[Recipe], Recipe]
    fitted: int = 0  # how many numbers were fitted to the output
    rare: bool = False  # tried only when the usual suspects fail, and with at most one other switch


def _setting(cause: str, words: str, rare: bool = False, **changes: object) -> Switch:
    return Switch(cause, words, lambda recipe: recipe.on_axes(**changes), rare=rare)


def filter_switch(problem: Problem, other: Filter, rare: bool = False) -> Switch:
    own = problem.recipe.axes[0].filter
    return _setting("filter", f"uses {other.words} where the definition has {own.words}", rare, filter=other)


def shift_switch(shifts: tuple[float, ...]) -> Switch:
    names = AXIS_NAMES[-len(shifts) :]
    moved = [f"{shift:g} pixels along the {name}" for shift, name in zip(shifts, names, strict=True) if shift]
    amount = f"{shifts[0]:g} pixels on every axis" if len(shifts) > 1 == len(set(shifts)) else " and ".join(moved)

    def apply(recipe: Recipe) -> Recipe:
        return recipe._replace(axes=tuple(a._replace(shift=s) for a, s in zip(recipe.axes, shifts, strict=True)))

    return Switch("alignment", f"samples with a shift of {amount}", apply, len(set(shifts) - {0}))


def switches(problem: Problem, output: np.ndarray) -> list[Switch]:
    """Every fixed switch that could matter for this case. `scale` comes first, as it wins a draw."""
    own = problem.recipe.axes[0]
    found = list(_scales(problem))
    for other in (HALF_PIXEL, CORNERS, NO_OFFSET, CORNER_STEP):
        if other != own.alignment and own.filter != POOL:
            words = f"samples at {other.words}, where the definition has {own.alignment.words}"
            found.append(_setting("alignment", words, other == CORNER_STEP and not own.antialias, alignment=other))
    steps = [float(axis.step) for axis in problem.recipe.axes if axis.step > 1]
    if own.antialias:
        found.append(_setting("antialias", "does not antialias (its filter keeps its width)", antialias=False))
    elif steps:
        widths = " and ".join(dict.fromkeys(f"{step:.3g}×" for step in steps))
        rare = own.filter != LINEAR and not isinstance(own.filter, Cubic)
        found.append(_setting("antialias", f"antialiases (its filter is {widths} as wide)", rare, antialias=True))
    for family in FAMILIES:
        found += [filter_switch(problem, f, own.filter not in family) for f in family if f != own.filter]
    for border in BORDERS:
        if border != own.border and not own.filter.copies:
            words = f"{border.words} at the border, where the definition {own.border.words}"
            found.append(_setting("border", words, border=border))
    for name, bits in (("float16", 11), ("bfloat16", 8)):
        for offset in (0.0, 0.5, None) if own.filter != POOL else ():
            what = "the fraction of each coordinate" if offset is None else "its coordinates"
            found.append(_setting("precision", f"rounds {what} to {name}", True, rounded=(bits, offset)))
    return found if problem.transpose else [*found, *_clamps(problem, output), *_mix_ups(problem)]


def _scales(problem: Problem) -> Iterator[Switch]:
    axes = problem.recipe.axes
    if axes[0].scale is None:
        return
    options = []
    for axis in axes:
        scale = axis.scale or 1.0
        steps = {Fraction(axis.n_in, axis.n_out): f"in/out = {axis.n_in}/{axis.n_out}"}
        steps.setdefault(1 / simplest_fraction(scale), f"1/scale_factor = 1/{scale:g}")
        rounded = max(1, round(axis.n_in * scale))
        steps.setdefault(Fraction(axis.n_in, rounded), f"in over the rounded size = {axis.n_in}/{rounded}")
        options.append({axis.step: steps[axis.step]} | steps)
    silent = ""
    for chosen in sorted(
        itertools.product(*options), key=lambda c: sum(s != a.step for s, a in zip(c, axes, strict=True))
    ):
        changed = [
            f"{labels[step]} along the {name} where the definition has {labels[axis.step]}"
            for step, axis, labels, name in zip(chosen, axes, options, AXIS_NAMES[-len(axes) :], strict=True)
            if step != axis.step
        ]
        if changed:
            yield Switch("scale", f"steps by {', and by '.join(changed)}{silent}", _with_steps(chosen))


def _with_steps(steps: tuple[Fraction, ...]) -> Callable[[Recipe], Recipe]:
    return lambda r: r._replace(axes=tuple(a._replace(step=step) for a, step in zip(r.axes, steps, strict=True)))


def _clamps(problem: Problem, output: np.ndarray) -> Iterator[Switch]:
    """Only to limits that hold the whole input: anything tighter destroys the image and is no convention."""
    if not problem.recipe.axes[0].filter.overshoots:
        return
    low, high, _ = problem.extremes
    floor, ceiling = float(np.fmin.reduce(output, None)), float(np.fmax.reduce(output, None))
    ranges = [(floor if floor in (low, min(low, 0)) else -np.inf, ceiling if ceiling >= high else np.inf)]
    if ceiling not in (high, 1, 255, 65535):
        ranges = [(ranges[0][0], np.inf)]
    if output.dtype.kind in "iu":
        ranges.insert(0, (np.iinfo(output.dtype).min, np.iinfo(output.dtype).max))
    elif low >= 0 and high <= 255 and floor >= 0 and ceiling <= 255:
        ranges.append((0, 255 if high > 1 else 1))
    moments = {"last": "after the width pass too", "first": "after the height pass too", "the end": "at the end"}
    for k, limits in enumerate(dict.fromkeys(ranges)):
        for after in moments if output.dtype.kind in "iu" else reversed(moments):
            if limits != (-np.inf, np.inf):
                words = f"clamps to [{limits[0]:g}, {limits[1]:g}] {moments[after]}"
                rare = k > 0 or (after == "the end") == (output.dtype.kind in "iu")
                yield Switch("clamp", words, _with(clamp=limits, clamp_after=after), rare=rare)


def _with(**changes: object) -> Callable[[Recipe], Recipe]:
    return lambda recipe: recipe._replace(**changes)  # type: ignore[arg-type]


def _mix_ups(problem: Problem) -> Iterator[Switch]:
    if problem.data.shape[1] == 3:
        yield Switch("channels", "reverses the channels (RGB for BGR)", _with(reversed_channels=True), rare=True)
    if len(problem.recipe.axes) < 2 or any(1 in (axis.n_in, axis.n_out) for axis in problem.recipe.axes[-2:]):
        return  # with an axis of one pixel, a swap mimics other faults

    def transposed(recipe: Recipe) -> Recipe:
        *rest, y, x = recipe.axes
        axes = [a._replace(n_in=b.n_in, step=a.step * Fraction(b.n_in, a.n_in)) for a, b in ((y, x), (x, y))]
        return recipe._replace(axes=(*rest, *axes), transposed=True)

    yield Switch("axes", "swaps height and width (the image is transposed)", transposed, rare=True)
    *rest, y, x = (axis.step for axis in problem.recipe.axes)
    if x != y:
        yield Switch("axes", "swaps the steps of height and width", _with_steps((*rest, x, y)), rare=True)
