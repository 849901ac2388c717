"""The user's own settings reach the workers, and only the runs that were made under them."""

import contextlib
import functools
import json
import zipfile

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._instruments.sharing import store
from resizelab._instruments.sharing.script import _set_up
from resizelab._torch.state import Setting
from script_runner import run_script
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


@pytest.mark.slow
def test_settings_reach_a_function_its_file_and_its_script(tmp_path):
    expected = "torch.float64 high False True;"
    with changed():
        result = run_mine(tells, CASE)
    assert result["mine"].printed == expected and result.environment["default_dtype"] == "torch.float64"
    assert run_mine(tells, CASE)["mine"].printed == "torch.float32 highest True False;"
    result.save(tmp_path / "saved.rlz")
    loaded = rl.load(tmp_path / "saved.rlz")
    assert loaded.environment["_dynamo.config.specialize_int"] == "True"
    assert "torch.set_default_dtype(torch.float64)" in _set_up(loaded._comparison.settings.conditions)
    assert python(result.script("mine"), tmp_path).stdout.startswith(expected)


@pytest.mark.slow
def test_inductors_config_reaches_the_compile_and_is_undone():
    from torch._inductor import config

    with config.patch({"cpp.descriptive_names": False}):
        assert "cpp_fused_" not in rl.compare(CASE, runners=["compiled"])["compiled"].code
    assert "cpp_fused_" in rl.compare(CASE, runners=["compiled"])["compiled"].code


@pytest.mark.parametrize(
    "name, text",
    [("hub.os.sep", "'x'"), ("_dynamo.config.verbose", "print(1)\nprint(2)"), ("autocast on cpu", "torch.load")],
)
def test_a_setting_from_a_file_is_never_code(name, text):
    (line,) = Setting(name, text).source().splitlines()
    assert line.startswith("#")


def by_matrix(x, size):
    rows, columns = (
        F.interpolate(torch.eye(n)[None], m, mode="linear")[0] for n, m in zip(x.shape[2:], size, strict=True)
    )
    return rows.T @ x @ columns


@pytest.mark.slow
def test_autocast_reaches_a_function_and_its_script():
    with torch.autocast("cpu", torch.bfloat16):
        here = by_matrix(CASE.input, CASE.size)
        result = run_mine(by_matrix, CASE)
    assert result["mine"].output.equal(here) and result.environment["autocast on cpu"] == "torch.bfloat16"
    assert "dtype=torch.bfloat16" in run_script(result.script("mine")).stdout
    assert run_mine(by_matrix, CASE)["mine"].output.dtype == torch.float32


def test_the_default_device_reaches_a_function_and_moves_nothing_of_the_kits():
    def mine(x, **call):
        print(torch.empty(1).device, end=";")
        return F.interpolate(x, **call, align_corners=True)

    with torch.device("meta"):  # it stands in for a GPU
        case = rl.Case(rl.pattern("noise", (9, 11)), mode="bilinear", size=(6, 14), requires_grad=True)
        result = rl.compare(case, backend="aot_eager", custom={"mine": mine})
        assert [result.finding(name, of="grad").blamed for name in ("eager", "compiled")] == [(), ()]
        assert result.finding("mine").causes == ("alignment",) and len(result.steps().table)
        assert all(result[name].status == "ok" for name in result)
    done = run_script(result.script("mine", of="grad"))
    assert result["mine"].printed == "meta;" and done.stdout.startswith("meta;") and done.code == 1, done.stderr


def precisions():
    backends = torch.backends
    return (
        backends.cuda.matmul.fp32_precision,
        backends.mkldnn.matmul.fp32_precision,
        backends.cudnn.conv.fp32_precision,
    )


@pytest.mark.parametrize(
    "lines",
    [
        "torch.set_float32_matmul_precision('high'); torch.backends.cuda.matmul.fp32_precision = 'ieee'",
        "torch.backends.cudnn.allow_tf32 = False; torch.backends.cudnn.conv.fp32_precision = 'tf32'",
        "torch.backends.cuda.matmul.allow_tf32 = True",
    ],
)
def test_tf32_arrives_however_it_was_set(lines):
    try:
        exec(lines)
        expected = f"{precisions()}\n"
        result = run_mine(lambda x, **call: print(precisions()) or F.interpolate(x, **call), CASE)
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.backends.cudnn.allow_tf32 = True
    assert result["mine"].printed == expected and run_script(result.script("mine")).stdout.startswith(expected)


def test_an_alias_arrives_and_the_recompile_limit_stops_nothing():
    from torch._inductor import config

    cases = rl.cases(shape=[(1, 1, 5, 6), (2, 1, 5, 6), (2, 3, 5, 6)], size=(4, 4))
    with config.patch(force_disable_caches=True):
        assert run_mine(lambda x, size: torch.tensor(config.force_disable_caches), CASE)["mine"].output
    with torch._dynamo.config.patch(cache_size_limit=1, error_on_recompile=True):
        table = rl.sweep(cases, runners=["compiled"], backend="aot_eager", dynamic=True, workers=1, progress=False)
    assert set(table["status"]) == {"ok"}


def a_pass(graph, token):
    pass


def test_a_setting_that_is_no_literal_is_only_named_and_a_report_has_no_path(tmp_path):
    from torch._inductor import config

    secret = functools.partial(a_pass, token="hun" + "ter2")
    paths = {"trace.debug_dir": "my-client", "cpp.cxx": (None, "/opt/my-client/g++"), "cpp.simdlen": 256}
    options = {"post_grad_custom_pre_pass": secret, "aot_inductor.output_path": "/my-client", "no_such_option": 1}
    with config.patch({"post_grad_custom_post_pass": secret, **paths}):
        result = rl.compare(CASE, runners=["eager", "compiled"], options=options)  # which is refused at no cost
    result.save(tmp_path / "saved.rlz"), result.to_html(tmp_path / "page.html")
    report, script = result.report("compiled", "eager"), result.script("compiled", "eager")
    saved = zipfile.ZipFile(tmp_path / "saved.rlz").read("result.json").decode()
    for text in report, script, saved, (tmp_path / "page.html").read_text():
        assert "hunter2" not in text and "post_grad_custom_post_pass" in text
    assert "my-client" not in report and "cpp.simdlen = 256" in report and "debug_dir = 'my-client'" in script

    manifest = json.loads(saved.replace("<partial>", repr(secret))) | {"version": 4}
    store._from_version_4(manifest)
    assert "hunter2" not in json.dumps([manifest["environment"], manifest["settings"]["torch"]])
