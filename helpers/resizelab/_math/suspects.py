"""The recipes that are tried: every grid and filter that the kit knows, and what can be done around them."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from .borders import BORDERS, MIRROR_OR_BLANK, Border
from .filters import FILTERS, LINEAR, POOL, Box, Spline
from .problem import Trial
from .recipe import (
    CORNER_STEP,
    CORNERS,
    CORNERS_FLOORED,
    HALF_PIXEL,
    LONE_PIXEL_AT_ZERO,
    NO_OFFSET,
    NO_OFFSET_ROUNDED,
    Alignment,
    Clamp,
    Recipe,
)

_USUAL_LIMITS = (0, 255), (0, 1), (-1, 1), (0, 65535), (0, math.inf), (-math.inf, 255), (-math.inf, 1)


def geometries(definition: Recipe, swaps: bool = True) -> list[list[Recipe]]:
    """Every grid and filter, grouped by how many causes set it apart from the definition."""
    levels: list[list[Recipe]] = [[] for _ in range(6)]
    for swapped, base in enumerate(orientations(definition) if swaps else [definition]):
        for changes, filtered in filters(base):
            for more, recipe in _grids(filtered, thorough=changes == 0):
                if not swapped or changes + more <= 1:
                    levels[swapped + changes + more].append(recipe)
    if swaps and len(orientations(definition)) > 1:
        *rest, y, x = definition.axes
        if x.step != y.step:
            exchanged = y._replace(stretch=x.step / y.step), x._replace(stretch=y.step / x.step)
            levels[1].append(definition._replace(axes=(*rest, *exchanged)))
    return levels


def orientations(recipe: Recipe) -> list[Recipe]:
    """The recipe, and the same on the transposed input. With an axis of one pixel, that would mimic other faults."""
    if len(recipe.axes) < 2 or any(1 in (axis.n_in, axis.n_out) for axis in recipe.axes[-2:]):
        return [recipe]
    *rest, y, x = recipe.axes
    turned = (a._replace(n_in=b.n_in, stepping="size") for a, b in ((y, x), (x, y)))
    return [recipe, recipe._replace(axes=(*rest, *turned), transposed=True)]


def filters(definition: Recipe) -> Iterator[tuple[int, Recipe]]:
    own, shrinks = definition.axes[0], any(axis.step > 1 or axis.n_in > axis.n_out for axis in definition.axes)
    for filter in dict.fromkeys([own.filter, *FILTERS]):
        changes, recipe = int(filter != own.filter), definition.on_axes(filter=filter)
        if filter.averages and own.alignment != HALF_PIXEL:  # an area has no other grid
            changes, recipe = changes + 1, recipe.on_axes(alignment=HALF_PIXEL)
        if filter == Box() and not shrinks:  # it is then the nearest pixel
            continue
        yield changes, recipe
        if shrinks and filter.widens and filter != Spline():
            yield changes + 1, recipe.on_axes(antialias=not own.antialias)
        if shrinks and (filter in (LINEAR, Spline()) or filter.copies):  # as scikit-image does
            yield changes + 1, recipe.on_axes(antialias=False, blurred=True)


def _alignments(recipe: Recipe) -> list[Alignment]:
    found = [recipe.axes[0].alignment, HALF_PIXEL]
    if any(axis.n_out == 1 for axis in recipe.axes):
        found.append(LONE_PIXEL_AT_ZERO)
    if not recipe.axes[0].filter.averages:
        found += [NO_OFFSET, CORNERS, CORNER_STEP]
    if recipe.axes[0].filter.copies:
        found += [NO_OFFSET_ROUNDED, CORNERS_FLOORED]
    return list(dict.fromkeys(found))


def _grids(recipe: Recipe, thorough: bool) -> Iterator[tuple[int, Recipe]]:
    """With `thorough`, also the faults that touch one axis only."""
    own, count = recipe.axes[0], len(recipe.axes)
    rules = ["size", "scale", "rounded size"] if own.scale else ["size"]
    steppings = [(own.stepping,) * count, *((rule,) * count for rule in rules)]
    if thorough:
        steppings += itertools.product(rules, repeat=count)
    if thorough or own.filter == LINEAR:
        steppings += [(rule,) * count for rule in ("short input", "short output", "whole")]
    for alignment in _alignments(recipe):
        aligned, seen = recipe.on_axes(alignment=alignment), set()
        for k, stepping in enumerate(steppings):
            stepped = aligned.on_each_axis("stepping", stepping)
            if (steps := tuple(axis.grid[1] for axis in stepped.axes)) not in seen:
                seen.add(steps)
                yield (alignment != own.alignment) + (k > 0), stepped
        for k in range(count) if thorough and count > 1 and alignment != own.alignment else ():
            yield 1, recipe.on_each_axis("alignment", [alignment if j == k else own.alignment for j in range(count)])


def swaps_steps(recipe: Recipe) -> bool:
    if len(recipe.axes) < 2:
        return False
    y, x = recipe.axes[-2:]
    return y.stretch != 1 and math.isclose(y.step, x.grid[1]) and math.isclose(x.step, y.grid[1])


def trimmings(recipe: Recipe, trial: Trial) -> Iterator[list[Recipe]]:
    """Groups of alternatives to what a recipe does around its grid and filter."""
    problem, output = trial
    channels, own = problem.data.shape[1], recipe.axes[0]
    if channels in (3, 4):
        yield [recipe._replace(reversed_channels=not recipe.reversed_channels)]
    yield [recipe.on_axes(border=border) for border in _borders(recipe) if border != own.border]
    if problem.transpose:
        return
    if channels in (2, 4) and problem.extremes.low >= 0:
        yield [recipe._replace(premultiplied=not recipe.premultiplied)]
    if own.filter.overshoots:
        clamps = [Clamp(limits, between) for limits in limits_for(trial) for between in ("", "width", "height")]
        yield [recipe._replace(clamp=clamp) for clamp in clamps if len(recipe.axes) > 1 or not clamp.between]
    overflows = ["result"] if output.dtype.kind in "iu" else []
    if own.filter == POOL and problem.data.dtype.kind in "iu":
        overflows.append("sum")
    yield [recipe._replace(overflow=overflow) for overflow in overflows]


def _borders(recipe: Recipe) -> list[Border]:
    """With free numbers, or for a mere copy, a border of zeros could pass for any blank edge."""
    own, is_fitted = recipe.axes[0], any(axis.stretch != 1 or axis.shift for axis in recipe.axes)
    found = [] if own.filter.copies else list(BORDERS)
    return [*found, MIRROR_OR_BLANK] if own.alignment == CORNERS and not is_fitted else found


def limits_for(trial: Trial) -> list[tuple[float, float] | None]:
    """Only limits that hold the whole input: anything tighter destroys the image, and is no convention."""
    problem, (low, high, _) = trial.problem, trial.problem.extremes
    usual = list(_USUAL_LIMITS)
    if problem.data.dtype.kind in "iu":
        usual.insert(0, (np.iinfo(problem.data.dtype).min, np.iinfo(problem.data.dtype).max))
    return [*dict.fromkeys(limits for limits in usual if limits[0] <= low and high <= limits[1]), None]
