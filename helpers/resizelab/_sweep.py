"""Many cases at once: building them from lists of options, running them, and tabling the verdicts."""

import concurrent.futures as futures
import contextlib
import itertools
import math
import os
import pickle
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import torch

from ._analysis.findings import Finding, Judge
from ._case import DTYPES, OTHER_DTYPES, Case, wants_grad
from ._inputs.images import load_image
from ._inputs.patterns import PATTERNS, pattern
from ._result import check_case, summary
from ._run import Run, Settings
from ._running import cache, jobs, pool, schedule
from ._tensors import dtype_name, memory_format, with_dtype, with_layout

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
_BATCH, _BATCH_ELEMENTS = 50, 4_000_000


def cases(
    input: Any = "noise", *, shape: Any = None, dtype: Any = None, layout: Any = None, **keywords: Any
) -> list[Case]:
    """One Case for every combination. A list (or range) holds the options of an argument; a tuple is one value.

    `input` is a tensor, an image, or the name of a pattern of `shape` (N, C, spatial axes). `layout` is "contiguous",
    "channels_last" or "channels_last, then x[0][None]". The other keywords are Case's. Combinations that torch's
    signature forbids are left out.
    """

    def options(value: Any) -> list[Any]:
        return list(value) if isinstance(value, list | range) else [value]

    found, refusal = [], ValueError("An empty list of options leaves no case.")
    for source, dims, kind, order in itertools.product(*map(options, (input, shape, dtype, layout))):
        if isinstance(source, str) and source in PATTERNS:
            if dims is not None and (not isinstance(dims, tuple) or len(dims) < 3):
                raise ValueError(
                    f"shape must be a tuple of N, C and the spatial axes, or a list of them, not {dims!r}."
                )
            x = pattern(source, dims[2:], dims[0] * dims[1]).reshape(dims) if dims else pattern(source)
        else:
            x = source if isinstance(source, torch.Tensor) else load_image(source)
        if kind is not None:
            if dtype_name(kind) not in DTYPES + OTHER_DTYPES:
                raise ValueError(f"dtype must be one of {', '.join(DTYPES + OTHER_DTYPES)}, not {kind!r}.")
            x = with_dtype(x, getattr(torch, dtype_name(kind)))
        x = x if order is None else with_layout(x, order)
        for values in itertools.product(*map(options, keywords.values())):
            try:
                found.append(Case(x, **dict(zip(keywords, values, strict=True))))
            except ValueError as error:
                if "past the limit" in str(error):
                    raise
                refusal = error
    if not found:
        raise refusal
    return found


def sweep(
    cases: Iterable[Case],
    *,
    executor: futures.Executor | None = None,
    workers: int | None = None,
    progress: bool = True,
    **keywords: Any,
) -> "pd.DataFrame":
    """Grade every runner on every case against the reference: one row for each. It takes `compare`'s keywords.

    Batches of cases go to `executor`, or else to `workers` local processes. A crash costs one row. An interrupt
    returns the finished rows, with a warning and `table.attrs["interrupted"]` set.
    """
    from tqdm.auto import tqdm

    settings = schedule.make_settings(**keywords)
    every: list[Case] = [cases] if isinstance(cases, Case) else list(cases)
    for case in every:
        check_case(case)
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise ValueError(f"workers must be a whole number above zero, not {workers!r}.")
    workers = workers or min(4, os.cpu_count() or 1)
    rows: list[Row] = []
    cancel, pending, interrupted = threading.Event(), [], False
    with contextlib.ExitStack() as stack:
        bar = stack.enter_context(
            tqdm(total=len(every) * len(settings.names), unit="run", disable=not progress, leave=False)
        )
        try:
            threads = executor or stack.enter_context(futures.ThreadPoolExecutor(workers))
            for kind, names in schedule.by_kind(settings.names, settings).items():
                for batch in _batches(every, 1 if kind == "compile" else min(_BATCH, math.ceil(len(every) / workers))):
                    # As bytes, so that a forked or remote process only relays them and needs no device.
                    tasks = [(k, case, name) for k in batch for case in [pickle.dumps(every[k])] for name in names]
                    local = () if executor else (rows.append, cancel)
                    pending.append(threads.submit(_run_batch, kind, tasks, settings, *local))
            while pending:
                futures.wait(pending, 0.2, futures.FIRST_EXCEPTION)
                for future in [future for future in pending if future.done()]:
                    pending.remove(future)
                    rows += future.result()
                bar.update(len(rows) - bar.n)
        except KeyboardInterrupt:
            interrupted = True
            rows += [row for f in pending if f.done() and not f.cancelled() and not f.exception() for row in f.result()]
        finally:
            cancel.set()
            for future in pending:
                future.cancel()
    if interrupted:
        warnings.warn(f"The sweep was interrupted. Its {len(rows)} finished rows are returned.", stacklevel=2)
    return _table(every, rows, settings, {"interrupted": interrupted})


