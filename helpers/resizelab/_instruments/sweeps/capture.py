"""Collecting every resize that a model makes."""

import contextlib
import inspect
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from ..._case.case import Case, output_shape
from ..._judge.wording import counted
from ..._torch import DYNAMO, evidence
from ..._torch.recording import KIT_FOLDER, TORCH_FOLDER, file_name

_ATEN_OP = re.compile(r"_?upsample_(\w+)\dd(_aa)?(\.\w+)?")
_CANNOT_SEE = "It cannot see into TorchScript, other threads or processes, or resizes by grid_sample, OpenCV or Pillow."


def capture(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> dict[str, Case]:
    """Run a model or function once, and return a Case for each resize that it made, in order.

    The keys are module paths, or source lines. Each case has its input's exact strides, and the grad mode of the call.
    A compiled model is run eagerly. A warning says if a resize ran that could not be captured.

    Each case is the resize alone. If the model differs when compiled, though each of its resizes is right, see the
    notebook 05_resize_or_fusion.ipynb.
    """
    if not callable(function):
        raise ValueError(f"Expected a model or a function, not {type(function).__name__}.")
    watcher = _Watcher(getattr(function, "__self__", function))
    eagerly = torch.compiler.set_stance("force_eager") if DYNAMO in sys.modules else contextlib.nullcontext()
    ran = 0
    with eagerly, watcher:
        if evidence.is_profiling():  # two profilers cannot run at once
            function(*args, **kwargs)
            watcher.misses.append(f"under your profiler, a resize out of its sight would go unnoticed. {_CANNOT_SEE}")
        else:
            with evidence.profiled() as ops:
                function(*args, **kwargs)
            ran = len(list(filter(_ATEN_OP.fullmatch, ops.outermost)))
    if ran > watcher.kernel_calls:
        watcher.misses.append(f"{counted(ran - watcher.kernel_calls, 'resize')} ran out of its sight. {_CANNOT_SEE}")
    elif not watcher.cases and not watcher.misses:
        watcher.misses.append(f"it saw no call of interpolate. {_CANNOT_SEE}")
    for miss in watcher.misses:
        warnings.warn(f"capture: {miss}", stacklevel=2)
    return watcher.cases


class _Watcher(TorchFunctionMode):
    """A function mode, so that there is no hook or patch to leave behind."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        modules = model.named_modules() if isinstance(model, torch.nn.Module) else []
        self.paths = {id(module): path.removeprefix("_orig_mod").lstrip(".") for path, module in modules}
        self.cases: dict[str, Case] = {}
        self.misses: list[str] = []
        self.counts = Counter[str]()  # of the resizes under each name
        self.kernel_calls = 0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        output = function(*args, **kwargs)
        op = _ATEN_OP.fullmatch(getattr(function, "__name__", ""))
        if function is F.interpolate:
            self._keep(dict(inspect.signature(F.interpolate).bind(*args, **kwargs).arguments), output)
        elif op and not kwargs:
            self._keep(_from_aten(op, args), output)
        return output

    def _keep(self, call: dict[str, Any], output: torch.Tensor) -> None:
        if call.get("mode") != "area":
            self.kernel_calls += 1
        name = self._name()
        for key in ("size", "scale_factor"):
            if isinstance(call.get(key), list | tuple):
                call[key] = [item.item() if isinstance(item, torch.Tensor) else item for item in call[key]]
        grad_mode = "grad" if torch.is_grad_enabled() else "no_grad"
        if torch.is_inference_mode_enabled():
            grad_mode = "inference"
        x = call.pop("input").to(output.dtype)  # autocast converts the input before the kernel sees it
        try:
            case = Case(x, **call, grad_mode=grad_mode)
            if output_shape(case) != output.shape:
                raise ValueError(f"It gave {tuple(output.shape)}, which no call of interpolate with its scales gives.")
            self.cases[name] = case
        except ValueError as error:
            self.misses.append(f"the resize at {name} is left out. {error}")

    def _name(self) -> str:
        """The path of the innermost submodule that is running, or else the user's line."""
        frame: Any = sys._getframe(3)
        line = path = ""
        while frame and frame.f_code is not capture.__code__ and not path:
            file = frame.f_code.co_filename
            if not line and not file.startswith((TORCH_FOLDER, KIT_FOLDER)):
                line = f"{file_name(file).removeprefix('a ')}:{frame.f_lineno}"
            path = self.paths.get(id(frame.f_locals.get("self")), "")
            frame = frame.f_back
        name = path or line or "the model"
        self.counts[name] += 1
        return name if self.counts[name] == 1 else f"{name} #{self.counts[name]}"


def _from_aten(op: re.Match[str], arguments: tuple[Any, ...]) -> dict[str, Any]:
    """The keywords for a direct call of an ATen op, as an exported graph makes."""
    x, size, *rest = arguments
    call = {"input": x, "mode": op[1].replace("_", "-"), "antialias": bool(op[2])}
    if rest and isinstance(rest[0], bool):
        call["align_corners"], *rest = rest
    scales = rest[0] if rest and isinstance(rest[0], list | tuple) else rest
    if not any(scales) or (size and call.get("align_corners")):  # aligned corners take no step from a scale
        return call | {"size": size}
    # An axis with no scale takes its step from the sizes. `_keep` checks that the scales give the size that ran.
    scales = [scale or size[k] / x.shape[2 + k] for k, scale in enumerate([*scales, None, None][: x.ndim - 2])]
    return call | {"scale_factor": scales}
