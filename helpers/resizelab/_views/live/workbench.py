"""The workbench: a decomposition to edit and step through, with each line's share of the error."""

import re
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial
from typing import Any, TypedDict

import traitlets

from ..._cancelling import checkpoint
from ..._case.case import Case
from ..._judge.comparison import Comparison
from ..._probes.comparing import run_case
from ..._probes.steps.steps import Steps, record_steps
from ..._runners.decomposition import Decomposition, decomposition, installed_text
from ..._runners.pytorch import decomposed_op
from ..._runners.runner import Settings, Shipped
from ..._workers.sending import ship
from ..._workers.settings import make_settings
from ..assets import asset
from ..still import listing
from ..still.selection import Index
from ..still.walk import NAME, Compiled, Walk, compiled_report
from . import copied
from .controls import Call, Cases, Controls, Values
from .driven import Driven
from .pictures import Picture
from .polled import Polled
from .runs import Runs

_LEAST_TIMEOUT, _ELEMENTS_A_SECOND = 10, 1_000_000  # an endless loop should not keep a class waiting
_MOST_PAGE_BYTES = 2_000_000  # of the steps in a rendered page


class Listing(TypedDict):
    """The text in the editor, and what goes with it."""

    op: str  # names the decomposition
    source: str
    torchs: str  # the installed torch's text
    opening: str  # the text that the workbench opened with
    controls: Values
    pieces: list[list[tuple[str, str]]]
    diff: str
    edited: list[int]
    breakages: list[tuple[dict[str, str], str]]
    python: str


class _Editor(Polled):
    _esm = asset("workbench.js")
    _css = asset("viewer.css", "bench.css")
    key = traitlets.Unicode().tag(sync=True)  # of this workbench's edits, among those that the cell keeps
    call = traitlets.Unicode().tag(sync=True)  # the script asks for a new listing when this changes
    report = traitlets.Any({}).tag(sync=True)
    compiled = traitlets.Any({}).tag(sync=True)
    stale = traitlets.Bool(False).tag(sync=True)
    message = traitlets.Unicode().tag(sync=True)
    reveal = traitlets.Int(0).tag(sync=True)  # it scrolls into view when this grows


def _text_of(given: Any) -> str:
    """A function as a program whose entry has that function's name."""
    if isinstance(given, str):
        return given
    shipped = given if isinstance(given, Shipped) else ship(given)
    if shipped.source:
        return shipped.source
    name = shipped.name if shipped.name.isidentifier() else "resize"
    text = re.sub(r"^function = lambda (.*?): (.*)$", r"def function(\1):\n    return \2", shipped.text, flags=re.M)
    if "def function(" not in text:
        raise ValueError(f"{shipped.name} has no plain source to edit. Pass its text: rl.decomposition(case, source).")
    return (text if name in text else text.replace("def function(", f"def {name}(")).strip() + "\n"


def _settings(case: Case, source: str, *others: str) -> Settings:
    timeout = _LEAST_TIMEOUT + case.input.numel() // _ELEMENTS_A_SECOND
    return make_settings([NAME, *others], decomposition=Decomposition(source), timeout=timeout)


def _torchs_steps(case: Case) -> Steps:
    return record_steps(run_case(case, _settings(case, installed_text(case))), NAME)


