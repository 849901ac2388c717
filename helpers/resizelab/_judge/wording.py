"""Numbers, counts and lists as they read best."""

import html
import math
import textwrap
from collections.abc import Sequence

from .._referee.problem import Problem

_SHORT = 12  # characters, of a number that someone typed
LINES = ("slice", "row", "column")  # of the last three axes


def line_nouns(count: int) -> tuple[str, ...]:
    """For each of so many spatial axes."""
    return LINES[-count:] if count > 1 else ("pixel",)


def exact(value: float) -> str:
    """With every digit that it has, so that what is printed is what was checked. 1/255 is written so."""
    digits, inverse = f"{value:.15g}", f"1/{1 / value:.13g}" if value else ""
    return inverse if abs(value) < 1 and 0 < len(inverse) < min(len(digits) - 2, _SHORT) else digits


def beside(got: float, want: float) -> str:
    """As in "got 185.638, expected 54.6743": six digits of each, or as many as show the difference."""
    digits = 6
    if math.isfinite(got - want) and got != want:
        digits = max(digits, 1 + math.ceil(math.log10(max(abs(got), abs(want)) / abs(got - want))))
    return f"got {got:.{digits}g}, expected {want:.{digits}g}"


def sizes_words(problem: Problem) -> str:
    """As in "61×73 to 30×40"."""
    return " to ".join("×".join(str(getattr(axis, n)) for axis in problem.axes) for n in ("n_in", "n_out"))


def number(value: float) -> str:
    """Three digits, in the form that reads best."""
    if value == 0 or not math.isfinite(value) or 0.01 <= abs(value) < 999.5:
        return f"{value:.3g}"
    if 999.5 <= abs(value) < 99_999.5:
        return f"{value:,.0f}"
    mantissa, exponent = f"{value:.1e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def wrapped(text: str) -> str:
    """Each of its lines is wrapped on its own."""
    return "\n".join(textwrap.fill(line, 100, break_on_hyphens=False) for line in text.split("\n"))


def escaped(text: str) -> str:
    """For HTML. JupyterLab typesets whatever lies between two dollar signs, unless a tag parts them."""
    return html.escape(text).replace("$", "<span>$</span>")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def joined(items: Sequence[str], word: str = "and") -> str:
    """As in "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
