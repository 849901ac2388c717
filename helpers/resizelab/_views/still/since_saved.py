"""What a rerun's headline and `repr` begin with: whether anything has changed."""

from ..._case.case import sides
from ..._judge.comparison import Comparison
from ..._judge.wording import number
from ..._runners.catalogue import SAVED


def since_saved(comparison: Comparison) -> str:
    """For a rerun, a sentence on whether anything has changed."""
    names = [name for name in comparison.graded if name + SAVED in comparison.runs]
    found = {name: _change(comparison, name) for name in names}
    changes = [f"{name} {words}" for name, words in found.items() if words]
    if changes:
        return f"Changed since it was saved: {'; '.join(changes)}."
    return "Nothing has changed since it was saved." if names else ""


def _change(comparison: Comparison, name: str) -> str:
    new, old = comparison[name], comparison[name + SAVED]
    if new.status != old.status:
        return f"went from {old.status} to {new.status}"
    for of in sides(comparison.case):
        x = new.values(of)
        y = old.values(of)
        its = "its gradient" if of == "grad" else "its output"
        apart = comparison.judge.gap(new, old, of)
        if x is None or y is None:
            if x is not y:
                return f"has {'lost' if x is None else 'gained'} {its}"
        elif (x.shape, x.dtype, x.stride()) != (y.shape, y.dtype, y.stride()):
            return f"has another shape, dtype or strides in {its}"
        elif apart and apart.unequal:
            before, now = (comparison.finding(side.name, of=of).verdict for side in (old, new))
            verdicts = f"still {now}" if before == now else f"from {before} to {now}"
            return f"moved by up to {number(apart.max_abs)} in {its} ({verdicts})"
    return ""
