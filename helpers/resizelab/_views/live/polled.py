"""A widget that threads can update in every front end.

Colab shows no update that a thread sends. So while a widget is busy, its script asks now and then for what it missed.
"""

from typing import Any

import anywidget
import traitlets


class Polled(anywidget.AnyWidget):
    busy = traitlets.Bool(False).tag(sync=True)
    version = traitlets.Int(0).tag(sync=True)

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.on_msg(self._receive)

    def update(self, **traits: Any) -> None:
        """In one message, so that words and pixels always belong together."""
        with self.hold_sync():
            for name, value in traits.items():
                setattr(self, name, value)
            self.version += 1

    def answer(self, message: dict[str, Any]) -> Any:
        """To a question of the script's own."""

    def caught_up(self) -> None:
        """Called when the script has missed the last update, and not from a thread."""

    def _receive(self, _: Any, message: dict[str, Any], __: Any) -> None:
        answer = None
        try:
            if message["kind"] != "poll":
                answer = self.answer(message)
            elif message["version"] != self.version or not self.busy:
                self.send_state([key for key in self.keys if not key.startswith("_") and key != "layout"])
                if not self.busy:
                    self.caught_up()
        finally:
            self.send({"kind": message["kind"], "id": message["id"], "answer": answer})
