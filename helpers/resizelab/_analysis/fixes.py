"""A change of arguments that makes two runners agree. It is offered only after both have been run with it."""

import itertools
import threading
from collections.abc import Iterator
from typing import Any

import torch

from .._case import Case, keywords_text
from .._run import Settings
from .._running.schedule import NEVER, run_all
from .._tensors import with_dtype
from .findings import Finding, Judge
from .grades import Grade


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


def describe(fix: dict[str, Any]) -> str:
    keywords = keywords_text({name: value for name, value in fix.items() if name != "dtype"})
    change = " and ".join(filter(None, [keywords, f"the input as {fix.get('dtype')}" * ("dtype" in fix)]))
    return f"With {change}, the two agree (run to be sure)."


class Fixer:
    """Tries changes on one case, and remembers how each runner fared."""

    def __init__(self, case: Case, settings: Settings) -> None:
        self.case, self.settings = case, settings
        self._grades: dict[tuple[str, str, str], Grade | None] = {}

    def find(self, finding: Finding, cancel: threading.Event = NEVER) -> dict[str, Any] | None:
        if finding.verdict not in ("defect", "convention"):
            return None
        # The compiled side goes last: it is slow, and the other may already rule the change out.
        names = sorted({finding.a, finding.b} - {"reference"}, key=lambda name: name == "compiled")
        if not set(names) <= set(self.settings.names):  # a saved run cannot be run again
            return None
        for change in _changes(self.case, finding.causes):
            habits: set[tuple[str, ...]] = {()} if len(names) == 1 else set()
            for name in names:
                graded = self._grade(change, name, finding.of, cancel)
                if not graded or not (graded.kind == "rounding" or graded.causes == ("clamp",)):
                    break
                habits.add(graded.words)
            else:
                if len(habits) == 1:  # both follow the definition, or both clamp in the same way
                    return change
        return None

    def _grade(self, change: dict[str, Any], name: str, of: str, cancel: threading.Event) -> Grade | None:
        key = (repr(change), name, of)
        if key not in self._grades:
            arguments = dict(change)
            if dtype := arguments.pop("dtype", None):
                arguments["input"] = with_dtype(self.case.input, getattr(torch, dtype))
            try:
                case = self.case.replace(**arguments)
            except ValueError:  # torch's signature forbids it
                return None
            (run,) = run_all(case, [name], self.settings, cancel)
            self._grades[key] = Judge(case).grade(run, of)
        return self._grades[key]
