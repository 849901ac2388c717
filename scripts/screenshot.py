"""Retake the README's screenshots (all, or those named), in real JupyterLab, 1280 pixels wide."""

import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
import jupyterlab_driver as driver  # noqa: E402

IDENTIFY = """import cv2
photo = rl.pattern("photo")[0].permute(1, 2, 0).byte().numpy()
rl.identify(photo, cv2.resize(photo[..., ::-1], (224, 224)) / 255)"""
NO_CELL_MARKS = ".jp-Collapser { visibility: hidden; } .jp-Cell { outline: 0 !important; border: 0 !important; }"


def started(lab: driver.Lab, cell: str) -> Any:
    lab.write("picture.ipynb", f"import resizelab as rl\n{cell}", "\n" * 20)  # room to scroll
    page = lab.open("picture.ipynb")
    driver.run_cell(page, 0)
    page.add_style_tag(content=NO_CELL_MARKS)
    return page


def take(page: Any, name: str, first: Any, last: Any) -> None:
    """From the top of one element to the bottom of another."""
    top, bottom = first.bounding_box(), last.bounding_box()
    clip = dict(x=top["x"] - 4, y=top["y"], width=top["width"] + 8, height=bottom["y"] + bottom["height"] - top["y"])
    page.screenshot(path=ROOT / f"docs/images/{name}.png", clip=clip)
    driver.leave(page)


def explorer(lab: driver.Lab) -> None:
    page = started(lab, "rl.explore()")
    driver.settled(page)
    (view := page.locator(".rl-explorer")).evaluate("element => element.scrollIntoView()")
    take(page, "explorer", view, page.locator(".rl-questions").first)


def workbench(lab: driver.Lab) -> None:
    page = started(lab, "rl.workbench()")
    page.locator(".rl-budget b").first.wait_for()
    page.locator(".rl-card").first.wait_for()
    (view := page.locator(".rl-workbench")).evaluate("element => element.scrollIntoView()")
    take(page, "workbench", view, page.locator(".rl-main"))


def identify(lab: driver.Lab) -> None:
    page = started(lab, IDENTIFY)
    page.set_viewport_size({"width": 1280, "height": 1300})
    page.locator(".rl-max:enabled").wait_for()
    (view := page.locator(".jp-OutputArea-output").first).evaluate("element => element.scrollIntoView()")
    take(page, "identify", view, page.locator(".rl-grid"))


with tempfile.TemporaryDirectory() as folder, driver.chromium() as browser:
    lab = driver.Lab(Path(folder), browser)
    try:
        for picture in explorer, workbench, identify:
            if picture.__name__ in sys.argv or len(sys.argv) == 1:
                picture(lab)
    finally:
        lab.close()
