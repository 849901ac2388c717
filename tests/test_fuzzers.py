"""A sample of each fuzzer of users' code, and the inputs on which they once caught the kit in a lie."""

import fuzz_slips
import fuzz_torch
import fuzz_unnamed
import pytest
import resizes
import torch
from fuzz_users import SIDES, correct_run, judge, planted_run, report
from resizes import Planted

import resizelab as rl
from support import noise

SEEDS = [range(4, 8), pytest.param(range(8, 50), marks=pytest.mark.slow)]
MASK = 255.0 * (rl.pattern("photo")[..., 150:183, 200:224] > 128)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("seeds", SEEDS, ids=["few", "more"])
def test_planted_and_correct_resizes(seeds, side):
    planted, correct = ([run(seed, side) for seed in seeds] for run in (planted_run, correct_run))
    assert report(planted, correct, least_named=0.6 if side == "dump" else 0.8)


@pytest.mark.parametrize("verdict", [("defect", ("alpha", "overflow")), ("rounding", ())])
def test_the_fuzzer_catches_a_judge_that_lies(verdict):
    assert not report([planted_run(seed, judge=lambda *_: verdict) for seed in range(3)], [], least_named=0)


@pytest.mark.parametrize("seeds", SEEDS, ids=["few", "more"])
def test_faults_with_no_name(seeds):
    assert fuzz_unnamed.report(list(map(fuzz_unnamed.run, seeds)))


def test_the_fuzzer_reads_the_rows_from_the_words():
    said = "Rows 3 to 5 differ from the definition. Only column 7 differs from that rule. Row 3 takes 1 of row 2."
    assert fuzz_unnamed.reported_rows(said) == {("row", 3), ("row", 4), ("row", 5), ("column", 7)}


@pytest.mark.parametrize(
    "x, size",
    [(MASK.bfloat16(), (99, 72)), (MASK.half(), (99, 72)), (noise(1, 3, 126, 224, dtype=torch.float64), (254, 220))],
    ids=["bfloat16", "float16", "float64"],
)
@pytest.mark.parametrize("side", ["output", "dump"])
def test_grid_sample_is_no_defect_where_its_coordinates_are_hard_to_measure(x, size, side):
    assert judge(resizes.by_grid_sample, rl.Case(x, mode="bilinear", size=size), side) == ("rounding", ())


@pytest.mark.parametrize(
    "fault, x, mode, size, causes",
    [
        (Planted(stretch=0.968), noise(1, 1, 167, 214), "nearest", (192, 95), {"scale"}),
        (Planted(margin=1), noise(1, 3, 15, 33), "nearest", (30, 66), {"crop"}),
        (Planted(margin=1), noise(1, 1, 132, 179), "nearest", (264, 358), {"crop"}),
        (Planted(margin=3), noise(1, 1, 67, 249), "nearest", (43, 389), {"crop"}),
        (Planted(margin=1), noise(1, 4, 4, 4, 5), "nearest", (6, 5, 6), {"crop"}),
        (Planted(offset=5.5), noise(1, 1, 30, 26).half(), "bilinear", (19, 40), {"gain"}),
        (Planted(flips=True, narrow="8 bits"), noise(1, 3, 17, 35) / 255, "bilinear", (20, 34), {"flip", "precision"}),
        (Planted(damage="last line"), noise(1, 3, 10, 8), "bicubic", (10, 12), set()),
        (Planted(damage="gamma"), noise(1, 1, 21, 15).byte(), "bicubic", (38, 31), set()),
        (Planted(shift=(0.34, 0, 0)), noise(1, 3, 6, 9, 5).bfloat16(), "trilinear", (4, 4, 5), {"alignment"}),
    ],
)
def test_rules_that_are_alike_at_one_size_are_told_apart(fault, x, mode, size, causes):
    verdict, named = judge(fault, rl.Case(x, mode=mode, size=size))
    assert (verdict, set(named)) == ("defect", causes)


@pytest.mark.slow
def test_the_gradient_of_grid_sample_in_float64_is_no_defect():
    case = rl.Case(noise(1, 3, 234, 113).double(), mode="bilinear", size=(110, 229), requires_grad=True)
    assert judge(resizes.by_grid_sample, case, "gradient") == ("rounding", ())


