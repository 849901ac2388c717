"""Exported pages, in Chromium with no network."""

import contextlib
import itertools
import math
import re
from unittest.mock import Mock

import nbformat
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import resizelab as rl
from jupyterlab_driver import colours, expect, panel
from resizelab import teach
from resizelab._case.presets import PRESETS
from resizelab._cli import main
from resizelab._instruments.sharing import page as pages
from resizelab._instruments.sharing import render
from resizelab._instruments.teach import lesson
from resizelab._views.still import heat, pixels
from resizelab._views.still.scene import ResultView
from resizelab._views.still.selection import Selection
from support import QUICK, after, noise, one_pixel, planted

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def offline(browser, path, **device):
    context = browser.new_context(offline=True, **{"viewport": {"width": 1280, "height": 900}} | device)
    page, problems = context.new_page(), []
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or problems.append(request.url)
    )
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.goto(path.as_uri())
    yield page
    context.close()
    assert not problems


def inspected(page, name):
    row = page.locator(".rl-inspector tbody tr").filter(has=page.get_by_text(name, exact=True))
    row.wait_for()
    return [float(text) for text in row.locator("td").all_inner_texts()[1:]]


def test_investigation_b_fits_in_5_mb_with_exact_values(browser, tmp_path):
    preset = next(preset for name, preset in PRESETS.items() if name.startswith("B"))
    result = rl.compare(rl.Case(preset.tensor(), **preset.call), dynamic=True)
    result.to_html(path := tmp_path / "b.html")
    assert path.stat().st_size < 5e6
    with offline(browser, path) as page:
        panel(page, "compiled").locator(".rl-max").click()
        _, _, y, x = result.finding("compiled").worst
        for name in result:
            assert inspected(page, name) == result[name].output[0, :, y, x].tolist()
        panel(page, "eager").locator("canvas").first.hover(position={"x": 5, "y": 5})
        assert "at y" in panel(page, "reference").inner_text() and "R " in panel(page, "eager").inner_text()
        page.get_by_label("against").select_option("decomposed")
        assert page.locator(".rl-summary").inner_text().startswith("Against decomposed")
        assert all(
            text in page.locator("body").text_content() for text in ("cv2.resize", torch.__version__, "cpu_capability")
        )


@pytest.mark.parametrize("size", [300, 1500], ids=["whole", "overview"])
def test_one_bad_pixel_a_nan_and_an_all_zero_map_show(browser, tmp_path, size):
    custom = {"</script><b>bad": one_pixel((0, 1, 201, 133), 100), "nan": one_pixel((0, 0, 205, 130), math.nan)}
    result = rl.compare(rl.Case(noise(1, 3, 50, 50), size=size), runners=["eager"], custom=custom)
    result.to_html(path := tmp_path / "page.html")
    with offline(browser, path) as page:
        assert panel(page, "eager").locator(".rl-zero").inner_text() == "all zero"
        if size == 1500:
            expect(page.get_by_text("has exact values only")).to_be_in_viewport()
        assert (103, 0, 31) in colours(page, "</script><b>bad") and (255, 212, 0) in colours(page, "nan")
        panel(page, "</script><b>bad").locator(".rl-max").click()
        assert inspected(page, "</script><b>bad") == result["</script><b>bad"].output[0, :, 201, 133].tolist()


@pytest.mark.parametrize("shape", [(2, 5, 30), (2, 2, 4, 5, 6), (3, 640, 20, 20)])
def test_signals_volumes_channels_and_gradients(browser, tmp_path, shape):
    case = rl.Case(noise(*shape).double(), mode="area", size=17, requires_grad=True)
    worst = (1, 1, *[9] * (len(shape) - 2))
    result = rl.compare(case, runners=QUICK, custom={"mine": one_pixel(worst, 5)})
    result.to_html(path := tmp_path / "page.html")
    with offline(browser, path) as page:
        page.get_by_role("button", name="Worst pixel").click()
        assert inspected(page, "mine") == [result["mine"].output[worst].item()]
        assert page.get_by_label("batch").input_value() == "1"
        page.get_by_label("look at").select_option("gradient")
        assert page.locator(".rl-summary").inner_text().startswith("Gradients against")


