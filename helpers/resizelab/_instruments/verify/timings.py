"""A verified function's times beside eager's and those of torch's own decomposition, at sizes that models use."""

from dataclasses import replace
from typing import Any

import pandas as pd

from ..._case.case import Case, per_axis, wants_grad
from ..._case.tensors import memory_format, shape_text
from ..._runners import catalogue
from ..._runners.runner import Runner, Settings
from ..speed.race import race_one
from ..speed.results import EAGER, TORCH
from ..sweeps.options import cases

_SIZES: dict[int, Any] = {
    # by the number of axes, with their scales: an input shrunk for a model, and features that a decoder doubles
    1: {(8, 2, 48_000): 1 / 3, (8, 256, 1024): 2},
    2: {(1, 3, 720, 1280): 0.35, (8, 64, 64, 64): 2},
    3: {(1, 2, 128, 160, 160): 0.6, (1, 32, 24, 32, 32): 2},
}
_OWN = "yours"


def timings(ran: pd.DataFrame) -> pd.DataFrame:
    """`ran` has the rows of `verify`'s table that gave an output. Each mode is timed in float32, if that ran."""
    ran = ran.sort_values("dtype", key=lambda names: names != "float32", kind="stable")
    rows = []
    for _, row in ran.drop_duplicates(["runner", "mode", "antialias"]).iterrows():
        runners = _rivals(row.settings, row.runner)
        for case in _at_model_sizes(row.case):
            x = case.input
            found = row[["runner", "mode", "antialias", "dtype"]].to_dict()
            found |= dict(input=shape_text(x.shape), output=shape_text(case.output_size), format=memory_format(x))
            rows.append(found | _times(case, runners))
    return pd.DataFrame(rows)


def _rivals(settings: Settings, name: str) -> list[Runner]:
    """Torch's own decomposition runs as the function does: compiled, or op by op."""
    own = settings.runners[name]
    torchs = catalogue.built_in(replace(settings, decomposition=None))
    decomposition = torchs["compiled" if own.compiler else "decomposed"]
    return [torchs[EAGER], replace(decomposition, name=TORCH), replace(own, name=_OWN)]


def _times(case: Case, runners: list[Runner]) -> dict[str, Any]:
    race = race_one(case, runners, lambda step: None)
    table = race.table.set_index("runner")
    times = {}
    for prefix, name in ("", _OWN), ("eager_", EAGER), ("torch_", TORCH):
        times[f"{prefix}forward_ms"] = table["ms"][name]
        if wants_grad(case):
            times[f"{prefix}backward_ms"] = table["backward_ms"][name]
        if pd.isna(table["ms"][name]):
            times[f"{prefix}message"] = table["message"][name].partition("\n")[0]
    if race.noisy:
        times.setdefault("message", "The machine is too noisy.")
    return times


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
