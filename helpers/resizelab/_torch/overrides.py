"""What the user has put in the place of torch's own code, and stays behind in their process.

A worker cannot run these, so a run that would meet one is stopped. Forking the notebook would bring them along, but a
fork hangs while another thread is in OpenBLAS, and its child can run no backward on a machine with a GPU.
"""

import contextlib
import functools
import importlib
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch.utils._device import DeviceContext
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from .ops import find_op, from_torch, path_from_torch

_DECOMPOSITIONS = "_inductor.decomposition.decompositions"
_TABLES = ("_decomp.decomposition_table", _DECOMPOSITIONS, "_inductor.lowering.lowerings")  # as paths from `torch`
_ON_ANY_DEVICE = re.compile(r"|Autograd|Autocast|ADInplaceOrView|BackendSelect|Composite\w+")  # dispatch keys


class Overrides(NamedTuple):
    modes: tuple[str, ...]  # the classes of the active function modes and dispatch modes
    kernels: frozenset[tuple[str, str]]  # the name of an ATen op, and the dispatch key that has a new kernel
    entries: tuple[tuple[str, str], ...]  # a table that the compiler reads and a key of it, as paths from `torch`

    def kernel_among(self, names: set[str], device: str) -> str:
        """In a worker: an op of these that has a new kernel for this kind of device, which this process lacks."""
        met = {(name, key) for name, key in self.kernels if name in names}
        for name, key in sorted(met and met - _kernels()):
            if _ON_ANY_DEVICE.fullmatch(key.removesuffix(torch._C._dispatch_key_for_device(device))):
                return name
        return ""

    @contextlib.contextmanager
    def guarded(self, stop: Callable[[str], None], with_inductor: bool) -> Iterator[None]:
        """In a worker: with a stand-in for each entry, which calls `stop` with words for it if it is ever used."""
        entries = [(table, key) for table, key in self.entries if with_inductor or "_inductor" not in table]
        with contextlib.ExitStack() as stack:
            if entries and with_inductor:  # a graph from a cache would consult no table
                importlib.import_module("torch._inductor.compile_fx")
                stack.enter_context(from_torch("_inductor.config").patch(fx_graph_cache=False))
                stack.enter_context(from_torch("_functorch.config").patch(enable_autograd_cache=False))
            for table, key in entries:
                with contextlib.suppress(AttributeError):  # this process has no such op, so no run can meet it
                    stack.enter_context(_standing_in(table, key, stop))
            yield


@contextlib.contextmanager
def _standing_in(table: str, key: str, stop: Callable[[str], None]) -> Iterator[None]:
    def stand_in(*_: Any, **__: Any) -> None:
        stop(f"the function that is registered as torch.{table}[torch.{key}]")

    if _is_foreign(from_torch(table).get(from_torch(key))):
        yield  # it did arrive, as a setting or with a library that this process has imported too
        return
    try:
        with patch.dict(from_torch(table), {from_torch(key): stand_in}):
            _forget(table)
            yield
    finally:
        _forget(table)


def _forget(table: str) -> None:
    """Clear the cache in front of a table."""
    if table == _DECOMPOSITIONS:
        from_torch("_inductor.decomposition.fast_random_decomps").cache_clear()
    elif table.endswith(".py_kernels"):
        from_torch(table.removesuffix(".py_kernels"))._dispatch_cache.clear()


def _is_foreign(function: Any) -> bool:
    home = getattr(getattr(function, "func", function), "__module__", None)  # torch files some partials
    return function is not None and str(home).partition(".")[0] not in ("torch", "builtins", "_operator")


@functools.cache
def _resizes() -> list[Any]:
    """Each overload of each ATen op that resizes."""
    names = [
        name for name in torch._C._dispatch_get_all_op_names() if re.match("aten::_?(upsample|adaptive_avg)", name)
    ]
    return [find_op(name.replace("::", ".") + ("" if "." in name else ".default")) for name in names]


def _kernels() -> frozenset[tuple[str, str]]:
    """Those of any op that were registered from Python. One from C++ shows only as the kernel that it displaced."""
    found = [name.split("/")[1:] for name in list(torch.library._impls) if name.startswith("aten/")]
    for op in _resizes():
        displaced = re.findall(r"^(\w+)\S* \(inactive\)", torch._C._dispatch_dump(op.name()), re.MULTILINE)
        found += [[op.__name__, key] for key in displaced]
    return frozenset((name.partition(".")[0], key) for name, key in found if key != "Meta")


def _entries() -> Iterator[tuple[str, str]]:
    for table in _TABLES:
        module, _, name = table.rpartition(".")
        held = getattr(sys.modules.get(f"torch.{module}"), name, {})  # one that is not imported has not been changed
        for op, function in list(held.items()):
            if _is_foreign(function) and (key := path_from_torch(op)):
                yield table, key
    for op in _resizes():
        for key, function in list(op.py_kernels.items()):
            if _is_foreign(function):
                yield f"ops.{op}.py_kernels", f"_C.{key}"


def current_overrides() -> Overrides:
    """The default device is a function mode too, but it travels as a setting."""
    modes = [*torch.overrides._get_current_function_mode_stack(), *_get_current_dispatch_mode_stack()]
    names = tuple(type(mode).__name__ for mode in modes if not isinstance(mode, DeviceContext))
    return Overrides(names, _kernels(), tuple(_entries()))
