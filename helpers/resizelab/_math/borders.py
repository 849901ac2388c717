"""Borders: what becomes of the taps that fall outside an axis of n pixels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


def _clip(index: np.ndarray, n: int) -> np.ndarray:
    return np.minimum(np.maximum(index, 0), n - 1)


def _mirror(index: np.ndarray, n: int) -> np.ndarray:
    """c b | a b c"""
    period = max(1, 2 * n - 2)
    return np.minimum(index % period, -index % period)


def _reflect(index: np.ndarray, n: int) -> np.ndarray:
    """c b a | a b c"""
    return np.minimum(index % (2 * n), (-1 - index) % (2 * n))


class Border(NamedTuple):
    words: str  # follows "it"
    fold: Callable[[np.ndarray, int], np.ndarray] = _clip  # the pixel that a tap reads
    drops: bool = False  # a tap outside has no weight
    renormalises: bool = False  # and the others make up for it
    blanks: bool = False  # an output whose coordinate, in float64, is past the edge pixel is zero


REPLICATE = Border("repeats the edge pixel")
RENORMALISE = Border("drops the taps outside and renormalises the rest", drops=True, renormalises=True)
ZERO = Border("pads with zeros", drops=True)
MIRROR = Border("mirrors about the edge pixel", _mirror)
REFLECT = Border("mirrors about the image's edge", _reflect)
WRAP = Border("wraps around", np.mod)
# SciPy's default, which blanks the last row of a zoom whenever its coordinate rounds up.
MIRROR_OR_BLANK = Border("mirrors about the edge pixel, but gives 0 for a coordinate past it", _mirror, blanks=True)
BORDERS = (REPLICATE, RENORMALISE, ZERO, MIRROR, REFLECT, WRAP)
