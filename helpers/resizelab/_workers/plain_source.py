"""A user's function as source that stands alone: with the literals, functions and libraries that it uses."""

import ast
import functools
import inspect
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any

import torch

from .._torch import ops
from .._torch.listing import PARSING, global_names

_NEVER_THE_USERS = ("__main__", "__mp_main__", "torch", "torchgen", "functorch", "resizelab")


class _NoSource(Exception):
    pass


def is_users(module: Any) -> bool:
    """Whether this is a module that the user may be editing, and no installed library."""
    if type(module) is not ModuleType or str(module.__name__).partition(".")[0] in _NEVER_THE_USERS:
        return False
    file, folders = vars(module).get("__file__"), vars(module).get("__path__", ())
    place = file or next(iter(folders), None)
    return isinstance(place, str) and (not file or file.endswith(".py")) and not _is_installed(place)


@functools.cache
def _is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path or path.startswith(sysconfig.get_path("stdlib"))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def plain_source(function: Callable[..., Any]) -> str:
    """Source that binds the function to the name `function`. Empty where text could do otherwise than the function."""
    try:
        with PARSING:
            return "\n".join(dict.fromkeys(_bind("function", function, {})))
    except (_NoSource, OSError, SyntaxError, ValueError, RecursionError):
        return ""


def _bind(name: str, value: Any, bound: dict[str, Any]) -> Iterator[str]:
    """The statements that give a name its value, after those for everything that it uses."""
    if name in bound:
        if bound[name] is not value:  # two closures use one name for different things
            raise _NoSource
        return
    bound[name] = value
    home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or ""
    alias = "" if getattr(value, "__name__", "") == name else f" as {name}"
    if home.partition(".")[0] == "resizelab" or is_users(value):
        raise _NoSource
    if path := ops.path_from_torch(value):
        yield f"{name} = __import__('torch').{path}"
    elif inspect.ismodule(value):
        yield f"import {home}{alias}"
    elif _is_importable(home, value):
        yield f"from {home} import {value.__name__}{alias}"
    elif inspect.isfunction(value):
        yield from _define(name, value, bound)
    else:
        yield f"{name} = {ast.unparse(_literal(value))}"


def _define(name: str, function: Any, bound: dict[str, Any]) -> Iterator[str]:
    node = _syntax_of(function)
    if isinstance(node, ast.Lambda):
        text = f"{name} = {ast.unparse(node)}"
    else:
        node.name, node.returns, node.decorator_list = name, None, []
        text = f"\n{ast.unparse(node)}\n"
    scope = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    for used in global_names(text):
        if used in scope:
            yield from _bind(used, scope[used], bound)
    for inner in ast.walk(node):  # `import PIL` does not bring `PIL.Image`
        if isinstance(inner, ast.Attribute):
            head, _, rest = ast.unparse(inner).partition(".")
            if inspect.ismodule(bound.get(head)) and (module := f"{bound[head].__name__}.{rest}") in sys.modules:
                yield f"__import__({module!r})"
    yield text


def _is_importable(home: str, value: Any) -> bool:
    """Whether the value is an installed library's."""
    module, name = sys.modules.get(home), getattr(value, "__name__", "")
    return home != "__main__" and not is_users(module) and hasattr(module, name) and getattr(module, name) is value


def _literal(value: Any) -> ast.expr:
    if isinstance(value, torch.dtype | torch.memory_format):
        return ast.Name(repr(value).replace("torch", "__import__('torch')"))
    if type(value) not in (bool, int, float, str, bytes, tuple, list, dict, set, type(None)):
        raise _NoSource
    ast.literal_eval(repr(value))  # it raises ValueError for a container of anything else
    return ast.Name(repr(value))


def _syntax_of(function: Any) -> ast.Lambda | ast.FunctionDef:
    """The function's own text, without annotations, and with its defaults as the values that they had."""
    code = function.__code__
    tree = ast.parse("".join(inspect.findsource(code)[0]))
    # A file may have been edited since it was imported. A cell, which is in no file, is never edited.
    is_file = os.path.exists(code.co_filename)
    is_stale = is_file and code not in nested_code(compile(tree, "", "exec", dont_inherit=True))
    kind = ast.Lambda if code.co_name == "<lambda>" else ast.FunctionDef
    nodes = [node for node in ast.walk(tree) if isinstance(node, kind) and _first_line(node) == code.co_firstlineno]
    if is_stale or len(nodes) != 1 or vars(function).keys() - {"__wrapped__"}:
        raise _NoSource
    node: Any = nodes[0]
    for inner in ast.walk(node):
        if isinstance(inner, ast.arg):
            inner.annotation = None
        elif isinstance(inner, ast.Global | ast.Nonlocal) or _imports_users_module(inner):
            raise _NoSource
    arguments, given = node.args, function.__kwdefaults__ or {}
    arguments.defaults = [_literal(value) for value in function.__defaults__ or ()]
    arguments.kw_defaults = [_literal(given[a.arg]) if a.arg in given else None for a in arguments.kwonlyargs]
    return node


def _first_line(node: Any) -> int:
    """As a code object counts it: that of the first decorator, if there is one."""
    return [*getattr(node, "decorator_list", []), node][0].lineno


def _imports_users_module(node: ast.AST) -> bool:
    if isinstance(node, ast.ImportFrom):
        return node.level > 0 or is_users(sys.modules.get(node.module or ""))
    return isinstance(node, ast.Import) and any(is_users(sys.modules.get(alias.name)) for alias in node.names)
