"""Nothing is said that was not checked, and right code is no defect."""

import re

import claims
import fuzz_slips
import fuzz_users
import in_process
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from resizes import Planted

import pipelines
import resizelab as rl
from support import after, assert_defect, noise
from support import judge_here as judge

PHOTOS = ["chelsea.png", "astronaut.png", "hubble_deep_field.jpg"]
KINDS = {"antialias": int, "exclude_outside": int, "cubic_coeff_a": float}  # of ONNX's attributes


def patch(name, height=36, width=48):
    return fuzz_slips.photo(name)[..., 100 : 100 + height, 180 : 180 + width].contiguous()


def slipped(mode, old, new):
    lines = [line for line, _ in fuzz_slips.LINES[mode]]
    assert any(old in line for line in lines)
    return fuzz_slips.written([line.replace(old, new) for line in lines])


def picking(index):
    """Nearest, at the pixels index(i, n, m)."""

    def resize(x, size, mode):
        for axis, m in enumerate(size, 2):
            x = x.index_select(axis, index(torch.arange(m), x.shape[axis], m).long().clamp(0, x.shape[axis] - 1))
        return x

    return resize


def with_backward(forward, backward):
    """`backward` takes the output's gradient and the input's shape."""

    class Resize(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, call):
            ctx.shape = x.shape
            return forward(x, **call)

        @staticmethod
        def backward(ctx, g):
            return backward(g, ctx.shape), None

    return lambda x, **call: Resize.apply(x, call)


def by_half_weights(x, size, mode):
    for m in size[::-1]:
        n = x.shape[-1]
        centres = ((torch.arange(m) + 0.5) * n / m - 0.5).clamp(0, n - 1)
        x = (x @ (1 - (centres - torch.arange(n)[:, None]).abs()).clamp(min=0).to(x.dtype)).mT
    return x


# Causes


@pytest.mark.parametrize(
    "mode, old, new, size",
    [
        ("bilinear", "n / m", "n // m", (55, 77)),
        ("bilinear", "n / m", "n * m", (18, 24)),
        ("bilinear", "(i + 0.5)", "(i - 0.5)", (72, 96)),
        ("nearest", "i * step", "(i + 1) * step - 1", (9, 12)),
        ("nearest", "n - 1", "n - 2", (108, 144)),
    ],
)
def test_a_number_that_fits_one_size_only_gives_way_to_the_measurement(mode, old, new, size):
    function, case = slipped(mode, old, new), rl.Case(patch("chelsea.png").float(), mode=mode, size=size)
    assert_defect(finding := judge(function, case))
    assert " takes " in finding.explanation and not claims.false_claims(function, case, finding.explanation)


def test_one_odd_row_is_not_passed_off_as_a_grid_with_a_tie():
    def mine(x, **call):
        y = F.interpolate(x, **call)
        return y.index_copy(2, torch.tensor([12]), y[:, :, 11:12])

    assert_defect(finding := judge(mine, rl.Case(noise(1, 1, 10, 7), mode="nearest-exact", size=(30, 7))))
    assert "Row 12 differs" in finding.explanation


def test_a_plain_name_that_holds_at_one_size_says_so():
    def mine(x, size, mode):
        return F.interpolate(x, size, mode=mode, align_corners=x.shape[2] == 20)

    assert_defect(finding := judge(mine, rl.Case(noise(1, 1, 20, 28), mode="bilinear", size=(31, 19))), "alignment")
    assert finding.explanation.startswith("At this size, mine samples at aligned corners")


def test_a_second_size_tells_nearest_from_a_linear_filter_that_lands_on_pixels():
    finding = judge(
        lambda x, size, mode: F.interpolate(x, size), rl.Case(noise(1, 1, 24, 32), mode="bilinear", size=(12, 16))
    )
    assert_defect(finding, "filter", "alignment")


