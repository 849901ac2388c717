"""A finding in words that an engineer could paste into a thread: the cause first, then the evidence."""

import math

import numpy as np

from .._case.case import sampling_scales, wants_grad
from .._case.tensors import to_numpy
from .._runners.run import Run
from .findings import Finding
from .grade import RIGHT, Grade
from .judge import Judge, shared_kernels
from .wording import beside, counted, joined, number, within

_SILENT_DEFAULT = (
    "The documentation promises 1/scale_factor for recompute_scale_factor=False, and is silent on the default, "
    "which takes the same path."
)


def explain(judge: Judge, finding: Finding, a: Run, b: Run, reference: Run) -> str:
    of = finding.of
    if finding.verdict == "not-compared":
        return " ".join(dict.fromkeys(filter(None, (_missing(judge, run, of) for run in (a, b)))))
    grades = judge.grades(a, b, of)
    astray = [run for run, graded in grades.items() if graded.kind not in RIGHT]
    astray.sort(key=lambda run: run.name not in finding.blamed)
    if (
        len(astray) == 2
        and grades[a].words
        and grades[a][:4] == grades[b][:4]
        and grades[a].measured == grades[b].measured
    ):
        sentences = [_astray(judge, a, grades[a], of, twin=b)]
    else:
        sentences = [_astray(judge, run, grades[run], of) for run in astray]
    if not astray or reference not in (a, b):
        sentences.append(_pair(judge, finding, a, b, both_right=not astray))
    for run, graded in grades.items():
        if run not in astray:
            sentences += _not_astray(judge, run, graded, of, None if reference in (a, b) else reference)
    if finding.verdict in RIGHT:
        hidden = max(float(np.max(judge.bound(run, of))) for run in (a, b))
        sentences.append(f"A fault under {number(hidden)} could hide here.")
    if any(graded.kind == "inconclusive" for graded in grades.values()):
        wider = "float64" if judge.problem(of).arithmetic.name == "float32" else "float32"
        sentences.append(f"The bound is over a tenth of the size of the values, so rerun in {wider} to decide.")
    if finding.notes:
        sentences.append(f"Besides, {'; '.join(finding.notes)}.")
    nodes = dict.fromkeys(graded.onnx for graded in grades.values() if graded.onnx)
    return "\n".join([" ".join(filter(None, sentences)), *nodes])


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
    place = f"by up to {number(finding.max_abs)}"
    if saturated := float(judge.saturation(a, b, of, finding.worst)):
        place += f" ({number(saturated)} of that is saturation to the integer range)"
    return f"{both} differ only by rounding, {place}.{twins}"


def _not_astray(judge: Judge, run: Run, graded: Grade, of: str, reference: Run | None) -> list[str]:
    """How near it is to the reference, if that is not the other side, and what wider bound it has earned."""
    sentences = [_right(judge, run, reference, of)] if reference else []
    if graded.row_wide:
        sentences.append(f"{run.name} needs a bound for coordinates that are rounded at the size of the whole row.")
    return [*sentences, *graded.measured]


def _right(judge: Judge, run: Run, reference: Run, of: str) -> str:
    apart = judge.gap(run, reference, of)
    if apart and not apart.unequal:
        return f"{_title(run, of)} equals the reference."
    distance = ""
    if apart and math.isfinite(apart.max_abs):
        saturated = ", saturation included" if judge.saturation(run, reference, of, apart.worst) else ""
        distance = f" (up to {number(apart.max_abs)} from it{saturated})"
    return f"{_title(run, of)} is within rounding of the reference{distance}."


def _astray(judge: Judge, run: Run, graded: Grade, of: str, twin: Run | None = None) -> str:
    """What a side that leaves the reference does, how that was checked, and how far it leaves it.

    A `twin` does the same.
    """
    name = _title(run, of)
    if graded.unsteady:
        return f"{name} gives different results for the same input: its first was right, and a later one was not."
    if graded.words:
        names = [f"{side.name}'s backward" if of == "grad" else side.name for side in filter(None, (run, twin))]
        sentences = _causes(f"Each of {joined(names)}" if twin else names[0], graded)
    else:
        verb = "is wrong" if graded.kind == "defect" else "differs from the reference"
        sentences = [f"{name} {verb} {graded.where or 'in places'}, and no cause was found that has a name."]
    checked = _checked(graded)
    sentences += [*graded.measured, checked] if graded.where else [checked, *graded.measured]
    if graded.others:
        sentences.append(f"This size cannot tell that from a resize that {'; or one that '.join(graded.others)}.")
    if graded.kind == "convention":
        sentences.append("That is another valid convention." if run.ran != "library" else "That is its convention.")
    breach = _breach(judge, run, graded, of)
    sentences.append(f"In {name}, {breach[0].lower()}{breach[1:]}" if twin and breach else breach)
    if graded.how and not graded.causes:
        sentences.append(f"{'That value is' if graded.outside == 1 else 'Those values are'} {graded.how}.")
    case = judge.case
    takes_default = case.recompute_scale_factor is None and sampling_scales(case) and not case.align_corners
    if "scale" in graded.causes and graded.kind == "defect" and takes_default:
        sentences.append(_SILENT_DEFAULT)
    return " ".join(filter(None, sentences))


def _causes(name: str, graded: Grade) -> list[str]:
    """A sentence for each, which claims no more than was checked."""
    first, *rest = dict.fromkeys(graded.words)
    if graded.within is not None and not graded.asked_again:
        return [f"{name} is consistent with a resize that {first}.", *(f"That resize also {words}." for words in rest)]
    lead = f"At this size, {name.replace('Each of', 'each of', 1)}" if graded.only_here else name
    return [f"{lead} {first}.", *(f"It also {words}." for words in rest)]


def _checked(graded: Grade) -> str:
    if graded.within is None:
        return ""
    what = "The measured weights explain" if graded.where else "That explains"
    if graded.asked_again:
        return f"{what} the whole difference, here and on a second input."
    return f"{what} every value {within(graded.within)}, but there was no second run to confirm it."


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
    allowed = f", and rounding allows {number(float(judge.bound(run, of)[at]))}" if math.isfinite(got - want) else ""
    return f"{count} beyond rounding. At {list(at)}: {beside(got, want)}{allowed}."
