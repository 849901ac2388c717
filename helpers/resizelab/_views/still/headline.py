"""The sentence above the panels."""

from ..._judge.comparison import Comparison
from ..._judge.outcome import FAILURES, GRAVEST_FIRST
from ..._judge.wording import joined
from .selection import Selection
from .since_saved import since_saved
from .states import PHRASES
from .view import Panel


def headline(result: Comparison, panels: list[Panel], selection: Selection) -> str:
    is_reference = selection.against == "reference"
    clauses = _clauses(panels, "the reference" if is_reference else selection.against)
    lead = "Gradients against" if selection.of == "grad" else "Against"
    base = "the float64 reference" if is_reference else selection.against
    return f"{since_saved(result)} {lead} {base}: {'; '.join(clauses) or 'there is no other run'}.".strip()


def _clauses(panels: list[Panel], base: str) -> list[str]:
    """One for each set of runs with the same state and causes, the gravest first."""
    clauses = []
    # A difference whose cause is still to come may yet be a failure. Other runs with no outcome come last.
    for state in dict.fromkeys([*FAILURES, "differs", *GRAVEST_FIRST, *PHRASES]):
        for causes in dict.fromkeys(panel.causes for panel in panels if panel.state == state):
            names = [panel.name for panel in panels if (panel.state, panel.causes) == (state, causes)]
            verbs = {"s": "", "is": "are"} if len(names) > 1 else {"s": "s", "is": "is"}
            clause = f"{joined(names)} {PHRASES[state].format(base=base, **verbs)}"
            clauses.append(f"{clause} ({causes})" if causes else clause)
    return clauses
