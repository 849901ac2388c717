"""What eager promises besides its values. Each check is plain torch, so that a regression test can hold its body.

`resize` takes only x, which is the check's own copy. `atol` is what rounding allows a gradient of values up to 1.
"""

import contextlib
from collections.abc import Callable

import torch

Resize = Callable[[torch.Tensor], torch.Tensor]


def repeats_itself(resize: Resize, x: torch.Tensor) -> None:
    first = resize(x).clone()
    if not torch.allclose(resize(x), first, rtol=0, atol=0, equal_nan=True):
        raise AssertionError("Two calls on the same input gave different outputs.")


def keeps_an_earlier_output(resize: Resize, x: torch.Tensor) -> None:
    y = resize(x)
    before = y.clone()
    resize(torch.ones_like(x))
    if not torch.allclose(y, before, rtol=0, atol=0, equal_nan=True):
        raise AssertionError("A later call on an input of the same shape wrote to the earlier call's output.")


def returns_no_alias(resize: Resize, x: torch.Tensor) -> None:
    if resize(x).untyped_storage().data_ptr() == x.untyped_storage().data_ptr():
        raise AssertionError("The output shares its memory with the input, so a write to one changes the other.")


def keeps_nan_in_its_plane(resize: Resize, x: torch.Tensor, plane: tuple[int, int]) -> None:
    x.detach()[plane] = torch.nan
    strays = resize(x).isnan().flatten(2).any(2) & ~x.isnan().flatten(2).any(2)
    if strays.any():
        raise AssertionError(f"NaN in the input's plane {list(plane)} reached plane {strays.nonzero()[0].tolist()}.")


def passes_nan_on(resize: Resize, x: torch.Tensor, plane: tuple[int, int]) -> None:
    x.detach()[plane] = torch.nan
    if not resize(x)[plane].isnan().all():
        raise AssertionError(f"The input's plane {list(plane)} is all NaN, but the output has numbers in that plane.")


def keeps_nan_under_the_filter(resize: Resize, x: torch.Tensor, pixel: tuple[int, ...], most: int) -> None:
    x.detach()[pixel] = torch.nan
    count = int(resize(x)[pixel[:2]].isnan().sum())
    if count > most:
        raise AssertionError(f"One NaN in the input gave {count:,} in the output. The filter reaches {most:,} at most.")


def backward_writes_to_nothing(resize: Resize, x: torch.Tensor) -> None:
    y = resize(x)
    g = torch.ones_like(y)
    before = x.detach().clone()
    torch.autograd.grad(y, x, g)
    if not (g == 1).all():
        raise AssertionError("The backward wrote to the output's gradient, which other branches may share.")
    if not torch.allclose(x, before, rtol=0, atol=0, equal_nan=True):
        raise AssertionError("The backward wrote to the input.")


def backward_takes_any_strides(
    resize: Resize, x: torch.Tensor, strides: tuple[int, ...], offset: int, atol: float
) -> None:
    y = resize(x)
    length = offset + 1 + sum((n - 1) * stride for n, stride in zip(y.shape, strides, strict=True))
    g = torch.arange(1, length + 1, device=y.device).cos().to(y.dtype).as_strided(y.shape, strides, offset)
    expected = torch.autograd.grad(y, x, torch.empty_like(y).copy_(g))[0].clone()
    apart = (torch.autograd.grad(resize(x), x, g)[0] - expected).abs().max()
    if not apart <= atol:
        raise AssertionError(
            f"The gradient changes by {apart:.3g} when the output's gradient has the strides {strides}."
        )


def backward_survives_a_later_call(
    resize: Resize, x: torch.Tensor, later_call: Callable[[], None], atol: float
) -> None:
    y = resize(x)
    g = torch.arange(y.numel(), device=y.device).cos().to(y).view(y.shape)
    expected = torch.autograd.grad(y, x, g)[0].clone()
    y = resize(x)
    later_call()
    apart = (torch.autograd.grad(y, x, g)[0] - expected).abs().max()
    if not apart <= atol:
        raise AssertionError(f"The gradient changes by {apart:.3g} when another call comes before the backward.")


def backward_can_run_twice(resize: Resize, x: torch.Tensor, atol: float) -> None:
    y = resize(x)
    g = torch.arange(y.numel(), device=y.device).cos().to(y).view(y.shape)
    with contextlib.suppress(RuntimeError):  # a compiled backward refuses to keep its graph
        (first,) = torch.autograd.grad(y, x, g, retain_graph=True)
        before = first.clone()
        (second,) = torch.autograd.grad(y, x, -g)
        if not torch.equal(first, before):
            raise AssertionError("A later backward wrote to the gradient that an earlier one returned.")
        if not (first + second).abs().max() <= atol:
            raise AssertionError("With retain_graph=True, a second backward gave another gradient than the first.")
