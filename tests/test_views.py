"""What the views say and send, without a browser."""

import itertools
import math
import time

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab import teach
from resizelab._case.presets import PRESETS
from resizelab._views.still import pixels
from resizelab._views.still.scene import Selection, describe
from support import QUICK, noise, one_pixel, planted

CASE = rl.Case(noise(1, 3, 20, 28), mode="bilinear", size=(31, 19))


def panels(result, **selection):
    return {
        panel["name"]: panel
        for panel in describe(result._comparison, Selection(**selection).fitted(result._comparison))["panels"]
    }


def test_green_is_only_for_agreement_that_proves_something():
    wrong = planted(legacy=True)
    custom = {"same": F.interpolate, "wrong": wrong, "twin": wrong}
    result = rl.compare(CASE, runners=["eager", "decomposed"], custom=custom)
    assert {name: p["tone"] for name, p in panels(result, against="eager").items() if name != "eager"} == {
        "reference": "good", "decomposed": "good", "same": "neutral", "wrong": "bad", "twin": "bad",
    }  # fmt: skip
    twin = panels(result, against="wrong")["twin"]
    assert (twin["verdict"], twin["tone"], twin["zero"]) == ("identical", "bad", True) and "both wrong" in twin[
        "causes"
    ]


def test_one_bad_pixel_and_one_nan_survive_pooling_and_zoom_is_exact():
    custom = {"bad": one_pixel((0, 1, 701, 333), -0.5), "nan": one_pixel((0, 0, 5, 998), math.nan)}
    result = rl.compare(rl.Case(noise(1, 3, 50, 50), size=1000), runners=[], custom=custom)
    selection = Selection()
    scene = describe(result._comparison, selection)
    window = pixels.window(result._comparison, selection, scene, 100)["panels"]
    assert np.argwhere(window["bad"]["error"]).tolist() == [[70, 33]] and window["bad"]["error"][70, 33] == -1
    assert np.argwhere(np.isnan(window["nan"]["error"])).tolist() == [[0, 99]]
    assert np.argwhere(window["nan"]["picture"][0] == pixels.NOT_FINITE).tolist() == [[0, 99]]
    zoomed = pixels.window(result._comparison, selection._replace(box=(700, 703, 332, 335)), scene, 100)["panels"]
    assert np.array_equal(zoomed["bad"]["values"], result["bad"].output[0, :, 700:703, 332:335])


def test_the_border_can_be_left_out():
    result = rl.compare(CASE.replace(size=(31, 45)), runners=[], custom={"mine": planted(border="zero")})
    whole, inner = panels(result)["mine"], panels(result, interior=True)["mine"]
    assert whole["finite_max"] > 10 and inner["finite_max"] < 1e-4 and inner["verdict"] == "defect"


def test_the_inspector_shows_the_taps():
    case = rl.Case(torch.tensor([[[0.0, 8, 4]]]), mode="linear", size=6)
    found = pixels.inspect(rl.compare(case, runners=["eager"])._comparison, Selection(channel=0), 0, 1)
    assert "x = 0.25" in found["lines"][0] and found["tables"][1][2][:2] == ["eager", "2.0"]
    assert found["tables"][0] == [["input (× weight)", "x = 0 (× 0.75)", "x = 1 (× 0.25)"], ["value", "0", "8"]]


def test_no_combination_of_controls_makes_a_forbidden_call():
    controls = rl.explore(runners=[])._controls
    controls._changed = lambda: None
    controls.image.value = "noise"
    for shape in ("9", "6x7", "4x5x6", "6x7"):
        controls.shape.value = shape
        for mode, by, dtype in itertools.product(controls.mode.options, ("scale", "size"), ("float32", "uint8")):
            for box in (controls.align_corners, controls.antialias, controls.requires_grad):
                box.value = box.value if box.disabled else True
            controls.recompute.value = "None" if controls.recompute.disabled else "True"
            controls.mode.value, controls.by.value, controls.dtype.value = mode, by, dtype
            case = controls.read()[0]
            assert F.interpolate(case.input.float(), **case.keywords).shape[2:] == case.output_size


