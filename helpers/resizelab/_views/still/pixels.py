"""The pixels of a view. Only the part in sight is sent, pooled, so that a large image costs no more than a small."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from . import heat
from .selection import Box, Selection, zyx

NOT_FINITE = 255  # in a picture, whose levels end at 254
_EXACT = 32  # a window of so many pixels a side carries their values
_BAND = 1 << 19  # pixels worked on at once

Tile = dict[str, np.ndarray]
"""One panel's "picture" (C×h×w levels), its "heat" (h×w codes) and, up close, its "values" (C×h×w)."""


class Window:
    """A part of a plane, in cells of several pixels, with each panel's tile. Its attributes go to js/drawing.js."""

    def __init__(self, shape: Sequence[int], most: int, box: Box | None = None) -> None:
        """The part of `box` that lies in an array, in at most `most` cells a side."""
        _, height, width = zyx(shape, 1)
        top, bottom, left, right = box or (0, height, 0, width)
        self.top, self.left = min(top, height - 1), min(left, width - 1)
        self.height, self.width = max(1, min(bottom, height) - top), max(1, min(right, width) - left)
        self.side = max(self.height, self.width)
        self.cell = math.ceil(self.height / most), math.ceil(self.width / most)
        self.panels: dict[str, Tile] = {}

    def by_bands(self, work: Callable[[slice, slice], np.ndarray]) -> np.ndarray:
        """What `work(rows, columns)` makes of each band of rows, joined."""
        rows = self.cell[0] * max(1, _BAND // (self.cell[0] * self.width))
        bottom = self.top + self.height
        columns = slice(self.left, self.left + self.width)
        bands = [work(slice(y, min(y + rows, bottom)), columns) for y in range(self.top, bottom, rows)]
        return np.concatenate(bands, axis=-2)

    def pool(self, reduce: np.ufunc, x: np.ndarray) -> np.ndarray:
        """Reduce the cells of the last two axes. Those at the far edges may be smaller."""
        for size in self.cell:
            pooled = x[..., ::size, :].copy(order="K")
            for k in range(1, min(size, x.shape[-2])):
                part = x[..., k::size, :]
                into = pooled[..., : part.shape[-2], :]
                reduce(into, part, out=into)
            x = pooled.swapaxes(-1, -2)
        return x

    def largest(self, errors: np.ndarray) -> np.ndarray:
        """In each cell, the largest error of any pixel and channel, with its sign. A mean would hide one bad pixel."""
        return heat.farthest(self.pool(np.minimum, errors.min(axis=0)), self.pool(np.maximum, errors.max(axis=0)))

    def picture(self, x: np.ndarray, black: float, white: float) -> np.ndarray:
        """The mean of each cell of a C×H×W array, in levels."""
        x = x.astype(np.result_type(x.dtype, np.float32), copy=False)
        x = self.pool(np.add, x) / self.pool(np.add, np.ones(x.shape[1:], x.dtype))
        levels = ((x - black) * (254 / (white - black)) + 0.5).clip(0, 254).astype(np.uint8)
        levels[:, ~np.isfinite(x).all(axis=0)] = NOT_FINITE
        return levels

    def tile(self, x: np.ndarray, selection: Selection, black: float, white: float) -> Tile:
        """A signal's picture is 2×w: the least and the greatest value in each cell, as shares of the range."""

        def values(rows: slice, columns: slice) -> np.ndarray:
            return selection.planes(x, rows, columns).astype(float)

        if x.ndim == 3:
            ends = [self.pool(end, self.by_bands(values))[0, 0] for end in (np.minimum, np.maximum)]
            tile = {"picture": (np.array(ends) - black) / (white - black)}
        else:
            tile = {"picture": self.by_bands(lambda *band: self.picture(selection.planes(x, *band), black, white))}
        if self.side <= _EXACT:
            tile["values"] = self.by_bands(values)
        return tile


def around(middle: int, count: int, length: int) -> tuple[int, int]:
    """The start and stop of `count` pixels about one, kept within an axis."""
    start = max(0, min(middle - count // 2, length - count))
    return start, min(length, start + count)


def rgb(levels: np.ndarray) -> np.ndarray:
    """A picture as H×W×3, with a checkerboard behind whatever is transparent."""
    image = np.dstack([levels[c % len(levels)] for c in range(3)])
    if len(levels) == 4:
        squares = np.indices(levels.shape[1:]) // max(1, max(levels.shape) // 16)
        behind = np.where(squares.sum(axis=0) % 2, 204, 254)[..., None]
        alpha = levels[3, ..., None] / 254
        image = np.rint(image * alpha + behind * (1 - alpha)).astype(np.uint8)
    image[levels[0] == NOT_FINITE] = heat.PALETTE[heat.NAN, :3]
    return image
