"""Faults that are in no catalogue: each gets a name, its rows, its taps, or the conditions under which it is right."""

import math

import in_process
import pytest
import resizes
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._comparing.weights import taps
from support import after, assert_defect, noise, run_mine
from support import judge_here as judge

SMALL = rl.Case(noise(2, 3, 14, 18), mode="bilinear", size=(28, 45))


def lerp_along(x, axis, m, second=None, mix=torch.lerp):
    """A linear resize of one axis. The second tap is read from `second`, if that is given."""
    n = x.shape[axis]
    coordinates = ((torch.arange(m) + 0.5) * n / m - 0.5).clamp(min=0)
    first = coordinates.long()
    following = (
        x.index_select(axis, (first + 1).clamp(max=n - 1)) if second is None else second.index_select(axis, first)
    )
    return mix(x.index_select(axis, first), following, coordinates.frac().view(-1, *[1] * (3 - axis)))


def exchanged(x, size, **_):
    for axis, m in zip((2, 3), size, strict=True):
        x = lerp_along(x, axis, m, mix=lambda a, b, t: b.lerp(a, t))
    return x


def unclamped(x, size, **_):
    return lerp_along(lerp_along(x, 3, size[1], second=x.flatten(2).roll(-1, 2).view(x.shape)), 2, size[0])


