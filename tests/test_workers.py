"""Crashes, hangs, interrupts and the cache."""

import ctypes
import importlib
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._runners.runner import WorkerKind
from resizelab._workers import cache, pool
from support import noise, python, wait_until

CASE = rl.Case(noise(1, 2, 9, 11), mode="bilinear", size=(6, 14))
COMPILE = (
    "import resizelab as rl\n"
    "result = rl.compare(rl.Case(rl.pattern('noise', (5, 5)), mode='bilinear', size=3))\n"
    "print(result['compiled'], result.finding('compiled').verdict, result['eager'].status)\n"
)


def raises(x, **_):
    raise KeyError("planted")


def declines(x, **_):
    raise NotImplementedError("no volumes")


def test_each_failure_is_one_runs_status():
    lock = threading.Lock()
    custom = {
        "segfault": lambda x, **_: ctypes.string_at(0),
        "hang": lambda x, **_: sum(range(10**14)),  # holds the GIL
        "raises": raises,
        "declines": declines,
        "exits": lambda x, **_: sys.exit(3),
        "dies": lambda x, **_: os._exit(3),
        "list": lambda x, **_: x.tolist(),
        "unpicklable": lambda x, **_: lock,
        "talks": lambda x, **k: print("noise" * 10**5) or F.interpolate(x, **k),
    }
    result = rl.compare(CASE, runners=["eager"], custom=custom, timeout=1)
    statuses = "crashed timeout error unsupported error crashed error error ok"
    assert [result[name].status for name in custom] == statuses.split()
    assert "SIGSEGV" in result["segfault"].message and "planted" in result["raises"].message
    assert result["eager"].status == "ok" and result.finding("hang", "eager").verdict == "not-compared"


@pytest.mark.parametrize("stuck, status", [("while True: pass", "timeout"), ("ctypes.string_at(0)", "crashed")])
def test_a_function_that_never_answers_names_its_line(stuck, status):
    source = f"import ctypes\ndef resize(x, **_):\n    print('started')\n    {stuck}\n"
    run = rl.compare(CASE, runners=[], custom={"mine": rl.decomposition(CASE, source)}, timeout=0.5)["mine"]
    assert (run.status, run.line, run.printed) == (status, 4, "started\n")
    assert run.message.endswith(f"line 4, in resize\n    {stuck}")
    assert ("endless loop" in run.message) == (status == "timeout")


def on_second_call(misbehave):
    calls = []

    def function(x, **keywords):
        calls.append(1)
        return F.interpolate(x, **keywords) + (misbehave() if len(calls) == 2 else 0)

    return function


def test_sweep_and_compare_both_report_a_later_call():
    custom = {
        "raises": on_second_call(lambda: 1 / 0),
        "dies": on_second_call(lambda: os._exit(3)),
        "drifts": on_second_call(lambda: 9),
        "steady": on_second_call(lambda: 0),
    }
    result = rl.compare(CASE, runners=[], custom=custom)
    table = rl.sweep([CASE], runners=[], custom=custom, progress=False).set_index("runner")
    for name, words in {"raises": "ZeroDivisionError", "dies": "code 3", "drifts": "repeated calls"}.items():
        assert words in result[name].message and words in table["message"][name]
        assert words in " ".join(result.finding(name).notes)
    assert result.finding("drifts").verdict == table["verdict"]["drifts"] == "defect"
    assert not (result.finding("steady").notes or result["steady"].message or table["message"]["steady"])


def test_a_compile_has_the_priority_of_the_runs_beside_it():
    def priority(x, **keywords):
        return x * 0 + os.nice(0)

    result = rl.compare(CASE, runners=["decomposed", "compiled"], backend="aot_eager", decomposition=priority)
    assert result["compiled"].output.max() == result["decomposed"].output.max() == os.nice(0)


def test_a_long_wait_says_what_it_is_for(monkeypatch, capsys):
    monkeypatch.setattr(pool, "_LONG_WAIT", 0)
    rl.compare(CASE, runners=["compiled"], backend="aot_eager", custom={"mine": F.interpolate})
    said = capsys.readouterr().err
    assert "Waiting for torch.compile" in said and "Waiting for your function" in said


@pytest.mark.parametrize("error, status", [(NotImplementedError, "ok"), (KeyError, "error")])
def test_a_failing_backward_keeps_the_output(error, status):
    def hook(grad):
        raise error("planted")

    def function(x, **keywords):
        (y := F.interpolate(x, **keywords)).register_hook(hook)
        return y

    result = rl.compare(CASE.replace(requires_grad=True), runners=[], custom={"mine": function})
    assert (result["mine"].status, result.finding("mine").verdict) == (status, "rounding")
    assert "In the backward pass" in result.finding("mine", of="grad").explanation


def test_no_runner_alters_the_input_or_the_notebooks_state():
    def vandal(x, **keywords):
        torch.manual_seed(5), torch.set_num_threads(1), torch.set_default_dtype(torch.float64)
        return F.interpolate(x.zero_(), **keywords)

    def state():
        return torch.get_rng_state().tolist(), torch.get_num_threads(), torch.get_default_dtype()

    compiles = []
    own = torch.compile(lambda x: x + 1, backend=lambda graph, _: compiles.append(1) or graph)
    own(CASE.input)
    before, custom = state(), {"vandal": vandal, "next": lambda x, **k: F.interpolate(x, **k) + torch.zeros(1)}
    result = rl.compare(CASE.replace(requires_grad=False), backend="aot_eager", custom=custom)
    own(CASE.input)
    assert state() == before and compiles == [1] and torch.equal(result.case.input, noise(1, 2, 9, 11))
    assert "wrote to its input" in result["vandal"].message
    assert "vandal wrote to its input" in result.finding("vandal").notes
    assert result.finding("next").verdict == "rounding" and result["next"].output.dtype == torch.float32


