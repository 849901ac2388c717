"""The explorer: controls above, panels below, and the runs in the background."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets as w

from ..._cancelling import checkpoint
from ..._case.case import output_shape
from ..._case.outputs import layout_of, recorded_values
from ..._case.tensors import shape_text
from ..._judge.comparison import Comparison
from ..._runners.runner import Runner, Settings
from ..._workers.settings import make_settings
from ..still.selection import Selection
from . import copied
from .controls import Cases, Controls
from .driven import Driven
from .runs import Runs
from .upload import Upload, notebook_folder, short_path
from .viewer import Viewer
from .why import QUESTIONS, Asking, identified

THEIRS = "their output"


class Recording(NamedTuple):
    """An output that was made elsewhere. It is compared only with the call that it is of."""

    runner: Runner
    shape: tuple[int, ...]  # of that call's output
    path: str = ""  # if it was uploaded


class Explorer(Driven):
    """Made by `explore`. `result` is what the panels show now, and `wait()` gives it once every run has finished."""

    def __init__(
        self,
        cases: Cases,
        settings: Settings,
        wrap: Callable[[Comparison], Any],
        reveal: bool = False,
        selection: Selection | None = None,
    ) -> None:
        """With `reveal`, it scrolls into view."""
        self._viewer = Viewer(self.wait, self._open_workbench)
        self._viewer.selection = selection or Selection()
        self._extra: dict[str, Any] = {"reveal": reveal}  # for the viewer's script
        self._serial, self._identified = 0, ""
        self._why = Asking(self._ask, titles=list(QUESTIONS), copies="Copy the report")
        self._theirs = Upload(self._take_theirs, label="Their output…", tip="Upload a result that was made elsewhere")
        self._match = Asking(self._remove_theirs, copies="Copy the code", layout={"flex": "1 1 0"})
        self._bench = w.VBox()
        # For each image, by its source: its recordings, by name.
        self._recordings: dict[str, dict[str, Recording]] = defaultdict(dict)
        controls = Controls(cases, settings, {})
        theirs = w.HBox([self._theirs, self._match], layout={"flex_flow": "row wrap"})
        super().__init__(
            controls, self._viewer, [theirs, self._viewer, self._why, self._bench], self._viewer.picture, wrap
        )
        self.add_class("rl-explorer")
        for name, runner in settings.runners.items():
            if runner.recorded:
                self._recordings[self._call.source][name] = Recording(runner, output_shape(self._call.case))
        self._start()

    def _start(self) -> None:
        case, settings, source, code, _ = self._call
        runners, message = [runner for runner in settings.runners.values() if not runner.recorded], ""
        for name, (runner, shape, path) in self._recordings[source].items():
            if shape == output_shape(case):
                runners.insert(0 if path else len(runners), runner)  # an upload goes first, where it is in sight
            else:
                message += f"'{name}' was made at another size ({shape_text(shape)}), so it is not compared. "
        settings, path = settings.with_runners(runners), self._their_path()
        self._serial += 1
        self._extra |= {
            "serial": str(self._serial),
            "python": code + copied.compare_code(settings, {THEIRS: repr(path)}),
        }
        self._picture.hold()
        self._job = self._job.successor()
        self._viewer.update(stale=True, busy=True, message=message)
        self._job.submit(self._work, Runs(case, settings, self._job, self._show))
        self._why.clear()
        self._theirs.message = ""
        if path != self._identified:
            self._identify(path)

    def _work(self, runs: Runs) -> None:
        runs.complete()
        self._viewer.update(busy=False)

    def _show(self, result: Comparison, pending: dict[str, str], busy: bool = True) -> None:
        with self._viewer.lock:
            checkpoint()
            self._comparison, self._pending, self.result = result, pending, self._wrap(result)
            self._viewer.present(result, pending, busy, **self._extra)
            self._keep()

    def _interrupt(self) -> None:
        super()._interrupt()
        if not self._viewer.stale:
            self._show(self._comparison, dict.fromkeys(self._pending, ""), busy=False)

    def _ask(self, title: str) -> None:
        if not self._viewer.stale:
            self._why.ask(title, QUESTIONS[title], self._comparison)

    def _their_path(self) -> str:
        theirs = self._recordings[self._call.source].get(THEIRS)
        return theirs.path if theirs else ""

    def _take_theirs(self, path: Path) -> None:
        """The call takes the size of their output, if that has the input's batch and channels."""
        values, x = recorded_values(path), self._call.case.input
        shape = tuple(layout_of(values, (*x.shape[:2], *[0] * (x.ndim - 2))).arrange(values).shape)
        if len(shape) != x.ndim or shape[0] != len(x) or 0 in shape:
            raise ValueError(
                f"'{path.name}' is {shape_text(values.shape)}, which is no resize of {shape_text(x.shape)}."
            )
        (runner,) = make_settings([], libraries={THEIRS: values}).runners.values()
        self._recordings[self._call.source][THEIRS] = Recording(runner, shape, short_path(path))
        size = {} if shape[2:] == self._call.case.output_size else {"by": "size", "amount": shape_text(shape[2:])}
        self._controls.take(self._call.values | size)

    def _identify(self, path: str) -> None:
        self._identified = path
        self._match.clear()
        self._match.titles = [f"Remove {Path(path).name}"] if path else []
        if path:
            self._match.ask(Path(path).name, identified, self._call.case.input, notebook_folder() / path)

    def _remove_theirs(self, _: str) -> None:
        del self._recordings[self._call.source][THEIRS]
        self._follow(self._call)

    def _open_workbench(self) -> None:
        from .workbench import Workbench

        try:
            for bench in self._bench.children:  # it may hold an edit
                bench._controls.take(self._call.values)
            if not self._bench.children:
                bench = Workbench(
                    self._controls.cases, self._call.settings.decomposition, self._wrap, self._call.values
                )
                bench._picture.observe(self._keep, "note")
                self._bench.children = [bench]
            bench._view.reveal += 1
        except ValueError as error:
            self._viewer.message = str(error)

    def _saved_view(self) -> dict[str, Any]:
        return {
            "controls": self._call.values,
            "theirs": self._their_path(),
            "selection": self._viewer.selection._asdict(),
            "benches": [bench._saved_view() for bench in self._bench.children],
        }

    def _saved_text(self) -> str:
        return "".join(bench._saved_text() for bench in self._bench.children)

    def _restore(self, view: dict[str, Any]) -> None:
        for saved in view["benches"]:  # a page shows it below the explorer
            self._controls.take(saved["controls"])
            self._open_workbench()
            self._bench.children[0]._ipython_display_()
            self._bench.children[0]._restore(saved)
        self._controls.take(view["controls"])
        if view["theirs"]:
            self._take_theirs(notebook_folder() / view["theirs"])
            self._controls.take(view["controls"])
        self.wait()
        self._viewer.selection = Selection(**view["selection"])
        self._show(self._comparison, {}, busy=False)

    def close(self) -> None:
        if hasattr(self, "_job"):
            self._why.clear()
            self._match.clear()
        super().close()
