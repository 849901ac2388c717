"""One graph meets every shape that its guards admit, and antialiased decompositions are found and verified."""

import pytest
import torch
from test_verify import assert_regression_test

import resizelab as rl
from support import noise, python


def bilinear(length_of):
    def mine(x, size, mode):
        for axis, m in enumerate(size, 2):
            n = x.shape[axis]
            centre = ((torch.arange(m) + 0.5) * length_of(n) / m - 0.5).clamp(0, n - 1)
            left = centre.long()
            a, b = (x.index_select(axis, (left + k).clamp(max=n - 1)) for k in (0, 1))
            x = a + (b - a) * (centre - left).view(-1, *[1] * (3 - axis))
        return x

    return mine


RIGHT = bilinear(lambda n: n)
BAKED = bilinear(lambda n: n.node.hint if isinstance(n, torch.SymInt) else n)


def swept(function):
    shapes = [(1, 3, 10, 12), (1, 3, 40, 50), (2, 3, 40, 50)]
    cases = rl.cases(shape=shapes, mode="bilinear", size=(7, 9)) + rl.cases(
        shape=shapes[0], mode="bilinear", size=(8, 5)
    )
    return rl.sweep(
        cases, runners=["compiled"], backend="aot_eager", decomposition=function, dynamic=True, progress=False
    )


def test_a_sweep_shares_a_graph_and_names_the_guard_behind_the_next():
    table = swept(RIGHT)
    assert set(table["verdict"]) == {"rounding"}
    first, second, third, fourth = table["compiled_for"]
    assert (first, second, fourth) == ("the first call", "", "") and "index 0" in third


@pytest.mark.slow
def test_a_baked_size_is_found_and_every_later_question_meets_the_same_graph(tmp_path):
    from resizelab._comparing.comparing import run_case

    table = swept(BAKED)
    assert table["verdict"].tolist() == ["rounding", "defect", "rounding", "rounding"]
    result = rl.Result(run_case(table["case"][1], table["settings"][1]))
    explanation = result.finding("compiled").explanation
    assert result.finding("compiled").blamed and "traced on 1×3×10×12 to 7×9" in explanation
    assert "one channel" not in explanation  # which would be a fresh trace, and right
    assert python(result.script("compiled"), tmp_path).returncode == 1
    result.save(tmp_path / "saved.rlz")
    assert rl.load(tmp_path / "saved.rlz").rerun(decomposition=BAKED).finding("compiled").blamed


@pytest.mark.slow
def test_verify_with_a_backend_finds_a_baked_size():
    def plain_only(function):
        def mine(x, size, mode):
            if 1 in (*x.shape, *size) or not x.is_contiguous():
                raise NotImplementedError("to save compiles")
            return function(x, size, mode)

        return mine

    keywords = dict(
        mode="bilinear", dtype="float32", backend="aot_eager", requires_grad=False, large=False, progress=False
    )
    report = rl.verify(plain_only(BAKED), **keywords)
    assert set(report.table[report.table["outcome"] == "defect"]["runner"]) == {"compiled"}
    assert "compiles" in repr(report) and "dynamic graph that was traced on" in " ".join(repr(report).split())
    assert_regression_test(report, plain_only(BAKED), RIGHT)


@pytest.mark.slow
def test_torchs_own_bilinear_takes_at_most_ten_compiles():
    torchs = rl.decomposition(rl.Case(noise(1, 1, 4, 4), mode="bilinear", size=(3, 3)))
    report = rl.verify(torchs, mode="bilinear", dtype="float32", backend="aot_eager", large=False, progress=False)
    reasons = report.table["compiled_for"].dropna()
    assert len(reasons) > 30 and (reasons != "").sum() <= 10


def antialiased_bilinear(input, output_size, align_corners, scales_h=None, scales_w=None):
    """With ATen's signature. Each axis is one matrix of tents, which widen as it shrinks."""
    y = input.float()
    for m, scale in zip(output_size, (scales_h, scales_w), strict=True):
        n = y.shape[2]
        if align_corners:
            step = y.new_full((), n - 1) / y.new_full((), m - 1).clamp(min=1) * (y.new_full((), m) > 1)
            centres = torch.arange(m) * step
        else:
            step = y.new_full((), 1 / scale) if scale else y.new_full((), n) / m
            centres = (torch.arange(m) + 0.5) * step - 0.5
        weights = (1 - (torch.arange(n) - centres[:, None]).abs() / step.clamp(min=1)).clamp(min=0)
        y = ((weights / weights.sum(1, keepdim=True)) @ y).mT
    return y.to(input.dtype)


@pytest.mark.slow
def test_an_antialiased_decomposition_passes_under_inductor():
    def mine(input, output_size, align_corners):
        if 1 in (*input.shape, *output_size) or not input.is_contiguous():
            raise NotImplementedError("to save compiles")
        if align_corners or not input.requires_grad:
            raise NotImplementedError("likewise")
        return antialiased_bilinear(input, output_size, align_corners)

    report = rl.verify(mine, mode="bilinear", antialias=True, dtype="float32", backend="inductor", progress=False)
    report.assert_passed()
    assert (report.table["ran"] == "generated").sum() > 5


def test_an_antialiased_decomposition_that_the_user_registered_is_found(monkeypatch):
    op = torch.ops.aten._upsample_bilinear2d_aa.default
    monkeypatch.setitem(torch._decomp.decomposition_table, op, antialiased_bilinear)
    case = rl.Case(noise(1, 2, 20, 30), mode="bilinear", scale_factor=0.37, antialias=True)
    copy = rl.decomposition(case)
    assert "matrix of tents" in copy.source
    for result in (rl.compare(case, runners=["decomposed"], decomposition=given) for given in (None, copy)):
        assert result.finding("decomposed").verdict == "rounding" and not result["decomposed"].kernels
