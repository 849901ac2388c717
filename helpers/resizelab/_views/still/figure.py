"""The side-by-side view as a matplotlib figure. Lengths are in inches, at 100 pixels an inch."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..._case.tensors import shape_text
from ..._judge.comparison import Comparison
from ..._judge.wording import number
from ..._math.arrays import difference
from . import heat, pixels
from .scene import TONES, describe
from .selection import Selection
from .sheet import Sheet

GAP = 0.1
SOFT = "#555555"
_COLUMNS = 7
_LEAST_TALL = 1.2  # a tile, so that the key fits in one
_LABELLED, _RINGED = 4, 18  # pixels a side: up to one they show their values, and past the other the worst is ringed
_SMALL_CELLS = 50  # cells a side, past which one is hard to see


class Board:
    """A figure on which text and tiles are placed from the top left."""

    def __init__(self, width: float, height: float, tile: float, tall: float | None = None) -> None:
        """A tile is `tile` wide, and as tall unless `tall` is given."""
        self.width, self.height, self.tile, self.tall = width, height, tile, tall or tile
        self.figure = Sheet(figsize=(width, height), dpi=100, facecolor="white")

    def text(self, x: float, y: float, words: str, size: float = 9, **style: Any) -> None:
        style.setdefault("color", "k")
        self.figure.text(x / self.width, 1 - y / self.height, words, size=size, va="top", parse_math=False, **style)

    def chip(self, x: float, y: float, words: str, tone: str) -> None:
        fill, ink = TONES[tone]
        self.text(x + 0.04, y, words, color=ink, bbox=dict(boxstyle="round,pad=0.22", fc=fill, ec="none"))

    def axes(self, x: float, y: float, tall: float | None = None) -> Axes:
        tall = tall or self.tall
        place = (x / self.width, 1 - (y + tall) / self.height, self.tile / self.width, tall / self.height)
        ax = self.figure.add_axes(place, xticks=[], yticks=[])
        ax.spines[:].set(color="#bbbbbb", position=("outward", 1))  # clear of a wrong last column
        return ax

    def picture(self, x: float, y: float, window: dict[str, Any], data: dict[str, np.ndarray]) -> None:
        ax, picture = self.axes(x, y), data["picture"]
        if picture.ndim == 3:
            _frame(ax, window, pixels.rgb(picture))
            if "values" in data:
                _label(ax, window, lambda y, x: "\n".join(f"{value:.5g}" for value in data["values"][:, y, x]))
            return
        centres = _centres(window, picture.shape[1])
        ax.plot(centres.repeat(2), picture.T.ravel(), ".-" if len(centres) < 30 else "-", color="k", lw=0.8)
        ax.vlines(centres[~np.isfinite(picture).all(axis=0)], -0.15, 1.15, color=np.array(heat.NAN_COLOUR) / 255)
        ax.set(xlim=(window["left"], window["left"] + window["width"]), ylim=(-0.15, 1.15))

    def heatmap(self, x: float, y: float, window: dict[str, Any], codes: np.ndarray, is_signal: bool) -> Axes:
        ax = self.axes(x, y)
        if not is_signal:
            _frame(ax, window, heat.image(codes, enlarge=max(codes.shape) > _SMALL_CELLS))
            return ax
        centres, colours = _centres(window, codes.shape[1]), heat.PALETTE[codes[0]] / 255
        colours[np.abs(codes[0].astype(int)) <= heat.GREYS] = 0.7
        ax.vlines(centres, 0, codes[0] / heat.STRONGEST, colors=colours, lw=min(6, max(1, 70 / len(centres))))
        ax.axhline(0, color="#888888", lw=0.5)
        ax.set(xlim=(window["left"], window["left"] + window["width"]), ylim=(-1.08, 1.08))
        return ax

    def colour_bar(self, x: float, y: float, end: str, middle: str = "") -> None:
        colours = np.arange(heat.GREYS + 1, heat.STRONGEST + 1)
        ax = self.axes(x, y, 0.07)
        ax.imshow(heat.PALETTE[np.r_[-colours[::-1], colours]][None], aspect="auto")
        for at, words, side in ((0, f"−{end}", "left"), (0.5, middle, "center"), (1, f"+{end}", "right")):
            self.text(x + at * self.tile, y + 0.1, words, 7.5, ha=side)

    def own_range(self, x: float, y: float, panel: Mapping[str, Any]) -> None:
        if panel["beyond"]:
            self.colour_bar(x, y + 0.02, number(panel["beyond"]))
        elif not panel["is_beyond"]:
            self.text(x, y, "all within the bound", 8, color=SOFT)


def draw(result: Comparison, selection: Selection, pending: Mapping[str, str] | None = None) -> Figure:
    if selection.scale not in heat.SCALES:
        raise ValueError(f"scale must be one of {tuple(heat.SCALES)}, not {selection.scale!r}.")
    if selection.fitted(result)[:2] != selection[:2]:
        raise ValueError(f"This result has no {selection.of!r} of {selection.against!r} to draw against.")
    selection = selection.fitted(result)._replace(only=None)
    scene = describe(result, selection, pending)
    count = 1 + len(scene["panels"])
    columns = math.ceil(count / math.ceil(count / _COLUMNS))
    tile = min(2.4, max(1.35, 8.3 / columns - GAP))
    width, most = max(7.0, GAP + columns * (tile + GAP)), int(tile * 100) - 2
    heading = textwrap.wrap(scene["summary"], int(width * 10.8))
    notes = [
        line for words in (scene["call"], _where(scene, selection)) for line in textwrap.wrap(words, int(width * 14.5))
    ]
    tallness = 1 if selection.box else max(map(_tallness, (scene["shape"], scene["input"]["shape"])))
    tall = max(_LEAST_TALL, tile * min(1, tallness))
    top, block = 0.16 + 0.2 * len(heading) + 0.16 * len(notes), 2 * tall + 1.48
    board = Board(width, top + block * math.ceil(count / columns), tile, tall)
    board.text(GAP, 0.08, "\n".join(heading), 10.5, weight="bold")
    board.text(GAP, 0.1 + 0.2 * len(heading), "\n".join(notes), 8.5, color=SOFT)
    board.text(GAP, top, "input", 10, weight="bold")
    board.text(GAP, top + 0.19, shape_text(scene["input"]["shape"][2:]), 8.5, color=SOFT)
    if source := pixels.input_window(result.judge.problem(), selection, most):
        board.picture(GAP, top + 0.88, source, source["panels"][pixels.INPUT])
    window = pixels.window(result, selection, scene, most)
    for k, panel in enumerate(scene["panels"], 1):
        x, y = GAP + k % columns * (tile + GAP), top + k // columns * block
        board.text(x, y, panel["name"] if len(panel["name"]) < 17 else panel["name"][:15] + "…", 10, weight="bold")
        board.text(x, y + 0.19, panel["ran"], 8.5, color=SOFT)
        board.chip(x, y + 0.39, panel["verdict"], panel["tone"])
        board.text(x, y + 0.6, textwrap.fill(panel["causes"], 24, max_lines=2), 7.5)
        if panel["blank"] or not window:
            board.axes(x, y + 0.88).set_facecolor("#f2f2f2")
            board.text(x + 0.06, y + 0.94, textwrap.fill(panel["blank"], 21, max_lines=10), 7.5)
            continue
        board.picture(x, y + 0.88, window, window["panels"][panel["name"]])
        if panel["state"] == "base":
            _draw_key(board, x, y + 0.96 + tall, scene["scale"], selection)
        else:
            _draw_errors(board, x, y + 0.96 + tall, window, selection, panel)
    return board.figure


def _tallness(shape: tuple[int, ...]) -> float:
    return shape[-2] / shape[-1] if len(shape) > 3 else 0.6


def draw_check(result: Comparison, name: str) -> Figure:
    """One run and its heatmap, small. A fault that lies within the bound, as a bias does, is shown by its sign."""
    scene = describe(result, selection := Selection().fitted(result))
    panel = next(panel for panel in scene["panels"] if panel["name"] == name)
    worst = panel["worst"]
    selection = selection._replace(batch=worst[0], channel=selection.channel if selection.channel < 0 else worst[1])
    selection = selection._replace(depth=worst[2], scale="bound" if panel["is_beyond"] else "linear").fitted(result)
    window, board = pixels.window(result, selection, scene, 120), Board(4.7, 1.45, 1.25)
    assert window
    data, x = window["panels"][name], 2.9
    board.picture(GAP, GAP, window, data)
    board.heatmap(1.5, GAP, window, data["heat"], data["picture"].ndim == 2)
    key = "Grey is rounding." if panel["is_beyond"] else "Every error has colour."
    board.text(x, GAP, f"Your result, and its error.\nRed is too high, blue too low.\n{key}", 8)
    board.colour_bar(x, 0.8, number(panel["beyond"] or panel["finite_max"]))
    return board.figure


def _where(scene: dict[str, Any], selection: Selection) -> str:
    shape, (black, white), parts = scene["shape"], scene["ranges"][selection.stretch], []
    if shape[0] > 1:
        parts.append(f"batch item {selection.batch}")
    if len(shape) == 5:
        parts.append(f"depth {selection.depth}")
    if shape[1] > 1 and selection.channel >= 0:
        parts.append(f"channel {selection.channel}")
    if box := selection.box:
        parts += [f"rows {box[0]} to {box[1] - 1}"] if len(shape) > 3 else []
        parts.append(f"columns {box[2]} to {box[3] - 1}")
    return "Shown: " + ", ".join([*parts, f"values from {number(black)} to {number(white)}"])


def _frame(ax: Axes, window: dict[str, Any], image: np.ndarray) -> None:
    top, left, (tall, wide) = window["top"], window["left"], window["cell"]
    extent = (left, left + image.shape[1] * wide, top + image.shape[0] * tall, top)
    ratio = window["height"] / window["width"]
    ax.imshow(image, interpolation="nearest", extent=extent, aspect=min(max(ratio, 0.1), 10) / ratio)
    ax.set(xlim=(left, left + window["width"]), ylim=(top + window["height"], top))


def _centres(window: dict[str, Any], count: int) -> np.ndarray:
    return window["left"] + (np.arange(count) + 0.5) * window["cell"][1]


def _label(ax: Axes, window: dict[str, Any], words: Any) -> None:
    box = dict(fc="w", ec="none", alpha=0.75, pad=0.5)
    for y, x in (
        np.ndindex(window["height"], window["width"]) if max(window["height"], window["width"]) <= _LABELLED else ()
    ):
        ax.text(
            window["left"] + x + 0.5, window["top"] + y + 0.5, words(y, x), size=6, ha="center", va="center", bbox=box
        )


def _draw_errors(
    board: Board, x: float, y: float, window: dict[str, Any], selection: Selection, panel: dict[str, Any]
) -> None:
    data = window["panels"][panel["name"]]
    is_signal = data["picture"].ndim == 2
    ax = board.heatmap(x, y, window, data["heat"], is_signal)
    if "values" in data and not is_signal:
        errors = difference(data["values"], window["panels"][selection.against]["values"])
        _label(ax, window, lambda y, x: number(float(errors[np.abs(errors[:, y, x]).argmax(), y, x])))
    if (worst := panel["worst"]) and max(window["height"], window["width"]) > _RINGED and not is_signal:
        z, row, column = (0, *worst[2:])[-3:]
        if (worst[0], z) == (selection.batch, selection.depth) and selection.channel in (-1, worst[1]):
            ax.plot(column + 0.5, row + 0.5, "o", mfc="none", mec="k" if panel["is_beyond"] else "#999999", ms=10)
    if not data["heat"].any():
        words = "all zero" if panel["zero"] else "all zero in this view"
        ax.annotate(words, (0.5, 0), (0, 3), "axes fraction", "offset points", size=8, ha="center", color="#333333")
    largest = f"{'inner' if selection.interior else 'max'} |Δ| {panel['max']}"
    board.text(x, y + board.tall + 0.06, largest, 8.5 if len(largest) < 20 else 7)
    if selection.scale == "bound":
        board.own_range(x, y + board.tall + 0.24, panel)


def _draw_key(board: Board, x: float, y: float, scale: Mapping[str, float], selection: Selection) -> None:
    lines = [f"Δ = run − {selection.against[:10]}", *(["(worst channel)"] if selection.channel < 0 else [])]
    if selection.scale == "bound":
        lines += ["Grey: within the", "rounding bound.", "Colour: beyond it."]
    else:
        lines.append(f"on one {heat.SCALES[selection.scale]}")
        is_log = selection.scale == "log"
        end = number(10.0 ** scale["top"] if is_log else scale["max"]).replace(".0e", "e")
        board.colour_bar(x, y + 0.55, end, f"±1e{scale['bottom']}" if is_log else "0")
    board.text(x, y, "\n".join(lines), 8)
    board.text(x + 0.03, y + 0.9, "NaN, inf", 7.5, bbox=dict(fc=np.array(heat.NAN_COLOUR) / 255, ec="none", pad=2))
    board.text(x + 0.7, y + 0.9, "○ worst", 7.5)
