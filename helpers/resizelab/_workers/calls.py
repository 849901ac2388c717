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
from .._torch import compiling, state

_FILE = "<runner>"
_LONGEST_ALARM = 1e7  # seconds; the timer takes no infinity
_NOT_REACHED = (
    "The compiled run never reached your decomposition, so it says nothing about it. Either this backend does not "
    "decompose, or F.interpolate does not call aten.{} here, as with deterministic algorithms on a GPU."
)
_compile_once = lru_cache(1024)(compile)  # a sweep meets the same source many times


def _define(name: str, source: str, **namespace: Any) -> Any:
    exec(_compile_once(source, _FILE, "exec"), namespace)
    return namespace[name]


def _load(shipped: Shipped) -> Callable[..., Any]:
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

    @contextlib.contextmanager
    def ready(self, seeded: bool = True) -> Iterator[Callable[[torch.Tensor], Any]]:
        """The runner's function, under the case's grad mode and the time limit.

        A first run is `seeded`, so that it can be repeated. Probes are not, or a random function could seem steady.
        """
        runner = self.runner
        conditions = runner.conditions
        if torch.get_num_threads() != conditions.threads:
            torch.set_num_threads(conditions.threads)
        if torch.get_deterministic_debug_mode() != conditions.deterministic:  # setting it imports Inductor
            torch.set_deterministic_debug_mode(conditions.deterministic)
        with contextlib.ExitStack() as stack:
            for setting in conditions.settings:
                if runner.worker != WorkerKind() or not setting.is_the_compilers:  # which are slow to import
                    stack.enter_context(state.applied(setting))
            self.source = runner.source(self.case)
            # The steps read their lines from linecache. A cell is in no file, and a file may have changed since.
            for file, lines in {**runner.files, _FILE: self.source.splitlines()}.items():
                linecache.cache[file] = (0, None, lines, file)
            if runner.function and seeded:
                _seed()
            function = self.function = runner.function and _load(runner.function)
            if runner.compiler:
                resize = self._compile(runner.compiler, function, stack)
            else:
                resize = _define("resize", self.source, function=function)
            # The alarm ends the process, even inside a kernel that holds the GIL.
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            self.restart_clock()
            stack.enter_context(getattr(torch, GRAD_MODES[self.case.grad_mode])())
            yield resize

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
        backend = _load(compiler.function) if compiler.function and compiler.function.pickled else compiler.backend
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
