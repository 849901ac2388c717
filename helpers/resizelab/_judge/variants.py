"""What makes it right? Change one thing about the input at a time, and say which calls were then right."""

import contextlib
import itertools
from collections.abc import Iterator

import numpy as np
import torch

from .._case.case import Case
from .._case.tensors import exact_copy, packed_like
from .._causes.subject import LEVELS, Refused
from .._referee.arrays import Index
from .asking import Respond, subject_of, tried
from .explanation import Fact
from .grade import Grade
from .grades import first_look

_DRAWS = 3  # of noise, on which a clue must hold


def clues(case: Case, of: str, respond: Respond, worst: Index, most: int | None) -> Iterator[Fact]:
    """One for each variant on which it is right. `most` are tried."""
    for words, x in itertools.islice(_variants(case.input, worst), most):
        variant = case.replace(input=x, requires_grad=case.requires_grad)
        with contextlib.suppress(Refused):
            if _is_right(variant, of, respond):
                call = f"{variant!r} with strides {variant.input.stride()}"
                yield Fact("Clue", f"It is right {words}, on these values and on {_DRAWS} draws of noise: {call}.")


def _is_right(case: Case, of: str, respond: Respond) -> bool:
    """The draws are shuffled levels, so that even two pixels differ."""
    own = tried(case, of, respond)
    if not (own and _is_rounding(first_look(*own))):
        return False
    subject, size = subject_of(case, of, own, respond), own.problem.data.size
    random = np.random.default_rng(0)
    draws = [subject.levels[random.permutation(max(size, LEVELS))[:size] % LEVELS] for _ in range(_DRAWS)]
    return _is_rounding(first_look(*subject.trial([draw.reshape(own.problem.data.shape) for draw in draws])))


def _is_rounding(look: object) -> bool:
    return isinstance(look, Grade) and look.kind == "rounding"


def _variants(x: torch.Tensor, worst: Index) -> Iterator[tuple[str, torch.Tensor]]:
    plain = x.clone(memory_format=torch.contiguous_format)
    if plain.stride() != x.stride() or x.storage_offset():
        yield "on a contiguous copy", plain
    other_type = "float64" if x.dtype == torch.float32 else "float32"
    if x.is_cpu or other_type == "float32":  # some devices have no float64
        yield f"in {other_type}", exact_copy(x, getattr(torch, other_type))
    for axis, noun in enumerate(("batch item", "channel")):
        if x.shape[axis] > 1:
            yield f"with one {noun}", packed_like(x, x.narrow(axis, worst[axis], 1))
