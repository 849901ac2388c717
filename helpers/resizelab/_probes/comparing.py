"""Running a case, and giving the judge its way to ask again."""

from collections.abc import Mapping
from functools import partial

from .._case.case import Case, sides
from .._judge.comparison import Comparison
from .._judge.judge import Judge
from .._runners.run import Run
from .._runners.runner import Conditions, Runner, Settings
from .._workers import jobs, schedule


def make_judge(case: Case, settings: Settings) -> Judge:
    run_again = partial(schedule.run_again, conditions=settings.conditions)
    return Judge(case, settings.runners, run_again)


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


def local_judge(case: Case, runners: Mapping[str, Runner], conditions: Conditions) -> Judge:
    """In a worker: a judge whose further runs are made in this same process."""
    return Judge(case, runners, lambda runner, cases: [jobs.execute(case, runner, conditions) for case in cases])
