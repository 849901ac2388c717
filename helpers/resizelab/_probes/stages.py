"""The stage ladder: one call through each stage of the compiler."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from .._case.case import wants_grad
from .._case.tensors import to_numpy
from .._judge.asking import tried
from .._judge.comparison import Comparison, table_row
from .._judge.judge import Judge, shared_kernels
from .._math.arrays import gap
from .._runners import catalogue
from .._runners.decomposition import installed_text
from .._runners.run import Run
from .._workers import schedule
from .._workers.settings import with_backend
from .comparing import make_judge

_BACKENDS = {  # that stop after each stage
    "Dynamo": "eager",
    "AOT autograd": "aot_eager",
    "decompositions": "aot_eager_decomp_partition",
    "Inductor": "inductor",
}


@dataclass(frozen=True, eq=False, repr=False)
class Ladder:
    """The rungs from eager to Inductor. `ladder[stage]` is that rung's Run."""

    table: pd.DataFrame
    """For each stage, what `changed` from the rung below (by up to `step`), and its verdict against the reference."""
    first: str | None
    """The first stage at which anything changed."""
    decomposition: str
    """The source of the installed decomposition."""
    _runs: dict[str, Run]
    _html: Callable[["Ladder"], str] | None = None

    def __getitem__(self, stage: str) -> Run:
        return self._runs[stage]

    def __repr__(self) -> str:
        return f"{self.table[['ran', 'changed', 'step', 'verdict', 'max_abs']]}\nFirst change: {self.first}"

    def shown_by(self, html: Callable[["Ladder"], str]) -> "Ladder":
        return replace(self, _html=html)

    def _repr_html_(self) -> str | None:
        return self._html and self._html(self)


def climb(comparison: Comparison) -> Ladder:
    case, settings = comparison.case, comparison.settings
    comparison.check_device()
    rungs = [catalogue.EAGER]
    for stage, backend in _BACKENDS.items():
        compiled = catalogue.compiled(with_backend(settings.compiler, backend), settings.decomposition)
        rungs.append(replace(compiled, name=stage))
    judge, runs, rows = make_judge(case, settings.with_runners(rungs)), {}, []
    reference = judge.reference()
    below: Run | None = None
    for rung in rungs:
        (run,) = schedule.run_all(case, [rung], settings.conditions)
        apart = judge.gap(run, below, "output") if below else None
        row: dict[str, Any] = {"stage": rung.name, "backend": _BACKENDS.get(rung.name, "")}
        row |= {"changed": _changes(judge, below, run) if below else (), "step": apart.max_abs if apart else None}
        rows.append(row | table_row(run, judge.finding(run, reference, "output")))
        below = runs[rung.name] = run
    table = pd.DataFrame(rows).set_index("stage").drop(columns=["runner", "seconds"])
    first = next((row["stage"] for row in rows if row["changed"]), None)
    return Ladder(table, first, "" if settings.decomposition else installed_text(case), runs)


def _changes(judge: Judge, below: Run, run: Run) -> tuple[str, ...]:
    changed = {"status": below.status != run.status}
    if below.output is not None and run.output is not None:
        output, grad = judge.gap(run, below, "output"), wants_grad(judge.case) and judge.gap(run, below, "grad")
        changed |= {
            "values": bool(output and output.unequal),
            "shape": below.output.shape != run.output.shape,
            "strides": below.output.stride() != run.output.stride(),
            "dtype": below.output.dtype != run.output.dtype,
            "gradient": bool(grad and grad.unequal and not _is_only_reordering(judge, below, run)),
        }
    return tuple(what for what, differs in changed.items() if differs)


def _is_only_reordering(judge: Judge, below: Run, run: Run) -> bool:
    """A backward that adds atomically gives other bits each time. Then no stage is blamed for rounding."""
    if any(
        graded and graded.kind not in ("rounding", "inconclusive")
        for graded in (judge.grade(r, "grad") for r in (below, run))
    ):
        return False
    if shared_kernels(below, run, "grad"):
        return True
    for earlier in (below, run):
        again = tried(judge.case, "grad", partial(judge.respond, judge.runners[earlier.name]))
        if again and earlier.grad is not None and gap(again.output, to_numpy(earlier.grad)).unequal:
            return True
    return False
