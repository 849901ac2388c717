"""The code behind "Copy as Python"."""

from collections.abc import Mapping
from typing import Any

from ..._case.case import keywords_text
from ..._runners.catalogue import BUILT_IN_NAMES
from ..._runners.runner import Settings, Shipped, keyword_for


def decomposition_code(source: str) -> str:
    is_plain = source.replace("\n", "").isprintable() and "'''" not in source and source.endswith("\n")
    text = f"r'''{source}'''" if is_plain else repr(source)
    return f"mine = rl.decomposition(case, source={text})\n"


def _name(function: Shipped | None) -> str:
    return function.name if function and function.name.isidentifier() else "..."


def compare_code(settings: Settings, recordings: Mapping[str, str]) -> str:
    """`recordings` has an expression for each recorded output that came from a file."""
    built_in = [name for name in settings.runners if name in BUILT_IN_NAMES]
    keywords: dict[str, Any] = {"runners": built_in} if len(built_in) < len(BUILT_IN_NAMES) else {}
    keywords |= {"backend": settings.compiler.backend, "dynamic": settings.compiler.dynamic}
    keywords |= {"options": settings.compiler.options} if settings.compiler.options else {}
    arguments, before = [keywords_text(keywords)], ""
    for claims_torch in (True, False):
        entries = [
            f"{name!r}: {recordings.get(name) or _name(runner.function)}"
            for name, runner in settings.runners.items()
            if name not in BUILT_IN_NAMES and runner.claims_torch == claims_torch
        ]
        arguments += [f"{keyword_for(claims_torch)}={{{', '.join(entries)}}}"] if entries else []
    if own := settings.decomposition:
        before = decomposition_code(own.source) if own.source else ""
        arguments.append(f"decomposition={'mine' if own.source else _name(own)}")
    return f"{before}result = rl.compare(case, {', '.join(arguments)})\n"
