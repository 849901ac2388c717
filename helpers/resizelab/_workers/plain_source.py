"""A user's function as source that stands alone, with the constants, helpers and modules of theirs that it uses."""

import ast
import dis
import functools
import inspect
import symtable
import sys
import sysconfig
import textwrap
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any

import torch

from .._torch import ops
from .._torch.listing import PARSING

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
        scope = _Scope(())
        with PARSING:
            scope.bind("function", function)
        return scope.text()
    except (_NoSource, OSError, SyntaxError, ValueError, RecursionError):
        return ""


class _Scope:
    """The statements that give some names their values, each after those for everything that it uses."""

    def __init__(self, within: tuple[ModuleType, ...]) -> None:
        self.within = within
        self.values: dict[str, Any] = {}
        self.statements: dict[str, str] = {}
        self.modules: dict[str, _Scope] = {}

    def text(self) -> str:
        makers = []
        for name, inner in self.modules.items():
            members = ", ".join(f"{member}={member}" for member in inner.values)
            body = f"import types\n{inner.text()}\nreturn types.SimpleNamespace({members})"
            makers.append(f"def make_{name}():\n{textwrap.indent(body, '    ')}\n\n{name} = make_{name}()")
        return "\n".join([*makers, *self.statements.values()])

    def bind(self, name: str, value: Any) -> None:
        if name in self.values:
            if self.values[name] is not value and (_literal(value) or 0) != _literal(self.values[name]):
                raise _NoSource  # two closures use one name for different things
            return
        self.values[name] = value
        home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or ""
        if home.partition(".")[0] == "resizelab" or is_users(value):
            raise _NoSource
        if path := ops.path_from_torch(value):
            statement = f"{name} = __import__('torch').{path}"
        elif inspect.ismodule(value):
            statement = f"import {home}" if home == name else f"import {home} as {name}"
        elif (literal := _literal(value)) is not None:
            statement = f"{name} = {literal}"
        elif _is_importable(home, value):
            statement = f"from {home} import {value.__name__}"
            if value.__name__ != name:
                statement += f" as {name}"
        elif inspect.isfunction(value):
            statement = self._define(name, value)
        else:
            raise _NoSource
        self.statements[name] = statement

    def _define(self, name: str, function: Any) -> str:
        node = _syntax_of(function)
        if isinstance(node, ast.Lambda):
            text = f"{name} = {ast.unparse(node)}"
        else:
            node.name, node.returns, node.decorator_list = name, None, []
            text = f"\n{ast.unparse(node)}\n"
        if not _same_code(text, function.__code__) or vars(function).keys() - {"__wrapped__"}:
            raise _NoSource  # the file was edited after the function was made, or it has state of its own
        scope = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
        tables = symtable.symtable(text, "", "exec").get_children()
        for table in tables:
            tables += table.get_children()
            for used in (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()):
                if used in scope and is_users(scope[used]):
                    self._bind_members(used, scope[used], node)
                elif used in scope:
                    self.bind(used, scope[used])
        return text

    def _bind_members(self, name: str, module: ModuleType, node: ast.AST) -> None:
        """A module of the user's becomes a namespace of what is read from it."""
        uses = [n for n in ast.walk(node) if isinstance(n, ast.Name) and n.id == name]
        reads = [n for n in ast.walk(node) if isinstance(n, ast.Attribute) and n.value in uses]
        plain = len(reads) == len(uses) and all(isinstance(n.ctx, ast.Load) and n.attr in vars(module) for n in reads)
        if not plain or module in self.within or self.values.setdefault(name, module) is not module:
            raise _NoSource
        inner = self.modules.setdefault(name, _Scope((*self.within, module)))
        for read in reads:
            inner.bind(read.attr, vars(module)[read.attr])


def _is_importable(home: str, value: Any) -> bool:
    """Whether the value is an installed library's."""
    module = sys.modules.get(home)
    return home != "__main__" and not is_users(module) and getattr(module, getattr(value, "__name__", ""), 0) is value


def _literal(value: Any) -> str | None:
    if isinstance(value, torch.dtype | torch.memory_format):
        return f"__import__('torch').{repr(value).removeprefix('torch.')}"
    if not isinstance(value, bool | int | float | str | bytes | tuple | list | dict | set | None):
        return None
    try:
        parsed = ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        return None
    return repr(value) if type(parsed) is type(value) and parsed == value else None


def _syntax_of(function: Any) -> ast.Lambda | ast.FunctionDef:
    """The function's own text, without annotations, and with its defaults as the values that they had."""
    code = function.__code__
    tree = ast.parse("".join(inspect.findsource(code)[0]))
    kind = ast.Lambda if code.co_name == "<lambda>" else ast.FunctionDef
    nodes: list[Any] = [node for node in ast.walk(tree) if isinstance(node, kind)]
    nodes = [n for n in nodes if min(d.lineno for d in [n, *getattr(n, "decorator_list", [])]) == code.co_firstlineno]
    if len(nodes) != 1:
        raise _NoSource
    for inner in ast.walk(nodes[0]):
        if isinstance(inner, ast.arg):
            inner.annotation = None
        elif isinstance(inner, ast.Global) or _imports_users_module(inner):
            raise _NoSource
    arguments, given = nodes[0].args, function.__kwdefaults__ or {}
    arguments.defaults = [_expression(value) for value in function.__defaults__ or ()]
    arguments.kw_defaults = [_expression(given[a.arg]) if a.arg in given else None for a in arguments.kwonlyargs]
    return nodes[0]


def _imports_users_module(node: ast.AST) -> bool:
    if isinstance(node, ast.ImportFrom):
        return node.level > 0 or is_users(sys.modules.get(node.module or ""))
    return isinstance(node, ast.Import) and any(is_users(sys.modules.get(alias.name)) for alias in node.names)


def _same_code(text: str, code: CodeType) -> bool:
    """Whether the text has the names, constants and operators of the code that ran."""

    def marks(code: CodeType) -> tuple[set[str], list[str]]:
        names, operations = set(), []
        for inner in nested_code(code):
            names |= {*inner.co_names, *inner.co_freevars, *inner.co_varnames, *inner.co_cellvars}
            for step in dis.get_instructions(inner):
                if step.opname.startswith(("BINARY", "COMPARE", "UNARY", "LOAD_ATTR", "LOAD_METHOD")):
                    operations.append(step.argrepr.removeprefix("NULL|self + ").removesuffix(" + NULL|self"))
                elif step.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and not inspect.iscode(step.argval):
                    operations.append(repr(step.argval))
        return names, operations

    fresh = next(c for c in compile(text, "", "exec").co_consts if inspect.iscode(c))
    return marks(fresh) == marks(code)


def _expression(value: Any) -> ast.expr:
    if (literal := _literal(value)) is None:
        raise _NoSource
    return ast.parse(literal, mode="eval").body
