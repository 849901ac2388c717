"""Which of eager's promises a sample is held to, and running their checks in a worker."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._case.case import Case, output_shape, wants_grad
from ..._case.definition import axes_of, problem_of
from ..._case.outputs import as_output
from ..._judge.outcome import Outcome
from ..._referee import reference
from ..._referee.problem import Problem
from ..._runners.run import Run
from ..._runners.runner import Runner
from ..._workers import jobs
from ..._workers.calls import Call
from . import promises
from .samples import THEIRS, Sample

_BROKEN = {  # the outcome of a run that breaks each promise
    promises.repeats_itself: Outcome("drift"),
    promises.keeps_an_earlier_output: Outcome("drift", ("output overwritten",)),
    promises.returns_no_alias: Outcome("other form", ("alias",)),
    promises.keeps_nan_in_its_plane: Outcome("defect", ("NaN leaks",)),
    promises.passes_nan_on: Outcome("defect", ("NaN is lost",)),
    promises.keeps_nan_under_the_filter: Outcome("defect", ("NaN spreads",)),
    promises.backward_writes_to_nothing: Outcome("changed input", of="grad"),
    promises.backward_takes_any_strides: Outcome("defect", ("strides",), "grad"),
    promises.backward_survives_a_later_call: Outcome("drift", ("after a later call",), "grad"),
    promises.backward_can_run_twice: Outcome("drift", ("on a second backward",), "grad"),
}
_TURNS = 3
FOR_PARITY = (promises.returns_no_alias, promises.keeps_nan_under_the_filter)  # else breaking one is only remarked on


class Promise(NamedTuple):
    check: Callable[..., None]  # from promises.py
    arguments: dict[str, str] = {}  # the source of each after `resize` and `x`, in which `function` is the user's


class Broken(NamedTuple):
    promise: Promise
    outcome: Outcome
    message: str


def promises_for(sample: Sample) -> Iterator[Promise]:
    for k, promise in enumerate(_all_promises(sample)):
        is_its_level = promise.check is promises.backward_takes_any_strides
        if sample.turn is None or (k + sample.turn) % _TURNS == 0 or is_its_level:
            yield promise


def _all_promises(sample: Sample) -> Iterator[Promise]:
    case = sample.case
    yield Promise(promises.repeats_itself)
    yield Promise(promises.keeps_an_earlier_output)
    yield Promise(promises.returns_no_alias)
    if case.input.is_floating_point() and sample.plan.values != THEIRS:  # theirs may hold NaN or infinity already
        yield from _on_nan(case)
    if wants_grad(case):
        yield from _on_the_backward(sample)


def _on_nan(case: Case) -> Iterator[Promise]:
    """The middle plane has neighbours in memory on both sides, and the middle pixel is clear of the border."""
    middle = tuple(n // 2 for n in case.input.shape)
    yield Promise(promises.keeps_nan_in_its_plane, {"plane": repr(middle[:2])})
    yield Promise(promises.passes_nan_on, {"plane": repr(middle[:2])})
    most = 1
    for axis, pixel in zip(axes_of(case), middle[2:], strict=True):
        taps = reference.all_taps(axis).pixel
        # Rounding can bring one further tap into reach, and a weight of zero still gives NaN.
        most *= int(np.sum((taps.min(axis=1) - 1 <= pixel) & (pixel <= taps.max(axis=1) + 1)))
    yield Promise(promises.keeps_nan_under_the_filter, {"pixel": repr(middle), "most": repr(most)})


def _on_the_backward(sample: Sample) -> Iterator[Promise]:
    case = sample.case
    shape = output_shape(case)
    plane = Problem(np.ones((1, 1, *shape[2:])), axes_of(case), problem_of(case).arithmetic, transpose=True)
    tolerance = {"atol": f"{2 * plane.bound.max():.2e}"}  # each of two gradients has its own rounding
    yield Promise(promises.backward_writes_to_nothing)
    if sample.plan.gradient != "as the output":
        strides, offset = _gradients_layout(sample.plan.gradient, shape, sample.plan.format)
        yield Promise(
            promises.backward_takes_any_strides, {"strides": repr(strides), "offset": repr(offset)} | tolerance
        )
    if sample.later:
        yield Promise(promises.backward_survives_a_later_call, {"later_call": f"lambda: {sample.later}"} | tolerance)
    yield Promise(promises.backward_can_run_twice, tolerance)


def _gradients_layout(level: str, shape: tuple[int, ...], format: str) -> tuple[tuple[int, ...], int]:
    """The strides and the offset of the gradient that autograd hands to an output of this shape."""
    batch, channels, *sizes = shape
    if level == "from sum":
        return (0,) * len(shape), 0
    if level == "from pooling":
        return (channels, 1, *[0] * len(sizes)), 0
    is_last = format == "channels-last"
    before = 0  # channels
    if level == "from cat":
        before = 2
    else:
        is_last = not is_last
    dense = [math.prod(sizes[k + 1 :]) for k in range(len(sizes))]
    total = before + channels
    if is_last:
        return (total * math.prod(sizes), 1, *(total * stride for stride in dense)), before
    return (total * math.prod(sizes), math.prod(sizes), *dense), before * math.prod(sizes)


def broken_promises(runner: Runner, case: Case, candidates: list[Promise]) -> Iterator[Broken]:
    """In a worker. A check in which the function declines a call is passed over."""
    call = Call(runner, case)
    with call.ready(seeded=False) as function:

        def resize(x: torch.Tensor) -> torch.Tensor:
            return as_output(function(x), output_shape(case))[0]

        scope: dict[str, Any] = {"torch": torch, "function": call.function}
        if not runner.function:
            scope["function"] = lambda *_, **__: torch.ones(1, requires_grad=True)  # eager keeps nothing between calls
        for promise in candidates:
            arguments = {name: eval(source, scope) for name, source in promise.arguments.items()}
            call.restart_clock()
            try:
                promise.check(resize, call.fresh_input(), **arguments)
            except Exception as error:
                broken = _broken(promise, call, error)
                if broken:
                    yield broken


def _broken(promise: Promise, call: Call, error: Exception) -> Broken | None:
    outcome = _BROKEN[promise.check]
    frames = error.__traceback__
    is_the_checks_own = frames and frames.tb_next and not frames.tb_next.tb_next
    if isinstance(error, AssertionError) and is_the_checks_own:
        return Broken(promise, outcome, str(error))
    run = jobs.with_error(Run(call.runner.name, "ok"), call, error)
    if run.status == "unsupported":
        return None
    lead = f"It failed in the check that {promise.check.__name__.replace('_', ' ')!r}."
    return Broken(promise, Outcome("error", ("on a later call",), outcome.of), f"{run.message}\n{lead}")
