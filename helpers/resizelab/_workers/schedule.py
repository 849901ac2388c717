"""Send work to the right kind of worker, and turn a worker's death into one task's status."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import torch

from .._case.case import Case, output_shape
from .._case.outputs import layout_of
from .._case.tensors import exact_copy
from .._runners.run import Run
from .._runners.runner import Conditions, Runner, WorkerKind
from . import cache, environment, errors, jobs, pool

T = TypeVar("T")
UNLIMITED = 1024
_GRACE = 120  # seconds. The worker times itself; this is for one that has stopped its own clock.


def batches(runners: Iterable[Runner]) -> list[list[Runner]]:
    """The runners that need a run: the quick ones together, then each function of the user's, and compiles last."""
    needed = [runner for runner in runners if runner.recorded is None]
    for runner in needed:
        runner.check_runnable()
    quick = [runner for runner in needed if runner.worker == WorkerKind()]
    alone = sorted((runner for runner in needed if runner.worker != WorkerKind()), key=lambda r: r.worker.compiles)
    return [batch for batch in [quick, *([runner] for runner in alone)] if batch]


def start_workers(runners: Iterable[Runner]) -> None:
    for runner, *_ in batches(runners):
        if runner.compiler or not runner.function:  # a user's function gets its process when it runs
            pool.start(runner.worker)


def each(
    kind: WorkerKind,
    job: Callable[..., Iterator[T]],
    tasks: Sequence[Any],
    arguments: tuple[Any, ...],
    conditions: Conditions,
    most: int = 1,
    fresh: bool = False,
) -> Iterator[T | pool.Died]:
    """One item of `job(tasks, *arguments, conditions)` for each task. A death costs that task, and the rest go on.

    With `fresh`, a user's function starts in a new process. Later questions about it go to the same one.
    """
    done, patience = 0, 2 * conditions.timeout + _GRACE
    fresh = fresh and bool(kind.owner) and not kind.compiles  # compiled, the function runs only while it is traced
    while done < len(tasks):
        with pool.borrow(kind, job.__module__, UNLIMITED if kind.owner else most, fresh) as worker:
            worker.begin(job, (tasks[done:], *arguments, conditions))
            while True:
                item = worker.answer(patience)
                done += 1
                if not worker.owed:
                    break
                yield item
        yield item  # only now, as the caller may need this worker for its next job


def failed(runner: Runner, death: pool.Died, conditions: Conditions) -> Run:
    printed, frames = errors.last_stack(death.log, runner.files)
    message = death.message
    if death.status == "timeout":
        message = f"No answer within the limit of {conditions.timeout:g} s."
        if frames:
            message += f" It was on line {frames[-1].line}, and may be in an endless loop."
    elif printed.strip():
        message += f" Last output: {printed.strip().splitlines()[-1][:300]}"
    if death.status == "crashed" and runner.compiler and runner.compiler.backend == "inductor":
        message += f" {cache.HOW_TO_CLEAR}"
    run = Run(runner.name, death.status, printed=errors.without_paths(printed) if runner.function else "")
    return errors.with_message(run, message, frames, runner.files)


def run_all(case: Case, runners: Iterable[Runner], conditions: Conditions) -> Iterator[Run]:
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
        yield from _run([(case, runner) for runner in batch], batch[0].worker, conditions, fresh=True)
        if batch[0].compiler:
            pool.keep_cache_within_cap()


def run_again(runner: Runner, cases: Sequence[Case], conditions: Conditions) -> list[Run]:
    """One runner on further cases."""
    runner.check_runnable()
    return list(_run([(case, runner) for case in cases], runner.worker, conditions, fresh=False))


def _run(tasks: list[tuple[Case, Runner]], kind: WorkerKind, conditions: Conditions, fresh: bool) -> Iterator[Run]:
    for (_, runner), item in zip(tasks, each(kind, jobs.runs, tasks, (), conditions, fresh=fresh), strict=True):
        yield failed(runner, item, conditions) if isinstance(item, pool.Died) else item


def time_all(case: Case, runners: Iterable[Runner], runs: Mapping[str, Run], conditions: Conditions) -> Iterator[Run]:
    """The successful runs, each with what its later calls show: its warm time, and whether it drifts or fails."""
    for runner in runners:
        run = runs[runner.name]
        if run.status == "ok" and not runner.recorded:
            first = jobs.fingerprint(runner, run.output)
            (later,) = each(runner.worker, jobs.later_calls, [first], (case, runner), conditions)
            yield jobs.with_later(run, failed(runner, later, conditions) if isinstance(later, pool.Died) else later)


def environment_of(case: Case, conditions: Conditions) -> dict[str, Any]:
    """The versions and hardware as a worker finds them, which need not be as this process does."""
    device, facts = str(case.input.device), pool.running_server().facts
    if device not in facts:
        (found,) = each(WorkerKind(), environment.describe, [device], (), Conditions())
        if isinstance(found, pool.Died):
            raise RuntimeError(f"No worker could be started. {found}\n{found.log}")
        facts[device] = found
    deterministic = {"deterministic": True} if conditions.deterministic else {}
    return {**facts[device], "threads": conditions.threads, **deterministic}
