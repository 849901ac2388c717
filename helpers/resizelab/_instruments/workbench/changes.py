"""Pairing the steps of two runs, like the lines of a diff."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .recorder import Op, Value


class Row(NamedTuple):
    """One output of one op."""

    number: int
    op: Op
    value: Value
    variable: str


def _statements(rows: Sequence[Row]) -> list[list[Row]]:
    return [list(group) for _, group in itertools.groupby(rows, key=lambda row: row.op.place)]


def _ops(statement: list[Row]) -> list[str]:
    return [row.op.name for row in statement]


def _key(statement: list[Row]) -> tuple[str, ...]:
    return statement[0].op.place.source, *_ops(statement)


def pairs(our_rows: Sequence[Row], their_rows: Sequence[Row]) -> Iterator[tuple[Row, Value, bool]]:
    """Each of our rows that has a counterpart, in order, and whether it is of an added line.

    The counterpart of an added line is the value of ours that went into it.
    """
    ours, theirs = _statements(our_rows), _statements(their_rows)
    matcher = difflib.SequenceMatcher(None, list(map(_key, ours)), list(map(_key, theirs)), autojunk=False)
    for _, i, i_end, j, j_end in matcher.get_opcodes():
        paired = min(i_end - i, j_end - j)  # from the end, where the results are
        for rows in ours[i : i_end - paired]:
            operands = [value for value in rows[0].op.inputs if value.shape == rows[-1].value.shape]
            if operands and rows[-1].variable:
                yield rows[-1], operands[0], True
        for rows, others in zip(ours[i_end - paired : i_end], theirs[j_end - paired : j_end], strict=True):
            first = 0 if _ops(rows) == _ops(others) else -1  # of other ops, only the results mean the same
            for row, other in zip(rows[first:], others[first:], strict=True):
                yield row, other.value, False
