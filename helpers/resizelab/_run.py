"""What to run a case with, and what came of it."""

import math
import numbers
from dataclasses import dataclass, field
from typing import Any

import torch

from ._shipped import Shipped
from ._tensors import Packed, pack

DEFAULT_TIMEOUT = 300.0


class Unsupported(NotImplementedError):
    """A runner declines a case. The message says why."""


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What one runner did with a case."""

    name: str
    status: str
    """ok, unsupported, error, crashed or timeout."""
    ran: str | None = None
    """From evidence: kernel, decomposition, generated, library, custom or reference. None if nothing ran."""
    message: str = ""
    output: torch.Tensor | None = None
    """On the CPU, with the strides that the runner gave it."""
    grad: torch.Tensor | None = None
    requires_grad: bool = False
    """Whether the runner's output required grad. `output` itself is detached."""
    call: str = ""
    """The source that was executed."""
    graph: str = ""
    """The graphs of Dynamo and AOT autograd."""
    code: str = ""
    """Inductor's generated code."""
    kernels: tuple[str, ...] = ()
    """The native resize kernels in a profile of the call."""
    grad_kernels: tuple[str, ...] = ()
    seconds: float | None = None
    """The time of a warm forward call."""

    def __repr__(self) -> str:
        return f"Run({self.name!r}, status={self.status!r}, ran={self.ran!r}, message={self.message!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {key: pack(value) if isinstance(value, torch.Tensor) else value for key, value in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({key: v.unpack() if isinstance(v, Packed) else v for key, v in state.items()})


@dataclass(frozen=True)
class Settings:
    """The keywords of `compare`, checked. A loaded result has None in place of each function."""

    names: tuple[str, ...]
    backend: str = "inductor"
    dynamic: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    timeout: float = DEFAULT_TIMEOUT
    custom: dict[str, Shipped | None] = field(default_factory=dict)
    swapped: bool = False
    decomposition: Shipped | None = None
    backend_function: Shipped | None = None
    threads: int = 1

    def __post_init__(self) -> None:
        timeout: Any = self.timeout
        if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real) or not 0 < float(timeout) <= math.inf:
            raise ValueError(f"timeout must be a number of seconds above zero, not {timeout!r}.")

    def is_users(self, name: str) -> bool:
        """Whether this run is a plain call of a user's function."""
        return name in self.custom or name == "decomposed" and self.swapped
