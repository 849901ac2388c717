"""Many cases at once: running them in batches, and tabling the verdicts."""

import concurrent.futures as futures
import math
import pickle
import threading
import uuid
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._cancelling import cancelled_by
from ..._case.case import Case, check_runnable, options_of, sides
from ..._case.tensors import dtype_name, memory_format
from ..._judge.comparison import table_row
from ..._judge.findings import Finding
from ..._judge.judge import Judge
from ..._judge.notes import other_form
from ..._judge.outcome import Outcome, outcome_of
from ..._runners import catalogue
from ..._runners.run import Run
from ..._runners.runner import Runner, Settings
from ..._torch.compiling import Traced
from ..._workers import jobs, pool, probing, schedule
from ..._workers.environment import usable_cores
from ..._workers.schedule import Task
from ..._workers.settings import make_settings
from ..progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
_BATCH = 50  # cases: enough to outweigh the trip to a worker, and few enough to share the work out evenly
_BATCH_ELEMENTS = 4_000_000  # of the inputs that travel together
_MOST_WORKERS = 4  # by default, as each takes a few hundred megabytes
_CALLS_FOR_DRIFT = 2  # the first call after a function is loaded cannot show it
_POLL = 0.2  # seconds between updates of the progress bar


class Grading:
    """One case, and what its runs share. The case is pickled, so that a process that only relays it needs no device."""

    def __init__(self, number: int, case: Case, baseline: Runner | None) -> None:
        self.number = number
        self.pickled = pickle.dumps(case)
        self.baseline = baseline

    @cached_property
    def judge(self) -> Judge:
        """In a worker: a brief judge, whose further runs are made in that same process."""
        self.runners = {self.baseline.name: self.baseline} if self.baseline else {}
        return Judge(pickle.loads(self.pickled), self.runners, probing.responses, brief=True)

    @cached_property
    def base(self) -> Run:
        """The run that the others are compared with."""
        return jobs.execute(self.baseline, self.judge.case) if self.baseline else self.judge.reference()

    def gives_up(self, deaths: list[Run]) -> bool:
        """Whether to leave the rest of a batch, after these runs have ended their workers."""
        return False

    def run(self, runner: Runner) -> Run:
        """With what later calls show of a user's function."""
        case = self.judge.case
        run = jobs.execute(runner, case)
        if run.status != "ok" or not runner.worker.owner:
            return run
        later = jobs.later_calls(runner, case, jobs.fingerprint(runner, run.output), _CALLS_FOR_DRIFT)
        return jobs.with_later(run, later)

    def outcome(self, runner: Runner, run: Run, findings: list[Finding]) -> Outcome:
        return outcome_of(self.judge.case, runner, run, self.base, findings)

    def agrees_with_eager(self, run: Run, eager: Run, of: str) -> bool:
        """To within rounding, for a case on which eager leaves the definition.

        Each element's own allowance is for the pixels that the definition reads, and eager then reads others.
        """
        apart = self.judge.gap(run, eager, of)
        if apart is None:
            return False
        allowance = np.asarray(self.judge.allowance(run, eager, of, ...))
        return bool(apart.max_abs <= allowance.max(where=np.isfinite(allowance), initial=0))

    def findings(self, run: Run) -> list[Finding]:
        """On the output, then on any gradient."""
        return [self.judge.finding(run, self.base, of) for of in sides(self.judge.case)]

    def row(self, runner: Runner) -> Row:
        """In a worker: judge there too, so that judging runs in parallel and no output has to travel."""
        base = self.base  # it runs first, before a user's function can leave anything behind
        run = self.run(runner)
        self.runners[runner.name] = on_graph_of(runner, run.traced_on)
        findings = self.findings(run)
        outcome = self.outcome(runner, run, findings)
        row = table_row(run, findings[0]) | outcome_columns(outcome)
        row["worst"] = findings[-1 if outcome.of == "grad" else 0].worst
        for grad in findings[1:]:
            row |= {"grad_verdict": grad.verdict, "grad_causes": grad.causes, "grad_max_abs": grad.max_abs}
        if self.baseline:
            row["form"] = other_form(run, base)
        if runner.compiler and runner.compiler.dynamic:
            row |= {"traced_on": run.traced_on, "compiled_for": run.compiled_for}
        return row


