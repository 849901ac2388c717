"""One outcome for a run, which every summary reads."""

import itertools
import json
import zipfile
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from support import after, noise

DATA = Path(__file__).with_name("data")
CASE = rl.Case(noise(1, 3, 9, 11), mode="bilinear", size=(5, 7), requires_grad=True)


def writes_to_its_input(x, **call):
    y = F.interpolate(x, **call)
    x.data.zero_()
    return y


def on_later_calls(change):
    calls = itertools.count()
    return lambda x, **call: change(F.interpolate(x, **call)) if next(calls) else F.interpolate(x, **call)


FAULTS = {
    "defect in the gradient": after(lambda y: 2 * y - y.detach()),
    "no gradient": after(torch.detach),
    "other form (dtype)": after(torch.Tensor.double),
    "defect (shape)": after(lambda y: y[..., 1:]),
    "changed input": writes_to_its_input,
    "drift": on_later_calls(lambda y: y.nextafter(y + 1)),
    "error (on a later call)": on_later_calls(lambda y: 1 / 0),
    "error": after(lambda y: 1 / 0),
}


def test_a_printed_result_a_saved_one_and_a_map_show_every_failure(tmp_path):
    who = dict(runners=["eager"], custom=FAULTS)
    result = rl.compare(CASE, **who)
    result.save(tmp_path / "saved.rlz")
    assert repr(rl.load(tmp_path / "saved.rlz")) == repr(result) and "eager: rounding\n" in repr(result)
    for words in FAULTS:
        assert f"  {words}: {words}" in repr(result)
    groups = rl.failure_map(rl.sweep([CASE], progress=False, **who)).groups
    assert {runner for runner, _, _ in groups.index} == set(FAULTS)


def test_a_library_or_a_dump_owes_no_gradient_and_no_dtype():
    dump = F.interpolate(CASE.input, **CASE.keywords).double()
    result = rl.compare(CASE, runners=["opencv"], custom={"dump": dump})
    assert repr(result).endswith("opencv: rounding\n  dump: rounding")


@pytest.mark.parametrize("held", [lambda r: r.case.input, lambda r: r["eager"].output, lambda r: r["eager"].grad])
def test_a_write_to_a_results_tensor_changes_no_verdict(held):
    case = CASE.replace()
    result = rl.compare(case, runners=["eager"])
    case.input.numpy()[...] = 0
    held(result).numpy()[...] *= 255
    assert [result.finding("eager", of=of).verdict for of in ("output", "grad")] == ["rounding"] * 2


def test_format_4_still_opens():
    loaded = rl.load(DATA / "format-4.rlz")
    assert repr(loaded).endswith("eager: rounding\n  scratch: changed input\n  doubled: defect in the gradient (gain)")
    assert "torch.set_float32_matmul_precision('high')" in loaded.script("eager")


def test_what_format_3_kept_in_a_message_becomes_fields(tmp_path):
    with zipfile.ZipFile(DATA / "format-3.rlz") as old, zipfile.ZipFile(tmp_path / "3.rlz", "w") as new:
        manifest = json.loads(old.read("result.json"))
        manifest["runs"][-1]["message"] = "It wrote to its input (a copy). A later call on the same input failed. Oops"
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "result.json" else old.read(name))
    run = rl.load(tmp_path / "3.rlz")[manifest["runs"][-1]["name"]]
    assert (run.wrote_to_input, run.later_failure) == (True, "Oops")
