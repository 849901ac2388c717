"""Shrinking a case while its fault stays the same."""

import pytest
import torch.nn.functional as F

import resizelab as rl
from support import noise, one_pixel, planted


@pytest.mark.parametrize(
    "function, causes",
    [
        (planted(a=-0.5), ("filter",)),
        (planted(shift=(0, 0.02)), ("alignment",)),
        (planted(border="zero"), ("border",)),
        (one_pixel((0, 0, 7, 9), 5), ()),
    ],
)
@pytest.mark.slow
def test_shrinking_a_users_function(function, causes):
    who = dict(runners=["eager"], custom={"mine": function})
    small = rl.compare(rl.Case(noise(2, 3, 120, 160), mode="bicubic", size=(200, 90)), **who).shrink("mine", "eager")
    finding = rl.compare(small, **who).finding("mine", "eager")
    assert small.input.numel() <= 16 and (finding.verdict, finding.causes, finding.blamed) == (
        "defect",
        causes,
        ("mine",),
    )


@pytest.mark.slow
def test_shrinking_stops_at_the_least_that_the_cause_allows():
    def wide_only(x, **keywords):
        return F.interpolate(x, **keywords) + 50 * (x.shape[-1] > 100)

    result = rl.compare(
        rl.Case(noise(2, 3, 120, 160), mode="bilinear", size=77), runners=[], custom={"mine": wide_only}
    )
    assert result.shrink("mine").input.shape == (1, 1, 1, 101)


@pytest.mark.slow
def test_shrinking_through_the_compiler():
    def wrong(x, size, mode):
        return F.interpolate(x, size=size, mode="nearest") * 0.5

    who = dict(runners=["eager", "compiled"], backend="aot_eager", decomposition=wrong)
    small = rl.compare(rl.Case(noise(2, 3, 60, 80), mode="bilinear", size=(31, 47)), **who).shrink("compiled", "eager")
    assert small.input.numel() <= 16 and rl.compare(small, **who).finding("compiled", "eager").blamed == ("compiled",)
