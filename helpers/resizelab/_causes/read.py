"""Read one axis: its centres give the grid, its shape the filter, and its end rows the border."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .._recipes.grids import ALIGNMENTS, STEPPINGS
from .._recipes.resampling import Resampling
from .._referee.borders import BORDERS
from .._referee.definition import CORNERS, HALF_PIXEL, NO_OFFSET
from .._referee.filters import FILTERS, LINEAR, NEAREST, Box, Cubic, Spline
from . import numbers
from .coarse import COARSE_COORDINATES
from .fit import axis_causes
from .lines import Lines
from .nudges import with_ties
from .numbers import free_numbers

DEPTH = 3  # groups of candidates
_SHORT_LIST = 6  # candidates that go on from one step to the next
_SAME_GRID = 0.3  # pixels between the fitted grid and a simpler one that is tried in its place
# What a cause costs, where the usual cost is 1. Of two that fit alike, this takes the more common fault.
_COSTS = {"scale": 0.9, "filter": 1.02, "crop": 1.3, "pad": 1.3}
_NUMBER_COST = 0.25  # of a fitted number


def read_axis(lines: Lines, definition: Resampling, hints: Sequence[Resampling]) -> Iterator[list[Resampling]]:
    """DEPTH lists of candidates for one axis, the best first. Each holds more, until the best leaves only rounding."""
    few, stages = lines.few, _stages(lines, definition, hints)
    found: list[Resampling] = []

    def extended() -> list[Resampling]:
        options = dict.fromkeys(found + _with_borders(few, next(stages, []), definition))
        return sorted(options, key=lambda axis: score([few], [axis], [definition]))

    for _ in range(DEPTH):
        if not found or not (few.error(found[0]) <= few.noise or few.has_odd_rows(found[0])):
            found = extended()
        # A grid that runs off the image can pass for a pad. Where whole pixels are picked, a crop can pass for a scale.
        if _strays(found[0]) or (found[0].window and not found[0].filter.widens):
            found = extended()
        yield found


def score(measured: Sequence[Lines], axes: Sequence[Resampling], definitions: Sequence[Resampling]) -> float:
    """The log of the errors, plus a price for each cause and number. The price is higher on few values."""
    causes = {cause for pair in zip(axes, definitions, strict=True) for cause in axis_causes(*pair)}
    fitted = {(name, numbers.value_of(axis, name)) for axis in axes for name in free_numbers(axis)}
    cost = sum(_COSTS.get(cause, 1) for cause in causes) + _NUMBER_COST * len(fitted)
    if any(axis.nudges for axis in axes):  # the way that each tie goes is fitted too
        cost += _NUMBER_COST
    price = 0.05 + 6 / min(lines.y.size for lines in measured)
    errors = (math.log(max(lines.error(axis), lines.floor())) for lines, axis in zip(measured, axes, strict=True))
    return sum(errors) + price * cost


def _strays(axis: Resampling) -> bool:
    return not axis.window and float(axis.coordinates(np.array(axis.n_out - 1))) > axis.n_in


def _with_borders(few: Lines, candidates: Iterable[Resampling], definition: Resampling) -> list[Resampling]:
    """The candidates that fit the middle rows best, each under every border, and as a crop or a pad."""
    middle = _middle(few)
    # An area has no other grid. Under one, it would pass for a crop.
    possible = (axis for axis in candidates if not axis.filter.averages or axis.alignment == HALF_PIXEL)
    tied = [with_ties(few, axis) for axis in dict.fromkeys(possible)]
    best = sorted(tied, key=lambda axis: score([middle], [axis], [definition]))[:_SHORT_LIST]
    options = [*best, *(option for axis in best for option in borders(axis))]
    for axis in best:  # a wrong step with a wrong start may be one crop
        if {"scale", "alignment"} <= set(axis_causes(axis, definition)):
            plain = axis.but(alignment=definition.alignment, stretch=1.0, shift=0.0)
            options += numbers.windows(plain, few.rows, numbers.centres_of(axis, few.rows))
    return options


def _varied(lines: Lines) -> Lines:
    """Without the rows that are the same in every line, unless all are."""
    is_varied = np.ptp(lines.y, axis=1) > 0
    return lines.only(is_varied) if is_varied.any() else lines


def _middle(lines: Lines) -> Lines:
    """Without those, and without the rows that the border reaches first."""
    varied = _varied(lines)
    count = len(varied.rows)
    return varied.only(np.arange(count // 4, count - count // 4))


def _stages(lines: Lines, definition: Resampling, hints: Sequence[Resampling]) -> Iterator[Iterable[Resampling]]:
    """The definition with one change, then all that has a name, then free numbers, which could also fit rounding."""
    yield [definition, *hints, *grids(definition), *filters(definition)]
    centres = lines.centres()
    known = np.flatnonzero(np.isfinite(centres))
    rows = known[len(known) // 5 : len(known) - len(known) // 5]
    if not len(rows):
        return
    ends = rows[[0, -1]]
    flips = ("output", "input") if centres[rows[-1]] < centres[rows[0]] - 0.5 else ("",)
    bases = [definition.but(flip=flip) for flip in flips]
    fits = [(base, _fitted(lines.few, base, rows, centres[rows])) for base in bases]
    named = [axis for base, fitted in fits for axis in (*_named_near(lines.few, base, fitted, ends), *filters(base))]
    yield named
    closest = min(named, key=lines.few.error)
    coarse = [axis.but(coarse=way) for axis in (definition, closest) for way in COARSE_COORDINATES]
    yield [*coarse, *(axis for base, fitted in fits for axis in _forms(lines, base, fitted, ends))]


def filters(base: Resampling) -> Iterator[Resampling]:
    """The axis under each filter, with each way to antialias."""
    shrinks = base.step > 1 or base.sizes[0] > base.sizes[1]
    for filter in dict.fromkeys([base.filter, *FILTERS]):
        axis = base.but(filter=filter)
        if filter.averages:
            axis = axis.but(alignment=HALF_PIXEL)  # an area has no other grid
        if shrinks or filter != Box():  # when it enlarges, a box is the nearest pixel
            yield axis
        if shrinks and filter.widens and filter != Spline():
            yield axis.but(antialias=not base.antialias)
        if shrinks and filter in (NEAREST, LINEAR, Spline()):  # as scikit-image does
            yield axis.but(antialias=False, blurred=True)


def grids(base: Resampling) -> Iterator[Resampling]:
    """The axis on each grid that has a name, and that no earlier one in the list equals."""
    steppings = [name for name in STEPPINGS if base.scale or name not in ("scale", "rounded size")]
    seen = set()
    for stepping, alignment in itertools.product([base.stepping, *steppings], [base.alignment, *ALIGNMENTS]):
        axis = base.but(alignment=alignment, stepping=stepping)
        key = axis.grid, stepping == base.stepping
        # With a step of 0 every output is one pixel, as it is after many another slip.
        if key not in seen and (axis.step or axis.n_out == 1 or axis == base):
            seen.add(key)
            yield axis


def borders(axis: Resampling) -> list[Resampling]:
    """For a mere copy, or with free numbers, a blank border could pass for any blank edge."""
    can_blank = axis.alignment == CORNERS and not free_numbers(axis)
    usual = not ((axis.filter.copies and not axis.blurred) or axis.filter.averages)
    return [axis.but(border=border) for border in BORDERS if (can_blank if border.blanks else usual)]


def _fitted(few: Lines, base: Resampling, rows: np.ndarray, centres: np.ndarray) -> Resampling:
    """The smooth filter, the border and the free numbers that fit best, from a grid through the rough centres."""
    middle, varied = _middle(few), _varied(few)
    smooth = base.but(filter=base.filter if base.filter.widens else LINEAR)
    axis = numbers.projected(smooth, numbers.GRID, rows, centres)
    for _ in range(2):  # the filter is chosen again on the refined grid
        plain = axis.but(antialias=base.antialias, blurred=False)
        shapes = sorted((shape for shape in filters(plain) if shape.filter.widens), key=middle.error)
        # A cubic's coefficient is free, so it can overtake a filter that is nearer at first.
        cubic = next(shape for shape in shapes if isinstance(shape.filter, Cubic))
        axis = min((_refined(middle, shape) for shape in dict.fromkeys([shapes[0], cubic])), key=middle.error)
    return _refined(varied, min(borders(axis), key=varied.error))


def _refined(lines: Lines, axis: Resampling) -> Resampling:
    names = [*numbers.GRID, "coefficient"] if isinstance(axis.filter, Cubic) else numbers.GRID
    return numbers.refined(lines, axis, names)


def _distance(axis: Resampling, fitted: Resampling, rows: np.ndarray) -> float:
    return np.abs(numbers.centres_of(axis, rows) - numbers.centres_of(fitted, rows)).max()


def _named_near(few: Lines, base: Resampling, fitted: Resampling, rows: np.ndarray) -> Iterator[Resampling]:
    """Every filter on the named grids, crops and pads that are nearest to the fitted grid."""
    centres = numbers.centres_of(fitted, rows)
    for start in (base.but(filter=NEAREST), base.but(filter=LINEAR)):
        named = list(grids(start))
        for alignment in dict.fromkeys([base.alignment, HALF_PIXEL, NO_OFFSET, CORNERS]):
            named += numbers.windows(start.but(alignment=alignment), rows, centres)
        named.sort(key=lambda axis: round(_distance(axis, fitted, rows), 6))
        if start.filter.copies:
            yield from named[: 3 * _SHORT_LIST]
            continue
        shapes = sorted((a for axis in named[:2] for a in filters(axis)), key=_middle(few).error)[:_SHORT_LIST]
        for grid, shape in itertools.product(named[:_SHORT_LIST], shapes):
            yield grid.but(filter=shape.filter, antialias=shape.antialias, blurred=shape.blurred)


def _forms(lines: Lines, base: Resampling, fitted: Resampling, rows: np.ndarray) -> Iterator[Resampling]:
    """The fitted axis with each choice of fewer free numbers that stays near it, fitted again and made short."""
    centres, shaped = numbers.centres_of(fitted, rows), fitted.but(shift=0.0, stretch=1.0)
    shapes = [shaped]
    if isinstance(fitted.filter, Cubic):
        shapes += [shaped.but(filter=filter) for filter in FILTERS if isinstance(filter, Cubic)]
    shapes.append(base.but(border=fitted.border) if base.filter.widens else base)
    if not _middle(lines.few).is_near(fitted):  # then no smooth filter with fewer numbers is
        shapes = [base] if base.filter.copies else []
    for shape in dict.fromkeys(shape for shape in shapes if not shape.filter.averages):
        # A nearest filter's numbers are found by trying, and only all the rows together can settle them.
        on = lines.only(lines.rows >= 0, len(lines.few.y.T)) if shape.filter.copies else lines.few
        forms = [(grid, list[str]()) for grid in grids(shape)]
        forms += [(grid, ["stretch"]) for grid in grids(shape) if grid.stepping == base.stepping]
        forms.append((shape, ["shift"]))
        if not shape.filter.copies:  # whole pixels cannot settle two numbers, as one makes up for the other
            forms.append((shape, ["stretch", "shift"]))
        for grid, names in forms:
            axis = numbers.projected(grid, names, rows, centres)
            if _distance(axis, fitted, rows) <= (2 * _SAME_GRID if shape.filter.copies else _SAME_GRID):
                names = names if shape.filter in FILTERS else [*names, "coefficient"]
                yield numbers.shortened(on, numbers.refined(on, axis, names), names)
