"""A covering array: a few choices of levels, in which every pair of levels has met."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

Factors = Mapping[str, Sequence[str]]  # each factor's levels, the plainest first
Levels = dict[str, str]  # one level for each factor
Pair = frozenset[tuple[str, str]]  # two factors, each with a level

_GROWTH = 3  # times its cost, that one level may make a case if a pair then meets for the first time
_STARTS = 60  # random tries at a case that holds a pair, after which the pair counts as impossible


class Space(NamedTuple):
    """What to cover. A seed fixes whatever the levels leave open."""

    factors: Factors
    cost: Callable[[Levels, int], float]  # of some levels and a seed: infinite if they cannot go together
    is_tested: Callable[[Pair, Levels], bool]  # whether a case with these levels really puts the pair to the test
    usual_cost: float  # a case costs more only for the sake of a pair that has not met


def pairs_of(levels: Levels) -> list[Pair]:
    return [frozenset(pair) for pair in itertools.combinations(levels.items(), 2)]


def all_pairs(factors: Factors) -> list[Pair]:
    return [
        frozenset({(first, a), (second, b)})
        for first, second in itertools.combinations(factors, 2)
        for a, b in itertools.product(factors[first], factors[second])
    ]


def cover(space: Space, met: set[Pair], random: Random) -> Iterator[tuple[Pair, Levels, int]]:
    """For each case: the pair that it was drawn for, its levels and its seed. The caller adds its pairs to `met`.

    It is greedy: start from a pair that has not met, and give each other factor the level that meets the most others
    for the first time.
    """

    def choices(pair: Pair) -> int:
        return math.prod(len(space.factors[factor]) for factor, _ in pair)

    # The two largest factors need the most cases. The other pairs mostly fit into those.
    for pair in sorted(all_pairs(space.factors), key=choices, reverse=True):
        start = None if pair in met else _start(space, pair, random)
        if start:
            levels, seed = start
            yield pair, _improved(space, pair, levels, seed, met, random), seed


def _start(space: Space, pair: Pair, random: Random) -> tuple[Levels, int] | None:
    """Some levels that hold the pair, and a seed. Each further try strays more from the plainest levels."""
    for tries in range(_STARTS):
        levels = {}
        for factor, options in space.factors.items():
            strays = random.random() < tries / _STARTS
            levels[factor] = random.choice(options) if strays else options[0]
        levels.update(pair)
        seed = random.getrandbits(32)
        if space.is_tested(pair, levels) and space.cost(levels, seed) < math.inf:
            return levels, seed
    return None


def _improved(space: Space, pair: Pair, levels: Levels, seed: int, met: set[Pair], random: Random) -> Levels:
    """With each factor outside the pair set in turn."""
    settled = dict(pair)
    free = [factor for factor in space.factors if factor not in settled]
    random.shuffle(free)
    for factor in free:
        options = random.sample(space.factors[factor], len(space.factors[factor]))
        # Where nothing is gained, the plain level comes up half of the time: fast paths are for plain cases.
        if random.random() < 1 / 2:
            options.insert(0, space.factors[factor][0])
        gains = {level: _gain(space.factors, (factor, level), settled, met) for level in options}
        so_far = max(space.usual_cost, space.cost(levels, seed))
        for level in sorted(options, key=gains.__getitem__, reverse=True):
            changed = levels | {factor: level}
            allowed = _GROWTH * so_far if gains[level] else so_far
            if space.is_tested(pair, changed) and space.cost(changed, seed) <= allowed:
                levels = changed
                break
        settled[factor] = levels[factor]
    return levels


def _gain(factors: Factors, choice: tuple[str, str], settled: Levels, met: set[Pair]) -> int:
    """A new pair counts for more the more levels its other factor has, as each of those comes up less often."""
    return sum(len(factors[other[0]]) ** 2 for other in settled.items() if frozenset({choice, other}) not in met)
