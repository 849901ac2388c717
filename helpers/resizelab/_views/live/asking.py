"""The explorer's questions that take further runs: their buttons, progress and answer."""

import base64
import time
from collections.abc import Callable
from typing import Any

from ..._judge.comparison import Comparison
from ..assets import js_file
from .buttons import Answer, Progress, Question
from .polled import Polled, synced

_PROGRESS_INTERVAL = 0.2  # seconds: Jupyter drops messages that come in a burst
_IMAGE = '<img alt="measured weights" style="max-width:100%" src="data:image/png;base64,{}">'


def _measured(result: Comparison, progress: Progress) -> Answer:
    from ..still import filters, sheet

    figures = (filters.measured(result, None, axis, progress) for axis in range(2, result.case.input.ndim))
    return Answer("".join(_IMAGE.format(base64.b64encode(sheet.png(figure)).decode()) for figure in figures))


MEASURED_WEIGHTS = Question("Measured weights", "Which weights does each one really apply?", _measured)


class Asking(Polled):
    """Buttons, and the progress and answer of one question at a time. `pressed` is called with a button's title."""

    _esm = js_file(__file__, "../js/asking.js")
    heading = synced("")
    titles = synced({})  # of the buttons, each with its tip
    copies = synced("")  # the title of the button that copies `text`
    progress = synced("")
    html = synced("")
    text = synced("")

    def __init__(self, pressed: Callable[[str], None], **traits: Any) -> None:
        super().__init__(**traits)
        self._pressed = pressed

    def answer(self, message: Any) -> None:
        self.clear()
        if message["title"]:  # else it is Cancel
            self._pressed(message["title"])

    def clear(self) -> None:
        """Any work in progress ends."""
        with self.lock:
            self.job.cancel()
            if self.busy or self.html or self.message:
                self.update(busy=False, html="", text="", message="")

    def ask(self, title: str, question: Callable[[Progress], Answer]) -> None:
        told = 0.0

        def tell(words: str) -> None:
            nonlocal told
            if time.monotonic() > told + _PROGRESS_INTERVAL:
                told = time.monotonic()
                self.update(progress=f"{title}: {words}")

        self.progress = f"{title}…"
        self.start(lambda job: self.update(**question(tell)._asdict()))
