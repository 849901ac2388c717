"""Running a case, and giving the judge its way to ask again."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from .._case.case import Case, sides, unchecked
from .._judge.comparison import Comparison
from .._judge.judge import Judge
from .._runners.run import Run
from .._runners.runner import Conditions, Runner, Settings
from .._workers import pool, probing, schedule


def make_judge(case: Case, settings: Settings, brief: bool = False) -> Judge:
    return Judge(case, settings.runners, partial(respond, settings.conditions), brief)


def local_judge(case: Case, runners: Mapping[str, Runner], conditions: Conditions) -> Judge:
    """In a worker: a brief judge whose further runs are made in this same process."""

    def respond_here(runner: Runner, case: Case, of: str, probes: Sequence[np.ndarray]) -> Iterator[np.ndarray | str]:
        return probing.responses(probes, case, case.input.stride(), runner, of, conditions)

    return Judge(case, runners, respond_here, brief=True)


def respond(
    conditions: Conditions, runner: Runner, case: Case, of: str, probes: Sequence[np.ndarray]
) -> Iterator[np.ndarray | str]:
    """A runner's output for each probe, or why there is none. The case's own values travel only for a gradient."""
    x = case.input
    sent = case if of == "grad" else unchecked(case, input=x.new_zeros(1).expand(x.shape))
    for item in schedule.each(runner.worker, probing.responses, probes, (sent, x.stride(), runner, of), conditions):
        yield schedule.failed(runner, item, conditions).message if isinstance(item, pool.Died) else item


def run_case(case: Case, settings: Settings, earlier: Mapping[str, Run] | None = None) -> Comparison:
    """Run and time every runner, apart from those whose `earlier` runs are given."""
    runs, conditions = dict(earlier or {}), settings.conditions
    runners = [runner for name, runner in settings.runners.items() if name not in runs]
    runs |= {run.name: run for run in schedule.run_all(case, runners, conditions)}
    runs |= {run.name: run for run in schedule.time_all(case, runners, runs, conditions)}
    judge = make_judge(case, settings)
    # A user's code is judged now: later, its process is gone, and the files that it reads may be too.
    for runner in (runner for runner in runners if runner.worker.owner):
        for of in sides(case):
            judge.grade(runs[runner.name], of)
    return Comparison(judge, settings, runs, schedule.environment_of(case, conditions))
