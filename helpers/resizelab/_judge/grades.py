"""Grade one side against the reference."""

import contextlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._causes import rounding
from .._causes.confirm import confirm
from .._causes.driver import Answer, explain
from .._causes.fit import Fit
from .._causes.subject import Refused, Subject, noise_like
from .._referee.arrays import Index, chunks, rms, sample
from .._referee.problem import Check, Problem, Trial
from .._referee.recipe import Gain, Recipe
from . import causes, sizes, symptoms
from .measured import rows_words

TORCH_CONVENTIONS = {"tie", "clamp", "non-finite"}  # what torch's definition leaves open
RIGHT = ("rounding", "inconclusive")
_TOO_COARSE = 0.1  # a bound of this share of the values' size decides nothing
_CLEARLY_FINE = 1e-3  # a bound under this share of the input's peak needs no closer look
_LOUDEST = 2**15 - 1  # of noise in a wide integer type, whose sums float32 must still hold


class Grade(NamedTuple):
    kind: str  # rounding, inconclusive, convention, defect or unexplained
    causes: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # for each cause, what the side does
    others: tuple[str, ...] = ()  # what else fits as well
    outside: int = 0  # elements beyond the bound
    row_wide: bool = False  # whether it earned the bound for normalised coordinates
    breach: Index | None = None  # the worst of those elements
    within: float | None = None  # how closely its causes, or its measured weights, reproduce it
    asked_again: bool = False  # whether they also predicted a second input
    where: str = ""  # if names do not cover it all: where it is wrong,
    how: str = ""  # what the wrong values are like,
    symptom: str = ""  # and whether they are "non-finite", "zeros" or other "values"
    unsteady: bool = False  # this is the grade of a later call on the same input, as the first was right
    measured: tuple[str, ...] = ()  # sentences on what else further runs showed
    fit: Fit | None = None  # the recipe itself, if names cover it all. It is not saved.


@np.errstate(all="ignore")
def first_look(problem: Problem, output: np.ndarray) -> Grade | Check:
    """The grade, if it needs no further run. Else the check that calls for one."""
    if output.shape != problem.expected.shape:
        return Check(np.zeros(0, bool), 0, 0)
    check = problem.check(output)
    if check.beyond or rounding.looks_biased(Trial(problem, output)):
        return check
    graded = _within_bound(problem, check)
    return check if graded.kind == "inconclusive" else graded


def investigate(subject: Subject, check: Check, claims_torch: bool) -> Grade:
    """The grade of an output that `first_look` could not grade."""
    problem, output = subject.own
    if output.shape != problem.expected.shape:
        return _of_other_shape(subject, claims_torch)
    if check.beyond:
        return _graded(subject, check, explain(subject), claims_torch)
    graded = _within_bound(problem, check)
    with contextlib.suppress(Refused):
        # Noise comes first: on a dim input, an output of zeros would pass for truncation.
        if graded.kind == "inconclusive" and subject.ask and (loud := _on_loud_noise(subject, claims_torch)):
            return loud
        return _biased(subject, check, claims_torch) or graded
    return graded


def _biased(subject: Subject, check: Check, claims_torch: bool) -> Grade | None:
    """For an output within its bound: the definition with a bias, or with an offset in its levels, if that fits."""
    problem = subject.own.problem
    if not rounding.looks_biased(subject.own):
        return None
    fit = confirm(subject, subject.ask and subject.on_noise(1), problem.recipe)
    if not (fit and (fit.bias or (fit.recipe.gain and problem.arithmetic.whole))):
        return None
    return _graded(subject, check, Answer(fit, fit.recipe, is_confirmed=bool(subject.ask)), claims_torch)


def _on_loud_noise(subject: Subject, claims_torch: bool) -> Grade | None:
    """A gross fault can hide in a dim input. Noise that fills an integer type, or runs from 0 to 1, shows it."""
    data = subject.own.problem.data
    top = min(np.iinfo(data.dtype).max, _LOUDEST) if data.dtype.kind in "iu" and subject.dtype != "bool" else 1
    noise = noise_like(np.array([0, top], data.dtype), 0, data.shape, subject.dtype)
    loud = replace(subject, own=subject.trial([noise]))
    check = loud.own.problem.check(loud.own.output)
    graded = check.beyond and _graded(loud, check, explain(loud), claims_torch)
    if not graded or graded.kind not in ("defect", "unexplained"):
        return None
    shown = f"This input hides that within rounding. On noise from 0 to {top}, {check.beyond:,} values are beyond it."
    return graded._replace(outside=0, breach=None, within=None, measured=(shown, *graded.measured), fit=None)


