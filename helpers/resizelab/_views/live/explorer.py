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
    """An output that was made elsewhere. It is compared only with a call that gives its shape."""

    runner: Runner
    shape: tuple[int, ...]
    path: str = ""  # if it was uploaded


class Explorer(Driven):
    """Made by `explore`. `result` is what the panels show now, and `wait()` gives it once every run has finished."""

    _identified = ""  # the path of the upload that `_match` is about
    _bench: Any = None  # the workbench below it, once that has been opened

    def __init__(
        self,
        cases: Cases,
        settings: Settings,
        wrap: Callable[[Comparison], Any],
        reveal: bool = False,
        selection: Selection | None = None,
    ) -> None:
        """`wrap` makes the public result. With `reveal`, it scrolls into view."""
        self._wrap, self._reveal = wrap, reveal
        self._viewer = viewer = Viewer(self.wait, self._open_workbench)
        viewer.selection = selection or Selection()
        self._why = Asking(self._ask, titles=list(QUESTIONS), copies="Copy the report")
        self._theirs = Upload(self._take_theirs, label="Their output…", tip="Upload a result that was made elsewhere")
        self._match = Asking(self._remove_theirs, copies="Copy the code", layout={"flex": "1 1 0"})
        self._working = self._why, self._match
        # For each image, by its source: its recordings, by name.
        self._recordings: dict[str, dict[str, Recording]] = defaultdict(dict)
        theirs = w.HBox([self._theirs, self._match], layout={"flex_flow": "row wrap"})
        super().__init__(Controls(cases, settings, {}), viewer, [theirs, viewer, self._why], viewer.picture)
        self.add_class("rl-explorer")
        for name, runner in settings.runners.items():
            if runner.recorded:
                self._recorded[name] = Recording(runner, output_shape(self._call.case))
        self._start()

    @property
    def _recorded(self) -> dict[str, Recording]:
        """Of the present image."""
        return self._recordings[self._call.source]

    def _their_path(self) -> str:
        return self._recorded[THEIRS].path if THEIRS in self._recorded else ""

    def _start(self) -> None:
        case, settings, _, code, _ = self._call
        runners = [runner for runner in settings.runners.values() if not runner.recorded]
        message = ""
        for name, (runner, shape, path) in self._recorded.items():
            if shape == output_shape(case):
                runners.insert(0 if path else len(runners), runner)  # an upload goes first, where it is in sight
            else:
                message += f"'{name}' was made at another size ({shape_text(shape)}), so it is not compared. "
        settings = settings.with_runners(runners)
        path = self._their_path()
        self._python = code + copied.compare_code(settings, {THEIRS: repr(path)})
        self._picture.hold()
        self._viewer.start(lambda job: Runs(case, settings, job, self._show).complete(), message)
        self._why.clear()
        self._theirs.message = ""
        if path != self._identified:
            self._identify(path)

    def _show(self, result: Comparison, pending: dict[str, str]) -> None:
        viewer = self._viewer
        with viewer.lock:
            checkpoint()
            self._comparison, self._pending = result, pending
            self.result = self._wrap(result)
            viewer.present(result, pending, viewer.busy, python=self._python, reveal=self._reveal)
            self._keep()

    def _interrupt(self) -> None:
        super()._interrupt()
        if not self._viewer.stale:
            self._show(self._comparison, dict.fromkeys(self._pending, ""))

    def _ask(self, title: str) -> None:
        if not self._viewer.stale:
            self._why.ask(title, QUESTIONS[title], self._comparison)

    def _take_theirs(self, path: Path) -> None:
        """The call takes the size of their output, if that has the input's batch and channels."""
        values, case = recorded_values(path), self._call.case
        x = case.input
        shape = layout_of(values, (*x.shape[:2], *[0] * (x.ndim - 2))).arrange(values).shape
        if len(shape) != x.ndim or shape[0] != len(x) or 0 in shape:
            raise ValueError(
                f"'{path.name}' is {shape_text(values.shape)}, which is no resize of {shape_text(x.shape)}."
            )
        runner = make_settings([], libraries={THEIRS: values}).runners[THEIRS]
        self._recorded[THEIRS] = Recording(runner, shape, short_path(path))
        size = {} if shape[2:] == case.output_size else {"by": "size", "amount": shape_text(shape[2:])}
        self._controls.take(self._call.values | size)

    def _identify(self, path: str) -> None:
        name, self._identified = Path(path).name, path
        self._match.clear()
        self._match.titles = [f"Remove {name}"] if path else []
        if path:
            self._match.ask(
                f"Finding the resize that made {name}", identified, self._call.case.input, notebook_folder() / path
            )

    def _remove_theirs(self, _: str) -> None:
        del self._recorded[THEIRS]
        self._follow(self._call)

    def _open_workbench(self) -> None:
        from ..._instruments.workbench.widget import Workbench

        call = self._call
        with self._controls.refusing():
            if self._bench:  # it may hold an edit
                self._bench._controls.take(call.values)
            else:
                self._bench = Workbench(self._controls.cases, call.settings.decomposition, self._wrap, call.values)
                self._bench._picture.observe(self._keep, "note")
                self.children += (self._bench,)
            self._bench._view.reveal += 1

    def _saved_view(self) -> dict[str, Any]:
        return dict(
            controls=self._call.values,
            theirs=self._their_path(),
            selection=self._viewer.selection._asdict(),
            bench=self._bench and self._bench._saved_view(),
        )

    def _saved_text(self) -> str:
        return self._bench._saved_text() if self._bench else ""

    def _restore(self, view: dict[str, Any]) -> None:
        if saved := view["bench"]:  # a page shows it below the explorer
            self._controls.take(saved["controls"])
            self._open_workbench()
            self._bench._ipython_display_()
            self._bench._restore(saved)
        self._controls.take(view["controls"])
        if view["theirs"]:
            self._take_theirs(notebook_folder() / view["theirs"])
            self._controls.take(view["controls"])  # the size may have been changed after the upload
        self.wait()
        self._viewer.selection = Selection(**view["selection"])
        self._show(self._comparison, {})
