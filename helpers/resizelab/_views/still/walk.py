"""What the workbench shows of one run of a decomposition."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import TypedDict

import numpy as np

from ..._case.case import arguments_text, describe_input
from ..._case.tensors import dtype_name, shape_text, to_numpy
from ..._judge.comparison import Comparison
from ..._judge.wording import counted, number
from ..._probes.steps.changes import Row
from ..._probes.steps.feeding import Feeding
from ..._probes.steps.steps import Steps, record_steps
from ..._runners.decomposition import FILE, installed_text
from . import cards, heat, pixels
from .scene import ResultView
from .selection import Index, Selection, zyx
from .states import TONES

NAME = "decomposed"
_CELLS = 128  # a side of the result and its heatmap
_LEAST_SHARE = 0.0005  # a smaller one would read as 0.0%


class Pixel(TypedDict):
    """The output element that is followed, and the plane that it is in."""

    at: Index
    size: Index  # the plane's height and width
    picture: str  # a data URL
    heat: str
    range: str  # of the heatmap, in words
    facts: list[str]


class Share(TypedDict):
    """One line's part of the error at the pixel. Logic has no line."""

    line: int | None
    statement: int | None  # of the times that the line ran, the costliest
    source: str
    error: str
    share: str
    size: float  # of its bar, from 0 to 1


class Report(TypedDict):
    serial: int
    source: str
    call: str
    verdict: str
    colours: tuple[str, str]
    causes: str
    explanation: str
    printed: str
    blank: str  # why there is no picture
    error_line: int | None
    pixel: Pixel | None
    lines: list[int]  # of each statement that ran
    change: str  # the first difference from torch's steps, in words
    changed: int | None  # its statement
    budget: list[Share] | None  # None until the error has been split


class Compiled(TypedDict, total=False):
    running: bool
    rows: list[list[str]]
    code: str
    message: str


def compiled_report(result: Comparison) -> Compiled:
    rows = [["", "what ran", "verdict", "max |Δ|", "warm time"]]
    _, *panels = ResultView(result, Selection()).panels.values()
    for panel in panels:
        verdict = f"{panel.verdict}: {panel.causes}".removesuffix(": ")
        rows.append([panel.name, panel.ran, verdict, panel.max, panel.row[-1]])
    return Compiled(rows=rows, code=result["compiled"].code, message=result["compiled"].message)


def _title(row: Row) -> str:
    op = row.op.name.split(".")[1].replace("_to_copy", "to").replace("lift_fresh", "tensor")
    return f"{row.variable} = {op}(…)".removeprefix(" = ")


def _statements(steps: Steps) -> list[list[Row]]:
    """The rows of the decomposition's own text, in a group for each time that a line ran."""
    statements: list[list[Row]] = []
    last = None
    for row in steps.rows:
        if row.op.place.file == FILE:
            # A line that runs twice in a row has named its first result by then.
            if not last or last.op.place != row.op.place or last.variable.isidentifier() and last.op is not row.op:
                statements.append([])
            statements[-1].append(last := row)
    return statements


