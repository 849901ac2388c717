"""The dispatch trace as HTML."""

import pandas as pd

from ..._judge.wording import joined
from ..markup import Markup, table, text


def dispatch_html(trace: pd.DataFrame) -> Markup:
    """Rows that differ only in grad mode or in requires_grad are one row."""
    rows = []
    sentences = []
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
