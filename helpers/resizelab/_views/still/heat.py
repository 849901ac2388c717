"""The colours of a heatmap. Each cell is one signed byte, and of two cells the worse has the larger magnitude.

0 is no error at all. Up to GREYS it is rounding. From there on it is colour: blue for below, and red for above, which
stay apart under every common colour blindness. A page has no Python, so js/stored.js works out the same codes.
"""

import math
from typing import TypedDict

import numpy as np
from PIL.ImageColor import getcolor

from ..._judge.wording import number

SCALES = {"bound": "rounding in grey", "log": "log scale", "linear": "linear scale"}
GREYS = 32
STRONGEST = 127
NAN = -128
NAN_COLOUR = "#ffd400"
_SMALL_CELLS = 50  # cells a side, past which one is hard to see
_SPARSE = 0.03  # the share of coloured cells below which each is drawn 3×3. They then cover about a quarter at most.
Ticks = tuple[str, ...]  # under a colour bar: at the left, in the middle and at the right

_STOPS = {  # the colours of other codes lie evenly between these
    NAN: NAN_COLOUR,
    -STRONGEST: "#053061", -104: "#165292", -80: "#2e78b6", -56: "#60a8d0", -33: "#d4e7f5",
    0: "white", 1: "#f8f8f8", GREYS: "#b2b2b2",
    33: "#fde2d0", 56: "#ec8464", 80: "#c63e3c", 104: "#a01228", STRONGEST: "#67001f",
}  # fmt: skip
_CODES = np.arange(256).astype(np.int8)  # in the order that lets a negative code index from the end
_CHANNELS = np.transpose([getcolor(colour, "RGBA") for colour in _STOPS.values()])
PALETTE = np.column_stack([np.interp(_CODES, list(_STOPS), levels) for levels in _CHANNELS]).round().astype(np.uint8)
BAR = PALETTE[np.r_[-STRONGEST:-GREYS, GREYS + 1 : STRONGEST]]


class Scale(TypedDict):
    """What all panels share: the ends of the log scale as powers of ten, and the end of the linear and the grey one."""

    top: int
    bottom: int
    max: float
    grey: float  # the error that has the darkest grey
    ticks: dict[str, Ticks]


def shared_scale(sizes: list[float], grey: float) -> Scale:
    """For the largest error of each panel that has one, and the largest of any that is within rounding."""
    largest = max(sizes)
    top = min(308, math.ceil(math.log10(largest)))
    bottom = min(top - 4, math.floor(math.log10(min(sizes))) - 2)
    bottom = max(-307, top - 30, bottom)
    both = {"log": ticks(10.0**top, f"±1e{bottom}"), "linear": ticks(largest, "0")}
    return Scale(top=top, bottom=bottom, max=largest, grey=grey, ticks=both)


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
    """H×W×4 colours. A few small coloured cells are grown, so that one bad pixel can be seen."""
    coloured = codes * (abs(codes.astype(int)) > GREYS)
    if max(codes.shape) > _SMALL_CELLS and np.mean(coloured != 0) < _SPARSE:
        around = np.lib.stride_tricks.sliding_window_view(np.pad(coloured, 1), (3, 3)).astype(int)
        grown = farthest(around.min((2, 3)), around.max((2, 3)))
        codes = np.where(grown, grown, codes)
    return PALETTE[codes]


def farthest(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whichever of the two is further from zero."""
    return np.where(high >= -low, high, low)
