"""The failure map of a sweep."""

import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

import anywidget
import pandas as pd
import traitlets

from ..._judge.comparison import Comparison
from ..._judge.wording import counted
from ..._runners import catalogue
from ..._runners.runner import Settings
from ..._workers.settings import make_settings
from ..assets import asset
from ..still.drawings import coloured_cells
from ..still.scene import tone
from ..still.selection import Selection
from ..still.sheet import Sheet, png
from ..still.view import TONES
from .explorer import Explorer
from .pictures import Picture, Pictured

# From mildest to gravest, each with a mark, so that colour is never the only sign.
_MARKS = {
    "not-compared": "–", "unsupported": "–", "same-kernel": "k", "identical": "=", "rounding": "≈", "inconclusive": "~",
    "convention": "c", "unexplained": "?", "other form": "F", "timeout": "T", "error": "E", "crashed": "!",
    "defect": "✕",
}  # fmt: skip
_MOST_CELLS = 10_000
_FAILING = ("bad", "unknown", "differs")  # tones


class _Outcome(NamedTuple):
    verdict: str
    causes: str
    of: str = "output"

    def gravity(self) -> int:
        return list(_MARKS).index(self.verdict)


def _outcome(row: dict[Any, Any]) -> _Outcome:
    """A row's gravest verdict: on its output, its gradient or its form. A column that it lacks holds None."""
    if row["status"] != "ok":
        return _Outcome(row["status"], "")
    outcomes = [_Outcome(row["verdict"], ", ".join(row["causes"]))]
    if row.get("grad_verdict"):
        outcomes.append(_Outcome(row["grad_verdict"], ", ".join(["in the gradient", *row["grad_causes"]]), "grad"))
    if row.get("form"):
        outcomes.append(_Outcome("other form", ", ".join(row["form"])))
    return max(outcomes, key=_Outcome.gravity)


class _Grid(anywidget.AnyWidget):
    _esm = asset("failures.js")
    _css = asset("viewer.css")
    layout_data = traitlets.Any().tag(sync=True)


class FailureMap(Pictured):
    """Made by `failure_map`. `groups` counts the failures by cause, and `view` is the explorer that a click opened."""

    def __init__(self, table: pd.DataFrame, x: str, y: str, wrap: Callable[[Comparison], Any]) -> None:
        if missing := [column for column in (x, y, "case", "verdict") if column not in table]:
            raise ValueError(f"The table has no column {missing[0]!r}. It has {list(table.columns)}.")
        self._rows = rows = table.astype(object).where(table.notna(), None).to_dict("records")
        self._wrap = wrap
        self.view: Explorer | None = None
        columns, lines = _labels(table[x]), _labels(table[y])[::-1]
        if len(columns) * len(lines) > _MOST_CELLS:
            raise ValueError(
                f"{len(columns)}×{len(lines)} cells are too many to draw. Choose other columns, or filter."
            )
        outcomes, failures = list(map(_outcome, rows)), []
        maps: dict[str, Any] = {row["runner"]: [[None] * len(columns) for _ in lines] for row in rows}
        for k in sorted(range(len(rows)), key=lambda k: outcomes[k].gravity()):  # the gravest is put in last
            row, (verdict, causes, _) = rows[k], outcomes[k]
            title = f"{verdict}: {causes}".removesuffix(": ") + f"\n{row['case']!r}"
            cell = {"mark": _MARKS[verdict], "tone": tone(verdict), "row": k, "title": title}
            maps[row["runner"]][lines.index(_label(table[y].iloc[k]))][columns.index(_label(table[x].iloc[k]))] = cell
            if tone(verdict) in _FAILING:
                causes = causes or ("no cause confirmed" if row["status"] == "ok" else "")
                failures.append((row["runner"], verdict, causes, row["case_id"]))
        by_cause = pd.DataFrame(failures, columns=["runner", "verdict", "causes", "case_id"]).groupby(
            ["runner", "verdict", "causes"]
        )
        self.groups = by_cause["case_id"].agg(runs="size", first_case="min")
        bases = " or ".join(dict.fromkeys(row.get("against") or "reference" for row in rows))
        seen = {outcome.verdict for outcome in outcomes}
        self._data: dict[str, Any] = {
            "title": f"Across: {x}. Up: {y}. Each cell shows its gravest verdict against "
            f"{bases.replace('reference', 'the reference')}.",
            "maps": [{"runner": runner, "cells": cells} for runner, cells in maps.items()],
            "columns": columns,
            "rows": lines,
            "tones": TONES,
            "legend": [(f"{mark} {verdict}", tone(verdict)) for verdict, mark in _MARKS.items() if verdict in seen],
            "causes": [
                f"{runner}: {verdict} in {counted(runs, 'run')} ({causes})".removesuffix(" ()")
                for runner, verdict, causes, runs, _ in self.groups.to_records()
            ],
        }
        self._grid = _Grid(layout_data=self._data)
        self._grid.on_msg(lambda _, message, __: self._open(message["row"]))
        super().__init__([self._grid], Picture(self._png))

    def _open(self, number: int) -> None:
        """The explorer opens on the side that fails, against the baseline of the sweep."""
        if self.view:
            self.view.close()
        row = self._rows[number]
        settings = row["settings"] if isinstance(row.get("settings"), Settings) else make_settings()
        selection = Selection(row.get("against") or "reference", _outcome(row).of)
        if selection.against not in ("reference", *settings.runners):
            settings = settings.with_runners([catalogue.built_in(settings)["eager"], *settings.runners.values()])
        self.view = Explorer(row["case"], settings, self._wrap, reveal=True, selection=selection)
        self.children = [self._grid, self.view, self._picture]

    def _png(self) -> tuple[bytes, str]:
        data = self._data
        maps, columns, rows = data["maps"], data["columns"], data["rows"]
        across = max(1, min(len(maps), 44 // (len(columns) + 3)))
        down = -(-len(maps) // across)
        notes = [*textwrap.wrap(data["title"], 100), "   ".join(dict(data["legend"])), *data["causes"]]
        width = max(7.5, across * (0.22 * len(columns) + 0.9))
        figure = Sheet(figsize=(width, down * (0.22 * len(rows) + 1) + 0.18 * len(notes) + 0.2), layout="constrained")
        for k, entry in enumerate(maps, 1):
            ax = figure.add_subplot(down, across, k, aspect=1)
            coloured_cells(ax, entry["cells"], columns, rows, 8)
            ax.tick_params("x", labelrotation=90 if max(map(len, columns)) > 2 else 0)
            ax.set_title(entry["runner"], size=11, parse_math=False)
        figure.supxlabel("\n".join(notes), size=9, x=0.01, ha="left", parse_math=False)
        return png(figure), "\n".join(notes)

    def __repr__(self) -> str:
        return f"FailureMap of {len(self._rows)} runs\n{self.groups}"


def _label(value: Any) -> str:
    return "×".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _labels(column: pd.Series) -> list[str]:
    """The distinct labels: numbers and sizes by value, anything else as it first came."""
    values = list(column)
    if all(isinstance(value, int | float | tuple) for value in values):
        values.sort(key=lambda value: value if isinstance(value, tuple) else (value,))
    return list(dict.fromkeys(map(_label, values)))
