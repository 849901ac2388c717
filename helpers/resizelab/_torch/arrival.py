"""What rebuilds a user's modules in a worker. It travels inside the pickle, so a script needs no resizelab."""

import functools
import importlib.util
import linecache
import sys
import types
from collections.abc import Callable
from typing import Any

import torch


def module(name: str, file: str | None) -> types.ModuleType:
    """The module of this name, empty at first. Whatever is not sent is taken from its file, if it is asked for."""
    if name not in sys.modules:

        def missing(attribute: str) -> Any:
            if attribute.startswith("__") or not file:
                raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
            return from_file(name, file, attribute)

        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(__getattr__=missing, __file__=file)
    parent, _, child = name.rpartition(".")
    if parent in sys.modules:
        vars(sys.modules[parent]).setdefault(child, sys.modules[name])
    return sys.modules[name]


def namespace(name: str, file: str | None) -> dict[str, Any]:
    return vars(module(name, file))


def fill(target: types.ModuleType, values: dict[str, Any]) -> None:
    vars(target).update(values)


def from_file(name: str, file: str, attribute: str) -> Any:
    """A value that no pickle can hold, such as a lock, made anew by running the module's file."""
    held = namespace(name, file)
    if "__from_file__" not in held:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        held["__from_file__"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(held["__from_file__"])
        for op, state in kept("ops", {}).items():  # the file has put its own there
            finish_op(op, state)
    return getattr(held["__from_file__"], attribute)


def finish_function(function: Any, state: tuple[Callable[..., None], Any, list[Any]]) -> None:
    """The last item holds the modules and ops that the function uses, which only had to be unpickled."""
    set_state, own, _ = state
    set_state(function, own)


def extension(name: str, file: str) -> types.ModuleType:
    """A compiled module that is on no path, as `load_inline` builds. It is loaded once."""
    if getattr(sys.modules.get(name), "__file__", None) != file:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def custom_op(name: str, schema: str, tags: Any) -> Any:
    """It is registered once, as a compiled graph holds on to it. `finish_op` gives it its functions."""
    op: Any = kept(name, object.__new__(torch.library.CustomOpDef))
    if torch._library.custom_ops.OPDEFS.get(name) is not op:
        op.__init__(*name.split("::"), schema, None, tags)
    return op


def finish_op(op: Any, state: dict[str, Any]) -> None:
    kept("ops", {})[op] = state
    custom_op(op._qualname, op._schema, op._tags)
    vars(op).update(state["attributes"])
    for device, kernel in state["kernels"].items():
        op.register_kernel(device, kernel)
    for kind, rule in state["rules"].items():
        op.register_torch_dispatch(kind, rule)
    for device, dtype in state["casts"].items():
        if dtype:
            op.register_autocast(device, dtype)
    if state["vmap"]:
        op.register_vmap(state["vmap"])


def installed_op(module_name: str, name: str) -> Any:
    importlib.import_module(module_name)
    return torch._library.custom_ops.OPDEFS[name]


def triton_kernel(kind: Any, function: Any, options: dict[str, Any], lines: list[str], first_line: int) -> Any:
    """Triton reads a kernel's source as it wraps it. It gets the lines that it got then, whatever the file has now."""
    file = function.__code__.co_filename
    before = linecache.getlines(file)
    linecache.cache[file] = (0, None, ["\n"] * (first_line - 1) + lines, file)
    try:
        return kind(function, **options)
    finally:
        linecache.cache[file] = (0, None, before, file)


def kept(key: str, value: Any) -> Any:
    """The first value that this process got for the key. It outlasts the loads that reset all else."""
    return namespace("resizelab_kept", None).setdefault(key, value)


def cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
