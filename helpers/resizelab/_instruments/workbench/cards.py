"""One tensor of a decomposition as HTML: numbers if it is small, a plot if it is a line, and else an image.

Throughout, `marks` has the shape of `values`, and says which elements feed the chosen pixel.
"""

import base64
import io

import numpy as np
from PIL import Image

from ..._views.still import pixels
from ..._views.still.view import extremes
from ..markup import text

_MOST_NUMBERS = 48
_MOST_COLUMNS = 8
_MOST_CURVES = 4  # as of stacked weights
_MOST_LISTED = 8  # marked values
_CELLS = 96  # a side of an image
_POINTS = 25  # of a plot


def data_url(image: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _digits(value: np.generic, count: int) -> str:
    return f"{value:.{count}g}" if value.dtype.kind == "f" else str(value)


@np.errstate(all="ignore")
def card(title: str, form: str, values: np.ndarray, marks: np.ndarray) -> str:
    found = np.argwhere(marks)
    digits = 17 if values.dtype == np.float64 else 9
    feeds = " ".join(
        f'<span class="rl-fed">{index or ""} <b>{_digits(values[tuple(index)], digits)}</b></span>'
        for index in found[:_MOST_LISTED].tolist()
    )
    if len(found) > _MOST_LISTED:
        feeds += f" and {len(found) - _MOST_LISTED:,} more"
    feeds = feeds or '<span class="rl-note">No element of it feeds this pixel.</span>'
    drawing = _drawing(values.squeeze(), marks.squeeze()) if values.size > 1 else ""
    head = f'<b>{text(title)}</b> <span class="rl-note">{text(form)}</span>'
    return f'<div class="rl-card"><div>{head}</div><div class="rl-feeds">{feeds}</div>{drawing}</div>'


def _drawing(values: np.ndarray, marks: np.ndarray) -> str:
    """Of the plane that holds the first mark."""
    plane = np.unravel_index(marks.argmax(), marks.shape)[:-2]
    values, marks = np.atleast_2d(values[plane], marks[plane])
    height, width = values.shape
    if values.size <= _MOST_NUMBERS and (height == 1 or width <= _MOST_COLUMNS):
        return _numbers(values, marks)
    if height <= _MOST_CURVES:
        return _plot(values, marks)
    if width <= _MOST_CURVES:
        return _plot(values.T, marks.T)
    return _image(values, marks)


def _numbers(values: np.ndarray, marks: np.ndarray) -> str:
    cells = "".join(
        f"<span{' class=rl-fed' if mark else ''}>{_digits(value, 4)}</span>"
        for value, mark in zip(values.flat, marks.flat, strict=True)
    )
    columns = min(values.shape[1], _MOST_COLUMNS)
    return f'<div class="rl-numbers" style="grid-template-columns:repeat({columns},auto)">{cells}</div>'


def _plot(curves: np.ndarray, marks: np.ndarray) -> str:
    """A curve for each row. Only the part around the mark is drawn, so that single elements can be told apart."""
    count = curves.shape[1]
    start, stop = pixels.around(int(marks.any(axis=0).argmax()), _POINTS, count)
    low, high = extremes(curves[:, start:stop])
    shapes = ""
    for curve, fed in zip(curves.astype(float), marks, strict=True):
        points = ""
        for k, x in enumerate(np.linspace(6, 294, stop - start), start):  # in a box of 300×64, with a margin of 6
            y = 58 - 52 * (curve[k] - low) / (high - low or 1)
            if np.isfinite(y):
                points += f"{x:.1f},{y:.1f} "
                shapes += f'<circle cx="{x:.1f}" cy="{y:.1f}" {"r=4 class=rl-fed" if fed[k] else "r=1.5"} />'
        shapes = f'<polyline points="{points}"/>{shapes}'
    words = f"elements {start} to {stop - 1} of {count}, from {low:.5g} to {high:.5g}"
    return f'<svg viewBox="0 0 300 64">{shapes}</svg><div class="rl-note">{words}</div>'


def _image(values: np.ndarray, marks: np.ndarray) -> str:
    low, high = extremes(values)
    height, width = values.shape
    part = pixels.Window((1, 1, height, width), _CELLS)
    url = data_url(pixels.rgb(part.picture(values[None], low, high if high > low else low + 1)))
    rings = "".join(
        f'<i class="rl-ring" style="top:{(y + 0.5) / height:.2%};left:{(x + 0.5) / width:.2%}"></i>'
        for y, x in np.argwhere(marks)[:_MOST_NUMBERS]
    )
    ratio = np.clip(width / height, 0.25, 3)
    image = f'<span class="rl-plane" style="aspect-ratio:{ratio:.3f}"><img alt="" src="{url}">{rings}</span>'
    return f'<div class="rl-beside">{image}<span class="rl-note">black is {low:.5g}<br>white is {high:.5g}</span></div>'