def test_an_edited_module_is_not_answered_by_the_workers_old_copy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for value in (1, 22):
        (tmp_path / "edited_by_user.py").write_text(f"def resize(x, **_):\n    return x * 0 + {value}")
        module = importlib.reload(importlib.import_module("edited_by_user"))
        assert rl.compare(CASE, runners=[], custom={"mine": module.resize})["mine"].output.max() == value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def interrupt_when(path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with it ignored

    def watch():
        wait_until(lambda: path.exists() and path.read_text())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()


def hanging(path, when=lambda x: True):
    def function(x, **keywords):
        if when(x):
            path.write_text(str(os.getpid()))
            time.sleep(100)
        return F.interpolate(x, **keywords)

    return function


@pytest.mark.parametrize("waits", [rl.compare, lambda *a, **k: rl.explore(*a, **k).wait()], ids=["compare", "explore"])
def test_an_interrupt_stops_the_work_and_the_next_call_succeeds(tmp_path, waits):
    interrupt_when(tmp_path / "pid")
    with pytest.raises(KeyboardInterrupt):
        waits(CASE, runners=["eager"], custom={"mine": hanging(tmp_path / "pid")})
    wait_until(lambda: is_gone(int((tmp_path / "pid").read_text())))
    assert waits(CASE, runners=["eager"], custom={"mine": F.interpolate})["mine"].status == "ok"


def test_an_interrupted_sweep_keeps_its_finished_rows(tmp_path):
    interrupt_when(tmp_path / "pid")
    cases = rl.cases(shape=[(1, 1, 4, n) for n in range(2, 12)], size=3)
    with pytest.warns(UserWarning, match="interrupted"):
        custom = {"mine": hanging(tmp_path / "pid", lambda x: x.shape[-1] == 7 and not time.sleep(0.5))}
        table = rl.sweep(cases, runners=[], custom=custom, workers=1)
    assert table["case_id"].tolist() == [0, 1, 2, 3, 4] and table.attrs["interrupted"]
    wait_until(lambda: is_gone(int((tmp_path / "pid").read_text())))


@pytest.mark.slow
def test_nothing_outlives_a_killed_kernel(tmp_path):
    program = f"""
import pathlib, subprocess, resizelab as rl
def hangs(x, **_):
    subprocess.Popen(["sleep", "1000"])  # as a compiler would be
    pathlib.Path({str(tmp_path / "started")!r}).touch()
    sum(range(10**14))
rl.compare(rl.Case(rl.pattern("noise", (5, 5)), size=3), custom={{"hangs": hangs}})
"""
    kernel = subprocess.Popen([sys.executable, "-c", program])
    wait_until((tmp_path / "started").exists)
    children = [child.pid for child in psutil.Process(kernel.pid).children(recursive=True)]
    kernel.kill(), kernel.wait()
    assert len(children) >= 4
    wait_until(lambda: all(map(is_gone, children)))


@pytest.mark.slow
def test_with_no_compiler_the_panel_says_what_to_install(tmp_path):
    done = python(COMPILE, tmp_path, CXX="/no/such/compiler", RESIZELAB_CACHE_DIR=str(tmp_path))
    assert "unsupported" in done.stdout and "apt install g++" in done.stdout and done.stdout.endswith("ok\n"), done


@pytest.mark.slow
def test_two_notebooks_share_a_cache_and_a_damaged_one_says_how_to_clear_it(tmp_path):
    pool.stop()
    folder = {"RESIZELAB_CACHE_DIR": str(tmp_path / "cache")}
    both = [
        subprocess.Popen([sys.executable, "-c", COMPILE], env=os.environ | folder, stdout=subprocess.PIPE) for _ in "ab"
    ]
    assert all(b"ran='generated'" in process.communicate()[0] for process in both)
    files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert any(path.suffix == ".gch" or path.suffix == ".pch" for path in files)  # the headers are kept there too
    for path in files:
        os.truncate(path, min(100, path.stat().st_size // 2))
    done = python(COMPILE, tmp_path, **folder)
    assert "clear-cache" in done.stdout or ("ran='generated'" in done.stdout and "rounding" in done.stdout), done


def test_an_unwritable_cache_falls_back_to_a_scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("RESIZELAB_CACHE_DIR", str(tmp_path / "a file"))
    folder = cache.folder()
    assert folder.is_dir() and tmp_path not in folder.parents


def test_the_cache_has_a_cap_and_can_be_cleared(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIZELAB_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("RESIZELAB_CACHE_MB", "3")
    (tmp_path / "mine.txt").touch()
    for megabytes, is_kept in ((2, True), (4, False)):
        (path := cache.folder() / "code").write_bytes(bytes(megabytes * 2**20))
        pool.keep_cache_within_cap()
        assert path.exists() == is_kept
    (cache.folder() / "code").touch()
    rl.clear_cache()
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_off_a_terminal_a_long_wait_is_told_once(monkeypatch, capsys):
    monkeypatch.setattr(pool, "_LONG_WAIT", 0)
    polls = pool._polls(WorkerKind(compiles=True))
    for _ in range(5):
        next(polls)
        time.sleep(0.11)
    assert capsys.readouterr().err.count("Waiting for torch.compile") == 1
