"""Filters: how much an input pixel counts, by its distance from the source coordinate. Distances are in pixels."""

import math
from dataclasses import dataclass

import numpy as np

# An overlap below this is float64's own rounding. A real one is at least 1/n_out, which the limits keep larger.
_NO_OVERLAP = 1e-8
_FLOAT64_NOISE = 4e-16


@dataclass(frozen=True)
class _Constant:
    """Two of the same class, with the same fields, are equal."""


class Filter(_Constant):
    """The defaults describe a smooth filter whose weights can be negative."""

    words: str
    code: str  # the same formula in torch, of the distance `d` or its magnitude `t`, for code that is handed out
    radius: float  # the weight is zero from here on
    # In units of roundoff. An estimate: Horner's rule has about six roundings, of numbers around 4.
    weight_error = 24
    smooth = True  # its slope has no kinks
    overshoots = True  # some weights are negative
    jumps = False  # the least move of a coordinate can change the weights outright
    copies = False  # it does no arithmetic on the values
    averages = False  # it is one of the meanings of "area", whose width follows the step already
    complementary = False  # its two weights are worked out as f and 1 - f

    @property
    def widens(self) -> bool:
        """Whether antialiasing means anything to it."""
        return not (self.averages or self.copies)

    def weigh(self, distance: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def slope_between_jumps(self, step: float) -> float:
        return 0.0

    def taps(self, fraction: np.ndarray, step: float, width: float) -> tuple[np.ndarray, np.ndarray]:
        """For a column of coordinates between 0 and 1: the pixels in reach, and their weights before normalising."""
        reach = math.ceil(self.radius * width)
        pixels = np.arange(1 - reach, reach + 1)
        return pixels, self.weigh((pixels - fraction) / width)


class _Positive(Filter):
    weight_error = 3  # up to three roundings, of numbers up to 1
    smooth = overshoots = False


class Nearest(_Positive):
    words = "the nearest pixel"
    code = "((d > -0.5) & (d <= 0.5)).double()"
    radius = 0.5
    weight_error = 0
    jumps = copies = True

    def weigh(self, distance: np.ndarray) -> np.ndarray:
        return ((distance > -0.5) & (distance <= 0.5)).astype(float)


class Linear(_Positive):
    words = "a linear filter"
    code = "(1 - t).clamp(min=0)"
    radius = 1
    complementary = True

    def weigh(self, distance: np.ndarray) -> np.ndarray:
        return np.maximum(1 - np.abs(distance), 0)


@dataclass(frozen=True)
class Cubic(Filter):
    """Keys' cubic, factored so that its zeros are exact."""

    coefficient: float
    radius = 2

    @property
    def words(self) -> str:  # type: ignore[override]
        return f"a cubic coefficient of {self.coefficient:.15g}"

    @property
    def code(self) -> str:  # type: ignore[override]
        a = self.coefficient
        return f"torch.where(t <= 1, (t - 1) * ({a + 2!r} * t * t - t - 1), {a!r} * (t - 1) * (t - 2) ** 2 * (t < 2))"

    def weigh(self, distance: np.ndarray) -> np.ndarray:
        t, a = np.abs(distance), self.coefficient
        near = (t - 1) * ((a + 2) * t * t - t - 1)
        far = a * (t - 1) * (t - 2) ** 2
        return np.where(t <= 1, near, np.where(t < 2, far, 0))


@dataclass(frozen=True)
class Lanczos(Filter):
    radius: int

    @property
    def words(self) -> str:  # type: ignore[override]
        return f"a Lanczos filter of {self.radius} lobes"

    @property
    def code(self) -> str:  # type: ignore[override]
        return f"t.sinc() * (t / {self.radius}).sinc() * (t < {self.radius})"

    def weigh(self, distance: np.ndarray) -> np.ndarray:
        t = np.abs(distance)
        lobes = np.where(t < self.radius, np.sinc(t) * np.sinc(t / self.radius), 0)
        return np.where(t % 1 == 0, t == 0, lobes)  # np.sinc misses its zeros by 1e-17


class Hamming(Filter):
    words = "a Hamming window"
    code = "t.sinc() * (0.54 + 0.46 * (torch.pi * t).cos()) * (t < 1)"
    radius = 1
    smooth = overshoots = False

    def weigh(self, distance: np.ndarray) -> np.ndarray:
        return np.where(np.abs(distance) < 1, np.sinc(distance) * (0.54 + 0.46 * np.cos(np.pi * distance)), 0)


class BSpline(Filter):
    words = "a cubic B-spline with no prefilter, which blurs"
    code = "(2 - t).clamp(min=0) ** 3 - 4 * (1 - t).clamp(min=0) ** 3"
    radius = 2
    overshoots = False

    def weigh(self, distance: np.ndarray) -> np.ndarray:
        t = np.abs(distance)
        return (np.maximum(2 - t, 0) ** 3 - 4 * np.maximum(1 - t, 0) ** 3) / 6


class Spline(Filter):
    """SciPy's order 3. Its prefilter and its B-spline make one filter, whose lobes shrink by a constant ratio."""

    words = "an interpolating cubic B-spline"
    code = (
        "sum((3**0.5 - 2) ** k.abs()"
        " * ((2 - (d - k).abs()).clamp(min=0) ** 3 - 4 * (1 - (d - k).abs()).clamp(min=0) ** 3)"
        " for k in (d.floor() + j for j in (-1, 0, 1, 2)))"
    )
    radius = 28  # by when the lobes are below float64's rounding

    def weigh(self, distance: np.ndarray) -> np.ndarray:
        ratio, before = math.sqrt(3) - 2, np.floor(distance)
        knots = [before + k for k in (-1, 0, 1, 2)]
        return math.sqrt(3) * sum(ratio ** np.abs(k) * BSpline().weigh(distance - k) for k in knots)  # type: ignore[return-value]


class Mitchell(Filter):
    words = "the Mitchell-Netravali cubic"
    code = "torch.where(t < 1, (21 * t - 36) * t * t + 16, (2 - t) ** 2 * (8 - 7 * t) * (t < 2))"
    radius = 2

    def weigh(self, distance: np.ndarray) -> np.ndarray:
        return (BSpline().weigh(distance) + 2 * Cubic(-0.5).weigh(distance)) / 3


class Overlap(_Positive):
    """OpenCV's area, when shrinking."""

    words = "a mean weighted by overlap"
    code = "((step + 1) / 2 - t).clamp(0, min(step, 1))"
    averages = True

    def taps(self, fraction: np.ndarray, step: float, width: float) -> tuple[np.ndarray, np.ndarray]:
        reach = math.ceil((step + 1) / 2)
        pixels = np.arange(1 - reach, reach + 1)
        return pixels, _overlap(pixels - fraction, step)


class Pool(_Positive):
    """Torch's area."""

    words = "the plain mean of every pixel touched"
    code = "((step + 1) / 2 - t > 1e-8).double()"
    weight_error = 0
    averages = True

    def taps(self, fraction: np.ndarray, step: float, width: float) -> tuple[np.ndarray, np.ndarray]:
        first = np.floor(fraction + 0.5 - step / 2 + _NO_OVERLAP).astype(np.int64)
        pixels = first + np.arange(math.ceil(step) + 1)
        return pixels, (_overlap(pixels - fraction, step) > _NO_OVERLAP).astype(float)


class Box(_Positive):
    """Pillow's area."""

    words = "the plain mean of the pixels whose centres are covered"
    code = "((2 * d > -max(step, 1)) & (2 * d <= max(step, 1))).double()"
    averages = jumps = True

    def taps(self, fraction: np.ndarray, step: float, width: float) -> tuple[np.ndarray, np.ndarray]:
        return NEAREST.taps(fraction, step, max(1.0, step))


class TwoTap(_Positive):
    """OpenCV's area unless both axes shrink: the overlap rule for enlarging, applied at any step."""

    words = "an overlap rule cut to two taps"
    code = (
        "torch.where((e := d + (step - 1) / 2) > 0, (1 - e / step).clamp(min=0) * (e <= 1),"
        " ((e + 1) / step).clamp(0, 1))"
    )
    averages = jumps = True

    def taps(self, fraction: np.ndarray, step: float, width: float) -> tuple[np.ndarray, np.ndarray]:
        edge = fraction + (1 - step) / 2
        first = np.floor(edge + _FLOAT64_NOISE * max(1.0, step))
        second = np.maximum(1 - (1 - (edge - first)) / (step or 1), 0)
        return first.astype(np.int64) + np.arange(2), np.hstack([1 - second, second])

    def slope_between_jumps(self, step: float) -> float:
        return 1 / (step or 1)


class Unnamed(Filter):
    """It stands beside measured weights, of which nothing is assumed."""

    words = "measured weights"


def _overlap(distance: np.ndarray, step: float) -> np.ndarray:
    """How much of an input pixel an output pixel covers."""
    return np.maximum(np.minimum(distance + 0.5, step / 2) - np.maximum(distance - 0.5, -step / 2), 0)


NEAREST, LINEAR, POOL = Nearest(), Linear(), Pool()
# Reading an axis tries each of these. Where two are alike at some size, the earlier one is named.
FILTERS: tuple[Filter, ...] = (
    *(NEAREST, LINEAR, Cubic(-0.75), Cubic(-0.5)),
    *(POOL, Overlap(), Box(), TwoTap()),
    *(Lanczos(3), Lanczos(4), Lanczos(2), Lanczos(5)),
    *(Hamming(), Spline(), BSpline(), Mitchell()),
)
