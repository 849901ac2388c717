"""The report of `verify`."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import pandas as pd

from ..._case.case import Case
from ..._judge.explanation import Explanation
from ..._judge.outcome import FAILURES
from ..._judge.wording import counted, joined, wrapped
from ..._workers import schedule
from ..progress import progress_line
from .coverage import coverage
from .entries import Entry, Explainer
from .verify import Verification


class Report:
    """Made by `verify`. `passed` is the answer, and `table` has a row for each run."""

    def __init__(self, verification: Verification, explore: Callable[..., Any]) -> None:
        """`explore` opens a row of the table in the explorer."""
        self._verification = verification
        self._table = verification.table()
        self._explore = explore
        self.table = self._table.copy()
        self.passed: bool = not verification.has_failed and not self._never_ran()

    def assert_passed(self) -> None:
        """Raise AssertionError, with the whole report."""
        if not self.passed:
            raise AssertionError(repr(self))

    def __bool__(self) -> bool:
        return self.passed

    @property
    def case(self) -> Case | None:
        """The smallest case found for the gravest kind of failure."""
        return self._entries[0].smallest.case if self._entries else None

    @cached_property
    def _entries(self) -> list[Entry]:
        if not self._verification.has_failed:
            return []
        with progress_line("Explaining the failures", self._verification.progress) as progress:
            return Explainer(self._verification, self._table, progress).entries()

    @cached_property
    def _coverage(self) -> Explanation:
        return coverage(self._verification, self._table)

    def _never_ran(self) -> str:
        """Words for what was asked for, though every case of it was declined."""
        table = self._table[~self._table["runner"].isin(self._verification.configs)]
        table = table[table["input_shape"].map(all)]  # an empty batch shows nothing
        is_declined = table["outcome"] == "unsupported"
        modes = table["mode"] + table["antialias"].map({True: " with antialias", False: ""})
        for name, declined in is_declined.groupby(table["runner"]):
            if declined.all():
                return f"{name} declined every case"
            for asked in [modes, table["dtype"]] if self._verification.asked_for_dtypes else [modes]:
                idle = [str(level) for level, rows in declined.groupby(asked) if rows.all()]
                if idle:
                    return f"{name} declined every case in {joined(idle)}, which was asked for"
        return ""

    def _headline(self) -> str:
        name = self._verification.own.name
        outcomes = self._table["outcome"]
        failed = outcomes.isin(FAILURES).sum()
        declined = (outcomes == "unsupported").sum()
        if failed:
            return f"{name} failed {failed:,} of {counted(len(outcomes), 'run')}."
        if not self.passed:
            return f"{name} failed: {self._never_ran()}."
        unfinished = self._table["status"].isin(FAILURES).sum()  # large cases that ran out of time or memory
        passed = counted(len(outcomes) - declined - unfinished, "run")
        if declined:
            return f"{name} passed {passed}, and declined {declined:,}."
        return f"{name} passed {passed}." if unfinished else f"{name} passed all {passed}."

    def __repr__(self) -> str:
        paragraphs = [f"{entry.summary}\n{entry.explanation}" for entry in self._entries]
        return wrapped("\n\n".join([self._headline(), *paragraphs, self._coverage]))

    def _ipython_display_(self) -> None:
        self._as_map()._ipython_display_()

    def _as_map(self) -> Any:
        from .view import ReportView

        headline = self._headline(), "good" if self.passed else "bad"
        return ReportView(headline, self._entries, self._coverage, self._verification, self._table, self._explore)

    def timings(self) -> pd.DataFrame:
        """Forward and backward times in milliseconds, beside eager's, at sizes that models use."""
        return self._timings.copy()

    @cached_property
    def _timings(self) -> pd.DataFrame:
        from .timings import timings

        table = self._table
        ran = table[(table["status"] == "ok") & ~table["runner"].isin(self._verification.configs)]
        is_plain = ran["case"].map(lambda case: case.grad_mode == "grad" and case.size is not None).astype(bool)
        order = ran.assign(plain=is_plain, aligned=ran["align_corners"] == True)  # noqa: E712 (it may be None)
        order = order.sort_values(["requires_grad", "plain", "aligned"], ascending=[False, False, True], kind="stable")
        return timings(ran.loc[order.index])

    def regression_test(self) -> str:
        """A short test in plain torch for the gravest kind of failure. It was run on the function, and failed."""
        from .regression import regression_test

        if not self._entries:
            raise ValueError("No case failed, so there is no failure to write a test for.")
        return regression_test(self._entries[0], self._verification, self._table)

    def markdown(self) -> str:
        """The evidence for a pull request: what was covered, the failures, the timings and the versions."""
        from ..sharing.report import escaped, fenced, markdown

        parts = [f"## {escaped(self._headline())}", markdown(self._coverage)]
        for entry in self._entries:
            parts += [f"### {markdown(entry.summary)}", markdown(entry.explanation)]
        if len(self._timings):
            parts += ["### Timings", fenced(self._timings.to_string(index=False, float_format="{:.3g}".format), "text")]
        versions = schedule.environment_of(self._table["case"][0], self._verification.settings.conditions)
        parts += ["### Versions", "\n".join(f"- {escaped(key)}: {escaped(value)}" for key, value in versions.items())]
        return "\n\n".join(parts) + "\n"
