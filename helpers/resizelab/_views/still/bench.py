"""The workbench as a picture. Lengths are in inches."""

import textwrap
from typing import Any
from urllib.request import urlopen

from PIL import Image

from .sheet import Sheet, png
from .walk import Report

_MOST_LINES, _LONGEST = 12, 72  # of the listing, and characters of each
_WIDTH, _MARGIN, _TILE, _LINE = 8.6, 0.1, 1.45, 0.145


def draw(report: Report, edited: list[int]) -> bytes:
    """A PNG of the verdict, and of the lines that were edited or that cost the most, beside the result."""
    source, budget, pixel = report["source"].split("\n"), report["budget"] or [], report["pixel"]
    shares = {row["line"]: row["share"] for row in budget}
    chosen = list(dict.fromkeys([report["error_line"], *edited, *shares]))[:_MOST_LINES]
    listing = [
        f"{shares.get(n, ''):>6} {n:>4}{'*' if n in edited else ' '} {text.strip()}"
        for n, text in enumerate(source, 1)
        if n in chosen
    ]
    listing += [f"{row['share']:>6}       {row['source']}" for row in budget if not row["line"]]
    words = [*textwrap.wrap(report["explanation"] or report["blank"], 118, max_lines=4), report["change"]]
    top = 0.45 + _LINE * len(words)
    height = top + max(_TILE + 0.3, _LINE * len(listing) + 0.4)
    figure = Sheet(figsize=(_WIDTH, height))

    def write(x: float, y: float, text: str, **style: Any) -> None:
        figure.text(x / _WIDTH, 1 - y / height, text, size=8.5, va="top", parse_math=False, **style)

    fill, ink = report["colours"]
    verdict = f"{report['verdict']}: {report['causes']}".removesuffix(": ")
    write(_MARGIN, _MARGIN, verdict, color=ink, backgroundcolor=fill)
    write(_WIDTH - _MARGIN, _MARGIN, report["call"], color="#555555", ha="right")
    write(_MARGIN, 0.34, "\n".join(words))
    write(
        _MARGIN,
        top + 0.25,
        "\n".join(line[:_LONGEST] + "…" * (len(line) > _LONGEST) for line in listing),
        family="monospace",
    )
    if pixel:
        write(_MARGIN, top, f"Each line's share of the error at {pixel['facts'][0]} (* is edited)", weight="bold")
        for x, url, caption in (5.5, pixel["picture"], pixel["facts"][-1]), (7.05, pixel["heat"], pixel["range"]):
            axes = figure.add_axes(
                (x / _WIDTH, 1 - (top + _TILE) / height, _TILE / _WIDTH, _TILE / height), xticks=[], yticks=[]
            )
            axes.imshow(Image.open(urlopen(url)), aspect="auto", interpolation="nearest")  # a data URL
            write(x, top + _TILE + 0.06, caption)
    return png(figure)
