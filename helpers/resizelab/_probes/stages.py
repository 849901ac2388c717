"""The stage ladder: one call through each stage of the compiler."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from .._analysis.findings import Judge
from .._case import Case, wants_grad
from .._result import summary
from .._run import Run, Settings
from .._runners.pytorch import decomposed_op
from .._running import schedule
from .._torch.ops import decomposition_source

_RUNGS = {  # the runner and backend of each
    "eager": ("eager", "eager"),
    "Dynamo": ("compiled", "eager"),
    "AOT autograd": ("compiled", "aot_eager"),
    "decompositions": ("compiled", "aot_eager_decomp_partition"),
    "Inductor": ("compiled", "inductor"),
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

    def __getitem__(self, stage: str) -> Run:
        return self._runs[stage]

    def __repr__(self) -> str:
        return f"{self.table[['ran', 'changed', 'step', 'verdict', 'max_abs']]}\nFirst change: {self.first}"

    def _repr_html_(self) -> str:
        from .._views.markup import ladder_html

        return ladder_html(self)


def climb(case: Case, settings: Settings) -> Ladder:
    judge, runs, rows = Judge(case), {}, []
    reference = judge.reference()
    below: Run | None = None
    for stage, (runner, backend) in _RUNGS.items():
        (run,) = schedule.run_all(case, [runner], schedule.with_backend(settings, backend))
        run = runs[stage] = replace(run, name=stage)
        apart = judge.gap(run, below, "output") if below else None
        row: dict[str, Any] = {"stage": stage, "backend": backend if runner == "compiled" else ""}
        row |= {"changed": _changes(judge, below, run) if below else (), "step": apart.max_abs if apart else None}
        rows.append(row | summary(run, judge.finding(run, reference, "output")))
        below = run
    table = pd.DataFrame(rows).set_index("stage").drop(columns=["runner", "seconds"])
    first = next((row["stage"] for row in rows if row["changed"]), None)
    return Ladder(table, first, "" if settings.swapped else decomposition_source(decomposed_op(case)), runs)


def _changes(judge: Judge, below: Run, run: Run) -> tuple[str, ...]:
    changed = {"status": below.status != run.status}
    if below.output is not None and run.output is not None:
        output, grad = judge.gap(run, below, "output"), wants_grad(judge.case) and judge.gap(run, below, "grad")
        changed |= {
            "values": bool(output and output.unequal),
            "shape": below.output.shape != run.output.shape,
            "strides": below.output.stride() != run.output.stride(),
            "dtype": below.output.dtype != run.output.dtype,
            "gradient": bool(grad and grad.unequal),
        }
    return tuple(what for what, differs in changed.items() if differs)
