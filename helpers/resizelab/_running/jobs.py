"""What a worker does: call a runner, and gather the evidence of what ran."""

import contextlib
import math
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
import torch

from .._case import DTYPES, GRAD_MODES, OTHER_DTYPES, Case, cotangent, wants_grad
from .._run import Run, Settings, Unsupported
from .._runners import RUNNERS, is_library, pytorch
from .._tensors import dtype_name, exact_copy, pack
from .._torch import compiling, evidence, ops

CACHE_SUSPECTED = "It failed while building or loading cached code. "
_DECLINES = r"not implemented for|NotImplementedError|Input dtype must be"
_NO_COMPILER = (
    "Inductor needs a C++ compiler, and found none. Install g++ (apt install g++, conda install cxx-compiler, or "
    "xcode-select --install on macOS) or set CXX. The other backends need none."
)


_observed: dict[tuple[Any, ...], evidence.Ops] = {}


@lru_cache(maxsize=1024)
def _code(source: str) -> CodeType:
    return compile(source, "<runner>", "exec")


class Call:
    """One runner, made ready for one case."""

    def __init__(self, case: Case, name: str, settings: Settings) -> None:
        self.case, self.name, self.settings = case, name, settings
        self.source = ""
        self.users = settings.is_users(name)
        self.compiled: compiling.Compiled | None = None

    @contextlib.contextmanager
    def ready(self) -> Iterator[Callable[[torch.Tensor], Any]]:
        """The runner's function, under the case's grad mode and the time limit."""
        case, settings = self.case, self.settings
        with contextlib.ExitStack() as stack:
            if self.users:  # whatever the last function left behind
                torch.set_default_dtype(torch.float32)
                torch.set_default_device(None)
                torch.use_deterministic_algorithms(False)
                torch.manual_seed(0)
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
            if torch.get_num_threads() != settings.threads:
                torch.set_num_threads(settings.threads)
            namespace: dict[str, Any] = {}
            if self.users:
                shipped = settings.custom.get(self.name) or settings.decomposition
                assert shipped
                namespace["function"] = shipped.load()
                self.source = pytorch.custom(namespace["function"], case)
            else:
                self.source = RUNNERS[self.name].write(case, settings)
            if self.name == "compiled":
                resize = self._compile(stack)
            else:
                exec(_code(self.source), namespace)
                resize = namespace["resize"]
            # Nothing handles the alarm, so it ends the process even inside a kernel that holds the GIL.
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            self.restart_clock()
            stack.enter_context(getattr(torch, GRAD_MODES[case.grad_mode])())
            yield resize

    def restart_clock(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, min(self.settings.timeout, 1e7))

    def _compile(self, stack: contextlib.ExitStack) -> Callable[[torch.Tensor], Any]:
        case, settings, x = self.case, self.settings, self.case.input
        source, arguments = pytorch.traced(case, settings)
        swap, own = settings.decomposition, settings.backend_function
        key = (
            (source, settings.backend, settings.dynamic, repr(settings.options), settings.threads),
            (x.dtype, x.device, case.grad_mode, case.requires_grad, swap and swap.pickled, own and own.pickled),
            None if settings.dynamic and not swap else (x.shape, x.stride(), arguments),
        )
        backend = own.load() if own and own.pickled else settings.backend
        self.compiled = compiled = compiling.cached(
            key, lambda: compiling.Compiled(source, backend, settings.dynamic, settings.options)
        )
        decomposition = None
        if swap:
            function = swap.load()
            keywords = pytorch.custom_keywords(function, case)

            def decomposition(x: torch.Tensor, *_: Any, **__: Any) -> Any:
                return function(x, **keywords)

        stack.enter_context(compiled.watched(ops.op_name(case.mode, x.ndim - 2, case.antialias), decomposition))
        return lambda x: compiled(x, *arguments)

    def observe(self, work: Callable[[], Any]) -> tuple[Any, evidence.Ops]:
        """Profile the call. A profile costs more than a small resize, so one serves all sizes where it can.

        Which op eager reaches, and whether a decomposition calls it, depends on the sizes only in area mode.
        """
        case, x = self.case, self.case.input
        if self.users or self.compiled or case.mode == "area" or not len(x):
            return evidence.profile(work)
        key = (self.name, case.mode, case.antialias, case.grad_mode, case.requires_grad, x.ndim, x.dtype, x.device)
        if key in _observed:
            return work(), _observed[key]
        output, seen = evidence.profile(work)
        _observed[key] = evidence.Ops(set(seen.kernels()), list)
        return output, seen

    def fresh_input(self) -> torch.Tensor:
        return exact_copy(self.case.input).requires_grad_(self.case.requires_grad)


