"""Writing a file whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO


def checked_target(path: str | os.PathLike[str], spared: Iterable[Path] = ()) -> Path:
    """The file that a write to `path` would make or replace. It must not be one of the `spared` files."""
    named = Path(path).expanduser()
    target = named.resolve()
    if named.exists() and not (named.is_file() or named.is_dir()):
        return named  # a pipe or a device, whose link may lead to no real folder
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write '{path}': its folder does not exist.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write '{path}': it is a folder.")
    # Its folder would let it be replaced all the same, and root may write to anything.
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK, effective_ids=True)):
        raise PermissionError(f"Cannot write '{path}': it is write-protected.")
    for other in spared:
        if target == other.resolve() or (target.exists() and other.exists() and target.samefile(other)):
            raise FileExistsError(f"Cannot write '{path}': this command reads or writes that file already.")
    return target


def check_targets(inputs: list[Path], *targets: Path | None) -> None:
    """A file that cannot be written is refused before the work, and not after it."""
    for target in filter(None, targets):
        inputs = [*inputs, checked_target(target, inputs)]


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete."""
    target = checked_target(path)
    if target.exists() and not target.is_file():  # a pipe or a device is written to, and stays what it is
        with target.open("wb") as file:
            yield file
        return
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:  # its own message would name the draft
        raise type(error)(f"Cannot write '{path}': {error.strerror or error}.") from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
