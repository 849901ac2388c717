"""What a runner raised, as a status and a message that names no folder of this machine."""

import dis
import os
import re
import sys
import traceback
from dataclasses import replace
from typing import Any

import torch

from .._runners.run import Run
from .._runners.runner import Unsupported
from .._torch import DYNAMO, INDUCTOR
from .._torch.recording import TORCH_FOLDER, file_name

# Torch has no exception type for these, so its words have to serve.
_DECLINES = re.compile(
    r"not implemented (for|on)|NotImplementedError|Input dtype must be"
    r"|Too much shared memory required|does not have a deterministic implementation"
)
_TRACED_RAISE = "raised exception NotImplementedError"  # Dynamo's words where it only traces the statement
_DEVICE_FAULT = re.compile(r"(CUDA|HIP) error|device-side assert|illegal memory access|CUBLAS_STATUS_EXECUTION_FAILED")
_NO_COMPILER = re.compile(r"InvalidCxxCompiler|No working C\+\+ compiler")
_DYNAMO_ADVICE = re.compile(r"\n+(?:Set TORCHDYNAMO_VERBOSE|from user code)")
_INSTALL_A_COMPILER = (
    "Inductor needs a C++ compiler, and found none. Install g++ (apt install g++, conda install cxx-compiler, or "
    "xcode-select --install on macOS) or set CXX. The other backends need none."
)
_NO_SUCH_OP = (
    ". Only ops from torch.library.custom_op or from a shared library can be sent. Define any other in a function "
    "that yours calls first."
)
_LONGEST = 2000  # characters of an exception's text
_MOST_FRAMES = 8
_STACK = re.compile(r"(?:Fatal Python error: .*\n\n)?Stack \(most recent call first\):\n")  # as faulthandler writes it

Files = dict[str, list[str]]  # the lines of each file or cell of the user's
Frame = tuple[Any, Any, str]  # a file, a line's number and a function's name


def is_device_fault(error: BaseException) -> bool:
    """Whether the process can no longer use its device."""
    return isinstance(error, torch.AcceleratorError) or bool(_DEVICE_FAULT.search(str(error)))


def classify(error: BaseException, is_users: bool = False) -> tuple[str, str]:
    """The status, "unsupported" or "error", and the message. A user's function declines only in so many words."""
    if isinstance(error, Unsupported):
        return "unsupported", str(error)
    text = _DYNAMO_ADVICE.split(str(error))[0].strip()
    message = f"{type(error).__name__}: {text}"
    if _NO_COMPILER.search(message):
        return "unsupported", _INSTALL_A_COMPILER
    declines = isinstance(error, NotImplementedError) or bool(_DECLINES.search(text))
    if is_users:
        declines = _is_deliberate(error)
    status = "unsupported" if declines and "INTERNAL ASSERT" not in text else "error"
    if text.startswith("'_OpNamespace'"):
        message += _NO_SUCH_OP
    if len(message) > _LONGEST:
        message = message[:_LONGEST].rsplit(" ", 1)[0] + " …"
    return status, without_paths(message)


def _is_deliberate(error: BaseException) -> bool:
    """Whether a `raise NotImplementedError` outside torch began it. Torch raises the same type for a missing kernel."""
    if type(error).__module__.startswith((DYNAMO, INDUCTOR)):  # it wraps what was raised in a trace
        if _TRACED_RAISE in str(error):
            return True
        while error.__context__ and not isinstance(error, NotImplementedError):
            error = error.__context__
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not last or not isinstance(error, NotImplementedError):
        return False
    code = last.tb_frame.f_code
    return dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS" and not code.co_filename.startswith(TORCH_FOLDER)


def users_frames(error: BaseException | None, files: Files) -> list[Frame]:
    """The user's own frames, outermost first. The compiler wraps an exception, so its causes are searched too."""
    if error is None:
        return []
    frames: list[Frame] = [(f.filename, f.lineno, f.name) for f in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        frames.append((error.filename, error.lineno or 0, "<module>"))
    own = [frame for frame in frames if frame[0] in files]
    return own or users_frames(error.__cause__ or error.__context__, files)


def last_stack(log: str, files: Files) -> tuple[str, list[Frame]]:
    """From a dead worker's log: what it printed, and the user's frames that it was in, outermost first."""
    printed, *stacks = _STACK.split(log)
    escaped = {ascii(file)[1:-1]: file for file in files}
    found = re.findall(r'File "(.*)", line (\d+) in (.*)', "".join(stacks))[::-1]
    return printed, [(escaped[file], int(line), function) for file, line, function in found if file in escaped]


def with_message(run: Run, message: str, frames: list[Frame], files: Files) -> Run:
    """The run with a message that ends in the user's own lines."""
    line = None
    for file, line, function in frames[-_MOST_FRAMES:]:
        source = "".join(files[file][line - 1 : line]).strip()
        message += f"\n  {file_name(file)}, line {line}, in {function}\n    {source}"
    return replace(run, message=without_paths(message), line=line)


def without_paths(text: str) -> str:
    folders = {
        os.environ.get("TORCHINDUCTOR_CACHE_DIR", ""): "<cache>",
        os.path.dirname(torch.__file__): "torch",
        sys.prefix: "<python>",
        os.path.expanduser("~"): "~",
    }
    for folder, short in folders.items():
        if len(folder) > 1:
            text = text.replace(folder + os.sep, short + os.sep)
    return text
