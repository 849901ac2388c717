"""The dispatch trace: who handles a call, for each kind of tensor and each grad mode."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import torch

from .._case import GRAD_MODES, Case, unchecked
from .._run import Settings
from .._running import jobs, pool, schedule
from .._torch import compiling, evidence, handlers

_COLUMNS = ["call", "grad_mode", "requires_grad", "handler", "functions", "tensor_class", "kernels", "while_tracing"]


def trace(case: Case, settings: Settings) -> pd.DataFrame:
    schedule.by_kind(["compiled"], settings)
    flags = (False, True) if case.input.is_floating_point() else (False,)
    tasks = list(itertools.product((case.input.device.type, "meta", "compiled"), GRAD_MODES, flags))
    rows = []
    for task, row in zip(tasks, schedule.each("compile", _trace, tasks, (case,), settings), strict=True):
        facts = {"handler": f"{row.status}: {row}"} if isinstance(row, pool.Died) else row
        rows.append(dict(zip(_COLUMNS, task, strict=False)) | facts)
    return pd.DataFrame(rows, columns=[*_COLUMNS, "output_requires_grad"])


def _trace(tasks: Sequence[tuple[str, str, bool]], case: Case, settings: Settings) -> Iterator[dict[str, Any]]:
    for target, grad_mode, requires_grad in tasks:
        variant = unchecked(case, grad_mode=grad_mode, requires_grad=requires_grad)
        try:
            yield _observe(jobs.Call(variant, "compiled" if target == "compiled" else "eager", settings), target)
        except Exception as error:
            yield {"handler": "{}: {}".format(*jobs.classify(error))}


def _observe(call: jobs.Call, target: str) -> dict[str, Any]:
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
