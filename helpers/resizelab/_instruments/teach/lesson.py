"""The moving parts of a lesson: live figures, exercises and listings."""

import base64
import inspect
import io
import itertools
import math
from collections.abc import Callable
from typing import Any

import ipywidgets as w
import numpy as np
from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure
from PIL import Image

from ..._case.case import Case
from ..._comparing.comparing import run_case
from ..._judge.wording import number, wrapped
from ..._views.assets import STYLE, Embedded, js_file
from ..._views.live.pictures import Picture, Pictured
from ..._views.still.figure import draw_view
from ..._views.still.scene import ResultView
from ..._views.still.selection import Selection
from ..._views.still.sheet import png
from ..._workers.settings import make_settings
from .. import markup
from ..installed import installed_text

_MOST_FRAMES = 80  # of a live figure in a rendered page
_NAME = "your function"
_HINTS = {  # for the outcomes that are no verdict on values
    "other form": "it should return the input's dtype.",
    "no gradient": "no gradient reaches its input.",
    "changed input": "it writes to its input.",
    "drift": "its repeated calls on the same input differ.",
}


def live(draw: Callable[..., Figure], **controls: Any) -> "Live":
    """A figure that follows its controls, and leaves a picture behind in the saved notebook.

    A control is a range or a list of options (a slider, a menu), or a bool. It starts at `draw`'s default.
    """
    return Live(draw, controls)


class Live(Pictured):
    def __init__(self, draw: Callable[..., Figure], controls: dict[str, Any]) -> None:
        parameters = inspect.signature(draw).parameters
        self._draw = draw
        self._controls = {name: _control(name, kind, parameters[name].default) for name, kind in controls.items()}
        self._image = w.Image(format="png", layout={"max_width": "100%", "align_self": "flex-start"})
        self._message = w.HTML()
        self._redraw()
        row = w.HBox(list(self._controls.values()), layout={"flex_flow": "row wrap"})
        picture = Picture(lambda: self._drawn, page=self._page)
        super().__init__([row, self._message, w.Box([self._image])], picture)
        for control in self._controls.values():
            control.observe(self._changed, "value")

    def _frame(self, values: dict[str, Any]) -> tuple[bytes, str]:
        label = ", ".join(f"{name} = {value}" for name, value in values.items())
        figure = self._draw(**values)
        figure.supxlabel(label, size=9, color="#555555", parse_math=False)
        return png(figure), label

    def _redraw(self) -> None:
        self._drawn = self._frame(self._values())
        self._image.value = self._drawn[0]
        self._message.value = ""

    def _changed(self, _: Any) -> None:
        try:
            self._redraw()
        except Exception as error:  # a widget's callback has no cell to raise in
            self._message.value = markup.chip(f"{error} The figure is for the settings written under it.", "differs")
        self._picture.keep({name: str(value) for name, value in self._values().items()})
        self._picture.changed()

    def _restore(self, view: dict[str, Any]) -> None:
        for name, control in self._controls.items():
            control.value = {str(option): option for option in _options(control)}[view[name]]

    def _values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self._controls.items()}

    def _page(self) -> Embedded:
        """A picture for every setting that the page offers. If they are too many, it offers every second option."""
        values = self._values()
        offered = {name: _options(control) for name, control in self._controls.items()}
        while math.prod(map(len, offered.values())) > _MOST_FRAMES:
            name, options = max(offered.items(), key=lambda item: len(item[1]))
            offered[name] = options[options.index(values[name]) % 2 :: 2]
        frames = []
        for setting in itertools.product(*offered.values()):
            try:
                image, label = self._frame(dict(zip(offered, setting, strict=True)))
            except Exception as error:
                image, label = b"", str(error)
            frames.append({"webp": _as_webp(image) if image else "", "label": label})
        controls = [
            {
                "name": name,
                "options": list(map(str, options)),
                "start": options.index(values[name]),
                "slides": isinstance(self._controls[name], w.SelectionSlider),
            }
            for name, options in offered.items()
        ]
        data = {"controls": controls, "frames": frames}
        return Embedded(script=js_file(__file__, "js/frames.js"), style=STYLE, data=data)


