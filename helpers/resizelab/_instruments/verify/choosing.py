"""The samples of each round, for one function."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F

from ..._case.case import DTYPES, Case, check_runnable
from ..._runners.pytorch import takes
from ..sweeps.options import cases, listed
from . import fixed_plans, plans
from .samples import Maker, Sample, Variant, call_source

_AXES = {"linear": 1, "trilinear": 3}


def variants_of(maker: Maker, mode: Any, antialias: Any, axes: int | None, dtype: Any) -> Iterator[Variant]:
    """From the keywords of `verify`."""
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


def _variant_of(case: Case) -> Variant:
    return Variant(case.mode, case.antialias, case.input.ndim - 2, case.input.dtype)


@functools.lru_cache(maxsize=16)
def _drawn(factors: tuple[tuple[str, tuple[str, ...]], ...]) -> list[plans.Plan]:
    return list(plans.draw(dict(factors)))


class Chooser:
    """Where a method takes `ran`, those are the samples so far that the function did not decline."""

    def __init__(self, maker: Maker, variants: list[Variant]) -> None:
        self.maker = maker
        self.variants = variants

    def theirs(self, given: Any) -> tuple[list[Sample], list[str]]:
        """From the user's cases: the samples, and words for each case that cannot be one."""
        given = [given] if isinstance(given, Case) else given
        if not isinstance(given, Iterable) or isinstance(given, str | torch.Tensor):
            raise ValueError(f"cases must be a list or a dict of Cases, not {type(given).__name__}.")
        named = given if isinstance(given, Mapping) else {f"your case {k}": case for k, case in enumerate(given)}
        asked = [(variant.mode, variant.antialias) for variant in self.variants]
        samples = []
        left_out = []
        for name, case in named.items():
            check_runnable(case)
            sample = self.maker.theirs(str(name), case)
            if (case.mode, case.antialias) not in asked:
                left_out.append(f"{name}, as its mode or antialias is not one that was asked for: {case!r}")
            elif sample is None:
                left_out.append(f"{name}, as the function lacks one of its keywords: {case!r}")
            else:
                samples.append(sample)
        return samples, left_out

    def generated(self) -> Iterator[Sample]:
        yield from self._neighbours()
        for variant in self.variants:
            drawn = _drawn(tuple(self.maker.factors(variant).items()))
            yield from self._with_promises([*fixed_plans.special(variant.axes), *drawn], variant)

    def in_place_of_the_declined(self, ran: list[Sample]) -> Iterator[Sample]:
        """A declined case takes its pairs of levels with it. These have those pairs, of the levels that did run."""
        for variant in self.variants:
            tried = [sample.plan for sample in ran if _variant_of(sample.case) == variant]
            factors = {
                factor: [level for level in levels if any(plan.levels.get(factor) == level for plan in tried)]
                for factor, levels in self.maker.factors(variant).items()
            }
            yield from self._with_promises(plans.draw(factors, tried, seed=1), variant)

    def to_compile(self) -> Iterator[Sample]:
        main = self._main_variants()
        for variant in self.variants:
            for plan in fixed_plans.to_compile(variant.axes, variant in main):
                yield self.maker.sample(plan, variant)

    def large(self, ran: list[Sample]) -> list[Sample]:
        """The smallest first."""
        main = self._main_variants(ran)
        samples = [self.maker.sample(plan, variant) for variant in main for plan in fixed_plans.large(variant.axes)]
        return sorted(samples, key=lambda sample: sample.plan.cost)

    def _main_variants(self, ran: Sequence[Sample] = ()) -> list[Variant]:
        """One for each mode: in float32 if there is that, and not one that was always declined."""
        taken = {_variant_of(sample.case) for sample in ran}
        ranked = sorted(self.variants, key=lambda variant: (variant not in taken, variant.dtype != torch.float32))
        main: dict[tuple[str, bool], Variant] = {}
        for variant in ranked:
            main.setdefault((variant.mode, variant.antialias), variant)
        return list(main.values())

    def _with_promises(self, some: Iterable[plans.Plan], variant: Variant) -> Iterator[Sample]:
        """The smallest first, so that a fault is met where it is quickest to confirm.

        The promises take several calls each. So only the small samples of one dtype are held to all of them.
        """
        samples = [self.maker.sample(plan, variant) for plan in sorted(some, key=lambda plan: plan.cost)]
        is_main = variant in self._main_variants()
        for k, sample in enumerate(samples):
            yield sample if is_main and sample.plan.cost <= plans.USUAL_VALUES else sample._replace(turn=k)

    def _neighbours(self) -> Iterator[Sample]:
        """Each comes after a call that differs from it in one thing: of its plan, or else of its variant."""
        for variant in self.variants:
            for first, second in fixed_plans.neighbours(variant.axes):
                yield self._after(self.maker.sample(first, variant), self.maker.sample(second, variant))
        for number, (before, variant) in enumerate(itertools.pairwise(self.variants)):
            if before.axes == variant.axes:
                unseen = (21 + number,) * variant.axes
                plan = fixed_plans.in_axes(fixed_plans.PLAIN, variant.axes)
                plan = plan._replace(reason="after a call in another mode or dtype", size=unseen)
                yield self._after(self.maker.sample(plan, before), self.maker.sample(plan, variant))

    def _after(self, first: Sample, second: Sample) -> Sample:
        return second._replace(earlier=call_source(self.maker.function, first.case))
