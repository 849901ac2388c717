"""What a view of a result says: its panels, table and colour scale, as plain data. Widget, page and figure share it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._case.case import arguments_text, describe_input, wants_grad
from ..._case.tensors import dtype_name, memory_format, shape_text
from ..._judge.comparison import Comparison
from ..._judge.findings import Finding
from ..._judge.wording import duration, number
from ..._math.arrays import chunks, difference, gap, largest_in
from ..._math.problem import Check, Problem
from ..._runners.run import Run
from . import heat
from .headline import headline
from .selection import Selection, arrays, interior, shape_of

TONES = {  # background and text
    "good": ("#d3f0dc", "#0b5227"),
    "neutral": ("#e4e4e4", "#333333"),
    "differs": ("#fbdc9b", "#533500"),
    "unknown": ("#e3d5f7", "#41207a"),
    "bad": ("#b3202c", "#ffffff"),
}
_RAN = {
    "kernel": "native kernel",
    "decomposition": "decomposition",
    "generated": "generated code",
    "library": "outside library",
    "custom": "your code",
    "recorded": "recorded output",
    "reference": "float64, exact grid",
}
_BLANK_PANEL: dict[str, Any] = {
    "ran": "",
    "tone": "neutral",
    "causes": "",
    "explanation": "",
    "blank": "",  # why there is no picture
    "printed": "",
    "sources": {},
    "steps": False,  # whether the workbench can open it
    "row": None,  # of the table
    "max": "",  # the largest error, in words
    "finite_max": 0,
    "worst": None,  # the index of the largest error beyond rounding, or failing that of any
    "zero": False,
    "within": 0,  # the largest error that rounding allows,
    "beyond": 0,  # and the largest that it does not
    "is_beyond": False,
}


def tone(verdict: str, causes: Any = (), faulty: bool = False) -> str:
    """Green is for agreement that proves something."""
    if faulty or verdict in ("defect", "error", "crashed", "timeout"):
        return "bad"
    if verdict in ("identical", "rounding"):
        return "differs" if causes else "good"
    return {"convention": "differs", "unexplained": "unknown"}.get(verdict, "neutral")


def describe(result: Comparison, selection: Selection, pending: Mapping[str, str] | None = None) -> dict[str, Any]:
    """`pending` names the runs whose output or cause is to come, with what to say meanwhile: nothing, if stopped."""
    pending, case, problem = pending or {}, result.case, result.judge.problem()
    region = interior(result, selection.of) if selection.interior else None
    panels = []
    for name in dict.fromkeys(["reference", *(result.settings.runners if pending else ()), *result]):
        if name in result:
            panels.append(_BLANK_PANEL | _panel(result, result[name], selection, region, pending))
        else:
            state = "running" if pending[name] else "interrupted"
            panels.append(_BLANK_PANEL | dict(name=name, state=state, verdict=state, blank=pending[name] or "Stopped."))
    shape, ranges = shape_of(result, selection.of), value_ranges(problem)
    grid = [[float(part) for part in axis.grid] for axis in problem.recipe.axes]
    if selection.of == "grad":
        gradient = result.judge.problem("grad").expected
        ranges, grid = (
            [_apart(float(gradient.min(initial=0)), float(gradient.max(initial=0)))] * 2,
            [[0, 1]] * len(grid),
        )
    return {
        "call": _call(result),
        "summary": headline(result, panels, selection),
        "panels": panels,
        "shape": shape,
        "input": {"shape": tuple(case.input.shape), "dtype": dtype_name(case.input.dtype), "grid": grid},
        "has_grad": wants_grad(case),
        "interior": region and [[part.start, part.stop] for part in region[2:]],
        "scale": heat.shared_scale([panel["finite_max"] for panel in panels if panel["finite_max"]]),
        "scales": heat.SCALES,
        "ranges": ranges,
        "palette": heat.PALETTE.tobytes().hex(),
        "tones": TONES,
        "environment": ", ".join(f"{key} {value}" for key, value in result.environment.items()),
    }


def _call(result: Comparison) -> str:
    case, compiler = result.case, result.settings.compiler
    layout = memory_format(case.input).replace("both", "contiguous")
    words = f"{describe_input(case)}, {layout}: {arguments_text(case)}"
    if any(runner.compiler for runner in result.settings.runners.values()):
        words += f"; backend={compiler.backend!r}{', dynamic=True' if compiler.dynamic else ''}"
    return words


def value_ranges(problem: Problem) -> list[tuple[float, float]]:
    """The values shown as black and as white: the type's natural range if the input fits it, and the input's own."""
    (low, high, _), dtype = problem.extremes, problem.data.dtype
    whites = {"uint8": [255], "uint16": [65535]}.get(dtype.name, [1, 255] if dtype.kind == "f" else [])
    if problem.arithmetic.name == "bool":
        whites = [1]
    fitting = [(0.0, float(white)) for white in whites if low >= 0 and high <= white and problem.data.ndim > 3]
    return [next(iter(fitting), _apart(low, high)), _apart(low, high)]


def _apart(low: float, high: float) -> tuple[float, float]:
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0) if low else 1.0)


def _panel(
    result: Comparison, run: Run, selection: Selection, region: tuple[slice, ...] | None, pending: Mapping[str, str]
) -> dict[str, Any]:
    values, of, runner = run.values(selection.of), selection.of, result.settings.runners.get(run.name)
    panel: dict[str, Any] = {"name": run.name, "ran": _RAN.get(run.ran or "", "no result"), "printed": run.printed}
    panel["sources"] = {"call": run.call, "graphs": run.graph, "code": run.code}
    panel["steps"] = bool(runner and runner.decomposes and run.ran and not runner.refusal)
    if of == "grad" and run.grad is not None and run.ran in ("kernel", "generated", "decomposition", "custom"):
        panel["ran"] = "native backward" if run.grad_kernels else "backward of its ops"
    if run.name == selection.against:
        panel |= {"state": "base", "verdict": "the baseline" if runner else "the referee"}
        if runner and run.name not in pending:
            panel["explanation"] = result.finding(run.name, "reference", of).explanation
    elif run.name in pending or selection.against in pending:
        panel |= _pending(result, run, selection, pending.get(run.name, "")) | _errors(result, run, selection, region)
    else:
        panel |= _verdict(result, run, result.finding(run.name, selection.against, of))
        panel |= _errors(result, run, selection, region)
    if values is None:
        return panel | {"blank": run.message or "No gradient."}
    if not values.numel():
        panel["blank"] = "It is empty."
    elif values.shape != shape_of(result, of):
        panel["blank"] = f"Its shape is {shape_text(values.shape)}."
    beyond = panel.pop("count", None)
    panel["row"] = [
        "" if beyond is None else f"{beyond:,} of {values.numel():,}",
        dtype_name(values.dtype),
        shape_text(values.shape),
        str(values.stride()) if runner else "",
        "" if run.seconds is None else duration(run.seconds),
    ]
    return panel


def _pending(result: Comparison, run: Run, selection: Selection, words: str) -> dict[str, Any]:
    look = result.judge.first_look(run, selection.of)
    if selection.against == "reference" and isinstance(look, Check) and look.beyond:
        return {"state": "differs", "verdict": "beyond rounding", "causes": words}
    return {"state": "checking", "verdict": "checking…"}


def _verdict(result: Comparison, run: Run, finding: Finding) -> dict[str, Any]:
    is_compared = finding.verdict != "not-compared"
    state = finding.verdict if run.status == "ok" or is_compared else run.status
    grades = [result.judge.grade(result[name], finding.of) for name in (finding.a, finding.b)]
    colour = tone(state, finding.causes, bool(finding.blamed) and finding.worst is not None or run.status == "error")
    if colour == "good" and any(grade and grade.kind == "unexplained" for grade in grades):
        colour = "unknown"
    causes = ", ".join(finding.causes)
    if finding.blamed and finding.b != "reference" and is_compared:
        blame = "both wrong" if len(finding.blamed) == 2 else f"{finding.blamed[0]} is wrong"
        causes = f"{blame}: {causes}" if causes else blame
    explanation = f"{finding.explanation} {run.message}".strip() if is_compared else finding.explanation
    return {"state": state, "verdict": state, "tone": colour, "causes": causes, "explanation": explanation}


def _errors(result: Comparison, run: Run, selection: Selection, region: tuple[slice, ...] | None) -> dict[str, Any]:
    """The largest errors, of the interior alone if there is a region."""
    judge, base, of, drawn = result.judge, result[selection.against], selection.of, arrays(result, selection.of)
    apart = judge.gap(run, base, of)
    if apart is None or run.name not in drawn:
        return {}
    a, b = (drawn[name][region or ...] for name in (run.name, base.name))

    def placed(index: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(i + part.start for i, part in zip(index, region, strict=True)) if region else index

    if region:
        apart = gap(a, b)
        apart = apart._replace(worst=placed(apart.worst))
    finite = gap(a, b, finite=True).max_abs if math.isinf(apart.max_abs) else apart.max_abs
    words = number(apart.max_abs) if math.isfinite(apart.max_abs) else "NaN/inf"
    if judge.saturation(run, base, of, apart.worst) > 0.5 * apart.max_abs:
        words += " (saturation)"
    found: dict[str, Any] = {
        "max": words,
        "finite_max": finite,
        "zero": not apart.unequal,
        "within": finite,
        "count": 0,
    }
    found["worst"] = apart.worst if apart.unequal else None
    if not apart.unequal or all(judge.is_within_bound(side, of) for side in (run, base)):
        return found
    within, beyond, breaches = 0.0, 0.0, []
    for where in chunks(a.shape):
        size = np.abs(difference(a[where], b[where]))
        outside = ~(size <= judge.allowance(run, base, of, _within(region, where, a.shape)))
        within = max(within, float(size.max(initial=0, where=~outside)))
        beyond = max(beyond, float(np.fmax.reduce(size, None, initial=0, where=outside)))
        found["count"] += int(np.count_nonzero(outside))
        breaches.append(largest_in(size * outside, where))
    if found["count"]:
        found["worst"] = placed(max(breaches, key=lambda breach: breach[0])[1])
    return found | {"within": within, "beyond": beyond, "is_beyond": bool(found["count"])}


def _within(region: tuple[slice, ...] | None, where: tuple[slice, ...], shape: tuple[int, ...]) -> tuple[slice, ...]:
    """A chunk of the region, as an index of the whole."""
    if not region:
        return where
    parts = [range(part.start, part.start + n) for part, n in zip(region, shape, strict=True)]
    parts[: len(where)] = [part[chunk] for part, chunk in zip(parts, where, strict=False)]
    return tuple(slice(part.start, part.stop) for part in parts)
