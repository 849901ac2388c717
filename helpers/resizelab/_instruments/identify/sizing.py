"""How a function chooses its sizes. A rule is held as the very code that is handed out, so what is tested is that."""

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ..._causes.fit import Fit
from ..._causes.sample import Sample, even_rows
from ..._causes.subject import Subject
from ..._recipes.prediction import Trial
from ..._recipes.recipe import Recipe
from ..._recipes.resampling import Resampling, Window
from ..._referee.definition import simplest_between
from .pair import Pair

_ROUNDINGS = "int({})", "round({})", "int({} + 0.5)", "math.ceil({})"
_STARTS = {"spare // 2": "centre", "round(spare / 2)": "centre", "(spare + 1) // 2": "centre", "0": "top left"}
_ASPECTS = [aspect**sign for aspect in (1.1, 1.3, 1.5, 1.8, 2, 2.2, 2.5, 3, 4, 6, 10, 16) for sign in (1, -1)]
_DRAWS = 100  # sizes of each aspect, among which one lies within a twentieth of a pixel of another rounding
_POOL, _MOST_RUNS = 1500, 12  # sizes on which rules are compared, and those at which the function is run
_PHOTO_SIDE = 800
_THIN = 12  # the aspect of an input that shows a cap
_LEAST_OFF, _MOST_OFF = 1e-4, 0.03  # of the output's range: median errors that are rounding, and that are a wrong place


class Rule(NamedTuple):
    """Each text but the words is an expression of the input's `h` and `w`."""

    words: str
    size: str  # of the resized image
    frame: str = ""  # of a crop or a pad
    pads: bool = False
    start: str = "0"  # the pixels before the smaller of the two, of the `spare` ones
    scale: str = ""  # one factor, or one for each axis, which `size` uses
    by_scale: bool = False  # the step is 1/scale, and not in/out
    only_shrinks: bool = False  # the function enlarges in some other way

    def recipe_for(self, trial: Trial, recipe: Recipe) -> Recipe | None:
        """The recipe at the size of a trial's input, if that gives the shape of its output."""
        axes = self.axes(recipe, trial.problem.data.shape[2:])
        if tuple(axis.n_out for axis in axes) != trial.output.shape[2:]:
            return None
        # The code either crops or pads.
        margins = [margin for axis in axes for margin in axis.margins]
        is_either = max(margins) <= 0 if self.pads else min(margins) >= 0
        return recipe._replace(axes=axes) if is_either else None

    def enlarges(self, recipe: Recipe, sizes: Sequence[int]) -> bool:
        return any(axis.step < 1 for axis in self.axes(recipe, sizes))

    def lengths(self, h: float, w: float) -> tuple[list[int], dict[str, Any]]:
        """Of the resized image, and the variables that its code has set by then."""
        names: dict[str, Any] = {"h": h, "w": w, "math": math}
        names["scale"] = eval(self.scale or "1", names)
        return list(eval(self.size, names)), names

    def is_about_to_change(self, sizes: Sequence[int], side: int) -> bool:
        """Whether a move of a twentieth of a pixel, in an output of about this side, changes a length."""
        (h, w), move = sizes, 1 + 1 / (20 * side)
        return self.lengths(h * move, w)[0] != self.lengths(h / move, w)[0]

    def axes(self, recipe: Recipe, sizes: Sequence[int]) -> tuple[Resampling, ...]:
        """The recipe's axes for an input of these sizes. Empty if that leaves no pixel."""
        h, w = sizes[::-1] if recipe.transposed else sizes
        before = any(axis.window and axis.window.before for axis in recipe.axes)
        size, names = self.lengths(h, w)
        scales = names["scale"] if isinstance(names["scale"], tuple) else (names["scale"],) * 2
        found = []
        frames = eval(self.frame, names) if self.frame else (h, w) if before else size
        for axis, n, m, frame, scale in zip(recipe.axes, (h, w), size, frames, scales, strict=True):
            spare = (n if before else m) - frame
            start = eval(self.start, {"spare": abs(spare)}) * (1 if spare > 0 else -1)
            window = Window(before, start, frame if before else m) if spare else None
            stretch = m / n / scale if self.by_scale else 1.0
            found.append(axis.but(n_in=n, n_out=m if before else frame, window=window, stretch=stretch, nudges=None))
        return tuple(found) if min(size) > 0 else ()


