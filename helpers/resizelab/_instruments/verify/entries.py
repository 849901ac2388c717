"""The entries of a report: each kind of failure, with its counts and a case that is explained."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd

from ..._case.case import Case, wants_grad
from ..._comparing.comparing import run_case
from ..._judge.explanation import Explanation, Fact
from ..._judge.outcome import FAILURES, Outcome
from ..._judge.wording import counted, joined, number
from ..._runners import catalogue
from ..._runners.runner import Settings
from ..sweeps.sweep import Row, outcome_in
from . import counts
from .covering import Levels
from .plans import USUAL_VALUES
from .repeating import Kind, Repeater, how_telling, kind_of, size_of
from .samples import Sample, call_source
from .verify import Verification

_MOST_EXPLAINED = 3  # cases of one kind
_MOST_SHRUNK = 3  # entries
_MOST_REPEATS = 3  # cases that are tried alone, before an earlier call is sought
_SMALL = 600  # values, in a case that is explained as it is
_MOST_FACTORS = 3

Causes = tuple[str, ...]


class Entry(NamedTuple):
    summary: Explanation  # the kind of failure, its counts and its cases
    explanation: Explanation  # of `explained`
    explained: Sample  # large enough to tell what is wrong
    smallest: Sample
    row: Row  # of `smallest`
    settings: Settings  # under which its runner fails
    rows: list[int]  # of the table: every failure of this kind


class Explainer:
    def __init__(self, verification: Verification, table: pd.DataFrame, progress: Callable[[str], None]) -> None:
        self.verification = verification
        self.rows = verification.rows
        self.table = table
        self.progress = progress
        self.shrunk = 0

    def sample(self, row: int) -> Sample:
        return self.verification.samples[self.rows[row]["case_id"]]

    def entries(self) -> list[Entry]:
        """The gravest first. A case that the function itself fails is not told again for another runner."""
        kinds: dict[tuple[str, Kind], list[int]] = defaultdict(list)
        told = set()
        for k, row in enumerate(self.rows):
            if outcome_in(row).failed and row["case_id"] not in told:
                kinds[row["runner"], kind_of(row)].append(k)
                told.add(row["case_id"])
        for (runner, (outcome, message)), rows in list(kinds.items()):
            # Plain values, such as black, can hide a wrong forward, but not the wrong gradient that goes with it.
            forward = kinds.get((runner, (Outcome("defect"), message)))
            is_on_noise = any(self.sample(k).plan.values == "noise" for k in rows)
            if outcome == Outcome("defect", of="grad") and forward and not is_on_noise:
                forward += kinds.pop((runner, (outcome, message)))
        groups = sorted(kinds.values(), key=self._gravity)
        return [entry for rows in groups for entry in self._of_one_kind(rows)]

    def _gravity(self, rows: list[int]) -> tuple[int, bool, int]:
        """Of two that are as grave, the one that a single call shows comes first."""
        first = self.rows[rows[0]]
        return outcome_in(first).rank, bool(first.get("broken")), -len(rows)

    def _of_one_kind(self, failing: list[int]) -> Iterator[Entry]:
        """Wrong values can have several causes. So it looks again, away from the level at which most runs fail."""
        first = self.rows[failing[0]]
        outcome, _ = kind_of(first)
        levels = self._levels(failing)
        title = f"{first['runner']}: {outcome} in {counted(len(failing), 'run')}."
        looks = _MOST_EXPLAINED if outcome == Outcome("defect", of=outcome.of) else 1
        left = failing
        left_out: list[Fact] = []
        seen: list[int] = []
        named: set[Causes] = set()
        unnamed: list[str] = []  # for each case with no named cause: its most telling factor
        for _ in range(looks):
            factors = counts.count(levels, left)
            most_telling = factors[0] if factors and factors[0].telling > counts.LEAST_TELLING else None
            factor = most_telling.name if most_telling else ""
            if unnamed and factor in ("", *unnamed):  # the counts give no hint of another fault, and a search is slow
                return
            order = sorted(left, key=lambda row: self._rank(row, seen))
            explained, row, explanation, causes = self._explain(order)
            if not causes:
                unnamed.append(factor)
            if not causes or causes not in named:
                summary = Explanation(title, [*left_out, *_count_facts(factors, len(left), len(levels))])
                yield self._entry(summary, explanation, explained, row, order, failing)
            named.add(causes)
            seen.append(order[0])
            title = f"{first['runner']}: among those runs, a case that is unlike the one above."
            if most_telling:
                its_level = levels[order[0]].get(most_telling.name)
                like_it = [c for c in most_telling.counts if c.level == its_level or c.rate > 1 / 2]
                words = f"{most_telling.name}: {joined([count.level for count in like_it], 'or')}"
                left_out.append(Fact("Left out", f"These counts leave out the runs with {words}."))
                covered = {row for count in like_it for row in count.rows}
                levels = {row: its for row, its in levels.items() if row not in covered}
            left = [row for row in left if row in levels and row not in seen]
            if not left:
                return

    def _levels(self, failing: list[int]) -> dict[int, Levels]:
        """Of the runs that failed in this way, and of those that passed though they could have."""
        first = self.rows[failing[0]]
        rows = list(failing)
        for k, row in enumerate(self.rows):
            if row["runner"] != first["runner"] or row["outcome"] in (*FAILURES, "unsupported", "not-compared"):
                continue
            if first.get("broken") and first["broken"].check not in row["checked"]:
                continue
            if first["outcome_of"] == "output" or wants_grad(self.sample(k).case):
                rows.append(k)
        return {k: counts.levels_of(self.sample(k)) for k in rows}

    def _rank(self, row: int, seen: list[int]) -> tuple[object, ...]:
        """The case to explain is telling, plain and small. After the first, it is also unlike those before it."""
        sample = self.sample(row)
        plan = sample.plan
        levels = counts.levels_of(sample).items()
        alike = max((len(levels & counts.levels_of(self.sample(other)).items()) for other in seen), default=0)
        oddities = [plan.view != "whole", plan.call != "size", plan.align_corners, plan.format != "contiguous"]
        size = size_of(sample.case)
        is_bland = plan.values != "noise" or not size
        return is_bland, -how_telling(sample.case), size > USUAL_VALUES, alike, sum(oddities), size

    def _repeater(self, row: int) -> Repeater:
        runner = self.table["settings"][row].runners[self.rows[row]["runner"]]
        return Repeater(runner, self.verification.standard, self.rows[row], self.progress)

    def _explain(self, order: list[int]) -> tuple[Sample, Row | None, Explanation, Causes]:
        """A case, its row if it fails again, its explanation, and its named causes.

        It moves the row that it takes to the front of `order`.
        """
        first = self.rows[order[0]]
        if first["status"] == "timeout":  # each try would take the whole time limit
            return self.sample(order[0]), None, Explanation(first["message"]), ()
        for k in order[:_MOST_REPEATS]:
            repeater = self._repeater(k)
            sample = self.sample(k)._replace(earlier="")
            row = repeater.fails(sample)
            if row:
                order.insert(0, order.pop(order.index(k)))
                return self._explain_alone(k, sample, row)
        sample = self.sample(order[0])
        after = self._repeater(order[0]).after_one_of(sample, self._earlier_calls(order[0]))
        facts = [Fact("Error", first["message"] or f"It was off by up to {_error_of(first)}.")]
        if not after:
            lead = "This case failed among the others, but passes alone. No single earlier call made it fail again."
            return sample, None, Explanation(lead, facts), ()
        facts.insert(
            0, Fact("Earlier", f"The earlier call: {after.earlier.replace('function(', first['runner'] + '(')}")
        )
        return after, None, Explanation("This case passes alone, and fails after another call.", facts), ()

    def _explain_alone(self, k: int, sample: Sample, row: Row) -> tuple[Sample, Row, Explanation, Causes]:
        """Shrinking can end on the edge of a fault, where atomic adds tip it either way. Then the whole case serves."""
        options = [(sample, row)]
        if size_of(sample.case) > _SMALL:
            options.insert(0, self._repeater(k).shrunk(sample, row, how_telling(sample.case)))
        for option, its_row in options:
            if words := self._in_words(k, option.case, its_row):
                return option, its_row, *words
        lead = f"It was off by up to {_error_of(row)} in two runs of this case. A third run found no defect."
        return sample, row, Explanation(lead), ()

    def _earlier_calls(self, row: int) -> Iterator[str]:
        """The one that it was planned to follow, and then the other cases, those most like it first."""
        sample = self.sample(row)
        shape, size = sample.plan.shape[2:], sample.plan.size
        function = self.verification.maker.function
        yield from filter(None, [sample.earlier, sample.later])
        others = [other for other in self.verification.samples if other.case is not sample.case]
        for other in sorted(others, key=lambda other: (other.plan.shape[2:] != shape) + (other.plan.size != size)):
            yield call_source(function, other.case)

    def _in_words(self, k: int, case: Case, row: Row) -> tuple[Explanation, Causes] | None:
        """For a case that fails alone. Its values are explained as `compare` would, unless that finds no fault."""
        if row["outcome"] == "crashed" and wants_grad(case) and self._repeater(k).dies_in_the_backward(case):
            return Explanation(f"It crashed in the gradient. {row['message']}"), ()
        if row.get("broken") or row["outcome"] not in ("defect", "other form"):
            return Explanation(row["message"]), ()
        self.progress("seeking a cause")
        name = self.rows[k]["runner"]
        settings = self.table["settings"][k]
        result = run_case(case, settings.with_runners([catalogue.built_in(settings)["eager"], settings.runners[name]]))
        against = self.verification.against
        if row["outcome"] == "other form":
            return Explanation(f"Its values are right, but {'; '.join(result.finding(name, against).notes)}."), ()
        of = row["outcome_of"]
        finding = result.finding(name, "reference", of)
        if finding.verdict not in ("defect", "convention"):
            return None
        explanation = finding.explanation
        if finding.verdict == "convention":
            facts = [fact for fact in explanation.facts if fact.topic != "Verdict"]
            explanation = Explanation(explanation.lead, [*facts, Fact("Verdict", "Torch never clamps floats.")])
        beside_eager = result.finding(name, "eager", of)
        if against != "eager" and "eager" in beside_eager.blamed and beside_eager.max_abs <= beside_eager.bound:
            explanation = explanation.adding(Fact("Eager", 'Eager does the same here, which against="eager" accepts.'))
        return explanation, finding.causes

    def _entry(
        self,
        summary: Explanation,
        explanation: Explanation,
        explained: Sample,
        row: Row | None,
        order: list[int],
        failing: list[int],
    ) -> Entry:
        smallest = explained
        if row and len(explained.case.input) and self.shrunk < _MOST_SHRUNK:
            self.shrunk += 1
            smallest, row = self._repeater(order[0]).shrunk(explained, row)
        if smallest.case is not explained.case:
            summary = summary.adding(Fact("Smallest", f"The smallest found is {_described(smallest.case)}."))
        summary = summary.adding(Fact("Case", f"What follows is of {_described(explained.case)}."))
        settings = self.table["settings"][order[0]]
        row = self.rows[order[0]] | (row or {}) | {"runner": self.rows[order[0]]["runner"]}
        return Entry(
            summary, explanation, explained, smallest, row, settings, [*order, *sorted(set(failing) - set(order))]
        )


def _count_facts(factors: list[counts.Factor], failing: int, runs: int) -> list[Fact]:
    if failing == runs:
        return []
    telling = factors[:1]
    if factors and factors[0].telling < 1 - counts.LEAST_TELLING:
        telling += [factor for factor in factors[1:_MOST_FACTORS] if factor.telling > counts.LEAST_TELLING]
    return [Fact("Counts", f"Failing runs by {factor}.") for factor in telling]


def _error_of(row: Row) -> str:
    return number(row["grad_max_abs" if row["outcome_of"] == "grad" else "max_abs"])


def _described(case: Case) -> str:
    x = case.input
    strides = "" if x.stride() == x.new_empty(x.shape).stride() else f" with strides {x.stride()}"
    offset = f" at storage offset {x.storage_offset()}" if x.storage_offset() else ""
    return f"{case!r}{strides}{offset}"
