"""Keeping half-written files out of Inductor's cache.

Inductor takes any file that exists for a finished one. A compiler that is killed while it writes would so spoil the
cache for good: half a header slows every compile, and half a probe turns vectors off.
"""

import os
from typing import Any
from unittest.mock import patch

from torch._inductor.cpp_builder import CppBuilder

_build = CppBuilder.build


def _build_then_rename(builder: Any) -> None:
    target = builder.get_target_file_path()
    with patch.object(builder, "_output", f"{builder._output}.part"):
        _build(builder)
    os.replace(f"{target}.part", target)


def keep_whole() -> None:
    patch.object(CppBuilder, "build", _build_then_rename).start()
