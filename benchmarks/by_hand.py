"""The definition again, as plain loops over exact fractions. It shares no code with the kit's reference."""

import math
from fractions import Fraction

import numpy as np

import resizelab as rl


def weigh(mode: str, antialias: bool, distance: Fraction) -> float:
    t = abs(float(distance))
    if mode == "lanczos":
        return 1.0 if t == 0 else 3 * math.sin(math.pi * t) * math.sin(math.pi * t / 3) / (math.pi * t) ** 2 * (t < 3)
    if mode == "bicubic":
        a = -0.5 if antialias else -0.75
        return (a + 2) * t**3 - (a + 3) * t**2 + 1 if t <= 1 else a * (t**3 - 5 * t**2 + 8 * t - 4) * (t < 2)
    return max(0.0, 1 - t)


def step_of(case: rl.Case, axis: int) -> Fraction:
    n, m, mode = case.input.shape[2 + axis], case.output_size[axis], case.mode
    step = Fraction(n, m)
    if mode == "inter-area" and case.output_size == case.input.shape[2:]:
        return step
    if case.align_corners:
        step = Fraction(n - 1, m - 1) if m > 1 else Fraction(0)
    elif case.scale_factor is not None and not case.recompute_scale_factor and mode != "area":
        scale = case.scale_factor[axis] if isinstance(case.scale_factor, tuple) else case.scale_factor
        step = 1 / Fraction(repr(scale))
    return step


def weights(case: rl.Case, axis: int) -> np.ndarray:
    n, m, mode = case.input.shape[2 + axis], case.output_size[axis], case.mode
    step, matrix = step_of(case, axis), np.zeros((m, n))
    for i in range(m):
        centre = i * step if case.align_corners else (i + Fraction(1, 2)) * step - Fraction(1, 2)
        if mode.startswith("nearest"):
            matrix[i, min(n - 1, math.floor(i * step if mode == "nearest" else centre + Fraction(1, 2)))] = 1
        elif mode == "area":
            matrix[i, math.floor(i * step) : math.ceil((i + 1) * step)] = 1
        elif mode == "inter-area" and min(step_of(case, 0), step_of(case, 1)) >= 1:
            matrix[i] = [max(0, min(j + 1, (i + 1) * step) - max(j, i * step)) for j in range(n)]
        elif mode == "inter-area":  # the first pixel has its overlap, and the next has all the rest
            first = math.floor(i * step)
            matrix[i, first] = share = min(1, (first + 1 - i * step) / step)
            matrix[i, min(first + 1, n - 1)] += 1 - share
        elif case.antialias:
            matrix[i] = [weigh(mode, True, (j - centre) / max(step, 1)) for j in range(n)]
        else:
            for j in range(math.floor(centre) - 1, math.floor(centre) + 3):
                matrix[i, min(max(j, 0), n - 1)] += weigh(mode, False, j - centre)
    return matrix / matrix.sum(axis=1, keepdims=True)


def resize(case: rl.Case, values: np.ndarray, transpose: bool = False) -> np.ndarray:
    for axis in range(values.ndim - 2):
        matrix = weights(case, axis)
        values = np.moveaxis(np.tensordot(matrix.T if transpose else matrix, values, (1, 2 + axis)), 0, 2 + axis)
    return values
