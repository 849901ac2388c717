"""Small HTML tables. Every value is escaped here, so names and messages stay text."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from .._judge.wording import escaped, number
from .._views.still.states import TONES

_TABLE = "border-collapse:collapse;margin:4px 0;font-size:13px;table-layout:auto"
_CODE = "max-height:34em;overflow:auto;font-family:monospace;font-size:12px;line-height:1.3;word-break:normal"
_CELL = "text-align:left;padding:2px 10px 2px 4px;line-height:1.4;border-bottom:1px solid #8884"


class Markup(str):
    """Text that is HTML already."""

    def _repr_html_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return "<HTML>"


def text(value: Any) -> str:
    if isinstance(value, Markup):
        return value
    if isinstance(value, tuple):
        value = ", ".join(value)
    elif isinstance(value, float):
        value = "" if value != value else number(value)
    return escaped("" if value is None else str(value))


def lines(words: str) -> str:
    """Text whose line breaks are kept."""
    return "<br>".join(map(text, words.split("\n")))


def chip(words: str, colour: str) -> Markup:
    style = "background-color:{};color:{};padding:1px 6px;border-radius:4px".format(*TONES[colour])
    return Markup(f'<span style="{style}">{text(words)}</span>')


def table(head: Sequence[Any], rows: Iterable[Sequence[Any]]) -> Markup:
    def row(cells: Sequence[Any], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="{_CELL}">{text(cell)}</{tag}>' for cell in cells) + "</tr>"

    body = row(head, "th") + "".join(row(cells, "td") for cells in rows)
    return Markup(f'<table style="{_TABLE}">{body}</table>')


def code(source: str, wrap: bool = False) -> Markup:
    return Markup(f'<pre style="{_CODE};white-space:{"pre-wrap" if wrap else "pre"}">{escape(source)}</pre>')


def image(png: bytes, alt: str) -> Markup:
    data = base64.b64encode(png).decode()
    return Markup(f'<img alt="{escape(alt)}" style="max-width:100%" src="data:image/png;base64,{data}">')


def fold(title: str, source: str) -> Markup:
    summary = f'<summary style="cursor:pointer;display:list-item">{text(title)}</summary>'
    return Markup(f"<details>{summary}{code(source)}</details>" if source else "")
