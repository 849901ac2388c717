"""What only a backward can get wrong, and what only a backward needs excusing for."""

import numpy as np

from .._causes.search import find_name
from .._causes.subject import Subject
from .._referee import reference
from .._referee.arrays import gap
from .grade import RIGHT, TOO_COARSE, Grade, fault
from .wording import counted, line_nouns


def against_forward(graded: Grade, backward: Subject, forward: Subject, claims_torch: bool) -> Grade:
    """A backward must be its own forward's transpose, however that breaks ties, and wherever it clamps."""
    recipe = backward.own.problem.recipe
    if graded.kind in (*RIGHT, "convention") and recipe.axes[0].filter.jumps and set(graded.causes) <= {"tie"}:
        words = _other_ties(backward, forward)
        return Grade(fault(claims_torch), ("tie",), (words,)) if words else graded
    if graded.breach and not graded.fit and recipe.overshoots:
        return _through_a_clamp(graded, backward, forward) or graded
    return graded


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


def _through_a_clamp(graded: Grade, backward: Subject, forward: Subject) -> Grade | None:
    """If the gradient is right once the outputs at a clamp's limits are given none."""
    (low, high, _), output = forward.own.problem.extremes, forward.own.output
    at_limit = np.zeros(output.shape, bool)
    for end, is_reached in ((output.min(), output.min() <= low), (output.max(), output.max() >= high)):
        if is_reached and np.count_nonzero(output == end) > 1:
            at_limit |= output == end
    if not at_limit.any() or at_limit.all() or output.shape != backward.own.problem.data.shape:
        return None
    problem, gradient = backward.trial([backward.own.problem.data * ~at_limit])
    if not problem.passes(gradient):
        return None
    # It may pass on less than the whole gradient there, but never more.
    problem, gradient = backward.trial([at_limit.astype(problem.data.dtype)])
    most = reference.apply([abs(matrix) for matrix in problem.matrices()], problem.data)
    if (np.abs(gradient) > most + problem.bound).any():
        return None
    words = f"differs only for the {counted(int(at_limit.sum()), 'output')} at its limits, as that of a clamp does"
    return Grade("convention", ("clamp",), (words,), outside=graded.outside, breach=graded.breach)


def narrow_sums(backward: Subject, claims_torch: bool) -> Grade | None:
    """For a half type: the grade, if it adds up in that type and loses more than a wider accumulator would.

    Terms of one sign lose most. A wrong weight errs as much in two halves as in their sum, and a narrow sum does not.
    """
    own = backward.own.problem
    random = np.random.default_rng(0)
    terms = backward.held(random.uniform(0.5, 1, own.data.shape))
    problem, total = backward.trial([terms])
    tight = problem.in_arithmetic(own.arithmetic._replace(wide_sums=True))
    beyond = tight.check(total).outside
    if not beyond.any():
        return None
    is_first = random.random(terms.shape) < 1 / 2
    first, second = backward.outputs([terms * is_first, terms * ~is_first])
    error, apart = np.abs(tight.error(total)), np.abs(total.astype(np.float64) - first - second)
    if np.mean((apart > np.minimum(tight.bound, error / 4))[beyond]) <= 1 / 2:
        return None
    at = gap(total, tight.expected).worst
    words = f"adds up its sums in {own.arithmetic.name}"
    shown = f"For a gradient between 0.5 and 1, {list(at)} gets {total[at]:.5g}, expected {tight.expected[at]:.5g}."
    if error[at] > TOO_COARSE * abs(tight.expected[at]):
        return Grade(fault(claims_torch), ("precision",), (words,), measured=(shown,))
    return Grade("inconclusive", ("precision",), measured=(f"It {words}.", shown))
