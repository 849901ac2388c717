"""From a fit to code that was run: at the user's size and, for a function whose rule for sizes is found, at others."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from ..._case.case import Case
from ..._case.tensors import shape_text
from ..._causes.effects import Clamp
from ..._causes.fit import Fit
from ..._causes.search import find_name
from ..._causes.subject import Subject, make_noise
from ..._comparing.comparing import respond
from ..._judge.wording import joined
from ..._recipes.prediction import Prediction, Trial
from ..._referee.arrays import gap
from ..._runners.runner import Runner
from .describing import within
from .pair import Pair
from .scaling import Scaling, with_round_numbers
from .sizing import Rule, find_rule, other_sizes
from .writing import Candidate, Writer


class Port(NamedTuple):
    fit: Fit
    scaled: Scaling | None
    rule: Rule | None
    calls: dict[str, Candidate]  # by library; empty if no torch code agreed
    max_abs: float = 0.0  # of the torch code, from the user's output
    checked: str = ""  # a sentence on the sizes at which it was run


def port(pair: Pair, own: Fit) -> Port:
    for fit, rule, elsewhere in _ruled(pair, own) if pair.subject.ask else ():
        # A rule's code may fail where its recipe does not, as when torch rounds a tie the other way.
        found = _written(pair, fit, rule, elsewhere)
        if found.calls:
            return found
    return _written(pair, _saturating(pair.subject.own, own), None, [])


def _ruled(pair: Pair, own: Fit) -> Iterator[tuple[Fit, Rule, list[Trial]]]:
    """Fits with a rule for sizes, and trials at sizes that played no part in choosing them, at which they hold.

    The user's own size may hide a pad, an antialias or the filter, so the function is then read again on a large, tall
    input. A rule that must refuse to enlarge comes last.
    """
    axes, shrinking = own.recipe.axes, []
    if len(axes) != 2 or any(axis.weights for axis in axes):
        return
    sizes, side = other_sizes(axes), max(axis.n_out for axis in axes)
    subjects = list(map(pair.at, sizes))
    for is_own in (True, False):
        base = pair.subject if is_own else pair.at((3 * side + 11, 2 * side + 7))
        fit = own if is_own else base and find_name(base).fit
        rule = find_rule(pair, base, fit) if base and fit else None
        if not (base and fit and rule):
            continue
        fit = _saturating(base.own, fit)
        here, *trials = (_held(subject, fit, rule) for subject in (pair.subject, *subjects))
        missed = [size for size, trial in zip(sizes, trials, strict=True) if not trial]
        if not here or len(missed) == len(sizes) or not all(rule.enlarges(fit.recipe, size) for size in missed):
            continue
        fit = fit._replace(recipe=here.problem.recipe)
        if missed or rule.only_shrinks:  # if it enlarges here too, its code will fail
            shrunk = [
                trial
                for size, trial in zip(sizes, trials, strict=True)
                if trial and not rule.enlarges(fit.recipe, size)
            ]
            shrinking.append((fit, rule._replace(only_shrinks=True), shrunk))
        else:
            yield fit, rule, list(filter(None, trials))
    yield from shrinking


def _held(subject: Subject | None, fit: Fit, rule: Rule) -> Trial | None:
    """The subject's output beside the fit under the rule, if that gives it."""
    recipe = subject and rule.recipe_for(subject.own, fit.recipe)
    if not (subject and recipe):
        return None
    problem, output = fit._replace(recipe=recipe).on(subject.own), subject.own.output
    return Trial(problem, output) if problem.passes(output) else None


def _saturating(own: Trial, fit: Fit) -> Fit:
    """Whatever held 8 bits had to saturate there, even if this picture never made it."""
    recipe, clamp = fit.recipe, fit.recipe.effect("clamp")
    is_8_bit = own.problem.data.dtype == np.uint8 and fit.arithmetic.whole == 0.5
    if not (is_8_bit and recipe.overshoots) or recipe.effect("overflow"):
        return fit
    effects = (*recipe.without("clamp").effects, Clamp((0, 255), (clamp and clamp.first_pass) or fit.first_pass))
    clamped = fit._replace(recipe=recipe._replace(effects=effects))
    return clamped if clamped.gives(own) else fit


def _written(pair: Pair, fit: Fit, rule: Rule | None, elsewhere: list[Trial]) -> Port:
    """The first torch code that agrees, and for each other library the closest."""
    subject = pair.subject
    fit, scaled = with_round_numbers(subject, fit)
    own = Trial(fit.on(subject.own), subject.own.output)
    data = make_noise(subject.levels, own.problem.data.shape, own.output.shape[2:], 3)
    noise = Prediction(data, fit.recipe, fit.allowed)
    agreeing = partial(_agreeing, pair, [own, Trial(noise, noise.expected), *elsewhere])
    writer = Writer(fit, scaled, rule, pair)
    ours = next(agreeing(writer.torch_calls()), None)
    if not ours:
        return Port(fit, scaled, rule, {})
    (max_abs, _, *distances), torch_call = ours
    calls = {"torch": torch_call}
    for library, candidates in writer.library_calls():
        if closest := min(agreeing(candidates), default=None):
            calls[library] = closest[1]
    sizes = joined([shape_text(problem.data.shape[2:]) for problem, _ in elsewhere or [own]])
    if not rule:
        checked = f"What it does at other sizes is not known, so the code was checked only for an input of {sizes}."
    else:
        checked = f"On noise of {sizes}, the code gives the function's values {within(max(distances, default=0))}."
        checked += " The function enlarges in another way, so the code refuses to." if rule.only_shrinks else ""
        if any(axis.filter.jumps for axis in fit.recipe.axes):
            checked += " At sizes that put a coordinate exactly on a pixel's edge, the two may take different pixels."
    return Port(fit, scaled, rule, calls, max_abs, checked)


def _given(source: str, runner: Runner, case: Case) -> str:
    return source


def _agreeing(
    pair: Pair, trials: list[Trial], candidates: Iterable[Candidate]
) -> Iterator[tuple[list[float], Candidate]]:
    """The code that keeps to the recipe in every trial, after its distance from each trial's output."""
    for candidate in candidates:
        runner, distances = Runner("candidate", partial(_given, candidate.source), claims_torch=False), []
        for problem, theirs in trials:
            given = Case(torch.from_numpy(problem.data).to(pair.held_as), size=theirs.shape[2:])
            (ours,) = respond(runner, given, "output", [np.ascontiguousarray(problem.data)])
            # Code that leaves out coarse weights is near enough if they cost no more than rounding does.
            whole = problem.arithmetic.whole * (1.5 if problem.recipe.axes[0].coarse else 1)
            allowed = problem.in_arithmetic(problem.arithmetic._replace(whole=whole))
            if isinstance(ours, str) or ours.shape != theirs.shape or not allowed.passes(ours):
                break
            distances.append(gap(ours, theirs).max_abs)
        else:
            yield distances, candidate