def test_render_makes_a_page_of_any_notebook(browser, tmp_path):
    new = nbformat.v4
    cells = [
        new.new_markdown_cell(
            "# Mine\n$x^2$ and $$\\begin{aligned}a &= 1\\\\b &= 2\\end{aligned}$$ ![logo](https://example.invalid/a.png)"
        ),
        new.new_code_cell("import resizelab as rl\nview = rl.explore(backend='aot_eager')\nview"),
        new.new_code_cell("view._controls.mode = 'area'"),
        new.new_code_cell("import ipywidgets\nipywidgets.interact(lambda n: print('other widget', n), n=3);"),
    ]
    nbformat.write(new.new_notebook(cells=cells), source := tmp_path / "mine.ipynb")
    nbformat.write(new.new_notebook(cells=[new.new_code_cell("1 / 0")]), tmp_path / "fails.ipynb")
    before = source.read_bytes()
    assert main(["render", str(tmp_path / "fails.ipynb"), str(source), "-o", str(tmp_path / "site"), "--index"]) == 1
    assert source.read_bytes() == before and main(["render", str(tmp_path / "missing.ipynb")]) == 2
    with offline(browser, tmp_path / "site/index.html") as page:
        page.get_by_role("link", name="Mine").click()
        assert panel(page, "compiled").get_attribute("data-state") == "rounding"
        assert "mode='area'" in page.locator(".rl-call").inner_text() and "other widget 3" in page.inner_text("body")
        assert page.locator("img.rl-math").count() == 2
        page.get_by_role("button", name="Worst pixel").click()
        assert len(inspected(page, "compiled")) == 3


def test_render_keeps_a_users_index_their_images_and_their_collapsed_outputs(browser, tmp_path, capsys):
    new = nbformat.v4
    for folder in "notebooks", "images":
        (tmp_path / folder).mkdir()
    Image.new("RGB", (7, 5)).save(tmp_path / "images/a b.png")
    (tmp_path / "images/private.txt").write_text("private")
    images = '![](../images/a%20b.png) <img src="../images/a b.png"> ![](../images/private.txt) ![](gone.png)'
    cells = [new.new_markdown_cell(images), new.new_code_cell("print(6 * 7)")]
    for metadata in {"collapsed": True}, {"jupyter": {"outputs_hidden": True}}:
        cells.append(new.new_code_cell("print(6 * 9)", metadata=metadata))
    nbformat.write(new.new_notebook(cells=cells), source := tmp_path / "notebooks/mine.ipynb")
    (index := source.with_name("index.html")).write_text("<h1>By hand</h1>")

    assert main(["render", str(source), "--index"]) == 0 and index.read_text() == "<h1>By hand</h1>"
    told = capsys.readouterr().err.splitlines()
    assert len(told) == 3 and all(any(name in line for line in told) for name in ("private.txt", "gone.png", "kept"))
    page = browser.new_page()
    page.goto(source.with_suffix(".html").as_uri())
    assert page.locator("img").evaluate_all("(images) => images.map((image) => image.naturalWidth)") == [7, 7, 0, 0]
    assert "42" in page.inner_text("body") and "54" not in page.inner_text("body")
    page.get_by_text("Output").first.click()
    assert "54" in page.inner_text("body")
    page.close()

    ours = render.index_page([render.index_card(new.new_notebook(cells=cells), source, "a <b>.html")])
    for text, is_replaced in (ours, True), (ours.replace("</body>", "<p>My note</p></body>"), False):
        index.write_text(text)
        assert render.is_an_index(index) == is_replaced


def test_a_page_on_a_phone_pinches_and_scrolls(browser, tmp_path):
    rl.compare(rl.Case(noise(1, 3, 50, 50), mode="bilinear", size=90), runners=QUICK).to_html(
        path := tmp_path / "a.html"
    )
    with offline(browser, path, viewport={"width": 380, "height": 700}, has_touch=True, is_mobile=True) as page:
        screen = page.context.new_cdp_session(page)

        def touch(*moves):
            """Each move gives every finger's offset from the middle of a panel."""
            box = panel(page, "reference").locator("canvas").first.bounding_box()
            x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
            for k, fingers in enumerate([*moves, []]):
                points = [{"x": x + dx, "y": y + dy, "id": n} for n, (dx, dy) in enumerate(fingers)]
                kind = "touchStart" if k == 0 else "touchMove" if points else "touchEnd"
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        touch(*[[(-gap, 0), (gap, 0)] for gap in range(10, 50, 5)])
        expect(page.locator(".rl-zoomed")).to_have_count(1)
        page.get_by_role("button", name="Fit").click()
        touch(*[[(0, -up)] for up in range(0, 150, 15)])
        page.wait_for_function("scrollY > 50")


