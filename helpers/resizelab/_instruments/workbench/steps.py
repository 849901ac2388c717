"""`result.steps()`."""

import math
import operator
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from ..._case.case import Case, unchecked
from ..._case.limits import limits
from ..._case.tensors import Packed, dtype_name, pack, to_numpy
from ..._judge.comparison import Comparison
from ..._referee.arrays import Index, checked_index, difference, gap, largest_in
from ..._referee.problem import Problem
from ..._runners.run import Run
from ..._runners.runner import Runner
from ..._torch.recording import Place
from ..._workers import errors, schedule
from ..._workers.calls import Call
from .budget import Parts, split_error
from .changes import Row, pairs
from .recorder import Trace, record

if TYPE_CHECKING:
    import pandas as pd


class Share(NamedTuple):
    """One row of a budget."""

    source: str
    error: float
    share: float
    place: Place | None = None


def record_steps(comparison: Comparison, name: str) -> "Steps":
    runner = comparison.runnable(name)
    run = comparison[name]
    if runner is None or runner.compiler or not (runner.claims_torch or runner.function):
        raise ValueError(f"{name} is not a Python function made of torch ops, so it has no steps. Try 'decomposed'.")
    if run.output is None:
        raise ValueError(f"{name} has no steps, as it has no output ({run.status}). {run.message}")
    trace = schedule.call(_record, runner, comparison.case, limits.steps_megabytes, fresh=True)
    if not isinstance(trace, Trace):
        raise ValueError(f"The steps of {name} cannot be recorded. {trace.message}")
    trace.stores[:] = map(Packed.unpack, trace.stores)
    return Steps(trace, run.output, comparison.judge.problem())


def _record(runner: Runner, case: Case, megabytes: float) -> Trace | Run:
    """In a worker. Autograd would add ops of its own, and inference mode would leave composite ones whole."""
    grad_mode = "no_grad" if case.grad_mode == "inference" else case.grad_mode
    call = Call(runner, unchecked(case, requires_grad=False, grad_mode=grad_mode))
    try:
        with call.ready() as resize:
            trace = record(resize, call.fresh_input(), megabytes)
    except Exception as error:
        return Run(runner.name, "error", message=errors.classify(error)[1])
    trace.stores[:] = map(pack, trace.stores)
    return trace


class Steps:
    """The ops that one run made, in order. `steps[i]` is the tensor of row i of `table`."""

    def __init__(self, trace: Trace, output: torch.Tensor, problem: Problem) -> None:
        self.trace = trace
        self._output = output
        self._problem = problem
        self._parts: Parts | None = None
        self.rows: list[Row] = []
        for op in trace.ops:
            for value, variable in zip(op.outputs, op.variables, strict=True):
                self.rows.append(Row(len(self.rows), op, value, variable))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> torch.Tensor:
        return self.trace.tensor(self.rows[operator.index(row)].value).clone()

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row for each op, or for each output of one that has several."""
        import pandas as pd

        rows = [_described(row) | {"shape": row.value.shape, "dtype": dtype_name(row.value.dtype)} for row in self.rows]
        return pd.DataFrame(rows, columns=[*_COLUMNS, "shape", "dtype"])

    def split(self) -> Parts:
        """Every line's part of the error, worked out once."""
        with torch.no_grad():
            self._parts = self._parts or split_error(self.trace)
        return self._parts

    def element(self, at: Sequence[int] | None = None) -> Index:
        """An index of the output, checked. The default is where the finite error is largest."""
        shape = self._problem.expected.shape
        if self._output.shape != shape or not self._output.numel():
            raise ValueError(f"There is no error to split: the output is {tuple(self._output.shape)}, for {shape}.")
        if at is None:
            errors = np.nan_to_num(difference(to_numpy(self._output), self._problem.expected))
            return largest_in(np.abs(errors), ())[1]
        return checked_index(at, shape)

    def shares(self, at: Index) -> list[Share]:
        parts = self.split()
        reference = float(self._problem.expected[at])
        total = float(self._output[at]) - reference
        lines: dict[Place, float] = {}
        for op, part in parts.passes:
            lines[op.place] = lines.get(op.place, 0.0) + float(part[at])
        rest = total - math.fsum(lines.values())
        obstacle = parts.obstacle
        if not self.trace.tensor(self.trace.output)[at].equal(self._output[at]) and math.isfinite(total):
            obstacle = "the function gave another value when it was run again"
        elif not math.isfinite(rest):
            obstacle = "the value is not finite"
        elif self._output.dtype == torch.float64 and 0 < abs(rest) <= self._problem.bound[at]:
            obstacle = obstacle or "rounding in float64, which there is no wider type to split"
        remainder = {"logic": 0.0, f"not accounted for: {obstacle}": rest} if obstacle else {"logic": rest}
        whole = total or math.inf
        rows = [Share(place.source, error, error / whole, place) for place, error in lines.items()]
        rows += [Share(source, error, error / whole) for source, error in remainder.items()]
        return sorted(rows, key=lambda row: -abs(row.error) if math.isfinite(row.error) else -math.inf)

    def costliest_pass(self, place: Place, at: Index) -> int:
        """Of the times that a line of the budget ran, the one that adds most at this index: the number of a row."""
        costs = {id(op): abs(float(part[at])) for op, part in self.split().passes if op.place == place}
        return max(self.rows, key=lambda row: costs.get(id(row.op), -1)).number

    def budget(self, at: Sequence[int] | None = None) -> "pd.DataFrame":
        """What each line's rounding adds to the error at one index of the output (default: the worst), largest first.

        The row "logic" holds what remains in exact arithmetic. The errors add up to the output minus the reference.
        """
        import pandas as pd

        at = self.element(at)
        rows = [
            (source, error, share, place and place.function, place and place.line)
            for source, error, share, place in self.shares(at)
        ]
        table = pd.DataFrame(rows, columns=["source", "error", "share", "function", "line"]).astype({"line": "Int64"})
        table.attrs["at"] = at
        return table

    def differing(self, other: "Steps") -> Iterator[tuple[Row, int, float]]:
        """The rows of `changes`, one at a time."""
        for row, counterpart, is_added in pairs(self.rows, other.rows):
            ours, theirs = self.trace.tensor(row.value), (self if is_added else other).trace.tensor(counterpart)
            if "empty" in row.op.name:  # its values are whatever the memory held
                continue
            if ours.shape != theirs.shape:
                yield row, ours.numel(), math.nan
            elif ours.numel():
                apart = gap(to_numpy(ours.flatten()), to_numpy(theirs.flatten()))
                if apart.unequal:
                    yield row, apart.unequal, apart.max_abs

    def changes(self, other: "Steps") -> "pd.DataFrame":
        """The steps whose values differ from those of `other`, in order. They are matched like the lines of a diff."""
        import pandas as pd

        if not isinstance(other, Steps):
            raise ValueError(f"Expected the steps of another result, not {type(other).__name__}.")
        rows = {row.number: _described(row) | {"unequal": n, "max_abs": gap} for row, n, gap in self.differing(other)}
        return pd.DataFrame(rows.values(), list(rows), [*_COLUMNS, "unequal", "max_abs"])

    def __repr__(self) -> str:
        return f"Steps({len(self)} ops on {len({row.op.place for row in self.rows})} lines)"

    def _repr_html_(self) -> str:
        return self.table.to_html(max_rows=60)


_COLUMNS = ["function", "line", "source", "op", "variable"]


def _described(row: Row) -> dict[str, Any]:
    place = row.op.place
    return dict(zip(_COLUMNS, (place.function, place.line, place.source, row.op.name, row.variable), strict=True))
