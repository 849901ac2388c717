"""The one scheduler: all that a widget does in the background is part of a job, and a newer job cancels it."""

import atexit
import contextlib
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any

from ..._cancelling import EXITING, cancelled_by, checkpoint

_THREAD_NAME = "resizelab job"
POLL = 0.05  # seconds between looks for a cancel or an interrupt
_LAST_SECONDS = 5  # for a step to end when the interpreter does


class Job:
    """The work for one request."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.cancelled_at = math.inf
        self.hurried = threading.Event()  # somebody is waiting for it to end
        self._lanes: Any = defaultdict(threading.Lock)  # its successors share them
        self._steps: list[Future[Any]] = []

    def successor(self, at_once: bool) -> "Job":
        """Cancel this job, and give the one that takes its place."""
        self.cancel(at_once)
        job = Job()
        job._lanes = self._lanes
        return job

    def cancel(self, at_once: bool = True) -> None:
        """Each step ends at its next checkpoint. Unless `at_once`, one that has a turn may use up its grace first."""
        self.cancelled_at = -math.inf if at_once else time.monotonic()
        self.cancelled.set()
        self.hurried.set()

    def submit(self, step: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Start a step on a daemon thread. An executor's thread would keep the interpreter from ending."""
        future: Future[Any] = Future()

        @cancelled_by(self.cancelled)
        def work() -> None:
            try:
                future.set_result(step(*arguments))
            except Exception as error:
                future.set_exception(error)

        self._steps.append(future)
        threading.Thread(target=work, name=_THREAD_NAME, daemon=True).start()
        return future

    @contextlib.contextmanager
    def turn(self, lane: str, grace: float) -> Iterator[None]:
        """Wait until no earlier job is in this lane. In it, a cancel takes effect `grace` seconds late.

        Cancelling a run ends its worker. Starting a new worker takes longer than letting a short run finish.
        """
        while not self._lanes[lane].acquire(timeout=POLL):
            checkpoint()
        try:
            checkpoint()
            with cancelled_by(_Overdue(self, grace)):
                yield
        finally:
            self._lanes[lane].release()

    def finish(self) -> bool:
        """Wait for every step, and raise what any of them raised. False if the job was cancelled instead."""
        self.hurried.set()
        while wait(self._steps, POLL).not_done:
            pass
        if self.cancelled.is_set():
            return False
        for step in self._steps:
            step.result()
        return True


class _Overdue(threading.Event):
    """Set once a job has been cancelled for longer than `grace`."""

    def __init__(self, job: Job, grace: float) -> None:
        self._job = job
        self._grace = grace

    def is_set(self) -> bool:
        return time.monotonic() > self._job.cancelled_at + self._grace


@atexit.register
def _end_all() -> None:
    """A thread that is inside torch when the interpreter ends can abort the process."""
    EXITING.set()
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join(_LAST_SECONDS)
