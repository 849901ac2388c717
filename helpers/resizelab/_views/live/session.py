"""Running one call in the background, so that its results fill in and a newer call replaces it."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from ..._case.case import Case
from ..._judge.comparison import Comparison
from ..._probes.comparing import make_judge
from ..._probes.fixes import seek_quick_fixes
from ..._runners.run import Run
from ..._runners.runner import Runner, Settings
from ..._workers import pool, schedule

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


def _lane_of(runner: Runner) -> str:
    return "compile" if runner.worker.compiles else "custom" if runner.worker.owner else "quick"


class Session:
    """One call's runs. `publish` is called with each fuller result, and `fail` with anything unforeseen."""

    def __init__(
        self,
        case: Case,
        settings: Settings,
        lanes: dict[str, Lane],
        publish: Callable[["Session", Comparison, dict[str, str]], None],
        fail: Callable[["Session", Exception], None],
    ) -> None:
        self.case, self.settings, self.done, self.replaced = case, settings, threading.Event(), False
        self.hurry = threading.Event()
        self._lanes, self._publish, self._fail = lanes, publish, fail
        self._judge, self._lock = make_judge(case, settings), threading.Lock()
        self._runs: dict[str, Run] = {}
        self._groups: dict[str, list[Runner]] = {}
        for runner in settings.runners.values():
            self._groups.setdefault(_lane_of(runner), []).append(runner)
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
            for run in schedule.run_all(self.case, names, self.settings.conditions, self._cancel[kind]):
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

    def _comparison(self) -> Comparison:
        environment = schedule.environment_of(self.case, self.settings.conditions)
        return Comparison(self._judge, self.settings, self._runs, environment)

    def _show(self) -> None:
        with self._lock:
            if self.replaced:
                return
            result = self._comparison()
            compiling = f"Compiling with {self.settings.compiler.backend}…"
            waiting = [name for name in self.settings.runners if name not in result]
            self._publish(
                self,
                result,
                {name: compiling if self.settings.runners[name].compiler else "Running…" for name in waiting},
            )
        if not waiting:
            self._submit("extras", self._extras)

    def _extras(self) -> None:
        """The warm times, and the changes of arguments that would mend a difference."""
        self.hurry.wait(_QUIET)
        for runner in self.settings.runners.values():
            if not self.replaced:
                cancel = self._cancel[_lane_of(runner)]
                self._runs |= {
                    run.name: run
                    for run in schedule.time_all(self.case, [runner], self._runs, self.settings.conditions, cancel)
                }
        result = self._comparison()
        if not self.replaced:
            seek_quick_fixes(result, self._cancel["quick"])
        self._publish(self, result, {})
        self.done.set()
