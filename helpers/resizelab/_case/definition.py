"""From a case to the plain arrays and the recipe that the arithmetic works on."""

from .._math.bound import arithmetic_of
from .._math.problem import Problem
from .._math.recipe import Axis, Recipe, define
from .case import Case, cotangent, per_axis, sampling_scales
from .tensors import dtype_name, to_numpy


def axes_of(case: Case) -> tuple[Axis, ...]:
    corners = bool(case.align_corners)
    by_scale = sampling_scales(case) is not None and not corners
    sizes = zip(case.input.shape[2:], case.output_size, per_axis(case.scale_factor, case), strict=True)
    return tuple(define(n, m, case.mode, corners, case.antialias, scale, by_scale) for n, m, scale in sizes)


def problem_of(case: Case, of: str = "output", device: str | None = None) -> Problem:
    """`device` is where the results were made, if not on the case's own."""
    data = to_numpy(cotangent(case) if of == "grad" else case.input)
    arithmetic = arithmetic_of(dtype_name(case.input.dtype))
    if case.antialias and (device or str(case.input.device)) != "cpu":
        arithmetic = arithmetic._replace(stored_weights=True)
    return Problem(data, Recipe(axes_of(case)), arithmetic, transpose=of == "grad")
