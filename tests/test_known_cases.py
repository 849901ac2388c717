"""Behaviour seen in real libraries. A test of a bug first checks, without the kit, that the bug is still there."""

import math

import by_hand
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from fuzz_torch import fuzz
from hypothesis import given, settings
from hypothesis import strategies as st
from random_cases import random_case

import resizelab as rl
from resizelab._case.case import cotangent
from resizelab._case.definition import problem_of
from resizelab._causes.subject import Subject
from resizelab._judge.grade import Grade
from resizelab._judge.grades import first_look, investigate
from resizelab._recipes.prediction import Prediction, Trial
from support import QUICK, noise, one_pixel, preset, python, ramp


def row(*values, dtype=torch.float32):
    return torch.tensor([[[values]]], dtype=dtype)


def is_wrong(case, run, of):
    source, got = (cotangent(case), run.grad) if of == "grad" else (case.input, run.output)
    error = np.abs(got.double().numpy() - by_hand.resize(case, source.double().numpy(), of == "grad")).max()
    return bool(error > (0.01 if got.is_floating_point() else 1))


PHOTOS = noise(2, 3, 300, 400)
SIX_CHANNELS = noise(2, 6, 300, 400).contiguous(memory_format=torch.channels_last)  # for the kernel of small images
BYTES = torch.full((1, 1, 5, 5), 200, dtype=torch.uint8)
# Who is wrong, in what, the causes, a small case, and the same enlarged to a batch of photos.
DEFECTS = {
    "nearest keeps the size": (
        "eager",
        "output",
        ("scale",),
        rl.Case(row(10, 20, 30), scale_factor=1.25),
        rl.Case(SIX_CHANNELS, scale_factor=1.002),
    ),
    "bilinear keeps the size": (
        "eager",
        "output",
        ("scale",),
        rl.Case(row(0, 10, 20, 30), mode="bilinear", scale_factor=1.2),
        rl.Case(PHOTOS, mode="bilinear", scale_factor=1.002),
    ),
    "nearest nearly doubles": (
        "eager",
        "output",
        ("scale",),
        rl.Case(row(0, 10, 20), scale_factor=(1, 2.3)),
        rl.Case(SIX_CHANNELS, scale_factor=(1, 2.002)),
    ),
    "width 1": (
        "eager",
        "output",
        (),
        rl.Case(ramp(1, 1, 4, 1), mode="bilinear", size=(2, 1), antialias=True),
        rl.Case(PHOTOS, mode="bilinear", size=(150, 1), antialias=True),
    ),
    "antialiased corners": (
        "eager",
        "output",
        ("alignment",),
        rl.Case(row(0, 30, 60), mode="bilinear", size=(1, 5), antialias=True, align_corners=True),
        rl.Case(PHOTOS, mode="bilinear", size=(450, 700), antialias=True, align_corners=True),
    ),
    "nearest backward": (
        "eager",
        "grad",
        ("scale",),
        rl.Case(ramp(1, 1, 4, 63).double(), scale_factor=(1.2, 2.0), requires_grad=True),
        rl.Case(PHOTOS.double(), scale_factor=(1.002, 2.0), requires_grad=True),
    ),
    "uint8 area": (
        "decomposed",
        "output",
        ("overflow", "truncation"),
        rl.Case(BYTES, mode="area", size=3),
        rl.Case(PHOTOS.byte(), mode="area", size=(180, 240)),
    ),
}


@pytest.mark.parametrize("title", DEFECTS)
def test_a_real_defect_is_blamed_while_it_is_there(title):
    name, of, causes, case, _ = DEFECTS[title]
    result = rl.compare(case, runners=["eager", "decomposed", "compiled"], backend="aot_eager")
    if result[name].status == "unsupported":
        pytest.skip("this torch declines the case")
    assert result[name].status == "ok"
    finding, present = result.finding(name, of=of), is_wrong(case, result[name], of)
    assert (finding.verdict == "defect", finding.blamed, finding.causes) == (
        present,
        (name,) * present,
        causes * present,
    )
    for other in ("compiled", "decomposed", "eager"):
        if other != name and result[other].status == "ok":
            wrong = tuple(side for side in (other, name) if is_wrong(case, result[side], of))
            assert result.finding(other, name, of).blamed == wrong


@pytest.mark.parametrize("title", DEFECTS)
@pytest.mark.slow
def test_a_batch_of_photos_shrinks_to_a_reproducer(title, tmp_path):
    name, of, _, _, case = DEFECTS[title]
    result = rl.compare(case, runners=[name])
    assert result[name].status in ("ok", "unsupported")
    if result[name].status == "unsupported" or not is_wrong(case, result[name], of):
        pytest.skip(f"{title}: fixed in this torch")
    small = rl.compare(result.shrink(name), runners=[name])
    before, after = result.finding(name, of=of), small.finding(name, of=of)
    assert small.case.input.numel() <= 16, small.case
    assert (after.verdict, after.causes, after.blamed) == ("defect", before.causes, (name,))
    done = python(small.script(name), tmp_path)
    assert done.returncode == 1 and "differ beyond rounding" in done.stdout, done.stderr


