"""One tensor of a decomposition as HTML: numbers if it is small, a plot if it is a line, and else an image."""

import base64
import io
import math

import numpy as np
from PIL import Image

from . import pixels
from .markup import text

_MOST_NUMBERS, _MOST_COLUMNS = 48, 8
_MOST_CURVES = 4  # as of stacked weights
_MOST_LISTED = 8  # marked values
_CELLS = 96  # a side of an image
_WIDTH, _HEIGHT = 300, 64  # of a plot
_NEARBY = 12  # elements on each side of the mark, in a plot's close-up


def data_url(image: np.ndarray) -> str:
    Image.fromarray(image).save(file := io.BytesIO(), "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _digits(value: np.generic, count: int) -> str:
    return f"{value:.{count}g}" if value.dtype.kind == "f" else str(value)


def card(title: str, form: str, values: np.ndarray, marks: np.ndarray) -> str:
    """`marks` says which elements feed the chosen pixel."""
    found, digits = np.argwhere(marks), 17 if values.dtype == np.float64 else 9
    listed = [
        f'<span class="rl-fed">{index or ""} <b>{_digits(values[tuple(index)], digits)}</b></span>'
        for index in found[:_MOST_LISTED].tolist()
    ]
    if len(found) > _MOST_LISTED:
        listed.append(f"and {len(found) - _MOST_LISTED:,} more")
    head = f'<b>{text(title)}</b> <span class="rl-note">{text(form)}</span>'
    feeds = " ".join(listed) or '<span class="rl-note">No element of it feeds this pixel.</span>'
    with np.errstate(all="ignore"):
        drawing = _drawing(values.squeeze(), marks.squeeze()) if values.size > 1 else ""
    return f'<div class="rl-card"><div>{head}</div><div class="rl-feeds">{feeds}</div>{drawing}</div>'


def _drawing(values: np.ndarray, marks: np.ndarray) -> str:
    if values.ndim == 2 and values.shape[1] <= _MOST_CURVES < len(values) and values.size > _MOST_NUMBERS:
        values, marks = values.T, marks.T
    if values.size <= _MOST_NUMBERS and values.ndim <= 2 and (values.ndim == 1 or values.shape[1] <= _MOST_COLUMNS):
        return _numbers(np.atleast_2d(values), np.atleast_2d(marks))
    if values.ndim == 1 or values.ndim == 2 and len(values) <= _MOST_CURVES:
        return plot(np.atleast_2d(values).astype(np.float64), np.atleast_2d(marks))
    plane = np.unravel_index(marks.argmax(), marks.shape)[:-2]
    values, marks = values[plane], marks[plane]
    return _drawing(values, marks) if plane and values.size <= _MOST_NUMBERS else _image(values, marks)


def _numbers(values: np.ndarray, marks: np.ndarray) -> str:
    cells = (
        f"<span{' class=rl-fed' if mark else ''}>{_digits(value, 4)}</span>"
        for value, mark in zip(values.flat, marks.flat, strict=True)
    )
    columns = min(values.shape[1], _MOST_COLUMNS)
    return f'<div class="rl-numbers" style="grid-template-columns:repeat({columns},auto)">{"".join(cells)}</div>'


def _extremes(values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def plot(curves: np.ndarray, marks: np.ndarray) -> str:
    """Of a long line, the part around the mark: in the whole, a fraction would be only a blur."""
    count, marked = curves.shape[1], int(marks.any(axis=0).argmax())
    start = max(0, min(marked - _NEARBY, count - 2 * _NEARBY - 1))
    curves, marks = (part[:, start : start + 2 * _NEARBY + 1] for part in (curves, marks))
    low, high = _extremes(curves)
    xs = np.linspace(6, _WIDTH - 6, curves.shape[1])
    shapes = []
    for ys, fed in zip(_HEIGHT - 6 - (_HEIGHT - 12) * (curves - low) / (high - low or 1), marks, strict=True):
        points = [(x, y, mark) for x, y, mark in zip(xs, ys, fed, strict=True) if math.isfinite(y)]
        shapes.append(f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y, _ in points)}"/>')
        shapes += [
            f'<circle cx="{x:.1f}" cy="{y:.1f}" {"r=4 class=rl-fed" if mark else "r=1.5"} />' for x, y, mark in points
        ]
    words = f"elements {start} to {start + curves.shape[1] - 1} of {count}, from {low:.5g} to {high:.5g}"
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}">{"".join(shapes)}</svg><div class="rl-note">{words}</div>'


def _image(values: np.ndarray, marks: np.ndarray) -> str:
    (low, high), (height, width) = _extremes(values), values.shape
    part = pixels.Window((1, 1, height, width), _CELLS)
    url = data_url(pixels.rgb(part.picture(values[None], low, high if high > low else low + 1)))
    rings = "".join(
        f'<i class="rl-ring" style="top:{(y + 0.5) / height:.2%};left:{(x + 0.5) / width:.2%}"></i>'
        for y, x in np.argwhere(marks)[:_MOST_NUMBERS]
    )
    ratio = min(max(width / height, 0.25), 3)
    image = f'<span class="rl-plane" style="aspect-ratio:{ratio:.3f}"><img alt="" src="{url}">{rings}</span>'
    return f'<div class="rl-beside">{image}<span class="rl-note">black is {low:.5g}<br>white is {high:.5g}</span></div>'
