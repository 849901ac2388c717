"""The button in the explorer that shrinks the gravest fault, and writes a report of it."""

from ..._comparing.comparing import run_case
from ..._judge.comparison import Comparison
from ..._judge.outcome import DIFFERENCES, FAILURES
from ..._views.live.buttons import Answer, Progress, Question
from .. import markup


def _shrunk_report(result: Comparison, progress: Progress) -> Answer:
    from ..sharing.report import report
    from .shrink import shrink

    name = min(result.graded, key=lambda name: result.outcome(name).rank, default=None)
    if name is None or result.outcome(name).state not in FAILURES + DIFFERENCES:
        return Answer("No run failed, or leaves the reference by more than rounding, so there is nothing to report.")
    outcome = result.outcome(name)
    runner = result.settings.runners[name]
    lead = f"{name}: {outcome}"
    of = outcome.of if result[name].grad is not None else "output"
    if runner.refusal or outcome.state == "timeout":  # each try would take the whole time limit
        lead += ", not shrunk:"
    else:
        small = shrink(result, name, "reference", of, progress)
        result = run_case(small, result.settings.with_runners([runner]))
        lead += f", shrunk to {small!r}:"
    text = report(result, name, "reference", of)
    return Answer(f"<p>{markup.text(lead)}</p>{markup.code(text, wrap=True)}", text)


BUTTONS = [Question("Shrink to a report", "What is the smallest case with the gravest fault?", _shrunk_report)]
