"""The explorer in real JupyterLab, in Chromium."""

import base64
import io

import nbformat
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import jupyterlab_driver as driver
from jupyterlab_driver import colours, control, panel, settled
from resizelab._views.still.scene import palette


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    lab = driver.Lab(tmp_path_factory.mktemp("lab"), browser)
    yield lab
    lab.close()


def numbers_shown(page, name):
    page.wait_for_function(f"document.querySelector('[data-name=\"{name}\"] .rl-probe').textContent")
    return [float(line.split()[1]) for line in panel(page, name).locator(".rl-probe").inner_text().splitlines()]


def test_from_upload_to_the_value_of_one_pixel(lab, tmp_path):
    pixels = np.random.RandomState(0).randint(0, 256, (2400, 2900, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(photo := tmp_path / "<b>my photo.png", compress_level=0)
    assert photo.stat().st_size > 20e6
    lab.write("upload.ipynb", "import resizelab as rl\nview = rl.explore(backend='eager')\nview", "view.wait().case")
    page, errors = lab.open("upload.ipynb"), []
    page.on("pageerror", lambda error: errors.append(error))
    driver.run_cell(page, 0)
    settled(page, "600×512")
    control(page, "mode").select_option("bilinear")
    page.locator(".rl-explorer input[type=file]").set_input_files(photo)
    settled(page, "2400×2900")
    assert panel(page, "compiled").locator(".rl-ran").inner_text() == "native kernel"

    control(page, "mode").select_option("bicubic")
    control(page, "backend").select_option("inductor")
    page.get_by_text("Compiling with inductor").first.wait_for()
    assert panel(page, "eager").locator(".rl-chip").inner_text() == "rounding"  # it did not wait
    settled(page, "mode='bicubic', size=(225, 224); backend='inductor'")
    assert panel(page, "compiled").locator(".rl-ran").inner_text() == "generated code"
    assert panel(page, "compiled").locator(".rl-chip").inner_text() == "rounding"
    top, bottom = page.locator(".rl-explorer").bounding_box(), panel(page, "pillow").bounding_box()
    assert bottom["y"] + bottom["height"] - top["y"] < 599 and bottom["x"] > 1000  # one row, on one 720p screen

    x = torch.from_numpy(pixels).permute(2, 0, 1)[None].float().contiguous()
    eager = F.interpolate(x, size=(225, 224), mode="bicubic")
    error = (eager - F.interpolate(x.double(), size=(225, 224), mode="bicubic")).abs()
    _, _, y, column = np.unravel_index(int(error.argmax()), error.shape)
    link = panel(page, "eager").locator(".rl-max")
    assert float(link.inner_text().split()[-1]) == pytest.approx(float(error.max()), rel=0.01)
    link.click()
    page.get_by_text(f"at y {y}, x {column}").wait_for()
    assert numbers_shown(page, "eager") == pytest.approx(eager[0, :, y, column].tolist(), rel=1e-6)
    assert numbers_shown(page, "compiled") == pytest.approx(eager[0, :, y, column].tolist(), abs=0.01)
    page.get_by_text("Source coordinate").wait_for()
    # Zoomed to three pixels, every panel shows the same ones, sharp.
    for name in ("eager", "opencv"):
        colour = (
            panel(page, name)
            .locator("canvas")
            .first.evaluate("c => [...c.getContext('2d').getImageData(c.width / 2, c.width * 0.37, 1, 1).data]")
        )
        inside = 0 < y < 224 and 0 < column < 223
        assert not inside or colour[:3] == pytest.approx(eager[0, :, y, column].clamp(0, 255).tolist(), abs=2)

    page.get_by_role("button", name="Copy as Python").click()
    assert "mode='bicubic', size=(225, 224)" in page.evaluate("navigator.clipboard.readText()")
    driver.run_cell(page, 1)
    page.get_by_text("Case(float32 1×3×2400×2900, mode='bicubic'").wait_for()
    assert not errors
    driver.leave(page)


def test_a_drop_the_why_buttons_and_the_saved_picture(lab):
    source = "import resizelab as rl\ndef mine(x, **k):\n    raise ValueError('<img src=x class=injected>')\n"
    lab.write("saved.ipynb", source + "rl.explore(runners=['eager', 'pillow'], custom={'<i>mine</i>': mine})")
    page = lab.open("saved.ipynb", height=1400)
    driver.run_cell(page, 0)
    settled(page)
    assert "<img src=x" in panel(page, "<i>mine</i>").inner_text() and not page.locator(".injected, .rl i").count()
    assert not page.locator(".jp-RenderedImage img").is_visible()  # the picture hides while the widget is live

    drop = """(element, data) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "dropped.png"));
      element.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }"""
    page.locator(".rl-summary").evaluate(drop, "")
    page.get_by_text("The file is empty").wait_for()
    assert "600×512" in page.locator(".rl-call").inner_text()
    Image.effect_mandelbrot((40, 30), (-2, -1, 1, 1), 50).save(file := io.BytesIO(), "PNG")
    page.locator(".rl-summary").evaluate(drop, base64.b64encode(file.getvalue()).decode())
    driver.type_size(page, "17 × 23")
    settled(page, "30×40, both: mode='bicubic', size=(17, 23)")
    page.get_by_role("button", name="Measured weights").click()
    page.locator(".rl-answer img").first.wait_for()
    page.get_by_role("button", name="Shrink to a report").click()
    page.get_by_text("The convention of pillow, shrunk to").wait_for()

    page.wait_for_function("JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON()).includes('size=(17, 23)')")
    driver.save(page)
    driver.leave(page)
    saved = nbformat.read(lab.folder / "saved.ipynb", 4)
    assert "size=(17, 23)" in saved.cells[0].outputs[-1].data["text/plain"] and "widgets" not in saved.metadata
    saved.metadata["title"] = "altered, so not trusted"
    nbformat.write(saved, lab.folder / "untrusted.ipynb")
    for name in ("saved.ipynb", "untrusted.ipynb"):
        page = lab.open(name)
        page.locator(".jp-RenderedImage img").wait_for()
        page.wait_for_timeout(3000)
        assert page.locator(".jp-RenderedImage img").is_visible()
        assert "widget" not in page.locator(".jp-OutputArea").first.inner_text().lower()
        driver.leave(page)


def test_the_live_panels_show_small_faults_when_zoomed_out(lab):
    source = """import torch, resizelab as rl
def spoiled(where, value):
    def resize(x, **keywords):
        y = torch.nn.functional.interpolate(x, **keywords)
        y[0, 0][where] = value
        return y
    return resize
faults = {"dot": spoiled((201, 133), 100), "nan": spoiled((7, 9), torch.nan), "band": spoiled(slice(40), 0)}
rl.explore(rl.Case(torch.full((1, 1, 9, 9), 200.0), size=260), runners=["eager"], custom=faults)"""
    lab.write("faults.ipynb", source)
    page = lab.open("faults.ipynb")
    driver.run_cell(page, 0)
    settled(page)
    zero, white = tuple(palette()[128]), (254, 254, 254)
    assert colours(page, "eager") == {zero} and colours(page, "eager", 0) == {white}
    assert {(0, 0, 0), white} <= colours(page, "band", 0)
    assert any(blue > 2 * red for red, _, blue in colours(page, "dot")) and (255, 212, 0) in colours(page, "nan")
    driver.leave(page)


def test_a_click_on_the_failure_map_opens_that_case(lab):
    cases = "rl.cases(shape=[(1, 1, 5), (1, 1, 7)], mode='linear', size=[2, 9])"
    lab.write("map.ipynb", f"import resizelab as rl\nrl.failure_map(rl.sweep({cases}, runners=['pillow']))")
    page = lab.open("map.ipynb")
    driver.run_cell(page, 0)
    page.locator(".rl-map button[title*='1×1×7'][title*='size=2']").click()
    settled(page, "1×1×7, contiguous: mode='linear', size=2")
    assert panel(page, "pillow").locator(".rl-chip").inner_text() == "convention"
    driver.leave(page)
