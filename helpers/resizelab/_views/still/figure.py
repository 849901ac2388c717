"""A view as a matplotlib figure. Lengths are in inches, at 100 pixels an inch."""

import math
import textwrap
from itertools import repeat

import numpy as np
from matplotlib.axes import Axes

from ..._judge.comparison import Comparison
from ..._judge.wording import number
from ..._referee.arrays import difference
from . import heat
from .pixels import Window, rgb
from .scene import ResultView
from .selection import Selection, zyx
from .sheet import SMALL, WIDTH, Sheet
from .states import TONES
from .view import INPUT, Panel, View

_GAP = 0.1
_SOFT = "#555555"
_COLUMNS = 7
_HEAD, _FOOT = 0.96, 0.52  # above a column's picture, and below its heatmap
_LETTERS, _BOLD_LETTERS = 122, 90  # in a line
_LABELLED = 0.48  # the least side of a pixel that shows its values
_RINGED = 18  # pixels a side, past which the worst is ringed


def draw(result: Comparison, selection: Selection) -> Sheet:
    if selection.scale not in heat.SCALES:
        raise ValueError(f"scale must be one of {tuple(heat.SCALES)}, not {selection.scale!r}.")
    view = ResultView(result, selection)
    if (view.selection.against, view.of) != (selection.against, selection.of):
        raise ValueError(f"This result has no {selection.of!r} of {selection.against!r} to draw against.")
    return draw_view(view)


def draw_view(view: View, *notes: str) -> Sheet:
    """The input, then each panel with its heatmap below it. A lone heatmap goes beside its panel."""
    view = view.select(only=None)
    source = view.of_input()
    is_flat = len(view.panels) <= 2
    count = 4 if is_flat else 1 + len(view.panels)
    rows = math.ceil(count / _COLUMNS)
    columns = math.ceil(count / rows)
    pitch = (WIDTH - _GAP) / columns  # from one column to the next
    wide = pitch - _GAP  # of a picture
    ratio = max(shape[-2] / shape[-1] if len(shape) > 3 else 0.6 for shape in (view.shape, source.shape))
    tall = wide if view.selection.box else np.clip(wide * ratio, 1, wide)
    across, down = (pitch, 0) if is_flat else (0, tall + 0.08)  # from a picture to its heatmap
    block = _HEAD + down + tall + _FOOT

    heading = textwrap.wrap(view.scene["summary"], _BOLD_LETTERS)
    paragraphs = *notes, view.scene["call"], *_key(view)
    lines = [line for words in paragraphs for line in textwrap.wrap(words, _LETTERS)]
    top = 0.16 + 0.2 * len(heading) + 0.16 * len(lines)
    sheet = Sheet(figsize=(WIDTH, top + rows * block), dpi=100)
    sheet.write(_GAP, 0.08, "\n".join(heading), 10.5, weight="bold")
    sheet.write(_GAP, 0.1 + 0.2 * len(heading), "\n".join(lines), color=_SOFT)

    letters = int(16 * wide)
    most = int(wide * 100) - 2
    shown = [(INPUT, source.panels[INPUT], source.window(most))]
    shown += zip(view.panels, view.panels.values(), repeat(view.window(most)))
    for k, (name, panel, window) in enumerate(shown):
        x, y = _GAP + k % columns * pitch, top + k // columns * block
        fill, ink = TONES[panel.tone]
        sheet.write(x, y, panel.name, min(10, 108 * wide / len(panel.name)), weight="bold")  # a long name stays whole
        sheet.write(x, y + 0.19, panel.ran, color=_SOFT)
        sheet.write(x + 0.04, y + 0.39, panel.verdict, color=ink, bbox=dict(boxstyle="round", fc=fill, ec="none"))
        sheet.write(x, y + 0.6, textwrap.fill(panel.causes, letters, max_lines=2))
        y += _HEAD
        ax = sheet.place(x, y, wide, tall)
        if name not in window.panels:
            sheet.write(x + 0.06, y + 0.06, textwrap.fill(panel.blank, letters - 1, max_lines=6))
            continue
        _draw_picture(ax, window, name)
        if panel.ranges != view.ranges:
            _caption(ax, _range_words(panel.ranges[view.selection.stretch]))
        if panel.state == "base":
            continue
        x, y = x + across, y + down
        _draw_errors(sheet.place(x, y, wide, tall), view, window, panel)
        y += tall + 0.06
        sheet.write(x, y, f"{'inner' if view.selection.interior else 'max'} |Δ| {panel.max}".replace(" (", "\n("))
        ticks = view.scene["scale"]["ticks"].get(view.selection.scale, panel.ticks)
        if ticks:
            sheet.place(x, y + 0.2, wide, 0.07).imshow(heat.BAR[None], aspect="auto")
            for k, side in enumerate(("left", "center", "right")):
                sheet.write(x + k * wide / 2, y + 0.3, ticks[k], ha=side)
    return sheet


