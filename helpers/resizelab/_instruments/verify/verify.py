"""Whether a function is a right resize: the rounds of samples, each run only if those before it passed."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
import torch.nn.functional as F

from ..._case.case import DTYPES, Case, check_runnable
from ..._judge.outcome import Outcome
from ..._runners import catalogue
from ..._runners.pytorch import takes
from ..._runners.runner import Runner, Settings
from ..._workers.environment import usable_cores
from ..._workers.settings import make_settings
from ..sweeps.options import cases, listed
from ..sweeps.sweep import Row, check_against, outcome_columns, outcome_in, run_batches, table_of, tasks_of
from . import fixed_plans, lines, plans, refusals, tuning
from .grading import PRIVATE, Lane, Standard, Verifying, kept_alive
from .samples import Maker, Sample, Variant, call_source

_AXES = {"linear": 1, "trilinear": 3}
_LANES = 2  # batches, on any machine, so that no outcome depends on its cores
_NO_MEMORY = re.compile(r"MemoryError|out of memory|can't allocate memory|Unable to allocate|memory ran out", re.I)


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
        self.variants = list(_variants(self.maker, **choices))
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
        samples = [*self._theirs(theirs), *self._neighbours()]
        for variant in self.variants:
            drawn = _drawn(tuple(self.maker.factors(variant).items()))
            samples += self._made([*fixed_plans.special(variant.axes), *drawn], variant)
        self._run_round(samples, self._to_compile())
        if not self.has_failed:
            self._run_round(list(self._in_place_of_the_declined()))
        if not self.has_failed:
            self._run_each_config()
        if not self.has_failed and large:
            self._run_large()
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

    def _made(self, some: Iterable[plans.Plan], variant: Variant) -> list[Sample]:
        """The smallest first, so that a fault is met where it is quickest to confirm.

        The promises take several calls each. So only the small samples of one dtype are held to all of them.
        """
        samples = [self.maker.sample(plan, variant) for plan in sorted(some, key=lambda plan: plan.cost)]
        small = [sample for sample in samples if sample.plan.cost <= plans.USUAL_VALUES] or samples[:1]
        laters = itertools.cycle([call_source(self.maker.function, sample.case) for sample in reversed(small)])
        held_to_all = len(small) if variant in self._main_variants() else 0
        return [
            sample._replace(later=next(laters), turn=None if k < held_to_all else k) for k, sample in enumerate(samples)
        ]

    def _theirs(self, given: Any) -> Iterator[Sample]:
        given = [given] if isinstance(given, Case) else given
        if not isinstance(given, Iterable) or isinstance(given, str | torch.Tensor):
            raise ValueError(f"cases must be a list or a dict of Cases, not {type(given).__name__}.")
        named = given if isinstance(given, Mapping) else {f"your case {k}": case for k, case in enumerate(given)}
        for name, case in named.items():
            check_runnable(case)
            sample = self.maker.theirs(str(name), case)
            if (case.mode, case.antialias) not in [variant[:2] for variant in self.variants]:
                self.not_covered.append(f"{name}, as its mode or antialias is not one that was asked for: {case!r}")
            elif sample is None:
                self.not_covered.append(f"{name}, as the function lacks one of its keywords: {case!r}")
            else:
                yield sample

    def _neighbours(self) -> Iterator[Sample]:
        """Each comes after a call that differs from it in one thing: of its plan, or else of its variant."""
        function = self.maker.function
        for variant in self.variants:
            for first, second in fixed_plans.neighbours(variant.axes):
                earlier = call_source(function, self.maker.sample(first, variant).case)
                yield self.maker.sample(second, variant)._replace(earlier=earlier)
        for number, (before, variant) in enumerate(itertools.pairwise(self.variants)):
            if before.axes == variant.axes:
                plan = fixed_plans.in_axes(fixed_plans.PLAIN, variant.axes)
                plan = plan._replace(reason="after a call in another mode or dtype", size=(21 + number,) * variant.axes)
                earlier = call_source(function, self.maker.sample(plan, before).case)
                yield self.maker.sample(plan, variant)._replace(earlier=earlier)

    def _in_place_of_the_declined(self) -> Iterator[Sample]:
        """A declined case takes its pairs of levels with it. These have those pairs, of the levels that did run."""
        ran = self._ran()
        if all(row["status"] == "ok" for row in self.rows):
            return
        for variant in self.variants:
            tried = [sample.plan for sample in ran if _variant_of(sample.case) == variant and sample.plan.levels]
            factors = {
                factor: [level for level in levels if any(plan.levels.get(factor) == level for plan in tried)]
                for factor, levels in self.maker.factors(variant).items()
            }
            yield from self._made(plans.draw(factors, tried, seed=1), variant)

    def _main_variants(self) -> list[Variant]:
        """One for each mode: in float32 if there is that, and not one that was always declined."""
        ran = {_variant_of(sample.case) for sample in self._ran()}
        main: dict[Any, Variant] = {}
        for variant in sorted(self.variants, key=lambda variant: (variant not in ran, variant.dtype != torch.float32)):
            main.setdefault((variant.mode, variant.antialias), variant)
        return list(main.values())

    def _to_compile(self) -> list[Sample]:
        if "compiled" not in self.settings.runners:
            return []
        main = self._main_variants()
        return [
            self.maker.sample(plan, variant)
            for variant in self.variants
            for plan in fixed_plans.to_compile(variant.axes, variant in main)
        ]

    def _run_round(self, samples: list[Sample], to_compile: Iterable[Sample] = ()) -> None:
        numbers = self._numbered(samples)
        compiled = self._numbered(to_compile)
        batches = self._lanes(self.own, [*numbers, *compiled], checks_promises=True)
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
            for row in self._run(self._lanes(runner, numbers, checks_promises=False)):
                if "OutOfResources" in row["message"]:  # the tuner passes over a config that this card has no room for
                    row |= {"status": "unsupported"} | outcome_columns(Outcome("unsupported"))

    def _run_large(self) -> None:
        """One that runs out of time or memory says nothing of the function's values."""
        samples = [self.maker.sample(plan, v) for v in self._main_variants() for plan in fixed_plans.large(v.axes)]
        numbers = sorted(self._numbered(samples), key=lambda number: self.samples[number].plan.cost)
        batches = self._lanes(self.own, numbers, checks_promises=False)
        rows = {row["case_id"]: row for row in self._run(batches)}
        for number in sorted(numbers):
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

    def _lanes(self, runner: Runner, numbers: list[int], checks_promises: bool) -> list[list[Any]]:
        return [self._batch(runner, numbers[k::_LANES], checks_promises) for k in range(_LANES)]

    def _batch(self, runner: Runner, numbers: list[int], checks_promises: bool) -> list[Any]:
        lane = Lane(checks_promises)
        return tasks_of([kept_alive(runner)], [Verifying(k, self.samples[k], self.standard, lane) for k in numbers])

    def _run(self, batches: list[list[Any]]) -> list[Row]:
        workers = min(usable_cores(), _LANES + 1) if self.maker.device == "cpu" else 1
        rows, interrupted = run_batches(list(filter(None, batches)), None, workers, self.progress)
        if interrupted:  # part of the cases must not pass for all of them
            raise KeyboardInterrupt
        self.rows += rows
        return rows

    def table(self) -> pd.DataFrame:
        """A sweep's table. Its index is each row's place in `rows`."""
        order = list(self.settings.runners)
        self.rows.sort(key=lambda row: (row["case_id"], order.index(row["runner"])))
        table = table_of([sample.case for sample in self.samples], self.rows, self.settings, self.against)
        table.insert(1, "reason", [self.samples[k].plan.reason for k in table["case_id"]])
        return table.drop(columns=PRIVATE, errors="ignore")

    def unreached_lines(self) -> list[str]:
        return lines.unreached((row["lines"] for row in self.rows if "lines" in row), self.own.files)


