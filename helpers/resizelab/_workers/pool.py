"""Worker processes, from the caller's side: starting, lending and ending them. It imports no torch."""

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
from typing import Any

from .._cancelling import checkpoint
from . import cache, server, wire

if not hasattr(os, "fork"):
    raise OSError("resizelab runs every resize in a forked process, which Windows lacks. Install it inside WSL.")

Kind = tuple[bool, str]  # a runner's WorkerKind: whether it compiles, and whose code it runs
QUICK: Kind = (False, "")

_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from resizelab._workers.server import main; main(int(sys.argv[1]))"
_DEFAULT_ENVIRONMENT = {
    # Idle OpenMP and BLAS threads must sleep: spinning, they take the cores from the other workers.
    "OMP_WAIT_POLICY": "PASSIVE",
    "KMP_BLOCKTIME": "0",
    "OPENBLAS_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # the usual check starts the driver, which no fork survives
}
_POLL = 0.1  # seconds between looks at a cancel
_LINGER = 30.0  # seconds that a spare worker is kept, for the next question about the same function or sweep
_MOST_SPARES = 4


class Died(Exception):
    """The worker ended in the middle of a job."""

    def __init__(self, status: str, message: str = "", printed: str = "") -> None:
        super().__init__(message)
        self.status, self.printed = status, printed


def _environment() -> dict[str, str]:
    return {**_DEFAULT_ENVIRONMENT, **os.environ, "TORCHINDUCTOR_CACHE_DIR": str(cache.folder())}


class Server:
    def __init__(self) -> None:
        self.requests, theirs = socket.socketpair()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the server)
        self.facts: dict[str, Any] = {}  # what its workers have said of their machine
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-X", "utf8", "-c", _BOOT, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=self.log,
                stderr=self.log,
                env=_environment(),
                pass_fds=[theirs.fileno()],
                process_group=0,  # out of reach of the notebook's interrupts
            )

    def close(self) -> None:
        self.requests.close()
        self.log.close()


class Worker:
    def __init__(self, kind: Kind) -> None:
        self.kind, self.busy, self.alive, self.idle_since = kind, False, True, time.monotonic()
        compiles, owner = kind
        self.server = running_server()
        self.channel, their_channel = socket.socketpair()
        self.lifeline, their_lifeline = socket.socketpair()
        self.log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (it lives as long as the worker)
        with their_channel, their_lifeline:
            descriptors = [their_channel.fileno(), self.log.fileno(), their_lifeline.fileno()]
            socket.send_fds(self.server.requests, [server.WITH_DYNAMO if owner else server.PLAIN], descriptors)
            wire.send(self.channel, (compiles, _environment()))

    def stream(
        self, job: Callable[..., Iterator[Any]], arguments: tuple[Any, ...], patience: float
    ) -> Generator[Any, None, None]:
        """What the job yields. Leaving early, for whatever reason, ends the worker and so the work."""
        tag = wire.Tag.ITEM
        try:
            os.ftruncate(self.log.fileno(), 0)
            wire.send(self.channel, (sys.path, _working_folder()))
            wire.send(self.channel, (job, arguments))
            while tag is wire.Tag.ITEM:
                self._wait(patience)
                tag, item = wire.receive(self.channel)
                if tag is wire.Tag.FAILED:
                    raise RuntimeError(f"A worker failed:\n{item}")
                if tag is not wire.Tag.DONE:
                    yield item
        except (EOFError, ConnectionError):
            raise self._cause_of_death() from None
        finally:
            if tag is not wire.Tag.DONE:
                self.kill()

    def _wait(self, patience: float) -> None:
        deadline, poll = time.monotonic() + patience, select.poll()
        poll.register(self.channel, select.POLLIN)
        poll.register(self.lifeline, select.POLLIN)
        while True:
            checkpoint()
            if ready := dict(poll.poll(1000 * _POLL)):
                if self.channel.fileno() in ready:
                    return
                raise EOFError
            if time.monotonic() > deadline:
                raise Died("timeout", printed=wire.read_log(self.log.fileno()))

    def has_ended(self) -> bool:
        poll = select.poll()
        poll.register(self.lifeline, select.POLLIN)
        return bool(poll.poll(0))

    def _exit_code(self) -> int | None:
        """None if the server is gone too."""
        with contextlib.suppress(OSError, ValueError):
            self.lifeline.settimeout(10)
            return int(self.lifeline.recv(16))
        return None

    def _cause_of_death(self) -> Died:
        code = self._exit_code()
        log = self.server.log if code is None and not self.server.log.closed else self.log
        printed = wire.read_log(log.fileno()).partition("Fatal Python error")[0]
        if code == -signal.SIGALRM:
            return Died("timeout", printed=printed)
        if code is None:
            message = "The process that starts the workers ended."
        elif code < 0:
            message = f"The worker process was killed by {signal.Signals(-code).name}."
        else:
            message = f"The worker process exited with code {code}."
        if code == -signal.SIGKILL:
            message += " Perhaps memory ran out."
        if printed.strip():
            message += f" Last output: {printed.strip().splitlines()[-1][:300]}"
        return Died("crashed", message, printed)

    def kill(self) -> None:
        self.alive = False
        self.lifeline.close()
        self.channel.close()
        self.log.close()


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # it was deleted
        return "/"


