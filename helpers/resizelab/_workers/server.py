"""The fork server. It imports torch once and never runs an op, so each worker starts clean, and in milliseconds.

A request names the modules to import before the fork. It carries three descriptors: the worker's channel, its log, and
a lifeline. When the caller closes the lifeline, or dies however abruptly, the server kills the worker and its
compilers. A thread in the worker could not: a hung kernel may hold the GIL. When the worker ends, its exit code goes
back down the lifeline.

`multiprocessing` has a fork server too, but it runs the caller's script again, and cannot be used from a Dask worker.
Forking the notebook itself can hang, and its child can run no backward on a machine with a GPU.
"""

import contextlib
import gc
import importlib
import os
import select
import signal
import socket
import traceback

REQUEST_BYTES = 512


def _preload(modules: str) -> None:
    """Import some modules, whose names are separated by spaces."""
    gc.disable()  # a quarter of torch's import time is the collector's
    for module in modules.split():
        with contextlib.suppress(ImportError):  # then the runner that needs it says so
            importlib.import_module(module)
    gc.freeze()
    gc.enable()


def _kill(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _become_worker(channel: int, log: int, inherited: list[socket.socket]) -> None:
    try:
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for connection in inherited:
            connection.close()
        os.dup2(log, 1)
        os.dup2(log, 2)
        from .worker import serve

        serve(socket.socket(fileno=channel))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def main(descriptor: int, modules: str) -> None:
    _preload(modules)
    requests = socket.socket(fileno=descriptor)
    child_ended, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    lifelines: dict[int, socket.socket] = {}
    while True:
        ready, _, _ = select.select([requests, child_ended, *lifelines.values()], [], [])
        for pid, lifeline in lifelines.items():
            if lifeline in ready:
                _kill(pid)
        if child_ended in ready:
            child_ended.recv(4096)
        _report_ended(lifelines, ready)
        if requests in ready:
            request, descriptors, _, _ = socket.recv_fds(requests, REQUEST_BYTES, 3)
            if not request:
                break
            _preload(request.decode())
            channel = descriptors[0]
            log = descriptors[1]
            lifeline = socket.socket(fileno=descriptors[2])
            pid = os.fork()
            if pid == 0:
                _become_worker(channel, log, [requests, child_ended, alarm, lifeline, *lifelines.values()])
            with contextlib.suppress(OSError):  # both sides set it, as either may come first
                os.setpgid(pid, pid)
            os.close(channel)
            os.close(log)
            lifelines[pid] = lifeline
    for pid in lifelines:
        _kill(pid)
    _report_ended(lifelines, list(lifelines.values()))
    os._exit(0)


def _report_ended(lifelines: dict[int, socket.socket], killed: list[socket.socket]) -> None:
    for pid, lifeline in list(lifelines.items()):
        ended, status = os.waitpid(pid, 0 if lifeline in killed else os.WNOHANG)
        if ended:
            _kill(pid)  # any compiler that it left behind
            with lifelines.pop(pid), contextlib.suppress(OSError):
                lifeline.sendall(str(os.waitstatus_to_exitcode(status)).encode())
