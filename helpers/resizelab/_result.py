"""What `compare` returns. It only forwards, and loads each part of the kit when that is first needed."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch

from ._case.case import Case, unchecked
from ._case.tensors import exact_copy
from ._comparing import fixes
from ._judge.comparison import Comparison, table_row
from ._judge.findings import Finding
from ._runners.run import Run
from ._views.still.since_saved import since_saved

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    from ._instruments.compiler.stages import Ladder
    from ._instruments.workbench.steps import Steps


class Result:
    """The runs of one case. `result[name]` is a Run, and `finding` judges two of them.

    Results come from `compare`, `explore(...).wait()` and `load`; the constructor is private.
    """

    def __init__(self, comparison: Comparison, case: Case | None = None) -> None:
        """Judging is lazy, so the user is only ever handed copies of the tensors that it reads.

        `case` is the user's own, if the comparison was made on a copy of it.
        """
        self._comparison = comparison
        self._copies: dict[str, Run] = {}
        if case:
            self.case = case
        self.environment: dict[str, Any] = comparison.environment
        """Library versions, device, CPU capability and thread count, as the workers found them, and settings."""

    @cached_property
    def case(self) -> Case:
        return _copied(self._comparison.case)

    def __getitem__(self, name: str) -> Run:
        if name not in self._copies:
            run = self._comparison[name]
            tensors: Any = {key: exact_copy(x) for key, x in vars(run).items() if isinstance(x, torch.Tensor)}
            self._copies[name] = replace(run, **tensors)
        return self._copies[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._comparison)

    def finding(self, a: str, b: str = "reference", of: str = "output") -> Finding:
        """The verdict on two runs' outputs, or with `of="grad"` their gradients.

        Where a change of arguments might make the two agree, both are run with it, which can take a compile.
        """
        return fixes.with_fix(self._comparison, a, b, of)

    def table(self, against: str = "reference", of: str = "output") -> "pd.DataFrame":
        """One row for each other run: its status, what ran, its verdict, and the form of its output."""
        import pandas as pd

        comparison = self._comparison
        rows = [table_row(comparison[name], comparison.finding(name, against, of)) for name in self if name != against]
        return pd.DataFrame(rows, columns=None if rows else ["runner"]).set_index("runner")

    def weights(self, name: str, axis: int = -1) -> "np.ndarray":
        """The out×in weights that a runner really applies along a spatial axis of the input, as measured."""
        from ._comparing.weights import measure

        return measure(self._comparison, name, axis)

    def taps(self, name: str, at: Sequence[int] | None = None) -> "pd.DataFrame":
        """What one output element (default: the worst) is really made of, measured on the runner as a black box.

        There is a row for each input element that has a weight: its `input` index, and the `measured` and `defined`
        weights. ValueError for a recorded output, or where the element is no weighted sum.
        """
        from ._comparing.weights import taps

        return taps(self._comparison, name, at)

    def stages(self) -> "Ladder":
        """The same call through each stage of the compiler, and the first at which anything changes."""
        from ._instruments.compiler.stages import climb

        return climb(self._comparison)

    def steps(self, name: str = "decomposed") -> "Steps":
        """The ops that a run made, each with its line and its value. The run may be any function made of torch ops."""
        from ._instruments.workbench.steps import record_steps

        return record_steps(self._comparison, name)

    def dispatch(self) -> "pd.DataFrame":
        """Who handles the call for CPU, meta and compiled tensors, in each grad mode."""
        from ._instruments.compiler.dispatch import trace

        return trace(self._comparison)

    def shrink(self, a: str, b: str = "reference", of: str | None = None) -> Case:
        """The smallest case found that shows the same fault.

        `of` defaults to the output, or to the gradient if only that is at fault.
        """
        from ._instruments.sweeps.shrink import shrink

        return _copied(shrink(self._comparison, a, b, of))

    def script(self, a: str, b: str = "reference", of: str | None = None) -> str:
        """A script that needs no resizelab, prints both values, and exits 1 while they differ beyond rounding."""
        from ._instruments.sharing.script import script

        return script(self._comparison, a, b, of)

    def report(self, a: str, b: str = "reference", of: str | None = None) -> str:
        """Markdown for a bug tracker: the explanation, the script, the values and the versions."""
        from ._instruments.sharing.report import report

        return report(self._comparison, a, b, of)

    def rerun(
        self,
        *,
        custom: Mapping[str, Any] | None = None,
        decomposition: Callable[..., Any] | None = None,
        libraries: Mapping[str, Any] | None = None,
    ) -> "Result":
        """Run the case again here. The new result also holds each of these runs, named as in "eager (saved)"."""
        from ._instruments.sharing.rerun import rerun

        return Result(rerun(self._comparison, custom=custom, decomposition=decomposition, libraries=libraries))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one data file, for `resizelab.load`. A failed save leaves an existing file whole."""
        from ._instruments.sharing.store import save

        save(self._comparison, path)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained page, with zoomable panels."""
        from ._instruments.sharing.page import write_page

        write_page(self._comparison, path)

    def figure(self, against: str = "reference", of: str = "output", scale: str = "bound") -> "Figure":
        """The input, the results and their error heatmaps, as a matplotlib figure.

        By default only errors beyond rounding have colour. `scale` may also be "log" or "linear", shared by all.
        """
        from ._views.still.figure import draw
        from ._views.still.selection import Selection

        return draw(self._comparison, Selection(against=against, of=of, scale=scale))

    def __repr__(self) -> str:
        comparison = self._comparison
        lines = [f"Result of {comparison.case!r}", since_saved(comparison)]
        lines += [f"  {name}: {comparison.outcome(name)}" for name in comparison.graded]
        return "\n".join(filter(None, lines))

    def _ipython_display_(self) -> None:
        from ._views.live.viewer import show

        show(self._comparison)


def _copied(case: Case) -> Case:
    return unchecked(case, input=exact_copy(case.input))