@pytest.mark.parametrize(
    "case, name, cause, fix",
    [
        (
            rl.Case(row(0, 0, 0, 240, 0, 0, 0, 0), mode="bilinear", size=(1, 2)),
            "pillow",
            "antialias",
            {"antialias": True},
        ),
        (rl.Case(row(0, 0, 0, 100, 0, 0, 0), mode="bicubic", size=(1, 14)), "pillow", "filter", {"antialias": True}),
        (rl.Case(row(0, 30, 90), mode="area", size=(1, 2)), "opencv", "filter", None),
        (
            rl.Case(noise(1, 1, 9, 11), mode="bilinear", size=20, align_corners=True),
            "opencv",
            "alignment",
            {"align_corners": False},
        ),
        (rl.Case(noise(1, 1, 9, 11), mode="nearest", size=(7, 5)), "pillow", "alignment", {"mode": "nearest-exact"}),
        (rl.Case(noise(1, 1, 9, 11).double(), mode="bicubic", size=20), "opencv", "precision", None),
    ],
)
def test_conventions_and_the_change_that_ends_them(case, name, cause, fix):
    finding = rl.compare(case, runners=QUICK).finding(name, "eager")
    assert (finding.verdict, finding.blamed, finding.fix) == ("convention", (), fix) and cause in finding.causes
    if fix:
        assert "{}={!r}".format(*next(iter(fix.items()))) in finding.explanation
        assert rl.compare(case.replace(**fix), runners=QUICK).finding(name, "eager").verdict in (
            "identical",
            "rounding",
        )


def test_a_fix_that_does_not_work_is_not_offered():
    def stubborn(x, size, mode, align_corners=None):
        return F.interpolate(x, size=size, mode=mode, align_corners=not align_corners)

    case = rl.Case(noise(1, 1, 9, 11), mode="bilinear", size=20)
    finding = rl.compare(case, runners=["eager"], custom={"mine": stubborn}).finding("mine", "eager")
    assert finding.causes == ("alignment",) and finding.fix is None


def test_what_the_definition_leaves_open():
    def clamps_between(x, size, mode):
        wide = F.interpolate(x.float(), size=(x.shape[2], size[1]), mode=mode).round().clamp(0, 255)
        return F.interpolate(wide, size=size, mode=mode).round().clamp(0, 255).byte()

    def other_side(x, size, mode):
        return x[..., ((torch.arange(size) + 0.5) * 2 / size - 1e-6).long()]

    def lerp(x, size, mode):
        return x[..., :1] + (x[..., 1:] - x[..., :1]) * torch.tensor([0, 0.25, 0.75, 1])

    for cause, function, case in [
        (
            "clamp",
            clamps_between,
            rl.Case(torch.tensor([[[[0, 255], [128, 128]]]]).byte(), mode="bicubic", size=(4, 4)),
        ),
        ("tie", other_side, rl.Case(row(0, 1)[0], mode="nearest-exact", size=41)),
        ("non-finite", lerp, rl.Case(row(math.inf, 1)[0], mode="linear", size=4)),
    ]:
        result = rl.compare(case, runners=["eager", "compiled"], backend="aot_eager", custom={"mine": function})
        finding = result.finding("mine")
        assert (finding.verdict, finding.causes, finding.blamed) == ("convention", (cause,), ())
        assert result.finding("compiled", "eager").causes in ((), (cause,))


def test_opencv_samples_by_the_scale_and_is_cropped():
    result = rl.compare(rl.Case(ramp(1, 1, 5, 5), mode="bilinear", scale_factor=1.75), runners=QUICK)
    assert result.finding("opencv", "eager").verdict in ("identical", "rounding") and "fx=1.75" in result["opencv"].call


def test_a_bound_that_rivals_the_values_is_inconclusive():
    case = rl.Case(noise(1, 1, 6, 6, dtype=torch.bfloat16), mode="bicubic", size=60, requires_grad=True)
    finding = rl.compare(case, runners=["decomposed"]).finding("decomposed", of="grad")
    assert finding.verdict == "inconclusive" and "float32" in finding.explanation


def holed(*values):
    x = noise(1, 3, 12, 14)
    x[0, 0, 5, 5], x[0, 1, 0, 13] = values
    return x


@pytest.mark.parametrize(
    "x",
    [
        holed(math.nan, math.inf),
        holed(3e38, -3e38),
        holed(6e4, 6.5e4).half(),
        noise(1, 2, 9, 9) * 1e-42,
        torch.zeros(1, 1, 5, 5),
        torch.full((1, 1, 5, 5), 7.3),
        torch.full((1, 1, 5, 5), math.nan),
        noise(1, 1, 1, 1),
        noise(1, 640, 5, 4),
        noise(1, 1, 9, 9).double() * 1e300,
    ],
    ids=[
        "nan and inf",
        "huge",
        "half overflow",
        "subnormal",
        "zeros",
        "constant",
        "all nan",
        "one pixel",
        "640 channels",
        "1e300",
    ],
)
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic", "area"])
def test_awkward_inputs_get_a_true_answer_and_a_figure(x, mode):
    result = rl.compare(rl.Case(x, mode=mode, size=(17, 9)), runners=QUICK)
    for name in QUICK:
        assert result[name].status in ("ok", "unsupported") and result.finding(name).verdict not in (
            "defect",
            "unexplained",
        ), result.finding(name)
    if mode == "bicubic":  # the drawing does not depend on the mode
        assert result.figure()._repr_png_().startswith(b"\x89PNG")


