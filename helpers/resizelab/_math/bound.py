"""The error that rounding can cause in each output element. docs/verdicts.md derives every term."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from . import reference
from .filters import Box
from .recipe import Axis

U64, U32, U16, UB16 = 2.0**-53, 2.0**-24, 2.0**-11, 2.0**-8  # unit roundoffs
_FIXED_POINT = 2.0**-12  # half a step of 11-bit weights, the coarsest in use for 8-bit images
_PROBE = 1e-7  # the least move of a coordinate that gives a clean difference in float64


class Arithmetic(NamedTuple):
    """How finely an implementation may work."""

    name: str
    compute: float  # the unit roundoff of coordinates, weights and sums
    tiny: float  # the error of an underflow
    storage: float = 0.0  # the unit roundoff of stored values, if coarser
    whole: float = 0.0  # the error of each rounding to a whole number
    any_step: bool = False  # the input, the weights and every pass may go through the storage type
    row_wide: bool = False  # coordinates are rounded at the size of the row, as normalised ones are


def arithmetic_of(dtype: str) -> Arithmetic:
    floats = {
        "float64": Arithmetic(dtype, 2 * U64, 2.0**-1022),  # doubled, since the reference rounds as much
        "float32": Arithmetic(dtype, U32, 2.0**-126),
        "float16": Arithmetic(dtype, U32, 2.0**-24, U16),
        "bfloat16": Arithmetic(dtype, U32, 2.0**-126, UB16),
    }
    return floats.get(dtype) or Arithmetic(dtype, U32, 0.0, whole=0.5)


def coordinate_error(axis: Axis, arithmetic: Arithmetic, rows: np.ndarray | None = None) -> np.ndarray:
    """How far each source coordinate can be off: the step, the product and the offset each round once."""
    rows = np.arange(axis.n_out) if rows is None else rows
    # Torch computes nearest indices in float32, even for float64 input.
    unit = max(arithmetic.compute, U32) if axis.filter.copies else arithmetic.compute
    if arithmetic.row_wide:
        return np.full(len(rows), 8 * unit * (axis.n_in + 1))
    start, step = map(float, axis.grid)
    return (3 * unit + 2 * U64) * (np.abs(start + step * rows) + 1)


def _stretch(axis: Axis) -> float:
    return max(1.0, float(axis.grid[1])) if axis.filter == Box() else axis.width


class _Terms(NamedTuple):
    """Matrices for one pass."""

    exact: Any
    size: Any  # |w|, with its own error: what the pass does to magnitudes and to earlier errors
    error: Any  # what it adds for each unit of magnitude
    moves: tuple[Any, ...]  # the change in the weights when the coordinate moves


@lru_cache(maxsize=256)
def _shape(axis: Axis, transpose: bool) -> tuple[int, float]:
    """The most terms in one sum, and the largest Σ|w|."""
    taps = reference.all_taps(axis)
    if transpose:
        return int(np.bincount(taps.pixel[taps.weight != 0], minlength=1).max()), 1.0
    return taps.pixel.shape[1], float(np.abs(taps.weight).sum(axis=1).max())


@reference.axis_cache(128)
def _terms(axis: Axis, arithmetic: Arithmetic, transpose: bool, relative: float, dtype: str) -> _Terms:
    index, weight, _ = reference.all_taps(axis)
    build: Any = reference.dense if axis.n_in * axis.n_out <= reference.DENSE else reference.sparse
    absolute, drift, moves = np.zeros((1, 1)), np.zeros((1, 1)), []
    if axis.filter.weight_error:
        absolute += axis.filter.weight_error * (1 + axis.antialias) * arithmetic.compute
        absolute += _FIXED_POINT * bool(arithmetic.whole)
        absolute += 0.75 * arithmetic.storage * (axis.filter.complementary and not axis.antialias)
        delta = coordinate_error(axis, arithmetic)[:, None]
        probe, drift = np.maximum(delta, _PROBE), 3 * delta  # no filter here is steeper, even at the border
        smooth = axis.filter.smooth  # a move back mirrors a move on, up to the curvature
        absolute = absolute + 6 * delta * probe * smooth
        for sign in (1,) if smooth else (1, -1):
            moved = reference.find_taps(axis, nudge=sign * probe[:, 0])
            scale = 1 if axis.filter.jumps else delta / probe  # a jump is as large for the least of moves
            change = np.hstack([moved.weight, -weight]) * scale
            moves.append(build(np.hstack([moved.pixel, index]), change, axis.n_in))
            if build is reference.sparse:
                moves[-1].sum_duplicates()
    width = _stretch(axis)
    error = relative * np.abs(weight) + absolute / width
    matrices = [build(index, values, axis.n_in) for values in (weight, np.abs(weight) + error + drift / width, error)]
    if transpose:  # a gradient sums over outputs, whose coordinates err independently
        matrices, moves = [m.T for m in matrices], [abs(move).T for move in moves]
    exact, size, added, *moves = (m.astype(dtype, copy=False) for m in (*matrices, *moves))
    return _Terms(exact, size, added, tuple(moves))


def _relative(axes: Sequence[Axis], arithmetic: Arithmetic, transpose: bool) -> float:
    """The error in proportion to Σ|w||x|: summing, normalising, and steps kept in the storage type."""
    counts = [_shape(axis, transpose)[0] for axis in axes]
    kind, storage = axes[0].filter, arithmetic.storage
    steps = (2 * len(axes) + 1) * storage * arithmetic.any_step
    if transpose:  # one accumulator takes every contribution, and may be of the storage type
        return (math.prod(counts) + 2 * len(axes)) * max(arithmetic.compute, storage) + steps
    if kind.copies:
        return steps
    if kind.averages:  # the sum may be stored, then divided by one side at a time
        # Torch's kernel for volumes even adds up in the storage type. That is rounding until it costs 5%.
        running = min(math.prod(counts) * storage, 0.05) * (len(axes) == 3)
        return (math.prod(counts) + len(axes)) * arithmetic.compute + max(steps, len(axes) * storage) + running
    if axes[0].antialias:  # the weights are summed too, and the first pass is stored
        return 2 * (sum(counts) + 1) * arithmetic.compute + max(steps, (2 * len(axes) - 1) * storage)
    return (sum(counts) + len(axes)) * arithmetic.compute + max(steps, len(axes) * storage * (not kind.complementary))


def _whole(axes: Sequence[Axis], arithmetic: Arithmetic) -> float:
    """The last rounding to a whole number, and one between passes, which each later pass can enlarge."""
    gain = max(_shape(axis, False)[1] for axis in axes)
    return arithmetic.whole * sum(gain**later for later in range(len(axes)))


def least_bound(axes: Sequence[Axis], arithmetic: Arithmetic, x: np.ndarray) -> np.ndarray:
    """The cheapest terms of `error_bound` alone. An output within these needs no more work."""
    size = reference.apply([abs(reference.matrix(axis)) for axis in axes], x if x.min() >= 0 else abs(x * 1.0))
    positive = size > 0
    size *= _relative(axes, arithmetic, False)
    return np.add(size, _whole(axes, arithmetic), out=size, where=positive)


def error_bound(
    axes: Sequence[Axis], arithmetic: Arithmetic, x: np.ndarray, exact: np.ndarray, transpose: bool
) -> np.ndarray:
    """The bound on each element of the resize of x. `exact` is the reference's result."""
    relative = _relative(axes, arithmetic, transpose)
    bound = np.zeros(exact.shape, np.float64 if x.dtype == np.float64 else np.float32)
    if relative == 0 and not (arithmetic.whole and arithmetic.any_step):  # a copy is exact
        return bound
    underflows = 4 + math.prod(_shape(axis, transpose)[0] for axis in axes) * transpose
    floor = underflows * arithmetic.tiny + (arithmetic.whole and _whole(axes, arithmetic))
    for where, reads in reference.blocks(x, [reference.quick_matrix(axis, transpose) for axis in axes]):
        if reads != slice(0, x.shape[2]):  # a tap of weight zero still has an error
            margin = 6 * math.ceil(1 / axes[0].step) if transpose else 6
            reads = slice(max(0, reads.start - margin), min(x.shape[2], reads.stop + margin))
        value = _working_copy(x[where[0], where[1], reads])
        terms = [_terms(axis, arithmetic, transpose, relative / len(axes), value.dtype.name) for axis in axes]
        *first, moves = terms[0]
        first = [reference.band(m, where[2], reads) for m in (*first, *moves)]
        error = _running_error([_Terms(first[0], first[1], first[2], tuple(first[3:])), *terms[1:]], value, transpose)
        np.add(error, floor, out=error, where=error > 0)
        if arithmetic.storage:  # half a unit in the last place of the stored result
            magnitude = np.abs(exact[where]) + error
            error = error + np.where(magnitude > 0, np.ldexp(arithmetic.storage, np.frexp(magnitude)[1] - 1), 0)
        bound[where] = error
    return bound


