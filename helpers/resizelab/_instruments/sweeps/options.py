"""Many cases from lists of options."""

import itertools
from typing import Any

import torch

from ..._case.case import ALL_DTYPES, Case, Forbidden
from ..._case.images import load_image
from ..._case.patterns import PATTERNS, pattern
from ..._case.preparing import prepared
from ..._case.tensors import dtype_name, with_dtype, with_layout


def cases(
    input: Any = "noise",
    *,
    shape: Any = None,
    dtype: Any = None,
    layout: Any = None,
    device: Any = None,
    **keywords: Any,
) -> list[Case]:
    """One Case for every combination. A list (or range) holds the options of an argument; a tuple is one value.

    `input` is a tensor, an image, or the name of a pattern of `shape` (N, C, spatial axes). `layout` is "contiguous",
    "channels_last" or "channels_last, then x[0][None]". The other keywords are Case's. Combinations that torch's
    signature forbids are left out, but a value that no call could have raises ValueError.
    """
    found = []
    refusal = ValueError("An empty list of options leaves no case.")
    for x in itertools.starmap(_input, itertools.product(*map(listed, (input, shape, dtype, layout, device)))):
        for values in itertools.product(*map(listed, keywords.values())):
            try:
                found.append(Case(x, **dict(zip(keywords, values, strict=True))))
            except Forbidden as error:
                refusal = error
    if not found:
        raise refusal
    return found


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | range) else [value]


def _filling(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """The photo has three planes, which are cut or repeated to fill the batch and the channels."""
    count = shape[0] * shape[1]
    planes = pattern(name, shape[2:], count)[0]
    return planes[torch.arange(count, device=planes.device) % len(planes)].reshape(shape)


def _input(source: Any, shape: Any, dtype: Any, layout: str | None, device: Any) -> torch.Tensor:
    if isinstance(source, str) and source in PATTERNS:
        if shape is not None and (not isinstance(shape, tuple) or len(shape) < 3):
            raise ValueError(f"shape must be a tuple of N, C and the spatial axes, or a list of them, not {shape!r}.")
        x = _filling(source, shape) if shape else pattern(source)
    else:
        x = source if isinstance(source, torch.Tensor) else load_image(source)
    if dtype is not None:
        if dtype_name(dtype) not in ALL_DTYPES:
            raise ValueError(f"dtype must be one of {', '.join(ALL_DTYPES)}, not {dtype!r}.")
        x = with_dtype(x, getattr(torch, dtype_name(dtype)))
    if layout is not None:
        x = with_layout(x, layout)
    return x if device is None else prepared(x, "", "", str(device))[0]
