"""What a user sees after running a cell, in real JupyterLab at 1280×720 with the file browser open."""

from pathlib import Path

import nbformat
import pytest

import jupyterlab_driver as driver
from jupyterlab_driver import expect, panel, settled

pytestmark = pytest.mark.slow

EXPLORER = Path(__file__).parents[1] / "notebooks/00_explorer.ipynb"
TWO_FUNCTIONS = '''import os
import time

import torch.nn.functional as F

import resizelab as rl


def mine(x, size, mode):
    """It is slow, and counts its calls, while there is a file to count them in."""
    if os.path.exists("calls"):
        with open("calls", "a") as file:
            file.write(".")
        time.sleep(0.4)
    return F.interpolate(x, size=size, mode=mode)


def with_aligned_corners(x, size, mode):
    return F.interpolate(x, size=size, mode=mode, align_corners=True)


rl.explore(custom={"mine": mine, "with_aligned_corners": with_aligned_corners}, backend="aot_eager")'''
# A headless browser hides its scrollbars, which on most desktops take this much of the width.
SCROLLBAR = ".jp-WindowedPanel-outer { border-right: 15px solid transparent; }"

# Each script gives what is at fault.
SMALL_TEXTS = """() => [...document.querySelectorAll(".rl-root *")]
  .filter((e) => [...e.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim()))
  .filter((e) => parseFloat(getComputedStyle(e).fontSize) < 12).map((e) => e.textContent)"""
UNLABELLED_MENUS = """() => [...document.querySelectorAll(".rl-root select")]
  .filter((menu) => ![...menu.labels].some((label) => label.textContent.replace(menu.textContent, "").trim()))
  .map((menu) => menu.value)"""
BUTTON_STYLES = """() => [...new Set([...document.querySelectorAll(".rl-root button")]
  .filter((button) => button.offsetHeight && !button.matches(".rl-max, .rl-link, .rl-enlarge")).map((button) => {
    const { fontSize, borderRadius, borderWidth, padding, backgroundColor } = getComputedStyle(button);
    return [button.offsetHeight, fontSize, borderRadius, borderWidth, padding, backgroundColor].join();
  }))]"""
ICONS = """() => [...document.querySelectorAll(".rl-root, .rl-root *")].map((e) => getComputedStyle(e, "::before"))
  .filter(({ content, display }) => content !== "none" && display !== "none").length"""
# Keeps the size and the ends of each text on a canvas, until that is cleared.
RECORD_TEXTS = """() => {
  const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.clearRect = function (...area) {
    this.canvas.texts = [];
    clearRect.apply(this, area);
  };
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y, room) {
    const half = this.measureText(text).width / 2;
    this.canvas.texts.push({ size: parseFloat(this.font), left: x - half, right: x + half, y });
    fillText.call(this, text, x, y, room);
  };
}"""


def opened(lab, name):
    page = lab.open(name)
    page.add_style_tag(content=SCROLLBAR)
    return page


def check_the_first_screen(page, runners):
    tiles = page.locator(".rl-grid canvas")
    assert tiles.count() == 2 + 2 * runners  # the input and the reference have no heatmap
    first_row = [driver.control(page, label) for label in ("image", "mode", "backend", "size")]
    for part in [*tiles.all(), *page.locator(".rl-grid .rl-chip").all(), *first_row]:
        expect(part).to_be_in_viewport(ratio=0.999)
    assert len({part.bounding_box()["y"] for part in first_row}) == 1
    assert page.locator(".rl-explorer").evaluate("view => view.scrollWidth <= view.clientWidth")


def check_the_style(page):
    assert page.evaluate(SMALL_TEXTS) == [] and page.evaluate(UNLABELLED_MENUS) == []
    assert len(page.evaluate(BUTTON_STYLES)) == 1


def check_zoomed_values(page):
    page.evaluate(RECORD_TEXTS)
    page.get_by_role("button", name="Worst pixel").click()
    for canvas in panel(page, "eager").locator("canvas").all():
        page.wait_for_function("canvas => canvas.texts?.length", arg=canvas.element_handle())
        texts = canvas.evaluate("canvas => canvas.texts")
        assert min(text["size"] for text in texts) >= 12
        for k, a in enumerate(texts):
            for b in texts[:k]:
                assert abs(a["y"] - b["y"]) >= a["size"] - 0.01 or a["left"] - b["right"] >= 6


