"""A worker's main loop. A job is a generator function that yields one item for each task, sent back at once."""

import contextlib
import faulthandler
import os
import signal
import socket
import sys
import traceback

from .._torch import compiling
from . import jobs, wire


def serve(channel: socket.socket) -> None:
    """Each message is an item, and whether this process can take more work. It returns once it cannot."""
    # On a crash or at the time limit, the stack goes to the log before the process ends. Neither needs the GIL.
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGALRM, all_threads=False, chain=True)
    channel.set_inheritable(False)
    compiles, environment = wire.receive(channel)
    os.environ.clear()
    os.environ.update(environment)
    if compiles:
        compiling.warm_up()
    try:
        while True:
            sys.path[:], folder = wire.receive(channel)
            with contextlib.suppress(OSError):
                os.chdir(folder)
            _do_job(channel)
    except Exception:
        wire.send(channel, (RuntimeError(f"A worker failed:\n{traceback.format_exc()}"), False))


def _do_job(channel: socket.socket) -> None:
    job, arguments = wire.receive(channel)
    for item in job(*arguments):
        wire.send(channel, (item, not jobs.spoiled.is_set()))
        del item  # a large output is not kept while the next is made
