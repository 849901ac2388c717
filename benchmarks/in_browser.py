"""The explorer in Chromium: the wait for its first compiled panel, for a repaint, and its memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from measuring import peak_memory, row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import jupyterlab_driver as driver
from lab_command import LabCommand

_SET_UP = """import resizelab as rl, ipywidgets as w
x = rl.pattern("photo", (500, 400))
case = rl.Case(x, mode="bicubic", size=(225, 224))
"""
_EMPTY = """import ipywidgets as w
field, echo = w.Text(continuous_update=False), w.HTML()
field.observe(lambda change: setattr(echo, "value", change.new), "value")
w.VBox([field, echo])"""
# What people write today: the four quick results and their errors, with no verdicts and no worker processes.
REDRAW = """import matplotlib.pyplot as plt
from resizelab._case.definition import problem_of
from resizelab._workers.settings import make_settings
runners = make_settings().runners

def figure_for(size):
    new = case.replace(size=tuple(map(int, size.split("x"))))
    exact = problem_of(new).expected[0]
    figure, axes = plt.subplots(2, 4, figsize=(12, 6))
    for (top, bottom), name in zip(axes.T, ["eager", "decomposed", "opencv", "pillow"]):
        exec(runners[name].source(new), scope := {})
        y = scope["resize"](case.input)[0].numpy()
        top.imshow(y.transpose(1, 2, 0).clip(0, 255) / 255)
        top.set_title(name)
        figure.colorbar(bottom.imshow(abs(y - exact).max(axis=0)), ax=bottom)
    return figure
