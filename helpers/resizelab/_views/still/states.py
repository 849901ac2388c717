"""How each state of a run is shown. A state is that of its `Outcome`, or what is being waited for."""

from collections.abc import Sequence

from ..._judge.outcome import FAILURES

TONES = {  # background and text
    "good": ("#d3f0dc", "#0b5227"),
    "neutral": ("#e4e4e4", "#333333"),
    "differs": ("#fbdc9b", "#533500"),
    "unknown": ("#e3d5f7", "#41207a"),
    "bad": ("#b3202c", "#ffffff"),
}
_TONE_OF = {"unexplained": "unknown", "convention": "differs", "rounding": "good", "identical": "good"}

# In a headline, of one run. "{s}" and "{is}" follow the number of runs.
PHRASES = {
    "defect": "show{s} a defect",
    "crashed": "crashed",
    "error": "ended in an error",
    "timeout": "timed out",
    "no gradient": "give{s} no gradient",
    "other form": "return{s} another form",
    "changed input": "wrote to the input",
    "drift": "give{s} another result on a later call",
    "unexplained": "differ{s} for no reason found",
    "convention": "differ{s} by convention",
    "inconclusive": "{is} inconclusive in this dtype",
    "rounding": "differ{s} only by rounding",
    "identical": "{is} identical to {base}",
    "same-kernel": "ran the same kernel as {base}, which proves nothing",
    "unsupported": "cannot run this case",
    "not-compared": "give{s} nothing to compare",
    # These have no outcome yet.
    "differs": "differ{s} beyond rounding",
    "checking": "{is} being checked",
    "interrupted": "did not finish, after an interrupt",
    "running": "{is} still running",
}


def tone(state: str, causes: Sequence[str] = ()) -> str:
    """Green is only for agreement that proves something, and that has no cause beside it."""
    if state in FAILURES:
        return "bad"
    usual = _TONE_OF.get(state, "neutral")
    return "differs" if causes and usual == "good" else usual
