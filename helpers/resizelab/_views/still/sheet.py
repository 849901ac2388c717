"""Figures that need no pyplot, which is not safe in threads."""

import io
import warnings

from matplotlib.figure import Figure


class Sheet(Figure):
    """A figure that shows as a cell's value."""

    def _repr_png_(self) -> bytes:
        return png(self)

    def __repr__(self) -> str:
        return "<Figure>"


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        figure.savefig(buffer, format="png", dpi=100, facecolor="white", metadata={"Software": None})
    return buffer.getvalue()
