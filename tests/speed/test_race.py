"""`race`: what is timed, what is not, and what it says of both."""

import os
import time

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._instruments.speed import buttons, race, results, turns
from resizelab._workers.settings import make_settings
from support import after, noise

CASE = rl.Case(noise(1, 2, 9, 11), mode="bilinear", size=(14, 6))


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def as_they_are(case, **functions):
    """With nothing compiled, which saves the test most of its time."""
    settings = make_settings(["eager"], custom=functions)
    return race.race_one(case, list(settings.runners.values()), lambda step: None)


def right(x, size, mode):
    return F.interpolate(x, size, mode=mode)


def raises(x, size, mode):
    raise ValueError("<b>no</b> | way")


def test_only_right_candidates_get_a_speed_up():
    candidates = {"right": right, "negated": after(torch.neg), "<i>|": raises}
    result = rl.race({"small": CASE.replace(requires_grad=True)}, candidates, backend="aot_eager", progress=False)
    table = result.table.set_index("runner")
    assert list(table.index) == ["eager", "torch", *candidates] and set(table["name"]) == {"small"}
    assert list(table["verdict"][2:]) == ["rounding", "defect", "error"]
    for side in "", "backward_":
        timed = table[:3]
        assert np.allclose(timed[f"{side}speedup"], timed[f"{side}ms"]["eager"] / timed[f"{side}ms"])
        assert timed[f"{side}speedup"].between(timed[f"{side}low"], timed[f"{side}high"]).all()
        assert table[3:][[f"{side}ms", f"{side}speedup"]].isna().all(axis=None)
    assert table[["gathers", "ops", "lanes", "scratch_kb"]].isna().all(axis=None) and not any(table["code"])
    assert "<b>no</b>" in table["message"]["<i>|"]
    html, markdown = result._repr_html_(), result.markdown()
    assert "<i>" not in html + markdown and "<b>no" not in html + markdown and "&lt;i>\\|" in markdown
    assert result._repr_png_().startswith(b"\x89PNG") and "data:image/png" in html
    for words in "1 thread", "enable_grad", "aot_eager with static shapes", "Eager against itself", torch.__version__:
        assert words.replace("_", "") in markdown.replace("\\", "").replace("_", "")


def crashes(x, size, mode):
    os.abort()


def sleeps(x, size, mode):
    time.sleep(0.002)
    return F.interpolate(x, size, mode=mode)


def wears_out():
    calls = []

    def resize(x, size, mode):
        calls.append(x)
        assert len(calls) < 10, "worn out"
        return F.interpolate(x, size, mode=mode)

    return resize


def test_a_failure_costs_one_row_and_a_sleep_is_charged():
    result = as_they_are(CASE, crashes=crashes, wears_out=wears_out(), sleeps=sleeps)
    table = result.table.set_index("runner")
    assert list(table["verdict"][1:3]) == ["crashed", "error"] and "worn out" in repr(result)
    assert table["speedup"].notna().tolist() == [True, False, False, True] and table["ms"]["sleeps"] >= 2


def test_a_wrong_gradient_or_another_format_is_told():
    x = CASE.input.contiguous(memory_format=torch.channels_last)
    case = CASE.replace(input=x, requires_grad=True)
    result = as_they_are(case, doubled=after(lambda y: 2 * y - y.detach()), planar=after(torch.Tensor.contiguous))
    assert result.table["speedup"].notna().tolist() == [True, False, True]
    assert "defect in the gradient" in repr(result) and "is contiguous, and eager's is channels_last" in repr(result)


def test_where_eager_is_wrong_one_that_follows_it_is_timed():
    def in_float64(x, **keywords):
        return F.interpolate(x.double(), **keywords).float()

    case = CASE.replace(input=CASE.input * (CASE.input > 200), antialias=True, align_corners=True)
    table = as_they_are(case, same=in_float64, brighter=after(lambda y: y + 9)).table
    assert table["speedup"].notna().tolist() == [True, True, False]
    assert table["causes"][1] == (("as eager",) if table["verdict"][0] == "defect" else ())


def test_a_speed_up_and_its_range_come_from_the_rounds():
    def timed(*ms):
        return turns.Timed([np.array([each / 1000]) for each in ms])

    figures = race._figures(timed(1, 2, 9), timed(4, 4, 6))
    assert [figures[name] for name in ("ms", "speedup", "low", "high")] == pytest.approx([2, 2, 2 / 3, 4])


@pytest.mark.parametrize("ratio, is_noisy", [(0.89, True), (0.91, False), (1.09, False), (1.11, True)])
def test_eager_against_itself_tells_of_a_noisy_machine(ratio, is_noisy, monkeypatch):
    def call(job, place, runners, case):
        return [turns.Timed([np.array([seconds])]) for seconds in (ratio, 1)]

    with monkeypatch.context() as patch:
        patch.setattr(race.schedule, "call", call)
        result = as_they_are(CASE)
    assert result.noisy == is_noisy
    assert {"too noisy" in text for text in (repr(result), result._repr_html_(), result.markdown())} == {is_noisy}


@pytest.mark.parametrize("finished", [0, 1])
def test_an_interrupt_keeps_the_finished_cases(finished, monkeypatch):
    def add_times(rows, *arguments, real=race._add_times):
        if rows[results.EAGER]["case_id"] == finished:
            raise KeyboardInterrupt
        real(rows, *arguments)

    monkeypatch.setattr(race, "_add_times", add_times)
    with pytest.warns(UserWarning, match="interrupted"):
        result = rl.race([CASE, CASE], backend="aot_eager", progress=False)
    assert result.table["ms"].notna().tolist() == [True, True] * finished and result.table.attrs["interrupted"]
    assert all("interrupted" in text for text in (repr(result), result._repr_html_(), result.markdown()))


@pytest.mark.parametrize(
    "arguments, words",
    [
        (([],), "no case"),
        ((3,), "Expected a Case"),
        ((CASE, right), "map names to functions"),
        ((CASE, {"torch": right}), "cannot name a candidate"),
        ((CASE, {"mine": 3}), "Expected a function"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(ValueError, match=words):
        rl.race(*arguments)


def test_the_explorers_button_races_torchs_own_the_decomposition_and_the_users_functions():
    keywords = dict(runners=[], backend="aot_eager", decomposition=right, custom={"torch": right})
    answer = buttons.BUTTONS[0].answer(rl.compare(CASE, **keywords)._comparison, lambda words: None)
    timed = [line.split(" | ")[1] for line in answer.text.splitlines() if line.startswith("|") and "×" in line]
    assert timed == ["eager", "torch", "decomposition", "your torch"] and "<img" in answer.html


@pytest.mark.slow
def test_verifys_timings_have_the_compiled_backward_and_torchs_own(monkeypatch):
    from resizelab._instruments.verify import timings

    monkeypatch.setattr(timings, "_SIZES", {2: {(1, 2, 8, 8): 2}})
    case = CASE.replace(requires_grad=True)
    ran = rl.sweep(case, runners=["compiled"], backend="aot_eager", decomposition=right, progress=False)
    times = timings.timings(ran)
    columns = [f"{who}{side}_ms" for who in ("", "eager_", "torch_") for side in ("forward", "backward")]
    assert len(times) == 2 and (times[columns] > 0).all(axis=None)