def _as_webp(png: bytes) -> str:
    """The same pixels in a third of the bytes, as base64."""
    file = io.BytesIO()
    Image.open(io.BytesIO(png)).save(file, "webp", lossless=True)
    return base64.b64encode(file.getvalue()).decode()


def _options(control: Any) -> tuple[Any, ...]:
    return getattr(control, "options", (False, True))


def _control(name: str, kind: Any, default: Any) -> Any:
    shared = {"description": name, "style": {"description_width": "initial"}}
    shared |= {} if default is inspect.Parameter.empty else {"value": default}
    if isinstance(kind, bool):
        return w.Checkbox(indent=False, layout={"width": "auto", "margin": "2px 12px"}, **{"value": kind} | shared)
    if all(isinstance(option, int | float) for option in kind):
        return w.SelectionSlider(options=list(kind), continuous_update=False, **shared)
    return w.Dropdown(options=list(kind), layout={"width": "auto", "margin": "2px 12px 2px 2px"}, **shared)


def check(function: Callable[..., Any], case: Case) -> bool:
    """Grade the answer to an exercise, a function that is called as `F.interpolate` is, and show what is wrong."""
    result = run_case(case, make_settings(runners=[], custom={_NAME: function}))
    outcome = result.outcome(_NAME)
    finding = result.finding(_NAME, of=outcome.of)
    print(result[_NAME].printed, end="")
    if result[_NAME].ran == "kernel":
        print("Not yet: it only calls torch's kernel.")
        return False
    if outcome.state in ("identical", "rounding") and not outcome.causes:
        print(f"Right. It is within rounding everywhere (largest error {number(finding.max_abs)}).")
        return True
    print(wrapped(f"Not yet: {_HINTS.get(outcome.state, finding.explanation)}"))
    if not finding.unequal:
        return False
    view = ResultView(result, Selection(of=outcome.of))
    if edges := _wrong_edges(view):
        print(f"The inside is right. What is left to mend: {', '.join(edges)}.")
    if get_ipython():
        worst = view.at_worst()
        # A fault that lies within the bound, as a bias does, shows only by its sign.
        display(draw_view(worst if worst.panels[_NAME].count else worst.select(scale="linear")))
    return False


def _wrong_edges(view: ResultView) -> list[str]:
    """The edges of an image that are beyond rounding, if nothing else is."""
    if _NAME not in view.arrays or len(view.shape) != 4 or min(view.shape[2:]) < 3:
        return []
    errors = abs(view.arrays[_NAME].astype(float) - view.arrays["reference"])
    wrong = np.asarray(view.outside(_NAME, ..., errors).any(axis=(0, 1)))
    if wrong[1:-1, 1:-1].any():
        return []
    edges = {
        "the first row": wrong[0, 1:-1],
        "the last row": wrong[-1, 1:-1],
        "the first column": wrong[1:-1, 0],
        "the last column": wrong[1:-1, -1],
    }
    return [name for name, edge in edges.items() if edge.any()]


def decomposition(case: Case) -> str:
    """The source of the installed torch's decomposition for a case, with its helpers; empty if there is none."""
    return installed_text(case)


def beside(**listings: Any) -> markup.Markup:
    """Listings side by side. Each is text, or a list of functions."""

    def source(listing: Any) -> str:
        return listing if isinstance(listing, str) else "\n".join(map(inspect.getsource, listing))

    columns = "".join(
        f'<div style="flex:1 1 340px;min-width:0"><b>{markup.text(name)}</b>'
        f"{markup.code(source(listing), wrap=True)}</div>"
        for name, listing in listings.items()
    )
    return markup.Markup(f'<div style="display:flex;flex-wrap:wrap;gap:0 16px;width:100%">{columns}</div>')
