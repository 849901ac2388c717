"""What was measured of one axis: lines that went in, and the lines that came out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._cancelling import checkpoint
from .._referee import reference
from .._referee.arrays import finite_or_zero, rms
from .._referee.bound import U32, Arithmetic
from .._referee.recipe import Axis
from .regression import unsaturated

_MOST_ROWS, _MOST_LINES = 64, 32  # on which candidates are ranked
_END_ROWS = 4  # at each end, which show the border
_ROUNDING_NOISE = 0.9  # of the largest error of one rounding: the rms error after two passes


@dataclass(eq=False)
class Lines:
    """y ≈ factor × W @ x + offset, for the axis's unknown matrix W. Both arrays have a column for each line."""

    x: np.ndarray  # n_in × lines
    y: np.ndarray  # len(rows) × lines
    rows: np.ndarray  # the outputs that y holds
    arithmetic: Arithmetic
    centres: Callable[[], np.ndarray]
    """Roughly where in the input each of the axis's outputs comes from. NaN for one that takes no input."""
    expected: Axis | None = None  # the rows that leave this most are among the `few`

    def __post_init__(self) -> None:
        self.y = finite_or_zero(self.y)
        self.errors: dict[Axis, float] = {}

    def only(self, which: np.ndarray, most: int | None = None) -> "Lines":
        """The rows with these indices or this mask, and the first so many lines."""
        return replace(self, x=self.x[:, :most], y=self.y[which, :most], rows=self.rows[which])

    @cached_property
    def few(self) -> "Lines":
        """The end rows, some at even distances, and some more where the lines have detail."""
        count, detail = len(self.rows), np.abs(np.diff(self.y, axis=0, prepend=self.y[:1])).sum(axis=1).cumsum()
        even = np.linspace(0, count - 1, _MOST_ROWS // 2).astype(int)
        busy = detail.searchsorted(np.linspace(0, detail[-1], _MOST_ROWS // 2))
        misfit = np.abs(self.leftover(*self.predict(self.expected))).sum(axis=1) if self.expected else detail
        chosen = np.r_[:_END_ROWS, count - _END_ROWS : count, even, busy, misfit.argsort()[-_END_ROWS:]]
        return self.only(np.unique(chosen.clip(0, count - 1)) if count > _MOST_ROWS else np.arange(count), _MOST_LINES)

    @cached_property
    def peak(self) -> float:
        return float(np.abs(self.x).max()) or 1.0

    def floor(self, unit: float = 0.0) -> float:
        """The rms error that rounding of the coordinates and weights can leave. By default, in float32."""
        return (unit or max(self.arithmetic.compute, U32)) * self.peak * (len(self.x) / 4 + 8)

    @cached_property
    def noise(self) -> float:
        """The rms error that a right candidate leaves, if the function rounds no more than its type does."""
        return self.floor() + _ROUNDING_NOISE * (self.arithmetic.whole + self.arithmetic.storage * self.peak / 2)

    def predict(self, axis: Axis, nudge: float | np.ndarray = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """W @ x for a candidate, and each row's weight on the fill of a pad."""
        checkpoint()
        pixel, weight, _ = reference.find_taps(axis, self.rows, nudge)
        is_fill = pixel == axis.n_in
        predicted = np.matmul(np.where(is_fill, 0, weight)[:, None], self.x[pixel % axis.n_in])[:, 0]
        return predicted, (weight * is_fill).sum(axis=1, keepdims=True)

    @cached_property
    def _unsaturated(self) -> np.ndarray:
        return unsaturated(self.y)

    def leftover(self, predicted: np.ndarray, fill: np.ndarray) -> np.ndarray:
        """y minus a prediction, under the factor, offset and fill that suit it best. In units of the input."""
        features = np.stack(np.broadcast_arrays(predicted / self.peak, 1.0, fill), axis=-1)
        counted = self._unsaturated | (fill != 0)
        numbers = np.linalg.lstsq(features[counted], self.y[counted])[0]
        left = self.y - (features @ numbers).clip(self.y.min(), self.y.max())
        return left * self.peak / (numbers[0] or self.peak)

    def fits(self, axis: Axis) -> bool:
        """Whether a candidate leaves no more than rounding, in every row."""
        return bool(np.abs(self.leftover(*self.predict(axis))).max() <= 4 * self.noise)

    def error(self, axis: Axis) -> float:
        """The rms of what a candidate leaves over."""
        if axis not in self.errors:
            self.errors[axis] = rms(self.leftover(*self.predict(axis)))
        return self.errors[axis]
