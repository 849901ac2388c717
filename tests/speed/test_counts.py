"""Counting in Inductor's C++."""

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._instruments.speed.counts import Counts, count
from support import noise

# 3 rows of 20 values: a whole vector that is gathered as one, and then 4 lanes that are gathered one by one.
CODE = """
fused = async_compile.cpp_pybinding(['const float*'], r'''
extern "C" void kernel(const float* in_ptr0)
{
    for(int64_t x0=static_cast<int64_t>(0L); x0<static_cast<int64_t>(3L); x0+=static_cast<int64_t>(1L))
    {
        for(int64_t x1=static_cast<int64_t>(0L); x1<static_cast<int64_t>(20L); x1+=static_cast<int64_t>(16L))
        {
            if(C10_LIKELY(x1 >= static_cast<int64_t>(0) && x1 < static_cast<int64_t>(16L)))
            {
                auto tmp0 = in_ptr1[static_cast<int64_t>(x0)];
                auto tmp1 = at::vec::Vectorized<float>::loadu(in_ptr0 + static_cast<int64_t>(x1 + 20L*tmp0));
                auto tmp2 = tmp1 * tmp1;
                auto tmp3 = tmp2 + tmp1;
                tmp3.store(out_ptr0 + static_cast<int64_t>(x1 + 20L*x0));
            }
            if(C10_UNLIKELY(x1 >= static_cast<int64_t>(16L) && x1 < static_cast<int64_t>(20L)))
            {
                for (long x1_inner = 0; x1_inner < static_cast<int64_t>(4L); x1_inner++)
                {
                    tmpbuf[x1_inner] = in_ptr0[static_cast<int64_t>(tmp9[x1_inner] + 20L*x0)];
                }
            }
        }
    }
}
''')

def call(args):
    buf0 = empty_strided_cpu((250, ), (1, ), torch.int64)
    buf1 = empty_strided_cpu((3, 20), (20, 1), torch.float32)
    fused(arg0_1, buf0, buf1)
    return (buf1, )
"""
OUTPUT = torch.zeros(3, 20)


def test_each_statement_counts_as_often_as_it_runs():
    assert count(CODE, OUTPUT) == Counts(gathers=5 / 20, ops=9 / 20, lanes=16, scratch_kb=2)
    assert count(CODE.replace("    return", "    fused(buf1, buf0, buf1)\n    return"), OUTPUT).gathers == 10 / 20


@pytest.mark.parametrize(
    "old, new",
    [
        ("x0<static_cast<int64_t>(3L)", "x0<static_cast<int64_t>(ks0)"),
        ("x1 < static_cast<int64_t>(16L)", "x1 < static_cast<int64_t>(16L*ks0)"),
        ("(250, )", "(s0, )"),
        ("tmp1 * tmp1", "tmp0 ? tmp1() : 0"),
        ("auto tmp2 = tmp1 * tmp1;", "if (tmp1.all_zero())"),
        ("    return", "    extern_kernels.mm(buf0, buf1)\n    return"),
        ("    return", "    buf2 = torch.ops.aten.sort.default(buf1)\n    return"),
        ("cpp_pybinding", "triton"),
    ],
)
def test_nothing_is_guessed(old, new):
    assert old in CODE and count(CODE.replace(old, new), OUTPUT) is None


@pytest.mark.slow
def test_torchs_own_code_gathers_each_tap_and_a_function_that_is_not_compiled_has_no_counts():
    cases = [rl.Case(noise(1, 2, 30, 40), mode=mode, size=(21, 37)) for mode in ("bilinear", "bicubic")]
    table = rl.race(cases, {"as it is": F.interpolate}, backend=None, progress=False).table
    compiled = table["runner"] == "torch"
    assert list(table[compiled]["gathers"]) == [4, 16] and table[compiled]["code"].str.contains("kernel").all()
    assert (table[compiled]["ops"] > table[compiled]["gathers"]).all() and table[~compiled]["ops"].isna().all()
    assert table["speedup"].notna().all()
