"""The plot of measured weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..._case.case import Case
from ..._case.definition import axes_of
from ..._case.limits import check_weights
from ..._math.filters import POOL
from ..._math.recipe import AXIS_NAMES, HALF_PIXEL, Axis
from ..._math.reference import find_taps
from .drawings import BLUE, ORANGE
from .sheet import Sheet


def weights(case: Case, names: list[str], axis: int, measure: Callable[[str, int], np.ndarray]) -> Figure:
    """Each runner's measured weights, against distance from the source coordinate, over the definition's filter."""
    definition = axes_of(case)[axis % case.input.ndim - 2]
    if not names:
        raise ValueError("There is no run to measure.")
    check_weights(definition.n_out, definition.n_in)
    start, step = map(float, definition.grid)
    distance = np.arange(definition.n_in) - (start + step * np.arange(definition.n_out))[:, None]
    inside = find_taps(definition).inside
    curve = _filter_curve(definition, measure("reference", axis), distance)
    figure = Sheet(figsize=(max(8.4, 1.9 * len(names)), 3.3), layout="constrained")
    for ax, name in zip(figure.subplots(1, len(names), sharex=True, sharey=True, squeeze=False)[0], names, strict=True):
        measured = measure(name, axis)
        ax.plot(*curve, color="#999999", lw=4, alpha=0.6, label="the definition")
        kinds = (inside, ".", BLUE, "measured"), (~inside, "x", ORANGE, "measured, at the border")
        for rows, marker, colour, label in kinds if measured.shape == distance.shape else ():
            shown = (measured != 0) & rows[:, None]
            ax.plot(distance[shown], measured[shown], marker, ms=3, color=colour, label=label)
        ax.set_title(name, size=11, parse_math=False)
        ax.set_xlabel("input pixel − source coordinate", size=8)
        ax.axhline(0, color="k", lw=0.4)
    figure.axes[0].set_ylabel("weight")
    name = AXIS_NAMES[axis % case.input.ndim - case.input.ndim]
    mode = f"{case.mode} with antialias" if case.antialias else case.mode
    along = f"{mode}, {definition.n_in} to {definition.n_out} along the {name}"
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False, title=along
    )
    return figure


def _filter_curve(axis: Axis, weights: np.ndarray, distance: np.ndarray) -> tuple[Any, ...]:
    if axis.filter == POOL:  # its weights depend on the window, and lie on no curve
        return distance[weights != 0], weights[weights != 0], "o"
    moves, middle = np.linspace(-0.5, 0.5, 100, endpoint=False), 10**6
    endless = axis._replace(
        n_in=4 * middle, n_out=round(4 * middle / (axis.step or 1)), stepping="size", alignment=HALF_PIXEL
    )
    taps = find_taps(endless, np.zeros(len(moves), int), middle + moves)
    x = (taps.pixel - (float(endless.grid[0]) + middle + moves)[:, None]).ravel()
    return np.sort(x), taps.weight.ravel()[np.argsort(x)]
