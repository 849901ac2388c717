"""Retake the README's screenshot, in real JupyterLab at 1280×720."""

import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
import jupyterlab_driver as driver  # noqa: E402

with tempfile.TemporaryDirectory() as folder, driver.chromium() as browser:
    shutil.copy(ROOT / "notebooks/00_explorer.ipynb", folder)
    lab = driver.Lab(Path(folder), browser)
    try:
        page = lab.open("00_explorer.ipynb")
        driver.run_cell(page, 1)
        driver.settled(page)
        explorer = page.locator(".rl-explorer")
        explorer.evaluate("element => element.scrollIntoView()")
        driver.panel(page, "eager").locator("canvas").first.hover()
        page.get_by_text("at y ").wait_for()
        top, last = explorer.bounding_box(), driver.panel(page, "eager").bounding_box()
        clip = {"x": top["x"] - 4, "y": top["y"], "width": top["width"] + 8}
        page.screenshot(
            path=ROOT / "docs/images/explorer.png", clip=clip | {"height": last["y"] + last["height"] - top["y"]}
        )
    finally:
        lab.close()
