"""Plotting and plumbing for lessons. The code that teaches stays in the notebooks, where it is read."""

from matplotlib.figure import Figure

from ._instruments.teach.drawings import handlers, images, memory, table, taps, tensors
from ._instruments.teach.folding import fold as fold
from ._instruments.teach.lesson import beside, check, decomposition, live
from ._result import Result
from ._views.still import filters
from ._views.still.sheet import axes

__all__ = [
    "axes",
    "beside",
    "check",
    "decomposition",
    "handlers",
    "images",
    "live",
    "memory",
    "table",
    "taps",
    "tensors",
    "weights",
]


def weights(result: Result, names: list[str] | None = None, axis: int = -1) -> Figure:
    """Each runner's measured weights, against distance from the source coordinate, over the definition's filter."""
    return filters.measured(result._comparison, names, axis, lambda words: None)
