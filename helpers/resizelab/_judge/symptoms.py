"""Where and how an output is wrong, for when no cause is found."""

import numpy as np

from .._math.problem import Problem
from .wording import LINES, joined, number

_FEW = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_BORDER_SHARE = 8  # the border is at most an eighth of an axis
_NEARLY_ALL = 0.9
_MOST_VALUES = 100_000  # that are looked at


def where_words(outside: np.ndarray) -> str:
    """Follows "is wrong"."""
    pixels = outside.any(axis=1)
    parts = [_spatial_words(np.asarray(pixels.any(axis=0)), int(pixels.sum()))]
    for axis, noun in ((1, "channel"), (0, "batch item")):
        touched = _touched(outside, axis)
        if len(touched) < outside.shape[axis] and len(touched) <= 3 and outside.sum() > len(touched):
            parts.append(f"in {noun}{'s' if len(touched) > 1 else ''} {joined(list(map(str, touched)))} only")
    return ", ".join(parts)


def _touched(mask: np.ndarray, axis: int) -> list[int]:
    return np.flatnonzero(mask.any(axis=tuple(k for k in range(mask.ndim) if k != axis))).tolist()


def _spatial_words(mask: np.ndarray, count: int) -> str:
    nouns = LINES[-mask.ndim :] if mask.ndim > 1 else ("pixel",)
    spans = [_span_words(_touched(mask, k), n, nouns[k]) for k, n in enumerate(mask.shape)]
    if count == 1:
        return "in one pixel, in " + " and ".join(filter(None, spans)) if any(spans) and mask.ndim > 1 else _in(spans)
    if any(spans):
        return _in(spans)
    if edges := _edges(mask, nouns):
        return edges
    if count <= len(_FEW) and 2 * count < mask.size:
        return f"in {_FEW[count - 1]} scattered pixels"
    return "throughout" if mask.mean() >= _NEARLY_ALL else f"in {mask.sum():,} of {mask.size:,} pixels"


def _in(spans: list[str]) -> str:
    return "in " + (" and ".join(filter(None, spans)) or "its one pixel")


def _span_words(touched: list[int], n: int, noun: str) -> str:
    """Words for lines that lie together, and leave a good part of the axis alone."""
    first, last, count = touched[0], touched[-1], len(touched)
    if last - first + 1 != count or 2 * count > n:
        return ""
    if first == 0 or last == n - 1:
        end = "first" if first == 0 else "last"
        return f"the {end} {noun}" if count == 1 else f"the {end} {count} {noun}s"
    return f"{noun} {first}" if count == 1 else f"{noun}s {first} to {last}"


def _edges(mask: np.ndarray, nouns: tuple[str, ...]) -> str:
    """Words for errors that all lie near the edges, and fill most of an edge."""
    margins = [max(1, n // _BORDER_SHARE) if n > 2 else 0 for n in mask.shape]
    inner = tuple(slice(margin, n - margin) for margin, n in zip(margins, mask.shape, strict=True))
    if not any(margins) or mask[inner].any():
        return ""
    rest, named = mask.copy(), []
    for k, noun in enumerate(nouns):
        for index, end in ((0, "first"), (-1, "last")):
            if margins[k] and np.mean(mask.take(index, axis=k)) >= 0.5:
                np.moveaxis(rest, k, 0)[index] = False
                named.append(f"the {end} {noun}")
    if not named:
        return ""
    return f"at the border, in {joined(named)}" if len(named) <= 2 and not rest.any() else "along the border"


def how_words(problem: Problem, output: np.ndarray, outside: np.ndarray) -> tuple[str, str]:
    """What the wrong values are like: a kind, which a smaller case must keep, and words that follow "they are"."""
    where = np.unravel_index(np.flatnonzero(outside)[:_MOST_VALUES], outside.shape)
    got, error = output[where], problem.error(output, where)
    if np.isnan(got).all():
        return "non-finite", "NaN"
    if not np.isfinite(got).any():
        return "non-finite", "infinite" if np.isinf(got).all() else "NaN or infinite"
    if not np.isfinite(got).all():
        return "non-finite", "partly NaN or infinite"
    if not np.isfinite(error).all():
        return "values", "finite where they should not be"
    if not got.any():
        return "zeros", "zero"
    if len(got) > 2 and (got == got[0]).all():
        return "values", f"{got[0]:.7g}"
    if (error > 0).all() or (error < 0).all():
        side, sizes = "high" if error[0] > 0 else "low", np.abs(error)
        is_steady = np.ptp(sizes) <= 0.02 * sizes.max()
        return "values", f"too {side}, by {'' if is_steady else 'up to '}{number(float(sizes.max()))}"
    return "values", ""
