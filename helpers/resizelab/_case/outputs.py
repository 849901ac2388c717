"""What a user's function returned, or what was recorded elsewhere, as a tensor that can be judged."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from .case import ALL_DTYPES
from .decoding import Decoded
from .images import check_extent, read_stored, to_tensor
from .tensors import dtype_name, shape_text


class Layout(NamedTuple):
    """How an image's axes are arranged. `code` turns a tensor so arranged into N, C and the spatial axes."""

    code: str
    inverse: str

    def undo(self, x: torch.Tensor) -> torch.Tensor:
        return eval(f"x{self.inverse}", {"x": x})

    def arrange(self, x: torch.Tensor) -> torch.Tensor:
        return eval(f"x{self.code}", {"x": x})


AS_TORCH = Layout("", "")
BATCH_LAST = Layout(".movedim(-1, 1)", ".movedim(1, -1)")
CHANNELS_FIRST = Layout("[None]", "[0]")
CHANNELS_LAST = Layout(".movedim(-1, 0)[None]", "[0].movedim(0, -1)")
GREY = Layout("[None, None]", "[0, 0]")


def layouts_for(ndim: int, wanted: int) -> list[Layout]:
    """The ways to read so many axes as `wanted` axes."""
    return {0: [AS_TORCH, BATCH_LAST], 1: [CHANNELS_LAST, CHANNELS_FIRST], 2: [GREY]}.get(wanted - ndim, [])


def recorded_values(source: Any) -> torch.Tensor:
    """A tensor, array or file, with its axes as they were saved. An image file is 1×C×H×W, as its layout is known."""
    stored = source if isinstance(source, torch.Tensor) else read_stored(source)
    if isinstance(stored, Decoded):
        return (GREY if stored.pixels.ndim == 2 else CHANNELS_LAST).arrange(to_tensor(stored.pixels))
    values = _plain(stored if isinstance(stored, torch.Tensor) else _from_array(stored))
    check_extent("The output", values.shape)
    return values.detach().cpu()


def _from_array(array: np.ndarray) -> torch.Tensor:
    if array.dtype.name in ALL_DTYPES:
        return torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="C"))
    return to_tensor(array)


def _plain(x: torch.Tensor) -> torch.Tensor:
    if x.layout != torch.strided or x.is_meta or dtype_name(x.dtype) not in ALL_DTYPES:
        raise ValueError(f"The output is a tensor that has no plain real values ({x.dtype}, {x.device}).")
    return x


def layout_of(x: torch.Tensor, shape: Sequence[int]) -> Layout:
    """The reading that gives the expected shape, or failing that, its batch and channels."""
    layouts = layouts_for(x.ndim, len(shape))
    for length in (len(shape), 2):
        fitting = [layout for layout in layouts if layout.arrange(x).shape[:length] == tuple(shape[:length])]
        if fitting == [CHANNELS_LAST, CHANNELS_FIRST] and length == len(shape) and shape[1] > 1:
            raise ValueError(
                f"An output of shape {tuple(x.shape)} could have its channels first or last. Give it a batch axis."
            )
        if fitting:
            return fitting[0]
    return AS_TORCH


def _check_not_huge(found: Sequence[int], expected: Sequence[int]) -> None:
    """A view can have any shape at no cost, so this comes before anything that could make it dense."""
    if math.prod(found) > 2 * math.prod(expected):  # a case may be past this process's limits, and a size rounded up
        try:
            check_extent("It", tuple(found))
        except ValueError:
            shapes = f"{shape_text(found)}, where {shape_text(expected)} is expected"
            raise ValueError(f"Its output has the wrong shape: {shapes}. That is too large to keep.") from None


def as_output(output: Any, shape: Sequence[int]) -> tuple[torch.Tensor, Layout | None]:
    """A tensor is taken as it is. An array or PIL image may be laid out as images are, and the layout is returned."""
    if isinstance(output, torch.Tensor | np.ndarray):
        _check_not_huge(output.shape, shape)
    if isinstance(output, torch.Tensor):
        return _plain(output), None
    if isinstance(output, Image.Image):  # a palette image gives its colours, and not their numbers
        output = np.asarray(output.convert() if output.mode in ("P", "PA") else output)
    if not isinstance(output, np.ndarray):
        raise TypeError(f"it returned {type(output).__name__}, not a tensor or an array")
    values = recorded_values(output)
    layout = layout_of(values, shape)
    return layout.arrange(values), layout
