"""Faults planted in a function that the kit has never seen: each is caught, blamed and rightly named."""

import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import in_process
import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from support import after, assert_defect, noise, one_pixel, planted, ramp
from support import judge_here as judge

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


def quick_for(chosen, among):
    return [pytest.param(value, marks=[] if value == chosen else pytest.mark.slow) for value in among]


def case(mode="bicubic", dtype=torch.float32, size=(31, 19), **more):
    return rl.Case(noise(1, 3, 20, 28, dtype=dtype), mode=mode, size=size, **more)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.uint8])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_a_correct_function_is_not_accused(mode, dtype):
    finding = judge(planted(), case(mode, dtype))
    assert (finding.verdict, finding.blamed, finding.causes) == ("rounding", (), ())
    assert finding.max_abs <= finding.bound
    assert "could hide" in finding.explanation


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.uint8])
@pytest.mark.parametrize("a", [-0.5, -0.6, -1.0])
def test_wrong_coefficient(a, dtype):
    finding = judge(planted(a=a), case(dtype=dtype))
    assert_defect(finding, "filter")
    assert f"coefficient of {a:g}," in finding.explanation and "-0.75" in finding.explanation


@pytest.mark.parametrize("dtype", quick_for(torch.float32, among=[*FLOATS, torch.uint8]))
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("shift", [(0.02, 0.02), (0, 0.02), (-0.37, 0.11), (0, 1.0)])
def test_shift(shift, mode, dtype):
    finding = judge(planted(shift=shift), case(mode, dtype))
    assert_defect(finding, "alignment")
    assert f"{shift[1]:g} pixel" in finding.explanation


@pytest.mark.parametrize(
    "fault, causes",
    [
        (dict(border="zero"), ["border"]),
        (dict(legacy=True), ["alignment"]),
        (dict(a=-0.62, shift=(0.13, 0.13)), ["filter", "alignment"]),
        (dict(a=-0.9, border="zero"), ["filter", "border"]),
        (dict(shift=(0.05, 0.05), border="zero"), ["alignment", "border"]),
        (dict(a=-0.55, shift=(0, -0.2), border="zero"), ["filter", "alignment", "border"]),
        (dict(between=lambda y: y.half().double()), ["precision"]),
        (dict(between=lambda y: y.bfloat16().double()), ["precision"]),
        (dict(finish=lambda y: y.half()), ["precision"]),
        (dict(a=-0.6, between=lambda y: y.half().double()), ["filter", "precision"]),
        (dict(finish=lambda y: y.flip(1)), ["channels"]),
    ],
)
def test_causes_alone_and_together(fault, causes):
    assert_defect(judge(planted(**fault), case()), *causes)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic", "area"])
def test_a_float16_detour(mode):
    x = torch.rand(1, 3, 20, 28, generator=torch.Generator().manual_seed(0))
    finding = judge(lambda x, **k: F.interpolate(x.half(), **k).float(), rl.Case(x, mode=mode, size=(31, 19)))
    assert_defect(finding, "precision")
    assert "float16" in finding.explanation and "bfloat16" not in finding.explanation


@pytest.mark.parametrize("narrow", ["coordinate", "fraction", "values"])
def test_float16_inside_a_decomposition(narrow):
    def rounded(what, tensor):
        return tensor.half() if what == narrow else tensor

    def resize(x, size, mode):
        n = x.shape[-1]
        c = ((rounded("coordinate", torch.arange(size)) + 0.5) * (n / size) - 0.5).clamp(0, n - 1)
        left, right = (rounded("values", x)[..., (c.long() + k).clamp(max=n - 1)] for k in (0, 1))
        return (left + rounded("values", (right - left) * rounded("fraction", c.frac()))).float()

    assert_defect(judge(resize, rl.Case(noise(1, 3, 50), mode="linear", size=37)), "precision")


def test_swapped_axes():
    assert_defect(judge(lambda x, **k: F.interpolate(x.mT, **k), case()), "axes")
    assert_defect(judge(after(lambda y: y.mT), case(size=(17, 17))), "axes")
    finding = judge(after(lambda y: y.mT), case())
    assert_defect(finding, "shape")
    assert "(1, 3, 19, 31) where torch's definition has (1, 3, 31, 19)" in finding.explanation


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("index", quick_for((0, 0, 0, 0), among=[(0, 1, 7, 9), (0, 0, 0, 0), (0, 2, 30, 18)]))
@pytest.mark.parametrize("amount", [0.01, 40.0, float("nan")])
def test_one_wrong_pixel_has_no_cause(amount, index, dtype):
    finding = judge(one_pixel(index, amount), case(dtype=dtype))
    assert_defect(finding)
    assert finding.worst == index


@pytest.mark.parametrize("column, amount", [(3, 0.02), (1500, 0.3), (2990, 0.3)])
@pytest.mark.slow
def test_one_wrong_pixel_on_a_long_row(column, amount):
    long = rl.Case(noise(1, 1, 1, 4000), mode="bilinear", size=(1, 3001))
    assert rl.compare(long, runners=["eager"]).finding("eager").verdict == "rounding"
    assert_defect(judge(one_pixel((0, 0, 0, column), amount), long))