@pytest.mark.parametrize("press", ["Shift+Enter", "Run All"])
def test_the_shipped_notebook_shows_every_result_after_one_press(lab, press):
    notebook = nbformat.read(EXPLORER, 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace("rl.explore()", "rl.explore(backend='aot_eager')")
    nbformat.write(notebook, lab.folder / "shipped.ipynb")
    page = opened(lab, "shipped.ipynb")
    expect(page.get_by_text("This is a saved picture")).to_be_in_viewport()
    if press == "Run All":
        driver.command(page, "notebook:run-all-cells")
        page.get_by_text("pillow and eager are up to").wait_for(state="attached")
    else:
        page.keyboard.press(press)
    settled(page)
    check_the_first_screen(page, 5)
    expect(page.get_by_text("saved picture").locator("visible=true")).to_have_count(0)

    parts = [".rl-panels", ".rl-questions", ".rl-table", ".rl-details"]
    panels, questions, table, folds = (page.locator(part).first.bounding_box() for part in parts)
    assert 0 <= questions["y"] - panels["y"] - panels["height"] < 10 and questions["y"] < table["y"] < folds["y"]
    expect(page.get_by_role("heading", name="Ask why")).to_be_in_viewport()
    check_zoomed_values(page)
    page.get_by_role("button", name="More").click()
    check_the_style(page)
    driver.leave(page)


def test_with_two_functions_of_the_users(lab):
    lab.write("two.ipynb", TWO_FUNCTIONS)
    page = opened(lab, "two.ipynb")
    page.locator("[data-command='notebook:run-cell-and-select-next']").first.click()
    settled(page)
    check_the_first_screen(page, 7)
    check_zoomed_values(page)

    (calls := lab.folder / "calls").touch()
    inspector = page.locator(".rl-inspector")
    inspector.get_by_role("button", name="mine").click()
    expect(inspector).to_contain_text("Measuring mine: call 2")
    inspector.get_by_role("button", name="Cancel").click()
    expect(inspector.locator("progress")).to_have_count(0)
    made = len(calls.read_text())
    page.wait_for_timeout(2000)
    assert len(calls.read_text()) <= made + 1
    calls.unlink()
    inspector.get_by_role("button", name="mine").click()
    expect(inspector).to_contain_text("The taps of mine")

    page.get_by_role("button", name="Open in workbench").click()
    page.locator(".rl-card").first.wait_for()
    check_the_style(page)
    count = page.locator(".jp-Cell").count()
    for k in range(2):  # the explorer's, and the workbench's
        page.locator(".rl-copy:visible").nth(k).click()
        page.keyboard.press("b")  # the notebook's key for a new cell
        expect(page.locator(".jp-Cell")).to_have_count(count + k + 1)

    driver.restart(page)
    expect(page.get_by_text("This view is not live")).to_be_visible()
    assert page.evaluate(ICONS) == 0
    driver.leave(page)


def test_an_explorer_further_up_leaves_the_page_alone_and_a_report_has_the_same_style(lab):
    wrong = "lambda x, size, mode: torch.nn.functional.interpolate(x, size=size, mode=mode, align_corners=True)"
    report = f"rl.verify({wrong}, mode='bilinear', dtype='float32', large=False)"
    lab.write("long.ipynb", "import torch, resizelab as rl", "rl.explore(runners=['eager'])", "\n" * 80, report)
    page = opened(lab, "long.ipynb")
    driver.command(page, "notebook:run-all-cells")
    settled(page)
    page.locator(".rl-report").wait_for(state="attached")
    expect(panel(page, "eager")).not_to_be_in_viewport()
    page.get_by_role("button", name="Open in the explorer").first.click()
    expect(page.locator(".rl-root .rl-explorer .rl-grid canvas").last).to_be_in_viewport(ratio=0.999)
    check_the_style(page)
    driver.leave(page)
