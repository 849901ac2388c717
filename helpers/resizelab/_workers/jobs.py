"""What a worker does: call a runner, and gather the evidence of what ran."""

import contextlib
import math
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from .._case.case import Case, cotangent, output_shape, wants_grad
from .._case.outputs import as_output
from .._case.tensors import Packed, exact_copy, pack
from .._runners.run import Run
from .._runners.runner import Conditions, Runner, Unsupported
from .._torch import evidence
from . import cache, errors, wire
from .calls import Call

# Torch's decompositions are a hundred small ops with no reduction, so their bits do not depend on the threads. With
# so many elements, a second thread gains nothing, and stalls each op whenever the browser has the other core.
_BETTER_ON_ONE_THREAD = range(1 << 15, 1 << 20)
_MOST_TIMED_CALLS = 5
_ENOUGH_TIMING = 0.02  # seconds
_FOR_A_MASK = (
    ". For a mask, use mode='nearest-exact' on x.to(torch.uint8), or on x.float() if a label is over 255, and convert "
    "back. For an image, use x.float()."
)
spoiled = threading.Event()  # set by a device fault, after which this process takes no more work


def execute(case: Case, runner: Runner, conditions: Conditions) -> Run:
    """Run one runner on its own copy of the input. Whatever it raises becomes the run's status."""
    is_torchs = runner.decomposes and not runner.function and case.mode != "area"
    if is_torchs and math.prod(output_shape(case)) in _BETTER_ON_ONE_THREAD:
        conditions = replace(conditions, threads=1)
    call, run = Call(case, runner, conditions), Run(runner.name, "ok")
    if runner.function:
        os.ftruncate(1, 0)
    try:
        with call.ready() as resize:
            x = call.fresh_input()
            if call.compiled:  # a profile of the first call would show the native op, from tracing
                resize(x)
            output, seen = call.observe(lambda: resize(x))
            call.synchronise()
            output, layout = as_output(output, output_shape(case))
            run = _with_evidence(call, output, seen)
            if layout:
                run = replace(run, layout=layout.code)
            if runner.function and not np.array_equal(pack(x).data, pack(case.input).data):
                run = replace(run, message="It wrote to its input (a copy, so no other run was affected).")
            if wants_grad(case) and (runner.claims_torch or output.requires_grad):
                run = _with_grad(run, call, resize, x, output)
    except BaseException as error:  # sys.exit() in a user's function is an error like any other
        run = _with_error(run, runner, case, error)
    if call.compiled and (artifacts := call.compiled.ran):
        code = errors.without_paths("\n\n".join(artifacts.code))
        run = replace(run, graph="\n\n".join(artifacts.graphs), code=code)
    if runner.function:
        message = f"{run.message} {runner.function.caveat}".strip()
        run = replace(run, message=message, printed=errors.without_paths(wire.read_log(1)))
    return replace(run, call=call.source)


def _with_error(run: Run, runner: Runner, case: Case, error: BaseException) -> Run:
    if errors.is_device_fault(error):
        spoiled.set()
    status, message = errors.classify(error)
    frames = errors.users_frames(error, runner.function.files if runner.function else ())
    if status == "unsupported" and runner.claims_torch and not (runner.function or case.input.is_floating_point()):
        message += "" if isinstance(error, Unsupported) else _FOR_A_MASK
    if runner.compiler:
        message = message.replace("'_witness'", repr(runner.compiler.backend))
        if status == "error" and runner.compiler.backend == "inductor" and not frames:
            message += f"\n{cache.HOW_TO_CLEAR}"
    if run.ran:  # the output stands. A backward that is merely missing leaves the run good, with no gradient.
        status, message = "ok" if status == "unsupported" else status, f"In the backward pass: {message}"
    line = frames[-1].lineno if frames else None
    return replace(run, status=status, message=message + errors.frames_text(frames), line=line)


def _with_evidence(call: Call, output: torch.Tensor, seen: evidence.Ops) -> Run:
    runner, kernels, message = call.runner, seen.kernels(), ""
    if not runner.claims_torch:
        ran = "library"
    elif call.compiled and call.compiled.ran and not kernels:
        ran = "generated" if call.compiled.ran.code else "decomposition" if seen.names else "custom"
    elif runner.function and not call.compiled:
        ran = "kernel" if seen.only_calls_kernel() else "custom"
    elif runner.decomposes:
        if native := [kernel for kernel in kernels if "upsample" in kernel or "adaptive" in kernel]:
            raise Unsupported(f"There is no decomposition: the registered entry only calls the kernel {native[0]}.")
        ran = "decomposition"
        if kernels:
            message = f"For these sizes the decomposition calls the native {kernels[0]}."
    else:
        ran = "kernel" if kernels else "decomposition"
    if call.compiled and runner.function and kernels:
        message = "The native kernel ran: this backend does not decompose, or the decomposition calls the kernel."
    kept = exact_copy(output, device="cpu") if runner.function or not output.is_cpu else output.detach()
    return Run(runner.name, "ok", ran, message, kept, requires_grad=output.requires_grad, kernels=kernels)


def _with_grad(run: Run, call: Call, resize: Callable[..., Any], x: torch.Tensor, output: torch.Tensor) -> Run:
    seed = cotangent(call.case).to(output.device, output.dtype)
    if not output.requires_grad or seed.shape != output.shape:
        why = "has the wrong shape" if output.requires_grad else "is detached from its input"
        return replace(run, message=f"Its output {why}, so it has no gradient to judge.")
    if call.compiled:  # the backward graph is compiled on first use
        torch.autograd.grad(resize(x), x, seed)
    (grad,), seen = evidence.profile(lambda: torch.autograd.grad(output, x, seed))
    call.synchronise()
    return replace(run, grad=grad if grad.is_cpu else exact_copy(grad, device="cpu"), grad_kernels=seen.kernels())


def runs(tasks: Sequence[tuple[Case, Runner]], conditions: Conditions) -> Iterator[Run]:
    for case, runner in tasks:
        yield execute(case, runner, conditions)


class Timing(NamedTuple):
    seconds: float | None
    other_output: Packed | None  # from a call that did not repeat the first run's


def checksum(output: torch.Tensor) -> int:
    return zlib.crc32(pack(output.contiguous()).data.data)


def timings(tasks: Sequence[tuple[Runner, int | None]], case: Case, conditions: Conditions) -> Iterator[Timing]:
    """The best of a few forward calls. With the checksum of the first run's output, each is compared with it."""
    for runner, first in tasks:
        call, best, spent, other = Call(case, runner, conditions), math.inf, 0.0, None
        with contextlib.suppress(BaseException), call.ready() as resize:
            x = call.fresh_input()
            if call.compiled:  # another worker may have made the first call
                resize(x)
            for count in range(1, _MOST_TIMED_CALLS + 1):
                if first is not None:  # it may have written to its input
                    x = call.fresh_input()
                call.restart_clock()
                call.synchronise()
                start = time.perf_counter()
                output = resize(x)
                call.synchronise()
                elapsed = time.perf_counter() - start
                best, spent = min(best, elapsed), spent + elapsed
                if first is not None and checksum(output := as_output(output, output_shape(case))[0]) != first:
                    other = pack(exact_copy(output))
                if spent > _ENOUGH_TIMING and (first is None or count > 1):
                    break
        yield Timing(best if best < math.inf else None, other)
