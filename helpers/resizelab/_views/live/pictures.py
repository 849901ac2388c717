"""A picture that stands in for a live widget wherever there is no kernel.

Three outputs are displayed: a style sheet, the widget, and a PNG that follows it. The style sheet hides the PNG while
the widget is live, and hides the dead widget otherwise. In one output with the widget, the PNG would never show.
"""

import base64
import threading
from collections.abc import Callable
from typing import Any

from IPython.display import DisplayHandle, display

from ..still.page import PAGE_TYPE

LIVE = {"resizelab": "live"}  # the metadata of outputs that mean nothing without a kernel
_AFTER = ".jp-OutputArea-child:has(.rl-anchor)"
_STYLE = (
    f'<span class="rl-anchor"></span><style>{_AFTER}, {_AFTER} + .jp-OutputArea-child:not(:has(.rl-live)), '
    f"{_AFTER} + .jp-OutputArea-child:has(.rl-live) + .jp-OutputArea-child {{ display: none !important; }}</style>"
)
_QUIET = 0.8  # seconds without a change before drawing, so that drawing never delays the next view
_drawing = threading.Lock()
_batch: list["Picture"] | None = None


class Picture:
    """`draw` gives a PNG and its label, or None while there is nothing to show. `wait` blocks until it is final."""

    def __init__(
        self,
        draw: Callable[[], tuple[bytes, str] | None],
        wait: Callable[[], Any] = lambda: None,
        page: Callable[[], dict[str, Any] | None] = lambda: None,
    ) -> None:
        self._draw, self.wait, self._page = draw, wait, page
        self._handles: list[DisplayHandle] = []
        self._timer: threading.Timer | None = None

    def display(self, widget: Any) -> None:
        view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
        display({"text/html": _STYLE, "text/plain": ""}, raw=True, metadata=LIVE)
        display({"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}, raw=True, metadata=LIVE)
        self._handles.append(handle := DisplayHandle())
        bundle, metadata = self._bundle() or ({"text/plain": "This view had not finished. Run the cell."}, {})
        handle.display(bundle, raw=True, metadata=metadata)
        if _batch is not None and self not in _batch:
            _batch.append(self)

    def _bundle(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        with _drawing:
            drawn = self._draw()
        if drawn is None:
            return None
        bundle = {"image/png": base64.b64encode(drawn[0]).decode(), "text/plain": drawn[1]}
        return bundle, {"resizelab": "picture"}

    def hold(self) -> None:
        if self._timer:
            self._timer.cancel()

    def changed(self) -> None:
        self.hold()
        if self._handles and _batch is None:
            self._timer = threading.Timer(_QUIET, self.update)
            self._timer.daemon = True
            self._timer.start()

    def update(self, with_page: bool = False) -> None:
        self.hold()
        # The kernel may have begun to shut down while the picture was drawn.
        if self._handles and (drawn := self._bundle()) and threading.main_thread().is_alive():
            page = self._page() if with_page else None
            for handle in self._handles:
                handle.update(drawn[0] | ({PAGE_TYPE: page} if page else {}), raw=True, metadata=drawn[1])


def begin_batch() -> None:
    """For an unattended run: keep every picture until `finish_batch`."""
    global _batch
    _batch = []


def finish_batch(with_pages: bool) -> None:
    for picture in _batch or []:
        picture.wait()
        picture.update(with_pages)
