"""The factors of a resize, and the plans that are drawn from them. A plan is a case with no mode or dtype yet."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial
from random import Random
from typing import NamedTuple

from ..._referee.definition import AXIS_NAMES
from .covering import Factors, Levels, Pair, Space, cover, pairs_of

WHOLE_RATIOS = {  # out/in
    "twice": Fraction(2),
    "3 times": Fraction(3),
    "4 times": Fraction(4),
    "8 times": Fraction(8),
    "a half": Fraction(1, 2),
    "a third": Fraction(1, 3),
    "a quarter": Fraction(1, 4),
    "the same": Fraction(1),
}
EXTREME = 40  # times: past the taps that a kernel has room for, and the sums that a half type can hold
RATIOS = {  # by their kind
    "fraction": ("other up", "other down"),
    "whole up": ("twice", "3 times", "4 times", "8 times"),
    "whole down": ("a half", "a third", "a quarter"),
    "the same": ("the same",),
    "ties": ("ties",),
    "one pixel": ("one pixel in", "one pixel out"),
    "40-fold": ("40-fold up", "40-fold down"),
}
_KINDS = {ratio: kind for kind, ratios in RATIOS.items() for ratio in ratios}
LENGTHS = {
    "small and odd": (5, 7, 9, 11, 13),
    "2 to 4": (2, 3, 4),
    "a small tile": (8, 16, 32),
    "a large tile": (64, 128, 256),
    "one past a tile": (17, 33, 65, 129, 257),
}
WITHOUT_GRADIENT = ("none", "no_grad", "inference")
OTHER_FACTORS = {
    "sides": ("unequal", "square input", "square output"),
    "batch": ("1", "2", "3", "9"),
    "channels": ("3", "1", "4", "5", "8", "16", "131"),
    "format": ("contiguous", "channels-last"),
    "view": ("whole", "batch slice", "channel slice", "crop", "gaps", "swapped axes", "stride 0", "x[0][None]"),
    "values": ("noise", "black", "nearly white", "hard edges", "large", "small"),
    "call": ("size", "exact scale", "inexact scale", "recomputed scale"),
    "align_corners": ("False", "True"),
    "gradient": ("as the output", "other format", "from sum", "from pooling", "from cat", *WITHOUT_GRADIENT),
}
MOST_VALUES = 140_000  # in an input or an output. Two sides of 257 pixels fit, twice.
USUAL_VALUES = 4_000
_FRACTIONS = (1.03, 1.2, 1.5, 1.5, 1.75, 2, 2.3, 2.7, 3.6, 6.4, 11.3)  # longer/shorter, before it is made inexact
# Some coordinates lie on a boundary between pixels, and the step is not exact in binary.
_TIES = ((12, 74), (14, 46), (12, 37), (45, 14), (14, 18), (4, 6), (26, 22), (20, 12))


class Plan(NamedTuple):
    reason: str
    shape: tuple[int, ...]  # of the input
    size: tuple[int, ...]  # of the output
    call: str = "size"
    align_corners: bool = False
    format: str = "contiguous"
    view: str = "whole"
    values: str = "noise"
    gradient: str = "as the output"
    levels: Levels = {}  # those that it was drawn from, if it was drawn

    @property
    def cost(self) -> int:
        """The values in its input or its output, whichever has more."""
        return math.prod(self.shape[:2]) * max(math.prod(self.shape[2:]), math.prod(self.size))

    @property
    def scales(self) -> tuple[float, ...]:
        """Scale factors that give its size."""
        scales = []
        for n, m in zip(self.shape[2:], self.size, strict=True):
            is_exact = self.call in ("size", "exact scale") and math.floor(n * (m / n)) == m
            scales.append(m / n if is_exact else _inexact_scale(n, m))
        return tuple(scales)


def _inexact_scale(n: int, m: int) -> float:
    """The one with the fewest decimals that takes n pixels to m and leaves a remainder, as 0.5 does for 13 to 6."""
    decimals = 1
    while True:
        scale = math.floor((m + 0.9) / n * 10**decimals) / 10**decimals
        if n * scale >= m + 0.25:
            return scale
        decimals += 1


def factors_for(axes: int) -> dict[str, tuple[str, ...]]:
    """The factor "ratio" is for one ratio on every axis. A "width ratio" is only the kind of that axis's ratio."""
    factors = {"ratio": tuple(_KINDS)}
    for name in AXIS_NAMES[-axes:]:
        factors[f"{name} ratio"] = tuple(RATIOS)
        factors[name] = tuple(LENGTHS)
    factors |= OTHER_FACTORS
    if axes == 1:
        factors["sides"] = ("unequal",)
    return factors


