"""What one output element is made of, measured on the function as a black box. It needs no separable filter."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from .._referee import reference
from .._referee.arrays import Index, finite_or_zero
from .._referee.bound import U32
from .._referee.problem import Problem
from .regression import NEAR
from .subject import LEVELS, Refused, Subject

ElementWeights = dict[Index, float]  # from an input element to its weight
_BASE, _RAISED = LEVELS // 4, 3 * LEVELS // 4  # levels, between which an overshoot does not saturate
_FEW, _MOST = 64, 4096  # elements that are raised one by one: in any case, and if they are no product of their axes
_ROUNDINGS = 64  # a generous count of those on the way to one output
_CHECKS = 6  # random inputs that the taps must predict


class NotLinear(ValueError):
    """The message is a clause that gives the evidence."""


def defined_taps(problem: Problem, at: Index) -> ElementWeights:
    rows = [reference.matrix(axis, problem.transpose)[[i]] for axis, i in zip(problem.axes, at[2:], strict=True)]
    pairs = itertools.product(*(zip(row.indices.tolist(), row.data.tolist(), strict=True) for row in rows))
    return {(*at[:2], *(pixel for pixel, _ in taps)): math.prod(weight for _, weight in taps) for taps in pairs}


def check_linear(subject: Subject, at: Index = ()) -> None:
    """Raise NotLinear if a few runs show that an element is no weighted sum. The default is the middle one."""
    problem, output = subject.own
    at = at or (0, 0, *(n // 2 for n in output.shape[2:]))
    if not np.isfinite(output[at]) and problem.extremes.all_finite:
        raise NotLinear(f"{list(at)} is {output[at]} for finite input")
    levels = np.unique(subject.levels[np.linspace(0, LEVELS - 1, 5).astype(int)])
    flats = list(levels.reshape(-1, *[1] * len(at)))
    once, again = (_values(subject, at, [*flats, problem.data]) for _ in range(2))
    flat = once[:-1]
    rounding = _largest_rounding(subject, flat)
    for first, second in zip(once, again, strict=True):
        if abs(first - second) > rounding:
            raise NotLinear(
                f"it is not repeatable: two calls on the same input gave {first:.7g} and {second:.7g} at {list(at)}"
            )
    if abs(float(output[at]) - once[-1]) > rounding:  # a probe cannot have strides that overlap, for one
        raise NotLinear(f"a later call on a copy gave {once[-1]:.7g} at {list(at)}, and not {output[at]:.7g}")
    # An output that overflows is no evidence: it makes the limit below infinite.
    straight = finite_or_zero(np.interp(levels, levels[[0, -1]], flat[[0, -1]]))
    if not np.abs(flat - straight).max() <= NEAR * np.abs(flat).max() + rounding:  # NaN is no line either
        inputs, outputs = (", ".join(f"{value:.4g}" for value in values) for values in (levels, flat))
        raise NotLinear(f"it is not linear: flat inputs of {inputs} give a curve, {outputs}, at {list(at)}")


def check_additive(subject: Subject, at: Index) -> None:
    """Raise NotLinear unless the mean of the user's input and some noise gives the mean of their outputs."""
    problem, output = subject.own
    other = subject.levels[np.random.default_rng(0).integers(_BASE, _RAISED, problem.data.shape, np.uint8)]
    second, got = _values(subject, at, [other, subject.held((problem.data.astype(float) + other) / 2)])
    mean = (float(output[at]) + second) / 2
    is_rounded = problem.arithmetic.whole  # then an overshoot saturates, and a mask has no halves
    if is_rounded or np.isinf(got - mean):  # an output that overflows is no evidence
        return
    if abs(got - mean) > NEAR * np.ptp(subject.levels) + _largest_rounding(subject, second):
        said = f"halfway between this input and noise, {list(at)} is {got:.4g}, and not {mean:.4g}"
        raise NotLinear(f"it is not linear: {said}")


def _largest_rounding(subject: Subject, outputs: Any) -> float:
    """Large weights that cancel leave large roundings, and a sum may be made in another order each time."""
    arithmetic, values = subject.own.problem.arithmetic, (subject.own.output, outputs, subject.levels)
    size = max(np.abs(finite_or_zero(np.asarray(each, float))).max() for each in values)
    return 2 * arithmetic.whole + _ROUNDINGS * max(U32, arithmetic.storage / 4) * size


