"""What a compiled forward costs, counted in the text of Inductor's C++."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import torch

_KERNEL = re.compile(r"^(\w+) = async_compile\.cpp_pybinding\(.*?'''(.*?)'''\)", re.S | re.M)
_WRAPPER = re.compile(r"^( *)def call\(.*?\n(.*?)^\1    return ", re.S | re.M)
_BUFFER = re.compile(r"empty_strided_cpu\(\((.*?)\), \((.*?)\), torch\.(\w+)\)")
_FOREIGN_CALL = re.compile(r"extern_kernels\.|torch\.ops\.|\baten\.|\.run\(")  # a native op, or a GPU's kernel
_CAST = re.compile(r"static_cast<int64_t>\((\d+)L?\)")
_LOOP = re.compile(r"for ?\(\w+ (\w+) ?= ?(\d+); ?\1 ?< ?(\d+); ?\1(?:\+\+|\+=(\d+))\)")
_PART = re.compile(r"(\w+) >= (\d+) && \1 < (\d+)")  # of a loop: its whole vectors, or the rest
_BRANCH = re.compile(r"(for|if|else|while)\b|.*\? tmp\d+\(\)")
_STATEMENT = re.compile(r"(auto )?tmp\w+(\[\w+\])? =|\w*ptr\d+\[|.*\.store\(|transpose_mxn|atomic_add")
_GATHER = re.compile(r" = .*ptr\d+.*\btmp\d")  # a load from an address that holds a computed value

Loops = dict[str, range]  # for each variable of a loop nest, the values that it takes


class Counts(NamedTuple):
    """A load or an operation on a whole vector counts once, as one on a single value does."""

    gathers: float  # loads at a computed index, for each value of the output
    ops: float  # statements that are run, for each value of the output
    lanes: int  # how many values most of those statements work on at once
    scratch_kb: float  # what is allocated besides the output


class _Unreadable(Exception):
    """The text does not say how often a statement runs."""


def count(code: str, output: torch.Tensor) -> Counts | None:
    """`code` is Inductor's module for `output`. None unless all the work is in C++ loops of fixed sizes."""
    wrapper = _WRAPPER.search(code)
    if not wrapper or _FOREIGN_CALL.search(wrapper[2]) or not output.numel():
        return None
    gathers = 0
    ops_by_lanes: Counter[int] = Counter()
    try:
        for name, source in _KERNEL.findall(code):
            calls = wrapper[2].count(f" {name}(")
            for statement, loops in _statements(source):
                runs = calls * math.prod(map(len, loops.values()))
                ops_by_lanes[_lanes(loops)] += runs
                gathers += runs if _GATHER.search(statement) else 0
        allocated = sum(_bytes(*buffer) for buffer in _BUFFER.findall(wrapper[2]))
    except _Unreadable:
        return None
    if not ops_by_lanes or allocated < output.nbytes:
        return None
    lanes, _ = ops_by_lanes.most_common(1)[0]
    values = output.numel()
    return Counts(gathers / values, ops_by_lanes.total() / values, lanes, (allocated - output.nbytes) / 1000)


def _statements(source: str) -> Iterator[tuple[str, Loops]]:
    """Each statement of a kernel, with the loops around it. Inductor puts every brace on a line of its own."""
    blocks: list[Loops] = [{}]
    coming: Loops = {}  # what holds in the block that opens next
    for line in _CAST.sub(r"\1", source).splitlines():
        line = line.strip()
        if line == "{":
            blocks.append(blocks[-1] | coming)
            coming = {}
        elif line == "}":
            blocks.pop()
        elif loop := _LOOP.fullmatch(line):
            coming = {loop[1]: range(int(loop[2]), int(loop[3]), int(loop[4] or 1))}
        elif line.startswith("if(C10_") and 2 * len(_PART.findall(line)) == line.count("&&") + 1:
            coming = {name: range(int(a), int(b), blocks[-1][name].step) for name, a, b in _PART.findall(line)}
        elif _BRANCH.match(line):
            raise _Unreadable
        elif _STATEMENT.match(line):
            yield line, blocks[-1]


def _lanes(loops: Loops) -> int:
    """A vectorised loop steps by its lanes. What is left over fills part of a vector, or gets a scalar loop."""
    vectorised = [values for name, values in loops.items() if values.step > 1 and f"{name}_tail" not in loops]
    if not vectorised:
        return 1
    return min(vectorised[-1].step, vectorised[-1].stop - vectorised[-1].start)


def _bytes(shape: str, strides: str, dtype: str) -> int:
    if re.search(r"[^\d, ]", shape + strides):  # a dynamic size
        raise _Unreadable
    sizes, steps = (map(int, re.findall(r"\d+", text)) for text in (shape, strides))
    last = sum((size - 1) * step for size, step in zip(sizes, steps, strict=True))
    return (last + 1) * getattr(torch, dtype).itemsize