class Walk:
    """One run of one text. It fills in: `result` and `pending` first, then the steps, and then the split."""

    result: Comparison
    pending: Mapping[str, str]
    _steps: Steps

    def __init__(self, source: str, serial: int) -> None:
        self.source, self._serial = source, serial
        self.statements: list[list[Row]] = []
        self._change, self._is_split = "", False
        self._changed: int | None = None
        self._at: Index = ()

    def take_steps(self, torchs: Callable[[], Steps]) -> None:
        """Record the steps, and find the first that differs from torch's."""
        installed = installed_text(self.result.case)
        try:
            self._steps = record_steps(self.result, NAME)
            self._feeding = lru_cache(1)(partial(Feeding, self._steps.trace))
            self.statements = _statements(self._steps)
            if self.source == installed:
                self._change = "This is the installed torch's source, unedited."
            elif installed:
                self._change = self._first_change(torchs())
        except ValueError as error:
            self._change = str(error)

    def _first_change(self, torchs: Steps) -> str:
        for row, unequal, largest in self._steps.differing(torchs):
            self._changed = self._statement_of(row.number)
            how = "its shape" if math.isnan(largest) else f"{counted(unequal, 'value')}, by up to {number(largest)}"
            return f"First change from torch's: line {row.op.place.line}, {_title(row)}, in {how}."
        return "No step gives other values than torch's."

    def _statement_of(self, row: int) -> int | None:
        return next((k for k, rows in enumerate(self.statements) if rows[-1].number >= row), None)

    def split_error(self) -> None:
        if self.statements and self._at:
            self._steps.split()
            self._is_split = True

    def report(self, chosen: Index | None) -> Report:
        """As seen from the chosen output element, or else from the worst."""
        self._view = view = ResultView(self.result, Selection(only=(NAME,)), self.pending)
        case, panel = self.result.case, view.panels[NAME]
        if not panel.blank:
            self._at = panel.worst or (0, 0, *(n // 2 for n in view.shape[2:]))
            if chosen and len(chosen) == len(view.shape) and np.less(chosen, view.shape).all():
                self._at = tuple(chosen)
            view.selection = view.selection.at(self._at, view.shape)
        return Report(
            serial=self._serial,
            source=self.source,
            call=f"{describe_input(case)}: {arguments_text(case)}",
            verdict=panel.verdict,
            colours=TONES[panel.tone],
            causes=panel.causes,
            explanation=panel.explanation,
            printed=panel.printed,
            blank=panel.blank,
            error_line=self.result[NAME].line,
            pixel=self._pixel() if self._at else None,
            lines=[rows[0].op.place.line for rows in self.statements],
            change=self._change,
            changed=self._changed,
            budget=self._budget() if self._is_split else None,
        )

    def _pixel(self) -> Pixel:
        view, at = self._view, self._at
        panel, tile = view.panels[NAME], view.window(_CELLS).panels[NAME]
        picture, codes = tile["picture"], tile["heat"]
        if picture.ndim == 2:  # a signal, as a strip
            picture = (np.nan_to_num(picture[:1, None]).clip(0, 1) * 254).astype(np.uint8)
        got, want = float(view.arrays[NAME][at]), view.arrays["reference"][at]
        facts = f"pixel {list(at)}\nvalue {got:.9g}\nexact {want:.9g}\nerror {number(got - want)}\nmax |Δ| {panel.max}"
        return Pixel(
            at=at,
            size=zyx(view.shape, 1)[1:],
            picture=cards.data_url(pixels.rgb(picture)),
            heat=cards.data_url(heat.image(codes)),
            range=f"colour to ±{number(panel.beyond)}" if panel.count else "within the bound",
            facts=facts.splitlines(),
        )

    def element_at(self, place: list[int]) -> Index:
        """`place` is a row and column of the plane in view. Of a colour picture, the worst channel is taken."""
        batch, channel, *spatial = self._at
        spatial[-2:] = place[-len(spatial) :]
        if self._view.selection.channel < 0:
            channel = int(abs(self._view.errors(NAME, (batch, slice(None), *spatial))).argmax())
        return batch, channel, *spatial

    def _budget(self) -> list[Share]:
        """Largest first, without the lines that add nothing."""
        budget = []
        for source, error, share, place in self._steps.shares(self._at):
            if abs(share) < _LEAST_SHARE:
                continue
            line = statement = None
            if place and place.file == FILE:
                line, statement = place.line, self._statement_of(self._steps.costliest_pass(place, self._at))
            words, size = f"{share:.1%}" if math.isfinite(share) else "?", min(1, abs(share))
            budget.append(
                Share(line=line, statement=statement, source=source, error=number(error), share=words, size=size)
            )
        return budget

    def html(self, rows: list[Row]) -> str:
        """The tensors of one statement: its result first, then the values on the way to it."""
        html = ""
        for row in reversed(rows):
            values = to_numpy(self._steps.trace.tensor(row.value))
            marks = self._feeding(self._at).of(row.value).numpy() if self._at else np.zeros(values.shape, bool)
            form = f"{dtype_name(row.value.dtype)} {shape_text(row.value.shape) or 'scalar'}"
            html += cards.card(_title(row), form, values, marks)
        return html
