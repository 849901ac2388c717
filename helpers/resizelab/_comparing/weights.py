"""What a runner really computes, measured on it as a black box: an axis's weights, or one output's taps."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from .._case.limits import check_size
from .._causes.measure_function import Probe
from .._causes.regression import NEAR
from .._causes.subject import Refused, Subject
from .._causes.taps import NotLinear, check_linear, defined_taps, measure_taps
from .._causes.unnamed import odd_rows
from .._judge.comparison import Comparison
from .._referee import reference
from .._referee.arrays import checked_index

if TYPE_CHECKING:
    import pandas as pd

_DIGITS = 11  # that least squares gives in float64
_SPARE_LINES = 100  # beyond those that the taps need, for more digits in a coarse type
_DOUBT_IN_LEVELS = 0.002  # of a weight that was measured through integers, with so many lines


def _subject(comparison: Comparison, name: str) -> Subject:
    run = comparison[name]
    if run.output is None:
        raise ValueError(f"{name} cannot be measured. It is {run.status}: {run.message}")
    if not run.output.numel() or run.output.ndim != comparison.case.input.ndim:
        raise ValueError(f"{name} cannot be measured: its output is empty, or has other axes than its input.")
    return comparison.judge.subject(run, "output")


@np.errstate(all="ignore")
def measure(comparison: Comparison, name: str, axis: int) -> np.ndarray:
    ndim = comparison.case.input.ndim
    if not isinstance(axis, int) or not -ndim <= axis < ndim or axis % ndim < 2:
        raise ValueError(f"axis must be a spatial axis of the input: 2 to {ndim - 1}, or -1 to {2 - ndim}.")
    definition = comparison.judge.problem().axes[axis % ndim - 2]
    check_size("The matrix of weights", (definition.n_out, definition.n_in))
    if comparison.runnable(name) is None:
        return reference.matrix(definition).toarray()
    subject = _subject(comparison, name)
    try:
        check_linear(subject)
        found = Probe(subject, axis % ndim).weights(_SPARE_LINES)
    except (Refused, NotLinear) as reason:
        raise ValueError(f"The weights of {name} cannot be measured: {reason}") from None
    if not found or found.doubt > NEAR / 2 * np.abs(found.weight).sum(axis=1).max():
        raise ValueError(f"The weights of {name} cannot be measured: its output is no weighted sum of its input.")
    return reference.dense(found.pixel, found.weight, definition.n_in).round(_DIGITS)


def differing_rows(comparison: Comparison, weights: np.ndarray, axis: int) -> np.ndarray:
    """The rows of a matrix from `measure` that leave the definition by more than rounding and measuring explain."""
    problem = comparison.judge.problem()
    definition = problem.axes[axis % problem.data.ndim - 2]
    return odd_rows(csr_array(weights), _DOUBT_IN_LEVELS * 4 * problem.arithmetic.whole, definition, problem.arithmetic)


def _counting(subject: Subject, tell: Callable[..., None]) -> Subject:
    """The same, which calls `tell(calls=...)` after each call of its function."""
    calls = count(1)

    def ask(inputs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for output in subject.outputs(inputs):
            tell(calls=next(calls))
            yield output

    return replace(subject, ask=ask)


def taps(
    comparison: Comparison, name: str, at: Any = None, tell: Callable[..., None] = lambda calls: None
) -> "pd.DataFrame":
    import pandas as pd

    subject = None if comparison.runnable(name) is None else _counting(_subject(comparison, name), tell)
    problem = comparison.judge.problem()
    if subject and subject.own.output.shape != problem.expected.shape:
        raise ValueError(f"The output of {name} has the wrong shape, so the definition has no such element.")
    at = checked_index(comparison.finding(name).worst if at is None and subject else at, problem.expected.shape)
    defined = defined_taps(problem, at)
    try:
        measured = measure_taps(subject, at, list(defined))[0] if subject else defined
    except (Refused, NotLinear) as reason:
        raise ValueError(f"The taps of {name} cannot be measured: {reason}") from None
    rows = [(index, measured.get(index, 0.0), defined.get(index, 0.0)) for index in sorted(measured.keys() | defined)]
    return pd.DataFrame(rows, columns=["input", "measured", "defined"])
