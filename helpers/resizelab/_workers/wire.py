"""Messages between the notebook and a worker. Arrays travel beside the pickle, uncopied."""

import enum
import os
import pickle
import socket
import struct
from typing import Any

_INLINE = 1 << 16  # bytes; smaller buffers go inside the pickle
_LOG_ENDS = 10_000  # bytes kept from each end of a long log


class Tag(enum.Enum):
    """What a worker's message is."""

    ITEM = enum.auto()
    LAST_ITEM = enum.auto()  # the worker is unfit for more, and ends
    DONE = enum.auto()
    FAILED = enum.auto()


def read_log(descriptor: int) -> str:
    """What a worker has printed."""
    size = os.fstat(descriptor).st_size
    if size <= 2 * _LOG_ENDS:
        return os.pread(descriptor, size, 0).decode(errors="replace")
    head, tail = (os.pread(descriptor, _LOG_ENDS, at).decode(errors="replace") for at in (0, size - _LOG_ENDS))
    return f"{head}\n[{size - 2 * _LOG_ENDS:,} bytes left out]\n{tail}"


def send(channel: socket.socket, message: Any) -> None:
    buffers: list[memoryview] = []

    def inline(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes >= _INLINE:
            buffers.append(buffer.raw())
        return buffer.raw().nbytes < _INLINE

    body = pickle.dumps(message, protocol=5, buffer_callback=inline)
    sizes = [len(body), *map(len, buffers)]
    channel.sendall(struct.pack(f"<{len(sizes) + 1}Q", len(sizes), *sizes) + body)
    for buffer in buffers:
        channel.sendall(buffer)


def receive(channel: socket.socket) -> Any:
    import numpy as np  # not sooner: the server is started before any heavy import

    def read(size: int) -> memoryview:
        data = rest = np.empty(size, np.uint8).data
        while len(rest):
            if not (count := channel.recv_into(rest)):
                raise EOFError
            rest = rest[count:]
        return data

    (count,) = struct.unpack("<Q", read(8))
    body, *buffers = (read(size) for size in struct.unpack(f"<{count}Q", read(8 * count)))
    return pickle.loads(body, buffers=buffers)
