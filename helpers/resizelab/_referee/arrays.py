"""Comparing arrays of any size and dtype, in float64 and a piece at a time."""

import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

Index = tuple[int, ...]  # of an element: batch, channel, and one to three spatial axes
_CHUNK = 1 << 20  # elements converted to float64 at once
_SAMPLE = 200_000


class Gap(NamedTuple):
    """How far apart two arrays are."""

    max_abs: float
    worst: Index
    unequal: int


def chunks(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Slices that cover an array in order, each small enough to convert to float64."""
    if math.prod(shape) <= _CHUNK:
        yield (slice(0, None),)
        return
    split = next(k for k in range(len(shape)) if math.prod(shape[k + 1 :]) <= _CHUNK)
    step = _CHUNK // math.prod(shape[split + 1 :])
    for *outer, start in itertools.product(*map(range, shape[:split]), range(0, shape[split], step)):
        yield (*(slice(i, i + 1) for i in outer), slice(start, start + step))


def checked_index(at: Any, shape: tuple[int, ...]) -> Index:
    """A user's index of an output element, with no negative part."""
    try:
        return tuple(range(n)[operator.index(i)] for i, n in zip(at, shape, strict=True))
    except (TypeError, ValueError, IndexError):
        raise ValueError(f"at must be an index of the output, whose shape is {shape}, not {at!r}.") from None


def largest_in(error: np.ndarray, where: tuple[slice, ...]) -> tuple[float, Index]:
    """The largest value in one of `chunks`, and its index in the whole array. NaN counts as infinite."""
    flat = int(error.argmax())
    size = float(error.flat[flat])
    starts = [part.start for part in where] + [0] * error.ndim
    index = tuple(int(i) + start for i, start in zip(np.unravel_index(flat, error.shape), starts, strict=False))
    return math.inf if math.isnan(size) else size, index


def difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a - b in float64, so that integers do not wrap. Matching NaNs and infinities give 0, other ones NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        delta = np.subtract(a, b, dtype=np.float64)
    finite = np.isfinite(delta)
    if finite.all():
        return delta
    same = (a == b) | np.isnan(a) & np.isnan(b)
    return np.where(finite, delta, np.where(same, 0, np.nan))


def gap(a: np.ndarray, b: np.ndarray) -> Gap:
    largest, worst, unequal = -1.0, (0,) * a.ndim, 0
    for where in chunks(a.shape):
        error = np.abs(difference(a[where], b[where]))
        unequal += int(np.count_nonzero(error))
        size, index = largest_in(error, where)
        if size > largest:
            largest, worst = size, index
    return Gap(largest, worst, unequal)


def finite_or_zero(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, posinf=0, neginf=0)


def saturate(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else values


def to_bits(values: np.ndarray, bits: int) -> np.ndarray:
    """Round to a significand of so many bits."""
    significand, exponent = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(significand, bits)), exponent - bits)


def rms(values: np.ndarray) -> float:
    peak = float(np.abs(values).max(initial=0))  # scaled first, so that squares neither overflow nor vanish
    return peak and peak * float(np.sqrt(np.mean(np.square(values / peak, dtype=np.float64))))


def sample(*arrays: np.ndarray) -> list[np.ndarray]:
    """The same scattered elements of each array, flat: all of a small one."""
    if arrays[0].size <= _SAMPLE:
        return [array.ravel() for array in arrays]
    where = np.unravel_index(np.random.RandomState(0).randint(arrays[0].size, size=_SAMPLE), arrays[0].shape)
    return [array[where] for array in arrays]