def execute(case: Case, name: str, settings: Settings) -> Run:
    """Run one runner on its own copy of the input. Whatever it raises becomes the run's status."""
    call, run = Call(case, name, settings), Run(name, "ok")
    try:
        with call.ready() as resize:
            x = call.fresh_input()
            if call.compiled:  # a profile of the first call would show the native op, from tracing
                resize(x)
            output, seen = call.observe(lambda: resize(x))
            run = _with_evidence(call, _checked(output), seen)
            if call.users and not np.array_equal(pack(x).data, pack(case.input).data):
                run = replace(run, message="It wrote to its input (a copy, so no other run was affected).")
            if wants_grad(case) and not is_library(name):
                run = _with_grad(run, call, resize, x, output)
    except BaseException as error:  # sys.exit() in a user's function is an error like any other
        status, message = classify(error)
        message = message.replace("'_witness'", repr(settings.backend))
        if run.ran:  # the output stands. A backward that is merely missing leaves the run good, with no gradient.
            status, message = "ok" if status == "unsupported" else status, f"In the backward pass: {message}"
        run = replace(run, status=status, message=message)
    if call.compiled and (artifacts := call.compiled.ran):
        run = replace(run, graph="\n\n".join(artifacts.graphs), code=without_paths("\n\n".join(artifacts.code)))
    return replace(run, call=call.source)


def _checked(output: Any) -> torch.Tensor:
    if not isinstance(output, torch.Tensor):
        raise TypeError(f"it returned {type(output).__name__}, not a tensor")
    if output.layout != torch.strided or output.is_meta or dtype_name(output.dtype) not in DTYPES + OTHER_DTYPES:
        raise TypeError(f"it returned a tensor that has no plain real values ({output.dtype}, {output.device})")
    return output


def _with_evidence(call: Call, output: torch.Tensor, seen: evidence.Ops) -> Run:
    kernels, message = seen.kernels(), ""
    if is_library(call.name):
        ran = "library"
    elif call.users:
        ran = "kernel" if seen.only_calls_kernel() else "custom"
    elif call.name == "decomposed":
        if native := [kernel for kernel in kernels if "upsample" in kernel or "adaptive" in kernel]:
            raise Unsupported(f"There is no decomposition: the registered entry only calls the kernel {native[0]}.")
        ran = "decomposition"
        message = f"For these sizes the decomposition calls the native {kernels[0]}." if kernels else ""
    elif call.compiled and call.compiled.ran and not kernels:
        ran = "generated" if call.compiled.ran.code else "decomposition" if seen.names else "custom"
    else:
        ran = "kernel" if kernels else "decomposition"
    if call.compiled and call.settings.swapped and kernels:
        message = "The native kernel ran: this backend does not decompose, or the decomposition calls the kernel."
    output_copy = exact_copy(output) if call.users else output.detach()
    return Run(call.name, "ok", ran, message, output_copy, requires_grad=output.requires_grad, kernels=kernels)


def _with_grad(run: Run, call: Call, resize: Callable[..., Any], x: torch.Tensor, output: torch.Tensor) -> Run:
    seed = cotangent(call.case).to(output.device, output.dtype)
    if not output.requires_grad or seed.shape != output.shape:
        why = "has the wrong shape" if output.requires_grad else "is detached from its input"
        return replace(run, message=f"Its output {why}, so it has no gradient to judge.")
    if call.compiled:  # the backward graph is compiled on first use
        torch.autograd.grad(resize(x), x, seed)
    (grad,), seen = evidence.profile(lambda: torch.autograd.grad(output, x, seed))
    return replace(run, grad=grad, grad_kernels=seen.kernels())


def classify(error: BaseException) -> tuple[str, str]:
    if isinstance(error, Unsupported):
        return "unsupported", str(error)
    text = re.split(r"\n+(?:Set TORCHDYNAMO_VERBOSE|from user code)", str(error))[0].strip()
    message = without_paths(f"{type(error).__name__}: {text}")[:2000]
    if "InvalidCxxCompiler" in message or "No working C++ compiler" in message:
        return "unsupported", _NO_COMPILER
    declines = isinstance(error, NotImplementedError) or re.search(_DECLINES, text)
    if declines and "INTERNAL ASSERT" not in text:
        return "unsupported", message
    return "error", CACHE_SUSPECTED * compiling.came_from_cache(error) + message


def without_paths(text: str) -> str:
    """Results are shared, so they name no folder of this machine."""
    folders = {os.environ.get("TORCHINDUCTOR_CACHE_DIR", ""): "<cache>", os.path.dirname(torch.__file__): "torch"}
    for folder, short in (folders | {sys.prefix: "<python>", os.path.expanduser("~"): "~"}).items():
        text = text.replace(folder + os.sep, short + os.sep) if len(folder) > 1 else text
    return text


def runs(names: Sequence[str], case: Case, settings: Settings) -> Iterator[Run]:
    for name in names:
        yield execute(case, name, settings)


def timings(names: Sequence[str], case: Case, settings: Settings) -> Iterator[float | None]:
    """The best of a few forward calls, in a worker that has made the same call before."""
    for name in names:
        call, best, spent = Call(case, name, settings), math.inf, 0.0
        with contextlib.suppress(BaseException), call.ready() as resize:
            x = call.fresh_input()
            if call.compiled:  # another worker may have made the first call
                resize(x)
            for _ in range(5):
                call.restart_clock()
                start = time.perf_counter()
                resize(x)
                if x.is_cuda:
                    torch.cuda.synchronize()
                elapsed = time.perf_counter() - start
                best, spent = min(best, elapsed), spent + elapsed
                if spent > 0.02:
                    break
        yield best if best < math.inf else None
