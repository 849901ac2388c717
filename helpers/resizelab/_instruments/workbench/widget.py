"""The workbench: a decomposition to edit and step through, with each line's share of the error."""

import ast
import ctypes
import gc
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from typing import Any, TypedDict

from ..._case.case import Case
from ..._comparing.comparing import run_case
from ..._judge.comparison import Comparison
from ..._runners.decomposition import PARSING, Decomposition
from ..._runners.pytorch import decomposed_op
from ..._runners.runner import DEFAULT_TIMEOUT, Settings, Shipped
from ..._views.assets import STYLE, Embedded, js_file
from ..._views.live import copied
from ..._views.live.controls import Call, Cases, Controls, Values
from ..._views.live.driven import Driven, Wrap
from ..._views.live.job import Job
from ..._views.live.pictures import Picture
from ..._views.live.polled import Polled, synced
from ..._views.live.runs import Runs
from ..._views.still.selection import Index
from ..._workers.sending import ship
from ..._workers.settings import make_settings
from .. import markup
from ..installed import decomposition, installed_text
from ..sharing.plain_source import plain_source
from ..sharing.users_code import source_of
from . import listing
from .steps import Steps, record_steps
from .walk import NAME, Walk

_LEAST_TIMEOUT, _ELEMENTS_A_SECOND = 10, 1_000_000  # an endless loop should not keep a class waiting
_MOST_PAGE_BYTES = 2_000_000  # of the steps in a rendered page
_MOST_SHARES = 6  # in the saved picture
_REOPEN = "bench = rl.workbench(case, mine)\nbench\n"
_COMPILING = "<progress></progress> Compiling with Inductor, and timing. You can go on stepping meanwhile."
_EDITOR_STYLE = STYLE + js_file(__file__, "js/bench.css")


Edit = dict[str, Any]  # as js/kept.js has it


class Listing(TypedDict):
    """The text in the editor, and what goes with it."""

    op: str  # names the decomposition
    source: str  # the text that was highlighted
    edits: list[Edit]  # the kernel's copy, for a view that has just been made
    torchs: str  # the installed torch's text
    opening: str  # the text that the workbench opened with
    controls: Values
    html: list[str]  # for each line
    diff: str
    edited: list[int]
    breakages: dict[str, dict[str, str]]
    python: str


class _Editor(Polled):
    """The kernel's half of js/workbench.js. `answer` takes the script's questions."""

    _esm = js_file(__file__, "js/workbench.js")
    _css = _EDITOR_STYLE
    key = synced("")  # of this workbench's edits, among those that the cell keeps
    call = synced("")  # the script asks for a new listing when this changes
    report = synced({})  # a `Report`

    def __init__(self, answer: Callable[[Any], Any], picture: Picture) -> None:
        super().__init__()
        self.key = self.model_id
        self._answer = answer
        self._picture = picture

    def answer(self, message: Any) -> Any:
        return self._answer(message)

    def caught_up(self) -> None:
        self._picture.changed()


def _text_of(given: Any) -> str:
    """A function as a program whose entry has that function's name."""
    if isinstance(given, str):
        return given
    shipped = given if isinstance(given, Shipped) else ship(given)
    if shipped.source:
        return shipped.source
    name = shipped.name if shipped.name.isidentifier() else "resize"
    text = source_of(shipped) if shipped is given else plain_source(given)
    with PARSING:
        program = ast.parse(text)
    match program.body:
        case [*_, ast.Assign(value=ast.Lambda(parameters, value))]:
            program.body[-1] = ast.FunctionDef(name, parameters, [ast.Return(value)], [], lineno=0)
        case [*_, ast.FunctionDef() as entry]:
            entry.name = entry.name if name in text else name
        case _:
            raise ValueError(f"{name} has no plain source to edit. Pass its text: rl.decomposition(case, source).")
    return ast.unparse(program) + "\n"


def _settings(case: Case, source: str, *others: str, least: float) -> Settings:
    """To run a text beside other runners, in at `least` so many seconds."""
    timeout = least + case.input.numel() // _ELEMENTS_A_SECOND
    return make_settings([NAME, *others], decomposition=Decomposition(source), timeout=timeout)


