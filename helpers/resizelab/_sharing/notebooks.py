"""Running notebooks unattended, and what is kept of them: pictures in place of live widgets."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from .files import replacing

_WIDGET, _STATE = "application/vnd.jupyter.widget-view+json", "application/vnd.jupyter.widget-state+json"
_PICTURES = "__import__('importlib').import_module('resizelab._views.live.pictures')"


class NotebookFailed(Exception):
    """A cell raised, or the kernel died."""


class _ThisPython(AsyncKernelManager):
    """A kernel of this environment, whatever kernels are installed and whichever the notebook names."""

    @property
    def kernel_spec(self) -> KernelSpec:
        return KernelSpec(
            argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"], language="python"
        )


def read(path: Path) -> Any:
    try:
        return nbformat.reads(path.read_text("utf-8-sig"), as_version=4)
    except Exception as error:
        raise ValueError(f"'{path}' cannot be read as a notebook ({type(error).__name__}: {error}).") from error


def execute(path: Path, with_pages: bool = False) -> Any:
    """Run a notebook in its own folder. A temporary last cell waits for the late panels, and brings them in."""
    notebook = read(path)
    metadata = dict(notebook.metadata)
    first, last = f"{_PICTURES}.begin_batch()", f"{_PICTURES}.finish_batch({with_pages})"
    notebook.cells = [nbformat.v4.new_code_cell(first), *notebook.cells, nbformat.v4.new_code_cell(last)]
    client = NotebookClient(
        notebook,
        kernel_name=NATIVE_KERNEL_NAME,
        kernel_manager_class=_ThisPython,
        timeout=None,
        record_timing=False,
        coalesce_streams=True,
        extra_arguments=["--IPKernelApp.log_level=ERROR"],
        resources={"metadata": {"path": str(path.parent)}},
    )
    try:
        client.execute()
    except (CellExecutionError, DeadKernelError) as error:
        raise NotebookFailed(f"'{path}' failed.\n{error}") from None
    widgets = notebook.metadata.get("widgets", {}).get(_STATE, {}).get("state", {})
    metadata.pop("widgets", None)
    notebook.cells, notebook.metadata = notebook.cells[1:-1], nbformat.from_dict(metadata)
    executed = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    for count, cell in enumerate(executed, 1):
        cell.execution_count = count
        cell.outputs = [kept for output in cell.outputs for kept in _without_widgets(output, widgets)]
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    return notebook


def _without_widgets(output: Any, widgets: dict[str, Any]) -> list[Any]:
    """Our widgets leave their pictures. Another's leaves what its output areas hold, or else its text."""
    if output.get("metadata", {}).get("resizelab") == "live":
        return []
    if _WIDGET not in output.get("data", {}):
        return [output]
    queue, held, progress = [output.data.pop(_WIDGET)["model_id"]], [], False
    for key in queue:
        state = widgets.get(key, {}).get("state", {})
        queue += [child.removeprefix("IPY_MODEL_") for child in state.get("children", [])]
        held += [
            kept for inner in state.get("outputs", []) for kept in _without_widgets(nbformat.from_dict(inner), widgets)
        ]
        progress |= "Progress" in state.get("_model_name", "")
    return held or ([] if progress else [output])


def refresh(path: Path) -> None:
    """Execute a notebook in place."""
    text = nbformat.writes(execute(path))
    with replacing(path) as file:
        file.write(f"{text}\n".encode())


def copy_packaged(folder: Path) -> list[Path]:
    """Copy the kit's notebooks to a folder. A file that is there already is the user's, and stays."""
    package = Path(__file__).parents[1]
    source = package / "_notebooks" if (package / "_notebooks").is_dir() else package.parents[1] / "notebooks"
    folder.mkdir(parents=True, exist_ok=True)
    new = [path for path in sorted(source.glob("*.ipynb")) if not os.path.lexists(folder / path.name)]
    for path in new:
        with path.open("rb") as original, replacing(folder / path.name) as file:
            shutil.copyfileobj(original, file)
    return new
