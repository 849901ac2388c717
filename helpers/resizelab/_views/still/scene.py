"""The view of a result: what each run's panel says."""

import math
from typing import Any

import numpy as np

from ..._case.case import arguments_text, describe_input, sides
from ..._case.tensors import dtype_name, memory_format, shape_text, to_numpy
from ..._judge.comparison import Comparison
from ..._judge.notes import other_form
from ..._judge.wording import duration, number
from ..._referee.problem import Check
from ..._referee.recipe import Axis
from ..._referee.reference import find_taps
from ..._runners.run import Run
from .headline import headline
from .selection import Selection
from .states import tone
from .view import Panel, Scene, View, value_ranges

_RAN = {
    "kernel": "native kernel",
    "generated": "generated code",
    "library": "outside library",
    "custom": "your code",
    "recorded": "recorded output",
    "reference": "float64, exact grid",
}


class ResultView(View):
    subject: Comparison

    def build(self, selection: Selection) -> None:
        result, self.judge = self.subject, self.subject.judge
        self.of = of = selection.of if selection.of in sides(result.case) else "output"
        forward, dtype = self.judge.problem(), dtype_name(result.case.input.dtype)
        self.input, self.shape = forward.data, self.judge.problem(of).expected.shape
        self.ranges = value_ranges(dtype if self.input.ndim > 3 else "", *forward.extremes[:2])
        values = {name: result[name].values(of) for name in result}
        self.arrays = {
            name: to_numpy(x) for name, x in values.items() if x is not None and x.shape == self.shape and x.numel()
        }
        self.base = result[selection.against if selection.against in self.arrays else "reference"]
        self.selection = selection._replace(of=of, against=self.base.name).within(self.shape)

        axes, self.inner, interior = forward.recipe.axes, None, []
        if selection.interior:
            interior = list(map(_interior, axes, self.shape[2:]))
            mask = np.zeros(self.shape[2:], bool)
            mask[tuple(slice(*span) for span in interior)] = True
            self.inner = np.broadcast_to(mask, self.shape)

        names = dict.fromkeys(["reference", *(result.settings.runners if self.pending else ()), *result])
        panels = [self._panel(result[name]) if name in result else self._awaited(name) for name in names]
        words = Scene(
            summary=headline(result, panels, self.selection, self.pending),
            call=_call(result),
            environment=", ".join(f"{key} {value}" for key, value in result.environment.items()),
            sources={name: dict(call=run.call, graphs=run.graph, code=run.code) for name, run in result.runs.items()},
            grid=[list(map(float, axis.grid if of == "output" else (0, 1))) for axis in axes],
            interior=interior,
            has_grad="grad" in sides(result.case),
        )
        self.describe(panels, dtype, words)

    def _is_within_bound(self, run: Run) -> bool:
        return self.judge.is_within_bound(run, self.of) and self.judge.is_within_bound(self.base, self.of)

    def outside(self, name: str, where: Any, sizes: np.ndarray) -> np.ndarray:
        run = self.subject[name]
        if self._is_within_bound(run):
            return np.isnan(sizes)
        return ~(sizes <= self.judge.allowance(run, self.base, self.of, where))

    def _awaited(self, name: str) -> Panel:
        state = "running" if self.pending[name] else "interrupted"
        return Panel(name, state, state, blank=self.pending[name] or "Stopped.")

    def _panel(self, run: Run) -> Panel:
        values, runner = run.values(self.of), self.subject.settings.runners.get(run.name)
        panel = Panel(run.name, ran=_RAN.get(run.ran or "", run.ran or "no result"), printed=run.printed)
        if self.of == "grad" and values is not None and runner and runner.claims_torch:
            panel.ran = "native backward" if run.grad_kernels else "backward of its ops"
        self._add_verdict(panel, run)
        if values is None:
            panel.blank = run.message or "No gradient."
            return panel
        strides = str(values.stride()) if runner else ""
        seconds = "" if run.seconds is None else duration(run.seconds)
        panel.row = dtype_name(values.dtype), shape_text(values.shape), strides, seconds
        if run.name not in self.arrays:
            panel.blank = f"Its shape is {shape_text(values.shape)}." if values.numel() else "It is empty."
            return panel
        panel.ranges = self.ranges
        if run.ran == "recorded" or self.of == "grad":  # all gradients share the reference gradient's range
            panel.ranges = self.ranges_for(self.arrays[run.name if self.of == "output" else "reference"])
        if run is not self.base:
            self._add_errors(panel, run)
        return panel

    def _add_verdict(self, panel: Panel, run: Run) -> None:
        result, base, of = self.subject, self.base, self.of
        if run is base:
            panel.verdict = "the referee" if run.name == "reference" else "the baseline"
            if run.name not in ("reference", *self.pending):
                panel.explanation = result.finding(run.name, "reference", of).explanation
            return
        if run.name in self.pending or base.name in self.pending:
            look = self.judge.first_look(run, of)
            panel.state, panel.verdict = "checking", "checking…"
            if base.name == "reference" and isinstance(look, Check) and look.beyond:
                panel.state, panel.verdict, panel.causes = "differs", "beyond rounding", self.pending[run.name]
            return

        finding = result.finding(run.name, base.name, of)
        state, causes = finding.verdict, ", ".join(finding.causes)
        panel.explanation = finding.explanation
        if state == "not-compared":
            state = state if run.status == "ok" else run.status
        else:
            panel.explanation += f" {run.message}".rstrip()
            if finding.blamed and base.name != "reference":
                blame = "both wrong" if len(finding.blamed) == 2 else f"{finding.blamed[0]} is wrong"
                causes = f"{blame}: {causes}" if causes else blame
        if of == "output" and "reference" not in (run.name, base.name) and (form := other_form(run, base)):
            causes = ", ".join(filter(None, [causes, f"another {' and '.join(form)}"]))
            state = "other form" if tone(state) in ("good", "neutral") else state
        panel.state = panel.verdict = state
        panel.causes, panel.tone = causes, tone(state, causes)
        # Two runs that agree can still both be wrong.
        grades = [self.judge.grade(side, of) for side in (run, base)]
        if (finding.blamed and finding.worst) or run.status == "error":
            panel.tone = "bad"
        elif panel.tone == "good" and any(grade and grade.kind == "unexplained" for grade in grades):
            panel.tone = "unknown"

    def _add_errors(self, panel: Panel, run: Run) -> None:
        apart = self.judge.gap(run, self.base, self.of)
        if apart and math.isfinite(apart.max_abs) and self.inner is None and self._is_within_bound(run):
            panel.within, peak, unequal = apart  # the judge has been over the arrays already
            panel.max = number(panel.within)
            panel.worst = peak if unequal else None
        else:
            peak = self.measure(panel)
        if panel.worst and self.judge.saturation(run, self.base, self.of, peak) > max(panel.within, panel.beyond) / 2:
            panel.max += " (saturation)"


def _interior(axis: Axis, n: int) -> tuple[int, int]:
    """Of n pixels, those whose filter stays inside the image: at least one in from each edge, if there is room."""
    inside = np.flatnonzero(find_taps(axis).inside)
    outputs = max(1, inside[0], axis.n_out - 1 - inside[-1]) if inside.size else 1
    margin = math.ceil(outputs * n / axis.n_out)
    return (margin, n - margin) if n > 2 * margin else (0, n)


def _call(result: Comparison) -> str:
    case, compiler = result.case, result.settings.compiler
    layout = memory_format(case.input).replace("both", "contiguous")
    words = f"{describe_input(case)}, {layout}: {arguments_text(case)}"
    if any(runner.compiler for runner in result.settings.runners.values()):
        words += f"; backend={compiler.backend!r}{', dynamic=True' if compiler.dynamic else ''}"
    return words
