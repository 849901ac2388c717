"""Grade one side against the reference."""

from typing import NamedTuple

import numpy as np

from .._math import rounding
from .._math.arrays import chunks, rms, sample
from .._math.experiments import Experiments
from .._math.fit import Fit
from .._math.problem import Check, Problem, Trial
from .._math.search import Search
from . import causes, symptoms

TORCH_CONVENTIONS = {"tie", "clamp", "non-finite"}  # what torch's definition leaves open
_TOO_COARSE = 0.1  # a bound of this share of the values' size decides nothing
_CLEARLY_FINE = 1e-3  # a bound under this share of the input's peak needs no closer look


class Grade(NamedTuple):
    kind: str  # rounding, inconclusive, convention, defect or unexplained
    causes: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # for each cause, what the side does
    others: tuple[str, ...] = ()  # what else fits as well
    outside: int = 0  # elements beyond the bound
    row_wide: bool = False  # whether it earned the bound for normalised coordinates
    breach: tuple[int, ...] | None = None  # the worst of those elements
    within: float | None = None  # how closely its causes reproduce it
    asked_again: bool = False  # whether they also predicted a second run
    where: str = ""  # with no cause: where it is wrong,
    how: str = ""  # what the wrong values are like,
    symptom: str = ""  # and whether they are "non-finite", "zeros" or other "values"
    unsteady: bool = False  # this is the grade of a later call on the same input, as the first was right
    fit: Fit | None = None  # the recipe itself, which is not saved


def first_look(problem: Problem, output: np.ndarray, claims_torch: bool) -> Grade | Check:
    """The grade, if it needs no experiment. Else the check that calls for one."""
    if output.shape != problem.expected.shape:
        words = causes.shape_words(output.shape, problem.expected.shape)
        return Grade("defect" if claims_torch else "convention", ("shape",), (words,))
    with np.errstate(all="ignore"):
        check = problem.check(output)
        if check.beyond or rounding.looks_biased(Trial(problem, output)):
            return check
        return _within_bound(problem, check)


def investigate(own: Trial, check: Check, claims_torch: bool, experiments: Experiments) -> Grade:
    problem, output = own
    with np.errstate(all="ignore"):
        search = Search(experiments, check)
        fits = [search.as_on_own_input(fit) for fit in (search.simplest() if check.beyond else search.bias())]
        ids = fits[0].causes(problem) if fits else ()
        if not check.beyond and not fits:  # its bias was only the input's doing
            return _within_bound(problem, check)
        breach = problem.worst(output, check.outside) if check.beyond else None
        if not fits:
            symptom, how = symptoms.how_words(problem, output, check.outside)
            where = symptoms.where_words(check.outside)
            kind = "defect" if claims_torch else "unexplained"
            return Grade(kind, outside=check.beyond, breach=breach, where=where, how=how, symptom=symptom)
        if not ids:
            return _within_bound(problem, check)._replace(row_wide=fits[0].normalised)
        graded = _explained(own, fits, claims_torch, asked_again=search.experiments.noise is not None)
        return graded._replace(outside=check.beyond, breach=breach)


def _explained(own: Trial, fits: list[Fit], claims_torch: bool, asked_again: bool) -> Grade:
    (problem, output), (fit, *others) = own, fits

    def words(fit: Fit) -> dict[str, str]:
        return {cause: causes.WORDS[cause](fit, problem.recipe.axes) for cause in fit.causes(problem)}

    said, suspect = words(fit), problem.under(fit.recipe, fit.allowed)
    if not problem.extremes.all_finite and suspect.check(output).non_finite:
        said["non-finite"] = causes.NON_FINITE
    is_defect = claims_torch and not said.keys() <= TORCH_CONVENTIONS
    if is_defect:  # how a wrong grid breaks its ties is beside the point
        said.pop("tie", None)
    errors = (np.abs(suspect.error(output, where)) for where in chunks(output.shape))
    return Grade(
        "defect" if is_defect else "convention",
        tuple(said),
        tuple(said.values()),
        tuple(" and ".join(words(other).values()) for other in others),
        within=max(float(error.max(initial=0, where=np.isfinite(error))) for error in errors),
        asked_again=asked_again,
        fit=fit,
    )


def _within_bound(problem: Problem, check: Check) -> Grade:
    if check.non_finite:
        return Grade("convention", ("non-finite",), (causes.NON_FINITE,))
    return Grade("inconclusive" if _is_too_coarse(problem) else "rounding")


def _is_too_coarse(problem: Problem) -> bool:
    coarse, peak = problem.arithmetic.storage or problem.arithmetic.whole, problem.extremes.peak
    if not coarse and float(problem.bound.max()) < _CLEARLY_FINE * peak:
        return False
    want, bound = sample(problem.expected, problem.bound)
    finite = np.isfinite(want)
    # In a fine type, a result that cancels to nothing is still known well beside its input.
    size = max(rms(want[finite]), 0 if coarse else _TOO_COARSE * peak)
    return rms(bound[finite]) > _TOO_COARSE * size
