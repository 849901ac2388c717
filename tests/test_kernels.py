"""Triton kernels and built extensions reach the workers. There is no GPU here: see test_on_a_gpu.py."""

import importlib.util
import os
import sys

import pytest

from support import python

pytestmark = pytest.mark.slow
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")

KERNEL = """
import torch, triton
import triton.language as tl

@triton.jit
def source_of(i, n, m):
    return i * n // m

@triton.autotune(
    [triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 256})], ["count"], do_bench=lambda *_, **__: [1, 1, 1]
)
@triton.jit(do_not_specialize=["count"])
def gather(x, y, count, n, m, BLOCK: tl.constexpr):
    k = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + k, tl.load(x + k // m * n + source_of(k % m, n, m), k < count), k < count)

def nearest(x, size):
    y = x.new_empty(*x.shape[:2], *size)
    grid = lambda meta: (triton.cdiv(y.numel(), meta["BLOCK"]),)
    gather[grid](x.contiguous(), y, y.numel(), x.shape[2], size[0])
    return y

def describe(x, **_):
    jit = gather.fn
    print(type(jit).__name__, jit.do_not_specialize, len(gather.configs), source_of.src, jit.cache_key)
    return x
"""
IN_CELLS = f"""
import resizelab as rl
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
def cell(source):
    shell.run_cell(source, store_history=True).raise_error()
    return shell.user_ns
KERNEL = {KERNEL!r}
EDITED = KERNEL.replace("i * n // m", "(i * n + n // 2) // m")
"""


def run(program, folder, **environment):
    done = python(program, folder, IPYTHONDIR=str(folder), **environment)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_triton
def test_a_triton_kernel_is_sent_from_a_cell_or_a_module_and_again_when_edited(tmp_path):
    (tmp_path / "my_kernels.py").write_text(KERNEL)
    program = """
import importlib, pathlib
import my_kernels

def sent(function):
    run = rl.compare(rl.Case(rl.pattern("noise", (5,)), size=5), runners=[], custom={"mine": function})["mine"]
    assert run.status == "ok" and not run.message and "JITFunction ['count'] 2" in run.printed, run
    return run.printed

for source, line in (KERNEL, "i * n // m"), (EDITED, "n // 2"):
    scope = cell(source)
    printed = sent(scope["describe"])
    assert line in printed and scope["gather"].fn.cache_key in printed
pathlib.Path("my_kernels.py").write_text("# Two more lines\\n\\n" + EDITED)
assert "i * n // m" in sent(my_kernels.describe)  # as it still is in this process
assert "n // 2" in sent(importlib.reload(my_kernels).describe)
"""
    run(IN_CELLS + program, tmp_path)


@needs_triton
def test_a_triton_kernel_is_graded_under_the_interpreter(tmp_path):
    program = """
case = rl.Case(rl.pattern("noise", (40,), 3), size=(23,))
for source, verdict in (KERNEL, "identical"), (EDITED, "defect"):
    nearest = cell(source)["nearest"]
    result = rl.compare(case, runners=[], custom={"mine": lambda x, size, mode: nearest(x, size)})
    assert result.finding("mine").verdict == verdict, result["mine"]
"""
    run(IN_CELLS + program, tmp_path, TRITON_INTERPRET="1")


def test_an_extension_built_by_load_inline(tmp_path):
    pytest.importorskip("ninja")
    program = '''
import torch, resizelab as rl
from torch.utils.cpp_extension import load_inline

# Torch's own headers take a minute to compile, so this uses few of them.
source = """
#include <pybind11/pybind11.h>
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("source_of", [](int i, int n, int m) { return i * n / m; }); }
"""
built = load_inline("my_nearest", source, no_implicit_headers=True)
source_of = built.source_of
registers = """
#include <torch/csrc/stable/library.h>
STABLE_TORCH_LIBRARY(my_ops, m) { m.def("marker() -> ()"); }
"""
load_inline("my_ops", registers, no_implicit_headers=True, is_python_module=False)
as_a_module = source + registers.replace("my_ops", "more_ops")  # the default, of which torch keeps no list
load_inline("more_ops", as_a_module, no_implicit_headers=True)

def by_module(x, size, mode):
    assert torch.ops.my_ops.marker and torch.ops.more_ops.marker
    return x[..., [built.source_of(i, x.shape[2], size) for i in range(size)]]

def by_function(x, size, mode):
    return x[..., [source_of(i, x.shape[2], size) for i in range(size)]]

custom = {"module": by_module, "function": by_function}
result = rl.compare(rl.Case(rl.pattern("noise", (7,)), size=5), runners=[], custom=custom)
assert [result.finding(name).verdict for name in custom] == ["identical"] * 2, [result[name] for name in custom]
'''
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]  # where ninja is
    run(program, tmp_path, TORCH_EXTENSIONS_DIR=str(tmp_path), PATH=path)
