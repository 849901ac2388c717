"""The explanation of a pair of runs: what is wrong first, and then the evidence."""

import math
from collections.abc import Iterator

import numpy as np

from .._case.case import sampling_scales, wants_grad
from .._runners.run import Run
from .explanation import Explanation, Fact
from .findings import Finding
from .grade import RIGHT, Grade
from .judge import Judge, shared_kernels
from .wording import number

_SILENT_DEFAULT = (
    "The documentation promises 1/scale_factor for recompute_scale_factor=False, and is silent on the default, "
    "which takes the same path."
)
_NO_WITNESS = "Inductor's code is made from the decomposition, so neither is an independent witness to the other."


def explain(judge: Judge, finding: Finding, a: Run, b: Run, reference: Run) -> Explanation:
    of = finding.of
    if finding.verdict == "not-compared":
        return Explanation(" ".join(dict.fromkeys(filter(None, (_missing(judge, run, of) for run in (a, b))))))
    grades = judge.grades(a, b, of)
    wrong = {run: graded for run, graded in grades.items() if graded.kind not in RIGHT}
    facts = list(_faults(judge, finding, wrong))
    if not wrong or reference not in (a, b):
        facts.append(Fact("Apart", _pair(judge, finding, a, b, both_right=not wrong)))
    if {a.ran, b.ran} == {"generated", "decomposition"} and judge.case.mode != "area":
        facts.append(Fact("Witness", _NO_WITNESS))
    for run in (run for run in grades if run not in wrong):
        if reference not in (a, b):
            facts.append(Fact("Right", _right(judge, run, reference, of)))
        facts += grades[run].facts
    if finding.verdict in RIGHT:
        hidden = max(float(np.max(judge.bound(run, of))) for run in (a, b))
        facts.append(Fact("Bound", f"A fault under {number(hidden)} could hide here."))
    if any(graded.kind == "inconclusive" for graded in grades.values()):
        wider = "float64" if judge.problem(of).arithmetic.name == "float32" else "float32"
        advice = f"The bound is over a tenth of the size of the values, so rerun in {wider} to decide."
        facts.append(Fact("Next", advice))
    facts += [Fact("Note", f"Besides, {note}.") for note in finding.notes]
    return Explanation(facts[0].text, facts[1:])


def _title(run: Run, of: str) -> str:
    name = "the reference" if run.ran == "reference" else run.name
    return f"the gradient of {name}" if of == "grad" else name


def _missing(judge: Judge, run: Run, of: str) -> str:
    if of == "grad" and not wants_grad(judge.case):
        return "There is no gradient: the case needs requires_grad=True and grad_mode='grad'."
    if run.values(of) is not None:
        return "" if len(judge.case.input) else "The batch is empty, so there are no values to compare."
    if run.status != "ok":
        return f"{run.name} has no {'gradient' if of == 'grad' else 'output'} ({run.status}). {run.message}"
    return f"{run.name} has no gradient. {run.message}".strip()


def _faults(judge: Judge, finding: Finding, grades: dict[Run, Grade]) -> Iterator[Fact]:
    """For each side that leaves the reference, the blamed one first: its lead, then its facts."""
    runs = sorted(grades, key=lambda run: run.name not in finding.blamed)
    names = [run.name for run in runs]
    if finding.of == "grad":  # where it is wrong is said of the gradient, and what it does of the backward
        names = [f"the {'gradient' if grades[run].symptom else 'backward'} of {run.name}" for run in runs]
    if len(runs) == 2 and finding.causes and _causes(grades[runs[0]]) == _causes(grades[runs[1]]):
        names = [f"{names[0]}, like {names[1]},"]
    case = judge.case
    takes_default = case.recompute_scale_factor is None and sampling_scales(case) and not case.align_corners
    for run, name in zip(runs, names, strict=False):
        graded = grades[run]
        yield Fact("Other side", f"{'At this size, ' if graded.only_here else ''}{name} {graded.lead}.")
        yield from graded.facts
        if graded.kind == "convention":
            yield Fact("Verdict", f"That is {'its' if run.ran == 'library' else 'another valid'} convention.")
        if "scale" in graded.causes and graded.kind == "defect" and takes_default:
            yield Fact("Verdict", _SILENT_DEFAULT)


def _causes(graded: Grade) -> tuple:
    """All that is said of them."""
    return graded.kind, graded.lead, graded.only_here, [fact for fact in graded.facts if fact.topic == "Cause"]


def _pair(judge: Judge, finding: Finding, a: Run, b: Run, both_right: bool) -> str:
    of, values = finding.of, a.values(finding.of)
    both = f"{_title(a, of)} and {_title(b, of)}"
    if finding.verdict == "same-kernel":
        kernel = shared_kernels(a, b, of)[0]
        return f"{both} are equal because both ran the native kernel {kernel}, which proves nothing."
    if finding.worst is None or values is None:  # a note gives any two shapes
        return ""
    if not finding.unequal:
        return f"{both} are identical in all {values.numel():,} values."
    if not both_right:
        return f"{both} are up to {number(finding.max_abs)} apart." if math.isfinite(finding.max_abs) else ""
    if not math.isfinite(finding.max_abs):
        return f"{both} differ only by rounding, which takes a value past the largest that the type holds."
    saturated = float(judge.saturation(a, b, of, finding.worst))
    share = f" ({number(saturated)} of that is saturation to the integer range)" if saturated else ""
    if finding.verdict == "inconclusive":
        return f"{both} differ by up to {number(finding.max_abs)}{share}, which may or may not be rounding."
    return f"{both} differ only by rounding, by up to {number(finding.max_abs)}{share}."


def _right(judge: Judge, run: Run, reference: Run, of: str) -> str:
    apart = judge.gap(run, reference, of)
    distance = f" (up to {number(apart.max_abs)} from it)" if apart and 0 < apart.max_abs < math.inf else ""
    saturates = apart and judge.saturation(run, reference, of, apart.worst)
    return f"{_title(run, of)} is within rounding{' and saturation' if saturates else ''} of the reference{distance}."
