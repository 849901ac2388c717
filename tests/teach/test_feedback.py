"""What the exercises say to answers that are half right."""

import linecache
import os
import subprocess
import sys
from pathlib import Path

import pytest

from resizelab._instruments.sharing import notebooks

pytestmark = pytest.mark.slow
FOLDER = Path(__file__).parents[2] / "notebooks"
# For each exercise: its lesson, and a text from each cell that it needs.
NEEDS = {
    "def my_scatter": (3, ["class Nearest", "def check_scatter"]),
    "def my_linear": (3, ["def keep", "def sums_are_right"]),
    "def my_bilinear": (4, ["def watched", "def blend", "def check_shapes"]),
    "def my_other": (4, ["def watched", "def blend", "def check_shapes"]),
    "solved = is_used": (10, ["def sevens", "def entered", "def is_used"]),
}
ARANGE = {"torch.tensor([i + 0.5 for i in range(n_out)])": "torch.arange(n_out) + 0.5"}
NO_FLOAT = {"float(n_in)": "n_in"}
STEP = {"plain(x.shape[axis]) /": "x.shape[axis] /"}
VEC, TABLE = {".default": ".vec"}, {"decomposition_table": "op.py_kernels"}
ONE_PLANE = {"[..., taps] += of_output": ".scatter_add_(-1, taps.view(1, 1, -1), of_output)"}
EVEN_SHARES = {"* c.frac()).to": "* c.frac()).detach().add(x.float().mean() - x.float().mean().detach()).to"}
# The exercise, the student's changes, what must be said, and what must not.
ATTEMPTS = [
    ("def my_scatter", {}, "gradients were lost. The 17 outputs each sent a 1, and 10 never", "Nothing"),
    ("def my_scatter", {"[..., taps] += of_output": ".index_add(-1, taps, of_output)"}, "Nothing arrived", "added"),
    ("def my_scatter", {"+= of_output": "+= 3 * of_output"}, "the wrong sums", "lost"),
    ("def my_scatter", ONE_PLANE, "not for every channel", "Right"),
    ("def my_linear", EVEN_SHARES, "only if every output sends the same", "Right"),
    ("def my_linear", {"x[..., c.long()].float()": "x.float()[..., c.long()]"}, "in bfloat16: 1 of 2", "Right"),
    ("def my_bilinear", ARANGE, "input's width costs a compile. The guard that is left: 0/0: ", "output"),
    ("def my_bilinear", NO_FLOAT, "output's width costs a compile. The guard that is left: 0/0: ", "input"),
    ("def my_bilinear", {"return x": "return F.interpolate(x, size) + 0"}, "torch's own resize", "guard"),
    ("def my_bilinear", {"float(n_in)": "n_in.float()"}, "AttributeError", "Traceback"),
    ("def my_bilinear", {"float(n_in)": "{n_in: n_in}[n_in]"}, "with symbols for its sizes it raises", "Traceback"),
    ("def my_other", STEP, "from column 54 on", "compile"),
    ("def my_other", STEP | {"plain(x.shape[axis] - 1)": "x.shape[axis]"}, "even uncompiled", "guard"),
    ("def my_other", {"n.node.hint": "int(n)"}, "The guard that is left", "off by"),
    ("solved = is_used", VEC, "The op: right. The table: which", "keys: right"),
    ("solved = is_used", VEC | TABLE, "The op: right. The table: right. The keys: under", "Right"),
    ("solved = is_used", VEC | TABLE | {"[op]": "[*KEYS, op]"}, "Give only those", "keys: right"),
    ("solved = is_used", TABLE | {"[op]": "KEYS"}, "The table: right. The keys: right.", "op: right"),
]


def cells_of(lesson, texts):
    """The code of a lesson's first cell, and of those that hold one of the texts."""
    cells = notebooks.read(next(FOLDER.glob(f"{lesson:02}_*.ipynb"))).cells
    first, *rest = (cell.source for cell in cells if cell.cell_type == "code")
    return [first, *(source for source in rest if any(text in source for text in texts))]


def run(source, scope):
    """Dynamo reads the source of what it compiles, as a notebook lets it."""
    name = f"<cell {hash(source)}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), scope)


@pytest.mark.parametrize("exercise, changes, said, unsaid", ATTEMPTS, ids=[attempt[2] for attempt in ATTEMPTS])
def test_a_half_right_answer_is_told_in_a_few_lines_what_is_left(exercise, changes, said, unsaid, capsys):
    lesson, needed = NEEDS[exercise]
    *sources, answer = cells_of(lesson, [*needed, exercise])
    for old, new in changes.items():
        assert old in answer
        answer = answer.replace(old, new)
    scope = {"__name__": "__main__"}
    for source in [*sources, answer]:
        run(source, scope)
    out, err = capsys.readouterr()
    words = " ".join(out.split())
    assert not scope["solved"] and said in words and unsaid not in words and len((out + err).splitlines()) <= 6


def test_the_lesson_on_shapes_reads_the_same_with_torch_logs_set(tmp_path):
    (script := tmp_path / "cells.py").write_text("\n".join(cells_of(4, ["def watched", "[120, 120, 200, 120]"])))
    logging = os.environ | {"TORCH_LOGS": "recompiles_verbose,dynamo"}
    done = subprocess.run([sys.executable, script], env=logging, capture_output=True, text=True, check=True)
    lines = [line for line in done.stdout.splitlines() if line.startswith("width")]
    assert ["no recompile" in line for line in lines] == [True, True, False, True]
    assert "expected 120, actual 200" in lines[2] and "Recompiling" in done.stderr
