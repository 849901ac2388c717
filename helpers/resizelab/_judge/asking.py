"""The experiments on one run, as further cases for its runner."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from .._case.case import Case, output_shape, per_axis, unchecked
from .._case.definition import problem_of
from .._case.tensors import filled_like, packed_like, to_numpy, with_dtype
from .._math.experiments import Experiments, noise_like
from .._math.problem import Problem, Trial
from .._runners.run import Run

RunAgain = Callable[[Sequence[Case]], list[Run]]
_LEAST_TELLING = {1: 200, 2: 60, 3: 20}  # pixels on an axis, by the number of axes, at which grids are far apart
_ODD_FACTOR = 1.0137  # moves a scale off its ties


def experiments_on(case: Case, run: Run, of: str, own: Trial, run_again: RunAgain | None) -> Experiments:
    if run_again is None:
        return Experiments(own)
    forward = None
    if of == "grad" and (trial := _trial([case], [run], "output")):
        forward = experiments_on(case, run, "output", trial, run_again)
    return Experiments(own, partial(ask, case, of, run_again), partial(_at_other_size, case, of, run_again), forward)


def with_values(case: Case, values: np.ndarray, of: str = "output") -> Case:
    """The same call on other data. Shape, strides and dtype are kept, as eager picks its kernel by them."""
    data = _as_dtype(values, case.input.dtype)
    if of == "grad":
        return unchecked(case, given_cotangent=data)
    return unchecked(case, input=filled_like(case.input, data))


def on_noise(case: Case) -> Case:
    return with_values(case, noise_like(to_numpy(case.input), seed=1))


def _as_dtype(values: np.ndarray, dtype: torch.dtype) -> torch.Tensor:
    data = torch.from_numpy(np.ascontiguousarray(values).copy() if min(values.strides) < 0 else values)
    return data % 2 == 1 if dtype == torch.bool else with_dtype(data, dtype)


def ask(case: Case, of: str, run_again: RunAgain, inputs: Sequence[np.ndarray]) -> Trial | None:
    cases = [with_values(case, values, of) for values in inputs]
    return _trial(cases, run_again(cases), of)


def _trial(cases: Sequence[Case], runs: Sequence[Run], of: str) -> Trial | None:
    """The runs as one, stacked along the batch. None unless each gave values of the right form."""
    case, outputs = cases[0], [values for run in runs if (values := run.values(of)) is not None]
    shape = case.input.shape if of == "grad" else output_shape(case)
    if len(outputs) < len(runs) or any(y.shape != shape or y.dtype != outputs[0].dtype for y in outputs):
        return None
    problems = [problem_of(case, of) for case in cases]
    if len(problems) == 1:
        return Trial(problems[0], to_numpy(outputs[0]))
    first, data = problems[0], np.concatenate([problem.data for problem in problems])
    return Trial(Problem(data, first.recipe, first.arithmetic, first.transpose), to_numpy(torch.cat(outputs)))


def _at_other_size(case: Case, of: str, run_again: RunAgain) -> Experiments | None:
    sizes = [
        _untied(n, m, _LEAST_TELLING[case.input.ndim - 2])
        for n, m in zip(case.input.shape[2:], case.output_size, strict=True)
    ]
    shape = (min(2, len(case.input)), case.input.shape[1], *(n for n, _ in sizes))
    values = _as_dtype(noise_like(to_numpy(case.input), 1, shape), case.input.dtype)
    if case.size is None:
        scales = tuple(scale * _ODD_FACTOR if scale != 1 else scale for scale in per_axis(case.scale_factor, case))
        amount = {"scale_factor": scales if isinstance(case.scale_factor, tuple) else scales[0]}
    else:
        if not isinstance(case.size, tuple):  # the function may expect one number
            sizes = [(n, max(m for _, m in sizes)) for n, _ in sizes]
        amount = {"size": tuple(m for _, m in sizes) if isinstance(case.size, tuple) else sizes[0][1]}
    try:
        other = case.replace(input=packed_like(case.input, values), **amount)
    except ValueError:  # past a limit
        return None
    runs = run_again([other])
    trial = _trial([other], runs, of)
    return trial and Experiments(trial, partial(ask, other, of, run_again))


def _untied(n_in: int, n_out: int, least: int) -> tuple[int, int]:
    """Nearby sizes at which no grid has a tie: an odd input, an even output, and no common factor."""
    if n_in == n_out == 1:
        return 1, 1
    growth = math.ceil(least / max(n_in, n_out))
    n_in, n_out = n_in * growth + 2 | 1, max(4, n_out * growth + 3 & ~1)
    while math.gcd(n_in, n_out) > 1:
        n_in += 2
    return n_in, n_out
