"""What `identify` found, as a figure and as a page."""

import base64
import os
import textwrap

import numpy as np
from IPython.display import display
from matplotlib.figure import Figure

from ..._case.tensors import shape_text
from ..._judge.wording import number
from ..._math.problem import Problem
from ..._probes.identify.identify import Identified
from ..._sharing.files import replacing
from . import markup
from .figure import GAP, SOFT, Board
from .page import document
from .pixels import Window
from .scene import value_ranges
from .selection import Selection, is_colour
from .sheet import png

_TILE = 1.98


def draw(match: Identified) -> Figure:
    return _draw(match, textwrap.wrap(match.description, 112))


def _draw(match: Identified, words: list[str]) -> Figure:
    problem, output = match.problem, match.output
    with np.errstate(all="ignore"):
        outside, errors = problem.check(output).outside, problem.error(output)
        worst = problem.worst(output, outside if outside.any() else None)
    depth = worst[2] if output.ndim == 5 else 0
    shown = Selection(batch=worst[0], channel=-1 if is_colour(output.shape) else worst[1], depth=depth)
    top = 0.1 + 0.17 * len(words)
    board = Board(GAP + 4 * (_TILE + GAP), top + _TILE + 0.85, _TILE)
    board.text(GAP, 0.06, "\n".join(words), 9.5)
    theirs = value_ranges(Problem(output, problem.recipe, problem.arithmetic))[0]
    pictures = {
        "input": (problem.data, value_ranges(problem)[0]),
        "their output": (output, theirs),
        "the match" if match.found else "the closest resize": (problem.expected, theirs),
    }
    for k, (name, (values, (black, white))) in enumerate(pictures.items()):
        x, part = GAP + k * (_TILE + GAP), Window.over(values.shape, None, int(100 * _TILE))
        plane = shown._replace(depth=depth * values.shape[2] // output.shape[2])
        board.text(x, top, name, 10, weight="bold")
        with np.errstate(all="ignore"):
            board.picture(x, top + 0.25, part._asdict(), part.drawn(values, plane, black, white))
        scale = f"{shape_text(values.shape[2:])}, from {number(black)} to {number(white)}"
        board.text(x, top + _TILE + 0.32, scale, 8, color=SOFT)
    x, sizes = GAP + 3 * (_TILE + GAP), np.nan_to_num(np.abs(errors))
    within, beyond = (float(sizes.max(initial=0, where=mask)) for mask in (~outside, outside))
    with np.errstate(all="ignore"):
        codes = part.heat(shown.planes(errors), np.where(shown.planes(outside), -1, np.inf), within, beyond)
    board.text(x, top, "what is left over", 10, weight="bold")
    board.heatmap(x, top + 0.25, part._asdict(), codes, output.ndim == 3)
    board.text(x, top + _TILE + 0.32, f"max |Δ| {number(max(within, beyond))}; grey is rounding", 8)
    board.own_range(x, top + _TILE + 0.5, {"beyond": beyond, "is_beyond": outside.any()})
    return board.figure


def _words(match: Identified) -> str:
    verdict = markup.chip("found", "good") if match.found else markup.chip("not found", "unknown")
    return f"<p>{verdict} {markup.text(match.description)}</p>"


def _listings(match: Identified) -> str:
    folds = (markup.fold(f"The same in {name}", source) for name, source in match.calls.items() if name != "torch")
    return markup.code(match.calls["torch"]) + "".join(folds) if match.found else ""


def show(match: Identified) -> None:
    picture = base64.b64encode(png(_draw(match, []))).decode()
    display({"text/html": _words(match), "text/plain": match.description}, raw=True)
    display({"image/png": picture, "text/plain": "The input, their output, the match, and what is left over"}, raw=True)
    if match.found:
        display({"text/html": _listings(match), "text/plain": match.calls["torch"]}, raw=True)


def write_page(match: Identified, path: str | os.PathLike[str]) -> None:
    picture = markup.image(png(_draw(match, [])), "The input, their output, the match, and what is left over")
    title = "Which resize made this?"
    with replacing(path) as file:
        file.write(document(title, f"<h1>{title}</h1>{_words(match)}{picture}{_listings(match)}").encode())
