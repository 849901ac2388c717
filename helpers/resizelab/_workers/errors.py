"""What a runner raised, as a status and a message that names no folder of this machine."""

import linecache
import os
import re
import sys
import traceback
from collections.abc import Collection

import torch

from .._runners.runner import Unsupported

# Torch has no exception type for these, so its words have to serve.
_DECLINES = re.compile(r"not implemented (for|on)|NotImplementedError|Input dtype must be")
_DEVICE_FAULT = re.compile(r"(CUDA|HIP) error|device-side assert|illegal memory access|CUBLAS_STATUS_EXECUTION_FAILED")
_NO_COMPILER = re.compile(r"InvalidCxxCompiler|No working C\+\+ compiler")
_DYNAMO_ADVICE = re.compile(r"\n+(?:Set TORCHDYNAMO_VERBOSE|from user code)")
_INSTALL_A_COMPILER = (
    "Inductor needs a C++ compiler, and found none. Install g++ (apt install g++, conda install cxx-compiler, or "
    "xcode-select --install on macOS) or set CXX. The other backends need none."
)
_LONGEST = 2000  # characters of an exception's text
_MOST_FRAMES = 8


def is_device_fault(error: BaseException) -> bool:
    """Whether the process can no longer use its device."""
    return isinstance(error, torch.AcceleratorError) or bool(_DEVICE_FAULT.search(str(error)))


def classify(error: BaseException) -> tuple[str, str]:
    if isinstance(error, Unsupported):
        return "unsupported", str(error)
    text = _DYNAMO_ADVICE.split(str(error))[0].strip()
    message = without_paths(f"{type(error).__name__}: {text}")[:_LONGEST]
    if _NO_COMPILER.search(message):
        return "unsupported", _INSTALL_A_COMPILER
    declines = isinstance(error, NotImplementedError) or _DECLINES.search(text)
    return "unsupported" if declines and "INTERNAL ASSERT" not in text else "error", message


def users_frames(error: BaseException | None, files: Collection[str]) -> list[traceback.FrameSummary]:
    """The user's own frames, outermost first. The compiler wraps an exception, so its causes are searched too."""
    if error is None:
        return []
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    if isinstance(error, SyntaxError) and error.filename and error.filename in files:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
    return frames[-_MOST_FRAMES:] or users_frames(error.__cause__ or error.__context__, files)


def frames_text(frames: list[traceback.FrameSummary]) -> str:
    lines = []
    for frame in frames:
        file = frame.filename.partition(" #")[0]
        source = linecache.getline(frame.filename, frame.lineno or 0).strip()
        lines.append(f"\n  {file}, line {frame.lineno}, in {frame.name}\n    {source}")
    return "".join(lines)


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
