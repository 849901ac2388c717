"""Ready-made inputs, each of which exposes a different fault."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .images import load_image
from .limits import check_size

PATTERNS = ("photo", "ramp", "noise", "checkerboard", "impulse", "edge", "zone plate")
PHOTO_CREDIT = "Grace Hopper, by James S. Davis, US Navy. Public domain."


def pattern(name: str, size: Sequence[int] | None = None, channels: int = 1) -> torch.Tensor:
    """A contiguous float32 tensor of 1×channels×size, with whole values from 0 to 255.

    `size` has one to three axes and defaults to 500×400. The photo is 600×512 RGB, and a size crops it.
    """
    if name not in PATTERNS:
        raise ValueError(f"Unknown pattern {name!r}. Choose from {PATTERNS}.")
    if name == "photo":
        return _photo(size)
    size = tuple((500, 400) if size is None else size)
    if not 1 <= len(size) <= 3 or min(size) < 1 or channels < 1:
        raise ValueError(f"A pattern needs one to three positive sizes and a channel, not {size} and {channels}.")
    check_size("The pattern", size, channels)
    grid = np.indices(size, sparse=True)
    centred = [g - n // 2 for g, n in zip(grid, size, strict=True)]
    values: Any
    match name:
        case "ramp":
            values = sum(grid) / max(1, sum(size) - len(size))
        case "noise":
            values = np.random.RandomState(0).randint(0, 256, (channels, *size), dtype=np.uint8) / 255
        case "checkerboard":
            values = sum(grid) % 2
        case "impulse":
            values = sum(map(abs, centred)) == 0
        case "edge":  # slanted, so that it meets the sampling grid at every phase
            values = centred[-1] + sum(centred[:-1]) / 5 >= 0
        case _:  # the frequency rises to one cycle in two pixels at the edge
            values = 0.5 + 0.5 * np.cos(math.pi * sum(c**2 for c in centred) / max(size))
    levels = torch.tensor(np.rint(values * 255), dtype=torch.float32, device="cpu")
    return levels.expand(1, channels, *size).contiguous()


def _photo(size: Sequence[int] | None) -> torch.Tensor:
    photo = load_image(Path(__file__).with_name("grace_hopper.jpg"))
    full = photo.shape[2:]
    if size is not None:
        if len(size) != 2 or not all(0 < n <= most for n, most in zip(size, full, strict=True)):
            raise ValueError(f"The photo is {full[0]}×{full[1]}, so it cannot be cropped to {tuple(size)}.")
        photo = photo.narrow(2, 0, size[0]).narrow(3, (full[1] - size[1]) // 2, size[1])
    return photo.float().contiguous()
