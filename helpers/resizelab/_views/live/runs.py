"""A comparison that fills in, as the steps of a job make its runs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from ..._cancelling import checkpoint
from ..._case.case import Case, sides
from ..._comparing.comparing import make_judge
from ..._comparing.fixes import seek_quick_fixes
from ..._judge.comparison import Comparison
from ..._referee.problem import Check
from ..._runners.run import Run
from ..._runners.runner import Runner, Settings
from ..._workers import schedule
from .job import Job

_GRACE = {"quick": 3, "custom": 3, "compile": 60}  # seconds for a cancelled run to end, before its worker is ended
_QUIET = 0.5  # seconds without a change before the timing, which would delay the next view
_CAUSE_PENDING = "cause pending…"
Show = Callable[[Comparison, dict[str, str]], None]


def _lane_of(runner: Runner) -> str:
    if runner.worker.compiles:
        return "compile"
    return "custom" if runner.worker.owner else "quick"


class Runs:
    """`show` is called with each fuller result, and for each runner that has more to come, with words that say so.

    `prepare` is called likewise with all the quick runs but the last, while a worker makes that one.
    """

    def __init__(self, case: Case, settings: Settings, job: Job, show: Show, prepare: Show | None = None) -> None:
        self._settings = settings
        self._job = job
        self._show = show
        self._prepare = prepare
        self._judge = make_judge(case, settings)
        self._lock = threading.Lock()
        self._runs: dict[str, Run] = {}
        self._pending = {
            name: f"Compiling with {runner.compiler.backend}…" if runner.compiler else "Running…"
            for name, runner in settings.runners.items()
        }

    def complete(self) -> None:
        """The quick runs first; then their causes beside the slow runs; and last the later calls and the fixes."""
        unexplained = self.make("quick")
        lanes = {_lane_of(self._settings.runners[name]) for name in self._pending} - {"quick"}
        slow = [self._job.submit(lambda lane: self.explain(self.make(lane)), lane) for lane in lanes]
        self.explain(unexplained)
        for step in slow:
            step.result()
        self._job.hurried.wait(_QUIET)
        for runner in self._settings.runners.values():
            with self._job.turn("timing", _GRACE["quick"]):
                for run in schedule.time_all(self._judge.case, [runner], self._runs):
                    self._runs[run.name] = run
        with self._job.turn("timing", _GRACE["quick"]):
            result = self._result(self._runs)
            seek_quick_fixes(result)
        self._show(result, {})

    def make(self, lane: str) -> list[Run]:
        """Make and show the runs of one lane. It gives those that need a cause."""
        runners = [runner for runner in self._settings.runners.values() if _lane_of(runner) == lane]
        runners.sort(key=lambda runner: runner.decomposes)  # it takes as long as the others together
        looks: dict[Run, Future[bool]] = {}
        with ThreadPoolExecutor(1) as grader, self._job.turn(lane, _GRACE[lane]):  # it grades while the workers run
            if lane != "quick":  # there it would only hold up the start of the first run
                grader.submit(lambda: self._judge.problem().bound)
            for run in schedule.run_all(self._judge.case, runners):
                looks[run] = grader.submit(self._needs_a_cause, run)
                if lane == "quick" and len(looks) == len(runners) - 1:
                    grader.submit(self._look_ahead, dict(looks))
        checkpoint()
        unexplained = [run for run, look in looks.items() if look.result()]
        self._add(list(looks), unexplained)
        return unexplained

    def _look_ahead(self, looks: dict[Run, Future[bool]]) -> None:
        if self._prepare and not self._job.cancelled.is_set():
            made = {run.name: run for run in looks}
            pending = {name: words for name, words in self._pending.items() if name not in made}
            pending |= {run.name: _CAUSE_PENDING for run, look in looks.items() if look.result()}
            self._prepare(self._result(made), pending)

    def explain(self, runs: list[Run]) -> None:
        for run in runs:
            for of in sides(self._judge.case):
                self._judge.grade(run, of)
            self._add([run], [])

    def _needs_a_cause(self, run: Run) -> bool:
        if self._job.cancelled.is_set():
            return False
        self._judge.gap(run, self._judge.reference(), "output")
        return any(isinstance(self._judge.first_look(run, of), Check) for of in sides(self._judge.case))

    def _add(self, runs: list[Run], unexplained: list[Run]) -> None:
        with self._lock:
            for run in runs:
                self._runs[run.name] = run
                del self._pending[run.name]
            self._pending |= {run.name: _CAUSE_PENDING for run in unexplained}
            self._show(self._result(self._runs), dict(self._pending))

    def _result(self, runs: dict[str, Run]) -> Comparison:
        environment = schedule.environment_of(self._judge.case, self._settings.conditions)
        return Comparison(self._judge, self._settings, runs, environment)
