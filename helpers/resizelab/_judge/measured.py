"""The words for a measured answer that has no name: rows that leave the rule, or the taps of one output."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._causes.driver import Answer
from .._causes.fit import axis_causes, oriented
from .._causes.subject import Refused, Subject
from .._causes.taps import Index, NotLinear, defined_taps, measure_taps
from .._referee import reference
from .._referee.recipe import Axis
from .wording import LINES, joined

_MOST_SAID = 4  # rows, or taps
_MOST_ELEMENTS = 1 << 21  # of an input whose taps are measured unasked
_EXPLAINED = 0.1  # of the error at the worst output: what its taps may leave over


def rows_words(answer: Answer, subject: Subject, worst: Index, gain: float) -> list[str]:
    """For each axis with odd rows: which they are, and one of them. `gain` is what no named cause has told of."""
    assert answer.fit
    recipe, problem, sentences = answer.fit.recipe, subject.own.problem, []
    nouns = LINES[-len(recipe.axes) :] if len(recipe.axes) > 1 else ("pixel",)
    definitions = oriented(problem.recipe, recipe.transposed).axes
    for k, (named, odd) in enumerate(answer.named):
        if not len(odd):
            continue
        noun, at = nouns[k], worst[2 + k]
        row = at if at in odd and not problem.transpose else odd[len(odd) // 2]
        rule = "that rule" if axis_causes(named, definitions[k]) else "the definition"
        theirs, ours = _row(recipe.axes[k], row, noun, gain), _row(named, row, noun, 1)
        sentences += [
            f"{rows_that_differ(odd, named.n_out, noun)} from {rule}.",
            f"{noun.capitalize()} {row} takes {_shares(theirs, ours)}, where {rule} takes {_shares(ours, theirs)}.",
        ]
        gain = 1
    return sentences


def rows_that_differ(rows: np.ndarray, count: int, noun: str) -> str:
    if len(rows) == 1:
        return f"Only {noun} {rows[0]} differs"
    if len(rows) == count:
        return f"Every {noun} differs"
    if len(rows) == rows[-1] - rows[0] + 1 > 2:
        return f"{noun.capitalize()}s {rows[0]} to {rows[-1]} differ"
    more = [f"{len(rows) - _MOST_SAID:,} more"] * (len(rows) > _MOST_SAID)
    return f"{noun.capitalize()}s {joined([*map(str, rows[:_MOST_SAID]), *more])} differ"


def _row(axis: Axis, row: int, noun: str, gain: float) -> dict[str, float]:
    weights = reference.matrix(axis)[[row]][:, : axis.n_in] * gain
    return {f"input {noun} {pixel}": weight for pixel, weight in zip(weights.indices, weights.data, strict=True)}


def _shares(weights: dict[Any, float], others: dict[Any, float]) -> str:
    """As in "0.75 of input row 12 and 0.25 of input row 13". Of many, it gives those furthest from `others`."""
    said = sorted(weights, key=lambda name: -abs(weights[name] - others.get(name, 0)))[:_MOST_SAID]
    parts = [
        f"{weights[name]:.4g} of {list(name) if isinstance(name, tuple) else name}" for name in weights if name in said
    ]
    parts += [f"some of {len(weights) - _MOST_SAID:,} more"] * (len(weights) > _MOST_SAID)
    return joined([re.sub("^1 of", "all of", part) for part in parts] or ["no input"])


def taps_words(subject: Subject, worst: Index) -> list[str]:
    """What the worst output is made of, if that gives its value. Else the evidence that it is not linear."""
    problem, output = subject.own
    if problem.data.size > _MOST_ELEMENTS or not problem.extremes.all_finite:
        return []
    defined = defined_taps(problem, worst)
    try:
        taps, constant = measure_taps(subject, worst, list(defined))
    except NotLinear as evidence:
        return [f"It is not linear: {evidence}."]
    except Refused:
        return []
    predicted = constant + sum(weight * float(problem.data[index]) for index, weight in taps.items())
    error, rounding = abs(float(problem.error(output, worst))), float(problem.bound[worst])
    if abs(problem.stored(np.array(predicted), output) - output[worst]) > _EXPLAINED * error + rounding:
        return [
            f"It is not linear: the weights of {list(worst)}, measured on grey, do not give its value on this input."
        ]
    adds = f", and adds {constant:.4g}" if abs(constant) > _EXPLAINED * error + rounding else ""
    sentences = [
        f"{list(worst)} takes {_shares(taps, defined)}{adds}.",
        f"The definition takes {_shares(defined, taps)}.",
    ]
    if defined and (strays := [index for index in taps if index not in defined]):
        stray = max(strays, key=lambda index: abs(taps[index]))
        sentences += _elsewhere(stray, list(defined), problem.data.shape)[:1]
    return sentences


def _elsewhere(stray: Index, defined: Sequence[Index], shape: Index) -> list[str]:
    """Along each axis on which an element lies outside the definition's taps, a sentence on where it lies."""
    sentences = []
    for index in defined:
        if np.ravel_multi_index(stray, shape) == np.ravel_multi_index(index, shape) + 1 and stray[-1] == 0:
            sentences.append(f"{list(stray)} starts the next row: it follows {list(index)} in a flat array.")
    for k, noun in enumerate(("batch item", "channel", *LINES[2 - len(stray) :])):
        if all(stray[k] != index[k] for index in defined):
            sentences.append(f"{list(stray)} lies in another {noun}.")
    return sentences
