"""What the views say and send, without a browser."""

import itertools
import math
import re

import in_process
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab import teach
from resizelab._instruments.compiler.tables import dispatch_html
from resizelab._instruments.teach import drawings
from resizelab._judge.outcome import GRAVEST_FIRST
from resizelab._views.live.viewer import Viewer
from resizelab._views.still import heat, inspector, pixels
from resizelab._views.still.figure import draw_view
from resizelab._views.still.scene import ResultView
from resizelab._views.still.selection import Selection
from resizelab._views.still.states import PHRASES
from support import QUICK, after, noise, one_pixel, planted, wait_until

CASE = rl.Case(noise(1, 3, 20, 28), mode="bilinear", size=(31, 19))


def view_of(result, **selection):
    return ResultView(result._comparison, Selection(**selection))


def here(function, case):
    """With this function as "mine", and no workers."""
    return rl.Result(in_process.compare(function, case))


def panels(result, **selection):
    return view_of(result, **selection).panels


def test_green_is_only_for_agreement_that_proves_something():
    wrong = planted(legacy=True)
    custom = {"same": F.interpolate, "wrong": wrong, "twin": wrong}
    result = rl.compare(CASE, runners=["eager", "decomposed"], custom=custom)
    assert {name: p.tone for name, p in panels(result, against="eager").items() if name != "eager"} == {
        "reference": "good", "decomposed": "good", "same": "neutral", "wrong": "bad", "twin": "bad",
    }  # fmt: skip
    twin = panels(result, against="wrong")["twin"]
    assert (twin.verdict, twin.tone, twin.worst) == ("identical", "bad", None) and "both wrong" in twin.causes


def test_one_bad_pixel_and_one_nan_survive_pooling_and_zoom_is_exact():
    custom = {"bad": one_pixel((0, 1, 701, 333), -0.5), "nan": one_pixel((0, 0, 5, 998), math.nan)}
    result = rl.compare(rl.Case(noise(1, 3, 50, 50), size=1000), runners=[], custom=custom)
    window = view_of(result).window(100).panels
    assert np.argwhere(window["bad"]["heat"]).tolist() == [[70, 33]]
    assert window["bad"]["heat"][70, 33] == -heat.STRONGEST
    assert np.argwhere(window["nan"]["heat"] == heat.NAN).tolist() == [[0, 99]]
    assert np.argwhere(window["nan"]["picture"][0] == pixels.NOT_FINITE).tolist() == [[0, 99]]
    zoomed = view_of(result, box=(700, 703, 332, 335)).window(100).panels
    assert np.array_equal(zoomed["bad"]["values"], result["bad"].output[0, :, 700:703, 332:335])


def test_the_border_can_be_left_out():
    result = here(planted(border="zero"), CASE.replace(size=(31, 45)))
    whole, inner = panels(result)["mine"], panels(result, interior=True)["mine"]
    assert whole.beyond > 10 and inner.within < 1e-4 and not inner.count and inner.verdict == "defect"


def test_the_inspector_shows_the_taps():
    case = rl.Case(torch.tensor([[[0.0, 8, 4]]]), mode="linear", size=6)
    found = inspector.inspect(view_of(rl.compare(case, runners=["eager"])), 0, 1)
    assert "x = 0.25" in found["lines"][0] and found["tables"][1][2][:2] == ["eager", "2.0"]
    assert found["tables"][0] == [["input (× weight)", "x = 0 (× 0.75)", "x = 1 (× 0.25)"], ["value", "0", "8"]]


def test_the_figure_has_every_panel_and_keeps_names_as_text():
    figure = rl.compare(CASE, runners=QUICK, custom={r"$\bad{$ 名": planted()}).figure()
    texts = [text.get_text() for text in figure.texts]
    assert {"input", "reference", *QUICK, r"$\bad{$ 名"} <= set(texts) and figure._repr_png_().startswith(b"\x89PNG")


def last_column(y):
    y[..., -1] += 40
    return y


