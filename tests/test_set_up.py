"""From a fresh clone and a Python that has torch and Jupyter already, to a live explorer and a rendered lesson."""

import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
from PIL import Image
from set_up import ROOT, requirements

import jupyterlab_driver as driver
from support import noise

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_a_users_opencv_is_left_alone_and_the_kit_needs_no_tools():
    for has_cv2 in (False, True):
        assert any("opencv" in name for name in requirements(PROJECT, False, has_cv2)) != has_cv2
    assert "playwright" in set(requirements(PROJECT, False, False, dev=True)) - set(requirements(PROJECT, False, False))


@pytest.mark.slow
def test_make_lab_with_the_users_own_torch_and_jupyter(tmp_path, browser, monkeypatch):
    clone, popen = tmp_path / "clone", subprocess.Popen
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "site", "__pycache__"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    theirs = f"PYTHON={sys.executable}"
    done = subprocess.run(["make", "kit", theirs], cwd=clone, capture_output=True, text=True)
    assert done.returncode == 0 and "Using your own torch" in done.stdout, done.stderr
    assert not list(clone.glob(".venv/lib/*/site-packages/torch"))

    def by_make(command, **keywords):
        options = [word for word in command if word.startswith("--")]
        return popen(["make", "-C", clone, "lab", theirs, f"ARGS={shlex.join(options)}"], **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", by_make)
        lab = driver.Lab(tmp_path, browser)
    try:
        Image.fromarray(noise(90, 120, 3).byte().numpy()).save(photo := tmp_path / "photo.png")
        page = lab.open("00_explorer.ipynb")
        driver.run_cell(page, 0)
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Upload…").click()
        chooser.value.set_files(photo)
        driver.settled(page, "90×120")
        assert driver.panel(page, "compiled").locator(".rl-ran").inner_text() == "generated code"
        driver.leave(page)
    finally:
        lab.close()

    render = [clone / ".venv/bin/resizelab", "render", "notebooks/01_what_a_resize_computes.ipynb", "-o", "site"]
    done = subprocess.run(render, cwd=clone, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "The answer" in (clone / "site/01_what_a_resize_computes.html").read_text()
