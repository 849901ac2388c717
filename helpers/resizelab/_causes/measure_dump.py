"""Measure a recorded output: find roughly where it lies in the input, then hold all axes but one."""

import itertools
import math

import numpy as np
from scipy.sparse import eye_array

from .._recipes.prediction import Trial
from .._recipes.recipe import Recipe
from .._referee import reference
from .._referee.arrays import finite_or_zero
from .lines import Lines
from .regression import regress, unsaturated

_POINTS = 600  # of the output, at which a placement is scored
_SHARES = np.geomspace(1, 1 / 4, 48)  # of each axis, that a crop may keep
_BLURS = 16, 48, math.inf  # each is the side of a box, as a part of the output's side
_LIKELIEST = 3  # placements that are refined
_CLEARLY = 0.5  # of the misfit of the whole image: what a crop, a flip or a swap must get below
_MOST_LINES = 512
_MOST_CHANNELS = 4


def place(trial: Trial) -> tuple[bool, list[np.ndarray]]:
    """Whether the last two axes are swapped, and for each axis the rough centres of its outputs, as in `Lines`.

    Flat margins of the output are left out, as they may be a pad.
    """
    from scipy.optimize import least_squares

    x, y = (finite_or_zero(a[0, :_MOST_CHANNELS].astype(np.float32)) for a in (trial.problem.data, trial.output))
    inner = [_inside_margins(y, k) for k in range(1, y.ndim)]
    can_swap = len(inner) > 1 and min(*x.shape[-2:], *y.shape[-2:]) > 1
    images = [x, x.swapaxes(-1, -2)] if can_swap else [x]
    scales = [[_Scale(image, y, inner, blur) for blur in _BLURS] for image in images]
    starts = [(swapped, edges) for swapped, image in enumerate(images) for edges in _starts(image, y, inner, swapped)]
    misfits = [np.sum(scales[swapped][0].leftover(edges) ** 2) for swapped, edges in starts]
    found: list = []
    for swapped, edges in (starts[k] for k in dict.fromkeys([0, *np.argsort(misfits)[:_LIKELIEST]])):
        for scale in scales[swapped]:
            edges = least_squares(scale.leftover, edges, x_scale=0.02, xtol=1e-4, ftol=1e-3, max_nfev=12).x
        found.append((np.sum(scale.leftover(edges) ** 2) * (_CLEARLY if not found else 1), swapped, edges))
    _, swapped, edges = min(found, key=lambda option: option[0])
    centres = [np.full(m, np.nan) for m in y.shape[1:]]
    for k, rows in enumerate(inner):
        centres[k][rows] = _centres(edges[2 * k : 2 * k + 2], rows, y.shape[k + 1], images[swapped].shape[k + 1])
    return bool(swapped), centres


def _inside_margins(y: np.ndarray, axis: int) -> np.ndarray:
    """The rows between the first and the last that are not flat."""
    others = tuple(k for k in range(1, y.ndim) if k != axis)
    varied = np.flatnonzero(np.ptp(y, axis=others).any(axis=0))
    return np.arange(varied[0], varied[-1] + 1) if len(varied) > 1 else np.arange(y.shape[axis])


def _centres(edges: np.ndarray, rows: np.ndarray, m: int, n: int) -> np.ndarray:
    """`edges` are where the output's two ends lie, as shares of the input."""
    return (edges[0] + (rows + 0.5) / m * (edges[1] - edges[0])) * n - 0.5


def _starts(x: np.ndarray, y: np.ndarray, inner: list[np.ndarray], swapped: int) -> list[np.ndarray]:
    """Placements to begin with: the whole image each way round, then crops. Each has two edges for each axis."""
    ins, outs = np.array(x.shape[1:]), np.array(y.shape[1:])
    padded = [np.array([-rows[0], m - rows[0]]) / len(rows) for rows, m in zip(inner, outs, strict=True)]
    whole = [np.array([0.0, 1.0])] * len(outs)
    ways = [[edges, 1 - edges] for placed in (whole, padded) for edges in placed]
    found = [*itertools.product(*ways[: len(outs)]), *itertools.product(*ways[len(outs) :])]
    for shape in () if swapped else (np.ones(len(outs)), outs / ins / (outs / ins).max()):
        for k, share in enumerate(_SHARES):
            positions = [0.5] if k % 6 else [0.5, 0, 0.25, 0.75, 1]
            for position in itertools.product(positions, repeat=len(outs)):
                first = (1 - share * shape) * position
                found.append(np.stack([first, first + share * shape], axis=1))  # type: ignore[arg-type]
    return [np.ravel(edges) for edges in found]


