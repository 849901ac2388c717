"""The side-by-side view as a matplotlib figure."""

import io
import math
import textwrap
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..._judge.comparison import Comparison
from ..._judge.wording import number
from . import pixels
from .scene import FAINTEST, NAN_COLOUR, TONES, Selection, describe, palette

_GAP, _COLUMNS = 0.1, 7  # lengths are in inches, at 100 pixels an inch


class Sheet(Figure):
    """A figure that shows as a cell's value without pyplot, which is not safe in threads."""

    def _repr_png_(self) -> bytes:
        return png(self)

    def __repr__(self) -> str:
        return "<Figure>"


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        figure.savefig(buffer, format="png", dpi=100, facecolor="white", metadata={"Software": None})
    return buffer.getvalue()


def _place(errors: np.ndarray, scale: Mapping[str, float], linear: bool) -> np.ndarray:
    """The signed place on the colour bar, as the viewer computes it."""
    share = np.abs(errors.astype(np.float64))
    if not linear:
        with np.errstate(divide="ignore"):
            share = (np.log10(share) + math.log10(scale["max"]) - scale["bottom"]) / (scale["top"] - scale["bottom"])
    return np.sign(errors) * (FAINTEST + (1 - FAINTEST) * share.clip(0, 1))


def _colours(places: np.ndarray) -> np.ndarray:
    colours = np.array(palette(), np.uint8)[np.rint(128 + 128 * np.nan_to_num(places)).astype(int)]
    colours[np.isnan(places)] = NAN_COLOUR
    return colours


def draw(result: Comparison, selection: Selection, pending: Mapping[str, str] | None = None) -> Figure:
    if selection.fitted(result)[:2] != selection[:2]:
        raise ValueError(f"This result has no {selection.of!r} of {selection.against!r} to draw against.")
    selection = selection.fitted(result)
    scene = describe(result, selection, pending)
    panels = scene["panels"]
    columns = math.ceil(len(panels) / math.ceil(len(panels) / _COLUMNS))
    tile = min(2.6, max(1.5, 8.3 / columns - _GAP))
    window = pixels.window(result, selection, scene, int(tile * 100) - 2)
    width = max(7.0, _GAP + columns * (tile + _GAP))
    heading = textwrap.wrap(scene["summary"], int(width * 10.8))
    notes = textwrap.wrap(scene["call"], int(width * 14.5)) + textwrap.wrap(_where(scene, selection), int(width * 14.5))
    top, block = 0.16 + 0.2 * len(heading) + 0.16 * len(notes), 2 * tile + 1.22
    height = top + block * math.ceil(len(panels) / columns)
    figure = Sheet(figsize=(width, height), dpi=100, facecolor="white")

    def text(x: float, y: float, words: str, size: float = 9, **style: Any) -> None:
        style.setdefault("color", "k")
        figure.text(x / width, 1 - y / height, words, size=size, va="top", parse_math=False, **style)

    def axes(x: float, y: float, tall: float = tile) -> Axes:
        ax = figure.add_axes((x / width, 1 - (y + tall) / height, tile / width, tall / height), xticks=[], yticks=[])
        ax.spines[:].set_color("#bbbbbb")
        return ax

    text(_GAP, 0.08, "\n".join(heading), 10.5, weight="bold")
    text(_GAP, 0.1 + 0.2 * len(heading), "\n".join(notes), 8.5, color="#555555")
    for k, panel in enumerate(panels):
        x, y = _GAP + k % columns * (tile + _GAP), top + k // columns * block
        fill, ink = TONES[panel["tone"]]
        text(x, y, panel["name"] if len(panel["name"]) < 19 else panel["name"][:17] + "…", 10, weight="bold")
        text(x, y + 0.19, panel["ran"], 8.5, color="#555555")
        text(x + 0.04, y + 0.39, panel["verdict"], color=ink, bbox=dict(boxstyle="round,pad=0.22", fc=fill, ec="none"))
        text(x, y + 0.6, textwrap.fill(panel["causes"], 26, max_lines=2), 7.5)
        upper, lower = y + 0.88, y + 0.94 + tile
        if panel["blank"] or not window:
            axes(x, upper).set_facecolor("#f2f2f2")
            text(x + 0.06, upper + 0.06, textwrap.fill(panel["blank"], 24, max_lines=10), 7.5)
            continue
        data = window["panels"][panel["name"]]
        _draw_values(axes(x, upper), window, data, scene)
        if panel["state"] == "base":
            worst = ",\nworst channel" * (selection.channel < 0)
            scale = "linear" if selection.linear else "log"
            text(x, lower, f"Δ = run − {panel['name'][:12]}{worst}, on one\n{scale} scale", 8)
            _draw_key(axes(x, lower + 0.55, 0.12), scene["scale"], selection.linear)
            text(x + 0.03, lower + 1.0, "NaN, inf", 7.5, bbox=dict(fc=np.array(NAN_COLOUR) / 255, ec="none", pad=2))
            text(x + 0.7, lower + 1.0, "○ worst", 7.5)
        else:
            _draw_errors(axes(x, lower), window, data, scene, selection, panel)
            text(x, lower + tile + 0.05, f"{'interior ' * selection.interior}max |Δ| {panel['max']}", 8.5)
    return figure


