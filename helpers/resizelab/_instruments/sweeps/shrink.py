"""Shrink a case while its finding stays the same. Every step is run: eager picks kernels by size and layout."""

import contextlib
import copy
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from ..._case.case import Case, per_axis
from ..._case.definition import axes_of
from ..._case.tensors import packed_like, shape_text, span
from ..._comparing.comparing import make_judge
from ..._judge.asking import on_noise
from ..._judge.comparison import Comparison
from ..._judge.findings import Finding
from ..._judge.judge import Judge
from ..._judge.notes import other_form
from ..._referee.problem import Check
from ..._runners import catalogue
from ..._runners.run import Run
from ..._workers import schedule
from ..progress import progress_line

_SECONDS = 30.0  # for one search, if its runs are quick
_SECONDS_TO_COMPILE = 180.0
_LARGEST_NOISE = 4096  # elements


class _Sizes(NamedTuple):
    """A candidate: the input's shape, and for each spatial axis the size or the scale."""

    shape: tuple[int, ...]
    amounts: tuple[Any, ...]

    def cost(self) -> tuple[int, int]:
        """The elements of the input, then the pixels of the output."""
        sizes = (a if isinstance(a, int) else int(n * a) for n, a in zip(self.shape[2:], self.amounts, strict=True))
        return math.prod(self.shape), math.prod(sizes)


class Search(Protocol):
    """`case` and `finding` are those of the last candidate that it accepted."""

    case: Case
    finding: Finding

    def accepts(self, case: Case) -> bool: ...


def shrink(
    comparison: Comparison, a: str, b: str, of: str | None, progress: Callable[[str], None] | None = None
) -> Case:
    """Seeking a cause in vain is slow. So a defect with none is first shrunk by its bound alone, and then graded."""
    if progress is None:
        with progress_line("Shrinking") as line:
            return shrink(comparison, a, b, of, line)
    search = _Search(comparison, a, b, comparison.side_at_fault(a, b, of))
    seconds = _SECONDS_TO_COMPILE if search.compiles else _SECONDS
    if search.finding.verdict == "defect" and not search.finding.causes:
        hasty = copy.copy(search)
        hasty.assumed = {
            name: comparison.judge.grade(comparison[name], search.finding.of) for name in search.finding.blamed
        }
        if search.accepts(smallest(hasty, progress, seconds)):
            return search.case
    return smallest(search, progress, seconds)


def smallest(search: Search, progress: Callable[[str], None], seconds: float) -> Case:
    """Take the smallest candidate that keeps the fault, again and again, until none does or the time is up."""
    tried = set[_Sizes]()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        case = search.case
        now = _Sizes(tuple(case.input.shape), per_axis(case.size or case.scale_factor, case))
        smaller = [sizes for sizes in _neighbours(now) if sizes.cost() < now.cost() and sizes not in tried]
        if not smaller:
            break
        sizes = min(smaller, key=_Sizes.cost)
        tried.add(sizes)
        progress(f"down to {shape_text(now.shape)}, after {len(tried)} tries")
        for candidate in _fillings(case, sizes, search.finding):
            if search.accepts(candidate):
                break
    return search.case


