"""A decomposition as text, which can be edited and run in place of torch's."""

import ast
import pickle
import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .runner import Shipped

FILE = "the decomposition"  # as its lines are known in tracebacks and steps
PARSING = threading.RLock()  # in Python 3.11, two threads in `ast.parse` at once can raise SystemError


@dataclass(frozen=True, repr=False)
class Decomposition:
    """An immutable copy of a decomposition. Pass it to `compare` as `decomposition`."""

    source: str
    """It runs as it stands, imports included. Its entry is the first function that no other one calls."""

    def edit(self, old: str, new: str) -> "Decomposition":
        """A copy with `new` in place of `old`, which must occur exactly once."""
        count = self.source.count(old) if old else 0
        if count != 1:
            advice = " Give more of the line around it." if count else ""
            raise ValueError(f"{old!r} occurs {count} times in the source, and must occur exactly once.{advice}")
        return Decomposition(self.source.replace(old, new))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    @cached_property
    def _function(self) -> Any:
        namespace: dict[str, Any] = {"__name__": "__main__"}
        exec(compile(self.source, FILE, "exec", dont_inherit=True), namespace)
        entry = _entry(self.source)
        if entry is None:
            raise ValueError("The source defines no function.")
        return namespace[entry.name]

    def __reduce__(self) -> tuple[Any, ...]:
        return Decomposition, (self.source,)

    def __repr__(self) -> str:
        return f"Decomposition({shipped(self).name}, {len(self.source.splitlines())} lines)"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.source)


def _entry(source: str) -> ast.FunctionDef | None:
    try:
        with PARSING:
            definitions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    except (SyntaxError, ValueError):  # it is raised again when the text is run, and shown at its line
        return None
    used = {n.id for node in definitions for n in ast.walk(node) if isinstance(n, ast.Name) and n.id != node.name}
    functions = [node for node in definitions if isinstance(node, ast.FunctionDef)]
    roots = [function for function in functions if function.name not in used]
    sized = [function for function in roots if {"output_size", "size"} & {a.arg for a in function.args.args}]
    return next(iter(sized or roots or functions), None)


def shipped(copy: Decomposition) -> Shipped:
    """Its parameters are read from the text, which is never run in the caller's process."""
    entry = _entry(copy.source)
    name = entry.name if entry else "decomposition"
    positional = tuple(a.arg for a in (*entry.args.posonlyargs, *entry.args.args)) if entry else ()
    return Shipped(
        name,
        pickle.dumps(copy),
        positional=positional,
        required=positional[: len(positional) - len(entry.args.defaults)] if entry else (),
        keywords=(*positional, *(a.arg for a in entry.args.kwonlyargs)) if entry and not entry.args.kwarg else None,
        files={FILE: copy.source.split("\n")},
        source=copy.source,
    )
