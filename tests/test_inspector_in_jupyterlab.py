"""The live panels' inspector and a live match, in real JupyterLab, in Chromium."""

import pytest

import jupyterlab_driver as driver
from jupyterlab_driver import expect, panel, settled

pytestmark = pytest.mark.slow

SEAM = """import torch, resizelab as rl
def seam(x, **keywords):
    y = torch.nn.functional.interpolate(x, **keywords)
    y[..., 6] = y[..., 3]
    return y
case = rl.Case(rl.pattern("noise", (8, 8)), mode="bilinear", size=(8, 16))
rl.explore(case, runners=["eager"], custom={"seam": seam})"""
FAR = """case = rl.Case(rl.pattern("noise", (40, 40)), mode="nearest", size=40)
rl.explore(case, runners=[], custom={"flipped": lambda x, **keywords: x.flip(-1)})"""


def columns_with(canvas, colour):
    """The pixels of an input 8 wide in which a colour is drawn."""
    script = """(canvas, colour) => {
      const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height), found = [];
      for (let i = 0; i < data.length / 4; i++) {
        if (colour.every((level, c) => Math.abs(data[4 * i + c] - level) < 50)) found.push((8 * (i % width)) / width);
      }
      return found;
    }"""
    return set(map(int, canvas.evaluate(script, colour)))


def test_measured_taps_are_listed_and_drawn_on_the_input(lab):
    lab.write("taps.ipynb", SEAM, FAR)
    page = lab.open("taps.ipynb", height=1100)
    driver.run_cell(page, 0)
    settled(page)
    panel(page, "seam").locator(".rl-max").click()
    page.locator(".rl-inspector").get_by_role("button", name="seam").click()
    rows = page.locator(".rl-measured tbody tr")
    expect(rows).to_have_count(3)
    assert [row.split()[3:] for row in rows.all_inner_texts()] == [
        ["1]", "0.75", "0"],
        ["3]", "0", "0.75"],
        ["2]", "0.25", "0.25"],
    ]
    page.get_by_role("button", name="Fit").click()
    source = page.get_by_label("the input", exact=True)
    assert (columns_with(source, (213, 94, 0)), columns_with(source, (0, 114, 178))) == ({1, 2}, {2, 3})
    page.locator(".rl-panels").press("ArrowRight")  # the taps follow the inspected pixel
    expect(rows).to_have_count(2)

    source.click(position={"x": 2, "y": 2})
    expect(page.locator(".rl-inspector")).to_contain_text("Input pixel y 0, x 0")

    driver.command(page, "notebook:clear-all-cell-outputs")
    driver.run_cell(page, 1)
    settled(page, "mode='nearest'")
    page.get_by_role("button", name="Worst pixel").click()
    page.locator(".rl-inspector").get_by_role("button", name="flipped").click()
    expect(rows).to_have_count(2)
    measured, defined = (int(row.split()[3].strip("]")) for row in rows.all_inner_texts())
    assert abs(measured - defined) > 6  # more than the input's tile shows at this zoom
    assert columns_with(source, (213, 94, 0)) and columns_with(source, (0, 114, 178))
    driver.leave(page)


def test_a_live_match_zooms_and_shows_values(lab):
    source = """import torch, resizelab as rl
x = rl.pattern("noise", (40, 50), 3)
rl.identify(x, torch.nn.functional.interpolate(x, size=(60, 70), mode="bilinear") / 255)"""
    lab.write("match.ipynb", source)
    page = lab.open("match.ipynb", height=1100)
    driver.run_cell(page, 0)
    page.get_by_role("button", name="Worst pixel").click()
    expect(page.locator(".rl-zoomed")).to_have_count(1)
    expect(page.locator(".rl-inspector tbody tr")).to_have_count(2)
    match, theirs = (
        list(map(float, row.split()[2:])) for row in page.locator(".rl-inspector tbody tr").all_inner_texts()
    )
    assert len(theirs) == 3 and theirs != match and theirs == pytest.approx(match, abs=1e-4)
    expect(page.locator(".jp-OutputArea pre").get_by_text("def resize(x").first).to_be_visible()
    driver.leave(page)
