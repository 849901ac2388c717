"""Which resize made this output?"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._causes.fit import Fit
from ..._causes.search import Search
from ..._judge.onnx import onnx_words
from ..._judge.wording import counted, joined
from ..._recipes.recipe import Recipe
from .describing import describe, resize_words, within
from .missed import not_found
from .pair import Pair, readings
from .porting import port
from .record import Identified
from .simplest import simplest

_MOST_SAID, _MOST_OTHERS = 3, 12  # other recipes: in the description, and in all
_TRY_NOISE = "The function itself would tell more, or its output for noise of another size, from rl.pattern."


@np.errstate(all="ignore")
def identify(input: Any, output: Any, atol: float | None) -> Identified:
    missed = []
    for pair in readings(input, output, atol):
        search, rivals = simplest(pair.subject)
        if search.fit:
            match = _found(pair._replace(subject=search.subject), search.fit, rivals)
            if match.found:
                return match
        missed.append(match if search.fit else search)
    matches = (not_found(each) if isinstance(each, Search) else each for each in missed)
    return min(matches, key=lambda match: match.max_abs)


def _found(pair: Pair, fit: Fit, rivals: Sequence[Recipe]) -> Identified:
    ported, (definition, output) = port(pair, fit), pair.subject.own
    fit, calls, was_asked = ported.fit, ported.calls, bool(pair.subject.ask)
    problem = fit.on(pair.subject.own)
    words = describe(fit, definition, ported.rule.words if ported.rule else "", ported.scaled)
    if not calls:
        return Identified(False, f"No code could be written for it: {words}", np.inf, problem, output)
    lead = "It is" if ported.rule else "At this size, it is" if was_asked else "It is consistent with"
    sentences = [f"{lead} {words}", f"The torch code gives every value {within(ported.max_abs)}."]
    if fit.recipe.effect("alpha") and fit.arithmetic.whole and ported.max_abs:
        sentences.append("Where alpha is faint, the division magnifies one level of rounding.")
    sentences.append("That holds on a second input too." if was_asked else "There was no second run to confirm it.")
    sentences.append(ported.checked)
    libraries = [call.name for call in calls.values() if call.name]
    if libraries:
        sentences.append(f"Its resize can be done by {joined(libraries, 'or by')}.")
    others = () if ported.rule else _others(fit.recipe, rivals)  # other sizes have told them apart
    if others:
        listed = "; ".join(others[:_MOST_SAID]).replace(". At", ", and at")
        more = "; and more" if len(others) > _MOST_SAID else ""
        sentences.append(f"This input cannot tell it from {counted(len(others), 'other resize')}: {listed}{more}.")
        if not was_asked:
            sentences.append(_TRY_NOISE)
    description = "\n".join(filter(None, [" ".join(sentences), onnx_words(fit)]))
    sources = {library: call.source for library, call in calls.items()}
    keywords = calls["torch"].keywords
    return Identified(True, description, ported.max_abs, problem, output, True, others, keywords, sources)


def _others(recipe: Recipe, rivals: Sequence[Recipe]) -> tuple[str, ...]:
    """In words. One that has the same weights counts too, as it differs at another size."""
    distinct = dict.fromkeys(map(resize_words, [recipe, *rivals]))
    return tuple(distinct)[1 : _MOST_OTHERS + 1]
