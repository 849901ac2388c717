"""Background work of which only the newest matters."""

import threading
from collections.abc import Callable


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
            threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while True:
            with self._lock:
                task, self._next = self._next, None
                if task is None:
                    self._running = False
                    return
            task()
