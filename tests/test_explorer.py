"""The explorer and the failure map, without a browser."""

import itertools
import re
import time

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import resizelab as rl
from resizelab._case.presets import PRESETS
from resizelab._views.live.pictures import VIEW_TYPE
from support import noise, planted, wait_until

CASE = rl.Case(noise(1, 3, 20, 28), mode="bilinear", size=(31, 19))


def test_no_combination_of_controls_makes_a_forbidden_call():
    controls = rl.explore(runners=[])._controls
    controls._changed = lambda call: None
    controls.image = "noise"
    for shape in ("9", "6x7", "4x5x6", "6x7"):
        controls.shape = shape
        for mode, by, dtype in itertools.product(controls.menus["mode"], ("scale", "size"), ("float32", "uint8")):
            for name, value in dict(align_corners=True, antialias=True, requires_grad=True, recompute="True").items():
                setattr(controls, name, value)  # as from a script that has yet to hear that it is forbidden
            controls.mode, controls.by, controls.dtype = mode, by, dtype
            case = controls.read()[0]
            assert F.interpolate(case.input.float(), **case.keywords).shape[2:] == case.output_size


def test_bad_input_keeps_the_last_good_view(tmp_path):
    view = rl.explore(CASE, runners=["eager"])
    good = view.wait()
    assert good.case.input.equal(CASE.input)
    (tmp_path / "<b>empty.png").touch()
    for control, text, cause in [
        ("path", str(tmp_path / "<b>empty.png"), "<b>empty.png"),
        ("amount", "1x2x3", "3 values"),
        ("amount", "1x6000000", "limits.axis"),
    ]:
        setattr(view._controls, control, text)
        assert cause in view._viewer.message and view.wait() is good and not view._viewer.stale
    view._controls.amount = "5x6"
    assert view.wait().case.size == (5, 6) and not view._viewer.message


def test_quick_panels_do_not_wait_and_a_late_result_never_lands_under_newer_settings(tmp_path):
    def slow_at_first(x, size, mode):
        wait_until(lambda: size != (31, 19) or (tmp_path / "go").exists())
        return F.interpolate(x, size=size, mode=mode)

    view, shown = rl.explore(CASE, runners=["eager"], custom={"slow": slow_at_first}), []
    wait_until(lambda: view._viewer.scene)
    assert [panel["state"] for panel in view._viewer.scene["panels"]] == ["base", "running", "rounding"]
    view._viewer.observe(lambda change: shown.append(change.new["call"]), "scene")
    view._controls.amount = "8x9"
    (tmp_path / "go").touch()
    assert view.wait()["slow"].output.shape[2:] == (8, 9)
    assert shown and all("size=(8, 9)" in call for call in shown)


@pytest.mark.parametrize("image", ["zone plate", *PRESETS])
def test_the_copied_python_repeats_the_view(image):
    view = rl.explore(runners=["eager"])
    view._controls.image = image
    if image not in PRESETS:
        view._controls.dtype, view._controls.memory = "uint8", "channels_last, then x[0][None]"
    shown = view.wait()
    exec(view._viewer.scene["python"], scope := {})
    assert repr(scope["case"]) == repr(shown.case) and scope["case"].input.stride() == shown.case.input.stride()
    assert torch.equal(scope["result"]["eager"].output, shown["eager"].output)


def pasted(view):
    """What the copied code leaves, in a notebook where every name that it might use stands for something else."""
    view.wait()
    scope = {"case": CASE.replace(input=CASE.input + 1), "cases": {"mine": CASE}, "resize": F.interpolate}
    exec(view._viewer.scene["python"], scope)
    return scope["result"]


def test_copied_code_has_the_views_own_tensor_and_functions_or_stops_at_a_blank():
    plate = rl.Case(rl.pattern("zone plate", (20, 28)), mode="bilinear", size=16)
    assert pasted(rl.explore(plate, runners=["eager"])).case.input.equal(plate.input)
    nearly = plate.replace(input=plate.input.index_fill(2, torch.tensor(3), 7))
    for given, keywords, blank in [
        (nearly, {}, "the input of 'your tensor' .float32 1×1×20×28."),
        ({"mine": nearly}, {}, "the input of 'mine'"),
        (plate, {"custom": {"mine": planted(legacy=True)}}, "your function resize"),
        (plate, {"decomposition": planted(legacy=True)}, "your function resize"),
        (plate, {"libraries": {"dump": torch.ones(1, 1, 16, 16)}}, "your recorded output"),
        (plate, {"backend": lambda graph, inputs: graph}, "your backend"),
    ]:
        with pytest.raises(ValueError, match=f"cannot hold {blank}.* Put it in the place of"):
            pasted(rl.explore(given, runners=[], **keywords))


