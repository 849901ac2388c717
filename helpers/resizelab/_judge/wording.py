"""Numbers, counts and lists as they read best."""

import math
from collections.abc import Sequence

LINES = ("slice", "row", "column")  # of the last three axes


def number(value: float) -> str:
    """Three digits, in the form that reads best."""
    if value == 0 or not math.isfinite(value) or 0.01 <= abs(value) < 999.5:
        return f"{value:.3g}"
    if 999.5 <= abs(value) < 99_999.5:
        return f"{value:,.0f}"
    mantissa, exponent = f"{value:.1e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def within(distance: float) -> str:
    return f"to within {number(distance)}" if distance else "exactly"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def joined(items: Sequence[str], word: str = "and") -> str:
    """As in "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 0.9995 else f"{number(max(1000 * seconds, 0.01))} ms"
