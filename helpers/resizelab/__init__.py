"""These resize results differ; which is right, and why?

Only the names here and in `resizelab.teach` are public. Each is imported on first use, so that running and judging
never load a plotting library, and the reference never loads torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._analysis.findings import Finding as Finding
    from ._case import Case as Case
    from ._inputs.images import load_image as load_image
    from ._inputs.patterns import pattern as pattern
    from ._limits import limits as limits
    from ._result import Result as Result
    from ._result import compare as compare
    from ._run import Run as Run
    from ._running.pool import clear_cache as clear_cache
    from ._sharing.store import load as load
    from ._sweep import cases as cases
    from ._sweep import sweep as sweep
    from ._views.failures import failure_map as failure_map
    from ._views.launch import explore as explore

_HOMES = {
    "Case": "_case",
    "Finding": "_analysis.findings",
    "Result": "_result",
    "Run": "_run",
    "cases": "_sweep",
    "clear_cache": "_running.pool",
    "compare": "_result",
    "explore": "_views.launch",
    "failure_map": "_views.failures",
    "limits": "_limits",
    "load": "_sharing.store",
    "load_image": "_inputs.images",
    "pattern": "_inputs.patterns",
    "sweep": "_sweep",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'resizelab' has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
