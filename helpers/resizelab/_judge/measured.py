"""Facts from measured weights: their total and their centre first, and then the taps of one output."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._causes.regression import regress, shortest
from .._causes.search import Rows
from .._causes.subject import Refused, Subject
from .._causes.taps import NotLinear, check_additive, defined_taps, measure_taps
from .._causes.unnamed import odd_rows
from .._recipes.recipe import Recipe
from .._recipes.resampling import Resampling
from .._referee import reference
from .._referee.arrays import Index
from .._referee.problem import Problem
from .causes import numbers_words
from .explanation import Fact, Tap
from .grade import Grade
from .wording import joined, line_nouns

_MOST_SAID = 4  # rows, or taps
_MOST_DRAWN = 24  # numbers under the bars of a picture
_MOST_WORK = 1 << 27  # elements of the input, times the filter's width, for taps to be measured unasked
_EXPLAINED = 0.1  # of the error at the worst output: what its taps may leave over
_FINEST = 1e-4  # of the largest weight: a smaller one, or a smaller difference, is not worth a word
_FEWEST_CENTRES = 4  # that show a line
_OFF_LINE, _OFF_LINE_IN_PIXELS = 0.08, 0.6  # how far centres may lie from it: of a smooth filter, and of whole pixels


def with_rows(graded: Grade, rows: Rows, subject: Subject, worst: Index) -> Grade:
    """For each axis with odd rows: its sums, which rows they are, and the taps of one."""
    recipe, problem = rows.fit.recipe, subject.own.problem
    rule = "that rule" if rows.rule.axis_causes(problem.recipe) else "the definition"
    # A gain that is not named is part of the weights of the one axis that was measured.
    gain = recipe.gain.factors[0] if recipe.gain and not rows.rule.recipe.gain else 1.0
    measured = [k for k, odd in enumerate(rows.odd) if len(odd)]
    sums, facts = [], []
    for k in measured:
        axis, named, noun = recipe.axes[k], rows.rule.recipe.axes[k], line_nouns(len(recipe.axes))[k]
        matrix, doubt = reference.matrix(axis)[:, : axis.n_in] * gain, axis.weight_doubt * abs(gain)
        odd = rows.odd[k] if gain == 1 else odd_rows(matrix, doubt, named, problem.arithmetic)
        output, taps = _one_row(matrix, named, odd, worst[2 + k], problem, noun)
        centre = _grid(matrix, named, noun, rule) or _centre(output, taps, doubt, noun, rule)
        sums += [_total(output, taps, doubt, rule), centre]
        differ = rows_that_differ(odd, named.n_out, _label(noun, problem), only=len(measured) == 1)
        facts += [Fact("Where", f"{differ} from {rule}."), _weights(output, taps, doubt, noun, rule)]
    if recipe.pads and any(recipe.fill) and not rows.rule.recipe.pads:
        facts.append(Fact("Fill", f"Where it takes no input, it gives {numbers_words(recipe.fill)}."))
    if problem.transpose:
        facts.insert(0, Fact("Forward", "It is the backward of a resize with these weights."))
    return _led_by(sums, graded.adding(*facts))


def named_row(recipe: Recipe, problem: Problem, worst: Index) -> Iterator[Fact]:
    """For the first axis on which a named resize has other weights than the definition: the taps of one row."""
    for k, (axis, defined) in enumerate(zip(recipe.axes, problem.axes, strict=True)):
        matrix, noun = reference.matrix(axis), line_nouns(len(recipe.axes))[k]
        if len(odd := odd_rows(matrix, 0, defined, problem.arithmetic)):
            yield _weights(*_one_row(matrix, defined, odd, worst[2 + k], problem, noun), 0, noun)
            return


def with_taps(graded: Grade, subject: Subject, worst: Index) -> Grade:
    """What the worst output is made of, if that gives its value. Else any evidence that it is not linear."""
    problem, output = subject.own
    defined = defined_taps(problem, worst)
    if problem.data.size * math.sqrt(len(defined)) > _MOST_WORK or not problem.extremes.all_finite:
        return graded
    allowed = _EXPLAINED * abs(float(problem.error(output, worst))) + float(problem.bound[worst])
    try:
        measured, constant = measure_taps(subject, worst, list(defined))
        predicted = constant + sum(weight * float(problem.data[index]) for index, weight in measured.items())
        if not abs(problem.stored(np.array(predicted), output) - output[worst]) <= allowed:
            check_additive(subject, worst)
            return graded
    except NotLinear as evidence:
        return _led_by([str(evidence)], graded)
    except Refused:
        return graded
    name = str(list(worst))
    if not measured:  # which may be because it saturates
        return _led_by([f"{name} is {constant:.4g} for every input that was tried"], graded)
    # Each weight is the difference of two rounded outputs, over half of the input's range.
    doubt = 4 * (problem.arithmetic.storage + problem.arithmetic.whole / np.ptp(subject.levels.astype(float)))
    taps = [Tap(index, measured.get(index, 0), defined.get(index, 0)) for index in measured | defined]
    adds = f"it adds about {constant:.{1 if doubt else 3}g} to {name}" if abs(constant) > allowed else ""
    sums = [_total(name, taps, doubt), _centre(name, taps, doubt), adds]
    return _led_by(sums, graded._replace(facts=(_weights(name, taps, doubt), *graded.facts)))


def rows_that_differ(rows: np.ndarray, count: int, noun: str, only: bool = True) -> str:
    if len(rows) == 1:
        return f"{f'Only {noun}' if only else noun.capitalize()} {rows[0]} differs"
    if len(rows) == count:
        return f"Every {noun} differs"
    if len(rows) == rows[-1] - rows[0] + 1 > 2:
        return f"{noun.capitalize()}s {rows[0]} to {rows[-1]} differ"
    more = [f"{len(rows) - _MOST_SAID:,} more"] if len(rows) > _MOST_SAID else []
    return f"{noun.capitalize()}s {joined([*map(str, rows[:_MOST_SAID]), *more])} differ"


def _led_by(clauses: Sequence[str], graded: Grade) -> Grade:
    """The first clause goes into the lead, and the others come next."""
    clauses = list(filter(None, clauses))
    if clauses:
        graded = graded._replace(lead=f"{graded.lead}: {clauses.pop(0)}")
    return graded._replace(facts=(*(Fact("Measured", f"Also, {clause}.") for clause in clauses), *graded.facts))


def _label(noun: str, problem: Problem) -> str:
    """A gradient's own rows are the input's."""
    return f"output {noun}" if problem.transpose else noun


def _one_row(matrix: Any, rule: Any, odd: np.ndarray, worst: int, problem: Problem, noun: str) -> tuple[str, list[Tap]]:
    """The name and the taps of an odd row: that of the worst value, if it is one."""
    row = worst if worst in odd and not problem.transpose else odd[len(odd) // 2]
    measured, expected = (weights[[row]].toarray()[0, : rule.n_in] for weights in (matrix, reference.matrix(rule)))
    pixels = np.flatnonzero(abs(measured) + abs(expected)).tolist()
    return f"{_label(noun, problem)} {row}", [Tap((j,), measured[j], expected[j]) for j in pixels]


def _rounded(value: float, doubt: float) -> str:
    """With no digit that its doubt leaves open."""
    return f"{round(value, max(2, -math.ceil(math.log10(doubt)))) + 0:.7g}"


def _place(index: Sequence[Any], noun: str) -> str:
    return f"input {noun} {index[0]}" if noun else f"[{', '.join(map(str, index))}]"


def _total(output: str, taps: Sequence[Tap], doubt: float, rule: str = "the definition") -> str:
    measured, expected = sum(tap.measured for tap in taps), sum(tap.expected for tap in taps)
    doubt = max(doubt * math.sqrt(len(taps)), _FINEST)
    if abs(measured - expected) <= doubt:
        return ""
    return f"the weights of {output} add up to {_rounded(measured, doubt)}, where {rule} has {expected:.4g}"


def _centre(output: str, taps: Sequence[Tap], doubt: float, noun: str = "", rule: str = "the definition") -> str:
    """The mean of the inputs' places, by weight. Taps that cancel, or that lie in several planes, have none."""
    places, weights = np.array([tap.input for tap in taps]), np.array([tap[1:] for tap in taps]).T
    totals = weights.sum(axis=1)
    if (2 * abs(totals) <= abs(weights).sum(axis=1)).any() or np.ptp(places[:, : 0 if noun else 2], axis=0).any():
        return ""
    centres = weights @ places / totals[:, None]
    doubt = max(doubt * np.linalg.norm(places - centres[0]) / abs(totals[0]), 10 * _FINEST)
    if np.ptp(centres, axis=0).max() <= doubt:
        return ""
    measured, expected = (_place([_rounded(place, doubt) for place in centre], noun) for centre in centres)
    return f"{output} is centred on {measured}, where {rule} has {expected}"


