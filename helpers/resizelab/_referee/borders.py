"""Borders: what becomes of the taps that fall outside an axis of n pixels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


def _clip(index: np.ndarray, n: int) -> np.ndarray:
    return index.clip(0, n - 1)


def _mirror(index: np.ndarray, n: int) -> np.ndarray:
    """c b | a b c"""
    period = max(1, 2 * n - 2)
    return np.minimum(index % period, -index % period)


def _reflect(index: np.ndarray, n: int) -> np.ndarray:
    """c b a | a b c"""
    return np.minimum(index % (2 * n), (-1 - index) % (2 * n))


_MIRROR_CODE = "torch.minimum(taps % max(2 * n - 2, 1), -taps % max(2 * n - 2, 1))"


class Border(NamedTuple):
    words: str  # follows "at the edge, it"
    fold: Callable[[np.ndarray, int], np.ndarray] = _clip  # the pixel that a tap reads
    code: str = "taps.clamp(0, n - 1)"  # the same in torch, for code that is handed out
    drops: bool = False  # a tap outside has no weight
    renormalises: bool = False  # and the others make up for it
    blanks: bool = False  # an output whose coordinate, in float64, is past the edge pixel is zero


REPLICATE = Border("repeats the edge pixel")
RENORMALISE = Border("uses only the pixels inside the image", drops=True, renormalises=True)
ZERO = Border("pads with zeros", drops=True)
MIRROR = Border("mirrors about the edge pixel", _mirror, _MIRROR_CODE)
REFLECT = Border("mirrors about the image's edge", _reflect, "torch.minimum(taps % (2 * n), (-1 - taps) % (2 * n))")
WRAP = Border("wraps around", np.mod, "(taps % n)")
# SciPy's default, which blanks the last row of a zoom whenever its coordinate rounds up.
MIRROR_OR_BLANK = Border(
    "mirrors about the edge pixel, but gives 0 for a coordinate past it", _mirror, _MIRROR_CODE, blanks=True
)
BORDERS = (REPLICATE, RENORMALISE, ZERO, MIRROR, REFLECT, WRAP, MIRROR_OR_BLANK)
