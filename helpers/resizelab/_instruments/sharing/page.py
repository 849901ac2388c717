"""A view as a self-contained page: the live viewer's script, with the arrays inside."""

import base64
import html
import itertools
import json
import math
import os
import zlib
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ..._case.case import sides
from ..._comparing.fixes import with_fix
from ..._judge.comparison import Comparison
from ..._views.assets import STYLE, Embedded, js_file
from ..._views.still import heat
from ..._views.still.buffers import to_buffers
from ..._views.still.pixels import Window, around
from ..._views.still.scene import ResultView
from ..._views.still.selection import Box, Selection, first_channel, zyx
from ..._views.still.view import Scene, View
from .files import replacing

PAGE_TYPE = "application/vnd.resizelab.page+json"  # of a notebook output that holds one view as `Embedded`s
MOST_BYTES = 10_000_000  # of a page with menus
_INPUT_SLICES = 8  # that a page holds besides the selected one
_SLICE = ["against", "interior", "batch", "channel", "depth", "stretch"]  # what a page of one slice cannot change
NO_NETWORK = (
    '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; font-src data:; '
    "media-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">"
    '<link rel="icon" href="data:,">'
)


class Detail(NamedTuple):
    """How much of a view a page holds. A result with more elements has an overview and an exact part."""

    elements: int  # of each run, that are exact
    cells: int  # a side of an overview


FULL = Detail(400_000, 280)  # a colour picture of 365×365 is whole
PART = Detail(49_152, 280)  # 64×64 pixels of a larger one are exact
SHARP = Detail(3_072, 280)  # 16×16 are
COARSER = Detail(3_072, 140), Detail(768, 70), Detail(768, 28)  # the first is about as fine as a panel on a laptop
DETAILS = FULL, PART, SHARP, *COARSER


class Variant(TypedDict):
    """A side against one baseline, with or without the border."""

    against: str
    interior: bool
    scene: np.ndarray  # what differs from the first scene, as the bytes of its JSON, which are deflated
    beyond: dict[str, np.ndarray]  # for each panel, a bit for each element: whether it is beyond rounding


class Side(TypedDict):
    """The outputs or the gradients, as js/stored.js reads them."""

    scene: Scene
    selection: dict[str, Any]
    variants: list[Variant]
    names: list[str]
    values: np.ndarray | None  # exact, with a last axis of those names, so that alike values lie together and deflate
    held: Box  # the rows and columns that `values` has
    is_whole: bool  # whether it has every slice, or only the selected one
    overviews: dict[str, Window]  # for each scale, if not all rows and columns are held
    inputs: dict[str, Window]  # by "batch,channel,depth"


def _variant(view: View, first: Scene, where: Any) -> Variant:
    beyond = {
        name: np.packbits(view.outside(name, where, abs(view.errors(name, where))), bitorder="little")
        for name, panel in view.panels.items()
        if panel.count
    }
    changes = {key: value for key, value in view.scene.items() if value != first.get(key)}
    scene = np.frombuffer(json.dumps(changes).encode(), np.uint8)
    return Variant(against=view.selection.against, interior=view.selection.interior, scene=scene, beyond=beyond)


