"""Messages between the notebook and a worker. Arrays travel beside the pickle, uncopied."""

import pickle
import socket
import struct
from typing import Any

import numpy as np

_INLINE = 1 << 16  # bytes; smaller buffers go inside the pickle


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
