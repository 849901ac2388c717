"""Inputs, and a resize written from scratch in which faults can be planted."""

import os
import subprocess
import sys
import time

import in_process
import numpy as np
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._case.presets import PRESETS

QUICK = ["eager", "decomposed", "opencv", "pillow"]


def noise(*shape, dtype=torch.float32, seed=0):
    return torch.from_numpy(np.random.RandomState(seed).randint(0, 256, shape)).to(dtype)


def ramp(*shape, dtype=torch.float32):
    return torch.arange(int(np.prod(shape))).reshape(shape).to(dtype)


def axis_matrix(n, m, mode, a, shift, border, legacy):
    weights = torch.zeros(m, n, dtype=torch.float64)
    for i in range(m):
        centre = (i * n / m if legacy else (i + 0.5) * n / m - 0.5) + shift
        for j in range(int(centre // 1) - 1, int(centre // 1) + 3):
            t = abs(j - centre)
            if mode != "bicubic":
                weight = max(0, 1 - t)
            else:
                weight = (a + 2) * t**3 - (a + 3) * t**2 + 1 if t <= 1 else a * (t**3 - 5 * t**2 + 8 * t - 4)
            if 0 <= j < n or border == "replicate":
                weights[i, min(max(j, 0), n - 1)] += weight
    return weights


def planted(a=-0.75, shift=(0, 0), border="replicate", legacy=False, between=None, finish=None):
    """A correct resize by default. `between` acts after the first pass, and `finish` on the float64 result."""

    def resize(x, size, mode, **_):
        rows, columns = (axis_matrix(x.shape[2 + k], size[k], mode, a, shift[k], border, legacy) for k in (0, 1))
        y = x.double() @ columns.T
        y = rows @ (between(y) if between else y)
        y = finish(y) if finish else y
        return (y if x.is_floating_point() else y.round().clamp(0, 255)).to(x.dtype)

    return resize


def after(change):
    """Eager, with a change to its output."""
    return lambda x, **keywords: change(F.interpolate(x, **keywords))


def one_pixel(index, amount):
    def change(y):
        y[index] += amount
        return y

    return after(change)


def run_mine(function, case):
    return rl.compare(case, runners=[], custom={"mine": function})


def judge(function, case, of="output"):
    return run_mine(function, case).finding("mine", of=of)


def judge_here(function, case, of="output"):
    """By the same judge, without the workers."""
    return in_process.compare(function, case).finding("mine", of=of)


def python(source, folder, **environment):
    (folder / "program.py").write_text(source)
    command = [sys.executable, "program.py"]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, env=os.environ | environment, timeout=600
    )


def assert_defect(finding, *causes):
    assert (finding.verdict, finding.blamed, set(finding.causes)) == ("defect", ("mine",), set(causes)), finding


def preset(letter, **changes):
    found = next(preset for name, preset in PRESETS.items() if name.startswith(letter))
    return rl.Case(found.tensor(), **found.call | changes)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
