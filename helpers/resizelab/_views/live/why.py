"""The explorer's questions that take further runs."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._comparing.comparing import run_case
from ..._instruments.sharing.report import report
from ..._instruments.sweeps import shrink
from ..._judge.comparison import Comparison
from ..assets import asset
from ..still import markup
from .polled import Polled, synced

Progress = Callable[[str], None]
_PROGRESS_INTERVAL = 0.2  # seconds
_GRAVEST_FIRST = ("defect", "error", "crashed", "timeout", "unexplained", "convention")


class Answer(NamedTuple):
    html: str
    text: str = ""  # to be copied


def _measured(result: Comparison, progress: Progress) -> Answer:
    from ..still import filters, sheet

    figures = (filters.measured(result, None, axis, progress) for axis in range(2, result.case.input.ndim))
    return Answer("".join(markup.image(sheet.png(figure), "measured weights") for figure in figures))


def _ladder(result: Comparison, progress: Progress) -> Answer:
    from ..._instruments.compiler import stages

    return Answer(stages.climb(result, markup.ladder_html)._repr_html_())


def _dispatch(result: Comparison, progress: Progress) -> Answer:
    from ..._instruments.compiler import dispatch

    return Answer(markup.dispatch_html(dispatch.trace(result)))


def _shrunk_report(result: Comparison, progress: Progress) -> Answer:
    findings = [result.finding(*pair) for pair in result.against_reference()]
    found = [(kind, f) for kind in _GRAVEST_FIRST for f in findings if kind in (f.verdict, result[f.a].status)]
    if not found:
        return Answer("No run failed, or leaves the reference by more than rounding, so there is nothing to report.")
    kind, finding = found[0]
    runner = result.settings.runners[finding.a]
    lead = f"The {kind.replace('crashed', 'crash')} of {finding.a}"
    of = result.side_at_fault(finding.a, "reference", None if finding.verdict == "not-compared" else finding.of)
    if runner.refusal or kind == "timeout":  # each try would take the whole time limit
        lead += ", not shrunk:"
    else:
        small = shrink.shrink(result, finding.a, "reference", of, progress)
        result = run_case(small, result.settings.with_runners([runner]))
        lead += f", shrunk to {small!r}:"
    text = report(result, finding.a, "reference", of)
    return Answer(f"<p>{markup.text(lead)}</p>{markup.code(text, wrap=True)}", text)


QUESTIONS = {
    "Measured weights": _measured,
    "Stage ladder": _ladder,
    "Dispatch trace": _dispatch,
    "Shrink to a report": _shrunk_report,
}


def identified(input: Any, output: Any, progress: Progress) -> Answer:
    from ..._instruments.identify.identify import identify

    match = identify(input, output, None)
    code = match.calls.get("torch", "")
    return Answer(f"<p>{markup.text(match.description)}</p>{markup.fold('Its torch code', code)}", code)


class Asking(Polled):
    """Buttons, and the progress and answer of one question at a time. `pressed` is called with a button's title."""

    _esm = asset("why.js")
    titles = synced([])
    copies = synced("")  # the title of the button that copies `text`
    progress = synced("")
    html = synced("")
    text = synced("")

    def __init__(self, pressed: Callable[[str], None], **traits: Any) -> None:
        super().__init__(**traits)
        self._pressed = pressed

    def answer(self, message: Any) -> None:
        self.clear()
        if message["title"]:  # else it is Cancel
            self._pressed(message["title"])

    def clear(self) -> None:
        """Any work in progress ends."""
        with self.lock:
            self.job.cancel()
            if self.busy or self.html or self.message:
                self.update(busy=False, html="", text="", message="")

    def ask(self, title: str, question: Callable[..., Answer], *arguments: Any) -> None:
        told = 0.0

        def tell(words: str) -> None:
            nonlocal told
            if time.monotonic() > told + _PROGRESS_INTERVAL:
                told = time.monotonic()
                self.update(progress=f"{title}: {words}")

        self.progress = f"{title}…"
        self.start(lambda job: self.update(**question(*arguments, tell)._asdict()))
