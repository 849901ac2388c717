import json
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import nbformat
import pytest
import torch
from nbformat.sign import NotebookNotary
from PIL import Image

from resizelab._cli import main
from support import noise

ROOT = Path(__file__).parents[1]
SHIPPED = len(list(ROOT.glob("notebooks/*.ipynb")))


@pytest.fixture
def image(tmp_path):
    Image.fromarray(noise(12, 16, 3).byte().numpy()).save(tmp_path / "image.png")
    return str(tmp_path / "image.png")


def test_compare_prints_a_table_or_json(image, tmp_path, capsys):
    call = ["compare", image, "--mode", "bicubic", "--size", "9 × 20", "--backend", "aot_eager", "--dtype", "float32"]
    assert main([*call, "--html", str(tmp_path / "page.html"), "--align-corners"]) == 0
    assert "convention" in capsys.readouterr().out and "size=(9, 20)" in (tmp_path / "page.html").read_text()
    assert main([*call, "--json", "--requires-grad", "--runners", "eager,compiled"]) == 0
    rows = json.loads(capsys.readouterr().out)["findings"]
    assert [(row["runner"], row["of"], row["verdict"]) for row in rows] == [
        (name, of, "rounding") for of in ("output", "grad") for name in ("eager", "compiled")
    ]


@pytest.mark.slow
def test_an_ascii_terminal_gets_the_verdicts(image):
    command = [sys.executable, "-m", "resizelab", "compare", image, "--size", "5", "--runners", "eager"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, text=True)
    assert done.returncode == 0 and "identical" in done.stdout, done.stderr


def test_a_defect_or_an_error_exits_1(image, capsys):
    def zeroing(graph, _):
        return lambda *inputs: tuple(y * 0 for y in graph(*inputs))

    torch._dynamo.register_backend(zeroing, name="zeroing_for_tests")
    assert main(["compare", image, "--size", "5", "--backend", "zeroing_for_tests"]) == 1
    assert "defect" in capsys.readouterr().out
    assert main(["compare", image, "--size", "5", "--option", "no_such_option=1"]) == 1
    assert "error" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "exactly one"),
        (["--size", "0"], "at least 1"),
        (["--scale", "1,5"], "ambiguous"),
        (["--size", "99999"], "limit"),
        (["--size", "5", "--mode", "cubic"], "choose from"),
        (["--size", "5", "--backend", "none"], "No backend"),
        (["--size", "5", "--device", "nowhere"], "device"),
        (["--size", "5", "--timeout", "0"], "timeout"),
        (["--size", "5", "--runners", "gimp"], "Unknown runner"),
        (["--size", "5", "--html", "no/such/folder/page.html"], "folder"),
    ],
)
def test_bad_input_exits_2(image, arguments, cause, capsys):
    assert main(["compare", image, *arguments]) == 2
    assert cause in capsys.readouterr().err


def test_the_help_says_height_first(capsys):
    with pytest.raises(SystemExit):
        main(["compare", "--help"])
    assert "height×width" in capsys.readouterr().out


def test_lab_never_copies_over_a_file_and_trusts_only_the_kits_own(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    (folder := tmp_path / "notebooks").mkdir()
    first, second, *_ = sorted(ROOT.glob("notebooks/*.ipynb"))
    altered = first.read_text().replace("rl.explore()", "rl.explore( )")
    (folder / first.name).write_text(altered)
    (folder / second.name).write_bytes(second.read_bytes())
    assert main(["lab", str(folder), "--copy-only"]) == 0
    assert (folder / first.name).read_text() == altered
    notary = NotebookNotary()
    trusted = [notary.check_signature(nbformat.read(path, 4)) for path in sorted(folder.glob("*.ipynb"))]
    assert trusted == [False] + [True] * (SHIPPED - 1), "after editing a notebook, run make notebooks"


@pytest.mark.slow
def test_the_wheel_holds_the_notebooks_and_the_viewer(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site/resizelab/_views/js/viewer.js").exists()
    command = [sys.executable, "-m", "resizelab", "lab", tmp_path / "mine", "--copy-only"]
    subprocess.run(command, cwd=tmp_path / "site", check=True)
    assert (
        len(list((tmp_path / "mine").glob("*.ipynb")))
        == len(list(tmp_path.glob("site/resizelab/_notebooks/*.ipynb")))
        == SHIPPED
    )


def test_nothing_is_blanked_or_overwritten(image, tmp_path, capsys):
    Image.fromarray(noise(4, 4).numpy().astype("u2") * 10 + 1000).save(deep := str(tmp_path / "deep.png"))
    assert main(["compare", deep, "--size", "3", "--dtype", "uint8"]) == 2 and "wider dtype" in capsys.readouterr().err
    before = Path(image).read_bytes()
    assert main(["compare", image, "--size", "3", "--html", image]) == 2 and Path(image).read_bytes() == before


def test_a_pipe_is_written_to_and_stays_a_pipe(image, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as threads:
        page = threads.submit(pipe.read_text)
        assert main(["compare", image, "--size", "3", "--runners", "eager", "--html", str(pipe)]) == 0
        assert "</html>" in page.result(timeout=60) and pipe.is_fifo()


def test_verify_takes_a_file_inside_a_package(tmp_path, monkeypatch):
    (folder := tmp_path / "their_package/kernels").mkdir(parents=True)
    (folder.parent / "__init__.py").write_text("MODE = 'nearest'")
    (folder / "__init__.py").write_text("from torch.nn.functional import interpolate")
    (folder / "types.py").write_text(
        "import their_package\nfrom . import interpolate\n"
        "def resize(x, size):\n    return interpolate(x, size, mode=their_package.MODE)"
    )
    monkeypatch.setattr(sys, "path", sys.path.copy())
    flags = ["--mode", "nearest", "--axes", "1", "--dtype", "uint8", "--against", "eager"]
    try:
        assert main(["verify", f"{folder / 'types.py'}:resize", *flags]) == 0
    finally:
        for name in [name for name in sys.modules if name.startswith("their_package")]:
            del sys.modules[name]


def test_verifys_flags_reach_it(tmp_path, monkeypatch):
    monkeypatch.setattr("resizelab.verify", verify := Mock(), raising=False)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "flagged.py").write_text("from torch.nn.functional import interpolate")
    command = ["verify", f"{tmp_path / 'flagged.py'}:interpolate", "--mode", "nearest"]
    for flags, expected in (
        ([], [True, 300, True]),
        (["--no-large", "--timeout", "2", "--no-memory-format"], [False, 2, False]),
    ):
        main(command + flags)
        assert [verify.call_args.kwargs[name] for name in ("large", "timeout", "memory_format")] == expected
