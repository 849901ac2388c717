"""Faults that one output could hide or disguise. Asked again, the function gives them away."""

import gc
import json
import math
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import resizelab as rl
from resizelab._causes.lines import Lines
from resizelab._causes.subject import Subject
from resizelab._judge.asking import at_other_size
from support import after, assert_defect, noise, one_pixel, planted, run_mine
from support import judge_here as judge

GREY_BYTES = rl.Case(noise(1, 1, 60, 70, dtype=torch.uint8), mode="bilinear", size=(43, 47))


def taking(index):
    """A nearest resize of the last axis. `index` is given the outputs, n and m."""
    return lambda x, size, mode: x[..., index(torch.arange(size), x.shape[-1], size)]


def linear_at(coordinates, finish=torch.Tensor.float):
    def along(x, m):
        n = x.shape[-1]
        c = coordinates(torch.arange(m, dtype=torch.float64), n, m).clamp(0, n - 1)
        return x[..., c.long()].lerp(x[..., c.ceil().long()], c.frac())

    return lambda x, size, **_: finish(along(along(x.double(), size[1]).mT, size[0]).mT)


def through_pillow(name, levels=1):
    def resize(x, size, **_):
        image = Image.fromarray((x[0] * levels).round().byte().permute(1, 2, 0).numpy())
        return (
            torch.from_numpy(np.array(image.resize(size[::-1], Image.Resampling[name]))).permute(2, 0, 1)[None] / levels
        )

    return resize


def test_one_pixel_at_the_end_of_a_long_row_gets_no_wider_bound():
    assert_defect(judge(one_pixel((0, 0, 3, 1776), 0.3), rl.Case(noise(1, 1, 4, 4000), mode="bicubic", size=(4, 1777))))


