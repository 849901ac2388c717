"""What *Compile with Inductor* shows: the edit in a race with torch's own decomposition."""

from ..._judge.comparison import Comparison
from .. import markup
from ..speed.race import entrants, race_one
from ..speed.results import TORCH


def race_html(result: Comparison) -> str:
    """`result` has the edit's compiled run, which gives its code even if it is too wrong to be timed."""
    runners = entrants(result.settings, {"your edit": result.settings.decomposition})
    race = race_one(result.case, runners, lambda step: None)
    edits = markup.fold("The generated code of your edit", result["compiled"].code)
    torchs = markup.fold("The generated code of torch's own", race.table.set_index("runner")["code"][TORCH])
    return race._repr_html_() + edits + torchs
