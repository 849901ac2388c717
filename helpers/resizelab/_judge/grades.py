"""Grade one side against the reference."""

import contextlib
import math
from dataclasses import replace

import numpy as np

from .._causes import rounding, telling
from .._causes.confirm import confirm, plain_fit, samples_of
from .._causes.driver import Diagnosis, diagnose
from .._causes.fit import Fit
from .._causes.nudges import misses_exact_coordinate
from .._causes.subject import Refused, Subject, levels_of, make_noise
from .._recipes.prediction import Trial
from .._recipes.recipe import Recipe
from .._referee.bound import Arithmetic
from .._referee.problem import Check, Problem
from . import allowances, causes, gradients, measured, sizes, symptoms
from .explanation import Fact
from .grade import TORCH_CONVENTIONS, Grade, fault, is_too_coarse
from .wording import beside, counted, number, sizes_words

_LOUDEST = 2**15 - 1  # of noise in a wide integer type, whose sums float32 must still hold


@np.errstate(all="ignore")
def first_look(problem: Problem, output: np.ndarray) -> Grade | Check:
    """The grade, if it needs no further run. Else the check that calls for one."""
    if output.shape != problem.expected.shape:
        return Check(np.zeros(0, bool), 0, 0)
    check = problem.check(output)
    if check.beyond or rounding.looks_biased(problem, output):
        return check
    graded = _within_bound(problem, check)
    return check if graded.kind == "inconclusive" else graded


def other_shape(got: tuple[int, ...], want: tuple[int, ...], claims_torch: bool) -> Grade:
    return Grade(fault(claims_torch), ("shape",), f"returns the shape {got} where torch's definition has {want}")


def investigate(subject: Subject, check: Check) -> Grade:
    """The grade of an output that `first_look` could not grade."""
    problem, output = subject.own
    if output.shape != problem.expected.shape:
        return _of_other_shape(subject)
    if check.beyond and not subject.ask:
        arithmetic, words = allowances.as_printed(problem, output)
        return _in_arithmetic(arithmetic, subject).adding(Fact("Bound", words))
    graded = _in_arithmetic(problem.arithmetic, subject)
    if not graded.outside and subject.ask and problem.transpose and problem.arithmetic.storage:
        # The usual bound lets a gradient be summed in its half type, which can allow anything.
        with contextlib.suppress(Refused):
            tight = problem.arithmetic._replace(wide_sums=True)
            return gradients.narrow_sums(subject) or _in_arithmetic(tight, subject)
    return graded


def _in_arithmetic(arithmetic: Arithmetic, subject: Subject) -> Grade:
    subject = subject.in_arithmetic(arithmetic)
    problem, output = subject.own
    check = problem.check(output)
    if check.beyond:
        return _beyond_bound(subject, check)
    graded = _within_bound(problem, check)
    with contextlib.suppress(Refused):
        # Noise comes first: on a dim input, an output of zeros would pass for truncation.
        loud = _on_loud_noise(subject) if graded.kind == "inconclusive" and subject.ask else None
        graded = loud or _biased(subject, check) or graded
    return graded


def _beyond_bound(subject: Subject, check: Check) -> Grade:
    problem, output = subject.own
    with contextlib.suppress(Refused):
        if wider := allowances.least_wider_bound(subject, check):
            arithmetic, words = wider
            problem = problem.in_arithmetic(arithmetic)
            return _within_bound(problem, problem.check(output)).adding(Fact("Bound", words))
    try:
        found = diagnose(subject)
    except Refused:  # the one output is then all that there is
        subject = Subject(subject.own, claims_torch=subject.claims_torch)
        found = diagnose(subject)
    with contextlib.suppress(Refused):
        if not (found.fit or found.rows) and (graded := _clamped_in_a_wider_bound(subject)):
            return graded
    return _graded(subject, check, found)


