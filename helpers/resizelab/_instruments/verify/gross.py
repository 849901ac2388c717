"""Errors that nothing can excuse. A run that has one is a defect, with no search for a cause."""

import numpy as np

from ..._referee import reference
from ..._referee.bound import coordinate_error
from ..._referee.problem import Problem

_BOUNDS = 8  # more than any wider bound that can be earned
_ROUNDINGS = 32  # at full scale: as many as code is ever allowed that normalises and goes back
_FULL_SCALE = 255
_LEAST_JUMP = 1e-3  # of a weight. A smaller change is a filter's slope.


def is_gross(problem: Problem, output: np.ndarray, outside: np.ndarray) -> bool:
    """Whether any of the values `outside` their bound is too far off for a wider bound, a tie or a saturation."""
    arithmetic = problem.arithmetic
    peak = problem.extremes.peak
    widest = problem.in_arithmetic(arithmetic._replace(row_wide=True))
    unit = max(arithmetic.compute, arithmetic.storage)
    allowed = _BOUNDS * widest.bound + _ROUNDINGS * unit * max(peak, _FULL_SCALE)
    if arithmetic.whole and any(axis.filter.overshoots for axis in problem.axes):
        allowed += peak / 2  # it may saturate between its passes
    is_far = outside & ~(np.abs(problem.error(output)) <= allowed)
    for k, axis in enumerate(problem.axes):
        if axis.filter.jumps:
            nudge = coordinate_error(axis, arithmetic._replace(row_wide=True))
            up, down = (reference.sparse(*reference.find_taps(axis, nudge=n)[:2], axis.n_in) for n in (nudge, -nudge))
            is_tied = abs(up - down).sum(axis=0 if problem.transpose else 1) > _LEAST_JUMP / axis.n_in
            is_far = is_far.compress(~is_tied, axis=2 + k)
    return bool(is_far.any())