_server: Server | None = None
_workers: list[Worker] = []
_changed = threading.Condition()


def running_server() -> Server:
    """The server, started if need be. It does not wait for it."""
    global _server
    with _changed:
        if _server is None or _server.process.poll() is not None:
            _server = Server()
        return _server


def _of_kind(kind: Kind) -> list[Worker]:
    for worker in _workers:
        if worker.alive and not worker.busy and worker.has_ended():
            worker.kill()
    _workers[:] = [worker for worker in _workers if worker.alive]
    return [worker for worker in _workers if worker.kind == kind]


def _add(kind: Kind) -> Worker:
    _workers.append(Worker(kind))
    return _workers[-1]


def start(kind: Kind) -> None:
    """Have a worker of this kind on its way, without waiting for it."""
    with _changed:
        if not _of_kind(kind):
            _add(kind)


@contextlib.contextmanager
def borrow(kind: Kind, most: int, fresh: bool = False) -> Iterator[Worker]:
    """An idle worker, or a new one while there are fewer than `most`. A `fresh` one has never run anything."""
    with _changed:
        if fresh:
            _stop(lambda worker: worker.kind == kind)
            worker = _add(kind)
        else:
            while len(_of_kind(kind)) >= most and all(worker.busy for worker in _of_kind(kind)):
                checkpoint()
                _changed.wait(_POLL)
            worker = next((worker for worker in _of_kind(kind) if not worker.busy), None) or _add(kind)
        worker.busy = True
    try:
        yield worker
    finally:
        with _changed:
            worker.busy, worker.idle_since = False, time.monotonic()
            _changed.notify_all()
        _release_spares()


_reaper: threading.Timer | None = None


def _release_spares() -> None:
    """One quick worker and one compile worker stay warm. Any other goes once it has been idle for a while."""
    global _reaper
    with _changed:
        kept = [worker for kind in (QUICK, (True, "")) for worker in _of_kind(kind)[:1]]
        spares = sorted((w for w in _workers if not w.busy and w not in kept), key=lambda w: -w.idle_since)
        staying = [worker for worker in spares[:_MOST_SPARES] if time.monotonic() - worker.idle_since < _LINGER]
        _stop(lambda worker: worker in spares and worker not in staying)
        if staying and (_reaper is threading.current_thread() or not (_reaper and _reaper.is_alive())):
            _reaper = threading.Timer(_LINGER, _release_spares)
            _reaper.daemon = True
            _reaper.start()


def _stop(chosen: Callable[[Worker], bool]) -> None:
    with _changed:
        for worker in _workers:
            if not worker.busy and chosen(worker):
                worker.kill()


def stop() -> None:
    """End the idle workers, and the server too if none is busy."""
    global _server
    with _changed:
        _stop(lambda worker: True)
        if _server and not any(worker.busy for worker in _workers):
            _server.close()
            _server = None


def clear_cache() -> None:
    """Delete the compiled code that is kept between sessions."""
    _stop(lambda worker: worker.kind[0])
    cache.clear()


def keep_cache_within_cap() -> None:
    """Past its cap the cache is cleared whole, but never under a compile of ours."""
    if cache.is_past_its_cap():
        with _changed:
            if not any(worker.busy and worker.kind[0] for worker in _workers):
                clear_cache()


def _forget() -> None:
    """A forked child must not talk to its parent's workers, nor hold their lifelines open."""
    global _changed, _server, _reaper
    for worker in _workers:
        worker.kill()
    if _server:
        _server.close()
    _workers.clear()
    _changed, _server, _reaper = threading.Condition(), None, None


os.register_at_fork(after_in_child=_forget)
atexit.register(stop)
