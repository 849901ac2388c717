"""A decomposition as a program: copied, edited, stepped through, and its error split by line."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch._decomp.decompositions import pw_cast_for_opmath

import resizelab as rl
from resizelab._workers import schedule
from resizelab._workers.settings import make_settings
from script_runner import run_script
from support import noise, preset, run_mine

BILINEAR = rl.Case(noise(1, 2, 20, 45), mode="bilinear", size=(31, 58))
COORDINATE = "scale * (dst_index + 0.5) - 0.5"
MODES = [(1, "linear"), (2, "bilinear"), (3, "trilinear"), (2, "bicubic"), (1, "area"), (2, "area")]
MODES += [(axes, mode) for axes in (1, 2, 3) for mode in ("nearest", "nearest-exact")]


def steps_of(case, decomposition=None):
    return rl.compare(case, runners=["decomposed"], decomposition=decomposition).steps()


def checked_budget(result, name="decomposed", at=None):
    budget = result.steps(name).budget(at)
    at = budget.attrs["at"]
    observed = result[name].output[at].item() - result["reference"].output[at].item()
    assert observed and budget["error"].sum() == pytest.approx(observed, rel=1e-6)
    assert not budget["source"].str.startswith("not accounted").any() and (budget["source"] == "logic").sum() == 1
    return budget


def costliest(case, decomposition=None):
    return checked_budget(rl.compare(case, runners=["decomposed"], decomposition=decomposition)).iloc[0]


@pytest.mark.parametrize("axes, mode", MODES)
def test_an_unedited_copy_is_bit_identical(axes, mode):
    amounts = [dict(size=(7, 13, 4)[:axes]), dict(scale_factor=1.7)]
    cases = [
        case
        for amount in amounts
        for case in rl.cases(
            shape=(1, 3, *(9, 8, 5)[:axes]),
            dtype=["float32", "bfloat16", "uint8"],
            mode=mode,
            align_corners=[None, True],
            **amount,
        )
    ]
    runners = [make_settings("decomposed", decomposition=given) for given in (None, rl.decomposition(cases[0]))]
    torchs, ours = ([schedule.run_again(each.runners["decomposed"], case) for case in cases] for each in runners)
    assert any(run.status == "ok" for run in torchs)
    for theirs, run in zip(torchs, ours, strict=True):
        assert run.status == theirs.status
        if run.status == "ok":
            assert run.output.equal(theirs.output) and run.output.stride() == theirs.output.stride()


def test_a_copy_runs_alone_and_an_edit_leaves_torch_as_it_is():
    copy = rl.decomposition(BILINEAR)
    assert "cubic" not in copy.source and run_script(copy.source).code == 0
    edited = copy.edit(COORDINATE, "scale * dst_index + 0")
    assert rl.compare(BILINEAR, runners=["decomposed"], decomposition=edited).finding("decomposed").causes == (
        "alignment",
    )
    assert rl.decomposition(BILINEAR).source == copy.source
    assert rl.compare(BILINEAR, runners=["decomposed"]).finding("decomposed").verdict == "rounding"
    for old, count in (("no such text", "0 times"), ("align_corners", r"\d+ times")):
        with pytest.raises(ValueError, match=count):
            copy.edit(old, "")
    if rl.compare(blurred := BILINEAR.replace(antialias=True), runners=["decomposed"])["decomposed"].status != "ok":
        with pytest.raises(ValueError, match="no decomposition"):
            rl.decomposition(blurred)


@pw_cast_for_opmath
def by_hand(input, output_size, align_corners, scales_h=None, scales_w=None):
    """With the signature of aten.upsample_bilinear2d."""
    for k, m in zip((3, 2), output_size[::-1], strict=True):
        n = input.shape[k]
        centres = ((torch.arange(m, dtype=input.dtype) + 0.5) * (n / m) - 0.5).clamp(min=0)
        first = centres.to(torch.int64)
        left, right = (torch.ops.aten.index_select(input, k, j.clamp(max=n - 1)) for j in (first, first + 1))
        input = left + (right - left) * (centres - first).view(-1, *[1] * (3 - k))
    return input


def by_hand_vec(input, output_size, align_corners, scale_factors):
    return by_hand(input, output_size, align_corners) + 1


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_investigation_c_with_the_aten_signature(backend):
    result = rl.compare(
        preset("C"), runners=["eager", "decomposed", "compiled", "opencv"], backend=backend, decomposition=by_hand
    )
    assert set(result.table()["verdict"]) == {"rounding"}
    assert "index_select" in result["compiled"].graph + result["compiled"].code
    assert "centres = " in checked_budget(result).iloc[0]["source"]
    raised = rl.compare(BILINEAR, runners=["decomposed", "compiled"], backend=backend, decomposition=by_hand_vec)
    assert raised.table()["causes"].tolist() == [("gain",)] * 2


def test_the_table_names_lines_and_keeps_each_value_of_a_loop():
    steps = steps_of(BILINEAR)
    assert list(steps.table) == ["function", "line", "source", "op", "variable", "shape", "dtype"]
    rows = steps.table[steps.table["variable"] == "xp1"]
    assert [steps[i].flatten()[-1].item() for i in rows.index] == [19, 44] and "clamp" in rows.iloc[0]["source"]
    assert steps[len(steps) - 1].equal(rl.compare(BILINEAR, runners=["decomposed"])["decomposed"].output)


def test_in_place_ops_keep_their_old_values_and_their_share():
    def in_place(x, size, mode):
        y = F.interpolate(x.double(), size=size, mode=mode)
        y.add_(1)
        y[..., ::2] = y[..., ::2].half()
        return y.sub_(1)

    result = run_mine(in_place, BILINEAR.replace(input=BILINEAR.input.double()))
    steps = result.steps("mine")
    first, added = (steps[steps.table.index[steps.table["op"].str.contains(op)][0]] for op in ("upsample", "add_"))
    assert (first + 1).equal(added)
    assert ".half()" in steps.budget().iloc[0]["source"]


@pytest.mark.parametrize("letter, line", [("B", "scale * dst_index"), ("C", COORDINATE)])
def test_the_coordinate_costs_the_error(letter, line):
    row = costliest(preset(letter))
    assert line in row["source"] and row["share"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "old, new",
    [
        (COORDINATE, f"({COORDINATE}).half().float()"),
        (".clamp(0.0, 1.0).to(dtype)", ".clamp(0.0, 1.0).bfloat16().to(dtype)"),
        ("torch.mul(v2 - v1, xscale)", "torch.mul(v2 - v1, xscale).half()"),
        ("result = vs[0]", "result = vs[0].bfloat16().float()"),
    ],
)
def test_a_planted_rounding_is_found_on_its_line(old, new):
    row = costliest(BILINEAR, rl.decomposition(BILINEAR).edit(old, new))
    assert new in row["source"] and row["share"] > 0.95


def test_a_dropped_clamp_is_logic():
    edited = rl.decomposition(BILINEAR).edit(".clamp(min=0.0)", "").edit(".clamp(0.0, 1.0).to(", ".to(")
    row = costliest(BILINEAR, edited)
    assert row["source"] == "logic" and row["share"] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("n, m", [(50, 37), (5, 3)])
@pytest.mark.parametrize("to_torch", [torch.from_numpy, torch.tensor])
def test_rounding_in_numpy_is_not_called_logic(n, m, to_torch):
    def by_numpy(x, size, mode):
        centres = np.clip((np.arange(m, dtype="f4") + 0.5) * (n / m) - 0.5, 0, n - 1)
        return x @ to_torch(np.maximum(0, 1 - abs(np.arange(n, dtype="f4") - centres[:, None]))).T

    budget = run_mine(by_numpy, rl.Case(noise(1, 4, n), mode="linear", size=m)).steps("mine").budget()
    errors = dict(zip(budget["source"], budget["error"], strict=True))
    assert errors["logic"] == 0 and any("made outside torch" in source and errors[source] for source in errors)


@pytest.mark.parametrize("coarse", [0, 1, 2])
def test_the_costliest_pass_of_a_line_in_a_loop(coarse):
    def looping(x, size, mode):
        for k in range(3):
            x = (x / 7).to(torch.half if k == coarse else torch.float).float()
            x = x * 7
        return x

    steps = run_mine(looping, rl.Case(noise(1, 1, 9), mode="linear", size=9)).steps("mine")
    row = steps.costliest_pass(steps.shares(steps.element())[0].place, steps.element())
    assert steps.table["dtype"][row - 1] == "float16"


def test_the_workbench_shows_shares_that_add_up():
    bench = rl.workbench(preset("C").replace(input=noise(1, 1, 345, 456)))
    bench.wait()
    shares = [float(row["share"].removesuffix("%")) for row in bench._view.report["budget"]]
    assert len(shares) > 1 and sum(shares) == pytest.approx(100, abs=0.05 * len(shares)) and shares[0] % 1


def test_nearest_names_the_line_that_crossed_a_pixel():
    def nearest(x, size, mode):
        centres = torch.arange(size, dtype=torch.float64) * x.shape[-1] / size
        coarse = centres.bfloat16()
        return x[..., coarse.long().clamp(max=x.shape[-1] - 1)]

    row = checked_budget(run_mine(nearest, rl.Case(noise(1, 1, 300), size=211)), "mine").iloc[0]
    assert row["source"] == "coarse = centres.bfloat16()" and row["share"] == pytest.approx(1)


@pytest.mark.parametrize("dtype, line", [(torch.uint8, ">>"), (torch.bfloat16, "cast"), (torch.float16, "cast")])
def test_the_narrow_types(dtype, line):
    case = rl.Case(noise(1, 1, 9, 9).div(4).add(90).to(dtype), mode="bicubic", size=14)
    assert line in costliest(case)["source"]


def test_changes_start_at_the_edit_and_spread():
    edited = rl.decomposition(BILINEAR).edit(".clamp(0.0, 1.0).to(dtype)", ".clamp(0.0, 0.5).to(dtype)")
    changes = steps_of(BILINEAR, edited).changes(torchs := steps_of(BILINEAR))
    assert "0.5)" in changes.iloc[0]["source"] and 0.4 < changes.iloc[0]["max_abs"] <= 0.5
    assert changes.iloc[-1]["unequal"] > 1000 and torchs.changes(torchs).empty


def test_what_has_no_steps_is_refused(monkeypatch):
    result = rl.compare(BILINEAR, runners=["opencv", "decomposed"])
    with pytest.raises(ValueError, match="no steps"):
        result.steps("opencv")
    with pytest.raises(ValueError, match="index of the output"):
        result.steps().budget((0, 0, 99, 0))
    monkeypatch.setattr(rl.limits, "steps_megabytes", 0.01)
    with pytest.raises(ValueError, match="steps_megabytes"):
        result.steps()
