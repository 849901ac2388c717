"""How each state of a run is shown. A state is a verdict, a run's status, or what is being waited for."""

from collections.abc import Sequence
from typing import NamedTuple

TONES = {  # background and text
    "good": ("#d3f0dc", "#0b5227"),
    "neutral": ("#e4e4e4", "#333333"),
    "differs": ("#fbdc9b", "#533500"),
    "unknown": ("#e3d5f7", "#41207a"),
    "bad": ("#b3202c", "#ffffff"),
}


class Look(NamedTuple):
    tone: str
    mark: str  # on a failure map, so that colour is never the only sign
    phrase: str  # in a headline, of one run; "{s}" and "{is}" follow the number of runs


STATES = {  # the gravest first
    "defect": Look("bad", "✕", "show{s} a defect"),
    "crashed": Look("bad", "!", "crashed"),
    "error": Look("bad", "E", "raised an error"),
    "timeout": Look("bad", "T", "timed out"),
    "other form": Look("bad", "F", "give{s} the values of {base} in another form"),
    "unexplained": Look("unknown", "?", "differ{s} for no reason found"),
    "differs": Look("neutral", "", "differ{s} beyond rounding"),
    "convention": Look("differs", "c", "differ{s} by convention"),
    "inconclusive": Look("neutral", "~", "{is} inconclusive in this dtype"),
    "rounding": Look("good", "≈", "differ{s} only by rounding"),
    "identical": Look("good", "=", "{is} identical to {base}"),
    "same-kernel": Look("neutral", "k", "ran the same kernel as {base}, which proves nothing"),
    "checking": Look("neutral", "", "{is} being checked"),
    "unsupported": Look("neutral", "–", "cannot run this case"),
    "not-compared": Look("neutral", "–", "give{s} nothing to compare"),
    "interrupted": Look("neutral", "", "did not finish, after an interrupt"),
    "running": Look("neutral", "", "{is} still running"),
}


def tone(state: str, causes: Sequence[str] = ()) -> str:
    """Green is only for agreement that proves something, and that has no cause beside it."""
    return "differs" if causes and STATES[state].tone == "good" else STATES[state].tone
