"""Many cases at once: running them in batches, and tabling the verdicts."""

import concurrent.futures as futures
import itertools
import math
import pickle
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from .._cancelling import cancelled_by
from .._case.case import Case, check_runnable, options_of, wants_grad
from .._case.tensors import dtype_name, memory_format
from .._judge.comparison import table_row
from .._judge.findings import Finding
from .._judge.notes import other_form
from .._runners import catalogue
from .._runners.run import Run
from .._runners.runner import Conditions, Runner, Settings, WorkerKind
from .._workers import jobs, pool, schedule
from .._workers.environment import usable_cores
from .._workers.settings import make_settings
from .comparing import local_judge

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
Task = tuple[int, bytes, Runner]  # the case's number, and the case pickled: a relaying process then needs no device
_BATCH, _BATCH_ELEMENTS = 50, 4_000_000
_MOST_WORKERS = 4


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
    if against not in ("reference", catalogue.EAGER.name):
        raise ValueError(f"against must be 'reference' or 'eager', not {against!r}.")
    baseline = None if against == "reference" else catalogue.EAGER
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
            for kind, tasks in _batches(every, swept, workers):
                batch = kind, tasks, baseline, settings.conditions
                if executor:
                    pending.append(executor.submit(_listed, *batch))
                else:  # a local batch hands over each row as it finishes, and ends on a cancel
                    pending.append(threads.submit(copy_context().run, rows.extend, _run_batch(*batch)))
            while pending:
                for future in futures.wait(pending, 0.2, futures.FIRST_EXCEPTION).done:
                    pending.remove(future)
                    rows += future.result() or []
                bar.update(len(rows) - bar.n)
        except KeyboardInterrupt:
            interrupted = True
            rows += [row for f in pending if executor and f.done() and not f.exception() for row in f.result()]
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


def _batches(every: Sequence[Case], swept: list[Runner], workers: int) -> Iterator[tuple[WorkerKind, list[Task]]]:
    for group in schedule.batches(swept):
        kind = group[0].worker
        most = 1 if kind.compiles else min(_BATCH, math.ceil(len(every) / workers))
        tasks: list[Task] = []
        elements = 0
        for k, case in enumerate(every):
            pickled = pickle.dumps(case)
            tasks += [(k, pickled, runner) for runner in group]
            elements += case.input.numel()
            if len(tasks) >= most * len(group) or elements > _BATCH_ELEMENTS or k == len(every) - 1:
                yield kind, tasks
                tasks, elements = [], 0


def _listed(*batch: Any) -> list[Row]:
    return list(_run_batch(*batch))


def _run_batch(kind: WorkerKind, tasks: list[Task], baseline: Runner | None, conditions: Conditions) -> Iterator[Row]:
    """Pass the tasks to a worker of this process, so that a crash never reaches an executor."""
    items = schedule.each(kind, _rows, tasks, (baseline,), conditions, schedule.UNLIMITED, fresh=True)
    for (k, _, runner), row in zip(tasks, items, strict=True):
        if isinstance(row, pool.Died):
            nothing = Finding(runner.name, "reference", "output", "not-compared")
            row = table_row(schedule.failed(runner, row, conditions), nothing)
        yield {"case_id": k, **row}
    if kind.compiles:
        pool.keep_cache_within_cap()


def _rows(tasks: Sequence[Task], baseline: Runner | None, conditions: Conditions) -> Iterator[Row]:
    """In a worker: judge there too, so that judging runs in parallel and no output has to travel."""
    for (_, pickled), group in itertools.groupby(tasks, key=lambda task: task[:2]):
        runners = {runner.name: runner for _, _, runner in group}
        judge = local_judge(pickle.loads(pickled), runners | {catalogue.EAGER.name: catalogue.EAGER}, conditions)
        base = jobs.execute(judge.case, baseline, conditions) if baseline else judge.reference()
        for runner in runners.values():
            run = jobs.execute(judge.case, runner, conditions)
            if run.status == "ok" and runner.worker.owner:
                first = jobs.fingerprint(runner, run.output)
                run = jobs.with_later(run, *jobs.later_calls([first], judge.case, runner, conditions))
            row = table_row(run, judge.finding(run, base, "output"))
            if wants_grad(judge.case):
                grad = judge.finding(run, base, "grad")
                row |= {"grad_verdict": grad.verdict, "grad_causes": grad.causes, "grad_max_abs": grad.max_abs}
            if baseline:
                row["form"] = other_form(run, base)
            yield row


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
    empty = ["case_id", *table_row(Run("", ""), Finding("", "", "output", ""))]
    table = pd.DataFrame([row | described[row["case_id"]] for row in rows], columns=None if rows else empty)
    return table.drop(columns="seconds")
