"""What an explanation leads with, what it leaves unsaid, and how it is laid out."""

import base64
import copy
import json
import pickle
import re
from dataclasses import asdict
from xml.etree import ElementTree

import claims
import fuzz_unnamed
import in_process
import pytest
import torch
import torch.nn.functional as F
from random_cases import random_case

import resizelab as rl
from resizelab._instruments.sharing.report import markdown
from support import after, assert_defect, noise, planted, run_mine
from support import judge_here as judge
from test_claims import PHOTOS, judge_dump, patch, picking, slipped, with_gradient


def said_truly(function, case, of="output"):
    finding = judge(function, case, of)
    assert finding.verdict == "defect" and not claims.false_claims(function, case, finding.explanation, of)
    return finding.explanation


# What comes first


@pytest.mark.parametrize("name, ratio", list(zip(PHOTOS, (2, 3, 4), strict=True)))
def test_a_sum_for_a_mean_leads_with_the_total(name, ratio):
    def mine(x, size, mode):
        return F.adaptive_avg_pool2d(x, size) * (x[0, 0].numel() / size[0] / size[1])

    said = said_truly(mine, rl.Case(patch(name).float(), mode="area", size=(36 // ratio, 48 // ratio)))
    assert f"add up to {ratio**2}, where the definition has 1." in said.lead


@pytest.mark.parametrize(
    "mode, n, m", [("bicubic", 16, 7), ("bilinear", 16, 7), ("bilinear", 20, 31), ("bicubic", 24, 8)]
)
def test_a_step_that_has_no_name_leads_with_its_number(mode, n, m):
    def mine(x, size, mode):
        return F.interpolate(x, scale_factor=[(m + 0.3) / n for n, m in zip(x.shape[2:], size, strict=True)], mode=mode)

    said = said_truly(mine, rl.Case(noise(1, 2, n, n), mode=mode, size=(m, m)))
    assert float(re.search(r"a step of about (\S+)", said.lead)[1]) == pytest.approx(n / (m + 0.3), abs=0.005)


@pytest.mark.parametrize("size", [(571, 760), pytest.param((224, 224), marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_photo_of_ordinary_size_is_measured_too(size):
    swapped = slipped("bilinear", "t = centre - left", "t = 1 - centre + left")
    said = judge(swapped, rl.Case(noise(1, 3, 760, 1012), mode="bilinear", size=size)).explanation
    first, second = next(fact.taps for fact in said.facts if fact.taps)
    assert "is centred on" in said.lead and first.measured == pytest.approx(second.expected, abs=1e-3)


def test_the_rows_that_differ_are_given_for_each_axis():
    said = said_truly(
        slipped("bilinear", "centre.clamp(0,", "centre.clamp(0.25,"),
        rl.Case(noise(1, 1, 9, 9), mode="bilinear", size=(13, 13)),
    )
    assert "Row 0 differs" in said and "Column 0 differs" in said


def test_a_tap_that_is_too_small_to_matter_is_not_listed():
    def mine(x, **call):
        y = F.interpolate(x, **call)
        y[..., 2, 3] += 0.25 * x[..., 0, 0] + 3e-6 * x[..., 0, 1]
        return y

    said = said_truly(mine, rl.Case(noise(1, 1, 12, 14).double(), mode="nearest", size=(5, 6)))
    assert (
        "takes 0.25 of [0, 0, 0, 0] and all of [0, 0, 4, 7], where the definition takes none of [0, 0, 0, 0] and"
        in said
    )


def test_a_function_that_was_not_told_the_mode():
    def up(x, size):
        return F.interpolate(x, size, mode="bilinear")

    case = rl.Case(noise(1, 1, 9, 9), mode="bicubic", size=13)
    assert "so it was not told mode='bicubic'" in run_mine(up, case).finding("mine").explanation
    assert "not told" not in run_mine(up, case.replace(mode="bilinear", align_corners=None)).finding("mine").explanation


# What is not said


@pytest.mark.parametrize("n, m", [(40, 10), (24, 12), (12, 24), (36, 12)])
def test_a_rule_that_only_this_size_fits_gets_no_name(n, m):
    case = rl.Case(noise(1, 3, n, 2 * n), mode="nearest", size=(m, 2 * m))
    assert_defect(finding := judge(picking(lambda i, n, m: (i * n - 1) // m), case))
    assert "At this size" not in finding.explanation


def transposes_at_the_same_size(x, size, mode):
    if tuple(size) != x.shape[2:]:
        return F.interpolate(x, size, mode=mode)
    y, k = torch.zeros_like(x), min(size)
    y[..., :k, :k] = x[..., :k, :k].mT
    return y


@pytest.mark.parametrize("size", [(3, 2), (5, 7), (4, 4)])
def test_a_fault_at_the_same_size_gets_no_false_step_and_no_false_cure(size):
    said = said_truly(transposes_at_the_same_size, rl.Case(noise(1, 2, *size), mode="bicubic", size=size))
    assert "in/out" not in said and "It is right" not in said


@pytest.mark.parametrize("seed", range(8))
def test_wrong_weights_on_two_pixels_get_no_clue(seed):
    x = noise(2, 2, 2, 1, seed=seed)
    x[1, 1, 1] = x[1, 1, 0]
    mine = slipped("bilinear", "t = centre - left", "t = (centre - left) ** 2")
    assert "It is right" not in said_truly(mine, rl.Case(x, mode="bilinear", size=(3, 1)))


def test_a_clue_gives_the_whole_call():
    def mine(x, **call):
        return F.interpolate(x.as_strided(x.shape, torch.empty(x.shape).stride()), **call)

    said = said_truly(mine, rl.Case(noise(1, 6, 8, 3).permute(0, 3, 1, 2), mode="bilinear", size=(5, 7)))
    assert re.search(r"right on a contiguous copy.*float32 1×3×6×8, mode='bilinear', size=\(5, 7\)", said)
    assert "flat array" not in said


def test_a_step_in_float32_is_not_said_to_round_the_values():
    finding = judge(
        slipped("bilinear", "step = n / m", "step = torch.tensor(n / m).item()"),
        rl.Case(noise(1, 2, 20, 28).double(), mode="bilinear", size=(31, 19)),
    )
    assert_defect(finding, "precision")
    assert finding.explanation.lead == "mine is no more precise than float32."


@pytest.mark.parametrize("factor", [-1, 2, 0.5])
@pytest.mark.parametrize("size", [(77, 101), (29, 31)])
def test_a_factor_is_round_in_spite_of_rounded_coordinates(size, factor):
    case = rl.Case(patch("astronaut.png", 48, 72).float(), mode="bilinear", size=size, requires_grad=True)
    said = judge(with_gradient(F.interpolate, lambda g: factor * g), case, "grad").explanation
    assert said.lead == f"the backward of mine multiplies the result by {factor}."


@pytest.mark.parametrize(
    "function, words",
    [
        (planted(shift=(0.1, 0.1)), "a shift of about 0.1"),
        (planted(a=-0.6), "coefficient of about -0.6"),
        (after(lambda y: 0.8 * y), "by about 0.8"),
    ],
)
def test_only_a_dumps_fitted_numbers_are_about(function, words):
    case = rl.Case(noise(1, 3, 30, 40), mode="bicubic", size=(41, 29))
    assert words in judge_dump(function(case.input, **case.keywords), case).explanation
    assert words.replace("about ", "") in judge(function, case).explanation


@pytest.mark.parametrize(
    "change", [lambda y: y / 255, lambda y: y.flip(-1), lambda y: y.flip(1), lambda y: y.clamp(0, 255), torch.round]
)
def test_no_onnx_node_is_given_unless_it_alone_gives_the_output(change):
    case = rl.Case(noise(1, 3, 30, 40), mode="bicubic", size=(41, 29))

    def said(change):
        function = lambda x, **call: change(F.interpolate(x, **call, align_corners=True))  # noqa: E731
        finding = in_process.compare(function, case, recorded=True).finding("mine")
        assert "alignment" in finding.causes
        return finding.explanation

    assert "ONNX" in said(torch.clone) and "ONNX" not in said(change)


def test_a_row_whose_pixels_are_equal_in_the_noise():
    outcome = fuzz_unnamed.run(910009)
    assert outcome.is_right and not outcome.lies


@pytest.mark.parametrize("seed, name", [(910177, "pillow"), (910212, "pillow"), (910290, "opencv")])
def test_a_convention_that_takes_a_second_size_to_read(seed, name):
    assert rl.compare(random_case(seed), runners=[name]).finding(name).verdict == "convention"


# The layout


@pytest.fixture(scope="module")
def finding():
    case = rl.Case(noise(1, 1, 20, 28), mode="bicubic", size=(31, 19))
    return rl.compare(case, runners=[], custom={"<b>$x$": planted(a=-0.5)}).finding("<b>$x$")


def test_the_text_and_the_markdown_are_the_lead_and_then_a_fact_a_line(finding):
    said = finding.explanation
    assert said.split("\n") == [said.lead, *(fact.text for fact in said.facts)] and len(said.facts) > 2
    lead, gap, *bullets = markdown(said).split("\n")
    assert lead.startswith("&lt;b>") and not gap and [line[:2] for line in bullets] == ["- "] * len(said.facts)


def test_it_is_a_str_that_keeps_its_facts(finding):
    assert json.loads(json.dumps(asdict(finding)))["explanation"] == finding.explanation
    for other in (copy.deepcopy(finding), pickle.loads(pickle.dumps(finding))):
        assert other._repr_html_() == finding._repr_html_()


def test_the_picture_has_a_bar_for_each_weight_and_names_stay_text(finding):
    html, taps = finding._repr_html_(), sorted(next(fact.taps for fact in finding.explanation.facts if fact.taps))
    assert "&lt;b&gt;<span>$</span>x" in html and html.count("<tr") == len(finding.explanation.facts)
    svg = ElementTree.fromstring(base64.b64decode(re.search(r"base64,([^\"]*)", html)[1]))
    heights = [float(path.get("d").partition("v")[2]) for path in svg if "v" in path.get("d", "")]
    weights = [weight for tap in taps for weight in (tap.expected, tap.measured)]
    assert heights == pytest.approx([weight * heights[0] / weights[0] for weight in weights])
