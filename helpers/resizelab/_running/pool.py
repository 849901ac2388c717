"""Warm worker processes: starting, lending and ending them.

There are three kinds, so that a compile never delays the quick runners, and a user's function cannot disturb torch's.
"""

import atexit
import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

from . import cache, wire

_BOOT = (
    "import sys; sys.path[:] = sys.argv[3:]; "
    "from resizelab._running.worker import main; main(int(sys.argv[1]), sys.argv[2])"
)


class Cancelled(Exception):
    """The caller no longer wants the job."""


class Died(Exception):
    """The worker ended in the middle of a job."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class Worker:
    def __init__(self, kind: str, cache_folder: Path | None = None) -> None:
        self.kind, self.busy, self.alive = kind, False, True
        # Idle OpenMP and BLAS threads must sleep: spinning, they take the cores from the other workers.
        environment = {"OMP_WAIT_POLICY": "PASSIVE", "KMP_BLOCKTIME": "0", "OPENBLAS_NUM_THREADS": "1", **os.environ}
        if kind != "quick":
            environment["TORCHINDUCTOR_CACHE_DIR"] = str(cache_folder or cache.folder())
            environment.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        self.channel, theirs = socket.socketpair()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the worker)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, str(theirs.fileno()), kind, *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=self.log,
                stderr=self.log,
                env=environment,
                pass_fds=[theirs.fileno()],
                process_group=0,  # out of reach of the notebook's interrupts
            )
        # When this process dies, however abruptly, the pipe closes and the guard kills the worker and its compilers.
        # A thread in the worker could not: a hung kernel may hold the GIL.
        self.guard = subprocess.Popen(
            ["/bin/sh", "-c", "read line; kill -9 0"], stdin=subprocess.PIPE, process_group=self.process.pid
        )

    def stream(
        self, job: Callable[..., Iterator[Any]], arguments: tuple[Any, ...], patience: float, cancel: threading.Event
    ) -> Generator[Any, None, None]:
        """What the job yields. Leaving early, for whatever reason, ends the worker and so the work."""
        finished = False
        try:
            self.log.seek(0)
            self.log.truncate()
            wire.send(self.channel, (sys.path, _working_folder()))
            wire.send(self.channel, (job, arguments))
            while not finished:
                self._wait(patience, cancel)
                tag, item = wire.receive(self.channel)
                finished = tag != "item"
                if tag == "failed":
                    raise RuntimeError(f"A worker failed:\n{item}")
                if tag == "item":
                    yield item
        except (EOFError, ConnectionError):
            raise self._cause_of_death() from None
        finally:
            if not finished:
                self.kill()

    def _wait(self, patience: float, cancel: threading.Event) -> None:
        deadline, poll = time.monotonic() + patience, select.poll()
        poll.register(self.channel, select.POLLIN)
        while not cancel.is_set():
            if poll.poll(100):
                return
            if self.process.poll() is not None:
                raise EOFError
            if time.monotonic() > deadline:
                raise Died("timeout", "")
        raise Cancelled

    def _cause_of_death(self) -> Died:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        code = self.process.returncode or 0
        if code == -signal.SIGALRM:
            return Died("timeout", "")
        self.log.seek(0)
        lines = self.log.read().decode(errors="replace").partition("Fatal Python error")[0].strip().splitlines()
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
        hint = " Perhaps memory ran out." if code == -signal.SIGKILL else ""
        return Died(
            "crashed", f"The worker process {how}.{hint}" + (f" Last output: {lines[-1][:300]}" if lines else "")
        )

    def kill(self) -> None:
        if self.alive:
            self.alive = False
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.guard.communicate()
            self.channel.close()
            self.log.close()


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # it was deleted
        return "/"


_workers: list[Worker] = []
_changed = threading.Condition()


def _of_kind(kind: str) -> list[Worker]:
    for worker in _workers:
        if not worker.busy and worker.process.poll() is not None:
            worker.kill()
    _workers[:] = [worker for worker in _workers if worker.alive]
    return [worker for worker in _workers if worker.kind == kind]


def start(kind: str) -> None:
    """Have a worker of this kind on its way, without waiting for it."""
    with _changed:
        if not _of_kind(kind):
            _workers.append(Worker(kind))


@contextlib.contextmanager
def borrow(kind: str, most: int, cancel: threading.Event) -> Iterator[Worker]:
    """An idle worker, or a new one while there are fewer than `most`."""
    with _changed:
        while not (idle := [worker for worker in _of_kind(kind) if not worker.busy]):
            if cancel.is_set():
                raise Cancelled
            if len(_of_kind(kind)) < most:
                _workers.append(Worker(kind))
            else:
                _changed.wait(0.1)
        worker = idle[0]
        worker.busy = True
    try:
        yield worker
    finally:
        with _changed:
            worker.busy = False
            _changed.notify_all()


def stop(kind: str | None = None) -> None:
    """End the idle workers of one kind, or of all kinds."""
    with _changed:
        for worker in _workers:
            if not worker.busy and kind in (None, worker.kind):
                worker.kill()


def clear_cache() -> None:
    """Delete the compiled code that is kept between sessions."""
    stop("compile")
    cache.clear()


def _forget() -> None:
    """A forked child must not talk to its parent's workers, nor keep their guards waiting."""
    global _changed
    for worker in _workers:
        worker.channel.close()
        if worker.guard.stdin:
            worker.guard.stdin.close()
    _workers.clear()
    _changed = threading.Condition()


os.register_at_fork(after_in_child=_forget)
atexit.register(stop)
