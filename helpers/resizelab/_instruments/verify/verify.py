"""Whether a function is a right resize: the rounds of samples, each run only if those before it passed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from ..._case.case import Case
from ..._judge.outcome import Outcome
from ..._runners import catalogue
from ..._runners.pytorch import takes
from ..._runners.runner import Runner, Settings
from ..._workers.environment import usable_cores
from ..._workers.settings import make_settings
from ..sweeps.sweep import Row, check_against, outcome_columns, outcome_in, run_batches, table_of, tasks_of
from . import lines, refusals, tuning
from .choosing import Chooser, variants_of
from .grading import PRIVATE, Lane, Standard, Verifying, kept_alive
from .samples import Maker, Sample

_LANES = 2  # batches, on any machine, so that no outcome depends on its cores
_NO_MEMORY = re.compile(
    r"MemoryError|out of memory|can't allocate memory|Unable to allocate|bad_alloc|memory ran out", re.I
)


class Verification:
    """The runs of one function, and what they left out."""

    def __init__(
        self,
        function: Callable[..., Any],
        against: str,
        backend: Any,
        memory_format: bool,
        timeout: float | None,
        progress: bool,
        device: Any,
        requires_grad: bool,
        **choices: Any,
    ) -> None:
        """`choices` are mode, antialias, axes and dtype."""
        check_against(against)
        self.settings = _settings(function, backend, timeout)
        self.own = next(iter(self.settings.runners.values()))
        assert self.own.function
        self.maker = Maker(self.own.function, str(device), requires_grad)
        self.variants = list(variants_of(self.maker, **choices))
        self.against = against
        self.standard = Standard(catalogue.built_in(self.settings)["eager"], against == "eager", memory_format)
        self.progress = progress
        self.asked_for_dtypes = choices["dtype"] is not None
        self.samples: list[Sample] = []  # by `case_id`
        self.rows: list[Row] = []
        self.configs: dict[str, int] = {}  # for each runner that has one forced: the number of its Triton config
        self.has_stopped_early = False
        self.not_covered: list[str] = []
        self.accepted: list[str] = []  # inputs that eager refuses

    def run(self, theirs: Any, large: bool) -> None:
        chooser = Chooser(self.maker, self.variants)
        samples, self.not_covered = chooser.theirs(theirs)
        to_compile = chooser.to_compile() if "compiled" in self.settings.runners else ()
        self._run_round([*samples, *chooser.generated()], to_compile)
        if not self.has_failed and any(row["status"] == "unsupported" for row in self.rows):
            self._run_round(chooser.in_place_of_the_declined(self._ran()))
        if not self.has_failed:
            self._run_each_config()
        if not self.has_failed and large:
            self._run_large(chooser.large(self._ran()))
        if not self.has_failed and self._ran():
            self.accepted = refusals.accepted(self.own, self._plainest())

    @property
    def has_failed(self) -> bool:
        return any(outcome_in(row).failed for row in self.rows)

    def _ran(self) -> list[Sample]:
        """The samples that the function itself did not decline."""
        rows = [row for row in self.rows if row["runner"] == self.own.name and row["status"] == "ok"]
        return [self.samples[number] for number in sorted(row["case_id"] for row in rows)]

    def _plainest(self) -> Case:
        ran = self._ran()
        return min(ran, key=lambda sample: (sample.plan.view != "whole", min(sample.plan.shape) < 2)).case

    def _run_round(self, samples: Iterable[Sample], to_compile: Iterable[Sample] = ()) -> None:
        numbers = self._numbered(samples)
        compiled = self._numbered(to_compile)
        batches = self._lanes(self.own, [*numbers, *compiled], Lane())
        if compiled:
            lane = Lane(checks_promises=False)
            gradings = [Verifying(k, self.samples[k], self.standard, lane) for k in compiled]
            batches.insert(0, tasks_of([self.settings.runners["compiled"]], gradings))
        self.has_stopped_early |= len(self._run(batches)) < sum(map(len, batches))

    def _run_each_config(self) -> None:
        assert self.own.function
        most = max(row.get("configs", 0) for row in self.rows)
        numbers = sorted(row["case_id"] for row in self.rows if row.get("configs", 0) > 1)
        for number in range(most if numbers else 0):
            name = f"{self.own.name} with config {number}"
            runner = replace(self.own, name=name, function=tuning.with_config(self.own.function, number))
            self.settings = self.settings.with_runners([*self.settings.runners.values(), runner])
            self.configs[name] = number
            for row in self._run(self._lanes(runner, numbers, Lane(checks_promises=False))):
                if "OutOfResources" in row["message"]:  # the tuner passes over a config that this card has no room for
                    row |= {"status": "unsupported"} | outcome_columns(Outcome("unsupported"))

    def _run_large(self, samples: list[Sample]) -> None:
        """One that runs out of time or memory says nothing of the function's values."""
        numbers = self._numbered(samples)
        batches = self._lanes(self.own, numbers, Lane(checks_promises=False, is_large=True))
        rows = {row["case_id"]: row for row in self._run(batches)}
        for number in numbers:
            row = rows.get(number)
            if not row or row["status"] == "timeout":
                lack = "time"
            elif row["status"] in ("error", "crashed") and _NO_MEMORY.search(row["message"]):
                lack = "memory"
            else:
                continue
            self.not_covered.append(f"{self.samples[number].plan.reason}, for lack of {lack}")
            if row:
                row |= outcome_columns(Outcome("not-compared"))

    def _numbered(self, samples: Iterable[Sample]) -> list[int]:
        first = len(self.samples)
        self.samples += samples
        return list(range(first, len(self.samples)))

    def _lanes(self, runner: Runner, numbers: list[int], lane: Lane) -> list[list[Any]]:
        """Each batch goes to a worker of its own, and so gets its own copy of `lane`."""
        gradings = [Verifying(k, self.samples[k], self.standard, lane) for k in numbers]
        return [tasks_of([kept_alive(runner)], gradings[k::_LANES]) for k in range(_LANES)]

    def _run(self, batches: list[list[Any]]) -> list[Row]:
        workers = min(usable_cores(), _LANES + 1) if self.maker.device == "cpu" else 1
        rows, interrupted = run_batches(list(filter(None, batches)), None, workers, self.progress)
        if interrupted:  # part of the cases must not pass for all of them
            raise KeyboardInterrupt
        for row in rows:
            if row.get("later"):  # so that it can be repeated
                self.samples[row["case_id"]] = self.samples[row["case_id"]]._replace(later=row["later"])
        self.rows += rows
        return rows

    def table(self) -> pd.DataFrame:
        """A sweep's table. Its index is each row's place in `rows`."""
        order = list(self.settings.runners)
        self.rows.sort(key=lambda row: (row["case_id"], order.index(row["runner"])))
        table = table_of([sample.case for sample in self.samples], self.rows, self.settings, self.against)
        table.insert(1, "reason", [self.samples[k].plan.reason for k in table["case_id"]])
        return table.drop(columns=PRIVATE, errors="ignore")

    def unreached_lines(self) -> list[str] | None:
        return lines.unreached([row["lines"] for row in self.rows if "lines" in row], self.own.files)


def _settings(function: Callable[..., Any], backend: Any, timeout: float | None) -> Settings:
    """The function under its own name, and then the compiled runner if there is a backend."""
    if not callable(function):
        raise ValueError(f"Expected a function, not {type(function).__name__}.")
    if backend == "eager":
        raise ValueError("The backend 'eager' runs no decomposition. Use 'aot_eager' or 'inductor'.")
    settings = make_settings([], backend or "inductor", dynamic=bool(backend), timeout=timeout, decomposition=function)
    shipped = settings.decomposition
    assert shipped
    if shipped.problem:
        raise ValueError(shipped.problem)
    if not (takes(shipped, "size") or takes(shipped, "scale_factor")):
        raise ValueError(
            f"{shipped.name} is called as F.interpolate is, so it needs a parameter named size or scale_factor. "
            "With ATen's signature, it needs one named output_size."
        )
    is_free = shipped.name.isidentifier() and shipped.name not in ("reference", *catalogue.BUILT_IN_NAMES)
    own = catalogue.users(shipped.name if is_free else "yours", function=shipped)
    return settings.with_runners([own, catalogue.built_in(settings)["compiled"]] if backend else [own])
