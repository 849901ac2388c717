"""What a live widget leaves in a saved notebook.

Four outputs are displayed. (In one output with the widget, the PNG would never show.)

1. A line that says why the widget is not live, with the style sheet that picks the reason.
2. The widget. While it is live, its script (picture.js) hides the other three.
3. A PNG that follows the widget, labelled with its call.
4. A note: any edit as text, and the view's settings as data, from which `resizelab render` repeats the view.

The script finds them by the marks on the first and the last.
"""

import base64
import threading
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as w
from IPython.display import display

from ..assets import Embedded, js_file
from ..still.view import View
from .polled import Polled, synced

WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"
VIEW_TYPE = "application/vnd.resizelab.view+json"
_UNFINISHED = "This view had not finished. Run the cell."
_QUIET = 0.8  # seconds without a change before drawing, so that drawing never delays the next view
# Jupyter takes the style sheet out of a notebook that it does not trust, which leaves the first reason. The others
# show late, as a widget takes a moment to load.
_NOT_LIVE = """<div class="rl-dead" data-mark="MARK"><b>This view is not live.</b> <em>It is a saved picture.</em>
<span>Run the cell again in Jupyter, which starts no widget in a notebook that it does not trust.</span></div>
<style>.rl-dead { animation: rl-late 3s step-end; } @keyframes rl-late { from { visibility: hidden; } }
.rl-dead span, .jp-OutputArea-child:has(.rl-dead) + :not(:has(.rl-root)) { display: none !important; }
.rl-dead::after { content: "Its kernel has ended, or its widget failed to load. Run the cell again."; }
.jp-OutputArea-child:has(+ * :is(.jp-RenderedText, .rl-root:not(.jupyter-widgets-disconnected))) .rl-dead::after {
  content: "A widget extension is missing or broken. Install jupyterlab_widgets and anywidget where JupyterLab itself \
is installed, and reload this page."; }
.rl-dead em { font-style: normal; } .rl-ended .rl-dead em { display: none; } .rl-ended .rl-form { opacity: 0.4; }
.rl-ended .rl-dead { animation: none; background: #fbdc9b; color: #533500; padding: 2px 6px; border-radius: 4px; }
.rl-ended .rl-dead::after { content: "Its kernel has ended. Run the cell again." !important; }</style>"""
_drawing = threading.Lock()


class Picture(Polled):
    """`draw` gives a PNG and its label, or None while there is nothing to show. `wait` blocks until it is final.

    `page` gives what a rendered page shows in the picture's place.
    """

    _esm = js_file(__file__, "../js/picture.js")
    _css = js_file(__file__, "../js/picture.css")
    mark = synced("")
    bundle = synced({})  # the data of the third output,
    note = synced({})  # and of the fourth
    _is_displayed = False

    def __init__(
        self,
        draw: Callable[[], tuple[bytes, str] | None],
        wait: Callable[[], Any] = lambda: None,
        page: Callable[[], View | Embedded | None] = lambda: None,
    ) -> None:
        super().__init__()
        self._draw = draw
        self.wait = wait
        self.page = page
        self._timer = threading.Timer(_QUIET, self.redraw)
        self.mark = self.model_id
        self.keep({})

    def display(self, widget: "Pictured") -> None:
        view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
        for kind, data in {"text/html": _NOT_LIVE.replace("MARK", self.mark), WIDGET_TYPE: view}.items():
            display({kind: data, "text/plain": ""}, raw=True, metadata={"resizelab": "live"})
        self._is_displayed = True
        self._show("picture", self._drawn(), update=False)
        self._show("note", self.note, update=False)

    def _show(self, kind: str, bundle: dict[str, Any], update: bool = True) -> None:
        if self._is_displayed:
            display(bundle, raw=True, metadata={"resizelab": kind}, display_id=self.mark + kind, update=update)

    def _drawn(self) -> dict[str, Any]:
        with _drawing:
            drawn = self._draw()
        if not drawn:
            return {"text/html": f"<p>{_UNFINISHED}</p>", "text/plain": _UNFINISHED}
        png, label = drawn
        return {"image/png": base64.b64encode(png).decode(), "text/plain": label}

    def keep(self, view: dict[str, Any], text: str = "", html: str = "") -> None:
        """Put a view in the note at once, as the user may save at any moment. `text` or `html` is to be read."""
        note = {"text/html": f'<div data-end="{self.mark}">{html}</div>', "text/plain": text, VIEW_TYPE: view}
        if note != self.note:
            self.note = note
            self._show("note", note)

    def hold(self) -> None:
        self._timer.cancel()

    def changed(self) -> None:
        self.hold()
        if self._is_displayed and Pictured.unattended is None:
            self.busy = True
            self._timer = threading.Timer(_QUIET, self.redraw)
            self._timer.daemon = True
            self._timer.start()

    def finish(self, more: dict[str, Any]) -> None:
        """In an unattended run: draw the last picture, with more data in its output."""
        self._show("picture", self._drawn() | more)

    def redraw(self) -> None:
        bundle = self._drawn()
        if threading.main_thread().is_alive():  # the kernel may have begun to shut down meanwhile
            self._show("picture", bundle)
            self.update(bundle=bundle, busy=False)

    def caught_up(self) -> None:
        if self.bundle:
            self._show("picture", self.bundle)
            self._show("note", self.note)


class Pictured(w.VBox):
    """Widgets that leave a picture behind."""

    unattended: list["Pictured"] | None = None  # in an unattended run: all that have been displayed

    def __init__(self, children: Sequence[Any], picture: Picture) -> None:
        self._picture = picture
        super().__init__([*children, picture])
        self.add_class("rl-root")

    def _ipython_display_(self, **_: Any) -> None:
        self._picture.display(self)
        if self.unattended is not None:
            self.unattended.append(self)

    def _restore(self, view: dict[str, Any]) -> None:
        """Return to a view that was given to `Picture.keep`."""
        raise ValueError("The cell now shows another kind of view.")
