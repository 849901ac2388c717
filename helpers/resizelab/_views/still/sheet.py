"""Figures that need no pyplot, which is not safe in threads."""

import io
import warnings
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE = "#0072b2", "#d55e00"  # of Okabe and Ito's palette, which suits every common colour blindness
SMALL = 8.7  # points: 12 pixels
WIDTH = 8.4  # inches: what fits beside the file browser at 1280×720


class Sheet(Figure):
    """A figure that shows as a cell's value. `write` and `place` take inches from its top left corner."""

    def write(self, x: float, y: float, words: str, size: float = SMALL, **style: Any) -> None:
        width, height = self.get_size_inches()
        self.text(x / width, 1 - y / height, words, size=size, va="top", parse_math=False, **style)

    def place(self, x: float, y: float, wide: float, tall: float) -> Axes:
        """Axes with no ticks. Their frame stands clear, so that it hides no wrong last column."""
        width, height = self.get_size_inches()
        ax = self.add_axes((x / width, 1 - (y + tall) / height, wide / width, tall / height), xticks=[], yticks=[])
        ax.spines[:].set(color="#bbbbbb", position=("outward", 1))
        return ax

    def _repr_png_(self) -> bytes:
        return png(self)

    def __repr__(self) -> str:
        return "<Figure>"


def axes(columns: int = 1, height: float = 3.0, rows: int = 1, **keywords: Any) -> Any:
    """The axes of a new figure, as `subplots` gives them. The figure shows as a cell's value: `ax.figure`."""
    return Sheet(figsize=(WIDTH, height), layout="constrained").subplots(rows, columns, **keywords)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        figure.savefig(buffer, format="png", dpi=100, facecolor="white", metadata={"Software": None})
    return buffer.getvalue()
