"""A run that would meet something that stays in the user's process gets no verdict. Any other run gets one."""

import contextlib
import warnings
from unittest.mock import patch

import pytest
import torch
import torch.nn.functional as F
from torch.overrides import BaseTorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

import resizelab as rl
from resizelab._torch.overrides import current_overrides
from support import noise

aten = torch.ops.aten
CASE = rl.Case(noise(1, 2, 9, 11), mode="bilinear", size=(6, 14))


def sevens(x, size, *_):
    return x.new_full((*x.shape[:2], *size), 7)


def stopped(result):
    return [name for name in result if result[name].failure == "left behind"]


@contextlib.contextmanager
def kernel(op, key):
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):
        library.impl(op, sevens, key)
    try:
        yield
    finally:
        library._destroy()


def test_torch_itself_overrides_nothing():
    import torch._inductor.compile_fx  # noqa: F401 (it fills the tables)

    assert current_overrides().entries == current_overrides().modes == ()


@pytest.mark.parametrize(
    "mode", [BaseTorchFunctionMode(), FlopCounterMode(display=False)], ids=["function", "dispatch"]
)
def test_under_a_mode_no_run_of_torch_is_graded(mode):
    with mode:
        result = rl.compare(CASE, runners=["eager", "pillow"], custom={"mine": F.interpolate})
    assert stopped(result) == ["eager", "mine"] and result["pillow"].status == "ok"
    finding = result.finding("mine")
    assert finding.verdict == "not-compared" and "torch mode" in finding.explanation
    with pytest.raises(ValueError, match="torch mode"):
        result.script("mine")


def test_a_kernel_over_atens_stops_the_runs_that_call_that_op():
    def compared(case):
        return rl.compare(case, runners=["eager", "decomposed"], custom={"mine": F.interpolate})

    with kernel("upsample_bilinear2d", "CPU"):
        result = compared(CASE)
        assert stopped(result) == ["eager", "mine"] and "aten::upsample_bilinear2d" in result["mine"].message
        assert stopped(compared(CASE.replace(input=CASE.input.int())))[0] == "eager"  # it may take what torch's lacks
        assert not stopped(compared(CASE.replace(mode="bicubic")))
        assert not rl.verify(F.interpolate, mode="bilinear", dtype="uint8", progress=False).passed
        parity = rl.verify(F.interpolate, mode="bilinear", dtype="uint8", against="eager", progress=False)
        assert "error" in set(parity.table["outcome"])  # eager's run is stopped too, which is no refusal of its own
    with kernel("upsample_bilinear2d", "CUDA"):
        assert not stopped(compared(CASE))
    with kernel("upsample_bilinear2d_backward", "CPU"):
        result = compared(CASE.replace(requires_grad=True))
        assert [result.finding("mine", of=of).verdict for of in ("output", "grad")] == ["rounding", "not-compared"]
    with kernel("cumsum", "CPU"):
        assert stopped(rl.compare(CASE, runners=["eager"], custom={"mine": lambda x, size: x.cumsum(0)})) == ["mine"]


def test_a_kernel_from_cpp_shows_by_the_one_that_it_displaced():
    with kernel("upsample_bilinear2d", "CPU"), patch.object(torch.library, "_impls", set()):
        assert stopped(rl.compare(CASE, runners=["eager"])) == ["eager"]


def test_a_kernel_that_the_function_registers_for_itself_is_graded():
    def mine(x, size):
        with kernel("upsample_bilinear2d", "CPU"):
            return F.interpolate(x, size, mode="bilinear")

    assert rl.compare(CASE, runners=[], custom={"mine": mine}).finding("mine").verdict == "defect"


def compiled(case, backend):
    return rl.compare(case, runners=["eager", "decomposed", "compiled"], backend=backend)


def test_an_entry_in_inductors_table_stops_the_compiles_that_would_read_it():
    from torch._inductor.decomposition import decompositions

    smooth = CASE.replace(antialias=True)
    backend = "aot_eager_decomp_partition"
    assert not stopped(compiled(smooth, backend))  # now the caches have an answer
    with patch.dict(decompositions, {aten._upsample_bilinear2d_aa.default: sevens}):
        result = compiled(smooth, backend)
        assert stopped(result) == ["compiled"] and "_upsample_bilinear2d_aa" in result["compiled"].message
        assert not stopped(compiled(smooth, "aot_eager")) and not stopped(compiled(CASE, backend))
    assert compiled(smooth, backend)["compiled"].status == "ok"


def test_an_entry_in_the_other_tables_stops_its_readers():
    op = aten.upsample_bilinear2d.vec
    with patch.dict(torch._decomp.decomposition_table, {op: sevens}):
        assert stopped(compiled(CASE, "aot_eager")) == ["decomposed"]
    with patch.dict(op.py_kernels, dict.fromkeys(op.py_kernels, sevens)):
        assert stopped(compiled(CASE, "aot_eager")) == ["compiled"]
    assert not stopped(compiled(CASE, "aot_eager"))


@pytest.mark.slow
def test_a_lowering_stops_inductor():
    from torch._inductor.lowering import lowerings

    with patch.dict(lowerings, {aten._unsafe_index.Tensor: sevens}):
        assert stopped(compiled(CASE, "inductor")) == ["compiled"]
