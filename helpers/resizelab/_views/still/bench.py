"""The workbench as a picture."""

import textwrap
from typing import Any

from matplotlib.figure import Figure

from ..._judge.comparison import Comparison
from . import pixels
from .figure import GAP, SOFT, Board
from .scene import describe
from .walk import NAME, selection_at

_MOST_LINES = 12
_TILE, _WIDTH, _LINE = 1.45, 8.6, 0.17
_LONGEST = 66  # characters of a line


def draw(result: Comparison, pending: dict[str, str], report: dict[str, Any], edited: list[int]) -> Figure:
    """The lines that were edited or that cost the most, beside the result."""
    source, budget = report["source"].split("\n"), [row for row in report["budget"] if row["share"] != "0%"]
    shares = {row["line"]: row["share"] for row in budget if row["line"]}
    numbers = sorted(list(dict.fromkeys(filter(None, [report["error_line"], *edited, *shares])))[:_MOST_LINES])
    listing = [
        f"{shares.get(n, ''):>6} {n:>4}{'*' if n in edited else ' '} {source[n - 1].strip()}"
        for n in numbers
        if n <= len(source)
    ]
    listing += [f"{row['share']:>6}       {row['source']}" for row in budget if not row["line"]]
    words = textwrap.wrap(report["explanation"] or report["blank"], 118, max_lines=4) + [report["change"]]
    top = 0.42 + 0.16 * len(words)
    board = Board(_WIDTH, top + max(_TILE + 0.5, _LINE * (len(listing) + 2)), _TILE)
    board.chip(GAP, 0.1, ": ".join(filter(None, [report["verdict"], report["causes"]])), report["tone"])
    board.text(_WIDTH - GAP, 0.1, report["call"], 8.5, color=SOFT, ha="right")
    board.text(GAP, 0.34, "\n".join(words), 8.5)
    if not report["at"]:
        board.text(GAP, top, "\n".join(listing), 8.5, family="monospace")
        return board.figure
    board.text(GAP, top, f"Each line's share of the error at {report['pixel'][0]} (* is edited)", 9, weight="bold")
    for k, line in enumerate(listing, 1):
        board.text(
            GAP,
            top + 0.08 + k * _LINE,
            line if len(line) <= _LONGEST + 6 else f"{line[: _LONGEST + 5]}…",
            8.5,
            family="monospace",
        )
    selection = selection_at(result, report["at"])
    window = pixels.window(result, selection, describe(result, selection, pending), int(100 * _TILE))
    assert window
    data, x = window["panels"][NAME], _WIDTH - _TILE - GAP
    board.picture(x - _TILE - GAP, top, window, data)
    board.heatmap(x, top, window, data["heat"], data["picture"].ndim == 2)
    board.text(x, top + _TILE + 0.06, f"max |Δ| {report['max']}\n{report['range']}", 8)
    return board.figure
