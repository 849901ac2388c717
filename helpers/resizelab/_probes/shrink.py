"""Shrink a case while its finding stays the same. Every step is run: eager picks kernels by size and layout."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from .._case.case import Case, per_axis
from .._case.definition import axes_of
from .._case.tensors import dtype_name, packed_like, shape_text, to_numpy, with_dtype
from .._causes.fit import Fit, carried
from .._causes.subject import noise_like
from .._judge.comparison import Comparison
from .._judge.judge import Judge
from .._judge.symptoms import how_words
from .._math.problem import Check, Trial
from .._runners import catalogue
from .._runners.run import Run
from .._workers import schedule
from .comparing import make_judge

_MOST_TRIES, _MOST_COMPILES = 3000, 60
_LARGEST_NOISE = 4096  # elements


class _Shape(NamedTuple):
    """A candidate: the input's shape, and for each spatial axis the size or the scale."""

    shape: tuple[int, ...]
    amounts: tuple[Any, ...]

    def cost(self) -> tuple[int, int]:
        sizes = (a if isinstance(a, int) else int(n * a) for n, a in zip(self.shape[2:], self.amounts, strict=True))
        return math.prod(self.shape), math.prod(sizes)


def shrink(
    comparison: Comparison,
    a: str,
    b: str,
    of: str | None,
    progress: Callable[[str], None] = lambda words: None,
) -> Case:
    of = comparison.side_at_fault(a, b, of)
    search = _Search(comparison, a, b, of)
    case, worst, tried = comparison.case, search.goal.worst, set[_Shape]()
    while len(tried) < _MOST_TRIES and search.compiles < _MOST_COMPILES:
        now = _Shape(tuple(case.input.shape), per_axis(case.size or case.scale_factor, case))
        smaller = {option for option in _options(now) if option.cost()[1] > 0 and option.cost() < now.cost()}
        for option in sorted(smaller - tried, key=lambda option: (option.cost(), option)):
            tried.add(option)
            progress(f"down to {shape_text(case.input.shape)}, after {len(tried)} tries")
            found = next(filter(None, map(search.same, _fillings(case, option, worst, of))), None)
            if found or search.compiles >= _MOST_COMPILES:
                break
        else:
            found = None
        if not found:
            break
        case, worst = found
    return case


