"""Size limits, checked before anything is allocated or decoded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(slots=True)
class Limits:
    """The largest input or output accepted. Assign to the fields of `resizelab.limits` to change them."""

    megapixels: float = 50
    """The product of one image's spatial axes, in millions."""
    elements: float = 250_000_000
    """Batch × channels × pixels."""
    axis: float = 5_000_000
    """The length of one spatial axis. Its weights take up to a kilobyte a pixel."""
    steps_megabytes: float = 500
    """The tensors that `result.steps()` keeps."""


limits = Limits()


def check_size(what: str, spatial: Sequence[int], planes: int = 1) -> None:
    pixels = math.prod(spatial)
    shape = "×".join(map(str, spatial))
    if pixels > limits.megapixels * 1e6:
        raise ValueError(
            f"{what} is {shape}, past the limit of {limits.megapixels:g} megapixels. "
            "Raise resizelab.limits.megapixels to allow it."
        )
    if pixels * planes > limits.elements:
        raise ValueError(
            f"{what} has {pixels * planes:,} elements, past the limit of {limits.elements:,.0f}. "
            "Raise resizelab.limits.elements to allow it."
        )


def check_axes(lengths: Sequence[int]) -> None:
    if max(lengths) > limits.axis:
        raise ValueError(
            f"An axis of {max(lengths):,} pixels is past the limit of {limits.axis:,.0f}, as its weights could take "
            f"{max(lengths) / 1e6:.2g} GB. Raise resizelab.limits.axis to allow it."
        )
