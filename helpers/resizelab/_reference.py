"""The referee: a resize as one sparse float64 matrix per axis, from exact coordinates. It imports no torch.

Project the output grid onto the input, find the taps, weigh them, and apply. The gradient is the transpose.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

T = TypeVar("T")
HALF = Fraction(1, 2)
AREA_FILTERS = ("pool", "overlap", "box", "two-tap")
DENSE = 4096  # up to this many weights, a sparse matrix costs more to build than it saves
_LONG = 1 << 15  # pixels
_BLOCK = 1 << 20  # elements worked on at once, which bounds the temporaries


class Axis(NamedTuple):
    """How one axis is resampled."""

    n_in: int
    n_out: int
    step: Fraction  # input pixels per output pixel, unless the corners are aligned
    filter: str  # nearest, linear, cubic, lanczos, or one of AREA_FILTERS
    parameter: float = 0.0  # the cubic coefficient, or the Lanczos lobes
    alignment: str = "half-pixel"  # or corners, legacy, corner-step
    shift: float = 0.0
    border: str = "replicate"  # or renormalise, zero, reflect, mirror, wrap
    antialias: bool = False
    rounded: tuple[int, float | None] | None = None  # so many bits of the coordinate plus an offset, or of its fraction

    def __hash__(self) -> int:  # hashing a Fraction is slow, and axes are the keys of every cache
        return hash((self[:2], self[3:], self.step.numerator))


class Taps(NamedTuple):
    """For each output pixel (a row), the input pixels that feed it."""

    pixel: np.ndarray  # folded into the image by the border rule
    weight: np.ndarray
    inside: np.ndarray  # whether the row is clear of the border


@lru_cache(maxsize=1024)
def simplest_fraction(value: float) -> Fraction:
    """The simplest fraction that rounds to this float: 2.3 is 23/10."""

    def between(low: Fraction, high: Fraction) -> Fraction:
        whole = math.floor(low)
        if math.ceil(low) <= high:
            return Fraction(math.ceil(low))
        return whole + 1 / between(1 / (high - whole), 1 / (low - whole))

    below, above = (Fraction(math.nextafter(value, toward)) for toward in (0, math.inf))
    return between((below + Fraction(value)) / 2, (above + Fraction(value)) / 2)


@lru_cache(maxsize=4096)
def define(n_in: int, n_out: int, mode: str, scale: float | None, corners: bool, antialias: bool) -> Axis:
    """Torch's documented definition of one axis. With antialias, the documentation promises Pillow's."""
    step = 1 / simplest_fraction(scale) if scale else Fraction(n_in, n_out)
    if mode.startswith("nearest"):
        return Axis(n_in, n_out, step, "nearest", alignment="legacy" if mode == "nearest" else "half-pixel")
    if mode == "area":
        return Axis(n_in, n_out, step, "pool")
    filters = {"bicubic": ("cubic", -0.5 if antialias else -0.75), "lanczos": ("lanczos", 3.0)}
    alignment, border = "corners" if corners else "half-pixel", "renormalise" if antialias else "replicate"
    return Axis(n_in, n_out, step, *filters.get(mode, ("linear", 0.0)), alignment, 0.0, border, antialias)


@lru_cache(maxsize=4096)
def grid(axis: Axis) -> tuple[Fraction, Fraction]:
    """Output pixel i samples the input at `start + i * step`, where input pixel j is centred on j."""
    step = axis.step
    if axis.alignment.startswith("corner"):
        step = Fraction(axis.n_in - 1, axis.n_out - 1) if axis.n_out > 1 else Fraction(0)
    if axis.alignment in ("half-pixel", "corner-step"):
        return (step - 1) / 2, step
    return (-HALF if axis.alignment == "legacy" and axis.filter == "nearest" else Fraction(0)), step


def _exact(start: Fraction, step: Fraction, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`start + rows * step` in integer arithmetic, as a whole part and a fraction."""
    unit = math.lcm(start.denominator, step.denominator)
    first, stride = start.numerator * (unit // start.denominator), step.numerator * (unit // step.denominator)
    if abs(first) + unit + stride * (int(rows[-1]) + 1) >= 2**62:
        rows = rows.astype(object)
    scaled = first + rows * stride
    return (scaled // unit).astype(np.int64), (scaled % unit / unit).astype(np.float64)


def to_bits(values: np.ndarray, bits: int) -> np.ndarray:
    """Round to a significand of so many bits."""
    significand, exponent = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(significand, bits)), exponent - bits)


def _weigh(axis: Axis, distance: np.ndarray, step: float) -> np.ndarray:
    t, a = np.abs(distance), axis.parameter
    match axis.filter:
        case "linear":
            return np.maximum(1 - t, 0)
        case "cubic":  # Keys' cubic, factored so that its zeros are exact
            return np.where(t <= 1, (t - 1) * ((a + 2) * t * t - t - 1), np.where(t < 2, a * (t - 1) * (t - 2) ** 2, 0))
        case "lanczos":
            return np.where(t % 1 == 0, t == 0, np.where(t < a, np.sinc(t) * np.sinc(t / a), 0))
        case "overlap":  # each input pixel counts by how much of it the output pixel covers
            return np.maximum(np.minimum(distance + 0.5, step / 2) - np.maximum(distance - 0.5, -step / 2), 0)
        case _:  # nearest and box: the pixels whose centres are covered
            return ((distance > -0.5) & (distance <= 0.5)).astype(float)


