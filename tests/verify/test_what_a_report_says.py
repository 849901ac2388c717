"""A pass says what it left out, and a failure of any kind gets its words and its test."""

import ctypes
import importlib.util
import re
import sys
import time

import pytest
import torch
import torch.nn.functional as F
from kernel_faults import right, right_backward, with_backward
from test_verify import assert_regression_test, run_test, verify

import resizelab as rl
from support import noise, python

pytestmark = pytest.mark.slow


def words(report):
    return " ".join(repr(report).split())


def blank(x, size):
    return x.new_zeros(*x.shape[:2], *size)


def with_a_rare_branch(x, size):
    return blank(x, size) if x.shape[1] == 1234 else right(x, mode="bilinear", size=size)


def test_a_pass_says_what_it_does_not_cover_and_the_users_cases_cover_it():
    report = verify(with_a_rare_branch)
    said = words(report)
    assert report.passed and len(repr(report).splitlines()) < 30
    assert ": return x.new_zeros(" in said and "== 1234" not in said
    assert "70,000 pixels" in said and "takes no scale_factor or align_corners" in said
    assert "NaN spreads further" in said and "int64" in said.partition("eager refuses")[2]

    rare = rl.Case(noise(1, 1234, 3, 3), mode="bilinear", scale_factor=2)
    theirs = {"neck": rare, "head": rare.replace(mode="nearest"), "aligned": rare.replace(align_corners=True)}
    report = verify(with_a_rare_branch, cases=theirs)
    assert report.table["reason"][report.table["outcome"] == "defect"].tolist() == ["neck"]
    assert "Not covered: head" in words(report) and "Not covered: aligned" in words(report)
    assert_regression_test(report, with_a_rare_branch, lambda x, size: right(x, mode="bilinear", size=size))


def test_nan_that_spreads_is_no_parity_with_eager():
    report = verify(lambda x, size: right(x, mode="bilinear", size=size), against="eager", memory_format=False)
    assert not report.passed and "(NaN spreads)" in words(report)


def test_a_dtype_that_was_asked_for_must_run():
    def mine(x, size, mode):
        if x.dtype != torch.uint8:
            raise NotImplementedError("bytes only")
        return F.interpolate(x, size, mode=mode)

    report = verify(mine, "nearest", ["uint8", "float64"], axes=1)
    assert not report.passed and "declined every case in float64" in words(report)
    assert verify(mine, "nearest", None, axes=1).passed


def test_each_distinct_error_is_shown():
    def mine(x, size, mode):
        if len(x) == 9:
            raise RuntimeError(f"no room for {x.numel()} values")
        return F.interpolate(x, size, mode=mode) + (0 if x.shape[1] != 5 else {}["five"])

    report = verify(mine, "linear", "float32")
    assert len(report._entries) == 2 and "no room for" in words(report) and "KeyError: 'five'" in words(report)


def test_a_large_case_that_runs_out_of_time_or_memory_is_not_covered():
    def mine(x, size, mode):
        if x.shape[1] == 2048:
            raise MemoryError
        if x.shape[1] == 512:
            time.sleep(100)
        return F.interpolate(x, size, mode=mode)

    report = verify(mine, "linear", timeout=5)
    assert report.passed and "for lack of time" in words(report) and "planes, for lack of memory" in words(report)
    assert "passed all" not in words(report)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_a_function_that_needs_the_square_of_an_axis_cannot_exhaust_the_machine():
    def mine(x, size, mode):
        torch.empty(x.shape[2], x.shape[2])  # never touched, so only the cap can refuse it
        return F.interpolate(x, size, mode=mode)

    report = verify(mine, "linear")
    assert report.passed and "70,000 in, for lack of memory" in words(report)


def test_an_error_past_some_size_is_told_as_that_and_nothing_else():
    def mine(x, size, mode):
        if max(*size, *x.shape[2:]) > 16:
            raise IndexError("past the tile")
        return F.interpolate(x, size, mode=mode)

    report = verify(mine, "linear")
    longest = max(max(*case.input.shape[2:], *case.output_size) for case in report.table["case"])
    assert len(report._entries) == 1 and f"or {longest:,} pixels" in words(report)


