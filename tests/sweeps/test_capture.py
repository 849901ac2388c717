"""`capture` records the call that really ran, or warns that it cannot."""

import warnings

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._case.case import modes_for
from support import noise

X, aten = noise(1, 3, 8, 10), torch.ops.aten
CALLS = {
    "sizes": lambda x: aten.upsample_bilinear2d(x, [13, 13], False),
    "scales that give the size": lambda x: aten.upsample_bilinear2d.default(x, [12, 15], False, 1.55, 1.55),
    "one scale": lambda x: aten.upsample_bilinear2d(x, [12, 20], False, 1.55),
    "corners ignore scales": lambda x: aten.upsample_bicubic2d(x, [13, 13], True, 1.5, 1.5),
    "vec": lambda x: aten._upsample_nearest_exact2d.vec(x, None, [1.7, 0.6]),
    "autocast": torch.autocast("cpu", torch.bfloat16)(lambda x: F.interpolate(x[None].bfloat16(), size=5, mode="area")),
}
if "inter-area" in modes_for(2):
    CALLS["inter-area"] = lambda x: F.interpolate(x, scale_factor=0.6, mode="inter-area")
    CALLS["inter-area's op"] = lambda x: aten._upsample_inter_area2d(x, [5, 7])


@pytest.mark.parametrize("function", CALLS.values(), ids=CALLS)
def test_the_case_gives_what_the_model_got(function):
    with warnings.catch_warnings(action="error"):
        (case,) = rl.capture(function, X).values()
    again = F.interpolate(case.input, **case.keywords)
    assert again.dtype == function(X).dtype and again.equal(function(X))


def test_a_call_that_interpolate_cannot_make_is_left_out():
    with pytest.warns(UserWarning, match=r"left out. It gave \(1, 3, 13, 13\)"):
        assert not rl.capture(lambda x: aten.upsample_bilinear2d(x, [13, 13], False, 1.5, 1.5), X)


def test_a_mode_of_a_later_torch_has_no_reference(monkeypatch):
    def interpolate(input, size, mode):
        if torch.overrides.has_torch_function_unary(input):
            return torch.overrides.handle_torch_function(interpolate, (input,), input, size=size, mode=mode)
        return input[..., :size, :size]

    monkeypatch.setattr(F, "interpolate", interpolate)
    with pytest.warns(UserWarning, match="resizelab has no reference for mode='mitchell'"):
        assert not rl.capture(lambda x: F.interpolate(x, size=4, mode="mitchell"), X)


def test_a_model_of_one_layer_is_not_named_after_a_file_of_the_kit():
    assert list(rl.capture(torch.nn.Upsample(scale_factor=2), X)) == ["the model"]


def test_under_the_users_profiler():
    with torch.profiler.profile() as profile, pytest.warns(UserWarning, match="under your profiler"):
        assert len(rl.capture(torch.nn.Upsample(scale_factor=2), X)) == 1
    assert any("upsample" in event.name for event in profile.events())
