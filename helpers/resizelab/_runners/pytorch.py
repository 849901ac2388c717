"""Torch's three routes to a resize, and the user's function."""

import inspect
from collections.abc import Callable
from typing import Any

from .._case import DEFAULTS, Case, keywords_text, sampling_scales
from .._run import Settings, Unsupported
from .._torch import ops

_IMPORTS = "import torch\nimport torch.nn.functional as F\n\n"


def eager(case: Case, settings: Settings) -> str:
    return f"{_IMPORTS}def resize(x):\n    return F.interpolate(x, {keywords_text(case.keywords)})\n"


def traced(case: Case, settings: Settings) -> tuple[str, tuple[Any, ...]]:
    """The function to compile and its arguments after x. A dynamic size is one, so that a graph serves every size."""
    keywords = case.keywords
    arguments = (keywords.pop("size"),) if settings.dynamic and case.size is not None else ()
    size, parameter = (", size=size", ", size") if arguments else ("", "")
    body = f"    return F.interpolate(x, {keywords_text(keywords)}{size})\n"
    return f"{_IMPORTS}def interpolate(x{parameter}):\n{body}", arguments


def compiled(case: Case, settings: Settings) -> str:
    source, arguments = traced(case, settings)
    keywords = dict(backend=settings.backend, dynamic=settings.dynamic, fullgraph=True)
    keywords |= {"options": settings.options} if settings.options else {}
    call = ", ".join(["x", *map(repr, arguments)])
    return (
        f"{source}\ncompiled = torch.compile(interpolate, {keywords_text(keywords)})\n\n"
        f"def resize(x):\n    return compiled({call})\n"
    )


def decomposed_op(case: Case) -> str:
    axes = case.input.ndim - 2
    return ops.pooling_op(axes) if case.mode == "area" else ops.op_name(case.mode, axes, case.antialias)


def decomposed(case: Case, settings: Settings) -> str:
    """The decomposition is called directly. Through a dispatch mode, the backward would still be the kernel's."""
    name = decomposed_op(case)
    found = ops.find_decomposition(name)
    if found is None:
        raise Unsupported(f"This torch has no decomposition of aten.{name}.")
    size, scales = list(case.output_size), sampling_scales(case)
    if case.mode == "area":
        call = f"(x, {size})" if len(size) > 1 else f"(x.unsqueeze(-2), {[1, *size]}).squeeze(-2)"
    else:
        corners = "" if case.mode.startswith("nearest") else f"{bool(case.align_corners)}, "
        call = f"(x, None, {corners}{list(scales)})" if scales else f"(x, {size}, {corners}None)"
    return f"import torch\n{found[1]}\n\ndef resize(x):\n    return decomposition{call}\n"


def custom_keywords(function: Callable[..., Any], case: Case) -> dict[str, Any]:
    """The case's keywords, and the default of any other that the function cannot do without."""
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return case.keywords
    needed = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
    return case.keywords | {name: getattr(case, name) for name in DEFAULTS if name in needed}


def custom(function: Callable[..., Any], case: Case) -> str:
    return f"def resize(x):\n    return function(x, {keywords_text(custom_keywords(function, case))})\n"
