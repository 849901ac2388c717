"""The link from a decomposition's panel in the explorer to the workbench."""

from ..._views.live.buttons import Link
from ..._views.live.controls import Call, Cases
from ..._views.live.driven import Driven, Wrap


def _open(cases: Cases, call: Call, wrap: Wrap) -> Driven:
    from .widget import Workbench

    return Workbench(cases, call.settings.decomposition, wrap, call.values)


BUTTONS = [Link("Open in workbench", lambda runner: runner.decomposes, _open, "bench")]
