"""The sentence above the panels."""

from collections.abc import Container

from ..._case.case import sides
from ..._judge.comparison import Comparison
from ..._judge.judge import shared_kernels
from ..._judge.wording import joined
from .selection import Selection
from .since_saved import since_saved
from .states import STATES
from .view import Panel

_FAULTS = ("defect", "unexplained", "convention")


def headline(result: Comparison, panels: list[Panel], selection: Selection, pending: Container[str]) -> str:
    base = "the reference" if selection.against == "reference" else selection.against
    clauses = _clauses(panels, base)
    if selection[:2] == ("reference", "output"):
        clauses += _same_kernels(result)
    lead = "Gradients against" if selection.of == "grad" else "Against"
    words = f"{lead} {'the float64 reference' if selection.against == 'reference' else base}: "
    words += "; ".join(clauses) or "there is no other run"
    # A fault on the side that is not on show is said too.
    for of in set(sides(result.case)) - {selection.of}:
        faults = [_fault(result, name, of) for name in result.graded if name not in pending]
        if others := _clauses(faults, base):
            words += f". In the {'gradient' if of == 'grad' else of}, {'; '.join(others)}"
    return f"{since_saved(result)} {words}.".strip()


def _fault(result: Comparison, name: str, of: str) -> Panel:
    finding, run = result.finding(name, of=of), result[name]
    if of == "grad" and run.status == "error" and run.output is not None:  # only the backward raised
        return Panel(name, "error")
    return Panel(name, finding.verdict if finding.verdict in _FAULTS else "", causes=", ".join(finding.causes))


def _clauses(panels: list[Panel], base: str) -> list[str]:
    """One for each set of runs with the same state and causes."""
    clauses = []
    for state, look in STATES.items():
        for causes in dict.fromkeys(panel.causes for panel in panels if panel.state == state):
            names = [panel.name for panel in panels if (panel.state, panel.causes) == (state, causes)]
            verbs = {"s": "", "is": "are"} if len(names) > 1 else {"s": "s", "is": "is"}
            clauses.append(f"{joined(names)} {look.phrase.format(base=base, **verbs)} ({causes})".removesuffix(" ()"))
    return clauses


def _same_kernels(result: Comparison) -> list[str]:
    runs = [result[name] for name in result.graded if not result.settings.runners[name].is_earlier]
    natives = [run for run in runs if run.ran == "kernel"]
    twins = [run.name for run in natives[1:] if shared_kernels(run, natives[0], "output")]
    return [f"{joined(twins)} only called {natives[0].name}'s kernel"] if twins else []
