"""A view as a matplotlib figure. Lengths are in inches, at 100 pixels an inch."""

import math
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..._case.tensors import shape_text
from ..._judge.comparison import Comparison
from ..._judge.wording import number
from ..._math.arrays import difference
from . import heat
from .pixels import Pixels, Tile, rgb
from .scene import ResultView
from .selection import Selection, zyx
from .sheet import Sheet
from .view import INPUT, TONES, Panel, View

GAP = 0.1
SOFT = "#555555"
_COLUMNS = 7
_HEAD, _FOOT = 0.88, 0.52  # above a column's picture, and below its heatmap
_LEAST_TALL = 1.0  # a tile, so that the key fits in one
_LABELLED, _RINGED = 4, 18  # pixels a side: up to one they show their values, and past the other the worst is ringed
_LABEL: dict[str, Any] = dict(ha="center", va="center", bbox=dict(fc="w", ec="none", alpha=0.75, pad=0.5))


class Board:
    """A figure on which text and tiles are placed from the top left."""

    def __init__(self, width: float, height: float, tile: float, tall: float) -> None:
        """A tile is `tile` wide and `tall` high."""
        self.width, self.height, self.tile, self.tall = width, height, tile, tall
        self.figure = Sheet(figsize=(width, height), dpi=100)

    def text(self, x: float, y: float, words: str, size: float = 9, **style: Any) -> None:
        self.figure.text(x / self.width, 1 - y / self.height, words, size=size, va="top", parse_math=False, **style)

    def axes(self, x: float, y: float, tall: float) -> Axes:
        place = (x / self.width, 1 - (y + tall) / self.height, self.tile / self.width, tall / self.height)
        ax = self.figure.add_axes(place, xticks=[], yticks=[])
        ax.spines[:].set(color="#bbbbbb", position=("outward", 1))  # clear of a wrong last column
        return ax

    def picture(self, x: float, y: float, window: Pixels, tile: Tile) -> Axes:
        ax, picture = self.axes(x, y, self.tall), tile["picture"]
        if picture.ndim == 3:
            _image(ax, window, rgb(picture))
            _label(ax, window, tile.get("values"), lambda values: "\n".join(f"{value:.5g}" for value in values))
        else:
            centres = (np.arange(picture.shape[1]) + 0.5) * window["cell"][1]
            ax.set(xlim=(0, window["width"]), ylim=(-0.15, 1.15))
            ax.plot(centres.repeat(2), picture.T.ravel(), "k.-" if len(centres) < 30 else "k-", lw=0.8)
            ax.vlines(centres[~np.isfinite(picture).all(axis=0)], -0.15, 1.15, heat.NAN_COLOUR)
        return ax

    def colour_bar(self, x: float, y: float, ticks: heat.Ticks) -> None:
        codes = np.arange(heat.GREYS, heat.STRONGEST) + 1
        self.axes(x, y, 0.07).imshow(heat.PALETTE[np.r_[-codes[::-1], codes]][None], aspect="auto")
        for at, words, side in zip((0, 0.5, 1), ticks, ("left", "center", "right"), strict=True):
            self.text(x + at * self.tile, y + 0.1, words, 7.5, ha=side)


def draw(result: Comparison, selection: Selection) -> Figure:
    if selection.scale not in heat.SCALES:
        raise ValueError(f"scale must be one of {tuple(heat.SCALES)}, not {selection.scale!r}.")
    view = ResultView(result, selection)
    if view.selection[:2] != selection[:2]:
        raise ValueError(f"This result has no {selection.of!r} of {selection.against!r} to draw against.")
    return draw_view(view)


def draw_view(view: View, note: str = "") -> Figure:
    """The input, then each panel with its heatmap below it. A lone heatmap goes beside its panel."""
    view, scene = view.select(only=None), view.scene
    is_flat = len(view.panels) <= 2
    count = 4 if is_flat else 1 + len(view.panels)
    rows = math.ceil(count / _COLUMNS)
    columns = math.ceil(count / rows)
    tile = max(1.35, 8.3 / columns - GAP)
    width = GAP + columns * (tile + GAP)
    ratios = [shape[-2] / shape[-1] if len(shape) > 3 else 0.6 for shape in (view.shape, view.input.shape)]
    tall = tile if view.selection.box else np.clip(tile * max(ratios), _LEAST_TALL, tile)
    across, down = (tile + GAP, 0) if is_flat else (0, tall + 0.08)  # from a picture to its heatmap
    block = _HEAD + down + tall + _FOOT

    heading = textwrap.wrap(scene["summary"], int(width * 10.8))
    notes = [line for words in (note, scene["call"], _where(view)) for line in textwrap.wrap(words, int(width * 14.5))]
    top = 0.16 + 0.2 * len(heading) + 0.16 * len(notes)
    board = Board(width, top + rows * block, tile, tall)
    board.text(GAP, 0.08, "\n".join(heading), 10.5, weight="bold")
    board.text(GAP, 0.1 + 0.2 * len(heading), "\n".join(notes), 8.5, color=SOFT)

    most = int(tile * 100) - 2
    window = view.window(most)
    _draw_head(board, GAP, top, Panel("input", ran=shape_text(view.input.shape[2:])))
    if source := view.input_window(most):
        board.picture(GAP, top + _HEAD, source, source["panels"][INPUT])
    for k, panel in enumerate(view.panels.values(), 1):
        x, y = GAP + k % columns * (tile + GAP), top + k // columns * block
        _draw_head(board, x, y, panel)
        y += _HEAD
        if panel.blank or not window:
            board.axes(x, y, tall).set_facecolor("#f2f2f2")
            board.text(x + 0.06, y + 0.06, textwrap.fill(panel.blank, 21, max_lines=8), 7.5)
            continue
        ax = board.picture(x, y, window, window["panels"][panel.name])
        if panel.ranges != view.ranges:
            _caption(ax, _range_words(view, panel.ranges))
        if panel.state != "base":
            _draw_errors(board, x + across, y + down, view, window, panel)
        elif len(view.panels) > 1:
            board.text(*((width - across, top) if is_flat else (x, y + down)), _key(view.selection), 8)
    return board.figure


