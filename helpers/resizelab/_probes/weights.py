"""Measure the weights that a runner applies along one axis."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from .._case.case import Case, unchecked
from .._case.definition import axes_of
from .._case.tensors import dtype_name, exact_copy, to_numpy
from .._judge.comparison import Comparison
from .._math import reference
from .._math.bound import arithmetic_of
from .._runners.runner import Conditions, Runner
from .._workers import jobs, pool, schedule


def measure(comparison: Comparison, name: str, axis: int) -> np.ndarray:
    case, runner, conditions = comparison.case, comparison.runnable(name), comparison.settings.conditions
    ndim = case.input.ndim
    if not isinstance(axis, int) or not -ndim <= axis < ndim or axis % ndim < 2:
        raise ValueError(f"axis must be a spatial axis of the input: 2 to {ndim - 1}, or -1 to {2 - ndim}.")
    axis %= ndim
    definition = axes_of(case)[axis - 2]
    if runner is None:
        return reference.matrix(definition).toarray()
    if not len(case.input):
        raise ValueError("The batch is empty, so there is nothing to measure with.")
    dtype = case.input.dtype
    full = 1 if dtype.is_floating_point or dtype == torch.bool else min(torch.iinfo(dtype).max, 2**15 - 1)

    def respond(profiles: np.ndarray) -> np.ndarray:
        lines: list[Any] = []
        for line in schedule.each(runner.worker, _lines, [*profiles], (case, runner, axis), conditions):
            lines.append(schedule.failed(runner, line, conditions).message if isinstance(line, pool.Died) else line)
            if isinstance(lines[-1], str):
                raise ValueError(f"The weights of {name} cannot be measured. {lines[-1]}")
        return np.stack(lines, axis=1)

    def sounded(teeth: np.ndarray) -> np.ndarray:
        response = respond(teeth * full) / full
        if full > 1 and definition.filter.overshoots:  # weights beyond 0 to 1 saturate
            pedestal, height = full // 6, full * 2 // 3  # so measure those again, with room on both sides
            again = (respond(pedestal + teeth * height) - pedestal) / height
            response = np.where(response <= 0, again.clip(None, 0), np.where(response >= 1, again.clip(1), response))
        return response

    # Impulses far apart share a run, as the teeth of a comb. A random line then checks that they were far enough.
    n, (start, step) = definition.n_in, map(float, definition.grid)
    spacing = int(2 * 5 * max(1, step)) + 6
    if 2 * spacing < n:
        response = sounded(np.arange(n) % spacing == np.arange(spacing)[:, None])
        near = np.abs(np.arange(n) - (start + step * np.arange(len(response)))[:, None]) < spacing / 2
        weights = np.where(near, response[:, np.arange(n) % spacing], 0)
        line = np.random.RandomState(0).randint(64, 192, n) / 256 * full
        line = np.floor(line) if full > 1 else line
        arithmetic = arithmetic_of(dtype_name(dtype))
        slack = 0.02 + 8 * arithmetic.storage + 0.002 * spacing * bool(arithmetic.whole)
        if np.abs(weights @ line - respond(line[None])[:, 0]).max() <= slack * full:
            return weights
    return sounded(np.eye(n, dtype=bool))


def _lines(
    profiles: Sequence[np.ndarray], case: Case, runner: Runner, axis: int, conditions: Conditions
) -> Iterator[object]:
    """In a worker: the output's middle line along the axis, for an input that varies along that axis alone.

    The probe keeps the case's shape and strides, since eager picks its kernel by them.
    """
    x = case.input
    shape = [n if k == axis else 1 for k, n in enumerate(x.shape)]
    for profile in profiles:
        values = torch.tensor(profile, device=x.device).to(x.dtype).reshape(shape).expand(x.shape)
        probe = exact_copy(x)
        try:
            probe.copy_(values)
        except RuntimeError:  # strides of zero cannot hold every input
            probe = values
        probe = probe if torch.equal(probe, values) else values.contiguous()  # nor can overlapping ones
        run = jobs.execute(unchecked(case, input=probe, requires_grad=False), runner, conditions)
        if run.output is None or run.output.ndim != x.ndim:
            yield f"It is {run.status}: {run.message}" if run.output is None else "Its output has other axes."
        else:
            middle = tuple(slice(None) if k == axis else n // 2 * (k > 1) for k, n in enumerate(run.output.shape))
            yield to_numpy(run.output[middle]).astype(np.float64)
