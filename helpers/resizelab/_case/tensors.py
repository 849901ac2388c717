"""Copying, packing and describing tensors without losing their strides."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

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


def storage_of(x: torch.Tensor) -> torch.Tensor:
    """The stretch of storage that x covers, as a flat view."""
    return x.detach().resolve_neg().as_strided((span(x.shape, x.stride()),), (1,))


def exact_copy(x: torch.Tensor, dtype: torch.dtype | None = None, device: str | None = None) -> torch.Tensor:
    """Copy with every stride kept. `clone` and `to` rewrite those of gapped and overlapping tensors."""
    with torch.inference_mode(False):
        storage = storage_of(x).to(device or x.device, dtype or x.dtype, copy=True)
        return storage.as_strided(x.shape, x.stride()).detach()


def filled_like(x: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """The values, with the strides and device of x. Strides that overlap cannot hold them, and are given up."""
    length = span(x.shape, x.stride())
    with torch.inference_mode(False):
        if length < x.numel() or 0 in x.stride():
            return x.new_empty(x.shape).copy_(values)
        return x.new_zeros(length).as_strided(x.shape, x.stride()).copy_(values)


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
    data: np.ndarray  # the bytes of `storage_of`

    def unpack(self) -> torch.Tensor:
        dtype = getattr(torch, self.dtype)
        flat = torch.from_numpy(self.data).view(dtype) if self.data.size else torch.empty(0, dtype=dtype, device="cpu")
        return flat.as_strided(self.shape, self.strides)


def pack(x: torch.Tensor) -> Packed:
    return Packed(dtype_name(x.dtype), tuple(x.shape), x.stride(), storage_of(x).cpu().view(torch.uint8).numpy())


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
    flat = storage_of(x)
    if not dtype.is_floating_point and dtype != torch.bool:
        info = torch.iinfo(dtype)
        flat = flat.cpu().double().nan_to_num().round().clamp(info.min, info.max)  # MPS has no float64
    return flat.to(dtype).to(x.device).as_strided(x.shape, x.stride())
