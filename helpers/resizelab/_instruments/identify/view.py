"""What `identify` found, as a view, a figure and a page."""

import os
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..._case.tensors import shape_text
from ..._views.still.figure import draw_view
from ..._views.still.selection import Selection
from ..._views.still.view import Panel, Scene, View, extremes, value_ranges
from .. import markup
from ..sharing import page
from .record import Identified


class MatchView(View):
    """Their output against the match, or against the closest resize. If none is close, it stands alone."""

    subject: Identified

    @np.errstate(all="ignore")
    def build(self, selection: Selection) -> None:
        match = self.subject
        problem = self.subject.nearest
        output = self.subject.output
        self.input = problem.data
        self.shape = output.shape
        self.ranges = value_ranges(self.input.dtype.name, *extremes(self.input))
        self.arrays = {"their output": output}
        if match.is_close:
            self._outside = problem.check(output).outside
            errors = problem.error(output)
            as_stored = np.where(np.isnan(errors), problem.expected, output - errors)  # saturated, if theirs is
            self.arrays = {"the match" if match.found else "the closest resize": as_stored} | self.arrays
        ranges = self.ranges_for(output)
        panels = [Panel(name, ran=shape_text(self.shape[2:]), ranges=ranges) for name in self.arrays]
        base, *others = panels
        self.selection = selection._replace(against=base.name).within(self.shape)
        summary = "No resize comes close."
        for theirs in others:
            self.measure(theirs)
            theirs.state = theirs.verdict = "beyond rounding" if theirs.count else "rounding"
            theirs.tone = "good" if match.found else "unknown"
            summary = f"Their output is {'beyond' if theirs.count else 'within'} rounding of {base.name}."
        call = f"{self.input.dtype} {shape_text(self.input.shape)} to {output.dtype} {shape_text(self.shape)}"
        self.describe(panels, self.input.dtype.name, Scene(summary=summary, call=call, fixed=["against", "interior"]))

    def outside(self, name: str, where: Any, sizes: np.ndarray) -> np.ndarray:
        return self._outside[where]


def draw(match: Identified) -> Figure:
    return draw_view(MatchView(match, Selection()).at_worst(), match.description)


def answer_html(match: Identified) -> str:
    """The description and the code."""
    verdict = markup.chip("found", "good") if match.found else markup.chip("not found", "unknown")
    listings = (
        markup.code(source, wrap=True) if name == "torch" else markup.fold(f"The same in {name}", source)
        for name, source in match.calls.items()
    )
    return f"<p>{verdict} {markup.lines(match.description)}</p>{''.join(listings)}"


def write_page(match: Identified, path: str | os.PathLike[str]) -> None:
    panels = page.embedded_html(page.embed(MatchView(match, Selection()).at_worst()))
    page.write(path, "Which resize made this?", answer_html(match) + panels)


def show(match: Identified) -> None:
    """The words and the code are an output of their own, so that a saved notebook keeps them as text."""
    from IPython.display import display

    from ..._views.live.viewer import display_view

    text = f"{match.description}\n\n{match.calls.get('torch', '')}"
    display({"text/html": answer_html(match), "text/plain": text}, raw=True)
    display_view(MatchView(match, Selection()).at_worst())
