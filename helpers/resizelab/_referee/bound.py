"""The error that rounding can cause in each output element: a running error analysis of y = W x, axis by axis.

u is the unit roundoff of the arithmetic, and v that of a half type's storage. Each pass adds these terms, and carries
on the errors e of the pass before as Σ|w|e.

coordinate   The change in y when c moves by ±3u(|c| + 1). In c = s(i + 0.5) - 0.5, the step, the product and the
             difference each round once. That can bring a further tap into reach. A smooth filter is moved one way
             only, and a term for its curvature covers the other.
weights      kuΣ|x| over the taps. A linear weight takes three roundings of numbers up to 1, so k = 3. The cubic's
             k = 24 is an estimate, which the fuzzer checks: Horner's rule has about six roundings of numbers around 4.
             Lanczos gets the same. Antialiasing doubles k for its normalisation, and divides it by the filter's width.
sum          (n + 1)uΣ|wx| for n products. Area and gradients have one accumulator, so n counts all axes together.
half types   Half a unit in the last place, and vΣ|wx| for each axis's stored weights. For a linear weight and its
             complement, that is 0.75v absolutely. Gradients may be summed in the stored type, and so may 3-D area, up
             to 5%. Off the CPU, antialiasing also stores the raw weights, their total and the quotients.
integers     Half a level for each pass, which later passes enlarge, and 11-bit weights. Saturation is rounding.
underflow    Four of the least normal number, and in a gradient one for each term.

Nearest only copies, so its bound is zero. In a gradient each output's coordinate errs on its own, so those terms add
in absolute value.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from . import reference
from .arrays import finite_or_zero
from .definition import Axis

U64, U32, U16, UB16 = 2.0**-53, 2.0**-24, 2.0**-11, 2.0**-8  # unit roundoffs
_FIXED_POINT = 2.0**-12  # half a step of 11-bit weights, the coarsest that counts as rounding for 8-bit images
_PROBE = 1e-7  # the least move of a coordinate that gives a clean difference in float64
_STEEPEST = 3  # no filter's weight changes faster with the coordinate, even at the border
_MOST_CURVED = 6  # and no smooth filter's slope does
_COMPLEMENT = 0.75  # f and 1 - f, both stored: half a unit in the last place of one, and at most that of the other
ROW_WIDE = 8  # roundings on the way to a coordinate between -1 and 1, and back
_RUNNING_SUM = 0.05  # torch's kernel for volumes adds up in the storage type. That is rounding until it costs so much.
_UNDERFLOWS = 4  # a product and a sum in each of two passes
_MARGIN = 6  # pixels beyond those that are read, in which a tap of weight zero still has an error
_SAFE_IN_FLOAT32 = 1e-20, 1e30  # magnitudes whose errors float32 can work out


class Arithmetic(NamedTuple):
    """How finely an implementation may work."""

    name: str
    compute: float  # the unit roundoff of coordinates, weights and sums
    tiny: float  # the error of an underflow
    storage: float = 0.0  # the unit roundoff of stored values, if coarser
    whole: float = 0.0  # the error of each rounding to a level: 0.5 for integers
    any_step: bool = False  # the input, the weights and every pass may go through the storage type
    stored_weights: bool = False  # antialiasing weights are stored before they are normalised, as on CUDA
    row_wide: bool = False  # coordinates are rounded at the size of the row, as normalised ones are
    wide_sums: bool = False  # a gradient is added up with the roundoff of `compute`, and not in the storage type
    slack: float = 0.0  # a further error in every element, as when it was printed with few digits

    @property
    def coarsest(self) -> float:
        """The unit roundoff of a step that may go through the storage type."""
        return max(self.compute, self.storage)


def arithmetic_of(dtype: str) -> Arithmetic:
    return _FLOATS.get(dtype) or Arithmetic(dtype, U32, 0.0, whole=0.5)


_FLOATS = {
    "float64": Arithmetic("float64", 2 * U64, 2.0**-1022),  # doubled, since the reference rounds as much
    "float32": Arithmetic("float32", U32, 2.0**-126),
    "float16": Arithmetic("float16", U32, 2.0**-24, U16),
    "bfloat16": Arithmetic("bfloat16", U32, 2.0**-126, UB16),
}


def coordinate_error(axis: Axis, arithmetic: Arithmetic, rows: np.ndarray | None = None) -> np.ndarray:
    """How far each source coordinate can be off: the step, the product and the offset each round once."""
    rows = np.arange(axis.n_out) if rows is None else rows
    # Torch computes nearest indices in float32, even for float64 input.
    unit = max(arithmetic.compute, U32) if axis.filter.copies else arithmetic.compute
    if arithmetic.row_wide:
        return np.full(len(rows), ROW_WIDE * unit * (axis.n_in + 1))
    return (3 * unit + 2 * U64) * (np.abs(axis.coordinates(rows)) + 1)


class _Terms(NamedTuple):
    """Matrices for one pass."""

    exact: Any
    size: Any  # |w|, with its own error: what the pass does to magnitudes and to earlier errors
    error: Any  # what it adds for each unit of magnitude
    moves: tuple[Any, ...]  # the change in the weights when the coordinate moves


class _Sums(NamedTuple):
    terms: int  # the most in one sum
    gain: float  # the largest Σ|w|


@lru_cache(maxsize=1024)
def _sums(axis: Axis, transpose: bool) -> _Sums:
    taps = reference.all_taps(axis)
    if transpose:
        return _Sums(int(np.bincount(taps.pixel[taps.weight != 0], minlength=1).max()), 1.0)
    return _Sums(taps.pixel.shape[1], float(np.abs(taps.weight).sum(axis=1).max()))


def _weight_error(axis: Axis, arithmetic: Arithmetic) -> float:
    """The absolute error of each weight, before a widened filter shares it out."""
    error = axis.filter.weight_error * arithmetic.compute + axis.weight_doubt
    if axis.antialias:  # the normalisation doubles it
        error *= 2
    elif axis.filter.complementary:
        error += _COMPLEMENT * arithmetic.storage
    if axis.antialias and arithmetic.stored_weights:  # a small weight underflows in float16
        error += arithmetic.tiny * axis.width
    return error + _FIXED_POINT if arithmetic.whole else error


@reference.axis_cache(512)
def _terms(axis: Axis, arithmetic: Arithmetic, transpose: bool, relative: float, dtype: str) -> _Terms:
    index, weight, _ = reference.all_taps(axis)
    build: Any = reference.dense if axis.n_in * axis.n_out <= reference.DENSE else reference.sparse
    absolute = drift = np.zeros((1, 1))  # each weight's own error, and how far it follows its coordinate's
    moves = []
    if axis.filter.weight_error:
        delta = coordinate_error(axis, arithmetic)[:, None]
        absolute = absolute + _weight_error(axis, arithmetic)
        drift = _STEEPEST * delta
        probe = np.maximum(delta, _PROBE)
        signs = [1, -1]
        if axis.filter.jumps:  # a jump is a tie, which has to be shown and is no part of the bound
            absolute = absolute + delta * axis.filter.slope_between_jumps(axis.step)
            signs = []
        elif axis.is_smooth:  # a move back mirrors a move on, up to the curvature
            absolute = absolute + _MOST_CURVED * delta * probe
            signs = [1]
        for sign in signs:
            moved = reference.find_taps(axis, nudge=sign * probe[:, 0])
            change = np.hstack([moved.weight, -weight]) * (delta / probe)
            moves.append(build(np.hstack([moved.pixel, index]), change, axis.columns))
            if build is reference.sparse:
                moves[-1].sum_duplicates()
    error = relative * np.abs(weight) + absolute / axis.width
    size = np.abs(weight) + error + drift / axis.width
    matrices = [build(index, values, axis.columns) for values in (weight, size, error)]
    if moves and (crossing := _crossing(axis, delta[:, 0])).any():
        neighbours = np.hstack([index[:, :1] - 1, index[:, -1:] + 1]).clip(0, axis.n_in - 1)
        matrices[1] = matrices[1] + build(neighbours, crossing * drift / axis.width, axis.columns)
        if axis.filter.smooth:  # its formula cancels to nothing there, and leaves its rounding
            matrices[2] = matrices[2] + build(neighbours, crossing * absolute / axis.width, axis.columns)
    if transpose:  # a gradient sums over outputs, whose coordinates err independently
        matrices = [m.T[: axis.n_in] for m in matrices]
        moves = [abs(move).T[: axis.n_in] for move in moves]
    exact, size, added, *moves = (m.astype(dtype, copy=False) for m in (*matrices, *moves))
    return _Terms(exact, size, added, tuple(moves))


def _crossing(axis: Axis, delta: np.ndarray) -> np.ndarray:
    """Whether rounding can take each coordinate across a pixel. A further tap then comes into reach."""
    coordinates = axis.coordinates(np.arange(axis.n_out))
    return np.repeat((np.abs(coordinates - np.rint(coordinates)) <= delta)[:, None], 2, axis=1)


def _relative(like: Axis, axes: Sequence[Axis], arithmetic: Arithmetic, transpose: bool) -> float:
    """The error in proportion to Σ|w||x|, if every pass is worked out as the axis `like` is.

    It comes from summing, normalising, and steps kept in the storage type.
    """
    counts = [_sums(axis, transpose).terms for axis in axes]
    filter, storage, passes = like.filter, arithmetic.storage, len(axes)
    any_step = 0.0
    if arithmetic.any_step and not arithmetic.whole:  # the input, then the weights and the result of each pass
        any_step = (2 * passes + 1) * arithmetic.coarsest
    if transpose:  # one accumulator takes every contribution, and may be of the storage type
        stored = 4 * passes if like.antialias and arithmetic.stored_weights else 2 * passes
        each_term = arithmetic.compute if arithmetic.wide_sums else arithmetic.coarsest
        return math.prod(counts) * each_term + stored * arithmetic.coarsest + any_step
    if like.copies:
        return any_step
    if filter.averages:  # the sum may be stored, then divided by one side at a time
        running = min(math.prod(counts) * storage, _RUNNING_SUM) if passes == 3 else 0
        return (math.prod(counts) + passes) * arithmetic.compute + max(any_step, passes * storage) + running
    if like.antialias:  # the weights are summed too, and each pass but the last is stored
        stored = (3 if arithmetic.stored_weights else 1) * passes + passes - 1
        return 2 * (sum(counts) + 1) * arithmetic.compute + max(any_step, stored * storage)
    stored_weights = 0 if filter.complementary else passes * storage
    return (sum(counts) + passes) * arithmetic.compute + max(any_step, stored_weights)


def _whole(axes: Sequence[Axis], arithmetic: Arithmetic) -> float:
    """A rounding to a level after each pass, and perhaps of the input. Each later pass can enlarge it."""
    if not arithmetic.whole:
        return 0.0
    gain = max(_sums(axis, False).gain for axis in axes)
    roundings = len(axes) + 1 if arithmetic.any_step else len(axes)
    return arithmetic.whole * sum(gain**later for later in range(roundings))


def error_bound(
    axes: Sequence[Axis], arithmetic: Arithmetic, x: np.ndarray, exact: np.ndarray, transpose: bool
) -> np.ndarray:
    """The bound on each element of the resize of x. `exact` is the reference's result."""
    relative = max(_relative(axis, axes, arithmetic, transpose) for axis in axes)
    bound = np.zeros(exact.shape, np.float64 if x.dtype == np.float64 else np.float32)
    if relative == 0:  # a copy is exact, unless it is rounded to levels
        return bound + arithmetic.whole if arithmetic.any_step else bound
    underflows = _UNDERFLOWS + (math.prod(_sums(axis, transpose).terms for axis in axes) if transpose else 0)
    floor = underflows * arithmetic.tiny + _whole(axes, arithmetic)
    for where, reads in reference.blocks(x, [reference.quick_matrix(axis, transpose) for axis in axes]):
        if reads != slice(0, x.shape[2]):
            margin = _MARGIN * math.ceil(axes[0].n_out / axes[0].n_in) if transpose else _MARGIN
            reads = slice(max(0, reads.start - margin), min(x.shape[2], reads.stop + margin))
        value = _working_copy(x[where[0], where[1], reads])
        terms = [_terms(axis, arithmetic, transpose, relative / len(axes), value.dtype.char) for axis in axes]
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
        value = finite_or_zero(value)
    if narrow and x.dtype.kind == "f":
        size, (least, most) = np.abs(value), _SAFE_IN_FLOAT32
        if size.max() > most or ((size < least) & (size > 0)).any():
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
