"""A worker's main loop. It calls a job with each task's arguments, and sends each answer back at once."""

import contextlib
import faulthandler
import os
import signal
import socket
import sys
import traceback

import torch

from .._torch import compiling
from . import errors, jobs, wire


def serve(channel: socket.socket) -> None:
    """Each message is an answer, and whether this process can take more work. It returns once it cannot."""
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
            job, tasks = wire.receive(channel)
            while tasks:  # popped, so that no large input outlives its task
                wire.send(channel, (job(*tasks.pop(0)), not jobs.spoiled.is_set()))
            if torch.cuda.is_initialized():  # an idle worker must not hold memory that the others need
                torch.cuda.empty_cache()
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:  # the input did not fit on its device
        wire.send(channel, (wire.Died(*errors.classify(error)), False))
    except Exception:
        wire.send(channel, (RuntimeError(f"A worker failed:\n{traceback.format_exc()}"), False))
