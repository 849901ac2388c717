"""A change of arguments that makes two runners agree. It is offered only after both have been run with it."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from .._case.case import Case, check_call, keywords_text, modes_for, unchecked
from .._case.definition import axes_of
from .._case.tensors import with_dtype
from .._judge.asking import on_noise
from .._judge.comparison import Comparison
from .._judge.findings import Finding
from .._judge.grades import TORCH_CONVENTIONS, Grade
from .._math.recipe import Axis
from .._runners.runner import Runner
from .._workers import schedule
from .comparing import make_judge

_GEOMETRY = {"scale", "alignment", "antialias", "filter", "border"}  # what the arguments of `interpolate` can change
_OF_INTEGERS = {"clamp", "truncation", "overflow"}  # what a floating-point input does away with


def with_fix(comparison: Comparison, a: str, b: str, of: str) -> Finding:
    finding = comparison.finding(a, b, of)
    if (a, b, of) not in comparison.fix_sought:
        if change := _find(comparison, finding):
            finding = replace(finding, fix=change, explanation=f"{finding.explanation} {_words(change)}")
        comparison.findings[a, b, of] = finding
        comparison.fix_sought.add((a, b, of))
    return finding


def seek_quick_fixes(comparison: Comparison) -> None:
    """Give each explanation against the reference its fix, except where that would take another compile."""
    for name in comparison.graded:
        if not comparison.settings.runners[name].compiler:
            with_fix(comparison, name, "reference", "output")


def _words(fix: dict[str, Any]) -> str:
    keywords = {name: value for name, value in fix.items() if name != "dtype"}
    changes = [keywords_text(keywords)] if keywords else []
    if "dtype" in fix:
        changes.append(f"the input as {fix['dtype']}")
    return f"With {' and '.join(changes)}, the two agree, on this input and on noise."


def _find(comparison: Comparison, finding: Finding) -> dict[str, Any] | None:
    runners = [runner for name, runner in comparison.settings.runners.items() if name in (finding.a, finding.b)]
    if finding.verdict not in ("defect", "convention") or any(runner.refusal for runner in runners):
        return None
    judge = comparison.judge
    if comparison.is_loaded:  # opening a file never starts a compiler, nor judges another machine's runs by this one's
        if any(runner.compiler for runner in runners) or not _is_same_machine(comparison):
            return None
        judge = make_judge(comparison.case, comparison.settings, brief=True)
    grades = [graded for runner in runners if (graded := judge.grade(comparison[runner.name], finding.of))]
    runners.sort(key=lambda runner: runner.worker.compiles)  # the other side may rule a change out sooner
    for change in _changes(comparison.case, grades):
        case = _changed(comparison.case, change)
        if all(_agree(comparison, tried, runners, finding.of) for tried in (case, on_noise(case))):
            return change
    return None


def _is_same_machine(comparison: Comparison) -> bool:
    return comparison.environment == schedule.environment_of(comparison.case, comparison.settings.conditions)


def _changes(case: Case, grades: list[Grade]) -> Iterator[dict[str, Any]]:
    """The arguments under which torch's definition is what the sides do already, fewest first.

    Any other change could only hide a cause, by steering round it.
    """
    causes = {cause for graded in grades for cause in graded.causes}
    mendable = _GEOMETRY | TORCH_CONVENTIONS | (set() if case.input.is_floating_point() else _OF_INTEGERS)
    if not causes <= mendable or any(graded.kind != "rounding" and not graded.fit for graded in grades):
        return
    wanted = [graded.fit.recipe.axes for graded in grades if graded.fit and _GEOMETRY & set(graded.causes)]
    options: dict[str, list[Any]] = {
        "mode": list(modes_for(case.input.ndim - 2)),
        "antialias": [not case.antialias],
        "align_corners": [not case.align_corners, None],
        "recompute_scale_factor": [not case.recompute_scale_factor],
    }
    dtypes: list[dict[str, Any]] = [{}]
    if causes & _OF_INTEGERS and not case.input.is_floating_point():
        dtypes.append({"dtype": "float32"})
    for count in range(len(options) + 1 if wanted else 1):
        for names in itertools.combinations(options, count):
            for values in itertools.product(*map(options.__getitem__, names)):
                change = dict(zip(names, values, strict=True))
                is_change = all(getattr(case, name) != value for name, value in change.items())
                if is_change and _defines(unchecked(case, **change), wanted):
                    yield from (change | dtype for dtype in dtypes if change or dtype)
                    return


def _defines(case: Case, wanted: list[tuple[Axis, ...]]) -> bool:
    try:
        check_call(case)
    except ValueError:  # torch's signature forbids it
        return False

    def geometry(axis: Axis) -> tuple[Any, ...]:
        return axis.filter, axis.grid, axis.width, axis.blurred, axis.shift, axis.stretch

    return all(list(map(geometry, axes)) == list(map(geometry, axes_of(case))) for axes in wanted)


def _changed(case: Case, change: dict[str, Any]) -> Case:
    arguments = dict(change)
    if dtype := arguments.pop("dtype", None):
        arguments["input"] = with_dtype(case.input, getattr(torch, dtype))
    return unchecked(case, **arguments)


def _agree(comparison: Comparison, case: Case, runners: list[Runner], of: str) -> bool:
    """Whether both follow the definition, or both take the same liberty with it."""
    judge, runs = make_judge(case, comparison.settings, brief=True), []
    habits: set[tuple[str, ...]] = {()} if len(runners) == 1 else set()
    for runner in runners:
        runs.append(schedule.run_again(runner, case))
        graded = judge.grade(runs[-1], of)
        if not graded or graded.kind not in ("rounding", "convention") or not set(graded.causes) <= {"clamp", "tie"}:
            return False
        habits.add(graded.words)
        if "tie" in graded.causes and len(runs) == 2 and (apart := judge.gap(runs[0], runs[1], of)) and apart.unequal:
            return False
    return len(habits) == 1
