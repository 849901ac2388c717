"""`compare`, and the Result that it returns."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ._analysis import fixes
from ._analysis.explain import explain
from ._analysis.findings import Finding, Judge, values_of
from ._case import Case, sides
from ._environment import environment
from ._limits import check_axes
from ._run import DEFAULT_TIMEOUT, Run, Settings
from ._running import schedule
from ._tensors import dtype_name, memory_format
from ._torch.ops import times_written

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    from ._probes.stages import Ladder


SAVED = " (saved)"


def compare(
    case: Case,
    *,
    runners: Iterable[str] | None = None,
    backend: str | Callable[..., Any] = "inductor",
    dynamic: bool = False,
    custom: Mapping[str, Callable[..., Any]] | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    options: Mapping[str, Any] | None = None,
    decomposition: Callable[..., Any] | None = None,
) -> "Result":
    """Run a case through each runner, in worker processes, and wait for all of them.

    `runners` picks from eager, compiled, decomposed, opencv and pillow; the reference always runs. The functions in
    `custom` are called as `F.interpolate` is. So is `decomposition`, which takes the place of torch's own in the
    decomposed and compiled runs. `options` go to Inductor. `timeout` is in seconds for each runner.
    """
    check_case(case)
    settings = schedule.make_settings(runners, backend, dynamic, custom, timeout, options, decomposition)
    return Result(case, settings, timed_runs(case, settings))


def check_case(case: Any) -> None:
    if not isinstance(case, Case):
        raise ValueError(f"Expected a Case, not {type(case).__name__}. Try Case(x, mode=..., size=...).")
    check_axes((*case.input.shape[2:], *case.output_size))


def timed_runs(case: Case, settings: Settings) -> dict[str, Run]:
    runs = {run.name: run for run in schedule.run_all(case, settings.names, settings)}
    return runs | {run.name: run for run in schedule.time_all(case, runs.values(), settings)}


class Result:
    """The runs of one case. `result[name]` is a Run, and `finding` judges two of them.

    Results come from `compare`, `explore(...).wait()` and `load`; the constructor is private.
    """

    def __init__(
        self,
        case: Case,
        settings: Settings,
        runs: Mapping[str, Run],
        judge: Judge | None = None,
        saved_environment: dict[str, Any] | None = None,
    ) -> None:
        self.case = case
        self.environment = saved_environment or environment(case, settings.threads)
        """Library versions, device, CPU capability and thread count."""
        self._settings, self._judge = settings, judge or Judge(case)
        reference = runs.get("reference") or self._judge.reference()
        # In the order asked for, whichever finished first. An earlier run stands beside its new one.
        names = [name for base in settings.names for name in (base, base + SAVED) if name in runs]
        self._runs = {"reference": reference} | {name: runs[name] for name in names}
        self._findings: dict[tuple[str, str, str], Finding] = {}
        self._fixer = None if saved_environment else fixes.Fixer(case, settings)
        self._writes = self._count_writes()

    def _count_writes(self) -> dict[str, int]:
        """Judging is lazy and shares the tensors that the user holds, so a write to one would be taken for a fault."""
        writes = {f"result[{n!r}]": times_written(r.output) + times_written(r.grad) for n, r in self._runs.items()}
        return writes | {"case.input": times_written(self.case.input)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._writes = self._count_writes()  # a copy's counts start again

    def __getitem__(self, name: str) -> Run:
        if name not in self._runs:
            raise KeyError(f"No run named {name!r}. This result has {tuple(self._runs)}.")
        return self._runs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._runs)

    def __contains__(self, name: object) -> bool:
        return name in self._runs

    def finding(self, a: str, b: str = "reference", of: str = "output") -> Finding:
        """The verdict on two runs' outputs, or with `of="grad"` their gradients.

        Where a change of arguments might make the two agree, both are run with it, which can take a compile.
        """
        return self._finding(a, b, of, schedule.NEVER)

    def _finding(self, a: str, b: str, of: str, fix: threading.Event | None = None) -> Finding:
        """With no `fix` (an event that cancels the search for one), nothing is run."""
        if of not in ("output", "grad"):
            raise ValueError(f"of must be 'output' or 'grad', not {of!r}.")
        if a == b:
            raise ValueError(f"A finding needs two different runs, not {a!r} twice.")
        for what, _ in self._count_writes().items() - self._writes.items():
            raise ValueError(f"{what} was changed in place, so it cannot be judged. Compare again, and use a clone().")
        if (a, b, of) in self._findings:
            return self._findings[a, b, of]
        finding = self._judge.finding(self[a], self[b], of)
        finding = replace(finding, explanation=explain(self._judge, finding, self[a], self[b], self["reference"]))
        if fix is not None:
            if self._fixer and (change := self._fixer.find(finding, fix)):
                finding = replace(finding, fix=change, explanation=f"{finding.explanation} {fixes.describe(change)}")
            self._findings[a, b, of] = finding
        return finding

    def _verdicts(self) -> list[Finding]:
        """Every run against the reference: the outputs, then any gradients."""
        return [self.finding(name, "reference", of) for of in sides(self.case) for name in list(self)[1:]]

    def _find_quick_fixes(
        self, cancel: threading.Event = schedule.NEVER, wanted: Callable[[], bool] = lambda: True
    ) -> None:
        """Give each explanation its fix, except where that would take another compile."""
        for name in list(self)[1:]:
            if name != "compiled" and wanted():
                self._finding(name, "reference", "output", cancel)

    def table(self, against: str = "reference", of: str = "output") -> "pd.DataFrame":
        """One row for each other run: its status, what ran, its verdict, and the form of its output."""
        import pandas as pd

        rows = [summary(self[name], self._finding(name, against, of)) for name in self if name != against]
        return pd.DataFrame(rows, columns=None if rows else ["runner"]).set_index("runner")

    def weights(self, name: str, axis: int = -1) -> "np.ndarray":
        """The out×in weights that a runner really applies along a spatial axis of the input, measured by impulses."""
        from ._probes.weights import measure

        return measure(self.case, self._live(name), self._settings, axis)

    def stages(self) -> "Ladder":
        """The same call through each stage of the compiler, and the first at which anything changes."""
        from ._probes.stages import climb

        return climb(self.case, self._settings)

    def dispatch(self) -> "pd.DataFrame":
        """Who handles the call for CPU, meta and compiled tensors, in each grad mode."""
        from ._probes.dispatch import trace

        return trace(self.case, self._settings)

    def shrink(self, a: str, b: str = "reference", of: str | None = None) -> Case:
        """The smallest case found with the same verdict, causes and blame.

        `of` defaults to the output, or to the gradient if only that is at fault.
        """
        from ._probes.shrink import shrink

        return shrink(self._judge, self[self._live(a)], self[self._live(b)], self._side(a, b, of), self._settings)

    def script(self, a: str, b: str = "reference", of: str | None = None) -> str:
        """A script that needs no resizelab, prints both values, and exits 1 while they differ beyond rounding."""
        from ._sharing.script import script

        return script(self, self._live(a), self._live(b), self._side(a, b, of))

    def report(self, a: str, b: str = "reference", of: str | None = None) -> str:
        """Markdown for a bug tracker: the explanation, the script, the values and the versions."""
        from ._sharing.report import report

        return report(self, self._live(a), self._live(b), self._side(a, b, of))

    def _live(self, name: str) -> str:
        if self[name].ran != "reference" and name not in self._settings.names:
            raise ValueError(f"{name!r} is an earlier run, kept for comparison. It cannot be run here.")
        schedule.by_kind([name], self._settings)  # raises if its code is missing
        return name

    def _side(self, a: str, b: str, of: str | None) -> str:
        output, grad = (self._finding(a, b, side) for side in (of or "output", "grad"))
        return of or ("grad" if grad.blamed and not output.blamed else "output")

    def rerun(
        self,
        *,
        custom: Mapping[str, Callable[..., Any]] | None = None,
        decomposition: Callable[..., Any] | None = None,
    ) -> "Result":
        """Run the case again here. The new result also holds each of these runs, named as in "eager (saved)"."""
        from ._sharing.store import rerun

        return rerun(self, custom, decomposition)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one data file, for `resizelab.load`. A failed save leaves an existing file whole."""
        from ._sharing.store import save

        save(self, path)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained page, with zoomable panels."""
        from ._views.page import write_page

        write_page(self, path)

    def figure(self, against: str = "reference", of: str = "output") -> "Figure":
        """The results and their error heatmaps, as a matplotlib figure."""
        from ._views.figure import draw
        from ._views.scene import Selection

        return draw(self, Selection(against=against, of=of))

    def __repr__(self) -> str:
        lines = [f"  {name}: {self._finding(name, 'reference', 'output').verdict}" for name in list(self)[1:]]
        return "\n".join([f"Result of {self.case!r}", *lines])

    def _ipython_display_(self) -> None:
        from ._views.viewer import show

        show(self)


def summary(run: Run, finding: Finding) -> dict[str, Any]:
    """One row of a table."""
    values = values_of(run, finding.of)
    return {
        "runner": run.name,
        "status": run.status,
        "ran": run.ran,
        "verdict": finding.verdict,
        "causes": finding.causes,
        "max_abs": finding.max_abs,
        "bound": finding.bound,
        "unequal": finding.unequal,
        "output_dtype": None if values is None else dtype_name(values.dtype),
        "output_shape": None if values is None else tuple(values.shape),
        "output_strides": None if values is None else values.stride(),
        "output_format": None if values is None else memory_format(values),
        "seconds": run.seconds,
        "message": run.message,
    }
