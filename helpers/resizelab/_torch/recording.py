"""What it takes to record ops: a dispatch mode, each op's schema, and the line that asked for the op."""

import inspect
import linecache
import os
import re
import sys
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
KIT_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_DECOMPOSITIONS = os.path.join(TORCH_FOLDER, "_decomp", "decompositions.py")
_CASTING = ("increase_prec", "decrease_prec")  # the closures of torch's casting decorator


class Place(NamedTuple):
    file: str
    function: str
    line: int
    source: str


class DispatchMode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and the guard against that takes a third of a second to load


map_leaves = pytree.tree_map_only


def leaves(kind: type, tree: Any) -> list[Any]:
    """Those of this type, in nested lists, tuples and dicts."""
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, kind)]


def storage_id(x: torch.Tensor) -> int:
    return x.untyped_storage()._cdata


def written_parameters(op: Any) -> list[str]:
    return [argument.name for argument in op._schema.arguments if argument.alias_info and argument.alias_info.is_write]


def parameters_of(op: Any) -> list[str]:
    return [argument.name for argument in op._schema.arguments]


def is_source(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    name = frame.f_code.co_qualname
    if file == _DECOMPOSITIONS:
        return not name.startswith("type_casts")
    return not file.startswith((TORCH_FOLDER, KIT_FOLDER))


def file_name(path: str) -> str:
    """As it is shown: with no folder of this machine, nor the made-up name of a notebook's cell."""
    return "a cell" if "ipykernel" in path else os.path.basename(path)


def running_place() -> Place:
    """The line that asked for the op that is running."""
    frame: Any = sys._getframe()
    while not is_source(frame):
        if frame.f_code.co_name in _CASTING and frame.f_code.co_filename == _DECOMPOSITIONS:
            return _decorator_of(frame)
        frame = frame.f_back
    code = frame.f_code
    line = frame.f_lineno
    names = [name for name in code.co_qualname.split(".") if not name.startswith("<")]  # no <listcomp> or <lambda>
    return _place_in(code, names[-1] if names else code.co_name, line)


def _place_in(code: CodeType, function: str, line: int) -> Place:
    return Place(file_name(code.co_filename), function, line, linecache.getline(code.co_filename, line).strip())


def _decorator_of(frame: Any) -> Place:
    """A cast belongs to the line of the decorator that asked for it."""
    while frame.f_code.co_name != "inner" or "f" not in frame.f_locals:
        frame = frame.f_back
    code = inspect.unwrap(frame.f_locals["f"]).__code__
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    below = next((k for k, text in enumerate(lines) if re.search(r"cast|^\s*def ", text)), 0)
    return _place_in(code, code.co_name, code.co_firstlineno + below)
