"""The core needs no instrument, and an instrument only those below it."""

import re
import shutil
from pathlib import Path

import pytest

import resizelab
from support import python

PACKAGE = Path(resizelab.__file__).parent
PROGRAM = """import torch, resizelab as rl
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display
from IPython.utils.capture import capture_output

def shifted(x, size, mode):
    return torch.nn.functional.interpolate(x, size, mode=mode, align_corners=True)

case = rl.Case(rl.pattern("noise", (12, 17)), mode="bilinear", size=(9, 25))
result = rl.compare(case, runners=["eager"], custom={"mine": shifted})
finding = result.finding("mine")
print(rl.__file__, finding.verdict, finding.causes)
assert "mine: defect" in repr(result) and result.figure()._repr_png_().startswith(b"\\x89PNG")

view = rl.explore(case, runners=["decomposed"], custom={"mine": shifted})
view._controls.amount = "7x8"
assert view.wait()["mine"].output.shape[2:] == (7, 8) and "mine shows a defect" in view._viewer.scene["summary"]
view._why.answer({"title": "Measured weights"})
view._why.job.finish()
print([*view._why.titles], "<img" in view._why.html, view._viewer.scene["links"])

InteractiveShell.instance()
with capture_output() as shown:
    display(result, view)
print(sum("image/png" in output.data for output in shown.outputs), "pictures")
"""


@pytest.mark.slow
def test_with_every_instrument_deleted_the_core_compares_explains_draws_and_explores(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "site/resizelab")
    for folder in filter(Path.is_dir, (copy / "_instruments").iterdir()):
        shutil.rmtree(folder)
    done = python(PROGRAM, tmp_path, PYTHONPATH=str(copy.parent))
    assert done.stdout.splitlines() == [
        f"{copy / '__init__.py'} defect ('alignment',)",
        "['Measured weights'] True {'decomposed': {}, 'mine': {}}",
        "2 pictures",
    ], done.stderr


def test_a_script_imports_only_from_its_own_folder_and_the_core():
    """import-linter does the same for the Python."""
    imports = [
        (script, (script.parent / path).resolve())
        for script in PACKAGE.resolve().rglob("*.js")
        for path in re.findall(r'^import .* from "(.*)";', script.read_text("utf-8"), re.MULTILINE)
    ]
    assert len(imports) > 20
    for script, module in imports:
        assert module.is_file() and module.parent in (script.parent, PACKAGE.resolve() / "_views/js"), script
