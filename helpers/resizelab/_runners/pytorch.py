"""The source of torch's three routes to a resize, and of a call to the user's function."""

from typing import Any, cast

from .._case.case import DEFAULTS, WITHOUT_CORNERS, Case, keywords_text, per_axis, sampling_scales
from .._case.tensors import span
from .._torch import ops
from .._torch.compiling import Traced
from .._torch.state import is_literal
from .runner import Compiler, Runner, Shipped, Unsupported

BLANK = "FILL_IN"  # for a value that may be private. No such name exists, so a script stops at it.
IMPLIED = ("mode", "antialias")  # they pick the filter, and a function that has just one needs no such parameter
_IMPORTS = "import torch\nimport torch.nn.functional as F\n\n"


def write_eager(runner: Runner, case: Case) -> str:
    return f"{_IMPORTS}def resize(x):\n    return F.interpolate(x, {keywords_text(case.keywords)})\n"


def traced(compiler: Compiler, case: Case) -> tuple[str, tuple[Any, ...]]:
    """The function to compile and its arguments after x. A dynamic size is one, so that a graph serves every size."""
    keywords = case.keywords
    arguments = (keywords.pop("size"),) if compiler.dynamic and case.size is not None else ()
    size = ", size=size" if arguments else ""
    parameter = ", size" if arguments else ""
    body = f"    return F.interpolate(x, {keywords_text(keywords)}{size})\n"
    return f"{_IMPORTS}def interpolate(x{parameter}):\n{body}", arguments


def options_text(options: dict[str, Any]) -> str:
    """As source, with a blank for each value that is no literal."""
    items = (f"{name!r}: {repr(value) if is_literal(value) else BLANK}" for name, value in options.items())
    return f"{{{', '.join(items)}}}"


def write_compiled(runner: Runner, case: Case) -> str:
    compiler = runner.compiler
    assert compiler
    source, arguments = traced(compiler, case)
    backend = "backend" if compiler.function else repr(compiler.backend)
    options = f", options={options_text(compiler.options)}" if compiler.options else ""
    call = ", ".join(["x", *map(repr, arguments)])
    earlier = earlier_call(compiler, case)
    return (
        f"{source}\n"
        f"compiled = torch.compile(interpolate, backend={backend}, dynamic={compiler.dynamic}, fullgraph=True{options})"
        f"\n\ndef resize(x):\n{earlier and f'    {earlier}'}    return compiled({call})\n"
    )


def traced_call(case: Case) -> Traced:
    return Traced(tuple(case.input.shape), case.input.stride(), case.output_size)


def earlier_call(compiler: Compiler, case: Case) -> str:
    """A line that repeats the call on which the graph was traced, if that was another."""
    if not compiler.dynamic or compiler.traced_on in (None, traced_call(case)):
        return ""
    shape, strides, size = cast(Traced, compiler.traced_on)
    if len(shape) != case.input.ndim:
        return ""
    x = f"x.new_zeros({span(shape, strides)}).as_strided({shape}, {strides}).detach().requires_grad_(x.requires_grad)"
    arguments = "" if case.size is None else f", {size if isinstance(case.size, tuple) else size[0]}"
    return f"compiled({x}{arguments})  # the graph is traced on this call\n"


def reached_op(case: Case) -> str:
    """The ATen op that `F.interpolate` calls."""
    return ops.op_name(case.mode, case.input.ndim - 2, case.antialias)


def decomposed_op(case: Case) -> str:
    """The ATen op under which the decomposition is filed."""
    if case.mode == "area":
        return f"_adaptive_avg_pool{max(2, case.input.ndim - 2)}d.default"  # one axis is pooled as a single row
    other_overload = reached_op(case).replace(".vec", ".default")
    return other_overload if case.antialias and ops.find_decomposition(other_overload) else reached_op(case)