def _scales(axis: Resampling) -> list[Fraction]:
    """The round factors that could have given an axis its size."""
    n, m = axis.sizes
    if axis.stretch != 1:
        return [1 / Fraction(axis.step).limit_denominator(10**4)]
    simplest = simplest_between(Fraction(2 * m - 1, 2 * n), Fraction(m + 1, n))
    return [simplest, *(Fraction(round(m / n * 100) + k or 1, 100) for k in (0, 1))]


def _sizes(axes: Sequence[Resampling], cap: int) -> Iterator[Rule]:
    """The usual rules, with the numbers that these axes suggest."""
    (height, width), box = (axis.sizes[1] for axis in axes), [axis.n_out for axis in axes]
    short, long = sorted((height, width))
    yield Rule(f"resizes to {height}×{width}", f"({height}, {width})")
    to_short, to_long = f"takes the short side to {short}", f"takes the long side to {long}"
    capped = f"{to_short}, but the long side to at most {cap}"
    # For each side n. In floating point, these can round otherwise than a product with a factor does.
    lengths = {
        f"n * {short} / min(h, w)": to_short,
        f"n * {long} / max(h, w)": to_long,
        f"n * {height} / h": f"takes the height to {height}",
        f"n * {width} / w": f"takes the width to {width}",
        f"min(n * {short} / min(h, w), n * {cap} / max(h, w))": capped,
    }
    factors = {
        f"{short} / min(h, w)": to_short,
        f"{long} / max(h, w)": to_long,
        f"min({box[0]} / h, {box[1]} / w)": f"fits the image into {box[0]}×{box[1]}",
        f"max({box[0]} / h, {box[1]} / w)": f"makes the image cover {box[0]}×{box[1]}",
        f"min({short} / min(h, w), {cap} / max(h, w))": capped,
    }
    for scale in _scales(max(axes, key=lambda axis: axis.sizes)):
        factors[repr(float(scale))] = lengths[f"n * {scale}"] = f"scales by {float(scale):.6g}"
    factors[f"min(1, {cap} / max(h, w))"] = f"takes the long side to at most {cap}"  # last, as the cap may not be real
    sides = [Rule(words, f"{length} for n in (h, w)") for length, words in lengths.items()]
    scaled = [Rule(words, "n * scale for n in (h, w)", scale=factor) for factor, words in factors.items()]
    for a, b in itertools.product(*(map(float, _scales(axis)) for axis in axes)):
        words = f"scales the height by {a:.6g} and the width by {b:.6g}"
        scaled.append(Rule(words, "n * s for n, s in zip((h, w), scale)", scale=str((a, b))))
    for rule in [*scaled, *sides, *(rule._replace(by_scale=True) for rule in scaled)]:
        length, loop = rule.size.split(" for ")
        yield from (rule._replace(size=f"[{rounding.format(length)} for {loop}]") for rounding in _ROUNDINGS)
    side = f"min({short}, {cap} * min(h, w) / max(h, w))"  # DETR rounds the short side, and floors the long one
    yield Rule(capped, f"[round({side}) if n == min(h, w) else int({side} * n / min(h, w)) for n in (h, w)]")


def _rules(recipe: Recipe, cap: int) -> Iterator[Rule]:
    windows = [axis.window for axis in recipe.axes if axis.window]
    verb, box = "pads" if recipe.pads else "crops", tuple(axis.n_out for axis in recipe.axes)
    for rule in _sizes(recipe.axes, cap):
        if not windows:
            yield rule
        for start, place in _STARTS.items() if windows else ():
            where = f"the {place}" if verb == "crops" else f"it, with the image at the {place}, to"
            if windows[0].before:
                frame = f"[{'max' if verb == 'pads' else 'min'}(h, w)] * 2"
                yield rule._replace(
                    words=f"{verb} {where} {'a square' if recipe.pads else 'square'}, then {rule.words}",
                    frame=frame,
                    pads=recipe.pads,
                    start=start,
                )
            else:
                words = f"{rule.words}, then {verb} {where} {box[0]}×{box[1]}"
                yield rule._replace(words=words, frame=str(box), pads=recipe.pads, start=start)


