"""When does it go wrong? Change one thing about the case at a time, and say which runs were then right."""

import contextlib
import itertools
from collections.abc import Iterator

import torch

from .._case.case import Case
from .._case.tensors import exact_copy, packed_like, shape_text
from .._referee.arrays import Index
from .asking import Respond, at_other_size, on_noise, tried
from .grade import Grade
from .grades import first_look
from .wording import joined


def when_words(case: Case, of: str, respond: Respond, worst: Index, most: int | None) -> str:
    """A sentence on the variants on which it is right, both on the user's values and on noise. `most` are tried."""

    def is_right(variant: Case) -> bool:
        trial = tried(variant, of, respond)
        look = trial and first_look(*trial)
        return isinstance(look, Grade) and look.kind == "rounding"

    if is_right(on_noise(case)):  # so any variant on noise would be right for that reason alone
        return "It is right on noise of the same size."
    variants = itertools.islice(_variants(case, worst), most)
    found = [words for words, cases in variants if all(is_right(each) and is_right(on_noise(each)) for each in cases)]
    return f"It is right {joined(found)}." if found else ""


def _variants(case: Case, worst: Index) -> Iterator[tuple[str, list[Case]]]:
    x, (batch, channels, *sizes) = case.input, case.input.shape

    def given(values: torch.Tensor) -> list[Case]:
        return [case.replace(input=values, requires_grad=case.requires_grad)]

    plain = x.clone(memory_format=torch.contiguous_format)
    if plain.stride() != x.stride():
        yield "on a contiguous copy", given(plain)
    other_type = "float64" if x.dtype == torch.float32 else "float32"
    if x.is_cpu or other_type == "float32":  # some devices have no float64
        yield f"in {other_type}", given(exact_copy(x, getattr(torch, other_type)))
    if batch > 1:
        yield "with one batch item", given(packed_like(x, x.narrow(0, worst[0], 1)))
    if channels > 1:
        yield "with one channel", given(packed_like(x, x.narrow(1, worst[1], 1)))
    if max(sizes) > min(sizes) > 1:  # a square changes a length too, so each of its own lengths is tried
        squares = [[side] * len(sizes) for side in sorted(set(sizes))]
        with contextlib.suppress(ValueError):  # its scale leaves no pixel, or it is past a limit
            cases = [on_noise(case, (batch, channels, *square)) for square in squares]
            yield f"on a square input ({joined([shape_text(square) for square in squares])})", cases
    if other := at_other_size(case):
        yield f"at another size ({shape_text(other.input.shape[2:])} to {shape_text(other.output_size)})", [other]
