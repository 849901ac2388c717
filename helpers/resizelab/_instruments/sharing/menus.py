"""An explorer's page with working menus. The live explorer is taken to each choice, and what it shows is kept."""

import base64
import itertools
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypedDict

from ..._case.patterns import PATTERNS
from ..._views.assets import Embedded
from ..._views.live.controls import Call, Controls
from ..._views.live.explorer import Explorer
from ..._views.live.polled import Polled
from ..._views.still.view import View
from .page import COARSER, FULL, MOST_BYTES, PART, SHARP, Detail, embed, size_of

MENUS = ("image", "mode", "backend")
# The detail of the saved view, and that of every other choice. A page takes the first pair that it has room for. Both
# are drawn equally fine, or the reader would take a coarser overview for a softer mode.
_PLANS = [(FULL, FULL), (FULL, SHARP), (PART, SHARP), *((detail, detail) for detail in (SHARP, *COARSER))]


class Choice(TypedDict):
    """One setting of the menus, as js/menus.js reads it."""

    asked: dict[str, str]  # the saved settings, with what was chosen in their place
    shown: dict[str, str]  # what the menus then hold, as an image with other axes brings other modes
    options: dict[str, list[str]]
    message: str  # the explorer's warning, if any


class _Pile:
    """The views of the other choices, at one detail. A buffer that several have is held once."""

    def __init__(self, detail: Detail) -> None:
        self.detail = detail
        self.views: list[dict[str, Any]] = []
        self.buffers: dict[str, int] = {}

    def add(self, view: View) -> None:
        data = embed(view, self.detail)["data"]
        text = base64.b64encode(zlib.compress(data["text"].encode())).decode()
        first, *rest = (self.buffers.setdefault(buffer, len(self.buffers)) for buffer in [text, *data["buffers"]])
        self.views.append({"text": first, "buffers": rest})

    @property
    def may_fit(self) -> bool:
        return self.detail == COARSER[-1] or sum(map(len, self.buffers)) < MOST_BYTES


def with_menus(explorer: Explorer, tell: Callable[[str], None] = lambda words: None) -> list[Embedded]:
    """Its page at each detail, from the finest. Its runs must have finished. `tell` hears how far it is."""
    saved_view = explorer._viewer._view
    piles = {detail: _Pile(detail) for _, detail in _PLANS}
    choices = []
    for choice, view in _each_choice(explorer, tell):
        choices.append(choice)
        if view is not saved_view:
            for pile in piles.values():
                pile.add(view)
            piles = {detail: pile for detail, pile in piles.items() if pile.may_fit}
    explorer._viewer.show(saved_view, {})  # for its picture

    pages = []
    for own, others in _PLANS:
        if others in piles:
            page = embed(saved_view, own)
            page["data"]["menus"] = dict(choices=choices, views=piles[others].views, buffers=[*piles[others].buffers])
            pages.append(page)
    return [page for page in pages[:-1] if size_of(page) < MOST_BYTES] + pages[-1:]


def _each_choice(explorer: Explorer, tell: Callable[[str], None]) -> Iterator[tuple[Choice, View]]:
    """The saved one first. Each other is what a user gets who starts there, and changes only those menus."""
    viewer = explorer._viewer
    saved = explorer._call.values
    selection = viewer.selection._replace(box=None, input_box=None)
    # These controls only work out each call, so that the explorer runs none of the steps on the way to it.
    controls = Controls(explorer._controls.cases, explorer._controls._settings, saved)
    calls: list[Call] = []
    controls.connect(calls.append, Polled())
    menus = controls.menus
    yield _choice(saved, saved, menus, viewer.message), viewer._view

    pairs = itertools.product(menus["mode"], menus["backend"])
    changes = [{"mode": mode, "backend": backend} for mode, backend in pairs] + [{"image": name} for name in PATTERNS]
    for count, change in enumerate(changes, 1):
        tell(f"choice {count} of {len(changes)}")
        calls.clear()
        controls.take(saved)
        for name, value in change.items():
            setattr(controls, name, value)
        call = calls[-1]
        if saved | change == saved or call.values | change != call.values:  # it is the saved call, or was refused
            continue
        viewer.selection = selection
        explorer._follow(call)
        explorer.wait()
        yield _choice(saved | change, call.values, controls.menus, viewer.message), viewer._view


def _choice(asked: dict[str, Any], shown: dict[str, Any], menus: dict[str, Any], message: str) -> Choice:
    return Choice(
        asked={name: _label(asked[name]) for name in MENUS},
        shown={name: _label(shown[name]) for name in MENUS},
        options={name: [*dict.fromkeys(map(_label, menus[name]))] for name in MENUS},
        message=message,
    )


def _label(option: str) -> str:
    """A page does not say in which folder a file lies."""
    path = option.removeprefix("file: ")
    return option if path == option else f"file: {Path(path).name}"
