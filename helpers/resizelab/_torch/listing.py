"""The installed source of a decomposition, as text that runs by itself."""

import ast
import functools
import inspect
import re
import symtable
import sys
import textwrap
import threading
from typing import Any

from .ops import find_decomposition

PARSING = threading.RLock()  # in Python 3.11, two threads in `ast.parse` at once can raise SystemError

_ONLY_CALLS_THE_KERNEL = re.compile(r"aten\._upsample_\w+_aa\b")
_ONE_ROW = """def adaptive_avg_pool1d(input, output_size):
    # Torch pools one axis as a single row.
    return {}(input.unsqueeze(-2), [1, *output_size]).squeeze(-2)
"""


@functools.cache
def installed_source(op: str, as_one_row: bool = False) -> str:
    """Imports, the op's entry, then each helper that it can reach, in order of first use. Empty if there is none."""
    found = find_decomposition(op)
    if found is None:
        return ""
    entry = inspect.unwrap(found.function)
    texts: dict[str, str] = {}
    imported: dict[str, None] = {}

    def add(function: Any) -> None:
        texts[function.__name__] = text = _without_registration(function)
        for name in _global_names(text):
            value = entry.__globals__.get(name)
            helper = inspect.unwrap(value) if callable(value) else None
            if inspect.isfunction(helper) and helper.__module__ == entry.__module__:
                if helper.__name__ not in texts:
                    add(helper)
            elif name in entry.__globals__:
                imported[name] = None

    add(entry)
    if _ONLY_CALLS_THE_KERNEL.search(texts[entry.__name__]):
        return ""
    wrapper = [_ONE_ROW.format(entry.__name__)] if as_one_row else []
    return "\n\n".join([_imports(entry.__module__, list(imported)), *wrapper, *texts.values()])


def _without_registration(function: Any) -> str:
    """Only a decorator that casts is kept. The others would register the copy in torch's tables."""
    source = textwrap.dedent(inspect.getsource(function))
    node: Any = ast.parse(source).body[0]
    casts = [f"@{text}\n" for text in map(ast.unparse, node.decorator_list) if "cast" in text]
    return "".join([*casts, *source.splitlines(keepends=True)[node.lineno - 1 :]])


def _global_names(text: str) -> list[str]:
    top = symtable.symtable(text, "", "exec")
    names = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_referenced()}
    tables = top.get_children()
    for table in tables:
        tables += table.get_children()
        names |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
    return sorted(names, key=lambda name: (found := re.search(rf"\b{name}\b", text)) and found.start() or 0)


def _imports(module: str, names: list[str]) -> str:
    """Each name from where torch's own file gets it."""
    header = inspect.getsource(sys.modules[module]).partition("\ndef ")[0].partition("\nclass ")[0]
    plain, homes = {"torch": "import torch"}, {}
    for node in ast.parse(header).body:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name, text = alias.asname or alias.name, ast.unparse(alias)
            if isinstance(node, ast.ImportFrom):
                homes[name] = node.module, text
            elif name in names:
                plain[name] = f"import {text}"
    members: dict[str, list[str]] = {}
    for name in sorted(set(names) - plain.keys() - {"aten"}):
        home, text = homes.get(name, (module, name))
        members.setdefault(str(home), []).append(text)
    lines = [*sorted(plain.values()), *(f"from {home} import {', '.join(members[home])}" for home in sorted(members))]
    return "\n".join([*lines, "", "aten = torch.ops.aten", ""] if "aten" in names else [*lines, ""])
