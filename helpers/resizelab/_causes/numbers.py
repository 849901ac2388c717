"""Fit the free numbers of one axis: a shift, a stretch of the step, and a cubic's coefficient."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._recipes.resampling import Resampling, Window
from .._referee.filters import FILTERS, Cubic
from .lines import Lines
from .nudges import with_ties

GRID = ("shift", "stretch")
_MOST_TRIES = 12  # of each fit
_MOST_DIGITS = 8  # as many as float32 has
_SETTLED_DIGITS = 3  # past these, a number need not be shown to its last digit
_WILDEST = 64  # stretch, beyond which the centres are taken for noise
_SCAN = 10  # units of a last digit, that are tried each way for a filter with no slope to follow


def free_numbers(axis: Resampling) -> list[str]:
    is_fitted = {"stretch": axis.stretch != 1, "shift": axis.shift, "coefficient": axis.filter not in FILTERS}
    return [name for name in is_fitted if is_fitted[name] and not axis.weights]


def are_settled(lines: Lines, axis: Resampling) -> bool:
    """Whether the lines show each free number to its last digit: two more or two less there must fit worse."""
    lines = lines if axis.filter.jumps else lines.few
    for name in free_numbers(axis):
        value = value_of(axis, name)
        digits = next((digits for digits in range(_SETTLED_DIGITS) if round(value, digits) == value), _SETTLED_DIGITS)
        for move in (-2, 2):
            moved = with_numbers(axis, [name], [value + move / 10**digits])
            if moved.stretch > 0 and lines.error(with_ties(lines, moved)) <= lines.as_good_as(with_ties(lines, axis)):
                return False
    return True


def value_of(axis: Resampling, name: str) -> float:
    return getattr(axis.filter if name == "coefficient" else axis, name)


def with_numbers(axis: Resampling, names: Sequence[str], values: Sequence[float] | np.ndarray) -> Resampling:
    for name, value in zip(names, map(float, values), strict=True):
        axis = axis.but(filter=Cubic(value)) if name == "coefficient" else axis.but(**{name: value})
    return axis


def centres_of(axis: Resampling, rows: np.ndarray) -> np.ndarray:
    return axis.in_input(axis.coordinates(rows))


def projected(axis: Resampling, names: Sequence[str], rows: np.ndarray, centres: np.ndarray) -> Resampling:
    """The axis, with the shift or stretch or both that bring these rows nearest to these centres."""
    if not names:
        return axis
    start, now = np.array([value_of(axis, name) for name in names]), centres_of(axis, rows)
    slopes = [centres_of(with_numbers(axis, names, start + unit), rows) - now for unit in np.eye(len(names))]
    found = with_numbers(axis, names, start + np.linalg.lstsq(np.transpose(slopes), centres - now)[0])
    return found if 1 / _WILDEST < found.stretch < _WILDEST else axis


def windows(axis: Resampling, rows: np.ndarray, centres: np.ndarray) -> Iterator[Resampling]:
    """The axis under each crop or pad, before or after the resize, that puts these rows near these centres."""
    step = abs(np.ptp(centres) / (np.ptp(rows) or 1)) or 1
    for before, estimate in ((False, axis.n_in / step), (True, axis.n_out * step)):
        if axis.alignment.corner_step:
            estimate = (axis.n_out - 1) * step + 1 if before else (axis.n_in - 1) / step + 1
        reach = 3 if axis.filter.copies else 1  # whole pixels show the step less well
        for length in range(max(1, round(estimate) - reach), round(estimate) + reach + 1):
            at_0, at_1 = (axis.but(stepping="size", window=Window(before, start, length)) for start in (0, 1))
            unit = np.mean(centres_of(at_1, rows) - centres_of(at_0, rows)) or 1
            start = round(np.mean(centres - centres_of(at_0, rows)) / unit)
            found = at_0.but(window=Window(before, start, length))
            if any(found.margins):
                yield found
            if before and length == axis.n_in:  # it only moves the image
                yield axis.but(shift=start)


def refined(lines: Lines, axis: Resampling, names: Sequence[str]) -> Resampling:
    """The axis with the numbers that leave the least over, by least squares from those that it has."""
    from scipy.optimize import least_squares

    if not names or not axis.filter.widens or lines.y.size < len(names):
        return axis
    start = np.array([value_of(axis, name) for name in names])
    # A unit of each moves the furthest coordinate by about one pixel.
    units = np.array([axis.stretch / (1 + axis.step * axis.n_out) if name == "stretch" else 1 for name in names])
    reach = np.where(np.array(names) == "stretch", axis.stretch / 2, np.inf)

    def at(moves: np.ndarray) -> Resampling:
        return with_numbers(axis, names, start + (moves * units).clip(-reach, reach))

    def leftover(moves: np.ndarray) -> np.ndarray:
        return lines.leftover(*lines.predict(at(moves))).ravel()

    tries = _MOST_TRIES * (len(names) + 1)
    return at(least_squares(leftover, np.zeros(len(names)), method="lm", ftol=1e-3, max_nfev=tries).x)


def shortened(lines: Lines, axis: Resampling, names: Sequence[str]) -> Resampling:
    """The axis with each number in turn as the shortest decimal that fits as well."""
    for k, name in enumerate(names):
        options, best = [], axis
        for digits in range(_SETTLED_DIGITS + 2 if axis.filter.copies else _MOST_DIGITS):
            options.append(min(_decimals(best, name, digits), key=lines.error))
            best = min(best, options[-1], key=lines.error) if axis.filter.copies else best
        # One more number lowers the error by about 1/(2 × count) by chance alone.
        allowed = lines.error(best) * (1.01 + 8 / lines.y.size) + lines.floor(lines.arithmetic.compute)
        axis = next((option for option in options if lines.error(option) <= allowed), best)
        axis = refined(lines, axis, names[k + 1 :])
    return axis


def _decimals(axis: Resampling, name: str, digits: int) -> list[Resampling]:
    """The axis with that number rounded. For a stretch, the round number may also be the scale."""
    offsets = sorted(range(-_SCAN, _SCAN + 1), key=abs) if axis.filter.copies else [0]
    values = [round(value_of(axis, name) + offset * 10**-digits, digits) + 0.0 for offset in offsets]
    if name == "stretch":
        scale = round(1 / (axis.step or 1), digits)
        values += [axis.stretch / (scale * axis.step)] if scale * axis.step else []
        values = [value for value in values if 0.5 < value / axis.stretch < 2] or [1.0]
    return [with_numbers(axis, [name], [value]) for value in values]
