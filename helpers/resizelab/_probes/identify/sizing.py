"""How a function chooses its sizes. A rule is held as the very code that is handed out, so what is tested is that."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..._causes.fit import Fit
from ..._causes.sample import Sample, even_rows
from ..._causes.subject import Subject
from ..._math.problem import Trial
from ..._math.recipe import Axis, Recipe, Window, simplest_between
from .pair import Pair

_ROUNDINGS = "int({})", "round({})", "int({} + 0.5)", "math.ceil({})"
_STARTS = {"spare // 2": "centre", "round(spare / 2)": "centre", "(spare + 1) // 2": "centre", "0": "top left"}
_POOL, _MOST_RUNS = 1500, 12  # sizes on which rules are compared, and those at which the function is run
_THIN = 12  # the aspect of an input that shows a cap
_MOST_OFF = 0.03  # of the output's range: the median error of a rule that places the image rightly


class Rule(NamedTuple):
    """Each field but the words is an expression of the input's `h` and `w`."""

    words: str
    size: str  # of the resized image
    frame: str = ""  # of a crop or a pad
    start: str = "0"  # the pixels before the smaller of the two, of the `spare` ones
    scale: float | None = None  # if the step is 1/scale, and not in/out
    only_shrinks: bool = False  # the function enlarges in some other way

    def recipe_for(self, trial: Trial, recipe: Recipe) -> Recipe | None:
        """The recipe at the size of a trial's input, if that gives the shape of its output."""
        axes = self.axes(recipe, trial.problem.data.shape[2:])
        return recipe._replace(axes=axes) if tuple(axis.n_out for axis in axes) == trial.output.shape[2:] else None

    def axes(self, recipe: Recipe, sizes: Sequence[int]) -> tuple[Axis, ...]:
        """The recipe's axes for an input of these sizes. Empty if that leaves no pixel."""
        h, w = sizes[::-1] if recipe.transposed else sizes
        names, found = {"h": h, "w": w, "math": math}, []
        before = any(axis.window and axis.window.before for axis in recipe.axes)
        size = eval(self.size, names)
        frames = eval(self.frame, names) if self.frame else (h, w) if before else size
        for axis, n, m, frame in zip(recipe.axes, (h, w), size, frames, strict=True):
            spare = (n if before else m) - frame
            start = eval(self.start, {"spare": abs(spare)}) * (1 if spare > 0 else -1)
            window = Window(before, start, frame if before else m) if spare else None
            stretch = m / n / self.scale if self.scale else 1.0
            found.append(
                axis._replace(n_in=n, n_out=m if before else frame, window=window, stretch=stretch, nudges=None)
            )
        return tuple(found) if min(size) > 0 else ()


def _sizes(axes: Sequence[Axis], cap: int) -> Iterator[Rule]:
    """The usual rules, with the numbers that these axes suggest."""
    (h, height), (w, width) = (axis.sizes for axis in axes)
    short, long, box = min(height, width), max(height, width), tuple(axis.n_out for axis in axes)
    yield Rule(f"resizes to {height}×{width}", f"({height}, {width})")
    each = {
        f"n * {short} / min(h, w)": f"takes the short side to {short}",
        f"n * ({short} / min(h, w))": f"takes the short side to {short}",
        f"n * {long} / max(h, w)": f"takes the long side to {long}",
        f"n * ({long} / max(h, w))": f"takes the long side to {long}",
        f"n * min({box[0]} / h, {box[1]} / w)": f"fits the image into {box[0]}×{box[1]}",
        f"n * max({box[0]} / h, {box[1]} / w)": f"makes the image cover {box[0]}×{box[1]}",
        f"n * {height} / h": f"takes the height to {height}",
        f"n * {width} / w": f"takes the width to {width}",
        f"min(n * {short} / min(h, w), n * {cap} / max(h, w))": (
            capped := f"takes the short side to {short}, but the long side to at most {cap}"
        ),
    }
    rules = [Rule(words, text) for text, words in each.items()]
    step = Fraction(axes[0].step).limit_denominator(10**4) if axes[0].stretch != 1 else None
    exact = simplest_between(Fraction(2 * long - 1, 2 * max(h, w)), Fraction(long + 1, max(h, w)))
    for scale in [1 / step] if step else [exact, *(Fraction(round(long / max(h, w) * 100) + k, 100) for k in (0, 1))]:
        rule = Rule(f"scales by {float(scale):.6g}", f"n * {float(scale)!r}")
        rules += [rule._replace(scale=float(scale)), rule, rule._replace(size=f"n * {scale}")]
    for rule in rules:
        yield from (rule._replace(size=f"[{rounding.format(rule.size)} for n in (h, w)]") for rounding in _ROUNDINGS)
    side = f"min({short}, {cap} * min(h, w) / max(h, w))"  # DETR rounds the short side, and floors the long one
    yield Rule(capped, f"[round({side}) if n == min(h, w) else int({side} * n / min(h, w)) for n in (h, w)]")