def _of_other_shape(subject: Subject, claims_torch: bool) -> Grade:
    """A library's size is a convention if a way of rounding gives it, and its values at that size have names."""
    problem, output = subject.own
    words = sizes.shape_words(output.shape, problem.expected.shape)
    reason = sizes.size_reason(output.shape, problem.expected.shape, problem.recipe.axes)
    graded = Grade("defect" if claims_torch else "unexplained", ("shape",), (words,), measured=(reason,) * bool(reason))
    if claims_torch or not reason or sizes.NO_RULE in reason:
        return graded
    axes = tuple(axis._replace(n_out=m) for axis, m in zip(problem.recipe.axes, output.shape[2:], strict=True))
    resized = Subject(Trial(problem.under(Recipe(axes)), output), subject.ask, dtype=subject.dtype)
    look = first_look(*resized.own)
    values = look if isinstance(look, Grade) else investigate(resized, look, claims_torch)
    if values.kind == "unexplained":
        return graded._replace(measured=(reason, "Its values at that size have no known cause."))
    return graded._replace(kind="convention", measured=(reason, *(f"It also {said}." for said in values.words)))


def _graded(subject: Subject, check: Check, answer: Answer, claims_torch: bool) -> Grade:
    answer = answer._replace(fit=answer.fit and _as_on_own_input(subject.own, answer.fit))
    (problem, output), fit = subject.own, answer.fit
    breach = problem.worst(output, check.outside) if check.beyond else None
    graded = Grade("defect" if claims_torch else "unexplained", outside=check.beyond, breach=breach)
    is_named = fit and not answer.named
    if breach and not is_named:
        symptom, how = symptoms.how_words(output, check.outside)
        graded = graded._replace(where=symptoms.where_words(check.outside), how=how, symptom=symptom)
    if not fit:
        return graded
    suspect, named = fit.on(subject.own), fit
    if answer.named and breach:
        named, gain = _named_part(answer)
        graded = graded._replace(measured=tuple(rows_words(answer, subject, breach, gain)))
    said = causes.words_for(named, problem)
    if is_named and not said:
        return _within_bound(problem, check)._replace(row_wide=fit.normalised)
    if not problem.extremes.all_finite and suspect.check(output).non_finite:
        said["non-finite"] = causes.NON_FINITE
    if is_named and (said.keys() <= TORCH_CONVENTIONS or (not claims_torch and "batch" not in said)):
        graded = graded._replace(kind="convention")
    else:  # how a wrong grid breaks its ties is beside the point
        said.pop("tie", None)
    errors = (np.abs(suspect.error(output, where)) for where in chunks(output.shape))
    return graded._replace(
        causes=tuple(said),
        words=tuple(said.values()),
        others=_other_explanations(answer, problem),
        within=max(float(error.max(initial=0, where=np.isfinite(error))) for error in errors),
        asked_again=answer.is_confirmed,
        fit=fit if is_named else None,
    )


def _named_part(answer: Answer) -> tuple[Fit, float]:
    """The fit on its nearest named axes. If most rows have no name, a gain is only their sum, and is given apart."""
    assert answer.fit
    recipe = answer.fit.recipe._replace(axes=tuple(axis for axis, _ in answer.named))
    factors, offsets = recipe.gain or Gain()
    if all(2 * len(odd) <= axis.n_out for axis, odd in answer.named) or len(factors) > 1:
        return answer.fit._replace(recipe=recipe), 1
    return answer.fit._replace(recipe=recipe._replace(gain=Gain(offsets=offsets) if any(offsets) else None)), factors[0]


def _other_explanations(answer: Answer, problem: Problem) -> tuple[str, ...]:
    """Those with other causes, and no more of them, that the measurements cannot tell from the fit."""
    assert answer.fit
    own = set(Fit(Recipe(answer.fit.recipe.axes), problem.arithmetic).causes(problem)) - {"tie"}
    found: dict[frozenset[str], str] = {}
    for recipe in answer.others if own and not answer.fit.recipe.transposed else ():
        said = causes.words_for(Fit(recipe.on_axes(nudges=None), problem.arithmetic), problem)
        if said and len(said) <= len(own) and said.keys() != own:
            found.setdefault(frozenset(said), " and ".join(said.values()))
    return tuple(found.values())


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


def _as_on_own_input(own: Trial, fit: Fit) -> Fit:
    """Without an effect or a tie that only the noise shows."""
    simpler = [fit.recipe.without(effect.cause) for effect in fit.recipe.effects]
    for recipe in [*simpler, fit.recipe.on_axes(nudges=None)] if fit.breaks_ties else simpler:
        if (option := fit._replace(recipe=recipe)).gives(own):
            return _as_on_own_input(own, option)
    return fit
