"""Seeded random cases over every mode, dtype and layout."""

import math
import random

import numpy as np
import torch

import resizelab as rl
from resizelab._case.case import DTYPES, GRAD_MODES, WITH_ANTIALIAS, WITHOUT_CORNERS, modes_for
from resizelab._case.tensors import LAYOUTS, with_dtype, with_layout


def random_input(draw: random.Random, axes: int) -> torch.Tensor:
    longest = {1: 600, 2: 70, 3: 9}[axes]
    shape = [draw.choice([1, 1, 2]), draw.choice([1, 2, 3, 3, 4, 5])]
    shape += [
        draw.choice([draw.randint(1, 6), draw.randint(2, longest), draw.randint(2, longest)]) for _ in range(axes)
    ]
    dtype, values = getattr(torch, draw.choice(DTYPES)), np.random.RandomState(draw.randrange(2**31))
    kind = draw.choice(["noise"] * 4 + ["normal", "unit", "ramp", "checkerboard", "impulse", "edge", "zone plate"])
    if kind in ("normal", "unit") and dtype.is_floating_point:
        x = torch.from_numpy(values.standard_normal(shape) if kind == "normal" else values.random_sample(shape))
    elif kind in ("noise", "normal", "unit"):
        x = torch.from_numpy(values.randint(0, 256, shape)).float()
    else:
        x = rl.pattern(kind, shape[2:], shape[1]).expand(shape)
    layout = draw.choice([*LAYOUTS, "gapped", "transposed"])
    x = with_dtype(x.contiguous(), dtype)
    if layout == "gapped":
        return x.repeat_interleave(2, dim=-1)[..., ::2]
    return x.mT.contiguous().mT if layout == "transposed" else with_layout(x, layout)


def random_case(seed: int) -> rl.Case:
    draw = random.Random(seed)
    axes = draw.choice([1, 2, 2, 2, 2, 3])
    x, mode = random_input(draw, axes), draw.choice(modes_for(axes) + modes_for(axes)[2:-1])
    call: dict = {"mode": mode, "grad_mode": draw.choice([*GRAD_MODES, "grad", "grad", "grad"])}
    if draw.random() < 0.55:
        call["size"] = tuple(
            draw.choice([n, draw.randint(1, 2 * n + 3), draw.randint(1, 2 * n + 3)]) for n in x.shape[2:]
        )
    else:
        scales = [
            draw.choice([0.5, 2.0, 1.5, round(draw.uniform(0.2, 3), 2), draw.uniform(0.2, 3)]) for _ in range(axes)
        ]
        call["scale_factor"] = tuple(s if math.floor(n * s) else 1.0 for n, s in zip(x.shape[2:], scales, strict=True))
        call["recompute_scale_factor"] = draw.choice([None, None, False, True])
    if mode not in (*WITHOUT_CORNERS, "lanczos"):
        call["align_corners"] = draw.choice([None, False, True])
    call["antialias"] = mode == "lanczos" or (mode in WITH_ANTIALIAS and draw.random() < 0.35)
    return rl.Case(x, requires_grad=x.is_floating_point() and draw.random() < 0.5, **call)
