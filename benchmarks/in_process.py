"""Judge a function in this process. It is the kit's own judge, without the workers that would only add time."""

from collections.abc import Callable
from typing import Any

import torch

import resizelab as rl
from resizelab._case.case import cotangent, wants_grad
from resizelab._case.tensors import exact_copy, filled_like, to_numpy
from resizelab._judge.comparison import Comparison
from resizelab._judge.judge import Judge
from resizelab._runners.runner import Runner, Settings


def call(function: Callable[..., Any], case: rl.Case, x: torch.Tensor, seed: torch.Tensor | None) -> torch.Tensor:
    """The output, or with a `seed` the gradient."""
    x = exact_copy(x).requires_grad_(case.requires_grad)
    y = function(x, **case.keywords)
    return y.detach() if seed is None else torch.autograd.grad(y, x, seed.to(y.dtype).expand(y.shape))[0]


def compare(
    function: Callable[..., Any], case: rl.Case, library: bool = False, recorded: bool = False, brief: bool = False
) -> Comparison:
    """What is behind `rl.compare`, with this function as "mine". A `recorded` one is run only once."""

    def respond(runner, case, of, probes):
        for probe in probes:
            values, x = torch.from_numpy(probe).to(case.input.dtype), case.input
            try:
                given = (x, values) if of == "grad" else (filled_like(x, values.expand(x.shape)), None)
                yield to_numpy(call(function, case, *given))
            except Exception as error:
                yield repr(error)

    runners = {"mine": Runner("mine", lambda *_: "", not library, is_earlier=recorded)}
    output = call(function, case, case.input, None)
    grad = call(function, case, case.input, cotangent(case)) if wants_grad(case) else None
    run = rl.Run("mine", "ok", "library" if library else "custom", output=output, grad=grad)
    return Comparison(Judge(case, runners, respond, brief), Settings(runners), {"mine": run}, {"device": "cpu"})
