"""Running one call in the background, so that its results fill in and a newer call replaces it."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from ..._cancelling import EXITING, Cancelled, cancelled_by
from ..._case.case import Case, sides
from ..._judge.comparison import Comparison
from ..._math.problem import Check
from ..._probes.comparing import make_judge
from ..._probes.fixes import seek_quick_fixes
from ..._runners.run import Run
from ..._runners.runner import Runner, Settings
from ..._workers import schedule
from .lane import Lane

LANES = ("quick", "custom", "compile", "causes", "extras")
_GRACE = {"quick": 3.0, "custom": 3.0, "compile": 60.0}  # seconds for a replaced run to end, before its worker does
_PAINTING = 0.1  # seconds left to the server and the browser, before the search for causes takes a core
_QUIET = 0.5  # seconds without a change before the extras, which would delay the next view


class _Deadline(threading.Event):
    """An event that sets itself at a given time."""

    at = math.inf

    def is_set(self) -> bool:
        return time.monotonic() >= self.at


def _lane_of(runner: Runner) -> str:
    return "compile" if runner.worker.compiles else "custom" if runner.worker.owner else "quick"


class Session:
    """One call's runs. `publish` is called with each fuller result, and `fail` with anything unforeseen."""

    def __init__(
        self,
        case: Case,
        settings: Settings,
        lanes: dict[str, Lane],
        publish: Callable[["Session", Comparison, dict[str, str], bool], None],
        fail: Callable[["Session", Exception], None],
    ) -> None:
        self.case, self.settings, self.done, self.replaced = case, settings, threading.Event(), False
        self.hurry, self._replaced = threading.Event(), threading.Event()
        self._lanes, self._publish, self._fail = lanes, publish, fail
        self._judge, self._lock = make_judge(case, settings), threading.Lock()
        self._runs: dict[str, Run] = {}
        self._unexplained: set[str] = set()  # the runs whose cause is still to be sought
        self._groups: dict[str, list[Runner]] = {}
        for runner in settings.runners.values():
            self._groups.setdefault(_lane_of(runner), []).append(runner)
        self._cancel = {kind: _Deadline() for kind in _GRACE}

    def start(self) -> None:
        self._submit("quick", self._first)

    def replace(self, at_once: bool = False) -> None:
        self.replaced = True
        self._replaced.set()
        self.hurry.set()
        for kind, deadline in self._cancel.items():
            deadline.at = time.monotonic() + (0 if at_once else _GRACE[kind])

    def _submit(self, lane: str, step: Callable[[], None]) -> None:
        def task() -> None:
            try:
                if not self.replaced:
                    with cancelled_by(self._cancel.get(lane, self._cancel["quick"])):
                        step()
            except Cancelled:
                pass
            except Exception as error:  # in a thread it would go unseen
                self._fail(self, error)
                self.done.set()

        self._lanes[lane].submit(task, lambda: self.replaced)

    def _run(self, kind: str) -> list[str]:
        """Run and show one lane's runners, and give the names of those that need a cause."""
        runs: list[Run] = []
        with ThreadPoolExecutor(1) as grader:
            bound = grader.submit(lambda: self._judge.problem().bound)
            looks: list[Future[Any]] = []
            for run in schedule.run_all(self.case, self._groups.get(kind, []), self.settings.conditions):
                looks.append(grader.submit(self._needs_a_cause, run))
                runs.append(run)
        bound.result()
        unexplained = [run.name for run, look in zip(runs, looks, strict=True) if look.result()]
        with self._lock:
            self._runs |= {run.name: run for run in runs}
            self._unexplained.update(unexplained)
            self._show()
        return unexplained

    def _needs_a_cause(self, run: Run) -> bool:
        if self.replaced:
            return False
        self._judge.gap(run, self._judge.reference(), "output")
        return any(isinstance(self._judge.first_look(run, of), Check) for of in sides(self.case))

    def _stop_if_replaced(self) -> None:
        if self.replaced or EXITING.is_set():
            raise Cancelled

    def _explain(self, names: list[str]) -> None:
        for name in names:
            self.hurry.wait(_PAINTING)
            self._stop_if_replaced()
            for of in sides(self.case):
                with cancelled_by(self._replaced):
                    self._judge.grade(self._runs[name], of)
            with self._lock:
                self._unexplained.remove(name)
                self._show()

    def _first(self) -> None:
        self._submit("causes", partial(self._explain, self._run("quick")))
        for kind in ("custom", "compile"):
            if kind in self._groups:
                self._submit(kind, partial(self._later, kind))

    def _later(self, kind: str) -> None:
        self._explain(self._run(kind))

    def _comparison(self) -> Comparison:
        environment = schedule.environment_of(self.case, self.settings.conditions)
        return Comparison(self._judge, self.settings, self._runs, environment)

    def _show(self) -> None:
        if self.replaced:
            return
        pending = dict.fromkeys(self._unexplained, "cause pending…")
        for name, runner in self.settings.runners.items():
            if name not in self._runs:
                pending[name] = f"Compiling with {runner.compiler.backend}…" if runner.compiler else "Running…"
        self._publish(self, self._comparison(), pending, False)
        if not pending:
            self._submit("extras", self._extras)

    def _extras(self) -> None:
        """The warm times, and the changes of arguments that would mend a difference."""
        self.hurry.wait(_QUIET)
        for runner in self.settings.runners.values():
            if not self.replaced:
                timed = schedule.time_all(self.case, [runner], self._runs, self.settings.conditions)
                self._runs |= {run.name: run for run in timed}
        result = self._comparison()
        if not self.replaced:
            seek_quick_fixes(result)
        self._publish(self, result, {}, True)
        self.done.set()
