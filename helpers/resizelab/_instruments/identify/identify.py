"""Which resize made this output?"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._causes.confirm import complete
from ..._causes.driver import Answer, explain
from ..._causes.fit import Fit, same_weights, styled
from ..._causes.free_weights import NEAR
from ..._causes.subject import Refused, Subject
from ..._judge.wording import counted, joined, number, within
from ..._referee.arrays import finite_or_zero, gap, rms, sample
from ..._referee.problem import Problem, Trial, blends
from ..._referee.recipe import Recipe
from .describing import describe, resize_words
from .pair import Pair, readings
from .porting import port

_MOST_SAID, _MOST_OTHERS = 3, 12  # other recipes: in the description, and in all
_EFFORT = 10  # times the runs that a comparison spends on free weights
_CLOSE = 0.1  # of the output's spread: the rms error of a resize that is worth showing
_CURVE_DEGREE = 7
_REPEATS = 10  # calls on the same input, among which a step that is taken half of the time shows
_TRY_NOISE = "Noise of the same size may: pass the function itself, or its output for rl.pattern('noise', size)."


@dataclass(frozen=True, eq=False, repr=False)
class Identified:
    """The plain record behind a match."""

    found: bool
    description: str
    max_abs: float
    nearest: Problem  # the input under the recipe that was found, or under the closest
    output: np.ndarray
    is_close: bool = True
    others: tuple[str, ...] = ()
    keywords: dict[str, Any] | None = None
    calls: dict[str, str] = field(default_factory=dict)


@np.errstate(all="ignore")
def identify(input: Any, output: Any, atol: float | None) -> Identified:
    missed = []
    for pair in readings(input, output, atol):
        answer = explain(pair.subject, _EFFORT)
        match = _found(pair, answer) if answer.fit else _not_found(pair.subject, answer)
        if match.found:
            return match
        missed.append(match)
    return min(missed, key=lambda match: match.max_abs)


def _found(pair: Pair, answer: Answer) -> Identified:
    assert answer.fit
    ported, (definition, output) = port(pair, answer.fit, answer.is_confirmed), pair.subject.own
    fit, calls = ported.fit, ported.calls
    problem, words = fit.on(pair.subject.own), describe(fit, definition, ported.rule and ported.rule.words)
    if not calls:
        return Identified(False, f"No code could be written for it: {words}", np.inf, problem, output)
    sentences = [f"It is {words}", f"The torch code gives every value {within(ported.max_abs)}."]
    if fit.recipe.effect("alpha") and fit.arithmetic.whole and ported.max_abs:
        sentences.append("Where alpha is faint, the division magnifies one level of rounding.")
    sentences.append(
        "Confirmed on a second input." if answer.is_confirmed else "There was no second run to confirm it."
    )
    sentences.append(ported.checked)
    if libraries := [call.name for call in calls.values() if call.name]:
        sentences.append(f"Its resize can be done by {joined(libraries, 'or by')}.")
    if others := _others(fit.recipe, () if ported.rule else answer.others):  # other sizes have told them apart
        listed = "; ".join(others[:_MOST_SAID]).replace(". At", ", and at")
        more = "; and more" if len(others) > _MOST_SAID else ""
        sentences.append(f"This input cannot tell it from {counted(len(others), 'other resize')}: {listed}{more}.")
        if not answer.is_confirmed:
            sentences.append(_TRY_NOISE)
    sources = {library: call.source for library, call in calls.items()}
    keywords = calls["torch"].keywords
    return Identified(True, " ".join(sentences), ported.max_abs, problem, output, True, others, keywords, sources)


def _others(recipe: Recipe, rivals: Sequence[Recipe]) -> tuple[str, ...]:
    distinct = [recipe]
    for rival in rivals:
        is_new = len(distinct) <= _MOST_OTHERS and not any(same_weights(rival, other) for other in distinct)
        if is_new and len({styled(rival.axes[0], axis) for axis in rival.axes}) == 1:  # it treats its axes alike
            distinct.append(rival)
    return tuple(dict.fromkeys(map(resize_words, distinct)))[1:]


def _not_found(subject: Subject, answer: Answer) -> Identified:
    """What was learnt, and the closest resize if it is close."""
    own, output = subject.own, subject.own.output
    alone = explain(Subject(own)) if subject.ask else answer
    recipe = alone.fit.recipe if alone.fit else complete(own, own, alone.closest)[0]
    straightened = None if alone.fit else _before_a_curve(own, recipe)
    problem = own.problem.under(recipe := straightened or recipe)
    error, seen = map(_finite, sample(problem.error(output), output))
    is_close = bool(rms(error) <= _CLOSE * seen.std())
    max_abs = gap(output, problem.stored(problem.expected, output)).max_abs
    words = describe(
        Fit(Recipe(recipe.axes, recipe.transposed, fill=recipe.fill), problem.arithmetic), own.problem, None
    )
    if _is_random(subject):
        learnt = "Calls on the same input give different outputs, so it has a random step."
        learnt += f" This output is closest to {words}" * is_close
    elif alone.fit:
        what = "its gain depends on the image" if recipe.gain else "not noise, so what it does depends on the image"
        learnt = f"A resize fits this image, but {what}. Here it is {words}"
    elif straightened:
        learnt = "The values pass through a curve, such as a gamma, so it is not linear."
        learnt += f" Before that curve, the closest is {words}"
    elif is_close:
        learnt = f"The closest is {words} That leaves errors of up to {number(max_abs)}"
        learnt += f" (typically {number(rms(error))})."
    else:
        learnt = "None comes close."
    if is_close and recipe.gain and not alone.fit:
        learnt += " It is shown with the gain and offset that fit best."
    return Identified(
        False, f"No resize was found that gives this output. {learnt}", max_abs, problem, output, is_close
    )


def _is_random(subject: Subject) -> bool:
    with contextlib.suppress(Refused):
        outputs = subject.outputs([subject.own.problem.data] * _REPEATS) if subject.ask else ()
        return any(gap(output, subject.own.output).unequal for output in outputs)
    return False


def _finite(values: np.ndarray) -> np.ndarray:
    return finite_or_zero(values.astype(np.float64))


def _before_a_curve(own: Trial, recipe: Recipe) -> Recipe | None:
    """The resize that gives the output closely if a curve follows it, and far less closely if a line does."""
    if blends(recipe.channels) and own.output.shape[1] == own.problem.data.shape[1]:  # that only mimics the curve
        recipe = recipe._replace(channels=None)
    curve, gained, _ = _inverse_curve(own, recipe)
    if not gained < 0.95:
        return None
    recipe = recipe._replace(axes=explain(Subject(Trial(own.problem, curve(_finite(own.output)))), 0).closest.axes)
    _, gained, left = _inverse_curve(own, recipe)
    return recipe if gained < 0.7 and left < NEAR else None


def _inverse_curve(own: Trial, recipe: Recipe) -> tuple[Any, float, float]:
    """The curve from the output back to the resized values, and its error as shares of a line's and of their range."""
    seen, resized = map(_finite, sample(own.output, own.problem.under(recipe).resized))
    if len(np.unique(seen)) <= 4 * _CURVE_DEGREE:
        return None, 1, 1
    curve, line = (np.polynomial.Chebyshev.fit(seen, resized, degree) for degree in (_CURVE_DEGREE, 1))
    error = np.float64(rms(curve(seen) - resized))
    return curve, error / rms(line(seen) - resized), error / np.ptp(resized)
