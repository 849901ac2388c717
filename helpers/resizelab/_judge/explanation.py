"""An explanation is data: a lead, then facts. Its text and its HTML are made from that."""

import base64
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from .wording import escaped

_CELL = "text-align:left;vertical-align:top;padding:2px 10px 2px 0;border-top:1px solid #8884;line-height:1.4"
_WORDS = "white-space:pre-wrap;overflow-wrap:anywhere;word-break:normal"
_MEASURED, _EXPECTED = "#e8710a", "#999"  # colours that show on a light page and on a dark one
_BAR, _LETTER, _LINE = 60, 7, 16  # in pixels: the range of the bars, the width of a letter, and the height of a line


class Tap(NamedTuple):
    """One input's weight in one output."""

    input: Sequence[int]  # its index along one axis, or along all
    measured: float
    expected: float


class Fact(NamedTuple):
    topic: str  # a word or two, for the table
    text: str  # whole sentences, which need no topic beside them
    taps: tuple[Tap, ...] = ()  # for the picture


class Explanation(str):
    """As text, it is the lead, and then one fact a line."""

    lead: str
    facts: tuple[Fact, ...]

    def __new__(cls, lead: str = "", facts: Iterable[Fact] = ()) -> Self:
        facts = tuple(fact for fact in facts if fact.text)
        self = super().__new__(cls, "\n".join([lead, *(fact.text for fact in facts)]))
        self.lead, self.facts = lead, facts
        return self

    def adding(self, *facts: Fact) -> "Explanation":
        return Explanation(self.lead, (*self.facts, *facts))

    def html(self, label: str = "") -> str:
        """The lead after a bold `label`, and a table of the facts. It needs no style sheet."""
        rows = "".join(
            f'<tr style="background:none"><th style="{_CELL};white-space:nowrap">{escaped(fact.topic)}</th>'
            f'<td style="{_CELL};{_WORDS}">{_unbroken(fact.text)}{_picture(fact.taps) if fact.taps else ""}</td></tr>'
            for fact in self.facts
        )
        return (
            f'<p style="margin:4px 0;max-width:64em;{_WORDS}"><b>{escaped(label)}</b>{escaped(self.lead)}</p>'
            f'<table style="margin:4px 0;max-width:70em;font-size:13px;table-layout:auto;border-collapse:collapse">'
            f"{rows}</table>"
        )


def _unbroken(text: str) -> str:
    """A browser would break 1.7e-3 at its hyphen."""
    return re.sub(r"\de-\d+", r'<span style="white-space:nowrap">\g<0></span>', escaped(text))


def _picture(taps: Sequence[Tap]) -> str:
    """A bar chart of the measured weights over the expected ones. It is an image, as a notebook may strip bare SVG."""
    weights = [0, *(weight for tap in taps for weight in tap[1:])]
    scale = _BAR / (max(weights) - min(weights))
    zero = _LINE + max(weights) * scale
    labels = {tap: ",".join(map(str, tap.input)) for tap in taps}
    step = _LETTER * (2 + max(map(len, labels.values())))
    shapes = f'<path d="M0 {zero}h{step * len(taps)}" stroke="{_EXPECTED}"/>'
    for k, tap in enumerate(sorted(taps)):
        x = (k + 0.5) * step
        shapes += (
            f'<path d="M{x} {zero}v{-scale * tap.expected}" stroke="{_EXPECTED}" stroke-width="15" opacity=".6"/>'
            f'<path d="M{x} {zero}v{-scale * tap.measured}" stroke="{_MEASURED}" stroke-width="6"/>'
            f'<text x="{x}" y="{_BAR + 2 * _LINE - 3}" text-anchor="middle">{labels[tap]}</text>'
        )
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{max(step * len(taps), 255)}" height="{_BAR + 2 * _LINE}" '
        f'font-family="sans-serif" font-size="12" fill="#888"><text y="11"><tspan fill="{_MEASURED}">measured</tspan>'
        f" and expected weight, by input</text>{shapes}</svg>"
    )
    return (
        '<br><img alt="The measured weights over the expected ones" style="max-width:100%;margin:4px 0 0" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}">'
    )
