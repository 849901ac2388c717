"""Clocks and memory meters for the benchmarks."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

import psutil


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def gigabytes(pid: int | None = None) -> float:
    """The memory of a process and all below it. Shared pages count once (PSS) where the system can tell."""
    root, total = psutil.Process(pid), 0
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            info = process.memory_full_info()
            total += getattr(info, "pss", info.rss)
    return total / 1e9


@contextlib.contextmanager
def peak_memory(pid: int | None = None) -> Iterator[list[float]]:
    """Samples of `gigabytes` while the block runs."""
    samples, stop = [gigabytes(pid)], threading.Event()

    def watch() -> None:
        while not stop.wait(0.02):
            samples.append(gigabytes(pid))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()


def row(work: str, figure: str) -> None:
    """A row of the table in docs/performance.md."""
    print(f"| {work} | {figure} |", flush=True)
