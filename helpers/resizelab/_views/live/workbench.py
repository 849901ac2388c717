"""The workbench: a decomposition to edit and step through, with each line's share of the error."""

import itertools
import re
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import traitlets

from ..._cancelling import Cancelled, cancelled_by
from ..._case.case import Case, arguments_text, describe_input, output_shape
from ..._case.tensors import to_numpy
from ..._judge.comparison import Comparison
from ..._probes.steps.steps import Steps
from ..._runners.decomposition import Decomposition, decomposition, installed_text
from ..._runners.runner import Shipped
from ..._workers.sending import ship
from ..._workers.settings import make_settings
from ..assets import asset
from ..still import listing, walk
from . import copied
from .attempt import Attempt
from .controls import Controls
from .lane import Lane
from .pictures import Picture, Pictured
from .polled import Polled

_POLL = 0.05  # seconds between looks for an interrupt
_MOST_PAGE_BYTES = 2_000_000  # of the steps in a rendered page


class _Editor(Polled):
    _esm = asset("workbench.js")
    _css = asset("viewer.css", "bench.css")
    loaded = traitlets.Int(0).tag(sync=True)  # counts the times that the kernel has changed the text or the call
    report = traitlets.Any({}).tag(sync=True)
    compiled = traitlets.Any({}).tag(sync=True)
    stale = traitlets.Bool(False).tag(sync=True)
    message = traitlets.Unicode().tag(sync=True)
    reveal = traitlets.Int(0).tag(sync=True)  # it scrolls into view when this grows


def _text_of(given: Any) -> str:
    shipped = given if isinstance(given, Shipped) else ship(Decomposition(given) if isinstance(given, str) else given)
    if not (shipped.source or shipped.text):
        raise ValueError(f"{shipped.name} has no plain source to edit. Pass its text: rl.decomposition(case, source).")
    if shipped.source:
        return shipped.source
    name = shipped.name if shipped.name.isidentifier() else "resize"
    text = re.sub(r"^function = lambda (.*?): (.*)$", r"def function(\1):\n    return \2", shipped.text, flags=re.M)
    if "def function(" not in text:
        raise ValueError(f"{shipped.name} is a library's function. Pass its text: rl.decomposition(case, source).")
    return (text if name in text else text.replace("def function(", f"def {name}(")).strip() + "\n"