def in_tiles(x, size, mode):
    return torch.cat([F.interpolate(tile, (size[0] // 2, size[1]), mode=mode) for tile in x.chunk(2, 2)], 2)


@pytest.mark.parametrize("function", [exchanged, unclamped, in_tiles])
def test_the_taps_are_those_of_autograd(function):
    result = in_process.compare(function, SMALL)
    finding, x = result.finding("mine"), SMALL.input.clone().requires_grad_()
    (true,) = torch.autograd.grad(function(x, **SMALL.keywords)[finding.worst], x)
    table = taps(result, "mine")
    assert_defect(finding)
    assert {row.input for row in table.itertuples() if row.measured} == set(map(tuple, true.nonzero().tolist()))
    assert [row.measured for row in table.itertuples()] == pytest.approx(
        [true[i].item() for i in table.input], abs=1e-4
    )
    assert table.defined.sum() == pytest.approx(1)


def test_taps_through_the_front_door():
    custom = {"mine": after(torch.Tensor.numpy), "dump": torch.zeros(2, 3, 28, 45), "curve": after(torch.sqrt)}
    result = rl.compare(SMALL, runners=[], custom=custom)
    table = result.taps("mine", at=(1, 2, 1, -1))
    assert table.input.tolist() == [(1, 2, 0, 17), (1, 2, 1, 17)]
    assert table.measured.tolist() == pytest.approx([0.75, 0.25], abs=1e-5) == table.defined.tolist()
    for name, at, cause in [("dump", None, "record"), ("curve", None, "curve"), ("mine", (0, 0, 28, 0), "index")]:
        with pytest.raises(ValueError, match=cause):
            result.taps(name, at)


def test_the_words_give_the_rows_or_the_stray_tap():
    seam = judge(in_tiles, SMALL).explanation
    assert "Rows 13 and 14 differ from the definition." in seam and "all of input row" in seam
    assert "of [0, 2, 2, 0]" in judge(unclamped, SMALL).explanation


def bicubic_across(x, size, mode):
    return F.interpolate(F.interpolate(x, (x.shape[2], size[1]), mode="bicubic"), size, mode=mode)


def with_a_margin(x, size, mode):
    return F.pad(F.interpolate(x, (size[0] - 6, size[1]), mode=mode), (0, 0, 3, 3), value=114)


@pytest.mark.parametrize(
    "function, cause, words",
    [
        (after(lambda y: y.flip(-1)), "flip", "along the width"),
        (after(lambda y: y.flip(-2, -1)), "flip", "height and width"),
        (after(lambda y: y[[0, 0]]), "batch", "(0, 0)"),
        (after(lambda y: y.roll(1, 1)), "channels", "(2, 0, 1)"),
        (after(lambda y: 0.5 * (y + y.roll(1, 1))), "channels", "(0.5, 0, 0.5)"),
        (bicubic_across, "filter", "along the width"),
        (with_a_margin, "pad", "with 114"),
    ],
)
def test_names(function, cause, words):
    assert_defect(finding := judge(function, SMALL), cause)
    assert words in finding.explanation and "the whole difference, here and on a second input." in finding.explanation


def test_one_wrong_row_at_one_size_is_no_rule():
    def mine(x, size, mode):
        y = F.interpolate(x, size, mode=mode)
        return y[:, :, [*range(14), 13, *range(15, 22)]] if size == (22, 24) else y

    assert_defect(finding := judge(mine, rl.Case(noise(1, 3, 11, 12), mode="nearest-exact", size=(22, 24))))
    assert "Row 14 differs" in finding.explanation


def test_a_rolled_image_is_no_pad():
    finding = judge(after(lambda y: y.roll(1, -1)), SMALL)
    assert not {"crop", "pad"} & set(finding.causes) and "all of input column 17" in finding.explanation


@pytest.mark.parametrize("of", ["output", "grad"])
@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_a_pad_after_a_whole_step_is_no_wrong_step_or_border(mode, of):
    def mine(x, size, mode):
        return F.pad(F.interpolate(x, (12, 16), mode=mode), (0, 16))

    case = rl.Case(noise(2, 3, 24, 32), mode=mode, size=(12, 32), requires_grad=True)
    assert_defect(finding := judge(mine, case, of), "pad")
    assert ("with a constant" if of == "grad" else "with 0") in finding.explanation  # no gradient shows the fill


def test_a_move_by_a_pixel_that_reads_no_fill_is_no_pad():
    case = rl.Case(noise(2, 3, 31, 40), mode="nearest", size=(13, 17))
    assert_defect(finding := judge(lambda x, **k: F.interpolate(x.roll(-1, -1), **k), case), "alignment")
    assert "a shift of 1 pixel along the width" in finding.explanation


@pytest.mark.parametrize("dtype, mode", [(torch.uint8, "bicubic"), (torch.bfloat16, "bilinear")])
def test_the_rounding_of_a_mix_is_no_gain(dtype, mode):
    def grey(x, **keywords):
        y = F.interpolate(x.double(), **keywords).mean(1, keepdim=True).expand(-1, 3, -1, -1)
        return (y if x.is_floating_point() else y.round().clamp(0, 255)).to(dtype)

    for shape, size in [((13, 16), (30, 37)), ((24, 32), (12, 16))]:
        assert_defect(judge(grey, rl.Case(noise(2, 3, *shape).to(dtype), mode=mode, size=size)), "channels")


@pytest.mark.parametrize("step", [lambda y: y + 5 * torch.randn(1), F.dropout], ids=["an offset", "dropout"])
def test_a_random_step_is_no_gain_and_no_curve(step):
    finding = run_mine(after(step), SMALL).finding("mine")
    assert_defect(finding)
    assert "two calls on the same input gave" in finding.explanation


def test_weights_that_add_up_to_nothing_are_no_curve():
    case = rl.Case(rl.pattern("photo", (90, 76)), mode="bilinear", size=(41, 35))
    assert "curve" not in judge(lambda x, **k: F.interpolate(x, **k) - x.mean(), case).explanation


def test_of_many_taps_those_that_differ_are_said():
    def mine(x, **keywords):
        y = F.interpolate(x, **keywords)
        y[..., 2, 3] += 0.01 * x[..., 19, 0]
        return y

    finding = judge(mine, rl.Case(noise(1, 1, 20, 24), mode="bilinear", size=(5, 6), antialias=True))
    assert "0.01 of [0, 0, 19, 0]" in finding.explanation


def test_a_short_step_is_no_crop_though_it_equals_one_on_an_axis():
    mine = resizes.Planted(stretch=0.95)  # 38 / 0.95 is 40 rows
    assert_defect(judge(mine, rl.Case(noise(1, 1, 19, 18).double(), mode="bicubic", size=(38, 36))), "scale")


def test_a_short_axis_is_not_taken_for_the_other():
    case = rl.Case(noise(1, 4, 6, 6, 4).double(), mode="trilinear", size=(10, 5, 4))
    assert_defect(judge(resizes.Planted(mode="bicubic"), case), "filter")


@pytest.mark.parametrize("shape, size", [((4, 5, 6), (6, 9, 7)), ((12, 10), (9, 3)), ((40, 28), (30, 18))])
def test_a_dump_with_ties_on_two_axes_is_no_defect(shape, size):
    def prefers_floor(x, size, mode):
        for axis, m in enumerate(size, 2):
            x = x.index_select(axis, ((2 * torch.arange(m) + 1) * x.shape[axis] - 1) // (2 * m))
        return x

    case = rl.Case(noise(1, 3, *shape), mode="nearest-exact", size=size)
    finding = in_process.compare(prefers_floor, case, recorded=True).finding("mine")
    assert (finding.verdict, finding.causes) == ("convention", ("tie",))


@pytest.mark.parametrize("dtype", [torch.int8, torch.int64])
def test_zeros_for_a_dim_mask_are_no_truncation(dtype):
    case = rl.Case((noise(1, 1, 20, 24) > 100).to(dtype), mode="bilinear", size=(31, 17))
    finding = judge(lambda x, size, **_: x.new_zeros(1, 1, *size), case)
    assert_defect(finding)
    assert "On noise from 0 to" in finding.explanation


def test_a_size_that_no_rounding_gives_is_said_to_be_one():
    case = rl.Case(noise(1, 1, 13), scale_factor=1.5, mode="linear")
    finding = in_process.compare(lambda x, **_: F.interpolate(x, 22, mode="linear"), case, library=True).finding("mine")
    assert finding.verdict == "unexplained"
    assert "13 × 1.5 = 19.5" in finding.explanation and "No way of rounding" in finding.explanation


def test_an_overwritten_row_is_no_pad_on_another_grid():
    case = rl.Case(noise(1, 3, 18, 30), mode="bilinear", size=(54, 90))  # without the offset, it moves by one row
    assert_defect(finding := judge(after(lambda y: y.index_fill(2, torch.tensor(0), 114)), case))
    assert "the first row" in finding.explanation


def test_a_gradient_that_all_goes_to_one_item():
    assert_defect(judge(after(lambda y: y[[0, 0]]), SMALL.replace(requires_grad=True), "grad"), "batch")


def test_unwritten_rows_are_seen_beside_a_second_fault():
    def mine(x, size, mode):
        y = F.interpolate(x, size, mode=mode, align_corners=True)
        y[..., size[0] // 2 :, :] = 0
        return y

    assert_defect(finding := judge(mine, SMALL))
    assert "add up to 0," in finding.explanation.lead and "a step of about 0.386" in finding.explanation


def ignoring_strides(x, **keywords):
    return F.interpolate(x.as_strided(x.shape, torch.empty(x.shape).stride()), **keywords)


def spoilt_if(condition):
    return lambda x, **keywords: F.interpolate(x, **keywords) * (math.nan if condition(x) else 1)


@pytest.mark.parametrize(
    "function, x, words",
    [
        (ignoring_strides, noise(1, 6, 8, 3).permute(0, 3, 1, 2), "on a contiguous copy"),
        (spoilt_if(lambda x: x.dtype == torch.float16), noise(1, 1, 6, 6).half(), "in float32"),
        (spoilt_if(lambda x: len(x) > 1), noise(2, 1, 6, 6), "with one batch item"),
        (spoilt_if(lambda x: x.shape[1] > 1), noise(1, 3, 6, 6), "with one channel"),
    ],
)
def test_it_says_when_it_is_right(function, x, words):
    assert f"It is right {words}" in judge(function, rl.Case(x, scale_factor=2)).explanation


def test_what_is_always_wrong_is_never_said_to_be_right():
    assert "It is right" not in judge(spoilt_if(lambda x: True), SMALL).explanation


def test_a_wrong_size_gets_its_reason():
    def mine(x, scale_factor, mode):
        return F.interpolate(x, size=math.ceil(x.shape[-1] * scale_factor), mode=mode)

    finding = judge(mine, rl.Case(noise(1, 1, 2100), scale_factor=1 / 300, mode="linear"))
    assert "2100 × 0.00333" in finding.explanation and "Rounding up (ceil) gives 8" in finding.explanation


def test_a_gradient_is_not_named_by_chance():
    def mine(x, **_):
        first, last = x[..., ::4, ::4], x[..., 3::4, 3::4]
        return first.detach() + last - last.detach()

    finding = judge(mine, rl.Case(noise(1, 1, 8, 8), mode="nearest", scale_factor=0.25, requires_grad=True), "grad")
    assert finding.verdict == "defect" and "aligned corners" not in finding.explanation


def test_a_gross_fault_cannot_hide_in_a_mask_of_ones():
    case = rl.Case((noise(1, 1, 64, 64) > 128).byte(), mode="bilinear", size=45)
    assert judge(after(torch.zeros_like), case).verdict == "defect"
    assert judge(after(torch.clone), case).verdict == "inconclusive"


@pytest.mark.parametrize(
    "theirs", [lambda x, **_: torch.zeros(3), after(lambda y: y[[1, 0]]), after(lambda y: y[..., 9:])]
)
def test_nonsense_from_a_library_is_no_convention(theirs):
    assert in_process.compare(theirs, SMALL, library=True).finding("mine").verdict == "unexplained"


def test_a_dump_claims_no_second_run():
    dump = F.interpolate(SMALL.input, **SMALL.keywords, align_corners=True)
    assert_defect(finding := run_mine(dump, SMALL).finding("mine"), "alignment")
    assert (
        "no second run" in finding.explanation and "coordinate_transformation_mode=align_corners" in finding.explanation
    )


def test_the_total_of_faint_weights_is_not_that_of_the_ones_that_show():
    def mine(x, **call):
        y = F.interpolate(x.float(), **call)
        y[:, 0, 3] *= 0.5
        return y.round().byte()

    case = rl.Case(rl.pattern("photo", (240, 200)).byte(), mode="bilinear", size=(60, 50), antialias=True)
    assert "add up to 0.5," in judge(mine, case).explanation


def test_a_weight_that_saturates_is_not_given_as_measured():
    def mine(x, size, mode):
        y = F.interpolate(x.float(), size, mode=mode)
        y[..., 3, 4] = 1.6 * x[..., 5, 11].float() - 0.6 * x[..., 5, 12].float()
        return y.round().clamp(0, 255).byte()

    result = run_mine(mine, rl.Case(noise(1, 1, 9, 19, dtype=torch.uint8), mode="bilinear", size=(7, 34)))
    with pytest.raises(ValueError, match="saturates"):
        result.taps("mine", (0, 0, 3, 4))
    assert result.finding("mine").blamed and "1.49" not in result.finding("mine").explanation
