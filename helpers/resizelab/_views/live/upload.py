"""The kernel's half of an upload button. The file is kept beside the notebook, so that copied code can name it."""

import filecmp
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from ..._case.limits import limits
from ..._workers.cache import scratch
from ..assets import asset

_WIDEST_ELEMENT = 8  # bytes


def notebook_folder() -> Path:
    """Where a restarted kernel starts."""
    notebook = Path(os.environ.get("JPY_SESSION_NAME", ""))
    return notebook.parent if notebook.is_absolute() and notebook.is_file() else Path.cwd()


def path_code(path: Path) -> str:
    return repr(path.name if path.parent == notebook_folder().resolve() == Path.cwd() else str(path))


class Upload(anywidget.AnyWidget):
    """`arrived` raises ValueError if the file will not do. It is then not kept."""

    _esm = asset("upload.js")
    options = traitlets.Dict().tag(sync=True)

    def __init__(self, arrived: Callable[[Path], None], refused: Callable[[str], None], width: int, **options: Any):
        super().__init__(layout={"width": f"{width}px", "flex": "none", "margin": "2px"}, options=options)
        self._arrived, self._refused = arrived, refused
        self._drafts: dict[str, Path] = {}
        self.on_msg(self._piece)

    def _piece(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        key, name = message["id"], os.path.basename(message["name"]).strip(".") or "upload"
        try:
            if message["size"] > _WIDEST_ELEMENT * limits.elements:
                raise OSError("it is larger than any image within the limit of elements")
            if message["offset"] == 0:
                self._drafts = {key: Path(tempfile.mkdtemp(dir=scratch())) / name}
            with self._drafts[key].open("ab") as file:
                file.writelines(buffers)
                done = file.tell() >= message["size"]
                self.send({"id": key, "next": None if done else file.tell()})
            if done:
                self.take(self._drafts[key])
                self._drafts.pop(key).unlink()
        except OSError as error:
            self.send({"id": key, "next": None})
            self._refused(f"'{name}' could not be kept beside the notebook: {error}.")

    def take(self, draft: Path) -> None:
        path, is_new = _kept(draft)
        try:
            self._arrived(path)
        except ValueError as error:
            if is_new:
                path.unlink()
            self._refused(str(error))


def _kept(draft: Path) -> tuple[Path, bool]:
    """A copy under the first name that is free, or the file of such a name that has these very bytes."""
    for count in itertools.count(1):
        path = notebook_folder().resolve() / (draft.name if count == 1 else f"{draft.stem} ({count}){draft.suffix}")
        try:
            with path.open("xb") as file, draft.open("rb") as source:
                shutil.copyfileobj(source, file)
            return path, True
        except FileExistsError:
            if path.is_file() and filecmp.cmp(draft, path, shallow=False):
                return path, False
    raise AssertionError
