"""One run of one text in the workbench: the verdict and the steps first, then the budget and the cause."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import torch

from ..._cancelling import checkpoint
from ..._case.case import Case, sides
from ..._judge.comparison import Comparison
from ..._judge.wording import duration
from ..._math.problem import Check
from ..._probes.comparing import make_judge
from ..._probes.steps.steps import Steps, record_trace
from ..._runners import catalogue
from ..._runners.decomposition import Decomposition, installed_text
from ..._runners.run import Run
from ..._runners.runner import DEFAULT_TIMEOUT, Settings
from ..._torch.recording import Trace
from ..._workers import schedule
from ..._workers.settings import callers_conditions, make_settings
from ..still import walk
from ..still.scene import describe
from ..still.selection import Selection
from ..still.walk import NAME

_LEAST_TIMEOUT, _ELEMENTS_A_SECOND = 10, 1_000_000  # an endless loop should not keep a class waiting
_PAINTING = 0.1  # seconds left to the server and the browser, before slower work takes a core


def _settings(case: Case, source: str) -> Settings:
    timeout = _LEAST_TIMEOUT + case.input.numel() // _ELEMENTS_A_SECOND
    settings = make_settings([NAME, "eager", "compiled"], decomposition=Decomposition(source), timeout=timeout)
    return replace(settings, conditions=replace(settings.conditions, threads=1))  # it runs twice, side by side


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
        (self._runs[name],) = schedule.run_all(self.case, [runner], conditions)
        return self._comparison()

    def _comparison(self) -> Comparison:
        runners = [runner for name, runner in self.settings.runners.items() if name in self._runs]
        environment = schedule.environment_of(self.case, self.settings.conditions)
        return Comparison(self._judge, self.settings.with_runners(runners), self._runs, environment)

    def run(self) -> None:
        with ThreadPoolExecutor(2) as helpers:
            recording = helpers.submit(self._trace, self.source)
            helpers.submit(lambda: self._judge.problem().bound)
            result = self._keep(NAME, self.settings)
            if any(isinstance(self._judge.first_look(result[NAME], of), Check) for of in sides(self.case)):
                self.pending = {NAME: "cause pending…"}
            if (output := result[NAME].output) is not None:
                self._take_steps(recording, output)
            self.result = result
            self._changed(self)
        self.cancel.wait(_PAINTING)
        checkpoint()
        if self.steps and self._judge.gap(result[NAME], result["reference"], "output"):
            self.steps.split()
            self.has_budget = True
            self._changed(self)
        for of in sides(self.case):
            self._judge.grade(result[NAME], of)
        self.result, self.pending = self._keep(catalogue.EAGER.name, self.settings), {}

    def _trace(self, source: str) -> Trace:
        settings = self.settings if source == self.source else _settings(self.case, source)
        return record_trace(self.case, settings.runners[NAME], settings.conditions)

    def _take_steps(self, recording: Future[Trace], output: torch.Tensor) -> None:
        installed, problem = installed_text(self.case), self._judge.problem()
        try:
            self.steps = Steps(recording.result(), output, problem)
            if self.source == installed:
                self._torchs[installed] = self.steps
                self.change = {"words": "This is the installed torch's source, unedited.", "row": None}
            elif installed:
                if installed not in self._torchs:
                    trace = self._trace(installed)
                    self._torchs[installed] = Steps(trace, trace.tensor(trace.output), problem)
                self.change = walk.first_change(self.steps, self._torchs[installed])
        except ValueError as error:
            self.change = {"words": str(error), "row": None}

    def compile(self) -> dict[str, Any]:
        """The text under Inductor: its verdict, code and time, beside eager's."""
        settings = replace(self.settings, conditions=callers_conditions(DEFAULT_TIMEOUT))
        for name in ("eager", "compiled"):
            self._keep(name, settings)
        runners = settings.runners.values()
        self._runs |= {r.name: r for r in schedule.time_all(self.case, runners, self._runs, settings.conditions)}
        self.result = self._comparison()
        rows = [["", "what ran", "verdict", "max |Δ|", "warm time"]]
        for panel in describe(self.result, Selection())["panels"][1:]:
            seconds = self.result[panel["name"]].seconds
            verdict = ": ".join(filter(None, [panel["verdict"], panel["causes"]]))
            rows.append([panel["name"], panel["ran"], verdict, panel["max"], duration(seconds) if seconds else ""])
        run = self.result["compiled"]
        return {"rows": rows, "code": run.code, "message": run.message}
