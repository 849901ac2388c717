"""From a case to the plain arrays and the axes that the referee works on."""

from .._referee.bound import arithmetic_of
from .._referee.definition import Axis, define
from .._referee.filters import Overlap, TwoTap
from .._referee.problem import Problem
from .case import Case, cotangent, per_axis, sampling_scales
from .tensors import dtype_name, to_numpy


def axes_of(case: Case) -> tuple[Axis, ...]:
    corners = bool(case.align_corners)
    by_scale = sampling_scales(case) is not None and not corners
    sizes = zip(case.input.shape[2:], case.output_size, per_axis(case.scale_factor, case), strict=True)
    axes = tuple(define(n, m, case.mode, corners, case.antialias, scale, by_scale) for n, m, scale in sizes)
    return _as_opencvs_area(axes) if case.mode == "inter-area" else axes


def _as_opencvs_area(axes: tuple[Axis, ...]) -> tuple[Axis, ...]:
    """Torch defines inter-area as OpenCV's INTER_AREA, which looks at both axes to pick one filter for both."""
    if all(axis.n_in == axis.n_out for axis in axes):  # it copies, whatever the scale
        return tuple(axis.but(filter=Overlap(), stepping="size") for axis in axes)
    chosen = Overlap() if all(axis.step >= 1 for axis in axes) else TwoTap()
    return tuple(axis.but(filter=chosen) for axis in axes)


def problem_of(case: Case, of: str = "output", device: str | None = None) -> Problem:
    """`device` is where the results were made, if not on the case's own."""
    data = to_numpy(cotangent(case) if of == "grad" else case.input)
    arithmetic = arithmetic_of(dtype_name(case.input.dtype))
    if case.antialias and (device or str(case.input.device)) != "cpu":
        arithmetic = arithmetic._replace(stored_weights=True)
    return Problem(data, axes_of(case), arithmetic, transpose=of == "grad")
