"""Right code can round more often than torch does. Each wider bound here has to be earned, and says what it is for."""

import itertools
from collections.abc import Iterator

import numpy as np

from .._causes import rounding
from .._causes.measure_function import Probe
from .._causes.nudges import errors_beyond_torch
from .._causes.subject import Subject
from .._referee.arrays import finite_or_zero, sample, to_bits
from .._referee.bound import ROW_WIDE, U32, Arithmetic
from .._referee.problem import Check, Problem
from .wording import number

_ROUNDINGS = 8  # of a value on its way to another scale and back: subtract, divide, two passes of two, multiply, add
_MOST_DIGITS = 15
_HALF_BITS = 11  # in float16's significand, which also holds bfloat16's
ROW_WIDE_WORDS = "It needs a bound for coordinates that are rounded at the size of the whole row, as by grid_sample."


def least_wider_bound(subject: Subject, check: Check) -> tuple[Arithmetic, str] | None:
    """The least of the wider bounds that every trial keeps to, and a sentence on what it is for."""
    problem, output = subject.own
    first = np.unravel_index(check.outside.argmax(), output.shape)
    row_wide = ROW_WIDE * problem.arithmetic.compute * sum(axis.n_in for axis in problem.axes)  # in pixels
    steepest = problem.extremes.peak * (max(1, problem.data.size / output.size) if problem.transpose else 1)
    beyond_any = _ROUNDINGS * (problem.bound[first] + _most_at_full_scale(problem) + row_wide * steepest)
    if not abs(problem.error(output, first)) <= beyond_any:  # NaN is beyond any too
        return None
    for arithmetic, words in wider_bounds(subject):
        if all(problem.in_arithmetic(arithmetic).passes(output) for problem, output in subject.trials[::-1]):
            return arithmetic, words
    return None


def wider_bounds(subject: Subject) -> Iterator[tuple[Arithmetic, str]]:
    """Those that it has earned, the least first. An integer type gets none, as one more rounding is a whole level."""
    problem = subject.own.problem
    usual = problem.arithmetic
    if usual.whole:
        return
    # Code that first divides by the image's peak underflows that much sooner.
    more = usual._replace(any_step=True, tiny=usual.tiny * max(1, problem.extremes.peak))
    if not rounding.looks_biased(*subject.own):
        yield more, f"It needs a bound for more roundings to {more.name} than torch has, as of weights or passes."
    if _has_looser_coordinates(subject.forward or subject):
        more = more._replace(row_wide=True)
        yield more, ROW_WIDE_WORDS
    if slack := _rounding_of_mean(subject) if problem.transpose else _floor(subject):
        words = "It errs by a few roundings even in values near zero, as code does that normalises and goes back."
        yield more._replace(slack=more.slack + slack), f"{words} Its bound allows {number(slack)} more."


def _has_looser_coordinates(forward: Subject) -> bool:
    """Whether its coordinates are rounded more than torch's. Its gradient then goes by the same ones.

    No coordinate changes what a flat input gives, so that is held to the usual bound.
    """
    problem = forward.own.problem
    if problem.transpose or not (forward.ask and problem.axes[0].filter.widens):
        return False
    probes = [(Probe(forward, k), axis) for k, axis in enumerate(problem.recipe.axes, 2)]
    flat = forward.trial([np.full(problem.data.shape, forward.levels[-1])])
    if not flat.problem.passes(flat.output) or any(probe.output_axis != probe.axis for probe, _ in probes):
        return False
    return any(errors_beyond_torch(probe.lines(axis), axis).any() for probe, axis in probes)


def _rounding_of_mean(backward: Subject) -> float:
    """The backward of "subtract the mean, and add it back" gives each pixel two shares of one sum, which cancel.

    What is left is the rounding of that sum over a plane, and of its terms, divided by the number of pixels.
    """
    arithmetic, pixels = backward.own.problem.arithmetic, backward.own.output[0, 0].size
    planes = np.concatenate([trial.problem.data for trial in backward.trials], dtype=float)
    planes = planes.reshape(-1, planes[0, 0].size)
    size = np.max(np.abs(planes.sum(axis=1)) + np.linalg.norm(planes, axis=1))
    return float(_ROUNDINGS * arithmetic.coarsest * size / pixels)


