"""Reading notebooks, and handing out the kit's own."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

import nbformat
from nbformat.sign import NotebookNotary

from .files import replacing

DIGESTS = Path(__file__).with_name("notebooks.sha256")  # of the kit's notebooks; scripts/refresh_notebooks.py writes it


def read(path: Path) -> Any:
    try:
        return nbformat.reads(path.read_text("utf-8-sig"), as_version=4)
    except Exception as error:
        raise ValueError(f"'{path}' cannot be read as a notebook ({type(error).__name__}: {error}).") from error


def hand_out(folder: Path) -> int:
    """Copy the kit's notebooks and their modules to a folder, and count the notebooks. A file that is there stays.

    Jupyter runs no widget in a notebook that holds outputs which it does not trust. So each file that is byte for byte
    the kit's own is signed. In a checkout the folder is also the source, and only the digests can tell that.
    """
    package = Path(__file__).parents[2]
    count = 0
    source = package / "_notebooks" if (package / "_notebooks").is_dir() else package.parents[1] / "notebooks"
    folder.mkdir(parents=True, exist_ok=True)
    for original in [*source.glob("*.ipynb"), *source.glob("*.py")]:
        path = folder / original.name
        if not os.path.lexists(path):
            with replacing(path) as file:
                file.write(original.read_bytes())
            count += path.suffix == ".ipynb"
    digests = DIGESTS.read_text()
    copies = [folder / name for name in sorted(set(re.findall(r"\w+\.ipynb", digests))) if (folder / name).is_file()]
    for path in copies:
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() in digests:
            NotebookNotary().sign(nbformat.reads(data, as_version=4))
    _tell_of_new_numbers(copies, source)
    return count


def _tell_of_new_numbers(copies: list[Path], source: Path) -> None:
    """Name each copy of a lesson that has another number now, as the two lie side by side in the file browser."""
    moves = [
        f"  {copy.name} is now {lesson.name}"
        for copy in copies
        for lesson in source.glob(f"??{copy.name[2:]}")
        if lesson.name != copy.name
    ]
    if moves:
        print("These lessons have new numbers. Your copies are kept; move them to another folder when you like.")
        print(*moves, sep="\n", flush=True)
