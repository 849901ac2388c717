"""Figures for lessons, in type large enough to project."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from ..._case.tensors import dtype_name, to_numpy
from ..._judge.wording import number
from .pixels import Window
from .scene import TONES
from .sheet import Sheet

BLUE, ORANGE = "#0072b2", "#d55e00"
_WIDTH = 8.4  # inches: what fits beside the file browser at 1280×720
_CELLS = 500  # across all maps of a figure, so that each cell has a screen pixel


def axes(columns: int = 1, height: float = 3.0, rows: int = 1, **keywords: Any) -> Any:
    """The axes of a new figure, as `subplots` gives them. The figure shows as a cell's value: `ax.figure`."""
    return Sheet(figsize=(_WIDTH, height), layout="constrained").subplots(rows, columns, **keywords)


def _array(x: Any) -> np.ndarray:
    return to_numpy(x) if isinstance(x, torch.Tensor) else np.asarray(x)


def tensors(named: Mapping[str, Any], columns: int = 4) -> Figure:
    """Small tensors of one or two real axes, each value written in its cell."""
    arrays = {name: np.atleast_2d(_array(x).reshape(x.shape[-2:])) for name, x in named.items()}
    columns = min(columns, len(arrays))
    rows, widest = -(-len(arrays) // columns), max(a.shape[1] for a in arrays.values())
    cell = min(0.45, (_WIDTH / columns - 0.15) / widest)
    grid = axes(columns, rows * (cell * max(len(a) for a in arrays.values()) + 0.65), rows, squeeze=False).ravel()
    for ax in grid:
        ax.set_axis_off()
    for ax, (name, values) in zip(grid, arrays.items(), strict=False):
        low, high = min(0, float(values.min())), float(values.max())
        ax.imshow(values, cmap="Blues", vmin=low, vmax=low + 2.2 * (high - low or 1))
        ax.set(xlim=((values.shape[1] - 1 - widest) / 2, (values.shape[1] - 1 + widest) / 2), anchor="N")
        kind = f"\n{dtype_name(named[name].dtype)}" if isinstance(named[name], torch.Tensor) else ""
        ax.set_title(name + kind, size=10, parse_math=False)
        for (y, x), value in np.ndenumerate(values):
            words = f"{value:.3g}" if abs(value) >= 1 else f"{value:.2f}".rstrip("0").rstrip(".")
            ax.text(x, y, words or "0", ha="center", va="center", size=min(10, cell * 26))
    return grid[0].figure


def images(named: Mapping[str, Any], signed: bool = False) -> Figure:
    """The first image of each tensor, from 0 to 255.

    With `signed` they are differences, on one scale about zero. Each cell then shows the largest of the pixels and
    channels under it.
    """
    grid = axes(len(named), min(3.4, _WIDTH / len(named) + 0.6), squeeze=False)[0]
    arrays = {name: _array(x)[0].astype(float) for name, x in named.items()}
    limit = max(np.abs(a).max() for a in arrays.values()) or 1
    for ax, (name, a) in zip(grid, arrays.items(), strict=True):
        if signed:
            cells = Window.over((1, *a.shape), None, _CELLS // max(2, len(named))).largest(a)
            shown = ax.imshow(cells, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
            ax.set_aspect(a.shape[1] / a.shape[2] * cells.shape[1] / cells.shape[0])
            name += f", up to {number(np.abs(a).max())}"
        else:
            colours = np.broadcast_to(a[:3], (3, *a.shape[1:])).transpose(1, 2, 0)
            ax.imshow(colours.clip(0, 255) / 255, interpolation="nearest")
        ax.set(xticks=[], yticks=[])
        ax.set_title(name, size=11, parse_math=False)
    if signed:
        grid[0].figure.colorbar(shown, ax=list(grid), shrink=0.9)
    return grid[0].figure


def taps(row: Any, named: Mapping[str, tuple[Any, Any]]) -> Figure:
    """A row of pixels above its resized row, joined by the weights. Each entry is (out×in weights, coordinates)."""
    values = _array(row).astype(float)
    grid = axes(1, 2.3 * len(named) + 0.2, len(named), squeeze=False)[:, 0]
    for ax, (name, (weights, coordinates)) in zip(grid, named.items(), strict=True):
        weights, coordinates = _array(weights), _array(coordinates)
        box = dict(boxstyle="round,pad=0.3", fc="white", ec="k")
        ax.bar(range(len(values)), 0.3, 1, 1, color="#dbe9f6", edgecolor="k")
        for j, value in enumerate(values):
            ax.text(j, 1.15, f"{value:g}", ha="center", va="center", size=12)
        for i, c in enumerate(coordinates):
            ax.text(c, -0.12, f"{weights[i] @ values:.3g}", ha="center", va="center", size=11, bbox=box)
            for j in np.flatnonzero(np.abs(weights[i]) > 1e-9).tolist():
                weight = weights[i, j]
                ax.plot([c, j], [0, 1], color=BLUE if weight > 0 else ORANGE, lw=0.6 + 4 * abs(weight), alpha=0.6)
                if np.count_nonzero(weights) <= 20:
                    label = dict(ha="center", va="center", size=9, bbox=dict(fc="white", ec="none", pad=0.6))
                    ax.text(c + (j - c) * (at := 0.3 if j <= c else 0.52), at, f"{weight:.2f}", **label)
        ax.set(xlim=(-0.8, len(values) - 0.2), ylim=(-0.32, 1.35), xticks=range(len(values)))
        ax.set_yticks([-0.12, 0.5, 1.15], ["output", "weights", "input"])
        ax.tick_params(left=False)
        ax.spines[["top", "right", "left"]].set_visible(False)
        ax.set_title(name, size=12, parse_math=False)
    grid[-1].set_xlabel("coordinate in the input")
    return grid[0].figure


def memory(named: Mapping[str, torch.Tensor]) -> Figure:
    """Where each element of a small 1×3×H×W tensor lies in memory, with an arrow for each stride."""
    grid = axes(1, 1.75 * len(named) + 0.2, len(named), squeeze=False)[:, 0]
    reach = max(max(x.numel(), *x.stride()) for x in named.values())
    for ax, (name, x) in zip(grid, named.items(), strict=True):
        for index in np.ndindex(*x.shape):
            at = int(np.dot(index, x.stride()))
            ax.bar(at, 1, 1, color=("#f4b6ad", "#b7e1c1", "#b5d3f2")[index[1] % 3], edgecolor="k")
            ax.text(at, 0.5, f"{'RGB'[index[1] % 3]}\n{index[2]},{index[3]}", ha="center", va="center", size=9)
        for k, (letter, stride) in enumerate(zip("NCHW", x.stride(), strict=True)):
            y = -0.3 - 0.42 * k
            ax.annotate("", (stride, y), (0, y), arrowprops=dict(arrowstyle="->", shrinkA=0, shrinkB=0))
            ax.text(-0.2, y, f"{letter}: {stride}", ha="right", va="center", size=10)
        ax.set(xlim=(-1.5, reach + 0.5), ylim=(-1.8, 1.05))
        ax.set_axis_off()
        ax.set_title(f"{name}: strides {x.stride()}", size=12, loc="left", parse_math=False)
    return grid[0].figure


def table(frame: pd.DataFrame, tone: Callable[[Any], str], title: str = "") -> Figure:
    """A coloured table, as a figure, since GitHub strips colour from HTML.

    `tone` gives each value "good", "neutral", "differs", "unknown" or "bad".
    """

    def label(key: Any, joint: str) -> str:
        return joint.join(map(str, key)) if isinstance(key, tuple) else str(key)

    heads = [label(key, "\n") for key in frame.columns]
    ax = axes(1, 0.25 * len(frame) + 0.17 * max(head.count("\n") + 1 for head in heads) + 0.5 + 0.3 * bool(title))
    size = 10 if frame.shape[1] < 7 else 8.5
    for (y, x), value in np.ndenumerate(frame.to_numpy()):
        fill, ink = TONES[tone(value)]
        ax.bar(x, 1, 1, y - 0.5, color=fill, edgecolor="white")
        ax.text(x, y, str(value), color=ink, ha="center", va="center", size=size, parse_math=False)
    ax.set(xlim=(-0.5, frame.shape[1] - 0.5), ylim=(len(frame) - 0.5, -0.5))
    ax.set_xticks(range(frame.shape[1]), heads, size=size, parse_math=False)
    ax.set_yticks(range(len(frame)), [label(key, ", ") for key in frame.index], size=size, parse_math=False)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    if title:
        ax.figure.suptitle(title, size=12, parse_math=False)
    return ax.figure


def handlers(trace: pd.DataFrame) -> Figure:
    """Rows of `result.dispatch()` as a diagram: each kind of call, what traced it, and who handles it when it runs."""
    paths = dict.fromkeys(
        (
            f"{row['call']} call" if row["call"] == "compiled" else f"{row['call']} tensor",
            "\n".join(row["while_tracing"]) if isinstance(row["while_tracing"], tuple) else "",
            f"{row['handler']}\non {row['tensor_class']}"[:80],
        )
        for row in trace.to_dict("records")
    )
    ax = axes(1, 0.95 * len(paths) + 0.8)
    for x, title in enumerate(("F.interpolate on a", "while tracing", "on every call")):
        ax.text(x, -0.65, title, ha="center", size=11, color="#555555")
    for y, path in enumerate(paths):
        before = None
        for x, words in ((x, words) for x, words in enumerate(path) if words):
            fill = TONES["differs" if "Python" in words else "good" if x == 2 else "neutral"][0]
            box = ax.text(x, y, words, ha="center", va="center", size=10, bbox=dict(boxstyle="round,pad=0.5", fc=fill))
            if before:
                arrow = dict(arrowstyle="->", lw=1.5, shrinkA=8, shrinkB=8)
                ax.annotate("", (0, 0.5), (1, 0.5), xycoords=box, textcoords=before, arrowprops=arrow)
            before = box
    ax.set(xlim=(-0.35, 2.45), ylim=(len(paths) - 0.5, -0.9))
    ax.set_axis_off()
    return ax.figure