def _grid(matrix: Any, axis: Resampling, noun: str, rule: str) -> str:
    """The step and the offset of the rows' centres, if they lie on a line that is not the rule's."""
    matrices = matrix, reference.matrix(axis)[:, : axis.n_in]
    rows = np.flatnonzero(sum(abs(weights[:, [0, -1]]).sum(axis=1) for weights in matrices) == 0)  # off the border
    centres = [weights[rows] @ np.arange(axis.n_in) / weights[rows].sum(axis=1) for weights in matrices]
    if len(rows) < _FEWEST_CENTRES or not np.isfinite(centres).all():
        return ""
    # A cubic's centre swings about its coordinate, once in each pixel.
    swings = (np.sin(2 * np.pi * centre).round(3) * axis.filter.overshoots for centre in centres)
    fits = [regress(np.c_[rows, np.ones(len(rows)), swing], y) for swing, y in zip(swings, centres, strict=True)]
    lines = [np.polyval(fit.numbers[:2], rows) for fit in fits]
    allowed = _OFF_LINE if axis.filter.widens else _OFF_LINE_IN_PIXELS
    if np.abs(lines[0] - centres[0]).max() > allowed or np.abs(lines[0] - lines[1]).max() <= allowed:
        return ""
    slack = allowed / 10 / np.array([rows[-1], 1])
    (step, offset), (step_there, offset_there) = (map(shortest, fit.numbers, slack) for fit in fits)
    return (
        f"away from the border, its {noun}s are centred at a step of about {step:.7g} "
        f"and an offset of about {offset:.7g}, where {rule} has about {step_there:.7g} and {offset_there:.7g}"
    )


