"""Measure the weights that a runner applies along one axis."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from .._case.case import Case, unchecked
from .._case.definition import axes_of
from .._case.limits import check_weights
from .._case.tensors import filled_like, to_numpy
from .._judge.comparison import Comparison
from .._math import reference
from .._runners.runner import Conditions, Runner
from .._workers import jobs, pool, schedule

_WIDEST = 5  # the radius of the widest filter in use, a Lanczos of five lobes
_LARGEST_INTEGER = 2**15 - 1
_SLACK = 0.02  # of the impulse's height, within which the weights must predict a random line


def measure(
    comparison: Comparison,
    name: str,
    axis: int,
    progress: Callable[[str], None] = lambda words: None,
) -> np.ndarray:
    case, runner = comparison.case, comparison.runnable(name)
    ndim = case.input.ndim
    if not isinstance(axis, int) or not -ndim <= axis < ndim or axis % ndim < 2:
        raise ValueError(f"axis must be a spatial axis of the input: 2 to {ndim - 1}, or -1 to {2 - ndim}.")
    definition = axes_of(case)[axis % ndim - 2]
    check_weights(definition.n_out, definition.n_in)
    if runner is None:
        return reference.matrix(definition).toarray()
    if not len(case.input):
        raise ValueError("The batch is empty, so there is nothing to measure with.")
    return _Sounding(comparison, runner, axis % ndim, progress).weights()


class _Sounding:
    def __init__(
        self,
        comparison: Comparison,
        runner: Runner,
        axis: int,
        progress: Callable[[str], None],
    ) -> None:
        self.case, self.conditions = comparison.case, comparison.settings.conditions
        self.runner, self.axis, self.progress = runner, axis, progress
        self.definition, problem = axes_of(self.case)[axis - 2], comparison.judge.problem()
        self.arithmetic, dtype = problem.arithmetic, self.case.input.dtype
        self.full: float = 1  # the height of an impulse
        if dtype.is_floating_point:  # a power of two, and of the input's size, in case the function has its own levels
            self.full = 2.0 ** math.floor(math.log2(min(problem.extremes.peak or 1, _LARGEST_INTEGER)))
        elif dtype != torch.bool:
            self.full = min(torch.iinfo(dtype).max, _LARGEST_INTEGER)

    def weights(self) -> np.ndarray:
        """Impulses far apart share a run, as the teeth of a comb. A random line then checks the answer."""
        n, name = self.definition.n_in, self.runner.name
        line = self._held(np.random.RandomState(0).uniform(0.25, 0.75, n) * self.full)
        dark, measured = self._respond([np.zeros(n), line]).T
        spacing = int(2 * _WIDEST * max(1, self.definition.step)) + 6
        for teeth in ([spacing] if 2 * spacing < n else []) + [n]:
            if teeth == n:
                check_weights(n, n)
            slack = (_SLACK + 8 * self.arithmetic.storage + 0.004 * self.arithmetic.whole * spacing) * self.full
            for weights, offset in self._attempts(teeth, dark):
                if self.case.input.dtype == torch.bool or np.abs(weights @ line + offset - measured).max() <= slack:
                    return weights
        raise ValueError(f"The weights of {name} cannot be measured: its output is no weighted sum of its input.")

    def _attempts(self, teeth: int, dark: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Weights, each with the output for no input: from impulses on black, then on grey, where nothing saturates."""
        comb = np.arange(self.definition.n_in) % teeth == np.arange(teeth)[:, None]
        on_black = (self._respond([*(comb * self.full)]) - dark[:, None]) / self.full
        if not (self.arithmetic.whole and self.definition.filter.overshoots):
            yield self._spread(on_black), dark
        pedestal, height = self._held(np.array([1 / 6, 2 / 3]) * self.full)
        grey, *responses = self._respond([np.full(comb.shape[1], pedestal), *(pedestal + comb * height)]).T
        on_grey = (np.stack(responses, axis=1) - grey[:, None]) / height
        # Black gives more digits, for the weights between 0 and 1.
        beyond = np.where(on_black <= 0, on_grey.clip(None, 0), on_grey.clip(1))
        yield self._spread(np.where((on_black <= 0) | (on_black >= 1), beyond, on_black)), dark
        yield (weights := self._spread(on_grey)), grey - pedestal * weights.sum(axis=1)

    def _spread(self, response: np.ndarray) -> np.ndarray:
        """Give each tooth of the comb the response that lies around it."""
        n, teeth = self.definition.n_in, response.shape[1]
        if teeth == n:
            return response
        near = np.abs(np.arange(n) - self.definition.coordinates(np.arange(len(response)))[:, None]) < teeth / 2
        return np.where(near, response[:, np.arange(n) % teeth], 0)

    def _held(self, values: np.ndarray) -> np.ndarray:
        return to_numpy(torch.from_numpy(values).to(self.case.input.dtype)).astype(np.float64)

    def _respond(self, profiles: list[np.ndarray]) -> np.ndarray:
        runner, lines = self.runner, []
        arguments = (self.case, runner, self.axis)
        for line in schedule.each(runner.worker, _lines, profiles, arguments, self.conditions):
            answer = schedule.failed(runner, line, self.conditions).message if isinstance(line, pool.Died) else line
            if isinstance(answer, str):
                raise ValueError(f"The weights of {runner.name} cannot be measured. {answer}")
            lines.append(answer)
            self.progress(f"{runner.name}, run {len(lines)} of {len(profiles)}")
        return np.stack(lines, axis=1)


def _lines(
    profiles: Sequence[np.ndarray], case: Case, runner: Runner, axis: int, conditions: Conditions
) -> Iterator[np.ndarray | str]:
    """In a worker: the output's middle line along the axis, for an input that varies along that axis alone.

    The probe keeps the case's shape and strides, since eager picks its kernel by them.
    """
    x = case.input
    shape = [n if k == axis else 1 for k, n in enumerate(x.shape)]
    for profile in profiles:
        values = torch.from_numpy(profile).to(x.dtype).reshape(shape).expand(x.shape)
        probe = filled_like(x, values)
        if not torch.equal(probe.cpu(), values):  # overlapping strides cannot hold every input
            probe = values.contiguous().to(x.device)
        run = jobs.execute(unchecked(case, input=probe, requires_grad=False), runner, conditions)
        if run.output is None:
            yield f"It is {run.status}: {run.message}"
        elif run.output.ndim != x.ndim:
            yield "Its output has other axes."
        else:
            middle = (slice(None) if k == axis else n // 2 if k > 1 else 0 for k, n in enumerate(run.output.shape))
            yield to_numpy(run.output[tuple(middle)]).astype(np.float64)
