"""Background work of which only the newest matters."""

import atexit
import threading
from collections.abc import Callable

from ..._cancelling import EXITING

_NAME = "resizelab lane"
_LAST_SECONDS = 5


class Lane:
    """Does one thing at a time. Of the things that wait, only the newest is done."""

    def __init__(self) -> None:
        self._lock, self._running = threading.Lock(), False
        self._next: Callable[[], None] | None = None

    def submit(self, task: Callable[[], None], outdated: Callable[[], bool] = lambda: False) -> None:
        with self._lock:
            if outdated():  # asked under the lock, so that it can never take a newer task's place
                return
            self._next, start, self._running = task, not self._running, True
        if start:
            threading.Thread(target=self._work, name=_NAME, daemon=True).start()

    def _work(self) -> None:
        while True:
            with self._lock:
                task, self._next = self._next, None
                if task is None or EXITING.is_set():
                    self._running = False
                    return
            task()


@atexit.register
def _end_all() -> None:
    """A thread that is inside torch when the interpreter ends can abort the process."""
    EXITING.set()
    for thread in threading.enumerate():
        if thread.name == _NAME:
            thread.join(_LAST_SECONDS)
