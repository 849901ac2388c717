"""The runners. Each writes the source of a function `resize(x)` for a case, or raises Unsupported.

That source is what a worker executes, what a panel shows and what a reproducer holds, so the three cannot disagree.
"""

from collections.abc import Callable
from typing import NamedTuple

from .._case import Case
from .._run import Settings
from . import opencv, pillow, pytorch


class Runner(NamedTuple):
    write: Callable[[Case, Settings], str]
    library: bool = False  # an outside library, which does not claim torch's definition


RUNNERS = {
    "eager": Runner(pytorch.eager),
    "compiled": Runner(pytorch.compiled),
    "decomposed": Runner(pytorch.decomposed),
    "opencv": Runner(opencv.write, library=True),
    "pillow": Runner(pillow.write, library=True),
}


def is_library(name: str) -> bool:
    return name in RUNNERS and RUNNERS[name].library
