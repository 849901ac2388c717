"""A finding in words that an engineer could paste into a thread: the cause first, then the evidence."""

import math

import numpy as np

from .._case.case import sampling_scales, wants_grad
from .._case.tensors import to_numpy
from .._runners.run import Run
from .findings import Finding
from .grades import RIGHT, Grade
from .judge import Judge, shared_kernels
from .wording import counted, joined, number, within

_SILENT_DEFAULT = (
    "The documentation promises 1/scale_factor for recompute_scale_factor=False, and is silent on the default, "
    "which takes the same path."
)


def explain(judge: Judge, finding: Finding, a: Run, b: Run, reference: Run) -> str:
    of = finding.of
    if finding.verdict == "not-compared":
        return " ".join(dict.fromkeys(filter(None, (_missing(judge, run, of) for run in (a, b)))))
    grades = {run: graded for run in (a, b) if (graded := judge.grade(run, of))}
    astray = [run for run, graded in grades.items() if graded.kind not in RIGHT]
    astray.sort(key=lambda run: run.name not in finding.blamed)
    sentences = [_astray(judge, run, grades[run], of) for run in astray]
    if not astray or reference not in (a, b):
        sentences.append(_pair(judge, finding, a, b, both_right=not astray))
    if reference not in (a, b):
        sentences += [_right(judge, run, reference, of) for run in grades if run not in astray]
    sentences += [
        f"{run.name} rounds its coordinates at the size of the whole row, as grid_sample does, so it gets that bound."
        for run, graded in grades.items()
        if graded.row_wide
    ]
    if finding.verdict in RIGHT:
        hidden = max(float(np.max(judge.bound(run, of))) for run in (a, b))
        sentences.append(f"A fault smaller than the bound, which reaches {number(hidden)}, could hide here.")
    if any(graded.kind == "inconclusive" for graded in grades.values()):
        wider = "float64" if judge.problem(of).arithmetic.name == "float32" else "float32"
        sentences.append(f"The bound is over a tenth of the size of the values, so rerun in {wider} to decide.")
    if finding.notes:
        sentences.append(f"Besides, {'; '.join(finding.notes)}.")
    return " ".join(sentences)


def _title(run: Run, of: str = "output") -> str:
    name = "the reference" if run.ran == "reference" else run.name
    return f"{name}'s gradient" if of == "grad" else name


def _missing(judge: Judge, run: Run, of: str) -> str:
    if not len(judge.case.input):
        return "The batch is empty, so there are no values to compare."
    if of == "grad" and not wants_grad(judge.case):
        return "There is no gradient: the case needs requires_grad=True and grad_mode='grad'."
    if run.values(of) is not None:
        return ""
    if run.status != "ok":
        return f"{run.name} has no {'gradient' if of == 'grad' else 'output'} ({run.status}). {run.message}"
    return f"{run.name} has no gradient. {run.message}".strip()


def _pair(judge: Judge, finding: Finding, a: Run, b: Run, both_right: bool) -> str:
    of = finding.of
    both = f"{_title(a, of)} and {_title(b, of)}"
    if finding.verdict == "same-kernel":
        return (
            f"{both} are equal because both ran the native kernel {shared_kernels(a, b, of)[0]}, which proves nothing."
        )
    twins = ""
    if {a.ran, b.ran} == {"generated", "decomposition"} and judge.case.mode != "area":
        twins = " Inductor's code is made from the decomposition, so neither is an independent witness to the other."
    values = a.values(of)
    assert values is not None
    if finding.worst is None:
        return f"{both} differ in shape."
    if not finding.unequal:
        return f"{both} are identical in all {values.numel():,} values.{twins}"
    if not both_right:
        return f"{both} are up to {number(finding.max_abs)} apart.{twins}" if math.isfinite(finding.max_abs) else twins
    if not math.isfinite(finding.max_abs):
        return f"{both} differ only by rounding, which takes a value past the largest that the type holds.{twins}"
    place = f"by up to {number(finding.max_abs)} at {list(finding.worst)}, where it allows {number(finding.bound)}"
    if saturated := float(judge.saturation(a, b, of, finding.worst)):
        place += f" ({number(saturated)} of that is saturation to the integer range)"
    return f"{both} differ only by rounding: {place}.{twins}"


def _right(judge: Judge, run: Run, reference: Run, of: str) -> str:
    apart = judge.gap(run, reference, of)
    if apart and not apart.unequal:
        return f"{_title(run, of)} equals the reference."
    distance = ""
    if apart and math.isfinite(apart.max_abs):
        saturated = ", saturation included" if judge.saturation(run, reference, of, apart.worst) else ""
        distance = f" (up to {number(apart.max_abs)} from it{saturated})"
    return f"{_title(run, of)} is within rounding of the reference{distance}."


def _astray(judge: Judge, run: Run, graded: Grade, of: str) -> str:
    """What a side that leaves the reference does, how far it leaves it, and how that was confirmed."""
    name = _title(run, of)
    if graded.unsteady:
        return f"{name} gives different results for the same input: its first was right, and a later one was not."
    name = f"{run.name}'s backward" if of == "grad" and graded.causes else name
    sentences = [f"{'It also' if k else name} {words}." for k, words in enumerate(dict.fromkeys(graded.words))]
    if not sentences:
        verb = "is wrong" if graded.kind == "defect" else "differs from the reference"
        sentences.append(f"{name} {verb} {graded.where or 'in places'}, and no cause was found that has a name.")
    if graded.kind == "convention":
        sentences.append("That is another valid convention." if run.ran != "library" else "That is its convention.")
    sentences += [*graded.measured, _breach(judge, run, graded, of)]
    if graded.how and not graded.causes:
        sentences.append(f"{'That value is' if graded.outside == 1 else 'Those values are'} {graded.how}.")
    sentences.append(_confirmation(graded))
    case = judge.case
    if (
        "scale" in graded.causes
        and graded.kind == "defect"
        and case.recompute_scale_factor is None
        and sampling_scales(case)
        and not case.align_corners
    ):
        sentences.append(_SILENT_DEFAULT)
    return " ".join(filter(None, sentences))


def _breach(judge: Judge, run: Run, graded: Grade, of: str) -> str:
    problem, values = judge.problem(of), run.values(of)
    assert values is not None
    if graded.breach is None:
        if {"truncation", "gain"} & set(graded.causes) and graded.within is not None:
            mean = float(np.nanmean(problem.error(to_numpy(values))))
            return f"No single value is beyond rounding, but the errors lean one way: their mean is {number(mean)}."
        return ""
    at = graded.breach
    got, want = float(values[at]), float(problem.expected[at])
    count = f"{graded.outside:,} of {counted(values.numel(), 'value')} {'is' if graded.outside == 1 else 'are'}"
    words = f"{count} beyond rounding: at {list(at)} it has {got:.7g} for {want:.7g}"
    error, bound = abs(float(problem.error(to_numpy(values), at))), float(problem.bound[at])
    if not math.isfinite(error):
        return f"{words}."
    off, allowed = (number(value) if number(error) != number(bound) else f"{value:.9g}" for value in (error, bound))
    return f"{words}, off by {off} where rounding allows {allowed}."


def _confirmation(graded: Grade) -> str:
    if graded.within is None:
        return ""
    words = "The measured weights give" if graded.where else "Changed so, the reference gives"
    words += f" every value {within(graded.within)}. "
    words += "Confirmed on a second input." if graded.asked_again else "There was no second run to confirm it."
    if graded.others:
        words += f" Other explanations fit too: it {joined(graded.others, 'or it')}."
    return words
