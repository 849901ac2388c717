"""Stand-ins for CUDA, MPS, ARM, containers and Windows, each written from that system's sources or manual."""

import contextlib
import os
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._case.case import unchecked
from resizelab._case.definition import axes_of, problem_of
from resizelab._case.tensors import to_numpy, with_dtype
from resizelab._comparing.comparing import make_judge
from resizelab._instruments.compiler import stages
from resizelab._views.live import controls
from resizelab._workers import calls, environment, errors, pool, schedule
from resizelab._workers.settings import make_settings
from support import noise, python, wait_until

CASE = rl.Case(noise(1, 2, 9, 11), mode="bilinear", size=(6, 14))


def cuda_antialias(case):
    """The raw weights, their total, the quotients and the first pass are each held in the storage type."""

    def stored(values):
        return values.to(case.input.dtype).float()

    y = case.input.float()
    for axis in axes_of(case)[::-1]:
        centres = (torch.arange(axis.n_out) + 0.5) * axis.step
        t = ((torch.arange(axis.n_in) + 0.5 - centres[:, None]) / axis.width).abs()
        cubic = torch.where(t < 1, (1.5 * t - 2.5) * t * t + 1, (((t - 5) * t + 8) * t - 4) * -0.5 * (t < 2))
        raw = (1 - t).clamp(min=0) if case.mode == "bilinear" else cubic
        y = stored(y @ stored(stored(raw) / stored(raw.sum(1, keepdim=True))).T).mT
    return y.to(case.input.dtype)


def test_cudas_half_precision_antialias_has_its_own_bound():
    photo, beyond_the_cpus = rl.pattern("photo"), 0
    for case in rl.cases(
        photo, dtype=["bfloat16", "float16"], mode=["bilinear", "bicubic"], size=[(438, 230), (97, 301)], antialias=True
    ):
        output, on_cuda = to_numpy(cuda_antialias(case)), problem_of(case, device="cuda:0")
        assert (
            on_cuda.passes(output) and not on_cuda.passes(np.roll(output, 1, -1)) and not on_cuda.passes(output * 1.06)
        )
        beyond_the_cpus += not problem_of(case).passes(output)
    assert beyond_the_cpus


@pytest.mark.parametrize(
    "kernels, is_repeatable, scale, blamed",
    [
        (("one kernel",), True, 1, False),
        (("one kernel",), True, 1.5, True),
        ((), True, 1, True),
        ((), False, 1, False),
    ],
)
def test_the_ladder_blames_no_stage_for_atomic_adds(kernels, is_repeatable, scale, blamed, monkeypatch):
    result = rl.compare(CASE.replace(requires_grad=True), runners=["eager"])._comparison
    first, eager = replace(result["eager"], grad_kernels=kernels), result.settings.runners["eager"]
    runs = {"eager": first, "next": replace(first, name="next", grad=first.grad.nextafter(first.grad + 1) * scale)}
    monkeypatch.setattr(schedule, "run_again", lambda runner, _: runs[runner.name if is_repeatable else "eager"])
    judge = make_judge(result.case, result.settings.with_runners([eager, replace(eager, name="next")]))
    assert stages._changes(judge, *runs.values()) == (("gradient",) if blamed else ())


def test_a_device_fault_is_that_runs_status_and_its_process_is_not_reused():
    def asserts(x, size, mode):
        if size == 3:
            os.environ["SPOILED"] = "yes"
        if "SPOILED" in os.environ:
            raise RuntimeError("CUDA error: device-side assert triggered")
        return F.interpolate(x, size=size, mode=mode)

    table = rl.sweep(
        rl.cases(CASE.input, size=[2, 3, 4]), runners=[], custom={"mine": asserts}, workers=1, progress=False
    )
    assert table["status"].tolist() == ["ok", "error", "ok"] and "device-side assert" in table["message"][1]


def test_a_loaded_cuda_result_is_never_passed_off_as_the_cpus(tmp_path):
    result = rl.compare(CASE, runners=["eager", "decomposed"])
    result.environment.update(device="cuda:0", gpu="One model")
    result.save(tmp_path / "cuda.rlz")
    loaded = rl.load(tmp_path / "cuda.rlz")
    for question in (lambda: loaded.shrink("eager"), lambda: loaded.weights("eager"), loaded.stages, loaded.steps):
        with pytest.raises(ValueError, match="made on cuda:0"):
            question()
    assert "dtype=torch.float32, device='cuda:0')" in loaded.script("eager")
    loaded.environment["device"] = "cpu"  # so that only the model differs
    assert loaded.rerun().finding("eager", "eager (saved)").verdict == "identical"


