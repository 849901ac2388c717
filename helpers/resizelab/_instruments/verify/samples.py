"""From a plan to a case that one function can be sent, and to plain torch that makes the same input."""

import math
from typing import Any, NamedTuple

import torch

from ..._case.case import GRAD_MODES, WITHOUT_CORNERS, Case, per_axis, sampling_scales, wants_grad
from ..._case.tensors import exact_copy, poison, span, unexpanded
from ..._runners.pytorch import takes, users_arguments
from ..._runners.runner import Shipped
from .plans import WITHOUT_GRADIENT, Plan, factors_for

THEIRS = "the user's"  # the level of `values` for a case that was not made here
# Each is an expression of x, which is uniform from 0 to 1.
_FLOATS = {
    "noise": "200 * x - 100",
    "black": "0 * x",
    "nearly white": "255 - 8 * x",
    "hard edges": "255 * x.round()",
    "large": "(2 * x - 1) * 1e12",
    "small": "(2 * x - 1) * 1e-12",
}
_FLOAT16 = _FLOATS | {"large": "(2 * x - 1) * 2e4", "small": "(2 * x - 1) * 1e-3"}
_INTEGERS = _FLOATS | {"noise": "256 * x", "nearly white": "256 - 8 * x", "large": "255 + 0 * x", "small": "16 * x"}


class Variant(NamedTuple):
    """What a plan leaves open."""

    mode: str
    antialias: bool
    axes: int
    dtype: torch.dtype


class Sample(NamedTuple):
    """A case, and what is done around it. The calls are source, from `call_source`."""

    case: Case
    plan: Plan
    earlier: str = ""  # a call that is made before it
    later: str = ""  # a call of another shape, which is made between its forward and its backward
    turn: int | None = None  # with a number, it is held only to that share of the promises


class Maker(NamedTuple):
    """Makes the samples for one function. None has a keyword that the function cannot take."""

    function: Shipped
    device: str
    requires_grad: bool

    def factors(self, variant: Variant) -> dict[str, tuple[str, ...]]:
        factors = factors_for(variant.axes)
        factors["call"] = tuple(call for call in factors["call"] if self._takes_call(call))
        if not self._can_align(variant.mode):
            factors["align_corners"] = ("False",)
        if not self.requires_grad:
            factors["gradient"] = WITHOUT_GRADIENT
        return factors

    def _takes_call(self, call: str) -> bool:
        if call == "size":
            return takes(self.function, "size")
        can_recompute = takes(self.function, "recompute_scale_factor")
        return takes(self.function, "scale_factor") and (call != "recomputed scale" or can_recompute)

    def _can_align(self, mode: str) -> bool:
        return mode not in (*WITHOUT_CORNERS, "lanczos") and takes(self.function, "align_corners")

    def sample(self, plan: Plan, variant: Variant) -> Sample:
        """The plan, as near as the function and the dtype allow."""
        if not self._takes_call(plan.call):
            plan = plan._replace(call="size" if self._takes_call("size") else "exact scale")
        if not self._can_align(variant.mode):
            plan = plan._replace(align_corners=False)
        can_have_grad = self.requires_grad and variant.dtype.is_floating_point
        if not can_have_grad and plan.gradient not in WITHOUT_GRADIENT:
            plan = plan._replace(gradient="none")
        x = _laid_out(made_by(values_source(plan.values, plan.shape, variant.dtype)), plan.format, plan.view)
        case = Case(
            x if self.device == "cpu" else exact_copy(x, device=self.device),
            mode=variant.mode,
            antialias=variant.antialias,
            grad_mode=plan.gradient if plan.gradient in GRAD_MODES else "grad",
            requires_grad=can_have_grad and plan.gradient not in ("none", "inference"),
            **self._geometry(plan, variant.mode),
        )
        return Sample(case, plan)

    def _geometry(self, plan: Plan, mode: str) -> dict[str, Any]:
        keywords: dict[str, Any] = {"size": plan.size} if plan.call == "size" else {"scale_factor": plan.scales}
        # A keyword that is off is left out of some calls, and False in others.
        spells_out = math.prod(plan.shape) % 2 == 1
        if plan.call == "recomputed scale":
            keywords["recompute_scale_factor"] = True
        elif plan.call != "size" and spells_out and takes(self.function, "recompute_scale_factor"):
            keywords["recompute_scale_factor"] = False
        if plan.align_corners:
            keywords["align_corners"] = True
        elif mode not in WITHOUT_CORNERS and takes(self.function, "align_corners"):
            keywords["align_corners"] = False if spells_out or "align_corners" in self.function.required else None
        return keywords

    def theirs(self, name: str, case: Case) -> Sample | None:
        """A case of the user's, in keywords that the function takes. None if those cannot say the same."""
        changes: dict[str, Any] = {"requires_grad": case.requires_grad and self.requires_grad}
        if not takes(self.function, "align_corners"):
            if case.align_corners:
                return None
            changes["align_corners"] = None
        plan = Plan(name, tuple(case.input.shape), case.output_size, values=THEIRS)
        has_own_step = sampling_scales(case) not in (None, plan.scales) and not case.align_corners
        if case.scale_factor is not None and self._takes_call("recomputed scale"):
            changes["scale_factor"] = per_axis(case.scale_factor, case)
        elif sampling_scales(case) and self._takes_call("exact scale"):
            changes |= {"scale_factor": sampling_scales(case), "recompute_scale_factor": None}
        elif has_own_step:
            return None
        elif self._takes_call("size"):
            changes |= {"size": case.output_size, "recompute_scale_factor": None}
        else:
            changes |= {"scale_factor": plan.scales, "recompute_scale_factor": None}
        case = case.replace(input=exact_copy(case.input, device=self.device), **changes)
        return Sample(case, plan if wants_grad(case) else plan._replace(gradient="none"))


