"""The kernel's half of an upload button. The file is kept beside the notebook, so that copied code can name it."""

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..._case.limits import limits
from ..assets import js_file
from .polled import Polled, synced

_WIDEST_ELEMENT = 8  # bytes


def notebook_folder() -> Path:
    """Where a restarted kernel starts."""
    notebook = Path(os.environ.get("JPY_SESSION_NAME", ""))
    return notebook.parent.resolve() if notebook.is_absolute() and notebook.is_file() else Path.cwd()


def short_path(path: Path) -> str:
    """The name alone, if that finds the file both now and after a restart."""
    return path.name if path.parent == notebook_folder() == Path.cwd() else str(path)


class Upload(Polled):
    """`arrived` raises ValueError if the file will not do. It is then not kept, and the cause shows by the button."""

    _esm = js_file(__file__, "../js/upload.js")
    label = synced("")
    tip = synced("")
    drops = synced(False)  # whether it takes files that are dropped on the view

    def __init__(self, arrived: Callable[[Path], None], **traits: Any) -> None:
        super().__init__(layout={"display": "contents"}, **traits)
        self._arrived = arrived
        self._data = bytearray()

    def answer(self, piece: Any) -> int | None:
        """Take one piece of the file, and give the offset of the next, if any."""
        name = Path(os.path.basename(piece["name"]).strip(".") or "upload")
        self.message = ""
        self._data[piece["offset"] :] = b"".join(piece["buffers"])
        if piece["size"] > _WIDEST_ELEMENT * limits.elements:
            self.message = f"'{name}' is larger than any image within the limit of elements."
        elif len(self._data) < piece["size"]:
            return len(self._data)
        else:
            self._take(name)
        self._data.clear()
        return None

    def _take(self, name: Path) -> None:
        """Under the first name that is free, or whose file has these very bytes."""
        for count in itertools.count(1):
            path = notebook_folder() / (name if count == 1 else f"{name.stem} ({count}){name.suffix}")
            is_new = not os.path.lexists(path)
            try:
                if is_new:
                    path.write_bytes(self._data)
                if path.is_file() and path.read_bytes() == self._data:
                    return self._arrived(path)
            except (ValueError, OSError) as error:
                self.message = str(error)
                if is_new and os.path.lexists(path):
                    path.unlink()
                return