def _weights(output: str, taps: Sequence[Tap], doubt: float, noun: str = "", rule: str = "the definition") -> Fact:
    """Both weights of the same inputs, the largest differences first. It has no text if none can be seen."""
    least = max(doubt, _FINEST * max((abs(weight) for tap in taps for weight in tap[1:]), default=0))
    taps = [tap for tap in taps if max(abs(tap.measured), abs(tap.expected)) > least]
    taps.sort(key=lambda tap: -round(abs(tap.measured - tap.expected) / least))
    if not taps or abs(taps[0].measured - taps[0].expected) <= least:
        return Fact("Weights", "")

    def shares(weights: Iterator[str]) -> str:
        words = ({"0": "none", "1": "all"}.get(weight, weight) for weight in weights)
        return joined([f"{share} of {_place(tap.input, noun)}" for share, tap in zip(words, taps, strict=False)])

    measured = shares(_rounded(tap.measured, least) for tap in taps[:_MOST_SAID])
    expected = shares(_rounded(tap.expected, min(least, _FINEST)) for tap in taps[:_MOST_SAID])
    more = f" Of {len(taps):,} taps, those differ most." if len(taps) > _MOST_SAID else ""
    text = f"{output.capitalize()} takes {measured}, where {rule} takes {expected}.{more}"
    return Fact("Weights", text, tuple(taps[: _MOST_DRAWN // len(taps[0].input)]))