def test_bad_input_keeps_the_last_good_view(tmp_path):
    view = rl.explore(CASE, runners=["eager"])
    good = view.wait()
    assert good.case is CASE
    (tmp_path / "<b>empty.png").touch()
    for control, text, cause in [
        ("path", str(tmp_path / "<b>empty.png"), "&lt;b&gt;empty.png"),
        ("amount", "1x2x3", "3 values"),
        ("amount", "1x6000000", "limits.axis"),
    ]:
        getattr(view._controls, control).value = text
        assert cause in view._message.value and view.wait() is good and not view._viewer.stale
    view._controls.amount.value = "5x6"
    assert view.wait().case.size == (5, 6) and not view._message.value


def test_quick_panels_do_not_wait_and_a_late_result_never_lands_under_newer_settings(tmp_path):
    def slow_at_first(x, size, mode):
        while size == (31, 19) and not (tmp_path / "go").exists():
            time.sleep(0.01)
        return F.interpolate(x, size=size, mode=mode)

    view, shown = rl.explore(CASE, runners=["eager"], custom={"slow": slow_at_first}), []
    while not view._viewer.scene:
        time.sleep(0.01)
    assert [panel["state"] for panel in view._viewer.scene["panels"]] == ["base", "rounding", "running"]
    view._viewer.observe(lambda change: shown.append(change.new["call"]), "scene")
    view._controls.amount.value = "8x9"
    (tmp_path / "go").touch()
    assert view.wait()["slow"].output.shape[2:] == (8, 9)
    assert shown and all("size=(8, 9)" in call for call in shown)


@pytest.mark.parametrize("image", ["zone plate", *PRESETS])
def test_the_copied_python_repeats_the_view(image):
    view = rl.explore(runners=["eager"])
    view._controls.image.value = image
    if image not in PRESETS:
        view._controls.dtype.value, view._controls.memory.value = "uint8", "channels_last, then x[0][None]"
    shown = view.wait()
    exec(view._viewer.scene["python"], scope := {})
    assert repr(scope["case"]) == repr(shown.case) and scope["case"].input.stride() == shown.case.input.stride()
    assert torch.equal(scope["result"]["eager"].output, shown["eager"].output)


def test_the_failure_map_groups_by_cause_and_opens_a_case():
    def wrong_when_odd(x, **keywords):
        return planted(legacy=x.shape[-1] % 2)(x, **keywords)

    cases = rl.cases(shape=[(1, 1, n, n) for n in (8, 9, 11)], mode="bilinear", size=[(5, 5), (14, 14)])
    table = rl.sweep(cases, runners=[], custom={"mine": wrong_when_odd}, progress=False)
    failures = rl.failure_map(table[table["runner"] == "mine"])
    assert failures.groups["runs"].to_dict() == {("mine", "defect", "alignment"): 4}
    assert [cell["mark"] for cell in failures._data["maps"][0]["cells"][0]] == ["≈", "✕", "✕"]
    failures._open(3)
    assert failures.view.wait().case is cases[3] and failures.view.result.finding("mine").verdict == "defect"


def test_the_figure_has_every_panel_and_keeps_names_as_text():
    figure = rl.compare(CASE, runners=QUICK, custom={r"$\bad{$ 名": planted()}).figure()
    texts = [text.get_text() for text in figure.texts]
    assert {"reference", *QUICK, r"$\bad{$ 名"} <= set(texts) and figure._repr_png_()


def test_a_live_figure_follows_its_controls():
    seen = []

    def draw(n=2, mode="b", on=False):
        seen.append((n, mode, on))
        return teach.tensors({"x": torch.ones(1, 6 // n)})

    widget = teach.live(draw, n=range(4), mode=["a", "b"], on=False)
    before = widget._image.value
    widget._controls["n"].value = 3
    assert seen == [(2, "b", False), (3, "b", False)] and widget._image.value != before
    widget._controls["n"].value = 0
    assert "by zero" in widget._message.value and widget._drawn[1].startswith("n = 3")
