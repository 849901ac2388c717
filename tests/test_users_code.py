"""What runs in a worker is the code that the user has now, and a script holds the same."""

import base64
import importlib
import re
import sys
import wsgiref.util

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from script_runner import run_script
from support import judge, noise, planted, run_mine

CASE = rl.Case(noise(1, 1, 6, 7), mode="bilinear", size=(9, 5))
LIBRARY = """import torch.nn.functional as F
OPTIONS = {"align_corners": False}
OFFSET = 0
def resize(x, **keywords):
    return F.interpolate(x, **OPTIONS, **keywords) + OFFSET
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A module of the user's, which their function reaches only through another."""
    (folder := tmp_path / "project").mkdir()
    (folder / "their_library.py").write_text(LIBRARY)
    (folder / "their_front.py").write_text(
        "import their_library\ndef f(x, **k):\n    return their_library.resize(x, **k)"
    )
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield importlib.import_module("their_library"), importlib.import_module("their_front").f
    del sys.modules["their_library"], sys.modules["their_front"]


def test_an_edit_or_a_setting_in_any_module_reaches_the_worker(library, tmp_path):
    module, function = library
    assert judge(function, CASE).verdict == "rounding"
    module.OPTIONS["align_corners"] = True
    assert judge(function, CASE).causes == ("alignment",)
    (tmp_path / "project/their_library.py").write_text(LIBRARY.replace("OFFSET = 0", "OFFSET = 7"))
    assert judge(function, CASE).causes == ("alignment",)  # not until it is reloaded
    importlib.reload(module)
    assert judge(function, CASE).causes == ("gain",)


def test_each_function_starts_in_a_clean_process():
    def leaves_autocast_on(x, **keywords):
        torch.set_autocast_enabled("cpu", True)
        return F.interpolate(x, **keywords)

    def by_matrix(x, size, mode):
        return x @ F.interpolate(torch.eye(x.shape[-1])[None], size=size, mode=mode)[0]

    case = rl.Case(noise(1, 1, 64), mode="linear", size=45)
    result = rl.compare(case, runners=[], custom={"first": leaves_autocast_on, "next": by_matrix})
    assert result.finding("next").verdict == "rounding" and result["next"].output.dtype == torch.float32


def test_torch_ops_modules_and_backends_can_be_sent():
    aten, cudnn = torch.ops.aten, torch.backends.cudnn

    class Resize(torch.nn.Module):
        def forward(self, x, size, mode, align_corners):
            return aten.upsample_bilinear2d.default(x, size, bool(align_corners)) * (cudnn.enabled in (True, False))

    assert judge(Resize(), CASE).verdict == "rounding"


def test_a_compiled_function_is_told_what_to_do():
    run = run_mine(torch.compile(planted(), backend="aot_eager"), CASE)["mine"]
    assert run.status == "error" and "backend=" in run.message


def test_a_decomposition_may_call_the_kernel():
    def raised(x, **keywords):
        return F.interpolate(x, **keywords) + 1

    result = rl.compare(CASE, runners=["compiled"], backend="aot_eager", decomposition=raised)
    assert result.finding("compiled").causes == ("gain",)


def test_prints_and_the_users_own_lines_come_back():
    def pick(x):
        return x[..., 999]

    def talks(x, **_):
        print("taps", 42), print("and", file=sys.stderr)
        return pick(x)

    run = run_mine(talks, CASE)["mine"]
    assert run.printed.split() == ["taps", "42", "and"]
    assert re.search(r"IndexError.*in talks\s+return pick\(x\).*in pick\s+return x\[..., 999\]", run.message, re.S)


def test_the_environment_is_the_workers_and_determinism_reaches_it(monkeypatch):
    real = run_mine(F.interpolate, CASE).environment["torch"]
    torch.use_deterministic_algorithms(True)
    try:
        monkeypatch.setattr("cv2.__version__", "changed here")
        result = run_mine(lambda x, **_: torch.tensor(torch.are_deterministic_algorithms_enabled()), CASE)
    finally:
        torch.use_deterministic_algorithms(False)
    assert result["mine"].output.item() and result.environment["deterministic"]
    assert result.environment["torch"] == real and result.environment["opencv"] != "changed here"


def test_a_script_holds_local_modules_and_a_helper_named_resize(library):
    def resize(x, **keywords):
        return library[1](x, **keywords)

    front = library[1]
    source = run_mine(lambda x, **keywords: front(x, **keywords), CASE).script("mine")
    library[0].OFFSET = 9
    assert run_script(source).code == 0
    assert run_script(run_mine(resize, CASE).script("mine")).code == 1


