"""Where Inductor keeps compiled code between sessions."""

import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs

_DEFAULT_MB = 2048
HOW_TO_CLEAR = "If the compile cache is damaged, `resizelab clear-cache` or `rl.clear_cache()` mends it."


def _root() -> Path:
    """A subfolder, so that clearing it never touches other files in a folder that the user named."""
    named = os.environ.get("RESIZELAB_CACHE_DIR") or platformdirs.user_cache_dir("resizelab")
    return Path(named).expanduser().absolute() / "inductor"


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory:
    """A folder that lasts as long as this process."""
    return tempfile.TemporaryDirectory(prefix="resizelab-", ignore_cleanup_errors=True)


def folder() -> Path:
    """The shared cache, or a scratch folder if that cannot be written."""
    root = _root()
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return Path(_scratch().name)
    return root


def is_past_its_cap() -> bool:
    try:
        cap = float(os.environ.get("RESIZELAB_CACHE_MB", _DEFAULT_MB)) * 2**20
    except ValueError:
        raise ValueError("RESIZELAB_CACHE_MB must be a number of megabytes.") from None
    total = 0
    for parent, _, names in os.walk(_root()):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # another notebook may be compiling
                total += os.path.getsize(os.path.join(parent, name))
    return total > cap


def clear() -> None:
    shutil.rmtree(_root(), ignore_errors=True)
