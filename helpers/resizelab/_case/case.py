"""One `interpolate` call, checked and frozen."""

import functools
import math
import numbers
from dataclasses import dataclass, fields
from typing import Any, cast

import numpy as np
import torch

from .._torch.ops import has_mode
from .images import load_image
from .limits import check_axes, check_size
from .tensors import Packed, dtype_name, exact_copy, pack, shape_text

GRAD_MODES = {"grad": "enable_grad", "no_grad": "no_grad", "inference": "inference_mode"}  # and torch's context
DTYPES = ("uint8", "float16", "bfloat16", "float32", "float64")
ALL_DTYPES = (*DTYPES, "int8", "int16", "int32", "int64", "uint16", "bool")
WITHOUT_CORNERS = ("nearest", "nearest-exact", "area", "inter-area")
_NEWER_MODES = ("lanczos", "inter-area")  # for images, and not in every supported torch
_ALL_MODES = (*WITHOUT_CORNERS, "linear", "bilinear", "trilinear", "bicubic", "lanczos")
_SMOOTH_MODES = {1: ["linear"], 2: ["bilinear", "bicubic", "lanczos"], 3: ["trilinear"]}  # by the number of axes
WITH_ANTIALIAS = ("bilinear", "bicubic", "lanczos")
DEFAULTS = dict(size=None, scale_factor=None, align_corners=None, recompute_scale_factor=None, antialias=False)


class Forbidden(ValueError):
    """Arguments that could each be right, but not together."""