def _neighbours(now: _Sizes) -> Iterator[_Sizes]:
    """With fewer items and channels, with one spatial axis changed, or straight down to a few elements."""
    batch, channels, *lengths = now.shape
    for planes in itertools.product(*({1, min(n, 2), min(n, 3), n} for n in (batch, channels))):
        yield _Sizes((*planes, *lengths), now.amounts)
    for tiny in itertools.product(*({1, min(2, n), min(4, n)} for n in lengths)):
        yield _Sizes((1, 1, *tiny), tuple(map(_in_proportion, now.amounts, lengths, tiny)))
    for axis, (old, amount) in enumerate(zip(lengths, now.amounts, strict=True)):
        for n in {1, 2, 3, 4, 6, 8, 16, old // 4, old // 2, 3 * old // 4, 7 * old // 8, old - 1, old} - {0}:
            if isinstance(amount, float):  # the same scale, none, or the one that keeps the output's size
                amounts = {amount, 1.0, int(old * amount) / n}
            else:
                amounts = {amount, _in_proportion(amount, old, n), n, 1, 2, 3, 2 * n + 1, amount // 2, amount - 1}
            for new in amounts:
                yield _Sizes(_replaced(now.shape, 2 + axis, n), _replaced(now.amounts, axis, new))


def _in_proportion(amount: Any, old: int, n: int) -> Any:
    """The size or scale for an axis that goes from `old` pixels to `n`."""
    return amount if isinstance(amount, float) else math.ceil(amount * n / old)


def _replaced(values: tuple[Any, ...], index: int, new: Any) -> tuple[Any, ...]:
    return (*values[:index], new, *values[index + 1 :])


def _fillings(case: Case, sizes: _Sizes, finding: Finding) -> Iterator[Case]:
    """The candidate with the values around the worst element, then with noise, and then with the input's own gaps."""
    crop = case.input
    centre = list(finding.worst or [0] * crop.ndim)
    if finding.of == "output":
        grids = (axis.grid for axis in axes_of(case))
        centre[2:] = [round(start + step * i) for (start, step), i in zip(grids, centre[2:], strict=False)]
    for axis, (middle, n) in enumerate(zip(centre, sizes.shape, strict=False)):
        start = min(max(0, middle - n // 2), crop.shape[axis] - n)
        crop = crop.narrow(axis, start, n)
    name = "size" if case.size else "scale_factor"
    is_one_number = not isinstance(getattr(case, name), tuple) and len(set(sizes.amounts)) == 1
    amount: dict[str, Any] = {name: sizes.amounts[0] if is_one_number else sizes.amounts}
    with contextlib.suppress(ValueError):  # its output is empty, or past the limit
        yield case.replace(input=packed_like(case.input, crop), **amount)
        if crop.numel() <= _LARGEST_NOISE:
            yield on_noise(case, sizes.shape, **amount)
        if case.input.storage_offset() or span(case.input.shape, case.input.stride()) != case.input.numel():
            yield case.replace(input=crop, **amount)


def _behaviour(judge: Judge, run: Run, of: str) -> tuple[Any, ...]:
    """What a side must keep doing for the fault to be the same: how and where it fails, or else its grade."""
    graded = judge.grade(run, of)
    form = run.output is not None and (run.output.dtype, run.grad is None, run.wrote_to_input)
    return run.status, run.failure, run.line, form, graded and (graded.kind, set(graded.causes), graded.symptom)


class _Search:
    """It accepts a candidate on which two runs of a comparison behave as they did."""

    def __init__(self, comparison: Comparison, a: str, b: str, of: str) -> None:
        self.case = comparison.case
        self.finding = comparison.finding(a, b, of)
        self._form = () if self.finding.blamed or "reference" in (a, b) else other_form(comparison[a], comparison[b])
        self.assumed: dict[str, Any] = {}  # the grade that a run is given unseen, if it is beyond its bound
        runners = sorted(filter(None, map(comparison.runnable, (a, b))), key=lambda runner: runner.worker.compiles)
        self._wanted = {runner.name: _behaviour(comparison.judge, comparison[runner.name], of) for runner in runners}
        self.compiles = any(runner.compiler for runner in runners)
        # If the decomposition behaves as the compiled side does, it screens each candidate before a compile.
        if runners[-1].compiler:
            decomposed = catalogue.built_in(comparison.settings)["decomposed"]
            judge = make_judge(self.case, comparison.settings.with_runners([decomposed]), brief=True)
            behaviour = _behaviour(judge, schedule.run_again(decomposed, self.case), of)
            if behaviour == self._wanted[runners[-1].name]:
                runners.insert(0, decomposed)
                self._wanted[decomposed.name] = behaviour
        self._settings = comparison.settings.with_runners(runners)

    def accepts(self, case: Case) -> bool:
        judge = make_judge(case, self._settings, brief=True)
        of = self.finding.of
        runs = {"reference": judge.reference()}
        for name, runner in self._settings.runners.items():
            runs[name] = schedule.run_again(runner, case)
            look = judge.first_look(runs[name], of)
            if name in self.assumed and isinstance(look, Check) and look.beyond:
                judge.remember(name, of, self.assumed[name])
            if _behaviour(judge, runs[name], of) != self._wanted[name]:
                return False
        finding = judge.finding(runs[self.finding.a], runs[self.finding.b], of)
        form = other_form(runs[finding.a], runs[finding.b]) if self._form else ()
        if (finding.verdict, form) != (self.finding.verdict, self._form):
            return False
        self.case = case
        self.finding = finding
        return True