def on_graph_of(runner: Runner, traced_on: Traced | None) -> Runner:
    """For further runs, which must go through the graph that this run did, and not through a fresh trace."""
    if not (runner.compiler and runner.compiler.dynamic):
        return runner
    return replace(runner, compiler=replace(runner.compiler, history="", traced_on=traced_on))


def sweep(
    cases: Iterable[Case] | Mapping[str, Case],
    *,
    against: str = "reference",
    executor: futures.Executor | None = None,
    workers: int | None = None,
    progress: bool = True,
    **keywords: Any,
) -> "pd.DataFrame":
    """Grade every runner on every case against the reference: one row for each. It takes `compare`'s keywords.

    `cases` may be a dict, whose keys become the column "name". `against="eager"` makes it a check of parity.
    Batches of cases go to `executor`, or else to `workers` local processes. A crash costs one row. An interrupt
    returns the finished rows, with a warning and `table.attrs["interrupted"]` set.
    """
    settings = make_settings(**keywords)
    check_against(against)
    baseline = catalogue.built_in(settings).get(against)
    swept = [runner for runner in settings.runners.values() if runner.name != against]
    for runner in swept:
        runner.check_runnable()
    cases = [cases] if isinstance(cases, Case) else cases
    every = list(cases.values() if isinstance(cases, Mapping) else cases)
    for case in every:
        check_runnable(case)
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise ValueError(f"workers must be a whole number above zero, not {workers!r}.")
    workers = workers or default_workers()
    gradings = [Grading(number, case, baseline) for number, case in enumerate(every)]
    batches = []
    for group in schedule.batches(swept):
        batches += [tasks_of(group, [gradings[k] for k in part]) for part in _parts(every, group[0], workers)]
    rows, interrupted = run_batches(batches, executor, workers, progress)
    if interrupted:
        warnings.warn(f"The sweep was interrupted. Its {len(rows)} finished rows are returned.", stacklevel=2)
    table = table_of(every, rows, settings, against)
    if isinstance(cases, Mapping):
        table.insert(1, "name", [list(cases)[k] for k in table["case_id"]])
    table.attrs["interrupted"] = interrupted
    return table


def default_workers() -> int:
    return min(_MOST_WORKERS, usable_cores())


def check_against(against: str) -> None:
    if against not in ("reference", "eager"):
        raise ValueError(f"against must be 'reference' or 'eager', not {against!r}.")


def _parts(every: list[Case], runner: Runner, workers: int) -> Iterable[list[int]]:
    """The numbers of the cases, in batches. Cases that could share a dynamic graph stay together, and in order."""
    if runner.compiler and runner.compiler.dynamic:
        families = defaultdict(list)
        for number, case in enumerate(every):
            families[case.mode, case.input.dtype].append(number)
        return families.values()
    most = 1 if runner.compiler else min(_BATCH, math.ceil(len(every) / workers))
    parts: list[list[int]] = []
    elements = 0
    for number, case in enumerate(every):
        if not parts or len(parts[-1]) >= most or elements > _BATCH_ELEMENTS:
            parts.append([])
            elements = 0
        parts[-1].append(number)
        elements += case.input.numel()
    return parts


def tasks_of(runners: list[Runner], gradings: Iterable[Grading]) -> list[Task]:
    """One batch. Its dynamic graphs are its own, so that no row depends on what a worker did before."""
    history = uuid.uuid4().hex
    runners = [replace(r, compiler=replace(r.compiler, history=history)) if r.compiler else r for r in runners]
    return [(runner, grading) for grading in gradings for runner in runners]


