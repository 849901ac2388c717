"""A view as a self-contained page: the live viewer's script, with the arrays inside."""

import base64
import html
import itertools
import json
import math
import os
import zlib
from typing import Any, TypedDict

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

PAGE_TYPE = "application/vnd.resizelab.page+json"  # of a notebook output that holds an `Embedded`
# Of each run, a page holds so many elements exactly, which is a colour picture of 365×365. A larger result has an
# overview and an exact part.
_ELEMENTS = 400_000
_OVERVIEW = 280  # cells a side
_INPUT_SLICES = 8  # that a page holds besides the selected one
_SLICE = ["against", "interior", "batch", "channel", "depth", "stretch"]  # what a page of one slice cannot change
NO_NETWORK = (
    '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; font-src data:; '
    "media-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">"
    '<link rel="icon" href="data:,">'
)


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


def _exact_box(view: View) -> Box:
    """As much of the selected slice as a page has room for, around the worst pixel."""
    _, height, width = zyx(view.shape, 1)
    room = _ELEMENTS // (view.shape[1] if view.selection.channel < 0 else 1)
    if height * width > room:
        room //= 4  # the overviews take the rest
    rows = min(height, max(math.isqrt(room), room // width))
    _, y, x = zyx(view.scene["worst"] or ())
    return *around(y, rows, height), *around(x, room // rows, width)


def _side(view: View) -> Side:
    shape = view.shape
    is_whole = math.prod(view.shape) <= _ELEMENTS
    depth, height, width = zyx(shape, 1)
    held = (0, height, 0, width)
    overviews = {}
    where: Any = ...
    if is_whole:
        variants = [view.select(against=name, interior=inner) for name in view.arrays for inner in (False, True)]
    else:
        view = view.at_worst().select(box=None)
        note = "To stay small, this page draws only the slice with the worst pixel"
        top, bottom, left, right = box = _exact_box(view)
        if box != held:
            overviews = {scale: view.select(scale=scale).window(_OVERVIEW) for scale in heat.SCALES}
            note += f", and has exact values only for rows {top} to {bottom - 1} and columns {left} to {right - 1}"
            note += ". Elsewhere it shows an overview"
        view.scene = view.scene | Scene(fixed=_SLICE, note=f"{note}. The verdicts cover everything.")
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
        inputs={key: source.window(_OVERVIEW) for key, source in inputs.items()},
    )


def embed(view: View) -> Embedded:
    shown = ("output", "grad") if view.scene.get("has_grad") else ("output",)
    text, buffers = to_buffers({of: _side(view.select(of=of, only=None)) for of in shown})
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
