"""The plot of measured weights."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..._comparing.weights import differing_rows, measure
from ..._judge.comparison import Comparison
from ..._judge.measured import rows_that_differ
from ..._judge.wording import LINES, counted
from ..._referee.definition import AXIS_NAMES, Axis
from ..._referee.filters import POOL
from ..._referee.reference import find_taps
from .sheet import BLUE, ORANGE, axes


def measured(result: Comparison, names: list[str] | None, axis: int, progress: Callable[[str], None]) -> Figure:
    """Each runner's measured weights, against distance from the source coordinate, over the definition's filter.

    With no `names`, it takes every run that can be run again.
    """
    runners = result.settings.runners
    names = names or [name for name in result.graded if result[name].status == "ok" and not runners[name].refusal]
    if not names:
        raise ValueError("There is no run to measure.")
    case = result.case
    defined = measure(result, "reference", axis)
    along = axis % case.input.ndim - case.input.ndim  # counted from the end
    definition = result.judge.problem().axes[along]
    start, step = map(float, definition.grid)
    rows = np.arange(definition.n_out)[:, None]
    distance = np.arange(definition.n_in) - (start + step * rows)
    inside = find_taps(definition).inside[:, None]
    # Pooling's weights depend on the window, and lie on no curve.
    curve = (distance[defined != 0], defined[defined != 0], "o") if definition.filter == POOL else _curve(definition)
    plots = axes(len(names), 3.6, sharey=True, squeeze=False)[0]
    for ax, name in zip(plots, names, strict=True):
        ax.set_title(name, size=11, parse_math=False)
        ax.plot(*curve, color="#999999", lw=4, alpha=0.6)
        ax.axhline(0, color="k", lw=0.4)
        try:
            progress(f"{name} ({names.index(name) + 1} of {len(names)}), along the {AXIS_NAMES[along]}")
            weights = measure(result, name, axis)
            if len(weights) != len(rows):
                raise ValueError(f"it has {counted(len(weights), LINES[along])}, not {len(rows)}")
        except ValueError as reason:
            ax.set_xlabel(textwrap.fill(str(reason), 90 // len(names)), size=9, parse_math=False)
            continue
        odd = differing_rows(result, weights, axis)
        words = rows_that_differ(odd, len(weights), LINES[along]) if odd.size else "As defined"
        ax.set_xlabel(textwrap.fill(words, 90 // len(names)), size=9, color=ORANGE if odd.size else BLUE)
        differs = np.isin(rows, odd)
        for colour, kind in (BLUE, ~differs), (ORANGE, differs):
            for marker, place in (".", inside), ("x", ~inside):
                shown = (weights != 0) & kind & place
                ax.plot(distance[shown], weights[shown], marker, ms=4, color=colour)
    mode = f"{case.mode} with antialias" if case.antialias else case.mode
    ax.figure.suptitle(
        f"{mode}, {definition.n_in} to {definition.n_out} along the {AXIS_NAMES[along]}\n"
        f"Grey: the definition. Blue: measured, as defined. Orange: in an output {LINES[along]} that differs. "
        "Crosses: at the border.",
        size=10,
    )
    ax.figure.supxlabel("input pixel − source coordinate", size=10)
    plots[0].set_ylabel("weight")
    return ax.figure


def _curve(axis: Axis) -> tuple[Any, ...]:
    """The filter's weight at each distance, with no border."""
    fractions = np.linspace(0, 1, 100, endpoint=False)[:, None]
    pixels, weights = axis.filter.taps(fractions, axis.step, axis.width)
    distances = (pixels - fractions).ravel()
    weights = (weights / weights.sum(axis=1, keepdims=True)).ravel()
    return np.sort(distances), weights[np.argsort(distances)]
