"""The button in the explorer that shrinks the gravest fault, and writes a report of it."""

from ..._comparing.comparing import run_case
from ..._judge.comparison import Comparison
from ..._views.live.buttons import Answer, Progress, Question
from ..._views.still import markup

_GRAVEST_FIRST = ("defect", "error", "crashed", "timeout", "unexplained", "convention")


def _shrunk_report(result: Comparison, progress: Progress) -> Answer:
    from ..sharing.report import report
    from .shrink import shrink

    findings = [result.finding(*pair) for pair in result.against_reference()]
    found = [(kind, f) for kind in _GRAVEST_FIRST for f in findings if kind in (f.verdict, result[f.a].status)]
    if not found:
        return Answer("No run failed, or leaves the reference by more than rounding, so there is nothing to report.")
    kind, finding = found[0]
    runner = result.settings.runners[finding.a]
    lead = f"The {kind.replace('crashed', 'crash')} of {finding.a}"
    of = result.side_at_fault(finding.a, "reference", None if finding.verdict == "not-compared" else finding.of)
    if runner.refusal or kind == "timeout":  # each try would take the whole time limit
        lead += ", not shrunk:"
    else:
        small = shrink(result, finding.a, "reference", of, progress)
        result = run_case(small, result.settings.with_runners([runner]))
        lead += f", shrunk to {small!r}:"
    text = report(result, finding.a, "reference", of)
    return Answer(f"<p>{markup.text(lead)}</p>{markup.code(text, wrap=True)}", text)


BUTTONS = [Question("Shrink to a report", _shrunk_report)]
