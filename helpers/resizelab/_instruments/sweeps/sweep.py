"""Many cases at once: running them in batches, and tabling the verdicts."""

import concurrent.futures as futures
import math
import pickle
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextvars import copy_context
from functools import cached_property
from typing import TYPE_CHECKING, Any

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
from ..._workers import jobs, pool, probing, schedule
from ..._workers.environment import usable_cores
from ..._workers.schedule import Task
from ..._workers.settings import make_settings

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
_BATCH, _BATCH_ELEMENTS = 50, 4_000_000
_MOST_WORKERS = 4


class _Shared:
    """What the tasks of one case share. The case is pickled, so that a process that only relays it needs no device."""

    def __init__(self, number: int, case: Case, runners: list[Runner], baseline: Runner | None) -> None:
        self.number, self.pickled, self.baseline = number, pickle.dumps(case), baseline
        self.runners = {runner.name: runner for runner in [*runners, baseline] if runner}

    @cached_property
    def judge(self) -> Judge:
        """In a worker: a brief judge, whose further runs are made in that same process."""
        return Judge(pickle.loads(self.pickled), self.runners, probing.responses, brief=True)

    @cached_property
    def base(self) -> Run:
        """The run that the others are compared with."""
        return jobs.execute(self.baseline, self.judge.case) if self.baseline else self.judge.reference()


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
    from tqdm.auto import tqdm

    settings = make_settings(**keywords)
    if against not in ("reference", "eager"):
        raise ValueError(f"against must be 'reference' or 'eager', not {against!r}.")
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
    workers = workers or min(_MOST_WORKERS, usable_cores())
    rows: list[Row] = []
    pending: list[futures.Future[Any]] = []
    cancel, interrupted = threading.Event(), False
    bar = tqdm(total=len(every) * len(swept), unit="run", disable=not progress, leave=False)
    with bar, cancelled_by(cancel), futures.ThreadPoolExecutor(workers) as threads:
        try:
            for batch in _batches(every, swept, baseline, workers):
                if executor:
                    pending.append(executor.submit(_listed, batch))
                else:  # a local batch hands over each row as it finishes, and ends on a cancel
                    pending.append(threads.submit(copy_context().run, rows.extend, _run_batch(batch)))
            while pending:
                for future in futures.wait(pending, 0.2, futures.FIRST_EXCEPTION).done:
                    pending.remove(future)
                    rows += future.result() or []  # a local batch has added its own
                bar.update(len(rows) - bar.n)
        except KeyboardInterrupt:
            interrupted = True
            for future in pending:
                if future.done() and not future.exception():
                    rows += future.result() or []
        finally:
            cancel.set()
            for future in pending:
                future.cancel()
    if interrupted:
        warnings.warn(f"The sweep was interrupted. Its {len(rows)} finished rows are returned.", stacklevel=2)
    table = _table(every, rows, settings)
    if isinstance(cases, Mapping):
        table.insert(1, "name", [list(cases)[k] for k in table["case_id"]])
    table["against"] = against
    table.attrs["interrupted"] = interrupted
    return table


def _batches(every: list[Case], swept: list[Runner], baseline: Runner | None, workers: int) -> Iterator[list[Task]]:
    for group in schedule.batches(swept):
        most = 1 if group[0].compiler else min(_BATCH, math.ceil(len(every) / workers))
        tasks: list[Task] = []
        elements = 0
        for number, case in enumerate(every):
            shared = _Shared(number, case, group, baseline)
            tasks += [(runner, shared) for runner in group]
            elements += case.input.numel()
            if len(tasks) >= most * len(group) or elements > _BATCH_ELEMENTS or number == len(every) - 1:
                yield tasks
                tasks, elements = [], 0


def _listed(tasks: list[Task]) -> list[Row]:
    return list(_run_batch(tasks))


def _run_batch(tasks: list[Task]) -> Iterator[Row]:
    """Pass the tasks to a worker of this process, so that a crash never reaches an executor."""
    for (runner, shared), row in zip(tasks, schedule.each(_row, tasks, schedule.UNLIMITED, fresh=True), strict=True):
        yield {"case_id": shared.number, **(_unjudged(row) if isinstance(row, Run) else row)}
        if runner.compiler:
            pool.keep_cache_within_cap()


def _columns(outcome: Outcome) -> Row:
    return {"outcome": outcome.state, "outcome_causes": outcome.causes, "outcome_of": outcome.of}


def outcome_in(row: Mapping[Any, Any]) -> Outcome:
    """From a row of a sweep's table."""
    return Outcome(row["outcome"], row["outcome_causes"], row["outcome_of"])


def _unjudged(run: Run) -> Row:
    return table_row(run, Finding(run.name, "reference", "output", "not-compared")) | _columns(Outcome(run.status))


def _row(runner: Runner, shared: _Shared) -> Row:
    """In a worker: judge there too, so that judging runs in parallel and no output has to travel."""
    judge, case, base = shared.judge, shared.judge.case, shared.base
    run = jobs.execute(runner, case)
    if run.status == "ok" and runner.worker.owner:
        run = jobs.with_later(run, jobs.later_calls(runner, case, jobs.fingerprint(runner, run.output)))
    findings = [judge.finding(run, base, of) for of in sides(case)]
    row = table_row(run, findings[0]) | _columns(outcome_of(case, runner, run, base, findings))
    for grad in findings[1:]:
        row |= {"grad_verdict": grad.verdict, "grad_causes": grad.causes, "grad_max_abs": grad.max_abs}
    if shared.baseline:
        row["form"] = other_form(run, base)
    return row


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


def _table(every: list[Case], rows: list[Row], settings: Settings) -> "pd.DataFrame":
    """Each row holds its own settings, which so survive filtering and `pd.concat`."""
    import pandas as pd

    described = [_described(case) | {"settings": settings} for case in every]
    order = list(settings.runners)
    rows = sorted(rows, key=lambda row: (row["case_id"], order.index(row["runner"])))
    empty = ["case_id", *_unjudged(Run("", "not-compared"))]
    table = pd.DataFrame([row | described[row["case_id"]] for row in rows], columns=None if rows else empty)
    return table.drop(columns="seconds")
