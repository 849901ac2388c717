"""A user's function as source that stands alone: with the literals, functions and libraries that it uses."""

import ast
import contextlib
import functools
import inspect
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..._case.case import DEFAULTS
from ..._runners.decomposition import PARSING
from ..._runners.pytorch import BLANK
from ..._torch import ops
from ..._workers.origins import is_library, is_users, nested_code, words_in
from ..installed import global_names

_SIMPLE = (bool, int, float, str, type(None), torch.dtype, torch.memory_format)
_STARS: dict[int, str] = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}

Read = tuple[str, ...]
"""The steps to a part of a value, as source: `config.resize["mode"]` reads (".resize", "'mode'"). () is all of it."""
_WHOLE: set[Read] = {()}


class _NoSource(Exception):
    pass


def plain_source(function: Callable[..., Any], public: bool = False) -> str:
    """Source that binds the function to the name `function`. Empty where text could do otherwise than the function.

    `public` source holds only the parts of each value that the function reads, and BLANK for what it cannot tell.
    """
    method = getattr(function, "forward", function if inspect.isroutine(function) else function.__call__)  # type: ignore[operator]
    if inspect.ismethod(method):
        function = functools.partial(method.__func__, method.__self__)
    source = _Source(public)
    with contextlib.suppress(_NoSource), PARSING:
        source.bind("function", function, _WHOLE)
        return "\n".join(source.statements.values())
    return ""


class _Source:
    def __init__(self, public: bool) -> None:
        self.public = public
        self.values: dict[str, Any] = {}
        self.reads: dict[str, set[Read]] = {}
        self.statements: dict[str, str] = {}

    def bind(self, name: str, value: Any, reads: set[Read]) -> None:
        """Add the statement that gives a name its value, after those for everything that it uses."""
        if self.values.setdefault(name, value) is not value:  # two closures use one name for different things
            raise _NoSource
        if name in self.reads and reads <= self.reads[name]:
            return
        self.reads[name] = self.reads.get(name, set()) | reads
        try:
            statement = self._statement(name, value)
        except Exception:  # reading a part of a user's object can raise anything
            if not self.public:
                raise _NoSource from None
            statement = f"{name} = {BLANK}  # a value of type {type(value).__name__}"
        self.statements.pop(name, None)
        self.statements[name] = statement

    def _statement(self, name: str, value: Any) -> str:
        home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or ""
        alias = "" if getattr(value, "__name__", "") == name else f" as {name}"
        if home.partition(".")[0] == "resizelab":
            raise _NoSource
        if path := ops.path_from_torch(value):
            self._check_ops(set(path.split(".")))
            return f"{name} = __import__('torch').{path}"
        if inspect.ismodule(value) and not is_users(value):
            used = (path for read in self.reads[name] for path in itertools.accumulate(read, initial=home))
            inner = sorted(sys.modules.keys() & set(used) - {home})  # `import PIL` does not bring `PIL.Image`
            return "\n".join([f"import {home}{alias}", *(f"__import__({module!r})" for module in inner)])
        if _is_importable(home, value):
            return f"from {home} import {value.__name__}{alias}"
        if inspect.isfunction(value):
            return self._define(name, value)
        if self.public and isinstance(value, functools.partial):
            return self._partial(name, value)
        if self.public and () not in self.reads[name] and type(value) not in _SIMPLE:
            return f"{name} = {self._parts(name, value)}"
        return f"{name} = {self._literal(value)}"

    def _check_ops(self, words: set[str]) -> None:
        """Source registers no op, so code with these words must call none but torch's."""
        if "ops" in words and words & ops.namespaces():
            if not self.public:
                raise _NoSource
            self.statements["torch.ops"] = f"{BLANK}  # register the ops that it calls"

    def _expression(self, name: str, value: Any, reads: set[Read]) -> str:
        """For a default, an argument or a part: the value itself, or a new name for it."""
        if not self.public or (reads and type(value) in _SIMPLE):
            return self._literal(value)
        if not reads:
            return "{}"  # it can follow * and ** too
        name = re.sub(r"\W", "", name)
        self.bind(name, value, reads)
        return name

    def _literal(self, value: Any) -> str:
        if isinstance(value, torch.dtype | torch.memory_format):
            return repr(value).replace("torch", "__import__('torch')")
        if type(value) not in (*_SIMPLE, bytes, tuple, list, dict, set):
            raise _NoSource
        ast.literal_eval(repr(value))  # it raises ValueError for a container of anything else
        if self.public and not _is_read_whole(value):
            raise _NoSource
        return repr(value)

    def _parts(self, name: str, value: Any) -> str:
        """A dict of the items that are read, or an object with the attributes that are."""
        reads, parts = self.reads[name], []
        (is_object,) = {read[0].startswith(".") for read in reads}  # it raises if both kinds are read
        for step in sorted({read[0] for read in reads}):
            deeper = {read[1:] for read in reads if read[0] == step}
            with contextlib.suppress(KeyError):  # a key that is missing stays missing
                part = getattr(value, step[1:]) if is_object else value[ast.literal_eval(step)]
                written = self._expression(f"{name}_{step}", part, deeper)
                parts.append(f"{step[1:]}={written}" if is_object else f"{step}: {written}")
        listed = ", ".join(parts)
        return f"__import__('types').SimpleNamespace({listed})" if is_object else f"{{{listed}}}"

    def _partial(self, name: str, partial: functools.partial[Any]) -> str:
        signature = inspect.signature(partial.func, follow_wrapped=False)
        is_librarys = _is_importable(partial.func.__module__, partial.func)
        arguments = [self._expression(f"{name}_func", partial.func, _WHOLE)]
        for parameter, value in signature.bind_partial(*partial.args, **partial.keywords).arguments.items():
            stars = _STARS.get(signature.parameters[parameter].kind, "")
            keyword = f"{parameter}=" if parameter in partial.keywords else ""
            reads = _WHOLE if is_librarys else set(_reads(_syntax_of(partial.func), parameter))
            arguments.append(stars + keyword + self._expression(f"{name}_{parameter}", value, reads))
        return f"{name} = __import__('functools').partial({', '.join(arguments)})"

    def _define(self, name: str, function: Any) -> str:
        self._check_ops(words_in(function.__code__))
        node = _syntax_of(function)
        defaults = {}
        for parameter in inspect.signature(function, follow_wrapped=False).parameters.values():
            if parameter.default is not parameter.empty:
                reads = set(_reads(node, parameter.name))
                defaults[parameter.name] = ast.Name(
                    self._expression(f"{name}_{parameter.name}", parameter.default, reads)
                )
        node.args.kw_defaults = [defaults.pop(argument.arg, None) for argument in node.args.kwonlyargs]
        node.args.defaults = list(defaults.values())
        if isinstance(node, ast.Lambda):
            text = f"{name} = {ast.unparse(node)}"
        else:
            node.name = name
            node.returns = None
            node.decorator_list = []
            text = f"\n{ast.unparse(node)}\n"
        scope = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
        for used in global_names(text):
            if used in scope:
                self.bind(used, scope[used], set(_reads(node, used)))
        return text


