"""The notebooks as committed, and run from top to bottom."""

import re
from pathlib import Path

import nbformat
import pytest

from resizelab._instruments.sharing import notebooks
from resizelab._instruments.sharing.render import to_page
from resizelab._instruments.sharing.unattended import execute

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
SHOWS_A_WIDGET = re.compile(r"^(teach\.live\(|rl\.failure_map\(.*\)$|(view|result|edited|yours|broken|bench)\Z)", re.M)


def problems(notebook):
    text, found = nbformat.writes(notebook), []
    found += ["too large"] * (len(text.encode()) > 2_000_000)
    found += ["widget state"] * ("widgets" in notebook.metadata or "vnd.jupyter.widget" in text)
    words = re.sub(r'"image/png": "[^"]*"', "", text)
    found += ["a local path"] * bool(re.search(r"(?<![\w.>])/(home|root|Users|tmp|work|var|opt)/|site-packages", words))
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        found += ["unexecuted"] * (cell.execution_count is None)
        found += ["a warning or error"] * any(
            o.get("name") == "stderr" or o.output_type == "error" for o in cell.outputs
        )
        pictures = [o for o in cell.outputs if o.get("metadata", {}).get("resizelab") == "picture"]
        found += ["no picture"] * bool(SHOWS_A_WIDGET.search(cell.source) and not pictures)
        found += ["an unfinished picture"] * any("still running" in o.data["text/plain"] for o in pictures)
    return found


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_committed_notebook(path):
    notebook = notebooks.read(path)
    nbformat.validate(notebook)
    assert not problems(notebook), "run make notebooks"
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert prose.splitlines()[0].endswith("?") and all(
        (path.parent / n).exists() for n in re.findall(r"\((\w+\.ipynb)\)", prose)
    )
    assert to_page(notebook, path).count('class="rl-math"') == len(re.findall(r"\$\$.+?\$\$|\$.+?\$", prose, re.S))
    if path != NOTEBOOKS[0]:
        assert (
            "**Predict.**" in prose
            and "## The answer" in prose
            and any(re.search(r"teach\.live\(|rl\.workbench\(", cell.source) for cell in notebook.cells)
        )


def test_a_latex_output_is_text_with_a_formula():
    outputs = [
        nbformat.v4.new_output("display_data", {"text/latex": latex})
        for latex in ("The step is $s = n/m$ here.", "$\\displaystyle x^2$")
    ]
    page = to_page(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=outputs)]), Path("mine.ipynb"))
    assert re.search('The step is <img alt="s = n/m" class="rl-math"[^>]*> here.', page)
    assert '<img alt="x^2" class="rl-math"' in page


def test_those_checks_can_fail():
    notebook = notebooks.read(NOTEBOOKS[0])
    cell = notebook.cells[1]
    cell.execution_count, cell.outputs = (
        None,
        [nbformat.v4.new_output("stream", name="stderr", text=" /home/me" * 300_000 + "/")],
    )
    notebook.metadata["widgets"] = {}
    assert problems(notebook) == [
        "too large",
        "widget state",
        "a local path",
        "unexecuted",
        "a warning or error",
        "no picture",
    ]


# Every option of every live figure is drawn too.
_MOVE_CONTROLS = """
import gc
from resizelab._instruments.teach.lesson import Live
for widget in [thing for thing in gc.get_objects() if type(thing) is Live]:
    for control in widget._controls.values():
        options = list(getattr(control, "options", [True, False]))
        for control.value in options if isinstance(options[0], str) else [options[0], options[-1]]:
            assert not widget._message.value, widget._message.value
"""


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_runs_and_its_solutions_solve(path, tmp_path):
    """Each cell is run twice in a row, as a reader may do."""
    notebook, cells, solutions = notebooks.read(path), [], 0
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cells += [nbformat.v4.new_code_cell(cell.source), cell]
        elif solution := re.match(r"<details><summary>Solution.*?```python\n(.*?)```", cell.source, re.S):
            cells.append(nbformat.v4.new_code_cell(f"assert not solved\n{solution[1]}assert solved"))
            solutions += 1
    assert solutions == sum(cell.source.count("solved = ") for cell in notebook.cells if cell.cell_type == "code")
    notebook.cells = [*cells, nbformat.v4.new_code_cell(_MOVE_CONTROLS)]
    nbformat.write(notebook, tmp_path / path.name)
    assert set(problems(execute(tmp_path / path.name))) <= {"too large"}  # it holds each picture twice
