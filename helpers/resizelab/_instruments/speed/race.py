"""A race: every runner is graded, and those that are right are timed side by side in one worker."""

import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent import futures
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._cancelling import cancelled_by
from ..._case.case import Case, check_runnable
from ..._runners import catalogue
from ..._runners.run import Run
from ..._runners.runner import Runner, Settings, WorkerKind
from ..._workers import pool, schedule
from ..._workers.sending import ship
from ..._workers.settings import make_settings
from ..progress import progress_bar
from .grading import UNTIMED, RaceGrading, grade
from .results import EAGER, TORCH, Race, Row
from .turns import Timed, take_turns

Named = list[tuple[Any, Case]]  # each case, after its name or None
_POLL = 0.2  # seconds between updates of the progress bar


def race(
    cases: Case | Iterable[Case] | Mapping[str, Case],
    candidates: Mapping[str, Callable[..., Any]] | None = None,
    *,
    backend: str | Callable[..., Any] | None = "inductor",
    dynamic: bool = False,
    progress: bool = True,
) -> Race:
    """How fast each candidate is, beside eager and what `torch.compile` gives today, and why.

    `cases` are as for `sweep`. Each candidate is compiled in the place of torch's decomposition, or with `backend=None`
    runs as it is. One that is wrong is not timed. An interrupt returns the finished cases, with a warning.
    """
    pool.running_server()
    named = _named(cases)
    settings = make_settings([], "inductor" if backend is None else backend, dynamic)
    runners = entrants(settings, _shipped(candidates), compiles=backend is not None)
    finished, is_interrupted = _run_until_interrupted(named, runners, progress)
    if is_interrupted:
        warnings.warn(f"The race was interrupted after {len(finished)} of its {len(named)} cases.", stacklevel=2)
    return Race([row for rows in finished for row in rows], runners, is_interrupted)


def _run_until_interrupted(named: Named, runners: list[Runner], progress: bool) -> tuple[list[list[Row]], bool]:
    """The rows of each finished case. The work has a thread of its own, so that this one can show the progress."""
    finished: list[list[Row]] = []
    steps: list[str] = []
    cancel = threading.Event()
    with (
        progress_bar(len(named) * (len(runners) + 1), progress) as bar,
        cancelled_by(cancel),
        futures.ThreadPoolExecutor(1) as thread,
    ):
        work = thread.submit(copy_context().run, finished.extend, _run_cases(named, runners, steps.append))
        try:
            while futures.wait([work], _POLL).not_done:
                bar.update(len(steps) - bar.n)
            work.result()
        except KeyboardInterrupt:
            return finished, True
        finally:
            cancel.set()
    return finished, False


def _named(cases: Any) -> Named:
    if isinstance(cases, Mapping):
        named = list(cases.items())
    else:
        named = [(None, case) for case in (cases if isinstance(cases, Iterable) else [cases])]
    if not named:
        raise ValueError("There is no case to race on.")
    for _, case in named:
        check_runnable(case)
    return named


def _shipped(candidates: Any) -> dict[str, Any]:
    if not isinstance(candidates, Mapping | None):
        raise ValueError("candidates must map names to functions, as in {'mine': function}.")
    for name in candidates or {}:
        if not isinstance(name, str) or name in ("", "reference", EAGER, TORCH):
            raise ValueError(f"{name!r} cannot name a candidate: it must be text, and not eager, torch or reference.")
    return {name: ship(function) for name, function in (candidates or {}).items()}


def entrants(settings: Settings, functions: Mapping[str, Any], compiles: bool = True) -> list[Runner]:
    """Eager, torch's own under the settings' compiler, and a runner for each function that has been shipped."""
    built_in = catalogue.built_in(replace(settings, decomposition=None))
    runners = [built_in[EAGER], replace(built_in["compiled"], name=TORCH)]
    for name, function in functions.items():
        like = catalogue.built_in(replace(settings, decomposition=function))["compiled" if compiles else "decomposed"]
        runners.append(replace(like, name=name, decomposes=False))
    return runners


