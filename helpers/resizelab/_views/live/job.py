"""The one scheduler: all that a widget does in the background is a step of a job, and a newer job cancels it."""

import atexit
import contextlib
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any

from ..._cancelling import EXITING, Cancelled, cancelled_by, checkpoint

_THREAD_NAME = "resizelab job"
_POLL = 0.05  # seconds between looks for a cancel or an interrupt
_LAST_SECONDS = 5  # for a step to end when the interpreter does


class Job:
    """The work for one request. `failed` is told of an exception in a step, which in a thread would go unseen."""

    def __init__(self, failed: Callable[[Exception], None]) -> None:
        self.cancelled, self.cancelled_at = threading.Event(), math.inf
        self._failed, self._hurry = failed, threading.Event()
        self._steps: list[futures.Future[Any]] = []
        self._lanes: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def successor(self, at_once: bool = False) -> "Job":
        """Cancel this job, and give the one that takes its place."""
        self.cancel(at_once)
        job = Job(self._failed)
        job._lanes = self._lanes
        return job

    def cancel(self, at_once: bool = False) -> None:
        """Each step ends at its next checkpoint. Unless `at_once`, one that has a turn may use up its grace first."""
        self.cancelled_at = -math.inf if at_once else time.monotonic()
        self.cancelled.set()
        self._hurry.set()

    def submit(self, step: Callable[..., Any], *arguments: Any) -> futures.Future[Any]:
        """Start a step on a thread of its own. The result of one that is cancelled is None."""
        future: futures.Future[Any] = futures.Future()

        def work() -> None:
            try:
                future.set_result(step(*arguments))
            except Cancelled:
                future.set_result(None)
            except Exception as error:
                with contextlib.suppress(Cancelled):
                    self._failed(error)
                future.set_exception(error)

        self._steps.append(future)
        threading.Thread(target=cancelled_by(self.cancelled)(work), name=_THREAD_NAME, daemon=True).start()
        return future

    @contextlib.contextmanager
    def turn(self, lane: str, grace: float) -> Iterator[None]:
        """Wait until no earlier job is in this lane. In it, a cancel takes effect `grace` seconds late.

        To cancel a run is to end its worker, and a warm worker is worth a short wait.
        """
        while not self._lanes[lane].acquire(timeout=_POLL):
            checkpoint()
        try:
            checkpoint()
            with cancelled_by(_Overdue(self, grace)):
                yield
        finally:
            self._lanes[lane].release()

    def pause(self, seconds: float) -> None:
        """Leave the cores to a newer job for a while, unless somebody is waiting for this one."""
        self._hurry.wait(seconds)

    def finish(self) -> None:
        """Wait for every step, and raise what any of them raised."""
        self._hurry.set()
        while futures.wait(self._steps, _POLL).not_done:
            pass
        for step in [] if self.cancelled.is_set() else self._steps:
            step.result()


class _Overdue(threading.Event):
    """Set once a job has been cancelled for longer than `grace`."""

    def __init__(self, job: Job, grace: float) -> None:
        self._job, self._grace = job, grace

    def is_set(self) -> bool:
        return time.monotonic() > self._job.cancelled_at + self._grace


@atexit.register
def _end_all() -> None:
    """A thread that is inside torch when the interpreter ends can abort the process."""
    EXITING.set()
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join(_LAST_SECONDS)
