"""One pixel in full: where it samples, what feeds it, and each runner's value."""

import math
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np

from ..._comparing import weights
from ..._judge.comparison import Comparison
from ..._judge.wording import counted, number
from ..._referee.arrays import difference
from ..._referee.problem import Problem
from ..._referee.reference import matrix
from .scene import ResultView
from .selection import Index, zyx

_SHOWN_TAPS = 8  # on each axis
_LISTED, _DRAWN = 16, 500  # measured taps

Table = list[list[str]]  # its first row is the head


class Inspection(TypedDict, total=False):
    """What js/inspector.js shows."""

    title: str
    lines: list[str]
    tables: list[Table]
    index: Index
    measurable: list[str]  # the runs whose taps can be asked for
    measured: "Inspection"  # the taps of one of them
    taps: list[tuple[float, ...]]  # to draw on the input: y, x, the measured weight and the defined one
    calls: int  # of that run's function so far, while its taps are being measured


def inspect(view: ResultView, y: int, x: int) -> Inspection:
    """In the channel that differs most."""
    result = view.subject
    selection = view.selection
    of = view.of
    values = view.values_at(y, x)
    errors = {name: difference(channels, values["reference"]) for name, channels in values.items()}
    channel = int(np.abs(list(errors.values())).max(axis=0).argmax())
    index = (selection.batch, max(0, selection.channel) + channel, *(selection.depth, y, x)[2 - len(view.shape) :])
    runs = [["runner", "value", "minus the reference", "error bound"]]
    for name in values:
        bound = number(view.judge.bound(result[name], of)[index])
        saturated = float(view.judge.saturation(result[name], result["reference"], of, index))
        if saturated:
            bound += f" + {number(saturated)} of saturation"
        rest = ["", ""] if name == "reference" else [number(errors[name][channel]), bound]
        runs.append([name, str(values[name][channel]), *rest])
    problem = view.judge.problem(of)
    taps, remainder = _taps(problem, index)
    lines = [_coordinate(problem, index)] if of == "output" else []
    return Inspection(
        title=f"Element {list(index)}",
        lines=lines + remainder,
        tables=[taps, runs],
        index=index,
        measurable=[name for name in values if of == "output" and result[name].ran not in ("reference", "recorded")],
    )


def measured_taps(result: Comparison, name: str, index: Index, tell: Callable[..., None]) -> Inspection:
    """What a run really makes one output of, beside the definition. It takes further runs.

    `tell(calls=...)` is called after each.
    """
    title = f"The taps of {name}"
    try:
        taps = weights.taps(result, name, index, tell).values.tolist()
    except ValueError as reason:
        return Inspection(title=title, lines=[str(reason)])
    taps.sort(key=lambda tap: -round(abs(tap[1] - tap[2]), 4))  # those that agree stay in the order of their indices
    rows = [[str(list(at)), f"{measured:.5g}", f"{defined:.5g}"] for at, measured, defined in taps[:_LISTED]]
    key = "On the input, an orange circle is a measured weight, and a blue square a defined one. Larger is heavier."
    listed = f"Of {len(taps)} taps, these differ most." if len(taps) > _LISTED else ""
    return Inspection(
        title=title,
        lines=[key, listed],
        tables=[[["input", "measured", "defined"], *rows]],
        # One in another channel or batch item is listed, but has no place in this picture.
        taps=[(*zyx(at)[1:], *both) for at, *both in taps[:_DRAWN] if at[:2] == index[:2]],
    )


def _by_axis(problem: Problem, index: Index) -> Any:
    """For each spatial axis: its letter, its rule, and the element's place on it."""
    return zip("zyx"[2 - len(index) :], problem.axes, index[2:], strict=True)


def _coordinate(problem: Problem, index: Index) -> str:
    edge, rule = (0.5, "covers j to j + 1") if problem.copies else (0, "is centred on j")
    places = [
        f"{name} = {float(axis.grid[0] + i * axis.grid[1]) + edge:.8g}" for name, axis, i in _by_axis(problem, index)
    ]
    return f"Source coordinate: {', '.join(places)} (input pixel j {rule})."


def _taps(problem: Problem, index: Index) -> tuple[Table, list[str]]:
    """A table of the heaviest taps, and words for what any others add."""
    count = 1
    pixels = []
    shares = []
    labels = []
    for name, axis, i in _by_axis(problem, index):
        row = matrix(axis, problem.transpose)[[i]]
        heaviest = np.sort(np.argsort(-abs(row.data), kind="stable")[:_SHOWN_TAPS])
        pixels.append(row.indices[heaviest])
        shares.append(row.data[heaviest])
        labels.append([f"{name} = {row.indices[k]} (× {row.data[k]:.5g})" for k in heaviest])
        count *= row.nnz
    values = problem.data[index[:2]][np.ix_(*pixels)].astype(float)
    table = [[f"{'output gradient' if problem.transpose else 'input'} (× weight)", *labels[-1]]]
    for outer in np.ndindex(*values.shape[:-1]):
        label = ", ".join(labels[k][i] for k, i in enumerate(outer))
        table.append([label or "value", *(f"{value:.7g}" for value in values[outer])])
    if count == values.size:
        return table, []
    shown = np.sum(values * math.prod(np.ix_(*shares)))
    total = problem.expected[index]
    return table, [
        f"The {values.size} heaviest taps are shown, and add up to {shown:.7g}. The remainder, "
        f"{counted(count - values.size, 'tap')}, adds {total - shown:.7g}, for a total of {total:.7g}."
    ]
