"""A real JupyterLab on this machine, driven through Chromium. The tests and the benchmarks share it."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import nbformat

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()


def expect(locator):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    return expect(locator)


class Lab:
    def __init__(self, folder, browser):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.folder, self.browser, self.token = folder, browser, secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{port}"
        homes = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
        options = [
            *["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--expose-app-in-browser"],
            *[f"--IdentityProvider.token={self.token}", "--LabApp.news_url=", "--LabApp.extension_manager=readonly"],
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
        settings = folder / ".home/JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
        settings.mkdir(parents=True, exist_ok=True)
        (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
        with (folder / "server.log").open("w") as log:
            self.server = subprocess.Popen(
                [sys.executable, "-m", "jupyterlab", *options],
                cwd=folder,
                env=os.environ | {name: str(folder / ".home" / name) for name in homes},
                stdout=log,
                stderr=log,
            )
        for _ in range(600):
            with contextlib.suppress(OSError):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url}/api", timeout=2)
                return
            time.sleep(0.1)
        raise RuntimeError((folder / "server.log").read_text())

    def write(self, name, *cells):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells], metadata=kernel)
        nbformat.write(notebook, self.folder / name)

    def open(self, name, height=720):
        context = self.browser.new_context(viewport={"width": 1280, "height": height})
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.goto(f"{self.url}/lab/workspaces/{secrets.token_hex(4)}/tree/{name}?token={self.token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        return page

    def close(self):
        self.server.send_signal(signal.SIGTERM)
        try:
            self.server.wait(30)
        except subprocess.TimeoutExpired:
            self.server.kill()


def command(page, name, **arguments):
    page.evaluate("([name, args]) => { window.jupyterapp.commands.execute(name, args); }", [name, arguments])


def run_cell(page, index):
    page.evaluate("(index) => { window.jupyterapp.shell.currentWidget.content.activeCellIndex = index; }", index)
    command(page, "notebook:run-cell")


def save(page):
    page.evaluate("() => window.jupyterapp.shell.currentWidget.context.save()")


def restart(page):
    page.evaluate("() => window.jupyterapp.shell.currentWidget.sessionContext.restartKernel()")


def replace_text(page, old, new):
    """Type over some of the workbench's text, and give the number of its line."""
    area = page.locator(".rl-bench textarea")
    start = area.input_value().index(old)
    area.evaluate("(area, span) => { area.focus(); area.setSelectionRange(...span); }", [start, start + len(old)])
    page.keyboard.type(new)
    return area.input_value()[:start].count("\n") + 1


def leave(page):
    """End the kernel and close the tab. Unlike `evaluate`, this wait has a time limit."""
    page.wait_for_function("() => window.jupyterapp.shell.currentWidget.sessionContext.shutdown().then(() => true)")
    page.context.close()


def control(page, label):
    return page.locator(".rl-explorer").get_by_label(label, exact=True).first


def type_size(page, text):
    field = page.locator(".rl-explorer input[type=text]").first
    field.fill(text)
    field.press("Enter")


def panel(page, name):
    return page.locator(f'.rl:not(.rl-stale) .rl-panel[data-name="{name}"]')


def colours(page, name, tile=-1):
    """The distinct opaque colours of a heatmap, or with `tile=0` of a picture."""
    script = """(canvas) => {
      const data = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data, seen = new Set();
      for (let i = 0; i < data.length; i += 4) if (data[i + 3] === 255) seen.add(String(data.slice(i, i + 3)));
      return [...seen];
    }"""
    return {tuple(map(int, text.split(","))) for text in panel(page, name).locator("canvas").nth(tile).evaluate(script)}


def settled(page, call=""):
    """Wait until the panels show a call with this text, with every run finished."""
    page.wait_for_function(
        """(call) => {
          const root = document.querySelector('.rl-viewer[aria-busy=false]:not(.rl-stale, .rl-empty)');
          return root?.querySelector('.rl-call').textContent.includes(call);
        }""",
        arg=call,
        timeout=300_000,
    )
