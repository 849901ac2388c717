"""Where and how an output is wrong, for when no cause is found."""

import numpy as np

from .wording import joined, line_nouns

SYMPTOMS = {
    "non-finite": "Among the wrong values is NaN or infinity.",
    "zeros": "All the wrong values are zero.",
    "values": "",
}
_BORDER_SHARE = 8  # the border is at most an eighth of an axis


def where_words(outside: np.ndarray) -> str:
    """Follows "is wrong"."""
    pixels, planes = np.asarray(outside.any(axis=(0, 1))), []
    for axis, noun in ((1, "channel"), (0, "batch item")):
        touched = _touched(outside, axis)
        if len(touched) < min(outside.shape[axis], outside.sum(), 4):
            planes.append(f"in {noun}{'s' if len(touched) > 1 else ''} {joined(list(map(str, touched)))} only")
    return ", ".join([_spatial_words(pixels), *planes])


def _touched(mask: np.ndarray, axis: int) -> np.ndarray:
    return np.flatnonzero(mask.any(axis=tuple(k for k in range(mask.ndim) if k != axis)))


def _spatial_words(mask: np.ndarray) -> str:
    nouns, count = line_nouns(mask.ndim), mask.sum()
    spans = [_span_words(_touched(mask, k), n, nouns[k]) for k, n in enumerate(mask.shape)]
    if any(spans):
        return f"in {joined(list(filter(None, spans)))}"
    if mask.all():
        return "throughout"
    margins = [1 + n // _BORDER_SHARE for n in mask.shape]
    inner = tuple(slice(margin, -margin) for margin in margins)
    return "along the border" if mask[inner].size and not mask[inner].any() else f"in {count:,} of {mask.size:,} pixels"


def _span_words(touched: np.ndarray, n: int, noun: str) -> str:
    """Words for lines that lie together, and leave a good part of the axis alone."""
    first, last, count = touched[0], touched[-1], len(touched)
    if last - first + 1 != count or 2 * count > n:
        return ""
    if count > 1:
        return f"{noun}s {first} to {last}"
    return {0: f"the first {noun}", n - 1: f"the last {noun}"}.get(first, f"{noun} {first}")


def symptom_of(wrong: np.ndarray) -> str:
    """One of SYMPTOMS, which a smaller case must keep."""
    if not np.isfinite(wrong).all():
        return "non-finite"
    return "values" if wrong.any() else "zeros"
