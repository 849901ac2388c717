"""A user's function, made portable: pickled for the workers, and as source text for a reproducer."""

import ast
import base64
import contextlib
import inspect
import symtable
import sys
import sysconfig
import textwrap
from collections.abc import Callable
from typing import Any

import cloudpickle


class _NoSource(Exception):
    pass


class Shipped:
    """A user's function, pickled at once, so that every later rerun meets the function that was judged."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise ValueError(f"Expected a function, not {function!r}.")
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self.pickled, self.problem, self._text = b"", "", ""
        with contextlib.suppress(Exception):  # then its pickle has to serve as its source
            lines: dict[str, tuple[Any, str]] = {}
            _bind("function", function, lines)
            self._text = "\n".join(text for _, text in lines.values())
        # By value where possible: a warm worker would otherwise keep the module as it was before an edit.
        module = sys.modules.get(getattr(function, "__module__", None) or "")
        if module and _is_editable(module) and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            try:
                self._pickle(function)
            finally:
                cloudpickle.unregister_pickle_by_value(module)
        if not self.pickled:
            self._pickle(function)

    def _pickle(self, function: Callable[..., Any]) -> None:
        try:
            self.pickled = cloudpickle.dumps(function)
        except Exception as error:
            self.problem = f"{self.name} cannot be sent to a worker process: {error}"

    def load(self) -> Callable[..., Any]:
        if not self.pickled:
            raise RuntimeError(self.problem)
        return cloudpickle.loads(self.pickled)

    def source(self) -> str:
        """Source that binds the function to the name `function`: its own text if that is enough, else its pickle."""
        data = textwrap.fill(base64.b64encode(self.pickled).decode(), 100)
        return self._text or (
            "# The function has no plain source, so it is pickled. This needs cloudpickle and the same Python.\n"
            f'import base64\nimport pickle\n\nfunction = pickle.loads(base64.b64decode("""\n{data}\n"""))\n'
        )


def _is_editable(module: Any) -> bool:
    file = getattr(module, "__file__", None) or ""
    installed = "site-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return bool(file) and not installed and module.__name__.partition(".")[0] not in ("torch", "__main__")


def _bind(name: str, value: Any, lines: dict[str, tuple[Any, str]]) -> None:
    """Add the statements that give `name` this value, after those for everything that it uses."""
    if name in lines:
        if lines[name][0] is not value and _literal(value) != lines[name][1].partition(" = ")[2]:
            raise _NoSource  # two closures use one name for different things
        return
    module = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or ""
    if module.partition(".")[0] == "resizelab" or inspect.ismodule(value) and _is_editable(value):
        raise _NoSource
    if inspect.ismodule(value):
        lines[name] = value, f"import {module}" + f" as {name}" * (module != name)
    elif (literal := _literal(value)) is not None:
        lines[name] = value, f"{name} = {literal}"
    elif _importable(module, value):
        lines[name] = value, f"from {module} import {value.__name__}" + f" as {name}" * (value.__name__ != name)
    elif inspect.isfunction(value):
        lines[name] = value, ""  # held, in case it calls itself
        text = _definition(name, value, lines)
        del lines[name]
        lines[name] = value, text
    else:
        raise _NoSource


def _importable(module: str, value: Any) -> bool:
    """Whether the value is an installed library's."""
    home = sys.modules.get(module)
    return module != "__main__" and not _is_editable(home) and getattr(home, getattr(value, "__name__", ""), 0) is value


def _literal(value: Any) -> str | None:
    text = repr(value)
    if type(value).__module__ == "torch" and type(value).__name__ in ("dtype", "memory_format"):
        return f"__import__('torch').{text.removeprefix('torch.')}"
    try:
        return text if type(parsed := ast.literal_eval(text)) is type(value) and parsed == value else None
    except (ValueError, SyntaxError):
        return None


def _definition(name: str, function: Callable[..., Any], lines: dict[str, tuple[Any, str]]) -> str:
    """The function's own text, without annotations, and with its defaults as the values that they had."""
    code = function.__code__
    tree = ast.parse("".join(inspect.findsource(code)[0]))
    kind = ast.Lambda if code.co_name == "<lambda>" else ast.FunctionDef
    nodes: list[Any] = [node for node in ast.walk(tree) if isinstance(node, kind)]
    nodes = [n for n in nodes if min(d.lineno for d in [n, *getattr(n, "decorator_list", [])]) == code.co_firstlineno]
    if len(nodes) != 1:
        raise _NoSource
    node, arguments = nodes[0], nodes[0].args
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    arguments.defaults = [_expression(value) for value in function.__defaults__ or ()]
    given = function.__kwdefaults__ or {}
    arguments.kw_defaults = [_expression(given[a.arg]) if a.arg in given else None for a in arguments.kwonlyargs]
    if kind is ast.Lambda:
        text = f"{name} = {ast.unparse(node)}"
    else:
        node.name, node.returns, node.decorator_list = name, None, []
        text = f"\n{ast.unparse(node)}\n"
    if not _same_code(text, code):
        raise _NoSource  # the file was edited after the function was made
    scope = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    tables = symtable.symtable(text, "", "exec").get_children()
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if symbol.is_global() and symbol.get_name() in scope:
                _bind(symbol.get_name(), scope[symbol.get_name()], lines)
    return text


def _same_code(text: str, code: Any) -> bool:
    """Whether the text has the names and constants of the code that ran."""

    def marks(code: Any) -> set[str]:
        inner = [marks(c) if inspect.iscode(c) else {repr(c)} for c in code.co_consts if not isinstance(c, str)]
        return {*code.co_names, *code.co_freevars, *code.co_varnames, *code.co_cellvars}.union(*inner)

    fresh = next(c for c in compile(text, "", "exec").co_consts if inspect.iscode(c))
    return marks(fresh) == marks(code)


def _expression(value: Any) -> ast.expr:
    if (literal := _literal(value)) is None:
        raise _NoSource
    return ast.parse(literal, mode="eval").body
