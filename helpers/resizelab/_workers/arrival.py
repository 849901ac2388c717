"""What rebuilds a user's modules in a worker. It travels inside the pickle, so a script needs no resizelab."""

import functools
import importlib.util
import linecache
import sys
import types
from collections.abc import Callable
from typing import Any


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
    """A value that no pickle can hold, such as a lock or a registered op, made anew by running the module's file."""
    held = namespace(name, file)
    if "__from_file__" not in held:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        held["__from_file__"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(held["__from_file__"])
    return getattr(held["__from_file__"], attribute)


def finish_function(function: Any, state: tuple[Callable[..., None], Any, list[Any]]) -> None:
    """The last item holds the modules that the function imports, which only had to be unpickled."""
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
