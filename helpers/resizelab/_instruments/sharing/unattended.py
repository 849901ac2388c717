"""Running a notebook with nobody there. Pictures take the place of live widgets.

`execute` adds temporary cells, which call `begin`, `restore` and `finish` in the kernel.
"""

import itertools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
from IPython.display import display
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from tqdm import tqdm

from ..._judge.wording import counted
from ..._views.assets import Embedded
from ..._views.live.explorer import Explorer
from ..._views.live.pictures import VIEW_TYPE, WIDGET_TYPE, Pictured
from ..._views.still.view import View
from .menus import with_menus
from .notebooks import read
from .page import DETAILS, PAGE_TYPE, embed

_STATE_TYPE = "application/vnd.jupyter.widget-state+json"
_PROGRESS_TYPE = "application/vnd.resizelab.progress"
_NOT_AS_SAVED = "This is not the view that was saved."
_SAVED = "**This is a saved picture.** Run the cell in Jupyter for the live view."
_UNSHOWN = (
    "The notebook keeps {} of a decomposition that this page does not show. Restore it in the workbench, and save."
)
_restored: list[Pictured] = []


def begin() -> None:
    Pictured.unattended = []


def restore(notes: list[dict[str, Any]]) -> None:
    """Give each widget that the last cell displayed the view in its saved note."""
    displayed = Pictured.unattended or []
    for widget, note in zip(displayed[len(_restored) :], notes, strict=False):
        try:
            if note.get(VIEW_TYPE):
                widget._restore(note[VIEW_TYPE])
        except Exception as error:  # the note comes from a file, and may be of another machine or release
            print(_NOT_AS_SAVED, f"{error}\n{note['text/plain']}".strip(), file=sys.stderr)
    _restored[:] = displayed


def finish(with_pages: bool, menus: bool) -> None:
    """Wait for the late panels, and bring them in."""
    for widget in dict.fromkeys(Pictured.unattended or []):  # one that was displayed twice updates both
        widget._picture.wait()
        forms = _for_a_page(widget, menus) if with_pages else []
        widget._picture.finish({PAGE_TYPE: forms} if forms else {})


def _for_a_page(widget: Pictured, menus: bool) -> list[Embedded]:
    """With `menus`, a view comes at several details, so that its page can stay small."""
    page = widget._picture.page()
    if not isinstance(page, View):
        return [page] if page else []
    if not menus:
        return [embed(page)]
    if isinstance(widget, Explorer):
        return with_menus(widget, lambda words: display({_PROGRESS_TYPE: words}, raw=True))
    return [embed(page, detail) for detail in DETAILS]


class _Client(NotebookClient):
    """On a terminal, it shows how far the menus are. Those of a large photo take many minutes."""

    line: tqdm

    def output(self, outs: Any, msg: Any, display_id: Any, cell_index: int) -> Any:
        if words := msg["content"].get("data", {}).get(_PROGRESS_TYPE):
            self.line.set_postfix_str(words)
        output = super().output(outs, msg, display_id, cell_index)
        # Prints are joined as they come. Joined later, they would move the pictures that nbclient has to update.
        if output and output.output_type == "stream":
            first = next(earlier for earlier in outs if earlier.get("name") == output.name)
            if first is not output:
                first.text += outs.pop().text
        return output


