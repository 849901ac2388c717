"""The versions and hardware behind a result."""

import contextlib
import math
import os
import platform
import re
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import PIL
import torch

from .._runners.runner import Runner

_CGROUP = "/sys/fs/cgroup"
_CPU_QUOTAS = ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")


def usable_cores() -> int:
    """In a container, `os.cpu_count()` gives the host's."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for files in _CPU_QUOTAS:
        with contextlib.suppress(OSError, ValueError):  # a quota of "max" or -1 is none
            quota, period = map(int, " ".join(Path(_CGROUP, file).read_text() for file in files).split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def describe(_: Runner, device: str) -> dict[str, Any]:
    """A job, so that it tells of the process that does the work."""
    import cv2

    processor = platform.processor() or platform.machine()
    version = "unknown"
    with contextlib.suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    with contextlib.suppress(metadata.PackageNotFoundError):
        version = metadata.version("resizelab")
    facts = {
        "torch": str(torch.__version__),
        "opencv": cv2.__version__,
        "pillow": PIL.__version__,
        "numpy": np.__version__,
        "resizelab": version,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": f"{processor}, {usable_cores()} cores",
        "cpu_capability": torch.backends.cpu.get_cpu_capability(),
        "device": device,
    }
    if device.startswith("cuda"):
        facts |= {"gpu": torch.cuda.get_device_name(device), "cuda": str(torch.version.cuda)}
    return facts