def _rules(recipe: Recipe, cap: int) -> Iterator[Rule]:
    windows = [axis.window for axis in recipe.axes if axis.window]
    verb, box = "pads" if any(axis.pads for axis in recipe.axes) else "crops", tuple(axis.n_out for axis in recipe.axes)
    for rule in _sizes(recipe.axes, cap):
        if not windows:
            yield rule
        for start, place in _STARTS.items() if windows else ():
            where = f"the {place}" if verb == "crops" else f"it, with the image at the {place}, to"
            if windows[0].before:
                frame = f"[{'max' if verb == 'pads' else 'min'}(h, w)] * 2"
                yield rule._replace(
                    words=f"{verb} {where} {'a ' * (verb == 'pads')}square, then {rule.words}", frame=frame, start=start
                )
            else:
                words = f"{rule.words}, then {verb} {where} {box[0]}×{box[1]}"
                yield rule._replace(words=words, frame=str(box), start=start)


def _geometry(axes: Sequence[Axis]) -> object:
    return tuple((axis.n_out, axis.margins, round(axis.step, 6)) for axis in axes)


def find_rule(pair: Pair, base: Subject, fit: Fit) -> Rule | None:
    """The first rule that gives `base` its fit, and places the image rightly at sizes that tell the rules apart."""
    recipe, own = fit.recipe, base.own.problem.data.shape[2:]
    side = max(axis.sizes[1] for axis in recipe.axes)
    thin = pair.at((side // 2 + 2, _THIN * (side // 2 + 2)))
    rules = _rules(recipe, max(thin.own.output.shape[2:]) if thin else 0)
    left = [rule for rule in rules if _geometry(rule.axes(recipe, own)) == _geometry(recipe.axes)]
    random = np.random.default_rng(0)
    pool = (np.exp(random.uniform(-1, 0.7, (_POOL, 2))) * min(side, max(own)) + 8).astype(int).tolist()
    left = [rule for rule in left if not thin or _places(rule, thin, fit)]
    for _ in range(_MOST_RUNS):
        # The first size at which two rules differ. Rules that never do are as good as the same.
        sizes = next((sizes for sizes in pool if len({_geometry(r.axes(recipe, sizes)) for r in left}) > 1), None)
        if not sizes or not (subject := pair.at(sizes)):
            break
        pool = pool[pool.index(sizes) + 1 :]
        left = [rule for rule in left if _places(rule, subject, fit)]
    return next(iter(left), None)


def _places(rule: Rule, subject: Subject, fit: Fit) -> bool:
    """Whether the rule gives this output's shape, and most of its values."""
    if not (recipe := rule.recipe_for(subject.own, fit.recipe)):
        return False
    part = Sample(subject.own, recipe, even_rows(subject.own.output.shape))
    return bool(np.median(np.abs(part.leftover(recipe))) <= _MOST_OFF * np.ptp(part.seen))


def other_sizes(axes: Sequence[Axis]) -> list[tuple[int, int]]:
    """Tall, wide, square, and smaller than the output. No rule was chosen on these, as they are drawn apart."""
    side = max(16, *(axis.sizes[1] for axis in axes))
    shares = (2.13, 1.27), (1.19, 2.61), (1.43, 1.43), (0.67, 0.83)
    return [(int(side * a) | 1, int(side * b) | 1) for a, b in shares]
