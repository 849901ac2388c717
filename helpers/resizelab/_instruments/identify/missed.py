"""When no resize fits: the closest one, and what was learnt."""

import contextlib
import math
from typing import Any

import numpy as np

from ..._causes.confirm import complete, samples_of
from ..._causes.fit import Fit
from ..._causes.regression import NEAR
from ..._causes.search import Search, find_name
from ..._causes.subject import Refused, Subject
from ..._judge.wording import number
from ..._recipes.prediction import Trial, blends
from ..._recipes.recipe import Recipe
from ..._referee.arrays import finite_or_zero, gap, rms, sample
from .describing import describe
from .record import Identified
from .simplest import simplest

_CLOSE = 0.1  # of the output's spread: the rms error of a resize that is worth showing
_CURVE_DEGREE = 7
_REPEATS = 10  # calls on the same input, among which a step that is taken half of the time shows
_LEAST_PATCH = 4  # pixels on a side


def not_found(search: Search) -> Identified:
    """What was learnt, and the closest resize if it is close."""
    subject, (definition, output) = search.subject, search.subject.own
    dump = Subject(subject.own)
    alone = simplest(dump)[0] if subject.ask else search
    recipe = alone.fit.recipe if alone.fit else complete(dump, alone.closest, samples_of(dump, alone.closest))
    straightened = None if alone.fit else _before_a_curve(subject.own, recipe)
    recipe = straightened or recipe
    problem = definition.under(recipe)
    error, seen = map(_finite, sample(problem.error(output), output))
    is_close = bool(rms(error) <= _CLOSE * seen.std())
    max_abs = gap(output, problem.stored(problem.expected, output)).max_abs
    words = describe(Fit(Recipe(recipe.axes, recipe.transposed, fill=recipe.fill), problem.arithmetic), definition)
    if _is_random(subject):
        learnt = "Calls on the same input give different outputs, so it has a random step."
        learnt += f" This output is closest to {words}" if is_close else ""
    elif alone.fit:
        what = "its gain depends on the image" if recipe.gain else "not noise, so what it does depends on the image"
        learnt = f"A resize fits this image, but {what}. This output is consistent with {words}"
    elif straightened:
        learnt = "The values seem to pass through a curve, such as a gamma."
        learnt += f" Before that curve, the closest is {words}"
    elif is_close:
        learnt = f"The closest is {words} That leaves errors of up to {number(max_abs)}"
        learnt += f" (typically {number(rms(error))})."
    else:
        learnt = patch_words(output.shape, definition.data.shape[1]) or "None comes close."
    if is_close and recipe.gain and not alone.fit:
        learnt += " It is shown with the gain and offset that fit best."
    description = f"No resize was found that gives this output. {learnt}"
    return Identified(False, description, max_abs, problem, output, is_close)


def patch_words(shape: tuple[int, ...], channels: int) -> str:
    """For an output of one plane, each of whose rows has room for a square patch of one frame or two."""
    count, length = shape[-2:]
    for frames in (1, 2):
        side = math.isqrt(length // (channels * frames))
        if math.prod(shape[:-2]) == 1 and side >= _LEAST_PATCH and channels * frames * side**2 == length:
            return (
                f"Its {count} rows may be patches of {side}×{side} pixels, as a vision transformer takes them. If they "
                f"lie in a grid of rows × columns, undo that with np.reshape(output, (rows, columns, {channels}, "
                f"{frames}, {side}, {side}))[:, :, :, 0].transpose(2, 0, 3, 1, 4).reshape({channels}, rows * {side}, "
                f"columns * {side}), and pass that. Some models put a patch's channels last, or group their patches."
            )
    return ""


def _is_random(subject: Subject) -> bool:
    with contextlib.suppress(Refused):
        outputs = subject.outputs([subject.own.problem.data] * _REPEATS) if subject.ask else ()
        return any(gap(output, subject.own.output).unequal for output in outputs)
    return False


def _finite(values: np.ndarray) -> np.ndarray:
    return finite_or_zero(values.astype(np.float64))


def _before_a_curve(own: Trial, recipe: Recipe) -> Recipe | None:
    """The resize that gives the output closely if a curve follows it, and far less closely if a line does."""
    if blends(recipe.channels) and own.output.shape[1] == own.problem.data.shape[1]:  # that only mimics the curve
        recipe = recipe._replace(channels=None)
    curve, gained, _ = _inverse_curve(own, recipe)
    if not gained < 0.95:
        return None
    recipe = recipe._replace(axes=find_name(Subject(Trial(own.problem, curve(_finite(own.output))))).closest.axes)
    _, gained, left = _inverse_curve(own, recipe)
    return recipe if gained < 0.7 and left < NEAR else None


def _inverse_curve(own: Trial, recipe: Recipe) -> tuple[Any, float, float]:
    """The curve from the output back to the resized values, and its error as shares of a line's and of their range."""
    seen, resized = map(_finite, sample(own.output, own.problem.under(recipe).resized))
    if len(np.unique(seen)) <= 4 * _CURVE_DEGREE:
        return None, 1, 1
    curve, line = (np.polynomial.Chebyshev.fit(seen, resized, degree) for degree in (_CURVE_DEGREE, 1))
    error = np.float64(rms(curve(seen) - resized))
    return curve, error / rms(line(seen) - resized), error / np.ptp(resized)
