"""Abandoning work that nobody waits for any more. Long work calls `checkpoint`, so no argument has to carry this."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar

EXITING = threading.Event()  # set when the interpreter ends, which cancels all work
_cancel = ContextVar("cancel", default=EXITING)


class Cancelled(Exception):
    """The caller no longer wants the work."""


@contextlib.contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """Inside this block, and on this thread, `checkpoint` raises once the event is set."""
    token = _cancel.set(event)
    try:
        yield
    finally:
        _cancel.reset(token)


def checkpoint() -> None:
    if _cancel.get().is_set() or EXITING.is_set():
        raise Cancelled