def test_a_fault_is_still_seen_beside_a_nan():
    case = rl.Case(holed(math.nan, math.inf), mode="bilinear", size=(17, 9))
    custom = {"pixel": one_pixel((0, 2, 3, 3), 1), "swallows": lambda x, **k: F.interpolate(x.nan_to_num(0, 0), **k)}
    result = rl.compare(case, runners=[], custom=custom)
    assert [result.finding(name).verdict for name in custom] == ["defect", "defect"]


def test_an_empty_batch_is_not_compared(tmp_path):
    result = rl.compare(rl.Case(torch.zeros(0, 3, 4, 4), mode="bilinear", size=7), backend="aot_eager")
    assert result["eager"].output.shape == (0, 3, 7, 7) and "empty" in result.finding("eager").explanation
    assert set(result.table()["verdict"]) == {"not-compared"}
    result.to_html(tmp_path / "page.html"), result.figure(), result.save(tmp_path / "empty.rlz")
    assert rl.load(tmp_path / "empty.rlz")["eager"].output.shape == (0, 3, 7, 7)


@pytest.mark.slow
def test_a_sample_of_the_random_run():
    report = fuzz(range(250), QUICK)
    assert not report.false and report.outside > 150 and report.unexplained < 0.01 * report.outside
    assert set(report.table["status"]) <= {"ok", "unsupported", "error"}


def grade(problem, output, library):
    """Of a recorded output, which cannot be asked again."""
    look = first_look(problem, output)
    return (
        look
        if isinstance(look, Grade)
        else investigate(Subject(Trial(Prediction.of(problem), output), claims_torch=not library), look)
    )


@settings(max_examples=25)
@given(st.integers(0, 10**6))
@pytest.mark.slow
def test_the_rounded_truth_passes_and_one_spoiled_value_does_not(seed):
    problem = problem_of(case := random_case(seed))
    exact = torch.from_numpy(problem.expected)
    best = (
        (exact if case.input.is_floating_point() else exact.round().clamp(0, 255))
        .to(case.input.dtype)
        .double()
        .numpy()
        .copy()
    )
    best = best if case.input.is_floating_point() else best.astype(np.uint8)
    assert grade(problem, best, library=False).kind in ("rounding", "inconclusive")
    spoiled = best.astype(np.float64)
    spoiled.flat[seed % best.size] += 3 * problem.extremes.peak + 9
    assert [grade(problem, spoiled, library).kind for library in (False, True)] == ["defect", "unexplained"]


@pytest.mark.parametrize("mode", ["bicubic", "nearest"])
@pytest.mark.parametrize("grad_mode", ["no_grad", "inference"])
@pytest.mark.slow
def test_investigation_a(mode, grad_mode):
    result = rl.compare(preset("A", mode=mode, grad_mode=grad_mode, requires_grad=True), runners=["eager", "compiled"])
    finding, eager, compiled = result.finding("compiled", "eager"), result["eager"], result["compiled"]
    assert compiled.ran == "generated" and compiled.output.shape == (3, 640, 60, 60)
    assert not eager.requires_grad and not compiled.requires_grad
    assert finding.verdict in ("rounding", "identical") and finding.max_abs < 1e-5
    assert finding.unequal == int((eager.output != compiled.output).sum())


@pytest.mark.parametrize("corners", [True, False])
@pytest.mark.parametrize(
    "dtype, layout", [("float32", "contiguous"), ("float32", "channels_last"), ("uint8", "channels_last")]
)
@pytest.mark.slow
def test_investigation_b(corners, dtype, layout):
    (case,) = rl.cases(preset("B").input, dtype=dtype, layout=layout, **preset("B", align_corners=corners).keywords)
    result = rl.compare(case, runners=["eager", "compiled"], dynamic=True)
    finding = result.finding("compiled", "eager")
    assert result["compiled"].ran == "generated" and not finding.blamed and set(finding.causes) <= {"clamp"}
    if dtype == "float32":  # the reference is further from both than atol=1e-3, and yet it is rounding
        assert finding.verdict in ("rounding", "identical") and 1e-3 < result.finding("eager").max_abs < 0.05


@pytest.mark.slow
def test_investigation_c():
    result = rl.compare(preset("C"))
    assert result["compiled"].ran == "generated"
    assert {result.finding(name).verdict for name in ("eager", "compiled", "decomposed", "opencv")} == {"rounding"}
    assert result.finding("opencv", "eager").verdict == "rounding"
    with pytest.raises(AssertionError):
        torch.testing.assert_close(result["eager"].output, result["reference"].output.float())
