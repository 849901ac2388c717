"""In real JupyterLab: an edit is never lost, a page shows what was saved, and a dead widget says so."""

import re
import shutil
from pathlib import Path

import nbformat
import pytest

import jupyterlab_driver as driver
import resizelab as rl
from jupyterlab_driver import control, expect, settled
from resizelab._cli import main

pytestmark = pytest.mark.slow

CASE = "import resizelab as rl\ncase = rl.Case(rl.pattern('noise', (12, 17)), mode='bilinear', size=(9, 25))\n"
CENTRES, CORNERS = "scale * (dst_index + 0.5) - 0.5", "dst_index * scale"
EDITED = re.compile(re.escape(CORNERS))


def opened(lab, name, *more):
    lab.write(name, CASE + "bench = rl.workbench(case)\nbench", *more)
    return started(lab.open(name))


def started(page):
    """Run the first cell, and wait for a new workbench on torch's source."""
    page.evaluate("document.querySelector('.rl-bench')?.classList.add('old')")
    driver.run_cell(page, 0)
    expect(page.locator(".rl-bench:not(.old) .rl-change")).to_contain_text("unedited")
    expect(area(page)).to_have_value(re.compile(re.escape(CENTRES)))
    return page


def area(page):
    return page.locator(".rl-bench textarea")


def press(page, name):
    """Of several, the first."""
    page.get_by_role("button", name=name, exact=True).first.click()


def choose_mode(page, mode):
    page.locator(".rl-workbench").get_by_label("mode", exact=True).select_option(mode)
    expect(page.locator(".rl-verdict")).to_contain_text(f"mode='{mode}'")


def restore(page):
    press(page, "Restore your edit")
    expect(area(page)).to_have_value(EDITED)
    expect(page.locator(".rl-verdict")).to_contain_text("defectalignment")
    expect(page.get_by_text("Restore your edit")).to_have_count(0)


def saved(lab, page, name, text):
    """The notebook, saved once it holds this text among its outputs."""
    outputs = "JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON().cells.map((cell) => cell.outputs))"
    page.wait_for_function(f"(text) => {outputs}.includes(text)", arg=text)
    driver.save(page)
    return nbformat.read(lab.folder / name, 4)


def test_an_edit_that_never_ran_survives_a_rerun_a_restart_and_a_reopening(lab):
    page = opened(lab, "kept.ipynb")
    driver.replace_text(page, CENTRES, CORNERS)
    restore(started(page))

    driver.restart(page)
    expect(page.locator(".rl-dead")).to_be_visible()
    driver.replace_text(page, CORNERS, f"{CORNERS}  # with no kernel")
    restore(started(page))
    assert "# with no kernel" in area(page).input_value()

    driver.replace_text(page, "no kernel", "<b>more</b>")
    text = area(page).input_value()
    saved(lab, page, "kept.ipynb", "<b>more</b>")
    driver.leave(page)
    page = lab.open("kept.ipynb")
    expect(page.locator(".jp-OutputArea pre", has_text="Your edit")).to_be_visible()
    assert text in page.locator(".jp-OutputArea").inner_text()
    restore(started(page))
    assert area(page).input_value() == text

    press(page, "Copy as Python")
    page.get_by_role("button", name="Copied").wait_for()
    code = page.evaluate("navigator.clipboard.readText()")
    page.evaluate(
        "(code) => jupyterapp.shell.currentWidget.model.sharedModel.addCell({cell_type: 'code', source: code})", code
    )
    driver.run_cell(page, 1)
    expect(page.locator(".jp-Cell").nth(1).locator("textarea")).to_have_value(text)
    driver.leave(page)


def test_a_new_edit_never_replaces_one_on_offer_and_each_returns_to_its_mode(lab):
    page = opened(lab, "two.ipynb")
    choose_mode(page, "bicubic")
    driver.replace_text(page, "A = -0.75", "A = -0.5")
    driver.replace_text(started(page), CENTRES, CORNERS)
    press(started(page), "Restore your edit")
    expect(area(page)).to_have_value(EDITED)
    expect(page.locator(".rl-offer > div")).to_have_count(1)
    press(page, "Restore your edit")
    expect(area(page)).to_have_value(re.compile("A = -0.5"))
    expect(page.locator(".rl-verdict")).to_contain_text(re.compile("defect.*mode='bicubic'"))
    choose_mode(page, "bilinear")
    expect(area(page)).to_have_value(EDITED)
    started(page)
    for _ in range(2):
        press(page, "Discard it")
    assert "resizelab" not in saved(lab, page, "two.ipynb", "").cells[0].metadata
    driver.leave(page)