def values_source(values: str, shape: tuple[int, ...], dtype: torch.dtype) -> str:
    """Lines of plain torch that make `x`, contiguous and on the CPU."""
    table = _INTEGERS
    if dtype.is_floating_point:
        table = _FLOAT16 if dtype == torch.float16 else _FLOATS
    expression = table.get(values, table["noise"])
    if dtype == torch.bool:
        expression = f"{expression} > 127"
    return (
        f"x = torch.rand({shape}, dtype=torch.float64, device='cpu', generator=torch.Generator().manual_seed(0))\n"
        f"x = ({expression}).to({dtype})\n"
    )


def layout_source(like: torch.Tensor, device: str) -> str:
    """Lines that give `x` the strides and the offset of a tensor, on a device, with poison in its gaps."""
    if not like.storage_offset() and like.stride() == like.new_empty(like.shape).stride():
        return "" if device == "cpu" else f"x = x.to({device!r})\n"
    length = like.storage_offset() + span(like.shape, like.stride())
    filler = "torch.nan" if like.is_floating_point() else poison(like.dtype)
    shape = tuple(unexpanded(like).shape)
    view = f"storage.as_strided({shape}, {like.stride()}, {like.storage_offset()})"
    if shape == like.shape:
        filled = f"{view}.copy_(x)"
    else:
        filled = f"{view}.copy_(x[{', '.join(f':{n}' for n in shape)}]).expand_as(x)"
    return f"storage = torch.full(({length},), {filler}, dtype=x.dtype, device={device!r})\nx = {filled}\n"


def call_source(function: Shipped, case: Case) -> str:
    """An expression that calls `function` on ones, with the case's shape, strides and keywords, and its backward."""
    x = case.input
    grad = ", requires_grad=True" if case.requires_grad else ""
    options = f"dtype={x.dtype}, device={str(x.device)!r}{grad}"
    ones = f"torch.ones({tuple(x.shape)}, {options})"
    if not x.is_contiguous():
        ones = f"torch.ones({span(x.shape, x.stride())}, {options}).as_strided({tuple(x.shape)}, {x.stride()})"
    call = f"function({ones}, {users_arguments(function, case)})"
    if case.grad_mode != "grad":
        return f"torch.{GRAD_MODES[case.grad_mode]}()(lambda: {call})()"
    return f"{call}.sum().backward()" if wants_grad(case) else call


def made_by(source: str) -> torch.Tensor:
    scope: dict[str, Any] = {"torch": torch}
    exec(source, scope)
    return scope["x"]


def _laid_out(values: torch.Tensor, format: str, view: str) -> torch.Tensor:
    """The values as that view of a larger tensor, which is in that memory format."""
    if view == "stride 0":
        axis = 0 if len(values) > 1 else 1
        return _laid_out(values.narrow(axis, 0, 1), format, "whole").expand_as(values)
    if view == "x[0][None]":
        return _laid_out(values, format, "whole")[0][None]
    if view == "swapped axes":
        return _laid_out(values.mT, format, "whole").mT
    shape = list(values.shape)
    index = [slice(None)] * values.ndim
    if view == "gaps":
        shape[-1] *= 2
        index[-1] = slice(None, None, 2)
    for axis in {"batch slice": [0], "channel slice": [1], "crop": range(2, values.ndim)}.get(view, []):
        index[axis] = slice(1, 1 + shape[axis])
        shape[axis] += 2
    order = list(range(values.ndim))
    if format == "channels-last":
        order.append(order.pop(1))
    whole = torch.empty_permuted(shape, order, dtype=values.dtype, device="cpu")
    return whole[tuple(index)].copy_(values)
