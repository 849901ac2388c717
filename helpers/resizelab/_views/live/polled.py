"""A widget that threads can update in every front end.

Colab shows no update that a thread sends. So while a widget is busy, its script asks now and then for what it missed.
"""

import threading
from typing import Any

import anywidget
import traitlets

from ..._cancelling import checkpoint


class Polled(anywidget.AnyWidget):
    busy = traitlets.Bool(False).tag(sync=True)
    version = traitlets.Int(0).tag(sync=True)

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.lock = threading.RLock()
        self.on_msg(self._receive)

    def update(self, **traits: Any) -> None:
        """In one message, so that words and pixels always belong together. A cancelled job changes nothing."""
        with self.lock, self.hold_sync():
            checkpoint()
            for name, value in traits.items():
                setattr(self, name, value)
            self.version += 1

    def answer(self, message: dict[str, Any]) -> Any:
        """To a question of the script's own."""

    def caught_up(self) -> None:
        """Called when the script has missed the last update, and not from a thread."""

    def _receive(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        answer = None
        try:
            if message["kind"] != "poll":
                answer = self.answer(message | {"buffers": buffers})
            elif message["version"] != self.version or not self.busy:
                self.send_state([key for key in self.keys if not key.startswith("_") and key != "layout"])
                if not self.busy:
                    self.caught_up()
        finally:
            self.send({"kind": message["kind"], "id": message["id"], "answer": answer})
