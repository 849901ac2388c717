"""What one output element is made of, measured on the function as a black box. It needs no separable filter."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from .._referee import reference
from .._referee.arrays import Index
from .._referee.bound import U32
from .._referee.problem import Problem
from .free_weights import NEAR
from .subject import LEVELS, Subject

Taps = dict[Index, float]  # from an input element to its weight
_BASE, _RAISED = LEVELS // 4, 3 * LEVELS // 4  # levels, between which an overshoot does not saturate
_FEW, _MOST = 64, 4096  # elements that are raised one by one: in any case, and if they are no product of their axes
_CHECKS = 3  # random inputs that the taps must predict


class NotLinear(ValueError):
    """The message gives the evidence."""


def defined_taps(problem: Problem, at: Index) -> Taps:
    rows = [reference.matrix(axis, problem.transpose)[[i]] for axis, i in zip(problem.recipe.axes, at[2:], strict=True)]
    pairs = itertools.product(*(zip(row.indices.tolist(), row.data.tolist(), strict=True) for row in rows))
    return {(*at[:2], *(pixel for pixel, _ in taps)): math.prod(weight for _, weight in taps) for taps in pairs}


def check_linear(subject: Subject, at: Index = ()) -> None:
    """Raise NotLinear if flat inputs, or two calls on the same input, show that an element is no weighted sum.

    The default is the middle one.
    """
    own = subject.own
    at = at or (0, 0, *(n // 2 for n in own.output.shape[2:]))
    if not np.isfinite(own.output[at]) and own.problem.extremes.all_finite:
        raise NotLinear(f"{list(at)} is {own.output[at]} for finite input")
    levels = np.unique(subject.levels[np.linspace(0, LEVELS - 1, 5).astype(int)])
    flats = list(levels.reshape(-1, *[1] * len(at)))
    flat, again = _values(subject, at, flats), _values(subject, at, [*flats, own.problem.data])
    for first, second in zip([*flat, own.output[at]], again, strict=True):
        if not np.isclose(first, second, rtol=1e-4, atol=0, equal_nan=True):
            raise NotLinear(f"two calls on the same input gave {first:.7g} and {second:.7g} at {list(at)}")
    levels, rounding = levels.astype(np.float64), 2 * own.problem.arithmetic.whole + 64 * U32 * np.ptp(subject.levels)
    straight = np.interp(levels, levels[[0, -1]], [flat[0], flat[-1]])
    if not np.abs(flat - straight).max() <= NEAR * np.abs(flat).max() + rounding:
        inputs, outputs = (", ".join(f"{value:.4g}" for value in values) for values in (levels, flat))
        raise NotLinear(f"its values pass through a curve, as flat inputs of {inputs} give {outputs} at {list(at)}")


def measure_taps(subject: Subject, at: Index, likely: Sequence[Index] = ()) -> tuple[Taps, float]:
    """Each input element's weight in one output, and the constant that it adds. `likely` ones are tried first."""
    check_linear(subject, at)
    levels, shape, random = subject.levels, subject.own.problem.data.shape, np.random.default_rng(0)
    base, height = levels[_BASE], float(levels[_RAISED]) - float(levels[_BASE])
    (rest,) = _values(subject, at, [np.full([1] * len(shape), base)])
    noise = 4 * U32 * (abs(rest) + height)

    def responses(parts: Iterable[tuple], values: np.ndarray) -> np.ndarray:
        return _values(subject, at, (_raised(base, values, part) for part in parts)) - rest

    # 1. Along each axis, halve the stretches that move the output. Random heights keep weights from cancelling.
    heights, support = levels[random.integers(LEVELS // 2, _RAISED + 1, shape, np.uint8)], []
    for axis, n in enumerate(shape):
        cuts = sorted({0, n, *(index[axis] + side for index in likely for side in (0, 1))})
        stretches, found = list(itertools.pairwise(cuts)), []
        while stretches:
            moved = np.abs(responses(((slice(None),) * axis + (slice(*s),) for s in stretches), heights)) > noise
            stretches = list(itertools.compress(stretches, moved))
            found += [start for start, stop in stretches if stop - start == 1]
            stretches = [half for a, b in stretches if b - a > 1 for half in ((a, (a + b) // 2), ((a + b) // 2, b))]
        support.append(sorted(found))
    box, top = list(itertools.product(*support)), np.broadcast_to(levels[_RAISED], shape)
    inputs = [levels[random.integers(_BASE, _RAISED, shape, np.uint8)] for _ in range(_CHECKS)]
    outputs = _values(subject, at, inputs) - rest

    def misses(weights: np.ndarray) -> float:
        predicted = [np.sum((x[np.ix_(*support)].astype(np.float64) - base).ravel() * weights) for x in inputs]
        return float(np.abs(outputs - predicted).max()) / height

    # 2. A wide filter is first tried as the product of its axes. Else each element is raised alone.
    weights, rounding = np.zeros(len(box)), 4 * subject.own.problem.arithmetic.whole / height
    if len(box) > _FEW:
        slabs = [
            responses(((slice(None),) * k + (i,) for i in pixels), top) / height for k, pixels in enumerate(support)
        ]
        weights = reduce(np.multiply.outer, [slab / slab.sum() for slab in slabs]).ravel() * slabs[0].sum()
    if len(box) <= _FEW or (len(box) <= _MOST and not misses(weights) <= 64 * noise / height + rounding):
        weights = responses(box, top) / height
    # 3. They must predict inputs that they were not measured on.
    if not misses(weights) <= 2 * NEAR * max(1, np.abs(weights).sum()) + rounding:
        raise NotLinear(f"the weights that {list(at)} gives to single pixels do not predict it on noise")
    taps = {index: float(weight) for index, weight in zip(box, weights, strict=True) if abs(weight) * height > noise}
    return taps, rest - float(base) * weights.sum()


def _raised(base: float, values: np.ndarray, part: tuple) -> np.ndarray:
    x = np.full(values.shape, base, values.dtype)
    x[part] = values[part]
    return x


def _values(subject: Subject, at: Index, inputs: Iterable[np.ndarray]) -> np.ndarray:
    return np.array([output[at] for output in subject.outputs(inputs)], np.float64)
