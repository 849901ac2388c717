"""What runs in a worker is the code that the user has now, and a script holds the same."""

import importlib
import re
import sys

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from support import judge, noise, planted, python, run_mine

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


def test_a_script_holds_local_modules_and_a_helper_named_resize(library, tmp_path):
    def resize(x, **keywords):
        return library[1](x, **keywords)

    front = library[1]
    source = run_mine(lambda x, **keywords: front(x, **keywords), CASE).script("mine")
    library[0].OFFSET = 9
    done = python(source, tmp_path)
    assert done.returncode == 0, done.stderr
    assert python(run_mine(resize, CASE).script("mine"), tmp_path).returncode == 1


def test_a_script_agrees_on_overflow_and_exits_2_if_it_cannot_run(tmp_path):
    case = rl.Case(torch.tensor([[[[0, 0, 65504, 65504]]]]).half(), mode="bicubic", size=(1, 8))
    result = run_mine(lambda x, **keywords: F.interpolate(x.float(), **keywords).half(), case)
    assert result.finding("mine").verdict == "rounding" and python(result.script("mine"), tmp_path).returncode == 0
    source = rl.compare(CASE, runners=["opencv"]).script("opencv")
    assert python(f"import sys\nsys.modules['cv2'] = None\n{source}", tmp_path).returncode == 2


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
