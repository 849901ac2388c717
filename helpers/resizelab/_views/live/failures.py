"""The failure map of a sweep."""

import textwrap
from collections.abc import Callable
from typing import Any

import anywidget
import numpy as np
import pandas as pd
import traitlets
from matplotlib.colors import to_rgb

from ..._judge.comparison import Comparison
from ..._judge.wording import counted
from ..._runners import catalogue
from ..._runners.runner import Settings
from ..._workers.settings import make_settings
from ..assets import asset
from ..still.scene import TONES, tone
from ..still.sheet import Sheet, png
from .explorer import Explorer
from .pictures import Picture, Pictured

# From mildest to gravest, each with a mark, so that colour is never the only sign.
_MARKS = {
    "not-compared": "–", "unsupported": "–", "same-kernel": "k", "identical": "=", "rounding": "≈", "inconclusive": "~",
    "convention": "c", "unexplained": "?", "other form": "F", "timeout": "T", "error": "E", "crashed": "!",
    "defect": "✕",
}  # fmt: skip
_MOST_CELLS = 10_000


def _label(value: Any) -> str:
    return "×".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _baseline(row: dict[Any, Any]) -> str:
    return row["against"] if isinstance(row.get("against"), str) else "reference"


def _state(row: dict[Any, Any]) -> tuple[str, str]:
    """A row's gravest verdict, of its output or its gradient, and the causes."""
    if row["status"] != "ok":
        return row["status"], ""
    states = [(row["verdict"], ", ".join(row["causes"]))]
    if isinstance(row.get("grad_verdict"), str):
        states.append((row["grad_verdict"], ", ".join(["in the gradient", *row["grad_causes"]])))
    if isinstance(row.get("form"), tuple) and row["form"]:
        states.append(("other form", ", ".join(row["form"])))
    return max(states, key=lambda state: list(_MARKS).index(state[0]))


def _tone(state: str) -> str:
    return tone(state, faulty=state == "other form")


def _paint(state: str) -> dict[str, str]:
    fill, ink = TONES[_tone(state)]
    return {"mark": _MARKS[state], "words": state, "fill": fill, "ink": ink}


class _Grid(anywidget.AnyWidget):
    _esm = asset("failures.js")
    _css = asset("viewer.css")
    layout_data = traitlets.Any().tag(sync=True)


class FailureMap(Pictured):
    """Made by `failure_map`. `groups` counts the failures by cause, and `view` is the explorer that a click opened."""

    def __init__(self, table: pd.DataFrame, x: str, y: str, wrap: Callable[[Comparison], Any]) -> None:
        if missing := [column for column in (x, y, "case", "verdict") if column not in table]:
            raise ValueError(f"The table has no column {missing[0]!r}. It has {list(table.columns)}.")
        self._rows = rows = table.to_dict("records")
        self._wrap = wrap
        self.view: Explorer | None = None
        states = [_state(row) for row in rows]
        columns, lines = (_ordered([row[key] for row in rows]) for key in (x, y))
        if len(columns) * len(lines) > _MOST_CELLS:
            raise ValueError(
                f"{len(columns)}×{len(lines)} cells are too many to draw. Choose other columns, or filter."
            )
        maps: dict[str, Any] = {row["runner"]: [[None] * len(columns) for _ in lines] for row in rows}
        lines.reverse()
        for k in sorted(range(len(rows)), key=lambda k: list(_MARKS).index(states[k][0])):
            row, title = rows[k], f"{': '.join(filter(None, states[k]))}\n{rows[k]['case']!r}"
            cell = _paint(states[k][0]) | {"row": k, "title": title}
            maps[row["runner"]][lines.index(_label(row[y]))][columns.index(_label(row[x]))] = cell
        failures = [
            (row["runner"], state, causes or ("no cause confirmed" if row["status"] == "ok" else ""), row["case_id"])
            for row, (state, causes) in zip(rows, states, strict=True)
            if _tone(state) in ("bad", "unknown", "differs")
        ]
        frame = pd.DataFrame(failures, columns=["runner", "verdict", "causes", "case_id"])
        self.groups = frame.groupby(["runner", "verdict", "causes"]).agg(
            runs=("case_id", "size"), first_case=("case_id", "min")
        )
        counts = self.groups.reset_index().to_dict("records")
        bases = " or ".join(dict.fromkeys(map(_baseline, rows))).replace("reference", "the reference")
        self._data: dict[str, Any] = {
            "title": f"Across: {x}. Up: {y}. Each cell shows its gravest verdict against {bases}.",
            "maps": [{"runner": runner, "cells": cells} for runner, cells in maps.items()],
            "columns": columns,
            "rows": lines,
            "legend": [_paint(state) for state in _MARKS if any(state == seen for seen, _ in states)],
            "causes": [
                f"{g['runner']}: {g['verdict']} in {counted(g['runs'], 'run')} ({g['causes']})".removesuffix(" ()")
                for g in counts
            ],
        }
        self._grid = grid = _Grid(layout_data=self._data)
        grid.on_msg(lambda _, message, __: self._open(message["row"]))
        super().__init__([grid], Picture(self._png))

    def _open(self, row: int) -> None:
        if self.view:
            self.view.close()
        settings, against = self._rows[row].get("settings"), _baseline(self._rows[row])
        settings = settings if isinstance(settings, Settings) else make_settings()
        if against not in ("reference", *settings.runners):
            settings = settings.with_runners([catalogue.EAGER, *settings.runners.values()])
        self.view = Explorer(self._rows[row]["case"], settings, self._wrap, against, reveal=True)
        self.children = [self._grid, self.view, self._picture]

    def _png(self) -> tuple[bytes, str]:
        data = self._data
        maps, columns, rows = data["maps"], data["columns"], data["rows"]
        across = max(1, min(len(maps), 44 // (len(columns) + 3)))
        down = -(-len(maps) // across)
        key = "   ".join(f"{entry['mark']} {entry['words']}" for entry in data["legend"])
        notes = [*textwrap.wrap(data["title"], 100), key, *data["causes"]]
        size = (max(7.5, across * (0.22 * len(columns) + 0.9)), down * (0.22 * len(rows) + 1) + 0.18 * len(notes) + 0.2)
        figure = Sheet(figsize=size, layout="constrained")
        for k, entry in enumerate(maps):
            ax = figure.add_subplot(down, across, k + 1)
            ax.imshow([[to_rgb(cell["fill"] if cell else "white") for cell in line] for line in entry["cells"]])
            for i, j in np.ndindex(len(rows), len(columns)):
                if cell := entry["cells"][i][j]:
                    ax.text(j, i, cell["mark"], color=cell["ink"], size=8, ha="center", va="center")
            ax.set_xticks(
                range(len(columns)), columns, size=8, rotation=90 if max(map(len, columns)) > 2 else 0, parse_math=False
            )
            ax.set_yticks(range(len(rows)), rows, size=8, parse_math=False)
            ax.set_title(entry["runner"], size=11, parse_math=False)
        figure.supxlabel("\n".join(notes), size=9, x=0.01, ha="left", parse_math=False)
        return png(figure), "\n".join(notes)

    def __repr__(self) -> str:
        return f"FailureMap of {len(self._rows)} runs\n{self.groups}"


def _ordered(values: list[Any]) -> list[str]:
    """The distinct labels: numbers and sizes by value, anything else as it first came."""
    distinct = list({_label(value): value for value in values}.values())
    if all(isinstance(value, int | float | tuple) for value in distinct):
        distinct.sort(key=lambda value: value if isinstance(value, tuple) else (value,))
    return [_label(value) for value in distinct]