def test_a_name_that_fails_at_another_size_is_not_given():
    """At three times the size, a crop of an area resize has the weights of aligned corners."""
    verdict, named = judge(Planted(margin=1), rl.Case(noise(1, 1, 40, 22), mode="area", size=(120, 66)))
    assert verdict == "defect" and "alignment" not in named


@pytest.mark.parametrize("x, size", [(noise(1, 3, 2192), (1644,)), (noise(1, 3, 4, 8), (8, 5))])
def test_ties_in_a_dump_are_no_defect(x, size):
    assert judge(resizes.by_index, rl.Case(x, mode="nearest-exact", size=size), "dump") == ("convention", ("tie",))


def test_a_transposed_dump_of_a_nearest_resize():
    case = rl.Case(rl.pattern("photo", (60, 80)), mode="nearest", size=(41, 53))
    assert judge(Planted(transposes=True), case, "dump") == ("defect", ("axes",))


def test_a_dump_that_is_mere_noise_has_no_cause():
    case = rl.Case(noise(2, 1, 4, 8), mode="bilinear", size=(4, 16))
    assert judge(lambda x, **_: noise(2, 1, 4, 16), case, "dump") == ("defect", ())


@pytest.mark.parametrize("shape, size", [((182, 200), (10, 11)), ((182, 2), (10, 1)), ((3, 1500), (2, 700))])
@pytest.mark.parametrize("side", ["output", "gradient"])
def test_grid_sample_is_no_defect_on_few_rows_or_long_ones(shape, size, side):
    case = rl.Case(noise(1, 1, *shape) - 128, mode="bilinear", size=size, requires_grad=True)
    assert judge(resizes.by_grid_sample, case, side) == ("rounding", ())


@pytest.mark.slow
def test_the_doubt_of_measured_weights_is_no_clamp():
    assert planted_run(50306)[1:3] == ("defect", ())
    assert not fuzz_unnamed.run(50149).lies


@pytest.mark.parametrize("seed", [50024, 50051, 50106], ids=["a grid like ties", "whole numbers", "a gentle curve"])
def test_a_dump_names_or_lists_the_planted_rule_or_names_nothing(seed):
    assert report([planted_run(seed, "dump")], [], least_named=0)


@pytest.mark.parametrize("seed", [1200196, 2300033])
def test_a_wrong_filter_in_bfloat16_earns_no_floor(seed):
    assert planted_run(seed)[1:3] == ("defect", ("filter",))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape, size", [((7, 4), (4, 8)), ((5, 6), (9, 7)), ((8, 5), (6, 11))])
def test_a_few_dark_values_tell_a_wrong_filter_from_a_normalised_resize(dtype, shape, size):
    def normalised(x, **call):
        return torch.nn.functional.interpolate((x - 114) / 58, **call) * 58 + 114

    for peak in (255, 20):  # in so dark an image, normalising rounds the darkest values to black
        case = rl.Case((noise(1, 1, *shape) * peak / 255).to(dtype), mode="bicubic", size=size)
        assert judge(Planted(coefficient=-0.5), case)[0] == "defect"
        assert judge(normalised, case)[0] != "defect"


def test_the_fuzzer_confirms_no_defect_in_a_right_half_type_run():
    x = noise(1, 2, 7, 4, 3, dtype=torch.bfloat16)
    assert not fuzz_torch.is_real(rl.Case(x, mode="trilinear", size=(2, 5, 4)), "eager", "output")


def test_a_dump_of_grid_sample_with_flat_first_rows_is_rounding():
    assert correct_run(1200076, "dump").verdict == "rounding"


@pytest.mark.parametrize("side", ["output", "dump"])
def test_a_shift_within_the_bound_of_the_whole_row_is_no_rounding(side):
    case = rl.Case(noise(1, 1, 3840), mode="linear", size=(2402,))
    assert judge(Planted(shift=(0.001,) * 3), case, side)[0] == "defect"


@pytest.mark.parametrize("seed, side", [(1200097, "gradient"), (860047, "dump")])
def test_a_crop_of_an_area_resize_is_no_other_grid(seed, side):
    assert not planted_run(seed, side).wrong_causes


def test_measured_weights_that_are_not_finite_raise_nothing():
    assert not fuzz_slips.run(1200283).lies


def test_a_shift_of_a_small_nearest_volume_gets_no_fitted_step():
    assert not planted_run(1400873).wrong_causes
