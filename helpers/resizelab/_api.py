"""The front door: the public functions that give a `Result`, or a widget that holds one."""

import importlib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._workers import pool

if TYPE_CHECKING:
    import pandas as pd

    from ._case.case import Case
    from ._instruments.identify.match import Match
    from ._instruments.sweeps.failures import FailureMap
    from ._instruments.workbench.widget import Workbench
    from ._result import Result
    from ._views.live.buttons import Button
    from ._views.live.explorer import Explorer


def compare(
    case: "Case",
    *,
    runners: Iterable[str] | None = None,
    backend: str | Callable[..., Any] = "inductor",
    dynamic: bool = False,
    custom: Mapping[str, Any] | None = None,
    timeout: float | None = 300.0,
    options: Mapping[str, Any] | None = None,
    decomposition: Callable[..., Any] | None = None,
    libraries: Mapping[str, Any] | None = None,
) -> "Result":
    """Run a case through each runner, in worker processes, and wait for all of them.

    `runners` picks from eager, compiled, decomposed, opencv and pillow; the reference always runs. The functions in
    `custom` are called as `F.interpolate` is. So is `decomposition`, which takes the place of torch's own in the
    decomposed and compiled runs. `libraries` is like `custom`, for code that makes no claim to follow torch. In both,
    a recorded output may stand in for a function. `options` go to Inductor. `timeout` is in seconds for each runner.
    """
    pool.running_server()  # it loads torch while the rest of the kit loads here
    from ._comparing.comparing import run_case
    from ._result import Result
    from ._workers.settings import make_settings

    own = _own_copy(case)
    settings = make_settings(runners, backend, dynamic, custom, timeout, options, decomposition, libraries)
    return Result(run_case(own, settings), case)


def _own_copy(case: "Case") -> "Case":
    """Checked, and with a copy of the input, so that a later write to the user's tensor changes no verdict."""
    from ._case.case import check_runnable

    check_runnable(case)
    return case.replace()


def load(path: str | os.PathLike[str]) -> "Result":
    """Read a file written by `result.save`, onto the CPU. A damaged or newer file raises ValueError."""
    from ._instruments.sharing import store
    from ._result import Result

    return Result(store.load(path))


def explore(case: "Case | Mapping[str, Case] | None" = None, **keywords: Any) -> "Explorer":
    """The widgets, starting from a photo, a case or a dict of cases. It takes `compare`'s keywords, and never waits."""
    pool.running_server()
    from ._result import Result
    from ._workers.schedule import start_workers
    from ._workers.settings import make_settings

    if isinstance(case, Mapping):
        if not case:
            raise ValueError("There is no case to explore: the dict is empty.")
        case = {name: _own_copy(each) for name, each in case.items()}
    elif case is not None:
        case = _own_copy(case)
    settings = make_settings(**keywords)
    start_workers(settings.runners.values())  # they warm up while the widget libraries load
    from ._views.live.explorer import Explorer

    return Explorer(case, settings, Result, buttons=_buttons())


def _buttons() -> "list[Button]":
    """For the explorer: the `BUTTONS` in each instrument's buttons.py, in the order of the folders' names."""
    buttons = []
    for file in sorted(Path(__file__).parent.glob("_instruments/*/buttons.py")):
        buttons += importlib.import_module(f"._instruments.{file.parent.name}.buttons", __package__).BUTTONS
    return buttons


def workbench(case: "Case | None" = None, decomposition: Any = None) -> "Workbench":
    """A decomposition to edit and step through, with each line's share of the error. It never waits."""
    pool.running_server()
    from ._instruments.workbench.widget import Workbench
    from ._result import Result

    return Workbench(None if case is None else _own_copy(case), decomposition, Result)


def identify(input: Any, output: Any, *, atol: float | None = None) -> "Match":
    """Which resize turns this input into this output, and torch code that does the same.

    `input` is anything that `Case` takes. `output` is an array, tensor or file, with its channels first or last, or a
    function, which is called with the input in the form given. `atol` allows for a dump with few digits.
    """
    pool.running_server()
    from ._instruments.identify.identify import identify
    from ._instruments.identify.match import Match

    return Match(identify(input, output, atol))


def failure_map(table: "pd.DataFrame", x: str = "input_size", y: str = "output_size") -> "FailureMap":
    """Two columns of a sweep against each other, coloured by each cell's gravest verdict. A click opens that case."""
    from ._instruments.sweeps.failures import FailureMap
    from ._result import Result

    return FailureMap(table, x, y, Result, _buttons())
