"""Running one call in the background, so that its results fill in and a newer call replaces it."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from .._analysis.findings import Judge
from .._case import Case
from .._result import Result
from .._run import Run, Settings
from .._running import pool, schedule

_GRACE = {"quick": 3.0, "custom": 3.0, "compile": 60.0}  # seconds for a replaced run to end, before its worker does
_QUIET = 0.5  # seconds without a change before the extras, which would delay the next view


class _Deadline(threading.Event):
    """An event that sets itself at a given time."""

    at = math.inf

    def is_set(self) -> bool:
        return time.monotonic() >= self.at


class Lane:
    """Does one thing at a time. Of the things that wait, only the newest is done."""

    def __init__(self) -> None:
        self._lock, self._running = threading.Lock(), False
        self._next: Callable[[], None] | None = None

    def submit(self, task: Callable[[], None], outdated: Callable[[], bool] = lambda: False) -> None:
        with self._lock:
            if outdated():  # asked under the lock, so that it can never take a newer task's place
                return
            self._next, start, self._running = task, not self._running, True
        if start:
            threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while True:
            with self._lock:
                task, self._next = self._next, None
                if task is None:
                    self._running = False
                    return
            task()


class Session:
    """One call's runs. `publish` is called with each fuller result, and `fail` with anything unforeseen."""

    def __init__(
        self,
        case: Case,
        settings: Settings,
        lanes: dict[str, Lane],
        publish: Callable[["Session", Result, dict[str, str]], None],
        fail: Callable[["Session", Exception], None],
    ) -> None:
        self.case, self.settings, self.done, self.replaced = case, settings, threading.Event(), False
        self.hurry = threading.Event()
        self._lanes, self._publish, self._fail = lanes, publish, fail
        self._judge, self._lock = Judge(case), threading.Lock()
        self._runs: dict[str, Run] = {}
        self._groups = schedule.by_kind(settings.names, settings)
        self._cancel = {kind: _Deadline() for kind in _GRACE}

    def start(self) -> None:
        self._submit("quick", self._first)

    def replace(self, at_once: bool = False) -> None:
        self.replaced = True
        self.hurry.set()
        for kind, deadline in self._cancel.items():
            deadline.at = time.monotonic() + (0 if at_once else _GRACE[kind])

    def _submit(self, lane: str, step: Callable[[], None]) -> None:
        def task() -> None:
            try:
                if not self.replaced:
                    step()
            except pool.Cancelled:
                pass
            except Exception as error:  # in a thread it would go unseen
                self._fail(self, error)
                self.done.set()

        self._lanes[lane].submit(task, lambda: self.replaced)

    def _run(self, kind: str) -> None:
        # The libraries go first, since naming their conventions is the slowest part of judging.
        names = self._groups.get(kind, [])[::-1]
        with ThreadPoolExecutor(1) as grader:
            graded: list[Future[Any]] = [grader.submit(lambda: self._judge.problem().bound)]
            for run in schedule.run_all(self.case, names, self.settings, self._cancel[kind]):
                graded.append(grader.submit(lambda r: self.replaced or self._judge.grade(r, "output"), run))
                self._runs[run.name] = run
        for future in graded:
            future.result()

    def _first(self) -> None:
        self._run("quick")
        self._show()
        for kind in ("custom", "compile"):
            if kind in self._groups:
                self._submit(kind, partial(self._later, kind))

    def _later(self, kind: str) -> None:
        self._run(kind)
        self._show()

    def _show(self) -> None:
        with self._lock:
            if self.replaced:
                return
            result = Result(self.case, self.settings, dict(self._runs), self._judge)
            compiling = f"Compiling with {self.settings.backend}…"
            waiting = [name for name in self.settings.names if name not in result]
            self._publish(self, result, {name: compiling if name == "compiled" else "Running…" for name in waiting})
        if not waiting:
            self._submit("extras", self._extras)

    def _extras(self) -> None:
        """The warm times, and the changes of arguments that would mend a difference."""
        self.hurry.wait(_QUIET)
        for name, run in list(self._runs.items()):
            if not self.replaced:
                cancel = self._cancel[schedule.kind_of(name, self.settings)]
                self._runs |= {run.name: run for run in schedule.time_all(self.case, [run], self.settings, cancel)}
        result = Result(self.case, self.settings, self._runs, self._judge)
        result._find_quick_fixes(self._cancel["quick"], lambda: not self.replaced)
        self._publish(self, result, {})
        self.done.set()
