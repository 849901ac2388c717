"""What the explorer and the workbench share: controls, and a job that fills a view with the call that they hold."""

from collections.abc import Callable, Sequence
from typing import Any

from ..._judge.comparison import Comparison
from .controls import Call, Controls
from .job import Job
from .pictures import Picture, Pictured
from .polled import Polled


class Driven(Pictured):
    """`view` has the traits `message` and `stale`. Its lock is held whenever the job is replaced."""

    def __init__(
        self, controls: Controls, view: Polled, rows: Sequence[Any], picture: Picture, wrap: Callable[[Comparison], Any]
    ) -> None:
        """`rows` are all the widgets below the controls, and `wrap` makes the public result."""
        self.result: Any = None
        self._controls, self._view, self._wrap = controls, view, wrap
        self._call, self._job = controls.read(), Job(self._fail)
        controls.changed, controls.refused = self._follow, self._refuse
        super().__init__([controls, *rows], picture)
        self._untouched = self._saved_view()
        picture.observe(self._keep, "bundle")

    def _start(self) -> None:
        """Replace the job by one for the present call."""
        raise NotImplementedError

    def _saved_view(self) -> dict[str, Any]:
        """What `_restore` needs, as JSON."""
        raise NotImplementedError

    def _saved_text(self) -> str:
        """What the user wrote, for whoever reads the saved notebook."""
        raise NotImplementedError

    def _keep(self, _: Any = None) -> None:
        with self._view.lock:
            view = self._saved_view()
            self._picture.keep(None if view == self._untouched else view, self._saved_text())

    def _follow(self, call: Call) -> None:
        with self._view.lock:
            self._call = call
            self._start()

    def _refuse(self, cause: str) -> None:
        self._view.message = f"{cause} The view still shows the last good call."

    def _fail(self, error: Exception) -> None:
        self._view.update(message=f"This call could not be shown. {type(error).__name__}: {error}", busy=False)

    def _interrupt(self) -> None:
        self._job.cancel(at_once=True)
        self._view.update(message="Interrupted. Change a control, or call wait(), to run again.", busy=False)

    def wait(self) -> Any:
        """Block until every run has finished, and return the result. An interrupt stops the runs."""
        try:
            while True:
                with self._view.lock:
                    if self._job.cancelled.is_set():  # it was interrupted
                        self._start()
                    job = self._job
                job.finish()
                if not job.cancelled.is_set():  # else a control was changed meanwhile
                    return self.result
        except KeyboardInterrupt:
            self._interrupt()
            raise

    def close(self) -> None:
        if hasattr(self, "_job"):  # it is also called for a widget whose arguments were refused
            self._job.cancel(at_once=True)
        super().close()

    def __repr__(self) -> str:
        return f"{type(self).__name__} of {self._call.case!r}"
