"""What is to be explained: one output, and the function that made it, if that can be asked again."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._recipes.prediction import Prediction, Trial
from .._referee.arrays import sample, to_bits
from .._referee.bound import Arithmetic

LEVELS = 256  # that a probe's values are drawn from
_TOP = LEVELS - 4  # of noise, so that a clamp to its own range differs from a clamp to 255
ALPHA_CHANNELS = 2, 4  # of so many channels, the last may be alpha
_ENOUGH_ELEMENTS = 512  # of output, over all the inputs of one trial on noise
_MOST_INPUTS = 32
_WIDE = 32  # a range that holds so many whole numbers needs no fractions
_SAFE_RANGE = 1e30  # noise must not overflow where the user's values do

Ask = Callable[[Iterable[np.ndarray]], Iterator[np.ndarray]]


class Refused(Exception):
    """The function cannot be measured, as when it gives no output for a probe. The message says why."""


@dataclass(eq=False)
class Subject:
    """For a gradient, the "input" is the output's gradient, and the "output" is the input's."""

    own: Trial
    ask: Ask | None = None
    """The output for each input. An input may have length 1 along an axis on which it is constant."""
    other_size: Callable[[], "Subject | None"] = lambda: None
    """Makes `elsewhere`."""
    dtype: str = ""
    """Of the function's input, as NumPy has no bfloat16, and the data of a mask is held as bytes."""
    forward: "Subject | None" = None
    """For a gradient: the same function's output."""
    claims_torch: bool = True
    """If not, it is an outside library, whose named differences are conventions."""

    is_linear: bool | None = field(default=None, init=False)
    """What `taps.is_linear` found."""

    @cached_property
    def levels(self) -> np.ndarray:
        return levels_of(self.own.problem.data, self.dtype)

    @cached_property
    def noise(self) -> Trial | None:
        """The second input."""
        return self.on_noise(1) if self.ask else None

    @property
    def trials(self) -> list[Trial]:
        """What every fit must give. Numbers are fitted on the first."""
        return [self.noise, self.own] if self.noise else [self.own]

    @cached_property
    def elsewhere(self) -> "Subject | None":
        """The same function on noise, at a second size. Its ratio is not whole, if the function takes such a one."""
        other = self.other_size()
        return other and other.in_arithmetic(self.own.problem.arithmetic)

    def in_arithmetic(self, arithmetic: Arithmetic) -> "Subject":
        """The same, with another bound for every trial."""
        return replace(self, own=self.own._replace(problem=self.own.problem.in_arithmetic(arithmetic)))

    def held(self, values: np.ndarray) -> np.ndarray:
        """As the function's input holds them."""
        return _held(values, self.levels.dtype, self.dtype)

    def outputs(self, inputs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        assert self.ask
        return self.ask(inputs)

    def trial(self, inputs: list[np.ndarray]) -> Trial:
        """Several runs as one, stacked along the batch."""
        own, outputs = self.own.problem, list(self.outputs(inputs))
        data, output = (np.concatenate(parts) if len(parts) > 1 else parts[0] for parts in (inputs, outputs))
        problem = Prediction(data, own.recipe, own.arithmetic, own.transpose)
        problem.calls = len(inputs)
        return Trial(problem, output)

    def on_noise(self, seed: int, factor: float = 1.0) -> Trial:
        """A trial on noise whose values are multiplied by `factor`. A small output is made several times."""
        shape, outputs = self.own.problem.data.shape, self.own.output.shape
        levels = self.held(self.levels * factor)
        count = min(_MOST_INPUTS, math.ceil(_ENOUGH_ELEMENTS / math.prod(outputs)))
        return self.trial([make_noise(levels, shape, outputs[2:], (seed, k)) for k in range(count)])


def make_noise(levels: np.ndarray, shape: Sequence[int], sizes: Sequence[int], seed: Any) -> np.ndarray:
    """Seeded N, C, ... noise from LEVELS levels, to be resized to `sizes`.

    Plain noise averages out to grey when it is shrunk. So it has blocks, which keep the whole range and overshoot.
    """
    random = np.random.default_rng(seed)
    sides = [1, 1, *(math.ceil(2 * n / m) for n, m in zip(shape[2:], sizes, strict=True))]
    blocks = random.integers(-LEVELS // 2, LEVELS, -(-np.array(shape) // sides), np.int16)
    for axis, side in enumerate(sides):
        blocks = blocks.repeat(side, axis)
    index = random.integers(0, LEVELS // 2, shape, np.int16) + blocks[tuple(map(slice, shape))]
    if shape[1] in ALPHA_CHANNELS:  # under no alpha, a colour can be anything
        index[:, -1] = np.maximum(index[:, -1], LEVELS // 4)
    return levels[index.clip(0, _TOP, out=index)]


def levels_of(data: np.ndarray, dtype: str = "") -> np.ndarray:
    """LEVELS ascending values that the data's type holds, from 0 or below to the data's largest."""
    (values,) = sample(data)
    values = values[np.abs(values.astype(np.float64)) < _SAFE_RANGE].astype(np.float64)
    low, high = values.min(initial=0), values.max(initial=0)
    if low == high or data.dtype == np.uint8:
        low, high = 0, max(high, 1) if dtype == "bool" else 255 if data.dtype == np.uint8 else 127
    levels = np.linspace(low, high, LEVELS)
    # On an even grid they could pass for the function's own rounding, or hide it.
    levels[1:-1] += np.random.default_rng(0).uniform(-0.45, 0.45, LEVELS - 2) * (levels[1] - levels[0])
    if dtype == "bool":
        levels = high * (levels > high / 2)
    is_whole = high - low >= _WIDE and not (values % 1).any()
    return _held(levels.round() if is_whole else levels, data.dtype, dtype)


def _held(values: np.ndarray, kind: np.dtype, dtype: str) -> np.ndarray:
    values = values.round() if kind.kind in "iu" or "int" in dtype else values
    return (to_bits(values, 8) if dtype == "bfloat16" else values).astype(kind)