def _clamped_in_a_wider_bound(subject: Subject) -> Grade | None:
    recipe = subject.own.problem.recipe
    for arithmetic, words in allowances.wider_bounds(subject) if recipe.overshoots else ():
        wider = subject.in_arithmetic(arithmetic)
        if fit := plain_fit(wider, recipe, samples_of(wider, recipe)):
            check = wider.own.problem.check(wider.own.output)
            graded = _graded(wider, check, Diagnosis(fit))
            return graded.adding(Fact("Bound", words))
    return None


def _within_bound(problem: Problem, check: Check) -> Grade:
    if check.non_finite:
        return Grade("convention", ("non-finite",), causes.NON_FINITE, arithmetic=problem.arithmetic)
    return Grade("inconclusive" if is_too_coarse(problem) else "rounding", arithmetic=problem.arithmetic)


def _biased(subject: Subject, check: Check) -> Grade | None:
    """For an output within its bound: the definition with a bias, or with an offset in its levels, if that fits."""
    problem = subject.own.problem
    if not rounding.looks_biased(*subject.own):
        return None
    fit = confirm(subject, problem.recipe)
    if not (fit and (fit.bias or (fit.recipe.gain and problem.arithmetic.whole))):
        return None
    # In a half type, stored weights lean too, but not at every size and value.
    if not problem.arithmetic.whole and not (subject.elsewhere and telling.holds_at(fit, subject.elsewhere)):
        return None
    if not (fit.bias or subject.ask):  # only flat inputs tell so small an offset from a way of rounding
        fit = None
    return _graded(subject, check, Diagnosis(fit))


def _on_loud_noise(subject: Subject) -> Grade | None:
    """A gross fault can hide in a dim input. Noise that fills an integer type, or runs from 0 to 1, shows it."""
    data, output = subject.own.problem.data, subject.own.output
    top = min(np.iinfo(data.dtype).max, _LOUDEST) if data.dtype.kind in "iu" and subject.dtype != "bool" else 1
    levels = levels_of(np.array([0, top], data.dtype), subject.dtype)
    loud = replace(subject, own=subject.trial([make_noise(levels, data.shape, output.shape[2:], 0)]))
    check = loud.own.problem.check(loud.own.output)
    graded = _beyond_bound(loud, check) if check.beyond else None
    if not graded or graded.kind != fault(subject.claims_torch):
        return None
    shown = Fact("Input", f"This input hides that within rounding. On noise from 0 to {top}, it shows as follows.")
    return graded._replace(facts=(shown, *graded.facts), outside=0, breach=None, fit=None)


def _of_other_shape(subject: Subject) -> Grade:
    """A library's size is a convention if a way of rounding gives it, and its values at that size have names."""
    problem, output = subject.own
    got, want, axes = output.shape, problem.expected.shape, problem.recipe.axes
    graded = other_shape(got, want, subject.claims_torch)
    if len(got) != len(want) or got[:2] != want[:2] or not axes[0].scale:
        return graded
    rules = sizes.rules_for(got[2:], axes)
    graded = graded.adding(Fact("Size", sizes.size_reason(got[2:], axes, rules)))
    if subject.claims_torch or not rules:
        return graded
    axes = tuple(axis.but(n_out=m) for axis, m in zip(axes, got[2:], strict=True))
    resized = Subject(Trial(problem.under(Recipe(axes)), output), subject.ask, dtype=subject.dtype, claims_torch=False)
    look = first_look(*resized.own)
    values = look if isinstance(look, Grade) else investigate(resized, look)
    if values.kind == "unexplained":
        return graded.adding(Fact("Values", "Its values at that size have no known cause."))
    lead = Fact("Cause", values.lead and f"At that size it also {values.lead}.")
    return graded._replace(kind="convention").adding(lead, *(fact for fact in values.facts if fact.topic == "Cause"))


