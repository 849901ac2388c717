"""What `identify` returns."""

import os
from typing import TYPE_CHECKING

import torch

from ..._judge.wording import wrapped
from .record import Identified

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Match:
    """Which resize made an output. If none fits, `found` is false, and the rest tells of the closest."""

    def __init__(self, record: Identified) -> None:
        self._record = record
        self.found = record.found
        self.description = record.description
        self.max_abs = record.max_abs
        """How far the output is from what the torch code gives, or from the closest resize."""
        self.others = record.others
        """Other resizes that fit this input too, in words."""
        self.keywords = record.keywords
        """For `F.interpolate`, if that can do the resize itself. Else None."""
        self.calls = record.calls
        """From "torch", "opencv" and "pillow" to the source of a function `resize(x)` that was run, and agreed."""

    @property
    def residual(self) -> torch.Tensor:
        """What is left over: the output minus the exact result of the resize, in float64."""
        return torch.from_numpy(self._record.nearest.error(self._record.output))

    def figure(self) -> "Figure":
        """The input, the output, the match and what is left over."""
        from .view import draw

        return draw(self._record)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained page."""
        from .view import write_page

        write_page(self._record, path)

    def __repr__(self) -> str:
        return wrapped(self.description)

    def _ipython_display_(self) -> None:
        from .view import show

        show(self._record)
