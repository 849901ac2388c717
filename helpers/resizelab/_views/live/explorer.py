"""The explorer: controls above, panels below, and the runs in the background."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from IPython.display import display

from ..._cancelling import checkpoint
from ..._case.case import output_shape
from ..._case.outputs import layout_of, recorded_values
from ..._case.tensors import shape_text
from ..._judge.comparison import Comparison
from ..._runners.runner import Runner, Settings
from ..._workers.settings import make_settings
from ..still.selection import Selection
from ..still.view import Scene
from . import copied
from .asking import MEASURED_WEIGHTS, Asking
from .buttons import Answer, Button, Link, Progress, Question, UploadQuestion
from .controls import Cases, Controls
from .driven import Driven, Wrap
from .job import POLL
from .runs import Runs
from .upload import Upload, notebook_folder, short_path
from .viewer import Viewer

THEIRS = "their output"


class Recording(NamedTuple):
    """An output that was made elsewhere. It is compared only with a call that gives its shape."""

    runner: Runner
    shape: tuple[int, ...]
    path: str = ""  # if it was uploaded


class Explorer(Driven):
    """Made by `explore`. `result` is what the panels show now, and `wait()` gives it once every run has finished."""

    _asked_of_upload: tuple[Any, ...] = ()  # the file, image and dtype that `_match` is about

    def __init__(
        self,
        cases: Cases,
        settings: Settings,
        wrap: Wrap,
        selection: Selection | None = None,
        buttons: Sequence[Button] = (),
    ) -> None:
        """`buttons` are the instruments'."""
        self._wrap = wrap
        self._questions = {b.title: b for b in (MEASURED_WEIGHTS, *buttons) if isinstance(b, Question)}
        self._upload_question = next((b for b in buttons if isinstance(b, UploadQuestion)), None)
        self._links = {b.key: b for b in buttons if isinstance(b, Link)}
        self._opened: dict[str, Driven] = {}  # the views below it, by the keys of their links
        self._viewer = viewer = Viewer(self.wait, self._open)
        viewer.selection = selection or Selection()
        titles = {title: question.tip for title, question in self._questions.items()}
        self._why = Asking(self._ask, heading="Ask why", titles=titles, copies="Copy the report")
        self._match = Asking(self._remove_theirs, lock=viewer.lock, heading="Their output", copies="Copy the code")
        self._recordings: dict[str, dict[str, Recording]] = defaultdict(dict)  # for each image, by their names
        super().__init__(Controls(cases, settings, {}), viewer, [viewer, self._why, self._match], viewer.picture)
        self._controls.uploads["theirs"] = Upload(self._take_theirs)
        self.add_class("rl-explorer")
        self._match.observe(self._keep, "html")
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
        self._python = copied.cell(code + copied.compare_code(settings, {THEIRS: self._their_path()}))
        self._picture.hold()
        self._viewer.start(lambda job: Runs(case, settings, job, self._show, self._viewer.prepare).complete(), message)
        self._why.clear()
        self._ask_of_upload()

    def _show(self, result: Comparison, pending: dict[str, str]) -> None:
        viewer = self._viewer
        with viewer.lock:
            checkpoint()
            self._comparison = result
            self._pending = pending
            self.result = self._wrap(result)
            links = {name: self._links_in(result, name) for name in result.graded}
            viewer.present(result, pending, Scene(python=self._python, links=links))

    def _links_in(self, result: Comparison, name: str) -> dict[str, str]:
        runner = result.settings.runners[name]
        can_run = result[name].ran and not runner.refusal
        return {key: link.title for key, link in self._links.items() if can_run and link.is_for(runner)}

    def _interrupt(self) -> None:
        super()._interrupt()
        if not self._viewer.stale:
            self._show(self._comparison, dict.fromkeys(self._pending, ""))

    def _ask(self, title: str) -> None:
        if self._viewer.job.cancelled.is_set():  # by an interrupt
            self._start()
        self._why.ask(title, partial(self._answer, self._questions[title]))

    def _answer(self, question: Question, progress: Progress) -> Answer:
        """Once the runs that it covers have ended."""
        viewer = self._viewer
        while viewer.busy and (viewer.stale or question.reads_runs):
            self._why.progress = f"{question.title}: waiting for the runs"
            time.sleep(POLL)
            checkpoint()
        if viewer.stale or (question.reads_runs and self._pending):
            raise ValueError("The runs that it needs did not finish.")
        self._why.progress = f"{question.title}…"
        return question.answer(self._comparison, progress)

    def _take_theirs(self, path: Path) -> None:
        """The call takes the size of their output, if that has the input's batch and channels."""
        values = recorded_values(path)
        case = self._call.case
        x = case.input
        shape = layout_of(values, (*x.shape[:2], *[0] * (x.ndim - 2))).arrange(values).shape
        if len(shape) != x.ndim or shape[0] != len(x) or 0 in shape:
            raise ValueError(
                f"'{path.name}' is {shape_text(values.shape)}, which is no resize of {shape_text(x.shape)}."
            )
        runner = make_settings([], libraries={THEIRS: values}).runners[THEIRS]
        self._recorded[THEIRS] = Recording(runner, shape, short_path(path))
        size = {} if shape[2:] == case.output_size else {"by": "size", "amount": shape_text(shape[2:])}
        with self._controls.refusing():  # the file is good, whatever becomes of the call
            self._controls.take(self._call.values | size)

    def _ask_of_upload(self) -> None:
        """Unless the file and the input are those that were last asked about."""
        path = self._their_path()
        question = self._upload_question
        x = self._call.case.input
        asked = (path, self._call.source, x.dtype) if path else ()
        if asked == self._asked_of_upload:
            return
        self._asked_of_upload = asked
        name = Path(path).name
        self._match.clear()
        self._match.titles = {f"Remove {name}": ""} if path else {}
        if path and question:
            self._match.ask(f"{question.title} {name}", lambda _: question.answer(x, notebook_folder() / path))

    def _remove_theirs(self, _: str) -> None:
        del self._recorded[THEIRS]
        self._follow(self._call)

    def _open(self, key: str) -> None:
        """The view behind a link, on the present call."""
        with self._controls.refusing():
            if key in self._opened:  # it may hold an edit
                self._opened[key]._controls.take(self._call.values)
            else:
                self._opened[key] = opened = self._links[key].open(self._controls.cases, self._call, self._wrap)
                opened._picture.observe(self._keep, "note")
                self.children += (opened,)

    def _saved_view(self) -> dict[str, Any]:
        own = dict(controls=self._call.values, theirs=self._their_path(), selection=self._viewer.selection._asdict())
        return own | {key: opened._saved_view() for key, opened in self._opened.items()}

    def _saved_text(self) -> str:
        return "".join(opened._saved_text() for opened in self._opened.values())

    def _saved_html(self) -> str:
        return self._match.html + "".join(opened._saved_html() for opened in self._opened.values())

    def _restore(self, view: dict[str, Any]) -> None:
        for key in filter(view.get, self._links):  # a page shows these below the explorer
            self._controls.take(view[key]["controls"])
            self._open(key)
            self._opened[key]._ipython_display_()
            self._opened[key]._restore(view[key])
        self._controls.take(view["controls"])
        if view["theirs"]:
            self._take_theirs(notebook_folder() / view["theirs"])
            self._controls.take(view["controls"])  # the size may have been changed after the upload
            self._match.job.finish()
            display({"text/html": self._match.html}, raw=True)
        self.wait()
        self._viewer.selection = Selection(**view["selection"])
        self._show(self._comparison, {})