def test_a_write_to_the_given_tensor_changes_no_verdict():
    case = CASE.replace()
    view = rl.explore(case, runners=["eager"])
    case.input.numpy()[:] = 0
    assert view.wait().case.input.equal(CASE.input) and view.result.finding("eager").verdict == "rounding"


def test_the_failure_map_groups_by_cause_and_opens_a_case():
    def wrong_when_odd(x, **keywords):
        return planted(legacy=x.shape[-1] % 2)(x, **keywords)

    cases = rl.cases(shape=[(1, 1, n, n) for n in (8, 9, 11)], mode="bilinear", size=[(5, 5), (14, 14)])
    table = rl.sweep(cases, runners=[], custom={"mine": wrong_when_odd}, progress=False)
    failures = rl.failure_map(table[table["runner"] == "mine"])
    assert failures.groups["runs"].to_dict() == {("mine", "defect", "alignment"): 4}
    assert [cell[0] for cell in failures._data["maps"]["mine"][0]] == ["≈", "✕", "✕"]
    failures._open(3)
    assert (
        repr(failures.view.wait().case) == repr(cases[3]) and failures.view.result.finding("mine").verdict == "defect"
    )


def test_a_map_of_two_sweeps_opens_each_row_with_its_own_runners():
    first = rl.sweep([CASE], runners=["eager"], progress=False)
    second = rl.sweep(
        [CASE.replace(size=(9, 9))], runners=[], custom={"mine": planted(legacy=True)}, timeout=77, progress=False
    )
    failures = rl.failure_map(pd.concat([first, second]))
    failures._open(1)
    assert list(failures.view.wait()) == ["reference", "mine"] and failures.view.result.finding("mine").blamed
    assert failures.view._call.settings.conditions.timeout == 77


def uploaded(view, kind, name, data):
    """It gives any refusal."""
    return view._controls.answer(
        {"kind": kind, "name": name, "size": len(data), "offset": 0, "buffers": [memoryview(data)]}
    )


def png_of(x, folder):
    Image.fromarray(x[0].permute(1, 2, 0).byte().numpy()).save(folder / "draft", "PNG")
    return (folder / "draft").read_bytes()


def test_an_upload_is_kept_beside_the_notebook_and_stays_in_the_menu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cat.png").write_text("another file")
    view = rl.explore(runners=["eager"])
    controls = view._controls
    uploaded(view, "image", "cat.png", png_of(CASE.input, tmp_path))
    view.wait()
    view._viewer.answer({"kind": "select", "cells": 128, "changes": {"against": "eager"}})
    code = view._viewer.scene["python"]
    assert (
        "'cat (2).png'" in code and "against='eager'" in code and (tmp_path / "cat.png").read_text() == "another file"
    )
    exec(code, scope := {})
    assert torch.equal(scope["case"].input, CASE.input)

    controls.image = next(name for name in PRESETS if name.startswith("E"))
    controls.image = "photo"
    assert "file: cat (2).png" in controls.menus["image"] and controls.requires_grad
    assert {"requires_grad", "dtype", "antialias"} & set(controls.unusual) == {"requires_grad"}  # the photo is float32


def test_a_good_upload_outlasts_a_bad_size_and_takes_the_dtype_from_before_a_preset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    view = rl.explore(runners=[])
    controls = view._controls
    for dtype in ("float32", "float64"):
        controls.dtype = dtype
        controls.image = next(name for name in PRESETS if name.startswith("E"))
        controls.amount = "0"
        assert not uploaded(view, "image", f"{dtype}.png", png_of(CASE.input, tmp_path))
        assert (tmp_path / f"{dtype}.png").exists() and view._viewer.message
        controls.amount = "7"
        shown = view.wait().case.input
        assert shown.dtype == getattr(torch, dtype) and shown.float().equal(CASE.input)


