"""Which ATen ops a call really ran, from the profiler. A dispatch mode would change what it observes."""

import re
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import torch

T = TypeVar("T")
_KERNEL = re.compile(r"_?(upsample_|adaptive_avg_pool|avg_pool)")
_MOVES_DATA = re.compile(
    r"(as_strided|alias|clone|contiguous|copy|detach|empty|expand|permute|reshape|resize|select|slice|squeeze|to"
    r"|to_copy|unsqueeze|view|unsafe_view)(_|_like|_strided)?"
)


class Ops(NamedTuple):
    names: set[str]
    outermost: list[str]  # those that no other op called, in order

    def kernels(self) -> tuple[str, ...]:
        """The native resize kernels. Pooling to one pixel has `mean` as its kernel."""
        found = {name for name in self.names if _KERNEL.match(name)}
        if "mean" in self.names and (self._work() == ["mean"] or any("adaptive" in name for name in found)):
            found.add("mean")
        return tuple(sorted(found))

    def only_calls_kernel(self) -> bool:
        work = self._work()
        return len(work) == 1 and work[0] in self.kernels()

    def _work(self) -> list[str]:
        return [name for name in self.outermost if not _MOVES_DATA.fullmatch(name.lstrip("_"))]


@cache
def _legacy_config() -> Any:
    from torch.autograd import profiler_legacy

    with warnings.catch_warnings(action="ignore"):
        return profiler_legacy.profile().config()


def is_profiling() -> bool:
    return torch.autograd._profiler_enabled()


def profile(function: Callable[..., T], *arguments: Any) -> tuple[T, Ops]:
    """The call's value, and the ops that it ran.

    The raw events of the legacy profiler cost microseconds, which a sweep can afford for every case.
    """
    autograd: Any = torch.autograd
    autograd._enable_profiler_legacy(_legacy_config())
    try:
        value = function(*arguments)
    finally:
        threads = autograd._disable_profiler_legacy()
    ops = Ops(set(), [])
    for thread in threads:
        in_op = [False]  # for each open range: whether it is an op, or inside one
        for event in thread:
            kind = event.kind()
            if kind == "push":
                namespace, _, name = event.name().partition("::")
                if namespace == "aten":
                    ops.names.add(name)
                    if not in_op[-1]:
                        ops.outermost.append(name)
                in_op.append(in_op[-1] or namespace == "aten")
            elif kind == "pop" and len(in_op) > 1:
                in_op.pop()
    return value, ops
