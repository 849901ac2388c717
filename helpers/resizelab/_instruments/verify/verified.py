"""The report of `verify`."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from ..._case.case import Case
from ..._comparing.comparing import run_case
from ..._judge.outcome import FAILURES
from ..._judge.wording import counted, joined, wrapped
from ..._runners import catalogue
from ..._workers import schedule
from ..sweeps.shrink import shrink
from ..sweeps.sweep import outcome_in
from .hard_cases import Chosen
from .in_common import in_common

_UNSHRUNK = ("timeout", "drift")  # a try would take the whole time limit, or would not show it
_REMARKS = {
    "convention": "Passed by a convention that torch leaves open, or as eager does",
    "inconclusive": "Passed under a bound that is too wide to decide",
    "unsupported": "Declined",
}


class Failure(NamedTuple):
    """One kind of failure."""

    rows: pd.DataFrame  # of the table
    title: str
    case: Case  # the smallest found
    explanation: str
    worst: Any = None  # the index of its largest error


class Report:
    """Made by `verify`. `passed` is the answer, and `table` has a row for each run."""

    def __init__(self, table: pd.DataFrame, chosen: list[Chosen], failure_map: Callable[..., Any]) -> None:
        self.table = table
        self._chosen = chosen
        self._failure_map = failure_map
        self._failed = table["outcome"].isin(FAILURES)
        self._declined = table["outcome"] == "unsupported"
        self._name = table["runner"].iloc[0]
        self._idle = [name for name, declined in self._declined.groupby(table["runner"]) if declined.all()]
        self.passed: bool = not self._failed.any() and not self._idle

    def assert_passed(self) -> None:
        """Raise AssertionError, with the smallest failing case and its explanation."""
        if not self.passed:
            raise AssertionError(repr(self))

    def __bool__(self) -> bool:
        return self.passed

    @property
    def case(self) -> Case | None:
        """The smallest case found for the gravest kind of failure."""
        return self._failures[0].case if self._failures else None

    @cached_property
    def _failures(self) -> list[Failure]:
        """One for each kind, the gravest first. What fails uncompiled too is not told again for the compiled run."""
        failed = self.table[self._failed].drop_duplicates("case_id")
        kinds = failed.groupby(["runner", failed["outcome"].replace("unexamined", "defect"), "outcome_of"], sort=False)
        found = [self._explained(rows, state) for (_, state, _), rows in kinds]
        return sorted(found, key=lambda failure: outcome_in(failure.rows.iloc[0]).rank)

    def _explained(self, rows: pd.DataFrame, state: Any) -> Failure:
        rows = rows.sort_values("outcome", key=lambda states: states != state, kind="stable")
        row = rows.iloc[0]
        outcome = outcome_in(row)
        passing = self.table[~self._failed & ~self._declined & (self.table["runner"] == row.runner)]
        if outcome.of == "grad":
            passing = passing[passing["requires_grad"]]
        title = f"{row.runner}: {outcome} in {counted(len(rows), 'case')}, {in_common(rows, passing)}".rstrip(", ")
        case, words, worst = (row.case, row.message, None) if state in _UNSHRUNK else _shrunk(row)
        x = case.input
        strides = "" if x.stride() == x.new_empty(x.shape).stride() else f" with strides {x.stride()}"
        return Failure(rows, title, case, f"First seen on {row.reason!r}. Smallest: {case!r}{strides}.\n{words}", worst)

    def _headline(self) -> str:
        runs = len(self.table)
        if self._failed.any():
            return f"{self._name} failed {self._failed.sum()} of {counted(runs, 'run')}."
        if self._idle:
            return f"{self._name} failed: {self._idle[0]} declined every case."
        if self._declined.any():
            return f"{self._name} passed {runs - self._declined.sum()} runs, and declined {self._declined.sum()}."
        return f"{self._name} passed all {runs} runs."

    def _remarks(self) -> list[str]:
        """What was covered, and what else a reader should know."""
        table = self.table
        modes = (table["mode"] + table["antialias"].map({True: " with antialias", False: ""})).unique().tolist()
        base = "eager, or the float64 reference" if table["against"][0] == "eager" else "the float64 reference"
        axes = joined([f"{n}-D" for n in table["input_size"].map(len).unique()])
        dtypes = joined(table["dtype"].unique().tolist())
        gradients = "with gradients" if table["requires_grad"].any() else "without gradients"
        remarks = [
            f"Tried {joined(modes)} in {axes}, in {dtypes}, on {table['device'][0]}, {gradients}, against {base}."
        ]
        if len(self._chosen) > table["case_id"].nunique():
            remarks.append("It stopped early, after a timeout or many crashes.")
        if (table["outcome"] == "unexamined").any():
            remarks.append("An unexamined run is beyond rounding too. After the first defect, no cause was sought.")
        if (table["ran"] == "kernel").any():
            remarks.append(f"Only torch's own kernel ran in {counted((table['ran'] == 'kernel').sum(), 'run')}.")
        for state, words in _REMARKS.items():
            rows = table[table["outcome"] == state]
            if len(rows):
                remarks.append(f"{words}: {counted(len(rows), 'run')}, {self._remarked(rows)}".rstrip(", ") + ".")
        return remarks

    def _remarked(self, rows: pd.DataFrame) -> str:
        """Where and why, for runs that neither failed nor plainly passed."""
        if rows["outcome"].iloc[0] == "unsupported":
            message = rows["message"].iloc[0].partition("\n")[0]
            return f"{in_common(rows, self.table.drop(rows.index))} ({message})".strip()
        causes = ", ".join(dict.fromkeys(rows["outcome_causes"].sum()))
        return f"in {joined(rows['dtype'].unique().tolist())} ({causes})".removesuffix(" ()")

    def _compiles(self) -> list[str]:
        """How many there were, and the reason for each further one. Empty with no backend."""
        if "compiled_for" not in self.table:
            return []
        runs = self.table[self.table["compiled_for"].notna()]
        made = runs[runs["compiled_for"] != ""]
        further = made[made["compiled_for"] != "the first call"]
        lead = (
            f"With dynamic shapes, {counted(len(runs), 'case')} took {counted(len(made), 'compile')}: "
            f"{len(made) - len(further)} for the dtypes and keywords, and {len(further)} where a guard failed."
        )
        return [lead, *(f"  {row.reason}: {row.compiled_for}" for row in further.itertuples())]

    def __repr__(self) -> str:
        paragraphs = [self._headline()]
        paragraphs += [f"{failure.title}.\n{failure.explanation}" for failure in self._failures]
        paragraphs.append("\n".join([*self._remarks(), *self._compiles()]))
        return wrapped("\n\n".join(paragraphs))

    def _ipython_display_(self) -> None:
        self._as_map()._ipython_display_()

    def _as_map(self) -> Any:
        from ..sweeps.failures import Note

        table = self.table
        notes = []
        for failure in self._failures:  # each shrunk case gets a row, so that it can be opened
            notes.append(Note(failure.explanation, failure.title, len(table)))
            table = pd.concat([table, failure.rows[:1].assign(case=[failure.case], worst=[failure.worst])])
        notes += [Note("\n".join(self._remarks()) + "\n" + "\n".join(self._compiles()))]
        view = self._failure_map(table, "dtype", "reason")
        view._retitle(
            headline=(self._headline(), "good" if self.passed else "bad"),
            title="Each cell shows the gravest outcome of its runs.",
            notes=notes,
        )
        return view

    def timings(self) -> pd.DataFrame:
        """Forward and backward times in milliseconds, beside eager's, at sizes that models use."""
        return self._timings.copy()

    @cached_property
    def _timings(self) -> pd.DataFrame:
        from .timings import timings

        return timings(self.table[self.table["status"] == "ok"])

    def regression_test(self) -> str:
        """A short test in plain torch for the gravest kind of failure. It was run on the function, and failed."""
        from .regression import regression_test

        if not self._failures:
            raise ValueError("No case failed, so there is no failure to write a test for.")
        return regression_test(self._failures[0], self._chosen)

    def markdown(self) -> str:
        """The evidence for a pull request: what was covered, the failures, the timings and the versions."""
        from ..sharing.report import escaped, fenced

        parts = [f"## {escaped(self._headline())}", *map(escaped, self._remarks())]
        for failure in self._failures:
            parts += [f"### {escaped(failure.title)}", *map(escaped, failure.explanation.split("\n", 1))]
        if self._compiles():
            parts += ["### Compiles", fenced("\n".join(self._compiles()), "text")]
        counts = pd.crosstab(self.table["reason"], self.table["outcome"]).rename_axis(index=None, columns=None)
        parts += ["### Runs, by reason and outcome", fenced(counts.to_string(), "text")]
        if len(self._timings):
            parts += ["### Timings", fenced(self._timings.to_string(index=False, float_format="{:.3g}".format), "text")]
        versions = schedule.environment_of(self.table["case"][0], self.table["settings"][0].conditions)
        parts += ["### Versions", "\n".join(f"- {escaped(key)}: {escaped(value)}" for key, value in versions.items())]
        return "\n\n".join(parts) + "\n"


def _shrunk(row: Any) -> tuple[Case, str, Any]:
    """The smallest case found that has the row's outcome, its explanation, and where it is worst."""
    settings = row.settings
    name = row.runner
    against = row.against
    of = row.outcome_of
    eager = catalogue.built_in(settings)["eager"]
    settings = settings.with_runners([eager, settings.runners[name]])
    result = run_case(row.case, settings)
    smaller = run_case(shrink(result, name, against, of), settings)
    if smaller.outcome(name, against).state == result.outcome(name, against).state:
        result = smaller
    finding = result.finding(name, against if row.outcome == "other form" else "reference", of)
    if row.outcome == "other form":
        return result.case, f"Its values are right, but {'; '.join(finding.notes)}.", None
    words = finding.explanation if row.outcome in ("defect", "unexamined") else result[name].message
    beside_eager = result.finding(name, "eager", of)
    if against != "eager" and "eager" in beside_eager.blamed and beside_eager.max_abs <= beside_eager.bound:
        words += ' Eager does the same here, which against="eager" accepts.'
    return result.case, words, finding.worst
