"""One planted fault of each kind that a list of shapes would miss. Each fails, and gets a test that shows it."""

import functools
import math

import pytest
import torch
import torch.nn.functional as F
from kernel_faults import exact, right, right_backward, stored, with_backward
from test_verify import assert_regression_test, verify

pytestmark = pytest.mark.slow


def wrong_if(is_hit):
    """Right, but for one value where `is_hit(x, y)`."""

    def mine(x, **call):
        y = right(x, **call)
        if y.numel() and is_hit(x, y):
            y = y.index_put(tuple(torch.tensor(n - 1) for n in y.shape), y.new_tensor(7))
        return y

    return mine


def forgets_in_its_key(name):
    cache = {}

    def mine(x, **call):
        key = x.shape, x.dtype, repr([item for item in call.items() if item[0] != name])
        return right(x, **cache.setdefault(key, call))

    return mine


def reuses_its_output(x, buffers={}, **call):  # noqa: B006
    y = right(x, **call)
    return buffers.setdefault(y.shape, torch.empty(y.shape)).copy_(y)


def returns_its_input(x, size):
    return x if size == x.shape[2:] else F.interpolate(x, size, mode="bilinear")


def scales_by_the_whole_batch(x, **call):
    return right(x + 0 * x.detach().sum(), **call)


def halves_its_gradient_afterwards(g, x, **call):
    grad = right_backward(g, x, **call)
    g.div_(2)
    return grad


def reads_one_value_of_a_sum(g, x, **call):
    return right_backward(g.tril() if 0 in g.stride() else g, x, **call)


def reads_a_slice_from_its_start(g, x, **call):
    return right_backward(g.as_strided(g.shape, g.stride(), 0), x, **call)


def keeps_one_call_for_all():
    last = {}

    def forward(x, **call):
        last["corners"] = call.get("align_corners")
        return right(x, **call)

    return with_backward(
        forward, lambda g, x, **call: right_backward(g, x, **call | {"align_corners": last["corners"]})
    )


def picks_the_pixel_before(x, size):
    for axis, m in enumerate(size, 2):
        x = x.index_select(axis, ((torch.arange(m) * x.shape[axis] - 1) // m).clamp(min=0))
    return x


def sums_one_by_one(x, size):
    rows, columns = (torch.arange(m) * n // m for n, m in zip(x.shape[2:], size, strict=True))
    return x[:, :, rows[:, None], columns]


FAULTS = {  # a function, words of its report, and further keywords
    "a square": (wrong_if(lambda x, y: x.shape[2] == x.shape[3] > 4), "unequal 0 of", {}),
    "a full tile": (wrong_if(lambda x, y: y.shape[3] % 128 == 0), "64 divides it", {}),
    "a second tile": (wrong_if(lambda x, y: x.shape[3] > 256), "defect", {}),
    "4 times": (wrong_if(lambda x, y: y.shape[2:] == tuple(4 * n for n in x.shape[2:])), "ratio: 4 times", {}),
    "vectors": (wrong_if(lambda x, y: x.shape[1] % 16 == 0 and x.stride(1) == 1), "16 channels", {}),
    "an offset": (wrong_if(lambda x, y: x.storage_offset()), "whole 0 of|all others 0 of", {}),
    "inference": (wrong_if(lambda x, y: torch.is_inference_mode_enabled() and len(x) > 1), "inference", {}),
    "a model's input": (wrong_if(lambda x, y: x.shape[1:] == (3, 224, 224)), "defect", {}),
    "a short index": (wrong_if(lambda x, y: x.shape[2] > 1 << 16), "defect", {}),
    "equal counts": (wrong_if(lambda x, y: x.numel() == y.numel() and x.shape != y.shape), "defect", {}),
    "a capped grid": (wrong_if(lambda x, y: y.numel() > 1 << 20), "defect", {}),
    "an empty batch": (lambda x, **call: right(x, **call) if len(x) else x.new_zeros(1), "(shape)", {}),
    "a stale cache": (forgets_in_its_key("align_corners"), "fails after another call", {}),
    "a shared output": (reuses_its_output, "earlier call's output", dict(requires_grad=False)),
    "an alias": (returns_its_input, "shares its memory", dict(against="eager", memory_format=False)),
    "a leak of NaN": (scales_by_the_whole_batch, "reached plane", {}),
    "a lost NaN": (lambda x, **call: right(x.nan_to_num(), **call), "all NaN", {}),
    "a clamp": (lambda x, **call: stored(exact(x, **call).clamp(max=255), x), "defect", dict(mode="bicubic")),
    "scratch": (with_backward(right, halves_its_gradient_afterwards), "wrote to the output's gradient", {}),
    "a sum": (with_backward(right, reads_one_value_of_a_sum), "from sum", {}),
    "a cat": (with_backward(right, reads_a_slice_from_its_start), "from cat", {}),
    "one state": (keeps_one_call_for_all(), "another call comes before the backward", {}),
    "an exact tie": (picks_the_pixel_before, "defect", dict(mode="nearest", dtype="uint8")),
    "a half sum": (sums_one_by_one, "in the gradient", dict(mode="nearest", dtype="bfloat16")),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_it_fails_and_gets_a_test(kind):
    function, words, keywords = FAULTS[kind]
    report = verify(function, **keywords)
    said = " ".join(repr(report).split())
    assert not report.passed and any(each in said for each in words.split("|")), said
    assert "unexamined" not in said
    mended = functools.partial(right, mode=keywords.get("mode", "bilinear"))
    assert_regression_test(report, function, mended)


def test_a_clamp_that_only_an_overshoot_meets_fails():
    def mine(x, **call):
        return right(x, **call).clamp(x.detach().min(), x.detach().max()) if len(x) else right(x, **call)

    report = verify(mine, "bicubic", requires_grad=False)
    assert not report.passed and "another valid convention" not in repr(report)


def test_a_kernel_for_whole_scales_meets_every_other_level():
    def doubles(x, scale_factor):
        if scale_factor != (2, 2):
            raise NotImplementedError("only twice")
        y = right(x, mode="bilinear", scale_factor=scale_factor)
        return y.flip(0) if x.shape[:2] == (3, 8) else y

    assert not verify(doubles).passed


def test_two_bugs_get_two_entries_and_each_count_is_the_tables():
    def mine(x, size, align_corners=None):
        y = right(x, mode="bilinear", size=size)
        return y.flip(1) if x.shape[1] == 5 else y

    report = verify(mine, requires_grad=False)
    first, second = report._entries
    assert "samples at" in first.explanation and "channels" in second.explanation
    aligned = report.table.query("align_corners == True and outcome != 'not-compared'")
    failing = (aligned["outcome"] == "defect").sum()
    assert f"align_corners: True {failing} of {len(aligned)}," in first.summary
    assert math.prod(report.case.input.shape) < math.prod(first.explained.case.input.shape)


def test_a_small_fault_does_not_hide_where_eager_leaves_the_definition():
    """With antialias and aligned corners, a function is held to eager's values, within the output's largest bound."""

    def mine(x, **call):
        return F.interpolate(x, **call) + (0.05 if call.get("align_corners") else 0)

    table = verify(mine, antialias=True, against="eager", requires_grad=False).table
    is_plain = table["case"].map(lambda case: case.input.shape == (2, 3, 9, 7))
    assert set(table["outcome"][is_plain & table["align_corners"].eq(True)]) == {"defect"}