@pytest.mark.parametrize("is_saved", [True, False])
def test_a_reload_loses_neither_the_notebooks_text_nor_the_kernels(lab, is_saved):
    # The kernel hears no more of the editor, as when another cell is running.
    name = f"reloaded-{is_saved}.ipynb"
    page = opened(lab, name, "bench._view.answer = lambda message: None", "del bench._view.answer")
    driver.replace_text(page, CENTRES, f"{CORNERS}  # older")
    saved(lab, page, name, "# older")
    page.wait_for_function("document.querySelector('[data-end]').textContent.includes('# older')")  # the kernel has it
    if is_saved:
        driver.run_cell(page, 1)
        expect(page.locator(".jp-InputPrompt").nth(1)).to_have_text("[2]:")
    driver.replace_text(page, "older", "newer")
    if is_saved:
        driver.run_cell(page, 2)
        driver.save(page)
    else:
        page.wait_for_function("document.querySelector('[data-end]').textContent.includes('# newer')")
    page.reload()
    shown, listed = ("# newer", "# older") if is_saved else ("# older", "# newer")
    expect(area(page)).to_have_value(re.compile(shown))
    expect(page.locator(".rl-offer > div")).to_contain_text([listed])
    edits = saved(lab, page, name, shown).cells[0].metadata["resizelab"].values()
    assert sorted(edit["line"][-5:] for edit in edits) == ["newer", "older"]
    driver.leave(page)


def test_the_newest_edit_is_first_after_a_reopening_and_one_is_discarded_at_a_time(lab):
    lab.write("many.ipynb", CASE + "rl.workbench(case)")
    notebook = nbformat.read(lab.folder / "many.ipynb", 4)
    edit = dict(op=rl.workbench()._op, controls=dict(mode="bilinear"))
    days = {"a": 2, "b": 6, "c": 1, "d": 5, "e": 3, "f": 4}  # a saved notebook has its keys in order
    notebook.cells[0].metadata["resizelab"] = {
        key: edit | dict(source=f"# day {day}", time=(20_000.5 + day) * 86_400_000) for key, day in days.items()
    }
    nbformat.write(notebook, lab.folder / "many.ipynb")
    page = started(lab.open("many.ipynb"))
    rows = page.locator(".rl-offer > div:not(.rl-discarded)")
    expect(rows).to_contain_text([f"day {day}" for day in range(6, 0, -1)])
    expect(rows.first.locator("time")).to_contain_text("Oct")

    for day in 6, 5:
        page.get_by_role("button", name="Discard it").first.dblclick()
        expect(page.locator(".rl-discarded")).to_contain_text(f"day {day}")
        expect(rows).to_have_count(day - 1)
    for _ in range(2):
        page.get_by_role("button", name="Undo", exact=True).dblclick()
    expect(rows).to_contain_text([f"day {day}" for day in range(6, 0, -1)])
    assert len(saved(lab, page, "many.ipynb", "").cells[0].metadata["resizelab"]) == 6
    driver.leave(page)


COUNT_REDRAWS = """() => {
  window.redraws = 0;
  const count = (changes) => (window.redraws += changes.length);
  new MutationObserver(count).observe(document.querySelector(".rl-gutter"), { childList: true });
}"""


