"""Exported pages, in Chromium with no network."""

import contextlib
import math

import nbformat
import pytest
import torch
from PIL import Image

import resizelab as rl
from jupyterlab_driver import colours, expect, panel
from resizelab._case.presets import PRESETS
from resizelab._cli import main
from support import QUICK, noise, one_pixel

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
        page.get_by_label("of", exact=True).select_option("gradient")
        assert page.locator(".rl-summary").inner_text().startswith("Gradients against")


def test_render_makes_a_page_of_any_notebook(browser, tmp_path):
    new = nbformat.v4
    cells = [
        new.new_markdown_cell(
            "# Mine\n$x^2$ and $$\\begin{aligned}a &= 1\\\\b &= 2\\end{aligned}$$ ![logo](https://example.invalid/a.png)"
        ),
        new.new_code_cell("import resizelab as rl\nview = rl.explore(backend='aot_eager')\nview"),
        new.new_code_cell("view._controls.mode.value = 'area'"),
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


def test_a_signal_shows_in_the_dark_theme(browser, tmp_path):
    rl.compare(rl.Case(noise(1, 1, 9), mode="linear", size=20), runners=["eager"]).to_html(path := tmp_path / "a.html")
    with offline(browser, path, color_scheme="dark") as page:
        assert min(map(sum, colours(page, "eager", 0))) > 300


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
        one, two = (
            page.locator(".jp-RenderedHTML pre").get_by_text(text).bounding_box() for text in ("a = 1", "b = 2")
        )
        assert two["y"] > one["y"] and one["width"] > 250  # one below the other
        assert not page.locator(".rl-bench textarea").is_editable()
        before = page.locator(".rl-cards").inner_text()
        page.get_by_role("button", name="Step ▶").click()
        expect(page.locator(".rl-cards")).not_to_have_text(before)
        expect(page.locator(".rl-cards .rl-fed").first).to_be_visible()
