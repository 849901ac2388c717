"""A verified function's times beside eager's, at sizes that models use."""

from typing import Any

import pandas as pd
import torch
from torch.utils.benchmark import Timer

from ..._case.case import Case, per_axis
from ..._case.tensors import memory_format, shape_text
from ..._runners import catalogue
from ..._runners.run import Run
from ..._runners.runner import Runner
from ..._workers import errors, schedule
from ..._workers.calls import Call
from ..sweeps.options import cases

_SIZES: dict[int, Any] = {
    # by the number of axes, with their scales: an input shrunk for a model, and features that a decoder doubles
    1: {(8, 2, 48_000): 1 / 3, (8, 256, 1024): 2},
    2: {(1, 3, 720, 1280): 0.35, (8, 64, 64, 64): 2},
    3: {(1, 2, 128, 160, 160): 0.6, (1, 32, 24, 32, 32): 2},
}
_LEAST_SECONDS = 0.1  # of calls, for one median


def timings(ran: pd.DataFrame) -> pd.DataFrame:
    """`ran` has the rows of `verify`'s table that gave an output. Each mode is timed in float32, if that ran."""
    ran = ran.sort_values("dtype", key=lambda names: names != "float32", kind="stable")
    rows = []
    for _, row in ran.drop_duplicates(["runner", "mode", "antialias"]).iterrows():
        for case in _at_model_sizes(row.case):
            x = case.input
            found = row[["runner", "mode", "antialias", "dtype"]].to_dict()
            found |= dict(input=shape_text(x.shape), output=shape_text(case.output_size), format=memory_format(x))
            eager = catalogue.built_in(row.settings)["eager"]
            for prefix, runner in ("", row.settings.runners[row.runner]), ("eager_", eager):
                times = schedule.call(_times, runner, case)
                if isinstance(times, Run):
                    times = {"message": times.message}
                found |= {prefix + key: value for key, value in times.items()}
            rows.append(found)
    return pd.DataFrame(rows)


def _at_model_sizes(like: Case) -> list[Case]:
    x = like.input
    found = []
    for shape, scale in _SIZES[x.ndim - 2].items():
        call = like.keywords | {"requires_grad": like.requires_grad}
        if like.size:
            call["size"] = tuple(int(n * scale) for n in shape[2:])
        else:
            call["scale_factor"] = per_axis(scale, like)
        found += cases(shape=shape, dtype=x.dtype, layout=["contiguous", "channels_last"], device=x.device, **call)
    return found


def _times(runner: Runner, case: Case) -> dict[str, Any]:
    """In a worker."""
    call = Call(runner, case)
    times: dict[str, Any] = {}
    try:
        with call.ready() as resize:
            x = call.fresh_input()
            times["forward_ms"] = _milliseconds(lambda: resize(x))
            y = resize(x)
            if y.requires_grad:
                g = torch.ones_like(y)
                times["backward_ms"] = _milliseconds(lambda: torch.autograd.grad(y, x, g, retain_graph=True))
    except Exception as error:
        times["message"] = errors.classify(error)[1].partition("\n")[0]
    return times


def _milliseconds(work: Any) -> float:
    """The timer warms up, and waits for the device."""
    timer = Timer("work()", globals={"work": work}, num_threads=torch.get_num_threads())
    return 1000 * timer.blocked_autorange(min_run_time=_LEAST_SECONDS).median
