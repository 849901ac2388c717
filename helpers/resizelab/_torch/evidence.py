"""Which ATen ops a call really ran, from the profiler. A dispatch mode would change what it observes."""

import contextlib
import os
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple
from unittest.mock import patch

import torch

_autograd: Any = torch.autograd
_SILENT = "6"  # above all of Kineto's levels
_KERNEL = re.compile(r"_?(upsample_|adaptive_avg_pool|avg_pool)")
_MOVES_DATA = re.compile(
    r"(as_strided|alias|clone|contiguous|copy|detach|empty|expand|permute|reshape|resize|select|slice|squeeze|to"
    r"|to_copy|unsqueeze|view|unsafe_view)(_|_like|_strided)?"
)


class Ops(NamedTuple):
    names: set[str]
    outermost: list[str]  # those that no other op called, in order

    def kernels(self, is_users: bool = False) -> tuple[str, ...]:
        """The native resize kernels. Torch pools to one pixel by `mean`, but a mean that a user takes is their own."""
        found = {name for name in self.names if _KERNEL.match(name)}
        is_alone = self._work() == ["mean"] and not is_users
        if "mean" in self.names and (is_alone or any("adaptive" in name for name in found)):
            found.add("mean")
        return tuple(sorted(found))

    def only_calls_kernel(self) -> bool:
        work = self._work()
        return len(work) == 1 and work[0] in self.kernels(is_users=True)

    def _work(self) -> list[str]:
        return [name for name in self.outermost if not _MOVES_DATA.fullmatch(name.lstrip("_"))]


@cache
def _config() -> Any:
    """Kineto logs each start and stop to stderr, unless its level is raised when it is first used."""
    config = torch.autograd.profiler.profile().config()
    with patch.dict(os.environ, KINETO_LOG_LEVEL=_SILENT):
        _start(config)
        _autograd._disable_profiler()
    return config


def _start(config: Any) -> None:
    activities = {torch.profiler.ProfilerActivity.CPU}
    _autograd._prepare_profiler(config, activities)
    _autograd._enable_profiler(config, activities)


def is_profiling() -> bool:
    return torch.autograd._profiler_enabled()


@contextlib.contextmanager
def profiled() -> Iterator[Ops]:
    """The ops that run meanwhile. They are filled in at the end, even one by an exception.

    The profiler's raw events take a third of a millisecond, which a sweep can afford for every case.
    """
    ops = Ops(set(), [])
    _start(_config())
    try:
        yield ops
    finally:
        _collect(_autograd._disable_profiler().experimental_event_tree(), ops, is_in_op=False)


def _collect(events: list[Any], ops: Ops, is_in_op: bool) -> None:
    for event in events:
        namespace, _, name = event.name.partition("::")
        if namespace == "aten":
            ops.names.add(name)
            if not is_in_op:
                ops.outermost.append(name)
        _collect(event.children, ops, is_in_op or namespace == "aten")
