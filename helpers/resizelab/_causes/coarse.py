"""Ways to hold coordinates or weights in too few bits. Each is simulated exactly, so none needs a wider bound."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from .._math.arrays import to_bits
from .._math.recipe import Axis, Coarse

SIGNIFICANDS = {"float16": 11, "bfloat16": 8}
_FLOAT32_BITS = 24
_ROUNDINGS = {"rounded": np.rint, "rounded down": np.floor, "rounded up": np.ceil}


@dataclass(frozen=True)
class FloatCoordinates(Coarse):
    dtype: str
    rounded: tuple[str, ...]  # of "step", "index", "product" and "result"

    @property
    def words(self) -> str:  # type: ignore[override]
        return f"rounds its {'step' if self.rounded == ('step',) else 'coordinates'} to {self.dtype}"

    def coordinate(self, whole: np.ndarray, fraction: np.ndarray, places: np.ndarray, axis: Axis) -> np.ndarray:
        def held(part: str, values: Any) -> np.ndarray:
            values = to_bits(values, _FLOAT32_BITS)  # half types compute in float32, and round after
            return to_bits(values, SIGNIFICANDS[self.dtype]) if part in self.rounded else values

        start, step = axis.grid
        half = 0.5 if start == (step - 1) / 2 and start != 0 else 0.0
        index = held("index", held("index", places.astype(float)) + half)
        product = held("product", index * held("step", np.float64(step)))
        moved = np.round(whole + fraction - (float(start) + places * float(step)), 9)  # by a shift, or by the bound
        if start == Fraction(-1, 2):  # the nearest pixel is the floor of the product
            return held("result", product) - 0.5 - whole + moved
        return held("result", product - half) - whole + moved


@dataclass(frozen=True)
class FloatFraction(Coarse):
    dtype: str

    @property
    def words(self) -> str:  # type: ignore[override]
        return f"rounds the fraction of each coordinate to {self.dtype}"

    def coordinate(self, whole: np.ndarray, fraction: np.ndarray, places: np.ndarray, axis: Axis) -> np.ndarray:
        return to_bits(fraction, SIGNIFICANDS[self.dtype])


@dataclass(frozen=True)
class FloatWeights(Coarse):
    dtype: str

    @property
    def words(self) -> str:  # type: ignore[override]
        return f"rounds its weights to {self.dtype}"

    def weights(self, weights: np.ndarray) -> np.ndarray:
        return to_bits(weights, SIGNIFICANDS[self.dtype])


@dataclass(frozen=True)
class FixedFraction(Coarse):
    """Texture units keep 8 bits, OpenCV's warps 5, and its ARM builds 7."""

    bits: int
    how: str

    @property
    def words(self) -> str:  # type: ignore[override]
        return f"weighs its taps in {self.bits}-bit fixed point, with each fraction {self.how}"

    def coordinate(self, whole: np.ndarray, fraction: np.ndarray, places: np.ndarray, axis: Axis) -> np.ndarray:
        return _ROUNDINGS[self.how](fraction * 2**self.bits) / 2**self.bits


@dataclass(frozen=True)
class FixedStep(Coarse):
    """INTER_NEAREST_EXACT in OpenCV 4.10."""

    words = "steps in 16.16 fixed point"

    def coordinate(self, whole: np.ndarray, fraction: np.ndarray, places: np.ndarray, axis: Axis) -> np.ndarray:
        step = int(axis.grid[1] * 2**16 + Fraction(1, 2))
        return ((step * places + step // 2 - axis.sizes[0] % 2) >> 16) - whole.astype(float)


_PARTS = "step", "index", "product", "result"
_STAGES = _PARTS[3:], _PARTS[2:], _PARTS[1:], _PARTS[:1], _PARTS
COARSE_COORDINATES: tuple[Coarse, ...] = (
    *(FloatCoordinates(dtype, stages) for dtype in SIGNIFICANDS for stages in _STAGES),
    FixedStep(),
)
COARSE_WEIGHTS: tuple[Coarse, ...] = (
    *(kind(dtype) for dtype in SIGNIFICANDS for kind in (FloatFraction, FloatWeights)),
    *(FixedFraction(bits, how) for bits in (11, 10, 8, 7, 6, 5, 4) for how in _ROUNDINGS),
)
