"""The settings of torch that the user has changed. They are read in the notebook, and applied in a worker."""

import ast
import contextlib
import importlib
import io
import pickle
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import cloudpickle
import torch

from .ops import find_op, from_torch, path_from_torch, registered_antialiased

# The values that count as unchanged. A name with no dot has a getter and a setter.
_UNCHANGED: dict[str, list[Any]] = {
    "default_dtype": [torch.float32],
    "backends.cudnn.enabled": [True],
    "backends.cudnn.benchmark": [False],
    "backends.cudnn.deterministic": [False],
    "backends.mkldnn.enabled": [True],
}
# Torch has two sets of switches for TF32. Setting an old one sets some new ones, and setting one for a whole backend
# sets those for its ops. So if any has changed, all are sent, in this order.
_PRECISIONS: dict[str, list[Any]] = {
    "float32_matmul_precision": ["highest"],
    "backends.cudnn.allow_tf32": [True],
    "backends.fp32_precision": ["none"],
    "backends.cudnn.conv.fp32_precision": ["tf32"],
    "backends.cuda.matmul.fp32_precision": ["none", "ieee"],
    "backends.mkldnn.conv.fp32_precision": ["none", "ieee"],
    "backends.mkldnn.matmul.fp32_precision": ["none", "ieee"],
}
_CONFIGS = ("_inductor.config", "_dynamo.config", "_functorch.config", "compiler.config")  # an alias leads to one
IMPORT_CONFIGS = "import " + ", ".join(f"torch.{config}" for config in _CONFIGS)  # a line for a script
_IN_A_CONFIG = re.compile(r"(_inductor|_dynamo|_functorch|compiler)\.config(\.\w+)+")
_AUTOCAST = re.compile(r"autocast on (\w+)")  # its value is the dtype
_DEFAULT_DEVICE = "default_device"
_REGISTERED = "decomposition of "  # starts the name of one that the user registered in this process


class TorchPickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        path = path_from_torch(value)
        return (eval, (f"__import__('torch').{path}", {})) if path else super().reducer_override(value)


def is_literal(value: Any) -> bool:
    try:
        ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        return False
    return True


def text_of(value: Any) -> str:
    """A literal as source. Anything else is only named, as its repr may hold a token."""
    if isinstance(value, torch.dtype | float) or is_literal(value):
        return repr(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


class Setting(NamedTuple):
    name: str  # its path from `torch`
    text: str  # as `text_of` gives it
    pickled: bytes = b""  # its value. A saved file has only the text.

    @property
    def is_the_compilers(self) -> bool:
        return bool(_IN_A_CONFIG.fullmatch(self.name))

    def literal(self) -> Any:
        """The value that the text gives. It may come from a file, so it is never executed."""
        if self.name == "default_dtype" or _AUTOCAST.fullmatch(self.name):
            dtype = vars(torch).get(self.text.removeprefix("torch."))
            if isinstance(dtype, torch.dtype):
                return dtype
        elif self.is_the_compilers or self.name in (*_UNCHANGED, *_PRECISIONS, _DEFAULT_DEVICE):
            with contextlib.suppress(ValueError, SyntaxError):
                return ast.literal_eval(self.text)
        raise ValueError(f"The setting {self.name!r} was saved by name only. Set it, and call rerun().")

    def source(self) -> str:
        """Lines that set it."""
        try:
            value = self.literal()
        except ValueError:
            return f"# Set this too, which has no source: {self.name!r} was {self.text!r}"
        if on := _AUTOCAST.fullmatch(self.name):
            return f"torch.set_autocast_enabled({on[1]!r}, True)\ntorch.set_autocast_dtype({on[1]!r}, {value})"
        return f"torch.{self.name} = {value!r}" if "." in self.name else f"torch.set_{self.name}({value!r})"


def _get(name: str) -> Any:
    if name.startswith(_REGISTERED):
        return torch._decomp.decomposition_table.get(find_op(name.removeprefix(_REGISTERED)))
    return from_torch(name) if "." in name else getattr(torch, f"get_{name}")()


def _set(name: str, value: Any) -> None:
    owner, _, attribute = name.rpartition(".")
    if name.startswith(_REGISTERED):
        op = find_op(name.removeprefix(_REGISTERED))
        torch._decomp.decomposition_table[op] = value
        if value is None:
            del torch._decomp.decomposition_table[op]
    elif owner:
        setattr(from_torch(owner), attribute, value)
    else:
        getattr(torch, f"set_{name}")(value)


def _changed_switches() -> dict[str, Any]:
    values = {name: _get(name) for name, unchanged in _UNCHANGED.items() if _get(name) not in unchanged}
    precisions = {}
    for name in _PRECISIONS:
        with contextlib.suppress(RuntimeError):  # an old switch cannot be read once a new one contradicts it
            precisions[name] = _get(name)
    if any(precisions.get(name) not in unchanged for name, unchanged in _PRECISIONS.items()):
        values |= precisions
    if torch.get_default_device().type != "cpu":
        values[_DEFAULT_DEVICE] = str(torch.get_default_device())
    for device in ("cpu", "cuda", "mps", "xpu"):
        if torch.is_autocast_enabled(device):
            values[f"autocast on {device}"] = torch.get_autocast_dtype(device)
    return values


def changed_settings() -> tuple[Setting, ...]:
    """It imports no config, which is slow. One that is not imported has not been changed."""
    values = _changed_switches()
    for path in _CONFIGS:
        config = sys.modules.get(f"torch.{path}")
        if hasattr(config, "_get_dict"):  # another thread may be importing it
            for key, value in _get(path)._get_dict(skip_default=True).items():
                if value != _get(path)._config[key].default:
                    values[f"{path}.{key}"] = value
    for op, function in registered_antialiased().items():
        if not str(function.__module__).startswith("torch."):
            values[f"{_REGISTERED}aten.{op}"] = function
    return tuple(Setting(name, text_of(value), _pickled(name, value)) for name, value in values.items())


def _pickled(name: str, value: Any) -> bytes:
    buffer = io.BytesIO()
    try:
        TorchPickler(buffer).dump(value)
    except Exception as error:
        raise ValueError(f"Torch's {name} cannot be sent to a worker process: {error}") from None
    return buffer.getvalue()


def applied(setting: Setting) -> contextlib.AbstractContextManager[Any]:
    value = pickle.loads(setting.pickled) if setting.pickled else setting.literal()
    if on := _AUTOCAST.fullmatch(setting.name):
        return torch.autocast(on[1], value)
    if setting.name == _DEFAULT_DEVICE:
        return torch.device(value)
    if setting.is_the_compilers:
        importlib.import_module(f"torch.{setting.name.partition('.')[0]}.config")
    return _changed(setting.name, value)


@contextlib.contextmanager
def _changed(name: str, value: Any) -> Iterator[None]:
    before = _get(name)
    _set(name, value)
    try:
        yield
    finally:
        _set(name, before)
