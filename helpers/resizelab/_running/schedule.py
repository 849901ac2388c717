"""Send work to the right kind of worker, and turn a worker's death into one task's status."""

import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, TypeVar

import torch

from .._case import Case
from .._run import DEFAULT_TIMEOUT, Run, Settings
from .._runners import RUNNERS
from .._shipped import Shipped
from .._torch.compiling import BACKENDS, find_backend
from . import cache, jobs, pool

T = TypeVar("T")
NEVER = threading.Event()
_GRACE = 120  # seconds. The worker times itself; this is for one that has stopped its own clock.


def make_settings(
    runners: Iterable[str] | None = None,
    backend: str | Callable[..., Any] = "inductor",
    dynamic: bool | None = False,
    custom: Mapping[str, Callable[..., Any]] | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    options: Mapping[str, Any] | None = None,
    decomposition: Callable[..., Any] | None = None,
    **others: Any,
) -> Settings:
    """Check the keywords of `compare`."""
    if others:
        raise TypeError(f"{next(iter(others))!r} is not a keyword of compare. Those of interpolate go to Case.")
    if custom is not None and not isinstance(custom, Mapping):
        raise ValueError("custom must map names to functions, as in custom={'mine': function}.")
    custom = custom or {}
    for name in custom:
        if not isinstance(name, str) or not name or name in (*RUNNERS, "reference"):
            raise ValueError(f"{name!r} cannot name a custom function: it must be text, and no runner's name.")
    chosen = list(RUNNERS if runners is None else [runners] if isinstance(runners, str) else runners)
    if unknown := [name for name in chosen if name not in (*RUNNERS, *custom, "reference")]:
        raise ValueError(f"Unknown runner {unknown[0]!r}. Choose from {tuple(RUNNERS)}.")
    if dynamic not in (True, False, None):
        raise ValueError(f"dynamic must be True or False, not {dynamic!r}.")
    if options is not None and not isinstance(options, Mapping):
        raise ValueError(f"options must be a dict of Inductor options, not {options!r}.")
    if options and backend != "inductor" and backend in BACKENDS:
        raise ValueError(f"The backend {backend!r} would ignore options. They are for Inductor.")
    shipped = ship_backend(backend)
    return Settings(
        names=tuple(dict.fromkeys([*(name for name in chosen if name != "reference"), *custom])),
        backend=shipped.name if shipped and callable(backend) else str(backend),
        dynamic=bool(dynamic),  # None would depend on the shapes seen before; a first call is static
        options=dict(options or {}),
        timeout=float("inf") if timeout is None else timeout,
        custom={name: Shipped(function) for name, function in custom.items()},
        swapped=decomposition is not None,
        decomposition=None if decomposition is None else Shipped(decomposition),
        backend_function=shipped,
        threads=torch.get_num_threads(),  # eager picks some kernels by it
    )


def ship_backend(backend: str | Callable[..., Any]) -> Shipped | None:
    """None for the backends that every worker knows."""
    function = backend if callable(backend) else find_backend(backend)
    return Shipped(function) if function else None


def with_backend(settings: Settings, name: str) -> Settings:
    """The same settings under a backend given by name. Options are for the backend that they came with."""
    if name == settings.backend:
        return settings
    return replace(settings, backend=name, backend_function=ship_backend(name), options={})


def kind_of(name: str, settings: Settings) -> str:
    if name == "compiled":
        return "compile"
    return "custom" if settings.is_users(name) else "quick"


def by_kind(names: Iterable[str], settings: Settings) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {"quick": [], "custom": [], "compile": []}
    for name in names:
        if name in settings.custom and not settings.custom[name]:
            raise ValueError(f"A loaded result holds no code. Give {name!r} again: result.rerun(custom={{...}}).")
        if name in ("compiled", "decomposed") and settings.swapped and not settings.decomposition:
            raise ValueError("A loaded result holds no code. Give it again: result.rerun(decomposition=...).")
        groups[kind_of(name, settings)].append(name)
    return {kind: group for kind, group in groups.items() if group}


def start_workers(names: Iterable[str], settings: Settings) -> None:
    for kind in by_kind(names, settings):
        pool.start(kind)


def each(
    kind: str,
    job: Callable[..., Iterator[T]],
    tasks: Sequence[Any],
    arguments: tuple[Any, ...],
    settings: Settings,
    cancel: threading.Event = NEVER,
    most: int = 1,
) -> Iterator[T | pool.Died]:
    """One item of `job(tasks, *arguments, settings)` for each task. A death costs that task, and the rest go on."""
    done = 0
    while done < len(tasks):
        try:
            with pool.borrow(kind, most, cancel) as worker:
                patience = 2 * settings.timeout + _GRACE
                with closing(worker.stream(job, (tasks[done:], *arguments, settings), patience, cancel)) as items:
                    for item in items:
                        done += 1
                        if done == len(tasks):
                            next(items, None)  # the end of the job, so that the worker is free for the next
                            break
                        yield item
            yield item
        except pool.Died as death:
            done += 1
            yield death


def failed(name: str, death: pool.Died, settings: Settings) -> Run:
    return Run(name, death.status, message=str(death) or f"No answer within the limit of {settings.timeout:g} s.")


def cache_suspected(name: str, status: str, message: str, settings: Settings) -> bool:
    broke = status == "crashed" or jobs.CACHE_SUSPECTED in message
    return name == "compiled" and settings.backend == "inductor" and broke


def run_uncached(case: Case, settings: Settings, cancel: threading.Event) -> Run:
    """Compile again with an empty cache. If that works, the shared cache was damaged, and is cleared."""
    worker = pool.Worker("compile", folder := cache.scratch())
    try:
        (run,) = worker.stream(jobs.runs, (["compiled"], case, settings), 2 * settings.timeout + _GRACE, cancel)
    except pool.Died as death:
        return failed("compiled", death, settings)
    finally:
        worker.kill()
        shutil.rmtree(folder, ignore_errors=True)
    if run.status == "ok":
        pool.clear_cache()
    return replace(run, message=run.message.replace(jobs.CACHE_SUSPECTED, ""))


def run_all(case: Case, names: Sequence[str], settings: Settings, cancel: threading.Event = NEVER) -> Iterator[Run]:
    """The runs, as they finish: the quick ones first."""
    start_workers(names, settings)
    for kind, group in by_kind(names, settings).items():
        for name, item in zip(group, each(kind, jobs.runs, group, (case,), settings, cancel), strict=True):
            run = failed(name, item, settings) if isinstance(item, pool.Died) else item
            if cache_suspected(name, run.status, run.message, settings):
                run = run_uncached(case, settings, cancel)
            if run.code:
                cache.trim()
            yield run


def time_all(case: Case, runs: Iterable[Run], settings: Settings, cancel: threading.Event = NEVER) -> Iterator[Run]:
    """The successful runs again, each with its warm time."""
    good = {run.name: run for run in runs if run.status == "ok" and run.name in settings.names}
    for kind, group in by_kind(good, settings).items():
        for name, item in zip(group, each(kind, jobs.timings, group, (case,), settings, cancel), strict=True):
            yield replace(good[name], seconds=None if isinstance(item, pool.Died) else item)