# Keeps what the enlarged panel writes, with the left and right end of each text.
RECORD_TEXTS = """() => {
  const context = document.querySelector(".rl-stage canvas").getContext("2d"), { fillText, clearRect } = context;
  context.clearRect = (...area) => ((window.texts = []), clearRect.apply(context, area));
  context.fillText = (text, x, y, room) => {
    const half = Math.min(room, context.measureText(text).width) / 2;
    window.texts.push([text, x - half, x + half]);
    fillText.call(context, text, x, y, room);
  };
}"""


@pytest.fixture(scope="module")
def grey(tmp_path_factory):
    case = rl.Case(noise(1, 1, 24, 30), mode="bilinear", size=(9, 9))
    result = rl.compare(case, runners=["eager", "pillow"], custom={"mine": one_pixel((0, 0, 4, 4), 300)})
    result.to_html(path := tmp_path_factory.mktemp("grey") / "page.html")
    return result, path


def test_a_wipe_shows_both_values_whole(browser, grey):
    result, path = grey
    with offline(browser, path) as page:
        page.get_by_role("button", name="Worst pixel").click()
        page.get_by_label("Enlarge pillow: result").click()
        page.evaluate(RECORD_TEXTS)
        page.get_by_label("beside").select_option("eager")
        width = page.locator(".rl-stage canvas").bounding_box()["width"]
        texts = page.evaluate("texts")
        assert f"{result['pillow'].output[0, 0, 4, 4]:.6g}" in [text for text, _, right in texts if right < width / 2]
        assert f"{result['eager'].output[0, 0, 4, 4]:.6g}" in [text for text, left, _ in texts if left > width / 2]
        for wipe in ("0.47", "0.5", "0.51", "0.6"):
            page.get_by_label("wipe", exact=True).fill(wipe)
            assert not [text for text, left, right in page.evaluate("texts") if left < float(wipe) * width < right]


@pytest.mark.parametrize("beside", ["nothing", "eager"])
def test_a_click_on_the_enlarged_input_inspects_that_input_pixel(browser, grey, beside):
    result, path = grey
    with offline(browser, path) as page:
        page.get_by_label("Enlarge the input").click()
        page.get_by_label("beside").select_option(beside)
        box = (canvas := page.locator(".rl-stage canvas")).bounding_box()
        drawn = box["height"] * (30 / 24 if beside == "nothing" else 1)  # beside a result, it takes that one's shape
        canvas.click(position={"x": box["width"] / 2 + drawn * (6.5 / 30 - 0.5), "y": box["height"] * 17.5 / 24})
        expect(page.locator(".rl-inspector")).to_contain_text("Input pixel y 17, x 6")
        assert inspected(page, "input") == [result.case.input[0, 0, 17, 6].item()]


def test_f_and_escape_work_straight_after_choosing_beside(browser, grey):
    with offline(browser, grey[1]) as page:
        page.get_by_label("Enlarge eager: result").click()
        page.get_by_label("beside").focus()
        page.get_by_label("beside").select_option("pillow")
        for name in ("pillow (convention)", "eager (rounding)"):
            page.keyboard.press("f")
            assert page.locator(".rl-caption:visible").all_inner_texts() == [name]
        page.keyboard.press("Escape")
        expect(panel(page, "eager")).to_be_visible()


