"""The colours of a heatmap. Each cell is one signed byte, and of two cells the worse has the larger magnitude.

0 is no error at all. Up to GREYS it is rounding. From there on it is colour: blue for below, and red for above, which
stay apart under every common colour blindness. js/stored.js does the same sums for a page.
"""

import math
from typing import Any

import numpy as np

SCALES = {"bound": "beyond rounding", "log": "log scale", "linear": "linear scale"}
GREYS, STRONGEST, NAN = 32, 127, -128
NAN_COLOUR = (255, 212, 0)
_ZERO, _GREY = (255, 255, 255), [(248, 248, 248), (178, 178, 178)]
_ABOVE = [(253, 226, 208), (236, 132, 100), (198, 62, 60), (160, 18, 40), (103, 0, 31)]
_BELOW = [(212, 231, 245), (96, 168, 208), (46, 120, 182), (22, 82, 146), (5, 48, 97)]
_SPARSE = 0.03  # the share of coloured cells below which each is drawn larger


def _ramp(stops: list[tuple[int, int, int]], count: int) -> np.ndarray:
    places = np.linspace(0, 1, count), np.linspace(0, 1, len(stops))
    return np.transpose([np.interp(*places, channel) for channel in np.transpose(stops)])


def _palette() -> np.ndarray:
    """A negative code indexes it from the end."""
    above, below = (np.r_[_ramp(_GREY, GREYS), _ramp(stops, STRONGEST - GREYS)] for stops in (_ABOVE, _BELOW))
    return np.rint(np.r_[[_ZERO], above, [NAN_COLOUR], below[::-1]]).astype(np.uint8)


PALETTE = _palette()


def shared_scale(sizes: list[float]) -> dict[str, float]:
    """For the largest errors of all panels: the ends of the log scale as powers of ten, and that of the linear one."""
    top = min(308, math.ceil(math.log10(max(sizes, default=1))))
    bottom = max(-307, top - 30, min(top - 4, math.floor(math.log10(min(sizes, default=1))) - 2))
    return {"top": top, "bottom": bottom, "max": max(sizes, default=1.0)}


def greys(sizes: np.ndarray, darkest: float) -> np.ndarray:
    """By the square root, so that the pattern of the smaller errors shows too."""
    return np.where(sizes > 0, np.ceil(GREYS * np.sqrt(sizes / (darkest or 1))).clip(1, GREYS), 0).astype(np.int8)


def colours(errors: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`shares` run from 0, the faintest colour, to 1."""
    codes = np.sign(errors) * (GREYS + 1 + np.rint((STRONGEST - GREYS - 1) * shares.clip(0, 1)))
    return np.where(np.isnan(errors), NAN, codes).astype(np.int8)


def on_shared_scale(errors: np.ndarray, name: str, scale: dict[str, float]) -> np.ndarray:
    if name == "linear":
        return colours(errors, np.abs(errors) / scale["max"])
    return colours(errors, (np.log10(np.abs(errors)) - scale["bottom"]) / (scale["top"] - scale["bottom"]))


def image(codes: np.ndarray, enlarge: bool) -> Any:
    """H×W×3 colours. With `enlarge`, a few coloured cells are grown, so that one bad pixel can be seen."""
    rank = 2 * np.abs(codes.astype(np.int16)) + (codes < 0)
    coloured = rank > 2 * GREYS + 1
    if enlarge and coloured.mean() < _SPARSE:
        grown = np.lib.stride_tricks.sliding_window_view(np.pad(rank * coloured, 1), (3, 3)).max(axis=(2, 3))
        codes = np.where(grown > 0, np.where(grown % 2, -1, 1) * (grown // 2), codes)
    return PALETTE[codes]
