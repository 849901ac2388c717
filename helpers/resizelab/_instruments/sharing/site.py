"""`resizelab render`: from notebooks to their pages, and an index of them."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from nbclient.exceptions import CellExecutionError, DeadKernelError

from .files import check_targets, replacing
from .notebooks import read
from .page import MOST_BYTES
from .render import index_card, index_page, is_an_index, to_page
from .unattended import execute


def render(
    notebooks: list[Path], folder: Path | None, with_index: bool, menus: bool, warn: Callable[[str], None]
) -> Iterator[Path | None]:
    """Yields each file once it is written, and None for a notebook that failed."""
    sources = [path.expanduser() for path in notebooks]
    targets = [(folder or path.parent) / f"{path.stem}.html" for path in sources]
    index = targets[0].with_name("index.html")
    for path in sources:  # refuse a bad file before running any
        read(path)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    check_targets(sources, *targets, index if with_index else None)
    cards = []
    for source, target in zip(sources, targets, strict=True):
        try:
            notebook = execute(source, warn, menus)
        except (CellExecutionError, DeadKernelError) as error:
            print(f"resizelab: '{source}' failed.\n{error}", file=sys.stderr)
            yield None
            continue
        cards.append(index_card(notebook, source, os.path.relpath(target, index.parent)))
        page = to_page(notebook, source, sources, warn)
        if menus and len(page) >= MOST_BYTES:
            warn(f"'{source}': Its page has {len(page) / 1e6:.0f} MB, though its panels are at their coarsest.")
        yield _write(target, page)
    if with_index and index.is_file() and not is_an_index(index):
        warn(f"'{index}' was written or changed by hand, so it is kept. Move it away to get a new index.")
    elif with_index:
        yield _write(index, index_page(cards))


def _write(target: Path, page: str) -> Path:
    with replacing(target) as file:
        file.write(page.encode(errors="replace"))
    return target
