"""The lines of the user's code that no case reached. Only functions that were entered count: the lines of a kernel
that is compiled, by Triton or by Dynamo, never run as Python.
"""

import contextlib
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import CodeType, FrameType
from typing import Any

import torch

from ..._torch.recording import file_name

Line = tuple[str, int]  # a file or cell, and a line's number

_unreached: dict[CodeType, set[int]] = {}  # in a worker: for each function that has been entered


class Lines:
    """What one run adds to what its worker knew."""

    def __init__(self) -> None:
        self.entered: set[Line] = set()  # all the lines of the functions that were entered
        self.reached: set[Line] = set()

    @contextlib.contextmanager
    def traced(self, files: Collection[str]) -> Iterator[None]:
        """A function is followed only while it has lines left to reach, so most runs are not slowed."""

        def on_call(frame: FrameType, event: str, _: Any) -> Any:
            code = frame.f_code
            if code.co_filename not in files:
                return None
            if code not in _unreached:
                _unreached[code] = _statements(code)
                self.entered.update((code.co_filename, line) for line in _unreached[code])
            return on_line if _unreached[code] else None

        def on_line(frame: FrameType, event: str, _: Any) -> Any:
            if event == "line" and frame.f_lineno in _unreached[frame.f_code]:
                _unreached[frame.f_code].remove(frame.f_lineno)
                self.reached.add((frame.f_code.co_filename, frame.f_lineno))
            return on_line

        before = sys.gettrace()
        with torch.autograd.set_multithreading_enabled(False):  # else a GPU's backward runs on another thread
            sys.settrace(on_call if files else before)
            try:
                yield
            finally:
                sys.settrace(before)


def _statements(code: CodeType) -> set[int]:
    """The numbers of its lines that can run. The first is its `def`."""
    if code.co_name == "<module>":  # it ran in the notebook
        return set()
    return {line for _, _, line in code.co_lines() if line and line != code.co_firstlineno}


def unreached(runs: Iterable[Lines], files: Mapping[str, list[str]]) -> list[str]:
    """Each as in "kernel.py, line 12: return x"."""
    entered = set[Line]()
    reached = set[Line]()
    for lines in runs:
        entered |= lines.entered
        reached |= lines.reached
    return [
        f"{file_name(file)}, line {line}: {''.join(files[file][line - 1 : line]).strip()}".removesuffix(": ")
        for file, line in sorted(entered - reached)
    ]
