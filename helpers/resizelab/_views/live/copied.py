"""The code behind "Copy as Python".

It uses no name from the notebook, as that may stand for something else by now. What it cannot write out is a blank.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

import torch

from ..._case.case import keywords_text
from ..._case.patterns import PATTERNS, pattern
from ..._case.tensors import dtype_name, shape_text
from ..._runners.catalogue import BUILT_IN_NAMES
from ..._runners.pytorch import options_text
from ..._runners.runner import Runner, Settings, keyword_for
from ..._torch.compiling import registered_backends

_IMPORTS = "import torch\nimport resizelab as rl\n\n"
_FILL_IN = """def fill_in(what):
    raise ValueError(f"This code cannot hold {what}. Put it in the place of that fill_in(...), and run the cell again.")

"""
_LARGEST_PATTERN = 1 << 20  # elements. Making every pattern at this size takes about a tenth of a second.


def cell(code: str) -> str:
    """Code with what it needs before it."""
    return _IMPORTS + (_FILL_IN if "fill_in(" in code else "") + code


def _blank(what: str) -> str:
    return f"fill_in({what!r})"


def input_code(x: torch.Tensor, label: str) -> str:
    """An expression for a tensor that the user gave: the pattern that it is, or else a blank."""
    size = tuple(x.shape[2:])
    channels = x.shape[1]
    may_be_pattern = x.is_cpu and x.dtype == torch.float32 and len(x) == 1 and 0 < x.numel() <= _LARGEST_PATTERN
    for name in PATTERNS if may_be_pattern else ():
        with contextlib.suppress(ValueError):  # the photo has no such size
            made = pattern(name, size, channels)
            if made.stride() == x.stride() and made.equal(x):
                return f"rl.pattern({name!r}, {size}, {channels})"
    return _blank(f"the input of '{label}' ({dtype_name(x.dtype)} {shape_text(x.shape)})")


def decomposition_code(source: str) -> str:
    is_plain = source.replace("\n", "").isprintable() and "'''" not in source and source.endswith("\n")
    text = f"r'''{source}'''" if is_plain else repr(source)
    return f"mine = rl.decomposition(case, source={text})\n"


def _users_code(runner: Runner, files: Mapping[str, str]) -> str:
    if runner.name in files:
        return repr(files[runner.name])
    return _blank(f"your function {runner.function.name}" if runner.function else "your recorded output")


def compare_code(settings: Settings, files: Mapping[str, str]) -> str:
    """`files` has the path of each recorded output that was uploaded."""
    compiler = settings.compiler
    own = settings.decomposition
    built_in = [name for name in settings.runners if name in BUILT_IN_NAMES]
    keywords: dict[str, Any] = {"runners": built_in} if len(built_in) < len(BUILT_IN_NAMES) else {}
    keywords["dynamic"] = compiler.dynamic
    is_named = compiler.backend in registered_backends()
    backend = repr(compiler.backend) if is_named else _blank(f"your backend {compiler.backend}")
    arguments = [f"backend={backend}", keywords_text(keywords)]
    if compiler.options:
        arguments.append(f"options={options_text(compiler.options)}")
    for claims_torch in (True, False):
        entries = [
            f"{name!r}: {_users_code(runner, files)}"
            for name, runner in settings.runners.items()
            if name not in built_in and runner.claims_torch == claims_torch
        ]
        if entries:
            arguments.append(f"{keyword_for(claims_torch)}={{{', '.join(entries)}}}")
    before = ""
    if own and own.source:
        before = decomposition_code(own.source)
        arguments.append("decomposition=mine")
    elif own:
        arguments.append(f"decomposition={_blank(f'your function {own.name}')}")
    return f"{before}result = rl.compare(case, {', '.join(arguments)})\n"
