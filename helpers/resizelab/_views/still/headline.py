"""The sentence above the panels."""

from collections.abc import Container

from ..._case.case import sides
from ..._judge.comparison import Comparison
from ..._judge.judge import shared_kernels
from ..._judge.wording import joined
from ..._probes.rerun import since_saved
from .selection import Selection
from .view import Panel

_PHRASES = {  # for one runner, and for several, the gravest first
    "defect": ("shows a defect", "show a defect"),
    "error": ("raised an error", "raised errors"),
    "crashed": ("crashed", "crashed"),
    "timeout": ("timed out", "timed out"),
    "other form": ("has the values of {base} in another form", "have the values of {base} in another form"),
    "identical": ("is identical to {base}", "are identical to {base}"),
    "rounding": ("differs only by rounding", "differ only by rounding"),
    "same-kernel": ("ran the same kernel as {base}, which proves nothing",) * 2,
    "inconclusive": ("is inconclusive in this dtype", "are inconclusive in this dtype"),
    "convention": ("differs by convention", "differ by convention"),
    "unexplained": ("differs for no reason found", "differ for no reason found"),
    "differs": ("differs beyond rounding", "differ beyond rounding"),
    "checking": ("is being checked", "are being checked"),
    "unsupported": ("cannot run this case", "cannot run this case"),
    "not-compared": ("has nothing to compare", "have nothing to compare"),
    "interrupted": ("was interrupted", "were interrupted"),
    "running": ("is still running", "are still running"),
}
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
    for state, phrases in _PHRASES.items():
        for causes in dict.fromkeys(panel.causes for panel in panels if panel.state == state):
            names = [panel.name for panel in panels if (panel.state, panel.causes) == (state, causes)]
            clause = f"{joined(names)} {phrases[len(names) > 1].format(base=base)}"
            clauses.append(f"{clause} ({causes})" if causes else clause)
    return clauses


def _same_kernels(result: Comparison) -> list[str]:
    runs = [result[name] for name in result.graded if not result.settings.runners[name].is_earlier]
    natives = [run for run in runs if run.ran == "kernel"]
    twins = [run.name for run in natives[1:] if shared_kernels(run, natives[0], "output")]
    return [f"{joined(twins)} only called {natives[0].name}'s kernel"] if twins else []
