"""The installed source of a decomposition, as text that runs by itself."""

import ast
import functools
import inspect
import re
import symtable
import sys
import textwrap
from typing import Any

from .._case.case import Case
from .._runners.decomposition import PARSING, Decomposition
from .._runners.pytorch import decomposed_op
from .._torch.ops import find_decomposition, path_from_torch

_ONLY_CALLS_THE_KERNEL = re.compile(r"aten\._upsample_\w+(_aa|_area2d)\b")
_ONE_ROW = """def adaptive_avg_pool1d(input, output_size):
    # Torch pools one axis as a single row.
    return {}(input.unsqueeze(-2), [1, *output_size]).squeeze(-2)
"""


def decomposition(case: Case, source: str | None = None) -> Decomposition:
    """An editable copy of the installed torch's decomposition for this case, or of the given text."""
    if not isinstance(case, Case):
        raise ValueError(f"Expected a Case, not {type(case).__name__}.")
    if source is not None:
        if not isinstance(source, str):
            raise ValueError(f"source must be text, not {type(source).__name__}.")
        return Decomposition(source.removeprefix("\ufeff").replace("\r\n", "\n"))
    if not installed_text(case):
        raise ValueError(f"This torch has no decomposition of aten.{decomposed_op(case)}: it always calls the kernel.")
    return Decomposition(installed_text(case))


def installed_text(case: Case) -> str:
    """Imports, the op's entry, then each helper that it can reach, in order of first use. Empty if there is none."""
    found = find_decomposition(decomposed_op(case))
    if not found:
        return ""
    with PARSING:
        return _source_of(inspect.unwrap(found.function), case.mode == "area" and case.input.ndim == 3)


@functools.cache
def _source_of(entry: Any, as_one_row: bool) -> str:
    texts: dict[str, str] = {}
    imports = {"import torch"}
    members = set()

    def add(function: Any) -> None:
        texts[function.__name__] = text = _without_registration(function)
        for name in global_names(text):
            value = entry.__globals__.get(name)
            helper = inspect.unwrap(value) if callable(value) else None
            if inspect.isfunction(helper) and helper.__module__ == entry.__module__:
                if helper.__name__ not in texts:
                    add(helper)
            elif value is sys.modules.get(name, ...):
                imports.add(f"import {name}")
            elif name in entry.__globals__:
                members.add(name)

    add(entry)
    if _ONLY_CALLS_THE_KERNEL.search(texts[entry.__name__]):
        return ""
    lines = sorted(imports)
    if entry.__module__ == "__main__":  # nothing can be imported from a notebook
        lines += [_binding(name, entry.__globals__[name]) for name in sorted(members)]
    elif members:
        lines.append(f"from {entry.__module__} import {', '.join(sorted(members))}")
    head = "\n".join([*lines, ""])
    wrapper = [_ONE_ROW.format(entry.__name__)] if as_one_row else []
    return "\n\n".join([head, *wrapper, *texts.values()])


def _binding(name: str, value: Any) -> str:
    if path_from_torch(value):
        return f"{name} = torch.{path_from_torch(value)}"
    if inspect.ismodule(value):
        return f"import {value.__name__} as {name}"
    if callable(value):
        return f"from {value.__module__} import {value.__name__} as {name}"
    return f"{name} = {value!r}"


def _without_registration(function: Any) -> str:
    """Only a decorator that casts is kept. The others would register the copy in torch's tables."""
    source = textwrap.dedent(inspect.getsource(function))
    node: Any = ast.parse(source).body[0]
    casts = [f"@{text}\n" for text in map(ast.unparse, node.decorator_list) if "cast" in text]
    return "".join([*casts, *source.splitlines(keepends=True)[node.lineno - 1 :]])


def global_names(text: str) -> list[str]:
    """The global names that some source uses, in the order in which they first appear."""
    tables = [symtable.symtable(text, "", "exec")]
    for table in tables:
        tables += table.get_children()
    names = {s.get_name() for table in tables for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return [word for word in dict.fromkeys(re.findall(r"\w+", text)) if word in names]
