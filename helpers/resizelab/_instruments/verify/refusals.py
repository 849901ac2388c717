"""Inputs that eager refuses. A function that accepts one is not wrong, but it hides its caller's mistake."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import torch
import torch.nn.functional as F

from ..._case.case import ALL_DTYPES, Case, unchecked
from ..._runners.runner import Runner
from ..._workers import schedule
from ..._workers.calls import Call

_TIMEOUT = 5.0  # seconds. Nothing is promised of such an input, so nobody should wait for it.


def accepted(runner: Runner, plain: Case) -> list[str]:
    """Words for each change to a plain case that makes eager raise an error, but not the function."""
    runner = replace(runner, conditions=replace(runner.conditions, timeout=min(_TIMEOUT, runner.conditions.timeout)))
    changed = dict(_changes(unchecked(plain, requires_grad=False)))
    answers = schedule.each(_accepts, [(runner, case) for case in changed.values()])
    return [words for words, answer in zip(changed, answers, strict=True) if answer is True]


def _changes(case: Case) -> Iterator[tuple[str, Case]]:
    x = case.input
    for name in ALL_DTYPES:
        with contextlib.suppress(TypeError):  # the device lacks it
            yield name, unchecked(case, input=x.new_ones(x.shape, dtype=getattr(torch, name)))
    yield "no channels", unchecked(case, input=x[:, :0])
    yield "an input with a side of 0", unchecked(case, input=x[..., :0])
    yield "an input with an axis too many", unchecked(case, input=x[..., None].contiguous())
    name = "size" if case.size else "scale_factor"
    *others, last = getattr(case, name)
    yield f"a {name} of 0", unchecked(case, **{name: (*others, 0 * last)})
    yield f"a negative {name}", unchecked(case, **{name: (*others, -last)})


def _accepts(runner: Runner, case: Case) -> bool:
    """In a worker."""
    with contextlib.suppress(Exception):
        F.interpolate(case.input, **case.keywords)
        return False
    call = Call(runner, case)
    with contextlib.suppress(Exception), call.ready() as resize:
        resize(call.fresh_input())
        call.synchronise()
        return True
    return False