def _graded(subject: Subject, check: Check, found: Diagnosis) -> Grade:
    problem, output = subject.own
    breach = problem.worst(output, check.outside) if check.beyond else None
    graded = Grade(fault(subject.claims_torch), outside=check.beyond, breach=breach, arithmetic=problem.arithmetic)
    if found.fit:
        return _named(graded, subject, check, found)
    if not breach:
        return graded._replace(lead="is biased", facts=(_worst(subject.own, graded),))
    symptom = symptoms.symptom_of(output[check.outside])
    verb = "is wrong" if subject.claims_torch else "differs from the reference"
    graded = graded._replace(lead=f"{verb} {symptoms.where_words(check.outside)}", symptom=symptom)
    checked = f"The measured weights explain {_checked(subject)} " if found.rows else ""
    graded = graded.adding(
        Fact("Values", symptoms.SYMPTOMS[symptom]),
        _worst(subject.own, graded),
        Fact("Checked", f"{checked}For this, no cause was found that has a name."),
    )
    return measured.with_rows(graded, found.rows, problem, breach) if found.rows else graded


def _named(graded: Grade, subject: Subject, check: Check, found: Diagnosis) -> Grade:
    assert found.fit
    problem, output = subject.own
    fit = _as_on_own_input(subject.own, found.fit)._replace(from_one_output=not subject.ask)
    said = causes.words_for(fit, problem)
    if not said:
        return _within_bound(problem.in_arithmetic(fit.allowed), check).adding(
            Fact("Bound", allowances.ROW_WIDE_WORDS if fit.normalised else "")
        )
    if not problem.extremes.all_finite and fit.on(subject.own).check(output).non_finite:
        said["non-finite"] = causes.NON_FINITE
    is_left_open = said.keys() <= TORCH_CONVENTIONS and not any(map(misses_exact_coordinate, fit.recipe.axes))
    if is_left_open or (not subject.claims_torch and "batch" not in said):
        graded = graded._replace(kind="convention")

    lead, *rest = dict.fromkeys(said.values())
    facts = [Fact("Cause", f"{'It' if subject.ask else 'That resize'} also {words}.") for words in rest]
    if graded.breach and said.keys() <= causes.GEOMETRY | TORCH_CONVENTIONS:  # then the weights say it all
        facts.append(measured.named_row(fit.recipe, problem, graded.breach))
    elsewhere = f" It does the same from {sizes_words(found.also_at.problem)}." if found.also_at else ""
    facts += [_worst(subject.own, graded), Fact("Checked", f"That explains {_checked(subject)}{elsewhere}")]
    for words in causes.other_words(fit, found.others, problem):
        facts.append(Fact("Or else", f"This size cannot tell that from a resize that {words}."))
    return graded._replace(
        causes=tuple(said),
        lead=lead if subject.ask else f"is consistent with a resize that {lead}",
        facts=tuple(facts),
        only_here=found.only_here,
        fit=fit,
    )


def _checked(subject: Subject) -> str:
    """It follows "explains"."""
    if subject.ask:
        return "the whole difference, here and on a second input."
    return "every value within rounding, but there was no second run to confirm it."


def _worst(own: Trial, graded: Grade) -> Fact:
    (problem, output), at = own, graded.breach
    if at is None:
        mean = number(float(np.nanmean(problem.error(output))))
        return Fact("Bias", f"No single value is beyond rounding, but the errors lean one way: their mean is {mean}.")
    got, want = float(output[at]), float(problem.expected[at])
    count = f"{graded.outside:,} of {counted(output.size, 'value')} {'is' if graded.outside == 1 else 'are'}"
    allowed = f", and rounding allows {number(float(problem.bound[at]))}" if math.isfinite(got - want) else ""
    return Fact("Worst", f"{count} beyond rounding. At {list(at)}: {beside(got, want)}{allowed}.")


def _as_on_own_input(own: Trial, fit: Fit) -> Fit:
    """Without an effect or a tie that only the noise shows."""
    simpler = [fit.recipe.without(effect.cause) for effect in fit.recipe.effects]
    if fit.breaks_ties:
        simpler.append(fit.recipe.on_axes(nudges=None))
    for recipe in simpler:
        option = fit._replace(recipe=recipe)
        if option.gives(own):
            return _as_on_own_input(own, option)
    return fit
