"""When does it go wrong? Change one thing about the case at a time, and see whether the runner is then right."""

import contextlib
import itertools
from collections.abc import Iterator

import torch

from .._case.case import Case
from .._case.tensors import exact_copy, packed_like, shape_text
from .._referee.arrays import Index
from .asking import Respond, at_other_size, on_noise, tried
from .wording import joined


def when_words(case: Case, of: str, respond: Respond, worst: Index, most: int | None) -> list[str]:
    """A sentence on the variants on which it is right, both on the user's values and on noise. `most` are tried."""
    found = []
    for words, variant in itertools.islice(_variants(case, worst), most):
        trials = (tried(each, of, respond) for each in (variant, on_noise(variant)))
        if all(trial and trial.problem.passes(trial.output) for trial in trials):
            found.append(words)
    return [f"It is right {joined(found)}."] if found else []


def _variants(case: Case, worst: Index) -> Iterator[tuple[str, Case]]:
    x, (batch, channels, *sizes) = case.input, case.input.shape

    def given(values: torch.Tensor) -> Case:
        return case.replace(input=values, requires_grad=case.requires_grad)

    if (plain := x.clone(memory_format=torch.contiguous_format)).stride() != x.stride():
        yield "on a contiguous copy", given(plain)
    other_type = "float64" if x.dtype == torch.float32 else "float32"
    if x.is_cpu or other_type == "float32":  # some devices have no float64
        yield f"in {other_type}", given(exact_copy(x, getattr(torch, other_type)))
    if batch > 1:
        yield "with one batch item", given(packed_like(x, x.narrow(0, worst[0], 1)))
    if channels > 1:
        yield "with one channel", given(packed_like(x, x.narrow(1, worst[1], 1)))
    if max(sizes) > min(sizes) > 1:
        with contextlib.suppress(ValueError):  # its scale leaves no pixel
            yield "on a square input", given(packed_like(x, x[:, :, *[slice(min(sizes))] * len(sizes)]))
    if other := at_other_size(case):
        yield f"on a larger input ({shape_text(other.input.shape[2:])} to {shape_text(other.output_size)})", other
