"""The explorer and the workbench in real JupyterLab, in Chromium."""

import base64
import io
import re

import nbformat
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import jupyterlab_driver as driver
import resizelab as rl
from jupyterlab_driver import colours, control, expect, panel, settled
from support import wait_until


def numbers_shown(page, name):
    page.wait_for_function(f"document.querySelector('[data-name=\"{name}\"] .rl-probe').textContent")
    return [float(line.split()[1]) for line in panel(page, name).locator(".rl-probe > div").all_inner_texts()]


@pytest.mark.slow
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
    page.locator(".rl-explorer input[type=file]").first.set_input_files(photo)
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
    page.get_by_text(f"at y {y}, x {column}").first.wait_for()
    assert numbers_shown(page, "eager") == pytest.approx(eager[0, :, y, column].tolist(), rel=1e-6)
    assert numbers_shown(page, "compiled") == pytest.approx(eager[0, :, y, column].tolist(), abs=0.01)
    page.get_by_text("Source coordinate").wait_for()
    # Zoomed to three pixels, every panel shows the same ones, sharp.
    assert 0 < y < 224 and 0 < column < 223  # so the pixel is in the middle
    middle = "c => [...c.getContext('2d').getImageData(...Array(4).fill(c.width / 3)).data]"
    for name in ("eager", "opencv"):
        drawn = np.reshape(panel(page, name).locator("canvas").first.evaluate(middle), (-1, 4))
        is_its_colour = abs(drawn[:, :3] - eager[0, :, y, column].clamp(0, 255).numpy()).max(axis=1) <= 2
        assert is_its_colour.mean() > 0.02, name  # its label and outline cover most of it

    page.get_by_role("button", name="Copy as Python").click()
    assert "mode='bicubic', size=(225, 224)" in page.evaluate("navigator.clipboard.readText()")
    driver.run_cell(page, 1)
    page.get_by_text("Case(float32 1×3×2400×2900, mode='bicubic'").wait_for()
    assert not errors
    driver.leave(page)


@pytest.mark.slow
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
    settled(page, "30×40, contiguous: mode='bicubic', size=(17, 23)")
    page.get_by_role("button", name="Measured weights").click()
    page.locator(".rl-answer img").first.wait_for()
    page.get_by_role("button", name="Shrink to a report").click()
    page.get_by_text("<i>mine</i>: error, shrunk to").wait_for()
    page.get_by_role("button", name="Copy the report").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("## `interpolate`")

    page.wait_for_function("JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON()).includes('size=(17, 23)')")
    driver.save(page)
    driver.leave(page)
    saved = nbformat.read(lab.folder / "saved.ipynb", 4)
    assert "size=(17, 23)" in saved.cells[0].outputs[-2].data["text/plain"] and "widgets" not in saved.metadata
    saved.metadata["title"] = "altered, so not trusted"
    nbformat.write(saved, lab.folder / "untrusted.ipynb")
    for name in ("saved.ipynb", "untrusted.ipynb"):
        page = lab.open(name)
        page.locator(".jp-RenderedImage img").wait_for()
        page.wait_for_timeout(3000)
        assert page.locator(".jp-RenderedImage img").is_visible()
        assert "model not found" not in page.locator(".jp-OutputArea").first.inner_text()
        driver.leave(page)


@pytest.mark.slow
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
    white, grey = (255, 255, 255), (199, 199, 199)
    assert colours(page, "eager") == {white} and colours(page, "eager", 0) == {grey}
    assert {(0, 0, 0), grey} <= colours(page, "band", 0)
    assert any(blue > 2 * red for red, _, blue in colours(page, "dot")) and (255, 212, 0) in colours(page, "nan")
    driver.leave(page)


@pytest.mark.slow
def test_a_click_on_a_tall_failure_map_brings_that_case_into_view(lab):
    cases = "rl.cases(shape=[(1, 1, n) for n in range(2, 34)], mode='linear', size=range(2, 34))"
    lab.write("map.ipynb", f"import resizelab as rl\nrl.failure_map(rl.sweep({cases}, runners=['eager']))")
    page = lab.open("map.ipynb")
    driver.run_cell(page, 0)
    cell = page.locator(".rl-map button[title*='1×1×7,'][title*='size=32)']")
    cell.click()
    settled(page, "1×1×7, contiguous: mode='linear', size=32")
    expect(panel(page, "eager").locator("canvas").first).to_be_in_viewport()
    assert page.locator(".rl-map [aria-pressed]").get_attribute("title") == cell.get_attribute("title")
    driver.leave(page)


