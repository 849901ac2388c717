"""The pixels of a view. Only the part in sight is sent, pooled, so that a large image costs no more than a small."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._judge.comparison import Comparison
from ..._math.arrays import difference
from ..._math.problem import Problem
from . import heat
from .scene import value_ranges
from .selection import Box, Selection, arrays

NOT_FINITE = 255  # in a picture, whose levels end at 254
INPUT = ""  # the input's name among the panels, which no runner can have
_EXACT = 32  # a window of so many pixels a side carries their values
_BAND = 1 << 19  # pixels worked on at once


class Window(NamedTuple):
    """A part of a plane, in cells of several pixels."""

    top: int
    left: int
    height: int
    width: int
    cell: tuple[int, int]

    @classmethod
    def over(cls, shape: tuple[int, ...], box: Box | None, most: int) -> "Window":
        height, width = (1, *shape[2:])[-2:]
        top, bottom, left, right = box or (0, height, 0, width)
        top, left = max(0, min(top, height - 1)), max(0, min(left, width - 1))
        height, width = max(1, min(bottom, height) - top), max(1, min(right, width) - left)
        return cls(top, left, height, width, (math.ceil(height / most), math.ceil(width / most)))

    def by_bands(self, work: Callable[[slice, slice], np.ndarray]) -> np.ndarray:
        """What `work` makes of each band of rows, joined."""
        rows, bottom = self.cell[0] * max(1, _BAND // (self.cell[0] * self.width)), self.top + self.height
        columns = slice(self.left, self.left + self.width)
        bands = [work(slice(y, min(y + rows, bottom)), columns) for y in range(self.top, bottom, rows)]
        return np.concatenate(bands, axis=-2)

    def pool(self, reduce: np.ufunc, x: np.ndarray) -> np.ndarray:
        """Reduce the cells of the last two axes. Those at the far edges may be smaller."""
        for size in self.cell:
            pooled = x[..., ::size, :].copy(order="K") if size > 1 else x
            for k in range(1, min(size, x.shape[-2])):
                part = x[..., k::size, :]
                reduce(into := pooled[..., : part.shape[-2], :], part, out=into)
            x = pooled.swapaxes(-1, -2)
        return x

    def largest(self, errors: np.ndarray) -> np.ndarray:
        """In each cell, the largest error of any pixel and channel, with its sign. A mean would hide one bad pixel."""
        high, low = self.pool(np.maximum, errors.max(axis=0)), self.pool(np.minimum, errors.min(axis=0))
        return np.where(high >= -low, high, low)

    def heat(self, errors: np.ndarray, allowed: Any, within: float, beyond: float) -> np.ndarray:
        """Grey up to `within` for errors that are allowed, and colour up to `beyond` for the rest."""
        sizes = np.abs(errors)
        codes = heat.greys(self.pool(np.maximum, sizes.max(axis=0)), within)
        if allowed is None:
            return codes
        worst = self.largest(errors * ~(sizes <= allowed))
        return np.where(worst == 0, codes, heat.colours(worst, np.abs(worst) / (beyond or 1)))

    def picture(self, x: np.ndarray, black: float, white: float) -> np.ndarray:
        x = x.astype(np.float64 if x.itemsize > 2 and x.dtype != np.float32 else np.float32, copy=False)
        if self.cell != (1, 1):
            x = self.pool(np.add, x) / self.pool(np.add, np.ones(x.shape[1:], x.dtype))
        levels = ((x - black) * x.dtype.type(254 / (white - black)) + 0.5).clip(0, 254).astype(np.uint8)
        if not (finite := np.isfinite(x)).all():
            levels[:, ~finite.all(axis=0)] = NOT_FINITE
        return levels

    def drawn(self, x: np.ndarray, selection: Selection, black: float, white: float) -> dict[str, np.ndarray]:
        """The picture, as C×h×w levels. For a signal it is the least and the greatest share of the range in a cell."""
        values = selection.planes(x, slice(self.top, self.top + self.height), slice(self.left, self.left + self.width))
        if x.ndim == 3:
            ends = np.concatenate([self.pool(end, values[0].astype(np.float64)) for end in (np.minimum, np.maximum)])
            found = {"picture": ((ends - black) / (white - black)).astype(np.float32)}
        else:
            found = {"picture": self.by_bands(lambda *band: self.picture(selection.planes(x, *band), black, white))}
        if max(self.height, self.width) <= _EXACT:
            found["values"] = values.astype(np.float64)
        return found


def window(result: Comparison, selection: Selection, scene: dict[str, Any], most: int) -> dict[str, Any] | None:
    """Each panel's picture and heatmap, at most `most` cells a side."""
    drawn = arrays(result, selection.of)
    if not drawn:
        return None
    part, panels = Window.over(scene["shape"], selection.box, most), {}
    with np.errstate(all="ignore"):
        for panel in scene["panels"]:
            if (name := panel["name"]) in drawn and name in (selection.against, *(selection.only or drawn)):
                panels[name] = part.drawn(drawn[name], selection, *scene["ranges"][selection.stretch])
                if name != selection.against:
                    panels[name]["heat"] = _heatmap(result, selection, scene, panel, part)
    return part._asdict() | {"panels": panels}


