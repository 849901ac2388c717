"""Finding a crop before or after the resize, by how well the output correlates with the input under each."""

import itertools
from collections.abc import Iterator

import numpy as np

from .problem import Trial
from .recipe import Axis, Crop, Recipe

_ROWS = 24  # outputs on each axis that are compared
_MOST_ZOOM = 4  # a crop keeps at least a quarter of each axis
_BATCH = 512  # placements tried at once
_LIKELIEST = 6
_CLEAR_GAIN = 0.7  # a crop must leave at most this share of what no crop leaves unexplained
_SLACK = 2  # pixels around an estimate

Pair = tuple[Crop, Crop]


def likeliest(own: Trial, noise: Trial) -> Iterator[Recipe]:
    """The definition under each of the most promising crops of its last two axes. `noise` may be `own` again."""
    recipe = own.problem.recipe.on_axes(stepping="size")
    if len(recipe.axes) != 2 or min(*own.output.shape[2:], *own.problem.data.shape[2:]) < 4:
        return
    y, x = recipe.axes
    options = list(dict.fromkeys([*_centred(y, x), *_anywhere(own, y, x)]))
    options = [pair for pair in options if all(map(_is_possible, (y, x), pair))]
    placements = np.array([[*_placement(y, a), *_placement(x, b)] for a, b in options]).reshape(-1, 4)
    misfits = _misfit(noise, placements)
    (uncropped,) = _misfit(noise, np.array([[0, y.n_in / y.n_out, 0, x.n_in / x.n_out]]))
    for k in np.argsort(misfits.round(6), kind="stable")[:_LIKELIEST]:
        if misfits[k] < _CLEAR_GAIN * uncropped or 1 - misfits[k] > 4 * (1 - uncropped) + 0.03:
            yield recipe.on_each_axis("crop", options[k])


def _is_possible(axis: Axis, crop: Crop) -> bool:
    kept, whole = (crop.length, axis.n_in) if crop.before else (axis.n_out, crop.length)
    return kept > 0 and 0 <= crop.start <= whole - kept


def _placement(axis: Axis, crop: Crop) -> tuple[float, float]:
    """Where the output's first edge lies in the input, and the step."""
    if crop.before:
        return crop.start, crop.length / axis.n_out
    return crop.start * axis.n_in / crop.length, axis.n_in / crop.length


def _centred(y: Axis, x: Axis) -> Iterator[Pair]:
    """The usual crops: about the centre, after a resize and then before one, with the shapes that people choose."""
    for before in (False, True):
        (a, b), (c, d) = (y.n_in, x.n_in), (y.n_out, x.n_out)
        lengths = range(max(1, a // _MOST_ZOOM), a + 1) if before else range(c, _MOST_ZOOM * c + 1)
        margin = (b - a) if before else (d - c)
        for height in lengths:
            exact = height * b / a, height * d / c
            widths = [int(exact[0]), int(exact[0]) + 1, round(exact[1]), height + margin, b if before else d]
            for width in dict.fromkeys(widths):
                spare = (a - height, b - width) if before else (height - c, width - d)
                for top, left in itertools.product(*(dict.fromkeys([n // 2, n - n // 2]) for n in spare)):
                    if any(spare):
                        yield Crop(before, top, height), Crop(before, left, width)


def _anywhere(trial: Trial, y: Axis, x: Axis) -> Iterator[Pair]:
    """On a picture, unlike noise, a rough placement correlates too. So scan coarsely, then close in."""
    sizes, outputs = np.array([y.n_in, x.n_in]), np.array([y.n_out, x.n_out])
    boxes = []  # the top, height, left and width of what is kept
    for share in np.geomspace(1, 1 / _MOST_ZOOM, 16):
        for height, width in (share * sizes, share * outputs * (sizes / outputs).min()):
            tops, lefts = (np.linspace(0, n - kept, 9) for n, kept in zip(sizes, (height, width), strict=True))
            boxes += [(top, top + height, left, left + width) for top in tops for left in lefts]

    def placements(edges: np.ndarray) -> np.ndarray:
        top, bottom, left, right = edges.T
        return np.stack([top, (bottom - top) / y.n_out, left, (right - left) / x.n_out], axis=1)

    edges = np.array(boxes)[_misfit(trial, placements(np.array(boxes))).argmin()]
    moves, reach = np.array(list(itertools.product((0, -1, 1), repeat=4))), sizes.max() / 16
    for _ in range(60):
        best = _misfit(trial, placements(edges + reach * moves)).argmin()
        edges, reach = edges + reach * moves[best], reach if best else reach / 2
        if reach < 0.05:
            break
    for before in (False, True):
        yield from itertools.product(_around(y, edges[0], edges[1], before), _around(x, edges[2], edges[3], before))


def _around(axis: Axis, start: float, stop: float, before: bool) -> list[Crop]:
    zoom = 1 if before else axis.n_out / max(stop - start, 1)
    length = round(stop - start) if before else round(axis.n_in * zoom)
    steps = range(-_SLACK, _SLACK + 1)
    return [Crop(before, round(start * zoom) + i, length + j) for i in steps for j in steps if length + j > 0]


def _misfit(trial: Trial, placements: np.ndarray) -> np.ndarray:
    """For each (top, step, left, step): the share of the output's variance that a linear resize leaves unexplained."""
    channel = min(1, trial.output.shape[1] - 1)  # green, in RGB and in BGR
    image, output = trial.problem.data[0, channel], trial.output[0, channel]
    rows = [np.unique(np.linspace(0, n - 1, _ROWS).astype(int)) for n in output.shape]
    seen = np.nan_to_num(output[np.ix_(*rows)].astype(np.float64).ravel(), posinf=0, neginf=0)
    seen -= seen.mean()
    found = [np.zeros(0)]
    for batch in (placements[k : k + _BATCH] for k in range(0, len(placements), _BATCH)):
        taps = []
        for k, n in enumerate(image.shape):
            centres = (batch[:, 2 * k, None] + (rows[k] + 0.5) * batch[:, 2 * k + 1, None] - 0.5).clip(0, n - 1)
            first = np.minimum(centres.astype(int), n - 2)
            taps.append([(first, 1 - (centres - first)), (first + 1, centres - first)])
        values = sum(
            image[ys[:, :, None], xs[:, None]] * (wy[:, :, None] * wx[:, None])
            for (ys, wy), (xs, wx) in itertools.product(*taps)
        )
        values = np.reshape(values, (len(batch), -1))
        values -= values.mean(axis=1, keepdims=True)
        found.append(1 - np.nan_to_num((values @ seen) ** 2 / ((values**2).sum(axis=1) * (seen @ seen))))
    return np.concatenate(found)
