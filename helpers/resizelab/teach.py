"""Plotting and plumbing for lessons. The code that teaches stays in the notebooks, where it is read."""

from ._views.drawings import axes, handlers, images, memory, table, taps, tensors
from ._views.filters import weights
from ._views.lesson import beside, check, decomposition, live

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
