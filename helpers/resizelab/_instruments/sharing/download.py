"""The notebook that a page offers: the cells that the page shows, and nothing else.

It is built up from nothing. So outputs, saved views, kept edits, widget state and other metadata never enter it.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import nbformat
from nbformat import v4

from .markdown import PageMarkdown, relinked

_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
_FOLDS = ("source_hidden", "outputs_hidden")
_TAGS = ("raises-exception", "skip-execution")  # they say how a cell is run
_RAW_TYPES = ("", "text/html")  # of the raw cells that a page shows
_HIDDEN = "# The author has hidden this cell's code."

# What Markdown may hide. Whether it does so, or lies in a listing, is found by rendering the cell without it.
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)
_DEFINITION = re.compile(r"""\[[^]]+\]:\s*(?:<[^>]*>|\S+)(?:\s+(?:"[^"]*"|'[^']*'|\([^)]*\)))?""")
_ADDRESS = re.compile(
    r"""(?:\]\(\s*|\]:\s*|\bsrc\s*=\s*)(?P<address>"[^"]*"|'[^']*'|<[^>]*>|(?:[^\s()>]|\([^\s()]*\))+)""", re.I
)


def for_download(notebook: Any, folder: Path, rendered: Sequence[str]) -> str:
    """The file's text. `folder` is the notebook's, and `rendered` names the notebooks that have pages."""
    cells: list[Any] = []
    for cell in notebook.cells:
        if shown := _as_shown(cell, folder, rendered):
            shown.id = f"cell-{len(cells)}"
            cells.append(shown)
    return str(nbformat.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": _KERNEL})))


def _as_shown(cell: Any, folder: Path, rendered: Sequence[str]) -> Any:
    """None, if the page leaves it out."""
    if cell.metadata.get("transient", {}).get("remove_source"):
        return v4.new_code_cell(_HIDDEN) if cell.cell_type == "code" else None
    if cell.cell_type == "code":
        return v4.new_code_cell(cell.source, metadata=_folds_and_tags(cell.metadata))
    if cell.cell_type == "markdown":
        return _markdown_cell(relinked(cell.source, rendered, ".ipynb"), cell.get("attachments", {}), folder)
    if cell.cell_type == "raw" and cell.metadata.get("raw_mimetype", "").lower() in _RAW_TYPES:
        return v4.new_raw_cell(_COMMENT.sub("", cell.source))
    return None


def _folds_and_tags(metadata: Any) -> dict[str, Any]:
    """What is folded in the page, such as an answer, stays folded."""
    kept = {
        "collapsed": bool(metadata.get("collapsed")),
        "jupyter": {fold: True for fold in _FOLDS if metadata.get("jupyter", {}).get(fold)},
        "tags": [tag for tag in _TAGS if tag in metadata.get("tags", ())],
    }
    return {key: value for key, value in kept.items() if value}


def _markdown_cell(source: str, attachments: dict[str, Any], folder: Path) -> Any:
    """Without comments and unused definitions. Its images are attached under new names, which say nothing of paths."""
    attached: dict[str, dict[str, str]] = {}
    prefix = "image-"
    while any(name.startswith(prefix) for name in attachments):
        prefix += "-"

    def markdown() -> PageMarkdown:
        return PageMarkdown(attachments | attached, folder, warn=lambda _: None)

    def looks(text: str) -> str:
        return "".join(_COMMENT.sub("", markdown().render(text)).split())

    def attaching(match: re.Match[str]) -> list[str]:
        address = match["address"].strip("\"'<>")
        image = markdown().image_at(address)
        if not image:
            return []
        name = f"{prefix}{len(attached) + 1}"
        attached[name] = image
        before, _, after = match[0].rpartition(address)
        return [f"{before}attachment:{name}{after}"]

    source = _rewritten(source, _COMMENT, lambda _: ["", "<!-- -->"], looks)
    source = _rewritten(source, _DEFINITION, lambda _: [""], looks)
    source = _rewritten(source, _ADDRESS, attaching, looks)
    used = {name: image for name, image in attached.items() if re.search(rf"attachment:{name}\b", source)}
    return v4.new_markdown_cell(source, **{"attachments": used} if used else {})


def _rewritten(
    text: str, pattern: re.Pattern[str], offers: Callable[[re.Match[str]], list[str]], looks: Callable[[str], str]
) -> str:
    """Each match gives way to the first offer with which the text looks the same, if any."""
    start = 0
    while match := pattern.search(text, start):
        start = match.start() + 1
        for offer in offers(match):
            changed = text[: match.start()] + offer + text[match.end() :]
            if looks(changed) == looks(text):
                text, start = changed, match.start() + len(offer)
                break
    return text
