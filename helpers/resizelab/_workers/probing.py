"""In a worker: one runner's answers to many probes of one shape, without the evidence that a first run gathers."""

from collections.abc import Sequence

import numpy as np
import torch

from .._case.case import Case, output_shape, unchecked
from .._case.outputs import as_output
from .._case.tensors import filled_like, span, to_numpy
from .._runners.runner import Runner
from . import errors
from .backward import as_gradient_of, per_element
from .calls import Call


def responses(
    runner: Runner,
    case: Case,
    of: str,
    probes: Sequence[np.ndarray],
    strides: tuple[int, ...] | None = None,
    offset: int = 0,
) -> list[np.ndarray | str]:
    """Each probe's output, until one fails with a message. With `of="grad"`, a probe is the output's gradient.

    The inputs get the case's shape, and its strides and offset (or these), since eager picks its kernel by them.
    """
    x = case.input
    outputs: list[np.ndarray | str] = []
    like = x
    if strides and of == "output":
        like = x.new_empty(offset + span(x.shape, strides)).as_strided(x.shape, strides, offset)
    call = Call(runner, unchecked(case, input=like))
    try:
        with call.ready(seeded=False) as resize:
            for probe in probes:
                call.restart_clock()
                values = torch.from_numpy(probe).to(x.dtype)
                given = call.fresh_input() if of == "grad" else filled_like(like, values)
                y, _ = as_output(resize(given.requires_grad_(case.requires_grad)), output_shape(case))
                if of == "grad":
                    seed = as_gradient_of(given, y, values)
                    (y,) = torch.autograd.grad(y, given, seed)
                    y = per_element(y, resize, given, seed)
                outputs.append(to_numpy(y).copy())  # the function may write to that tensor again
    except Exception as error:
        outputs.append(errors.classify(error)[1])
    return outputs
