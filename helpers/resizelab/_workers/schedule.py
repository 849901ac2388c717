"""Send work to the right kind of worker, and turn a worker's death into one task's status."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, TypeVar

from .._case.case import Case, output_shape
from .._case.outputs import layout_of
from .._case.tensors import exact_copy
from .._runners.run import Run
from .._runners.runner import Conditions, Runner, WorkerKind
from . import cache, environment, errors, jobs, pool

T = TypeVar("T")
UNLIMITED = 1024
_GRACE = 120  # seconds. The worker times itself; this is for one that has stopped its own clock.


def by_worker(runners: Iterable[Runner]) -> dict[WorkerKind, list[Runner]]:
    """The runners that need a run, grouped by the worker that they need: the quick ones first, compiles last."""
    groups: dict[WorkerKind, list[Runner]] = {}
    for runner in sorted(runners, key=lambda runner: (runner.worker.compiles, bool(runner.worker.owner))):
        if runner.recorded is None:
            runner.check_runnable()
            groups.setdefault(runner.worker, []).append(runner)
    return groups


def start_workers(runners: Iterable[Runner]) -> None:
    for kind in by_worker(runners):
        if kind.compiles or not kind.owner:  # a user's function gets its process when it runs
            pool.start(kind)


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
        try:
            with (
                pool.borrow(kind, UNLIMITED if kind.owner else most, fresh) as worker,
                closing(worker.stream(job, (tasks[done:], *arguments, conditions), patience)) as items,
            ):
                for item in items:
                    done += 1
                    if done == len(tasks):
                        next(items, None)  # the end of the job, so that the worker is free for the next
                        break
                    yield item
            if done == len(tasks):
                yield item
        except pool.Died as death:
            done += 1
            yield death


def failed(runner: Runner, death: pool.Died, conditions: Conditions) -> Run:
    message = str(death) or f"No answer within the limit of {conditions.timeout:g} s."
    if death.status == "crashed" and runner.compiler and runner.compiler.backend == "inductor":
        message += f" {cache.HOW_TO_CLEAR}"
    printed = death.printed if runner.function else ""
    return Run(runner.name, death.status, message=errors.without_paths(message), printed=errors.without_paths(printed))


def _run(kind: WorkerKind, tasks: Sequence[tuple[Case, Runner]], conditions: Conditions, fresh: bool) -> Iterator[Run]:
    items = each(kind, jobs.runs, tasks, (), conditions, fresh=fresh)
    for (_, runner), item in zip(tasks, items, strict=True):
        yield failed(runner, item, conditions) if isinstance(item, pool.Died) else item


def run_all(case: Case, runners: Iterable[Runner], conditions: Conditions) -> Iterator[Run]:
    """The runs of one case, as they finish: the quick ones first."""
    runners = list(runners)
    start_workers(runners)
    for runner in runners:
        if runner.recorded:
            values = exact_copy(runner.recorded.unpack())
            yield Run(runner.name, "ok", "recorded", output=layout_of(values, output_shape(case)).arrange(values))
    for kind, group in by_worker(runners).items():
        for batch in [[runner] for runner in group] if kind.owner else [group]:
            yield from _run(kind, [(case, runner) for runner in batch], conditions, fresh=True)
        if kind.compiles:
            pool.keep_cache_within_cap()


def run_again(runner: Runner, cases: Sequence[Case], conditions: Conditions) -> list[Run]:
    """One runner on further cases."""
    runner.check_runnable()
    return list(_run(runner.worker, [(case, runner) for case in cases], conditions, fresh=False))


def time_all(
    case: Case,
    runners: Iterable[Runner],
    runs: Mapping[str, Run],
    conditions: Conditions,
) -> Iterator[Run]:
    """The successful runs again, each with its warm time."""
    for kind, group in by_worker(runner for runner in runners if runs[runner.name].status == "ok").items():
        tasks = []
        for runner in group:
            output = runs[runner.name].output
            tasks.append((runner, jobs.checksum(output) if kind.owner and output is not None else None))
        for runner, item in zip(group, each(kind, jobs.timings, tasks, (case,), conditions), strict=True):
            run = runs[runner.name]
            if not isinstance(item, pool.Died):
                run = replace(run, seconds=item.seconds, repeated=item.other_output and item.other_output.unpack())
            yield run


def environment_of(case: Case, conditions: Conditions) -> dict[str, Any]:
    """The versions and hardware as a worker finds them, which need not be as this process does."""
    device, facts = str(case.input.device), pool.running_server().facts
    if device not in facts:
        (found,) = each(WorkerKind(), environment.describe, [device], (), Conditions())
        if isinstance(found, pool.Died):
            raise RuntimeError(f"No worker could be started. {found}")
        facts[device] = found
    deterministic = {"deterministic": True} if conditions.deterministic else {}
    return {**facts[device], "threads": conditions.threads, **deterministic}
