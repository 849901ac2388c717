"""A report as a cell's value: the counts as a map, the failures, and what was covered. A click opens a case."""

import textwrap
from collections.abc import Callable
from typing import Any

import anywidget
import pandas as pd
import traitlets

from ..._judge.explanation import Explanation
from ..._judge.outcome import FAILURES
from ..._views.assets import STYLE, js_file
from ..._views.live.explorer import Explorer
from ..._views.live.pictures import Picture, Pictured
from ..._views.still.sheet import WIDTH, Sheet, png
from ..._views.still.states import TONES
from .. import markup
from . import counts
from .entries import Entry
from .repeating import size_of
from .verify import Verification

_MOST_FACTORS = 5  # in sight. The others are folded.
_LINE = 0.17  # inches, in the picture


class _Html(anywidget.AnyWidget):
    _esm = js_file(__file__, "js/report.js")
    _css = STYLE + js_file(__file__, "js/report.css")
    html = traitlets.Unicode().tag(sync=True)


class ReportView(Pictured):
    """`view` is the explorer that a click opened."""

    def __init__(
        self,
        headline: tuple[str, str],
        entries: list[Entry],
        coverage: Explanation,
        verification: Verification,
        table: pd.DataFrame,
        explore: Callable[[Any], Explorer],
    ) -> None:
        """`headline` has its words and its tone."""
        self._headline = headline
        self._text = "\n\n".join([*(f"{entry.summary}\n{entry.explanation}" for entry in entries), coverage])
        self._rows = table.astype(object).where(table.notna(), None).to_dict("records")
        self._explore = explore
        self._targets: list[Any] = []  # the row that each button opens
        self.view: Explorer | None = None
        judged = table[~table["outcome"].isin(["unsupported", "not-compared"])]
        levels = {k: counts.levels_of(verification.samples[table["case_id"][k]]) for k in judged.index}
        factors = counts.count(levels, judged.index[judged["outcome"].isin(FAILURES)])
        shown = 1 + sum(factor.telling > counts.LEAST_TELLING for factor in factors[1:_MOST_FACTORS])
        background, colour = TONES[headline[1]]
        parts = [
            f'<div class="rl-verdict" style="background:{background};color:{colour}">{markup.text(headline[0])}</div>'
        ]
        if entries:
            parts.append("<p>Failing runs for each level, the most telling factors first. A click opens a case.</p>")
            parts.append(self._map(factors[:shown]))
            parts.append(f"<details><summary>The other factors</summary>{self._map(factors[shown:])}</details>")
        parts += [self._section(entry) for entry in entries]
        parts.append(f"<section>{coverage.html()}</section>")
        if factors and not entries:
            title = "Failing runs for each level of each factor"
            parts.append(f"<details><summary>{title}</summary>{self._map(factors)}</details>")
        self._html = _Html(html=f'<div class="rl rl-report">{"".join(parts)}</div>')
        self._html.on_msg(lambda _, message, __: self._open(message["case"]))
        super().__init__([self._html], Picture(self._png))

    def _button(self, row: Any, content: str, style: str = "") -> str:
        self._targets.append(row)
        return f'<button data-case="{len(self._targets) - 1}" style="{style}">{content}</button>'

    def _map(self, factors: list[counts.Factor]) -> str:
        cells = ""
        for factor in factors:
            buttons = ""
            for count in factor.counts:
                rows = [self._rows[k] for k in count.failing or count.rows]
                row = min(rows, key=lambda row: (not row["case"].input.any(), size_of(row["case"])))
                content = f"{markup.text(count.level)} <b>{len(count.failing):,}</b>/{len(count.rows):,}"
                buttons += self._button(row, content, f"--rate:{count.rate:.0%}")
            cells += f"<span>{markup.text(factor.name)}</span><div>{buttons}</div>"
        return f'<div class="rl-counts">{cells}</div>'

    def _section(self, entry: Entry) -> str:
        row = self._rows[entry.rows[0]] | {"case": entry.smallest.case, "worst": entry.row.get("worst")}
        summary = Explanation("", entry.summary.facts).html(entry.summary.lead)
        return f"<section>{summary}{entry.explanation.html()}{self._button(row, 'Open in the explorer')}</section>"

    def _open(self, number: int) -> None:
        if self.view:
            self.view.close()
        self.view = self._explore(self._targets[number])
        self.children = [self._html, self.view, self._picture]

    def _png(self) -> tuple[bytes, str]:
        words, tone = self._headline
        lines = "\n".join(textwrap.fill(line, 130, subsequent_indent="  ") for line in self._text.split("\n"))
        sheet = Sheet(figsize=(WIDTH, _LINE * (lines.count("\n") + 5)))
        background, colour = TONES[tone]
        sheet.write(0.1, 0.1, words, 10, weight="bold", color=colour, bbox={"color": background})
        sheet.write(0.1, 0.45, lines, linespacing=1.45)
        return png(sheet), f"{words}\n\n{self._text}"
