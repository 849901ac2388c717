"""What is to be explained: one output, and the function that made it, if that can be asked again."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._referee.arrays import sample, to_bits
from .._referee.problem import Problem, Trial

LEVELS = 256  # that a probe's values are drawn from
_TOP = LEVELS - 4  # of noise, so that a clamp to its own range differs from a clamp to 255
_ENOUGH_ELEMENTS = 512  # of output, over all the inputs of one trial on noise
_MOST_INPUTS = 32
_WIDE = 32  # a range that holds so many whole numbers needs no fractions
_SAFE_RANGE = 1e30  # noise must not overflow where the user's values do

Ask = Callable[[Iterable[np.ndarray]], Iterator[np.ndarray]]


class Refused(Exception):
    """The function gave no output of the usual form for a probe. The message says why."""


@dataclass(eq=False)
class Subject:
    """For a gradient, the "input" is the output's gradient, and the "output" is the input's."""

    own: Trial
    ask: Ask | None = None
    """The output for each input. An input may have length 1 along an axis on which it is constant."""
    other_size: Callable[[], "Subject | None"] = lambda: None
    """The same function on noise, at a nearby size whose coordinates have no ties."""
    dtype: str = ""
    """Of the function's input, as NumPy has no bfloat16, and the data of a mask is held as bytes."""

    @cached_property
    def levels(self) -> np.ndarray:
        return levels_of(self.own.problem.data, self.dtype)

    def outputs(self, inputs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        assert self.ask
        return self.ask(inputs)

    def trial(self, inputs: list[np.ndarray]) -> Trial:
        """Several runs as one, stacked along the batch."""
        own, outputs = self.own.problem, list(self.outputs(inputs))
        data, output = (np.concatenate(parts) if len(parts) > 1 else parts[0] for parts in (inputs, outputs))
        return Trial(Problem(data, own.recipe, own.arithmetic, own.transpose), output)

    def on_noise(self, seed: int, factor: float = 1.0) -> Trial:
        """A trial on noise with blocks in it, whose values are multiplied by `factor`.

        Plain noise averages out to grey when it is shrunk. Blocks keep the whole range, and their edges overshoot.
        """
        shape, outputs = self.own.problem.data.shape, self.own.output.shape
        sides = [1, 1, *(math.ceil(2 * n / m) for n, m in zip(shape[2:], outputs[2:], strict=True))]
        random, levels = np.random.default_rng(seed), _held(self.levels * factor, self.levels.dtype, self.dtype)
        inputs = []
        for _ in range(min(_MOST_INPUTS, math.ceil(_ENOUGH_ELEMENTS / math.prod(outputs)))):
            blocks = random.integers(-LEVELS // 2, LEVELS, -(-np.array(shape) // sides), np.int16)
            for axis, side in enumerate(sides):
                blocks = blocks.repeat(side, axis)
            index = random.integers(0, LEVELS // 2, shape, np.int16) + blocks[tuple(map(slice, shape))]
            if shape[1] in (2, 4):  # the last channel may be alpha, under none of which a colour can be anything
                index[:, -1] = np.maximum(index[:, -1], LEVELS // 4)
            inputs.append(levels[index.clip(0, _TOP, out=index)])
        return self.trial(inputs)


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


def noise_like(data: np.ndarray, seed: int, shape: tuple[int, ...] | None = None, dtype: str = "") -> np.ndarray:
    """Plain seeded noise over the range of the data."""
    return levels_of(data, dtype)[np.random.default_rng(seed).integers(0, LEVELS, shape or data.shape, np.uint8)]
