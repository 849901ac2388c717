"""The explorer: controls above, panels below, and the runs in the background."""

import itertools
from collections.abc import Callable
from typing import Any

import ipywidgets as w

from ..._case.case import Case
from ..._judge.comparison import Comparison
from ..._runners.runner import Settings
from ..still import markup
from .controls import Controls
from .session import Lane, Session
from .viewer import Viewer
from .why import Why


class Explorer(w.VBox):
    """Made by `explore`. `result` is what the panels show now, and `wait()` gives it once every run has finished."""

    def __init__(self, case: Case | None, settings: Settings, wrap: Callable[[Comparison], Any]) -> None:
        self._wrap, self._comparison = wrap, None
        self._viewer, self._controls = Viewer(self._finish), Controls(settings, self._changed, self._refused)
        self._message = w.HTML(layout={"display": "none"}).add_class("rl-message")
        self._why = Why(lambda: None if self._viewer.stale else self._comparison)
        self._lanes = {name: Lane() for name in ("quick", "custom", "compile", "extras")}
        self._serials, self._failure = itertools.count(), ""
        self._session: Session | None = None
        self.result: Any = None
        super().__init__([self._controls, self._message, self._viewer, self._why])
        self.add_class("rl-explorer")
        if case is not None:
            self._controls.adopt(case)
        first, _, python = self._controls.read()
        self._start(case or first, settings, python)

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
                if (session := self._session).done.wait(0.05) and session is self._session:
                    return
        except KeyboardInterrupt:
            with self._viewer.lock:
                self._session.replace(at_once=True)
                self._say("Interrupted. Change a control, or call wait(), to run again.")
                if self.result and not self._viewer.stale:
                    stopped = [name for name in self._session.settings.runners if name not in self.result]
                    self._viewer.present(self._comparison, dict.fromkeys(stopped, ""), **self._extra)
            raise

    def _changed(self) -> None:
        try:
            self._start(*self._controls.read())
        except ValueError as error:
            self._refused(str(error))

    def _refused(self, cause: str) -> None:
        self._say(f"{cause} The panels still show the last good call.")

    def _say(self, words: str) -> None:
        self._message.value = (
            words and f'<div role="alert" style="line-height:1.5">{markup.chip(words, "differs")}</div>'
        )
        self._message.layout.display = None if words else "none"

    def _start(self, case: Case, settings: Settings, python: str) -> None:
        if self._session:
            self._session.replace()
        with self._viewer.lock:
            self._viewer.stale, self._failure = True, ""
            self._viewer.picture.hold()
            self._extra = {"serial": str(next(self._serials)), "python": python}
            self._session = Session(case, settings, self._lanes, self._publish, self._fail)
            self._session.start()
        self._say("")
        self._why.clear()

    def _publish(self, session: Session, result: Comparison, pending: dict[str, str]) -> None:
        with self._viewer.lock:
            if not session.replaced:
                self._comparison, self.result = result, self._wrap(result)
                self._viewer.present(result, pending, **self._extra)

    def _fail(self, session: Session, error: Exception) -> None:
        if not session.replaced:
            self._failure = f"This call could not be shown. {type(error).__name__}: {error}"
            self._say(self._failure)

    def close(self) -> None:
        if session := getattr(self, "_session", None):
            session.replace(at_once=True)
        super().close()

    def _ipython_display_(self) -> None:
        self._viewer.picture.display(self)

    def __repr__(self) -> str:
        return f"Explorer of {self._session and self._session.case!r}"
