"""`resizelab lab`, through the real command: its warm-up of the compile cache, and Jupyter's news."""

import contextlib
import signal
import urllib.request

import psutil
import pytest

import jupyterlab_driver as driver
from lab_command import LabCommand
from support import wait_until

pytestmark = pytest.mark.slow

# It answers questions as g++ does. Asked to build, it writes the start of the file and hangs.
STUCK_COMPILER = """#!/bin/sh
for word; do
  [ "$last" = -o ] && echo half > "$word" && sleep 600
  last=$word
done
exec g++ "$@"
"""


def built(folder):
    return {path for path in folder.glob("RESIZELAB_CACHE_DIR/**/*") if path.suffix in (".so", ".gch", ".pch")}


def children(lab):
    return psutil.Process(lab.server.pid).children(recursive=True)


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_the_explorer_finds_all_that_it_compiles_in_the_cache_and_no_news_pops_up(browser, tmp_path):
    with contextlib.closing(LabCommand(tmp_path, browser)) as lab:
        (warm_up,) = [child for child in children(lab) if "warming" in child.cmdline()[-1]]
        page = lab.open("00_explorer.ipynb")
        warm_up.wait(300)
        warmed = built(tmp_path)
        lab.run_the_explorer(page)
        driver.settled(page)
        assert driver.panel(page, "compiled").get_attribute("data-state") == "rounding"
        assert warmed and built(tmp_path) == warmed
        assert not page.get_by_text("Jupyter news").count()
        assert not list(tmp_path.glob("JUPYTER_CONFIG_DIR/**/*.jupyterlab-settings"))
        driver.leave(page)


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGKILL", "Shut Down"])
def test_however_the_server_ends_it_leaves_no_compiler_and_no_half_file(tmp_path, how):
    (compiler := tmp_path / "stuck-g++").write_text(STUCK_COMPILER)
    compiler.chmod(0o755)
    with contextlib.closing(LabCommand(tmp_path, CXX=str(compiler))) as lab:
        wait_until(lambda: any(tmp_path.glob("RESIZELAB_CACHE_DIR/**/*.so*")))
        started = children(lab)
        assert len(started) >= 2  # the warm-up and its compiler
        if how == "Shut Down":
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.open(f"{lab.url}/api/shutdown?token={lab.token}", data=b"")
        else:
            lab.server.send_signal(getattr(signal, how))
        lab.server.wait(60)
        wait_until(lambda: all(map(has_ended, started)))
    assert not built(tmp_path)


def test_with_no_compiler_the_warm_up_ends_without_a_word(tmp_path):
    with contextlib.closing(LabCommand(tmp_path, CXX=str(tmp_path / "none"))) as lab:
        wait_until(lambda: not children(lab))
        assert lab.server.poll() is None and "Traceback" not in lab.log.read_text() and not built(tmp_path)
