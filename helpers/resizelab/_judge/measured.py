"""Facts from measured weights: their total and their centre first, and then the taps of one output."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._causes.regression import regress
from .._causes.search import Rows
from .._causes.subject import Refused, Subject
from .._causes.taps import NotLinear, check_additive, defined_taps, measure_taps
from .._causes.unnamed import odd_rows
from .._recipes.recipe import Recipe
from .._referee import reference
from .._referee.arrays import Index
from .._referee.definition import Axis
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
_ROUGH, _PRINTING = 1e-3, 0.005  # a doubt about a weight that is worth a word, and what two decimals add to it
_FEWEST_CENTRES = 4  # that show a line
_OFF_LINE, _OFF_LINE_IN_PIXELS = 0.08, 0.6  # how far centres may lie from it: of a smooth filter, and of whole pixels


def with_rows(graded: Grade, rows: Rows, problem: Problem, worst: Index) -> Grade:
    """For each axis with odd rows: its sums, which rows they are, and the taps of one."""
    recipe, measured = rows.fit.recipe, [k for k, odd in enumerate(rows.odd) if len(odd)]
    sums = []
    facts = [Fact("Forward", "It is the backward of a resize with these weights." if problem.transpose else "")]
    for k in measured:
        axis, defined, noun = recipe.axes[k], problem.axes[k], line_nouns(len(recipe.axes))[k]
        output, taps = _one_row(recipe, problem, k, rows.odd[k], worst)
        centre = _grid(axis, defined, noun) or _centre(output, taps, axis.weight_doubt, noun)
        total = sum(tap.measured for tap in taps)
        sums += [_total(output, total, taps, axis.weight_doubt * math.sqrt(len(taps))), centre]
        differ = rows_that_differ(rows.odd[k], axis.n_out, _label(problem, k))
        facts += [Fact("Where", f"{differ} from the definition."), _weights(output, taps, axis.weight_doubt, noun)]
    if recipe.pads and any(recipe.fill):
        facts.append(Fact("Fill", f"Where it takes no input, it gives {numbers_words(recipe.fill)}."))
    return _led_by(graded, sums, *facts)


def named_row(recipe: Recipe, problem: Problem, worst: Index) -> Fact:
    """For the first axis on which a named resize has other weights than the definition: the taps of one row."""
    for k, (axis, defined) in enumerate(zip(recipe.axes, problem.axes, strict=True)):
        if len(odd := odd_rows(reference.matrix(axis), 0, defined, problem.arithmetic)):
            return _weights(*_one_row(recipe, problem, k, odd, worst), 0, line_nouns(len(recipe.axes))[k])
    return Fact("Weights", "")


def with_taps(graded: Grade, subject: Subject, worst: Index) -> Grade:
    """What the worst output is made of, if that gives its value. Else any evidence that it is not linear."""
    problem, output = subject.own
    defined = defined_taps(problem, worst)
    if problem.data.size * math.sqrt(len(defined)) > _MOST_WORK or not problem.extremes.all_finite:
        return graded
    allowed = _EXPLAINED * abs(float(problem.error(output, worst))) + float(problem.bound[worst])
    try:
        measured, constant, missed = measure_taps(subject, worst, list(defined))
        predicted = constant + sum(weight * float(problem.data[index]) for index, weight in measured.items())
        if not abs(problem.stored(np.array(predicted), output) - output[worst]) <= allowed:
            check_additive(subject, worst)
            return graded
        # A faint tap can be lost in the output's rounding, so the total is measured on flat inputs.
        low, high = subject.levels[[0, -1]]
        flats = subject.outputs(np.full(problem.data.shape, level) for level in (low, high))
        dark, bright = (float(flat[worst]) for flat in flats)
    except NotLinear as evidence:
        return _led_by(graded, [str(evidence)])
    except Refused:
        return graded
    name = str(list(worst))
    if not measured:  # which may be because it saturates
        return _led_by(graded, [f"{name} is {constant:.4g} for every input that was tried"])
    # Each weight is the difference of two rounded outputs, over half of the input's range.
    rounding = problem.arithmetic.storage + problem.arithmetic.whole / np.ptp(subject.levels.astype(float))
    doubt = max(4 * rounding, missed)  # code that rounds on the way is only nearly linear
    taps = [Tap(index, measured.get(index, 0), defined.get(index, 0)) for index in measured | defined]
    total = (bright - dark) / (float(high) - float(low))
    offset = dark - total * float(low)
    adds = f"it adds about {offset:.2g} to {name}" if abs(offset) > allowed else ""
    sums = [_total(name, total, taps, doubt * max(1, abs(total))), _centre(name, taps, doubt), adds]
    return _led_by(graded, sums, _weights(name, taps, doubt))


def rows_that_differ(rows: np.ndarray, count: int, noun: str) -> str:
    if len(rows) == 1:
        return f"{noun.capitalize()} {rows[0]} differs"
    if len(rows) == count:
        return f"Every {noun} differs"
    if len(rows) == rows[-1] - rows[0] + 1 > 2:
        return f"{noun.capitalize()}s {rows[0]} to {rows[-1]} differ"
    first = [*map(str, rows[:_MOST_SAID])]
    listed = f"{', '.join(first)}, … ({len(rows):,} in all)" if len(rows) > _MOST_SAID else joined(first)
    return f"{noun.capitalize()}s {listed} differ"


def _led_by(graded: Grade, clauses: Sequence[str], *facts: Fact) -> Grade:
    """The first clause goes into the lead. The others, and then the facts, go before the grade's own."""
    clauses = list(filter(None, clauses))
    also = (Fact("Measured", f"Also, {clause}.") for clause in clauses[1:])
    return graded._replace(lead=": ".join([graded.lead, *clauses[:1]]), facts=(*also, *facts, *graded.facts))


