"""The kernel's half of the zoomable panels."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import traitlets

from ..._case.case import keywords_text
from ..._judge.comparison import Comparison
from ..._probes.fixes import seek_quick_fixes
from ..assets import asset
from ..still import inspector, page, pixels
from ..still.scene import describe
from ..still.selection import Selection, shape_of
from .pictures import Picture, Pictured
from .polled import Polled

_USUAL_CELLS, _MOST_CELLS = 128, 1200  # a side of a panel, as the script asks for


class Viewer(Polled):
    _esm = asset("widget.js")
    _css = asset("viewer.css")
    scene = traitlets.Any({}).tag(sync=True)
    frame = traitlets.Any({}).tag(sync=True)
    stale = traitlets.Bool(False).tag(sync=True)
    message = traitlets.Unicode().tag(sync=True)

    def __init__(self, wait: Callable[[], Any] = lambda: None, open_steps: Callable[[], None] | None = None) -> None:
        super().__init__()
        self.picture = Picture(self._png, wait, self._page)
        self.lock = threading.RLock()
        self.selection = Selection()
        self._shown = self.selection  # the selection as far as the result has it, while runs are still to come
        self._result: Comparison | None = None
        self._pending: Mapping[str, str] = {}
        self._extra: dict[str, Any] = {}
        self._cells, self._open_steps = _USUAL_CELLS, open_steps

    def present(self, result: Comparison, pending: Mapping[str, str], busy: bool = False, **extra: Any) -> None:
        """`extra` may hold the `python` that makes the result, and anything else that is for the script."""
        with self.lock:
            if self._result:
                old, new = (shape_of(r, self.selection.fitted(r).of) for r in (self._result, result))
                if old != new:
                    self.selection = self.selection._replace(box=None, input_box=None)
                if old[1] != new[1]:
                    self.selection = self.selection._replace(channel=-1)
            self._result, self._pending, self._extra = result, pending, extra
            self._refresh(True, stale=False, busy=busy)

    def _refresh(self, rescene: bool, **traits: Any) -> None:
        assert self._result
        self._shown, scene = self.selection.fitted(self._result), self.scene
        if rescene:
            scene = describe(self._result, self._shown, self._pending) | self._extra
            scene |= {"version": self.version + 1, "can_step": bool(self._open_steps), "python": self._python()}
        windows = {
            "window": pixels.window(self._result, self._shown, scene, self._cells),
            "input": pixels.input_window(self._result.judge.problem(), self._shown, self._cells),
        }
        for window in filter(None, windows.values()):
            window["panels"] = {n: {key: a.tobytes() for key, a in p.items()} for n, p in window["panels"].items()}
        frame = {"version": scene["version"], "selection": self._shown._asdict(), **windows}
        if rescene:
            self.update(scene=scene, frame=frame, **traits)
        else:
            self.frame = frame
        self.picture.changed()

    def _python(self) -> str:
        if "python" not in self._extra:
            return ""
        chosen = {key: getattr(self._shown, key) for key in ("against", "of", "scale")}
        unusual = {key: value for key, value in chosen.items() if value != getattr(Selection(), key)}
        return self._extra["python"] + (f"result.figure({keywords_text(unusual)})\n" if unusual else "result\n")

    def answer(self, message: dict[str, Any]) -> Any:
        if message["kind"] == "steps" and self._open_steps:
            return self._open_steps()
        with self.lock:
            if not self._result:
                return None
            if message["kind"] == "select":
                self._cells = min(_MOST_CELLS, max(_USUAL_CELLS, int(message["cells"])))
                self.selection = self.selection._replace(**message["changes"])
                return self._refresh(bool({"against", "of", "interior", "scale"} & set(message["changes"])))
            y, x, (height, width) = message["y"], message["x"], (1, *self.scene["shape"][2:])[-2:]
            if y >= height or x >= width:  # it is about a result that has since been replaced
                return None
            if message["kind"] == "inspect":
                return inspector.inspect(self._result, self._shown, y, x)
            values = inspector.values_at(self._result, self._shown, y, x)
            return {name: array.tobytes().hex() for name, array in values.items()}  # JSON has no NaN

    def caught_up(self) -> None:
        self.picture.changed()

    def _png(self) -> tuple[bytes, str] | None:
        with self.lock:
            result, selection, pending, scene = self._result, self._shown, self._pending, self.scene
        if result is None:
            return None
        from ..still import figure, sheet  # matplotlib would delay the first panels

        return sheet.png(figure.draw(result, selection, pending)), f"{scene['call']}\n{scene['summary']}"

    def _page(self) -> dict[str, Any] | None:
        return page.page_data(self._result, self._shown) if self._result else None


def show(result: Comparison) -> None:
    seek_quick_fixes(result)
    viewer = Viewer()
    viewer.present(result, {})
    Pictured([viewer], viewer.picture)._ipython_display_()
