"""Weights, stages, dispatch, shrinking and sweeps."""

import concurrent.futures as futures
import multiprocessing
import os

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from support import QUICK, after, noise, one_pixel, planted, ramp


@pytest.mark.parametrize("dtype, atol", [(torch.float32, 1e-4), (torch.uint8, 0.008), (torch.bfloat16, 0.01)])
def test_measured_weights_are_the_runners(dtype, atol):
    case = rl.Case(noise(1, 2, 9, 150, dtype=dtype), mode="bicubic", size=(14, 67))
    result = rl.compare(case, runners=["eager"], custom={"mine": planted(a=-0.5)})
    for axis in (-1, 2):
        exact = result.weights("reference", axis)
        assert exact.shape == (case.output_size[axis % 4 - 2], case.input.shape[axis]) and exact.min() < -0.1
        np.testing.assert_allclose(result.weights("eager", axis), exact, atol=atol)
        assert np.abs(result.weights("mine", axis) - exact).max() > 0.03


def test_weights_far_from_where_they_belong():
    case = rl.Case(noise(1, 1, 2, 90), mode="bilinear", size=(2, 70))
    result = rl.compare(case, runners=["pillow"], custom={"flipped": after(lambda y: y.flip(-1))})
    np.testing.assert_allclose(result.weights("flipped"), result.weights("reference")[::-1], atol=1e-4)
    with pytest.raises(ValueError, match="spatial axis"):
        result.weights("pillow", axis=1)


@pytest.mark.slow
def test_the_ladder_marks_the_first_change_and_opens_what_ran():
    case = rl.Case(noise(1, 2, 9, 11), mode="bilinear", size=(6, 14))
    ladder = rl.compare(case, runners=[]).stages()
    assert list(ladder.table["ran"]) == ["kernel", "kernel", "decomposition", "decomposition", "generated"]
    assert "aten." in ladder["AOT autograd"].graph and 'extern "C"' in ladder["Inductor"].code
    assert "def _upsample_linear" in ladder.decomposition and "generated code" in ladder._repr_html_()
    planted_ladder = rl.compare(
        case, runners=[], decomposition=lambda x, size, mode: x[..., :6, :1].expand(1, 2, 6, 14) + 1
    ).stages()
    assert planted_ladder.first == "AOT autograd" and "values" in planted_ladder.table.loc["AOT autograd", "changed"]
    assert planted_ladder.table.loc["Dynamo", "changed"] == ()


def test_the_ladder_finds_a_planted_change_below_inductor(monkeypatch):
    from resizelab._instruments.compiler import stages

    monkeypatch.delitem(stages._BACKENDS, "Inductor")
    case = rl.Case(noise(1, 2, 9, 11), mode="bilinear", size=(6, 14))
    ladder = rl.compare(case, runners=[], decomposition=lambda x, size, mode: x.new_ones(1, 2, *size)).stages()
    assert ladder.first == "AOT autograd" and list(ladder.table["verdict"]) == ["rounding"] * 2 + ["defect"] * 2


@pytest.mark.slow
def test_investigation_e():
    case = rl.Case(ramp(4, 3, 10, 10), mode="bicubic", size=(5, 5))
    trace = rl.compare(case, runners=[], backend="aot_eager").dispatch()
    trace = trace.set_index(["call", "grad_mode", "requires_grad"]).sort_index()
    assert len(trace) == 18 and set(trace.loc["cpu", "handler"]) == {"C++ kernel"}
    assert set(trace.loc["cpu", "kernels"]) == {("upsample_bicubic2d",)}
    assert all(handler.startswith(("Python", "C++ meta")) for handler in trace.loc["meta", "handler"])
    assert set(trace.loc["compiled", "handler"]) == {"traced graph"}
    assert all("Python decomposition on FakeTensor" in seen for seen in trace.loc["compiled", "while_tracing"])
    assert set(trace.index[trace["output_requires_grad"]].droplevel()) == {("grad", True)}


@pytest.mark.parametrize(
    "function, causes",
    [
        (planted(a=-0.5), ("filter",)),
        (planted(shift=(0, 0.02)), ("alignment",)),
        (planted(border="zero"), ("border",)),
        (one_pixel((0, 0, 7, 9), 5), ()),
    ],
)
@pytest.mark.slow
def test_shrinking_a_users_function(function, causes):
    who = dict(runners=["eager"], custom={"mine": function})
    small = rl.compare(rl.Case(noise(2, 3, 120, 160), mode="bicubic", size=(200, 90)), **who).shrink("mine", "eager")
    finding = rl.compare(small, **who).finding("mine", "eager")
    assert small.input.numel() <= 16 and (finding.verdict, finding.causes, finding.blamed) == (
        "defect",
        causes,
        ("mine",),
    )


def test_shrinking_stops_at_the_least_that_the_cause_allows():
    def wide_only(x, **keywords):
        return F.interpolate(x, **keywords) + 50 * (x.shape[-1] > 100)

    result = rl.compare(
        rl.Case(noise(2, 3, 120, 160), mode="bilinear", size=77), runners=[], custom={"mine": wide_only}
    )
    assert result.shrink("mine").input.shape == (1, 1, 1, 101)


def test_shrinking_through_the_compiler():
    def wrong(x, size, mode):
        return F.interpolate(x, size=size, mode="nearest") * 0.5

    who = dict(runners=["eager", "compiled"], backend="aot_eager", decomposition=wrong)
    small = rl.compare(rl.Case(noise(2, 3, 60, 80), mode="bilinear", size=(31, 47)), **who).shrink("compiled", "eager")
    assert small.input.numel() <= 16 and rl.compare(small, **who).finding("compiled", "eager").blamed == ("compiled",)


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