def _working_copy(x: np.ndarray) -> np.ndarray:
    """Planes last, with non-finite values as zero. A large block is in float32, where that has the range for it."""
    narrow = x.size > reference.DENSE and x.dtype != np.float64
    value = reference.planes_last(x, np.float32 if narrow else np.float64)
    if not np.isfinite(value).all():
        value = np.nan_to_num(value, posinf=0, neginf=0)
    if narrow and ((size := np.abs(value)).max() > 1e30 or ((size < 1e-20) & (size > 0)).any()):
        return value.astype(np.float64)
    return value


def _running_error(passes: Sequence[_Terms], value: np.ndarray, transpose: bool) -> np.ndarray:
    """Each pass adds errors of its own, and carries on those of the passes before."""
    size, error = np.abs(value), None
    for k, term in enumerate(passes, 1):
        shape = (*value.shape[1:], term.size.shape[0])
        size, value = size.reshape(len(size), -1), value.reshape(len(value), -1)
        new = term.error @ size
        if term.moves:
            new += reduce(np.maximum, (np.abs(move @ (size if transpose else value)) for move in term.moves))
        if error is not None:
            new += term.size @ error.reshape(len(error), -1)
        error = new.T.reshape(shape)
        if k < len(passes):
            size = (term.size @ size).T.reshape(shape)
            value = size if transpose else (term.exact @ value).T.reshape(shape)
    assert error is not None
    return error
