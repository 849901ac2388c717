"""The kernel's half of the zoomable panels."""

import threading
from collections.abc import Mapping
from typing import Any

import anywidget
import traitlets

from ..._judge.comparison import Comparison
from ..._probes.fixes import seek_quick_fixes
from ..assets import asset
from ..still import figure, page, pixels
from ..still.scene import Selection, describe, shape_of
from .pictures import Picture


class Viewer(anywidget.AnyWidget):
    _esm = asset("widget.js")
    _css = asset("viewer.css")
    scene = traitlets.Any({}).tag(sync=True)
    frame = traitlets.Any({}).tag(sync=True)
    stale = traitlets.Bool(False).tag(sync=True)

    def __init__(self, wait: Any = lambda: None) -> None:
        super().__init__()
        self.picture = Picture(self._png, wait, self._page)
        self.lock = threading.RLock()
        self._result: Comparison | None = None
        self._pending: Mapping[str, str] = {}
        self._extra: dict[str, str] = {}
        self._selection, self._side, self._version = Selection(), 140, 0
        self._shown = self._selection  # the selection as far as the result has it, while runs are still to come
        self.on_msg(self._answer)

    def present(self, result: Comparison, pending: Mapping[str, str] | None = None, **extra: str) -> None:
        with self.lock:
            shape = shape_of(result, self._selection.fitted(result).of)
            if self._result and shape != shape_of(self._result, self._shown.of):
                self._selection = self._selection._replace(box=None)
            self._result, self._pending, self._extra = result, pending or {}, extra
            self._refresh(True)

    def _refresh(self, rescene: bool, stale: bool = False) -> None:
        assert self._result
        self._shown, self._version = self._selection.fitted(self._result), self._version + 1
        scene = self.scene
        if rescene:
            scene = describe(self._result, self._shown, self._pending) | self._extra | {"version": self._version}
        window = pixels.window(self._result, self._shown, scene, 2 * self._side)
        if window:
            window["panels"] = {n: {key: a.tobytes() for key, a in p.items()} for n, p in window["panels"].items()}
        with self.hold_sync():  # one message, so that words and pixels always belong together
            self.scene, self.stale = scene, stale
            self.frame = {"version": self._version, "selection": self._shown._asdict(), "window": window}
        self.picture.changed()

    def _answer(self, _: Any, message: dict[str, Any], __: Any) -> None:
        answer: Any = None
        buffers: list[bytes] = []
        try:
            with self.lock:
                if not self._result:
                    return
                if message["kind"] == "select":
                    changes, self._side = message["changes"], min(400, max(100, int(message["side"])))
                    self._selection = self._selection._replace(**changes)
                    self._refresh(bool({"against", "of", "interior"} & set(changes)), self.stale)
                elif message["kind"] == "values":
                    values = pixels.values_at(self._result, self._shown, message["y"], message["x"])
                    answer, buffers = list(values), [array.tobytes() for array in values.values()]
                else:
                    answer = pixels.inspect(self._result, self._shown, message["y"], message["x"])
        except IndexError:  # the question was about a result of another size, which has since been replaced
            pass
        finally:
            self.send({"kind": message["kind"], "id": message["id"], "answer": answer}, buffers)

    def _png(self) -> tuple[bytes, str] | None:
        with self.lock:
            result, selection, pending, scene = self._result, self._shown, self._pending, self.scene
        if result is None:
            return None
        return figure.png(figure.draw(result, selection, pending)), f"{scene['call']}\n{scene['summary']}"

    def _page(self) -> dict[str, Any] | None:
        return page.page_data(self._result, self._shown) if self._result else None


def show(result: Comparison) -> None:
    seek_quick_fixes(result)
    viewer = Viewer()
    viewer.present(result)
    viewer.picture.display(viewer)
