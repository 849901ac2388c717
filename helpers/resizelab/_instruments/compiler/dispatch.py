"""The dispatch trace: who handles a call, for each kind of tensor and each grad mode."""

import itertools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

import pandas as pd
import torch

from ..._case.case import GRAD_MODES, Case, unchecked
from ..._judge.comparison import Comparison
from ..._runners import catalogue
from ..._runners.run import Run
from ..._runners.runner import Runner
from ..._torch import compiling, evidence
from ..._workers import errors, schedule
from ..._workers.calls import Call
from .handlers import kind_of_handler

_COLUMNS = ["handler", "functions", "tensor_class", "kernels", "while_tracing", "output_requires_grad"]


class Handler(NamedTuple):
    kind: str
    function: str
    tensor: str  # the class of the tensor that it was given


def trace(comparison: Comparison, progress: Callable[[str], None] = lambda words: None) -> pd.DataFrame:
    case = comparison.case
    runners = catalogue.built_in(comparison.settings)
    runners["compiled"].check_runnable()
    comparison.check_device()
    flags = (False, True) if case.input.is_floating_point() else (False,)
    rows = list(itertools.product((case.input.device.type, "meta", "compiled"), GRAD_MODES, flags))
    # All go to the compile worker, which has loaded the Python handlers.
    answers = schedule.each(_observe, [(runners["compiled"], runners["eager"], case, *row) for row in rows])
    seen = []
    for answer in answers:
        seen.append({"handler": f"{answer.status}: {answer.message}"} if isinstance(answer, Run) else answer)
        progress(f"call {len(seen)} of {len(rows)}")
    return pd.DataFrame(rows, columns=["call", "grad_mode", "requires_grad"]).join(pd.DataFrame(seen, columns=_COLUMNS))


def _observe(
    compiled: Runner, eager: Runner, case: Case, target: str, grad_mode: str, requires_grad: bool
) -> dict[str, Any]:
    call = Call(
        compiled if target == "compiled" else eager, unchecked(case, grad_mode=grad_mode, requires_grad=requires_grad)
    )
    compiling.forget()  # a decomposition runs only while tracing, so there has to be a trace
    try:
        with compiling.retracing(), call.ready() as resize:
            x = call.fresh_input()
            if target == "meta":
                x = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta", requires_grad=requires_grad)
            traced = _watch(resize, x)[1] if call.compiled else []
            with evidence.profiled() as ops:
                output, python = _watch(resize, x)
    except Exception as error:
        return {"handler": ": ".join(errors.classify(error))}
    kernels = ops.kernels()
    if python:  # the profiler also logs an op that Python handles, so its word comes second
        handler = next((h.kind for h in python if h.kind != "Python wrapper"), python[0].kind)
        kernels = ()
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


def _watch(resize: Callable[..., Any], x: torch.Tensor) -> tuple[Any, list[Handler]]:
    """The output, and the Python handlers that it entered, in order and each once. A profile hook needs no patch."""
    seen: dict[Handler, None] = {}

    def hook(frame: FrameType, event: str, _: Any) -> None:
        code = frame.f_code
        if event == "call" and (kind := kind_of_handler(code)):
            first = frame.f_locals.get(code.co_varnames[0])
            if isinstance(first, torch.Tensor):
                seen[Handler(kind, code.co_name, type(first).__name__)] = None

    previous = sys.getprofile()
    sys.setprofile(hook)
    try:
        return resize(x), list(seen)
    finally:
        sys.setprofile(previous)
