"""A worker's main loop. A job is a generator function, and each thing that it yields is sent back at once."""

import contextlib
import faulthandler
import gc
import importlib
import os
import socket
import sys
import traceback

from . import wire


def main(descriptor: int, kind: str) -> None:
    faulthandler.enable()
    gc.disable()  # a quarter of torch's import time is the collector's
    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)  # or a child would keep the channel open after a crash
    if kind == "compile":
        from .._torch.compiling import warm_up

        os.nice(15)  # the quick panels come first
        warm_up()
    else:
        for module in ("cv2", "resizelab._running.jobs"):
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
    gc.freeze()
    gc.enable()
    while True:
        try:
            sys.path[:], folder = wire.receive(channel)
        except EOFError:
            return
        try:
            with contextlib.suppress(OSError):
                os.chdir(folder)
            _serve(channel)
            wire.send(channel, ("done", None))
        except Exception:
            wire.send(channel, ("failed", traceback.format_exc()))


def _serve(channel: socket.socket) -> None:
    job, arguments = wire.receive(channel)
    for item in job(*arguments):
        wire.send(channel, ("item", item))
        del item  # a large output is not kept while the next is made
