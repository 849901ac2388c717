"""A widget that works in the background, and that threads can update in every front end.

Colab shows no update that a thread sends. So while a widget is busy, its script asks now and then for what it missed.
"""

import threading
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from ..._cancelling import checkpoint
from .job import Job


def synced(default: Any) -> Any:
    """A trait that the widget's script can read."""
    return traitlets.Any(default).tag(sync=True)


class Polled(anywidget.AnyWidget):
    busy = synced(False)
    stale = synced(False)  # what it shows is of an earlier request
    message = synced("")  # a warning or an error
    version = synced(0)

    def __init__(self, lock: Any = None, **traits: Any) -> None:
        """Two widgets that change each other share a `lock`, as with one each they could wait for each other."""
        super().__init__(**traits)
        self.lock = lock or threading.RLock()
        self.job = Job()
        self.on_msg(self._receive)

    def update(self, **traits: Any) -> None:
        """In one message, so that words and pixels always belong together. A cancelled job changes nothing."""
        with self.lock, self.hold_sync():
            checkpoint()
            for name, value in traits.items():
                setattr(self, name, value)
            self.version += 1

    def start(self, work: Callable[[Job], None], message: str = "", at_once: bool = False) -> None:
        """Cancel the present job, and call `work` in a new one."""
        with self.lock:
            self.job = self.job.successor(at_once)
            self.update(busy=True, stale=True, message=message)
            self.job.submit(self._do, work, self.job)

    def _do(self, work: Callable[[Job], None], job: Job) -> None:
        try:
            work(job)
        except Exception as error:
            self.update(message=f"This could not be shown. {type(error).__name__}: {error}")
            raise
        finally:
            self.update(busy=False)

    def answer(self, message: Any) -> Any:
        """To a question of the script's own: a dict with its `kind`."""

    def caught_up(self) -> None:
        """Called when the script has missed the last update, and not from a thread."""

    def _receive(self, _: Any, message: Any, buffers: Any) -> None:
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