def _draw_head(board: Board, x: float, y: float, panel: Panel) -> None:
    size = min(10, 108 * board.tile / len(panel.name))  # a long name is set smaller, so that it stays whole
    board.text(x, y, panel.name, size, weight="bold")
    board.text(x, y + 0.19, panel.ran, 8.5, color=SOFT)
    fill, ink = TONES[panel.tone]
    board.text(x + 0.04, y + 0.39, panel.verdict, color=ink, bbox=dict(boxstyle="round,pad=0.22", fc=fill, ec="none"))
    board.text(x, y + 0.6, textwrap.fill(panel.causes, int(18 * board.tile), max_lines=2), 7.5)


def _draw_errors(board: Board, x: float, y: float, view: View, window: Pixels, panel: Panel) -> None:
    selection, tile = view.selection, window["panels"][panel.name]
    ax = board.axes(x, y, board.tall)
    _image(ax, window, heat.image(tile["heat"]))
    if len(view.shape) == 3:
        ax.set_aspect("auto")
    if "values" in tile:
        errors = difference(tile["values"], window["panels"][selection.against]["values"])
        _label(ax, window, errors, lambda errors: number(errors[abs(errors).argmax()]))
    is_ringed = max(window["height"], window["width"]) > _RINGED
    if is_ringed and panel.worst and selection.at(panel.worst, view.shape) == selection:
        _, row, column = zyx(panel.worst)
        ax.plot(column + 0.5, row + 0.5, "o", mfc="none", mec="k" if panel.count else "#999999", ms=10)
    if not tile["heat"].any():
        _caption(ax, "all zero in this view" if panel.worst else "all zero")

    y += board.tall + 0.06
    largest = f"{'inner' if selection.interior else 'max'} |Δ| {panel.max}"
    board.text(x, y, largest, 8.5 if len(largest) < 20 else 7)
    if ticks := view.scene["ticks"].get(selection.scale, panel.ticks):
        board.colour_bar(x, y + 0.2, ticks)
    elif not panel.count:
        board.text(x, y + 0.18, "all within the bound", 8, color=SOFT)


def _key(selection: Selection) -> str:
    colours = "Grey: within rounding\nColour: beyond it" if selection.scale == "bound" else "One scale for all"
    channels = ", worst channel" if selection.channel < 0 else ""
    meaning = textwrap.fill(f"Δ = run − {selection.against}{channels}", 22)
    return f"{meaning}\n{colours}\nYellow: NaN or inf\n○ the worst pixel"


def _range_words(view: View, ranges: Any) -> str:
    black, white = ranges[view.selection.stretch]
    return f"from {number(black)} to {number(white)}"


def _where(view: View) -> str:
    shape, selection = view.shape, view.selection
    parts = {
        f"batch item {selection.batch}": shape[0] > 1,
        f"depth {selection.depth}": len(shape) == 5,
        f"channel {selection.channel}": shape[1] > 1 and selection.channel >= 0,
    }
    if box := selection.box:
        parts |= {f"rows {box[0]} to {box[1] - 1}": len(shape) > 3, f"columns {box[2]} to {box[3] - 1}": True}
    return "Shown: " + ", ".join([*filter(parts.get, parts), f"values {_range_words(view, view.ranges)}"])


def _image(ax: Axes, window: Pixels, image: np.ndarray) -> None:
    """In the coordinates of the whole plane. A sliver is drawn thicker than it is."""
    top, left, (tall, wide) = window["top"], window["left"], window["cell"]
    extent = (left, left + image.shape[1] * wide, top + image.shape[0] * tall, top)
    ratio = window["height"] / window["width"]
    ax.imshow(image, interpolation="nearest", extent=extent, aspect=np.clip(ratio, 0.1, 10) / ratio)
    ax.set(xlim=(left, left + window["width"]), ylim=(top + window["height"], top))


def _label(ax: Axes, window: Pixels, values: np.ndarray | None, words: Callable[[np.ndarray], str]) -> None:
    """Write the words for each pixel's channels, if the pixels are few."""
    if values is not None and max(values.shape[1:]) <= _LABELLED:
        for y, x in np.ndindex(*values.shape[1:]):
            ax.text(window["left"] + x + 0.5, window["top"] + y + 0.5, words(values[:, y, x]), size=6, **_LABEL)


def _caption(ax: Axes, words: str) -> None:
    ax.annotate(words, (0.5, 0), (0, 8), "axes fraction", "offset points", size=8, **_LABEL)
