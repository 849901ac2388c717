"""What a view of a result says: its panels, table and colour scale, as plain data. Widget, page and figure share it."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..._case.case import arguments_text, describe_input, wants_grad
from ..._case.tensors import dtype_name, memory_format, to_numpy
from ..._judge.comparison import Comparison
from ..._judge.findings import Finding
from ..._judge.judge import shared_kernels
from ..._judge.wording import joined, number
from ..._math.arrays import gap
from ..._math.reference import find_taps
from ..._runners.run import Run

NAN_COLOUR = (255, 212, 0)
FAINTEST = 0.12  # where on the colour map the least error starts, so that it never looks like zero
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
    "reference": "float64, exact grid",
}
_PHRASES = {  # for one runner, and for several
    "defect": ("shows a defect", "show a defect"),
    "error": ("raised an error", "raised errors"),
    "crashed": ("crashed", "crashed"),
    "timeout": ("timed out", "timed out"),
    "identical": ("is identical to it", "are identical to it"),
    "rounding": ("differs only by rounding", "differ only by rounding"),
    "same-kernel": ("ran the same kernel, which proves nothing", "ran the same kernel, which proves nothing"),
    "inconclusive": ("is inconclusive in this dtype", "are inconclusive in this dtype"),
    "convention": ("differs by convention", "differ by convention"),
    "unexplained": ("differs for no reason found", "differ for no reason found"),
    "unsupported": ("cannot run this case", "cannot run this case"),
    "not-compared": ("has nothing to compare", "have nothing to compare"),
    "interrupted": ("was interrupted", "were interrupted"),
    "running": ("is still running", "are still running"),
}


class Selection(NamedTuple):
    """What the viewer is looking at."""

    against: str = "reference"
    of: str = "output"
    batch: int = 0
    channel: int = -1  # -1: the colour image, and the worst channel's error
    depth: int = 0
    interior: bool = False  # the border is left out
    linear: bool = False
    box: tuple[int, int, int, int] | None = None  # top, bottom, left, right; None: everything

    def fitted(self, result: Comparison) -> "Selection":
        """The nearest selection that this result has."""
        of = self.of if wants_grad(result.case) else "output"
        shape = shape_of(result, of)
        usable = self.against in result and arrays(result, of).get(self.against) is not None
        colour = shape[1] in (3, 4) and len(shape) > 3
        return self._replace(
            against=self.against if usable else "reference",
            of=of,
            batch=max(0, min(self.batch, shape[0] - 1)),
            channel=max(-1 if colour else 0, min(self.channel, shape[1] - 1)),
            depth=max(0, min(self.depth, shape[2] - 1)) if len(shape) == 5 else 0,
        )


def shape_of(result: Comparison, of: str) -> tuple[int, ...]:
    return result.judge.problem(of).expected.shape


def arrays(result: Comparison, of: str) -> dict[str, np.ndarray]:
    """The values that can be drawn: those of the right shape."""
    shape, found = shape_of(result, of), ((name, result[name].values(of)) for name in result)
    return {name: to_numpy(x) for name, x in found if x is not None and x.shape == shape and x.numel()}


@cache
def palette() -> list[list[int]]:
    """Blue for below and red for above, which stay apart under every common colour blindness."""
    from matplotlib import colormaps

    return colormaps["RdBu_r"](np.linspace(0, 1, 257), bytes=True)[:, :3].tolist()


def interior(result: Comparison, of: str) -> tuple[slice, ...]:
    """On each axis, the pixels whose filter stays inside the image: at least one in from the edge, if there is room."""
    parts = []
    for axis, n in zip(result.judge.problem(of).recipe.axes, shape_of(result, of)[2:], strict=True):
        inside = np.flatnonzero(find_taps(axis).inside)
        margin = max(1, inside[0], axis.n_out - 1 - inside[-1]) if inside.size else 1
        margin = math.ceil(margin * n / axis.n_out)
        parts.append(slice(margin, n - margin) if n > 2 * margin else slice(0, n))
    return (slice(0, None), slice(0, None), *parts)


def tone(verdict: str, causes: Any = (), faulty: bool = False) -> str:
    """Green is for agreement that proves something."""
    if faulty or verdict in ("defect", "error", "crashed", "timeout"):
        return "bad"
    if verdict in ("identical", "rounding"):
        return "differs" if causes else "good"
    return {"convention": "differs", "unexplained": "unknown"}.get(verdict, "neutral")


def describe(result: Comparison, selection: Selection, pending: Mapping[str, str] | None = None) -> dict[str, Any]:
    """`pending` names the runs to come, with what to say meanwhile: nothing, if they were stopped."""
    pending, case, settings = pending or {}, result.case, result.settings
    order = list(dict.fromkeys(["reference", *(name for name in settings.runners if pending), *result]))
    region = interior(result, selection.of) if selection.interior else None
    panels = [
        _panel(result, result[name], selection, region) if name in result else _waiting(name, pending[name])
        for name in order
    ]
    sizes = [panel["finite_max"] for panel in panels if panel["finite_max"]]
    top = min(308, math.ceil(math.log10(max(sizes, default=1))))
    bottom = max(-307, top - 30, min(top - 4, math.floor(math.log10(min(sizes, default=1))) - 2))
    compiled = ""
    if any(runner.compiler for runner in settings.runners.values()):
        compiled = f"; backend={settings.compiler.backend!r}{', dynamic=True' if settings.compiler.dynamic else ''}"
    return {
        "call": f"{describe_input(case)}, {memory_format(case.input)}: {arguments_text(case)}{compiled}",
        "summary": _summary(result, panels, selection),
        "panels": panels,
        "shape": shape_of(result, selection.of),
        "has_grad": wants_grad(case),
        "interior": region and [[part.start, part.stop] for part in region[2:]],
        "scale": {"top": top, "bottom": bottom, "max": max(sizes, default=1.0), "faintest": FAINTEST},
        "range": _range(result, selection.of),
        "palette": palette(),
        "nan_colour": NAN_COLOUR,
        "tones": TONES,
        "environment": ", ".join(f"{key} {value}" for key, value in result.environment.items()),
    }


def _range(result: Comparison, of: str) -> tuple[float, float]:
    """The values shown as black and as white."""
    problem = result.judge.problem(of)
    low, high, _ = problem.extremes
    if of == "grad" and problem.data.size:
        low, high = float(problem.expected.min()), float(problem.expected.max())
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0) if low else 1.0)


def _waiting(name: str, words: str) -> dict[str, Any]:
    blank = dict[str, Any](ran="", tone="neutral", max="", worst=None, finite_max=0, zero=False, row=None, sources={})
    state = "running" if words else "interrupted"
    return blank | dict(name=name, state=state, verdict=state, causes="", blank=words or "Stopped.", explanation=words)


def _panel(result: Comparison, run: Run, selection: Selection, region: tuple[slice, ...] | None) -> dict[str, Any]:
    values, of = run.values(selection.of), selection.of
    ran = _RAN.get(run.ran or "", "no result")
    if of == "grad" and run.grad is not None and run.ran in ("kernel", "generated", "decomposition", "custom"):
        ran = "native backward" if run.grad_kernels else "backward of its ops"
    sources = {"call": run.call, "graphs": run.graph, "code": run.code}
    panel = _waiting(run.name, "") | {"ran": ran, "blank": "", "sources": sources}
    finding = None if run.name == selection.against else result.finding(run.name, selection.against, of)
    if finding is None:
        verdict = "the referee" if run.ran == "reference" else "the baseline"
        own = None if run.ran == "reference" else result.finding(run.name, "reference", of)
        panel |= {"state": "base", "verdict": verdict, "explanation": own.explanation if own else ""}
    else:
        panel |= _verdict(result, run, finding) | _largest(result, run, selection, region)
    if values is None or values.shape != shape_of(result, of) or not values.numel():
        wrong = values is not None and values.numel() and f"Its shape is {'×'.join(map(str, values.shape))}."
        panel["blank"] = wrong or run.message or ("The batch is empty." if values is not None else "No gradient.")
    if values is not None:
        panel["row"] = [
            f"{finding.unequal:,} of {values.numel():,}" if finding and finding.worst else "",
            dtype_name(values.dtype),
            "×".join(map(str, values.shape)),
            "" if run.ran == "reference" else str(values.stride()),
            "" if run.seconds is None else f"{number(run.seconds * 1000)} ms",
        ]
    return panel


def _verdict(result: Comparison, run: Run, finding: Finding) -> dict[str, Any]:
    state = finding.verdict if run.status == "ok" or finding.verdict != "not-compared" else run.status
    grades = [result.judge.grade(result[name], finding.of) for name in (finding.a, finding.b)]
    colour = tone(state, finding.causes, bool(finding.blamed) and finding.worst is not None or run.status == "error")
    if colour == "good" and any(grade and grade.kind == "unexplained" for grade in grades):
        colour = "unknown"
    causes = ", ".join(finding.causes)
    if finding.blamed and finding.b != "reference" and finding.verdict != "not-compared":
        blame = "both wrong" if len(finding.blamed) == 2 else f"{finding.blamed[0]} is wrong"
        causes = f"{blame}: {causes}" if causes else blame
    note = f" {run.message}" if run.message and finding.verdict != "not-compared" else ""
    return {
        "state": state,
        "verdict": state,
        "tone": colour,
        "causes": causes,
        "explanation": finding.explanation + note,
    }


def _largest(result: Comparison, run: Run, selection: Selection, region: tuple[slice, ...] | None) -> dict[str, Any]:
    apart = result.judge.gap(run, result[selection.against], selection.of)
    if apart is None:
        return {}
    finite = apart.max_abs
    if region or math.isinf(finite):
        drawn = arrays(result, selection.of)
        a, b = (drawn[name][region or ...] for name in (run.name, selection.against))
        apart = gap(a, b)
        if region:
            apart = apart._replace(worst=tuple(i + part.start for i, part in zip(apart.worst, region, strict=True)))
        finite = gap(a, b, finite=True).max_abs if math.isinf(apart.max_abs) else apart.max_abs
    text = number(apart.max_abs) if math.isfinite(apart.max_abs) else "NaN/inf"
    return {
        "max": text,
        "worst": apart.worst if apart.unequal else None,
        "finite_max": finite,
        "zero": not apart.unequal,
    }


def _summary(result: Comparison, panels: list[dict[str, Any]], selection: Selection) -> str:
    groups: dict[tuple[str, str], list[str]] = {}
    for state in _PHRASES:
        for panel in panels:
            if panel["state"] == state:
                groups.setdefault((state, panel["causes"]), []).append(panel["name"])
    clauses = [
        f"{joined(names)} {_PHRASES[state][len(names) > 1]}" + f" ({causes})" * bool(causes)
        for (state, causes), names in groups.items()
    ]
    if selection.against == "reference" and "eager" in result and selection.of == "output":
        others = [result[name] for name in result.settings.runners if name in result and name != "eager"]
        twins = [run.name for run in others if run.ran == "kernel" and shared_kernels(run, result["eager"], "output")]
        clauses += [f"{joined(twins)} only called eager's kernel"] if twins else []
    base = "the float64 reference" if selection.against == "reference" else selection.against
    lead = "Gradients against" if selection.of == "grad" else "Against"
    return f"{lead} {base}: {'; '.join(clauses) or 'there is no other run'}."
