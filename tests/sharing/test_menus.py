"""`resizelab render --menus`, in Chromium with no network."""

import itertools
import re

import nbformat
import pytest
import torch
from nbformat import v4
from PIL import Image
from test_pages import inspected, offline

import resizelab as rl
from jupyterlab_driver import colours, panel
from resizelab._case.case import modes_for
from resizelab._case.patterns import PATTERNS
from resizelab._cli import main
from resizelab._instruments.sharing import menus, render
from resizelab._instruments.sharing import page as pages
from resizelab._views.live import controls
from support import noise

pytestmark = pytest.mark.slow

BACKENDS = ["aot_eager", "eager"]
MINE = "</script><b>mine"
# The function is wrong in one mode only, so a panel that is borrowed from another choice shows.
NOTEBOOK = f"""import torch, resizelab as rl
from resizelab._views.live import controls
controls.registered_backends = lambda: {BACKENDS}  # Inductor would only add time

def mine(x, **keywords):
    y = torch.nn.functional.interpolate(x, **keywords)
    y[0, 0, 4, 3] += 50 * (keywords["mode"] == "area")
    return y

view = rl.explore(runners=["eager", "compiled"], backend="aot_eager", custom={{{MINE!r}: mine}})
view._controls.take(dict(mode="bilinear", amount="9x7", align_corners=True, shape="20x16"))
view._controls.path = PATH
view"""


def held(page):
    return tuple(page.get_by_label(name, exact=True).input_value() for name in menus.MENUS)


def offered(page, name):
    enabled = "(menu) => [...menu.options].filter((option) => !option.disabled).map((option) => option.text)"
    return page.get_by_label(name, exact=True).evaluate(enabled)


def choose(page, **values):
    for name, value in values.items():
        page.get_by_label(name, exact=True).select_option(value)


def test_each_choice_shows_what_compare_gives_for_it(browser, tmp_path):
    (tmp_path / "SECRET").mkdir()
    Image.fromarray(noise(20, 16, 3).byte().numpy()).save(photo := tmp_path / "SECRET/<i>.png")
    cell = v4.new_code_cell(NOTEBOOK.replace("PATH", "'SEC' 'RET/<i>.png'"))
    nbformat.write(v4.new_notebook(cells=[cell]), tmp_path / "a.ipynb")
    assert main(["render", str(tmp_path / "a.ipynb"), "--menus"]) == 0
    assert "SECRET" not in (tmp_path / "a.html").read_text()
    exec(NOTEBOOK[NOTEBOOK.index("def mine") : NOTEBOOK.index("view =")], scope := {"torch": torch})

    def check(x, image, mode, backend):
        assert held(page) == (image, mode, backend)
        corners = mode in ("bilinear", "bicubic") or None
        case = rl.Case(x, mode=mode, size=(9, 7), align_corners=corners, antialias=mode == "lanczos")
        result = rl.compare(case, runners=["eager", "compiled"], backend=backend, custom={MINE: scope["mine"]})
        call = page.locator(".rl-call").text_content()
        assert f"mode={mode!r}" in call and f"backend={backend!r}" in call
        assert panel(page, MINE).get_attribute("data-state") == result.finding(MINE).verdict
        panel(page, "reference").locator("canvas").first.click()
        y, column = map(int, re.findall(r"\d+", page.locator(".rl-inspector b").inner_text()))
        for name in result:
            assert inspected(page, name) == result[name].output[0, :, y, column].tolist()

    with offline(browser, tmp_path / "a.html") as page:
        assert offered(page, "image") == [*PATTERNS, "file: <i>.png"]
        choose(page, mode="area")
        assert offered(page, "image") == ["file: <i>.png"]
        for mode, backend in itertools.product(modes_for(2), BACKENDS):
            choose(page, mode=mode, backend=backend)
            check(rl.load_image(photo).float(), "file: <i>.png", mode, backend)
        choose(page, mode="bilinear", backend="aot_eager")
        for name in PATTERNS:
            choose(page, image=name)
            check(rl.pattern(name, None if name == "photo" else (20, 16)), name, "bilinear", "aot_eager")
            assert offered(page, "mode") == ["bilinear"] and offered(page, "backend") == ["aot_eager"]


@pytest.fixture
def one_backend(monkeypatch):
    monkeypatch.setattr(controls, "registered_backends", lambda: ["eager"])


def write(forms, path):
    output = v4.new_output("display_data", {pages.PAGE_TYPE: forms})
    path.write_text(render.to_page(v4.new_notebook(cells=[v4.new_code_cell(outputs=[output])]), path))
    return path


def test_noise_fits_in_10_mb_and_an_overview_keeps_one_bad_pixel(browser, tmp_path, one_backend):
    def mine(x, **keywords):
        y = torch.nn.functional.interpolate(x, **keywords)
        y[0, 1, 401, 133] += 100 * (keywords["mode"] == "area")
        return y

    case = rl.Case(noise(1, 3, 600, 500), mode="bilinear", size=(450, 430))
    view = rl.explore(case, runners=["eager", "opencv"], backend="eager", custom={"mine": mine})
    view.wait()
    path = write(menus.with_menus(view), tmp_path / "a.html")
    assert path.stat().st_size < 10e6
    with offline(browser, path) as page:
        choose(page, mode="area")
        assert "Elsewhere it shows an overview" in page.inner_text("body")
        assert (103, 0, 31) in colours(page, "mine")
        panel(page, "mine").locator(".rl-max").click()
        assert inspected(page, "mine") == mine(case.input, mode="area", size=(450, 430))[0, :, 401, 133].tolist()
        choose(page, mode="nearest")
        assert (103, 0, 31) not in colours(page, "mine")


def test_a_pattern_with_other_axes_brings_its_own_modes(browser, tmp_path, one_backend):
    view = rl.explore(rl.Case(noise(1, 2, 9), mode="linear", size=5, requires_grad=True), runners=[], backend="eager")
    view.wait()
    with offline(browser, write(menus.with_menus(view), tmp_path / "a.html")) as page:
        assert offered(page, "mode") == list(modes_for(1))
        choose(page, image="edge")
        assert held(page) == ("edge", "bilinear", "eager") and offered(page, "mode") == ["bilinear"]
        assert "mode='bilinear'" in page.locator(".rl-call").text_content()
        choose(page, image="your tensor")
        assert held(page) == ("your tensor", "linear", "eager")


def test_the_largest_view_gives_way_until_the_page_fits():
    def forms(*sizes):
        return [{"script": "", "style": "", "data": "x" * size} for size in sizes]

    viewers = [forms(9000, 5000, 1000), forms(6000, 2000), forms(3000)]
    for room, sizes in (20_000, [9000, 6000, 3000]), (15_500, [5000, 6000, 3000]), (10, [1000, 2000, 3000]):
        assert [len(form["data"]) for form in render._finest_that_fit(viewers, room)] == sizes
