"""The kernel's half of the upload button."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget

from ..._case.limits import limits
from ..._workers.cache import scratch
from ..assets import asset


class Upload(anywidget.AnyWidget):
    """Writes the pieces to a file that lasts for the session, so that copied code can name it."""

    _esm = asset("upload.js")

    def __init__(self, arrived: Callable[[Path], None], refused: Callable[[str], None]) -> None:
        super().__init__(layout={"width": "80px", "flex": "none", "margin": "2px"})
        self._arrived, self._refused = arrived, refused
        self._paths: dict[str, Path] = {}
        self.on_msg(self._piece)

    def _piece(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        key, name = message["id"], os.path.basename(message["name"]).strip(".") or "upload"
        try:
            if message["size"] > 8 * limits.elements:
                raise ValueError("it is larger than any image within the limit of elements")
            if message["offset"] == 0:
                self._paths = {key: scratch() / name}
            with self._paths[key].open("ab") as file:
                file.writelines(buffers)
                done = file.tell() >= message["size"]
                self.send({"id": key, "next": None if done else file.tell()})
        except (OSError, ValueError) as error:
            self.send({"id": key, "next": None})
            return self._refused(f"'{name}' could not be uploaded: {error}.")
        if done:
            self._arrived(self._paths[key])