class Workbench(Pictured):
    """Made by `workbench`. `wait()` gives the result of the current text, and `decomposition` that text as a copy."""

    def __init__(
        self, case: Case | None, given: Any, wrap: Callable[[Comparison], Any], like: Controls | None = None
    ) -> None:
        """`like` are an explorer's controls, whose call it takes."""
        self._wrap, self._lock, self._serials = wrap, threading.RLock(), itertools.count()
        self._lanes = {name: Lane() for name in ("run", "compile")}
        self._attempt: Attempt | None = None
        self._walk: walk.Walk | None = None
        self._chosen: tuple[int, ...] | None = None  # the output element, if the user has picked one
        self._editor = _Editor(reveal=int(like is not None))
        self._editor.answer, self._editor.caught_up = self._answer, lambda: self._picture.changed()  # type: ignore[method-assign]
        self._controls = Controls(case, make_settings([]), self._changed, self._refused, compiles=False)
        if like:
            self._controls.adopt_from(like)
        elif case is None:
            self._controls.set_mode("bilinear")
        self._case, self._code = self._controls.read()
        # Each installed decomposition keeps its own edit, so that a change of mode loses nothing.
        self._texts = {
            installed_text(self._case): decomposition(self._case).source if given is None else _text_of(given)
        }
        self._origins = [installed_text(self._case)]  # for each value of `loaded`
        self._torchs: dict[str, Steps] = {}
        super().__init__([self._controls, self._editor], Picture(self._png, self.wait, self._page))
        self.add_class("rl-workbench")
        self._run()

    @property
    def decomposition(self) -> Decomposition:
        return Decomposition(self._texts[self._origins[-1]])

    def wait(self) -> Any:
        """Run the current text, unless that is done, and return its result. It waits for a compile too."""
        with self._lock:
            if not self._attempt or self._attempt.source != self.decomposition.source or self._attempt.cancel.is_set():
                self._run()
        try:
            while True:
                attempt = self._attempt
                assert attempt
                last = attempt.compiled if attempt.wants_compile else attempt.done
                if last.wait(_POLL) and attempt is self._attempt:
                    break
        except KeyboardInterrupt:
            self._stop()
            self._editor.update(busy=False, message="Interrupted. Press Ctrl+Enter, or call wait(), to run again.")
            raise
        if attempt.failure or attempt.result is None:
            raise RuntimeError(attempt.failure)
        return self._wrap(attempt.result)

    def follow(self, controls: Controls) -> None:
        self._controls.adopt_from(controls)
        self._changed()
        self._editor.reveal += 1

    def _changed(self) -> None:
        try:
            case, code = self._controls.read()
            if (origin := installed_text(case)) not in self._texts:
                self._texts[origin] = decomposition(case).source
        except ValueError as error:
            return self._refused(str(error))
        with self._lock:
            self._chosen = self._chosen if output_shape(case) == output_shape(self._case) else None
            self._case, self._code, self._torchs = case, code, {}
            self._origins.append(origin)
            self._editor.loaded = len(self._origins) - 1
            self._run()

    def _refused(self, cause: str) -> None:
        self._editor.message = f"{cause} The workbench still shows the last good call."

    def _stop(self) -> None:
        if self._attempt:
            self._attempt.cancel.set()

    def _run(self) -> None:
        with self._lock:
            self._stop()
            self._picture.hold()
            self._attempt = attempt = Attempt(self._case, self.decomposition.source, self._torchs, self._show)
            self._serial = str(next(self._serials))
            self._lanes["run"].submit(partial(self._work, attempt, attempt.run, attempt.done))
            self._editor.update(stale=True, busy=True, message="", compiled={})

    def _work(self, attempt: Attempt, step: Callable[[], None], done: threading.Event) -> None:
        try:
            with cancelled_by(attempt.cancel):
                step()
            with self._lock:
                self._show(attempt, finished=done)
        except Cancelled:
            pass
        except Exception as error:  # in a thread it would go unseen
            attempt.failure = f"This run could not be shown. {type(error).__name__}: {error}"
            if attempt is self._attempt:
                self._editor.update(message=attempt.failure, busy=False)
        finally:
            done.set()

    def _compile(self, attempt: Attempt) -> None:
        attempt.done.wait()
        compiled = attempt.compile()
        with self._lock:
            if attempt is self._attempt:
                self._editor.compiled = compiled

    def _show(self, attempt: Attempt, finished: threading.Event | None = None) -> None:
        with self._lock:
            if attempt is not self._attempt or attempt.result is None:
                return
            report = walk.verdict(attempt.result, attempt.pending, self._chosen)
            steps, old = attempt.steps, self._walk
            if not (old and old.steps is steps and old.at == report["at"]):
                self._walk = walk.Walk(steps, report["at"]) if steps else None
            is_done = finished is not None or attempt.done.is_set()
            report |= {
                "serial": self._serial,
                "source": attempt.source,
                "call": f"{describe_input(attempt.case)}: {arguments_text(attempt.case)}",
                "change": attempt.change["words"],
                "changed": self._walk and self._walk.statement_of(attempt.change["row"]),
                "lines": self._walk.lines if self._walk else [],
                "budget": self._walk.budget() if self._walk and attempt.has_budget else [],
                "is_done": is_done,
            }
            compiling = attempt.wants_compile and finished is not attempt.compiled and not attempt.compiled.is_set()
            self._editor.update(report=report, stale=False, busy=compiling or not is_done)
        self._picture.changed()

    def _listing(self) -> dict[str, Any]:
        source, torchs = self.decomposition.source, self._origins[-1]
        compare = "result = rl.compare(case, runners=['decomposed', 'eager'], decomposition=mine)\nresult\n"
        return {
            "loaded": len(self._origins) - 1,
            "source": source,
            "torchs": torchs,
            "pieces": listing.highlighted(source),
            "diff": listing.diff(torchs, source),
            "edited": listing.edited_lines(torchs, source) if torchs else [],
            "breakages": listing.breakages(self._case, source),
            "python": self._code + copied.decomposition_code(source) + compare,
        }

    def _answer(self, message: dict[str, Any]) -> Any:
        with self._lock:
            attempt, kind = self._attempt, message["kind"]
            assert attempt
            if message.get("source") is not None:
                self._texts[self._origins[message["loaded"]]] = message["source"]
            if kind == "listing":
                return self._listing()
            if kind == "run" or kind == "compile" and attempt.source != self.decomposition.source:
                self._run()
            if kind == "compile" and (attempt := self._attempt) and not attempt.wants_compile:
                attempt.wants_compile = True
                self._editor.update(busy=True, compiled={"running": True})
                self._lanes["compile"].submit(
                    partial(self._work, attempt, partial(self._compile, attempt), attempt.compiled)
                )
            if kind == "pixel" and attempt and not self._editor.stale and self._editor.report["at"]:
                self._chosen = message["place"] and self._element(attempt, message["place"])
                self._show(attempt)
            if kind == "step" and self._walk and message["statement"] < len(self._walk.lines):
                return self._walk.html(message["statement"])
        return None

    def _element(self, attempt: Attempt, place: list[int]) -> tuple[int, ...]:
        """At a pixel of the slice in view, the channel with the largest error."""
        assert attempt.result
        at, output = self._editor.report["at"], attempt.result[walk.NAME].output
        assert output is not None
        count = min(2, output.ndim - 2)
        spatial = (
            *at[2:-count],
            *(min(max(0, i), n - 1) for i, n in zip(place[-count:], output.shape[-count:], strict=True)),
        )
        index = (at[0], slice(None), *spatial)
        errors = np.abs(to_numpy(output)[index] - attempt.result.judge.problem().expected[index])
        channel = int(errors.argmax()) if walk.selection_at(attempt.result, at).channel < 0 else at[1]
        return (at[0], channel, *spatial)

    def _png(self) -> tuple[bytes, str] | None:
        with self._lock:
            attempt, report, torchs = self._attempt, self._editor.report, self._origins[-1]
        if not (attempt and attempt.result) or self._editor.stale:
            return None
        from ..still import bench, sheet

        figure = bench.draw(attempt.result, attempt.pending, report, listing.edited_lines(torchs, attempt.source))
        label = [report["call"], f"{report['verdict']}. {report['explanation']}", listing.diff(torchs, attempt.source)]
        return sheet.png(figure), "\n".join(label).strip()

    def _page(self) -> dict[str, Any]:
        steps = [self._walk.html(k) for k in range(len(self._walk.lines))] if self._walk else []
        if sum(map(len, steps)) > _MOST_PAGE_BYTES:
            steps = ["This case is too large for a page to hold its steps."] * len(steps)
        shown = {"listing": self._listing(), "report": self._editor.report, "compiled": self._editor.compiled}
        return {"kind": "workbench", "steps": steps, **shown}

    def close(self) -> None:
        if hasattr(self, "_attempt"):
            self._stop()
        super().close()

    def __repr__(self) -> str:
        return f"Workbench of {self._case!r}"
