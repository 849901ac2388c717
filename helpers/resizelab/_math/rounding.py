"""Evidence about how an output was rounded. A looser bound explains anything, so it has to earn its place."""

from collections.abc import Iterator

import numpy as np

from .arrays import difference, sample, saturate, to_bits
from .bound import U16, U32, UB16, Arithmetic
from .problem import Check, Problem
from .recipe import Recipe
from .reference import matrix, one_pass


def narrower(own: Arithmetic) -> Iterator[Arithmetic]:
    """The coarser ways of working that could explain an error, finest first."""
    if own.compute < U32:
        yield Arithmetic("float32", U32, 2.0**-126, U32, any_step=True)
    for name, unit, tiny in (("float16", U16, 2.0**-24), ("bfloat16", UB16, 2.0**-126)):
        if unit >= own.storage:
            yield Arithmetic(name, U32, tiny, unit, own.whole, any_step=True)
    yield Arithmetic("whole numbers", U32, own.tiny, own.storage, 1.0, any_step=not own.whole)


def is_narrower(problem: Problem, output: np.ndarray, arithmetic: Arithmetic, loose: Check, own: np.ndarray) -> bool:
    """Whether the errors, across the image, look like rounding in that arithmetic. `own` is the usual bound."""
    got, want, wide, tight = sample(output, loose.expected, loose.bound, own)
    finite = np.isfinite(got) & np.isfinite(want)
    got, want, wide, tight = (a[finite].astype(np.float64) for a in (got, want, wide, tight))
    error = got - saturate(want, output.dtype)
    beyond = np.abs(error) > tight
    distinct = len(np.unique(want[beyond]))
    if arithmetic.name == "whole numbers":
        return problem.peak >= 32 and distinct >= 4 and not (got % 1).any() and not problem.arithmetic.whole
    telling = wide > 4 * tight
    if arithmetic.name == "float32":  # errors of this size have no other likely source
        widespread = distinct >= max(1, 0.02 * len(np.unique(to_bits(want[telling], 40))))
        return bool(widespread and (np.abs(error[beyond]) > 1e-3 * U32 * np.abs(want[beyond])).any())
    if distinct < 4 or beyond[telling].sum() < 0.2 * telling.sum():
        return False
    if np.median(np.abs(error[beyond]) / wide[beyond]) < 0.005:  # too small for that type
        return False
    if (to_bits(got, round(-np.log2(arithmetic.storage))) == got).all() and arithmetic.name != problem.arithmetic.name:
        return not problem.arithmetic.whole
    # Rounding errs both ways, unlike an offset or a gain, and grows with the values, unlike added noise.
    signs = np.sign(error[beyond])
    if distinct < 12 or max(abs(signs.mean()), abs((signs * np.sign(want[beyond])).mean())) > 0.5:
        return False
    if np.abs(error).mean() > 2 * arithmetic.storage * np.abs(want).mean():  # the bound is a worst case; this is not
        return False
    order, quarter = np.argsort(wide), len(wide) // 4
    low, high = order[:quarter], order[-quarter:]
    growth = wide[high].mean() / max(wide[low].mean(), 1e-300)
    return bool(np.abs(error[high]).mean() >= min(growth, 16) ** 0.5 * 0.9 * np.abs(error[low]).mean())


def truncation(problem: Problem, output: np.ndarray, recipe: Recipe, expected: np.ndarray) -> float | None:
    """The mean signed error, if the output is cut off where it should be rounded.

    The mean alone cannot tell: honest kernels have a bias too, as halves round up in both passes. So look at the
    elements that every honest order of rounding takes up, and see whether they went down.
    """
    arithmetic = problem.arithmetic
    if not (arithmetic.whole or arithmetic.storage) or recipe.axes[0].filter.copies or problem.transpose:
        return None
    got, want = sample(output, expected)
    want = saturate(want, output.dtype)
    error = np.nan_to_num(difference(got, want))
    if arithmetic.storage:  # toward zero, in units of the last place
        want = np.nan_to_num(want, posinf=0, neginf=0)
        unit = np.ldexp(2 * arithmetic.storage, np.frexp(want)[1] - 1)
        steps, witness = error * np.sign(want) / unit, np.abs(want) / unit % 1 > 0.7
        cut = np.mean((steps > -1.02) & (steps < 0.02)) > 0.99 and len(np.unique(want[witness & (steps < -0.5)])) >= 24
        return float(error.mean()) if cut else None
    sign = np.where(want < 0, -1, 1) if np.mean(error[want < 0] > 0 if (want < 0).any() else 0) > 0.5 else 1
    witness, down = np.abs(want * sign % 1 - 0.845) < 0.125, error * sign < -0.5
    if (got % 1).any() or not witness.any() or down[witness].mean() < 0.6:
        return None
    for honest in _two_pass_roundings(problem, recipe):
        witness &= (sample(honest)[0] - want) * sign > 0
    cut = len(np.unique(want[witness & down].round(6))) >= 3 and down[witness].mean() >= 0.75
    return float(error.mean()) if cut else None


def _two_pass_roundings(problem: Problem, recipe: Recipe) -> Iterator[np.ndarray]:
    order = list(enumerate(recipe.axes, start=2))
    for passes in (order, order[::-1]):
        values = problem.source(recipe)
        for k, axis in passes:
            values = np.moveaxis(one_pass(matrix(axis), np.moveaxis(values, k, 0)), -1, k)
            values = np.floor((values.clip(*recipe.clamp) if recipe.clamp else values) + 0.5)
        yield values