def run_batches(
    batches: list[list[Task]], executor: futures.Executor | None, workers: int, progress: bool
) -> tuple[list[Row], bool]:
    """The finished rows, and whether the user interrupted."""
    rows: list[Row] = []
    pending: list[futures.Future[Any]] = []
    cancel = threading.Event()
    with (
        progress_bar(sum(map(len, batches)), progress) as bar,
        cancelled_by(cancel),
        futures.ThreadPoolExecutor(workers) as threads,
    ):
        try:
            for batch in batches:
                if executor:
                    pending.append(executor.submit(_listed, batch))
                else:  # a local batch hands over each row as it finishes, and ends on a cancel
                    pending.append(threads.submit(copy_context().run, rows.extend, _run_batch(batch)))
            while pending:
                for future in futures.wait(pending, _POLL, futures.FIRST_EXCEPTION).done:
                    pending.remove(future)
                    rows += future.result() or []  # a local batch has added its own
                bar.update(len(rows) - bar.n)
        except KeyboardInterrupt:
            for future in pending:
                if future.done() and not future.exception():
                    rows += future.result() or []
            return rows, True
        finally:
            cancel.set()
            for future in pending:
                future.cancel()
    return rows, False


def _listed(tasks: list[Task]) -> list[Row]:
    return list(_run_batch(tasks))


def _run_batch(tasks: list[Task]) -> Iterator[Row]:
    """Pass the tasks to a worker of this process, so that a crash never reaches an executor."""
    deaths = []
    for (_, grading), row in zip(tasks, schedule.each(_row, tasks, schedule.UNLIMITED, fresh=True), strict=True):
        yield {"case_id": grading.number, **(unjudged(row) if isinstance(row, Run) else row)}
        if isinstance(row, Run):
            deaths.append(row)
            if grading.gives_up(deaths):
                break
    if tasks[0][0].compiler:
        pool.keep_cache_within_cap()


def outcome_columns(outcome: Outcome) -> Row:
    return {"outcome": outcome.state, "outcome_causes": outcome.causes, "outcome_of": outcome.of}


def outcome_in(row: Mapping[Any, Any]) -> Outcome:
    """From a row of a sweep's table."""
    return Outcome(row["outcome"], row["outcome_causes"], row["outcome_of"])


def unjudged(run: Run) -> Row:
    return table_row(run, Finding(run.name, "reference", "output", "not-compared")) | outcome_columns(
        Outcome(run.status)
    )


def _row(runner: Runner, grading: Grading) -> Row:
    return grading.row(runner)


def _described(case: Case) -> Row:
    return {
        "mode": case.mode,
        "dtype": dtype_name(case.input.dtype),
        "input_size": tuple(case.input.shape[2:]),
        "output_size": case.output_size,
        **{key: value for key, value in options_of(case).items() if key not in ("mode", "size")},
        "input_shape": tuple(case.input.shape),
        "input_strides": case.input.stride(),
        "input_format": memory_format(case.input),
        "device": str(case.input.device),
        "case": case,
    }


def table_of(every: list[Case], rows: list[Row], settings: Settings, against: str) -> "pd.DataFrame":
    """Each row holds the settings that repeat it, which so survive filtering and `pd.concat`."""
    import pandas as pd

    described = [_described(case) for case in every]
    order = list(settings.runners)
    rows = sorted(rows, key=lambda row: (row["case_id"], order.index(row["runner"])))
    for row in rows:
        row |= described[row["case_id"]] | {"settings": settings}
        if row.get("traced_on") and outcome_in(row).failed:
            row["settings"] = settings.with_compiler(replace(settings.compiler, traced_on=row["traced_on"]))
    empty = ["case_id", *unjudged(Run("", "not-compared"))]
    return pd.DataFrame(rows, columns=None if rows else empty).drop(columns="seconds").assign(against=against)
