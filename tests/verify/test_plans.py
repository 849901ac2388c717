"""The generated cases hold what they claim to, and the counts of a report are those of the table."""

import math

import pytest
import torch

from resizelab._instruments.verify import counts, covering, plans, samples
from resizelab._workers.sending import ship

FACTORS = plans.factors_for(2)
PLANS = list(plans.draw(FACTORS))


def is_impossible(pair):
    levels = dict(pair)
    ratios = {factor for factor in levels if factor.endswith("ratio")}
    lengths = {"height", "width"} & levels.keys()
    return bool(
        ("ratio" in levels and len(ratios) == 2)  # a shared ratio is of one kind on every axis
        or (lengths and "ties" in levels.values())
        or (levels.get("channels") == "131" and levels.get("ratio", "").startswith("40-fold"))  # past the cap
        or ("height" in levels and levels.get("sides", "unequal") != "unequal")
        or (levels.get("view") == "x[0][None]" and levels.get("batch", "1") != "1")
    )


def test_every_pair_of_levels_meets():
    met = {pair for plan in PLANS for pair in plans.tested_pairs(plan)}
    assert [dict(pair) for pair in covering.all_pairs(FACTORS) if pair not in met and not is_impossible(pair)] == []
    assert len(PLANS) < 260 and max(plan.cost for plan in PLANS) <= plans.MOST_VALUES
    assert list(plans.draw(FACTORS)) == PLANS


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_case_has_the_levels_that_it_was_drawn_for(axes):
    maker = samples.Maker(ship(lambda x, **call: x), "cpu", requires_grad=True)
    mode = ["linear", "bilinear", "trilinear"][axes - 1]
    for plan in plans.draw(plans.factors_for(axes)):
        case = maker.sample(plan, samples.Variant(mode, False, axes, torch.float32)).case
        assert (tuple(case.input.shape), case.output_size) == (plan.shape, plan.size)
        ratio = plans.WHOLE_RATIOS.get(plan.levels.get("ratio"))
        if ratio:
            assert plan.size == tuple(n * ratio for n in plan.shape[2:])
        if ratio and ratio >= 1 and plan.call == "exact scale":
            assert case.scale_factor == (float(ratio),) * axes
        if plan.call == "inexact scale":
            assert all(n * scale % 1 > 0.2 for n, scale in zip(plan.shape[2:], case.scale_factor, strict=True))
        assert bool(case.input.storage_offset()) == (plan.view in ("batch slice", "channel slice", "crop"))
        source = samples.values_source(plan.values, plan.shape, torch.float32)
        again = samples.made_by(source + samples.layout_source(case.input, "cpu"))
        assert torch.equal(again, case.input) and again.storage_offset() == case.input.storage_offset()
        assert again.squeeze().stride() == case.input.squeeze().stride() or math.prod(plan.shape) == 1


def test_a_test_for_a_device_keeps_the_strides_there():
    source = samples.layout_source(torch.zeros(1, 2, 3, 8)[..., ::2], "meta")
    x = samples.made_by(f"x = torch.zeros(1, 2, 3, 4)\n{source}")
    assert x.is_meta and x.stride() == (48, 24, 8, 2)


def test_the_most_telling_factor_comes_first():
    levels = {
        k: {"parity": str(k % 2), "tenth": str(k % 10), "align_corners": str(k >= 20), "mode": "area"}
        for k in range(40)
    }
    factors = counts.count(levels, range(15))
    assert str(factors[0]) == "align_corners: False 15 of 20, True 0 of 20"
    assert {factor.name for factor in factors} == {"parity", "tenth", "align_corners"}
