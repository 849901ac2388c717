"""The explorer's questions that take further runs."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import traitlets

from ..._judge.comparison import Comparison
from ..._probes import shrink
from ..._probes.comparing import run_case
from ..._sharing.report import report
from ..assets import asset
from ..still import markup
from .job import Job
from .polled import Polled

Progress = Callable[[str], None]
_PROGRESS_INTERVAL = 0.2  # seconds


class Answer(NamedTuple):
    html: str = ""
    text: str = ""  # to be copied


def _measured(result: Comparison, progress: Progress) -> Answer:
    from ..still import filters, sheet

    figures = (filters.measured(result, None, axis, progress) for axis in range(2, result.case.input.ndim))
    return Answer("".join(markup.image(sheet.png(figure), "measured weights") for figure in figures))


def _ladder(result: Comparison, progress: Progress) -> Answer:
    from ..._probes import stages

    progress("compiling each stage")
    return Answer(stages.climb(result, markup.ladder_html)._repr_html_())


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


QUESTIONS = {
    "Measured weights": _measured,
    "Stage ladder": _ladder,
    "Dispatch trace": _dispatch,
    "Shrink to a report": _shrunk_report,
}


def identified(input: Any, output: Any, progress: Progress) -> Answer:
    from ..._probes.identify.identify import identify

    progress("finding the resize that made it")
    match = identify(input, output, None)
    code = match.calls.get("torch", "")
    return Answer(f"<p>{markup.text(match.description)}</p>{code and markup.code(code, wrap=True)}", code)


class Asking(Polled):
    """Buttons, and the progress and answer of one question at a time. `pressed` is called with a button's title."""

    _esm = asset("why.js")
    titles = traitlets.Any([]).tag(sync=True)
    copies = traitlets.Unicode().tag(sync=True)  # the title of the button that copies `text`
    progress = traitlets.Unicode().tag(sync=True)
    html = traitlets.Unicode().tag(sync=True)
    text = traitlets.Unicode().tag(sync=True)

    def __init__(self, pressed: Callable[[str], None], **traits: Any) -> None:
        super().__init__(**traits)
        self._pressed, self._told = pressed, 0.0
        self._job = Job(lambda error: self._show(Answer(markup.text(f"{self._title}: {error}"))))

    def answer(self, message: dict[str, Any]) -> None:
        self.clear()
        if message["title"]:  # else it is Cancel
            self._pressed(message["title"])

    def clear(self) -> None:
        """Any work in progress ends."""
        self._job = self._job.successor()
        with self.lock:
            if self.busy or self.html:
                self._show(Answer())

    def ask(self, title: str, question: Callable[..., Answer], *arguments: Any) -> None:
        self._title, self._told = title, 0
        self.update(busy=True, progress=f"{title}: starting")
        self._job.submit(lambda: self._show(question(*arguments, self._tell)))

    def _tell(self, words: str) -> None:
        if time.monotonic() > self._told + _PROGRESS_INTERVAL:
            self._told = time.monotonic()
            self.update(progress=f"{self._title}: {words}")

    def _show(self, answer: Answer) -> None:
        self.update(busy=False, html=str(answer.html), text=answer.text)
