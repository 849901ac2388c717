"""`verify` passes what is right, fails what is wrong, and gives evidence that holds."""

import itertools
import os

import kernel_faults
import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab import _cli

slow = pytest.mark.slow


def verify(function, mode="bilinear", dtype="float32", **keywords):
    return rl.verify(function, mode=mode, dtype=dtype, progress=False, **keywords)


def run_test(source, function):
    name = source.partition("def test_")[2].partition("(")[0]
    exec(source, scope := {"__name__": "__main__", name: function})
    scope[f"test_{name}"]()


def assert_regression_test(report, broken, mended):
    source = report.regression_test()
    assert len(source.splitlines()) < 30 and "resizelab" not in source and "base64" not in source
    run_test(source, mended)
    with pytest.raises((AssertionError, IndexError, RuntimeError)):
        run_test(source, broken)


@pytest.mark.parametrize(
    "keywords",
    [
        dict(),
        pytest.param(dict(dtype=None), marks=slow),
        pytest.param(dict(mode=["linear", "nearest", "area"], axes=1), marks=slow),
        pytest.param(dict(mode="trilinear", dtype="bfloat16"), marks=slow),
        pytest.param(dict(mode="nearest-exact", dtype="uint8"), marks=slow),
        pytest.param(dict(mode="bicubic", antialias=[False, True], dtype=["uint8", torch.float64]), marks=slow),
    ],
)
def test_a_right_resize_passes(keywords):
    report = verify(kernel_faults.right, **keywords)
    report.assert_passed()
    assert report.passed and report.case is None and set(report.table["status"]) == {"ok"}
    assert report.table["reason"].nunique() > 100


WRONG = [  # a function, its dtype, its outcome, and words of its report
    (kernel_faults.two_items_at_most, "uint8", "defect", "2 items 0 of"),
    (lambda x, **call: kernel_faults.right(x.detach(), **call), "float32", "no gradient", "detached"),
    (kernel_faults.fails_on_one_row, "uint8", "error", "IndexError"),
    *(
        pytest.param(*row, marks=slow)
        for row in [
            (kernel_faults.backward_ignores_strides, "float32", "defect", "in the gradient"),
            (lambda x, **call: kernel_faults.exact(x, **call), "float32", "other form", "returns float64"),
            (kernel_faults.uses_its_input_as_scratch, "uint8", "changed input", "wrote to its input"),
            (kernel_faults.drops_its_last_block, "float32", "defect", "under 100 values 0 of"),
            (kernel_faults.truncates, "uint8", "defect", "truncates"),
            (kernel_faults.sums_in_half, "float16", "defect", "values: large"),
            (kernel_faults.adds_an_epsilon, "float32", "defect", "by values"),
            (kernel_faults.takes_corners_by_default, "float64", "defect", "True 0 of"),
        ]
    ),
]


@pytest.mark.parametrize("function, dtype, outcome, words", WRONG)
def test_a_wrong_resize_fails_and_gets_a_test(function, dtype, outcome, words):
    report = verify(function, dtype=dtype)
    assert not report.passed and outcome in set(report.table["outcome"])
    with pytest.raises(AssertionError) as raised:
        report.assert_passed()
    said = " ".join(str(raised.value).split())
    assert words in said and repr(report.case) in said
    assert f"mine: {outcome}" in repr(rl.compare(report.case, runners=[], custom={"mine": function}))
    assert_regression_test(report, function, kernel_faults.right)


def test_the_displayed_report_has_a_picture_and_opens_its_cases_on_the_fault():
    report = verify(kernel_faults.two_items_at_most, "nearest", "uint8")
    shown = report._as_map()
    picture, label = shown._png()
    assert picture.startswith(b"\x89PNG") and "Failing runs by batch" in label
    shown._open(len(shown._targets) - 1)
    assert repr(shown.view.wait().case) == repr(report.case) and shown.view._viewer.selection.batch == 2
    shown._open(0)  # the level at which most runs fail
    assert len(shown.view.wait().case.input) > 2
    shown.view.close()


@slow
def test_drift_and_a_crash_fail_and_endless_crashes_stop_early():
    calls = itertools.count()
    report = verify(
        lambda x, **call: kernel_faults.right(x, **call) * (1 + 2e-7 * next(calls)), "nearest", requires_grad=False
    )
    assert not report.passed and {"drift", "defect"} & set(report.table["outcome"])
    report = verify(lambda x, **call: os.abort(), "nearest")
    assert not report.passed and set(report.table["outcome"]) == {"crashed"} and "stopped early" in repr(report)


@slow
def test_declined_cases_are_counted_and_a_keyword_that_it_lacks_is_never_sent():
    def narrow(x, size):
        if x.shape[1] > 4:
            raise NotImplementedError("up to four channels")
        return kernel_faults.right(x, mode="bilinear", size=size)

    report = verify(narrow)
    assert report.passed and "(up to four channels). By channels:" in " ".join(repr(report).split())
    assert not verify(lambda x, size: narrow(x.repeat(1, 5, 1, 1), size)).passed
    assert verify(
        lambda x, scale_factor: kernel_faults.right(x, mode="nearest", scale_factor=scale_factor), "nearest"
    ).passed


@slow
def test_against_eager_accepts_eagers_own_faults_and_demands_its_memory_format():
    assert verify(F.interpolate, against="eager").passed
    report = verify(kernel_faults.right, against="eager")
    assert ("memory format",) in set(report.table["outcome_causes"]) and "strides differ" in repr(report)
    assert_regression_test(report, kernel_faults.right, F.interpolate)
    assert verify(lambda x, **call: F.interpolate(x, **call).contiguous(), against="eager", memory_format=False).passed


@slow
def test_markdown_has_the_coverage_the_timings_and_the_versions():
    report = verify(F.interpolate, "linear", against="eager")
    times = report.timings()
    assert (times[["forward_ms", "backward_ms", "eager_forward_ms", "eager_backward_ms"]] > 0).all(axis=None)
    assert all(
        words in report.markdown() for words in ("Nothing ran past", "backward_ms", torch.__version__, "passed all")
    )
    with pytest.raises(ValueError, match="No case failed"):
        report.regression_test()


@pytest.mark.parametrize(
    "function, keywords, words",
    [
        (3, {}, "Expected a function"),
        (lambda x: x, {}, "size or scale_factor"),
        (lambda x, size: x, dict(mode=["nearest", "area"]), "several if the function takes it"),
        (F.interpolate, dict(mode="bilnear"), "bilnear"),
        (F.interpolate, dict(axes=3), "5-D"),
        (F.interpolate, dict(dtype="half precision"), "dtype must be"),
        (F.interpolate, dict(device="abacus"), "abacus"),
        (F.interpolate, dict(timeout=0), "timeout must be"),
        (F.interpolate, dict(cases=[3]), "Expected a Case"),
        (F.interpolate, dict(cases="all"), "a list or a dict"),
        (F.interpolate, dict(backend="eager"), "runs no decomposition"),
    ],
)
def test_bad_arguments(function, keywords, words):
    with pytest.raises(ValueError, match=words):
        verify(function, **keywords)


@pytest.mark.parametrize("name, code", [("right", 0), ("uses_its_input_as_scratch", 1), ("absent", 2)])
def test_the_command(name, code, capsys):
    assert _cli.main(["verify", f"{kernel_faults.__file__}:{name}", "--mode", "nearest", "--dtype", "uint8"]) == code
    assert name in "".join(capsys.readouterr())
