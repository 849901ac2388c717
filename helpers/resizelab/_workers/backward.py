"""In a worker: the gradient of a resize with respect to its input."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from .._case.tensors import may_overlap, memory_format, span

_ROUNDINGS = 4  # times the dtype's epsilon: as_strided's backward adds up, divides, and is added up again here


def as_gradient_of(x: torch.Tensor, output: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """In the output's memory format, as the next layer would give it. CUDA picks its backward kernel by that.

    For an input in neither format, the axes lie in the input's order, so that a backward meets odd strides too.
    """
    like = x if memory_format(x) == "strided" and x.ndim == output.ndim else output
    return torch.empty_permuted(output.shape, like.dim_order(), dtype=output.dtype, device=output.device).copy_(values)


def per_element(grad: torch.Tensor, resize: Callable[..., Any], x: torch.Tensor, seed: torch.Tensor) -> torch.Tensor:
    """The gradient to judge, given `grad`, which `resize` gave for x and the output's gradient `seed`.

    Where elements of x share memory, as after `expand`, only the sum of their gradients reaches the tensor behind
    them, and `as_strided` shares that sum out evenly. So if the function's gradient for a dense copy of x has the same
    sums, that one is judged.
    """
    if not may_overlap(x):
        return grad
    dense = x.detach().clone().requires_grad_()
    with contextlib.suppress(RuntimeError):  # it takes no dense input, so there is only the one gradient
        (other,) = torch.autograd.grad(resize(dense), dense, seed)
        apart = _summed(grad, x) - _summed(other, x)
        allowed = _ROUNDINGS * torch.finfo(x.dtype).eps * _summed(other.abs(), x).max()
        if apart.abs().max() <= allowed:
            return other
    return grad


def _summed(grad: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """The total for each place in the storage of x, in float64."""
    places = torch.arange(span(x.shape, x.stride()), device="cpu").as_strided(x.shape, x.stride())
    return torch.bincount(places.flatten(), grad.cpu().double().flatten())