def test_no_line_is_called_unreached_in_a_function_that_compiles():
    def doubled(x):
        return x.repeat_interleave(2, -1)

    def mine(x, size):
        if size != (2 * x.shape[2],) or x.shape[:2] != (1, 3) or not x.is_contiguous():
            raise NotImplementedError("to save compiles")
        return torch.compile(doubled, backend="eager", dynamic=True)(x)

    report = verify(mine, "nearest", "uint8", axes=1, large=False, cases=[rl.Case(noise(1, 3, 5).byte(), size=10)])
    assert report.passed and "No case reached" not in words(report) and "calls torch.compile" in words(report)


def test_a_hang_is_cut_short():
    report = verify(lambda x, size: time.sleep(100), timeout=0.5)
    assert set(report.table["outcome"]) == {"timeout"} and "stopped early" in words(report)


def test_a_crash_in_the_backward_is_placed_and_gets_a_test(tmp_path):
    mine = with_backward(
        right, lambda g, x, **call: right_backward(g, x, **call) if len(g) < 9 else ctypes.string_at(0)
    )
    report = verify(mine, "linear")
    assert "crashed in the gradient" in words(report) and "autograd.grad" in report.regression_test()
    run_test(report.regression_test(), right)


def test_a_regression_test_sets_the_settings_and_puts_them_back():
    def mine(x, **call):
        return right(x * torch.tensor([1 / 3]).to(x.dtype) * 3, **call)

    torch.set_default_dtype(torch.float16)
    try:
        source = verify(mine, "linear", requires_grad=False).regression_test()
    finally:
        torch.set_default_dtype(torch.float32)
    with pytest.raises(AssertionError):
        run_test(source, mine)
    assert torch.get_default_dtype() == torch.float32


def test_its_inputs_are_made_on_the_device_asked_for():
    with torch.device("meta"):
        assert verify(F.interpolate, "linear", against="eager").passed


TUNED = """
import torch, triton, triton.language as tl, resizelab as rl

@triton.autotune([triton.Config({"B": 1 << 15}), triton.Config({"B": 64})], [], do_bench=lambda *_, **__: [1, 1, 1])
@triton.jit
def copy(x, y, count, B: tl.constexpr):
    k = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + k, tl.load(x + k, k < count), k < count)

def mine(x, size):
    if size != x.shape[2:]:
        raise NotImplementedError("to save time")
    y = x.new_zeros(x.shape)
    copy[(triton.cdiv(y.numel(), 1 << 15),)](x.contiguous(), y, y.numel())  # too few programs for the small block
    return y

report = rl.verify(mine, mode="nearest", axes=1, dtype="uint8", progress=False)
failing = set(report.table["runner"][report.table["outcome"] == "defect"])
assert failing == {"mine with config 1"}, report
assert "@only_config(1)" in report.regression_test()
"""


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
def test_every_config_of_an_autotuned_kernel_is_graded(tmp_path):
    done = python(TUNED, tmp_path, TRITON_INTERPRET="1")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_every_declined_run_is_counted_however_many_reasons_there_are():
    def picky(x, size):
        if size[0] % 8:
            raise NotImplementedError(f"Reason {'abcdefgh'[size[0] % 8]}, at a height of {size[0]}")
        return F.interpolate(x, size=size, mode="bilinear")

    report = rl.verify(picky, mode="bilinear", dtype="float32", large=False, progress=False)
    counts = re.findall(r"Declined (\d+)", str(report))
    assert len(counts) == 5 and sum(map(int, counts)) == (report.table["outcome"] == "unsupported").sum()


@pytest.mark.slow
def test_against_eager_only_eagers_own_error_declines():
    def outcomes(function):
        report = rl.verify(function, mode="area", dtype="uint8", against="eager", large=False, progress=False)
        return set(report.table["outcome"])

    with pytest.raises(RuntimeError):  # eager has no area in uint8
        F.interpolate(torch.zeros(1, 1, 4, 4, dtype=torch.uint8), size=2, mode="area")
    assert "unsupported" in outcomes(F.interpolate)
    assert "unsupported" not in outcomes(lambda x, size: x.no_such_method())