def write_decomposed(runner: Runner, case: Case) -> str:
    """The decomposition is called directly. Through a dispatch mode, the backward would still be the kernel's."""
    name = decomposed_op(case)
    found = ops.find_decomposition(name)
    if found is None:
        raise Unsupported(f"This torch has no decomposition of aten.{name}.")
    size = list(case.output_size)
    scales = sampling_scales(case)
    if case.mode == "area":
        call = f"(x, {size})" if len(size) > 1 else f"(x.unsqueeze(-2), {[1, *size]}).squeeze(-2)"
    elif name.endswith(".default"):
        call = repr((size, bool(case.align_corners), *per_axis(scales, case))).replace("(", "(x, ", 1)
    else:
        corners = "" if case.mode in WITHOUT_CORNERS else f"{bool(case.align_corners)}, "
        call = f"(x, None, {corners}{list(scales)})" if scales else f"(x, {size}, {corners}None)"
    return f"import torch\n{found.lookup}\n\ndef resize(x):\n    return decomposition{call}\n"


def write_users(runner: Runner, case: Case) -> str:
    assert runner.function
    return f"def resize(x):\n    return function(x, {users_arguments(runner.function, case)})\n"


def write_stand_in(function: Shipped, case: Case) -> str:
    """The source of `decomposition`, which takes the op's arguments and calls the user's function.

    It holds no size of this case, as a graph with dynamic shapes meets other sizes too.
    """
    lines = ["def decomposition(x, output_size, *_):"]
    if sampling_scales(case):
        scaled = f"[torch.sym_int(n * scale) for n, scale in zip(x.shape[2:], {sampling_scales(case)})]"
        lines.append(f"output_size = {scaled}")
    lines.append(f"return function(x, {users_arguments(function, case, is_traced=True)})\n")
    return "\n    ".join(lines)


def takes(function: Shipped, keyword: str) -> bool:
    """Whether this keyword of `interpolate` can reach the function."""
    if "output_size" not in function.positional:
        return function.keywords is None or keyword in function.keywords
    are_scales = [name.startswith("scale") for name in _after_the_size(function)]
    return {"size": True, "scale_factor": any(are_scales), "align_corners": not all(are_scales)}.get(keyword, False)


def withheld(function: Shipped, case: Case) -> list[str]:
    """Those keywords of the case that the function is not sent, as it is taken to have that filter built in."""
    if "output_size" in function.positional:  # ATen's signature has neither
        return []
    return [name for name in IMPLIED if name in case.keywords and not takes(function, name)]


def _after_the_size(function: Shipped) -> list[str]:
    return list(function.positional[function.positional.index("output_size") + 1 :])


def users_arguments(function: Shipped, case: Case, is_traced: bool = False) -> str:
    """What follows x: the op's own arguments for a function with the ATen signature, and else the case's keywords.

    If it `is_traced`, the size is taken from the variable `output_size`.
    """
    if "output_size" not in function.positional:
        needed = {name: getattr(case, name) for name in DEFAULTS if name in function.required}
        left_out = withheld(function, case)
        texts = {name: repr(value) for name, value in (case.keywords | needed).items() if name not in left_out}
        if is_traced and case.size is not None:
            texts["size"] = "tuple(output_size)" if isinstance(case.size, tuple) else "output_size[0]"
        return ", ".join(f"{name}={text}" for name, text in texts.items())
    output_size: object = "output_size" if is_traced else list(case.output_size)
    rest = _after_the_size(function)
    scales = per_axis(sampling_scales(case), case)
    values: list[object] = []
    if rest and (rest[0] == "align_corners" or (case.mode not in WITHOUT_CORNERS and not rest[0].startswith("scale"))):
        values.append(bool(case.align_corners))
        del rest[0]
    if rest[:1] == ["scale_factors"]:  # the .vec form takes a size or scales, and never both
        if scales[0]:
            output_size = None
        values.append(list(scales) if scales[0] else None)
    elif rest[:1] == ["scales"] and len(scales) > 1:
        values.append(list(scales))
    elif case.mode != "area":
        values += scales[: len(rest)]
    return ", ".join(map(str, [output_size, *values]))
