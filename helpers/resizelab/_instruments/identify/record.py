"""The plain record behind a match."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._recipes.prediction import Prediction


@dataclass(frozen=True, eq=False, repr=False)
class Identified:
    found: bool
    description: str
    max_abs: float
    nearest: Prediction  # the input under the recipe that was found, or under the closest
    output: np.ndarray
    is_close: bool = True
    others: tuple[str, ...] = ()
    keywords: dict[str, Any] | None = None
    calls: dict[str, str] = field(default_factory=dict)
