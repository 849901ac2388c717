"""Outputs that torch 2.11.0 gave on an NVIDIA H100, judged with no GPU. An input is `noise`, or recorded too."""

from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._case.definition import problem_of
from support import judge_here, noise

DATA = Path(__file__).with_name("data")
RECORDED = np.load(DATA / "cuda-outputs.npz")


@pytest.mark.parametrize("of", ["output", "grad"])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_antialias_is_within_its_bound(dtype, mode, of):
    x = noise(1, 2, 40, 37, dtype=getattr(torch, dtype))
    problem = problem_of(rl.Case(x, mode=mode, size=(13, 50), antialias=True, requires_grad=True), of, "cuda:0")
    values = RECORDED[f"antialias {mode} {dtype} {of}"]
    assert problem.passes(values) and not problem.passes(np.roll(values, 1, -1))
    assert of == "grad" or not problem.passes(values * 1.06)


def test_tritons_division_in_float32():
    def finding(dtype):
        case = rl.Case(noise(1, 1, 513, 5, dtype=getattr(torch, dtype)), mode="bilinear", size=(400, 7))
        return rl.compare(case, runners=[], custom={"cuda": RECORDED[f"dynamic {dtype}"]}).finding("cuda")

    assert finding("float32").verdict == "rounding"
    assert finding("float64").verdict == "defect" and finding("float64").max_abs <= finding("float32").max_abs


def test_a_result_from_cuda_loads_with_its_backwards_other_ties():
    result = rl.load(DATA / "cuda-ties.rlz")
    assert result.environment["gpu"].startswith("NVIDIA H100") and result.finding("eager").verdict == "convention"
    assert "output row 18 reads input row 5, but its gradient goes to row 6" in repr(result.finding("eager", of="grad"))


def area_by_a_stored_factor(x, size, mode):
    """CUDA's channels-last kernel multiplies each sum by 1/count, which it holds in the input's type."""
    sums, counts = x.float(), torch.ones(())
    for axis, m in enumerate(size, 2):
        n, outputs, inputs = x.shape[axis], torch.arange(m)[:, None], torch.arange(x.shape[axis])
        window = ((inputs >= outputs * n // m) & (inputs * m < (outputs + 1) * n)).float()
        sums = (sums.movedim(axis, -1) @ window.T).movedim(-1, axis)
        counts = counts[..., None] * window.sum(1)
    return (sums * (1 / counts).to(x.dtype)).to(x.dtype)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_stored_third_is_no_truncation(dtype):
    x, y = RECORDED[f"area {dtype} input"], RECORDED[f"area {dtype} output"]
    case = rl.Case(torch.from_numpy(x).to(getattr(torch, dtype)), mode="area", size=y.shape[2:])
    assert np.array_equal(area_by_a_stored_factor(case.input, **case.keywords).float(), y)
    assert judge_here(area_by_a_stored_factor, case).verdict == "rounding"


@pytest.mark.parametrize("dtype, dropped", [(torch.float16, 13), (torch.bfloat16, 16)])
@pytest.mark.parametrize("mode", ["area", "bilinear", "bicubic"])
def test_but_a_truncation_in_a_half_type_is_one(mode, dtype, dropped):
    def truncating(x, **call):
        bits = F.interpolate(x.float(), **call).view(torch.int32)
        return (bits >> dropped << dropped).view(torch.float32).to(x.dtype)

    finding = judge_here(truncating, rl.Case(noise(1, 2, 30, 62, dtype=dtype), mode=mode, size=(23, 21)))
    assert (finding.verdict, finding.causes) == ("defect", ("truncation",))


def with_atomic_adds(seed, gain=1.0):
    """A resize of one pixel, whose backward adds its terms in the gradient's type, in a new order each time."""
    random = np.random.default_rng(seed)

    def added_up(grad):
        terms = random.permutation(gain * grad.flatten().numpy())
        total = torch.tensor(np.add.accumulate(terms)[-1])
        return F.pad(total.view(1), (0, grad.numel() - 1)).view(grad.shape)

    def resize(x, size, mode):
        y = x.expand(1, 1, *size).clone()
        y.register_hook(added_up)
        return y

    return resize


@pytest.mark.parametrize("seed", range(6))
def test_one_sum_by_atomic_adds_is_always_found_to_be_one(seed):
    case = rl.Case(torch.ones(1, 1, 1, 1).half(), mode="bilinear", size=(8, 150 + seed), requires_grad=True)
    finding = judge_here(with_atomic_adds(seed), case, "grad")
    assert (finding.verdict, finding.causes) == ("inconclusive", ("precision",)), finding
    assert judge_here(with_atomic_adds(seed, gain=1.25), case, "grad").verdict == "defect"
