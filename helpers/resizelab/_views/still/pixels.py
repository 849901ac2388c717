"""The pixels of a view. Only the part in sight is sent, pooled, so that a large image costs no more than a small."""

import math
from typing import Any

import numpy as np

from ..._judge.comparison import Comparison
from ..._judge.wording import number
from ..._math.arrays import difference
from ..._math.reference import matrix
from .scene import Selection, arrays

NOT_FINITE = 255  # in a picture, whose levels end at 254
_EXACT = 32  # a window of so many pixels a side carries their values
_BAND = 1 << 19
_SHOWN_TAPS = 8


def planes(x: np.ndarray, selection: Selection) -> np.ndarray:
    """The selected channels as C×H×W. A signal is one row."""
    x = x[selection.batch]
    x = x if selection.channel < 0 else x[selection.channel : selection.channel + 1]
    return x[:, None] if x.ndim == 2 else x[:, selection.depth] if x.ndim == 4 else x


def _pool(reduce: np.ufunc, x: np.ndarray, cell: tuple[int, int]) -> np.ndarray:
    """Reduce blocks of the last two axes. Those at the far edges may be smaller."""
    for axis, size in zip((-2, -1), cell, strict=True):
        x = x if size == 1 else reduce.reduceat(x, np.arange(0, x.shape[axis], size), axis)
    return x


def _errors(a: np.ndarray, b: np.ndarray, cell: tuple[int, int]) -> np.ndarray:
    """In each cell, the largest error of any pixel and channel, with its sign. A mean would hide one bad pixel."""
    delta = difference(a, b)
    high, low = _pool(np.maximum, delta.max(axis=0), cell), _pool(np.minimum, delta.min(axis=0), cell)
    return np.where(high >= -low, high, low)


def _picture(x: np.ndarray, cell: tuple[int, int], black: float, white: float) -> np.ndarray:
    x = x[:3] if x.dtype in (np.float32, np.float64) else x[:3].astype(np.float64 if x.itemsize > 2 else np.float32)
    if cell != (1, 1):
        x = _pool(np.add, x, cell) / _pool(np.add, np.ones(x.shape[1:], x.dtype), cell)
    levels = ((x - black) * np.float64(254 / (white - black)) + 0.5).clip(0, 254).astype(np.uint8)
    if not (finite := np.isfinite(x)).all():
        levels[:, ~finite.all(axis=0)] = NOT_FINITE
    return levels