def test_the_answer_on_their_output_follows_the_dtype_and_is_saved(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fractions = CASE.replace(input=CASE.input / 7)  # so as uint8 it is another input
    np.save("dump.npy", F.interpolate(fractions.input, size=(9, 12), mode="bilinear").numpy())
    view = rl.explore(fractions, runners=[])
    uploaded(view, "theirs", "dump.npy", (tmp_path / "dump.npy").read_bytes())
    answers = []
    for dtype in ("as given", "uint8"):
        view._controls.dtype = dtype
        view._match.job.finish()
        answers.append(view._match.html)
        assert answers[-1] and answers[-1] in view._picture.note["text/html"]
    assert answers[0] != answers[1]
    rl.explore(fractions, runners=[])._restore(view._picture.note[VIEW_TYPE])  # as for a page
    assert repr(answers[1]) in capsys.readouterr().out


def test_a_question_waits_for_the_runs_that_it_covers(tmp_path):
    def slow(x, **keywords):
        wait_until((tmp_path / "go").exists)
        return F.interpolate(x, **keywords) * 2

    view = rl.explore(CASE.replace(input=noise(1, 1, 3, 4), size=5), runners=["eager"], custom={"slow": slow})
    view._why.answer({"title": "Shrink to a report"})  # before even the first panels
    wait_until(lambda: view._viewer.scene and "waiting for the runs" in view._why.progress)
    assert view._why.busy and not view._why.html
    (tmp_path / "go").touch()
    view._why.job.finish()
    assert "slow: defect" in view._why.html


def test_their_output_is_judged_as_a_library_and_only_at_its_own_size(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    view = rl.explore(CASE, runners=["eager"])
    theirs = F.interpolate(CASE.input, size=(9, 12), mode="bilinear", antialias=True)
    np.save("dump.npy", theirs[0].permute(1, 2, 0).numpy())
    uploaded(view, "theirs", "dump.npy", (tmp_path / "dump.npy").read_bytes())
    finding = view.wait().finding("their output")
    assert (view.result.case.size, finding.verdict) == ((9, 12), "convention") and "antialias" in finding.causes
    view._controls.amount = "10x12"
    assert "their output" not in view.wait() and "made at another size (1×3×9×12)" in view._viewer.message
    view._controls.amount = "9x12"
    assert "their output" in view.wait() and not view._viewer.message
    view._match.job.finish()
    assert "antialias=True" in view._match.text
    view._controls.image = "ramp"
    assert "their output" not in view.wait() and not view._match.html


def test_a_bad_pattern_size_can_be_corrected_and_is_named():
    view = rl.explore(runners=[])
    controls = view._controls
    controls.image, controls.shape = "ramp", "64x"
    controls.image = "photo"
    controls.image = "noise"
    assert controls.has_shape and "The pattern size '64x'" in view._viewer.message
    controls.shape = "64x32"
    assert view.wait().case.input.shape == (1, 1, 64, 32) and not view._viewer.message


@pytest.mark.parametrize("title", ["Measured weights", "Shrink to a report"])
@pytest.mark.parametrize("end", ["cancel", "another control"])
@pytest.mark.slow
def test_long_questions_show_progress_and_end_when_abandoned(title, end, tmp_path):
    log = tmp_path / "calls"

    def mine(x, **keywords):
        if log.exists() and keywords.get("size") != 5:
            with log.open("a") as file:
                file.write(".")
            time.sleep(0.3)
        return F.interpolate(x, **keywords) * 2

    view = rl.explore(CASE, runners=[], custom={"mine": mine})
    view.wait()
    log.touch()
    view._why.answer({"title": title})
    wait_until(lambda: log.read_text() and any(map(str.isdigit, view._why.progress)))
    job = view._why.job
    if end == "cancel":
        view._why.answer({"title": ""})
    else:
        view._controls.amount = "5"
    calls = len(log.read_text())
    job.finish()
    assert not view._why.busy and not view._why.html and len(log.read_text()) <= calls + 2


@pytest.mark.slow
def test_the_dispatch_trace_shows_its_progress_and_a_maps_explorer_has_every_button():
    failures = rl.failure_map(rl.sweep([CASE], runners=["eager"], backend="eager", progress=False))
    failures._open(0)
    why, shown = failures.view._why, []
    assert list(why.titles) == ["Measured weights", "Stage ladder", "Dispatch trace", "Race", "Shrink to a report"]
    why.observe(lambda change: shown.append(change.new), "progress")
    why.answer({"title": "Dispatch trace"})
    why.job.finish()
    assert "C++ kernel" in why.html and any(re.match(r"Dispatch trace: .*\d+ of \d+", words) for words in shown)


def test_weights_respect_the_size_limits(monkeypatch):
    result = rl.compare(rl.Case(noise(1, 1, 2000), mode="linear", size=1500), runners=["eager"])
    monkeypatch.setattr(rl.limits, "megapixels", 1)
    with pytest.raises(ValueError, match="matrix of weights is 1500×2000"):
        result.weights("eager")


def test_shrink_reports_a_run_that_failed():
    def mine(x, **keywords):
        raise IndexError("off the edge")

    view = rl.explore(CASE, runners=["eager"], custom={"mine": mine})
    view.wait()
    view._why.answer({"title": "Shrink to a report"})
    wait_until(lambda: view._why.html)
    assert "mine: error" in view._why.html and "IndexError: off the edge" in view._why.text


def test_values_from_a_file_reach_only_the_controls():
    controls = rl.explore(CASE, runners=[])._controls
    script = controls._esm
    controls.take({"_esm": "alert(1)", "amount": "7x8"})
    assert controls._esm == script and controls.read().case.size == (7, 8)
