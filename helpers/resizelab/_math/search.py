"""Find the simplest recipe that reproduces an output, and predicts that for an input that it was not fitted on."""

import itertools
import math
from collections.abc import Iterable, Iterator

from . import crops, fitting, nudges, suspects
from .arrays import rms
from .coarse import COARSE_COORDINATES, COARSE_WEIGHTS
from .confirming import Confirmer
from .experiments import Experiments
from .fit import Fit
from .problem import Check
from .recipe import Recipe

_MOST_NEAR = 10  # suspects of one level that are looked at closely
_BASES = 2  # the best suspects, on which coarse weights are tried
_TELLING_ROWS, _TELLING_JUMPS = 5, 40  # pixels on an axis that pin down a smooth filter's grid, and a jumping one's
_TELLING = 4096  # elements of output, beyond which only recipes that are truly alike fit the same noise
_FINER = 0.95  # of the plain error: below this a coarse weight is checked, as rounding can all but drown its effect
_STRAYS = 0.1  # of a row or column of noise: a wrong pixel would spoil at least half
_ALIKE = 1.1  # times the best score


class Search(Confirmer):
    """It chooses which suspects are confirmed, and in what order."""

    def __init__(self, experiments: Experiments, check: Check | None = None) -> None:
        super().__init__(experiments, check)
        self.noise_floor = self.patch.ceiling(self.definition.recipe, self.definition.arithmetic) / 100
        self.scores: dict[Recipe, float] = {}

    def simplest(self) -> list[Fit]:
        """The recipes with the fewest causes that fit, the likeliest first. Empty if there is none."""
        by_causes: dict[tuple[str, ...], Fit] = {}
        if self._copies_but_for_strays():
            found = list(filter(None, [self.confirm(self.definition.recipe)]))
        else:
            found = self._fixed() or self.beyond_fixed()
        for fit in sorted(found, key=self._cost):
            by_causes.setdefault(fit.causes(self.definition), fit)
        fits = list(by_causes.values())
        if not fits or self._cost(fits[0])[0] == 0 and not fits[0].breaks_ties:
            return fits[:1]
        rivals = [fit for fit in fits if self._cost(fit)[0] <= max(self._cost(fits[0])[0], 1)]
        return self._told_apart(rivals) if len(rivals) > 1 or self._could_be_chance(rivals[0]) else rivals

    def bias(self) -> list[Fit]:
        """For an output within its bound: the definition with a bias, or an offset in its levels, if that fits."""
        fit = self.confirm(self.definition.recipe)
        return [fit] if fit and (fit.bias or fit.recipe.gain and self.definition.arithmetic.whole) else []

    def _copies_but_for_strays(self) -> bool:
        """Whether nearest is right in most of every row and column. Another grid or filter would spoil whole ones."""
        noise = self.experiments.noise
        if not noise or self.definition.transpose or not self.definition.recipe.axes[0].filter.copies:
            return False
        outside = noise.problem.check(noise.output).outside
        across = (tuple(j for j in range(outside.ndim) if j != k) for k in range(2, outside.ndim))
        return all(outside.mean(axis=others).max() < _STRAYS for others in across)

    def _could_be_chance(self, fit: Fit) -> bool:
        """Whether so few rows show its grid or filter that another could be alike at this size."""
        if not {"scale", "alignment", "filter", "crop"} & set(fit.causes(self.definition)):
            return False
        if fit.recipe.axes[0].filter.jumps and all(axis.n_in % axis.n_out == 0 for axis in fit.recipe.axes):
            return True  # at a whole step, every row tells the same
        enough = _TELLING_JUMPS if fit.recipe.axes[0].filter.jumps else _TELLING_ROWS
        return max(min(axis.n_in, axis.n_out) for axis in fit.recipe.axes) < enough

    def _cost(self, fit: Fit) -> tuple[int, bool]:
        """A scale wins a draw: of all faults, it is the one that torch's kernels have."""
        causes = set(fit.causes(self.definition)) - {"tie", "clamp"}
        return len(causes), "scale" not in causes

    def _fixed(self) -> list[Fit]:
        fits: list[Fit] = []
        for level, recipes in enumerate(suspects.geometries(self.definition.recipe, not self.definition.transpose)):
            if fits:
                best = min(fits, key=self._cost)
                is_telling = self.trial.output.size > _TELLING and self.experiments.noise
                if not (level == 1 and best.breaks_ties) and (is_telling or level > self._cost(best)[0]):
                    break
            settled = set()
            for recipe in self.ranked(recipes)[: _MOST_NEAR if self.trial.output.size > _TELLING else None]:
                causes = Fit(recipe, self.definition.arithmetic).causes(self.definition)
                if causes not in settled and (fit := self.confirm(recipe)):
                    settled.add(causes)
                    fits.append(fit)
        return fits

    def ranked(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        """Those that are near, the nearest first. Scores that differ only by rounding keep the order given."""
        scores = {recipe: self.patch.score(recipe) for recipe in recipes}
        self.scores |= scores
        least = max(min(scores.values(), default=0) * _ALIKE, self.noise_floor)
        return sorted((r for r in scores if scores[r] <= self.near), key=lambda recipe: max(scores[recipe], least))

    def beyond_fixed(self) -> list[Fit]:
        """The first recipe that fits, of those with coarse weights, fitted numbers or a crop."""
        definition = self.definition.recipe
        bases = dict.fromkeys([definition, *sorted(self.scores, key=self.scores.__getitem__)[:_BASES]])
        turned = suspects.orientations(definition)[: 1 if self.definition.transpose else 2]
        recipes = itertools.chain([definition], *map(self._coarser, bases), *map(self._fitted, turned))
        fit = next(filter(None, map(self.confirm, recipes)), None)
        return [fit] if fit else self._cropped()

    def _coarser(self, base: Recipe) -> Iterator[Recipe]:
        """The best way to be coarse, if it is clearly better than none."""
        filter = base.axes[0].filter
        options = COARSE_COORDINATES if filter.copies or filter.averages else COARSE_COORDINATES[:-1] + COARSE_WEIGHTS
        base = self.trimmed(base) if self.scores.get(base, 0) <= self.near else base
        free_gain = not filter.copies
        errors = {r: rms(self.patch.residual(r, free_gain)) for r in (base.on_axes(coarse=way) for way in options)}
        plain = rms(self.patch.residual(base, free_gain))
        if filter.copies:  # a few wrong rows may all lie outside the patch
            yield from (recipe for recipe in errors if not errors[recipe])
        helpful = [recipe for recipe in errors if errors[recipe] < _FINER * plain]
        yield from sorted(helpful, key=errors.__getitem__)[:2]

    def _fitted(self, base: Recipe) -> Iterator[Recipe]:
        patch, tried = self._patch(self.trial, density=2), {base}

        can_ask = self.experiments.noise and not self.definition.transpose
        copies = fitting.fitted_copies(self.experiments, base) if base.axes[0].filter.copies and can_ask else ()

        def is_hopeful(recipe: Recipe) -> bool:
            return patch.score(recipe) <= self.near and self._is_hopeful(self.trimmed(recipe))

        for recipe in itertools.chain(copies, fitting.fitted(patch, base, is_hopeful)):
            if recipe not in tried:
                tried.add(recipe)
                yield recipe
                if len(tried) == 2 and self.trimmed(recipe) != recipe:
                    yield from fitting.refitted(patch, self.trimmed(recipe))

    def _cropped(self) -> list[Fit]:
        if (
            self.definition.transpose
            or min(self.scores.values(), default=math.inf) <= self.near / 4
            and self.experiments.noise
        ):
            return []  # on noise, no crop is as near as that to the whole image
        for cropped in crops.likeliest(self.own, self.trial):
            recipes = itertools.chain(*suspects.geometries(cropped, swaps=False))
            ranked = self.ranked(recipe for recipe in recipes if all(a.stepping == "size" for a in recipe.axes))
            if fit := next(filter(None, map(self.confirm, ranked[: 2 * _BASES])), None):
                return [fit]
        return []

    def _told_apart(self, rivals: list[Fit]) -> list[Fit]:
        """Recipes that are alike at this size differ at another. If a kernel changes with the size, none fits."""
        other = self.experiments.other_size
        if other is None:
            return rivals
        there = other.own.problem

        def fits_there(fit: Fit) -> bool:
            recipe = nudges.with_ties(other.own, carried(fit.recipe, there.recipe))
            return there.under(recipe, fit.allowed).passes(other.own.output)

        if survivors := list(filter(fits_there, rivals)):
            return survivors
        if fits_there(Fit(there.recipe, there.arithmetic)):
            return rivals
        found = Search(other).simplest()
        if not found:  # it is wrong there too, and in no way that these explain
            return [fit for fit in rivals if self._cost(fit)[0] == 0]
        causes = set(found[0].causes(there)) - {"tie", "clamp"}
        if not causes:
            return rivals
        if fit := self.confirm(carried(found[0].recipe, self.definition.recipe)):
            return [fit]
        # A library may change its filter with the size, and a number fitted there may be a little off here.
        alike = [fit for fit in rivals if set(fit.causes(self.definition)) - {"tie", "clamp"} <= causes]
        return alike or [fit for fit in self.beyond_fixed() if causes == set(fit.causes(self.definition))]


def carried(recipe: Recipe, definition: Recipe) -> Recipe:
    """The same recipe at the sizes of another definition."""
    sizes = [axis.n_in for axis in definition.axes]
    if recipe.transposed:
        sizes[-2:] = sizes[:-3:-1]
    pairs = zip(recipe.axes, definition.axes, sizes, strict=True)
    axes = (a._replace(n_in=n, n_out=b.n_out, scale=b.scale, nudges=None, crop=None) for a, b, n in pairs)
    return recipe._replace(axes=tuple(axes))
