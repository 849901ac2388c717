"""Which ATen op an `interpolate` call reaches, and where its decomposition lives."""

import inspect
import operator
from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch._library.custom_ops import OPDEFS


def has_mode(mode: str) -> bool:
    """For a mode of images that only newer versions of torch have."""
    return hasattr(torch.ops.aten, op_name(mode, 2, mode == "lanczos").partition(".")[0])


def op_name(mode: str, axes: int, antialias: bool) -> str:
    if mode == "area":
        return f"adaptive_avg_pool{axes}d.default"
    if antialias:
        return f"_upsample_{mode}2d_aa.vec"
    if "-" in mode:
        return f"_upsample_{mode.replace('-', '_')}{axes}d.vec"
    return f"upsample_{mode}{axes}d.vec"


def find_op(name: str) -> Any:
    """By a name such as "aten.add.Tensor"."""
    return from_torch(f"ops.{name}")


def from_torch(path: str) -> Any:
    """By a path such as "_inductor.config"."""
    return operator.attrgetter(path)(torch)


def path_from_torch(value: Any) -> str | None:
    """For `torch.ops`, and any namespace, op or overload in it: the attributes that lead there. No pickle has them."""
    if value is torch.ops:
        return "ops"
    if isinstance(value, torch._ops._OpNamespace):
        return f"ops.{value.name}"
    if isinstance(value, torch._ops.OpOverloadPacket | torch._ops.OpOverload):
        return f"ops.{value}"
    return None


def custom_ops(words: Collection[str]) -> list[Any]:
    """The ops of `torch.library.custom_op` that code with these words could reach through `torch.ops`."""
    ops = [op for op in list(OPDEFS.values()) if "ops" in words and op._namespace in words]
    return [op for op in ops if op._name in words] or ops


def schema_of(value: Any) -> Any:
    """That of a custom op or of an op in `torch.ops`, whose Python signature is (*args, **kwargs). Else None."""
    if isinstance(value, torch.library.CustomOpDef):
        return value._opoverload._schema
    if isinstance(value, torch._ops.OpOverloadPacket):
        return value._schemas.get("")
    return value._schema if isinstance(value, torch._ops.OpOverload) else None


def namespaces() -> set[str]:
    """Those that have an op, apart from ATen's."""
    return {name.partition("::")[0] for name in torch._C._dispatch_get_all_op_names()} - {"aten", "prim", "prims"}


def parts_of(op: Any) -> tuple[tuple[Any, ...], dict[str, Any], str]:
    """Of a custom op: the arguments of `arrival.custom_op`, the state for `finish_op`, and its module's name."""
    names = ("_init_fn", "_abstract_fn", "_setup_context_fn", "_backward_fn", "_disabled_kernel")
    wrappers = {device: inspect.unwrap(wrapper) for device, wrapper in op._backend_fns.items()}
    casts = {device: getattr(op, f"_autocast_{device}_dtype", None) for device in ("cpu", "cuda")}  # in torch 2.11
    state = {
        "attributes": {name: getattr(op, name) for name in names},
        "kernels": {device: inspect.getclosurevars(wrapper).nonlocals["fn"] for device, wrapper in wrappers.items()},
        "rules": op._torch_dispatch_fns,
        "vmap": op._vmap_fn,
        "casts": getattr(op, "_autocast_dtype", casts),
    }
    is_tritons = op._init_fn.__module__ == "torch._library.triton"  # which wraps the function, and makes it the fake
    return (op._qualname, op._schema, op._tags), state, (op._abstract_fn if is_tritons else op._init_fn).__module__


def is_compiled(value: Any) -> bool:
    """Whether this is what `torch.compile` returns."""
    if isinstance(value, torch.nn.Module):
        return type(value).__name__ == "OptimizedModule"
    return inspect.isfunction(value) and hasattr(value, "get_compiler_config")


class Installed(NamedTuple):
    function: Any
    lookup: str  # source that binds it to the name `decomposition`


def find_decomposition(name: str) -> Installed | None:
    from torch._decomp import decomposition_table

    op = find_op(f"aten.{name}")
    if op in decomposition_table:
        lookup = f"decomposition = decomposition_table[torch.ops.aten.{name}]"
        return Installed(decomposition_table[op], f"from torch._decomp import decomposition_table\n\n{lookup}")
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    if key in op.py_kernels:
        return Installed(op.py_kernels[key], f"decomposition = torch.ops.aten.{name}.py_kernels[torch._C.{key}]")
    return None


def registered_antialiased() -> dict[str, Any]:
    """Torch's own entry for such a mode only calls the op's other overload, so a real decomposition is filed there."""
    names = [f"_upsample_{mode}2d_aa.default" for mode in ("bilinear", "bicubic", "lanczos")]
    table = torch._decomp.decomposition_table
    known = {name: find_op(f"aten.{name}") for name in names if hasattr(torch.ops.aten, name.partition(".")[0])}
    return {name: table[op] for name, op in known.items() if op in table}
