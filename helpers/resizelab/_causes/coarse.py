"""Ways to hold coordinates or weights in too few bits. Each is simulated exactly, so none needs a wider bound."""

from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from .._recipes.resampling import Coarse, Resampling
from .._referee.arrays import to_bits

_SIGNIFICANDS = {"float16": 11, "bfloat16": 8}
_FLOAT32_BITS = 24
_ROUNDINGS = {"rounded": np.rint, "rounded down": np.floor, "rounded up": np.ceil}
_PARTS = "step", "index", "product", "result"  # of a coordinate's formula


def _float_coordinates(bits: int, rounded: tuple[str, ...], axis: Resampling, places: np.ndarray) -> np.ndarray:
    """With some of _PARTS held in a significand of so many bits."""

    def held(part: str, values: Any) -> np.ndarray:
        values = to_bits(values, _FLOAT32_BITS)  # half types compute in float32, and round after
        return to_bits(values, bits) if part in rounded else values

    start, step = axis.grid
    half = 0.5 if start == (step - 1) / 2 and start != 0 else 0.0
    index = held("index", held("index", places.astype(float)) + half)
    product = held("product", index * held("step", np.float64(step)))
    if start == -0.5:  # the nearest pixel is the floor of the product
        return held("result", product) - 0.5
    return held("result", product - half)


def _fixed_coordinates(axis: Resampling, places: np.ndarray) -> np.ndarray:
    """INTER_NEAREST_EXACT in OpenCV 4.10."""
    step = int(axis.grid[1] * 2**16 + Fraction(1, 2))
    return (step * places + step // 2 - axis.sizes[0] % 2) >> 16


def _fixed_fraction(bits: int, how: str, fraction: np.ndarray) -> np.ndarray:
    """Texture units keep 8 bits, OpenCV's warps 5, and its ARM builds 7."""
    return _ROUNDINGS[how](fraction * 2**bits) / 2**bits


COARSE_COORDINATES = [
    Coarse(
        f"rounds its {'step' if rounded == ('step',) else 'coordinates'} to {dtype}",
        coordinates=partial(_float_coordinates, bits, rounded),
    )
    for dtype, bits in _SIGNIFICANDS.items()
    for rounded in (_PARTS[3:], _PARTS[2:], _PARTS[1:], _PARTS[:1], _PARTS)
] + [Coarse("steps in 16.16 fixed point", coordinates=_fixed_coordinates)]
COARSE_WEIGHTS = [
    way
    for dtype, bits in _SIGNIFICANDS.items()
    for way in (
        Coarse(f"rounds the fraction of each coordinate to {dtype}", partial(to_bits, bits=bits)),
        Coarse(f"rounds its weights to {dtype}", weights=partial(to_bits, bits=bits)),
    )
] + [
    Coarse(f"weighs its taps in {bits}-bit fixed point, with each fraction {how}", partial(_fixed_fraction, bits, how))
    for bits in (11, 10, 8, 7, 6, 5, 4)
    for how in _ROUNDINGS
]
