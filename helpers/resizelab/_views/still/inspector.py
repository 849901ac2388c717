"""One pixel in full: where it samples, what feeds it, and each runner's value."""

import math
from typing import Any

import numpy as np

from ..._judge.comparison import Comparison
from ..._judge.wording import counted, number
from ..._math.arrays import difference
from ..._math.problem import Problem
from ..._math.reference import matrix
from .selection import Selection, arrays

_SHOWN_TAPS = 8  # on each axis


def values_at(result: Comparison, selection: Selection, y: int, x: int) -> dict[str, np.ndarray]:
    drawn = arrays(result, selection.of)
    return {name: selection.planes(array)[:, y, x].astype(np.float64) for name, array in drawn.items()}


def inspect(result: Comparison, selection: Selection, y: int, x: int) -> dict[str, Any]:
    """In the channel that differs most."""
    problem, values = result.judge.problem(selection.of), values_at(result, selection, y, x)
    errors = np.abs([difference(v, values["reference"]) for v in values.values()])
    offset = int(errors.max(axis=0).argmax())
    place = (selection.depth, y, x)[-len(problem.recipe.axes) :]
    index = (selection.batch, max(0, selection.channel) + offset, *place)
    taps, remainder = _taps(problem, index)
    runs = [["runner", "value", "minus the reference", "error bound"]]
    for name, value in values.items():
        limit = number(float(result.judge.bound(result[name], selection.of)[index]))
        if saturated := float(result.judge.saturation(result[name], result["reference"], selection.of, index)):
            limit += f" + {number(saturated)} of saturation"
        delta = number(float(difference(value, values["reference"])[offset]))
        runs.append([name, repr(float(value[offset])), *(["", ""] if name == "reference" else [delta, limit])])
    lines = [] if problem.transpose else [_coordinate(problem, place)]
    return {"title": f"Element {list(index)}", "lines": [*lines, *remainder], "tables": [taps, runs]}


def _coordinate(problem: Problem, place: tuple[int, ...]) -> str:
    axes = problem.recipe.axes
    edge, rule = (0.5, "covers j to j + 1") if axes[0].filter.copies else (0, "is centred on j")
    places = [float(axis.grid[0] + i * axis.grid[1]) + edge for axis, i in zip(axes, place, strict=True)]
    where = ", ".join(f"{name} = {at:.8g}" for name, at in zip("zyx"[-len(axes) :], places, strict=True))
    return f"Source coordinate: {where} (input pixel j {rule})."


def _taps(problem: Problem, index: tuple[int, ...]) -> tuple[list[list[str]], list[str]]:
    """A table of the heaviest taps, and words for what any others add."""
    axes, plane = problem.recipe.axes, problem.data[index[:2]]
    rows = [matrix(axis, problem.transpose)[[i]] for axis, i in zip(axes, index[2:], strict=True)]
    heaviest = [np.sort(np.argsort(-np.abs(row.data), kind="stable")[:_SHOWN_TAPS]) for row in rows]
    pixels = [row.indices[kept] for row, kept in zip(rows, heaviest, strict=True)]
    weights = [row.data[kept] for row, kept in zip(rows, heaviest, strict=True)]
    labels = [
        [f"{name} = {j} (× {weight:.5g})" for j, weight in zip(*pair, strict=True)]
        for name, *pair in zip("zyx"[-len(axes) :], pixels, weights, strict=True)
    ]
    values = plane[np.ix_(*pixels)].astype(np.float64)
    table = [[f"{'output gradient' if problem.transpose else 'input'} (× weight)", *labels[-1]]]
    for outer in np.ndindex(*values.shape[:-1]):
        label = ", ".join(labels[k][i] for k, i in enumerate(outer))
        table.append([label or "value", *(f"{value:.7g}" for value in values[outer])])
    others = math.prod(row.nnz for row in rows) - values.size
    if not others:
        return table, []
    shown, total = values, float(problem.expected[index])
    for along in weights[::-1]:
        shown = shown @ along
    words = (
        f"The {values.size} heaviest taps are shown, and add up to {shown:.7g}. The remainder, {counted(others, 'tap')}"
    )
    return table, [f"{words}, adds {total - shown:.7g}, for a total of {total:.7g}."]
