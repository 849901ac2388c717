"""Running a case, and giving the judge its way to ask again."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._case.case import Case, sides, unchecked
from .._judge.comparison import Comparison
from .._judge.judge import Judge
from .._runners.run import Run
from .._runners.runner import Runner, Settings
from .._workers import probing, schedule


def make_judge(case: Case, settings: Settings, brief: bool = False) -> Judge:
    return Judge(case, settings.runners, respond, brief)


def respond(runner: Runner, case: Case, of: str, probes: Sequence[np.ndarray]) -> Sequence[np.ndarray | str]:
    """A runner's output for each probe, or why there is none. The case's own values travel only for a gradient."""
    x = case.input
    sent = case if of == "grad" else unchecked(case, input=x.new_zeros(1).expand(x.shape))
    outputs = schedule.call(probing.responses, runner, sent, of, probes, x.stride(), x.storage_offset())
    return [outputs.message] if isinstance(outputs, Run) else outputs


def run_case(case: Case, settings: Settings, earlier: Mapping[str, Run] | None = None) -> Comparison:
    """Run and time every runner, apart from those whose `earlier` runs are given."""
    runs = dict(earlier or {})
    runners = [runner for name, runner in settings.runners.items() if name not in runs]
    runs |= {run.name: run for run in schedule.run_all(case, runners)}
    runs |= {run.name: run for run in schedule.time_all(case, runners, runs)}
    judge = make_judge(case, settings)
    # A user's code is judged now: later, its process is gone, and the files that it reads may be too.
    for runner in (runner for runner in runners if runner.worker.owner):
        for of in sides(case):
            judge.grade(runs[runner.name], of)
    return Comparison(judge, settings, runs, schedule.environment_of(case, settings.conditions))
