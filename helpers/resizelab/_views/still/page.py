"""A result as a self-contained page: the live viewer's script, with the arrays inside."""

import base64
import html
import json
import math
import os
import zlib
from typing import Any

import numpy as np

from ..._case.case import sides
from ..._judge.comparison import Comparison
from ..._probes.fixes import with_fix
from ..._sharing.files import replacing
from ..assets import asset
from . import pixels
from .scene import Selection, arrays, describe, shape_of

PAGE_TYPE = "application/vnd.resizelab.page+json"  # of a notebook output that holds `page_data`
_ELEMENTS = 400_000  # of each run that a page holds exactly; a larger result has an overview and an exact part
_OVERVIEW = 280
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


def _side(result: Comparison, selection: Selection) -> dict[str, Any]:
    shape = shape_of(result, selection.of)
    full = (*shape[:2], *(1, 1, *shape[2:])[-3:])
    drawn = {
        name: x.reshape(full) if x.ndim == 5 else x[:, :, *[None] * (5 - x.ndim)]
        for name, x in arrays(result, selection.of).items()
    }
    held, side = [(0, n) for n in full], dict[str, Any](overview=None, plane={}, fixed=[], note="")
    choices = [(selection.against, selection.interior)]
    if math.prod(shape) <= _ELEMENTS:
        choices += [(name, interior) for name in drawn for interior in (False, True) if (name, interior) != choices[0]]
    else:
        scene = describe(result, selection)
        ranked = sorted((p for p in scene["panels"] if p["worst"]), key=lambda p: (p["tone"] == "bad", p["finite_max"]))
        worst = ranked[-1]["worst"] if ranked else (0,) * len(shape)
        z, y, x = (0, 0, *worst[2:])[-3:]
        selection = selection._replace(
            batch=worst[0], depth=z, channel=-1 if selection.channel < 0 else worst[1], box=None
        )
        channels = (0, shape[1]) if selection.channel < 0 else (worst[1], worst[1] + 1)
        budget = _ELEMENTS // (channels[1] - channels[0])
        if full[3] * full[4] > budget:
            budget //= 4  # the overview takes the rest
            side["overview"] = overview = pixels.window(result, selection, scene, _OVERVIEW)
            for panel in overview["panels"].values() if overview else ():
                panel.update({key: _deflated(array.tobytes()) for key, array in panel.items()})
        rows = min(full[3], max(math.isqrt(budget), budget // full[4]))
        spans = zip((y, x), (rows, min(full[4], budget // rows)), full[3:], strict=True)
        box = [(start := min(max(0, at - n // 2), most - n), start + n) for at, n, most in spans]
        held = [(worst[0], worst[0] + 1), channels, (z, z + 1), *box]
        side["plane"] = {key: getattr(selection, key) for key in ("batch", "channel", "depth")}
        side["fixed"] = [*side["plane"], "against", "interior"]
        note = "To stay small, this page draws only the slice with the worst pixel"
        if side["overview"]:
            ys, xs = (f"{start} to {stop - 1}" for start, stop in box)
            note += f", and has exact values only for rows {ys} and columns {xs}. Elsewhere it shows an overview"
        side["note"] = f"{note}. The verdicts cover everything."
    region, scenes = tuple(slice(*part) for part in held), list[dict[str, Any]]()
    for against, interior in choices:
        scene = describe(result, selection._replace(against=against, interior=interior))
        scenes.append({"against": against, "interior": interior, "scene": scene})
    packed = [_packed(name, x[region], drawn["reference"][region]) for name, x in drawn.items()]
    sources = {panel["name"]: panel["sources"] for panel in scenes[0]["scene"]["panels"]}
    for entry in scenes:  # generated code is long, so it is stored once
        for panel in entry["scene"]["panels"]:
            del panel["sources"]
    return side | {"held": held, "scenes": scenes, "arrays": packed, "sources": sources}


def page_data(result: Comparison, selection: Selection) -> dict[str, Any]:
    selection = selection.fitted(result)
    return {
        "selection": selection._asdict(),
        "sides": {of: _side(result, selection._replace(of=of).fitted(result)) for of in sides(result.case)},
    }


def viewer_html(data: dict[str, Any]) -> str:
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return f'<div class="rl-page"><script type="application/json">{text}</script></div>'


def viewer_assets() -> str:
    """The style and script that bring every `viewer_html` in a page to life."""
    css, script = (asset(name) for name in ("viewer.css", "page.js"))
    mount = 'document.querySelectorAll(".rl-page").forEach((e) => mountPage(e, JSON.parse(e.textContent)));'
    return f'<style>{css}</style><script type="module">{script}\n{mount}</script>'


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
        f"<p><b>{html.escape(f.a)}{', gradient' * (f.of == 'grad')}: {f.verdict}.</b> {html.escape(f.explanation)}</p>"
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
