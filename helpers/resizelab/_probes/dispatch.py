"""The dispatch trace: who handles a call, for each kind of tensor and each grad mode."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import torch

from .._case.case import GRAD_MODES, Case, unchecked
from .._judge.comparison import Comparison
from .._runners import catalogue
from .._runners.runner import Conditions, Runner
from .._torch import compiling, evidence, handlers
from .._workers import errors, pool, schedule
from .._workers.calls import Call

_COLUMNS = ["call", "grad_mode", "requires_grad", "handler", "functions", "tensor_class", "kernels", "while_tracing"]


def trace(comparison: Comparison) -> pd.DataFrame:
    case, settings = comparison.case, comparison.settings
    compiled = catalogue.compiled(settings.compiler, settings.decomposition)
    compiled.check_runnable()
    comparison.check_device()
    calls = {case.input.device.type: catalogue.EAGER, "meta": catalogue.EAGER, "compiled": compiled}
    flags = (False, True) if case.input.is_floating_point() else (False,)
    tasks = list(itertools.product(calls, GRAD_MODES, flags))
    rows = []
    items = schedule.each(compiled.worker, _trace, tasks, (case, calls), settings.conditions)
    for task, row in zip(tasks, items, strict=True):
        facts = {"handler": f"{row.status}: {row}"} if isinstance(row, pool.Died) else row
        rows.append(dict(zip(_COLUMNS, task, strict=False)) | facts)
    return pd.DataFrame(rows, columns=[*_COLUMNS, "output_requires_grad"])


def _trace(
    tasks: Sequence[tuple[str, str, bool]], case: Case, calls: dict[str, Runner], conditions: Conditions
) -> Iterator[dict[str, Any]]:
    for target, grad_mode, requires_grad in tasks:
        variant = unchecked(case, grad_mode=grad_mode, requires_grad=requires_grad)
        try:
            yield _observe(Call(variant, calls[target], conditions), target)
        except Exception as error:
            yield {"handler": "{}: {}".format(*errors.classify(error))}


def _observe(call: Call, target: str) -> dict[str, Any]:
    compiling.forget()  # a decomposition runs only while tracing, so there has to be a trace
    with compiling.retracing(), call.ready() as resize:
        x = call.fresh_input()
        if target == "meta":
            x = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta", requires_grad=x.requires_grad)
        traced = handlers.watch(lambda: resize(x))[1] if call.compiled else []
        (output, python), ops = evidence.profile(lambda: handlers.watch(lambda: resize(x)))
    kernels = ops.kernels()
    if python:  # the profiler also logs an op that Python handles, so its word comes second
        handler, kernels = next((h.kind for h in python if h.kind != "Python wrapper"), python[0].kind), ()
    elif kernels:
        handler = "C++ meta function" if target == "meta" else "C++ kernel"
    else:
        handler = "generated code" if call.compiled and call.compiled.ran and call.compiled.ran.code else "traced graph"
    return {
        "handler": handler,
        "functions": tuple(dict.fromkeys(h.function for h in python or traced)),
        "tensor_class": python[0].tensor if python else type(x).__name__,
        "kernels": kernels,
        "while_tracing": tuple(dict.fromkeys(f"{h.kind} on {h.tensor}" for h in traced)),
        "output_requires_grad": output.requires_grad,
    }
