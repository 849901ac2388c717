"""Failing runs for each level of each factor. The levels are read off the cases that ran, so a count is never false."""

import math
from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import NamedTuple

from ..._case.case import Case, output_shape, per_axis
from ..._case.tensors import dtype_name, memory_format
from ..._judge.wording import counted
from ..._referee.definition import AXIS_NAMES
from .covering import Levels
from .plans import EXTREME, WHOLE_RATIOS
from .samples import THEIRS, Sample

_RATIO_NAMES = {ratio: name for name, ratio in WHOLE_RATIOS.items()}
LEAST_TELLING = 0.1  # for a factor to be shown after the first
_MOST_SAID = 5  # levels in one line


class Count(NamedTuple):
    level: str
    failing: list[int]  # rows of the table
    rows: list[int]

    @property
    def rate(self) -> float:
        return len(self.failing) / len(self.rows)

    def __str__(self) -> str:
        return f"{self.level} {len(self.failing):,} of {len(self.rows):,}"


class Factor(NamedTuple):
    name: str
    counts: list[Count]  # the highest rate first
    telling: float  # the share of the variance in failing that its levels account for, less what chance would

    def __str__(self) -> str:
        """As in "align_corners: False 150 of 195, True 0 of 195"."""
        counts = self.counts
        if len(counts) > _MOST_SAID:
            kept = min(_MOST_SAID - 1, sum(bool(count.failing) for count in counts))
            failing = [row for count in counts[kept:] for row in count.failing]
            rows = [row for count in counts[kept:] for row in count.rows]
            counts = [*counts[:kept], Count("all others", failing, rows)]
        return f"{self.name}: {', '.join(map(str, counts))}"


def count(levels: Mapping[int, Levels], failing: Collection[int]) -> list[Factor]:
    """`levels` has those of each row that counts. It gives the factors that vary, the most telling first."""
    failing = set(failing).intersection(levels)
    by_factor: dict[str, dict[str, Count]] = {}
    for row, its_levels in levels.items():
        for factor, level in its_levels.items():
            found = by_factor.setdefault(factor, {}).setdefault(level, Count(level, [], []))
            found.rows.append(row)
            if row in failing:
                found.failing.append(row)
    factors = []
    for name, by_level in by_factor.items():
        counts = sorted(by_level.values(), key=lambda count: (-count.rate, -len(count.rows)))
        if len(counts) > 1:
            factors.append(Factor(name, counts, _telling(counts)))
    return sorted(factors, key=lambda factor: -factor.telling)


def _telling(counts: list[Count]) -> float:
    runs = sum(len(count.rows) for count in counts)
    rate = sum(len(count.failing) for count in counts) / runs
    if rate in (0, 1):
        return 0.0
    between = sum(len(count.rows) * (count.rate - rate) ** 2 for count in counts)
    return (between / (rate * (1 - rate)) - (len(counts) - 1)) / runs


def levels_of(sample: Sample) -> Levels:
    case = sample.case
    plan = sample.plan
    batch, channels, *lengths = case.input.shape
    levels = {
        "mode": case.mode,
        "antialias": str(case.antialias),
        "dtype": dtype_name(case.input.dtype),
        "align_corners": str(bool(case.align_corners)),
        "call": _call(case),
        "batch": counted(batch, "item"),
        "channels": counted(channels, "channel"),
        "format": memory_format(case.input).replace("_", "-") if plan.values == THEIRS else plan.format,
        "view": THEIRS if plan.values == THEIRS else plan.view,
        "values": plan.values,
        "gradient": plan.gradient,
        "output's size": _magnitude(math.prod(output_shape(case))),
    }
    for name, n, m in zip(AXIS_NAMES[-len(lengths) :], lengths, case.output_size, strict=True):
        levels[f"{name}'s ratio"] = _ratio(n, m)
        levels[f"input's {name}"] = _length(n)
        levels[f"output's {name}"] = _length(m)
    if len(lengths) > 1:
        levels["input's sides"] = "equal" if len(set(lengths)) == 1 else "unequal"
        levels["output's sides"] = "equal" if len(set(case.output_size)) == 1 else "unequal"
    return levels


def _call(case: Case) -> str:
    if case.scale_factor is None:
        return "size"
    if case.recompute_scale_factor:
        return "recomputed scale"
    products = [n * scale for n, scale in zip(case.input.shape[2:], per_axis(case.scale_factor, case), strict=True)]
    return "exact scale" if all(map(math.isclose, products, case.output_size)) else "inexact scale"


def _ratio(n: int, m: int) -> str:
    if n != m and 1 in (n, m):
        return "one pixel in" if n == 1 else "one pixel out"
    if max(n, m) >= EXTREME * min(n, m):
        return "40-fold up" if m > n else "40-fold down"
    return _RATIO_NAMES.get(Fraction(m, n), "other up" if m > n else "other down")


def _length(n: int) -> str:
    if n > 1024:
        return "over 1,024 pixels"
    if n % 8 == 0:
        return "64 divides it" if n % 64 == 0 else "8 but not 64 divides it"
    if n > 64:
        return "other over 64 pixels"
    return "1 pixel" if n == 1 else "2 to 7 pixels" if n < 8 else "other 9 to 63 pixels"


def _magnitude(values: int) -> str:
    if values < 100:
        return "under 100 values"
    least = 10 ** (len(str(values)) - 1)
    return f"{least:,} to {10 * least - 1:,} values"