def is_linear(subject: Subject) -> bool:
    """As far as a few runs show. They are made once."""
    if subject.is_linear is None:
        subject.is_linear = False
        with contextlib.suppress(NotLinear):
            if subject.ask:
                check_linear(subject)
            subject.is_linear = True
    return subject.is_linear


def measure_taps(subject: Subject, at: Index, likely: Sequence[Index]) -> tuple[ElementWeights, float, float]:
    """Each input element's weight in one output, the constant that it adds, and how far a weight may be off.

    The `likely` elements are always measured.
    """
    check_linear(subject, at)
    levels, shape = subject.levels, subject.own.problem.data.shape
    random = np.random.default_rng(0)
    base, height = levels[_BASE], float(levels[_RAISED]) - float(levels[_BASE])
    (rest,) = _values(subject, at, [np.full([1] * len(shape), base)])
    noise = 4 * U32 * (abs(rest) + height)

    def responses(parts: Iterable[tuple], values: np.ndarray) -> np.ndarray:
        return _values(subject, at, (_raised(base, values, part) for part in parts)) - rest

    # 1. Along each axis, halve the stretches that move the output. Random heights keep weights from cancelling.
    heights, support = levels[random.integers(LEVELS // 2, _RAISED + 1, shape, np.uint8)], []
    for axis, n in enumerate(shape):
        found = {index[axis] for index in likely}
        cuts = sorted({0, n, *(pixel + side for pixel in found for side in (0, 1))})
        stretches = list(itertools.pairwise(cuts))
        while stretches:
            moved = np.abs(responses(((slice(None),) * axis + (slice(*s),) for s in stretches), heights)) > noise
            stretches = list(itertools.compress(stretches, moved))
            found |= {start for start, stop in stretches if stop - start == 1}
            stretches = [half for a, b in stretches if b - a > 1 for half in ((a, (a + b) // 2), ((a + b) // 2, b))]
        support.append(sorted(found))
    box, top = list(itertools.product(*support)), np.broadcast_to(levels[_RAISED], shape)
    inputs = [levels[random.integers(_BASE, _RAISED, shape, np.uint8)] for _ in range(_CHECKS)]
    outputs = _values(subject, at, inputs) - rest

    def misses(weights: np.ndarray) -> float:
        predicted = [np.sum((x[np.ix_(*support)].astype(float) - base).ravel() * weights) for x in inputs]
        return np.abs(outputs - predicted).max() / height

    # 2. A wide filter is first tried as the product of its axes. Else each element is raised alone.
    weights, rounding = np.zeros(len(box)), 4 * subject.own.problem.arithmetic.whole / height
    if len(box) > _FEW:
        slabs = [
            responses(((slice(None),) * k + (i,) for i in pixels), top) / height for k, pixels in enumerate(support)
        ]
        weights = reduce(np.multiply.outer, [slab / (slab.sum() or 1) for slab in slabs]).ravel() * slabs[0].sum()
    if len(box) <= _FEW or (len(box) <= _MOST and not misses(weights) <= _ROUNDINGS * noise / height + rounding):
        weights = responses(box, top) / height
    limits = np.iinfo(subject.own.output.dtype) if subject.own.output.dtype.kind in "iu" else None
    if limits and np.isin(np.rint(rest + weights[weights != 0] * height), (limits.min, limits.max)).any():
        raise Refused(f"{list(at)} saturates when one pixel is raised, which hides that pixel's weight.")
    # 3. They must predict inputs that they were not measured on.
    if not misses(weights) <= 2 * NEAR * max(1, np.abs(weights).sum()) + rounding:
        check_additive(subject, at)
        raise Refused(f"The weights that {list(at)} gives to single pixels do not predict it on noise.")
    taps = {index: float(weight) for index, weight in zip(box, weights, strict=True) if abs(weight) * height > noise}
    # The errors of the weights add up at random, and noise raises each element by half of the height.
    return taps, rest - base * weights.sum(), 2 * misses(weights) / math.sqrt(len(weights) or 1)


def _raised(base: float, values: np.ndarray, part: tuple) -> np.ndarray:
    x = np.full(values.shape, base, values.dtype)
    x[part] = values[part]
    return x


def _values(subject: Subject, at: Index, inputs: Iterable[np.ndarray]) -> np.ndarray:
    return np.array([output[at] for output in subject.outputs(inputs)], np.float64)
