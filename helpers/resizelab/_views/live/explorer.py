"""The explorer: controls above, panels below, and the runs in the background."""

import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import ipywidgets as w

from ..._case.case import Case
from ..._case.outputs import layout_of, recorded_values
from ..._case.tensors import shape_text
from ..._judge.comparison import Comparison
from ..._runners.runner import Runner, Settings
from ..._workers.settings import make_settings
from ..still.selection import Selection
from . import copied
from .controls import Controls
from .lane import Lane
from .pictures import Pictured
from .session import LANES, Session
from .upload import Upload, path_code
from .viewer import Viewer
from .why import Why

THEIRS = "their output"
_POLL = 0.05  # seconds between looks for an interrupt


class Explorer(Pictured):
    """Made by `explore`. `result` is what the panels show now, and `wait()` gives it once every run has finished."""

    def __init__(
        self,
        cases: Case | Mapping[str, Case] | None,
        settings: Settings,
        wrap: Callable[[Comparison], Any],
        against: str = "reference",
        reveal: bool = False,
        selection: Selection | None = None,
    ) -> None:
        """With `reveal`, it scrolls into view."""
        self.result: Any = None
        self._wrap, self._reveal = wrap, reveal
        self._comparison: Comparison | None = None
        self._session: Session | None = None
        self._extra: dict[str, Any] = {}
        self._pending: dict[str, str] = {}
        self._lanes, self._serials, self._failure = {name: Lane() for name in LANES}, itertools.count(), ""
        self._controls = Controls(cases, settings, self._changed, self._refused)
        # A recorded output is of one image, so it shows only with that.
        self._images = {name: self._controls.image.value for name, r in settings.runners.items() if r.recorded}
        self._uploaded: dict[str, tuple[Runner, str]] = {}
        self._viewer = Viewer(self._finish, self._open_workbench)
        self._viewer.selection = selection or Selection(against=against)
        self._why = Why(lambda: None if self._viewer.stale else self._comparison)
        self._theirs = Upload(
            self._take_theirs,
            self._refused,
            110,
            label="Their output…",
            tip="Upload a result made elsewhere, to be judged as a library's",
        )
        self._bench = w.VBox()
        self._theirs.layout.margin = "2px 0 -30px 2px"  # in the row of the other buttons
        super().__init__([self._controls, self._viewer, self._theirs, self._why, self._bench], self._viewer.picture)
        self.add_class("rl-explorer")
        self._start(*self._read())

    def wait(self) -> Any:
        """Block until every panel has finished, and return the result. An interrupt stops the runs."""
        self._finish()
        if self._failure or self.result is None:
            raise RuntimeError(self._failure)
        return self.result

    def _finish(self) -> None:
        assert self._session
        with self._viewer.lock:
            if self._session.replaced:  # it was interrupted
                self._start(self._session.case, self._session.settings, self._extra["python"])
        try:
            while True:
                self._session.hurry.set()
                if (session := self._session).done.wait(_POLL) and session is self._session:
                    return
        except KeyboardInterrupt:
            with self._viewer.lock:
                self._session.replace(at_once=True)
                self._viewer.update(message="Interrupted. Change a control, or call wait(), to run again.", busy=False)
                if self._comparison and not self._viewer.stale:
                    self._viewer.present(self._comparison, dict.fromkeys(self._pending, ""), **self._extra)
            raise

    def _read(self) -> tuple[Case, Settings, str]:
        (case, code), settings, image = self._controls.read(), self._controls.settings(), self._controls.image.value
        runners = [runner for name, runner in settings.runners.items() if self._images.get(name, image) == image]
        theirs, path = self._uploaded.get(image, (None, ""))
        settings = settings.with_runners([*runners, theirs] if theirs else runners)
        return case, settings, code + copied.compare_code(settings, {THEIRS: path})

    def _changed(self) -> None:
        try:
            self._start(*self._read())
        except ValueError as error:
            self._refused(str(error))

    def _take_theirs(self, path: Path) -> None:
        """The call takes the size of their output."""
        values, x = recorded_values(path), self._controls.read()[0].input
        shape = layout_of(values, (*x.shape[:2], *[0] * (x.ndim - 2))).arrange(values).shape
        if len(shape) != x.ndim or shape[:2] != x.shape[:2]:
            raise ValueError(
                f"'{path.name}' is {shape_text(values.shape)}, but the input is {shape_text(x.shape)}. "
                "Their output must have the same batch and channels."
            )
        (runner,) = make_settings([], libraries={THEIRS: values}).runners.values()
        self._uploaded[self._controls.image.value] = runner, path_code(path)
        self._controls.resize_to(tuple(shape[2:]))

    def _open_workbench(self) -> None:
        from .workbench import Workbench

        assert self._session
        try:
            if self._bench.children:  # it may hold an edit
                self._bench.children[0].follow(self._controls)
            else:
                own = self._session.settings.decomposition
                self._bench.children = [Workbench(None, own, self._wrap, like=self._controls)]
        except ValueError as error:
            self._viewer.message = str(error)

    def _refused(self, cause: str) -> None:
        self._viewer.message = f"{cause} The panels still show the last good call."

    def _start(self, case: Case, settings: Settings, python: str) -> None:
        if self._session:
            self._session.replace()
        with self._viewer.lock:
            self._failure = ""
            self._viewer.picture.hold()
            self._extra = {"serial": str(next(self._serials)), "python": python, "reveal": self._reveal}
            self._session = Session(case, settings, self._lanes, self._publish, self._fail)
            self._session.start()
            with self._viewer.hold_sync():
                self._viewer.stale, self._viewer.busy, self._viewer.message = True, True, ""
        self._why.clear()

    def _publish(self, session: Session, result: Comparison, pending: dict[str, str], is_final: bool) -> None:
        with self._viewer.lock:
            if not session.replaced:
                self._comparison, self._pending, self.result = result, pending, self._wrap(result)
                self._viewer.present(result, pending, busy=not is_final, **self._extra)

    def _fail(self, session: Session, error: Exception) -> None:
        if not session.replaced:
            self._failure = f"This call could not be shown. {type(error).__name__}: {error}"
            self._viewer.update(message=self._failure, busy=False)

    def close(self) -> None:
        if session := getattr(self, "_session", None):
            session.replace(at_once=True)
            self._why.clear()
        super().close()

    def __repr__(self) -> str:
        return f"Explorer of {self._session and self._session.case!r}"
