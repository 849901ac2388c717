"""What some failing cases have in common. It speaks only of the cases that were run."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..._case.case import output_shape
from ..._judge.wording import joined

_MOST_CLAUSES = 3
_MOST_VALUES = 3  # a longer list of them says nothing
_REASON = "for {}"  # it is named only if all have one, as any few cases have a few reasons
_MOST_SPARED = 2  # passing cases that fit the words, for each failing one. With more, the words miss the point.
_LEAST_SHARE = 1 / 3  # of the passing cases still in question, that a clause must rule out. Fewer could be chance.


def _traits(row: Any) -> dict[str, Any]:
    """For each way to put it, a case's value. Where two say as much, the earlier is used."""
    case = row.case
    ratios = [n / m for n, m in zip(row.input_size, row.output_size, strict=True)]
    is_reused = getattr(row, "compiled_for", None) == ""
    return {
        "where it went through {} from an earlier case": "a graph" if is_reused else "no graph",
        "in {}": row.dtype,
        "with mode={}": case.mode,
        "with antialias={}": case.antialias,
        "with align_corners={}": bool(case.align_corners),
        "where the call gives a {}": "size" if case.size else "scale_factor",
        "where the input is {}": "contiguous" if case.input.is_contiguous() else "not contiguous",
        "where the input's format is {}": row.input_format,
        "where the batch is over {:,}": case.input.shape[0],
        "where there are over {:,} channels": case.input.shape[1],
        "where {} axis shrinks": "an" if max(ratios) > 1 else "no",
        "where {} axis of the output is one pixel long": "an" if 1 in row.output_size else "no",
        "where the output has over {:,} values": math.prod(output_shape(case)),
        "where an axis is over {:,} pixels long": max(*row.input_size, *row.output_size),
        "where an axis shrinks by more than {:.3g} times": max(1, *ratios),
        _REASON: row.reason,
    }


def _clauses(failing: pd.DataFrame, passing: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Words that are true of every failing case, with the passing cases of which they are true too."""
    for words in failing:
        ours, theirs = failing[words], passing[words]
        if "{:" in str(words):  # a quantity
            below = theirs < ours.min()
            if below.any():
                yield str(words).format(theirs[below].max()), passing[~below]
        elif ours.nunique() <= (1 if words == _REASON else _MOST_VALUES):
            yield str(words).format(joined([str(value) for value in ours.unique()], "or")), passing[theirs.isin(ours)]


def in_common(failing_rows: pd.DataFrame, passing_rows: pd.DataFrame) -> str:
    """As in "only where the batch is over 2", or nothing. The rows are those of `verify`'s table."""
    failing, passing = (pd.DataFrame(map(_traits, rows.itertuples())) for rows in (failing_rows, passing_rows))
    said: list[str] = []
    while len(passing) and len(said) < _MOST_CLAUSES:
        words, left = min(_clauses(failing, passing), key=lambda clause: len(clause[1]), default=("", passing))
        if len(left) > (1 - _LEAST_SHARE) * len(passing):
            break
        said.append(words)
        passing = left
    is_telling = said and len(passing) <= _MOST_SPARED * len(failing)
    return f"only {joined(said)}" if is_telling else ""
