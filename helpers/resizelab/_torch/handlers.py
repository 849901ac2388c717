"""See which of torch's Python functions handle a resize, with a profile hook and no patch."""

import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

import torch

_FILES = {"_decomp/decompositions.py": "Python decomposition", "_meta_registrations.py": "Python meta function"}
_RESIZE = re.compile(r"(meta_)?_?(upsample_(nearest|linear|bi|tri|lanczos|inter)|adaptive_avg_pool)")


class Handler(NamedTuple):
    kind: str
    function: str
    tensor: str  # the class of the tensor that it was given


def watch(function: Callable[..., Any], *arguments: Any) -> tuple[Any, list[Handler]]:
    """The call's value, and the Python handlers that it entered, in order and each once."""
    seen: dict[Handler, None] = {}

    def hook(frame: FrameType, event: str, _: Any) -> None:
        code = frame.f_code
        if event == "call" and code.co_argcount and _RESIZE.match(code.co_name):
            kind = next((kind for file, kind in _FILES.items() if code.co_filename.endswith(file)), None)
            x = frame.f_locals.get(code.co_varnames[0])
            if kind and isinstance(x, torch.Tensor):
                # These entries are filed as decompositions, but only forward to the kernel's op.
                kind = "Python wrapper" if code.co_name.endswith(("_aa_vec", "inter_area2d_vec")) else kind
                seen[Handler(kind, code.co_name, type(x).__name__)] = None

    previous = sys.getprofile()
    sys.setprofile(hook)
    try:
        return function(*arguments), list(seen)
    finally:
        sys.setprofile(previous)