def _return_freed_memory() -> None:
    """A cancelled job's steps lie in cycles, and glibc keeps what its thread frees: 200 MB an edit, on a photo."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _torchs_steps(case: Case) -> Steps:
    return record_steps(run_case(case, _settings(case, installed_text(case), least=_LEAST_TIMEOUT)), NAME)


class Workbench(Driven):
    """Made by `workbench`. `wait()` gives the result of the current text, and `decomposition` that text as a copy."""

    _walk: Walk  # the run that is on show
    _chosen: Index | None = None  # the output element, if the user has picked one
    _compiles = False  # whether the present job does

    def __init__(self, cases: Cases, given: Any, wrap: Wrap, values: Values | None = None) -> None:
        """`given` replaces torch's text, `wrap` makes the public result, and `values` are for the controls."""
        picture = Picture(self._png, self.wait, self._page)
        editor = _Editor(self._answer, picture)
        values = values or ({} if cases else {"mode": "bilinear"})
        controls = Controls(cases, make_settings([]), values, is_explorer=False)
        self._wrap = wrap
        # Each op has its own text, so that a change of mode loses nothing.
        self._openings: dict[str, str] = {}
        self._edits: dict[str, str] = {}
        self._copy: list[Edit] = []  # the script owns the edits, and sends them all whenever one changes
        super().__init__(controls, editor, [editor], picture)
        self.add_class("rl-workbench")
        self._follow(self._call, given)

    @property
    def decomposition(self) -> Decomposition:
        return Decomposition(self._edits.get(self._op, self._openings[self._op]))

    def wait(self) -> Any:
        """Run the current text, unless that is done, and return its result. It waits for a compile too."""
        with self._view.lock:
            if self._running != self.decomposition:
                self._start()
        return super().wait()

    def _follow(self, call: Call, given: Any = None) -> None:
        op = f"{decomposed_op(call.case)}, {call.case.input.ndim}-D"
        if op not in self._openings:
            self._openings[op] = decomposition(call.case).source if given is None else _text_of(given)
        self._op = op
        self._torchs = cache(partial(_torchs_steps, call.case))
        super()._follow(call)
        self._view.call = call.code

    def _start(self, compiles: bool = False) -> None:
        self._running = self.decomposition
        self._compiles = compiles
        case = self._call.case
        source = self._running.source
        torchs = self._torchs
        walk = Walk(source)
        if compiles:
            settings = _settings(case, source, "eager", "compiled", least=DEFAULT_TIMEOUT)
            walk.report.compiled = _COMPILING
        else:
            settings = _settings(case, source, "eager", least=_LEAST_TIMEOUT)

        def work(job: Job) -> None:
            """Each is shown as it comes: the verdict, the steps, the budget, the cause and the other runs."""
            runs = Runs(case, settings, job, partial(self._take, walk))
            unexplained = runs.make("custom")
            if walk.view.subject[NAME].output is not None:
                walk.take_steps(torchs)
                self._show(walk)
                walk.split_error()
                self._show(walk)
                _return_freed_memory()
            runs.explain(unexplained)
            runs.complete()
            if compiles:
                from .compiled import race_html  # pandas would delay the first view

                walk.report.compiled = race_html(walk.view.subject)
                self._show(walk)

        self._picture.hold()
        self._view.start(work, at_once=True)

    def _take(self, walk: Walk, result: Comparison, pending: dict[str, str]) -> None:
        with self._view.lock:
            walk.take_result(result, pending)
            self._show(walk)

    def _show(self, walk: Walk) -> None:
        with self._view.lock:
            walk.follow(self._chosen)
            self._view.update(report=asdict(walk.report), stale=False)
            self._walk = walk
            self.result = self._wrap(walk.view.subject)
            self._keep()
        self._picture.changed()

    def _answer(self, message: Any) -> Any:
        with self._view.lock:
            if "edits" in message:
                self._copy = message["edits"]
                self._edits = {edit["op"]: edit["source"] for edit in self._copy}
            match message["kind"]:
                case "run":
                    self._start(message["compiles"])
                case "pixel" if not self._view.stale:
                    self._chosen = message["place"] and self._walk.element_at(message["place"])
                    self._show(self._walk)
                case "step":
                    return self._walk.html(message["statement"])
                case "controls":
                    with self._controls.refusing():
                        self._controls.take(message["controls"])
                    return self._listing()
                case "listing":
                    self._keep()
                    return self._listing()

    def _listing(self) -> Listing:
        source = self.decomposition.source
        torchs = installed_text(self._call.case)
        return Listing(
            op=self._op,
            source=source,
            edits=self._copy,
            torchs=torchs,
            opening=self._openings[self._op],
            controls=self._call.values,
            html=listing.highlighted(source),
            diff=listing.diff(torchs, source),
            edited=listing.edited_lines(torchs, source),
            breakages=listing.breakages(self._call.case, source),
            python=copied.cell(f"{self._call.code}{copied.decomposition_code(source)}{_REOPEN}"),
        )

    def _saved_view(self) -> dict[str, Any]:
        return dict(controls=self._call.values, edits=dict(self._edits), compiles=self._compiles, at=self._chosen)

    def _saved_text(self) -> str:
        return "".join(f"# Your edit of {op}:\n{source}\n" for op, source in self._edits.items())

    def _saved_html(self) -> str:
        return markup.code(self._saved_text()) if self._edits else ""

    def _restore(self, view: dict[str, Any]) -> None:
        self._edits = view["edits"]
        self._chosen = view["at"]
        self._controls.take(view["controls"])
        self._start(view["compiles"])
        if self._edits.keys() - {self._op}:
            print(self._saved_text())  # a page has no controls to reach these by

    def _png(self) -> tuple[bytes, str] | None:
        if self._view.stale:
            return None
        from ..._views.still import figure, sheet  # matplotlib would delay the first view

        view = self._walk.view
        report = self._walk.report
        notes = [report.change]
        for row in (report.budget or [])[:_MOST_SHARES]:
            notes.append(f"{row.share} of the error at {list(report.at)}: {row.source}")
        diff = listing.diff(installed_text(view.subject.case), report.source)
        label = f"{report.call}\n{view.scene['summary']}\n{diff}"
        return sheet.png(figure.draw_view(view, *notes)), label.strip()

    def _page(self) -> Embedded:
        steps = list(map(self._walk.html, range(len(self._walk.report.lines))))
        if sum(map(len, steps)) > _MOST_PAGE_BYTES:
            steps = ["This case is too large for a page to hold its steps."] * len(steps)
        data = dict(steps=steps, listing=self._listing(), report=self._view.report)
        return Embedded(script=js_file(__file__, "js/page.js"), style=_EDITOR_STYLE, data=data)
