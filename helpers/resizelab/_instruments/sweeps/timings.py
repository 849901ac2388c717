"""A verified function's times beside eager's, at sizes that models use."""

import itertools
from typing import Any

import pandas as pd
import torch
from torch.utils.benchmark import Timer

from ..._case.case import Case, per_axis, wants_grad
from ..._case.tensors import shape_text
from ..._runners import catalogue
from ..._runners.run import Run
from ..._runners.runner import Runner
from ..._workers import schedule
from ..._workers.calls import Call
from .options import cases

_SIZES = {  # by the number of axes: an input that is shrunk for a model, and features that a decoder doubles
    1: [((8, 1, 48_000), 1 / 3), ((8, 256, 1024), 2)],
    2: [((1, 3, 720, 1280), 0.35), ((8, 64, 64, 64), 2)],
    3: [((1, 1, 128, 160, 160), 0.6), ((1, 32, 24, 32, 32), 2)],
}
_LEAST_SECONDS = 0.1  # of calls, for one median


def timings(ran: pd.DataFrame) -> pd.DataFrame:
    """`ran` has the rows of `verify`'s table that gave an output. Each mode is timed in float32, if that ran."""
    ran = ran.sort_values("dtype", key=lambda names: names != "float32", kind="stable")
    rows = []
    for _, row in ran[ran["grad_mode"] == "grad"].drop_duplicates(["runner", "mode", "antialias"]).iterrows():
        runners = {"": row.settings.runners[row.runner], "eager_": catalogue.built_in(row.settings)["eager"]}
        for case, layout in _at_model_sizes(row.case):
            found = dict(runner=row.runner, mode=row["mode"], antialias=row.antialias, dtype=row["dtype"])
            found |= dict(input=shape_text(case.input.shape), output=shape_text(case.output_size), format=layout)
            for prefix, runner in runners.items():
                times = schedule.call(_times, runner, case)
                found |= {prefix + key: value for key, value in _or_why_not(times).items()}
            rows.append(found)
    return pd.DataFrame(rows)


def _or_why_not(times: dict[str, Any] | Run) -> dict[str, Any]:
    return {"message": times.message} if isinstance(times, Run) else times


def _at_model_sizes(like: Case) -> list[tuple[Case, str]]:
    found = []
    for (shape, scale), layout in itertools.product(_SIZES[like.input.ndim - 2], ("contiguous", "channels_last")):
        call: dict[str, Any] = dict(mode=like.mode, antialias=like.antialias, align_corners=like.align_corners)
        call |= (
            dict(size=tuple(int(n * scale) for n in shape[2:]))
            if like.size
            else dict(scale_factor=per_axis(scale, like))
        )
        x = like.input
        (case,) = cases(
            shape=shape, dtype=x.dtype, layout=layout, device=x.device, requires_grad=like.requires_grad, **call
        )
        found.append((case, layout))
    return found


def _times(runner: Runner, case: Case) -> dict[str, Any]:
    """In a worker. The timer warms up, and waits for the device."""

    def milliseconds(statement: str, **names: Any) -> float:
        timer = Timer(statement, globals={"torch": torch, **names}, num_threads=runner.conditions.threads)
        return 1000 * timer.blocked_autorange(min_run_time=_LEAST_SECONDS).median

    call = Call(runner, case)
    times: dict[str, Any] = {}
    try:
        with call.ready() as resize:
            x = call.fresh_input()
            y = resize(x)  # this may compile
            times["forward_ms"] = milliseconds("resize(x)", resize=resize, x=x)
            if wants_grad(case):
                backward = "torch.autograd.grad(y, x, g, retain_graph=True)"
                torch.autograd.grad(y, x, torch.ones_like(y), retain_graph=True)
                times["backward_ms"] = milliseconds(backward, y=y, x=x, g=torch.ones_like(y))
    except Exception as error:
        times["message"] = f"{type(error).__name__}: {error}".partition("\n")[0]
    return times
