"""Least squares, and the numbers that it gives as a person would write them."""

from typing import NamedTuple

import numpy as np

from .._referee.arrays import rms

DOUBT = 4  # standard errors within which two numbers cannot be told apart
NEAR = 3 / 255  # of the input's range: a typical error above this is more than any rounding to 8 bits
_ENOUGH = 24  # values that settle a gain


class Regression(NamedTuple):
    numbers: np.ndarray
    doubts: np.ndarray  # their standard errors
    error: float  # the rms of what is left over


def regress(features: np.ndarray, y: np.ndarray, bias: float = 0.0) -> Regression:
    """The numbers for which `features @ numbers` is nearest to y. `features` is values × numbers.

    `bias` is how far all of y may be off in one direction, which no number of values averages out.
    """
    sizes = np.abs(features).max(axis=0, initial=1e-300)
    inverse = np.linalg.pinv(features / sizes) / sizes[:, None]
    numbers = inverse @ y
    error = rms(y - features @ numbers)
    return Regression(numbers, error * np.linalg.norm(inverse, axis=1) + bias / sizes, error)


def shortest(values: np.ndarray, slack: np.ndarray | float) -> np.ndarray:
    """The values with the fewest decimals that leave each within its slack."""
    rounded = (values.round(digits) for digits in range(18))
    return next((short for short in rounded if np.all(np.abs(short - values) <= slack)), values) + 0.0


def unsaturated(y: np.ndarray) -> np.ndarray:
    """A mask without the least and the greatest value, which may be saturated, if the rest can settle a gain."""
    finite = np.isfinite(y)
    low, high = y.min(initial=np.inf, where=finite), y.max(initial=-np.inf, where=finite)
    inner = (y > low) & (y < high)
    return inner if inner.sum() >= _ENOUGH and 4 * np.ptp(y[inner]) > high - low else finite