def _exact_box(view: View, elements: int) -> Box:
    """As much of the selected slice as a page has room for, around the worst pixel, or else the middle."""
    _, height, width = zyx(view.shape, 1)
    room = elements // (view.shape[1] if view.selection.channel < 0 else 1)
    if height * width > room:
        room //= 4  # the overviews take the rest
    rows = min(height, max(math.isqrt(room), room // width))
    _, y, x = zyx(view.scene["worst"] or [n // 2 for n in view.shape])
    return *around(y, rows, height), *around(x, room // rows, width)


def _overview(view: View, cells: int) -> Window:
    """Each picture is held as its difference from the baseline's, modulo 256, which deflates to next to nothing."""
    window = view.window(cells)
    base = window.panels[view.selection.against]
    for tile in window.panels.values():
        if tile is not base and tile["picture"].dtype == np.uint8:  # a signal's is no levels, and is small
            tile["change"] = tile.pop("picture") - base["picture"]
    return window


def _side(view: View, detail: Detail) -> Side:
    shape = view.shape
    is_whole = math.prod(view.shape) <= detail.elements
    depth, height, width = zyx(shape, 1)
    held = (0, height, 0, width)
    overviews = {}
    where: Any = ...
    if is_whole:
        variants = [view.select(against=name, interior=inner) for name in view.arrays for inner in (False, True)]
    else:
        view = view.at_worst().select(box=None)
        is_one_slice = shape[0] * depth == 1 and (shape[1] == 1 or view.selection.channel < 0)
        which = "the slice with the worst pixel" if view.scene["worst"] else "the first slice"
        limits = [] if is_one_slice else [f"draws only {which}"]
        top, bottom, left, right = box = _exact_box(view, detail.elements)
        if box != held:
            overviews = {scale: _overview(view.select(scale=scale), detail.cells) for scale in heat.SCALES}
            exact = f"rows {top} to {bottom - 1} and columns {left} to {right - 1}"
            limits.append(f"has exact values only for {exact}. Elsewhere it shows an overview")
        note = f"To stay small, this page {', and '.join(limits)}. The verdicts cover everything."
        view.scene = view.scene | Scene(fixed=_SLICE, note=note)
        held = box
        variants = []
        where = view.selection.where(len(shape), slice(top, bottom), slice(left, right))
    slices = itertools.product(range(shape[0]), range(first_channel(shape), shape[1]), range(depth))
    others = itertools.islice(slices, _INPUT_SLICES) if is_whole else ()
    selected = view.selection.batch, view.selection.channel, view.selection.depth
    inputs = {
        f"{n},{c},{z}": view.select(batch=n, channel=c, depth=z, input_box=None, stretch=False).of_input()
        for n, c, z in [selected, *others]
    }
    return Side(
        scene=view.scene,
        selection=view.selection._asdict(),
        variants=[_variant(other, view.scene, where) for other in variants or [view]],
        names=list(view.arrays),
        values=np.stack([x[where] for x in view.arrays.values()], -1, dtype=float) if view.arrays else None,
        held=held,
        is_whole=is_whole,
        overviews=overviews,
        inputs={key: source.window(detail.cells) for key, source in inputs.items()},
    )


def embed(view: View, detail: Detail = FULL) -> Embedded:
    shown = ("output", "grad") if view.scene.get("has_grad") else ("output",)
    text, buffers = to_buffers({of: _side(view.select(of=of, only=None), detail) for of in shown})
    deflated = [base64.b64encode(zlib.compress(buffer)).decode() for buffer in buffers]
    data = {"of": view.selection.of, "text": text, "buffers": deflated}
    return Embedded(script=js_file(__file__, "js/stored.js"), style=STYLE, data=data)


def embedded_html(view: Embedded) -> str:
    """A page's scripts run in order, so each takes the first place that is still free."""
    text = json.dumps(view["data"], separators=(",", ":")).replace("<", "\\u003c")
    return f"""<div class="rl-page"><script type="application/json">{text}</script></div>
<style>{view["style"]}</style><script type="module">{view["script"]}
const place = document.querySelector(".rl-page:not(.rl-taken)");
place.classList.add("rl-taken");
mount(place, JSON.parse(place.textContent));</script>"""


def size_of(view: Embedded) -> int:
    return len(embedded_html(view).encode())


def document(title: str, body: str) -> str:
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8">{NO_NETWORK}'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{html.escape(title)}</title>'
        "<style>:root { color-scheme: light dark; } body { font: 15px/1.45 system-ui, sans-serif; max-width: 1200px; "
        "margin: 16px auto; padding: 0 16px; overflow-wrap: anywhere; } h1 { font-size: 22px; } h2 { font-size: 17px; }"
        f"</style></head><body>{body}</body></html>"
    )


def write(path: str | os.PathLike[str], title: str, body: str) -> None:
    page = document(title, f"<h1>{html.escape(title)}</h1>{body}")
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def write_page(result: Comparison, path: str | os.PathLike[str]) -> None:
    verdicts = ""
    for of, name in itertools.product(sides(result.case), result.graded):
        finding = with_fix(result, name, "reference", of)
        side = ", gradient" if of == "grad" else ""
        verdicts += finding.explanation.html(f"{name}{side}: {finding.verdict}. ")
    view = ResultView(result, Selection())
    body = (
        f"{embedded_html(embed(view))}<h2>Verdicts against the float64 reference</h2>{verdicts}"
        f"<h2>Versions and hardware</h2><p>{html.escape(view.scene['environment'])}</p>"
    )
    write(path, f"interpolate, mode {result.case.mode}: which result is right?", body)