def window(result: Comparison, selection: Selection, scene: dict[str, Any], most: int) -> dict[str, Any] | None:
    """Each panel's picture (C×h×w levels) and errors (h×w, over the scale's maximum), at most `most` cells a side.

    For a signal, the picture is the least and the greatest value in each cell, as a share of the range.
    """
    drawn = {name: planes(x, selection) for name, x in arrays(result, selection.of).items()}
    if not drawn:
        return None
    height, width = drawn["reference"].shape[1:]
    top, bottom, left, right = selection.box or (0, height, 0, width)
    top, left = max(0, min(top, height - 1)), max(0, min(left, width - 1))
    bottom, right = max(top + 1, min(bottom, height)), max(left + 1, min(right, width))
    cell = (math.ceil((bottom - top) / most), math.ceil((right - left) / most))
    drawn = {name: x[:, top:bottom, left:right] for name, x in drawn.items()}
    keep = np.ones((bottom - top, right - left), bool) if scene["interior"] else None
    if keep is not None:
        *outer, (y0, y1), (x0, x1) = [[0, 1], [0, 1], *scene["interior"]][-3:]
        ys, xs = np.ogrid[top:bottom, left:right]
        keep = (ys >= y0) & (ys < y1) & (xs >= x0) & (xs < x1) & (outer[0][0] <= selection.depth < outer[0][1])
    rows = cell[0] * max(1, _BAND // (cell[0] * (right - left)))
    bands = [slice(y, y + rows) for y in range(0, bottom - top, rows)]
    base, (black, white), panels = drawn[selection.against], scene["range"], {}
    with np.errstate(all="ignore"):
        for name, x in drawn.items():
            panel: dict[str, np.ndarray] = {}
            if len(scene["shape"]) == 3:
                ends = np.concatenate([_pool(end, x[0].astype(np.float64), cell) for end in (np.minimum, np.maximum)])
                panel["picture"] = ((ends - black) / (white - black)).astype(np.float32)
            else:
                panel["picture"] = np.concatenate([_picture(x[:, band], cell, black, white) for band in bands], axis=1)
            if name != selection.against:
                shown = (
                    (x[:, b] if keep is None else np.where(keep[b], x[:, b], base[:, b]), base[:, b]) for b in bands
                )
                error = np.concatenate([_errors(a, b, cell) for a, b in shown]) / scene["scale"]["max"]
                panel["error"] = (np.sign(error) * np.maximum(np.abs(error), 1e-37)).astype(np.float32)
            if max(x.shape[1:]) <= _EXACT:
                panel["values"] = x.astype(np.float64)
            panels[name] = panel
    return {
        "top": top,
        "left": left,
        "height": bottom - top,
        "width": right - left,
        "cell": cell,
        "channels": len(base),
        "panels": panels,
    }


def values_at(result: Comparison, selection: Selection, y: int, x: int) -> dict[str, np.ndarray]:
    return {
        name: planes(array, selection)[:, y, x].astype(np.float64)
        for name, array in arrays(result, selection.of).items()
    }


def inspect(result: Comparison, selection: Selection, y: int, x: int) -> dict[str, Any]:
    """One element, in the channel that differs most: where it samples, what feeds it, and each runner's value."""
    problem, values = result.judge.problem(selection.of), values_at(result, selection, y, x)
    errors = np.abs([difference(v, values["reference"]) for v in values.values()])
    offset = int(errors.max(axis=0).argmax())
    axes = problem.recipe.axes
    index = (selection.batch, max(0, selection.channel) + offset, *(selection.depth, y, x)[-len(axes) :])
    rows = [matrix(axis, problem.transpose)[[i]] for axis, i in zip(axes, index[2:], strict=True)]
    names = ("z", "y", "x")[-len(axes) :]
    lines = []
    if not problem.transpose:
        places = [float(axis.grid[0] + i * axis.grid[1]) for axis, i in zip(axes, index[2:], strict=True)]
        if axes[0].filter.copies:
            places, rule = [place + 0.5 for place in places], "input pixel j covers j to j + 1"
        else:
            rule = "input pixel j is centred on j"
        where = ", ".join(f"{name} = {place:.8g}" for name, place in zip(names, places, strict=True))
        lines.append(f"Source coordinate: {where} ({rule}).")
    heaviest = [np.sort(np.argsort(-np.abs(row.data), kind="stable")[:_SHOWN_TAPS]) for row in rows]
    if any(row.nnz > _SHOWN_TAPS for row in rows):
        lines.append(
            f"The {_SHOWN_TAPS} heaviest taps on each axis are shown, of {'×'.join(str(row.nnz) for row in rows)}."
        )
    taps = [
        [
            (int(j), f"{name} = {j} (× {weight:.5g})")
            for j, weight in zip(row.indices[kept], row.data[kept], strict=True)
        ]
        for name, row, kept in zip(names, rows, heaviest, strict=True)
    ]
    feeds = "output gradient" if problem.transpose else "input"
    table = [[f"{feeds} (× weight)", *(label for _, label in taps[-1])]]
    for outer in np.ndindex(*map(len, taps[:-1])):
        chosen = [taps[k][i] for k, i in enumerate(outer)]
        cells = [f"{problem.data[(*index[:2], *(j for j, _ in chosen), j)]:.7g}" for j, _ in taps[-1]]
        table.append([", ".join(label for _, label in chosen) or "value", *cells])
    runs = [["runner", "value", "minus the reference", "error bound"]]
    for name, value in values.items():
        delta = float(difference(value, values["reference"])[offset])
        run = result[name]
        bound = float(result.judge.bound(run, selection.of)[index])
        saturated = float(result.judge.saturation(run, result["reference"], selection.of, index))
        limit = number(bound) + f" + {number(saturated)} of saturation" * bool(saturated)
        runs.append([name, repr(float(value[offset])), *(["", ""] if name == "reference" else [number(delta), limit])])
    return {"title": f"Element {list(index)}", "lines": lines, "tables": [table, runs]}
