"""One run of one text in the workbench, in the background: the verdict first, then the steps, the cause and the budget."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._case.case import Case, sides
from ..._judge.comparison import Comparison
from ..._judge.wording import duration
from ..._math.problem import Check
from ..._probes.comparing import make_judge
from ..._probes.steps.steps import Steps, record_steps
from ..._runners import catalogue
from ..._runners.decomposition import Decomposition, installed_text
from ..._runners.run import Run
from ..._runners.runner import DEFAULT_TIMEOUT, Settings
from ..._workers import schedule
from ..._workers.settings import make_settings
from ..still import walk
from ..still.scene import describe
from ..still.selection import Selection
from ..still.walk import NAME

_LEAST_TIMEOUT, _ELEMENTS_A_SECOND = 10, 1_000_000  # an endless loop should not keep a class waiting
_PAINTING = 0.03  # seconds left to the server and the browser, before slower work takes a core


def _settings(case: Case, source: str) -> Settings:
    timeout = _LEAST_TIMEOUT + case.input.numel() // _ELEMENTS_A_SECOND
    return make_settings([NAME, "eager", "compiled"], decomposition=Decomposition(source), timeout=timeout)


class Attempt:
    """`changed` is called whenever there is more to show. `torchs` is a place for the steps of the unedited text."""

    def __init__(self, case: Case, source: str, torchs: dict[str, Steps], changed: Callable[["Attempt"], None]) -> None:
        self.case, self.source, self.settings = case, source, _settings(case, source)
        self.cancel, self.done, self.compiled = threading.Event(), threading.Event(), threading.Event()
        self.result: Comparison | None = None
        self.pending: dict[str, str] = {}
        self.steps: Steps | None = None
        self.change: dict[str, Any] = {"words": "", "row": None}
        self.has_budget = self.wants_compile = False
        self.failure = ""
        self._torchs, self._changed = torchs, changed
        self._judge, self._runs = make_judge(case, self.settings), dict[str, Run]()

    def _keep(self, name: str, settings: Settings) -> Comparison:
        runner, conditions = settings.runners[name], settings.conditions
        (self._runs[name],) = schedule.run_all(self.case, [runner], conditions, self.cancel)
        return self._comparison()

    def _comparison(self) -> Comparison:
        runners = [runner for name, runner in self.settings.runners.items() if name in self._runs]
        environment = schedule.environment_of(self.case, self.settings.conditions)
        return Comparison(self._judge, self.settings.with_runners(runners), self._runs, environment)

    def run(self) -> None:
        result = self._keep(NAME, self.settings)
        if any(isinstance(self._judge.first_look(result[NAME], of), Check) for of in sides(self.case)):
            self.pending = {NAME: "cause pending…"}
        if result[NAME].output is not None:
            self._record(result)
        self.result = result
        self._changed(self)
        if self.cancel.wait(_PAINTING):
            return
        for of in sides(self.case):
            self._judge.grade(result[NAME], of)
        self.result, self.pending = self._keep(catalogue.EAGER.name, self.settings), {}
        self._changed(self)
        if self.steps and self._judge.gap(result[NAME], result["reference"], "output") and not self.cancel.is_set():
            self.steps.shares(self.steps.element())
            self.has_budget = True

    def _record(self, result: Comparison) -> None:
        installed = installed_text(self.case)
        try:
            self.steps = record_steps(result, NAME, self.cancel)
            if self.source == installed:
                self._torchs[installed] = self.steps
                self.change = {"words": "This is the installed torch's source, unedited.", "row": None}
            elif installed:
                if installed not in self._torchs:
                    self._torchs[installed] = self._installed_steps(installed)
                self.change = walk.first_change(self.steps, self._torchs[installed])
        except ValueError as error:
            self.change = {"words": str(error), "row": None}

    def _installed_steps(self, installed: str) -> Steps:
        other = Attempt(self.case, installed, {}, self._changed)
        other.cancel = self.cancel
        return record_steps(other._keep(NAME, other.settings), NAME, self.cancel)

    def compile(self) -> dict[str, Any]:
        """The text under Inductor: its verdict, code and time, beside eager's."""
        settings = replace(self.settings, conditions=replace(self.settings.conditions, timeout=DEFAULT_TIMEOUT))
        for name in ("eager", "compiled"):
            self._keep(name, settings)
        runners = settings.runners.values()
        self._runs |= {
            r.name: r for r in schedule.time_all(self.case, runners, self._runs, settings.conditions, self.cancel)
        }
        self.result = self._comparison()
        rows = [["", "what ran", "verdict", "max |Δ|", "warm time"]]
        for panel in describe(self.result, Selection())["panels"][1:]:
            seconds = self.result[panel["name"]].seconds
            verdict = ": ".join(filter(None, [panel["verdict"], panel["causes"]]))
            rows.append([panel["name"], panel["ran"], verdict, panel["max"], duration(seconds) if seconds else ""])
        run = self.result["compiled"]
        return {"rows": rows, "code": run.code, "message": run.message}
