"""The closest `Image.resize` call."""

import torch

from .._case.case import Case, sampling_scales
from .._case.tensors import dtype_name
from .runner import Runner, Unsupported

_FILTERS = {
    "linear": "BILINEAR",
    "bilinear": "BILINEAR",
    "bicubic": "BICUBIC",
    "lanczos": "LANCZOS",
    "area": "BOX",
    "inter-area": "BOX",
}


def write(runner: Runner, case: Case) -> str:
    x = case.input
    if x.ndim == 5:
        raise Unsupported("Pillow does not resize volumes.")
    if dtype_name(x.dtype) not in ("uint8", "uint16", "int32", "float32", "bool"):
        raise Unsupported(f"Pillow has no {dtype_name(x.dtype)} image.")
    if not len(x):
        raise Unsupported("Pillow has no empty batch.")
    if x.dtype == torch.bool and not case.mode.startswith("nearest"):
        raise Unsupported("Pillow resizes a bool image by nearest, whatever the filter. Choose a nearest mode.")
    rows, columns = (1, *x.shape[2:])[-2:]
    height, width = (1, *case.output_size)[-2:]
    box = ""
    scales = sampling_scales(case)
    if scales and not case.align_corners:
        fy, fx = (1.0, *scales)[-2:]  # the box is the part of the image that the floored size covers
        box = f", box=(0, 0, {min(columns, width / fx)!r}, {min(rows, height / fy)!r})"
    return f"""import numpy as np
import torch
from PIL import Image

def resize_image(image):
    return image.resize(({width}, {height}), Image.Resampling.{_FILTERS.get(case.mode, "NEAREST")}{box})

def resize(x):
    # One channel at a time: Pillow has no float colour, and it would premultiply RGBA.
    # Given a palette or 1-bit image, it would use nearest whatever the filter.
    planes = x.detach().cpu().reshape(-1, {rows}, {columns}).contiguous().numpy()
    resized = np.stack([np.asarray(resize_image(Image.fromarray(plane))) for plane in planes])
    return torch.from_numpy(resized).reshape(*x.shape[:2], {", ".join(map(str, case.output_size))})
"""


def caveat(case: Case) -> str:
    """Where Pillow, given the user's image as a whole, would do otherwise."""
    if case.input.ndim == 4 and case.input.shape[1] in (2, 4) and not case.mode.startswith("nearest"):
        return (
            "Pillow was given one channel at a time; given an image with alpha, it would premultiply the colours by it"
        )
    return ""
