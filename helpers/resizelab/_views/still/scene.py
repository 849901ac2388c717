"""The view of a result: what each run's panel says."""

import math
from typing import Any

import numpy as np

from ..._case.case import arguments_text, describe_input, sides
from ..._case.tensors import dtype_name, memory_format, shape_text, to_numpy
from ..._judge.comparison import Comparison
from ..._judge.explanation import Explanation, Fact
from ..._judge.outcome import AGREEMENTS, DIFFERENCES, Outcome
from ..._judge.wording import number
from ..._referee.definition import Axis
from ..._referee.problem import Check
from ..._referee.reference import find_taps
from ..._runners.run import Run
from ..._runners.runner import Runner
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
    "reference": "exact, float64",
}


class ResultView(View):
    subject: Comparison

    def build(self, selection: Selection) -> None:
        result = self.subject
        self.judge = result.judge
        of = self.of = selection.of if selection.of in sides(result.case) else "output"
        forward = self.judge.problem()
        dtype = dtype_name(result.case.input.dtype)
        self.input = forward.data
        self.shape = self.judge.problem(of).expected.shape
        self.ranges = value_ranges(dtype if self.input.ndim > 3 else "", *forward.extremes[:2])
        values = {name: result[name].values(of) for name in result}
        self.arrays = {
            name: to_numpy(x) for name, x in values.items() if x is not None and x.shape == self.shape and x.numel()
        }
        self.base = result[selection.against if selection.against in self.arrays else "reference"]
        self.selection = selection._replace(of=of, against=self.base.name).within(self.shape)

        axes = forward.axes
        self.inner = None
        interior = []
        if selection.interior:
            interior = list(map(_interior, axes, self.shape[2:]))
            mask = np.zeros(self.shape[2:], bool)
            mask[tuple(slice(*span) for span in interior)] = True
            self.inner = np.broadcast_to(mask, self.shape)

        runners = [runner for name, runner in result.settings.runners.items() if self.pending or name in result]
        if not any(runner.is_earlier for runner in runners):  # each of those stays beside its new run
            runners.sort(key=lambda runner: not (runner.function or runner.recorded))  # the user's come first
        panels = [self._panel(result["reference"])]
        panels[0].about = "The definition, worked out in float64 with no torch. Every run is graded against it."
        for runner in runners:
            panels.append(self._panel(result[runner.name]) if runner.name in result else self._awaited(runner.name))
            panels[-1].about = _about(runner)
        words = Scene(
            summary=headline(result, panels, self.selection),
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
        values = run.values(self.of)
        runner = self.subject.settings.runners.get(run.name)
        panel = Panel(run.name, ran=_RAN.get(run.ran or "", run.ran or "no result"), printed=run.printed)
        if self.of == "grad" and values is not None and runner and runner.claims_torch:
            panel.ran = "native backward" if run.grad_kernels else "backward of its ops"
        self._add_verdict(panel, run)
        if values is None:
            panel.blank = run.message or "No gradient."
            return panel
        strides = str(values.stride()) if runner else ""
        panel.row = dtype_name(values.dtype), shape_text(values.shape), strides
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
        result = self.subject
        base = self.base
        of = self.of
        if run is base:
            panel.verdict = "baseline"
            if run.name not in ("reference", *self.pending):
                _explain(panel, result.finding(run.name, "reference", of).explanation)
            return
        if run.name in self.pending or base.name in self.pending:
            look = self.judge.first_look(run, of)
            panel.state, panel.verdict = "checking", "checking…"
            if base.name == "reference" and isinstance(look, Check) and look.beyond:
                panel.state, panel.verdict = "differs", "beyond rounding"
                panel.causes = self.pending[run.name]
            return

        outcome = self._outcome(run)
        finding = result.finding(run.name, base.name, outcome.of)
        causes = ", ".join(outcome.causes)
        message = "" if finding.verdict == "not-compared" else run.message  # which is its explanation already
        _explain(panel, finding.explanation.adding(Fact("Message", message)))
        if finding.blamed and outcome.state == finding.verdict != "not-compared" and base.name != "reference":
            blame = "both wrong" if len(finding.blamed) == 2 else f"{finding.blamed[0]} is wrong"
            causes = f"{blame}: {causes}".removesuffix(": ")
        if outcome.of != of and outcome.state != "no gradient" and run.output is not None:
            causes = f"in the {'gradient' if outcome.of == 'grad' else 'output'}: {causes}".removesuffix(": ")
        panel.state = panel.verdict = outcome.state
        panel.causes = causes
        panel.tone = tone(outcome.state, causes)
        # Two runs that agree can still both be wrong.
        grades = [self.judge.grade(side, of) for side in (run, base)]
        if finding.blamed and finding.worst:
            panel.tone = "bad"
        elif panel.tone == "good" and any(grade and grade.kind == "unexplained" for grade in grades):
            panel.tone = "unknown"

    def _outcome(self, run: Run) -> Outcome:
        """The verdict on the side that is on show, unless something graver is wrong with the run."""
        finding = self.subject.finding(run.name, self.base.name, self.of)
        shown = Outcome(finding.verdict, finding.causes, self.of)
        if run.ran == "reference":
            return shown
        whole = self.subject.outcome(run.name, self.base.name)
        is_hidden = whole.state in DIFFERENCES and shown.state in AGREEMENTS
        must_be_said = whole.failed or is_hidden or whole.state == run.status
        return whole if must_be_said and whole.rank < shown.rank else shown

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


def _explain(panel: Panel, explanation: Explanation) -> None:
    panel.explanation, panel.explanation_html = explanation, explanation.html()


def _about(runner: Runner) -> str:
    """What a runner is, in a line."""
    decomposition = "your decomposition" if runner.function else "torch's decomposition"
    if runner.recorded or runner.is_earlier:
        return "An output that was made elsewhere, or earlier."
    if runner.compiler:
        return f"The call under torch.compile, which starts from {decomposition}."
    if runner.decomposes:
        return f"The resize written in simpler ops ({decomposition}), run without the compiler."
    if runner.function:
        return "Your function."
    if runner.claims_torch:
        return "F.interpolate, called as usual: torch's native kernel. It is graded like the rest."
    return "The nearest call in another library, which may follow other conventions."


def _interior(axis: Axis, n: int) -> tuple[int, int]:
    """Of n pixels, those whose filter stays inside the image: at least one in from each edge, if there is room."""
    inside = np.flatnonzero(find_taps(axis).inside)
    outputs = max(1, inside[0], axis.n_out - 1 - inside[-1]) if inside.size else 1
    margin = math.ceil(outputs * n / axis.n_out)
    return (margin, n - margin) if n > 2 * margin else (0, n)


def _call(result: Comparison) -> str:
    case = result.case
    compiler = result.settings.compiler
    layout = memory_format(case.input).replace("both", "contiguous")
    words = f"{describe_input(case)}, {layout}: {arguments_text(case)}"
    if any(runner.compiler for runner in result.settings.runners.values()):
        words += f"; backend={compiler.backend!r}{', dynamic=True' if compiler.dynamic else ''}"
    return words
