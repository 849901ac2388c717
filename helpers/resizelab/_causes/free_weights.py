"""Weights that follow no rule: each output row is solved for on its own, by least squares in a band."""

import math

import numpy as np

from .._recipes.resampling import Weights
from .._referee.bound import U32
from .lines import Lines
from .regression import DOUBT, NEAR

_BATCH = 1 << 18  # values that are solved for at once
_RIDGE = 1e-13  # of the lines' energy, so that a flat stretch of a picture has a solution too
_OUTLIER = 5  # times the median row's error


def solve_rows(x: np.ndarray, y: np.ndarray, centres: np.ndarray, taps: int) -> tuple[Weights, np.ndarray]:
    """Weights for which y = W @ x + a constant for each row, and a mask of the rows that their band holds.

    x is n_in × lines, and y is n_out × lines. Each band has so many taps about its row's centre.
    """
    n_in, taps = len(x), min(taps, len(x))
    first = (centres.round().astype(int) - taps // 2).clip(0, n_in - taps)
    pixel = first[:, None] + np.arange(taps)
    # Without their means, the constant cannot trade off against the sum of the weights.
    x, y = (np.nan_to_num(lines - lines.mean(axis=1, keepdims=True), copy=False) for lines in (x, y))
    batches = np.array_split(np.arange(len(y)), min(len(y), 1 + pixel.size * x.shape[1] // _BATCH))
    solved = [_solve_twice(x[pixel[rows]], y[rows]) for rows in batches]
    weight, doubt, error = map(np.concatenate, zip(*solved, strict=True))
    spread = np.ptp(x) * np.abs(weight).sum(axis=1).max()
    is_loose = error > min(2 * NEAR * spread, _OUTLIER * np.median(error) + 64 * U32 * spread)
    is_sure = np.abs(weight) > 1.5 * DOUBT * doubt  # among many rows, some tap stands clear of the noise by chance
    is_cut = is_sure[:, 0] & (first > 0) | is_sure[:, -1] & (first < n_in - taps)
    return Weights(pixel, weight, float(np.quantile(doubt.max(axis=1), 0.9))), ~(is_loose | is_cut)


def first_band(n_in: int, n_out: int) -> int:
    """Taps that hold an antialiased cubic."""
    return 2 * math.ceil(2 * max(1, n_in / n_out)) + 3


def solve_dump(lines: Lines) -> Weights | None:
    """None unless the picture settles the weights. Every third line is left out, for the whole output to test."""
    x, y = (np.delete(values, np.s_[::3], axis=1) for values in (lines.x, lines.y))
    taps, centres = first_band(len(x), len(y)), lines.centres()
    if x.shape[1] < 3 * min(taps, len(x)) or not np.isfinite(centres).all():
        return None
    found, _ = solve_rows(x, y, centres, taps)
    gain = np.median(np.abs(found.weight.sum(axis=1)))
    return found if found.doubt < NEAR / 2 * gain else None


def _solve_twice(bands: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The second time, with only the taps that stand clear of the noise. `bands` is rows × taps × lines."""
    weight, doubt, _ = _solve(bands, y)
    return _solve(bands * (np.abs(weight) > (DOUBT - 1) * doubt + U32 / 4)[..., None], y)


def _solve(bands: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights, their standard errors, and each row's rms error."""
    gram, is_used = bands @ bands.mT, bands.any(axis=2)
    inverse = np.linalg.inv(gram + (_RIDGE * gram.max() or 1) * np.eye(bands.shape[1]))
    weight = (inverse @ (bands @ y[..., None]))[..., 0]
    left = y - (weight[:, None] @ bands)[:, 0]
    error = np.sqrt((left**2).sum(axis=1) / np.maximum(y.shape[1] - is_used.sum(axis=1) - 1, 1))
    return weight, is_used * error[:, None] * np.sqrt(np.abs(inverse.diagonal(axis1=1, axis2=2))), error