def _floor(subject: Subject) -> float:
    """The error that is left in nearly black values, if it is that of a few roundings at the image's full scale."""
    own = subject.own.problem
    unit, peak = own.arithmetic.coarsest, own.extremes.peak
    if not subject.ask:  # one output cannot show it, so only what is too small to be any fault is allowed
        return _ROUNDINGS / 2 * unit * peak if unit <= U32 and peak <= 255 else 0.0
    # Noise of one sign, clear of any clamp. It is made so dim that a rounding at full scale outweighs its own.
    top = float(max(subject.levels, key=abs))
    noise, dim = top * np.random.default_rng(0).uniform(1 / 4, 3 / 4, own.data.shape), unit**0.75
    longest = 2 + int(np.argmax(noise.shape[2:]))
    first_half = np.indices(noise.shape, sparse=True)[longest] < noise.shape[longest] / 2
    # The scale that it goes to may be a constant, or the image's own mean.
    for is_bright in (False, first_half):
        problem, output = subject.trial([subject.held(noise * np.where(is_bright, 1, dim))])
        is_dark = np.abs(problem.expected) <= 2 * dim * np.abs(noise).max()
        error = problem.error(output)[is_dark]
        largest = np.abs(error).max(initial=0)
        # A wrong pixel errs there too, but not in most values.
        is_widespread = problem.check(output).outside[is_dark].sum() > error.size / 2
        if not is_widespread or largest > _most_at_full_scale(own):
            continue
        # A wrong filter's errors come from the bright half. They stay when the rest is darker, and roundings do not.
        problem, output = subject.trial([subject.held(noise * np.where(is_bright, 1, dim / 2))])
        if np.median(np.abs(problem.error(output)[is_dark] - error)) <= largest / _ROUNDINGS / 2:
            continue
        # In bright values, roundings mostly cancel in the mean. A gain does not.
        problem, output = subject.trial([subject.held(noise)])
        if abs(problem.error(output).mean()) <= largest + unit * abs(top):
            return _ROUNDINGS / 2 * largest  # the user's image may be brighter than this one
    return 0.0


def _most_at_full_scale(problem: Problem) -> float:
    """The error of a few roundings at 1, at 255, or at the peak of an image that has more."""
    peak = problem.extremes.peak
    return _ROUNDINGS * problem.arithmetic.coarsest * (max(peak, 255) if peak > 1 else 1)


def printing_error(output: np.ndarray) -> tuple[float, str]:
    """If every value has only a few decimals, or a few digits: half of the last one, and how it was printed."""
    values = finite_or_zero(sample(output)[0].astype(float))
    if not (values % 1).any() or (to_bits(values, _HALF_BITS) == values).all():  # a half type has few digits too
        return 0.0, ""
    is_float32 = (values == values.astype(np.float32)).all()  # they may have been read back so
    held = np.abs(values) * (2 * U32 if is_float32 else 1e-15)
    before_point = np.floor(np.log10(np.where(values, np.abs(values), 1))) + 1
    for digits, noun in itertools.product(range(1, _MOST_DIGITS), ("decimals", "digits")):
        last = 10.0 ** (-digits if noun == "decimals" else before_point - digits)
        could_show = np.median(held / last) < 1 / 5  # else any value is that near a round one
        if could_show and (np.abs(values - np.rint(values / last) * last) <= held).all():
            return float(np.max(last)) / 2, f"{digits} {noun}"
    return 0.0, ""


def as_printed(problem: Problem, output: np.ndarray) -> tuple[Arithmetic, str]:
    """The arithmetic for a recorded output, and a sentence if that is not the usual one."""
    slack, digits = printing_error(output)
    words = f"Its values have only {digits}, so its bound allows half of the last one as well." if slack else ""
    return problem.arithmetic._replace(slack=slack), words
