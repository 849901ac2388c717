"""The stage ladder: one call through each stage of the compiler."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..._comparing.comparing import make_judge
from ..._judge.comparison import Comparison, table_row
from ..._judge.grade import RIGHT
from ..._judge.judge import Judge, shared_kernels
from ..._runners import catalogue
from ..._runners.run import Run
from ..._views.still.states import tone
from ..._workers import schedule
from ..._workers.settings import with_backend
from ..installed import installed_text
from ..markup import Markup, chip, fold, table, text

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

    def __getitem__(self, stage: str) -> Run:
        return self._runs[stage]

    def __repr__(self) -> str:
        return f"{self.table[['ran', 'changed', 'step', 'verdict', 'max_abs']]}\nFirst change: {self.first}"

    def _repr_html_(self) -> str:
        return _as_html(self)


def _as_html(ladder: Ladder) -> Markup:
    rows = []
    folds = []
    for stage, row in zip(ladder.table.index, ladder.table.to_dict("records"), strict=True):
        changed = ", ".join(row["changed"]) or ("" if stage == "eager" else "nothing")
        verdict = row["verdict"] if row["status"] == "ok" else row["status"]
        if {"strides", "dtype"} & set(row["changed"]):
            changed += f" (now {row['output_dtype']}, {row['output_strides']})"
        change = chip(changed, "differs") if stage == ladder.first else changed
        graded = chip(verdict, tone(verdict, row["causes"]))
        rows.append([stage, row["backend"], row["ran"], change, row["step"], graded, row["max_abs"]])
        run = ladder[stage]
        what = "generated code" if run.code else "graphs" if run.graph else "call"
        folds.append(fold(f"{stage}: the {what}", run.code or run.graph or run.call))
        folds.append(fold(f"{stage}: its message", run.message))
        if stage == "decompositions":
            folds.append(fold("decompositions: the installed source", ladder.decomposition))
    head = ["stage", "backend", "what ran", "changed", "by up to", "verdict", "from the reference"]
    lead = f"The first change comes with {ladder.first}." if ladder.first else "No stage changes anything."
    return Markup(f"<p><b>{text(lead)}</b></p>{table(head, rows)}{''.join(folds)}")


def climb(comparison: Comparison) -> Ladder:
    case = comparison.case
    settings = comparison.settings
    comparison.check_device()
    built_in = catalogue.built_in(settings)
    rungs = [built_in["eager"]]
    for stage, backend in _BACKENDS.items():
        rungs.append(replace(built_in["compiled"], name=stage, compiler=with_backend(settings.compiler, backend)))
    rungs[1] = replace(rungs[1], function=None)  # Dynamo alone decomposes nothing
    judge = make_judge(case, settings.with_runners(rungs))
    runs = {}
    rows = []
    reference = judge.reference()
    below: Run | None = None
    for rung in rungs:
        (run,) = schedule.run_all(case, [rung])
        apart = judge.gap(run, below, "output") if below else None
        row: dict[str, Any] = {"stage": rung.name, "backend": _BACKENDS.get(rung.name, "")}
        row |= {"changed": _changes(judge, below, run) if below else (), "step": apart.max_abs if apart else None}
        rows.append(row | table_row(run, judge.finding(run, reference, "output")))
        below = runs[rung.name] = run
    frame = pd.DataFrame(rows).set_index("stage").drop(columns=["runner", "seconds"])
    first = next((row["stage"] for row in rows if row["changed"]), None)
    return Ladder(frame, first, "" if settings.decomposition else installed_text(case), runs)


def _changes(judge: Judge, below: Run, run: Run) -> tuple[str, ...]:
    x, y = below.output, run.output
    changed = {"status": below.status != run.status}
    if x is not None and y is not None:
        apart = judge.gap(run, below, "output")
        changed |= {
            "values": bool(apart and apart.unequal),
            "shape": x.shape != y.shape,
            "strides": x.stride() != y.stride(),
            "dtype": x.dtype != y.dtype,
            "gradient": _gradient_changed(judge, below, run),
        }
    return tuple(filter(changed.get, changed))


def _gradient_changed(judge: Judge, *runs: Run) -> bool:
    """A backward that adds atomically gives other bits each time. Then no stage is blamed for rounding."""
    below, run = runs
    apart = judge.gap(run, below, "grad")
    if not (apart and apart.unequal):
        return False
    grades = [judge.grade(side, "grad") for side in runs]
    if any(graded and graded.kind not in RIGHT for graded in grades):
        return True
    return not shared_kernels(below, run, "grad") and all(_repeats(judge, side) for side in runs)


def _repeats(judge: Judge, run: Run) -> bool:
    """Whether a second run gives the same gradient, bit for bit."""
    again = schedule.run_again(judge.runners[run.name], judge.case).grad
    return again is not None and run.grad is not None and again.allclose(run.grad, 0, 0, equal_nan=True)