@pytest.mark.parametrize(
    "change",
    [
        lambda y: y + 0.02 * torch.randn_like(y),
        lambda y: y.clamp(50, 200),
        torch.zeros_like,
    ],
    ids=["noise", "tight clamp", "zeros"],
)
def test_no_cause_is_invented(change):
    assert_defect(judge(after(change), case()))


@pytest.mark.parametrize("change, words", [(lambda y: y * 1.0004, "by 1.0004"), (lambda y: y + 0.02, "adds 0.02")])
def test_a_small_gain_is_named_with_its_number(change, words):
    assert_defect(finding := judge(after(change), case()), "gain")
    assert words in finding.explanation


@pytest.mark.parametrize("size", [(31, 19), (10, 14), (20, 9)])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_truncation(mode, size):
    assert_defect(judge(planted(finish=torch.floor), case(mode, torch.uint8, size)), "truncation")


def test_truncation_in_both_passes_with_another_cause_and_in_bfloat16():
    eight_bits = case("bilinear", torch.uint8)
    assert_defect(judge(planted(between=torch.floor, finish=torch.floor), eight_bits), "truncation")
    assert_defect(judge(planted(legacy=True, finish=torch.floor), eight_bits), "truncation", "alignment")
    chop = planted(finish=lambda y: (y.float().view(torch.int32) & -65536).view(torch.float32))
    assert_defect(judge(chop, case("bilinear", torch.bfloat16)), "truncation")


@pytest.mark.parametrize("x, size", [(noise(1, 3, 40, 40), (20, 20)), (ramp(1, 1, 50, 5), (37, 1))])
def test_the_bias_of_honest_rounding_is_no_defect(x, size):
    def half_up(y):
        return (y + 0.5).floor()

    finding = judge(planted(between=half_up, finish=half_up), rl.Case(x.byte(), mode="bilinear", size=size))
    assert finding.verdict in ("rounding", "identical")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_wrong_backward(dtype):
    def with_backward_of(other):
        return lambda x, **k: F.interpolate(x, **k).detach() + ((y := other(x, **k)) - y.detach())

    graded = case(dtype=dtype, requires_grad=True)
    result = rl.compare(graded, runners=["eager"], custom={"mine": with_backward_of(planted(a=-0.5))})
    assert result.finding("mine").verdict == "rounding"
    assert_defect(result.finding("mine", "eager", of="grad"), "filter")
    assert result.finding("eager", of="grad").verdict == "rounding"
    assert_defect(judge(with_backward_of(after(lambda y: 1.01 * y)), graded, of="grad"), "gain")


def test_normalised_coordinates_are_rounding():
    def sampled(x, size, mode):
        grid = F.affine_grid(torch.eye(2, 3)[None], [1, 1, *size], align_corners=False)
        return F.grid_sample(x, grid, mode, "border", align_corners=False)

    assert judge(sampled, rl.Case(noise(1, 3, 200, 300), mode="bilinear", size=(131, 401))).verdict == "rounding"


def test_a_final_clamp_is_a_convention():
    finding = judge(after(lambda y: y.clamp(0, 255)), case())
    assert (finding.verdict, finding.causes, finding.blamed) == ("convention", ("clamp",), ())


def test_a_limit_that_no_value_reached_is_not_named():
    assert "clamps to [0, inf]" in judge(after(torch.relu), case()).explanation


def test_two_that_agree_and_are_wrong_are_both_blamed():
    wrong = planted(a=-0.5)
    finding = rl.compare(case(), runners=[], custom={"p": wrong, "q": wrong}).finding("q", "p")
    assert (finding.verdict, finding.blamed, finding.causes) == ("identical", ("q", "p"), ("filter",))


def finding_and_peak_on_a_long_signal(of):
    """The peak of memory is in copies of the input."""

    def corners(x, size, mode):
        c = torch.arange(size, dtype=x.dtype) * (x.shape[-1] - 1) / (size - 1)
        return x[..., c.long()].lerp(x[..., c.ceil().long()], c.frac())

    long = rl.Case(noise(1, 1, 60_000, dtype=torch.float64), mode="linear", size=40_001, requires_grad=True)
    result = in_process.compare(corners, long)  # which judges only when it is asked for a finding
    tracemalloc.start()
    return result.finding("mine", of=of), tracemalloc.get_traced_memory()[1] / long.input.nbytes


@pytest.mark.parametrize("of, copies", [("output", 150), ("grad", 300)])
@pytest.mark.slow
def test_a_cause_on_a_long_signal_takes_memory_in_proportion(of, copies):
    """A dense matrix would take 40,001 copies of the input. A gradient is read from 34 lines, and an output from 4."""
    # tracemalloc counts the whole process, so this one has run no other test.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        finding, peak = process.submit(finding_and_peak_on_a_long_signal, of).result()
    assert_defect(finding, "alignment")
    assert peak < copies
