"""The colours of a heatmap. Each cell is one signed byte, and of two cells the worse has the larger magnitude.

0 is no error at all. Up to GREYS it is rounding. From there on it is colour: blue for below, and red for above, which
stay apart under every common colour blindness. A page has no Python, so js/stored.js works out the same codes.
"""

import math
from typing import TypedDict

import numpy as np
from PIL.ImageColor import getrgb

from ..._judge.wording import number

SCALES = {"bound": "beyond rounding", "log": "log scale", "linear": "linear scale"}
GREYS, STRONGEST, NAN = 32, 127, -128
NAN_COLOUR = "#ffd400"
_SMALL_CELLS = 50  # cells a side, past which one is hard to see
_SPARSE = 0.03  # the share of coloured cells below which each is drawn larger
Ticks = tuple[str, ...]  # under a colour bar: at the left, in the middle and at the right


def _ramp(count: int, *stops: str) -> np.ndarray:
    """`count` colours that run evenly through the stops, as count×3."""
    places = np.linspace(0, len(stops) - 1, count)
    channels = np.transpose([getrgb(stop) for stop in stops])
    return np.transpose([np.interp(places, range(len(stops)), channel) for channel in channels])


_GREY = _ramp(GREYS, "#f8f8f8", "#b2b2b2")
_RED = _ramp(STRONGEST - GREYS, "#fde2d0", "#ec8464", "#c63e3c", "#a01228", "#67001f")
_BLUE = _ramp(STRONGEST - GREYS, "#053061", "#165292", "#2e78b6", "#60a8d0", "#d4e7f5")
# A code indexes it: a negative one from the end.
PALETTE = np.vstack([getrgb("white"), _GREY, _RED, getrgb(NAN_COLOUR), _BLUE, _GREY]).round().astype(np.uint8)


class Scale(TypedDict):
    """What all panels share: the ends of the log scale as powers of ten, and the end of the linear one."""

    top: int
    bottom: int
    max: float


def shared_scale(sizes: list[float]) -> Scale:
    """For the largest error of each panel that has one."""
    top = min(308, math.ceil(math.log10(max(sizes))))
    bottom = min(top - 4, math.floor(math.log10(min(sizes))) - 2)
    return Scale(top=top, bottom=max(-307, top - 30, bottom), max=max(sizes))


def ticks(end: float, middle: str = "") -> Ticks:
    words = number(end).replace(".0e", "e")
    return f"−{words}", middle, f"+{words}"


def greys(sizes: np.ndarray, darkest: float) -> np.ndarray:
    """By the square root, so that the pattern of the smaller errors shows too."""
    return np.where(sizes > 0, np.ceil(GREYS * np.sqrt(sizes / darkest)).clip(1, GREYS), 0).astype(np.int8)


def colours(errors: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`shares` run from 0, the faintest colour, to 1."""
    codes = np.sign(errors) * (GREYS + 1 + np.rint((STRONGEST - GREYS - 1) * shares.clip(0, 1)))
    return np.where(np.isnan(errors), NAN, codes).astype(np.int8)


def on_shared_scale(errors: np.ndarray, name: str, scale: Scale) -> np.ndarray:
    if name == "linear":
        return colours(errors, abs(errors) / scale["max"])
    return colours(errors, (np.log10(abs(errors)) - scale["bottom"]) / (scale["top"] - scale["bottom"]))


def image(codes: np.ndarray) -> np.ndarray:
    """H×W×3 colours. A few small coloured cells are grown, so that one bad pixel can be seen."""
    coloured = np.where(abs(codes.astype(int)) > GREYS, codes, 0)
    if max(codes.shape) > _SMALL_CELLS and np.mean(coloured != 0) < _SPARSE:
        around = np.lib.stride_tricks.sliding_window_view(np.pad(coloured.astype(int), 1), (3, 3))
        grown = farthest(around.min(axis=(2, 3)), around.max(axis=(2, 3)))
        codes = np.where(grown, grown, codes)
    return PALETTE[codes]


def farthest(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whichever of the two is further from zero."""
    return np.where(high >= -low, high, low)
