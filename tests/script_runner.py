"""Runs a script as Python would, without resizelab. Each is forked from one process, so torch is imported only once."""

import atexit
import functools
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

_SERVER = """
import os, runpy, sys
import torch
sys.modules["resizelab"] = None
for line in sys.stdin:
    if not os.fork():
        os.chdir(line.strip())
        for descriptor in (1, 2):
            os.dup2(os.open(str(descriptor), os.O_WRONLY | os.O_CREAT), descriptor)
        runpy.run_path("script.py", run_name="__main__")
        sys.exit()
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


class Ended(NamedTuple):
    code: int
    stdout: str
    stderr: str


@functools.cache
def _server():
    command = [sys.executable, "-I", "-u", "-c", _SERVER]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(server.communicate)
    return server


def run_script(source):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "script.py").write_text(source)
        print(folder, file=_server().stdin, flush=True)
        code = int(_server().stdout.readline())
        return Ended(code, Path(folder, "1").read_text(), Path(folder, "2").read_text())