class OnMps(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is torch.Tensor.cpu:
            return args[0].as_subclass(torch.Tensor)
        result = super().__torch_function__(function, types, args, kwargs)
        if isinstance(result, cls) and result.dtype == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        return result


def test_mps_is_offered_waited_for_and_never_sent_float64(monkeypatch):
    assert with_dtype(torch.tensor([1.6, 300]).as_subclass(OnMps), torch.uint8).tolist() == [2, 255]
    assert errors.classify(RuntimeError("The operator is not implemented on the MPS backend"))[0] == "unsupported"
    waited = []
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("mps"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    monkeypatch.setattr(torch.accelerator, "synchronize", waited.append)
    assert controls._devices() == ["cpu", "mps:0"]
    calls.Call(make_settings().runners["eager"], unchecked(CASE, input=CASE.input.to("meta"))).synchronise()
    assert waited == [torch.device("meta")]


def test_opencv_4_10_steps_nearest_exact_in_fixed_point():
    def old_opencv(x, size, mode):
        n = x.shape[-1]
        step = ((n << 16) + size // 2) // size
        return x[..., ((step // 2 - n % 2 + step * torch.arange(size)) >> 16).clamp(max=n - 1)]

    case = rl.Case(noise(1, 3, 1920), mode="nearest-exact", size=1333)
    finding = rl.compare(case, runners=[], libraries={"old": old_opencv}).finding("old")
    assert (finding.verdict, finding.causes) == ("convention", ("precision",)) and "fixed point" in finding.explanation


def test_opencv_on_arm_truncates_its_weights_to_7_bits():
    def along(y, m):
        n = y.shape[-1]
        c = ((torch.arange(m) + 0.5) * n / m - 0.5).clamp(0, n - 1)
        left = (128 * (1 - c.frac())).long()
        return (y[..., c.long()] * left + y[..., c.ceil().long()] * (128 - left) + 64) >> 7

    def on_arm(x, size, mode):
        return along(along(x.long().mT, size[0]).mT, size[1]).byte()

    case = rl.Case(noise(1, 3, 60, 70).byte(), mode="bilinear", size=(47, 101))
    finding = rl.compare(case, runners=[], libraries={"arm": on_arm}).finding("arm")
    assert (finding.verdict, finding.causes) == ("convention", ("precision",)) and "7-bit" in finding.explanation


def test_a_container_counts_its_own_cores_and_idle_workers_go(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(environment, "_CGROUP", tmp_path)
    for quota, cores in (("max 100000", 16), ("150000 100000", 2)):
        (tmp_path / "cpu.max").write_text(quota)
        assert environment.usable_cores() == cores
    monkeypatch.setattr(pool, "_LINGER", 0.2)
    pool._retire(pool._workers)
    rl.sweep(rl.cases(CASE.input, size=range(2, 40)), runners=["eager"], workers=4, progress=False)
    wait_until(lambda: sum(worker.alive and not worker.kind.compiles for worker in pool._workers) == 1)


@pytest.mark.slow
def test_a_home_folder_with_a_space_compiles_and_keeps_its_cache(tmp_path):
    program = (
        "import resizelab as rl\n"
        "print(rl.compare(rl.Case(rl.pattern('noise', (5, 5)), size=3), runners=['compiled'])['compiled'])"
    )
    home = tmp_path / "Ann O'Nymous"
    done = python(program, tmp_path, HOME=str(home), XDG_CACHE_HOME="", RESIZELAB_CACHE_DIR="")
    assert "ran='generated'" in done.stdout and list(home.rglob("*.so")), done


@pytest.mark.slow
def test_on_macos_no_process_forks_after_importing_torch(monkeypatch):
    def has_torch(pid):
        return any("libtorch" in region.path for region in psutil.Process(pid).memory_maps())

    if sys.platform != "linux":
        pytest.skip("it reads the memory maps of Linux")
    pool.stop()
    monkeypatch.setattr(pool, "_PRELOADS", False)
    try:
        result = rl.compare(CASE, runners=["eager", "opencv"], custom={"mine": lambda x, **_: os._exit(3)})
        assert result.finding("eager", "opencv").verdict == "rounding" and result["mine"].status == "crashed"
        assert has_torch(os.getpid()) and not has_torch(pool.running_server().process.pid)
    finally:
        pool.stop()


def test_native_windows_is_told_of_wsl(tmp_path):
    done = python("import os\ndel os.fork, os.register_at_fork\nimport resizelab\nresizelab.compare", tmp_path)
    assert "WSL" in done.stderr.splitlines()[-1] and "AttributeError" not in done.stderr


def test_cudas_documented_refusals_are_unsupported():
    for words in ("Too much shared memory required", "its backward does not have a deterministic implementation"):
        assert errors.classify(RuntimeError(words))[0] == "unsupported"


def test_an_input_that_does_not_fit_on_its_device_is_a_status():
    class TooLarge:
        def __reduce__(self):
            return exec, ("import torch; raise torch.OutOfMemoryError('CUDA out of memory')",)

    eager = rl.compare(CASE, runners=["eager"])._comparison.settings.runners["eager"]
    run = schedule.run_again(eager, TooLarge())
    assert run.status == "error" and "out of memory" in run.message
    assert schedule.run_again(eager, CASE).status == "ok"


def test_a_worker_selects_the_cases_device(monkeypatch):
    selected = []
    monkeypatch.setattr(torch.accelerator, "device_index", lambda k: selected.append(k) or contextlib.nullcontext())
    eager = rl.compare(CASE, runners=["eager"])._comparison.settings.runners["eager"]
    with calls.Call(eager, unchecked(CASE, input=SimpleNamespace(is_cpu=False, device=torch.device("cuda:1")))).ready():
        assert selected == [1]
