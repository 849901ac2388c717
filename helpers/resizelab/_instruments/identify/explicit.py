"""Source for `resample`, which resizes the last axis by explicit weights, where `F.interpolate` has no such mode."""

import textwrap
from collections.abc import Sequence

import numpy as np

from ..._recipes.grids import LONE_PIXEL_AT_ZERO
from ..._recipes.resampling import Resampling
from ..._referee import reference
from .sizing import Rule

_BLUR = """if step > 1:  # first, a Gaussian blur
    sigma = (step - 1) / 2
    offsets = torch.arange(-int(4 * sigma + 0.5), int(4 * sigma + 0.5) + 1)
    bell, taps = (-0.5 * (offsets.double() / sigma) ** 2).softmax(0), torch.arange(n) + offsets[:, None]
    y = sum(y[..., p].double() * w for p, w in zip({fold}, bell))"""
_FROM_LISTS = """# For each axis: the input pixels that each output takes, and their weights.
TAPS = [
{}]


def resample(y, pixels, weights):
    pixels, weights = torch.tensor(pixels), torch.tensor(weights, dtype=torch.float64)
    return sum(y[..., p] * w for p, w in zip(pixels.T, weights.T))"""


def function(signature: str, lines: list[str]) -> str:
    return f"def {signature}:\n" + textwrap.indent("\n".join(lines), "    ")


def by_lists(axes: Sequence[Resampling]) -> str:
    """For weights that follow no short formula."""
    tables = ""
    for axis in axes:
        pixel, weight, _ = reference.all_taps(axis)
        weight = np.where(pixel < axis.n_in, weight, 0)
        used = np.asarray(weight.any(axis=0))
        tables += f"    ({(pixel % axis.n_in)[:, used].tolist()}, {weight[:, used].round(9).tolist()}),\n"
    return _FROM_LISTS.format(tables)


def by_formula(axis: Resampling) -> str:
    """It works the weights out from the sizes."""
    filter, border = axis.filter, axis.border
    centres = "(i + 0.5) * step - 0.5" if axis.alignment.centred else "i * step"
    centres += " - 0.5" if filter.copies and axis.alignment.floors else ""
    centres += " + shift + 1e-9  # a tie goes up" if filter.jumps else " + shift"
    lines = ["n = y.shape[-1]", "i = torch.arange(size, dtype=torch.float64)", f"centres = {centres}"]
    if filter.copies and not (axis.blurred or border.blanks):
        lines.append("return y[..., (centres + 0.5).floor().long().clamp(0, n - 1)]")
        return function("resample(y, size, step, shift=0)", lines)
    width = "max(step, 1)" if axis.antialias and filter.widens else ""
    reach = "step / 2" if filter.averages else f"{filter.radius:g}{width and f' * {width}'}"
    inside = "weights = weights * ((taps >= 0) & (taps < n))" if border.drops else ""
    normalise = "weights = weights / weights.sum(1, keepdim=True)"
    lines += [
        _BLUR.format(fold=border.code) if axis.blurred else "",
        f"reach = math.ceil({reach}) + 1",
        "taps = centres.floor()[:, None] + torch.arange(-reach, reach + 1)",
        f"d = (taps - centres[:, None]) / {width}" if width else "d = taps - centres[:, None]",
        "t = d.abs()",
        f"weights = {filter.code}  # {filter.words}",
        *((inside, normalise) if border.renormalises else (normalise, inside)),
        "weights[centres > n - 1] = 0" if border.blanks else "",
        f"pixels = {border.code}.long()  # at the edge, it {border.words}",
        "return sum(y[..., p] * w for p, w in zip(pixels.T, weights.T))",
    ]
    return function("resample(y, size, step, shift=0)", [line for line in lines if line])


def arguments(rule: Rule | None, k: int, axis: Resampling) -> str:
    """For `by_formula`'s function, on the axis with the negative index k."""
    n, m = f"y.shape[{k}]", f"size[{k}]"
    step = f"({n} - 1) / max({m} - 1, 1)" if axis.alignment.corner_step else f"{n} / {m}"
    if rule and rule.by_scale:
        step = f"1 / scale[{k}]" if "zip" in rule.size else "1 / scale"
    elif axis.stretch != 1 or axis.stepping != "size":
        step = repr(axis.step)
    shift = axis.shift
    if axis.alignment == LONE_PIXEL_AT_ZERO and axis.n_out == 1:
        shift -= (axis.step - 1) / 2
    return f"{m}, step={step}, shift={shift!r}" if shift else f"{m}, step={step}"