def _batches(every: Sequence[Case], most: int) -> Iterator[list[int]]:
    batch: list[int] = []
    elements = 0
    for k, case in enumerate(every):
        batch.append(k)
        elements += case.input.numel()
        if len(batch) >= most or elements > _BATCH_ELEMENTS or k == len(every) - 1:
            yield batch
            batch, elements = [], 0


def _run_batch(
    kind: str,
    tasks: list[tuple[int, bytes, str]],
    settings: Settings,
    keep: Callable[[Row], None] | None = None,
    cancel: threading.Event = schedule.NEVER,
) -> list[Row]:
    """On the executor: pass the tasks to a worker of this process, so that a crash never reaches the executor."""
    rows: list[Row] = []
    for (k, case, name), row in zip(tasks, schedule.each(kind, _rows, tasks, (), settings, cancel, 1024), strict=True):
        if isinstance(row, pool.Died):
            row = summary(schedule.failed(name, row, settings), Finding(name, "reference", "output", "not-compared"))
        if schedule.cache_suspected(name, row["status"], row["message"], settings):
            judge = Judge(pickle.loads(case))
            row = _row(judge, judge.reference(), schedule.run_uncached(judge.case, settings, cancel))
        (keep or rows.append)({"case_id": k, **row})
    if kind == "compile":
        cache.trim()
    return rows


def _rows(tasks: Sequence[tuple[int, bytes, str]], settings: Settings) -> Iterator[Row]:
    """In a worker: judge there too, so that judging runs in parallel and no output has to travel."""
    for _, group in itertools.groupby(tasks, key=lambda task: task[0]):
        names = list(group)
        judge = Judge(pickle.loads(names[0][1]))
        reference = judge.reference()
        for _, _, name in names:
            yield _row(judge, reference, jobs.execute(judge.case, name, settings))


def _row(judge: Judge, reference: Run, run: Run) -> Row:
    row = summary(run, judge.finding(run, reference, "output"))
    if wants_grad(judge.case):
        grad = judge.finding(run, reference, "grad")
        row |= {"grad_verdict": grad.verdict, "grad_causes": grad.causes, "grad_max_abs": grad.max_abs}
    return row


class _Shared:
    """Carries the settings in `table.attrs`, which pandas deep-copies at every step."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __deepcopy__(self, memo: Any) -> "_Shared":
        return self


def _table(every: list[Case], rows: list[Row], settings: Settings, attrs: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    described = [
        {
            "mode": case.mode,
            "dtype": dtype_name(case.input.dtype),
            "input_size": tuple(case.input.shape[2:]),
            "output_size": case.output_size,
            **{key: value for key, value in vars(case).items() if key not in ("input", "mode", "size")},
            "input_shape": tuple(case.input.shape),
            "input_strides": case.input.stride(),
            "input_format": memory_format(case.input),
            "device": str(case.input.device),
            "case": case,
        }
        for case in every
    ]
    rows = sorted(rows, key=lambda row: (row["case_id"], settings.names.index(row["runner"])))
    empty = ["case_id", *summary(Run("", ""), Finding("", "", "output", ""))]
    table = pd.DataFrame([row | described[row["case_id"]] for row in rows], columns=None if rows else empty)
    table = table.drop(columns="seconds")
    table.attrs.update(attrs, settings=_Shared(settings))
    return table