def test_every_kept_edit_is_listed_returns_with_its_controls_and_is_named_by_render(lab, capsys):
    lab.write("list.ipynb", CASE + "rl.workbench(case)")
    notebook = nbformat.read(lab.folder / "list.ipynb", 4)
    # As the last release kept one.
    text = rl.decomposition(rl.Case(rl.pattern("noise"), mode="bilinear", size=9)).edit(CENTRES, "0 * scale").source
    controls = dict(image="your tensor", mode="bilinear", by="size", amount="5x6", dtype="as given")
    op = rl.workbench()._op
    notebook.cells[0].metadata["resizelab"] = {f"0123 {op} reset": dict(op=op, source=text, controls=controls)}
    nbformat.write(notebook, lab.folder / "list.ipynb")
    page = started(lab.open("list.ipynb"))
    rows, size = page.locator(".rl-offer > div"), page.locator(".rl-workbench input[type=text]").first

    size.fill("7x8")
    size.press("Enter")
    expect(page.locator(".rl-verdict")).to_contain_text("size=(7, 8)")
    line = driver.replace_text(page, CENTRES, CORNERS)
    press(page, "Reset")
    page.get_by_label("Break it").select_option("Round the coordinate to float16")
    press(page, "Reset")
    driver.replace_text(page, "import torch", "import  torch")
    area(page).press("Control+End")
    page.keyboard.type("# far")
    page.wait_for_timeout(500)
    page.evaluate(COUNT_REDRAWS)
    press(page, "Reset")
    expect(page.locator(".rl-change")).to_contain_text("unedited")
    assert page.evaluate("redraws") < 20  # one for the text, and one for each answer of the kernel's

    started(page)
    expect(rows).to_contain_text(["import  torch", ".half()", f"line {line}: return {CORNERS}", "return 0 * scale"])
    rows.filter(has_text=CORNERS).get_by_text("Restore").click()
    expect(page.locator(".rl-verdict")).to_contain_text(re.compile(r"defect.*size=\(7, 8\)"))
    expect(area(page)).to_have_value(EDITED)
    rows.filter(has_text="0 * scale").get_by_text("Restore").click()
    expect(area(page)).to_have_value(text)
    expect(size).to_have_value("5x6")
    expect(rows).to_contain_text([CORNERS, "import  torch", ".half()"])

    saved(lab, page, "list.ipynb", "return 0 * scale")
    driver.leave(page)
    assert main(["render", str(lab.folder / "list.ipynb")]) == 0
    for words in capsys.readouterr().err, (lab.folder / "list.html").read_text():
        assert "keeps 3 edits of a decomposition that this page does not show" in words


def test_ctrl_enter_anywhere_runs_the_edit_and_a_reset_can_be_undone_later(lab):
    page, texts = opened(lab, "keys.ipynb"), [CENTRES, CORNERS]
    places = [
        ".rl-cards",
        ".rl-verdict .rl-call",
        ".rl-stepper button",
        ".rl-plane",
        ".rl-number",
        ".rl-workbench label",
    ]
    for place, verdict in zip([*places, ".rl-why"], ["defect", "rounding"] * 4, strict=False):
        driver.replace_text(page, *texts)
        page.locator(place).first.click(position={"x": 5, "y": 8})
        page.keyboard.press("Control+Enter")
        expect(page.locator(".rl-verdict .rl-chip")).to_have_text(verdict)
        texts.reverse()
    assert page.locator(".jp-InputPrompt").inner_text() == "[1]:"

    press(page, "Reset")
    expect(page.locator(".rl-change")).to_contain_text("unedited")
    choose_mode(page, "nearest")
    choose_mode(page, "bilinear")
    expect(area(page)).to_have_value(re.compile(re.escape(CENTRES)))
    area(page).press("Control+z")
    expect(area(page)).to_have_value(EDITED)
    press(page, "Reset")
    restore(page)
    driver.leave(page)


def test_compile_after_a_run_that_cut_in_and_a_page_of_the_saved_views(lab, capsys):
    page = opened(lab, "shared.ipynb", "rl.explore(case, runners=['eager', 'pillow'])")
    for name in ("Compile with Inductor", "Run (Ctrl+Enter)") * 2:
        press(page, name)
    driver.replace_text(page, CENTRES, CORNERS)
    press(page, "Compile with Inductor")
    compiled = page.locator(".rl-compiled tr", has_text="your edit")
    expect(compiled).to_contain_text("your editdefect (alignment)", timeout=300_000)
    driver.run_cell(page, 1)
    settled(page)
    control(page, "mode").select_option("bicubic")
    driver.type_size(page, "7x8")
    settled(page, "mode='bicubic', size=(7, 8)")
    page.get_by_label("against").select_option("eager")
    saved(lab, page, "shared.ipynb", '"against":"eager"')
    driver.leave(page)

    assert main(["render", str(lab.folder / "shared.ipynb")]) == 0 and not capsys.readouterr().err
    page = lab.browser.new_page()
    page.goto((lab.folder / "shared.html").as_uri())
    expect(area(page)).to_have_value(EDITED)
    expect(page.locator(".rl-verdict")).to_contain_text("defectalignment")
    expect(page.locator(".rl-compiled")).to_contain_text("your editdefect (alignment)")
    expect(page.locator(".rl-viewer .rl-call")).to_contain_text("mode='bicubic', size=(7, 8)")
    expect(page.locator(".rl-summary")).to_contain_text("Against eager")
    page.close()