@pytest.mark.parametrize("side", [2, 3])
@pytest.mark.parametrize("name", PHOTOS[:2])
def test_integer_code_that_drops_remainders_has_no_gain(name, side):
    def mine(x, size, mode):
        return sum(x[..., a::side, b::side] // side**2 for a in range(side) for b in range(side))

    assert_defect(judge(mine, rl.Case(patch(name), mode="area", size=(36 // side, 48 // side))))


def test_a_gain_is_printed_as_it_was_checked():
    finding = judge(after(lambda y: y / 255), rl.Case(noise(1, 1, 12, 14).double(), mode="bilinear", size=(9, 20)))
    assert "multiplies the result by 1/255." in finding.explanation


def test_a_step_is_the_roundest_that_fits():
    case = rl.Case(patch("coffee.png", 16, 24).float(), mode="bicubic", size=(4, 6))
    assert "steps by 0.5 × in/out," in judge(slipped("bicubic", "step - 0.5", "step * 0.5"), case).explanation


@pytest.mark.parametrize(
    "mode, old, new, shape, size",
    [
        ("bilinear", "* step - 0.5", "* step * 0.5", (3, 2), (3, 5)),
        ("bilinear", "* step - 0.5", "* step * 3 / 7", (14, 21), (24, 18)),
        ("nearest", "i * step", "i * step * 255 / 256", (30, 30), (40, 40)),
    ],
)
def test_a_step_that_holds_at_two_sizes_is_given_as_a_short_rule(mode, old, new, shape, size):
    finding = judge(slipped(mode, old, new), rl.Case(noise(1, 3, *shape), mode=mode, size=size))
    assert finding.verdict == "defect"
    assert ("scale" in finding.causes) == bool(re.search(r"steps by 0\.\d{1,8} × in/out", finding.explanation))


@pytest.mark.parametrize("shape, size", [((52, 124), (13, 31)), ((111, 111), (37, 37))])
def test_a_shift_that_never_reaches_the_edge_is_no_pad(shape, size):
    case = rl.Case(noise(1, 3, *shape), mode="bilinear", size=size)
    assert_defect(judge(lambda x, **call: F.interpolate(x.roll(-1, 3), **call), case), "alignment")


def test_a_small_value_keeps_its_digits_beside_a_huge_one():
    case = rl.Case(torch.full((1, 1, 4, 4), 11.375), mode="nearest", size=(8, 8))
    assert "got 1.1375e+08, expected 11.375," in judge(after(lambda y: y * 1e7), case).explanation


def test_a_fault_that_only_moves_ties_here_is_a_convention_only_at_this_size():
    case = rl.Case(noise(1, 1, 4, 4), mode="nearest-exact", size=(6, 6))
    shifted, other_ties = picking(lambda i, n, m: (i + 0.5) * n / m - n / 40), picking(downward)
    assert claims.differs_only_in_ties(shifted, case)
    assert not claims.differs_only_in_ties(shifted, case.replace(size=(21, 23)))
    assert judge(shifted, case).explanation.startswith("At this size, mine takes the other pixel")
    assert judge(other_ties, case).explanation.startswith("mine takes the other pixel")


def test_a_row_of_nan_is_not_said_to_have_weights():
    mine = slipped("bilinear with antialias", "* step - 0.5", "* step - 9.5")  # the first rows are 0/0
    case = rl.Case(patch("coffee.png").float(), mode="bilinear", size=(18, 24), antialias=True)
    said = judge(mine, case).explanation
    assert "is nan for finite input" in said and "add up to" not in said


def test_the_taps_of_code_that_floors_come_with_their_doubt():
    mine = slipped("bilinear", "* (1 - t)", "// (1 - t)")
    for name in ("chelsea.png", "astronaut.png", "coffee.png"):
        case = rl.Case(patch(name, 1, 3).float(), mode="bilinear", size=(1, 5))
        said = judge(mine, case).explanation
        assert "may be off by about" in said and not claims.false_claims(mine, case, said)
    exact = judge(slipped("bilinear", "(1 - t)", "(1 + t)"), case.replace(input=noise(1, 3, 13, 14), size=(9, 20)))
    assert " takes " in exact.explanation and "may be off" not in exact.explanation


def test_two_sides_that_share_a_fault_are_told_of_once():
    corners = lambda x, **call: F.interpolate(x, **call, align_corners=True)  # noqa: E731
    case = rl.Case(noise(1, 1, 12, 14), mode="bilinear", size=(9, 20))
    said = rl.compare(case, runners=[], custom={"p": corners, "q": corners}).finding("p", "q").explanation
    assert said.startswith("p, like q, samples") and said.count("aligned corners") == 1 and "ONNX" not in said


@pytest.mark.parametrize(
    "mode, call",
    [
        ("nearest", dict(mode="nearest")),
        ("nearest", dict(mode="nearest-exact")),
        ("linear", dict(mode="bilinear", align_corners=True)),
        ("cubic", dict(mode="bicubic", antialias=True)),
    ],
)
def test_the_line_for_onnx_sets_a_node_that_gives_the_same(mode, call):
    image = patch("astronaut.png", 37, 47)[0].permute(1, 2, 0).numpy()
    x, size = rl.load_image(image).float(), (22, 30)
    dump = F.interpolate(x, size, **call)
    line = judge_dump(dump, rl.Case(x, mode="area", size=size)).explanation.splitlines()[-1]
    attributes = dict(re.findall(r"(\w+)=([\w.-]*\w)", line))
    attributes |= {name: kind(attributes[name]) for name, kind in KINDS.items() if name in attributes}
    node = pipelines.onnx_runtime(
        attributes.pop("mode"), attributes.pop("coordinate_transformation_mode"), size, **attributes
    )
    assert f"mode={mode}" in line
    np.testing.assert_allclose(node(image), dump, atol=0.01)


def judge_dump(output, case):
    return in_process.compare(lambda x, **_: torch.as_tensor(output), case, recorded=True).finding("mine")


@pytest.mark.parametrize("mode", ["area", "bilinear", "bicubic"])
def test_a_few_truncated_values_are_not_said_to_have_an_offset(mode):
    findings = []
    for seed in range(12):
        x = torch.randint(0, 256, (1, 1, 5, 4), generator=torch.Generator().manual_seed(seed), dtype=torch.uint8)
        floored = F.interpolate(x.float(), (3, 3), mode=mode).clamp(0, 255).byte()
        findings.append(judge_dump(floored, rl.Case(x, mode=mode, size=(3, 3))))
    assert {finding.causes for finding in findings} <= {(), ("truncation",)}
    assert "defect" in {finding.verdict for finding in findings}


def test_a_dump_is_not_named_by_another_rule_for_each_axis():
    """At a half, the step (in - 1)/out picks the same rows as a shift of -0.76 does."""
    case = rl.Case(noise(1, 1, 92, 210), mode="nearest", size=(46, 105))
    rows = (2 * torch.arange(46) - 1).clamp(min=0)
    finding = judge_dump(case.input[:, :, rows, ::2], case)
    assert_defect(finding)
    assert "Rows 1 to 45 differ" in finding.explanation


def test_a_dump_in_bfloat16_is_not_said_to_have_coarse_weights_for_another_cubic():
    assert fuzz_users.planted_run(2300044, "dump").causes in [(), ("filter",)]


@pytest.mark.parametrize("seed", [3200103, 3200357])
def test_reversed_channels_on_a_patch_of_one_hue_are_not_said_to_be_offsets(seed):
    causes = fuzz_users.planted_run(seed, "dump").causes
    assert "channels" in causes and "gain" not in causes


def test_a_dump_that_leans_within_its_bound_fails_with_its_mean():
    x = noise(1, 1, 30, 41, dtype=torch.uint8)
    exact = F.interpolate(x.double(), (17, 23), mode="bilinear")
    raised = (exact + 0.3).round().byte()
    finding = judge_dump(raised, rl.Case(x, mode="bilinear", size=(17, 23)))
    assert_defect(finding)
    assert f"their mean is {(raised - exact).mean():.3g}." in finding.explanation


# Clues


def test_only_code_that_is_not_linear_is_said_not_to_be():
    case = rl.Case(noise(1, 1, 12, 14), mode="bilinear", size=(9, 20))
    largest = lambda x, size, mode: F.adaptive_max_pool2d(x, size)  # noqa: E731
    assert "not linear" in judge(largest, case).explanation
    huge_weights = slipped("bicubic", "centre - left", "centre * left")
    assert "not linear" not in judge(huge_weights, case.replace(mode="bicubic")).explanation


@pytest.mark.parametrize("seed", [2600952, 2900117, 2600061], ids=["overflow", "overflow when flat", "16.875"])
def test_no_false_claim_at_the_edge_of_what_is_held_or_printed(seed):
    assert not fuzz_slips.run(seed).lies


def test_a_defined_tap_is_measured_even_where_small_weights_cancel():
    outcome = fuzz_slips.run(2900956)
    assert "0.0088 of [0, 2, 6, 24]" in outcome.said and not outcome.lies


def test_the_fuzzer_knows_a_function_that_is_straight_only_in_pieces():
    outcome = fuzz_slips.run(2000200)  # b // a, on two pixels
    assert "not linear" in outcome.said and not outcome.lies


# Right code


@pytest.mark.parametrize("limits", [(0, 255), (-12.5, 240)])
@pytest.mark.parametrize("top", [189, 198, 204, 222])
def test_a_clamp_is_a_convention_on_any_range(top, limits):
    x = (noise(1, 1, 20, 28) * top / 255).floor()
    finding = judge(after(lambda y: y.clamp(*limits)), rl.Case(x, mode="bicubic", size=(31, 19)))
    assert (finding.verdict, finding.causes) == ("convention", ("clamp",))


@pytest.mark.parametrize("shape, size", [((2, 1), (3, 1)), ((3, 4), (7, 9)), ((12, 14), (74, 46))])
@pytest.mark.parametrize("of", ["output", "grad"])
def test_a_clamp_to_the_inputs_range_is_a_convention_at_any_size(shape, size, of):
    case = rl.Case(noise(1, 1, *shape) - 100, mode="bicubic", size=size, requires_grad=True)
    finding = judge(lambda x, **call: F.interpolate(x, **call).clamp(x.min(), x.max()), case, of)
    assert (finding.verdict, finding.causes) == ("convention", ("clamp",))


def test_a_clamp_between_a_rescaling_and_its_undoing():
    case = rl.Case(patch("astronaut.png") / 255 * (torch.arange(48) > 9), mode="bicubic", size=(57, 71))
    finding = judge(lambda x, **call: (F.interpolate(2 * x - 1, **call).clamp(-1, 1) + 1) / 2, case)
    assert (finding.verdict, finding.causes) == ("convention", ("clamp",))


def to_each_channels_range(x, **call):
    return F.interpolate(x, **call).clamp(x.amin((2, 3), keepdim=True), x.amax((2, 3), keepdim=True))


@pytest.mark.parametrize("function", [after(lambda y: y.clamp(0.02, 0.98)), to_each_channels_range])
def test_other_clamps_that_hold_the_input(function):
    finding = judge(function, rl.Case(noise(1, 3, 14, 18) / 283 + 0.05, mode="bicubic", size=(31, 19)))
    assert (finding.verdict, finding.causes) == ("convention", ("clamp",))


def test_the_gradient_of_a_relu_on_black_is_a_clamps_and_that_of_a_lost_row_is_not():
    x = noise(1, 1, 12, 14) * (torch.arange(12) < 8)[:, None]
    case = rl.Case(x, mode="bilinear", size=(19, 23), requires_grad=True)
    assert judge(after(torch.relu), case, "grad").causes == ("clamp",)
    assert judge(after(lambda y: torch.cat([y[:, :, :-1], y[:, :, -1:].detach()], 2)), case, "grad").verdict == "defect"


@pytest.mark.parametrize(
    "dtype, ours, theirs", [(torch.float32, "nearest", "nearest-exact"), (torch.bfloat16, "bilinear", "nearest")]
)
@pytest.mark.parametrize("side", [8, 64])
def test_the_backward_of_another_mode_at_a_whole_ratio(dtype, ours, theirs, side):
    case = rl.Case(noise(1, 1, 16, 16).to(dtype), mode=ours, size=(side, side), requires_grad=True)
    finding = judge(lambda x, size, mode: F.interpolate(x, size, mode=theirs), case, "grad")
    assert finding.verdict == "defect" or (side == 64 and theirs == "nearest-exact")  # those two then agree
    assert set(finding.causes) <= {"alignment", "filter"}


def test_an_offset_in_a_half_type_gets_no_factor():
    finding = judge(
        after(lambda y: y + 0.7), rl.Case((patch("astronaut.png") / 8).half(), mode="bilinear", size=(27, 31))
    )
    assert "mine adds 0.7 to every value." in finding.explanation


def test_the_gradient_of_a_clamp_is_a_convention_and_a_fault_beside_it_is_not():
    case = rl.Case(255 * (noise(1, 1, 12, 14) > 128).float(), mode="bicubic", size=(19, 23), requires_grad=True)
    finding = judge(after(lambda y: y.clamp(0, 255)), case, "grad")
    assert (finding.verdict, finding.causes) == ("convention", ("clamp",))
    assert judge(after(lambda y: (2 * y - y.detach()).clamp(0, 255)), case, "grad").verdict == "defect"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("size", [(108, 144), (50, 31)])
def test_weights_in_the_inputs_half_type_are_rounding(size, dtype):
    for name in PHOTOS:
        assert judge(by_half_weights, rl.Case(patch(name).to(dtype), mode="bilinear", size=size)).verdict == "rounding"


def normalised_and_back(x, **call):
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return F.interpolate((x - mean) / std, **call) * std + mean


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("name", PHOTOS)
def test_a_few_more_roundings_are_rounding(name, mode):
    case = rl.Case(patch(name) / 255, mode=mode, size=(72, 96))
    assert judge(normalised_and_back, case).verdict == "rounding"
    assert judge(lambda x, **call: F.interpolate(x * 255, **call) / 255, case).verdict in ("rounding", "identical")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("name", ["astronaut.png", "coffee.png"])
def test_going_to_another_range_and_back_is_rounding(name, dtype):
    x = F.interpolate(fuzz_slips.photo(name).float(), (40, 52), mode="area").round()
    case = rl.Case((x / 255).to(dtype), mode="bilinear", size=(27, 31))
    assert judge(lambda x, **call: (F.interpolate(2 * x - 1, **call) + 1) / 2, case).verdict == "rounding"
    assert judge(lambda x, **call: F.interpolate(x - x.mean(), **call) + x.mean(), case).verdict == "rounding"


@pytest.mark.parametrize(
    "change",
    [
        lambda y: y + 3e-7,
        lambda y: y * 1.00002,
        lambda y: y.index_fill(3, torch.tensor(5), 1e-7),
        lambda y: y.half().float(),
    ],
    ids=["offset", "gain", "one column", "float16"],
)
def test_those_wider_bounds_let_no_small_fault_through(change):
    x = patch("hubble_deep_field.jpg") / 255
    assert judge(after(change), rl.Case(x * (x > x.median()), mode="nearest", size=(72, 96))).verdict == "defect"


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_dark_values_may_underflow_on_their_way_to_another_range(mode):
    def right(x, **call):
        return F.interpolate(x / 255, **call) * 255

    x = 255 * torch.rand((1, 3, 32, 32), generator=torch.Generator().manual_seed(0)) ** 3
    case = rl.Case(x.half(), mode=mode, size=(48, 48))
    assert judge(right, case).verdict == "rounding"
    if mode != "bicubic":  # there the bound of a dark value follows its bright neighbours
        assert judge(lambda x, **call: F.threshold(right(x, **call), 1e-3, 0), case).verdict == "defect"


@pytest.mark.parametrize("gain", [0.97, 1.03, 1.04])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_code_that_normalises_in_bfloat16_gets_no_room_for_a_gain(mode, gain):
    def right(x, **call):
        return (F.interpolate((x / 255 - 0.45) / 0.225, **call) * 0.225 + 0.45) * 255

    for x in (noise(1, 3, 32, 32), patch("astronaut.png"), patch("chelsea.png")):
        case = rl.Case(x.bfloat16(), mode=mode, size=(48, 72))
        assert judge(right, case).verdict == "rounding"
        assert judge(lambda x, **call: gain * right(x, **call), case).verdict == "defect"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_dump_in_a_half_type_is_not_said_to_have_been_printed(dtype):
    case = rl.Case((noise(1, 1, 12, 14) / 2 + 128).to(dtype) / 4, mode="bilinear", size=(9, 20))
    finding = judge_dump(F.interpolate(case.input, **case.keywords, align_corners=True), case)
    assert finding.verdict == "defect" and "Its values have only" not in finding.explanation


@pytest.mark.parametrize("form", ["%.6f", "%.3f", "%.5g"])
def test_a_printed_dump_is_judged_by_its_digits(form):
    case = rl.Case(patch("chelsea.png") / 255, mode="bilinear", size=(20, 31))

    def printed(**more):
        return np.char.mod(form, F.interpolate(case.input, **case.keywords, **more).numpy()).astype(float)

    finding = judge_dump(printed(), case)
    assert finding.verdict == "rounding" and f"only {form[2]} " in finding.explanation
    assert_defect(judge_dump(printed(align_corners=True), case), "alignment")


@pytest.mark.parametrize("seed", range(3))
def test_tiny_inputs_through_the_libraries_have_names(seed):
    line = rl.Case(noise(2, 3, 4, seed=seed).double() / 14.3 - 9, mode="linear", size=5)
    image = rl.Case((noise(2, 3, 4, 4, seed=seed) // 26).byte(), mode="bicubic", size=5)
    for case, name in ((line, "opencv"), (image, "pillow")):
        assert rl.compare(case, runners=[name]).finding(name).verdict != "unexplained"


@pytest.mark.parametrize("shape, size", [((24, 45), (16, 45)), ((56, 61), (56, 23)), ((29, 12), (21, 12))])
def test_pillows_box_has_its_name_though_a_third_size_has_a_tie(shape, size):
    finding = rl.compare(rl.Case(noise(1, 2, *shape), mode="area", size=size), runners=["pillow"]).finding("pillow")
    assert finding.verdict == "convention" and "filter" in finding.causes


# Gradients


def scatter(index):
    def backward(g, shape):
        for axis in (2, 3):
            n, m = shape[axis], g.shape[axis]
            blank = g.new_zeros(*g.shape[:axis], n, *g.shape[axis + 1 :])
            g = blank.index_add(axis, index(torch.arange(m), n, m), g)
        return g

    return backward


def upward(i, n, m):
    return (2 * i + 1) * n // (2 * m)


def downward(i, n, m):
    return ((2 * i + 1) * n - 1) // (2 * m)


@pytest.mark.parametrize("x", [noise(1, 1, 12, 8), torch.ones(1, 1, 12, 8)], ids=["noise", "flat"])
def test_a_backward_must_break_ties_as_its_forward_does(x):
    case = rl.Case(x, mode="nearest-exact", size=(9, 12), requires_grad=True)
    assert judge(with_backward(picking(downward), scatter(downward)), case, "grad").verdict == "convention"
    assert_defect(finding := judge(with_backward(picking(upward), scatter(downward)), case, "grad"), "tie")
    assert "output row 1 reads input row 2, but its gradient goes to row 1" in finding.explanation


def test_a_backward_by_the_definition_is_wrong_for_a_forward_with_other_ties():
    case = rl.Case(noise(1, 1, 12, 8), mode="nearest-exact", size=(9, 12), requires_grad=True)
    assert_defect(judge(with_backward(picking(downward), scatter(upward)), case, "grad"), "tie")


@pytest.mark.parametrize("dtype, side", [(torch.bfloat16, 32), (torch.float16, 64)])
def test_a_sum_in_a_half_type_is_told_from_a_wide_one(dtype, side):
    def narrow(g, shape):
        total = g.new_zeros(shape)
        for term in g.flatten(2).unbind(-1):
            total += term[..., None, None]
        return total

    def wide(factor):
        return lambda g, shape: (factor * g.float().sum((2, 3), keepdim=True)).to(dtype)

    case = rl.Case(noise(1, 2, 1, 1).to(dtype), mode="bilinear", size=(side, side), requires_grad=True)
    summed, sound, steep = (judge(with_backward(F.interpolate, b), case, "grad") for b in (narrow, wide(1), wide(1.2)))
    assert_defect(summed, "precision")
    assert sound.verdict in ("rounding", "inconclusive") and "adds up" not in sound.explanation + steep.explanation
    assert steep.verdict == "defect"


@pytest.mark.parametrize("coefficient", [-0.7, -0.65, -0.62, -0.6, -0.55, -0.5])
@pytest.mark.parametrize("shape", [(1, 3, 10, 5), (1, 1, 10, 8)])
def test_another_cubic_in_a_half_types_backward_is_a_defect_however_near_the_loose_bound(shape, coefficient):
    size = (2 * shape[2], 2 * shape[3])
    case = rl.Case(noise(*shape).half(), mode="bicubic", size=size, requires_grad=True)
    assert_defect(judge(Planted(coefficient=coefficient), case, "grad"), "filter")


@pytest.mark.parametrize("of", ["output", "grad"])
@pytest.mark.parametrize(
    "mode, n, m, verdict",
    [
        *(("nearest", n, m, "defect") for n, m in [(4, 8), (8, 4), (16, 4), (6, 4), (12, 4)]),
        *(("nearest-exact", n, m, "defect") for n, m in [(8, 4), (2, 1), (16, 4), (24, 4)]),
        ("nearest", 4, 6, "convention"),
        ("nearest", 4, 12, "convention"),
        ("nearest-exact", 4, 6, "convention"),
        ("nearest-exact", 12, 9, "convention"),
    ],
)
def test_the_other_pixel_is_a_defect_where_nothing_rounds_the_coordinate(mode, n, m, verdict, of):
    mine = picking(downward if mode == "nearest-exact" else lambda i, n, m: (i * n - 1) // m)
    assert judge(mine, rl.Case(noise(1, 2, n, n), mode=mode, size=(m, m), requires_grad=True), of).verdict == verdict


def test_a_library_may_round_an_exact_half_down():
    case = rl.Case(noise(1, 2, 8, 8), mode="nearest-exact", size=(4, 4))
    finding = in_process.compare(picking(downward), case, library=True).finding("mine")
    assert (finding.verdict, finding.causes) == ("convention", ("tie",))


def from_the_centre(x, size, mode):
    """Its coordinates are measured from the middle of the row, so they are rounded at the size of the row."""
    for axis, m in enumerate(size, 2):
        n = x.shape[axis]
        c = (torch.arange(m, dtype=x.dtype) / (m / n) + (n - 1) / 2 - (m - 1) / (2 * (m / n))).clamp(0, n - 1)
        x = x.index_select(axis, c.long()).lerp(
            x.index_select(axis, c.ceil().long()), c.frac().view(-1, *[1] * (3 - axis))
        )
    return x


def about_the_mean(x, **call):
    mean = x.mean((2, 3), keepdim=True)
    return F.interpolate(x - mean, **call) + mean


def with_gradient(function, change):
    def mine(x, **call):
        (x := x.clone()).register_hook(change)
        return function(x, **call)

    return mine


@pytest.mark.parametrize("shape, size", [((17, 256), (17, 85)), ((256, 65), (85, 46))])
def test_coordinates_from_the_centre_of_the_row_are_rounding(shape, size):
    case = rl.Case(255 * (noise(2, 3, *shape) > 128).float(), mode="bilinear", size=size)
    assert judge(from_the_centre, case).verdict == "rounding"
    for change in (lambda y: y * 1.00001, lambda y: y + 2e-3 * (torch.arange(size[1]) == 40)):
        assert judge(lambda x, change=change, **call: change(from_the_centre(x, **call)), case).verdict == "defect"


def test_subtracting_the_mean_is_rounding_on_small_planes_of_both_signs():
    x = 200 * torch.rand((1, 131, 2, 9), dtype=torch.float64, generator=torch.Generator().manual_seed(0)) - 100
    case = rl.Case(x.float(), mode="bilinear", size=(8, 36))
    assert judge(about_the_mean, case).verdict == "rounding"
    assert judge(lambda x, **call: about_the_mean(x, **call) + 2e-4, case).verdict == "defect"


GRADIENT_SIZES = [((256, 256), (351, 256)), ((129, 65), (32, 16)), ((13, 1), (4, 8)), ((33, 47), (70, 29))]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("function", [from_the_centre, about_the_mean])
def test_a_gradient_may_round_its_coordinates_and_rescale_as_its_output_may(function, dtype):
    for shape, size in GRADIENT_SIZES:
        case = rl.Case(noise(1, 2, *shape, dtype=dtype), mode="bilinear", size=size, requires_grad=True)
        assert judge(function, case, "grad").verdict in ("rounding", "identical")


@pytest.mark.parametrize("function", [F.interpolate, from_the_centre, about_the_mean])
@pytest.mark.parametrize(
    "change",
    [
        lambda g: g * 1.0002,
        lambda g: g + 1e-6,
        lambda g: g + 3e-4 * (torch.arange(47) == 20),
        lambda g: g.half().float(),
    ],
    ids=["gain", "offset", "one column", "float16"],
)
def test_those_allowances_let_no_small_fault_in_a_gradient_through(change, function):
    case = rl.Case(noise(1, 2, 33, 47), mode="bilinear", size=(12, 29), requires_grad=True)
    assert judge(with_gradient(function, change), case, "grad").verdict == "defect"


def test_a_wrong_shape_for_an_empty_batch_is_a_defect():
    case = rl.Case(torch.rand(0, 3, 8, 8), mode="bilinear", size=(7, 9))
    result = rl.compare(case, runners=["eager"], custom={"mine": lambda x, **_: x.new_zeros(1, 1, 1, 1)})
    for other in ("reference", "eager"):
        assert_defect(finding := result.finding("mine", other), "shape")
        assert "(1, 1, 1, 1)" in finding.explanation and "(0, 3, 7, 9)" in finding.explanation
    assert result.finding("eager").verdict == "not-compared" and result.figure()


# The fuzzer of slips


@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 40), marks=pytest.mark.slow)], ids=["few", "more"])
def test_slips_in_one_line(seeds):
    assert fuzz_slips.report(list(map(fuzz_slips.run, seeds)))


@pytest.mark.parametrize("seed", [730036, 3800022], ids=["a crop", "a step in nearest"])
def test_what_passes_for_aligned_corners_at_two_sizes_is_not_named_so(seed):
    assert not fuzz_users.planted_run(seed, "gradient").wrong_causes


def test_reversed_channels_on_a_mask_are_no_clamp_in_the_gradient():
    assert fuzz_users.planted_run(3800265, "gradient").verdict == "defect"


def test_a_number_is_not_settled_by_chance_on_each_axis_alone():
    outcome = fuzz_slips.run(3500530)  # 3×3 pixels in uint8
    assert "along the" not in outcome.said and not outcome.lies


def test_a_number_that_only_the_second_size_shows_needs_a_third():
    assert not fuzz_slips.run(730124).lies


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 3])
def test_what_verify_prints_of_a_slip(seed):
    outcomes = fuzz_slips.run_verified(seed)
    assert outcomes and fuzz_slips.report(outcomes)


@pytest.mark.parametrize(
    "old, new, truth, lie",
    [
        ("step - 0.5", "step + 0.5", "a shift of 1 pixel", "a shift of 2 pixels"),
        ("step - 0.5", "step + 0.5", "got ", "got 1"),
        ("(i + 0.5)", "(i - 0.5)", " takes none", " takes all"),
        ("(i + 0.5)", "(i - 0.5)", "The measured", "It is right with one channel.\nThe measured"),
        (
            "(i + 0.5)",
            "(i - 0.5)",
            "The measured",
            "It is right so: Case(float64 1×1×2×2, mode='bilinear', size=4) with strides (4, 4, 2, 1).\n",
        ),
        ("(i + 0.5)", "(i - 0.5)", "a step of about 1", "a step of about 2"),
        ("(i + 0.5)", "(i - 0.5)", "an offset of about -", "an offset of about "),
        ("(i + 0.5)", "(i - 0.5)", "Every row differs", "Row 3 differs"),
        ("(1 - t)", "(1 + t)", "add up to ", "add up to 1"),
        ("(1 - t)", "(1 + t)", "centred on [0, ", "centred on [1, "),
        ("(i + 0.5)", "(i - 0.5)", "The measured", "It is not linear. The measured"),
    ],
)
def test_the_fuzzer_catches_a_false_sentence(old, new, truth, lie):
    function, case = slipped("bilinear", old, new), rl.Case(noise(1, 3, 13, 14), mode="bilinear", size=(9, 20))
    finding = judge(function, case)

    def lies(said):
        return [*claims.false_names(function, case, said, finding.causes), *claims.false_claims(function, case, said)]

    assert truth in finding.explanation and not lies(finding.explanation)
    assert lies(finding.explanation.replace(truth, lie, 1))


@pytest.mark.parametrize("limit", [1, 100, 200])
def test_a_backward_that_clips_is_not_said_to_sum_in_a_half_type(limit):
    def clipping(x, **call):
        wide = x.float()
        wide.register_hook(lambda grad: grad.clamp(-limit, limit))
        return F.interpolate(wide, **call).to(x.dtype)

    case = rl.Case(noise(1, 2, 5, 4).bfloat16(), mode="bilinear", size=(90, 70), requires_grad=True)
    assert "sums" not in in_process.compare(clipping, case, brief=True).finding("mine", of="grad").explanation


def test_a_function_that_gives_nan_for_black_is_no_weighted_sum():
    assert not fuzz_slips.run(1400945).lies