@pytest.mark.parametrize("scale, detail", [*((scale, pages.FULL) for scale in heat.SCALES), ("log", pages.SHARP)])
def test_a_page_has_the_colours_that_the_kernel_gives(browser, tmp_path, scale, detail):
    case = rl.Case(noise(1, 3, 30, 30), mode="bilinear", size=(40, 40))
    custom = {"shifted": planted(shift=(0, 1e-3)), "nan": one_pixel((0, 1, 2, 3), math.nan)}
    result = rl.compare(case, runners=["eager", "pillow"], custom=custom)
    view = ResultView(result._comparison, Selection())
    pages.write(path := tmp_path / "page.html", "Colours", pages.embedded_html(pages.embed(view, detail)))
    tiles = view.select(scale=scale).window(40).panels
    centres = """(canvas) => Array.from({ length: 1600 }, (_, i) => {
      const [x, y] = [i % 40, Math.floor(i / 40)].map((k) => ((k + 0.5) * canvas.width) / 40);
      return [...canvas.getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3)];
    })"""
    with offline(browser, path) as page:
        page.get_by_label("heatmap").select_option(heat.SCALES[scale])
        for name in ("eager", "pillow", *custom):
            picture, colours = (
                np.reshape(c.evaluate(centres), (40, 40, 3)) for c in panel(page, name).locator("canvas").all()
            )
            assert (abs(picture - pixels.rgb(tiles[name]["picture"])) <= 1).all()
            assert (colours == heat.PALETTE[tiles[name]["heat"], :3]).all(axis=2).mean() > 0.97  # the ring hides a few


@pytest.mark.parametrize("size", [50, 301, 1501], ids=["enlarged", "shrunk", "overview"])
def test_a_fault_in_the_last_pixel_shows(browser, tmp_path, size):
    custom = {"mine": after(lambda y: F.pad(y[..., :-1], (0, 1), value=-99))}
    rl.compare(rl.Case(torch.ones(1, 1, 9, 9), size=size), runners=[], custom=custom).to_html(
        path := tmp_path / "a.html"
    )
    with offline(browser, path) as page:
        assert (5, 48, 97) in colours(page, "mine")


def test_long_names_are_whole_and_a_normalised_output_is_not_black(browser, tmp_path):
    case = rl.Case(rl.pattern("photo"), mode="bilinear", size=64)
    normalised = (F.interpolate(case.input, size=64, mode="bilinear") / 255 - 0.45) / 0.22
    libraries = {"their output": normalised, "decomposed (saved)": F.interpolate}
    rl.compare(case, runners=QUICK, libraries=libraries).to_html(path := tmp_path / "a.html")
    with offline(browser, path, viewport={"width": 880, "height": 700}) as page:
        assert page.locator(".rl-name").evaluate_all("names => names.every((n) => n.scrollWidth <= n.clientWidth)")
        assert np.ptp(list(colours(page, "their output", 0))) > 240
        assert "from -2.0" in panel(page, "their output").inner_text()


def test_a_match_zooms_and_shows_values(browser, tmp_path):
    x = noise(1, 3, 40, 50)
    theirs = F.interpolate(x, size=(60, 70), mode="bilinear") / 255
    rl.identify(x, theirs).to_html(path := tmp_path / "match.html")
    with offline(browser, path) as page:
        page.get_by_role("button", name="Worst pixel").click()
        expect(page.locator(".rl-zoomed")).to_have_count(1)
        y, column = map(int, re.findall(r"\d+", page.locator(".rl-inspector b").inner_text()))
        assert inspected(page, "their output") == theirs[0, :, y, column].tolist()
        assert inspected(page, "the match") == pytest.approx(theirs[0, :, y, column].tolist(), abs=1e-4)
        assert "def resize(x" in page.inner_text("body")