@functools.lru_cache(maxsize=16)
def _drawn(factors: tuple[tuple[str, tuple[str, ...]], ...]) -> list[plans.Plan]:
    return list(plans.draw(dict(factors)))


def _variant_of(case: Case) -> Variant:
    return Variant(case.mode, case.antialias, case.input.ndim - 2, case.input.dtype)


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


def _variants(maker: Maker, mode: Any, antialias: Any, axes: int | None, dtype: Any) -> Iterator[Variant]:
    if axes not in (None, 1, 2, 3):
        raise ValueError(f"axes must be 1, 2 or 3, not {axes!r}.")
    for name, values in {"mode": listed(mode), "antialias": listed(antialias)}.items():
        if not values or (len(values) > 1 and not takes(maker.function, name)):
            raise ValueError(f"{name}={values!r} cannot be used: give one value, or several if the function takes it.")
    for each in listed(mode):
        count = axes or _AXES.get(str(each), 2)
        flags = True if each == "lanczos" else antialias  # it has no other form
        dtypes = list(DTYPES) if dtype is None else dtype
        small = cases(shape=(1, 1, *[4] * count), dtype=dtypes, device=maker.device, mode=each, antialias=flags, size=3)
        yield from dict.fromkeys(_variant_of(case) for case in small if dtype is not None or _eager_takes(case))


def _eager_takes(case: Case) -> bool:
    try:
        F.interpolate(case.input, **case.keywords)
    except (RuntimeError, NotImplementedError):
        return False
    return True
