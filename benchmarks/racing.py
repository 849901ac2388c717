"""The decompositions of notebooks/two_pass.py against `torch.compile`, and `race` against a busy machine.

`racing.py NAME...` runs only those named. `racing.py figure` draws docs/images/race.png.
"""

import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import pandas as pd
import torch
from measuring import row

import resizelab as rl

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "notebooks"))
import two_pass  # noqa: E402

NAMES = ("bicubic", "bilinear", "bilinear_aa", "bicubic_aa")
BOTH = ("contiguous", "channels_last")

# The input's shape, the output's size and the memory formats. The decompositions were tuned on these.
TUNED = [
    ((1, 3, 500, 400), (225, 224), BOTH),
    ((1, 3, 225, 224), (500, 400), BOTH),
    ((2, 64, 128, 128), (64, 64), BOTH),
    ((2, 64, 64, 64), (128, 128), BOTH),
]
# These had no part in the tuning.
UNSEEN = [
    ((1, 3, 900, 1600), (270, 480), ["contiguous"]),
    ((4, 3, 180, 320), (540, 960), ["channels_last"]),
    ((2, 96, 56, 56), (35, 35), ["channels_last"]),
    ((2, 256, 25, 38), (50, 76), ["contiguous"]),
]
# For the other conditions: a photo that shrinks, and features that grow.
FEW = [((1, 3, 500, 400), (225, 224), ["channels_last"]), ((1, 32, 64, 64), (128, 128), ["contiguous"])]


def cases_of(name: str, inputs: list[Any], **keywords: Any) -> dict[str, rl.Case]:
    call = dict(mode=name.removesuffix("_aa"), antialias=name.endswith("_aa"), **keywords)
    cases = {}
    for shape, size, layouts in inputs:
        for layout in layouts:
            title = f"{'×'.join(map(str, shape))} {layout} to {size[0]}×{size[1]}"
            (cases[title],) = rl.cases(shape=shape, size=size, layout=layout, **call)
    return cases


def raced(name: str, inputs: list[Any], threads: int = 1, dynamic: bool = False, **keywords: Any) -> pd.DataFrame:
    """A row for each case, and a column for each figure and runner."""
    torch.set_num_threads(threads)
    candidates = {"two_pass": getattr(two_pass, name)}
    race = rl.race(cases_of(name, inputs, **keywords), candidates, dynamic=dynamic, progress=False)
    assert race.table["speedup"].notna().all(), race
    return race.table.pivot(index="name", columns="runner").loc[race.table["name"].unique()]


def gains(times: pd.DataFrame, over: str = "torch") -> pd.Series:
    return times[over] / times["two_pass"]


def summary(ratios: pd.Series) -> str:
    return f"{geometric_mean(ratios):.2f}×, from {ratios.min():.2f} to {ratios.max():.1f}"


def forward(inputs: list[Any], which: str) -> None:
    for name in NAMES:
        ratios = gains(raced(name, inputs)["ms"])
        figure = f"{summary(ratios)}; least on {ratios.idxmin()}"
        row(f"`{name}` against `torch.compile`, {which}", figure)


def two_pass_tuned() -> None:
    forward(TUNED, "8 cases that it was tuned on")


def two_pass_unseen() -> None:
    forward(UNSEEN, "4 other cases")


def otherwise(words: str, column: str = "ms", **keywords: Any) -> None:
    for name in NAMES:
        times = raced(name, FEW, **keywords)[column]
        over_torch, over_eager = (" and ".join(f"{x:.2f}×" for x in gains(times, over)) for over in ("torch", "eager"))
        row(f"`{name}`, {words}", f"{over_torch} `torch.compile`; {over_eager} eager")


def two_pass_backward() -> None:
    otherwise("the backward", "backward_ms", requires_grad=True)


def two_pass_dynamic() -> None:
    otherwise("dynamic shapes", dynamic=True)


def two_pass_threads() -> None:
    otherwise("two threads", threads=2)


def two_pass_uint8() -> None:
    otherwise("uint8", dtype="uint8")


def race_under_load() -> None:
    """Beside two busy processes for each core. The calls take from a fifth of a millisecond to some tens."""
    from resizelab._workers.environment import usable_cores

    torch.set_num_threads(1)
    inputs = [*FEW, ((1, 3, 1200, 1300), (225, 224), BOTH), ((2, 64, 64, 64), (128, 128), BOTH)]
    cases = [case for name in ("bilinear", "bicubic_aa") for case in cases_of(name, inputs).values()]
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2 * usable_cores())]
    try:
        noise = rl.race(cases, backend="eager", progress=False).table["noise"]
    finally:
        for process in busy:
            process.kill()
            process.wait()
    figure = f"{noise.min():.2f} to {noise.max():.2f}× in {len(cases)} cases"
    row("`race` of eager against itself, under load", figure)


def figure() -> None:
    torch.set_num_threads(1)
    inputs = [(shape, size, BOTH[k % 2 :][:1]) for k, (shape, size, _) in enumerate(TUNED)]
    cases = {f"bicubic, {title}": case for title, case in cases_of("bicubic", inputs).items()}
    race = rl.race(cases, {"two_pass": two_pass.bicubic}, progress=False)
    (ROOT / "docs/images/race.png").write_bytes(race._repr_png_())
    print(race)


BENCHMARKS = {
    function.__name__: function
    for function in (
        two_pass_tuned,
        two_pass_unseen,
        two_pass_backward,
        two_pass_dynamic,
        two_pass_threads,
        two_pass_uint8,
        race_under_load,
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        (BENCHMARKS | {"figure": figure})[name]()
