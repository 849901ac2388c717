"""Worker processes, from the caller's side: starting, lending and ending them. It imports no torch."""

import atexit
import contextlib
import itertools
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from multiprocessing.connection import wait
from typing import Any

from .._cancelling import checkpoint
from .._torch import DYNAMO
from . import cache, server, wire
from .wire import Died

if not hasattr(os, "fork"):
    raise OSError("resizelab runs every resize in a forked process, which Windows lacks. Install it inside WSL.")

import fcntl  # which Windows lacks too

# On macOS, a process that forks after importing torch can hang or crash. There each worker imports it for itself.
_PRELOADS = sys.platform != "darwin"
_BOOT = (
    "import sys; sys.path[:] = sys.argv[3:]; "
    "from resizelab._workers.server import main; main(int(sys.argv[1]), sys.argv[2])"
)
_DEFAULT_ENVIRONMENT = {
    # Idle OpenMP and BLAS threads must sleep: spinning, they take the cores from the other workers.
    "OMP_WAIT_POLICY": "PASSIVE",
    "KMP_BLOCKTIME": "0",
    "OPENBLAS_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # the usual check starts the driver, which no fork survives
}
_POLL = 0.1  # seconds between looks at a cancel
_LONG_WAIT = 10.0  # seconds after which the user is told what they are waiting for
_LINGER = 30.0  # seconds that a spare worker is kept, for the next question about the same function or sweep
_MOST_SPARES = 4
_BUFFER = 2**21  # bytes. A picture fits, so a worker starts its next run without waiting for the last to be read.

Kind = Any  # a `WorkerKind`, whose module imports torch


def _environment() -> dict[str, str]:
    return {**_DEFAULT_ENVIRONMENT, **os.environ, "TORCHINDUCTOR_CACHE_DIR": str(cache.folder())}


class Server:
    def __init__(self) -> None:
        self.requests, theirs = socket.socketpair()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the server)
        modules = f"cv2 {__package__}.worker" if _PRELOADS else ""
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-X", "utf8", "-c", _BOOT, str(theirs.fileno()), modules, *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=self.log,
                stderr=self.log,
                env=_environment(),
                pass_fds=[theirs.fileno()],
                process_group=0,  # out of reach of the notebook's interrupts
            )


def _polls(kind: Kind) -> Iterator[int]:
    """Yields once for each look at a worker, for ever. After a while, it shows what is being waited for.

    Only the main thread shows that. A widget waits on another thread, and has its own progress line.
    """
    start = time.monotonic()
    while time.monotonic() - start < _LONG_WAIT or threading.current_thread() is not threading.main_thread():
        yield 0
    from tqdm.auto import tqdm

    what = "your function" if kind.owner else "a worker"
    if kind.compiles:
        what = "torch.compile, which is slow the first time"
    # Off a terminal or a notebook, each update of a bar would be a further line in a log.
    bar = tqdm(itertools.count(), f"Waiting for {what}", leave=False, bar_format="{desc}: {elapsed}", disable=None)
    if bar.disable:
        print(f"Waiting for {what}.", file=sys.stderr)
    yield from bar


class Worker:
    def __init__(self, kind: Kind, module: str = "") -> None:
        """`module` holds its first job. The server imports it, so that each later worker starts with it."""
        self.kind = kind
        self.server = running_server()
        self.busy = False
        self.alive = True
        self.expiry = threading.Timer(_LINGER, _retire)  # it is only ever started for a spare
        self.owed = 0  # answers of the current job that are still to come
        self.channel, their_channel = socket.socketpair()
        for end in self.channel, their_channel:
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER)
        self.lifeline, their_lifeline = socket.socketpair()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the worker)
        fcntl.fcntl(self.log, fcntl.F_SETFL, os.O_APPEND)  # else a write after it is emptied would leave NUL bytes
        modules = f"{module} {DYNAMO if kind.owner else ''}" if _PRELOADS else ""
        with their_channel, their_lifeline:
            descriptors = [their_channel.fileno(), self.log.fileno(), their_lifeline.fileno()]
            socket.send_fds(self.server.requests, [modules.ljust(server.REQUEST_BYTES).encode()], descriptors)
            wire.send(self.channel, (kind.compiles, _environment()))

    def begin(self, job: Any, tasks: list[Any]) -> None:
        """Start `job(*task)` for each task."""
        self.owed = len(tasks)
        folder = "/"
        os.ftruncate(self.log.fileno(), 0)
        with contextlib.suppress(OSError):  # the folder was deleted
            folder = os.getcwd()
        with contextlib.suppress(ConnectionError):  # `answer` says why it died
            wire.send(self.channel, (sys.path, folder))
            wire.send(self.channel, (job, tasks))

    def answer(self, patience: float) -> Any:
        """The next task's answer, or a `Died`. `patience` is in seconds."""
        deadline = time.monotonic() + patience
        ready: list[Any] = []
        for _ in _polls(self.kind):
            checkpoint()
            ready = wait([self.channel, self.lifeline], _POLL)
            if ready or time.monotonic() > deadline:
                break
        is_reusable = False
        try:
            if self.channel not in ready:
                raise EOFError
            item, is_reusable = wire.receive(self.channel)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            item = self._cause_of_death(has_ended=bool(ready))
        self.owed -= 1
        if not is_reusable:
            self.kill()
        if isinstance(item, Exception):  # a fault of the kit's, as a job catches those of a runner
            raise item
        return item

    def _cause_of_death(self, has_ended: bool) -> Died:
        reported = self.lifeline.recv(16) if has_ended and wait([self.lifeline], 10) else b""
        code = int(reported or 0)
        log = wire.read_log(self.log.fileno())
        if not has_ended or code == -signal.SIGALRM:
            return Died("timeout", "", log)
        if not reported:
            log = wire.read_log(self.server.log.fileno())
            return Died("crashed", "The process that starts the workers ended.", log)
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
        hint = " Perhaps memory ran out." if code == -signal.SIGKILL else ""
        return Died("crashed", f"The worker process {how}.{hint}", log)

    def kill(self) -> None:
        self.alive = False
        self.owed = 0
        self.expiry.cancel()
        self.lifeline.close()
        self.channel.close()
        self.log.close()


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