def _draw_picture(ax: Axes, window: Window, name: str) -> None:
    tile = window.panels[name]
    picture = tile["picture"]
    if picture.ndim == 2:  # a signal, which goes from the least to the greatest value of each cell
        cells = np.arange(picture.shape[1])
        ax.set(xlim=(-0.5, len(cells) - 0.5), ylim=(-0.15, 1.15))
        ax.plot(cells.repeat(2), picture.T.ravel(), "k.-" if len(cells) < 30 else "k-", lw=0.8)
        ax.vlines(cells[~np.isfinite(picture).all(axis=0)], -0.15, 1.15, heat.NAN_COLOUR)
        return
    _draw_image(ax, window, rgb(picture))
    for y, x in _labelled(ax, window):
        _label(ax, x, y, "\n".join(f"{value:.5g}" for value in tile["values"][:, y, x]))


def _draw_errors(ax: Axes, view: View, window: Window, panel: Panel) -> None:
    selection = view.selection
    tile = window.panels[panel.name]
    _draw_image(ax, window, heat.image(tile["heat"]))
    if len(view.shape) == 3:
        ax.set_aspect("auto")
    for y, x in _labelled(ax, window):
        errors = difference(tile["values"], window.panels[selection.against]["values"])[:, y, x]
        _label(ax, x, y, number(errors[abs(errors).argmax()]))
    if panel.worst and selection.at(panel.worst, view.shape) == selection and window.side > _RINGED:
        y, x = np.subtract(zyx(panel.worst)[1:], (window.top, window.left)) // window.cell
        ax.plot(x, y, "o", mfc="none", mec="k" if panel.count else "#999999", ms=10)
    if not tile["heat"].any():
        _caption(ax, "zero in this view" if panel.worst else "all zero")


def _key(view: View) -> tuple[str, str]:
    """Which part is shown, and what the colours mean."""
    shape = view.shape
    selection = view.selection
    parts = {
        f"batch item {selection.batch}": shape[0] > 1,
        f"depth {selection.depth}": len(shape) == 5,
        f"channel {selection.channel}": shape[1] > 1 and selection.channel >= 0,
    }
    box = selection.box
    if box:
        parts |= {f"rows {box[0]} to {box[1] - 1}": len(shape) > 3, f"columns {box[2]} to {box[3] - 1}": True}
    shown = ", ".join([*filter(parts.get, parts), f"values {_range_words(view.ranges[selection.stretch])}"])
    channel = ", worst channel" if selection.channel < 0 else ""
    colours = (
        "Grey: as small as rounding. Red: too high. Blue: too low"
        if selection.scale == "bound"
        else "One scale for all"
    )
    key = f"Δ = result − {selection.against}{channel}. ○ marks the worst.\n{colours}. Yellow: NaN or inf."
    return f"Shown: {shown}", key if len(view.panels) > 1 else ""


def _range_words(ends: tuple[float, float]) -> str:
    return f"from {number(ends[0])} to {number(ends[1])}"


def _draw_image(ax: Axes, window: Window, image: np.ndarray) -> None:
    """The axes then count cells. A sliver is drawn thicker than it is."""
    ratio = np.clip(window.height / window.width, 0.1, 10)
    ax.imshow(image, interpolation="nearest", aspect=ratio * image.shape[1] / len(image))
    ax.autoscale(False)


def _labelled(ax: Axes, window: Window) -> list[tuple[int, ...]]:
    """The pixels that show their values."""
    has_room = ax.get_position(True).width * WIDTH / window.side >= _LABELLED
    return list(np.ndindex(window.height, window.width)) if has_room else []


def _label(ax: Axes, x: float, y: float, words: str, xycoords: str = "data") -> None:
    backing = dict(fc="w", ec="none", alpha=0.75, pad=0.5)
    ax.annotate(words, (x, y), xycoords=xycoords, size=SMALL, ha="center", va="center", bbox=backing)


def _caption(ax: Axes, words: str) -> None:
    _label(ax, 0.5, 0.08, words, "axes fraction")