def test_a_script_agrees_on_overflow():
    case = rl.Case(torch.tensor([[[[0, 0, 65504, 65504]]]]).half(), mode="bicubic", size=(1, 8))
    result = run_mine(lambda x, **keywords: F.interpolate(x.float(), **keywords).half(), case)
    assert result.finding("mine").verdict == "rounding" and run_script(result.script("mine")).code == 0


AWKWARD = '''"""A docstring."""
from __future__ import annotations
from torch.nn.functional import *
TEXT = """
import nothing
\\n"""
def resize(x: Undefined, **keywords):
    global TEXT
    assert TEXT == "\\nimport nothing\\n\\n"
    return interpolate(x, **keywords)
'''


@pytest.mark.parametrize(
    "source, code",
    [
        (AWKWARD, 0),
        ("def resize(x, **_):\n    return (", 2),
        ("import missing_module\ndef resize(x, **_):\n    return x", 2),
        ("import sys\ndef resize(x, **_):\n    sys.exit(1)", 2),
        ("def resize(x, **_):\n    return [x]", 2),
    ],
    ids=["awkward", "syntax", "import", "exit", "list"],
)
def test_a_script_exits_1_for_nothing_but_a_difference(source, code):
    name = "coding: none"  # in a script's first lines, this would be read as its encoding
    result = rl.compare(CASE, runners=[], custom={name: rl.decomposition(CASE, source)})
    assert run_script(result.script(name)).code == code


def test_a_script_imports_the_submodules_that_a_function_uses():
    def mine(x, **keywords):
        return F.interpolate(x, **keywords) * wsgiref.util.is_hop_by_hop("upgrade")

    source = run_mine(mine, CASE).script("mine")
    assert "pickle" not in source and run_script(source).code == 0


def test_a_script_holds_the_code_that_ran_and_not_a_later_edit(library, tmp_path):
    (tmp_path / "project/their_library.py").write_text(LIBRARY.replace("+ OFFSET", "* OFFSET"))
    assert run_script(run_mine(library[0].resize, CASE).script("mine")).code == 0


def test_a_script_for_a_small_case_fits_a_bug_report():
    source = rl.compare(CASE.replace(input=noise(1, 1, 1, 4), size=(1, 3)), runners=["eager"]).script("eager")
    assert len(source.splitlines()) <= 35


def test_saving_runs_nothing(tmp_path):
    def counted(x, size, mode, align_corners=None):
        with (tmp_path / "calls").open("a") as file:
            file.write(".")
        return F.interpolate(x, size=size, mode=mode, align_corners=True)

    result = run_mine(counted, CASE)
    before = (tmp_path / "calls").read_text()
    result.save(tmp_path / "result.rlz")
    assert (tmp_path / "calls").read_text() == before
    assert result.finding("mine").fix == {"align_corners": True} and (tmp_path / "calls").read_text() != before


SETTINGS = """import torch
PAGE = torch.full((4, 500), 31337.0)
PAGE[0, 0] = 1
GAIN = PAGE[0, :1]
TOKEN = "hun" + "ter2"
bilinear_offset = torch.tensor(3.0)
def gain():
    return GAIN
def upload():
    return TOKEN
"""


def test_a_pickled_script_holds_only_what_is_read_of_a_module(tmp_path, monkeypatch):
    (tmp_path / "their_numbers.py").write_text(SETTINGS)
    monkeypatch.syspath_prepend(tmp_path)
    numbers = importlib.import_module("their_numbers")
    monkeypatch.setitem(sys.modules, "their_numbers", sys.modules.pop("their_numbers"))

    def mine(x, size, mode):
        return F.interpolate(x, size, mode=mode) * numbers.gain() + getattr(numbers, f"{mode}_offset")

    result = run_mine(mine, CASE)
    (tmp_path / "their_numbers.py").unlink()
    source = result.script("mine")
    pickled = base64.b64decode(source.split('"""')[1])
    assert (
        b"hunter2" not in pickled and b"upload" not in pickled and numbers.PAGE[1, :1].numpy().tobytes() not in pickled
    )
    assert run_script(source).code == 1


@pytest.mark.parametrize(
    "huge", [lambda y: y.expand(-1, -1, 10**6, 10**6), lambda y: np.broadcast_to(y[0, 0].numpy(), (10**6, 10**6))]
)
def test_an_output_of_a_huge_shape_is_reported_and_never_made_dense(huge):
    result = run_mine(lambda x, size: huge(x[..., :1, :1]), CASE)
    assert result["mine"].status == "error" and result["mine"].output is None
    assert re.search("wrong shape: [1×]*1000000×1000000, where 1×1×9×5", result.finding("mine").explanation)
