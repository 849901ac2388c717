import re
from pathlib import Path

import by_hand
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from random_cases import random_case

import resizelab as rl
from resizelab._case.case import modes_for, unchecked
from resizelab._case.definition import problem_of
from resizelab._referee import reference
from resizelab._referee.definition import simplest_fraction
from resizelab._runners import opencv
from support import noise, python

seeds = st.integers(0, 10**6)


@pytest.mark.parametrize(
    "row, call, expected",
    [
        ([0, 10, 20], dict(mode="nearest", size=5), [0, 0, 10, 10, 20]),
        ([0, 10, 20], dict(mode="nearest-exact", size=5), [0, 0, 10, 20, 20]),
        ([0, 10, 20], dict(mode="nearest", scale_factor=2.3), [0, 0, 0, 10, 10, 20]),
        ([0, 8], dict(mode="bilinear", size=4), [0, 2, 6, 8]),
        ([0, 9], dict(mode="bilinear", size=4, align_corners=True), [0, 3, 6, 9]),
        ([0, 12, 24, 36], dict(mode="bilinear", scale_factor=1.2), [0, 9, 19, 29]),
        ([0, 12, 24, 36], dict(mode="bilinear", scale_factor=1.2, recompute_scale_factor=True), [0, 12, 24, 36]),
        ([0, 0, 32, 0, 0, 0], dict(mode="bicubic", size=3), [-3, 19, 0]),  # at a half: -3, 19, 19, -3 over 32
        ([0, 7, 14, 21], dict(mode="bilinear", size=2, antialias=True), [5, 16]),  # 3, 3, 1 over 7
        ([0, 30, 90], dict(mode="area", size=2), [15, 60]),
        ([np.inf, 1], dict(mode="bilinear", size=4), [np.inf, np.inf, np.inf, 1]),
    ],
)
def test_hand_worked_values(row, call, expected):
    call = call | {key: (1, call[key]) for key in ("size", "scale_factor") if key in call}
    output = rl.compare(rl.Case(torch.tensor([[[row]]]).float(), **call), runners=[])["reference"].output
    assert output.dtype == torch.float64
    np.testing.assert_allclose(output.flatten(), expected, atol=1e-12)


@pytest.mark.parametrize("axes, mode", [(axes, mode) for axes in (1, 2, 3) for mode in modes_for(axes)])
@pytest.mark.parametrize("amount", [dict(size=(5, 23, 4)), dict(scale_factor=(0.63, 1.71, 3.37))])
def test_against_eager_in_float64(axes, mode, amount):
    x = noise(2, 3, *(13, 11, 7)[:axes], dtype=torch.float64).requires_grad_()
    options = {key: value[:axes] for key, value in amount.items()}
    for case in rl.cases(x, mode=mode, antialias=[False, True], align_corners=[None, True], **options):
        if mode == "inter-area":  # it has no gradient, and holds its weights in float32 as OpenCV does
            np.testing.assert_allclose(problem_of(case).expected, F.interpolate(x, **case.keywords).detach(), atol=1e-4)
        elif not (case.antialias and case.align_corners):  # a known defect of eager's
            y, gradient = F.interpolate(x, **case.keywords), problem_of(case, "grad")
            np.testing.assert_allclose(problem_of(case).expected, y.detach(), atol=1e-10)
            (grad,) = torch.autograd.grad(y, x, torch.from_numpy(gradient.data))
            np.testing.assert_allclose(gradient.expected, grad, atol=1e-10)


@pytest.mark.parametrize(
    "amount",
    [
        *(dict(size=size) for size in [(5, 7), (13, 4), (20, 31), (5, 31), (20, 4), (13, 11)]),
        *(dict(scale_factor=scale) for scale in [(0.4, 0.56), (0.4, 1.66), (1.03, 1.02)]),
    ],
)
def test_inter_area_is_opencvs_on_any_torch(amount):
    case = unchecked(rl.Case(noise(1, 2, 13, 11), **amount), mode="inter-area")
    exec(opencv.write(None, case), scope := {})
    np.testing.assert_allclose(problem_of(case).expected, scope["resize"](case.input), atol=1e-3)


@pytest.mark.skipif("inter-area" not in modes_for(2), reason="this torch has no inter-area")
def test_inter_area_runs_everywhere():
    result = rl.compare(rl.Case(noise(1, 2, 13, 11), mode="inter-area", size=(5, 7)), backend="aot_eager")
    assert result.finding("eager", "opencv").verdict in ("rounding", "identical")
    assert result.finding("compiled", "eager").verdict == "same-kernel" or result["decomposed"].status == "ok"
    assert result.finding("pillow").verdict == "convention"


@given(seeds)
def test_weights_sum_to_one_and_match_plain_loops(seed):
    case = random_case(seed)
    for k, axis in enumerate(problem_of(case).axes):
        weights = reference.matrix(axis).toarray()
        np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-13)
        np.testing.assert_allclose(weights, by_hand.weights(case, k), atol=1e-12)


@given(seeds)
def test_the_gradient_is_the_transpose(seed):
    forward, backward = problem_of(case := random_case(seed)), problem_of(case, "grad")
    assert np.vdot(forward.expected, backward.data) == pytest.approx(np.vdot(forward.data, backward.expected), abs=1e-7)


@pytest.mark.parametrize("of", ["output", "grad"])
@pytest.mark.parametrize("call", [dict(size=(173, 40)), dict(size=(61, 90), antialias=True), dict(size=(700, 9))])
def test_bands_give_what_one_piece_gives(monkeypatch, call, of):
    case = rl.Case(noise(2, 3, 150, 60), mode="bicubic", **call)
    whole = problem_of(case, of)
    expected, bound = whole.expected, whole.bound
    monkeypatch.setattr(reference, "_BLOCK", 1500)
    banded = problem_of(case, of)
    np.testing.assert_allclose(banded.expected, expected, atol=1e-11)
    np.testing.assert_allclose(banded.bound, bound, rtol=1e-4)


@given(st.floats(1e-3, 1e3))
def test_a_scale_is_the_simplest_fraction_that_rounds_to_it(scale):
    assert float(simplest_fraction(scale)) == scale
    assert [str(simplest_fraction(value)) for value in (2.3, 1 / 3, 2.0)] == ["23/10", "1/3", "2"]


def test_private_torch_names_stay_in_one_subpackage():
    sources = Path(rl.__file__).parent.rglob("*.py")
    assert {path.parent.name for path in sources if re.search(r"\btorch\._(?!_)", path.read_text())} == {"_torch"}


def test_the_reference_needs_no_torch_and_judging_needs_no_display(tmp_path):
    done = python(
        "import sys, resizelab._referee.reference\n"
        "assert 'torch' not in sys.modules\n"
        "import resizelab as rl\n"
        "case = rl.Case(rl.pattern('noise', (9, 9)), mode='bicubic', size=4)\n"
        "rl.compare(case, runners=['pillow']).report('pillow'), rl.sweep([case], runners=['eager'], progress=False)\n"
        "loaded = {'matplotlib', 'ipywidgets', 'IPython', 'anywidget'} & set(sys.modules)\n"
        "assert not loaded, loaded",
        tmp_path,
    )
    assert done.returncode == 0, done.stderr
