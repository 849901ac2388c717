"""Which resize made this output?"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ..._case.case import Case
from ..._case.tensors import to_numpy
from ..._judge.asking import on_noise
from ..._judge.symptoms import where_words
from ..._judge.wording import counted, joined, number
from ..._math.arrays import gap, rms, sample
from ..._math.experiments import Experiments
from ..._math.problem import Problem
from ..._runners.runner import DEFAULT_TIMEOUT, Conditions, Runner
from ..._workers import schedule
from ..._workers.settings import callers_conditions
from .choosing import Choice, choose
from .describing import describe, resize_words, scaling
from .pair import readings
from .writing import Candidate, Writer

_MOST_SAID = 3  # other recipes, in the description


@dataclass(frozen=True, eq=False, repr=False)
class Identified:
    """The plain record behind a match."""

    found: bool
    description: str
    max_abs: float
    problem: Problem  # the input under the recipe that was found, or under the closest
    output: np.ndarray
    others: tuple[str, ...] = ()
    keywords: dict[str, Any] | None = None
    calls: dict[str, str] = field(default_factory=dict)


def identify(input: Any, output: Any, atol: float | None) -> Identified:
    conditions = callers_conditions(DEFAULT_TIMEOUT)
    matches = [_identify(case, asked, conditions) for case, asked in readings(input, output, atol, conditions)]
    return min(matches, key=lambda match: (not match.found, match.max_abs))


def _identify(case: Case, experiments: Experiments, conditions: Conditions) -> Identified:
    choice, (definition, output) = choose(experiments), experiments.own
    fit, gain = choice.fit, choice.fit.recipe.gain
    problem = definition.under(fit.recipe, fit.allowed._replace(row_wide=fit.normalised))
    scaled = gain and scaling(gain, definition.extremes.peak or 1, definition.arithmetic.slack)
    words = describe(fit, choice.first_pass, scaled, case.input.dtype == torch.uint8)
    if not choice.found:
        return _not_found(problem, output, words)
    writer = Writer(choice, scaled, case.input, torch.from_numpy(output[:0]).dtype)
    checker = _Checker(case, problem, output, conditions)
    ours = next(checker.agreeing(writer.torch_calls()), None)
    if ours is None:
        return replace(_not_found(problem, output, words), description=f"No code could be written for it: {words}")
    theirs = {"opencv": writer.opencv_calls(), "pillow": writer.pillow_calls()}
    agreeing = {name: sorted(checker.agreeing(calls), key=lambda pair: pair[1]) for name, calls in theirs.items()}
    agreed = {name: pairs[0][0] for name, pairs in agreeing.items() if pairs}
    candidate, max_abs = ours
    sentences = [f"It is {words}", _evidence(max_abs, experiments)]
    if choice.fit.recipe.axes[0].filter.copies and not candidate.keywords and (alike := writer.nearest_mode()):
        sentences.append(f"F.interpolate with mode={alike!r} differs from it only at ties.")
    if fit.recipe.premultiplied and fit.arithmetic.whole and max_abs:
        sentences.append("Where alpha is faint, the division magnifies one level of rounding.")
    if agreed:
        sentences.append(f"It can be done by {joined([call.name for call in agreed.values()], 'or by')}.")
    others = tuple(dict.fromkeys(resize_words(other) for other in choice.others))
    calls = {"torch": candidate.source} | {name: call.source for name, call in agreed.items()}
    return Identified(
        True, " ".join([*sentences, *_doubts(choice)]), max_abs, problem, output, others, candidate.keywords, calls
    )


def _evidence(max_abs: float, experiments: Experiments) -> str:
    how = f"to within {number(max_abs)}" if max_abs else "exactly"
    if experiments.noise:
        return f"The torch code gives every value {how}, and the function agrees with it on noise too."
    return f"The torch code gives every value {how}. There was no second run to confirm it."


def _doubts(choice: Choice) -> list[str]:
    if not choice.others:
        return []
    listed = "; ".join(resize_words(other).replace(". At", ", and at") for other in choice.others[:_MOST_SAID])
    more = "; and more" if len(choice.others) > _MOST_SAID else ""
    return [
        f"This input cannot tell it from {counted(len(choice.others), 'other resize')}: {listed}{more}.",
        "Noise of the same size would: pass the function itself, or its output for rl.pattern('noise', size).",
    ]


def _not_found(problem: Problem, output: np.ndarray, words: str) -> Identified:
    with np.errstate(all="ignore"):
        check, error = problem.check(output), np.nan_to_num(sample(problem.error(output))[0])
        max_abs = abs(float(problem.error(output, problem.worst(output))))
    left = f"That leaves errors of up to {number(max_abs)} (typically {number(rms(error))})"
    if check.beyond:
        left += (
            f", with {check.beyond:,} of {counted(output.size, 'value')} beyond rounding, {where_words(check.outside)}"
        )
    description = f"No resize that the kit knows gives this output. The closest is {words} {left}."
    return Identified(False, description, max_abs if np.isfinite(max_abs) else np.inf, problem, output)


def _given(source: str, runner: Runner, case: Case) -> str:
    return source


class _Checker:
    """Runs code before it is offered: on the input, and on noise, so that it holds for other images too."""

    def __init__(self, case: Case, problem: Problem, output: np.ndarray, conditions: Conditions) -> None:
        self.cases, self.output, self.conditions = [case, on_noise(case)], output, conditions
        self.problems = [problem, Problem(to_numpy(self.cases[1].input), problem.recipe, problem.arithmetic)]

    def agreeing(self, candidates: Iterable[Candidate]) -> Iterator[tuple[Candidate, float]]:
        """Each with its distance from the output."""
        for candidate in candidates:
            runner = Runner("candidate", partial(_given, candidate.source), claims_torch=False)
            outputs = []
            for case, problem in zip(self.cases, self.problems, strict=True):
                (run,) = schedule.run_again(runner, [case], self.conditions)
                if run.output is None or run.output.shape != self.output.shape:
                    break
                outputs.append(to_numpy(run.output))
                with np.errstate(all="ignore"):
                    if not self._passes(problem, outputs[-1]):
                        break
            else:
                yield candidate, gap(outputs[0], self.output).max_abs

    def _passes(self, problem: Problem, output: np.ndarray) -> bool:
        """Code that leaves out coarse weights is near enough if they cost no more than rounding does."""
        if problem.recipe.axes[0].coarse and problem.arithmetic.whole:
            problem = problem.under(problem.recipe, problem.arithmetic._replace(whole=1.5 * problem.arithmetic.whole))
        return problem.passes(output)
