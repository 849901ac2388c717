"""Asking again. We hold the function, so a cause need not be guessed from one output."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from .._cancelling import checkpoint
from .problem import Trial

_ENOUGH_ELEMENTS = 512  # of output, over all the noise inputs together
_ENOUGH_LINES = 8  # that share one coordinate, so that it can be measured
_MOST_INPUTS = 32
_ENOUGH_LEVELS = 32  # distinct values, or whole numbers in the range, to draw noise from
_SAFE_RANGE = 1e30  # noise must not overflow where the user's values do
_BASE = 16  # levels that even bfloat16 and uint8 keep apart
_DIMMEST = 1 / 4  # of the noise's own values, at the dim end of shaded noise
_SAMPLED_VALUES = 50_000


class Experiments:
    """One output, and the further runs that can be had of whatever made it. Each is run once, when first needed.

    `ask` runs inputs of the same shape, and stacks them along the batch. `at_other_size` gives a nearby case whose
    coordinates have no ties. Either gives None if the function refuses, or if there is only a recorded output.
    """

    def __init__(
        self,
        own: Trial,
        ask: Callable[[Sequence[np.ndarray]], Trial | None] = lambda inputs: None,
        at_other_size: Callable[[], "Experiments | None"] = lambda: None,
        forward: "Experiments | None" = None,
    ) -> None:
        self.own, self._ask, self._at_other_size = own, ask, at_other_size
        self.checkpoint: Callable[[], None] = checkpoint
        self._forward = forward

    @property
    def forward(self) -> "Experiments":
        """For a gradient, the experiments on the output. Storing `self` would keep every array until a collection."""
        return self._forward or self

    @cached_property
    def noise(self) -> Trial | None:
        """On which recipes differ most."""
        shape = self.own.output.shape
        lines = math.prod(shape) / max(shape[2:])
        count = min(_MOST_INPUTS, math.ceil(max(_ENOUGH_ELEMENTS / math.prod(shape), _ENOUGH_LINES / lines)))
        return self._ask([noise_like(self.own.problem.data, seed) for seed in range(1, count + 1)])

    @cached_property
    def rearranged(self) -> Trial | None:
        """For a fault that only the user's values show."""
        data = self.own.problem.data
        spatial = tuple(range(2, data.ndim))
        return self._ask([np.flip(data, spatial), np.roll(data, [1 + n // 3 for n in data.shape[2:]], spatial)])

    @cached_property
    def other_size(self) -> "Experiments | None":
        return self._at_other_size()

    def copied_pixels(self, axis: int, output_axis: int) -> np.ndarray | None:
        """For a nearest filter: the pixel along an axis that each output takes. The inputs spell out their index."""
        assert self.noise
        data, (low, high, _) = self.own.problem.data, self.noise.problem.extremes
        index = np.arange(data.shape[axis]).reshape(-1, *[1] * (data.ndim - axis - 1))
        places = _BASE ** np.arange(math.ceil(math.log(max(2, len(index)), _BASE)))
        digits = [0 * index, 0 * index + _BASE - 1, *(index // place % _BASE for place in places)]
        levels = np.linspace(low + (high - low) / 8, high - (high - low) / 4, _BASE)  # clear of saturation
        trial = self._ask([np.broadcast_to(levels[digit].astype(data.dtype), data.shape).copy() for digit in digits])
        if trial is None:
            return None
        lines = np.moveaxis(trial.output[:: len(data)], output_axis, 1).astype(np.float64)
        zero, top, *spelled = lines.reshape(*lines.shape[:2], -1)[:, :, 0]
        return np.nan_to_num(places @ np.rint((spelled - zero) / (top - zero) * (_BASE - 1)), posinf=0, neginf=0)

    @cached_property
    def shaded_noise(self) -> Trial | None:
        """Dim at one end and bright at the other, so that even a strong reduction of it has a wide range."""
        data = self.own.problem.data
        return self.scaled_noise(np.linspace(_DIMMEST, 1, data.shape[-1]))

    def scaled_noise(self, factor: float | np.ndarray) -> Trial | None:
        assert self.noise
        return self._ask(np.split(self.noise.problem.data * factor, len(self.noise.output) // len(self.own.output)))


def noise_like(data: np.ndarray, seed: int, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Seeded noise over the range of the data. Data that sits on levels, such as n/255, keeps to them."""
    shape, random = shape or data.shape, np.random.default_rng(seed)
    if data.dtype == np.uint8:
        return random.integers(0, 256, shape, np.uint8)
    flat = data.ravel() if data.size <= _SAMPLED_VALUES else data.flat[random.integers(data.size, size=_SAMPLED_VALUES)]
    values = np.unique(flat[np.abs(flat.astype(np.float64)) < _SAFE_RANGE]).astype(np.float64)
    low, high = (values[0], values[-1]) if len(values) else (0.0, 0.0)
    if low == high:
        low, high = min(0.0, 2 * low), max(2 * high, float(high == 0))
    if not (values % 1).any() and (high - low >= _ENOUGH_LEVELS or data.dtype.kind in "iu") and high - low < 2**31:
        noise = random.integers(0, int(high - low) + 1, shape, np.uint32).astype(data.dtype)
        return np.add(noise, data.dtype.type(low), out=noise)
    if len(values) >= _ENOUGH_LEVELS:
        return values.astype(data.dtype)[random.integers(0, len(values), shape, np.uint32)]
    return random.uniform(low, high, shape).astype(data.dtype)
