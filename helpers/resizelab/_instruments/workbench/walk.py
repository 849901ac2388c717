"""What the workbench shows of one run of a decomposition."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from ..._case.case import arguments_text, describe_input
from ..._case.tensors import dtype_name, shape_text, to_numpy
from ..._judge.comparison import Comparison
from ..._judge.wording import counted, number
from ..._runners.decomposition import FILE
from ..._views.still import heat, pixels
from ..._views.still.scene import ResultView
from ..._views.still.selection import Index, Selection, zyx
from ..._views.still.states import TONES
from ..._views.still.view import Panel
from ..installed import installed_text
from . import cards
from .changes import Row
from .feeding import Feeding
from .steps import Steps, record_steps

NAME = "decomposed"
_CELLS = 128  # a side of the result and its heatmap
_LEAST_SHARE = 0.0005  # a smaller one would read as 0.0%


@dataclass
class BudgetRow:
    """A `Share` of the error at the pixel, as it is shown. Logic has no line."""

    source: str
    error: str
    share: str
    size: float  # of its bar, from 0 to 1
    line: int | None = None
    statement: int | None = None  # of the times that the line ran, the costliest


@dataclass
class Report:
    """Everything that js/bench.js shows, apart from the text and the tensors. It fills in from top to bottom."""

    source: str
    call: str = ""
    panel: Panel | None = None
    colours: tuple[str, ...] = ()  # of the verdict
    error_line: int | None = None
    at: Index = ()  # the output element that is followed
    size: Index = ()  # the height and width of its plane
    tiles: dict[str, str] | None = None  # of that plane: from a caption to a data URL
    facts: str = ""  # about that element, one on each line
    lines: tuple[int, ...] = ()  # of each statement that ran
    change: str = ""  # the first difference from torch's steps, in words
    changed: int | None = None  # its statement
    budget: list[BudgetRow] | None = None  # largest first
    compiled: str = ""  # HTML


def _title(row: Row) -> str:
    op = row.op.name.split(".")[1].replace("_to_copy", "to").replace("lift_fresh", "tensor")
    return f"{row.variable} = {op}(…)".removeprefix(" = ")


def _statements(steps: Steps) -> list[list[Row]]:
    """The rows of the decomposition's own text, in a group for each time that a line ran."""
    statements: list[list[Row]] = []
    last = None
    for row in steps.rows:
        if row.op.place.file == FILE:
            # Once a line has assigned its result, a further op on that line belongs to its next time.
            has_assigned = last and last.variable.isidentifier() and last.op is not row.op
            if not last or last.op.place != row.op.place or has_assigned:
                statements.append([])
            statements[-1].append(row)
            last = row
    return statements


class Walk:
    """One run of one text. It is given its result first, then it takes the steps, and then it splits the error."""

    def __init__(self, source: str) -> None:
        self.report = Report(source)
        self._statements: list[list[Row]] = []
        self._is_split = False

    def take_result(self, result: Comparison, pending: Mapping[str, str]) -> None:
        view = self.view = ResultView(result, Selection(only=(NAME,)), pending)
        report = self.report
        panel = view.panels[NAME]
        report.call = f"{describe_input(result.case)}: {arguments_text(result.case)}"
        report.panel = panel
        report.colours = TONES[panel.tone]
        report.error_line = result[NAME].line

    def take_steps(self, torchs: Callable[[], Steps]) -> None:
        """Record the steps, and find the first that differs from torch's."""
        report = self.report
        installed = installed_text(self.view.subject.case)
        try:
            self._steps = record_steps(self.view.subject, NAME)
            self._feeding = lru_cache(1)(partial(Feeding, self._steps.trace))
            self._statements = _statements(self._steps)
            report.lines = tuple(rows[0].op.place.line for rows in self._statements)
            if report.source == installed:
                report.change = "This is the installed torch's source, unedited."
            elif installed:
                report.change = self._first_change(torchs())
        except ValueError as error:
            report.change = str(error)

    def _first_change(self, torchs: Steps) -> str:
        for row, unequal, largest in self._steps.differing(torchs):
            self.report.changed = self._statement_of(row.number)
            how = "its shape" if math.isnan(largest) else f"{counted(unequal, 'value')}, by up to {number(largest)}"
            return f"First change from torch's: line {row.op.place.line}, {_title(row)}, in {how}."
        return "No step gives other values than torch's."

    def _statement_of(self, row: int) -> int | None:
        return next((k for k, rows in enumerate(self._statements) if rows[-1].number >= row), None)

    def split_error(self) -> None:
        if self._statements and self.report.at:
            self._steps.split()
            self._is_split = True

    def follow(self, chosen: Index | None) -> None:
        """Report on the chosen output element, or else on the worst."""
        view = self.view
        report = self.report
        panel = view.panels[NAME]
        shape = view.shape
        if panel.blank:
            return
        at = panel.worst or (0, 0, *(n // 2 for n in shape[2:]))
        if chosen and len(chosen) == len(shape) and np.less(chosen, shape).all():
            at = tuple(chosen)
        view.selection = view.selection.at(at, shape)
        tile = view.window(_CELLS).panels[NAME]
        picture = tile["picture"]
        if picture.ndim == 2:  # a signal, as a strip
            picture = (np.nan_to_num(picture[:1, None]).clip(0, 1) * 254).astype(np.uint8)
        scale = f"colour to ±{number(panel.beyond)}" if panel.count else "within the bound"
        report.tiles = {"result": cards.data_url(pixels.rgb(picture)), scale: cards.data_url(heat.image(tile["heat"]))}
        got, want = float(view.arrays[NAME][at]), view.arrays["reference"][at]
        report.facts = f"pixel {list(at)}\nvalue {got:.9g}\nexact {want:.9g}\n"
        report.facts += f"error {number(got - want)}\nmax |Δ| {panel.max}"
        report.at = at
        report.size = zyx(shape, 1)[1:]
        if self._is_split:
            report.budget = self._budget(at)

    def element_at(self, place: list[int]) -> Index:
        """`place` is a row and column of the plane in view. Of a colour picture, the worst channel is taken."""
        batch, channel, *spatial = self.report.at
        spatial[-2:] = place[-len(spatial) :]
        if self.view.selection.channel < 0:
            channel = int(abs(self.view.errors(NAME, (batch, slice(None), *spatial))).argmax())
        return batch, channel, *spatial

    def _budget(self, at: Index) -> list[BudgetRow]:
        budget = []
        for source, error, share, place in self._steps.shares(at):
            if abs(share) < _LEAST_SHARE:
                continue
            row = BudgetRow(source, number(error), f"{share:.1%}" if math.isfinite(share) else "?", min(1, abs(share)))
            if place and place.file == FILE:
                row.line = place.line
                row.statement = self._statement_of(self._steps.costliest_pass(place, at))
            budget.append(row)
        return budget

    def html(self, statement: int) -> str:
        """The tensors of one statement: its result first, then the values on the way to it."""
        if statement >= len(self._statements):  # it is of a run that has since been replaced
            return ""
        html = ""
        at = self.report.at
        for row in reversed(self._statements[statement]):
            values = to_numpy(self._steps.trace.tensor(row.value))
            marks = self._feeding(at).of(row.value).numpy() if at else np.zeros(values.shape, bool)
            form = f"{dtype_name(row.value.dtype)} {shape_text(values.shape) or 'scalar'}"
            html += cards.card(_title(row), form, values, marks)
        return html