@pytest.mark.parametrize("n, m", [(4, 6), (8, 4), (30, 10), (12, 24)])
def test_a_missing_half_is_no_tie(n, m):
    case = rl.Case(noise(1, 1, n), mode="nearest-exact", size=m)
    mine = taking(lambda i, n, m: i * n // m)
    if mine(case.input, m, "").equal(F.interpolate(case.input, m, mode="nearest-exact")):
        assert judge(mine, case).verdict == "identical"
    else:
        assert_defect(judge(mine, case), "alignment")


def test_only_one_rule_for_all_ties_is_a_convention():
    case = rl.Case(noise(1, 2, 8), mode="nearest-exact", size=12)
    downward = taking(lambda i, n, m: ((2 * i + 1) * n - 1) // (2 * m))
    finding = judge(downward, case)
    assert (finding.verdict, finding.causes) == ("convention", ("tie",))

    def by_channel(x, **keywords):
        return torch.stack([F.interpolate(x, **keywords)[:, 0], downward(x, **keywords)[:, 1]], 1)

    assert judge(by_channel, case).verdict == "defect"
    one_short = taking(lambda i, n, m: (i * n // m - 1).clamp(min=0))
    assert judge(one_short, rl.Case(noise(1, 1, 9), size=3)).verdict == "defect"


@pytest.mark.parametrize("rule", [torch.ceil, torch.floor])
def test_a_bias_either_way_is_no_rounding(rule):
    finding = judge(planted(finish=rule), GREY_BYTES)
    assert_defect(finding, "truncation")
    assert "lean one way" in finding.explanation


@pytest.mark.parametrize("by, x", [(-1, GREY_BYTES.input), (1, rl.pattern("ramp", (64, 64)).byte())])
def test_one_level_off_is_a_gain(by, x):
    assert_defect(judge(planted(finish=lambda y: y + by), GREY_BYTES.replace(input=x)), "gain")


def test_saturation_and_infinity_excuse_only_what_they_could_do():
    large = rl.Case(torch.tensor([[[[1000.0, 4000.0]]]]), mode="bilinear", size=(1, 3))
    assert judge(after(lambda y: y.clamp(0, 255).byte()), large).verdict == "defect"
    infinite = rl.Case(torch.tensor([[[1.0, math.inf, 2.0]]]), mode="linear", size=6)
    assert judge(after(lambda y: y.where(y != math.inf, -math.inf)), infinite).verdict == "defect"


def test_repeated_calls_that_differ_are_reported():
    count = [0]

    def tiring(x, **keywords):
        count[0] += 1
        return F.interpolate(x, **keywords) + 5 * (count[0] > 1)

    finding = run_mine(tiring, rl.Case(noise(1, 1, 6, 7), mode="bilinear", size=9)).finding("mine")
    assert finding.verdict == "defect" and "different results for the same input" in finding.explanation


def test_grid_sample_earns_its_bound_on_a_mask():
    def sampled(x, size, mode):
        grid = F.affine_grid(torch.eye(2, 3)[None], [1, 1, *size], align_corners=False)
        return F.grid_sample(x, grid, mode, "border", align_corners=False)

    mask = rl.pattern("photo")[:, :1, 150:246, 200:296].gt(128).float()
    assert judge(sampled, rl.Case(mask, mode="bicubic", size=(288, 288))).verdict == "rounding"


@pytest.mark.parametrize("x", [torch.arange(1200.0).reshape(4, 3, 10, 10), noise(1, 1, 8, 8)])
def test_pillow_when_halving(x):
    finding = rl.compare(rl.Case(x, mode="bicubic", size=x.shape[-1] // 2), runners=["pillow"]).finding("pillow")
    assert set(finding.causes) == {"antialias", "filter", "border"} and "overlap" not in finding.explanation


def test_pillows_box_when_one_axis_grows():
    result = rl.compare(rl.Case(noise(1, 3, 14, 39), mode="area", size=(71, 28)), runners=["pillow"])
    assert result.finding("pillow").verdict == "convention"


def test_eight_bits_are_not_taken_for_a_half_type():
    unit = rl.Case(noise(1, 3, 24, 30) / 255, mode="bilinear", size=(10, 11), antialias=True)
    scaled, whole = (
        judge(through_pillow("BICUBIC", 255), unit),
        judge(through_pillow("BILINEAR"), rl.Case(noise(1, 3, 8, 10), mode="bilinear", size=(12, 15))),
    )
    assert {"filter", "precision"} <= set(scaled.causes) and whole.causes == ("precision",)
    assert "float16" not in scaled.explanation + whole.explanation


def test_causes_far_from_the_mode_asked_for():
    def by_size(x, scale_factor, mode):
        return F.interpolate(x, size=int(x.shape[-1] * scale_factor), mode="nearest-exact")

    assert_defect(judge(by_size, rl.Case(noise(1, 1, 4, 4), scale_factor=1.6)), "scale", "alignment")
    blurry = rl.Case(noise(1, 1, 32, 32), mode="bicubic", size=(11, 11), antialias=True)
    assert_defect(judge(linear_at(lambda i, n, m: i * n / m), blurry), "filter", "antialias", "alignment")
    short = linear_at(lambda i, n, m: i * (n - 1) / m, torch.Tensor.byte)
    assert_defect(judge(short, GREY_BYTES), "scale", "alignment", "truncation")


def test_a_wrapped_overshoot_is_blamed_alone():
    squares = (torch.arange(12)[:, None] // 3 + torch.arange(12) // 4) % 2 * 255
    wraps = {"mine": lambda x, **keywords: F.interpolate(x.float(), **keywords).round().int().byte()}
    result = rl.compare(rl.Case(squares.byte()[None, None], mode="bicubic", size=20), runners=["eager"], custom=wraps)
    assert_defect(result.finding("mine", "eager"), "overflow")


def test_a_scaled_gradient_in_half_precision():
    def steep(x, **keywords):
        (x := x.clone()).register_hook(lambda grad: 1.2 * grad)
        return F.interpolate(x, **keywords)

    case = rl.Case(noise(1, 1, 32, 32).half(), mode="bilinear", scale_factor=4, requires_grad=True)
    assert_defect(judge(steep, case, "grad"), "gain")


@pytest.mark.parametrize(
    "where, value, words",
    [
        (np.s_[..., -1, :], 0, ["last row", "zero"]),
        (np.s_[..., 0], math.nan, ["first column", "NaN"]),
        (np.s_[:, 1], 0, ["channel 1", "zero"]),
        (np.s_[0, 0, [3, 9, 17], [2, 11, 5]], 999, ["3 of 390 pixels", "999"]),
    ],
)
def test_with_no_cause_it_says_where_and_how(where, value, words):
    def spoil(y):
        y[where] = value
        return y

    finding = judge(after(spoil), rl.Case(noise(1, 3, 8, 9) + 1, mode="bilinear", size=(26, 15)))
    assert_defect(finding)
    assert all(part in finding.explanation for part in [*words, "no cause was found"]), finding


def test_the_words_lead_with_the_cause_and_count_what_is_beyond_the_bound():
    result = run_mine(planted(border="zero"), rl.Case(noise(1, 1, 20, 28) + 1, mode="bilinear", size=(45, 61)))
    finding, error = result.finding("mine"), (result["mine"].output - result["reference"].output).abs()
    assert finding.beyond == int((error > 0.01).sum()) < finding.unequal
    assert "border" in finding.explanation.split(". ")[0] and f"{finding.beyond} of 2,745 values" in finding.explanation


def test_notes_on_a_floored_size_and_on_alpha():
    floored = rl.Case(noise(1, 1, 88, 2), mode="bilinear", scale_factor=(120 / 88, 1))
    assert "119.99" in rl.compare(floored, runners=["eager"]).finding("eager").explanation
    result = rl.compare(
        rl.Case(noise(1, 4, 12, 12).byte(), mode="bilinear", size=6, antialias=True), runners=["pillow"]
    )
    assert "premultiply" in result.finding("pillow").explanation


def test_weights_are_measured_through_an_offset():
    result = run_mine(after(lambda y: y - 128), rl.Case(noise(1, 1, 6, 7), mode="bilinear", size=(9, 5)))
    np.testing.assert_allclose(result.weights("mine"), result.weights("reference"), atol=1e-4)


def test_a_shrunk_case_shows_the_same_fault():
    def swapped(x, size, mode, align_corners):
        c = torch.arange(size) * (x.shape[-1] - 1) / (size - 1)  # 0/0 at a size of 1, which is another fault
        left = c.nan_to_num().long()
        return x[..., (left + 1).clamp(max=x.shape[-1] - 1)].lerp(x[..., left], c - left)

    small = run_mine(swapped, rl.Case(noise(1, 1, 20), mode="linear", size=13, align_corners=True)).shrink("mine")
    assert small.input.numel() < 20 and run_mine(swapped, small)["mine"].output.isfinite().all()


def test_a_result_within_its_bound_is_not_asked_again():
    calls = []

    def counted(x, **keywords):
        calls.append(x)
        return F.interpolate(x, **keywords)

    assert judge(counted, rl.Case(noise(1, 1, 9, 9), mode="bicubic", size=13)).verdict == "rounding"
    assert len(calls) == 1


def test_the_further_runs_are_freed_at_once():
    gc.collect()
    gc.disable()
    try:
        assert rl.compare(GREY_BYTES, runners=["pillow"]).table().loc["pillow", "causes"]
        assert not any(type(held) in (Subject, Lines) for held in gc.get_objects())
    finally:
        gc.enable()


@pytest.mark.parametrize("n, m", [(1, 1), (1, 48), (15, 30), (500, 225), (4000, 3), (50, 1000)])
def test_a_second_size_is_small_untied_and_resizes_the_same_way(n, m):
    case = rl.Case(noise(1, 1, n), size=m)
    other, alike = at_other_size(case, keeps_ratio=False), at_other_size(case, keeps_ratio=True)
    (n_in,), (n_out,) = other.input.shape[2:], other.output_size
    assert math.gcd(n_in, n_out) == 1 < min(n_in, n_out) and (n_in < n_out) == (n <= m)
    assert alike.input.shape[2] != n and alike.input.shape[2] * m == alike.output_size[0] * n
    assert min(n_in, n_out) < 200 and min(alike.input.shape[2], *alike.output_size) <= 200


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("image", [noise(1, 2, 6, 8), rl.pattern("photo", (60, 80))], ids=["noise", "photo"])
def test_a_fault_of_overlapping_strides_is_not_called_unrepeatable(mode, image):
    def mine(x, **call):
        return F.interpolate(x, **call) + (9 if 0 in x.stride() else 0)

    case = rl.Case(image.expand(3, -1, -1, -1), mode=mode, size=(9, 5))
    finding = judge(mine, case)
    assert finding.verdict == "defect" and "repeatable" not in finding.explanation, finding
    later, at, first = re.search(r"a copy gave (\S+) at (\[.*?\]), and not (\S+)\.", finding.explanation).groups()
    at = tuple(json.loads(at))
    assert float(first) == pytest.approx(mine(case.input, **case.keywords)[at].item())
    assert float(later) == pytest.approx(mine(case.input.contiguous(), **case.keywords)[at].item())


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_a_zero_in_place_of_a_bright_value_is_no_wrap(mode):
    def unwritten(y):
        y[y > 200] = 0
        return y

    finding = judge(after(unwritten), rl.Case(noise(1, 1, 9, 11, dtype=torch.uint8), mode=mode, size=(7, 8)))
    assert finding.verdict == "defect" and "overflow" not in finding.causes, finding