def _idle() -> list[Worker]:
    return [worker for worker in _workers if not worker.busy]


def _of_kind(kind: Kind) -> list[Worker]:
    for worker in _idle():
        if not worker.alive or wait([worker.lifeline], 0):
            worker.kill()
            _workers.remove(worker)
    return [worker for worker in _workers if worker.kind == kind]


def start(kind: Kind) -> None:
    """Have a worker of this kind on its way, without waiting for it."""
    with _changed:
        if not _of_kind(kind):
            _workers.append(Worker(kind))


@contextlib.contextmanager
def borrow(kind: Kind, module: str, most: int, fresh: bool) -> Iterator[Worker]:
    """An idle worker, or a new one while there are fewer than `most`. A `fresh` one has never run anything.

    Leaving in the middle of a job, for whatever reason, ends the worker and so the work.
    """
    with _changed:
        if fresh:
            _retire(_of_kind(kind))
        for _ in _polls(kind):
            existing = _of_kind(kind)
            idle = [worker for worker in existing if not worker.busy]
            if idle or len(existing) < most:
                break
            checkpoint()
            _changed.wait(_POLL)
        if not idle:
            _workers.append(Worker(kind, module))
        worker = idle[0] if idle else _workers[-1]
        worker.busy = True
        worker.expiry.cancel()
    try:
        yield worker
    finally:
        _give_back(worker)


def _give_back(worker: Worker) -> None:
    """One quick worker and one compile worker stay warm. Any other is a spare, which goes after a while."""
    with _changed:
        _changed.notify_all()
        if worker.owed:
            worker.kill()
        if worker.alive and (worker.kind.owner or worker is not _of_kind(worker.kind)[0]):
            worker.expiry = threading.Timer(_LINGER, _retire, [[worker]])
            worker.expiry.daemon = True
            worker.expiry.start()
            spares = [other for other in _idle() if other.alive and other.expiry.is_alive()]
            _retire(spares[: 1 - _MOST_SPARES])  # the oldest, to make room for this one
        worker.busy = False


def _retire(workers: list[Worker]) -> None:
    """End those that are idle."""
    with _changed:
        for worker in workers:
            if not worker.busy:
                worker.kill()


def stop() -> None:
    """End the idle workers, and the server too if none is busy."""
    global _server
    with _changed:
        _retire(_workers)
        if _server and _idle() == _workers:
            _server.requests.close()
            _server.log.close()
            _server = None


def clear_cache() -> None:
    """Delete the compiled code that is kept between sessions."""
    _retire([worker for worker in _workers if worker.kind.compiles])
    cache.clear()


def keep_cache_within_cap() -> None:
    """Past its cap the cache is cleared whole, but never under a compile of ours."""
    if cache.is_past_its_cap():
        with _changed:
            if not any(worker.busy and worker.kind.compiles for worker in _workers):
                clear_cache()


def _forget() -> None:
    """A forked child must not talk to its parent's workers, nor hold their lifelines open."""
    global _changed
    _changed = threading.Condition()
    for worker in _workers:
        worker.busy = False
    stop()


os.register_at_fork(after_in_child=_forget)
atexit.register(stop)
