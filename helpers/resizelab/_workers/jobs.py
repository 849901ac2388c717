"""What a worker does: call a runner, and gather the evidence of what ran."""

import os
import threading
import time
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from .._case.case import Case, cotangent, output_shape, wants_grad
from .._case.outputs import as_output
from .._case.tensors import exact_copy, pack, unexpanded
from .._runners import pytorch
from .._runners.run import LEFT_BEHIND, Run
from .._runners.runner import Runner, Shipped, Unsupported
from .._torch import evidence
from .._torch.compiling import Artifacts
from . import cache, errors, wire
from .backward import as_gradient_of, per_element
from .calls import Call

_MOST_TIMED_CALLS = 5  # the best of so many is steady enough for a panel
_ENOUGH_TIMING = 0.02  # seconds
_FOR_A_MASK = (
    ". For a mask, use mode='nearest-exact' on x.to(torch.uint8), or on x.float() if a label is over 255, and convert "
    "back. For an image, use x.float()."
)
_WROTE_TO_INPUT = "It wrote to its input (a copy, so no other run was affected)."
spoiled = threading.Event()  # set by a device fault, after which this process takes no more work


def execute(runner: Runner, case: Case) -> Run:
    """Run one runner on its own copy of the input. Whatever it raises becomes the run's status."""
    call = Call(runner, case)
    run = Run(runner.name, "ok")
    if runner.function:
        os.ftruncate(1, 0)
    try:
        with call.ready() as resize:
            x = call.fresh_input()
            before = runner.function and _checksum(x)
            if call.compiled:  # a profile of the first call would show the native op, from tracing
                resize(x)
            output, seen = call.profile(resize, x)
            call.synchronise()
            output, layout = as_output(output, output_shape(case))
            run = replace(_with_evidence(call, output, seen), layout=layout and layout.code)
            if runner.function and _checksum(x) != before:
                run = replace(run, message=_WROTE_TO_INPUT, wrote_to_input=True)
            if wants_grad(case) and (runner.claims_torch or output.requires_grad):
                run = _with_grad(run, call, resize, x, output)
    except BaseException as error:  # sys.exit() in a user's function is an error like any other
        run = with_error(run, call, error)
    if call.compiled and call.compiled.ran:
        run = _with_artifacts(run, case, call.compiled.ran)
    if runner.function:
        message = f"{run.message} {runner.function.caveat}".strip()
        run = replace(run, message=message, printed=errors.without_paths(wire.read_log(1)))
    return replace(run, call=call.source)


def _with_artifacts(run: Run, case: Case, artifacts: Artifacts) -> Run:
    if artifacts.traced_on is None:
        artifacts.traced_on = pytorch.traced_call(case)
        run = replace(run, compiled_for=artifacts.reason)
    code = errors.without_paths("\n\n".join(artifacts.code))
    return replace(run, graph="\n\n".join(artifacts.graphs), code=code, traced_on=artifacts.traced_on)


def with_error(run: Run, call: Call, error: BaseException) -> Run:
    runner = call.runner
    if call.left_behind:
        return replace(run, status="error", failure=LEFT_BEHIND, message=call.left_behind)
    if errors.is_device_fault(error):
        spoiled.set()
    status, message = errors.classify(error, is_users=bool(runner.function))
    frames = errors.users_frames(error, runner.files)
    is_torchs = runner.claims_torch and not runner.function and not isinstance(error, Unsupported)
    if status == "unsupported" and is_torchs and not call.case.input.is_floating_point():
        message += _FOR_A_MASK
    if runner.compiler and call.compiled:  # else it was the arguments of the compile that were refused
        message = message.replace("'_witness'", repr(runner.compiler.backend))
        if status == "error" and runner.compiler.backend == "inductor" and not frames and not call.compiled.ran:
            message += f"\n{cache.HOW_TO_CLEAR}"
    if runner.function and not frames:
        message += _how_it_is_called(runner.function, call.case)
    if run.ran:  # the output stands
        message = f"In the backward pass: {message}"
        if status == "unsupported":  # a backward that is merely missing leaves the run good, with no gradient
            status = "ok"
    return errors.with_message(replace(run, status=status, failure=type(error).__name__), message, frames, runner.files)


