"""A change of arguments that makes two runners agree. It is offered only after both have been run with it."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from .._case.case import Case, check_call, keywords_text, modes_for, unchecked
from .._case.definition import axes_of
from .._case.tensors import with_dtype
from .._judge.asking import on_noise
from .._judge.causes import GEOMETRY
from .._judge.comparison import Comparison
from .._judge.explanation import Fact
from .._judge.findings import Finding
from .._judge.grade import TORCH_CONVENTIONS, Grade
from .._recipes.resampling import Resampling
from .._runners.runner import Runner
from .._workers import schedule
from .comparing import make_judge

_ARGUMENTS = ("mode", "antialias", "align_corners", "recompute_scale_factor")
_OF_INTEGERS = {"clamp", "truncation", "overflow"}  # what a floating-point input does away with


def with_fix(comparison: Comparison, a: str, b: str, of: str) -> Finding:
    finding = comparison.finding(a, b, of)
    if (a, b, of) not in comparison.fix_sought:
        if change := _find(comparison, finding):
            finding = replace(finding, fix=change, explanation=finding.explanation.adding(Fact("Fix", _words(change))))
        comparison.findings[a, b, of] = finding
        comparison.fix_sought.add((a, b, of))
    return finding


def seek_quick_fixes(comparison: Comparison) -> None:
    """Give each explanation against the reference its fix, except where that would take another compile."""
    for name in comparison.graded:
        if not comparison.settings.runners[name].compiler:
            with_fix(comparison, name, "reference", "output")


def _keywords(fix: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fix.items() if name in _ARGUMENTS}


def _words(fix: dict[str, Any]) -> str:
    changes = [keywords_text(_keywords(fix))]
    if "dtype" in fix:
        changes.append(f"the input as {fix['dtype']}")
    return f"With {' and '.join(filter(None, changes))}, the two agree, on this input and on noise."


def _find(comparison: Comparison, finding: Finding) -> dict[str, Any] | None:
    runners = [runner for name, runner in comparison.settings.runners.items() if name in (finding.a, finding.b)]
    if finding.verdict not in ("defect", "convention") or any(runner.refusal for runner in runners):
        return None
    judge = comparison.judge
    if comparison.is_loaded:  # opening a file never starts a compiler, nor judges another machine's runs by this one's
        here = schedule.environment_of(comparison.case, comparison.settings.conditions)
        if any(runner.compiler for runner in runners) or here != comparison.environment:
            return None
        judge = make_judge(comparison.case, comparison.settings, brief=True)
    grades = list(judge.grades(comparison[finding.a], comparison[finding.b], finding.of).values())
    runners.sort(key=lambda runner: runner.worker.compiles)  # the other side may rule a change out sooner
    for change in _changes(comparison.case, grades):
        case = unchecked(comparison.case, **_keywords(change))
        if "dtype" in change:
            case = unchecked(case, input=with_dtype(case.input, torch.float32))
        if all(_agree(comparison, tried, runners, finding.of) for tried in (case, on_noise(case))):
            return change
    return None


def _changes(case: Case, grades: list[Grade]) -> Iterator[dict[str, Any]]:
    """The fewest arguments under which torch's definition is what the sides do already; then those, in float32.

    Any other change could only hide a cause, by steering round it.
    """
    causes = {cause for graded in grades for cause in graded.causes}
    of_integers = set() if case.input.is_floating_point() else causes & _OF_INTEGERS
    is_named = all(graded.fit or graded.kind == "rounding" for graded in grades)
    if not is_named or causes - GEOMETRY - TORCH_CONVENTIONS - of_integers:
        return
    wanted = [_geometry(graded.fit.recipe.axes) for graded in grades if graded.fit and GEOMETRY & set(graded.causes)]
    for change in sorted(_all_changes(case), key=len):
        changed = unchecked(case, **change)
        with contextlib.suppress(ValueError):  # torch's signature forbids it
            check_call(changed)
            if all(geometry == _geometry(tuple(map(Resampling.of, axes_of(changed)))) for geometry in wanted):
                break
    else:
        return
    if change:
        yield change
    if of_integers:
        yield change | {"dtype": "float32"}


def _all_changes(case: Case) -> Iterator[dict[str, Any]]:
    flags = (True, False, None)
    for values in itertools.product(modes_for(case.input.ndim - 2), (True, False), flags, flags):
        yield {name: value for name, value in zip(_ARGUMENTS, values, strict=True) if value != getattr(case, name)}


def _geometry(axes: tuple[Resampling, ...]) -> list[tuple[Any, ...]]:
    return [(axis.filter, axis.grid, axis.width, axis.blurred, axis.shift, axis.stretch) for axis in axes]


def _agree(comparison: Comparison, case: Case, runners: list[Runner], of: str) -> bool:
    """Whether both follow the definition, or both clamp or break ties in the same way."""
    judge, runs = make_judge(case, comparison.settings, brief=True), []
    habits = {""} if len(runners) == 1 else set()  # the reference has none
    for runner in runners:
        runs.append(schedule.run_again(runner, case))
        graded = judge.grade(runs[-1], of)
        if not graded or graded.kind not in ("rounding", "convention") or set(graded.causes) - {"clamp", "tie"}:
            return False
        habits.add(graded.lead)
    if len(habits) > 1:
        return False
    apart = graded and "tie" in graded.causes and judge.gap(runs[0], runs[-1], of)
    return not (apart and apart.unequal)
