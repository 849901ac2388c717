"""What only a backward can get wrong, and what only a backward needs excusing for."""

import math

import numpy as np

from .._causes.search import find_name
from .._causes.subject import Subject
from .._referee import reference
from .._referee.arrays import gap
from .._referee.problem import Check, Problem
from .explanation import Fact
from .grade import RIGHT, TOO_COARSE, Grade, fault
from .wording import line_nouns

_FEWEST_SUMS = 32  # that are measured. Atomic adds come in any order, so one sum can be right by chance.
_PARTS = 8  # into which the terms are split: each sum is then short, and loses little


def with_other_ties(graded: Grade, backward: Subject, forward: Subject) -> Grade:
    """A backward must be its own forward's transpose, however that breaks its ties."""
    may_differ = graded.kind in (*RIGHT, "convention") and set(graded.causes) <= {"tie"}
    words = _other_ties(backward, forward) if may_differ and backward.own.problem.axes[0].filter.jumps else ""
    return Grade(fault(backward.claims_torch), ("tie",), words) if words else graded


def _other_ties(backward: Subject, forward: Subject) -> str:
    """Words for an output whose gradient goes astray. Both sides are read on noise, and that output is followed."""
    fit = find_name(forward).fit
    if not fit or set(fit.causes(forward.own.problem)) - {"tie"}:
        return ""  # the forward has a fault of its own
    other = find_name(backward).fit
    shape, nouns = backward.own.problem.data.shape, line_nouns(len(fit.recipe.axes))
    for k, (ours, theirs) in enumerate(zip(fit.recipe.axes, other.recipe.axes, strict=True) if other else ()):
        change = reference.matrix(ours) - reference.matrix(theirs)
        for row in np.flatnonzero(abs(change).sum(axis=1) > 1 / ours.n_in)[:1]:
            alone = np.zeros(shape, backward.levels.dtype)
            alone.swapaxes(0, 2 + k)[row] = 1
            (gradient,) = backward.outputs([alone])
            read, written = change[[row]].argmax(), change[[row]].argmin()
            if gradient.take(written, 2 + k).any() and not gradient.take(read, 2 + k).any():
                return (
                    "is not the transpose of its own forward, as the two break ties in other ways: output "
                    f"{nouns[k]} {row} reads input {nouns[k]} {read}, but its gradient goes to {nouns[k]} {written}"
                )
    return ""


def through_a_clamp(check: Check, backward: Subject, forward: Subject) -> Grade | None:
    """The grade, if the gradient differs only for outputs that lie at the limits of a clamp."""
    (low, high, _), output = forward.own.problem.extremes, forward.own.output
    is_moved = forward.own.problem.check(output).outside
    ends = [output == end for end in (min(output.min(), low), max(output.max(), high))]
    ends = [at_end for at_end in ends if at_end.sum() > 1 or is_moved[at_end].any()]
    if not ends:
        return None
    own, at_limit = backward.own.problem, np.logical_or.reduce(ends)
    if own.recipe.overshoots and (is_moved.any() or not at_limit.all()):
        # Rounding decides whether a value on the limit passes its gradient on. None passes on more than it got.
        others, only = (backward.trial([own.data * mask]) for mask in (~at_limit, at_limit))
        most = reference.apply([abs(matrix) for matrix in own.matrices()], np.abs(only.problem.data))
        passed_on = np.abs(only.output, dtype=float).sum()
        is_clamp = others.problem.passes(others.output) and passed_on <= np.sum(most + only.problem.bound)
    else:
        blocked = (Problem(own.data * ~mask, own.axes, own.arithmetic, True) for mask in (*ends, at_limit))
        is_clamp = not at_limit.all() and any(problem.passes(backward.own.output) for problem in blocked)
    words = "differs only for outputs that lie at the limits of its range, as that of a clamp does"
    return Grade("convention", ("clamp",), words, outside=check.beyond) if is_clamp else None


def narrow_sums(backward: Subject) -> Grade | None:
    """For a half type: the grade, if it adds up in that type and loses more than a wider accumulator would.

    Terms of one sign lose most. A wrong weight errs as much in several parts as in their sum, and a narrow sum less.
    """
    own = backward.own.problem
    random = np.random.default_rng(0)
    count = math.ceil(_FEWEST_SUMS / backward.own.output.size)
    draws = backward.held(random.uniform(0.5, 1, (count, *own.data.shape)))
    problem, total = backward.trial(list(draws))
    tight = problem.in_arithmetic(own.arithmetic._replace(wide_sums=True))
    beyond = tight.check(total).outside
    if not beyond.any():
        return None
    part = random.integers(_PARTS, size=own.data.shape)
    in_parts = sum(backward.trial(list(draws * (part == k))).output.astype(float) for k in range(_PARTS))
    error, apart = np.abs(tight.error(total)), np.abs(total - in_parts)
    if np.mean((apart > np.minimum(tight.bound, error / 4))[beyond]) <= 1 / 2:
        return None
    # A backward that clips its gradient loses less in parts too. But it is not proportional, as a sum is.
    whole, halved = (backward.trial(list(draws / k)).output.astype(float) for k in (1, 2))
    if np.mean((2 * halved - whole)[beyond]) > np.mean(np.minimum(error, np.abs(total))[beyond]) / 2:
        return None
    at = gap(total, tight.expected).worst
    words = f"adds up its sums in {own.arithmetic.name}"
    values = f"{[at[0] % len(own.data), *at[1:]]} gets {total[at]:.5g}, expected {tight.expected[at]:.5g}"
    shown = Fact("Measured", f"For a gradient between 0.5 and 1, {values}.")
    if error[at] > TOO_COARSE * abs(tight.expected[at]):
        return Grade(fault(backward.claims_torch), ("precision",), words, (shown,))
    return Grade("inconclusive", ("precision",), facts=(Fact("Sums", f"It {words}."), shown))
