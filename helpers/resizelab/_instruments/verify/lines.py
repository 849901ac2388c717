"""The lines of the user's code that no case reached: of each function that ran, and of those that it names."""

import contextlib
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

import torch

from ..._torch.recording import file_name
from ..._workers.errors import Files

Line = tuple[str, int]  # a file or cell, and a line's number

_COMPILED_CALL = "compile_wrapper"  # the function that torch.compile returns
_entered: set[CodeType] = set()  # in a worker
_unreached: dict[CodeType, set[int]] = {}  # there, for each function that is known


class Lines:
    """What one run adds to what its worker knew."""

    def __init__(self) -> None:
        self.known: list[Line] = []
        self.reached: set[Line] = set()
        self.compiles = False  # Dynamo runs no line as Python, so then nothing can be said

    @contextlib.contextmanager
    def traced(self, files: Files) -> Iterator[None]:
        """A function is followed only while it has lines left to reach, so most runs are not slowed."""

        def on_call(frame: FrameType, event: str, _: Any) -> Any:
            code = frame.f_code
            if code.co_name == _COMPILED_CALL:
                self.compiles = True
                sys.settrace(None)
            if code.co_filename not in files:
                return None
            if code not in _entered:
                _entered.add(code)
                for each in code, *_named_by(frame, files):
                    self._learn(each)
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

    def _learn(self, code: CodeType) -> None:
        """Its first line is its `def`, and a module's lines ran in the notebook."""
        if code not in _unreached:
            lines = {line for _, _, line in code.co_lines() if line and line != code.co_firstlineno}
            _unreached[code] = set() if code.co_name == "<module>" else lines
            self.known += [(code.co_filename, line) for line in sorted(_unreached[code])]


def _named_by(frame: FrameType, files: Files) -> Iterator[CodeType]:
    """The user's functions that it defines or names. A decorated one is left out, as it may be a compiled kernel."""
    named = [frame.f_globals.get(name) for name in frame.f_code.co_names]
    codes = [value.__code__ for value in named if isinstance(value, FunctionType)]
    codes += [value for value in frame.f_code.co_consts if isinstance(value, CodeType)]
    for code in codes:
        if code.co_filename in files and not _text((code.co_filename, code.co_firstlineno), files).startswith("@"):
            yield code


def _text(line: Line, files: Files) -> str:
    file, number = line
    return "".join(files[file][number - 1 : number]).strip()


def unreached(runs: list[Lines], files: Files) -> list[str] | None:
    """Each as in "kernel.py, line 12: return x", the outermost function's first. None if that is not known."""
    if any(lines.compiles for lines in runs):
        return None
    known = dict.fromkeys(line for lines in runs for line in lines.known)
    reached = set[Line]().union(*(lines.reached for lines in runs))
    return [
        f"{file_name(file)}, line {number}: {_text((file, number), files)}".removesuffix(": ")
        for file, number in known
        if (file, number) not in reached
    ]
