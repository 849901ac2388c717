"""What was measured of one axis: lines that went in, and the lines that came out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._cancelling import checkpoint
from .._recipes.resampling import LEAST_DOUBT, Resampling
from .._referee import reference
from .._referee.arrays import finite_or_zero, rms
from .._referee.bound import U32, Arithmetic
from .regression import DOUBT, NEAR, unsaturated

_MOST_ROWS, _MOST_LINES = 64, 32  # on which candidates are ranked
MOST = 0.75  # of the rows: a name must cover so many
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
    expected: Resampling | None = None  # the rows that leave this most are among the `few`

    def __post_init__(self) -> None:
        self.y = finite_or_zero(self.y)
        self.errors: dict[Resampling, float] = {}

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

    def predict(self, axis: Resampling, nudge: float | np.ndarray = 0.0) -> tuple[np.ndarray, np.ndarray | None]:
        """W @ x for a candidate. If it pads, also each row's weight on the fill."""
        checkpoint()
        pixel, weight, _ = reference.find_taps(axis, self.rows, nudge)
        fill = None
        if axis.pads:
            is_fill = pixel == axis.n_in
            fill = (weight * is_fill).sum(axis=1, keepdims=True)
            pixel, weight = pixel % axis.n_in, np.where(is_fill, 0, weight)
        return np.matmul(weight[:, None], self.x[pixel])[:, 0], fill

    @cached_property
    def _unsaturated(self) -> np.ndarray:
        return unsaturated(self.y)

    def leftover(self, predicted: np.ndarray, fill: np.ndarray | None) -> np.ndarray:
        """y minus a prediction, under the factor, offset and fill that suit it best. In units of the input."""
        if fill is None:
            x, y = predicted[self._unsaturated], self.y[self._unsaturated]
            mean = x.sum() / x.size
            x = x - mean
            factor = x @ y / (x @ x) if np.abs(x).max() > LEAST_DOUBT * self.peak else 0.0
            fitted = (predicted - mean) * factor + y.sum() / y.size
        else:
            features = np.stack(np.broadcast_arrays(predicted / self.peak, 1.0, fill), axis=-1)
            counted = self._unsaturated | (fill != 0)
            numbers = np.linalg.lstsq(features[counted], self.y[counted])[0]
            factor, fitted = numbers[0] / self.peak, features @ numbers
        return (self.y - fitted.clip(self.y.min(), self.y.max())) / (factor or 1)

    def is_near(self, axis: Resampling) -> bool:
        """Whether a candidate leaves no more than the coarsest rounding could."""
        return self.few.error(axis) <= 2 * NEAR * np.ptp(self.x) + 8 * self.noise + self.floor()

    def has_odd_rows(self, axis: Resampling) -> bool:
        """Whether a candidate with no gain gives most rows, and is far off in the rest. No free number mends that."""
        if axis.pads or not axis.filter.widens:
            return False
        errors = np.abs(self.y - self.predict(axis)[0]).max(axis=1)
        return bool(np.quantile(errors, MOST) <= 4 * self.noise < NEAR * errors.max())

    def fits(self, axis: Resampling) -> bool:
        """Whether a candidate leaves no more than rounding, in every row."""
        return bool(np.abs(self.leftover(*self.predict(axis))).max() <= 4 * self.noise)

    def as_good_as(self, axis: Resampling) -> float:
        """The largest error that cannot be told from a candidate's. Chance moves it by about 1/count."""
        return self.error(axis) * (1 + DOUBT / self.y.size) + self.floor()

    def error(self, axis: Resampling) -> float:
        """The rms of what a candidate leaves over."""
        if axis not in self.errors:
            self.errors[axis] = rms(self.leftover(*self.predict(axis)))
        return self.errors[axis]
