"""Copying, packing and describing tensors without losing their strides."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

ALIGNMENT = 64  # elements. No vector load asks for more, so a smaller offset with the same remainder acts alike.
_CONTIGUOUS = ".clone(memory_format=torch.contiguous_format)"
_LAST = f".movedim(1, -1){_CONTIGUOUS}.movedim(-1, 1)"
# Each is the code that follows a tensor, which the explorer's copied code repeats.
LAYOUTS = {"contiguous": _CONTIGUOUS, "channels_last": _LAST, "channels_last, then x[0][None]": f"{_LAST}[0][None]"}


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def shape_text(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements of storage a tensor covers."""
    return 0 if 0 in shape else 1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))


def may_overlap(x: torch.Tensor) -> bool:
    """Whether two elements of x could share a place in memory, as after `expand` or `unfold`."""
    covered = 1
    for stride, length in sorted(zip(x.stride(), x.shape, strict=True)):
        if length > 1 and stride < covered:
            return True
        covered += (length - 1) * stride
    return False


def unexpanded(x: torch.Tensor) -> torch.Tensor:
    """The view of x in which each axis with a stride of 0 has one element."""
    return x.detach()[tuple(slice(None) if stride else slice(1) for stride in x.stride())]


def poison(dtype: torch.dtype) -> float:
    """What lies around the input that a function is handed, so that a stray read shows."""
    if dtype.is_floating_point:
        return math.nan
    return 127 if dtype == torch.int8 else 255


def _laid_out(like: torch.Tensor, values: torch.Tensor, device: Any, poisoned: bool = False) -> torch.Tensor:
    """New storage that holds only `values`, which have the shape of `unexpanded(like)`. The rest is 0, or poison.

    The strides are those of `like`. So is the offset, less whole multiples of the alignment, but one that is not 0
    never becomes 0.
    """
    offset = like.storage_offset() and (like.storage_offset() - 1) % ALIGNMENT + 1
    length = offset + span(like.shape, like.stride()) + (ALIGNMENT if poisoned else 0)
    with torch.inference_mode(False):
        storage = torch.full((length,), poison(values.dtype) if poisoned else 0, dtype=values.dtype, device=device)
        view = storage.as_strided(like.shape, like.stride(), offset).detach()
        unexpanded(view).copy_(values)
    return view


def exact_copy(
    x: torch.Tensor, dtype: torch.dtype | None = None, device: str | None = None, poisoned: bool = False
) -> torch.Tensor:
    """Copy with every stride kept, and none of the values between. `clone` and `to` rewrite gapped strides."""
    return _laid_out(x, unexpanded(x).to(dtype or x.dtype), device or x.device, poisoned)


def filled_like(x: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """The values, laid out as x is, amid poison. Strides that overlap cannot hold them, and are given up."""
    like = x.new_empty(x.shape) if may_overlap(x) else x
    return _laid_out(like, values.to(x.dtype), x.device, poisoned=True)


def packed_like(x: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Values of any shape, on the device of x, with their axes in the same order in memory."""
    order = sorted(range(x.ndim), key=lambda k: -x.stride()[k])
    packed = values.to(x.device).permute(order).clone(memory_format=torch.contiguous_format)
    return packed.permute(tuple(np.argsort(order)))


class Packed(NamedTuple):
    """A tensor as plain data, for another process or a file."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    data: np.ndarray  # the bytes of its storage, from its first element to its last
    offset: int = 0  # elements of storage before the first

    def unpack(self) -> torch.Tensor:
        dtype = getattr(torch, self.dtype)
        data = np.pad(self.data, (self.offset * dtype.itemsize, 0)) if self.offset else self.data
        flat = torch.from_numpy(data).view(dtype) if data.size else torch.empty(0, dtype=dtype, device="cpu")
        return flat.as_strided(self.shape, self.strides, self.offset)


def pack(x: torch.Tensor) -> Packed:
    """It takes the gaps as they are, so a user's tensor goes through `exact_copy` first."""
    storage = x.detach().as_strided((span(x.shape, x.stride()),), (1,))
    data = storage.cpu().view(torch.uint8).numpy()
    return Packed(dtype_name(x.dtype), tuple(x.shape), x.stride(), data, int(x.storage_offset()))


def to_numpy(x: torch.Tensor) -> np.ndarray:
    """The exact values, as a view where NumPy has the dtype."""
    x = x.detach().cpu()
    if x.dtype == torch.bool:
        return x.numpy().view(np.uint8)
    return (x.float() if x.dtype == torch.bfloat16 else x).numpy()


def memory_format(x: torch.Tensor) -> str:
    """The format that x claims. With one channel or one pixel, it can claim both."""
    last = {4: torch.channels_last, 5: torch.channels_last_3d}.get(x.ndim)
    if last is not None and x.is_contiguous(memory_format=last):
        return "both" if x.is_contiguous() else str(last).removeprefix("torch.")
    return "contiguous" if x.is_contiguous() else "strided"


def with_layout(x: torch.Tensor, layout: str) -> torch.Tensor:
    """x in one of LAYOUTS. Channels-last means the last in memory, for any number of axes."""
    if layout not in LAYOUTS:
        raise ValueError(f"Unknown layout {layout!r}. Choose from {tuple(LAYOUTS)}.")
    return eval(f"x{LAYOUTS[layout]}", {"x": x, "torch": torch})


def converted(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """`with_dtype` for a user's image, which must not be blanked on the way."""
    finite = x[x.isfinite()] if x.is_floating_point() and dtype not in (x.dtype, torch.bool) else x.new_empty(0)
    if finite.numel():
        low, high = map(float, finite.aminmax())
        info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
        name = dtype_name(dtype)
        values = f"values run from {low:g} to {high:g}"
        if low < info.min - 0.5 or high > info.max + 0.5:
            raise ValueError(
                f"The image's {values}, but {name} holds {info.min:g} to {info.max:g}. Choose a wider dtype."
            )
        if not dtype.is_floating_point and high - low <= 1 and finite.frac().any():
            raise ValueError(f"The image's {values}, so {name} would round its detail away. Multiply it by 255 first.")
    return with_dtype(x, dtype)


def with_dtype(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Convert and keep the strides. Floats are rounded and saturated on their way to integers, never wrapped."""
    if x.dtype == dtype:
        return x
    values = unexpanded(x)
    if not dtype.is_floating_point and dtype != torch.bool:
        info = torch.iinfo(dtype)
        values = values.cpu().double().nan_to_num().round().clamp(info.min, info.max)  # MPS has no float64
    return _laid_out(x, values.to(dtype), x.device)
