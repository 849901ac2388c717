"""The kernel's half of the zoomable panels."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from ..._case.case import keywords_text
from ..._comparing.fixes import seek_quick_fixes
from ..._judge.comparison import Comparison
from ..._judge.judge import Judge
from ..assets import STYLE, js_file
from ..still import inspector
from ..still.buffers import to_buffers
from ..still.scene import ResultView
from ..still.selection import Index, Selection, zyx
from ..still.view import INPUT, Memo, Scene, View
from .job import Job
from .pictures import Picture, Pictured
from .polled import Polled, synced

_USUAL_CELLS, _MOST_CELLS = 128, 1200  # a side of a panel, as the script asks for
_GRACE = 3  # seconds for a measurement that is no longer wanted to end, before its worker is ended
_COPIED = ("against", "of", "scale")  # the fields of a selection that `figure` takes


class Frame(TypedDict):
    """The selection, the panels' `Window` and the input's, as `to_buffers` gives them."""

    version: int  # of the scene that they go with
    text: str
    buffers: list[bytes]


class Viewer(Polled):
    """`wait` blocks until what it shows is final, and `open_link` is called with the key of a link that is clicked."""

    _esm = js_file(__file__, "../js/widget.js")
    _css = STYLE
    scene = synced({})  # a `Scene`
    frame = synced({})  # a `Frame`

    def __init__(
        self, wait: Callable[[], Any] = lambda: None, open_link: Callable[[str], None] = lambda key: None
    ) -> None:
        super().__init__()
        self.picture = Picture(self._png, wait, lambda: self._view)
        self.selection = Selection()  # as asked for: the view's may differ while runs are still to come
        self._view: Any = None
        self._asked: Any = None  # whose taps were last measured, and where
        self._job = Job()  # it measures them
        self._cells = _USUAL_CELLS
        self._open_link = open_link
        self._memo: Memo = {}
        self._memo_of: Judge | None = None

    def _view_of(self, result: Comparison, pending: Mapping[str, str]) -> View:
        if result.judge is not self._memo_of:
            self._memo = {}
            self._memo_of = result.judge
        return ResultView(result, self.selection, pending, self._memo)

    def prepare(self, result: Comparison, pending: Mapping[str, str]) -> None:
        """Work out the pixels of some runs, so that `present` has only those of the rest to add."""
        with self.lock:
            self._frame(self._view_of(result, pending), 0)

    def present(self, result: Comparison, pending: Mapping[str, str], extra: Scene) -> None:
        """`extra` is what the scene holds beside the result's own."""
        with self.lock:
            view = self._view_of(result, pending)
            if self._view and self._view.shape != view.shape:
                channel = self.selection.channel if self._view.shape[1] == view.shape[1] else -1
                self.selection = self.selection._replace(box=None, input_box=None, channel=channel)
            self.show(view.select(**self.selection._asdict()), extra, stale=False)

    def show(self, view: View, extra: Scene, **traits: Any) -> None:
        self._view = view
        self._extra = extra
        scene = view.scene | extra | Scene(version=self.version + 1)
        if "python" in extra:
            chosen = view.selection._asdict()
            usual = Selection._field_defaults
            unusual = {key: chosen[key] for key in _COPIED if chosen[key] != usual[key]}
            scene["python"] += f"result.figure({keywords_text(unusual)})\n" if unusual else "result\n"
        self.update(scene=scene, frame=self._frame(view, scene["version"]), **traits)
        self.picture.changed()

    def _frame(self, view: View, version: int) -> Frame:
        cells = self._cells
        source = view.of_input().window(cells) if INPUT in (view.selection.only or [INPUT]) else None
        text, buffers = to_buffers([view.selection._asdict(), view.window(cells), source])
        return Frame(version=version, text=text, buffers=buffers)

    def answer(self, message: dict[str, Any]) -> Any:
        kind = message["kind"]
        if kind == "open":
            return self._open_link(message["key"])
        with self.lock:
            if kind == "select":
                return self._select(message["changes"], message["cells"])
            view = self._view.of_input() if kind == "input" else self._view
            y, x = message["y"], message["x"]
            _, height, width = zyx(view.shape, 1)
            if y >= height or x >= width:  # it is about a result that has since been replaced
                return None
            if kind == "inspect":
                return self._inspect(y, x, message["name"]) if isinstance(view, ResultView) else None
            # As text, since a message cannot hold NaN.
            return {name: list(map(json.dumps, channels.tolist())) for name, channels in view.values_at(y, x).items()}

    def _inspect(self, y: int, x: int, name: str | None) -> inspector.Inspection:
        """With `name`, that run's taps are measured in the background, and the script asks until they are there.

        With none, any such measuring ends.
        """
        found = inspector.inspect(self._view, y, x)
        result = self._view.subject
        asked = name in found["measurable"] and (result.judge, name, found["index"])
        if asked != self._asked:
            self._asked = asked
            self._job = self._job.successor(at_once=not asked)
            self._progress = inspector.Inspection(calls=0)
            if asked:
                self._taps = self._job.submit(_measure, self._job, result, name, found["index"], self._progress.update)
        if asked:
            found["measured"] = self._taps.result() if self._taps.done() else self._progress
        return found

    def _select(self, changes: dict[str, Any], cells: float) -> None:
        self._cells = min(_MOST_CELLS, max(_USUAL_CELLS, int(cells)))
        self.selection = self.selection._replace(**changes)
        self._view.memo.clear()
        self._view = self._view.select(**changes)
        if changes.keys() & {*_COPIED, "interior"}:
            self.show(self._view, self._extra)
        else:
            self.frame = self._frame(self._view, self.scene["version"])
            self.picture.changed()

    def caught_up(self) -> None:
        self.picture.changed()

    def _png(self) -> tuple[bytes, str] | None:
        view = self._view
        if not view:
            return None
        from ..still import figure, sheet  # matplotlib would delay the first panels

        return sheet.png(figure.draw_view(view)), f"{view.scene['call']}\n{view.scene['summary']}"


def _measure(job: Job, result: Comparison, name: str, index: Index, tell: Callable[..., None]) -> inspector.Inspection:
    with job.turn("taps", _GRACE):
        return inspector.measured_taps(result, name, index, tell)


def display_view(view: View) -> None:
    viewer = Viewer()
    viewer.show(view, {})
    Pictured([viewer], viewer.picture)._ipython_display_()


def show(result: Comparison) -> None:
    seek_quick_fixes(result)
    display_view(ResultView(result, Selection()))