def _how_it_is_called(function: Shipped, case: Case) -> str:
    """For a function that lacks a parameter."""
    lacking = [name for name in case.keywords if not pytorch.takes(function, name) and name not in pytorch.IMPLIED]
    if not lacking or "output_size" in function.positional:
        return ""
    return (
        f"\nIt is called as F.interpolate is: function(x, {pytorch.users_arguments(function, case)}). "
        f"Add {', '.join(lacking)} to its parameters, or add **keywords."
    )


def _with_evidence(call: Call, output: torch.Tensor, seen: evidence.Ops) -> Run:
    runner = call.runner
    kernels = seen.kernels(is_users=bool(runner.function))
    message = ""
    ran = "kernel" if kernels else "decomposition"
    if not runner.claims_torch:
        ran = "library"
    elif call.compiled and call.compiled.ran:
        if not kernels and call.compiled.ran.code:
            ran = "generated"
        elif not seen.names:
            ran = "custom"
        elif kernels and runner.function:
            message = "The native kernel ran, as the decomposition calls it."
    elif runner.function:
        ran = "kernel" if seen.only_calls_kernel() else "custom"
    elif runner.decomposes and kernels:
        native = [kernel for kernel in kernels if "upsample" in kernel or "adaptive" in kernel]
        if native:
            raise Unsupported(f"There is no decomposition: the registered entry only calls the kernel {native[0]}.")
        ran = "decomposition"
        message = f"For these sizes the decomposition calls the native {kernels[0]}."
    kept = exact_copy(output, device="cpu") if runner.function or not output.is_cpu else output.detach()
    return Run(runner.name, "ok", ran, message, kept, requires_grad=output.requires_grad, kernels=kernels)


def _with_grad(run: Run, call: Call, resize: Callable[..., Any], x: torch.Tensor, output: torch.Tensor) -> Run:
    seed = cotangent(call.case)
    if not output.requires_grad or seed.shape != output.shape:
        why = "has the wrong shape" if output.requires_grad else "is detached from its input"
        return replace(run, message=f"Its output {why}, so it has no gradient to judge. {run.message}".strip())
    seed = as_gradient_of(x, output, seed)
    if call.compiled:  # the backward graph is compiled on first use
        torch.autograd.grad(resize(x), x, seed)
    (grad,), seen = call.profile(torch.autograd.grad, output, x, seed)
    call.synchronise()
    if call.runner.function:
        graph = call.compiled.ran if call.compiled else None
        grad = per_element(grad, resize, x, seed)
        if call.compiled:  # a dense copy may have gone through another graph
            call.compiled.ran = graph
    kernels = seen.kernels(is_users=bool(call.runner.function))
    return replace(run, grad=exact_copy(grad, device="cpu"), grad_kernels=kernels)


def _checksum(x: torch.Tensor) -> int:
    return zlib.crc32(pack(x).data.data)


def fingerprint(runner: Runner, output: torch.Tensor | None) -> int | None:
    """A checksum of the output of a user's code. Torch's own is not checked for drift."""
    return _checksum(unexpanded(output).contiguous()) if runner.worker.owner and output is not None else None


def later_calls(runner: Runner, case: Case, first: int | None, most: int = _MOST_TIMED_CALLS) -> Run:
    """A few more forward calls: the best time, and any error or any output that lacks the first run's fingerprint."""
    call = Call(runner, case)
    later = Run(runner.name, "ok")
    times: list[float] = []
    try:
        with call.ready() as resize:
            if call.compiled:  # another worker may have made the first call
                resize(call.fresh_input())
            while len(times) < most:
                x = call.fresh_input()  # it may have written to the last one
                call.restart_clock()
                call.synchronise()
                start = time.perf_counter()
                output = resize(x)
                call.synchronise()
                times.append(time.perf_counter() - start)
                output, _ = as_output(output, output_shape(case))
                if fingerprint(runner, output) != first:
                    later = replace(later, repeated=exact_copy(output, device="cpu"))
                # Loading a function resets its variables, so it takes two calls to see them drift.
                if sum(times) > _ENOUGH_TIMING and (first is None or len(times) > 1):
                    break
    except BaseException as error:
        later = with_error(later, call, error)
    return replace(later, seconds=min(times, default=None))


def with_later(run: Run, later: Run) -> Run:
    """The first run, with what its later calls showed."""
    words = [run.message]
    if later.repeated is not None:
        words.append("Its repeated calls on the same input differ.")
    if later.status != "ok":
        words.append(f"A later call on the same input failed. {later.message}")
    message = " ".join(words).strip()
    return replace(run, seconds=later.seconds, repeated=later.repeated, later_failure=later.message, message=message)
