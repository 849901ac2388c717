"""The failure map of a sweep."""

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import anywidget
import pandas as pd
import traitlets

from ..._judge.comparison import Comparison
from ..._judge.outcome import DIFFERENCES, FAILURES, Outcome
from ..._judge.wording import counted
from ..._runners import catalogue
from ..._runners.runner import Settings
from ..._views.assets import STYLE, js_file
from ..._views.live.buttons import Button
from ..._views.live.explorer import Explorer
from ..._views.live.pictures import Picture, Pictured
from ..._views.still.selection import Selection
from ..._views.still.sheet import png
from ..._views.still.states import TONES, tone
from ..._workers.settings import make_settings
from ..teach import drawings
from .sweep import outcome_in

_MOST_CELLS = 10_000
_MARKS = {  # for each outcome, so that colour is never the only sign
    "defect": "✕",
    "crashed": "!",
    "error": "E",
    "timeout": "T",
    "no gradient": "G",
    "other form": "F",
    "changed input": "W",
    "drift": "D",
    "unexplained": "?",
    "convention": "c",
    "inconclusive": "~",
    "rounding": "≈",
    "identical": "=",
    "same-kernel": "k",
    "unsupported": "–",
    "not-compared": "–",
}


class MapData(TypedDict):
    """What js/failures.js shows."""

    title: str
    maps: dict[str, Any]  # for each runner, rows of cells: None, or its mark, tone, tip and row of the table
    columns: list[str]
    rows: list[str]
    legend: dict[str, str]  # the tone of each mark and verdict
    notes: list[str]
    tones: dict[str, tuple[str, str]]


class _Grid(anywidget.AnyWidget):
    _esm = js_file(__file__, "js/failures.js")
    _css = STYLE
    layout_data = traitlets.Any().tag(sync=True)


class FailureMap(Pictured):
    """Made by `failure_map`. `groups` counts the failures by cause, and `view` is the explorer that a click opened."""

    def __init__(
        self, table: pd.DataFrame, x: str, y: str, wrap: Callable[[Comparison], Any], buttons: Sequence[Button] = ()
    ) -> None:
        for column in (x, y, "case", "outcome"):
            if column not in table:
                raise ValueError(f"The table has no column {column!r}. It has {list(table.columns)}.")
        self._rows = rows = table.astype(object).where(table.notna(), None).to_dict("records")
        self._wrap = wrap
        self._buttons = buttons
        self.view: Explorer | None = None
        columns = sorted(dict.fromkeys(_label(row[x]) for row in rows), key=_numbers)
        lines = sorted(dict.fromkeys(_label(row[y]) for row in rows), key=_numbers, reverse=True)
        if len(columns) * len(lines) > _MOST_CELLS:
            raise ValueError(f"{len(columns)}×{len(lines)} cells are too many. Choose other columns, or filter.")
        maps: dict[str, Any] = {row["runner"]: [[None] * len(columns) for _ in lines] for row in rows}
        legend = {}
        failures = []
        # The gravest goes in last, and of those the first.
        for k, row in sorted(enumerate(rows), key=lambda item: (outcome_in(item[1]).rank, item[0]), reverse=True):
            outcome = outcome_in(row)
            mark = _MARKS[outcome.state]
            colour = "bad" if outcome.failed else tone(outcome.state)
            tip = f"{outcome}\n{row['case']!r}"
            maps[row["runner"]][lines.index(_label(row[y]))][columns.index(_label(row[x]))] = mark, colour, tip, k
            legend[f"{mark} {outcome.state}"] = colour
            if outcome.state in FAILURES + DIFFERENCES:
                failures.append((row["runner"], outcome.state, _causes(outcome), row["case_id"]))
        keys = ["runner", "verdict", "causes"]
        by_cause = pd.DataFrame(failures, columns=[*keys, "case_id"]).groupby(keys)
        self.groups = by_cause["case_id"].agg(runs="size", first_case="min")
        bases = " or ".join(dict.fromkeys(row.get("against") or "reference" for row in rows))
        self._data = MapData(
            title=f"Across: {x}. Up: {y}. Each cell shows its gravest verdict against "
            f"{bases.replace('reference', 'the reference')}.",
            maps=maps,
            columns=columns,
            rows=lines,
            legend=legend,
            notes=[
                f"{runner}: {verdict} in {counted(runs, 'run')} ({causes})".removesuffix(" ()")
                for runner, verdict, causes, runs, _ in self.groups.to_records()
            ],
            tones=TONES,
        )
        self._grid = _Grid(layout_data=self._data)
        self._grid.on_msg(lambda _, message, __: self._open(message["row"]))
        super().__init__([self._grid], Picture(self._png))

    def _open(self, number: int) -> None:
        if self.view:
            self.view.close()
        self.view = explorer_of(self._rows[number], self._wrap, self._buttons)
        self.children = [self._grid, self.view, self._picture]

    def _png(self) -> tuple[bytes, str]:
        data = self._data
        columns, rows = data["columns"], data["rows"]
        paragraphs = [data["title"], "   ".join(data["legend"]), *data["notes"]]
        notes = "\n".join(textwrap.fill(line, 110) for line in paragraphs)
        across = max(1, min(len(data["maps"]), 38 // (len(columns) + 3)))
        for ax, cells in drawings.titled(data["maps"], across, 0.22 * len(rows) + 1):
            drawings.coloured_cells(ax, cells, columns, rows, 8)
            ax.tick_params("x", labelrotation=90 if max(map(len, columns)) > 2 else 0)
            ax.set_aspect(1)
        figure = ax.figure
        figure.supxlabel(notes, size=9, x=0.01, ha="left", parse_math=False)
        width, height = figure.get_size_inches()
        figure.set_size_inches(max(width, 0.22 * len(columns) + 0.9), height + 0.18 * notes.count("\n") + 0.4)
        return png(figure), notes

    def __repr__(self) -> str:
        return f"FailureMap of {len(self._rows)} runs\n{self.groups}"


def explorer_of(row: Mapping[Any, Any], wrap: Callable[[Comparison], Any], buttons: Sequence[Button]) -> Explorer:
    """For a row of a sweep. It opens on the side that fails, against the baseline of the sweep."""
    settings = row["settings"] if isinstance(row.get("settings"), Settings) else make_settings()
    selection = Selection(row.get("against") or "reference", row["outcome_of"])
    if row.get("worst") and outcome_in(row).failed:
        selection = selection.at(row["worst"], row["case"].input.shape)
    if selection.against not in ("reference", *settings.runners):
        settings = settings.with_runners([catalogue.built_in(settings)["eager"], *settings.runners.values()])
    return Explorer(row["case"], settings, wrap, selection=selection, buttons=buttons)


def _causes(outcome: Outcome) -> str:
    side = ["in the gradient"] if outcome.of == "grad" and outcome.state != "no gradient" else []
    none = "no cause confirmed" if outcome.state in ("defect", *DIFFERENCES) else ""
    return ", ".join([*side, *outcome.causes]) or none


def _label(value: Any) -> str:
    return "×".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _numbers(label: str) -> list[float]:
    """Numbers and sizes sort by these. Words have none, and so stay in the order that they came in."""
    return [float(part) for part in label.split("×") if re.fullmatch(r"\d+\.?\d*", part)]
