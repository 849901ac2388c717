"""Find the simplest recipe that reproduces an output. A cause is confirmed on every element, never looked up."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from . import rounding
from .arrays import chunks, difference, largest_in, rms, sample, saturate
from .bound import Arithmetic
from .problem import Check, Problem
from .recipe import Recipe
from .screen import Screen
from .switches import Switch, switches

Suspect = tuple[Switch, ...]
_SMALL = 4096  # elements. On a larger output, fitted numbers are tried only when no fixed recipe fits.
_CONFIRMED = 8  # of the suspects of one rank that pass the screen, best first


class Diagnosis(NamedTuple):
    causes: list[tuple[str, str]]  # each id, with words that follow "it"
    others: list[str]  # other recipes that fit as well
    recipe: Recipe | None = None


def side_effects(problem: Problem, output: np.ndarray, recipe: Recipe, check: Check) -> list[tuple[str, str]]:
    """The causes that show once a recipe fits: ties, non-finite values and truncation."""
    words = {
        "tie": "takes the other pixel at {}, where the coordinate is within its own rounding of a boundary",
        "non-finite": "differs at {} next to NaN, infinite or overflowing input, where 0 × inf and inf - inf are NaN",
    }
    found = [(cause, words[cause].format(f"{n:,} value{'s' * (n > 1)}")) for cause, n in check.excused.items()]
    if (bias := rounding.truncation(problem, output, recipe, check.expected)) is not None:
        found.append(("truncation", f"truncates where it should round (its mean signed error is {bias:.2g})"))
    return found


def diagnose(problem: Problem, output: np.ndarray, outside: np.ndarray) -> Diagnosis | None:
    """Prefer the fewest switches, then the fewest fitted numbers, then `scale`. Narrower arithmetic comes last."""
    search = _Search(problem, output, outside)
    own = problem.arithmetic
    usual = [switch for switch in search.switches if not switch.rare]
    found, count = None, 0
    for count in range(1, len({switch.cause for switch in usual}) + 1):
        if found := search.best(_combine(usual, count), own):
            break
    if found and (count == 1 or output.size > _SMALL):
        return found
    unusual = [s for n in (1, 2) for s in _combine(search.switches, n) if any(switch.rare for switch in s)]
    unusual += search.fitted(usual)
    if found:
        return search.ranked([suspect for suspect in unusual if len(suspect) < count], own) or found
    if found := search.ranked(unusual, own):
        return found
    everything: list[Suspect] = [()]
    if output.size <= _SMALL or np.count_nonzero(outside) > 3:  # else the definition fits all but a few strays
        everything += [*(s for n in range(1, 6) for s in _combine(usual, n)), *unusual]
    return next(filter(None, (search.ranked(everything, other) for other in rounding.narrower(own))), None)


def _combine(options: Sequence[Switch], count: int) -> Iterator[Suspect]:
    groups: dict[str, list[Switch]] = {}
    for switch in options:
        groups.setdefault(switch.cause, []).append(switch)
    for chosen in itertools.combinations(groups.values(), count):
        yield from itertools.product(*chosen)


class _Search:
    def __init__(self, problem: Problem, output: np.ndarray, outside: np.ndarray) -> None:
        self.problem, self.output, self.outside = problem, output, outside
        self.switches = switches(problem, output)
        self.screen = Screen(problem, output, self._worst())
        self.widespread = int(outside.any(axis=(0, 1)).sum()) >= 3
        self.before = rms(self.screen.residual(problem.recipe)[0])

    def _worst(self) -> tuple[int, ...]:
        """The worst finite element of those that raised the alarm."""
        found = []
        for where in chunks(self.output.shape):
            want = saturate(self.problem.expected[where], self.output.dtype)
            error = np.fmax(np.abs(difference(self.output[where], want)), 1e-300) * self.outside[where]
            found.append(largest_in(error, where))
        return max(found)[1]

    def recipe(self, suspect: Suspect) -> Recipe:
        return reduce(lambda recipe, switch: switch.apply(recipe), suspect, self.problem.recipe)

    def fitted(self, usual: Sequence[Switch]) -> list[Suspect]:
        """A fitted shift and coefficient, alone or on top of one fixed switch."""
        loosest = max(self.screen.tolerance(a) for a in rounding.narrower(self.problem.arithmetic) if a.storage)
        bases = [(), *((s,) for s in usual if s.cause != "filter"), *((s,) for s in self.switches if s.cause == "axes")]
        return [(*base, *fit) for base in bases for fit in self.screen.fits(self.recipe(base), loosest, not base)]

    def ranked(self, suspects: Iterable[Suspect], arithmetic: Arithmetic) -> Diagnosis | None:
        def rank(suspect: Suspect) -> tuple[int, int]:
            return len(suspect), sum(switch.fitted for switch in suspect)

        groups = itertools.groupby(sorted(suspects, key=rank), key=rank)
        return next(filter(None, (self.best(group, arithmetic) for _, group in groups)), None)

    def best(self, suspects: Iterable[Suspect], arithmetic: Arithmetic) -> Diagnosis | None:
        """Confirm suspects of one rank. The first is the answer, and others with other causes are mentioned."""
        tolerance, scored = self.screen.tolerance(arithmetic), []
        for suspect in suspects:
            score = self.screen.score(self.recipe(suspect), tolerance)
            if score < math.inf and self._improves(suspect, score, arithmetic):
                # Scores that differ only by noise keep the order in which the switches are listed.
                level = round(4 * math.log2(max(score, tolerance * 1e-3, 1e-300)))
                scored.append((all(switch.cause != "scale" for switch in suspect), level, suspect))
        scored.sort(key=lambda entry: entry[:2])
        fits: dict[frozenset[str], list[tuple[str, str]]] = {}
        ceiling, recipes = math.inf, []
        for _, group in itertools.groupby(scored, key=lambda entry: entry[0]):
            for _, level, suspect in itertools.islice(group, _CONFIRMED):
                ids = frozenset(switch.cause for switch in suspect)
                wanted = ids not in fits and len(fits) < 3 and level <= ceiling
                if wanted and (causes := self._confirm(suspect, arithmetic)):
                    fits[ids] = causes
                    recipes.append(self.recipe(suspect))
                    if self.output.size > _SMALL:  # a check is dear, so other fits must have screened as well
                        ceiling = min(ceiling, level + 1)
        if not fits:
            return None
        first, *others = fits.values()
        return Diagnosis(first, [" and ".join(words for _, words in other) for other in others], recipes[0])

    def _improves(self, suspect: Suspect, score: float, arithmetic: Arithmetic) -> bool:
        """A suspect must bring the errors down, and not merely have a wider bound around them."""
        if all(switch.cause == "clamp" for switch in suspect) or self.before == 0:
            return True
        free = any(switch.fitted or switch.cause == "precision" for switch in suspect)
        narrow = arithmetic != self.problem.arithmetic and arithmetic.name != "whole numbers"
        return score < self.before * (0.34 if narrow else 0.7 if free else 1.15)

    def _closer(self, check: Check) -> bool:
        """Whether the recipe is nearer than the reference to the elements that raised the alarm."""
        where = np.unravel_index(np.flatnonzero(self.outside[self.screen.planes[0]])[:10_000], self.output.shape[2:])
        got, new, old = (a[self.screen.planes[0]][where] for a in (self.output, check.expected, self.problem.expected))
        after, before = (np.nansum(np.abs(difference(got, saturate(want, got.dtype)))) for want in (new, old))
        return bool(after <= 0.9 * before)

    def _confirm(self, suspect: Suspect, arithmetic: Arithmetic) -> list[tuple[str, str]] | None:
        problem, output, recipe = self.problem, self.output, self.recipe(suspect)
        # Another recipe may well compute its coordinates another way, as grid_sample does. But a stray pixel or two
        # must not be "explained" by that wider bound alone.
        wide = recipe.axes != problem.recipe.axes and not recipe.axes[0].filter.copies and self.widespread
        numbers = sum(switch.fitted for switch in suspect)
        lazy = not numbers and arithmetic == problem.arithmetic
        check = problem.check(output, recipe, arithmetic._replace(row_wide=wide), lazy)
        if check.outside.any():
            return None
        if any(switch.cause != "clamp" for switch in suspect) and not check.excused and not self._closer(check):
            return None
        if numbers:  # a few outputs can be fitted by anything
            new, old, bound = sample(check.expected, problem.expected, check.bound)
            if len(np.unique(new[np.abs(difference(new, old)) > bound / 4])) < 3 * numbers + 2:
                return None
        causes = [(switch.cause, switch.words) for switch in suspect] + side_effects(problem, output, recipe, check)
        if arithmetic == problem.arithmetic or arithmetic.whole == 1 and causes and causes[-1][0] == "truncation":
            return causes
        tight = problem.check(output, recipe, problem.arithmetic._replace(row_wide=wide)).bound
        if not rounding.is_narrower(problem, output, arithmetic, check, tight):
            return None
        words = f"takes a step in {arithmetic.name} (across the image, its errors have the size of that rounding)"
        return [*causes, ("precision", words)]
