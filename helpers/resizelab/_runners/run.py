"""What came of running one runner."""

from dataclasses import dataclass
from typing import Any

import torch

from .._case.tensors import Packed, pack
from .._torch.compiling import Traced

LEFT_BEHIND = "left behind"  # the `failure` of a run that would not have been the one that the user's process makes


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What one runner did with a case."""

    name: str
    status: str
    """ok, unsupported, error, crashed or timeout."""
    ran: str | None = None
    """From evidence: kernel, decomposition, generated, library, custom, recorded or reference. None if nothing ran."""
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
    printed: str = ""
    """What a user's function printed."""
    line: int | None = None
    """The number of the user's line that raised, crashed or ran out of time."""
    repeated: torch.Tensor | None = None
    """The output of a later call on the same input, if a user's function gave another."""
    later_failure: str = ""
    """If a later call on the same input failed: its message."""
    wrote_to_input: bool = False
    failure: str = ""
    """What stopped it: the name of the exception, how its process ended, or "left behind"."""
    traced_on: Traced | None = None
    """The call on which the graph that ran was traced."""
    compiled_for: str = ""
    """If this run made that graph: the guard that it failed, or "the first call"."""
    layout: str | None = None
    """If a function returned an array: code that arranges it as the output."""

    def values(self, of: str) -> torch.Tensor | None:
        return self.grad if of == "grad" else self.output

    def __repr__(self) -> str:
        return f"Run({self.name!r}, status={self.status!r}, ran={self.ran!r}, message={self.message!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {key: pack(value) if isinstance(value, torch.Tensor) else value for key, value in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({key: v.unpack() if isinstance(v, Packed) else v for key, v in state.items()})