def _label(problem: Problem, k: int) -> str:
    """The noun for an output along axis k. A gradient's own rows are the input's."""
    return ("output " if problem.transpose else "") + line_nouns(len(problem.axes))[k]


def _one_row(recipe: Recipe, problem: Problem, k: int, odd: np.ndarray, worst: Index) -> tuple[str, list[Tap]]:
    """The name and the taps of an odd row of axis k: that of the worst value, if it is one."""
    row = worst[2 + k] if worst[2 + k] in odd and not problem.transpose else odd[len(odd) // 2]
    measured, expected = (reference.matrix(axes[k])[[row]].toarray()[0] for axes in (recipe.axes, problem.axes))
    pixels = np.flatnonzero(abs(measured[: len(expected)]) + abs(expected)).tolist()
    return f"{_label(problem, k)} {row}", [Tap((j,), measured[j], expected[j]) for j in pixels]


def _rounded(value: float, doubt: float) -> str:
    """With no digit that its doubt leaves open."""
    return f"{round(value, max(2, -math.ceil(math.log10(doubt)))) + 0:.7g}"


def _place(index: Sequence[Any], noun: str) -> str:
    return f"input {noun} {index[0]}" if noun else f"[{', '.join(map(str, index))}]"


def _total(output: str, measured: float, taps: Sequence[Tap], doubt: float) -> str:
    expected = sum(tap.expected for tap in taps)
    doubt = max(doubt, _FINEST)
    if abs(measured - expected) <= doubt:
        return ""
    return f"the weights of {output} add up to {_rounded(measured, doubt)}, where the definition has {expected:.4g}"


def _centre(output: str, taps: Sequence[Tap], doubt: float, noun: str = "") -> str:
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
    return f"{output} is centred on {measured}, where the definition has {expected}"


def _grid(axis: Axis, defined: Axis, noun: str) -> str:
    """The step and the offset of the rows' centres, if they lie on a line that is not the definition's."""
    matrices = reference.matrix(axis)[:, : axis.n_in], reference.matrix(defined)
    rows = np.flatnonzero(sum(abs(weights[:, [0, -1]]).sum(axis=1) for weights in matrices) == 0)  # off the border
    centres, due = (weights[rows] @ np.arange(axis.n_in) / weights[rows].sum(axis=1) for weights in matrices)
    if len(rows) < _FEWEST_CENTRES or not np.isfinite(centres).all():
        return ""
    # A cubic's centre swings about its coordinate, once in each pixel.
    swing = np.sin(2 * np.pi * centres).round(3) * defined.filter.overshoots
    step, offset, _ = regress(np.c_[rows, np.ones(len(rows)), swing], centres).numbers
    start = np.mean(due - defined.step * rows) if defined.filter.copies else float(defined.grid[0])
    line, allowed = step * rows + offset, _OFF_LINE if defined.filter.widens else _OFF_LINE_IN_PIXELS
    if np.abs(line - centres).max() > allowed or np.abs(line - defined.step * rows - start).max() <= allowed:
        return ""
    doubt = allowed / 100 / rows[-1]
    return (
        f"away from the border, its {noun}s are centred at a step of about {_rounded(step, doubt)} and an offset "
        f"of about {_rounded(offset, allowed)}, where the definition has {_rounded(defined.step, doubt)} and "
        f"{_rounded(start, allowed)}"
    )


def _weights(output: str, taps: Sequence[Tap], doubt: float, noun: str = "") -> Fact:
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
    more = " Of its taps, those differ most." if len(taps) > _MOST_SAID else ""
    rough = f" The measured ones may be off by about {doubt + _PRINTING:.1g}." if doubt > _ROUGH else ""
    text = f"{output.capitalize()} takes {measured}, where the definition takes {expected}.{more}{rough}"
    return Fact("Weights", text, tuple(taps[: _MOST_DRAWN // len(taps[0].input)]))
