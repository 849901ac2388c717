"""The explorer's buttons for the questions that take further runs."""

import base64
from collections.abc import Callable
from dataclasses import replace

import ipywidgets as w

from .._result import Result, timed_runs
from . import markup
from .figure import png
from .filters import weights
from .session import Lane


def _measured(result: Result) -> str:
    axes = range(2, result.case.input.ndim)
    pictures = (base64.b64encode(png(weights(result, axis=axis))).decode() for axis in axes)
    return "".join(
        f'<img alt="measured weights" style="max-width:100%" src="data:image/png;base64,{p}">' for p in pictures
    )


def _shrunk_report(result: Result) -> str:
    findings = [result._finding(name, "reference", of) for of in ("output", "grad") for name in list(result)[1:]]
    kinds = ("defect", "unexplained", "convention")
    finding = next((f for kind in kinds for f in findings if f.verdict == kind), None)
    if finding is None:
        return "No run leaves the reference by more than rounding, so there is nothing to report."
    small, settings = result.shrink(finding.a, "reference", finding.of), replace(result._settings, names=(finding.a,))
    report = Result(small, settings, timed_runs(small, settings)).report(finding.a, "reference", finding.of)
    return f"<p>{markup.text(f'The {finding.verdict} of {finding.a}, shrunk to {small!r}:')}</p>{markup.code(report)}"


_QUESTIONS: dict[str, Callable[[Result], str]] = {
    "Measured weights": _measured,
    "Stage ladder": lambda result: markup.ladder_html(result.stages()),
    "Dispatch trace": lambda result: markup.dispatch_html(result.dispatch()),
    "Shrink to a report": _shrunk_report,
}


class Why(w.VBox):
    def __init__(self, current: Callable[[], Result | None]) -> None:
        buttons = [w.Button(description=title) for title in _QUESTIONS]
        self._current, self._lane, self._asked = current, Lane(), object()
        self._answer = w.HTML(layout={"overflow": "auto"}).add_class("rl-answer")
        for button in buttons:
            button.on_click(self._ask)
        super().__init__([w.HBox(buttons, layout={"flex_flow": "row wrap"}), self._answer])

    def clear(self) -> None:
        self._asked, self._answer.value = object(), ""

    def _ask(self, button: w.Button) -> None:
        result, title = self._current(), button.description
        if result is None:
            return
        asked = self._asked = object()
        self._answer.value = f"<progress></progress> {title}: running. Compiles can take a while."

        def work() -> None:
            try:
                answer = _QUESTIONS[title](result)
            except Exception as error:
                answer = markup.text(f"{title}: {error}")
            if asked is self._asked:
                self._answer.value = str(answer)

        self._lane.submit(work)