class Workbench(Driven):
    """Made by `workbench`. `wait()` gives the result of the current text, and `decomposition` that text as a copy."""

    def __init__(
        self, cases: Cases, given: Any, wrap: Callable[[Comparison], Any], values: Values | None = None
    ) -> None:
        """`given` takes the place of torch's text, and `values` are for the controls."""
        editor = _Editor(key=uuid.uuid4().hex)
        editor.answer, editor.caught_up = self._answer, lambda: self._picture.changed()  # type: ignore[method-assign]
        controls = Controls(cases, make_settings([]), values or ({} if cases else {"mode": "bilinear"}), compiles=False)
        # Each op has its own text, so that a change of mode loses nothing.
        self._openings: dict[str, str] = {}
        self._edits: dict[str, str] = {}
        self._serial, self._walk = 0, Walk("", 0)
        self._chosen: Index | None = None  # the output element, if the user has picked one
        super().__init__(controls, editor, [editor], Picture(self._png, self.wait, self._page), wrap)
        self.add_class("rl-workbench")
        self._follow(self._call, given)

    @property
    def decomposition(self) -> Decomposition:
        return Decomposition(self._edits.get(self._op, self._openings[self._op]))

    def wait(self) -> Any:
        """Run the current text, unless that is done, and return its result. It waits for a compile too."""
        self._run_if_edited()
        return super().wait()

    def _follow(self, call: Call, given: Any = None) -> None:
        op = f"{decomposed_op(call.case)}, {call.case.input.ndim}-D"
        if op not in self._openings:
            self._openings[op] = decomposition(call.case).source if given is None else _text_of(given)
        self._op, self._torchs = op, cache(partial(_torchs_steps, call.case))
        super()._follow(call)

    def _run_if_edited(self) -> None:
        with self._view.lock:
            if self._running != self.decomposition.source or self._job.cancelled.is_set():
                self._start()

    def _start(self) -> None:
        self._running, self._serial = self.decomposition.source, self._serial + 1
        self._picture.hold()
        self._job = self._job.successor(at_once=True)
        self._view.update(stale=True, busy=True, message="", compiled={}, call=self._call.code)
        walk = Walk(self._running, self._serial)
        runs = Runs(
            self._call.case, _settings(self._call.case, walk.source, "eager"), self._job, partial(self._take, walk)
        )
        self._run = self._job.submit(self._work, walk, runs, self._torchs)

    def _work(self, walk: Walk, runs: Runs, torchs: Callable[[], Steps]) -> None:
        """Each is shown as it comes: the verdict, the steps, the budget and the cause."""
        unexplained = runs.make("custom")
        if walk.result[NAME].output is not None:
            walk.take_steps(torchs)
            self._show(walk)
            walk.split_error()
            self._show(walk)
        runs.explain(unexplained)
        runs.explain(runs.make("quick"))
        with self._view.lock:
            self._view.update(busy="running" in self._view.compiled)

    def _compile(self, run: Future[None]) -> None:
        run.result()
        checkpoint()
        walk = self._walk
        settings = make_settings([NAME, "eager", "compiled"], decomposition=Decomposition(walk.source))
        result = run_case(walk.result.case, settings)
        self._take(walk, result, {})
        self._view.update(compiled=compiled_report(result), busy=False)

    def _take(self, walk: Walk, result: Comparison, pending: dict[str, str]) -> None:
        walk.result, walk.pending = result, pending
        self._show(walk)

    def _show(self, walk: Walk) -> None:
        with self._view.lock:
            self._view.update(report=walk.report(self._chosen), stale=False)
            self._walk, self.result = walk, self._wrap(walk.result)
            self._keep()
        self._picture.changed()

    def _answer(self, message: dict[str, Any]) -> Any:
        kind = message["kind"]
        with self._view.lock:
            if op := message.get("op"):
                self._edits[op] = message["source"]
                if message["source"] == self._openings[op]:
                    del self._edits[op]
            if kind == "run":
                self._start()
            if kind == "compile":
                self._run_if_edited()
                if not self._view.compiled:
                    self._view.update(busy=True, compiled=Compiled(running=True))
                    self._job.submit(self._compile, self._run)
            if kind == "pixel" and not self._view.stale:
                self._chosen = message["place"] and self._walk.element_at(message["place"])
                self._show(self._walk)
            if kind == "step":
                return "".join(map(self._walk.html, self._walk.statements[message["statement"] :][:1]))
            if kind == "controls":
                self._controls.try_to(self._controls.take, message["controls"])
            self._keep()
            return self._listing() if kind in ("listing", "controls") else None

    def _listing(self) -> Listing:
        source, torchs = self.decomposition.source, installed_text(self._call.case)
        return Listing(
            op=self._op,
            source=source,
            torchs=torchs,
            opening=self._openings[self._op],
            controls=self._call.values,
            pieces=listing.highlighted(source),
            diff=listing.diff(torchs, source),
            edited=listing.edited_lines(torchs, source),
            breakages=listing.breakages(self._call.case, source),
            python=f"{self._call.code}{copied.decomposition_code(source)}bench = rl.workbench(case, mine)\nbench\n",
        )

    def _saved_view(self) -> dict[str, Any]:
        return {
            "controls": self._call.values,
            "edits": dict(self._edits),
            "compiled": bool(self._view.compiled),
            "at": self._chosen,
        }

    def _saved_text(self) -> str:
        return "".join(f"# Your edit of {op}:\n{source}\n" for op, source in self._edits.items())

    def _restore(self, view: dict[str, Any]) -> None:
        self._edits, self._chosen = view["edits"], view["at"]
        self._controls.take(view["controls"])
        if self._edits.keys() - {self._op}:
            print(self._saved_text())  # a page has no controls to reach these by
        if view["compiled"]:
            self._answer({"kind": "compile"})

    def _png(self) -> tuple[bytes, str] | None:
        if self._view.stale:
            return None
        from ..still import bench  # matplotlib would delay the first view

        report, torchs = self._view.report, installed_text(self._walk.result.case)
        label = (
            f"{report['call']}\n{report['verdict']}. {report['explanation']}\n{listing.diff(torchs, report['source'])}"
        )
        return bench.draw(report, listing.edited_lines(torchs, report["source"])), label.strip()

    def _page(self) -> dict[str, Any]:
        steps = list(map(self._walk.html, self._walk.statements))
        if sum(map(len, steps)) > _MOST_PAGE_BYTES:
            steps = ["This case is too large for a page to hold its steps."] * len(steps)
        report, compiled = self._view.report, self._view.compiled
        return dict(kind="workbench", steps=steps, listing=self._listing(), report=report, compiled=compiled)
