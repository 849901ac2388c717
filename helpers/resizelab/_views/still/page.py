"""A result as a self-contained page: the live viewer's script, with the arrays inside."""

import base64
import html
import itertools
import json
import math
import os
import zlib
from typing import Any

import numpy as np

from ..._case.case import sides
from ..._judge.comparison import Comparison
from ..._math.arrays import difference
from ..._probes.fixes import with_fix
from ..._sharing.files import replacing
from ..assets import asset
from . import heat, pixels
from .scene import describe
from .selection import Selection, arrays, is_colour, shape_of

PAGE_TYPE = "application/vnd.resizelab.page+json"  # of a notebook output that holds `page_data`
_ELEMENTS = 400_000  # of each run that a page holds exactly; a larger result has an overview and an exact part
_OVERVIEW = 280  # cells a side
_INPUT_PLANES = 8  # with more, the page holds the input of one slice only
NO_NETWORK = (
    '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; font-src data:; '
    "media-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">"
    '<link rel="icon" href="data:,">'
)


def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 6)).decode()


def _packed(name: str, values: np.ndarray, reference: np.ndarray) -> dict[str, Any]:
    """Exact values, XORed with the reference's and sorted by byte, which leaves long runs of zeros to deflate."""
    size = 4 if np.can_cast(values.dtype, np.float32) else 8
    with np.errstate(over="ignore"):
        bits, base = (np.ascontiguousarray(x, f"<f{size}").view(f"<u{size}") for x in (values, reference))
    if name != "reference":
        bits = bits ^ base
    return {"name": name, "size": size, "data": _deflated(bits.reshape(-1, 1).view(np.uint8).T.tobytes())}


def _deflated_window(window: dict[str, Any] | None) -> dict[str, Any] | None:
    for panel in window["panels"].values() if window else ():
        panel.update({key: _deflated(array.tobytes()) for key, array in panel.items()})
    return window


def _inputs(result: Comparison, selection: Selection, is_fixed: bool) -> dict[str, Any]:
    """Overviews of the input, keyed by batch item, channel and depth."""
    shape = shape_of(result, selection.of)
    options = [range(shape[0]), range(-is_colour(shape), shape[1]), range(shape[2] if len(shape) == 5 else 1)]
    if is_fixed or math.prod(map(len, options)) > _INPUT_PLANES:
        options = [range(at, at + 1) for at in (selection.batch, selection.channel, selection.depth)]
    found = {}
    for batch, channel, depth in itertools.product(*options):
        plane = selection._replace(batch=batch, channel=channel, depth=depth, input_box=None, stretch=False)
        window = pixels.input_window(result.judge.problem(), plane, _OVERVIEW)
        found[f"{batch},{channel},{depth}"] = _deflated_window(window)
    return found