def _options(now: _Shape) -> Iterator[_Shape]:
    (batch, channels, *sizes), scaled = now.shape, isinstance(now.amounts[0], float)

    def amounts(n: int, old: int, amount: Any) -> set[Any]:
        if scaled:  # the same scale, none, or the one that keeps the output's size
            return {amount, 1.0, int(old * amount) / n if n < old else amount}
        return {amount, max(1, round(amount * n / old)), n, 1, 2, 3, 2 * n + 1, amount // 2 or 1, amount - 1 or 1}

    planes = {(1, 1), (1, min(channels, 3)), (1, channels), (min(batch, 2), 1), (min(batch, 2), min(channels, 2))}
    yield from (_Shape((*plane, *sizes), now.amounts) for plane in planes)
    for k, (old, amount) in enumerate(zip(sizes, now.amounts, strict=True)):  # one axis at a time
        for n in {1, 2, 3, 4, 6, 8, 16, old // 4, old // 2, 3 * old // 4, 7 * old // 8, old - 1, old}:
            for new in amounts(n, old, amount) if 0 < n <= old else ():
                shape = (batch, channels, *sizes[:k], n, *sizes[k + 1 :])
                yield _Shape(shape, (*now.amounts[:k], new, *now.amounts[k + 1 :]))
    # All axes at once, straight to a few elements: the short way, when each try is slow.
    for tiny in itertools.product(*([n for n in (1, 2, 3, 4, 5, 8, 16) if n <= old] for old in sizes)):
        pairs = list(zip(tiny, sizes, now.amounts, strict=True))
        shapes = [(1, c, *tiny) for c in {1, min(channels, 3)} if c * math.prod(tiny) <= 16]
        variants = [now.amounts]
        if not scaled:
            variants = [tuple(max(1, round(m * n / old)) for n, old, m in pairs)]
            variants += [
                tuple(min(m, n + n // 2 + 1 if m > old else n - 1 or 1) if m != old else n for n, old, m in pairs)
            ]
        yield from itertools.starmap(_Shape, itertools.product(shapes, variants))


def _fillings(case: Case, option: _Shape, worst: tuple[int, ...] | None, of: str) -> Iterator[Case]:
    """The candidate with the input's values around the worst element, then with values that hide little."""
    x, centre = case.input, list(worst or (0,) * case.input.ndim)
    if of == "output" and len(centre) == x.ndim:
        centre[2:] = [round(axis.grid[0] + axis.grid[1] * i) for axis, i in zip(axes_of(case), centre[2:], strict=True)]
    starts = [min(max(0, c - n // 2), old - n) for c, n, old in zip(centre, option.shape, x.shape, strict=False)]
    crop = x[tuple(slice(start, start + n) for start, n in zip(starts, option.shape, strict=False))]
    fillings = [crop]
    if crop.numel() <= _LARGEST_NOISE:
        noise = noise_like(
            to_numpy(crop if crop.numel() > 1 else x[:1, :1]), crop.numel(), option.shape, dtype_name(x.dtype)
        )
        fillings.append(with_dtype(torch.from_numpy(noise), x.dtype))
    name = "size" if case.size is not None else "scale_factor"
    single = not isinstance(getattr(case, name), tuple) and len(set(option.amounts)) == 1
    for values in fillings:
        try:
            yield case.replace(input=packed_like(x, values), **{name: option.amounts[0] if single else option.amounts})
        except ValueError:  # an output past the limit
            return


class _Mark(NamedTuple):
    """What a side must keep doing for the fault to be the same."""

    status: str
    error: str  # the kind of exception, and the user's line that raised it
    kind: str | None
    causes: frozenset[str]
    symptom: str
    fit: Fit | None


def _mark(judge: Judge, run: Run, of: str) -> _Mark:
    error = "" if run.status == "ok" else f"{run.message.partition(':')[0].partition('.')[0]} {run.line}"
    graded = judge.grade(run, of)
    if graded is None:
        return _Mark(run.status, error, None, frozenset(), "", None)
    return _Mark(run.status, error, graded.kind, frozenset(graded.causes), graded.symptom, graded.fit)


class _Search:
    def __init__(self, comparison: Comparison, a: str, b: str, of: str) -> None:
        self.names, self.of, self.compiles = (a, b), of, 0
        runners = sorted(filter(None, map(comparison.runnable, self.names)), key=lambda runner: runner.worker.compiles)
        self.goal = comparison.finding(a, b, of)
        self.marks = {runner.name: _mark(comparison.judge, comparison[runner.name], of) for runner in runners}
        # Each quick side must behave as it did before a compile is paid for. So must the decomposition, if it
        # behaves as the compiled side does.
        if runners[-1].compiler:
            twin = catalogue.built_in(comparison.settings)["decomposed"]
            judge = make_judge(comparison.case, comparison.settings.with_runners([twin]), brief=True)
            mark = _mark(judge, schedule.run_again(twin, comparison.case), of)
            if mark[:-1] == self.marks[runners[-1].name][:-1]:
                runners.insert(0, twin)
                self.marks[twin.name] = mark
        self.settings = comparison.settings.with_runners(runners)

    def _is_alike(self, judge: Judge, run: Run, mark: _Mark) -> bool:
        """The cheap tests come first, as most candidates fail them and a search for a cause is dear."""
        look, values = judge.first_look(run, self.of), run.values(self.of)
        if isinstance(look, Check) and look.beyond and values is not None:
            own = Trial(judge.problem(self.of), to_numpy(values))
            if mark.kind in ("rounding", "inconclusive") and look.beyond > 0.5 * values.numel():
                return False
            if mark.symptom and how_words(*own, look.outside)[0] != mark.symptom:
                return False
            if mark.fit and not _still_fits(own, mark.fit):
                return False
        return _mark(judge, run, self.of)[:-1] == mark[:-1]

    def same(self, case: Case) -> tuple[Case, tuple[int, ...] | None] | None:
        judge = make_judge(case, self.settings, brief=True)
        runs = {"reference": judge.reference()}
        for name, runner in self.settings.runners.items():
            self.compiles += runner.worker.compiles
            runs[name] = schedule.run_again(runner, case)
            if not self._is_alike(judge, runs[name], self.marks[name]):
                return None
        a, b = (runs[name] for name in self.names)
        found = judge.finding(a, b, self.of)
        return (case, found.worst) if found.verdict == self.goal.verdict else None


def _still_fits(own: Trial, fit: Fit) -> bool:
    """Whether the very recipe that was found reproduces the smaller case too, and not just one with its causes."""
    recipe = fit.recipe
    is_tied_to_its_size = any(axis.window or axis.filter.jumps for axis in recipe.axes) or fit.normalised
    if is_tied_to_its_size or recipe.items or recipe.channels or recipe.gain and max(map(len, recipe.gain)) > 1:
        return True  # it cannot be carried over, so the causes alone decide
    with np.errstate(all="ignore"):
        return own.problem.under(carried(recipe, own.problem.recipe), fit.allowed).passes(own.output)
