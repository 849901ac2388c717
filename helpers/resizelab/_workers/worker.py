"""A worker's main loop. A job is a generator function, and each thing that it yields is sent back at once."""

import contextlib
import faulthandler
import os
import socket
import sys
import traceback

from .._torch import compiling
from . import jobs, wire

_COMPILE_NICENESS = 15  # the quick panels come first


def serve(channel: socket.socket) -> None:
    faulthandler.enable()
    channel.set_inheritable(False)
    compiles, environment = wire.receive(channel)
    os.environ.clear()
    os.environ.update(environment)
    if compiles:
        os.nice(_COMPILE_NICENESS)
        compiling.warm_up()
    while True:
        try:
            sys.path[:], folder = wire.receive(channel)
        except EOFError:
            return
        with contextlib.suppress(OSError):
            os.chdir(folder)
        try:
            _do_job(channel)
        except Exception:
            wire.send(channel, (wire.Tag.FAILED, traceback.format_exc()))


def _do_job(channel: socket.socket) -> None:
    job, arguments = wire.receive(channel)
    for item in job(*arguments):
        wire.send(channel, (wire.Tag.LAST_ITEM if jobs.spoiled.is_set() else wire.Tag.ITEM, item))
        if jobs.spoiled.is_set():
            os._exit(0)
        del item  # a large output is not kept while the next is made
    wire.send(channel, (wire.Tag.DONE, None))