def _part_to_hold(result: Comparison, selection: Selection) -> tuple[Selection, dict[str, Any]]:
    """Of a large result: the slice with the worst pixel, and if that is still too large, the part around it."""
    shape, scene = shape_of(result, selection.of), describe(result, selection)
    ranked = sorted((p for p in scene["panels"] if p["worst"]), key=lambda p: (p["tone"] == "bad", p["finite_max"]))
    worst = ranked[-1]["worst"] if ranked else (0,) * len(shape)
    (z, y, x), (height, width) = (0, 0, *worst[2:])[-3:], (1, *shape[2:])[-2:]
    selection = selection._replace(batch=worst[0], depth=z, channel=-1 if selection.channel < 0 else worst[1], box=None)
    channels = (0, shape[1]) if selection.channel < 0 else (worst[1], worst[1] + 1)
    budget, overviews = _ELEMENTS // (channels[1] - channels[0]), dict[str, Any]()
    if height * width > budget:
        budget //= 4  # the overviews take the rest
        for scale in heat.SCALES:
            window = pixels.window(result, selection._replace(scale=scale), scene, _OVERVIEW)
            for panel in window["panels"].values() if window and overviews else ():
                del panel["picture"]  # it is the same on every scale
            overviews[scale] = _deflated_window(window)
    rows = min(height, max(math.isqrt(budget), budget // width))
    spans = zip((y, x), (rows, min(width, budget // rows)), (height, width), strict=True)
    box = [(start := min(max(0, at - n // 2), most - n), start + n) for at, n, most in spans]
    note = "To stay small, this page draws only the slice with the worst pixel"
    if overviews:
        ys, xs = (f"{start} to {stop - 1}" for start, stop in box)
        note += f", and has exact values only for rows {ys} and columns {xs}. Elsewhere it shows an overview"
    return selection, {
        "held": [(worst[0], worst[0] + 1), channels, (z, z + 1), *box],
        "overviews": overviews,
        "fixed": {
            key: getattr(selection, key) for key in ("batch", "channel", "depth", "against", "interior", "stretch")
        },
        "note": f"{note}. The verdicts cover everything.",
    }


def _side(result: Comparison, selection: Selection) -> dict[str, Any]:
    shape, drawn, of = shape_of(result, selection.of), arrays(result, selection.of), selection.of
    side: dict[str, Any] = {"held": [(0, n) for n in (*shape[:2], *(1, 1, *shape[2:])[-3:])], "overviews": {}}
    side |= {"fixed": {}, "note": ""}
    choices = [(selection.against, selection.interior)]
    if math.prod(shape) <= _ELEMENTS:
        choices = list(dict.fromkeys([*choices, *itertools.product(drawn, (False, True))]))
    else:
        selection, side = _part_to_hold(result, selection)
    region = tuple(slice(*part) for part in (*side["held"][:2], *side["held"][7 - len(shape) :]))
    scenes = [describe(result, selection._replace(against=against, interior=inner)) for against, inner in choices]
    sources = {panel["name"]: panel["sources"] for panel in scenes[0]["panels"]}  # code is long, so it is stored once
    beyond = {}
    for (against, inner), scene in zip(choices, scenes, strict=True):
        scene |= {"against": against, "is_inner": inner}
        for panel in scene["panels"]:
            del panel["sources"]
            pair = sorted((panel["name"], against))
            if panel["is_beyond"] and (key := json.dumps(pair)) not in beyond:
                allowed = result.judge.allowance(result[pair[0]], result[pair[1]], of, region)
                outside = ~(np.abs(difference(*(drawn[name][region] for name in pair))) <= allowed)
                beyond[key] = _deflated(np.packbits(outside, bitorder="little").tobytes())
            panel["mask"] = json.dumps(pair)
    packed = [_packed(name, x[region], drawn["reference"][region]) for name, x in drawn.items()]
    inputs = _inputs(result, selection, bool(side["fixed"]))
    return side | {"scenes": scenes, "arrays": packed, "beyond": beyond, "sources": sources, "inputs": inputs}


def page_data(result: Comparison, selection: Selection) -> dict[str, Any]:
    selection = selection.fitted(result)._replace(only=None)
    return {
        "kind": "result",
        "selection": selection._asdict(),
        "sides": {of: _side(result, selection._replace(of=of).fitted(result)) for of in sides(result.case)},
    }


def viewer_html(data: dict[str, Any]) -> str:
    """`data["kind"]` chooses the script that draws it."""
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return f'<div class="rl-page"><script type="application/json">{text}</script></div>'


def viewer_assets() -> str:
    """The style and script that bring every `viewer_html` in a page to life."""
    return f'<style>{asset("viewer.css", "bench.css")}</style><script type="module">{asset("page.js")}</script>'


def document(title: str, body: str) -> str:
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8">{NO_NETWORK}'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{html.escape(title)}</title>'
        "<style>:root { color-scheme: light dark; } body { font: 15px/1.45 system-ui, sans-serif; max-width: 1200px; "
        "margin: 16px auto; padding: 0 16px; overflow-wrap: anywhere; } h1 { font-size: 22px; } h2 { font-size: 17px; }"
        f"</style></head><body>{body}</body></html>"
    )


def write_page(result: Comparison, path: str | os.PathLike[str]) -> None:
    verdicts = "".join(
        f"<p><b>{html.escape(f.a)}{', gradient' if f.of == 'grad' else ''}: {f.verdict}.</b> "
        f"{html.escape(f.explanation)}</p>"
        for f in (with_fix(result, *pair) for pair in result.against_reference())
    )
    versions = html.escape(", ".join(f"{key} {value}" for key, value in result.environment.items()))
    title = f"interpolate, mode {result.case.mode}: which result is right?"
    body = (
        f"<h1>{html.escape(title)}</h1>{viewer_html(page_data(result, Selection()))}"
        f"<h2>Verdicts against the float64 reference</h2>{verdicts}<h2>Versions and hardware</h2><p>{versions}</p>"
    )
    with replacing(path) as file:
        file.write(document(title, body + viewer_assets()).encode(errors="replace"))
