"""The kinds of button that the explorer takes.

An instrument lists its own as `BUTTONS` in its buttons.py, and the front door hands them to the explorer. That file
is read whenever an explorer starts, so its functions import what they need only when they are called.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from ..._judge.comparison import Comparison
from ..._runners.runner import Runner
from .controls import Call, Cases
from .driven import Driven, Wrap

Progress = Callable[[str], None]  # takes a few words on how far the work is


class Answer(NamedTuple):
    html: str  # made with the instruments' markup.py, which escapes what it is given
    text: str = ""  # to be copied


class Question(NamedTuple):
    """A button below the panels. `answer` runs in the background, and is cancelled when a control changes."""

    title: str
    tip: str  # the question itself
    answer: Callable[[Comparison, Progress], Answer]
    reads_runs: bool = True  # it waits for all of them. If not, it takes only the case and the settings.


class UploadQuestion(NamedTuple):
    """What is asked of the input and the file, as soon as "Their output" is uploaded."""

    title: str  # the file's name follows it
    answer: Callable[[torch.Tensor, Path], Answer]


class Link(NamedTuple):
    """A link in some runners' panels, which opens another view of the call below the explorer."""

    title: str
    is_for: Callable[[Runner], bool]
    open: Callable[[Cases, Call, Wrap], Driven]
    key: str  # of that view, in a saved notebook


Button = Question | UploadQuestion | Link
