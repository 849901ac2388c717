"""Exported pages, in Chromium with no network."""

import contextlib
import math

import nbformat
import pytest
import torch

import resizelab as rl
from jupyterlab_driver import colours, panel
from resizelab._case.presets import PRESETS
from resizelab._cli import main
from support import QUICK, noise, one_pixel


@contextlib.contextmanager
def offline(browser, path):
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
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
