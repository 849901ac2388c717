"""The closest `cv2.resize` call."""

from .._case.case import Case, sampling_scales
from .._case.tensors import dtype_name
from .runner import Runner, Unsupported

_FLAGS = {
    "nearest": "INTER_NEAREST",
    "nearest-exact": "INTER_NEAREST_EXACT",
    "linear": "INTER_LINEAR",
    "bilinear": "INTER_LINEAR",
    "bicubic": "INTER_CUBIC",
    "lanczos": "INTER_LANCZOS4",
    "area": "INTER_AREA",
    "inter-area": "INTER_AREA",
}


def write(runner: Runner, case: Case) -> str:
    x = case.input
    if x.ndim == 5:
        raise Unsupported("OpenCV does not resize volumes.")
    copies = ("float16", "int8", "int32", "bool") if case.mode.startswith("nearest") else ()
    if dtype_name(x.dtype) not in ("uint8", "uint16", "int16", "float32", "float64", *copies):
        raise Unsupported(f"OpenCV has no {case.mode} resize for {dtype_name(x.dtype)}.")
    if not len(x):
        raise Unsupported("OpenCV has no empty batch.")
    height, width = (1, *case.output_size)[-2:]
    flag = f"interpolation=cv2.{_FLAGS[case.mode]}"
    call = f"cv2.resize(image, ({width}, {height}), {flag})"
    scales = sampling_scales(case)
    if scales and not case.align_corners:
        fy, fx = (1.0, *scales)[-2:]
        crop = f"[:{height}, :{width}]  # OpenCV rounds the size, torch floors it"
        call = f"cv2.resize(image, None, fx={fx!r}, fy={fy!r}, {flag}){crop}"
    images, back = ("x[:, :, None]", "[:, :, 0]") if x.ndim == 3 else ("x", "")
    if dtype_name(x.dtype) == "bool":  # as bytes, which every version of OpenCV takes
        images, back = f"{images}.view(torch.uint8)", f"{back}.view(torch.bool)"
    return f"""import cv2
import numpy as np
import torch

def resize_image(image):
    return {call}

def resize(x):
    batch = []
    for image in {images}.detach().cpu().permute(0, 2, 3, 1).numpy():
        # Four channels at a time, the most that every interpolation takes.
        groups = [np.ascontiguousarray(image[..., c : c + 4]) for c in range(0, image.shape[2], 4)]
        batch.append(np.dstack([resize_image(group) for group in groups]))
    return torch.from_numpy(np.stack(batch)).permute(0, 3, 1, 2){back}
"""
