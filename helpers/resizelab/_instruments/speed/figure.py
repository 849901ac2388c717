"""The speed-ups of a race, as bars on a log scale that start at eager's time."""

import math
import textwrap
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..._judge.wording import number
from ..._views.still.sheet import BLUE, ORANGE, SMALL, axes

_COLOURS = ("#8a8a8a", BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00")  # torch's own is grey
_LINE = 0.23  # inches for each bar and each title
_TITLE_LETTERS, _NAME_LETTERS = 105, 28


def draw(cases: list[tuple[str, list[dict[str, Any]]]], has_backward: bool, warning: str) -> Figure:
    """`cases` has the title and the table's rows of each. The first row is eager's, whose line the title takes."""
    rows = [row for _, rows in cases for row in rows]
    sides = {"": "forward", "backward_": "backward"} if has_backward else {"": "forward"}
    plots = axes(len(sides), 0.75 + _LINE * len(rows), sharex=True, sharey=True, squeeze=False)[0]
    labels = {}
    line = 0
    for title, (_, *others) in cases:
        _write_title(plots[0], line, title)
        for place, row in enumerate(others):
            line += 1
            labels[line] = row["runner"][:_NAME_LETTERS]
            for ax, prefix in zip(plots, sides, strict=True):
                _draw_bar(ax, line, row, prefix, _COLOURS[place % len(_COLOURS)])
        line += 1
    ends = [row[side + end] for row in rows for side in sides for end in ("low", "high")]
    ends = [end for end in ends if not math.isnan(end)] + [2]  # so that a tie never looks like a large win
    room = max(max(ends) / min(ends), 3) ** (0.12 * len(sides))  # for the labels beyond the bars
    for ax, side in zip(plots, sides.values(), strict=True):
        ax.set(xscale="log", xlim=(min(ends) / room, max(ends) * room), ylim=(line - 0.4, -0.6))
        ax.set_xlabel(f"{side}: times as fast as eager")
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if max(ends) < 200 * min(ends) else (1,)))
        ax.xaxis.set_major_formatter("{x:g}×")
        ax.xaxis.set_minor_locator(ticker.NullLocator())
        ax.spines[["top", "right", "left"]].set_visible(False)
        ax.tick_params(left=False)
    plots[0].set_yticks(list(labels), list(labels.values()), parse_math=False)
    plots[0].set_zorder(1)  # its titles run on over the other plot
    if warning:
        plots[0].figure.suptitle(warning, size=10, color=ORANGE)
    return plots[0].figure


def _write_title(ax: Axes, line: int, title: str) -> None:
    short = textwrap.shorten(title, _TITLE_LETTERS, placeholder=" …")
    style: dict[str, Any] = dict(size=SMALL, weight="bold", va="center", parse_math=False, in_layout=False)
    ax.annotate(short, (0.005, line), xycoords=("figure fraction", "data"), annotation_clip=False, **style)


def _draw_bar(ax: Axes, line: int, row: dict[str, Any], prefix: str, colour: str) -> None:
    speedup, low, high = (row[prefix + name] for name in ("speedup", "low", "high"))
    ax.vlines(1, line - 0.5, line + 0.5, color="black", linewidth=0.8)
    if math.isnan(speedup):
        words = f"not timed: {row['verdict']}" if math.isnan(row["ms"]) else ""
        ax.text(0, line, words, transform=ax.get_yaxis_transform(), size=9, va="center", backgroundcolor="white")
        return
    ax.barh(line, speedup - 1, 0.72, left=1, color=colour)
    ax.plot([low, high], [line, line], "|-", color="black", linewidth=1, markersize=5)
    end, side = (high, "left") if speedup >= 1 else (low, "right")
    ax.text(end, line, f"  {number(speedup)}×  ", size=9, ha=side, va="center")
