"""Lists of cases, and sweeps on any executor."""

import concurrent.futures as futures
import multiprocessing
import os

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from support import QUICK, noise


def test_cases_takes_lists_and_leaves_out_what_torch_forbids():
    cases = rl.cases(
        shape=(1, 3, 4, 5),
        dtype=["uint8", torch.float64],
        layout="channels_last",
        mode=["nearest", "bilinear"],
        antialias=[False, True],
        size=(2, 3),
    )
    assert len(cases) == 6 and {case.input.stride() for case in cases} == {(60, 1, 15, 3)}
    with pytest.raises(ValueError, match="modes"):
        rl.cases(shape=(1, 1, 4), mode=["bilinear"], size=2)


def make_executor(kind):
    if kind == "dask":
        distributed = pytest.importorskip("distributed")
        with (
            distributed.LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster,
            distributed.Client(cluster) as client,
        ):
            yield client.get_executor()
    elif kind == "local":
        yield None
    else:
        with (
            futures.ThreadPoolExecutor(2)
            if kind == "threads"
            else futures.ProcessPoolExecutor(2, multiprocessing.get_context(kind)) as executor
        ):
            yield executor


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize(
    "kind", ["local", "threads", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("fork", "spawn", "dask"))]
)
def test_a_sweep_on_any_executor_loses_one_row_to_a_crash(kind):
    def fragile(x, **keywords):
        return os.abort() if x.shape[-1] == 4 else F.interpolate(x, **keywords) + 9 * (x.shape[-1] == 6)

    cases = rl.cases(
        shape=[(1, 3, 5, n) for n in range(2, 9)], layout="channels_last, then x[0][None]", mode="bilinear", size=3
    )
    for executor in make_executor(kind):
        table = rl.sweep(cases, executor=executor, runners=["eager"], custom={"mine": fragile}, progress=False)
    mine = table[table["runner"] == "mine"]
    assert table["case_id"].tolist() == sorted(2 * list(range(7))) and list(table["case"][::2]) == cases
    assert mine["status"].tolist() == ["ok", "ok", "crashed", *["ok"] * 4]
    assert (mine["verdict"] == "defect").tolist() == [n == 6 for n in range(2, 9)]
    assert table["input_strides"][0] == (3, 1, 6, 3) and table["input_format"][0] == "channels_last"
    assert table["output_strides"][0] == F.interpolate(cases[0].input, **cases[0].keywords).stride()


def test_a_sweep_agrees_with_compare_and_times_out_one_row():
    case = rl.Case(noise(1, 2, 9, 11), mode="bicubic", size=5, requires_grad=True)
    table = rl.sweep([case], runners=QUICK, progress=False).set_index("runner")
    columns = ["status", "ran", "verdict", "causes", "max_abs"]
    assert table[columns].equals(rl.compare(case, runners=QUICK).table()[columns])
    assert table["grad_verdict"]["eager"] == "rounding"
    custom = {"mine": lambda x, size, mode: sum(range(10**14)) if size == 5 else x[..., :size, :size]}
    table = rl.sweep(rl.cases(case.input, size=[5, 4]), runners=[], custom=custom, timeout=1, workers=1, progress=False)
    assert table["status"].tolist() == ["timeout", "ok"]
    assert rl.sweep([], progress=False).empty
