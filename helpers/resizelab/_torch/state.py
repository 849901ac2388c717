"""The settings of torch that the user has changed. They are read in the notebook, and applied in a worker."""

import ast
import contextlib
import io
import operator
import pickle
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import cloudpickle
import torch

from .ops import find_op, path_from_torch, registered_antialiased

# The values that count as unchanged. Torch has two sets of switches for TF32. Setting an old one sets the new ones
# too, so the old come first. A name with no dot has a getter and a setter.
_UNCHANGED: dict[str, list[Any]] = {
    "default_dtype": [torch.float32],
    "float32_matmul_precision": ["highest"],
    "backends.cudnn.allow_tf32": [True],
    "backends.cudnn.conv.fp32_precision": ["tf32"],
    "backends.cuda.matmul.fp32_precision": ["none", "ieee"],
    "backends.mkldnn.conv.fp32_precision": ["none", "ieee"],
    "backends.mkldnn.matmul.fp32_precision": ["none", "ieee"],
}
_CONFIGS = ("_inductor.config", "_dynamo.config")
IMPORT_CONFIGS = "import " + ", ".join(f"torch.{config}" for config in _CONFIGS)  # a line for a script
_IN_A_CONFIG = re.compile(r"_(inductor|dynamo)\.config(\.\w+)+")


_REGISTERED = "decomposition of "  # starts the name of one that the user registered in this process


class TorchPickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        path = path_from_torch(value)
        return (eval, (f"__import__('torch').{path}", {})) if path else super().reducer_override(value)


class Setting(NamedTuple):
    name: str  # its path from `torch`
    text: str  # its value's repr
    pickled: bytes = b""  # its value. A saved file has only the text.

    @property
    def is_the_compilers(self) -> bool:
        return bool(_IN_A_CONFIG.fullmatch(self.name))

    def literal(self) -> Any:
        """The value that the text gives. It may come from a file, so it is never executed."""
        if not (self.is_the_compilers or self.name in _UNCHANGED):
            raise ValueError(f"The setting {self.name!r} was saved by name only. Set it, and call rerun().")
        if self.name == "default_dtype":
            return getattr(torch, self.text.removeprefix("torch."))
        return ast.literal_eval(self.text)

    def source(self) -> str:
        """A line that sets it."""
        try:
            value = self.literal()
        except (ValueError, SyntaxError):
            return f"# Set this too, which has no source: {self.name!r} was {self.text!r}"
        return f"torch.{self.name} = {value!r}" if "." in self.name else f"torch.set_{self.name}({value!r})"


def _get(name: str) -> Any:
    if name.startswith(_REGISTERED):
        return torch._decomp.decomposition_table.get(find_op(name.removeprefix(_REGISTERED)))
    return operator.attrgetter(name)(torch) if "." in name else getattr(torch, f"get_{name}")()


def _set(name: str, value: Any) -> None:
    owner, _, attribute = name.rpartition(".")
    if name.startswith(_REGISTERED):
        op = find_op(name.removeprefix(_REGISTERED))
        torch._decomp.decomposition_table[op] = value
        if value is None:
            del torch._decomp.decomposition_table[op]
    elif owner:
        setattr(operator.attrgetter(owner)(torch), attribute, value)
    else:
        getattr(torch, f"set_{name}")(value)


def changed_settings() -> tuple[Setting, ...]:
    """It imports no config, which is slow. One that is not imported has not been changed."""
    values = {}
    for name, unchanged in _UNCHANGED.items():
        with contextlib.suppress(RuntimeError):  # an old switch cannot be read once a new one contradicts it
            if _get(name) not in unchanged:
                values[name] = _get(name)
    for path in _CONFIGS:
        config = sys.modules.get(f"torch.{path}")
        if hasattr(config, "_get_dict"):  # another thread may be importing it
            for key, value in _get(path)._get_dict(skip_default=True).items():
                if value != _get(path)._config[key].default:
                    values[f"{path}.{key}"] = value
    for op, function in registered_antialiased().items():
        if not str(function.__module__).startswith("torch."):
            values[f"{_REGISTERED}aten.{op}"] = function
    return tuple(
        Setting(name, getattr(value, "__name__", repr(value)), _pickled(name, value)) for name, value in values.items()
    )


def _pickled(name: str, value: Any) -> bytes:
    buffer = io.BytesIO()
    try:
        TorchPickler(buffer).dump(value)
    except Exception as error:
        raise ValueError(f"Torch's {name} cannot be sent to a worker process: {error}") from None
    return buffer.getvalue()


@contextlib.contextmanager
def applied(setting: Setting) -> Iterator[None]:
    value = pickle.loads(setting.pickled) if setting.pickled else setting.literal()
    before = _get(setting.name)
    _set(setting.name, value)
    try:
        yield
    finally:
        _set(setting.name, before)