@functools.cache
def modes_for(axes: int) -> tuple[str, ...]:
    """The modes that the installed torch has for this many spatial axes."""
    modes = ["nearest", "nearest-exact", *_SMOOTH_MODES[axes], "area", "inter-area"]
    return tuple(mode for mode in modes if mode not in _NEWER_MODES or (axes == 2 and has_mode(mode)))


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """An input and the keywords of `torch.nn.functional.interpolate`, with the same defaults.

    A tensor (N, C, then one to three spatial axes) is copied with its dtype, device and strides. Anything else goes
    through `load_image`. `requires_grad` defaults to the tensor's own. A malformed call raises ValueError.
    """

    input: torch.Tensor
    size: int | tuple[int, ...] | None
    scale_factor: float | tuple[float, ...] | None
    mode: str
    align_corners: bool | None
    recompute_scale_factor: bool | None
    antialias: bool
    grad_mode: str
    requires_grad: bool

    def __init__(
        self,
        input: Any,
        *,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
        antialias: bool = False,
        grad_mode: str = "grad",
        requires_grad: bool | None = None,
    ) -> None:
        x = input if isinstance(input, torch.Tensor) else load_image(input)
        _check_input(x)
        requires_grad = _flag("requires_grad", requires_grad)
        vars(self).update(
            input=x,
            size=_positive("size", size, x.ndim - 2),
            scale_factor=_positive("scale_factor", scale_factor, x.ndim - 2),
            mode=mode,
            align_corners=_flag("align_corners", align_corners),
            recompute_scale_factor=_flag("recompute_scale_factor", recompute_scale_factor),
            antialias=bool(_flag("antialias", antialias)),
            grad_mode=grad_mode,
            requires_grad=x.requires_grad if requires_grad is None else requires_grad,
        )
        check_call(self)
        if x is input:  # results are judged lazily, so a later write to the caller's tensor must not reach them
            vars(self)["input"] = exact_copy(x)

    @property
    def output_size(self) -> tuple[int, ...]:
        """The spatial size of the output. A scale is applied in floating point and floored, as torch does."""
        if self.size is not None:
            return per_axis(self.size, self)
        scales = per_axis(self.scale_factor, self)
        return tuple(math.floor(n * scale) for n, scale in zip(self.input.shape[2:], scales, strict=True))

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords of the call: the mode, and those that differ from their defaults."""
        given = {name: getattr(self, name) for name, default in DEFAULTS.items() if getattr(self, name) is not default}
        return {"mode": self.mode, **given}

    def replace(self, **changes: Any) -> "Case":
        """A new case with some arguments changed. A new `size` drops the scale, and a new scale drops the size."""
        arguments = {"input": self.input, **options_of(self)}
        if changes.get("size") is not None:
            arguments.update(scale_factor=None, recompute_scale_factor=None)
        if changes.get("scale_factor") is not None:
            arguments.update(size=None)
        return Case(**arguments | changes)

    def __repr__(self) -> str:
        return f"Case({describe_input(self)}, {arguments_text(self)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (pack(self.input), options_of(self), str(self.input.device))


OPTIONS = tuple(field.name for field in fields(Case)[1:])


def options_of(case: Case) -> dict[str, Any]:
    return {name: getattr(case, name) for name in OPTIONS}


def restore(packed: Packed, options: dict[str, Any], device: str = "cpu") -> Case:
    """Rebuild a case unchecked: it passed under the limits and the torch that made it."""
    case = object.__new__(Case)
    x = packed.unpack()
    vars(case).update(options, input=x if device == "cpu" else exact_copy(x, device=device))
    return case


def unchecked(case: Case, **changes: Any) -> Case:
    """A variant for a probe, with no copy of the input."""
    variant = object.__new__(Case)
    vars(variant).update(vars(case), **changes)
    return variant


def output_shape(case: Case) -> tuple[int, ...]:
    return (*case.input.shape[:2], *case.output_size)


def per_axis(value: Any, case: Case) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,) * (case.input.ndim - 2)


def sampling_scales(case: Case) -> tuple[float, ...] | None:
    """The scale factors if they set the sampling step, or None if the sizes do."""
    if case.scale_factor is None or case.recompute_scale_factor or case.mode == "area":
        return None
    return per_axis(case.scale_factor, case)


def wants_grad(case: Case) -> bool:
    return case.requires_grad and case.grad_mode == "grad"


def sides(case: Case) -> tuple[str, ...]:
    """What there is to judge: the values of `of`."""
    return ("output", "grad") if wants_grad(case) else ("output",)


def cotangent(case: Case) -> torch.Tensor:
    """The seeded gradient of the output that every runner is given."""
    values = np.random.RandomState(0).standard_normal(output_shape(case))
    return torch.from_numpy(values).to(case.input.dtype)


def keywords_text(keywords: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in keywords.items())


def arguments_text(case: Case) -> str:
    grad = {"grad_mode": case.grad_mode} if case.grad_mode != "grad" else {}
    return keywords_text(case.keywords | grad | ({"requires_grad": True} if case.requires_grad else {}))


def describe_input(case: Case) -> str:
    x = case.input
    return f"{dtype_name(x.dtype)} {shape_text(x.shape)}" + ("" if x.is_cpu else f" on {x.device}")


def _flag(name: str, value: Any) -> bool | None:
    if not isinstance(value, bool | np.bool_ | None):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return None if value is None else bool(value)


def _positive(name: str, value: Any, axes: int) -> Any:
    """A size or scale as plain Python numbers: one, or a tuple with one for each axis."""
    if value is None:
        return None
    value = value.tolist() if isinstance(value, np.ndarray | torch.Tensor) else value
    many = isinstance(value, list | tuple)
    if many and len(value) != axes:
        raise Forbidden(f"{name}={value!r} has {len(value)} values, but the input has {axes} spatial axes.")
    kind, convert, noun = (numbers.Integral, int, "whole") if name == "size" else (numbers.Real, float, "finite")
    items: Any = value if many else [value]
    for item in items:
        if isinstance(item, bool) or not isinstance(item, kind) or not 0 < cast(float, item) < 1e300:
            raise ValueError(f"{name} must be {noun} and above zero, not {value!r}.")
    return tuple(map(convert, value)) if many else convert(value)


def _check_input(x: torch.Tensor) -> None:
    if x.layout != torch.strided or x.is_nested or x.is_meta:
        raise ValueError("The input must be a dense tensor that holds values, not a sparse, nested or meta one.")
    if not 3 <= x.ndim <= 5:
        raise ValueError(f"The input must be N, C, then 1 to 3 spatial axes, but its shape is {tuple(x.shape)}.")
    if dtype_name(x.dtype) not in ALL_DTYPES:
        raise ValueError(f"There is no reference for {x.dtype}. Use one of {', '.join(ALL_DTYPES)}.")
    if 0 in x.shape[1:]:
        raise ValueError(f"Only the batch may be empty, but the input's shape is {tuple(x.shape)}.")
    check_size("The input", x.shape[2:], x.shape[0] * x.shape[1])


def check_runnable(case: Any) -> None:
    if not isinstance(case, Case):
        raise ValueError(f"Expected a Case, not {type(case).__name__}. Try Case(x, mode=..., size=...).")
    check_axes((*case.input.shape[2:], *case.output_size))


def check_call(case: Case, saved: bool = False) -> None:
    """A `saved` case may have a mode that this torch lacks."""
    x = case.input
    _check_mode(case, saved)
    if (case.size is None) == (case.scale_factor is None):
        raise Forbidden("Give exactly one of size and scale_factor.")
    if case.size is not None and case.recompute_scale_factor:
        raise Forbidden("recompute_scale_factor needs scale_factor, not size.")
    if case.grad_mode not in tuple(GRAD_MODES):
        raise ValueError(f"grad_mode must be one of {tuple(GRAD_MODES)}, not {case.grad_mode!r}.")
    if case.requires_grad and not x.is_floating_point():
        raise Forbidden(f"requires_grad needs a floating-point input, not {x.dtype}.")
    if 0 in case.output_size:
        raise Forbidden(f"scale_factor={case.scale_factor} leaves no pixel of {tuple(x.shape[2:])}.")
    check_size("The output", case.output_size, x.shape[0] * x.shape[1])


def _check_mode(case: Case, saved: bool) -> None:
    x = case.input
    mode = case.mode
    modes = modes_for(x.ndim - 2)
    if mode not in _ALL_MODES:  # it is mistyped, or newer than this kit
        raise ValueError(f"resizelab has no reference for mode={mode!r}. For a {x.ndim}-D input, choose from {modes}.")
    if mode not in modes and not (saved and mode in _NEWER_MODES):
        raise Forbidden(f"For a {x.ndim}-D input, torch {torch.__version__} has the modes {modes}, not {mode!r}.")
    if case.align_corners is not None and mode in WITHOUT_CORNERS:
        raise Forbidden(f"align_corners cannot be set with mode={mode!r}.")
    if case.antialias and mode not in WITH_ANTIALIAS:
        raise Forbidden(f"antialias needs one of the modes {WITH_ANTIALIAS}, not {mode!r}.")
    if mode == "lanczos" and (case.align_corners or not case.antialias):
        raise Forbidden("mode='lanczos' needs antialias=True, and cannot align corners.")