def draw(factors: Factors, tried: Iterable[Plan] = (), seed: int = 0) -> Iterator[Plan]:
    """Plans in which every pair of levels has met, unless it needs more than MOST_VALUES or was `tried`.

    Most resizes have one ratio on every axis, and so do fast paths. So each ratio first meets every other level in
    that way. Only then do the axes get ratios of their own.
    """
    random = Random(seed)
    names = [name for name in AXIS_NAMES if name in factors]
    alike = {factor: levels for factor, levels in factors.items() if not factor.endswith(" ratio")}
    apart = {factor: levels for factor, levels in factors.items() if factor != "ratio"}
    met = {pair for plan in tried for pair in tested_pairs(plan)}
    for some in alike, apart:
        if not all(some.values()):
            continue
        space = Space(some, partial(_cost, names), _is_tested, USUAL_VALUES)
        for pair, levels, case_seed in cover(space, met, random):
            plan = _plan(names, levels, case_seed)
            assert plan
            met.update(tested_pairs(plan))
            yield plan._replace(reason="; ".join(f"{factor}: {level}" for factor, level in sorted(pair)))


def _on_each_axis(names: list[str], levels: Levels) -> Levels:
    """With the kind of a ratio that all axes share given to each of them."""
    if "ratio" not in levels:
        return levels
    return levels | {f"{name} ratio": _KINDS[levels["ratio"]] for name in names}


def tested_pairs(plan: Plan) -> list[Pair]:
    return [pair for pair in pairs_of(plan.levels) if _is_tested(pair, plan.levels)]


def _is_tested(pair: Pair, levels: Levels) -> bool:
    """Black hides most faults, and equal planes hide a mix-up of them.

    A tie has lengths of its own, and a square takes its length from the last axis.
    """
    factors = {factor for factor, _ in pair}
    if levels["values"] == "black" and "values" not in factors:
        return False
    if levels["view"] == "stride 0" and "view" not in factors and factors & {"batch", "channels"}:
        return False
    for name in factors.intersection(AXIS_NAMES):
        if levels.get("ratio", levels.get(f"{name} ratio")) == "ties":
            return False
        if levels["sides"] != "unequal" and name != "width":
            return False
    return True


def _cost(names: list[str], levels: Levels, seed: int) -> float:
    plan = _plan(names, levels, seed)
    return plan.cost if plan and plan.cost <= MOST_VALUES else math.inf


def _plan(names: list[str], levels: Levels, seed: int) -> Plan | None:
    """None if the levels cannot go together."""
    levels = _on_each_axis(names, levels)
    random = Random(seed)
    sides = levels["sides"]
    side_of_a_square = random.choice(LENGTHS[levels["width"]])
    sizes = []
    for name in names:
        if sides == "unequal":
            length = random.choice(LENGTHS[levels[name]])
            is_of_input = random.random() < 1 / 2
        else:
            length = side_of_a_square
            is_of_input = sides == "square input"
        ratio = levels.get("ratio") or random.choice(RATIOS[levels[f"{name} ratio"]])
        sizes.append(_axis(ratio, length, is_of_input, random))
    ins, outs = zip(*sizes, strict=True)
    batch, channels = int(levels["batch"]), int(levels["channels"])
    view = levels["view"]
    if (sides == "square input" and len(set(ins)) > 1) or (sides == "square output" and len(set(outs)) > 1):
        return None
    if view == "stride 0" and batch * channels == 1:
        return None
    if view == "x[0][None]" and batch > 1:
        return None
    return Plan(
        reason="",
        shape=(batch, channels, *ins),
        size=outs,
        call=levels["call"],
        align_corners=levels["align_corners"] == "True",
        format=levels["format"],
        view=view,
        values=levels["values"],
        gradient=levels["gradient"],
        levels=levels,
    )


def _axis(ratio: str, length: int, is_of_input: bool, random: Random) -> tuple[int, int]:
    """The lengths in and out. `length` is that of the side asked for, if the ratio allows, and else of the other."""
    if ratio == "ties":
        return random.choice(_TIES)
    if ratio == "one pixel in":
        return 1, length
    if ratio == "one pixel out":
        return length, 1
    if ratio in WHOLE_RATIOS:
        grows = WHOLE_RATIOS[ratio] > 1
        times = int(max(WHOLE_RATIOS[ratio], 1 / WHOLE_RATIOS[ratio]))
        is_the_longer = is_of_input != grows and length % times == 0 and length > times
        shorter = length // times if is_the_longer else length
        longer = shorter * times
    elif ratio in ("other up", "other down"):
        grows = ratio == "other up"
        shorter, longer = _in_no_whole_ratio(length, is_of_input != grows, random.choice(_FRACTIONS))
    else:
        grows = ratio == "40-fold up"
        shorter = max(2, length // (2 * EXTREME))
        longer = length if length >= EXTREME * shorter else EXTREME * shorter + length
    return (shorter, longer) if grows else (longer, shorter)


def _in_no_whole_ratio(length: int, is_the_longer: bool, times: float) -> tuple[int, int]:
    """A shorter and a longer length, one of which is `length`."""
    if is_the_longer:
        for shorter in range(max(2, int(length / times)), length):
            if length % shorter:
                return shorter, length
    longer = math.ceil(length * times)
    return length, longer if longer % length else longer + 1
