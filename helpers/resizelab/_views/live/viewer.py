"""The kernel's half of the zoomable panels."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import traitlets
from IPython.display import display

from ..._case.case import keywords_text
from ..._comparing.fixes import seek_quick_fixes
from ..._instruments.sharing import page
from ..._judge.comparison import Comparison
from ..assets import asset
from ..still import inspector
from ..still.scene import ResultView
from ..still.selection import Index, Selection, zyx
from ..still.view import INPUT, View
from .job import Job
from .pictures import Picture, Pictured
from .polled import Polled

_USUAL_CELLS, _MOST_CELLS = 128, 1200  # a side of a panel, as the script asks for
_GRACE = 3  # seconds for a measurement that is no longer wanted to end, before its worker is ended
_COPIED = ("against", "of", "scale")  # the fields of a selection that `figure` takes


class Viewer(Polled):
    _esm = asset("widget.js")
    _css = asset("viewer.css")
    scene = traitlets.Any({}).tag(sync=True)
    frame = traitlets.Any({}).tag(sync=True)  # the selection and its pixels, packed

    def __init__(self, wait: Callable[[], Any] = lambda: None, open_steps: Callable[[], None] | None = None) -> None:
        super().__init__()
        self.picture = Picture(self._png, wait, lambda: self._view and page.page_data(self._view))
        self.selection = Selection()  # as asked for: the view's may differ while runs are still to come
        self._view: Any = None
        self._asked: Any = None  # whose taps were last measured, and where
        self._job = Job()  # it measures them
        self._cells, self._open_steps = _USUAL_CELLS, open_steps

    def present(self, result: Comparison, pending: Mapping[str, str], busy: bool = False, **extra: Any) -> None:
        """`extra` may hold the `python` that makes the result, and anything else that is for the script."""
        with self.lock:
            view = ResultView(result, self.selection, pending)
            if self._view and self._view.shape != view.shape:
                channel = self.selection.channel if self._view.shape[1] == view.shape[1] else -1
                self.selection = self.selection._replace(box=None, input_box=None, channel=channel)
            self.show(view.select(**self.selection._asdict()), extra, stale=False, busy=busy)

    def show(self, view: View, extra: dict[str, Any], **traits: Any) -> None:
        self._view, self._extra = view, extra
        scene = {**view.scene, **extra, "version": self.version + 1, "can_step": bool(self._open_steps)}
        if "python" in extra:
            chosen, usual = view.selection._asdict(), Selection._field_defaults
            unusual = {key: chosen[key] for key in _COPIED if chosen[key] != usual[key]}
            scene["python"] += f"result.figure({keywords_text(unusual)})\n" if unusual else "result\n"
        self.update(scene=scene, frame=self._frame(scene), **traits)
        self.picture.changed()

    def _frame(self, scene: dict[str, Any]) -> dict[str, Any]:
        view, cells = self._view, self._cells
        source = view.of_input().window(cells) if INPUT in (view.selection.only or [INPUT]) else None
        text, buffers = page.pack([view.selection._asdict(), view.window(cells), source])
        return {"version": scene["version"], "text": text, "buffers": buffers}

    def answer(self, message: dict[str, Any]) -> Any:
        kind = message["kind"]
        if kind == "steps" and self._open_steps:
            return self._open_steps()
        with self.lock:
            if kind == "select":
                return self._select(message["changes"], message["cells"])
            view = self._view.of_input() if kind == "input" else self._view
            y, x, (_, height, width) = message["y"], message["x"], zyx(view.shape, 1)
            if y >= height or x >= width:  # it is about a result that has since been replaced
                return None
            if kind == "inspect":
                return self._inspect(y, x, message["name"]) if isinstance(view, ResultView) else None
            # As text, since a message cannot hold NaN.
            return {name: list(map(json.dumps, channels.tolist())) for name, channels in view.values_at(y, x).items()}

    def _inspect(self, y: int, x: int, name: str | None) -> inspector.Inspection:
        """With `name`, that run's taps are measured in the background, and the script asks until they are there."""
        found, result = inspector.inspect(self._view, y, x), self._view.subject
        if name not in found["measurable"]:
            return found
        asked = result.judge, name, found["index"]
        if asked != self._asked:
            self._asked = asked
            self._job = self._job.successor()
            self._taps = self._job.submit(_measure, self._job, result, name, found["index"])
        found["measured"] = self._taps.result() if self._taps.done() else {"title": "Measuring…", "pending": True}
        return found

    def _select(self, changes: dict[str, Any], cells: float) -> None:
        self._cells = min(_MOST_CELLS, max(_USUAL_CELLS, int(cells)))
        self.selection = self.selection._replace(**changes)
        self._view = self._view.select(**changes)
        if changes.keys() & {*_COPIED, "interior"}:
            self.show(self._view, self._extra)
        else:
            self.frame = self._frame(self.scene)
            self.picture.changed()

    def caught_up(self) -> None:
        self.picture.changed()

    def _png(self) -> tuple[bytes, str] | None:
        if not (view := self._view):
            return None
        from ..still import figure, sheet  # matplotlib would delay the first panels

        return sheet.png(figure.draw_view(view)), f"{view.scene['call']}\n{view.scene['summary']}"


def _measure(job: Job, result: Comparison, name: str, index: Index) -> inspector.Inspection:
    with job.turn("taps", _GRACE):
        return inspector.measured_taps(result, name, index)


def _display(view: View) -> None:
    viewer = Viewer()
    viewer.show(view, {})
    Pictured([viewer], viewer.picture)._ipython_display_()


def show(result: Comparison) -> None:
    seek_quick_fixes(result)
    _display(ResultView(result, Selection()))


def show_match(record: Any) -> None:
    """The words and the code are an output of their own, so that a saved notebook keeps them as text."""
    from ..._instruments.identify import view as match

    text = f"{record.description}\n\n{record.calls.get('torch', '')}"
    display({"text/html": match.answer_html(record), "text/plain": text}, raw=True)
    _display(match.MatchView(record, Selection()).at_worst())
