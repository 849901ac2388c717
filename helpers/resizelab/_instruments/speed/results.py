"""What a race gives: its table, and that table as a figure, as HTML and as Markdown."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import pandas as pd

from ..._case.case import GRAD_MODES, Case, arguments_text, describe_input, wants_grad
from ..._case.tensors import memory_format
from ..._judge.outcome import Outcome
from ..._judge.wording import counted, joined, number
from ..._runners.runner import Runner
from ..._views.still.states import tone
from ..._workers import schedule
from .. import markup
from ..sharing.report import escaped

Row = dict[str, Any]
EAGER, TORCH = "eager", "torch"
_TIMES = ["ms", "speedup", "low", "high"]
_COUNTS = {"gathers": "gathers", "ops": "ops", "lanes": "lanes", "scratch_kb": "scratch kB"}  # and their headings
_MOST_NOISE = 0.1  # of eager against itself
_KEY = (
    "A speed-up is over eager, with the range of its rounds. "
    "Gathers and ops are for each output value, and one on a whole vector counts once."
)


class Race:
    """Made by `race`. As a cell's value it shows the speed-ups above the table."""

    def __init__(self, rows: list[Row], runners: list[Runner], interrupted: bool = False) -> None:
        self._runners = runners
        self._has_backward = any(wants_grad(row["case"]) for row in rows)
        names = ["name"] if any(row["name"] is not None for row in rows) else []
        backward = [f"backward_{name}" for name in _TIMES] if self._has_backward else []
        figures = [*_TIMES, *backward, *_COUNTS, "noise"]
        columns = ["case_id", *names, "runner", "verdict", "causes", *figures]
        columns += ["output_format", "message", "code", "case"]
        self.table = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(figures, float)).fillna({"code": ""})
        self.table.attrs["interrupted"] = self._interrupted = interrupted

    @property
    def noisy(self) -> bool:
        """Whether eager against itself was off by over a tenth in any case."""
        return not self._noisy_cases().empty

    def markdown(self) -> str:
        """The table for a pull request, with the versions, threads and hardware."""
        head = self._head()
        lines = [["case", *head], ["---"] * (len(head) + 1)]
        for title, rows in self._cases():
            for k, row in enumerate(rows):
                lines.append([escaped(cell) for cell in ["" if k else title, *self._cells(row)]])
        parts = [f"**{escaped(warning)}**" for warning in self._warnings()]
        parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
        parts += map(escaped, [*self._messages(), self._conditions(), _KEY])
        facts: dict[str, Any] = {}
        for case in {case.input.device: case for case in self.table["case"]}.values():
            facts |= schedule.environment_of(case, self._runners[0].conditions)
        parts.append("\n".join(f"- {escaped(key)}: {escaped(value)}" for key, value in facts.items()))
        return "\n\n".join(parts) + "\n"

    def __repr__(self) -> str:
        parts = self._warnings()
        for title, rows in self._cases():
            parts += [title, pd.DataFrame(map(self._cells, rows), columns=self._head()).to_string(index=False)]
        return "\n".join([*parts, *self._messages(), self._conditions()])

    def _repr_png_(self) -> bytes | None:
        return self._png

    def _repr_html_(self) -> str:
        parts = [f"<p>{markup.chip(warning, 'differs')}</p>" for warning in self._warnings()]
        if self._png:
            parts.append(markup.image(self._png, "Each runner's speed-up over eager, with its range"))
        for title, rows in self._cases():
            body = []
            for row in rows:
                runner, verdict, *figures = self._cells(row)
                chip = markup.chip(verdict, tone(row["verdict"], row["causes"]))
                body.append([runner, *map(_unbroken, [chip, *figures])])
            parts += [f'<p style="margin:8px 0 0"><b>{markup.text(title)}</b></p>', markup.table(self._head(), body)]
        parts += [f"<p>{markup.lines(message)}</p>" for message in self._messages()]
        parts.append(f'<p style="font-size:12px;opacity:0.75">{markup.text(f"{self._conditions()} {_KEY}")}</p>')
        return f"<div>{''.join(parts)}</div>"

    @cached_property
    def _png(self) -> bytes | None:
        from ..._views.still.sheet import png  # matplotlib is slow to import
        from .figure import draw

        if self.table["speedup"].isna().all():
            return None
        return png(draw(self._cases(), self._has_backward, "" if not self.noisy else "The machine was too noisy."))

    def _cases(self) -> list[tuple[str, list[Row]]]:
        """The title and the rows of each case."""
        cases = [rows.to_dict("records") for _, rows in self.table.groupby("case_id")]
        return [(_title(rows[0]), rows) for rows in cases]

    def _counted(self) -> list[str]:
        return list(_COUNTS) if self.table["ops"].notna().any() else []

    def _head(self) -> list[str]:
        backward = ["backward ms", "backward speed-up"] if self._has_backward else []
        return ["runner", "verdict", "ms", "speed-up", *backward, *(_COUNTS[name] for name in self._counted())]

    def _cells(self, row: Row) -> list[str]:
        cells = [row["runner"], str(Outcome(row["verdict"], row["causes"]))]
        for prefix in ("", "backward_") if self._has_backward else ("",):
            ms, speedup, low, high = (_text(row[prefix + name]) for name in _TIMES)
            has_range = speedup and row["runner"] != EAGER
            cells += [ms, f"{speedup}× ({low}–{high})" if has_range else speedup and "1×"]
        return cells + [_text(row[name]) for name in self._counted()]

    def _noisy_cases(self) -> pd.Series:
        noise = self.table.drop_duplicates("case_id")["noise"]
        return noise[(noise - 1).abs() > _MOST_NOISE]

    def _warnings(self) -> list[str]:
        warnings = ["The race was interrupted, so some cases are missing."] if self._interrupted else []
        if self.noisy:
            noise = self._noisy_cases()
            worst = number(max(noise, key=lambda ratio: abs(ratio - 1)))
            cases = counted(len(noise), "case")
            warnings.append(f"The machine is too noisy: in {cases}, eager against itself gave up to {worst}×.")
        return warnings

    def _messages(self) -> list[str]:
        """What is to be said of single runs. An output in another format than eager's may have saved some work."""
        titles = defaultdict(list)  # of the cases, for each runner and message
        cases = self._cases()
        for title, (eager, *others) in cases:
            for row in (eager, *others):
                words = row["message"]
                if pd.notna(row["speedup"]) and row["output_format"] != eager["output_format"]:
                    words += f" Its output is {row['output_format']}, and eager's is {eager['output_format']}."
                if words:
                    titles[row["runner"], words.strip()].append(title)
        found = []
        for (runner, words), where in titles.items():
            scope = f", on {joined(where)}" if len(where) < len(cases) else ""
            found.append(f"{runner}{scope}: {words}")
        return found

    def _conditions(self) -> str:
        threads = counted(self._runners[0].conditions.threads, "thread")
        modes = dict.fromkeys(GRAD_MODES[case.grad_mode] for case in self.table["case"])
        sentences = [f"{joined([threads, *modes])}."]
        compilers = {runner.name: runner.compiler for runner in self._runners if runner.compiler}
        if compilers:
            compiler = next(iter(compilers.values()))
            shapes = "dynamic" if compiler.dynamic else "static"
            sentences.append(f"Compiled by {compiler.backend} with {shapes} shapes: {joined(list(compilers))}.")
        noise = self.table["noise"].dropna()
        if len(noise):
            ends = dict.fromkeys(f"{ratio:.2f}" for ratio in (noise.min(), noise.max()))
            sentences.append(f"Eager against itself: {' to '.join(ends)}×.")
        return " ".join(sentences)


def _unbroken(cell: str) -> markup.Markup:
    return markup.Markup(f'<span style="white-space:nowrap">{markup.text(cell)}</span>')


def _text(value: float) -> str:
    return "" if pd.isna(value) else number(value)


def _title(row: Row) -> str:
    case: Case = row["case"]
    if row.get("name") is not None:
        return str(row["name"])
    return f"{describe_input(case)} {memory_format(case.input)}, {arguments_text(case)}"
