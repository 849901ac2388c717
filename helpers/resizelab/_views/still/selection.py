"""What a viewer is looking at, and the arrays behind it."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._case.case import wants_grad
from ..._case.tensors import to_numpy
from ..._judge.comparison import Comparison
from ..._math.reference import find_taps

Box = tuple[int, int, int, int]  # top, bottom, left, right


class Selection(NamedTuple):
    against: str = "reference"
    of: str = "output"
    batch: int = 0
    channel: int = -1  # -1: the colour image, and the worst channel's error
    depth: int = 0
    interior: bool = False  # the border is left out
    scale: str = "bound"  # a key of heat.SCALES
    stretch: bool = False  # pictures run from the least value to the greatest, and not over their natural range
    box: Box | None = None  # None: everything
    input_box: Box | None = None
    only: tuple[str, ...] | None = None  # the panels that are in sight, if not all

    def fitted(self, result: Comparison) -> "Selection":
        """The nearest selection that this result has."""
        of = self.of if wants_grad(result.case) else "output"
        shape = shape_of(result, of)
        return self._replace(
            against=self.against if self.against in arrays(result, of) else "reference",
            of=of,
            batch=max(0, min(self.batch, shape[0] - 1)),
            channel=max(-1 if is_colour(shape) else 0, min(self.channel, shape[1] - 1)),
            depth=max(0, min(self.depth, shape[2] - 1)) if len(shape) == 5 else 0,
        )

    def where(self, ndim: int, rows: slice = slice(None), columns: slice = slice(None)) -> tuple[Any, ...]:
        """Takes the selected channels out of an array, as C×H×W. A signal is one row."""
        channels = slice(None) if self.channel < 0 else slice(self.channel, self.channel + 1)
        outer = {3: (None,), 4: (rows,), 5: (self.depth, rows)}[ndim]
        return (slice(self.batch, self.batch + 1), channels, *outer, columns)

    def planes(self, x: np.ndarray, rows: slice = slice(None), columns: slice = slice(None)) -> np.ndarray:
        return x[self.where(x.ndim, rows, columns)][0]


def is_colour(shape: tuple[int, ...]) -> bool:
    return shape[1] in (3, 4) and len(shape) > 3


def shape_of(result: Comparison, of: str) -> tuple[int, ...]:
    return result.judge.problem(of).expected.shape


def arrays(result: Comparison, of: str) -> dict[str, np.ndarray]:
    """The values that can be drawn: those of the right shape."""
    shape, found = shape_of(result, of), ((name, result[name].values(of)) for name in result)
    return {name: to_numpy(x) for name, x in found if x is not None and x.shape == shape and x.numel()}


def interior(result: Comparison, of: str) -> tuple[slice, ...]:
    """On each axis, the pixels whose filter stays inside the image: at least one in from the edge, if there is room."""
    parts = []
    for axis, n in zip(result.judge.problem(of).recipe.axes, shape_of(result, of)[2:], strict=True):
        inside = np.flatnonzero(find_taps(axis).inside)
        margin = max(1, inside[0], axis.n_out - 1 - inside[-1]) if inside.size else 1
        margin = math.ceil(margin * n / axis.n_out)
        parts.append(slice(margin, n - margin) if n > 2 * margin else slice(0, n))
    return (slice(0, None), slice(0, None), *parts)
