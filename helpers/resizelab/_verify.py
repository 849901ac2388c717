"""The front door of `verify`."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ._api import _buttons
from ._workers import pool

if TYPE_CHECKING:
    from ._case.case import Case
    from ._instruments.verify.report import Report
    from ._views.live.explorer import Explorer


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
    cases: "Iterable[Case] | Mapping[str, Case]" = (),
    large: bool = True,
    timeout: float | None = 300.0,
    memory_format: bool = True,
    progress: bool = True,
) -> "Report":
    """Whether a decomposition or a kernel is right, on generated cases and on any `cases` of your own.

    `function` is called as in `custom` or `decomposition`, and declines a case by raising NotImplementedError. `mode`,
    `antialias` and `dtype` are one value or a list. With `against="eager"`, agreeing with eager passes too, and the
    output must have eager's `memory_format`. With a `backend`, it is also compiled in the place of torch's
    decomposition. `large` adds a few cases of up to a million values. `timeout` is in seconds for each run.
    """
    pool.running_server()
    from ._instruments.verify.report import Report
    from ._instruments.verify.verify import Verification

    choices = dict(mode=mode, antialias=antialias, axes=axes, dtype=dtype, device=device, requires_grad=requires_grad)
    verification = Verification(function, against, backend, memory_format, timeout, progress, **choices)
    verification.run(cases, large)
    return Report(verification, _explorer_of)


def _explorer_of(row: Mapping[str, Any]) -> "Explorer":
    from ._instruments.sweeps.failures import explorer_of
    from ._result import Result

    return explorer_of(row, Result, _buttons())
