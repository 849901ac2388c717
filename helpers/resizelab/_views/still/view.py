"""Panels of arrays and their errors, as plain data. The widget, the page and the figure all draw a `View`."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypedDict, TypeVar

import numpy as np

from ..._case.tensors import shape_text
from ..._judge.wording import number
from ..._referee.arrays import chunks, difference, finite_or_zero, largest_in
from . import heat
from .pixels import Tile, Window
from .selection import Index, Selection, zyx
from .states import TONES

INPUT = ""  # the input's name among the panels, which no runner can have
_WHITES = {"bool": [1], "uint8": [255], "uint16": [65535], "float": [1, 255]}
Ranges = tuple[tuple[float, float], ...]
"""The values shown as black and as white: as a rule, and when the picture is stretched."""
Memo = dict[str, Any]
"""What views of the same runs have worked out from their arrays. A view with one more run then adds only that."""
T = TypeVar("T")


@dataclass
class Panel:
    """One column of a view."""

    name: str
    state: str = "base"  # the baseline; else an outcome's state, or what is being waited for
    verdict: str = ""
    about: str = ""  # what its name stands for
    ran: str = ""
    tone: str = "neutral"
    causes: str = ""
    explanation: str = ""
    explanation_html: str = ""
    blank: str = ""  # why there is no picture
    printed: str = ""
    row: tuple[str, ...] = ("",) * 3  # its dtype, shape and strides, for the table
    ranges: Ranges = ()
    max: str = ""  # the largest error, in words
    worst: Index | None = None  # of the largest error beyond rounding, or failing that of any
    within: float = 0  # the largest finite error that rounding allows,
    beyond: float = 0  # and the largest that it does not
    ticks: heat.Ticks = ()  # for its errors beyond rounding
    has_nan: bool = False  # or an infinity, where the baseline has none
    count: int = 0  # how many errors are beyond rounding


class InputFacts(TypedDict):
    shape: tuple[int, ...]
    dtype: str
    ranges: Ranges


class Scene(TypedDict, total=False):
    """Everything that js/viewer.js shows, apart from pixels."""

    summary: str
    call: str
    environment: str
    panels: list[dict[str, Any]]  # the fields of each `Panel`
    sources: dict[str, dict[str, str]]  # for each run, its call, graphs and code
    shape: tuple[int, ...]
    input: InputFacts
    grid: list[list[float]]  # for each axis, the source coordinate of the first output, and the step
    interior: list[tuple[int, int]]  # for each axis, its start and stop, while the border is left out
    worst: Index | None  # of the gravest error of any panel
    has_grad: bool
    fixed: list[str]  # the fields of the selection that cannot be changed
    scale: heat.Scale
    scales: dict[str, str]
    note: str  # on what a page leaves out
    palette: str  # red, green, blue and alpha for each code, in hex
    tones: dict[str, tuple[str, str]]
    # Only a live view has these.
    version: int
    python: str  # code that makes the result
    links: dict[str, dict[str, str]]  # in each run's panel: from the key of each `Link` to its title


class View(ABC):
    """What is shown of a subject under one selection. A subclass works out the panels."""

    selection: Selection
    input: np.ndarray
    ranges: Ranges  # of the input
    shape: tuple[int, ...]
    arrays: dict[str, np.ndarray]  # the panels that can be drawn, each of that shape
    inner: np.ndarray | None = None  # the elements that count, if not all

    def __init__(
        self, subject: Any, selection: Selection, pending: Mapping[str, str] | None = None, memo: Memo | None = None
    ) -> None:
        """`pending` names the runs whose output or cause is to come, with what to say meanwhile: "", if stopped."""
        self.subject = subject
        self.pending = pending or {}
        self.memo = {} if memo is None else memo
        self.build(selection)

    @abstractmethod
    def build(self, selection: Selection) -> None:
        """Set the attributes above, and call `describe`."""

    @abstractmethod
    def outside(self, name: str, where: Any, sizes: np.ndarray) -> np.ndarray:
        """Which of a panel's errors, of these sizes, are beyond rounding."""

    def describe(self, panels: list[Panel], dtype: str, words: Scene) -> None:
        self.panels = {panel.name: panel for panel in panels}
        sizes = [max(panel.within, panel.beyond) for panel in panels if panel.within or panel.beyond]
        self.scene = words | Scene(
            panels=[vars(panel) for panel in panels],
            shape=self.shape,
            worst=max(panels, key=_interest).worst,
            input=InputFacts(shape=self.input.shape, dtype=dtype, ranges=self.ranges),
            scale=heat.shared_scale(sizes or [1], max(panel.within for panel in panels)),
            scales=heat.SCALES,
            palette=heat.PALETTE.tobytes().hex(),
            tones=TONES,
        )

    def select(self, **changes: Any) -> Self:
        """Under another selection. The scene is worked out again only for another baseline, side or border."""
        selection = self.selection._replace(**changes)
        view = copy.copy(self)
        view.selection = selection.within(self.shape)
        if any(getattr(selection, field) != getattr(self.selection, field) for field in ("against", "of", "interior")):
            view.build(selection)
        return view

    def at_worst(self) -> Self:
        """On the slice that holds the gravest error."""
        return self.select(**self.selection.at(self.scene["worst"] or (0, 0), self.shape)._asdict())

    def errors(self, name: str, where: Any) -> np.ndarray:
        """A panel minus the baseline."""
        errors = difference(self.arrays[name][where], self.arrays[self.selection.against][where])
        return errors if self.inner is None else np.where(self.inner[where], errors, 0)

    def _once(self, work: Callable[..., T], name: str, *arguments: Any) -> T:
        """Work on one panel's arrays. It is done again once a cause is known, as that may widen the bound."""
        awaited = name in self.pending, self.selection.against in self.pending
        key = repr((work.__name__, name, arguments, self.selection, awaited))
        value = self.memo.get(key) or work(name, *arguments)
        self.memo[key] = value
        return value

    def measure(self, panel: Panel) -> Index:
        """Fill in a panel's largest errors, and return the index of the largest."""
        panel.within, panel.beyond, panel.count, (size, peak), breach = self._once(self._largest_errors, panel.name)
        panel.has_nan = not math.isfinite(size)
        panel.max = "NaN/inf" if panel.has_nan else number(size)
        panel.ticks = heat.ticks(panel.beyond) if panel.beyond else ()
        if size:
            panel.worst = breach if panel.count else peak
        return peak

    def _largest_errors(self, name: str) -> tuple[float, float, int, tuple[float, Index], Index]:
        """A panel's `within`, `beyond` and `count`; its largest error with its index; and its worst beyond rounding."""
        within = beyond = 0.0
        count = 0
        peaks, breaches = [], []
        for where in chunks(self.shape):
            sizes = abs(self.errors(name, where))
            outside = self.outside(name, where, sizes)
            within = max(within, float(sizes.max(initial=0, where=~outside)))
            beyond = max(beyond, float(np.fmax.reduce(sizes, None, initial=0, where=outside)))
            count += int(outside.sum())
            peaks.append(largest_in(sizes, where))
            breaches.append(largest_in(sizes * outside, where))
        return within, beyond, count, max(peaks), max(breaches)[1]

    def ranges_for(self, x: np.ndarray) -> Ranges:
        """The input's ranges, unless they would leave x flat or much of it cut off, as when it is normalised."""
        (black, white), (least, most) = self.ranges
        low, high = extremes(x)
        margin = (white - black) / 4
        fits = black - margin <= low and high <= white + margin and high - low > (most - least) / 16
        return self.ranges if fits else value_ranges("", low, high)

    @np.errstate(all="ignore")
    def window(self, most: int) -> Window:
        """Each panel's picture and heatmap, at most `most` cells a side."""
        selection = self.selection
        part = Window(self.shape, most, selection.box)
        for name in sorted(self.arrays.keys() & {selection.against, *(selection.only or self.arrays)}):
            tile = part.panels[name] = dict(self._once(self._tile, name, most))
            if name != selection.against:
                tile["heat"] = self._heat(self.panels[name], *tile.pop("errors"))
        return part

    def _tile(self, name: str, most: int) -> Tile:
        """With pooled "errors" in the place of its "heat", whose scale depends on the other panels."""
        part = Window(self.shape, most, self.selection.box)
        tile = part.tile(self.arrays[name], self.selection, *self.panels[name].ranges[self.selection.stretch])
        if name != self.selection.against:
            tile["errors"] = part.by_bands(partial(self._pooled_errors, name, part))
        return tile

    def _pooled_errors(self, name: str, part: Window, rows: slice, columns: slice) -> np.ndarray:
        """2×h×w: the size of each cell's largest error, and with its sign, the largest that has a colour."""
        where = self.selection.where(len(self.shape), rows, columns)
        errors = self.errors(name, where)[0]
        sizes = abs(errors)
        largest = part.pool(np.maximum, sizes.max(axis=0))
        if self.selection.scale != "bound":
            coloured = part.largest(errors)
        elif self.panels[name].count:
            coloured = part.largest(errors * self.outside(name, where, sizes[None])[0])
        else:
            coloured = np.zeros_like(largest)
        return np.stack([largest, coloured])

    def _heat(self, panel: Panel, sizes: np.ndarray, coloured: np.ndarray) -> np.ndarray:
        scale = self.scene["scale"]
        if self.selection.scale != "bound":
            return heat.on_shared_scale(coloured, self.selection.scale, scale)
        codes = heat.greys(sizes, scale["grey"])
        if not panel.count:
            return codes
        return np.where(coloured == 0, codes, heat.colours(coloured, abs(coloured) / panel.beyond))

    def of_input(self) -> "View":
        """A view of the input alone, on the slice that goes with the one selected."""
        view = copy.copy(self)
        shape = self.input.shape
        selection = self.selection
        depth = int((selection.depth + 0.5) * zyx(shape, 1)[0] / zyx(self.shape, 1)[0])
        channel = selection.channel if shape[1] == self.shape[1] else -1
        selection = selection._replace(against=INPUT, channel=channel, depth=depth, box=selection.input_box)
        view.selection = selection.within(shape)
        view.shape = shape
        view.arrays = {INPUT: self.input} if self.input.size else {}
        view.panels = {INPUT: Panel("input", ran=shape_text(shape[2:]), ranges=self.ranges)}
        return view

    def values_at(self, y: int, x: int) -> dict[str, np.ndarray]:
        """Each panel's selected channels."""
        return {name: self.selection.planes(array)[:, y, x].astype(float) for name, array in self.arrays.items()}


def _interest(panel: Panel) -> tuple[Any, ...]:
    """*Worst pixel* goes to the panel for which this is greatest."""
    return bool(panel.worst), panel.tone == "bad", panel.has_nan, panel.beyond, panel.within


def extremes(x: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value, with zero in place of any that is not finite."""
    x = finite_or_zero(x)
    return float(x.min()), float(x.max())


def value_ranges(dtype: str, low: float, high: float) -> Ranges:
    """For values from `low` to `high`: the type's natural range if they fit it, and their own."""
    own = (low, high)
    if low == high:  # a flat picture runs from zero to its value
        own = (min(low, 0), max(low, 0)) if low else (0, 1)
    for white in _WHITES.get("float" if "float" in dtype else dtype, ()):
        if low >= 0 and high <= white:
            return (0, white), own
    return own, own
