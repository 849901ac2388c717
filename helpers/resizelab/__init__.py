"""These resize results differ; which is right, and why?

Only the names here and in `resizelab.teach` are public. Each is imported on first use, so that running and judging
never load a plotting library, and the reference never loads torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._api import compare as compare
    from ._api import explore as explore
    from ._api import failure_map as failure_map
    from ._api import identify as identify
    from ._api import load as load
    from ._api import workbench as workbench
    from ._case.case import Case as Case
    from ._case.images import load_image as load_image
    from ._case.limits import limits as limits
    from ._case.patterns import pattern as pattern
    from ._instruments.speed.race import race as race
    from ._instruments.sweeps.capture import capture as capture
    from ._instruments.sweeps.options import cases as cases
    from ._instruments.sweeps.sweep import sweep as sweep
    from ._judge.findings import Finding as Finding
    from ._result import Result as Result
    from ._runners.decomposition import decomposition as decomposition
    from ._runners.run import Run as Run
    from ._verify import verify as verify
    from ._workers.pool import clear_cache as clear_cache

_HOMES = {
    "Case": "_case.case",
    "Finding": "_judge.findings",
    "Result": "_result",
    "Run": "_runners.run",
    "capture": "_instruments.sweeps.capture",
    "identify": "_api",
    "workbench": "_api",
    "cases": "_instruments.sweeps.options",
    "clear_cache": "_workers.pool",
    "compare": "_api",
    "decomposition": "_runners.decomposition",
    "explore": "_api",
    "failure_map": "_api",
    "limits": "_case.limits",
    "load": "_api",
    "load_image": "_case.images",
    "pattern": "_case.patterns",
    "race": "_instruments.speed.race",
    "sweep": "_instruments.sweeps.sweep",
    "verify": "_verify",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'resizelab' has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
