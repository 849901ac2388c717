"""A runner is data, sent with each job. It says how its call is written, and in which worker it runs."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch

from .._case.case import Case
from .._case.tensors import Packed
from .._torch.compiling import Traced
from .._torch.overrides import Overrides, current_overrides
from .._torch.state import Setting, changed_settings

DEFAULT_TIMEOUT = 300.0


class Unsupported(NotImplementedError):
    """A runner declines a case. The message says why."""


@dataclass(frozen=True, eq=False)
class Shipped:
    """A user's function as it was when they passed it, so that every later run meets the function that was judged."""

    name: str
    pickled: bytes = b""
    problem: str = ""  # why there is no pickle
    caveat: str = ""  # what the pickle could not hold
    positional: tuple[str, ...] = ()  # its parameters
    required: tuple[str, ...] = ()  # those with no default
    keywords: tuple[str, ...] | None = None  # those that it takes, unless it takes any
    files: dict[str, list[str]] = field(default_factory=dict)  # the lines of each file or cell that its code is from
    source: str = ""  # if it is a copy made by `resizelab.decomposition`: its text
    absent: bool = False  # it stands for the function of a loaded result

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.pickled + repr(self.files).encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Compiler:
    """The arguments of `torch.compile`."""

    backend: str = "inductor"
    dynamic: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    function: Shipped | None = None  # the backend, unless every worker knows it by name
    history: str = ""
    """Under dynamic shapes, the runs that have the same history share their graphs, as the calls of a program do."""
    traced_on: Traced | None = None
    """The run goes through the graph that was traced on this earlier call, or else is unsupported."""


@dataclass(frozen=True)
class Conditions:
    """The caller's state, as a worker needs to know it. The defaults are the state that it has now."""

    timeout: float = DEFAULT_TIMEOUT
    threads: int = field(default_factory=torch.get_num_threads)  # eager picks some kernels by it
    deterministic: int = field(default_factory=torch.get_deterministic_debug_mode)
    settings: tuple[Setting, ...] = field(default_factory=changed_settings)
    overrides: Overrides = field(default_factory=current_overrides)  # which cannot reach a worker


class WorkerKind(NamedTuple):
    """A compile never delays the quick runners, and a user's code never shares a process with any other."""

    compiles: bool = False
    owner: str = ""  # identifies the user's code that runs in it


def keyword_for(claims_torch: bool) -> str:
    """The keyword of `compare` by which a runner of the user's is given."""
    return "custom" if claims_torch else "libraries"


@dataclass(frozen=True)
class Runner:
    name: str
    write: Callable[["Runner", Case], str]
    """The source of a function `resize(x)`. A worker executes it, a panel shows it and a script holds it."""
    claims_torch: bool = True
    """If not, it is an outside library, and a confirmed difference is a convention."""
    function: Shipped | None = None
    """The user's code, which the source calls `function`."""
    compiler: Compiler | None = None
    decomposes: bool = False
    """It runs a decomposition: the user's, or else torch's, which counts as absent if it only reaches the kernel."""
    caveat: Callable[[Case], str] | None = None
    """What a reader should know of how this case is passed to it."""
    recorded: Packed | None = None
    """An output made elsewhere, which stands in for a run."""
    is_earlier: bool = False
    """It stands for a saved run, which `rerun` keeps beside the new one."""
    conditions: Conditions = field(default_factory=Conditions)

    @property
    def refusal(self) -> str:
        """Why it cannot be run here, if so."""
        if self.recorded:
            return f"{self.name!r} is a recorded output, and this needs a new run. Give the function that made it."
        if self.is_earlier:
            return f"{self.name!r} is an earlier run, kept for comparison. It cannot be run here."
        if self.function and self.function.absent:
            own = f"{keyword_for(self.claims_torch)}={{{self.name!r}: ...}}"
            argument = "decomposition=..." if self.decomposes or self.compiler else own
            return f"A loaded result holds no code. Give it again: result.rerun({argument})."
        return ""

    @property
    def worker(self) -> WorkerKind:
        users = filter(None, [self.function, self.compiler.function if self.compiler else None])
        return WorkerKind(self.compiler is not None, "".join(function.digest for function in users))

    @property
    def files(self) -> dict[str, list[str]]:
        """The lines of each file or cell that the user's function is from."""
        return self.function.files if self.function else {}

    def source(self, case: Case) -> str:
        return self.write(self, case)

    def check_runnable(self) -> None:
        if self.refusal:
            raise ValueError(self.refusal)


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    """The keywords of `compare`, checked."""

    runners: dict[str, Runner]
    compiler: Compiler = field(default_factory=Compiler)
    decomposition: Shipped | None = None
    conditions: Conditions = field(default_factory=Conditions)

    def __repr__(self) -> str:
        return f"Settings({', '.join(self.runners)}; backend={self.compiler.backend!r})"

    def with_runners(self, runners: Iterable[Runner]) -> "Settings":
        """With these runners in place of its own, each under its conditions."""
        return replace(self, runners={runner.name: replace(runner, conditions=self.conditions) for runner in runners})

    def with_compiler(self, compiler: Compiler) -> "Settings":
        runners = (replace(r, compiler=compiler) if r.compiler else r for r in self.runners.values())
        return replace(self.with_runners(runners), compiler=compiler)