def test_a_page_says_when_it_cannot_show_the_saved_view(lab, capsys):
    shutil.copy(Path(__file__).parents[2] / "docs/images/01.png", image := lab.folder / "soon gone.png")
    figure = "import torch\nfrom resizelab import teach\n"
    figure += "teach.live(lambda n=1: teach.tensors({'x': torch.ones(n)}), n=[1, 2])"
    lab.write("lost.ipynb", "import resizelab as rl\nrl.explore(runners=['eager'])", figure)
    page = lab.open("lost.ipynb")
    driver.run_cell(page, 0)
    settled(page)
    page.locator(".rl-explorer input[type=file]").first.set_input_files(image)
    settled(page, "200×440")
    driver.run_cell(page, 1)
    page.locator(".noUi-handle").press("ArrowRight")
    saved(lab, page, "lost.ipynb", "n = 2")
    driver.leave(page)
    image.unlink()
    assert main(["render", str(lab.folder / "lost.ipynb")]) == 0
    for words in capsys.readouterr().err, (lab.folder / "lost.html").read_text():
        assert words.count("This is not the view that was saved") == 1 and "soon gone.png" in words
    page = lab.browser.new_page()
    page.goto((lab.folder / "lost.html").as_uri())
    expect(page.get_by_alt_text("n = 2")).to_be_visible()  # the figure is as it was saved
    page.close()


def reason(page):
    """The line that stands above a dead widget, as it is read."""
    line = page.locator(".rl-dead")
    expect(line).to_be_visible()
    return line.inner_text() + line.evaluate("(line) => getComputedStyle(line, '::after').content")


def test_a_dead_widget_says_why(lab):
    lab.write("dead.ipynb", "import resizelab as rl\nrl.explore(runners=['eager'])")
    page = lab.open("dead.ipynb")
    driver.run_cell(page, 0)
    settled(page)
    notebook = saved(lab, page, "dead.ipynb", "Against the float64")
    page.wait_for_timeout(3500)  # the line comes late
    assert not page.locator(".rl-dead").is_visible()
    for extension in ("anywidget", "@jupyter-widgets/jupyterlab-manager"):
        page.route(f"**/lab/extensions/{extension}/**", lambda route: route.abort())
        page.reload()
        assert "A widget extension is missing" in reason(page) and "trust" not in reason(page)
        expect(page.locator(".jp-RenderedImage img")).to_be_visible()
    page.unroute_all()
    driver.leave(page)

    notebook.metadata["title"] = "altered, so not trusted"
    nbformat.write(notebook, lab.folder / "untrusted.ipynb")
    for name, cause in ("dead.ipynb", "Its kernel has ended"), ("untrusted.ipynb", "it does not trust"):
        page = lab.open(name)
        assert "It is a saved picture" in reason(page)
        assert cause in reason(page) and "Run the cell again" in reason(page) and "extension" not in reason(page)
        expect(page.locator(".jp-RenderedImage img")).to_be_visible()
        driver.leave(page)


def test_a_shipped_notebook_run_in_part_comes_back_live(lab, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(lab.folder / ".home/JUPYTER_DATA_DIR"))
    assert main(["lab", str(lab.folder), "--copy-only"]) == 0
    page = lab.open("00_explorer.ipynb")
    driver.run_cell(page, 0)
    expect(page.locator(".rl-summary")).to_contain_text("Against")
    driver.save(page)
    page.reload()
    control(page, "mode").select_option("nearest")
    expect(page.locator(".rl-call")).to_contain_text("mode='nearest'")
    driver.leave(page)
