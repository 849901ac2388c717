"""Asking a runner again: with other values, and with other cases."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import torch

from .._case.case import Case, per_axis
from .._case.definition import problem_of
from .._case.tensors import dtype_name, packed_like, to_numpy
from .._causes.subject import Refused, Subject, levels_of, make_noise
from .._recipes.prediction import Prediction, Trial

Respond = Callable[[Case, str, Sequence[np.ndarray]], Iterable[np.ndarray | str]]
"""Given a case, a value of `of` and some probes: one runner's output for each, or why there is none."""

_BATCH = 1 << 22  # elements, of the probes that travel together and their outputs
_FEWEST = 8  # pixels that the shorter side of an axis keeps
_TELLING = {1: 200, 2: 70, 3: 20}  # pixels on the longer side, by the number of axes, at which grids are far apart
_APART = 1.37  # a factor on the ratio, which leaves it no simple one
_ODD_POWER = 1.137  # moves a scale away from 1, and off its ties


def subject_of(case: Case, of: str, own: Trial, respond: Respond | None) -> Subject:
    if respond is None:
        return Subject(own)
    ask = partial(_ask, case, of, respond, own.output.shape)
    return Subject(own, ask, partial(_at_other_size, case, of, respond), dtype_name(case.input.dtype))


def _ask(
    case: Case, of: str, respond: Respond, shape: tuple[int, ...], probes: Iterable[np.ndarray]
) -> Iterator[np.ndarray]:
    count, probes = math.ceil(_BATCH / (case.input.numel() + math.prod(shape))), iter(probes)
    while batch := list(itertools.islice(probes, count)):
        outputs = []
        for output in respond(case, of, batch):
            if isinstance(output, str) or output.shape != shape:
                raise Refused(output if isinstance(output, str) else "The shape of its output changed.")
            outputs.append(output)
        yield from outputs


def tried(case: Case, of: str, respond: Respond) -> Trial | None:
    """A run of another case, unless the runner refuses it."""
    problem = problem_of(case, of)
    try:
        (output,) = _ask(case, of, respond, problem.expected.shape, [np.ascontiguousarray(problem.data)])
    except Refused:
        return None
    return Trial(Prediction.of(problem), output)


def _at_other_size(case: Case, of: str, respond: Respond) -> Subject | None:
    """A function that knows only one ratio refuses any other, so that one is tried next."""
    for keeps_ratio in (False, True):
        other = at_other_size(case, keeps_ratio)
        own = other and tried(other, of, respond)
        if other and own:
            return subject_of(other, of, own, respond)
    return None


def on_noise(case: Case, shape: Sequence[int] | None = None, seed: int = 1, **changes: object) -> Case:
    """The call on noise like its input, with the axes in the same order in memory."""
    x, shape = case.input, tuple(shape or case.input.shape)
    blank = case.replace(input=x.new_zeros(1).expand(shape), requires_grad=False, **changes)
    values = make_noise(levels_of(to_numpy(x), dtype_name(x.dtype)), shape, blank.output_size, seed)
    return blank.replace(input=packed_like(x, torch.from_numpy(values).to(x.dtype)), requires_grad=case.requires_grad)


def at_other_size(case: Case, keeps_ratio: bool) -> Case | None:
    """On noise, at sizes that tell grids apart, and have no ties or else its ratio. None if that is past a limit."""
    sizes = list(zip(case.input.shape[2:], case.output_size, strict=True))
    # Each axis has a length of its own, unless the function may expect them to be equal.
    lengths = [_TELLING[len(sizes)] * (1 + sizes.index(pair) / 4) for pair in sizes]
    if not keeps_ratio and all(n >= m for n, m in sizes) and any(n > m for n, m in sizes):
        # An axis that keeps its size shrinks with the others, as a function may follow another rule once one grows.
        sizes = [(max(n, m + 1), m) for n, m in sizes]
    choose = _in_proportion if keeps_ratio else _untied
    sizes = [choose(*pair, length) for pair, length in zip(sizes, lengths, strict=True)]
    ins, outs = zip(*sizes, strict=True)
    if case.size is None:
        scales = tuple(s if keeps_ratio else s**_ODD_POWER for s in per_axis(case.scale_factor, case))
        if not keeps_ratio:
            ins = tuple(map(_untied_length, ins, scales))
        amount: dict = {"scale_factor": scales if isinstance(case.scale_factor, tuple) else scales[0]}
    else:  # the function may expect one number
        amount = {"size": outs if isinstance(case.size, tuple) else max(outs)}
    try:
        return on_noise(case, (*case.input.shape[:2], *ins), **amount)
    except ValueError:
        return None


def _untied(n_in: int, n_out: int, length: float) -> tuple[int, int]:
    """An odd input and an even output, further apart than these, with no common factor and far from a whole ratio."""
    ratio = _APART * max(n_in / n_out, n_out / n_in)
    shorter = math.ceil(max(length / ratio, min(n_in, n_out, _FEWEST))) + 2
    longer = math.ceil(shorter * ratio)
    grows = n_in <= n_out
    if shorter % 2 != grows:
        shorter += 1
    while longer % 2 == shorter % 2 or math.gcd(shorter, longer) > 1 or not 1 / 7 < longer / shorter % 1 < 6 / 7:
        longer += 1
    return (shorter, longer) if grows else (longer, shorter)


def _untied_length(n_in: int, scale: float) -> int:
    """The next odd length that has no factor in common with the size that the scale gives."""
    return next((n for n in range(n_in, 2 * n_in, 2) if math.gcd(n, int(n * scale)) == 1), n_in)


def _in_proportion(n_in: int, n_out: int, length: float) -> tuple[int, int]:
    """Another pair with the same ratio."""
    common = math.gcd(n_in, n_out)
    n_in, n_out = n_in // common, n_out // common
    factor = math.ceil(max(length / max(n_in, n_out), _FEWEST / min(n_in, n_out)))
    if factor == common:
        factor += 1
    return factor * n_in, factor * n_out
