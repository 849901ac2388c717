"""What passes between the notebook and a worker: pickles on a socket, and a log of what the worker prints.

`multiprocessing.connection` would copy each array twice more. A pickle of protocol 5 streams it from where it lies.
"""

import os
import pickle
import socket
from typing import Any, NamedTuple

_LOG_ENDS = 10_000  # bytes kept from each end of a long log


class Died(NamedTuple):
    """In place of a task's answer: the worker ended before it answered."""

    status: str
    message: str
    log: str = ""  # what it printed, then its last stack


def send(channel: socket.socket, message: Any) -> None:
    with channel.makefile("wb") as file:
        pickle.dump(message, file, protocol=5)


def receive(channel: socket.socket) -> Any:
    with channel.makefile("rb", buffering=1) as file:  # a larger buffer would swallow the start of the next message
        return pickle.load(file)


def read_log(descriptor: int) -> str:
    """What a worker has printed."""
    size = os.fstat(descriptor).st_size
    log = os.pread(descriptor, min(size, 2 * _LOG_ENDS), 0)
    if size > len(log):
        omission = f"\n[{size - len(log):,} bytes left out]\n".encode()
        log = log[:_LOG_ENDS] + omission + os.pread(descriptor, _LOG_ENDS, size - _LOG_ENDS)
    return log.decode(errors="replace")
