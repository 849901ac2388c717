"""Arrays on their way to a script."""

import json
from typing import Any

import numpy as np

from .pixels import Window


def to_buffers(data: Any) -> tuple[str, list[bytes]]:
    """JSON in which each array is the number of a buffer, and those buffers. js/numbers.js has the inverse."""
    buffers: dict[bytes, int] = {}

    def plain(value: np.ndarray | Window) -> dict[str, Any]:
        if isinstance(value, Window):
            return vars(value)
        return {"dtype": value.dtype.name, "buffer": buffers.setdefault(value.tobytes(), len(buffers))}

    return json.dumps(data, default=plain), list(buffers)
