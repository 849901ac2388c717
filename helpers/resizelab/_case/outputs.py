"""What a user's function returned, as a tensor that can be judged."""

from typing import Any

import torch

from .case import DTYPES, OTHER_DTYPES, Case
from .tensors import dtype_name


def as_output(output: Any, case: Case) -> torch.Tensor:
    if not isinstance(output, torch.Tensor):
        raise TypeError(f"it returned {type(output).__name__}, not a tensor")
    if output.layout != torch.strided or output.is_meta or dtype_name(output.dtype) not in DTYPES + OTHER_DTYPES:
        raise TypeError(f"it returned a tensor that has no plain real values ({output.dtype}, {output.device})")
    return output