def _geometry(axes: Sequence[Resampling]) -> object:
    return tuple((axis.n_out, axis.margins, round(axis.step, 6)) for axis in axes)


def find_rule(pair: Pair, base: Subject, fit: Fit) -> Rule | None:
    """The first rule that gives `base` its fit, and places the image rightly at several dozen other sizes."""
    recipe, own = fit.recipe, base.own.problem.data.shape[2:]
    side = max(axis.sizes[1] for axis in recipe.axes)
    thin = pair.at((side // 2 + 2, _THIN * (side // 2 + 2)))
    rules = _rules(recipe, max(thin.own.output.shape[2:]) if thin else 0)
    left = [rule for rule in rules if _geometry(rule.axes(recipe, own)) == _geometry(recipe.axes)]
    # 1. Try them all at sizes of every aspect: at any, and at one where the likeliest is about to round the other way.
    random = np.random.default_rng(0)
    for aspect in _ASPECTS:
        typical = min(side, _PHOTO_SIDE) * random.uniform(0.7, 2, (_DRAWS, 1)) * random.uniform(0.9, 1.1, (_DRAWS, 2))
        drawn = np.ceil(typical * [aspect**0.5, aspect**-0.5]).astype(int).tolist()
        left = _surviving(left, pair, drawn.pop(), fit)
        for sizes in itertools.islice(
            (sizes for sizes in drawn if left and left[0].is_about_to_change(sizes, side)), 1
        ):
            left = _surviving(left, pair, sizes, fit)
    # 2. Tell those that are left apart. The sizes grow: some roundings differ at only a few, and small is quick.
    typical = np.geomspace([min(side, max(own))], _PHOTO_SIDE, _POOL)
    pool = (typical * np.exp(random.uniform(-1, 0.7, (_POOL, 2))) + 8).astype(int).tolist()
    for _ in range(_MOST_RUNS):
        # The first size at which two rules differ. Rules that never do are as good as the same.
        sizes = next((sizes for sizes in pool if len({_geometry(r.axes(recipe, sizes)) for r in left}) > 1), None)
        if not sizes:
            break
        pool = pool[pool.index(sizes) + 1 :]
        left = _surviving(left, pair, sizes, fit)
    return next(iter(left), None)


def _surviving(rules: list[Rule], pair: Pair, sizes: Sequence[int], fit: Fit) -> list[Rule]:
    """The rules whose code would be right at these sizes. If none is, those that can refuse them as an enlargement."""
    subject = pair.at(sizes) if rules else None
    if not subject:
        return rules
    enlarging = [rule._replace(only_shrinks=True) for rule in rules if rule.enlarges(fit.recipe, sizes)]
    return _placing(rules, subject, fit) or enlarging


def _placing(rules: list[Rule], subject: Subject, fit: Fit) -> list[Rule]:
    """The rules that give this output's shape, and most of its values about as closely as the best does."""
    recipes = {rule: rule.recipe_for(subject.own, fit.recipe) for rule in rules}
    errors = {}
    for recipe in filter(None, set(recipes.values())):
        part = Sample(subject.own, recipe, even_rows(subject.own.output.shape))
        errors[recipe] = np.median(np.abs(part.leftover(recipe))) / np.ptp(part.seen)
    allowed = min(_MOST_OFF, 2 * min(errors.values(), default=0) + _LEAST_OFF)
    return [rule for rule, recipe in recipes.items() if recipe and errors[recipe] <= allowed]


def other_sizes(axes: Sequence[Resampling]) -> list[tuple[int, int]]:
    """Tall, wide, square, as large as a photo, and smaller than the output. No rule was chosen on these.

    From some size or ratio on, pipelines take a first, coarse step, or another filter.
    """
    side = max(16, *(axis.sizes[1] for axis in axes))
    large = max(2.13, _PHOTO_SIDE / side)
    shares = (2.13, 1.27), (1.07, 4.31), (1.43, 1.43), (large, 1.07 * large), (0.67, 0.83)
    return [(int(side * a) | 1, int(side * b) | 1) for a, b in shares]
