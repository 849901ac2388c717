"""The words for a measured answer that has no name: rows that leave the rule, or the taps of one output."""

import math
import sys
from typing import Any

import numpy as np

from .._causes.fit import axis_causes, oriented
from .._causes.regression import DOUBT
from .._causes.search import Rows
from .._causes.subject import Refused, Subject
from .._causes.taps import Index, NotLinear, Taps, check_additive, defined_taps, measure_taps
from .._causes.unnamed import odd_rows
from .._recipes.resampling import Resampling
from .._referee import reference
from .causes import numbers_words
from .wording import joined, line_nouns

_MOST_SAID = 4  # rows, or taps
_MOST_ELEMENTS = 1 << 21  # of an input whose taps are measured unasked
_EXPLAINED = 0.1  # of the error at the worst output: what its taps may leave over


def rows_words(rows: Rows, subject: Subject, worst: Index) -> list[str]:
    """For each axis with odd rows: which they are, and one of them."""
    recipe, problem = rows.fit.recipe, subject.own.problem
    sentences = ["It is the backward of a resize with other weights."] if problem.transpose else []
    definitions = oriented(problem.recipe, recipe.transposed).axes
    # A gain that is not named is part of the first measured axis's weights.
    gain = recipe.gain.factors[0] if recipe.gain and not rows.rule.recipe.gain else 1.0
    for k, (named, odd, noun) in enumerate(
        zip(rows.rule.recipe.axes, rows.odd, line_nouns(len(recipe.axes)), strict=True)
    ):
        if not len(odd):
            continue
        label = f"output {noun}" if problem.transpose else noun
        at, doubt = worst[2 + k], recipe.axes[k].weight_doubt
        if gain != 1:
            odd = odd_rows(reference.matrix(recipe.axes[k]) * gain, doubt * abs(gain), named, problem.arithmetic)
        row = at if at in odd and not problem.transpose else odd[len(odd) // 2]
        rule = "that rule" if axis_causes(named, definitions[k]) else "the definition"
        theirs, ours = _row(recipe.axes[k], row, noun, gain), _row(named, row, noun, 1)
        taken = _shares(theirs, ours, doubt * abs(gain) / DOUBT)
        sentences += [
            f"{rows_that_differ(odd, named.n_out, label)} from {rule}.",
            f"{label.capitalize()} {row} takes {taken}, where {rule} takes {_shares(ours, theirs)}.",
        ]
        gain = 1
    if recipe.pads and any(recipe.fill) and not rows.rule.recipe.pads:
        sentences.append(f"Where it takes no input, it gives {numbers_words(recipe.fill)}.")
    return sentences


def rows_that_differ(rows: np.ndarray, count: int, noun: str) -> str:
    if len(rows) == 1:
        return f"Only {noun} {rows[0]} differs"
    if len(rows) == count:
        return f"Every {noun} differs"
    if len(rows) == rows[-1] - rows[0] + 1 > 2:
        return f"{noun.capitalize()}s {rows[0]} to {rows[-1]} differ"
    more = [f"{len(rows) - _MOST_SAID:,} more"] if len(rows) > _MOST_SAID else []
    return f"{noun.capitalize()}s {joined([*map(str, rows[:_MOST_SAID]), *more])} differ"


def _row(axis: Resampling, row: int, noun: str, gain: float) -> dict[str, float]:
    weights = reference.matrix(axis)[[row]][:, : axis.n_in] * gain
    return {f"input {noun} {pixel}": weight for pixel, weight in zip(weights.indices, weights.data, strict=True)}


def _shares(weights: dict[Any, float], others: dict[Any, float], doubt: float = 0.0) -> str:
    """As in "0.75 of input row 12 and 0.25 of input row 13". Of many, it gives those furthest from `others`.

    No weight has a decimal that its `doubt` leaves open.
    """
    decimals = -math.ceil(math.log10(doubt)) if doubt else sys.float_info.dig
    said = sorted(weights, key=lambda name: -abs(weights[name] - others.get(name, 0)))[:_MOST_SAID]
    parts = []
    for name in sorted(said, key=list(weights).index):
        share = f"{round(weights[name], max(decimals, 2)) or float(f'{weights[name]:.0e}'):.4g}"
        parts.append(f"{'all' if share == '1' else share} of {list(name) if isinstance(name, tuple) else name}")
    if len(weights) > _MOST_SAID:
        parts.append(f"some of {len(weights) - _MOST_SAID:,} more")
    return joined(parts or ["no input"])


def taps_words(subject: Subject, worst: Index) -> list[str]:
    """What the worst output is made of, if that gives its value. Else any evidence that it is not linear."""
    problem, output = subject.own
    if problem.data.size > _MOST_ELEMENTS or not problem.extremes.all_finite:
        return []
    defined = defined_taps(problem, worst)
    allowed = _EXPLAINED * abs(float(problem.error(output, worst))) + float(problem.bound[worst])
    try:
        taps, constant = measure_taps(subject, worst, list(defined))
        predicted = constant + sum(weight * float(problem.data[index]) for index, weight in taps.items())
        if not abs(problem.stored(np.array(predicted), output) - output[worst]) <= allowed:
            check_additive(subject, worst)
            return []
    except NotLinear as evidence:
        return [f"Further runs show that {evidence}."]
    except Refused:
        return []
    if not taps:  # which may be because it saturates
        return [f"{list(worst)} is {constant:.4g} for every input that was tried."]
    # Each weight is the difference of two rounded outputs, over half of the input's range.
    doubt = 4 * (problem.arithmetic.storage + problem.arithmetic.whole / np.ptp(subject.levels.astype(float)))
    adds = f", and adds about {constant:.{1 if doubt else 3}g}" if abs(constant) > allowed else ""
    theirs, ours = _shares(taps, defined, doubt), _shares(defined, taps)
    if theirs == _shares(defined, taps, doubt) and not adds:
        return []  # the fault is finer than the digits that could be measured
    return [
        f"{list(worst)} takes {theirs}{adds}.",
        f"The definition takes {ours}.",
        *_stray_words(taps, defined, problem.data.shape),
    ]


def _stray_words(taps: Taps, defined: Taps, shape: Index) -> list[str]:
    """Where the taps lie that the definition does not have."""
    strays = [index for index in taps if index not in defined]
    if not (defined and strays):
        return []
    ends = {np.ravel_multi_index(index, shape) + 1: index for index in defined if index[-1] == shape[-1] - 1}
    stray = max(strays, key=lambda index: abs(taps[index]))
    if shape[-1] > 1 and {np.ravel_multi_index(index, shape) for index in strays} == ends.keys():
        before = ends[np.ravel_multi_index(stray, shape)]
        return [f"{list(stray)} starts the next row: it follows {list(before)} in a flat array."]
    for k, noun in enumerate(("batch item", "channel", *line_nouns(len(stray) - 2))):
        if all(stray[k] != index[k] for index in defined):
            return [f"The definition does not read {noun} {stray[k]} there."]
    return []
