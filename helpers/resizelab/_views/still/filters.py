"""The plot of measured weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..._judge.comparison import Comparison
from ..._math.filters import POOL
from ..._math.recipe import AXIS_NAMES, Axis
from ..._math.reference import find_taps
from ..._probes.weights import measure
from .drawings import BLUE, ORANGE, titled


def measured(result: Comparison, names: list[str], axis: int, progress: Callable[[str], None]) -> Figure:
    """Each runner's measured weights, against distance from the source coordinate, over the definition's filter."""
    if not names:
        raise ValueError("There is no run to measure.")
    case, defined = result.case, measure(result, "reference", axis)
    along = axis % case.input.ndim - case.input.ndim  # counted from the end
    definition = result.judge.problem().recipe.axes[along]
    start, step = map(float, definition.grid)
    distance = np.arange(definition.n_in) - (start + step * np.arange(definition.n_out))[:, None]
    inside = find_taps(definition).inside
    # Pooling's weights depend on the window, and lie on no curve.
    curve = (distance[defined != 0], defined[defined != 0], "o") if definition.filter == POOL else _curve(definition)
    plots = titled({name: measure(result, name, axis, progress) for name in names}, len(names), 3.3)
    for ax, weights in plots:
        ax.plot(*curve, color="#999999", lw=4, alpha=0.6, label="the definition")
        kinds = (inside, ".", BLUE, "measured"), (~inside, "x", ORANGE, "measured, at the border")
        for rows, marker, colour, label in kinds if weights.shape == distance.shape else ():
            shown = (weights != 0) & rows[:, None]
            ax.plot(distance[shown], weights[shown], marker, ms=3, color=colour, label=label)
        ax.axhline(0, color="k", lw=0.4)
        ax.sharex(plots[0][0])
        ax.sharey(plots[0][0])
        ax.label_outer()
    figure, mode = ax.figure, f"{case.mode} with antialias" if case.antialias else case.mode
    figure.supxlabel("input pixel − source coordinate", size=10)
    figure.supylabel("weight", size=10)
    title = f"{mode}, {definition.n_in} to {definition.n_out} along the {AXIS_NAMES[along]}"
    figure.legend(
        handles=figure.axes[0].get_legend_handles_labels()[0],
        loc="outside upper center",
        ncols=4,
        frameon=False,
        title=title,
    )
    return figure


def _curve(axis: Axis) -> tuple[Any, ...]:
    """The filter's weight at each distance, with no border."""
    fractions = np.linspace(0, 1, 100, endpoint=False)[:, None]
    pixels, weights = axis.filter.taps(fractions, axis.step, axis.width)
    distances, weights = (pixels - fractions).ravel(), (weights / weights.sum(axis=1, keepdims=True)).ravel()
    return np.sort(distances), weights[np.argsort(distances)]
