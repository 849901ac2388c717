"""A finding in words that an engineer could paste into a thread."""

import numpy as np

from .._case.case import wants_grad
from .._runners.run import Run
from .findings import Finding, Judge, shared_kernels
from .wording import number


def explain(judge: Judge, finding: Finding, a: Run, b: Run, reference: Run) -> str:
    of = finding.of
    if finding.verdict == "not-compared":
        return " ".join(dict.fromkeys(filter(None, (_missing(judge, run, of) for run in (a, b)))))
    sentences = [_pair(judge, finding, a, b)]
    if reference not in (a, b) or finding.verdict != "identical":
        sentences += [_side(judge, run, reference, of, reference in (a, b)) for run in (a, b) if run is not reference]
    if finding.verdict in ("rounding", "inconclusive"):
        hidden = max(float(np.max(judge.bound(run, of))) for run in (a, b))
        sentences.append(f"A fault smaller than the bound, which reaches {number(hidden)}, could hide here.")
    if any(graded and graded.kind == "inconclusive" for graded in (judge.grade(run, of) for run in (a, b))):
        wider = "float64" if judge.problem(of).arithmetic.name == "float32" else "float32"
        sentences.append(f"The bound is over a tenth of the size of the values, so rerun in {wider} to decide.")
    if finding.notes:
        text = "; ".join(finding.notes)
        sentences.append(f"Besides, {text}.")
    return " ".join(sentences)


def _title(run: Run) -> str:
    return "the reference" if run.ran == "reference" else run.name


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


def _pair(judge: Judge, finding: Finding, a: Run, b: Run) -> str:
    both = f"{'The gradients of ' * (finding.of == 'grad')}{_title(a)} and {_title(b)}"
    if finding.verdict == "same-kernel":
        kernel = shared_kernels(a, b, finding.of)[0]
        return f"{both} are equal because both ran the native kernel {kernel}, which proves nothing."
    twins = ""
    if {a.ran, b.ran} == {"generated", "decomposition"} and judge.case.mode != "area":
        twins = " Inductor's code is made from the decomposition, so neither is an independent witness to the other."
    values = a.values(finding.of)
    assert values is not None
    if finding.verdict == "identical":
        return f"{both} are identical in all {values.numel():,} values.{twins}"
    if finding.worst is None:
        return f"{both} differ in shape."
    amount = f"by up to {number(finding.max_abs)}" if np.isfinite(finding.max_abs) else "with NaN or infinity"
    bound = ""
    if np.isfinite([finding.bound, finding.max_abs]).all():
        bound = f", where rounding allows {number(finding.bound)}"
        if saturated := float(judge.saturation(a, b, finding.of, finding.worst)):
            bound += f" ({number(saturated)} of that is saturation to the integer range)"
    count = f"{finding.unequal:,} of {values.numel():,} values"
    return f"{both} differ in {count}, {amount} at {list(finding.worst)}{bound}.{twins}"


def _side(judge: Judge, run: Run, reference: Run, of: str, said: bool) -> str:
    """What one side did. `said` means that its distance from the reference has been given."""
    graded, apart = judge.grade(run, of), judge.gap(run, reference, of)
    assert graded
    distance = ""
    if not said and apart and np.isfinite(apart.max_abs):
        saturated = ", saturation included" * bool(judge.saturation(run, reference, of, apart.worst))
        distance = f" (up to {number(apart.max_abs)} from the reference{saturated})"
    if graded.kind in ("rounding", "inconclusive"):
        if apart and not apart.unequal:
            return f"{run.name} equals the reference."
        wide = ", for coordinates that are rounded at the size of the row, as normalised ones are" * graded.row_wide
        return f"{run.name} is within its error bound everywhere{wide}{distance}."
    if not graded.causes:
        lead = "differs from the definition" if run.ran == "library" else "leaves torch's definition"
        count = f"{graded.outside:,} value{'s are' if graded.outside > 1 else ' is'} beyond the error bound"
        return f"{run.name} {lead}{distance}: {count}, and no recipe that was tried reproduces it."
    lead = "leaves torch's definition" if graded.kind == "defect" else "follows another valid convention"
    proof = "" if graded.causes == ("shape",) else " That accounts for every value, within rounding."
    if graded.outside:
        proof = f" That recipe reproduces every value within rounding, where the definition misses {graded.outside:,}."
    others = "".join(f" Another recipe fits this input too: it {other}." for other in graded.others)
    return f"{run.name} {lead}{distance}: it {'; it '.join(graded.words)}.{proof}{others}"
