"""The way into the explorer. It loads no widget library until the workers are on their way."""

from typing import TYPE_CHECKING, Any

from .._case import Case
from .._result import check_case
from .._running import schedule

if TYPE_CHECKING:
    from .explorer import Explorer


def explore(case: Case | None = None, **keywords: Any) -> "Explorer":
    """The widgets, starting from a case or from a photo. It takes `compare`'s keywords, and never waits."""
    if case is not None:
        check_case(case)
    settings = schedule.make_settings(**keywords)
    schedule.start_workers(settings.names, settings)  # they load torch while the widget libraries load here
    from .explorer import Explorer

    return Explorer(case, settings)