def _reads(node: ast.AST, name: str, steps: Read = ()) -> Iterator[Read]:
    """Each use of a name within a node, of whose own value `steps` are read."""
    holder: Any = None
    match node:
        case ast.Name(id=used) if used == name:
            yield steps
        case ast.Attribute(holder, attribute, ast.Load()):
            step = f".{attribute}"
        case ast.Subscript(holder, key, ast.Load()):
            step = ast.unparse(key)
        case ast.Call(ast.Attribute(holder, "get"), [key, *_]):
            yield from _reads(holder, name, (ast.unparse(key), *steps))
            node = ast.Tuple(node.args)
    for child in ast.iter_child_nodes(node):
        yield from _reads(child, name, (step, *steps) if child is holder else ())


def _is_read_whole(value: Any) -> bool:
    """Whether a value that is passed on may be taken as read in full: one thing, numbers, or a resize's keywords."""
    if isinstance(value, dict):
        return value.keys() <= {"mode", *DEFAULTS}
    return type(value) in _SIMPLE or not re.search("['\"{]", repr(value))


def _is_importable(home: str, value: Any) -> bool:
    """Whether the value is an installed library's."""
    name = getattr(value, "__name__", "")
    return is_library(home) and hasattr(sys.modules[home], name) and getattr(sys.modules[home], name) is value


def _syntax_of(function: Any) -> Any:
    """The function's own text, without its parameters' annotations."""
    code = function.__code__
    tree = ast.parse("".join(inspect.findsource(code)[0]))
    # A file may have been edited since it was imported. A cell, which is in no file, is never edited.
    is_file = os.path.exists(code.co_filename)
    is_stale = is_file and code not in nested_code(compile(tree, "", "exec", dont_inherit=True))
    kind = ast.Lambda if code.co_name == "<lambda>" else ast.FunctionDef
    nodes = [node for node in ast.walk(tree) if isinstance(node, kind) and _first_line(node) == code.co_firstlineno]
    if is_stale or len(nodes) != 1 or vars(function).keys() - {"__wrapped__"}:
        raise _NoSource
    for inner in ast.walk(nodes[0]):
        if isinstance(inner, ast.arg):
            inner.annotation = None
        elif isinstance(inner, ast.Global | ast.Nonlocal) or _imports_users_module(inner):
            raise _NoSource
    return nodes[0]


def _first_line(node: Any) -> int:
    """As a code object counts it: that of the first decorator, if there is one."""
    return [*getattr(node, "decorator_list", []), node][0].lineno


def _imports_users_module(node: ast.AST) -> bool:
    if isinstance(node, ast.ImportFrom):
        return node.level > 0 or is_users(sys.modules.get(node.module or ""))
    return isinstance(node, ast.Import) and any(is_users(sys.modules.get(alias.name)) for alias in node.names)
