"""Pairing the steps of two runs, like the lines of a diff."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._torch.recording import Op, Value


class Row(NamedTuple):
    """One output of one op."""

    number: int
    op: Op
    value: Value
    variable: str


def _statements(rows: Sequence[Row]) -> list[list[Row]]:
    return [list(group) for _, group in itertools.groupby(rows, key=lambda row: row.op.place)]


def pairs(ours: Sequence[Row], theirs: Sequence[Row]) -> Iterator[tuple[Row, Row | Value]]:
    """Each of our rows that has a counterpart, in order. For an added line, that is the value that went into it."""
    mine, others = _statements(ours), _statements(theirs)
    keys, other_keys = (
        [(rows[0].op.place.source, *(row.op.name for row in rows)) for rows in side] for side in (mine, others)
    )
    for _, i, i_end, j, j_end in difflib.SequenceMatcher(None, keys, other_keys, autojunk=False).get_opcodes():
        added = max(0, (i_end - i) - (j_end - j))  # the rest are paired from the end, where their results are
        for rows in mine[i : i + added]:
            operands = (value for value in rows[0].op.inputs if value.shape == rows[-1].value.shape)
            if (operand := next(operands, None)) and rows[-1].variable:
                yield rows[-1], operand
        for rows, counterparts in zip(
            mine[i + added : i_end], others[j_end - (i_end - i - added) : j_end], strict=True
        ):
            if [row.op.name for row in rows] == [row.op.name for row in counterparts]:
                yield from zip(rows, counterparts, strict=True)
            else:  # only their results mean the same
                yield rows[-1], counterparts[-1]
