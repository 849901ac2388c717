"""The explorer's buttons for the questions that take further runs."""

import base64
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import ipywidgets as w
import numpy as np
from matplotlib.figure import Figure

from .._analysis.problem import axes_of
from .._analysis.switches import AXIS_NAMES
from .._reference import Axis, find_taps, grid
from .._result import Result, timed_runs
from . import markup
from .figure import Sheet, png
from .session import Lane

_LARGEST = 2e7  # weights in one measured matrix


def weights(result: Result, names: list[str] | None = None, axis: int = -1) -> Figure:
    """Each runner's measured weights, against distance from the source coordinate, over the definition's filter."""
    case = result.case
    names = names or [name for name in result._settings.names if name in result and result[name].status == "ok"]
    definition = axes_of(case)[axis % case.input.ndim - 2]
    if not names or definition.n_in * definition.n_out > _LARGEST:
        raise ValueError("There is no run to measure." if not names else "This axis is too long to plot. Try a crop.")
    start, step = map(float, grid(definition))
    distance = np.arange(definition.n_in) - (start + step * np.arange(definition.n_out))[:, None]
    inside = find_taps(definition).inside
    curve = _filter_curve(definition, result.weights("reference", axis), distance)
    figure = Sheet(figsize=(max(8.4, 1.9 * len(names)), 3.3), layout="constrained")
    for ax, name in zip(figure.subplots(1, len(names), sharex=True, sharey=True, squeeze=False)[0], names, strict=True):
        measured = result.weights(name, axis)
        ax.plot(*curve, color="#999999", lw=4, alpha=0.6, label="the definition")
        for rows, marker, label in ((inside, ".", "measured"), (~inside, "x", "measured, at the border")):
            if measured.shape == distance.shape:
                shown = (measured != 0) & rows[:, None]
                ax.plot(
                    distance[shown],
                    measured[shown],
                    marker,
                    ms=3,
                    color="#0072b2" if marker == "." else "#d55e00",
                    label=label,
                )
        ax.set_title(name, size=11, parse_math=False)
        ax.axhline(0, color="k", lw=0.4)
    figure.axes[0].set_ylabel("weight")
    name = AXIS_NAMES[axis % case.input.ndim - case.input.ndim]
    along = f"{case.mode}{' with antialias' * case.antialias}, {definition.n_in} to {definition.n_out} along the {name}"
    for ax in figure.axes:
        ax.set_xlabel("input pixel − source coordinate", size=8)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False, title=along
    )
    return figure


def _filter_curve(axis: Axis, weights: np.ndarray, distance: np.ndarray) -> tuple[Any, ...]:
    if axis.filter == "pool":  # its weights depend on the window, and lie on no curve
        return distance[weights != 0], weights[weights != 0], "o"
    moves, middle = np.linspace(-0.5, 0.5, 100, endpoint=False), 10**6
    endless = axis._replace(n_in=4 * middle, step=grid(axis)[1] or Fraction(1), alignment="half-pixel")
    taps = find_taps(endless, np.zeros(len(moves), int), middle + moves)
    x = (taps.pixel - (float(grid(endless)[0]) + middle + moves)[:, None]).ravel()
    return np.sort(x), taps.weight.ravel()[np.argsort(x)]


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