def images_of(figure):
    """The input, the reference, then each run's result and heatmap, without the colour bars."""
    arrays = [np.asarray(ax.images[0].get_array())[..., :3].astype(int) for ax in figure.axes if ax.images]
    return [array for array in arrays if len(array) > 1]


def is_coloured(image):
    return np.ptp(image, axis=2) > 0


def test_only_what_is_beyond_the_bound_has_colour_on_a_range_of_its_own():
    result = rl.compare(CASE, runners=["eager"], custom={"edge": after(last_column), "dim": after(lambda y: y - 3)})
    figure = result.figure()
    source, _, _, edge, _, dim, eager, rounding = images_of(figure)
    assert np.abs(source - CASE.input[0].permute(1, 2, 0).numpy()).max() <= 1.5
    assert np.abs(eager - result["eager"].output[0].permute(1, 2, 0).numpy()).max() <= 1.5
    assert not is_coloured(rounding).any() and len(np.unique(rounding)) > 5  # grey, and still a pattern
    assert is_coloured(edge).all(axis=0).tolist() == is_coloured(edge).any(axis=0).tolist() == [False] * 18 + [True]
    assert (edge[:, -1, 0] > edge[:, -1, 2]).all() and (dim[..., 2] > dim[..., 0]).all()  # red is high, blue low
    assert {"+40", "+3"} <= {text.get_text() for text in figure.texts}
    assert is_coloured(images_of(result.figure(scale="log"))[-1]).mean() > 0.5


def test_pictures_use_the_natural_range_and_show_transparency():
    def drawn(x):
        return images_of(rl.compare(rl.Case(x.repeat(1, 1, 40, 40), size=20), runners=[]).figure())[1]

    dark = torch.tensor([10, 20, 30]).view(1, 3, 1, 1)
    for x in (dark.byte(), dark.float(), dark / 255):
        assert np.abs(drawn(x) - [10, 20, 30]).max() <= 1
    assert set(np.unique(drawn(torch.tensor([255, 0, 0, 0]).byte().view(1, 4, 1, 1)))) == {204, 254}


def test_the_inspector_gives_the_remainder_and_the_total_of_many_taps():
    result = rl.compare(rl.Case(noise(1, 1, 200, 200), mode="bilinear", size=9, antialias=True), runners=["eager"])
    words = inspector.inspect(view_of(result), 4, 4)["lines"][-1]
    shown, rest, total = map(float, re.findall(r"\d+\.\d+", words))
    assert total == pytest.approx(result["reference"].output[0, 0, 4, 4].item()) == pytest.approx(shown + rest)
    assert 0 < shown < total / 2


def test_a_figure_rings_the_worst_pixel_and_labels_a_few():
    result = here(one_pixel((0, 1, 201, 53), 9), CASE.replace(size=(300, 300)))
    heatmap = result.figure().axes[3]
    image = heatmap.images[0].get_array()[..., :3].astype(int)
    ((x, y),) = heatmap.lines[0].get_xydata().astype(int)
    assert is_coloured(image)[y, x] and is_coloured(image).sum() == 9
    close_up = draw_view(view_of(result, box=(200, 203, 51, 54))).axes[3]
    assert [text.xy for text in close_up.texts if text.get_text() == "9"] == [(2, 1)]


def test_the_words_around_the_panels():
    grey = rl.compare(
        CASE.replace(input=noise(1, 1, 20, 28)), runners=["decomposed"], custom={"mine": planted(legacy=True)}
    )
    scene = view_of(grey).scene
    assert "1×1×20×28, contiguous:" in scene["call"] and "mine shows a defect (alignment)" in scene["summary"]
    copies = rl.compare(CASE.replace(mode="nearest"), runners=["eager", "decomposed"])
    assert "are identical to the reference" in view_of(copies).scene["summary"]
    saturating = after(lambda y: y.round().clamp(0, 255).byte())
    case = rl.Case(rl.pattern("edge", (20, 28)).byte(), mode="bicubic", size=50)
    panel = panels(here(lambda x, **k: saturating(x.float(), **k), case))["mine"]
    assert panel.tone == "good" and panel.within > 10 and panel.max.endswith("(saturation)")


