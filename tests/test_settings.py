"""The user's own settings reach the workers, and only the runs that were made under them."""

import contextlib

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._torch.state import Setting
from support import noise, python, run_mine

CASE = rl.Case(noise(1, 2, 9, 11), mode="bilinear", size=(6, 14))


def tells(x, **call):
    state = torch.get_default_dtype(), torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32
    print(*state, torch._dynamo.config.specialize_int, end=";")
    return F.interpolate(x, **call) + 1


@contextlib.contextmanager
def changed():
    import torch._dynamo

    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.allow_tf32 = False
    try:
        with torch._dynamo.config.patch(specialize_int=True):
            yield
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")
        torch.backends.cudnn.allow_tf32 = True


def test_settings_reach_a_function_its_file_and_its_script(tmp_path):
    expected = "torch.float64 high False True;"
    with changed():
        result = run_mine(tells, CASE)
    assert result["mine"].printed == expected and result.environment["default_dtype"] == "torch.float64"
    assert run_mine(tells, CASE)["mine"].printed == "torch.float32 highest True False;"
    result.save(tmp_path / "saved.rlz")
    loaded = rl.load(tmp_path / "saved.rlz")
    assert loaded.environment["_dynamo.config.specialize_int"] == "True"
    assert "torch.set_default_dtype(torch.float64)" in loaded._comparison.settings.conditions.source()
    assert python(result.script("mine"), tmp_path).stdout.startswith(expected)


@pytest.mark.slow
def test_inductors_config_reaches_the_compile_and_is_undone():
    from torch._inductor import config

    with config.patch({"cpp.descriptive_names": False}):
        assert "cpp_fused_" not in rl.compare(CASE, runners=["compiled"])["compiled"].code
    assert "cpp_fused_" in rl.compare(CASE, runners=["compiled"])["compiled"].code


@pytest.mark.parametrize("name, text", [("hub.os.sep", "'x'"), ("_dynamo.config.verbose", "print(1)\nprint(2)")])
def test_a_setting_from_a_file_is_never_code(name, text):
    (line,) = Setting(name, text).source().splitlines()
    assert line.startswith("#")
