"""What is expected of CUDA. These run wherever there is a GPU. test_cuda_outputs.py needs none."""

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from support import noise

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")]


def on_gpu(*shape, dtype=torch.float32, layout=torch.contiguous_format):
    return noise(*shape, dtype=dtype).cuda().contiguous(memory_format=layout)


def eager(case):
    return rl.compare(case, runners=["eager"])


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_every_runner_runs_and_the_result_loads_onto_the_cpu(dtype, tmp_path):
    x = on_gpu(1, 3, 6, 8, dtype=dtype, layout=torch.channels_last)[0][None]
    result = rl.compare(rl.Case(x, mode="bilinear", size=(9, 5), requires_grad=True))
    assert [result[name].ran for name in ("eager", "compiled", "decomposed")] == [
        "kernel",
        "generated",
        "decomposition",
    ]
    assert not any(result.finding(name, of=of).blamed for name in list(result)[1:] for of in ("output", "grad"))
    result.save(tmp_path / "cuda.rlz")
    loaded = rl.load(tmp_path / "cuda.rlz")
    assert loaded.case.input.is_cpu and loaded.case.input.stride() == x.stride() and "gpu" in loaded.environment


@pytest.mark.parametrize("mode, n, m", [("nearest", 12, 74), ("nearest", 14, 46), ("nearest-exact", 12, 37)])
def test_a_backward_that_breaks_ties_otherwise_is_blamed(mode, n, m):
    x = on_gpu(1, 1, n, n).requires_grad_()
    y, g = F.interpolate(x, size=m, mode=mode), on_gpu(1, 1, m, m)
    disagree = bool((y.double() * g).sum() != (x.double() * torch.autograd.grad(y, x, g)[0]).sum())
    assert bool(eager(rl.Case(x, mode=mode, size=m)).finding("eager", of="grad").blamed) == disagree


def test_a_window_of_65536_in_float16_is_blamed_if_it_gives_zeros():
    case = rl.Case(on_gpu(1, 4, 512, 512, dtype=torch.float16, layout=torch.channels_last), mode="area", size=2)
    assert bool(eager(case).finding("eager").blamed) == (not F.interpolate(case.input, **case.keywords).any())


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
def test_the_channels_last_backward_runs(mode):
    def mine(x, **call):
        y = F.interpolate(x, **call)
        y.register_hook(lambda g: print(g.is_contiguous(memory_format=torch.channels_last)))
        return y

    case = rl.Case(on_gpu(2, 16, 6, 8, layout=torch.channels_last), mode=mode, size=(12, 16), requires_grad=True)
    result = rl.compare(case, runners=[], custom={"mine": mine})
    assert result["mine"].printed == "True\n" and not result.finding("mine", of="grad").blamed


def test_area_by_a_stored_third_is_rounding():
    case = rl.Case(on_gpu(1, 4, 6, 62, dtype=torch.float16, layout=torch.channels_last), mode="area", size=(6, 21))
    assert eager(case).finding("eager").verdict == "rounding"


def test_too_much_shared_memory_is_a_refusal():
    result = eager(rl.Case(on_gpu(1, 1, 1024, 1024), mode="bicubic", size=16, antialias=True))
    assert result["eager"].status in ("ok", "unsupported") and not result.finding("eager").blamed


def test_under_deterministic_algorithms_no_edit_passes_unreached(deterministic):
    case = rl.Case(on_gpu(1, 2, 6, 8), mode="bilinear", size=(9, 5), requires_grad=True)
    result = rl.compare(
        case, runners=["compiled"], decomposition=lambda x, size, mode: x.new_zeros(1, 2, *size) + x.sum()
    )
    assert "never reached" in result["compiled"].message or result.finding("compiled").blamed
    assert eager(case.replace(mode="bicubic"))["eager"].status == "ok"  # its backward may decline


@pytest.mark.parametrize("precision", ["highest", "high"])
def test_tf32_reaches_the_workers(precision):
    def by_matrix(x, size, mode):
        return x @ torch.eye(64, device=x.device).repeat_interleave(2, dim=1)

    case = rl.Case(on_gpu(1, 8, 64, 64) / 7, size=(64, 128))
    torch.set_float32_matmul_precision(precision)
    try:
        is_rounded = not torch.equal(by_matrix(case.input, 0, ""), F.interpolate(case.input, **case.keywords))
        finding = rl.compare(case, runners=[], custom={"mine": by_matrix}).finding("mine")
    finally:
        torch.set_float32_matmul_precision("highest")
    assert finding.causes == (("precision",) if is_rounded else ())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_division_in_triton_is_rounding_or_named_as_precision(dtype):
    case = rl.Case(on_gpu(1, 2, 513, 513, dtype=dtype), mode="bilinear", size=400)
    finding = rl.compare(case, runners=["compiled"], dynamic=True).finding("compiled")
    assert finding.verdict == "rounding" or (dtype, finding.causes) == (torch.float64, ("precision",))


def test_a_full_gpu_is_a_status():
    case = rl.Case(on_gpu(1, 1, 7000, 7000), size=8)
    eager(rl.Case(on_gpu(1, 1, 4, 4), size=8))  # the worker has its context before the memory goes
    filler = torch.empty(torch.cuda.mem_get_info()[0] - 2**20 * 300, dtype=torch.uint8, device="cuda")
    run = eager(case)["eager"]
    del filler
    torch.cuda.empty_cache()
    assert run.status == "error" and "out of memory" in run.message


def test_the_gpus_generator_is_seeded_and_an_idle_worker_holds_no_cache():
    def noisy(x, **call):
        torch.empty(2**30, dtype=torch.uint8, device=x.device)
        return F.interpolate(x, **call) + torch.rand((), device=x.device)

    case, free = rl.Case(on_gpu(1, 1, 4, 4), size=3), torch.cuda.mem_get_info()[0]
    first, second = (rl.compare(case, runners=[], custom={"mine": noisy})["mine"].output for _ in range(2))
    assert torch.equal(first, second) and free - torch.cuda.mem_get_info()[0] < 2**31


@pytest.mark.parametrize("antialias", [False, True])
def test_eager_passes_against_itself_though_its_sums_vary_and_it_refuses_some_sizes(antialias):
    keywords = dict(mode="bicubic", antialias=antialias, dtype=["float16", "float32"], large=False)
    rl.verify(F.interpolate, **keywords, device="cuda", against="eager", progress=False).assert_passed()


def test_a_wrong_half_gradient_fails_against_eager():
    def steep(x, **call):
        if x.requires_grad:
            (x := x.clone()).register_hook(lambda grad: 1.05 * grad)
        return F.interpolate(x, **call)

    report = rl.verify(steep, mode="bilinear", dtype="float16", device="cuda", against="eager", progress=False)
    assert not report.passed and "1.05" in str(report)
