"""The stage ladder and the dispatch trace as HTML."""

import pandas as pd

from ..._judge.wording import joined
from ..._views.still.markup import Markup, chip, fold, table, text
from ..._views.still.states import tone
from .stages import Ladder


def ladder_html(ladder: Ladder) -> Markup:
    rows, folds = [], []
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


def dispatch_html(trace: pd.DataFrame) -> Markup:
    """Rows that differ only in grad mode or in requires_grad are one row."""
    rows, sentences = [], []
    for call, tries in trace.astype(object).fillna("").groupby("call", sort=False):
        sentences.append(f"A {call} call is handled by {joined(tries['handler'].unique().tolist(), 'or')}.")
        for _, alike in tries.groupby(["handler", "tensor_class", "functions", "kernels", "while_tracing"], sort=False):
            row = alike.iloc[0]
            names = (*row.functions, *(f"aten::{kernel}" for kernel in row.kernels))
            flags = alike.groupby("grad_mode", sort=False)["requires_grad"].agg(list)
            modes = (
                f"{mode}" if len(both) > 1 else f"{mode} (requires_grad={both[0]})" for mode, both in flags.items()
            )
            when = "any" if len(alike) == len(tries) else ", ".join(modes)
            rows.append([call, when, row.handler, row.tensor_class, names, row.while_tracing])
    head = ["call", "grad mode", "who handles it", "on", "functions and kernels", "while tracing"]
    return Markup(f"<p><b>{text(' '.join(sentences))}</b></p>{table(head, rows)}")