def race_one(case: Case, runners: list[Runner], done: Callable[[str], None]) -> Race:
    """For a widget, which shows its own progress."""
    (rows,) = _run_cases([(None, case)], runners, done)
    return Race(rows, runners)


@dataclass(frozen=True)
class _Placed(Runner):
    """Sends a runner's job to the worker that the whole race shares, in place of its own."""

    kind: WorkerKind = WorkerKind()

    @property
    def worker(self) -> WorkerKind:
        return self.kind


def _run_cases(named: Named, runners: list[Runner], done: Callable[[str], None]) -> Iterator[list[Row]]:
    """The rows of each case in turn. The first runner is eager. `done` is told of each step that ends.

    Each runner is graded in a job of its own, so that a crash costs one row. Dynamic graphs serve all the cases.
    """
    history = uuid.uuid4().hex
    runners = [replace(r, compiler=replace(r.compiler, history=history)) if r.compiler else r for r in runners]
    kind = WorkerKind(any(r.compiler for r in runners), "race" + "".join(r.worker.owner for r in runners))
    placed = [_Placed(**vars(runner), kind=kind) for runner in runners]
    for number, (name, case) in enumerate(named):
        grading = RaceGrading(number, case, runners[0])
        tasks = [(place, runner, grading) for place, runner in zip(placed, runners, strict=True)]
        rows = {}
        for runner, graded in zip(runners, schedule.each(grade, tasks), strict=True):
            if isinstance(graded, Run):  # the worker died
                graded = {"verdict": graded.status, "causes": (), "message": graded.message}
            rows[runner.name] = {"case_id": number, "name": name, "runner": runner.name, "case": case} | graded
            done(f"graded {runner.name}")
        _add_times(rows, placed[0], runners, case)
        done("timed")
        yield list(rows.values())
    pool.keep_cache_within_cap()


def _time(_: Runner, runners: list[Runner], case: Case) -> list[Timed]:
    return take_turns(runners, case)


def _add_times(rows: dict[str, Row], place: Runner, runners: list[Runner], case: Case) -> None:
    """Eager is the yardstick wherever it runs, even if it is wrong. It runs twice, to show the noise."""
    eager, *others = runners
    yardsticks = [eager, eager] if rows[EAGER].get("output_format") else []
    timed = yardsticks + [runner for runner in others if rows[runner.name]["verdict"] not in UNTIMED]
    if not timed:
        return
    results = schedule.call(_time, place, timed, case)
    if isinstance(results, Run):
        results = [Timed(failure=f"The runners' turns ended early. {results.message}") for _ in timed]
    base = results[0] if yardsticks and not results[0].failure else None
    for runner, result in zip(reversed(timed), reversed(results), strict=True):  # so eager's first turns stand
        rows[runner.name] |= _figures(result, base)
    if base and not results[1].failure:
        again = np.median(base.rounds, axis=0) / np.median(results[1].rounds, axis=0)
        for row in rows.values():
            row["noise"] = max(again, key=lambda ratio: abs(ratio - 1))


def _figures(timed: Timed, base: Timed | None) -> Row:
    """A time is the median of the rounds. A speed-up's range is that of the rounds' own speed-ups."""
    if timed.failure:
        return {"verdict": "error", "causes": (), "message": timed.failure}
    figures: Row = {"code": timed.code} | (timed.counts._asdict() if timed.counts else {})
    for side, seconds in enumerate(np.transpose(timed.rounds)):
        prefix = "backward_" if side else ""
        figures[f"{prefix}ms"] = 1000 * np.median(seconds)
        if base:
            eagers = np.transpose(base.rounds)[side]
            figures[f"{prefix}speedup"] = np.median(eagers) / np.median(seconds)
            figures[f"{prefix}low"] = min(eagers / seconds)
            figures[f"{prefix}high"] = max(eagers / seconds)
    return figures
