"""The front door of `verify`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._api import failure_map
from ._workers import pool

if TYPE_CHECKING:
    from ._instruments.verify.verified import Report


def verify(
    function: Callable[..., Any],
    *,
    mode: str | list[str],
    antialias: bool | list[bool] = False,
    axes: int | None = None,
    dtype: Any = None,
    device: Any = "cpu",
    requires_grad: bool = True,
    against: str = "reference",
    backend: str | Callable[..., Any] | None = None,
    progress: bool = True,
) -> "Report":
    """Whether a decomposition or a kernel is right, on the cases where resizes go wrong.

    `function` is called as in `custom` or `decomposition`, and declines a case by raising NotImplementedError. `mode`,
    `antialias` and `dtype` are one value or a list. With `against="eager"`, agreeing with eager passes too, and the
    memory format must be eager's. With a `backend`, it is also compiled in the place of torch's decomposition.
    """
    pool.running_server()
    from ._instruments.verify.verified import Report
    from ._instruments.verify.verify import run_hard_cases

    choices = dict(mode=mode, antialias=antialias, axes=axes, dtype=dtype, device=device, requires_grad=requires_grad)
    return Report(*run_hard_cases(function, against, backend, progress, **choices), failure_map)