"""
_INTERACT = f"""{REDRAW}
@w.interact(size=w.Text("225x224", continuous_update=False))
def redraw(size):
    figure_for(size)
    plt.show()"""
_TIME = """async ([text, selector, attribute]) => {
  const area = document.querySelector(".jp-OutputArea");
  const read = (e = area.querySelector(selector)) => (attribute ? e?.getAttribute(attribute) : e?.textContent);
  const [field, before, start] = [area.querySelector("input[type=text]"), read(), performance.now()];
  field.value = text;
  field.dispatchEvent(new Event("change", { bubbles: true }));
  await new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`No repaint came for ${text}`)), 30000);
    const observer = new MutationObserver(() => read() && read() !== before && resolve(observer.disconnect()));
    observer.observe(area, { subtree: true, childList: true, attributes: true, characterData: true });
  });
  await area.querySelector("img")?.decode();
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""
_EDIT = """async (number) => {
  const [root, area] = [".rl-bench", ".rl-bench textarea"].map((selector) => document.querySelector(selector));
  area.value = area.value.replace(/A = -0[.]\\d+/, `A = -0.${number}`);
  area.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((resolve) => setTimeout(resolve, 300));
  const start = performance.now();
  area.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true, bubbles: true }));
  await new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`No verdict came: ${root.className}`)), 30000);
    const isShown = () => !root.matches(".rl-unrun, .rl-stale");
    const observer = new MutationObserver(() => isShown() && resolve(observer.disconnect()));
    observer.observe(root, { attributes: true });
  });
  if (!root.textContent.includes("beyond rounding")) throw new Error(root.textContent);
  await Promise.all([...root.querySelectorAll(".rl-tiles img")].map((image) => image.decode()));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""
# The explorer's first call, on noise. Its process is timed from its start until the result is there.
_BARE = """import torch, torch.nn.functional as F
resize = torch.compile(lambda x: F.interpolate(x, size=(225, 224), mode="bicubic"))
resize(torch.rand(1, 3, 600, 512))
print("done", flush=True)"""
_COMPILED_PANEL = '.rl-panel[data-name="compiled"][data-state="rounding"] canvas'
_BEFORE_RUNNING = 20  # seconds from the command to running the cell
_VIEWER = (".rl-live:not(.rl-stale, .rl-empty) .rl-call", None)
_CAUSES = (".rl-live:not(.rl-stale, .rl-empty):has([data-state=convention]) .rl-call", None)
_ROUNDS = int(os.environ.get("ROUNDS", 3))


def _latency(lab: Any, name: str, cell: str, watched: tuple[str, str | None], first: int) -> float:
    """The median of 15 changes, each to a size not seen before, after three that warm up."""
    lab.write(f"{name}.ipynb", cell)
    page = lab.open(f"{name}.ipynb")
    driver.run_cell(page, 0)
    page.locator(".jp-OutputArea input[type=text]").first.wait_for()
    page.locator(f".jp-OutputArea {watched[0]}").first.wait_for(state="attached")
    times = []
    for k in range(18):
        time.sleep(0.3)
        times.append(page.evaluate(_TIME, [f"{first + k}x{232 - k}", *watched]))
    driver.leave(page)
    return median(times[3:])


def _edit_latency(lab: Any) -> float:
    """Each edit comes once the last has its budget."""
    lab.write("edit.ipynb", _SET_UP + "rl.workbench(case)")
    page = lab.open("edit.ipynb")
    driver.run_cell(page, 0)
    times = []
    for k in range(11):
        page.locator(".rl-bench:not(.rl-stale) .rl-budget b").first.wait_for()
        times.append(page.evaluate(_EDIT, 51 + k))
    driver.leave(page)
    return median(times[2:])


def _ratio(work: str, slow: list[float], fast: list[float]) -> None:
    ratios = [a / b for a, b in zip(slow, fast, strict=True)]
    figure = f"{min(ratios):.1f} to {max(ratios):.1f}× faster: {median(fast):.0f} ms against {median(slow):.0f} ms"
    row(work, figure)


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, driver.chromium() as browser:
        os.environ["RESIZELAB_CACHE_DIR"] = folder  # cold, so that Inductor is busy throughout
        lab = driver.Lab(Path(folder), browser)
        try:
            quick = _SET_UP + "rl.explore(case, runners=['eager', 'decomposed', 'opencv', 'pillow'])"
            views = {
                "empty": (_EMPTY, (".widget-html-content", None)),
                "interact": (_SET_UP + _INTERACT, ("img", "src")),
            }
            views |= {"idle": (quick, _VIEWER), "causes": (quick, _CAUSES)}
            rounds = [[_latency(lab, name, *views[name], 216) for name in views] for _ in range(_ROUNDS)]
            empty, interact, idle, causes = map(list, zip(*rounds, strict=True))
            _ratio("control change to pixels and verdicts, against `interact`", interact, idle)
            _ratio("the same until Pillow's causes show too", interact, causes)
            _ratio("the limit: an empty round trip", interact, empty)
            slower = {"Ctrl+Enter in the workbench": _edit_latency(lab)}
            slower["a control change while Inductor compiles"] = _latency(
                lab, "busy", _SET_UP + "rl.explore(case)", _VIEWER, 216
            )
            for work, took in slower.items():
                row(work, f"{took / median(idle):.2f}× a repaint: {took:.0f} ms")
        finally:
            lab.close()


def _bare_compile() -> float:
    """Inductor keeps its header under the temporary folder, wherever its cache is. So both are new."""
    with tempfile.TemporaryDirectory() as folder:
        cold = os.environ | {"TMPDIR": folder, "TORCHINDUCTOR_CACHE_DIR": folder}
        start = time.monotonic()
        with subprocess.Popen([sys.executable, "-c", _BARE], env=cold, stdout=subprocess.PIPE, text=True) as script:
            assert script.stdout.readline() == "done\n"
            return time.monotonic() - start


def _compiled_panel(browser: Any) -> float:
    """From running the cell to the panel's picture and verdict. If JupyterLab loads late, that time counts too."""
    with tempfile.TemporaryDirectory() as folder:
        lab = LabCommand(Path(folder), browser)
        try:
            page = lab.open("00_explorer.ipynb")
            start = lab.started + _BEFORE_RUNNING
            time.sleep(max(0, start - time.monotonic()))
            lab.run_the_explorer(page)
            page.wait_for_function("(panel) => !!document.querySelector(panel)", arg=_COMPILED_PANEL, polling=20)
            took = time.monotonic() - start
            driver.leave(page)
        finally:
            lab.close()
    return took


def first_compiled() -> None:
    with driver.chromium() as browser:
        pairs = [(_bare_compile(), _compiled_panel(browser)) for _ in range(_ROUNDS)]
    ratios = [bare / ours for bare, ours in pairs]
    bare, ours = map(median, zip(*pairs, strict=True))
    figure = f"{min(ratios):.1f} to {max(ratios):.1f}× sooner: {ours:.1f} s against {bare:.1f} s"
    row("the first compiled panel after `resizelab lab`, against a bare `torch.compile` script", figure)


def binder() -> None:
    with tempfile.TemporaryDirectory() as folder, driver.chromium() as browser:
        os.environ["RESIZELAB_CACHE_DIR"] = folder
        lab = driver.Lab(Path(folder), browser)
        try:
            lab.write("memory.ipynb", "import resizelab as rl\nrl.explore()")
            page = lab.open("memory.ipynb")
            with peak_memory(lab.server.pid) as samples:
                driver.run_cell(page, 0)
                driver.settled(page)
                time.sleep(3)
            figure = f"peak {max(samples):.2f} GB, then {samples[-1]:.2f} GB"
            row("server, kernel, workers and a cold compile", figure)
        finally:
            lab.close()
