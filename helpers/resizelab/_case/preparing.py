"""A user's image in the dtype, memory format and device that they chose, for the controls and the command line."""

import torch

from .case import DTYPES
from .tensors import LAYOUTS, converted, dtype_name, exact_copy, with_layout


def prepared(x: torch.Tensor, dtype: str, layout: str, device: str) -> tuple[torch.Tensor, str]:
    """The tensor, and lines of Python that do the same to `x`. Any other dtype or layout leaves it as it is."""
    code = ""
    if dtype in DTYPES and dtype != dtype_name(x.dtype):
        x = converted(x, getattr(torch, dtype))
        rounding = ".double().nan_to_num().round().clamp(0, 255)" if dtype == "uint8" else ""
        code += f"x = x{rounding}.to({x.dtype})\n"
    if layout in LAYOUTS:
        x = with_layout(x, layout)
        code += f"x = x{LAYOUTS[layout]}  # {layout}\n"
    if device != str(x.device):
        try:
            x = exact_copy(x, device=device)
        except (TypeError, RuntimeError, AssertionError) as error:  # it is absent, or lacks this dtype
            raise ValueError(f"The device {device!r} cannot be used for this input: {error}") from None
        code += f"x = x.to({device!r})\n"
    return x, code
