"""Send work to the right kind of worker, and turn a worker's death into one task's status."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import torch

from .._case.case import Case, output_shape
from .._case.outputs import layout_of
from .._case.tensors import exact_copy
from .._runners import catalogue
from .._runners.run import Run
from .._runners.runner import Conditions, Runner, WorkerKind
from . import cache, environment, errors, jobs, pool
from .wire import Died

T = TypeVar("T")
Task = tuple[Any, ...]  # the arguments of a job. The first is a Runner.
UNLIMITED = 1024
_GRACE = 120  # seconds. A worker's own alarm enforces the time limit. This is for one whose function turns that off.


def batches(runners: Iterable[Runner]) -> list[list[Runner]]:
    """The runners that need a run: the quick ones together, then each function of the user's, and compiles last."""
    needed = [runner for runner in runners if runner.recorded is None]
    for runner in needed:
        runner.check_runnable()
    quick = [runner for runner in needed if runner.worker == WorkerKind()]
    others = [[runner] for runner in needed if runner not in quick]
    others.sort(key=lambda batch: batch[0].worker.compiles)
    return [quick, *others] if quick else others


def start_workers(runners: Iterable[Runner]) -> None:
    for runner, *_ in batches(runners):
        if runner.compiler or not runner.function:  # a user's function gets its process when it runs
            pool.start(runner.worker)


def each(job: Callable[..., T], tasks: list[Task], most: int = 1, fresh: bool = False) -> Iterator[T | Run]:
    """`job(*task)` for each task, in a worker. If the worker dies, that task gets a failed Run, and the rest go on.

    The tasks' runners share a kind of worker, of which there may be `most`. With `fresh`, a user's function starts in a
    new process. Later questions about it go to the same one.
    """
    first = tasks[0][0]
    kind = first.worker
    patience = 2 * first.conditions.timeout + _GRACE
    fresh = fresh and bool(kind.owner) and not kind.compiles  # compiled, the function runs only while it is traced
    left = list(tasks)
    while left:
        with pool.borrow(kind, job.__module__, UNLIMITED if kind.owner else most, fresh) as worker:
            worker.begin(job, left)
            while True:
                answer = worker.answer(patience)
                runner = left.pop(0)[0]
                if isinstance(answer, Died):
                    answer = _failed(runner, answer)
                if not worker.owed:
                    break
                yield answer
        yield answer  # only now, as the caller may need this worker for its next job


def call(job: Callable[..., T], *task: Any, fresh: bool = False) -> T | Run:
    """`each`, for one task."""
    return next(each(job, [task], fresh=fresh))


def _failed(runner: Runner, death: Died) -> Run:
    printed, frames = errors.last_stack(death.log, runner.files)
    message = death.message
    if death.status == "timeout":
        message = f"No answer within the limit of {runner.conditions.timeout:g} s."
        if frames:
            message += f" It was on line {frames[-1][1]}, and may be in an endless loop."
    elif printed.strip():
        message += f" Last output: {printed.strip().splitlines()[-1][:300]}"
    if death.status == "crashed" and runner.compiler and runner.compiler.backend == "inductor":
        message += f" {cache.HOW_TO_CLEAR}"
    printed = errors.without_paths(printed) if runner.function else ""
    run = Run(runner.name, death.status, printed=printed, failure=death.message)
    return errors.with_message(run, message, frames, runner.files)


def run_all(case: Case, runners: Iterable[Runner]) -> Iterator[Run]:
    """The runs of one case, as they finish: the quick ones first."""
    runners = list(runners)
    start_workers(runners)
    for runner in runners:
        if runner.recorded:
            values = exact_copy(runner.recorded.unpack())
            if values.dtype == torch.bool and (case.input == 255).any():  # `load_image` reads True as 255
                values = values.byte() * 255
            yield Run(runner.name, "ok", "recorded", output=layout_of(values, output_shape(case)).arrange(values))
    for batch in batches(runners):
        yield from each(jobs.execute, [(runner, case) for runner in batch], fresh=True)
        if batch[0].compiler:
            pool.keep_cache_within_cap()


def run_again(runner: Runner, case: Case) -> Run:
    """On a further case, in the worker that it has."""
    return call(jobs.execute, runner, case)


def time_all(case: Case, runners: Iterable[Runner], runs: Mapping[str, Run]) -> Iterator[Run]:
    """The successful runs, each with what its later calls show: its warm time, and whether it drifts or fails."""
    for runner in runners:
        run = runs[runner.name]
        if run.status == "ok" and not runner.recorded:
            yield jobs.with_later(run, call(jobs.later_calls, runner, case, jobs.fingerprint(runner, run.output)))


def environment_of(case: Case, conditions: Conditions) -> dict[str, Any]:
    """The versions and hardware as a worker finds them, which need not be as this process does."""
    facts = _described(str(case.input.device), pool.running_server().process.pid)
    deterministic = {"deterministic": True} if conditions.deterministic else {}
    settings = {setting.name: setting.text for setting in conditions.settings}
    return {**facts, "threads": conditions.threads, **deterministic, **settings}


@functools.cache
def _described(device: str, server_pid: int) -> dict[str, Any]:
    """Asked once of each server."""
    facts = call(environment.describe, catalogue.users(""), device)
    if isinstance(facts, Run):
        raise RuntimeError(f"No worker could be started. {facts.message}")
    return facts
