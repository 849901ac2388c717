"""The stage ladder and the dispatch trace."""

import pytest

import resizelab as rl
from support import noise, ramp


@pytest.mark.slow
def test_the_ladder_marks_the_first_change_and_opens_what_ran():
    case = rl.Case(noise(1, 2, 9, 11), mode="bilinear", size=(6, 14))
    ladder = rl.compare(case, runners=[]).stages()
    assert list(ladder.table["ran"]) == ["kernel", "kernel", "decomposition", "decomposition", "generated"]
    assert "aten." in ladder["AOT autograd"].graph and 'extern "C"' in ladder["Inductor"].code
    assert "def _upsample_linear" in ladder.decomposition and "generated code" in ladder._repr_html_()
    planted_ladder = rl.compare(
        case, runners=[], decomposition=lambda x, size, mode: x[..., :6, :1].expand(1, 2, 6, 14) + 1
    ).stages()
    assert planted_ladder.first == "AOT autograd" and "values" in planted_ladder.table.loc["AOT autograd", "changed"]
    assert planted_ladder.table.loc["Dynamo", "changed"] == ()


@pytest.mark.slow
def test_the_ladder_finds_a_planted_change_below_inductor(monkeypatch):
    from resizelab._instruments.compiler import stages

    monkeypatch.delitem(stages._BACKENDS, "Inductor")
    case = rl.Case(noise(1, 2, 9, 11), mode="bilinear", size=(6, 14))
    ladder = rl.compare(case, runners=[], decomposition=lambda x, size, mode: x.new_ones(1, 2, *size)).stages()
    assert ladder.first == "AOT autograd" and list(ladder.table["verdict"]) == ["rounding"] * 2 + ["defect"] * 2


@pytest.mark.slow
def test_investigation_e():
    case = rl.Case(ramp(4, 3, 10, 10), mode="bicubic", size=(5, 5))
    trace = rl.compare(case, runners=[], backend="aot_eager").dispatch()
    trace = trace.set_index(["call", "grad_mode", "requires_grad"]).sort_index()
    assert len(trace) == 18 and set(trace.loc["cpu", "handler"]) == {"C++ kernel"}
    assert set(trace.loc["cpu", "kernels"]) == {("upsample_bicubic2d",)}
    assert all(handler.startswith(("Python", "C++ meta")) for handler in trace.loc["meta", "handler"])
    assert set(trace.loc["compiled", "handler"]) == {"traced graph"}
    assert all("Python decomposition on FakeTensor" in seen for seen in trace.loc["compiled", "while_tracing"])
    assert set(trace.index[trace["output_requires_grad"]].droplevel()) == {("grad", True)}
