"""A change of arguments that makes two runners agree. It is offered only after both have been run with it."""

import itertools
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from .._case.case import Case, keywords_text
from .._case.tensors import with_dtype
from .._judge.comparison import Comparison
from .._judge.findings import Finding
from .._runners.runner import Runner
from .._workers import schedule
from .comparing import make_judge


def with_fix(comparison: Comparison, a: str, b: str, of: str, cancel: threading.Event = schedule.NEVER) -> Finding:
    finding = comparison.finding(a, b, of)
    if (a, b, of) not in comparison.fix_sought:
        if change := _find(comparison, finding, cancel):
            finding = replace(finding, fix=change, explanation=f"{finding.explanation} {_words(change)}")
        comparison.findings[a, b, of] = finding
        comparison.fix_sought.add((a, b, of))
    return finding


def seek_quick_fixes(comparison: Comparison, cancel: threading.Event = schedule.NEVER) -> None:
    """Give each explanation against the reference its fix, except where that would take another compile."""
    for name in comparison.graded:
        if not comparison.settings.runners[name].compiler:
            with_fix(comparison, name, "reference", "output", cancel)


def _words(fix: dict[str, Any]) -> str:
    keywords = {name: value for name, value in fix.items() if name != "dtype"}
    changes = [keywords_text(keywords)] if keywords else []
    if "dtype" in fix:
        changes.append(f"the input as {fix['dtype']}")
    return f"With {' and '.join(changes)}, the two agree (run to be sure)."


def _changes(case: Case, causes: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """The arguments that bear on these causes, fewest first."""
    options: dict[str, Any] = {}
    if "scale" in causes:
        options["recompute_scale_factor"] = not case.recompute_scale_factor
    if "antialias" in causes or case.mode == "bicubic" and {"filter", "border"} & set(causes):
        options["antialias"] = not case.antialias
    if "alignment" in causes and case.mode.startswith("nearest"):
        options["mode"] = "nearest" if case.mode == "nearest-exact" else "nearest-exact"
    elif "alignment" in causes:
        options["align_corners"] = not case.align_corners
    if {"clamp", "truncation"} & set(causes) and not case.input.is_floating_point():
        options["dtype"] = "float32"
    for count in range(1, len(options) + 1):
        yield from map(dict, itertools.combinations(options.items(), count))


def _changed(case: Case, change: dict[str, Any]) -> Case | None:
    arguments = dict(change)
    if dtype := arguments.pop("dtype", None):
        arguments["input"] = with_dtype(case.input, getattr(torch, dtype))
    try:
        return case.replace(**arguments)
    except ValueError:  # torch's signature forbids it
        return None


def _find(comparison: Comparison, finding: Finding, cancel: threading.Event) -> dict[str, Any] | None:
    runners = [runner for name, runner in comparison.settings.runners.items() if name in (finding.a, finding.b)]
    if finding.verdict not in ("defect", "convention") or any(runner.refusal for runner in runners):
        return None
    runners.sort(key=lambda runner: runner.worker.compiles)  # the other side may rule a change out sooner
    for change in _changes(comparison.case, finding.causes):
        case = _changed(comparison.case, change)
        if case and _agree(comparison, case, runners, finding.of, cancel):
            return change
    return None


def _agree(comparison: Comparison, case: Case, runners: list[Runner], of: str, cancel: threading.Event) -> bool:
    """Whether both follow the definition, or both clamp in the same way."""
    judge = make_judge(case, comparison.settings, cancel)
    habits: set[tuple[str, ...]] = {()} if len(runners) == 1 else set()
    for runner in runners:
        (run,) = judge.run_again(runner, [case])
        graded = judge.grade(run, of)
        if not graded or not (graded.kind == "rounding" or graded.causes == ("clamp",)):
            return False
        habits.add(graded.words)
    return len(habits) == 1
