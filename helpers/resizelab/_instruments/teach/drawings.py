"""Figures for lessons, in type large enough to project."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from ..._case.tensors import dtype_name, to_numpy
from ..._judge.wording import number
from ..._views.still.pixels import Window
from ..._views.still.sheet import BLUE, ORANGE, WIDTH, Sheet, axes
from ..._views.still.states import TONES

_CELLS = 500  # across all maps of a figure, so that each cell has a screen pixel


def titled(named: Mapping[str, Any], columns: int, tall: float) -> list[tuple[Any, Any]]:
    """Each value, with axes that are `tall` inches high and have its name for a title."""
    rows = math.ceil(len(named) / columns)
    figure = Sheet(figsize=(WIDTH, rows * tall), layout="constrained")
    for k, name in enumerate(named, 1):
        figure.add_subplot(rows, columns, k).set_title(name, size=11, parse_math=False)
    return list(zip(figure.axes, named.values(), strict=True))


def _write(ax: Axes, x: Any, y: Any, words: str, size: float, **style: Any) -> Any:
    return ax.text(x, y, words, size=size, ha="center", va="center", parse_math=False, **style)


def _array(x: Any) -> np.ndarray:
    return np.array(to_numpy(x) if isinstance(x, torch.Tensor) else x, float)


def tensors(named: Mapping[str, Any], columns: int = 4) -> Figure:
    """Small tensors of one or two real axes, each value written in its cell."""
    arrays = {
        f"{name}\n{dtype_name(x.dtype)}" if isinstance(x, torch.Tensor) else name: _array(x).reshape(-1, x.shape[-1])
        for name, x in named.items()
    }
    columns = min(columns, len(arrays))
    tallest, widest = np.max([values.shape for values in arrays.values()], axis=0)
    cell = min(0.45, (WIDTH / columns - 0.15) / widest)
    for ax, values in titled(arrays, columns, cell * tallest + 0.65):
        low = min(0, values.min())
        middle = (values.shape[1] - 1) / 2
        ax.imshow(values, cmap="Blues", vmin=low, vmax=low + 2.2 * (values.max() - low or 1))
        ax.set(xlim=(middle - widest / 2, middle + widest / 2), anchor="N")
        ax.axis("off")
        for (y, x), value in np.ndenumerate(values):
            _write(ax, x, y, f"{round(value, 2) + 0:.3g}", min(10, cell * 26))
    return ax.figure


def images(named: Mapping[str, Any], signed: bool = False) -> Figure:
    """The first image of each tensor, from 0 to 255.

    With `signed` they are differences, on one scale about zero. Each cell then shows the largest of the pixels and
    channels under it.
    """
    arrays = {name: _array(x)[0] for name, x in named.items()}
    limit = max(abs(a).max() for a in arrays.values()) or 1
    for ax, a in titled(arrays, len(named), min(3.4, WIDTH / len(named) + 0.6)):
        if signed:
            cells = Window((1, *a.shape), _CELLS // max(2, len(named))).largest(a)
            shown = ax.imshow(cells, "RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest", aspect="auto")
            ax.set_box_aspect(a.shape[1] / a.shape[2])
            ax.title.set_text(f"{ax.get_title()}, up to {number(abs(a).max())}")
        else:
            ax.imshow(np.dstack([a[c % len(a)] for c in range(3)]).clip(0, 255) / 255, interpolation="nearest")
        ax.set(xticks=[], yticks=[])
    if signed:
        ax.figure.colorbar(shown, ax=ax.figure.axes, shrink=0.9)
    return ax.figure


def taps(row: Any, named: Mapping[str, tuple[Any, Any]]) -> Figure:
    """A row of pixels above its resized row, joined by the weights. Each entry is (out×in weights, coordinates)."""
    values = _array(row)
    for ax, entry in titled(named, 1, 2.4):
        weights, coordinates = map(_array, entry)
        ax.bar(range(len(values)), 0.3, 1, 1, color="#dbe9f6", edgecolor="k")
        for j, value in enumerate(values):
            _write(ax, j, 1.15, f"{value:g}", 12)
        for c, value in zip(coordinates, weights @ values, strict=True):
            _write(ax, c, -0.12, f"{value:.3g}", 11, bbox=dict(boxstyle="round", fc="w"))
        for i, j in np.argwhere(abs(weights) > 1e-9):
            c = coordinates[i]
            weight = weights[i, j]
            ax.plot([c, j], [0, 1], color=BLUE if weight > 0 else ORANGE, lw=0.6 + 4 * abs(weight), alpha=0.6)
            if np.count_nonzero(weights) <= 20:
                height = 0.3 if j <= c else 0.52  # so that neighbours do not overlap
                _write(ax, c + (j - c) * height, height, f"{weight:.2f}", 9, bbox=dict(fc="w", ec="none", pad=0.6))
        ax.set(xlim=(-0.8, len(values) - 0.2), ylim=(-0.32, 1.35), xticks=range(len(values)))
        ax.set_yticks([-0.12, 0.5, 1.15], ["output", "weights", "input"])
        ax.tick_params(left=False)
        ax.spines[["top", "right", "left"]].set_visible(False)
    ax.set_xlabel("coordinate in the input")
    return ax.figure


def memory(named: Mapping[str, torch.Tensor]) -> Figure:
    """Where each element of a small 1×3×H×W tensor lies in memory, with an arrow for each stride."""
    reach = max(max(x.numel(), *x.stride()) for x in named.values())
    for ax, x in titled({f"{name}: strides {x.stride()}": x for name, x in named.items()}, 1, 1.85):
        for index in np.ndindex(*x.shape):
            at = np.dot(index, x.stride())
            channel = index[1] % 3
            ax.bar(at, 1, 1, color=("#f4b6ad", "#b7e1c1", "#b5d3f2")[channel], edgecolor="k")
            _write(ax, at, 0.5, f"{'RGB'[channel]}\n{index[2]},{index[3]}", 9)
        for k, stride in enumerate(x.stride()):
            y = -0.3 - 0.42 * k
            ax.annotate("", (stride, y), (0, y), arrowprops=dict(arrowstyle="->", shrinkA=0, shrinkB=0))
            ax.text(-0.2, y, f"{'NCHW'[k]}: {stride}", ha="right", va="center")
        ax.set(xlim=(-1.5, reach + 0.5), ylim=(-1.8, 1.05))
        ax.axis("off")
    return ax.figure


def coloured_cells(ax: Axes, cells: Sequence[Any], columns: list[str], rows: list[str], size: float) -> None:
    """A labelled grid. `cells` has a list for each row, of None or a tuple that starts with words and a tone."""
    fills = np.ones((len(rows), len(columns), 3))
    for y, x in np.ndindex(*fills.shape[:2]):
        if cell := cells[y][x]:
            fill, ink = TONES[cell[1]]
            fills[y, x] = to_rgb(fill)
            _write(ax, x + 0.5, y + 0.5, cell[0], size, color=ink)
    ax.pcolormesh(fills, edgecolor="w", lw=0.5)
    ax.set_xticks(np.arange(len(columns)) + 0.5, columns, parse_math=False)
    ax.set_yticks(np.arange(len(rows)) + 0.5, rows, parse_math=False)
    ax.tick_params(length=0, labelsize=size)
    ax.set(frame_on=False, ylim=(len(rows), 0))


def table(frame: pd.DataFrame, tone: Callable[[Any], str], title: str = "") -> Figure:
    """A coloured table, as a figure, since GitHub strips colour from HTML.

    `tone` gives each value "good", "neutral", "differs", "unknown" or "bad".
    """

    def labels(keys: pd.Index, joint: str) -> list[str]:
        return [joint.join(map(str, key)) if isinstance(key, tuple) else str(key) for key in keys]

    heads = labels(frame.columns, "\n")
    ax = axes(1, 0.25 * len(frame) + 0.17 * max(head.count("\n") for head in heads) + (0.97 if title else 0.67))
    cells = [[(str(value), tone(value)) for value in row] for row in frame.to_numpy()]
    coloured_cells(ax, cells, heads, labels(frame.index, ", "), 10 if len(heads) < 7 else 8.5)
    ax.tick_params(labeltop=True, labelbottom=False)
    ax.figure.suptitle(title, size=12, parse_math=False)
    return ax.figure


def handlers(trace: pd.DataFrame) -> Figure:
    """Rows of `result.dispatch()` as a diagram: each kind of call, what traced it, and who handles it when it runs."""
    paths = dict.fromkeys(
        (
            "compiled call" if row["call"] == "compiled" else f"{row['call']} tensor",
            "\n".join(row["while_tracing"]) if isinstance(row["while_tracing"], tuple) else "",
            f"{row['handler']}\non {row['tensor_class']}"[:80],
        )
        for row in trace.to_dict("records")
    )
    ax = axes(1, 0.95 * len(paths) + 0.8)
    for x, title in enumerate(("F.interpolate on a", "while tracing", "on every call")):
        _write(ax, x, -0.7, title, 11, color="#555555")
    for y, path in enumerate(paths):
        boxes = []
        for x, words in enumerate(path):
            if words:
                fill, _ = TONES["differs" if "Python" in words else "good" if x == 2 else "neutral"]
                boxes.append(_write(ax, x, y, words, 10, bbox=dict(boxstyle="round,pad=0.5", fc=fill)))
        for start, end in itertools.pairwise(boxes):
            ax.annotate("", (0, 0.5), (1, 0.5), end, start, dict(arrowstyle="->", lw=1.5, shrinkA=8, shrinkB=8))
    ax.set(xlim=(-0.35, 2.45), ylim=(len(paths) - 0.5, -0.9))
    ax.axis("off")
    return ax.figure
