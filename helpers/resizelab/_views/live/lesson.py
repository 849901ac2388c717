"""The moving parts of a lesson: live figures, exercises and listings."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

import ipywidgets as w
from matplotlib.figure import Figure

from ..._case.case import Case
from ..._judge.wording import number
from ..._probes.comparing import run_case
from ..._runners.decomposition import installed_text
from ..._workers.settings import make_settings
from ..still import markup
from ..still.figure import png
from .pictures import Picture


def live(draw: Callable[..., Figure], **controls: Any) -> "Live":
    """A figure that follows its controls, and leaves a picture behind in the saved notebook.

    A control is a range or a list of options (a slider, a menu), or a bool. It starts at `draw`'s default.
    """
    return Live(draw, controls)


class Live(w.VBox):
    def __init__(self, draw: Callable[..., Figure], controls: dict[str, Any]) -> None:
        parameters = inspect.signature(draw).parameters
        self._draw = draw
        self._controls = {name: _control(name, kind, parameters[name].default) for name, kind in controls.items()}
        self._image = w.Image(format="png", layout={"max_width": "100%", "align_self": "flex-start"})
        self._message, self._picture = w.HTML(), Picture(lambda: self._drawn)
        self._redraw()
        row = w.HBox(list(self._controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([row, self._message, w.Box([self._image]).add_class("rl-live")])
        for control in self._controls.values():
            control.observe(self._changed, "value")

    def _redraw(self) -> None:
        values = {name: control.value for name, control in self._controls.items()}
        label, figure = ", ".join(f"{name} = {value}" for name, value in values.items()), self._draw(**values)
        figure.supxlabel(label, size=9, color="#555555", parse_math=False)
        self._drawn = png(figure), label
        self._image.value, self._message.value = self._drawn[0], ""

    def _changed(self, _: Any) -> None:
        try:
            self._redraw()
        except Exception as error:  # a widget's callback has no cell to raise in
            self._message.value = markup.chip(f"{error} The figure is for the settings written under it.", "differs")
        self._picture.changed()

    def _ipython_display_(self) -> None:
        self._picture.display(self)


def _control(name: str, kind: Any, default: Any) -> Any:
    shared = {"description": name, "style": {"description_width": "initial"}}
    shared |= {} if default is inspect.Parameter.empty else {"value": default}
    if isinstance(kind, bool):
        return w.Checkbox(indent=False, layout={"width": "auto", "margin": "2px 12px"}, **{"value": kind} | shared)
    if all(isinstance(option, int | float) for option in kind):
        return w.SelectionSlider(options=list(kind), continuous_update=False, **shared)
    return w.Dropdown(options=list(kind), layout={"width": "auto", "margin": "2px 12px 2px 2px"}, **shared)


def check(function: Callable[..., Any], case: Case) -> bool:
    """Grade the answer to an exercise, a function that is called as `F.interpolate` is, and say what is wrong."""
    result = run_case(case, make_settings(runners=[], custom={"yours": function}))
    finding = result.finding("yours", "reference", "output")
    right = finding.verdict in ("identical", "rounding") and result["yours"].ran == "custom"
    words = "it only calls torch's kernel." if result["yours"].ran == "kernel" else finding.explanation
    if right:
        words = f"It is within rounding of the reference everywhere (largest error {number(finding.max_abs)})."
    print(textwrap.fill(f"Right. {words}" if right else f"Not yet: {words}", 100))
    return right


def decomposition(case: Case) -> str:
    """The source of the installed torch's decomposition for a case, with its helpers; empty if there is none."""
    return installed_text(case)


def beside(**listings: Any) -> markup.Markup:
    """Listings side by side. Each is text, or a list of functions."""

    def source(listing: Any) -> str:
        return listing if isinstance(listing, str) else "\n".join(map(inspect.getsource, listing))

    columns = "".join(
        f'<div style="flex:1;min-width:0"><b>{markup.text(name)}</b>{markup.code(source(listing))}</div>'
        for name, listing in listings.items()
    )
    return markup.Markup(f'<div style="display:flex;gap:16px;width:100%">{columns}</div>')