class _ThisPython(AsyncKernelManager):
    """A kernel of this environment, whatever kernels are installed and whichever the notebook names."""

    @property
    def kernel_spec(self) -> KernelSpec:
        return KernelSpec(argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"])


def _calling(function: Callable[..., None], *arguments: Any) -> Any:
    """A cell that calls a function of this module, and leaves no name behind."""
    return nbformat.v4.new_code_cell(f"__import__({__name__!r}, fromlist='*').{function.__name__}(*{arguments!r})")


def _kind(output: Any) -> str | None:
    """If one of our widgets left it: "live", "picture" or "note"."""
    return output.get("metadata", {}).get("resizelab")


def _ours(cell: Any, kind: str) -> list[Any]:
    return [output.data for output in cell.get("outputs", []) if _kind(output) == kind]


def execute(path: Path, warn: Callable[[str], None] | None = None, menus: bool = False) -> Any:
    """Run a notebook in its own folder. It raises what nbclient does if a cell fails.

    With `warn`, the run is for a page: each widget returns to its saved view, and gives the data that a page needs.
    Where a view cannot be repeated, or a kept edit is not shown, the cell's output says so, and so does `warn`.
    With `menus` too, an explorer also gives its other images, modes and backends.
    """
    saved = read(path)
    notebook = read(path)
    cells = notebook.cells
    restoring = [_calling(restore, _ours(cell, "note") if warn else []) for cell in cells]
    in_turn = itertools.chain(*zip(cells, restoring, strict=True))
    notebook.cells = [_calling(begin), *in_turn, _calling(finish, bool(warn), menus)]
    client = _Client(
        notebook,
        kernel_name=NATIVE_KERNEL_NAME,
        kernel_manager_class=_ThisPython,
        record_timing=False,
        coalesce_streams=True,
        extra_arguments=["--IPKernelApp.log_level=ERROR"],
        resources={"metadata": {"path": path.parent}},
    )
    with tqdm(bar_format="Running{postfix}", leave=False, disable=None if menus else True) as client.line:
        client.execute()
    widgets = notebook.metadata.get("widgets", {}).get(_STATE_TYPE, {}).get("state", {})
    saved.metadata.pop("widgets", None)
    notebook.cells = cells
    notebook.metadata = saved.metadata
    count = 0  # the temporary cells are left out of the numbering
    for old, cell, after in zip(saved.cells, cells, restoring, strict=True):
        if not cell.get("execution_count"):
            continue
        count += 1
        if warn:
            after.outputs += _unshown_edits(saved, old)
            cell.outputs += after.outputs
            for output in after.outputs:
                if output.get("name") == "stderr":
                    warn(f"'{path}', cell {count}: {output.text.splitlines()[0]}")
        else:
            cell.outputs = [_captioned(output) for output in cell.outputs]
        cell.outputs = [kept for output in cell.outputs for kept in _without_widgets(output, widgets)]
        for output in [cell, *cell.outputs]:
            if "execution_count" in output:
                output.execution_count = count
    return notebook


def _captioned(output: Any) -> Any:
    """The line that comes before a live widget gives way to one that says what is left of it."""
    if _kind(output) == "live" and "text/html" in output.data:
        return nbformat.v4.new_output("display_data", {"text/markdown": _SAVED})
    return output


def _unshown_edits(notebook: Any, cell: Any) -> list[Any]:
    """A warning if a cell keeps edits of the workbench's that its saved view does not have."""
    shown = json.dumps(_ours(cell, "note"))
    edits = cell.metadata.get("resizelab", {})
    if _ours(cell, "live"):  # a workbench that cannot find its cell keeps its edits in the notebook
        edits = edits | notebook.metadata.get("resizelab", {})
    kept = {edit["source"] for edit in edits.values()}
    count = sum(json.dumps(source) not in shown for source in kept)
    words = _UNSHOWN.format(counted(count, "edit"))
    return [nbformat.v4.new_output("stream", name="stderr", text=words)] if count else []


def _without_widgets(output: Any, widgets: dict[str, Any]) -> list[Any]:
    """Ours leave their pictures, and a progress bar nothing. Another widget leaves its output areas, or its text."""
    if _kind(output) in ("live", "note"):
        return []
    if WIDGET_TYPE not in output.get("data", {}):
        return [output]
    queue = [output.data.pop(WIDGET_TYPE)["model_id"]]
    held = []
    is_progress = False
    for key in queue:
        state = widgets.get(key, {}).get("state", {})
        queue += [child.removeprefix("IPY_MODEL_") for child in state.get("children", [])]
        for inner in state.get("outputs", []):
            held += _without_widgets(nbformat.from_dict(inner), widgets)
        is_progress |= "Progress" in state.get("_model_name", "")
    return held or ([] if is_progress else [output])