def stretch(axis: Axis) -> float:
    """How much wider the filter is made when shrinking."""
    widens = axis.filter == "box" or axis.antialias and axis.filter in ("linear", "cubic", "lanczos")
    return max(1.0, float(grid(axis)[1])) if widens else 1.0


def find_taps(axis: Axis, rows: np.ndarray | None = None, nudge: float | np.ndarray = 0.0) -> Taps:
    """The taps of the output pixels `rows` (ascending; default: all), with their coordinates moved by `nudge`."""
    rows = np.arange(axis.n_out) if rows is None else rows
    start, exact_step = grid(axis)
    step = float(exact_step)
    if axis.filter == "pool":  # the plain mean of every input pixel that the output pixel touches
        first, _ = _exact(Fraction(0), axis.step, rows)
        last, rest = _exact(axis.step, axis.step, rows)
        index = first[:, None] + np.arange(math.ceil(axis.step) + 1)
        return _fold(axis, index, (index < (last + (rest > 0))[:, None]).astype(float))
    whole, fraction = _exact(start + (1 - exact_step) / 2 if axis.filter == "two-tap" else start, exact_step, rows)
    if axis.rounded:
        bits, offset = axis.rounded
        if offset is None:
            fraction = to_bits(fraction, bits)
        else:
            fraction = to_bits(to_bits(whole + fraction + offset, bits) - offset, bits) - whole
    carry, fraction = np.divmod(fraction + (axis.shift + nudge), 1)
    whole = (whole + carry.astype(np.int64))[:, None]
    if axis.filter == "two-tap":  # the overlap rule for enlarging, applied at any step
        second = np.maximum(1 - (1 - fraction) / (step or 1), 0)
        return _fold(axis, whole + np.arange(2), np.stack([1 - second, second], axis=1))
    radius = {"cubic": 2, "lanczos": axis.parameter, "linear": 1, "overlap": (step + 1) / 2}.get(axis.filter, 0.5)
    width = stretch(axis)
    reach = math.ceil(radius * width)
    offsets = np.arange(1 - reach, reach + 1)
    return _fold(axis, whole + offsets, _weigh(axis, (offsets - fraction[:, None]) / width, step))


def _fold(axis: Axis, index: np.ndarray, weight: np.ndarray) -> Taps:
    """Normalise the weights, and apply the border rule to the taps that fall outside."""
    n = axis.n_in
    outside = (index < 0) | (index >= n)
    inside = ~(outside & (weight != 0)).any(axis=1)
    if axis.border == "renormalise":
        weight = np.where(outside, 0, weight)
    total = weight.sum(axis=1, keepdims=True)
    weight = weight / np.where(total == 0, 1, total)
    if axis.border == "zero":
        weight[outside] = 0
    elif axis.border == "wrap":
        index = index % n
    elif axis.border == "reflect":  # c b a | a b c
        index = np.minimum(index % (2 * n), (-1 - index) % (2 * n))
    elif axis.border == "mirror" and n > 1:  # c b | a b c
        index = np.minimum(index % (2 * n - 2), -index % (2 * n - 2))
    return Taps(np.minimum(np.maximum(index, 0), n - 1), weight, inside)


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
    weights = sparse(*all_taps(axis)[:2], axis.n_in)
    weights.sum_duplicates()
    weights.eliminate_zeros()
    return weights.T.tocsr() if transpose else weights


@axis_cache(512)
def quick_matrix(axis: Axis, transpose: bool) -> Any:
    """`matrix`, for finite data only: dense while it is small."""
    if axis.n_in * axis.n_out > DENSE:
        return matrix(axis, transpose)
    weights = dense(*all_taps(axis)[:2], axis.n_in)
    return weights.T if transpose else weights


def blocks(x: np.ndarray, matrices: Sequence[Any]) -> Iterator[tuple[tuple[slice, ...], slice]]:
    """Split a resize of x into pieces: where each lies in the output, and which rows of x it reads."""
    first = matrices[0]
    row = math.prod(max(m.shape) for m in matrices[1:]) * max(first.shape) / first.shape[0]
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


def apply(matrices: Sequence[csr_array], x: np.ndarray, clamp: tuple[float, float] | None = None) -> np.ndarray:
    """Resample each spatial axis of an N, C, ... array by its matrix, in order, clamping after each if asked."""
    out = np.empty((*x.shape[:2], *(m.shape[0] for m in matrices)))
    for where, reads in blocks(x, matrices):
        piece = planes_last(x[where[0], where[1], reads])
        for weights in (band(matrices[0], where[2], reads), *matrices[1:]):
            piece = one_pass(weights, piece)
            if clamp:
                piece = piece.clip(*clamp)
        out[where] = piece
    return out
