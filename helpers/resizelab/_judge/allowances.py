"""Right code can round more often than torch does. Each wider bound here has to be earned, and says what it is for."""

import itertools
from collections.abc import Iterator

import numpy as np

from .._causes import rounding
from .._causes.subject import Subject
from .._referee.arrays import finite_or_zero, sample
from .._referee.bound import U32, Arithmetic
from .._referee.problem import Check, Problem
from .wording import number

_ROUNDINGS = 8  # of a value on its way to another scale and back: subtract, divide, two passes of two, multiply, add
_MOST_DIGITS = 15


def wider_bound(subject: Subject, check: Check) -> tuple[Arithmetic, str] | None:
    """The least of the wider bounds that every trial keeps to, and a sentence on what it is for."""
    problem, output = subject.own
    first = np.unravel_index(check.outside.argmax(), output.shape)
    is_far = not abs(problem.error(output, first)) <= _ROUNDINGS * problem.bound[first] + 2 * _most_at_full_scale(
        problem
    )
    if is_far or problem.arithmetic.whole or rounding.looks_biased(problem, output):
        return None
    for arithmetic, words in _options(subject):
        if all(problem.in_arithmetic(arithmetic).passes(output) for problem, output in subject.trials[::-1]):
            return arithmetic, words
    return None


def _options(subject: Subject) -> Iterator[tuple[Arithmetic, str]]:
    problem = subject.own.problem
    more = problem.arithmetic._replace(any_step=True)
    yield more, f"It needs a bound for more roundings to {more.name} than torch has, as of its weights or each pass."
    slack = _floor(subject)
    if slack and not problem.transpose:
        words = f"It errs by up to {number(slack)} even in dark values, as code does that normalises and goes back."
        yield more._replace(slack=more.slack + slack), f"{words} Its bound allows for that."


def _floor(subject: Subject) -> float:
    """The error that does not shrink with the input, if it is that of a few roundings at the image's full scale."""
    arithmetic, peak = subject.own.problem.arithmetic, subject.own.problem.extremes.peak
    unit = max(arithmetic.compute, arithmetic.storage)
    if not subject.ask:  # one output cannot show it, so only what is too small to be any fault is allowed
        return _ROUNDINGS / 2 * unit * peak if unit <= U32 and peak <= 255 else 0.0
    problem, output = subject.on_noise(1, unit**0.5)
    error = problem.error(output)
    largest = float(np.abs(error).max())
    # An offset or a wrong pixel errs there too, but not in most values and by a new amount in each.
    is_rounding = problem.check(output).beyond > output.size / 2 and error.std() > largest / _ROUNDINGS
    return 2 * largest if is_rounding and largest <= _most_at_full_scale(subject.own.problem) else 0.0


def _most_at_full_scale(problem: Problem) -> float:
    """The error of a few roundings at 1, at 255, or at the peak of an image that has more."""
    arithmetic, peak = problem.arithmetic, problem.extremes.peak
    return _ROUNDINGS * max(arithmetic.compute, arithmetic.storage) * (max(peak, 255) if peak > 1 else 1)


def printing_error(output: np.ndarray) -> tuple[float, str]:
    """If every value has only a few decimals, or a few digits: half of the last one, and how it was printed."""
    values = finite_or_zero(sample(output)[0].astype(np.float64))
    if not (values % 1).any():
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