@pytest.mark.slow
def test_the_saved_picture_follows_the_controls_after_a_reload(lab):
    lab.write("reload.ipynb", "import resizelab as rl\nrl.explore(runners=['eager'])")
    page = lab.open("reload.ipynb")
    driver.run_cell(page, 0)
    settled(page)
    driver.save(page)
    page.reload()
    settled(page)
    control(page, "mode").select_option("area")
    page.wait_for_function("JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON()).includes(`mode='area'`)")
    driver.save(page)
    assert not page.locator(".jp-RenderedImage img").is_visible()
    driver.leave(page)
    assert "mode='area'" in nbformat.read(lab.folder / "reload.ipynb", 4).cells[0].outputs[-2].data["text/plain"]


# Outputs as another front end shows them: in wrappers with no class of JupyterLab's, and the picture from a blob.
AS_ELSEWHERE = """async () => {
  const image = document.querySelector(".jp-RenderedImage img");
  image.src = URL.createObjectURL(new Blob([Uint8Array.from(atob(image.src.split(",")[1]), (c) => c.charCodeAt(0))]));
  for (const output of document.querySelectorAll(".jp-OutputArea-child")) output.className = "";
  await image.decode();
}"""


@pytest.mark.slow
def test_the_first_screen_a_save_from_a_field_and_a_kernel_that_ends(lab):
    source = "import torch, resizelab as rl\nmine = torch.nn.functional.interpolate\n"
    lab.write("first.ipynb", source + "rl.explore(custom={'mine': mine}, backend='eager')")
    page = lab.open("first.ipynb")
    driver.run_cell(page, 0)
    settled(page)
    page.locator(".rl-explorer").evaluate("view => view.scrollIntoView()")
    expect(panel(page, "mine").locator(".rl-max")).to_be_in_viewport(ratio=1)
    assert page.locator(".rl-panel").nth(1).get_attribute("data-name") == "mine"
    assert page.locator(".rl-key .rl-blank").evaluate_all("keys => keys.every((k) => k.scrollHeight <= k.clientHeight)")
    meanings = {"reference": "float64", "eager": "native kernel", "compiled": "torch.compile", "decomposed": "simpler"}
    for name, words in meanings.items():
        assert words in panel(page, name).locator(".rl-name").get_attribute("title")

    driver.type_size(page, "31x17")
    page.keyboard.press("Control+s")
    wait_until(lambda: "size=(31, 17)" in (lab.folder / "first.ipynb").read_text())  # the picture comes last
    assert '"amount": "31x17"' in (lab.folder / "first.ipynb").read_text()
    assert not page.locator(".jp-Dialog").count()

    page.evaluate(AS_ELSEWHERE)
    expect(page.locator(".jp-RenderedImage img")).to_be_hidden()
    expect(page.get_by_text("This view is not live")).to_be_hidden()
    page.evaluate("() => window.jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    control(page, "mode").select_option("area")
    expect(page.get_by_text("This view is not live")).to_be_visible()
    page.context.close()


@pytest.mark.slow
def test_keys_stay_in_the_widget_and_a_panel_can_be_enlarged_and_wiped(lab):
    lab.write("keys.ipynb", "import resizelab as rl\nrl.explore(runners=['eager', 'decomposed', 'pillow'])", "1")
    page = lab.open("keys.ipynb")
    driver.run_cell(page, 0)
    settled(page)
    for menu in (page.get_by_label("channel"), control(page, "backend")):
        menu.focus()
        for key in ("r", "d", "d", "ArrowUp"):
            page.keyboard.press(key)
    cells = page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells.map((cell) => cell.cell_type)")
    assert cells == ["code", "code"]
    settled(page)

    page.locator(".rl-panels").focus()
    for key in ("ArrowRight", "ArrowRight", "ArrowDown"):  # the first pins the centre
        page.keyboard.press(key)
    page.get_by_text("at y 113, x 113").first.wait_for()
    page.get_by_text("Source coordinate").wait_for()

    def stage():
        return page.locator(".rl-stage canvas").evaluate("canvas => canvas.toDataURL()")

    page.get_by_label("Enlarge eager: result").click()
    assert page.locator(".rl-stage canvas").bounding_box()["width"] > 800
    page.get_by_label("beside").select_option("pillow: error")
    page.wait_for_timeout(1000)
    views = [stage()]
    for key in ("f", "f", "+", "Shift+ArrowLeft"):
        page.locator(".rl-panels").press(key)
        views.append(stage())
    assert len(set(views)) == len(views)
    page.keyboard.press("Escape")

    control(page, "image").select_option("ramp")
    settled(page, "1×1×500×400")
    page.get_by_role("button", name="Worst pixel").click()
    control(page, "image").select_option("photo")
    settled(page, "1×3×600×512")
    assert page.get_by_label("channel").input_value() == "all"
    page.get_by_role("button", name="Open in workbench").click()
    expect(page.locator(".rl-bench textarea")).to_have_value(re.compile("upsample_bicubic2d"))
    expect(page.locator(".rl-bench .rl-editor")).to_be_in_viewport()
    driver.leave(page)


@pytest.mark.slow
def test_the_widgets_finish_where_a_thread_cannot_send(lab):
    """As in Colab."""
    muted = """import threading, ipywidgets, resizelab as rl
send = ipywidgets.Widget._send
def from_the_main_thread_only(*args, **keywords):
    if threading.current_thread() is threading.main_thread() or "subshell" in threading.current_thread().name.lower():
        send(*args, **keywords)
ipywidgets.Widget._send = from_the_main_thread_only
rl.explore(runners=['eager', 'pillow'])"""
    lab.write("colab.ipynb", muted, "rl.workbench()")
    page = lab.open("colab.ipynb")
    driver.run_cell(page, 0)
    settled(page)
    control(page, "mode").select_option("bilinear")
    settled(page, "mode='bilinear'")
    assert panel(page, "pillow").locator(".rl-causes").inner_text() == "antialias, border"
    driver.run_cell(page, 1)
    page.locator(".rl-budget b").first.wait_for()
    driver.leave(page)


@pytest.mark.slow
def test_an_edit_in_the_workbench_changes_the_verdict_and_shows_its_values(lab):
    case = "rl.Case(rl.pattern('noise', (40, 456)), mode='bilinear', size=(30, 270))"
    lab.write("bench.ipynb", f"import resizelab as rl\nbench = rl.workbench({case})\nbench")
    page, errors = lab.open("bench.ipynb"), []
    page.on("pageerror", lambda error: errors.append(error))
    driver.run_cell(page, 0)
    verdict, area = page.locator(".rl-verdict"), page.locator(".rl-bench textarea")
    expect(page.locator(".rl-budget")).to_contain_text("scale * (dst_index + 0.5) - 0.5")
    expect(verdict.locator(".rl-chip")).to_have_text("rounding")
    assert page.locator(".rl-workbench").bounding_box()["height"] < 599  # one 720p screen

    def replace(old, new):
        line = driver.replace_text(page, old, new)
        page.keyboard.press("Control+Enter")
        return line

    line = replace("scale * (dst_index + 0.5) - 0.5", "dst_index * scale")
    expect(verdict).to_contain_text("defectalignment")
    expect(page.locator(".rl-change")).to_contain_text(f"First change from torch's: line {line}")
    pixel = re.search(r"pixel \[.*\]", page.locator(".rl-pixel").inner_text())[0]
    expect(page.locator(".rl-budget")).to_contain_text(f"The error at {pixel} only")
    page.get_by_label("time").select_option("2 of 2")  # the columns
    column = int(re.search(r"(\d+)\]", page.locator(".rl-pixel").inner_text())[1])
    fed = page.locator(".rl-card .rl-feeds").first
    expect(fed).to_contain_text(f"[{column}]")
    assert float(fed.locator("b").inner_text()) == pytest.approx(column * 456 / 270, rel=1e-6)
    page.locator(".rl-gutter").press("ArrowDown")
    expect(page.locator(".rl-card").first).to_contain_text("clamp")

    replace("dst_index * scale", "dst_index * * scale")
    expect(page.locator(".rl-gutter .rl-error")).to_have_attribute("data-line", str(line))
    assert "dst_index * * scale" in area.input_value() and "SyntaxError" in page.locator(".rl-failure").inner_text()
    page.get_by_role("button", name="Reset").click()
    expect(verdict.locator(".rl-chip")).to_have_text("rounding")
    assert not errors
    driver.leave(page)


# In one call, as each report that arrives draws the gutter anew.
LINE_IS_WHOLE = """() => {
  const [a, b] = [".rl-gutter .rl-chosen", ".rl-editor"].map((s) => document.querySelector(s).getBoundingClientRect());
  return b.left - 1 <= a.left && a.right <= b.right + 1 && b.top - 1 <= a.top && a.bottom <= b.bottom + 1;
}"""


@pytest.mark.slow
def test_the_workbench_at_720p_and_while_another_cell_runs(lab):
    # A kernel may answer widgets on a thread of their own while a cell runs. The lock stands for one that does not.
    busy = "import os, time\nwith bench._view.lock:\n    print('held', flush=True)\n"
    busy += "    while not os.path.exists('go'):\n        time.sleep(0.1)"
    lab.write("small.ipynb", "import resizelab as rl\nbench = rl.workbench()\nbench", busy)
    page = lab.open("small.ipynb")
    driver.run_cell(page, 0)
    page.locator(".rl-budget b").first.wait_for()
    line, cards = page.locator(".rl-gutter .rl-chosen"), page.locator(".rl-cards")
    step, run = (page.get_by_role("button", name=name) for name in ("Step ▶", "Run (Ctrl+Enter)"))
    for part in (line, step, run):
        expect(part).to_be_in_viewport(ratio=0.99)
    count = int(page.locator(".rl-stepper .rl-note").inner_text().split("/")[1])
    for key in ["ArrowUp"] * count + ["ArrowDown"] * (count - 1):
        page.locator(".rl-gutter").press(key)
        assert page.evaluate(LINE_IS_WHOLE)
        assert line.locator("div").evaluate("text => text.scrollWidth <= text.clientWidth")
    # The caret is on the line that it seems to be on only if the text area wraps as the lines under it do.
    text_height = page.locator(".rl-bench textarea").evaluate("area => area.scrollHeight")
    assert text_height == page.locator(".rl-gutter").bounding_box()["height"]

    expect(cards).to_have_attribute("aria-busy", "false")
    before = cards.inner_text()
    driver.run_cell(page, 1)
    page.locator(".jp-OutputArea", has_text="held").wait_for()
    page.get_by_role("button", name="◀ Back").click()
    expect(page.get_by_text("Waiting for the kernel")).to_have_css("visibility", "visible")
    expect(cards).to_have_css("opacity", "0.15")
    (lab.folder / "go").touch()
    expect(page.get_by_text("Waiting for the kernel")).to_have_css("visibility", "hidden")
    expect(cards).to_have_css("opacity", "1")
    assert cards.inner_text() != before
    driver.leave(page)


@pytest.mark.slow
def test_their_output_leads_to_its_code_and_a_refusal_is_beside_the_button(lab):
    x = rl.pattern("noise", (40, 50))
    np.save(lab.folder / "dump.npy", F.interpolate(x, (17, 23), mode="bilinear", antialias=True)[0].numpy() / 255)
    (lab.folder / "bad.npy").write_text("no array")
    case = "rl.Case(rl.pattern('noise', (40, 50)), mode='bilinear', size=30)"
    lab.write("theirs.ipynb", f"import resizelab as rl\nrl.explore({case}, backend='eager')")
    page = lab.open("theirs.ipynb")
    driver.run_cell(page, 0)
    settled(page)
    theirs = page.get_by_role("button", name="Their output…")
    expect(theirs).to_be_hidden()
    page.get_by_role("button", name="More").click()
    expect(theirs).to_be_in_viewport()
    assert theirs.evaluate("button => button.scrollWidth <= button.clientWidth")
    for k, label in enumerate(["Upload…", "Their output…"]):
        page.get_by_role("button", name="Worst pixel").click()
        page.get_by_text("Source coordinate").evaluate("words => words.scrollIntoView()")
        page.locator(".rl-explorer input[type=file]").nth(k).set_input_files(lab.folder / "bad.npy")
        message, button = page.locator(".rl-form [role=alert]").nth(k), page.get_by_role("button", name=label)
        expect(message).to_contain_text("'bad.npy' cannot be read")
        expect(message).to_be_in_viewport()
        assert abs(message.bounding_box()["y"] - button.bounding_box()["y"]) < 40

    page.locator(".rl-explorer input[type=file]").nth(1).set_input_files(lab.folder / "dump.npy")
    page.get_by_role("button", name="Copy the code").click()
    page.get_by_role("button", name="Copied").wait_for()
    exec(page.evaluate("navigator.clipboard.readText()"), scope := {})
    assert scope["resize"](x)[0].numpy() == pytest.approx(np.load(lab.folder / "dump.npy"), abs=1e-5)
    settled(page, "size=(17, 23)")
    assert panel(page, "their output").bounding_box()["y"] == panel(page, "reference").bounding_box()["y"]
    page.get_by_role("button", name="Remove dump.npy").click()
    expect(page.locator('[data-name="their output"], .rl-answer pre')).to_have_count(0)
    driver.leave(page)