@pytest.mark.parametrize("sizes", [range(2, 13), range(2, 99)], ids=["as in lesson 1", "too many"])
def test_every_setting_that_a_page_offers_is_the_one_shown(browser, tmp_path, monkeypatch, sizes):
    Image.new("RGB", (7, 5)).save(dot := tmp_path / "dot.png")
    monkeypatch.setattr(lesson, "png", lambda figure: dot.read_bytes())

    def draw(n_out=8, mode="cubic", align_corners=False):
        return Mock()

    live = teach.live(draw, n_out=sizes, mode=["linear", "cubic"], align_corners=False)
    pages.write(path := tmp_path / "a.html", "Live", pages.embedded_html(view := live._page()))
    offered = view["data"]["controls"][0]["options"]
    assert len(offered) >= 11 and "8" in offered
    with offline(browser, path) as page:
        expect(page.locator("img")).to_have_js_property("naturalWidth", 7)
        for mode, corners in itertools.product(["linear", "cubic"], ["False", "True"]):
            page.get_by_label("mode").select_option(mode)
            page.get_by_label("align_corners").select_option(corners)
            for k, n_out in enumerate(offered):
                page.get_by_role("slider").fill(str(k))
                shown = page.locator("img").get_attribute("alt")
                assert shown == f"n_out = {n_out}, mode = {mode}, align_corners = {corners}"


def test_a_signal_shows_in_the_dark_theme(browser, tmp_path):
    rl.compare(rl.Case(noise(1, 1, 9), mode="linear", size=20), runners=["eager"]).to_html(path := tmp_path / "a.html")
    with offline(browser, path, color_scheme="dark") as page:
        assert min(map(sum, colours(page, "eager", 0))) > 300


IS_WHOLE = """(views) => views.map((view) => {
  const [inner, outer] = [view, view.closest(".jp-OutputArea-child")].map((e) => e.getBoundingClientRect());
  return outer.left <= inner.left && inner.right <= outer.right;
})"""


def test_a_lesson_rendered_alone_reads_right(browser, tmp_path):
    new = nbformat.v4
    cells = [
        new.new_markdown_cell(
            "# Alone\n![a picture](pic%20one.png) See [another](03_other.ipynb).\n\nNext: [More](02_more.ipynb)"
        ),
        new.new_code_cell(
            "import torch, resizelab as rl\nfrom resizelab import teach\n"
            "teach.live(lambda n=1: teach.tensors({'x': torch.ones(n)}), n=range(1, 4))"
        ),
        new.new_code_cell("teach.beside(one='a = 1', two='b = 2')"),
        new.new_code_cell(
            "# <b>Folded\nspoiler = 1\nprint('its output')", metadata={"jupyter": {"source_hidden": True}}
        ),
        new.new_code_cell("rl.compare(rl.Case(rl.pattern('noise', (3, 4)), size=5), runners=['eager'])"),
        new.new_code_cell("rl.workbench(rl.Case(rl.pattern('noise', (3, 4)), mode='bilinear', size=(4, 5)))"),
    ]
    Image.new("RGB", (7, 5)).save(tmp_path / "pic one.png")
    (source := tmp_path / "alone.ipynb").write_text(nbformat.writes(new.new_notebook(cells=cells)), "utf-8-sig")
    assert main(["render", str(source)]) == 0
    with offline(browser, tmp_path / "alone.html", viewport={"width": 380, "height": 700}) as page:
        assert page.get_by_alt_text("a picture").evaluate("image => image.naturalWidth") == 7
        assert not page.locator("a[href*='.ipynb'], a[href*='.html']").count() and "Next" not in page.inner_text("body")
        page.get_by_role("slider", name="n").fill("2")
        expect(page.get_by_alt_text("n = 3")).to_be_visible()
        expect(page.locator("label output")).to_have_text("3")
        expect(page.get_by_text("spoiler")).to_be_hidden()
        expect(page.locator(".jp-RenderedText")).to_contain_text("its output")
        page.locator("summary", has_text="# <b>Folded").click()
        expect(page.get_by_text("spoiler")).to_be_visible()
        for width in (390, 600, 380):
            page.set_viewport_size({"width": width, "height": 700})
            assert page.locator(".rl-page > .rl").evaluate_all(IS_WHOLE) == [True] * 3
        one, two = (
            page.locator(".jp-RenderedHTML pre").get_by_text(text).bounding_box() for text in ("a = 1", "b = 2")
        )
        assert two["y"] > one["y"] and one["width"] > 250  # one below the other
        assert not page.locator(".rl-bench textarea").is_editable()
        before = page.locator(".rl-cards").inner_text()
        page.get_by_role("button", name="Step ▶").click()
        expect(page.locator(".rl-cards")).not_to_have_text(before)
        expect(page.locator(".rl-cards .rl-fed").first).to_be_visible()
