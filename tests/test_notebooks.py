"""The notebooks as committed, and run from top to bottom."""

import hashlib
import itertools
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.sign import NotebookNotary

from resizelab._instruments.sharing import notebooks
from resizelab._instruments.sharing.render import to_page
from resizelab._instruments.sharing.unattended import execute

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
SHOWS_A_WIDGET = re.compile(r"^(teach\.live\(|rl\.failure_map\(.*\)$|(view|result|edited|yours|broken|bench)\Z)", re.M)


def code_of(path):
    return [cell.source for cell in notebooks.read(path).cells if cell.cell_type == "code"]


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
        found += ["a picture twice"] * (len(pictures) > len({o.data["text/plain"] for o in pictures}))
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


def test_each_notebook_is_trusted_and_so_are_the_last_releases():
    current, _, earlier = notebooks.DIGESTS.read_text().partition("#")
    assert current.split()[::2] == [hashlib.sha256(path.read_bytes()).hexdigest() for path in NOTEBOOKS]
    assert "290a02611af06235c1c8c9f4eca77630303d33cbf20f9491f6db4a1835cc1703  00_explorer.ipynb" in earlier
    assert "5d8869148d29629a5a2cbe3c78934f2b8b932f9118d6448671e9bfb9a1f8940f  00_explorer.ipynb" in earlier


def test_the_file_browser_the_readme_and_the_pointers_agree_on_the_order():
    section = re.search(r"^## Lessons.*?^## ", (NOTEBOOKS[0].parents[1] / "README.md").read_text(), re.S | re.M)[0]
    assert re.findall(r"\(notebooks/(\w+\.ipynb)\)", section) == [path.name for path in NOTEBOOKS[1:]]
    assert [int(path.name[:2]) for path in NOTEBOOKS] == list(range(len(NOTEBOOKS)))
    assert sum(map(int, re.findall(r"\.ipynb\) \| (\d+) \|", section))) == 90
    for path, following in itertools.pairwise(NOTEBOOKS):
        assert re.search(rf"Next.*\({following.name}\)", notebooks.read(path).cells[-1].source), path.name


def test_copies_under_earlier_numbers_stay_as_they_are_and_stay_trusted(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    (folder := tmp_path / "mine").mkdir()
    released, edited = (nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]) for code in "12")
    theirs = {"12_the_gradient.ipynb": released, "03_bug_or_rounding.ipynb": edited}
    for name, notebook in theirs.items():
        nbformat.write(notebook, folder / name)
    before = {name: (folder / name).read_bytes() for name in theirs}
    digest = hashlib.sha256(before["12_the_gradient.ipynb"]).hexdigest()
    (digests := tmp_path / "digests").write_text(f"{notebooks.DIGESTS.read_text()}{digest}  12_the_gradient.ipynb\n")
    monkeypatch.setattr(notebooks, "DIGESTS", digests)
    assert notebooks.hand_out(folder) == len(NOTEBOOKS)
    assert before == {name: (folder / name).read_bytes() for name in theirs}
    assert [NotebookNotary().check_signature(notebooks.read(folder / name)) for name in theirs] == [True, False]
    said = capsys.readouterr().out
    assert "12_the_gradient.ipynb is now 03_the_gradient.ipynb" in said and said.count(" is now ") == 2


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
    cell = next(cell for cell in notebook.cells if cell.cell_type == "code")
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
    """All cells are run, and then all again in the same kernel, with each solution after its exercise."""
    notebook, again, solutions = notebooks.read(path), [], 0
    for cell in notebook.cells:
        if cell.cell_type == "code":
            again.append(cell.source)
        elif solution := re.match(r"<details><summary>Solution.*?```python\n(.*?)```", cell.source, re.S):
            again.append(f"assert not solved\n{solution[1]}assert solved")
            solutions += 1
    assert solutions == sum(source.count("solved = ") for source in code_of(path))
    notebook.cells += map(nbformat.v4.new_code_cell, [_MOVE_CONTROLS, *again])
    nbformat.write(notebook, tmp_path / path.name)
    shutil.copy(path.with_name("two_pass.py"), tmp_path)
    assert set(problems(execute(tmp_path / path.name))) <= {"too large"}  # it holds each picture twice


@pytest.mark.slow
def test_prints_before_a_live_figure_leave_its_picture_in_place(tmp_path):
    source = "from resizelab import teach\nfor k in range(6): print(k, flush=True)\n"
    source += "teach.live(lambda n=1: teach.axes().figure, n=[1, 2])"
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)]), tmp_path / "mine.ipynb")
    notebook = execute(tmp_path / "mine.ipynb")
    assert notebook.cells[0].outputs[0].text.split() == list("012345") and not problems(notebook)


def run_until(last, sources, scope):
    """Run cells in this process, up to the first that holds `last`."""
    for source in sources:
        exec(source, scope)
        if last in source:
            return scope
    raise AssertionError(f"No cell holds {last!r}.")


@pytest.mark.slow
def test_the_grid_of_formats_at_a_models_sizes():
    first, *rest = code_of(NOTEBOOKS[11])
    scope = run_until("SIDE, SIZE", [first], {"__name__": "__main__"}) | dict(SIDE=256, SIZE=224)
    table = run_until("table = survival(", rest, scope)["table"]
    ran = table[table["status"] == "ok"]
    assert set(table["status"]) <= {"ok", "unsupported"} and ran["output_size"].str[-1].eq(224).all()
    assert set(ran["verdict"]) <= {"identical", "rounding", "convention"}
    assert set(ran[ran["runner"] == "compiled"]["ran"]) == {"decomposition", "kernel"}
    plain = ran[ran["layout"].isin(["contiguous", "channels_last"]) & (ran["device"] == "cpu")]
    assert len(plain) >= 88 and set(plain["format"]) == {"kept"}
