"""Each step of measure, read and confirm, alone and on plain arrays."""

import numpy as np
import pytest
from resizes import Planted

from resizelab._causes import measure_dump, rounding, values
from resizelab._causes.confirm import confirm
from resizelab._causes.effects import Clamp, offered, with_effects
from resizelab._causes.free_weights import solve_rows
from resizelab._causes.lines import Lines
from resizelab._causes.measure_function import Probe
from resizelab._causes.read import read_axis
from resizelab._causes.regression import DOUBT, regress, shortest
from resizelab._causes.sample import Sample, even_rows
from resizelab._causes.subject import Refused, Subject
from resizelab._causes.taps import NotLinear, measure_taps
from resizelab._recipes.prediction import Prediction, Trial
from resizelab._recipes.recipe import Gain, Recipe
from resizelab._recipes.resampling import Resampling, Window
from resizelab._referee import reference
from resizelab._referee.borders import ZERO
from resizelab._referee.bound import U32, arithmetic_of
from resizelab._referee.definition import CORNERS, define
from resizelab._referee.filters import Cubic, Lanczos

N, M = 40, 27
FLOAT32, AXIS = arithmetic_of("float32"), Resampling.of(define(N, M, "bicubic", False, False))
X = np.random.RandomState(0).uniform(0, 255, (1, 3, N, N)).astype(np.float32)


def matrix(m=M, **fault):
    return Planted(**fault).matrix(N, m, 0, "bicubic", False, False)


def subject(function, x=X, arithmetic=FLOAT32, can_ask=True):
    def ask(inputs):
        return (function(np.broadcast_to(given, x.shape)).astype(x.dtype) for given in inputs)

    own = Trial(Prediction(x, Recipe((AXIS, AXIS)), arithmetic), next(ask([x])))
    return Subject(own, ask if can_ask else None)


def right(x):
    return matrix() @ x @ matrix().T


def sample_of(own):
    return Sample(own, own.problem.recipe, even_rows(own.output.shape))


def test_a_probe_measures_each_axis_through_an_offset():
    rows, columns = matrix(shift=(0.3,)), matrix(mode="lanczos")[::-1]
    measured = subject(lambda x: rows @ x @ columns.T - 40)
    for axis, true in ((2, rows), (3, columns)):
        probe = Probe(measured, axis)
        weights = probe.weights(spare=24)
        np.testing.assert_allclose(reference.dense(weights.pixel, weights.weight, N), true, atol=1e-5)
        np.testing.assert_allclose(probe.centres[3:-3], (true @ np.arange(N))[3:-3], atol=0.2)


def test_a_band_that_misses_a_row_says_so():
    lines, centres, true = X.reshape(-1, N).T, matrix() @ np.arange(N), matrix()
    assert solve_rows(lines, true @ lines, centres, 7)[1].all()
    true = true[[*range(M - 1), 0]]
    assert np.flatnonzero(~solve_rows(lines, true @ lines, centres, 7)[1]).tolist() == [M - 1]


@pytest.mark.parametrize(
    "true, changes",
    [
        (matrix(), {}),
        (matrix(grid="corners"), {"alignment": CORNERS}),
        (matrix(mode="lanczos", border="zero"), {"filter": Lanczos(3), "border": ZERO}),
        (matrix(coefficient=-0.62, shift=(0.13,)), {"filter": Cubic(-0.62), "shift": 0.13}),
        (matrix(stretch=0.95), {"stretch": 0.95}),
        (matrix(M + 6)[2:-4], {"window": Window(False, 2, M + 6)}),
    ],
)
def test_reading_one_axis(true, changes):
    x = X[0, 0, :, :16].astype(float)
    *_, candidates = read_axis(Lines(x, 2 * true @ x + 5, np.arange(M), FLOAT32, lambda: true @ np.arange(N)), AXIS, [])
    assert candidates[0] == AXIS.but(**changes)


def test_placing_a_dump_that_is_turned_and_cropped():
    picture = np.cumsum(np.cumsum(X - 128, axis=2), axis=3)
    own = subject(lambda x: x.swapaxes(2, 3)[..., 5:32, 34:7:-1], picture).own
    is_swapped, (rows, columns) = measure_dump.place(own)
    assert is_swapped
    np.testing.assert_allclose([rows, columns], [np.arange(5, 32), np.arange(34, 7, -1)], atol=0.5)


def test_a_gain_is_the_shortest_that_fits():
    assert values.gains(X.astype(float), (X * 0.25 + 3).astype(float), U32)[0] == Gain((0.25,), (3.0,))
    assert values.gains(X.astype(float), X.astype(float), U32)[0] is None
    noisy = regress(np.c_[X.ravel()], 1.5 * X.ravel() + np.random.RandomState(1).normal(size=X.size))
    assert shortest(noisy.numbers, DOUBT * noisy.doubts).tolist() == [1.5] != noisy.numbers.tolist()


@pytest.mark.parametrize("finish, effects", [(lambda y: y.clip(0, 255), (Clamp((0, 255)),)), (lambda y: y, ())])
def test_an_effect_is_read_only_where_it_is(finish, effects):
    own = subject(lambda x: finish(right(x)), 255 * (X > 128).astype(np.float32)).own
    assert with_effects([sample_of(own)], offered([own], own.problem.recipe), own.problem.recipe).effects == effects


@pytest.mark.parametrize("rule, bias", [(np.floor, "down"), (np.ceil, "up"), (np.rint, "")])
def test_the_way_of_rounding(rule, bias):
    own = subject(lambda x: rule(right(x)).clip(0, 255), X.astype(np.uint8), arithmetic_of("uint8")).own
    assert rounding.read_way(sample_of(own), own.problem.recipe, own.problem.arithmetic).bias == bias


def test_confirming_refuses_what_holds_only_for_the_users_input():
    steady, shifty = subject(lambda x: right(x) / 255), subject(lambda x: right(x) / x.max())
    assert confirm(steady, steady.own.problem.recipe).recipe.gain.factors == pytest.approx([1 / 255])
    assert confirm(shifty, shifty.own.problem.recipe) is None
    assert confirm(Subject(shifty.own), shifty.own.problem.recipe)


def test_taps_need_no_separable_filter():
    def skewed(x):
        return (0.7 * x + 0.2 * np.roll(x, (1, 9, -4), (1, 2, 3)))[..., :M, :M] + 6

    found, constant, _ = measure_taps(subject(skewed), (0, 1, 10, 10), [])
    assert found == pytest.approx({(0, 1, 10, 10): 0.7, (0, 0, 1, 14): 0.2}, abs=1e-5)
    assert constant == pytest.approx(6, abs=1e-3)
    with pytest.raises((NotLinear, Refused)):
        measure_taps(subject(lambda x: np.maximum(x[..., :M, :M], x[..., 1 : M + 1, :M])), (0, 1, 10, 10), [])
