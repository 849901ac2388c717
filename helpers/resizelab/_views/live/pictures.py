"""A picture that stands in for a live widget wherever there is no kernel.

Three outputs are displayed: a style sheet, the widget, and a PNG that follows it. In one output with the widget, the
PNG would never show. The live widget hides the PNG by a mark in its bytes, and the style sheet hides a dead widget.
"""

import base64
import io
import struct
import threading
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as w
import traitlets
from IPython.display import DisplayHandle, display
from PIL import Image, ImageDraw

from ..assets import asset
from ..still.page import PAGE_TYPE
from .polled import Polled

LIVE = {"resizelab": "live"}  # the metadata of outputs that mean nothing without a kernel
_AFTER = ".jp-OutputArea-child:has(.rl-anchor)"
_STYLE = (
    f'<span class="rl-anchor"></span><style>{_AFTER}, {_AFTER} + .jp-OutputArea-child:not(:has(.rl-root)) '
    "{ display: none !important; }</style>"
)
_UNFINISHED = "This view had not finished. Run the cell."
_QUIET = 0.8  # seconds without a change before drawing, so that drawing never delays the next view
_HEADER = 33  # bytes of a PNG. As that is a multiple of three, what follows always has the same base64.
_drawing = threading.Lock()
_batch: list["Picture"] | None = None


class Picture(Polled):
    """`draw` gives a PNG and its label, or None while there is nothing to show. `wait` blocks until it is final."""

    _esm = asset("picture.js")
    mark = traitlets.Unicode().tag(sync=True)
    bundle = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        draw: Callable[[], tuple[bytes, str] | None],
        wait: Callable[[], Any] = lambda: None,
        page: Callable[[], dict[str, Any] | None] = lambda: None,
    ) -> None:
        super().__init__(layout={"height": "0", "margin": "0"})
        self._draw, self.wait, self._page = draw, wait, page
        self._handles: list[DisplayHandle] = []
        self._timer: threading.Timer | None = None
        body = b"tEXtview\0" + self.model_id[:16].encode()
        self._chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
        self.mark = base64.b64encode(self._chunk[:30]).decode()

    def display(self, widget: Any) -> None:
        view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
        display({"text/html": _STYLE, "text/plain": ""}, raw=True, metadata=LIVE)
        display({"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}, raw=True, metadata=LIVE)
        self._handles.append(handle := DisplayHandle())
        handle.display(self._drawn(), raw=True, metadata={"resizelab": "picture"})
        if _batch is not None and self not in _batch:
            _batch.append(self)

    def _drawn(self) -> dict[str, Any]:
        with _drawing:
            png, label = self._draw() or (_placeholder(), _UNFINISHED)
        if _batch is None:  # else a notebook would change each time that it is run
            png = png[:_HEADER] + self._chunk + png[_HEADER:]
        return {"image/png": base64.b64encode(png).decode(), "text/plain": label}

    def hold(self) -> None:
        if self._timer:
            self._timer.cancel()

    def changed(self) -> None:
        self.hold()
        if self._handles and _batch is None:
            self.busy = True
            self._timer = threading.Timer(_QUIET, self.redraw)
            self._timer.daemon = True
            self._timer.start()

    def redraw(self, with_page: bool = False) -> None:
        bundle, page = self._drawn(), self._page() if with_page else None
        if threading.main_thread().is_alive():  # the kernel may have begun to shut down meanwhile
            self._show(bundle | ({PAGE_TYPE: page} if page else {}))
            self.update(bundle=bundle if _batch is None else {}, busy=False)

    def caught_up(self) -> None:
        if self.bundle:
            self._show(self.bundle)

    def _show(self, bundle: dict[str, Any]) -> None:
        for handle in self._handles:
            handle.update(bundle, raw=True, metadata={"resizelab": "picture"})


def _placeholder() -> bytes:
    image, file = Image.new("L", (330, 26), "white"), io.BytesIO()
    ImageDraw.Draw(image).text((6, 4), _UNFINISHED, font_size=15)
    image.save(file, "PNG")
    return file.getvalue()


class Pictured(w.VBox):
    """Widgets that leave a picture behind."""

    def __init__(self, children: Sequence[Any], picture: Picture) -> None:
        self._picture = picture
        super().__init__([*children, picture])
        self.add_class("rl-root")

    def _ipython_display_(self, **_: Any) -> None:
        self._picture.display(self)


def begin_batch() -> None:
    """For an unattended run: keep every picture until `finish_batch`."""
    global _batch
    _batch = []


def finish_batch(with_pages: bool) -> None:
    for picture in _batch or []:
        picture.wait()
        picture.redraw(with_pages)