def halved_gradient(x, **keywords):
    y = F.interpolate(x, **keywords)
    return y / 2 + y.detach() / 2


def raises_in_the_backward(x, **keywords):
    y = F.interpolate(x, **keywords)
    y.register_hook(lambda grad: 1 // 0)
    return y


@pytest.mark.parametrize("against", ["reference", "eager"])
def test_a_headline_never_hides_a_fault_in_the_gradient(against):
    custom = {"halved": halved_gradient, "raises": raises_in_the_backward}
    result = rl.compare(CASE.replace(requires_grad=True), runners=["eager"], custom=custom)
    summary = view_of(result, against=against).scene["summary"]
    assert re.search(r"halved shows a defect .in the gradient: .*raises ended in an error .in the gradient.", summary)


def test_a_panel_and_the_headline_show_the_outcome_and_the_users_panels_come_first():
    def writes(x, **keywords):
        y = F.interpolate(x, **keywords)
        x.data.zero_()
        return y

    custom = {"writes": writes, "double": after(torch.Tensor.double), "detached": after(torch.Tensor.detach)}
    result = rl.compare(CASE.replace(requires_grad=True), runners=["eager", "opencv"], custom=custom)
    for of in ("output", "grad"):
        view = view_of(result, of=of)
        assert list(view.panels) == ["reference", *custom, "eager", "opencv"]
        shown = [(view.panels[name].state, view.panels[name].tone) for name in custom]
        assert shown == [("changed input", "bad"), ("other form", "bad"), ("no gradient", "bad")]
        assert re.search("detached gives no gradient; double returns another form.*; writes", view.scene["summary"])
    assert set(GRAVEST_FIRST) <= set(PHRASES)


def test_on_the_one_grey_scale_darker_is_always_worse():
    view = view_of(rl.compare(CASE.replace(input=noise(1, 1, 90, 456), size=(31, 70)), runners=QUICK[:3]))
    names = ["eager", "decomposed", "opencv"]
    codes = np.concatenate([view.window(128).panels[name]["heat"].ravel() for name in names])
    errors = np.concatenate([abs(view.errors(name, ...)).ravel() for name in names])
    assert view.panels["opencv"].within < view.panels["eager"].within / 4
    assert (np.diff(codes[errors.argsort()]) >= 0).all() and codes.max() == heat.GREYS


def opened(table):
    """The scene of the explorer that a click on the first cell opens."""
    failures = rl.failure_map(table)
    failures._open(0)
    failures.view.wait()
    return failures.view._viewer.scene


def test_a_cell_that_fails_in_the_gradient_opens_on_the_gradient():
    table = rl.sweep([CASE.replace(requires_grad=True)], runners=[], custom={"mine": halved_gradient}, progress=False)
    scene = opened(table)
    assert scene["summary"].startswith("Gradients against the float64 reference: mine shows a defect")
    assert scene["panels"][1]["tone"] == "bad" and scene["panels"][1]["count"]


def test_a_cell_that_fails_in_memory_format_opens_on_that():
    custom = {"mine": after(lambda y: y.contiguous(memory_format=torch.channels_last))}
    table = rl.sweep([CASE], runners=[], custom=custom, against="eager", progress=False)
    scene = opened(table[table["runner"] == "mine"])
    assert "mine returns another form (memory format)" in scene["summary"]
    assert scene["panels"][1]["tone"] == "bad"


def copies_column_5(y):
    y[..., 6] = y[..., 5]
    return y


def test_measured_weights_mark_the_rows_that_differ_and_keep_their_captions_apart():
    custom = {"seam": after(copies_column_5), "curve": after(lambda y: y**2)}
    result = rl.compare(CASE, runners=QUICK, custom=custom)
    figure = teach.weights(result, list(result)[1:])
    plots = {ax.get_title(): ax for ax in figure.axes}
    captions = {name: " ".join(ax.get_xlabel().split()) for name, ax in plots.items()}
    assert [captions[name] for name in ("eager", "seam", "pillow")] == [
        "As defined",
        "Column 6 differs",
        "Columns 0, 1, 2, 3, … (18 in all) differ",  # the middle one lies between two pixels, for either filter
    ]
    assert "cannot be measured" in captions["curve"]

    def marked(name):
        return [y for line in plots[name].lines if line.get_color() == drawings.ORANGE for y in line.get_ydata()]

    row = result.weights("reference")[5]
    assert marked("seam") == pytest.approx(row[row != 0].tolist(), abs=1e-4) and not marked("eager")
    assert plots["pillow"].get_xlim()[1] > 1.4  # its wider filter is all in sight
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for ax in figure.axes for text in (ax.xaxis.label, ax.title)]
    boxes += [text.get_window_extent() for text in figure.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_the_inspector_measures_a_runs_taps_beside_the_defined_ones():
    case = rl.Case(noise(2, 1, 4, 8), mode="bilinear", size=(4, 16))
    custom = {"seam": after(copies_column_5), "mixed": after(lambda y: y.flip(0)), "curve": after(lambda y: y**2)}
    viewer, dump = Viewer(), F.interpolate(case.input, **case.keywords)
    viewer.present(rl.compare(case, runners=[], custom=custom | {"dump": dump})._comparison, {}, {})

    def inspected(name):
        return viewer.answer({"kind": "inspect", "y": 1, "x": 6, "name": name})

    def measured(name):
        wait_until(lambda: "calls" not in inspected(name)["measured"])
        return inspected(name)["measured"]

    assert inspected(None)["measurable"] == list(custom) and "measured" not in inspected("dump")
    seam = measured("seam")
    assert seam["tables"][0][1:] == [["[0, 0, 1, 2]", "0.75", "0.25"], ["[0, 0, 1, 3]", "0.25", "0.75"]]
    assert np.allclose(seam["taps"], [(1, 2, 0.75, 0.25), (1, 3, 0.25, 0.75)], atol=1e-5)
    mixed = measured("mixed")
    assert ["[1, 0, 1, 3]", "0.75", "0"] in mixed["tables"][0] and not any(tap[2] for tap in mixed["taps"])
    assert "cannot be measured" in measured("curve")["lines"][0]


def test_every_view_shows_a_wrong_shape_a_flip_a_pad_and_a_mixed_batch(tmp_path):
    custom = {
        "shape": after(lambda y: y[..., 1:]),
        "axes": after(lambda y: y[0]),
        "flip": after(lambda y: y.flip(-1)),
        "pad": lambda x, size, mode: F.pad(F.interpolate(x, size=(27, 19), mode=mode), (0, 0, 2, 2), value=114),
        "batch": after(lambda y: y.flip(0)),
    }
    result = rl.compare(CASE.replace(input=noise(2, 3, 20, 28)), runners=[], custom=custom)
    shown = panels(result)
    assert all(shown[name].tone == "bad" for name in custom)
    assert all(name in shown[name].causes and shown[name].count for name in ("flip", "pad", "batch"))
    assert (shown["shape"].blank, shown["axes"].blank) == ("Its shape is 2×3×31×18.", "Its shape is 3×31×19.")
    assert inspector.inspect(view_of(result), 0, 0)["measurable"] == ["flip", "pad", "batch"]
    assert "no weighted sum" not in str(inspector.measured_taps(result._comparison, "pad", (0, 0, 0, 0), dict))
    captions = {ax.get_title(): " ".join(ax.get_xlabel().split()) for ax in teach.weights(result).axes}
    assert captions["shape"] == "it has 18 columns, not 19" and "cannot be measured" in captions["axes"]
    assert captions["flip"].endswith("(18 in all) differ")
    result.to_html(tmp_path / "page.html")
    assert "Its shape is 3" in (tmp_path / "page.html").read_text()


def test_the_dispatch_trace_has_a_lead_and_no_like_rows():
    page = dispatch_html(rl.compare(CASE, runners=[], backend="eager").dispatch())
    assert "is handled by" in page.partition("</p>")[0] and page.count("<tr>") <= 6
