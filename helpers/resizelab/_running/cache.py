"""Where Inductor keeps compiled code between sessions."""

import atexit
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs

_DEFAULT_MB = 2048


def _root() -> Path:
    """A subfolder, so that clearing it never touches other files in a folder that the user named."""
    return Path(os.environ.get("RESIZELAB_CACHE_DIR") or platformdirs.user_cache_dir("resizelab")) / "inductor"


def scratch() -> Path:
    """A folder that lasts as long as this process."""
    path = tempfile.mkdtemp(prefix="resizelab-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Path(path)


def folder() -> Path:
    """The shared cache, or a scratch folder if that cannot be written."""
    root = _root().expanduser().absolute()
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return scratch()
    return root


def trim() -> None:
    """Over the cap, delete the least recently used files. Whatever still needs one is compiled again."""
    try:
        cap = float(os.environ.get("RESIZELAB_CACHE_MB", _DEFAULT_MB)) * 2**20
    except ValueError:
        raise ValueError("RESIZELAB_CACHE_MB must be a number of megabytes.") from None
    files = []
    for parent, _, names in os.walk(_root().expanduser()):
        for name in names:
            with contextlib.suppress(OSError):
                info = os.stat(path := os.path.join(parent, name))
                files.append((max(info.st_atime, info.st_mtime), info.st_size, path))
    total = sum(size for _, size, _ in files)
    for _, size, path in sorted(files) if total > cap else []:
        with contextlib.suppress(OSError):
            os.unlink(path)
        if (total := total - size) <= cap * 0.75:
            break


def clear() -> None:
    shutil.rmtree(_root().expanduser(), ignore_errors=True)
