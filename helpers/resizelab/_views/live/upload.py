"""The kernel's half of an upload button. The file is kept beside the notebook, so that copied code can name it."""

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..._case.limits import limits

_WIDEST_ELEMENT = 8  # bytes


def notebook_folder() -> Path:
    """Where a restarted kernel starts."""
    notebook = Path(os.environ.get("JPY_SESSION_NAME", ""))
    return notebook.parent.resolve() if notebook.is_absolute() and notebook.is_file() else Path.cwd()


def short_path(path: Path) -> str:
    """The name alone, if that finds the file both now and after a restart."""
    return path.name if path.parent == notebook_folder() == Path.cwd() else str(path)


class Upload:
    """`arrived` raises ValueError if the file will not do. It is then not kept, and the cause shows by the button."""

    def __init__(self, arrived: Callable[[Path], None]) -> None:
        self._arrived = arrived
        self._data = bytearray()

    def receive(self, piece: Any) -> int | str | None:
        """Take one piece of the file. It gives the offset of the next, if any, or else why the file is refused."""
        name = Path(os.path.basename(piece["name"]).strip(".") or "upload")
        if piece["size"] > _WIDEST_ELEMENT * limits.elements:
            return f"'{name}' is larger than any image within the limit of elements."
        self._data[piece["offset"] :] = b"".join(piece["buffers"])
        if len(self._data) < piece["size"]:
            return len(self._data)
        refusal = self._take(name)
        self._data.clear()
        return refusal

    def _take(self, name: Path) -> str | None:
        """Under the first name that is free, or whose file has these very bytes."""
        for count in itertools.count(1):
            path = notebook_folder() / (name if count == 1 else f"{name.stem} ({count}){name.suffix}")
            is_new = not os.path.lexists(path)
            try:
                if is_new:
                    path.write_bytes(self._data)
                if path.is_file() and path.read_bytes() == self._data:
                    self._arrived(path)
                    break
            except (ValueError, OSError) as error:
                if is_new and os.path.lexists(path):
                    path.unlink()
                return str(error)
        return None
