"""`resizelab lab` as a user starts it, with Jupyter's folders and the compile cache empty."""

import os
import secrets
import socket
import subprocess
import sys
import time

import jupyterlab_driver as driver
from support import wait_until


class LabCommand(driver.Lab):
    def __init__(self, folder, browser=None, **environment):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.folder, self.browser, self.token = folder / "notebooks", browser, secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{port}"
        homes = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR", "RESIZELAB_CACHE_DIR"]
        options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", f"--IdentityProvider.token={self.token}"]
        options += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
        self.log = folder / "server.log"
        self.started = time.monotonic()
        with self.log.open("w") as log:
            self.server = subprocess.Popen(
                [sys.executable, "-m", "resizelab", "lab", self.folder, "--", *options],
                env=os.environ | {name: str(folder / name) for name in homes} | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_until(lambda: "is running at" in self.log.read_text() or self.server.poll() is not None)
        assert self.server.poll() is None, self.log.read_text()

    def run_the_explorer(self, page):
        """Run the first code cell of the open notebook."""
        cells = "[...window.jupyterapp.shell.currentWidget.content.model.cells]"
        driver.run_cell(page, page.evaluate(f"{cells}.findIndex((cell) => cell.type === 'code')"))
