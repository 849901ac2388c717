"""What the explorer and the workbench share: controls, and a view that a job fills with the call that they hold."""

from collections.abc import Callable
from typing import Any

from ..._cancelling import checkpoint
from ..._judge.comparison import Comparison
from .controls import Call, Controls
from .job import Job
from .pictures import Picture, Pictured
from .polled import Polled

_BEFORE_KEEPING = 0.25  # seconds. A changed output makes JupyterLab lay out the notebook, which delays the panels.
Wrap = Callable[[Comparison], Any]  # makes the public `Result`, which lies above the views


class Driven(Pictured):
    result: Any = None
    # A subclass has these methods.
    _start: Callable[[], None]  # starts the view's job for the present call
    _saved_view: Callable[[], dict[str, Any]]  # what `_restore` needs, as JSON
    _saved_text: Callable[[], str]  # what the user wrote, for whoever reads the saved notebook
    _saved_html: Callable[[], str]  # that, and whatever else its picture lacks

    def __init__(self, controls: Controls, view: Polled, rows: list[Any], picture: Picture) -> None:
        """`rows` are all the widgets below the controls."""
        self._controls = controls
        self._view = view
        self._call = controls.read()
        controls.connect(self._follow, view)
        super().__init__([controls, *rows], picture)
        self._untouched = self._saved_view()
        picture.observe(self._keep, "bundle")

    def _keep(self, _: Any = None) -> None:
        with self._view.lock:
            view = self._saved_view()
            self._picture.keep({} if view == self._untouched else view, self._saved_text(), self._saved_html())

    def _follow(self, call: Call) -> None:
        with self._view.lock:
            self._call = call
            self._start()
            self._view.job.submit(self._keep_soon, self._view.job)

    def _keep_soon(self, job: Job) -> None:
        """However long the runs take, as the user may save at any moment."""
        job.hurried.wait(_BEFORE_KEEPING)
        checkpoint()
        self._keep()

    def _interrupt(self) -> None:
        self._view.job.cancel()
        self._view.update(message="Interrupted. Change a control, or call wait(), to run again.", busy=False)

    def wait(self) -> Any:
        """Block until every run has finished, and return the result. An interrupt stops the runs."""
        try:
            while not self._view.job.finish():
                with self._view.lock:
                    if self._view.job.cancelled.is_set():  # by an interrupt, as no newer job has taken its place
                        self._start()
        except KeyboardInterrupt:
            self._interrupt()
            raise
        return self.result

    def close(self) -> None:
        for widget in self.children:
            if isinstance(widget, Polled):
                widget.job.cancel()
        super().close()

    def __repr__(self) -> str:
        return f"{type(self).__name__} of {self._call.case!r}"