def input_window(problem: Problem, selection: Selection, most: int) -> dict[str, Any] | None:
    x = problem.data
    if not x.size or INPUT not in (selection.only or [INPUT]):
        return None
    if x.ndim == 5 and selection.of == "output":
        depth = problem.recipe.axes[0].coordinates(np.array(selection.depth))
        selection = selection._replace(depth=int(np.rint(depth).clip(0, x.shape[2] - 1)))
    part = Window.over(x.shape, selection.input_box, most)
    with np.errstate(all="ignore"):
        drawn = part.drawn(x, selection, *value_ranges(problem)[selection.stretch])
    return part._asdict() | {"panels": {INPUT: drawn}}


def _heatmap(
    result: Comparison, selection: Selection, scene: dict[str, Any], panel: dict[str, Any], part: Window
) -> np.ndarray:
    drawn, run, base = arrays(result, selection.of), result[panel["name"]], result[selection.against]

    def codes(rows: slice, columns: slice) -> np.ndarray:
        errors = difference(*(selection.planes(drawn[side.name], rows, columns) for side in (run, base)))
        if scene["interior"]:
            (z0, z1), (y0, y1), (x0, x1) = [[0, 1], [0, 1], *scene["interior"]][-3:]
            ys, xs = np.ogrid[rows, columns]
            errors = np.where((ys >= y0) & (ys < y1) & (xs >= x0) & (xs < x1) & (z0 <= selection.depth < z1), errors, 0)
        if selection.scale != "bound":
            return heat.on_shared_scale(part.largest(errors), selection.scale, scene["scale"])
        index = selection.where(len(scene["shape"]), rows, columns)
        allowed = result.judge.allowance(run, base, selection.of, index)[0] if panel["is_beyond"] else None
        return part.heat(errors, allowed, panel["within"], panel["beyond"])

    return part.by_bands(codes)


def rgb(levels: np.ndarray) -> np.ndarray:
    """A picture as H×W×3, with a checkerboard behind whatever is transparent."""
    image = np.broadcast_to(levels[:3], (3, *levels.shape[1:])).transpose(1, 2, 0).copy()
    if len(levels) == 4:
        square = max(1, max(levels.shape) // 16)
        ys, xs = np.ogrid[: len(image), : image.shape[1]]
        behind, alpha = np.where((ys // square + xs // square) % 2, 204, 254)[..., None], levels[3, ..., None] / 254
        image = np.rint(image * alpha + behind * (1 - alpha)).astype(np.uint8)
    image[levels[0] == NOT_FINITE] = heat.NAN_COLOUR
    return image
