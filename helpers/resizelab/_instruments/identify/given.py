"""An input or an output as people hand it over: in any layout, in a dict or a list, or as a file."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..._case.images import find_path, load_image
from ..._case.outputs import Layout, layouts_for, recorded_values

COLOURS = {1, 3, 4}  # numbers of channels, of which one can be made from another


def one_image(value: Any) -> Any:
    """What a dict, a `BatchFeature` or a list holds, if that is one image."""
    if isinstance(value, Mapping):
        keys = [key for key in ("pixel_values", "image") if key in value] or list(value)
        if len(keys) != 1:
            raise ValueError(f"It has the keys {list(value)}. Pass the one entry that is the image.")
        return one_image(value[keys[0]])
    if isinstance(value, list | tuple):
        if len(value) != 1:
            raise ValueError(f"It holds {len(value)} items. Pass one image.")
        return one_image(value[0])
    return value


def read(role: str, source: Any) -> torch.Tensor:
    """The values of the "input" or the "output", with their axes as they were saved. A refusal names the role."""
    if isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith((".bin", ".raw", ".dat")):
        line = f"np.fromfile({os.fspath(source)!r}, np.float32){_reshape(find_path(source).stat().st_size // 4)}"
        raise ValueError(f"The {role} is raw bytes, with no dtype or shape. Read it with your own, as in {line}.")
    try:
        values = recorded_values(one_image(source))
    except ValueError as error:
        raise ValueError(f"The {role} cannot be used. {error}") from error
    if values.ndim < 2 or not values.numel():
        line = role + _reshape(values.numel())
        raise ValueError(f"The {role} has the shape {tuple(values.shape)}. Give it its axes, as in {line}.")
    return values


def _reshape(count: int) -> str:
    side = math.isqrt(count // 3)
    return f".reshape(3, {side}, {side})" if count and 3 * side * side == count else ".reshape(channels, height, width)"


def input_layouts(given: Any) -> dict[Layout, torch.Tensor]:
    """The readings of the input as N, C and the spatial axes, the likeliest first."""
    values, is_tensor = read("input", given), isinstance(one_image(given), torch.Tensor)
    if not is_tensor and values.dtype != torch.uint8 and not values.is_floating_point():
        values = load_image(values.reshape(1, -1).numpy()).reshape(values.shape)  # as numbers that torch can resize
    layouts = layouts_for(values.ndim, max(4, values.ndim))
    layouts.sort(key=lambda layout: layout.arrange(values).shape[1] > max(COLOURS))
    if is_tensor and values.ndim == 3:  # a batch of signals, as torch takes it
        layouts.insert(0, layouts_for(3, 3)[0])
    return {layout: layout.arrange(values) for layout in layouts}


@dataclass(frozen=True)
class InGivenForm:
    """A user's function, called with each input in the form in which they gave theirs."""

    function: Callable[[Any], Any]
    form: Any  # a tensor's or an array's dtype, Image.Image, or the file itself
    layout: Layout
    dtype: torch.dtype  # of the input as it was read

    def __call__(self, x: torch.Tensor, **_: Any) -> torch.Tensor:
        return recorded_values(one_image(self.function(self._in_form(x))))

    def _in_form(self, x: torch.Tensor) -> Any:
        if isinstance(self.form, torch.dtype):
            return self.layout.undo(x).to(self.form)
        if isinstance(self.form, np.dtype):
            return self.layout.undo(x).contiguous().numpy().astype(self.form)
        if self.form is Image.Image:
            return Image.fromarray(x[0].to(self.dtype).movedim(0, -1).squeeze(-1).contiguous().numpy())
        if not load_image(self.form).equal(x.to(self.dtype)):
            raise NotImplementedError("Another input cannot be made in this form.")
        return self.form
