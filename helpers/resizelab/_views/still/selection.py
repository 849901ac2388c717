"""What a viewer is looking at."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._referee.arrays import Index

Box = tuple[int, int, int, int]  # top, bottom, left, right


class Selection(NamedTuple):
    against: str = "reference"
    of: str = "output"
    interior: bool = False  # the border is left out
    batch: int = 0
    channel: int = -1  # -1: the colour image, and the worst channel's error
    depth: int = 0
    scale: str = "bound"  # a key of heat.SCALES
    stretch: bool = False  # pictures run from the least value to the greatest, and not over their natural range
    box: Box | None = None  # None: everything
    input_box: Box | None = None
    only: tuple[str, ...] | None = None  # the panels that are in sight, if not all

    def within(self, shape: Sequence[int]) -> "Selection":
        """The nearest slice that an array of this shape has."""
        return self._replace(
            batch=max(0, min(self.batch, shape[0] - 1)),
            channel=max(first_channel(shape), min(self.channel, shape[1] - 1)),
            depth=max(0, min(self.depth, zyx(shape, 1)[0] - 1)),
        )

    def at(self, index: Index, shape: Sequence[int]) -> "Selection":
        """The slice that holds an element. A colour image stays in colour."""
        channel = -1 if self.channel == first_channel(shape) == -1 else index[1]
        return self._replace(batch=index[0], channel=channel, depth=zyx(index)[0])

    def where(self, ndim: int, rows: slice, columns: slice) -> tuple[Any, ...]:
        """The index that takes the selected slice out of an array, as 1×C×H×W. A signal is one row."""
        channels = slice(None) if self.channel < 0 else slice(self.channel, self.channel + 1)
        outer = {3: (None,), 4: (rows,), 5: (self.depth, rows)}[ndim]
        return (slice(self.batch, self.batch + 1), channels, *outer, columns)

    def planes(self, x: np.ndarray, rows: slice = slice(None), columns: slice = slice(None)) -> np.ndarray:
        """The selected slice, as C×H×W."""
        return x[self.where(x.ndim, rows, columns)][0]


def zyx(index: Sequence[int], missing: int = 0) -> tuple[int, ...]:
    """The spatial part of an index or a shape, filled up to three axes."""
    return (missing, missing, *index[2:])[-3:]


def first_channel(shape: Sequence[int]) -> int:
    """-1 if it is a colour image, whose channels can be shown together, and else 0."""
    return -1 if shape[1] in (3, 4) and len(shape) > 3 else 0
