"""The reference: a resize as one sparse float64 matrix per axis, from exact coordinates.

Project the output grid onto the input, find the taps, weigh them, and apply. The gradient is the transpose.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, singledispatch
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from .borders import Border
from .definition import Axis

T = TypeVar("T")
DENSE = 4096  # up to this many weights, a sparse matrix costs more to build than it saves
_LONG = 1 << 15  # pixels
_BLOCK = 1 << 20  # elements worked on at once, which bounds the temporaries


class Taps(NamedTuple):
    """For each output pixel (a row), the input pixels that feed it."""

    pixel: np.ndarray  # folded into the image by the border rule
    weight: np.ndarray
    inside: np.ndarray  # whether the row is clear of the border


@singledispatch
def find_taps(axis: Axis, rows: np.ndarray | None = None, nudge: float | np.ndarray = 0.0) -> Taps:
    """The taps of the output pixels `rows` (default: all), with their coordinates moved by `nudge`."""
    rows = np.arange(axis.n_out) if rows is None else rows
    # 1. Project each output pixel onto the input.
    whole, fraction = project(axis, rows)
    # 2. Weigh the input pixels around it, by their distance.
    index, weight = weigh(axis, whole, fraction + nudge)
    # 3. Bring the taps that fall outside back into the image.
    return fold(axis.border, axis.n_in, index, weight)


def project(axis: Axis, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`start + rows * step` in integer arithmetic, as a whole part and a fraction."""
    start, step = axis.grid
    unit = math.lcm(start.denominator, step.denominator)
    first = start.numerator * (unit // start.denominator)
    stride = step.numerator * (unit // step.denominator)
    if abs(first) + unit + stride * (int(np.abs(rows).max()) + 1) >= 2**62:
        rows = rows.astype(object)  # past int64, Python's own integers take over
    scaled = first + rows * stride
    return (scaled // unit).astype(np.int64), (scaled % unit / unit).astype(np.float64)


def weigh(axis: Axis, whole: np.ndarray, fraction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels in reach of each coordinate, and the filter's weight for each. Both are rows × taps."""
    carry, fraction = np.divmod(fraction, 1)
    offsets, weight = axis.filter.taps(fraction[:, None], axis.step, axis.width)
    return (whole + carry.astype(np.int64))[:, None] + offsets, weight


def fold(border: Border, n: int, index: np.ndarray, weight: np.ndarray) -> Taps:
    """Normalise the weights, and apply the border rule to the taps that fall outside n pixels."""
    outside = (index < 0) | (index >= n)
    inside = ~(outside & (weight != 0)).any(axis=1)
    kept = np.where(outside, 0, weight) if border.drops else weight
    total = (kept if border.renormalises else weight).sum(axis=1, keepdims=True)
    return Taps(border.fold(index, n), kept / np.where(total == 0, 1, total), inside)


def sparse(index: np.ndarray, weight: np.ndarray, n_in: int) -> csr_array:
    rows, taps = index.shape
    return csr_array((weight.flatten(), index.flatten(), np.arange(rows + 1) * taps), shape=(rows, n_in))


def dense(index: np.ndarray, weight: np.ndarray, n_in: int) -> np.ndarray:
    flat = index + n_in * np.arange(len(index))[:, None]
    return np.bincount(flat.ravel(), weight.ravel(), len(index) * n_in).reshape(len(index), n_in)


def axis_cache(size: int) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """`lru_cache` for a function of an axis. Of long axes it keeps only two, as each can take a gigabyte."""

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        short, long = lru_cache(size)(function), lru_cache(2)(function)
        return lambda axis, *rest: (long if max(axis.n_in, axis.n_out) > _LONG else short)(axis, *rest)

    return decorate


@axis_cache(64)
def all_taps(axis: Axis) -> Taps:
    return find_taps(axis)


@axis_cache(128)
def matrix(axis: Axis, transpose: bool = False) -> csr_array:
    """The out×in weights. Zeros are dropped, so that an infinite pixel reaches only the outputs that it feeds."""
    weights = sparse(*all_taps(axis)[:2], axis.columns)
    weights.sum_duplicates()
    weights.eliminate_zeros()
    return weights.T[: axis.n_in].tocsr() if transpose else weights


@axis_cache(512)
def quick_matrix(axis: Axis, transpose: bool) -> Any:
    """`matrix`, for finite data only: dense while it is small."""
    if axis.n_in * axis.n_out > DENSE:
        return matrix(axis, transpose)
    weights = dense(*all_taps(axis)[:2], axis.columns)
    return weights.T[: axis.n_in] if transpose else weights


def blocks(x: np.ndarray, matrices: Sequence[Any]) -> Iterator[tuple[tuple[slice, ...], slice]]:
    """Split a resize of x into pieces: where each lies in the output, and which rows of x it reads."""
    first = matrices[0]
    row = math.prod(max(m.shape) for m in matrices[1:]) * max(first.shape) / first.shape[0]
    if 0 < row * first.shape[0] * x.shape[0] * x.shape[1] <= _BLOCK:
        yield (slice(0, None),) * 2 + (slice(0, first.shape[0]),), slice(0, first.shape[1])
        return
    rows = min(first.shape[0], max(1, int(_BLOCK / row)))
    channels = max(1, int(_BLOCK / (row * rows)))
    items = max(1, channels // x.shape[1])
    starts = range(0, x.shape[0], items), range(0, x.shape[1], channels), range(0, first.shape[0], rows)
    for n, c, y in itertools.product(*starts):
        reads = slice(0, first.shape[1])
        if rows < first.shape[0] and isinstance(first, csr_array):
            used = first.indices[first.indptr[y] : first.indptr[min(y + rows, first.shape[0])]]
            reads = slice(int(used.min()), int(used.max()) + 1) if used.size else slice(0, 1)
        yield (slice(n, n + items), slice(c, c + channels), slice(y, y + rows)), reads


def band(weights: Any, rows: slice, reads: slice) -> Any:
    """The part of the first axis's matrix that one of `blocks` needs."""
    whole = rows.start == 0 and rows.stop >= weights.shape[0] and reads == slice(0, weights.shape[1])
    return weights if whole else weights[rows][:, reads]


def planes_last(x: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    return np.ascontiguousarray(x.transpose(*range(2, x.ndim), 0, 1), dtype=dtype)


def one_pass(weights: csr_array, x: np.ndarray) -> np.ndarray:
    """Resample the first axis and move it to the end. A pass per axis turns `planes_last` back into N, C, ..."""
    return (weights @ x.reshape(len(x), -1)).T.reshape(*x.shape[1:], weights.shape[0])


def apply(matrices: Sequence[Any], x: np.ndarray, between: Callable[[np.ndarray], Any] | None = None) -> np.ndarray:
    """Resample each spatial axis of an N, C, ... array by its matrix, in order. `between` acts between passes."""
    out = np.empty((*x.shape[:2], *(m.shape[0] for m in matrices)))
    for where, reads in blocks(x, matrices):
        piece = one_pass(band(matrices[0], where[2], reads), planes_last(x[where[0], where[1], reads]))
        for weights in matrices[1:]:
            piece = one_pass(weights, between(piece) if between else piece)
        out[where] = piece
    return out
