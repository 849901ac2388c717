"""In a worker: one runner, made ready for one case."""

import contextlib
import linecache
import pickle
import signal
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import torch

from .._case.case import GRAD_MODES, Case
from .._case.tensors import exact_copy
from .._runners import pytorch
from .._runners.runner import Compiler, Runner, Shipped, WorkerKind
from .._torch import compiling, evidence, state

_FILE = "<runner>"
_LONGEST_ALARM = 1e7  # seconds; the timer takes no infinity
_NOT_REACHED = (
    "The compiled run never reached your decomposition, so it says nothing about it. Either this backend does not "
    "decompose, or F.interpolate does not call aten.{} here, as with deterministic algorithms on a GPU."
)
_STAYS_BEHIND = (
    "It has no verdict. In your process it would meet {}, which cannot be sent to a worker, so the worker would grade "
    "other code than you run. Remove that for this call. To grade its code, pass it as a function, or set it up "
    "inside your function."
)
_compile_once = lru_cache(1024)(compile)  # a sweep meets the same source many times


def _define(name: str, source: str, **namespace: Any) -> Any:
    exec(_compile_once(source, _FILE, "exec"), namespace)
    return namespace[name]


def load(shipped: Shipped) -> Callable[..., Any]:
    """Each load undoes whatever the last call did to the function's own variables."""
    if not shipped.pickled:
        raise RuntimeError(shipped.problem)
    return pickle.loads(shipped.pickled)


def _seed() -> None:
    """Seeding every device costs milliseconds, which a build with no accelerator is spared."""
    if torch.accelerator.current_accelerator():
        torch.manual_seed(0)
    else:
        torch.default_generator.manual_seed(0)


class Call:
    def __init__(self, runner: Runner, case: Case) -> None:
        self.runner = runner
        self.case = case
        self.source = ""
        self.function: Any = None  # the user's
        self.compiled: compiling.Compiled | None = None
        self.may_use_torch = runner.claims_torch or runner.function  # the OpenCV and Pillow runners only move its data
        self.left_behind = ""  # why the run was stopped, if it would have met one of the user's overrides

    @contextlib.contextmanager
    def ready(self, seeded: bool = True) -> Iterator[Callable[[torch.Tensor], Any]]:
        """The runner's function, under the case's grad mode and the time limit.

        A first run is `seeded`, so that it can be repeated. Probes are not, or a random function could seem steady.
        """
        runner = self.runner
        conditions = runner.conditions
        if conditions.overrides.modes and self.may_use_torch:
            self._stop_at(f"the active torch mode {conditions.overrides.modes[-1]}")
        may_compile = runner.worker != WorkerKind()  # the compiler is slow to import
        if torch.get_num_threads() != conditions.threads:
            torch.set_num_threads(conditions.threads)
        if torch.get_deterministic_debug_mode() != conditions.deterministic:  # setting it imports Inductor
            torch.set_deterministic_debug_mode(conditions.deterministic)
        with contextlib.ExitStack() as stack:
            if not self.case.input.is_cpu:  # Triton launches on the current device, and a timer waits only for that
                stack.enter_context(torch.accelerator.device_index(self.case.input.device.index))
            for setting in conditions.settings:
                if may_compile or not setting.is_the_compilers:
                    stack.enter_context(state.applied(setting))
            self.source = runner.source(self.case)
            # The steps read their lines from linecache. A cell is in no file, and a file may have changed since.
            for file, lines in {**runner.files, _FILE: self.source.splitlines()}.items():
                linecache.cache[file] = (0, None, lines, file)
            if runner.function and seeded:
                _seed()
            function = self.function = runner.function and load(runner.function)
            stack.enter_context(conditions.overrides.guarded(self._stop_at, may_compile))
            if runner.compiler:
                resize = self._compile(runner.compiler, function, stack)
            else:
                resize = _define("resize", self.source, function=function)
            # The alarm ends the process, even inside a kernel that holds the GIL.
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            self.restart_clock()
            stack.enter_context(getattr(torch, GRAD_MODES[self.case.grad_mode])())
            yield resize

    def _stop_at(self, override: str) -> None:
        self.left_behind = _STAYS_BEHIND.format(override)
        raise RuntimeError(self.left_behind)

    def profile(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, evidence.Ops]:
        """The call's value and the ops that it ran. It raises if the user's process has another kernel for one."""
        ops = evidence.Ops(set(), [])
        if not self.may_use_torch:
            return function(*arguments), ops
        try:
            with evidence.profiled() as ops:
                return function(*arguments), ops
        finally:
            if name := self.runner.conditions.overrides.kernel_among(ops.names, self.case.input.device.type):
                self._stop_at(f"the kernel that is registered over torch's own for aten::{name}")

    def restart_clock(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, min(self.runner.conditions.timeout, _LONGEST_ALARM))

    def _compile(self, compiler: Compiler, function: Any, stack: contextlib.ExitStack) -> Callable[[torch.Tensor], Any]:
        runner = self.runner
        case = self.case
        source, arguments = pytorch.traced(compiler, case)
        earlier = pytorch.earlier_call(compiler, case)
        # Which calls share graphs. A user's decomposition may depend on the shape that it was traced on, so by default
        # it is traced for each, and no result depends on what the worker did before.
        sharing: Any = pytorch.traced_call(case)
        if earlier:
            sharing = compiler.traced_on
        elif compiler.dynamic and (compiler.history or not function):
            sharing = compiler.history
        key = (
            (source, compiler.backend, compiler.dynamic, repr(compiler.options), runner.worker, runner.conditions),
            (case.input.dtype, case.input.device, case.grad_mode, case.requires_grad),
            (sharing, isinstance(case.size, tuple)),
        )
        backend = load(compiler.function) if compiler.function and compiler.function.pickled else compiler.backend
        self.compiled = compiled = compiling.cached(key, source, backend, compiler.dynamic, compiler.options)
        decomposition = None
        if runner.function:
            stand_in = pytorch.write_stand_in(runner.function, case)
            decomposition = _define("decomposition", stand_in, function=function, torch=torch)
        stack.enter_context(compiled.watched(pytorch.reached_op(case), decomposition))

        def resize(x: torch.Tensor) -> Any:
            if earlier and not compiled.is_frozen:
                exec(earlier, {"compiled": compiled, "x": x})
                compiled.freeze(compiler.traced_on)
            output = compiled(x, *arguments)
            if function and compiled.ran and not compiled.ran.has_the_edit:
                raise RuntimeError(_NOT_REACHED.format(pytorch.reached_op(case)))
            return output

        return resize

    def fresh_input(self) -> torch.Tensor:
        """A copy of the case's, with NaN, or 255, in all of its storage that the view does not cover."""
        return exact_copy(self.case.input, poisoned=True).requires_grad_(self.case.requires_grad)

    def synchronise(self) -> None:
        """Wait for the case's device. A fault on it is raised here, and not in some later run."""
        if not self.case.input.is_cpu:
            torch.accelerator.synchronize(self.case.input.device)