def _where(scene: dict[str, Any], selection: Selection) -> str:
    shape = scene["shape"]
    parts = [f"batch item {selection.batch}"] * (shape[0] > 1) + [f"depth {selection.depth}"] * (len(shape) == 5)
    parts += [f"channel {selection.channel}"] * (shape[1] > 1 and selection.channel >= 0)
    if box := selection.box:
        parts += [f"rows {box[0]} to {box[1] - 1}"] * (len(shape) > 3) + [f"columns {box[2]} to {box[3] - 1}"]
    return "Shown: " + ", ".join([*parts, f"values from {number(scene['range'][0])} to {number(scene['range'][1])}"])


def _frame(ax: Axes, window: dict[str, Any], image: np.ndarray) -> None:
    top, left, (tall, wide) = window["top"], window["left"], window["cell"]
    extent = (left, left + image.shape[1] * wide, top + image.shape[0] * tall, top)
    ratio = window["height"] / window["width"]
    ax.imshow(image, interpolation="nearest", extent=extent, aspect=min(max(ratio, 0.1), 10) / ratio)
    ax.set(xlim=(left, left + window["width"]), ylim=(top + window["height"], top))


def _centres(window: dict[str, Any], count: int) -> np.ndarray:
    return window["left"] + (np.arange(count) + 0.5) * window["cell"][1]


def _label(ax: Axes, window: dict[str, Any], words: Any) -> None:
    if max(window["height"], window["width"]) <= 4:
        style: dict[str, Any] = dict(
            size=6, ha="center", va="center", bbox=dict(fc="w", ec="none", alpha=0.75, pad=0.5)
        )
        for y, x in np.ndindex(window["height"], window["width"]):
            ax.text(window["left"] + x + 0.5, window["top"] + y + 0.5, words(y, x), **style)


def _draw_values(ax: Axes, window: dict[str, Any], data: dict[str, np.ndarray], scene: dict[str, Any]) -> None:
    picture = data["picture"]
    if len(scene["shape"]) == 3:
        x = _centres(window, picture.shape[1])
        ax.plot(x.repeat(2), picture.T.ravel(), ".-" if len(x) < 30 else "-", color="k", lw=0.8)
        ax.vlines(x[~np.isfinite(picture).all(axis=0)], -0.15, 1.15, color=np.array(NAN_COLOUR) / 255)
        ax.set(xlim=(window["left"], window["left"] + window["width"]), ylim=(-0.15, 1.15))
        return
    image = np.broadcast_to(picture, (3, *picture.shape[1:])).transpose(1, 2, 0).copy()
    image[picture[0] == pixels.NOT_FINITE] = NAN_COLOUR
    _frame(ax, window, image)
    _label(ax, window, lambda y, x: "\n".join(f"{value:.5g}" for value in data["values"][:, y, x]))


def _draw_errors(
    ax: Axes,
    window: dict[str, Any],
    data: dict[str, np.ndarray],
    scene: dict[str, Any],
    selection: Selection,
    panel: dict[str, Any],
) -> None:
    errors = data["error"]
    places = _place(errors, scene["scale"], selection.linear)
    if len(scene["shape"]) == 3:
        x = _centres(window, places.shape[1])
        ax.vlines(
            x, 0, np.nan_to_num(places[0], nan=1), colors=_colours(places[0]) / 255, lw=min(6, max(1, 70 / len(x)))
        )
        ax.axhline(0, color="#888888", lw=0.5)
        ax.set(xlim=(window["left"], window["left"] + window["width"]), ylim=(-1.08, 1.08), facecolor="#f7f7f7")
    else:
        _frame(ax, window, _colours(places))
        _label(ax, window, lambda y, x: number(float(errors[y, x]) * scene["scale"]["max"]))
        if (worst := panel["worst"]) and max(window["height"], window["width"]) > 18:
            z, row, column = (0, *worst[2:])[-3:]
            if (worst[0], z) == (selection.batch, selection.depth) and selection.channel in (-1, worst[1]):
                ax.plot(column + 0.5, row + 0.5, "o", mfc="none", mec="k", ms=9)
    if not errors.any():
        words = "all zero" if panel["zero"] else "all zero in this view"
        ax.annotate(words, (0.5, 0), (0, 3), "axes fraction", "offset points", size=8, ha="center", color="#333333")


def _draw_key(ax: Axes, scale: Mapping[str, float], linear: bool) -> None:
    places = np.linspace(-1, 1, 129)
    ax.imshow(_colours(np.sign(places) * FAINTEST + places * (1 - FAINTEST))[None], aspect="auto", extent=(-1, 1, 0, 1))
    end = number(scale["max"] if linear else 10.0 ** scale["top"]).replace(".0e", "e")
    labels = ax.set_xticks([-1, 0, 1], [f"−{end}", "0" if linear else f"±1e{scale['bottom']}", f"+{end}"], size=7.5)
    labels[0].label1.set_horizontalalignment("left")
    labels[2].label1.set_horizontalalignment("right")
