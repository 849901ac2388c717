import dataclasses
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import resizelab as rl
from resizelab._case.patterns import PATTERNS
from resizelab._case.typed import parse_scale, parse_size
from support import noise

X = noise(1, 3, 6, 8)


@pytest.mark.parametrize(
    "x, call, cause",
    [
        (X, {}, "exactly one"),
        (X, dict(size=3, scale_factor=2), "exactly one"),
        (X, dict(size=(3, 4, 5)), "3 values"),
        *((X, dict(size=bad), "size must be") for bad in (0, -1, 2.5, math.nan, "224", True, (3, 0))),
        *((X, dict(scale_factor=bad), "scale_factor must be") for bad in (0, -1.0, math.nan, math.inf)),
        (X, dict(scale_factor=0.01), "no pixel"),
        (X, dict(size=3, mode="linear"), "modes"),
        (X, dict(size=3, mode="mitchell"), "resizelab has no reference"),
        (X, dict(size=3, align_corners=False), "align_corners"),
        (X, dict(size=3, antialias=True), "antialias"),
        (X, dict(size=3, recompute_scale_factor=True), "needs scale_factor"),
        (X, dict(size=3, grad_mode="off"), "grad_mode"),
        (X.byte(), dict(size=3, requires_grad=True), "floating-point"),
        (X[0, 0], dict(size=3), "spatial axes"),
        (X[:, :0], dict(size=3), "Only the batch"),
        (X.to("meta"), dict(size=3), "holds values"),
        (X.cfloat(), dict(size=3), "complex"),
        (X, dict(size=10**5), "50 megapixels"),
        (X, dict(size=10**400), "size must be"),
        (X, dict(scale_factor=1e200), "50 megapixels"),
        (torch.zeros(1).expand(1, 1, 10**5, 10**5), dict(size=3), "50 megapixels"),
        (torch.zeros(1).expand(10**5, 10**5, 1, 1), dict(size=3), "elements"),
    ],
)
def test_a_malformed_call_names_its_cause(x, call, cause):
    with pytest.raises(ValueError, match=cause):
        rl.Case(x, **call)


def test_the_limit_is_adjustable(monkeypatch):
    monkeypatch.setattr(rl.limits, "megapixels", 100)
    assert rl.Case(X[:, :1], size=9000).output_size == (9000, 9000)


@pytest.mark.parametrize("n_in, n_out", [(4, 40_000_000), (40_000_000, 4)])
@pytest.mark.parametrize("run", [rl.compare, rl.sweep, rl.explore])
def test_an_axis_whose_weights_would_fill_the_memory_is_refused(run, n_in, n_out):
    case = rl.Case(torch.zeros(1).expand(1, 1, n_in), mode="linear", size=n_out)
    with pytest.raises(ValueError, match=r"axis of 40,000,000 pixels.*limits\.axis"):
        run(case)


def test_a_case_is_immutable():
    x = X.clone()
    case = rl.Case(x, size=[3, np.int64(4)])
    x.zero_()
    assert torch.equal(case.input, X) and case.size == (3, 4)
    with pytest.raises(dataclasses.FrozenInstanceError):
        case.mode = "area"
    assert case.replace(scale_factor=1.5).keywords == {"mode": "nearest", "scale_factor": 1.5}


@pytest.mark.parametrize("name", PATTERNS[1:])
@pytest.mark.parametrize("size", [(40,), (20, 30), (5, 6, 7)])
def test_patterns_span_their_range(name, size):
    x = rl.pattern(name, size, channels=2)
    assert x.shape == (1, 2, *size) and x.is_contiguous() and x.min() < 20 and x.max() > 235


@pytest.mark.parametrize("shape", [(1, 1, 8, 9), (1, 3, 8, 9), (2, 4, 8, 9)])
def test_the_photo_fills_any_batch_and_channels(shape):
    (case,) = rl.cases("photo", shape=shape, size=4)
    assert case.input.shape == shape and case.input[0, :3].equal(rl.pattern("photo", (8, 9))[0, : shape[1]])


@given(
    st.integers(1, 9999),
    st.integers(1, 9999),
    st.sampled_from(["{}x{}", " {} × {} ", "({}, {})", "[{},{}]", "{}X{}", "{} {}", "{}*{}px"]),
)
def test_typed_sizes(height, width, form):
    assert parse_size(form.format(height, width)) == (height, width)
    assert parse_size(str(height)) == height


@given(st.floats(1e-3, 1e3), st.floats(1e-3, 1e3), st.sampled_from(["{}x{}", "({}, {})", "{}, {}", "{} × {}"]))
def test_typed_scales(first, second, form):
    assert parse_scale(form.format(first, second)) == (first, second)


@given(st.text(alphabet="0123456789.,x-() e%naif", max_size=10))
def test_typed_text_is_understood_or_refused(text):
    for parse in (parse_size, parse_scale):
        try:
            value = parse(text)
        except ValueError as error:
            assert str(error).startswith(("The size", "The scale"))
        else:
            assert all(0 < number < math.inf for number in np.atleast_1d(value))


@pytest.mark.parametrize(
    "parse, text, cause",
    [
        (parse_scale, "1,5", "ambiguous"),
        (parse_scale, "1,5x2,5", "ambiguous"),
        (parse_size, "1,024", "ambiguous"),
        (parse_size, "", "empty"),
        (parse_size, "22.5", "whole pixels"),
        (parse_size, "0x5", "at least 1"),
        (parse_size, "-3", "at least 1"),
        (parse_scale, "nan", "finite"),
    ],
)
def test_bad_typing_names_its_cause(parse, text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text)


def test_other_ways_to_type_a_scale():
    assert [parse_scale(text) for text in ("2x", "50%", "(1,5)", ".5")] == [2, 0.5, (1, 5), 0.5]


@pytest.mark.parametrize(
    "mistake, cause",
    [
        (lambda: rl.cases(size=3, dtype="flaot32"), "dtype must be one of"),
        (lambda: rl.sweep([], mode="bicubic"), "'mode' is not a keyword of compare"),
        (lambda: rl.explore(bakend="eager"), "'bakend' is not a keyword of compare"),
        (lambda: rl.compare(rl.Case(noise(1, 1, 4), size=2), runners=[]).save("."), "it is a folder"),
    ],
)
def test_a_mistyped_argument_is_named(mistake, cause):
    with pytest.raises((ValueError, TypeError, OSError), match=cause):
        mistake()
