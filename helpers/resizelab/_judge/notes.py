"""What a reader should know of a pair of runs, besides their verdict."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from .._case.case import Case, per_axis
from .._case.tensors import dtype_name, shape_text, to_numpy
from .._referee.arrays import gap, sample
from .._referee.definition import AXIS_NAMES
from .._runners.pytorch import earlier_call
from .._runners.run import Run
from .._runners.runner import Runner
from .wording import counted, joined, number

_MOST_LABELS = 256
_MOST_BYTE_LABELS = 32  # a uint8 input with more values is a picture
_CONVERTED = {"library", "recorded"}  # their strides come from this kit's conversion, and say nothing about them
_ALMOST_WHOLE = 1e-9  # relative: a product this near a whole number was meant to be it


def notes_on(case: Case, pair: Sequence[tuple[Run, Runner | None]], of: str) -> tuple[str, ...]:
    runs = [(run, runner) for run, runner in pair if runner]
    notes = [*_forms(case, runs, of), *_floored_sizes(case)]
    for run, runner in runs:
        if runner.caveat:
            notes.append(runner.caveat(case))
        if runner.compiler and run.traced_on and earlier_call(runner.compiler, case):
            shape, _, size = run.traced_on
            notes.append(
                f"{run.name} ran the dynamic graph that was traced on {shape_text(shape)} to {shape_text(size)}"
            )
        if of == "output":
            notes += [*_habits(run), *_new_labels(case, run)]
    return tuple(filter(None, notes))


def _forms(case: Case, runs: Sequence[tuple[Run, Runner]], of: str) -> Iterator[str]:
    outputs: list[Any] = [run.values(of) for run, _ in runs]
    if len(outputs) == 1:
        if outputs[0].dtype != case.input.dtype:
            yield f"{runs[0][0].name} returns {dtype_name(outputs[0].dtype)} for {dtype_name(case.input.dtype)} input"
        return
    x, y = outputs
    pairs = {"shapes": (tuple(x.shape), tuple(y.shape)), "dtypes": (dtype_name(x.dtype), dtype_name(y.dtype))}
    if not {run.ran for run, _ in runs} & _CONVERTED:
        pairs["strides"] = x.stride(), y.stride()
    yield from (f"their {what} differ, {p} against {q}" for what, (p, q) in pairs.items() if p != q)


def other_form(run: Run, base: Run) -> tuple[str, ...]:
    """What of the output's form differs. The stride of an axis of length 1 finds no element, so it does not count."""
    x, y = run.output, base.output
    if x is None or y is None:
        return ()
    differs = {"shape": x.shape != y.shape, "dtype": x.dtype != y.dtype}
    if x.shape == y.shape and not {run.ran, base.ran} & _CONVERTED:
        differs["memory format"] = x.squeeze().stride() != y.squeeze().stride()
    return tuple(filter(differs.get, differs))


def _floored_sizes(case: Case) -> Iterator[str]:
    if case.scale_factor is None:
        return
    sizes = case.input.shape[2:]
    for n, scale, name in zip(sizes, per_axis(case.scale_factor, case), AXIS_NAMES[-len(sizes) :], strict=True):
        product = n * scale
        if 0 < math.ceil(product) - product < _ALMOST_WHOLE * product:
            yield (
                f"{n} × {scale!r} is {product!r} in floating point, which torch floors, so the {name} is "
                f"{math.floor(product)} and not {math.ceil(product)} (pass size to get that)"
            )


def _new_labels(case: Case, run: Run) -> Iterator[str]:
    """An input of integers with only a few values is taken for a mask."""
    if case.input.is_floating_point() or run.output is None:
        return
    x = to_numpy(case.input)
    most = min(_MOST_BYTE_LABELS, x.size // 2) if case.input.dtype == torch.uint8 else _MOST_LABELS
    if len(np.unique(sample(x)[0])) > most:
        return
    new = np.setdiff1d(to_numpy(run.output), x)
    if len(new):
        shown = joined([f"{value:g}" for value in new[:3]])
        yield (
            f"{run.name} made {counted(len(new), 'label')} that the input does not have, such as {shown} "
            "(if it is a mask, resize it with mode='nearest-exact')"
        )


def _habits(run: Run) -> Iterator[str]:
    """What a user's function does besides giving its first output."""
    if run.wrote_to_input:
        yield f"{run.name} wrote to its input"
    if run.later_failure:
        yield f"{run.name} failed on a later call with the same input ({run.later_failure.splitlines()[0]})"
    if run.output is not None and run.repeated is not None:
        how = " in shape"
        if run.repeated.shape == run.output.shape:
            apart = gap(to_numpy(run.output), to_numpy(run.repeated))
            how = f", by up to {number(apart.max_abs)}" if apart.unequal else " in dtype, or in the sign of zero"
        yield f"repeated calls of {run.name} on the same input differ{how}"