class _Scale:
    """The input and the output, blurred alike, so that a rough placement correlates too."""

    def __init__(self, x: np.ndarray, y: np.ndarray, inner: list[np.ndarray], blur: float) -> None:
        from scipy.ndimage import uniform_filter

        count = round(_POINTS ** (1 / len(inner)))
        self.rows = [np.unique(np.linspace(rows[0], rows[-1], count + 2).round().astype(int)[1:-1]) for rows in inner]
        self.sizes = list(zip(y.shape[1:], x.shape[1:], strict=True))
        picture = y[np.ix_(np.arange(len(y)), *inner)]
        self.x, picture = (
            uniform_filter(a, [1, *(max(1, int(n / blur)) | 1 for n in a.shape[1:])]) for a in (x, picture)
        )
        places = (rows - within[0] for rows, within in zip(self.rows, inner, strict=True))
        self.y = picture[np.ix_(range(len(y)), *places)].reshape(len(y), -1).T.astype(np.float64)

    def leftover(self, edges: np.ndarray) -> np.ndarray:
        """What no mix of the input's channels explains, at this placement."""
        from scipy.ndimage import map_coordinates

        centres = [_centres(edges[2 * k : 2 * k + 2], rows, *self.sizes[k]) for k, rows in enumerate(self.rows)]
        points = np.reshape(np.meshgrid(*centres, indexing="ij"), (len(centres), -1))
        planes = [map_coordinates(plane, points, np.float64, order=1, mode="nearest") for plane in self.x]
        features = np.column_stack([*planes, np.ones(len(self.y))])
        return (self.y - features @ np.linalg.lstsq(features, self.y)[0]).ravel()


def hold_others(trial: Trial, recipe: Recipe, k: int, centres: np.ndarray) -> Lines:
    """The lines of spatial axis k, if the recipe is right about the others. Those with the most detail come first."""
    axes = recipe.axes
    items = max(1, _MOST_LINES * axes[k].n_out // trial.output[0].size)
    x, y = trial.problem.data[:items], trial.output[:items]
    x = x.swapaxes(-1, -2) if recipe.transposed else x
    matrices = []
    for j, axis in enumerate(axes):
        matrix = reference.matrix(axis)[:, : axis.n_in]
        totals = matrix.sum(axis=1)
        rows = (
            np.flatnonzero(totals >= 0.999 * totals.max()) if axis.pads else np.arange(axis.n_out)
        )  # clear of the fill
        rows = rows[:: math.ceil(len(rows) / _MOST_LINES ** (1 / max(1, len(axes) - 1)))]
        matrices.append(eye_array(axis.n_in, format="csr") if j == k else matrix[rows])
        y = y if j == k else y.take(rows, j + 2)
    x = finite_or_zero(reference.apply(matrices, x))
    # Channels × pixels × lines.
    x, y = (
        np.moveaxis(a, (1, k + 2), (0, 1)).reshape(a.shape[1], a.shape[k + 2], -1).astype(np.float64) for a in (x, y)
    )
    if recipe is trial.problem.recipe:  # under the definition, every channel is its own
        x, y = np.hstack(list(x)), np.hstack(list(y))
    else:
        x, y = _channel_by_channel(x, y, reference.matrix(axes[k])[:, : axes[k].n_in], np.isfinite(centres))
    # A random order, weighted by detail, so that any first few are spread over the picture.
    detail = np.abs(np.diff(y, axis=0)).sum(axis=0)
    order = np.argsort(np.random.default_rng(0).exponential(size=len(detail)) / detail)[:_MOST_LINES]
    return Lines(x[:, order], y[:, order], np.arange(len(y)), trial.problem.arithmetic, lambda: centres)


def _channel_by_channel(
    x: np.ndarray, y: np.ndarray, matrix: object, is_inner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One channel of the output, and the mix of the input's channels that gives it."""
    seen = y[min(1, len(y) - 1) if len(y) <= _MOST_CHANNELS else 0]
    resized = np.stack([matrix @ plane for plane in x[:_MOST_CHANNELS]], axis=-1)
    counted = unsaturated(seen) & is_inner[:, None]
    if not counted.any():
        return x[0], seen
    mix = regress(np.c_[resized[counted], np.ones(counted.sum())], seen[counted]).numbers[:-1]
    mix = mix / (np.abs(mix).sum() or 1)
    return np.tensordot(mix, x[:_MOST_CHANNELS], 1), seen
