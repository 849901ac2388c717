"""Filling the compile cache while JupyterLab loads, by compiling the explorer's first call in a process of its own.

Nothing passes from that process to a panel but Inductor's cache. The explorer still compiles and runs its call, and
where both need the same file, Inductor's locks make the later one wait.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator

from ..._workers import pool


@contextlib.contextmanager
def warming() -> Iterator[None]:
    """The warm-up ends with its input, and so with this block or this process, however abruptly that ends."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,  # whatever stops it, such as a missing compiler, the compiled panel will say
        env=pool._environment(),
        process_group=0,
    ) as process:
        threading.Thread(target=process.wait, daemon=True).start()  # else it would linger as a zombie
        yield


def _end_with_the_input() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGTERM)  # this process and its compilers


def _compile_the_first_call() -> None:
    """As a worker does, with the call that untouched controls hold."""
    from ..._torch import compiling
    from ..._views.live.controls import Controls
    from ..._workers import jobs
    from ..._workers.settings import make_settings

    call = Controls(None, make_settings(), {}).read()
    compiling.warm_up()
    jobs.execute(call.settings.runners["compiled"], call.case)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_input, daemon=True).start()
    _compile_the_first_call()
