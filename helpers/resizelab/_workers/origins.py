"""Which of the code in this process is the user's own, and so has to be sent, and which is installed."""

import contextlib
import functools
import gc
import os
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import torch

_NEVER_THE_USERS = ("__main__", "__mp_main__", "torch", "torchgen", "functorch", "resizelab")


def is_users(module: Any) -> bool:
    """Whether this is a module that the user may be editing, and no installed library."""
    if type(module) is not ModuleType or str(module.__name__).partition(".")[0] in _NEVER_THE_USERS:
        return False
    file, folders = vars(module).get("__file__"), vars(module).get("__path__", ())
    place = file or next(iter(folders), None)
    return isinstance(place, str) and (not file or file.endswith(".py")) and not _is_installed(place)


def is_library(name: str) -> bool:
    """Whether a worker gets the module of this name by importing it."""
    module = sys.modules.get(name)
    return name != "__main__" and hasattr(module, "__spec__") and not is_users(module)


@functools.cache
def _is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path or path.startswith(sysconfig.get_path("stdlib"))


def is_built(module: Any) -> bool:
    """Whether it is a compiled extension that cannot be imported by its name."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    if not str(file).endswith(".so") or "." in module.__name__:
        return False
    found = PathFinder.find_spec(module.__name__)
    return not found or found.origin != file


def module_named(name: str) -> Any:
    """`load_inline` does not list its modules in `sys.modules`."""
    if name in sys.modules:
        return sys.modules[name]
    return next((m for m in gc.get_objects() if type(m) is ModuleType and vars(m).get("__name__") == name), None)


def op_libraries(with_extensions: bool) -> list[str]:
    """The shared libraries of the user's that may have registered ops. A package's own come with its import.

    Torch does not list one that was loaded as a Python extension. `load_inline` leaves its own in no list but the
    system's, with the file that built it beside it.
    """
    paths = set(torch.ops.loaded_libraries)
    if with_extensions:
        modules = [module for name, module in list(sys.modules.items()) if not name.startswith("torch.")]
        files = {str(vars(module).get("__file__")) for module in modules if type(module) is ModuleType}
        with contextlib.suppress(OSError):  # only Linux has it
            mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
            files |= {path for path in mapped if os.path.exists(os.path.dirname(path) + "/build.ninja")}
        paths |= {file for file in files if file.endswith(".so")}
    return sorted(path for path in paths if not _is_installed(path) and os.path.exists(path))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def words_in(code: CodeType) -> set[str]:
    """The globals, attributes and strings that it mentions."""
    return {word for each in nested_code(code) for word in each.co_names + each.co_consts if isinstance(word, str)}
