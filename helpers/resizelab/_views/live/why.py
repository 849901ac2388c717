"""The explorer's buttons for the questions that take further runs."""

import base64
from collections.abc import Callable
from functools import partial

import ipywidgets as w

from ..._judge.comparison import Comparison
from ..._probes import dispatch, shrink, stages
from ..._probes.comparing import run_case
from ..._probes.weights import measure
from ..._sharing.report import report
from ..still import markup
from ..still.figure import png
from ..still.filters import weights
from .session import Lane


def _measured(result: Comparison) -> str:
    names = [name for name in result.graded if result[name].status == "ok"]
    axes = range(2, result.case.input.ndim)
    pictures = (
        base64.b64encode(png(weights(result.case, names, axis, partial(measure, result)))).decode() for axis in axes
    )
    return "".join(
        f'<img alt="measured weights" style="max-width:100%" src="data:image/png;base64,{p}">' for p in pictures
    )


def _shrunk_report(result: Comparison) -> str:
    findings = [result.finding(name, "reference", of) for of in ("output", "grad") for name in list(result)[1:]]
    kinds = ("defect", "unexplained", "convention")
    finding = next((f for kind in kinds for f in findings if f.verdict == kind), None)
    if finding is None:
        return "No run leaves the reference by more than rounding, so there is nothing to report."
    small = shrink.shrink(result, finding.a, "reference", finding.of)
    settings = result.settings.with_runners([result.settings.runners[finding.a]])
    text = report(run_case(small, settings), finding.a, "reference", finding.of)
    return f"<p>{markup.text(f'The {finding.verdict} of {finding.a}, shrunk to {small!r}:')}</p>{markup.code(text)}"


_QUESTIONS: dict[str, Callable[[Comparison], str]] = {
    "Measured weights": _measured,
    "Stage ladder": lambda result: markup.ladder_html(stages.climb(result)),
    "Dispatch trace": lambda result: markup.dispatch_html(dispatch.trace(result)),
    "Shrink to a report": _shrunk_report,
}


class Why(w.VBox):
    def __init__(self, current: Callable[[], Comparison | None]) -> None:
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
