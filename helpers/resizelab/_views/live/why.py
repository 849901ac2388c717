"""The explorer's buttons for the questions that take further runs."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import traitlets

from ..._cancelling import cancelled_by, checkpoint
from ..._judge.comparison import Comparison
from ..._probes import shrink
from ..._probes.comparing import run_case
from ..._probes.weights import measure
from ..._sharing.report import report
from ..assets import asset
from ..still import markup
from .lane import Lane
from .polled import Polled

Progress = Callable[[str], None]
_PROGRESS_INTERVAL = 0.2  # seconds


class Answer(NamedTuple):
    html: str
    text: str = ""  # to be copied


def _measured(result: Comparison, progress: Progress) -> Answer:
    from ..still import filters, sheet

    names = [
        name for name in result.graded if result[name].status == "ok" and not result.settings.runners[name].refusal
    ]
    weights = partial(measure, result, progress=progress)
    figures = (filters.weights(result.case, names, axis, weights) for axis in range(2, result.case.input.ndim))
    return Answer("".join(markup.image(sheet.png(figure), "measured weights") for figure in figures))


def _ladder(result: Comparison, progress: Progress) -> Answer:
    from ..._probes import stages

    progress("compiling each stage")
    return Answer(markup.ladder_html(stages.climb(result)))


def _dispatch(result: Comparison, progress: Progress) -> Answer:
    from ..._probes import dispatch

    progress("compiling in each grad mode")
    return Answer(markup.dispatch_html(dispatch.trace(result)))


def _shrunk_report(result: Comparison, progress: Progress) -> Answer:
    findings = [result.finding(*pair) for pair in result.against_reference()]
    kinds = ("defect", "error", "crashed", "timeout", "unexplained", "convention")
    found = ((kind, f) for kind in kinds for f in findings if kind in (f.verdict, result[f.a].status))
    kind, finding = next(found, ("", None))
    if finding is None:
        return Answer("No run failed, or leaves the reference by more than rounding, so there is nothing to report.")
    runner, lead = result.settings.runners[finding.a], f"The {kind.replace('crashed', 'crash')} of {finding.a}"
    of = result.side_at_fault(finding.a, "reference", None if finding.verdict == "not-compared" else finding.of)
    if runner.refusal or kind == "timeout":  # each try would take the whole time limit
        lead += ", not shrunk:"
    else:
        small = shrink.shrink(result, finding.a, "reference", of, progress)
        result, lead = run_case(small, result.settings.with_runners([runner])), f"{lead}, shrunk to {small!r}:"
    text = report(result, finding.a, "reference", of)
    return Answer(f"<p>{markup.text(lead)}</p>{markup.code(text, wrap=True)}", text)


_QUESTIONS: dict[str, Callable[[Comparison, Progress], Answer]] = {
    "Measured weights": _measured,
    "Stage ladder": _ladder,
    "Dispatch trace": _dispatch,
    "Shrink to a report": _shrunk_report,
}


class Why(Polled):
    _esm = asset("why.js")
    titles = traitlets.List(list(_QUESTIONS)).tag(sync=True)
    progress = traitlets.Unicode().tag(sync=True)
    html = traitlets.Unicode().tag(sync=True)
    text = traitlets.Unicode().tag(sync=True)

    def __init__(self, current: Callable[[], Comparison | None]) -> None:
        super().__init__()
        self._current, self._lane, self._cancel = current, Lane(), threading.Event()
        self._lock, self._told = threading.Lock(), 0.0

    def clear(self) -> None:
        """Any work in progress ends."""
        with self._lock:
            self._cancel.set()
            if self.busy or self.html:
                self.update(busy=False, progress="", html="", text="")

    def answer(self, message: dict[str, Any]) -> None:
        self.clear()
        if message["title"] and (result := self._current()):
            cancel = self._cancel = threading.Event()
            self.update(busy=True, progress=f"{message['title']}: starting")
            self._lane.submit(partial(self._work, message["title"], result, cancel))

    def _work(self, title: str, result: Comparison, cancel: threading.Event) -> None:
        def progress(words: str) -> None:
            with self._lock:
                checkpoint()
                if time.monotonic() > self._told + _PROGRESS_INTERVAL:
                    self._told = time.monotonic()
                    self.update(progress=f"{title}: {words}")

        try:
            with cancelled_by(cancel):
                answer = _QUESTIONS[title](result, progress)
        except Exception as error:  # in a thread it would go unseen
            answer = Answer(markup.text(f"{title}: {error}"))
        with self._lock:
            if not cancel.is_set():
                self.update(busy=False, progress="", html=str(answer.html), text=answer.text)
