"""The sentence above the panels."""

from typing import Any

from ..._judge.comparison import Comparison
from ..._judge.judge import shared_kernels
from ..._judge.wording import joined
from ..._probes.rerun import since_saved
from .selection import Selection

_PHRASES = {  # for one runner, and for several, the gravest first
    "defect": ("shows a defect", "show a defect"),
    "error": ("raised an error", "raised errors"),
    "crashed": ("crashed", "crashed"),
    "timeout": ("timed out", "timed out"),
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


def headline(result: Comparison, panels: list[dict[str, Any]], selection: Selection) -> str:
    base = "the reference" if selection.against == "reference" else selection.against
    groups: dict[tuple[str, str], list[str]] = {}
    for state in _PHRASES:
        for panel in panels:
            if panel["state"] == state:
                groups.setdefault((state, panel["causes"]), []).append(panel["name"])
    clauses = []
    for (state, causes), names in groups.items():
        clause = f"{joined(names)} {_PHRASES[state][len(names) > 1].format(base=base)}"
        clauses.append(f"{clause} ({causes})" if causes else clause)
    if selection.against == "reference" and selection.of == "output":
        clauses += _same_kernels(result)
    lead = "Gradients against" if selection.of == "grad" else "Against"
    words = f"{lead} {'the float64 reference' if selection.against == 'reference' else base}: "
    return f"{since_saved(result)} {words}{'; '.join(clauses) or 'there is no other run'}.".strip()


def _same_kernels(result: Comparison) -> list[str]:
    runs = [result[name] for name in result.graded if not result.settings.runners[name].is_earlier]
    natives = [run for run in runs if run.ran == "kernel"]
    twins = [run.name for run in natives[1:] if shared_kernels(run, natives[0], "output")]
    return [f"{joined(twins)} only called {natives[0].name}'s kernel"] if twins else []
