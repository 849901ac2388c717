"""Find the simplest recipe that reproduces an output, and predicts that for an input that it was not fitted on."""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import cached_property, partial

import numpy as np

from . import crops, fitting, nudges, reference, rounding, suspects
from .arrays import rms
from .borders import BORDERS
from .bound import U32, Arithmetic
from .coarse import COARSE_COORDINATES, COARSE_WEIGHTS
from .experiments import Experiments
from .fit import Fit
from .patch import Patch
from .problem import Check, Problem, Trial
from .recipe import Axis, Clamp, Gain, Recipe

_NEAR = 0.012  # of the data's range: a typical error above this is more than any rounding to 8 bits
_MOST_NEAR = 10  # suspects of one level that are looked at closely
_BASES = 2  # the best suspects, on which coarse weights are tried
_TELLING_ROWS, _TELLING_JUMPS = 5, 40  # pixels on an axis that pin down a smooth filter's grid, and a jumping one's
_TELLING = 4096  # elements of output, beyond which only recipes that are truly alike fit the same noise
_HELPFUL = 0.8  # of the error without it: below this, a gain is worth checking
_FINER = 0.95  # the same for a coarse weight, whose effect rounding to levels can all but drown
_FLOAT64_NOISE = 1e-13  # of the data's peak
_PEAK_OVER_TYPICAL = 4  # at least, of a generous limit on rounding errors
_PICTURE_DENSITY = 3  # of a patch, where there is no noise: a picture tells less
_MOST_FOCI = 6  # elements that such a patch is made to hold
_STRAYS = 0.1  # of a row or column of noise: a wrong pixel would spoil at least half
_ALIKE = 1.1  # times the best score
_DECIDED = 0.5  # an alternative must at least halve the squared errors that it changes


class Search:
    def __init__(self, experiments: Experiments, check: Check | None = None) -> None:
        self.experiments, self.own = experiments, experiments.own
        self.definition = self.own.problem
        self._patch = partial(Patch, checkpoint=experiments.checkpoint)
        self.trial = experiments.noise or self.own  # what is searched on
        self.trials = [self.own, experiments.noise] if experiments.noise else [self.own]
        check = check or self.definition.check(self.own.output)
        worst = self.definition.worst(self.own.output, check.outside if check.beyond else None)
        self.own_patch = self._patch(self.own, [worst], 1 if experiments.noise else _PICTURE_DENSITY)
        self.patch = self._patch(self.trial) if experiments.noise else self.own_patch
        self.near = _NEAR * np.ptp(self.trial.problem.extremes[:2]) + 2 * self.definition.arithmetic.whole
        if self.definition.transpose:
            self.near *= max(1.0, self.trial.problem.data.size / self.trial.output.size) ** 0.5
        self.noise_floor = self.patch.ceiling(self.definition.recipe, self.definition.arithmetic) / 100
        self.scores: dict[Recipe, float] = {}
        self._known_errors: dict[tuple[Recipe, bool], np.ndarray] = {}
        self._helped_by_gain: dict[Recipe, bool] = {}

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

    def trimmed(self, recipe: Recipe) -> Recipe:
        """The recipe with the border, clamp and so on that suit the patches best."""
        for _ in range(2):
            before = recipe
            for k in itertools.count():
                group = next(itertools.islice(suspects.trimmings(recipe, self.own), k, None), None)
                if group is None:
                    break
                better = [option for option in group if self._is_better(option, recipe)]
                # Of those that are as good as the best, the first listed is the likeliest.
                least = min((rms(self._errors(option)) for option in better), default=0)
                recipe = next((option for option in better if rms(self._errors(option)) <= 1.001 * least), recipe)
            if recipe == before:
                break
        return recipe

    def _errors(self, recipe: Recipe, like: Recipe | None = None) -> np.ndarray:
        """On both patches, with a free gain if that helps the recipe, or the one that it is to be `like`."""
        key = recipe, self.gain_helps(like or recipe)
        if key not in self._known_errors:
            # The user's own values may be too few, or too flat, to settle a gain. They wait until the noise fails.
            is_refocused = len(self.own_patch.around) > 1
            patches = [self.patch] if key[1] and not is_refocused else dict.fromkeys([self.patch, self.own_patch])
            peak = self.trial.problem.extremes.peak  # the noise keeps clear of any huge values of the user's
            parts = [
                patch.residual(*key) * (peak / max(peak, patch.problem.extremes.peak, 1e-300)) for patch in patches
            ]
            self._known_errors[key] = np.concatenate(parts, axis=None)
        return self._known_errors[key]

    def _is_hopeful(self, recipe: Recipe) -> bool:
        loosest = max(
            self.patch.ceiling(recipe._replace(premultiplied=False), self.definition.arithmetic), 4 * self.near
        )
        errors = np.abs(self._errors(recipe)) / max(1.0, self._output_scale)
        return bool((np.median(errors) if recipe.premultiplied else errors.max()) <= loosest)

    def _is_better(self, option: Recipe, recipe: Recipe) -> bool:
        new, old = self._errors(option), self._errors(recipe, like=option)
        changed = np.abs(new - old) > 2 * rms(new) + _FLOAT64_NOISE * self.trial.problem.extremes.peak
        return bool(changed.any() and np.sum(new[changed] ** 2) < _DECIDED * np.sum(old[changed] ** 2))

    def _is_as_good(self, option: Recipe, recipe: Recipe) -> bool:
        """Whether it differs from the recipe on the patches, and the recipe is not the better for it."""
        return not (self._is_better(recipe, option) or np.allclose(self._errors(option), self._errors(recipe), atol=0))

    def _refocused(self, recipe: Recipe) -> Recipe:
        """Trimmed again, on a patch that holds its worst element. In a picture, a clamp may act on only a few."""
        if len(self.own_patch.around) >= _MOST_FOCI or not recipe.axes[0].filter.overshoots:
            return recipe
        gains = fitting.gains(self.trial, recipe) if self.gain_helps(recipe) else []
        worst = self.definition.under(recipe._replace(gain=gains[-1] if gains else None)).worst(self.own.output)
        if worst not in self.own_patch.around:
            self.own_patch = self._patch(self.own, [*self.own_patch.around, worst], _PICTURE_DENSITY)
            self.patch = self.patch if self.experiments.noise else self.own_patch
            self._known_errors.clear()
        return self.trimmed(recipe)

    def confirm(self, recipe: Recipe) -> Fit | None:
        """What this grid and filter need around them to reproduce every value of every trial, if they can."""
        trimmed = self.trimmed(self.patch.bordered.get(recipe, recipe))
        if not self._is_hopeful(trimmed):
            return None
        if not self.experiments.noise:
            trimmed = self._refocused(self._refocused(trimmed))
        fit = self._completed(trimmed)
        if fit is None and self.experiments.noise:  # noise that is shrunk is too even to reach a clamp
            refocused = self._refocused(self._refocused(trimmed))
            fit = self._completed(refocused) if refocused.clamp != trimmed.clamp else None
        if fit is None:
            return None
        if self.experiments.noise and self._only_own_values_show(fit):
            rearranged = self.experiments.rearranged
            if rearranged and not self._passes(rearranged, fit):
                return None
        if self.experiments.noise and fit.recipe.gain and not fit.arithmetic.any_step:
            dim = self.experiments.scaled_noise(1 / 4)  # over a narrow range, a curve passes for a gain
            if dim and not self._passes(dim, fit):
                return self._with_gain_from(dim, fit)
        return fit if self.experiments.noise or self._is_borne_out(fit) else None

    def _completed(self, recipe: Recipe) -> Fit | None:
        """With the ties, rounding and gain under which it passes."""
        tied = nudges.with_ties(self.trial, recipe)
        variants = [tied, tied._replace(clamp=None)]
        if not self.experiments.noise and tied.axes[0].filter.widens:  # a patch of a picture may not show its border
            variants += [tied.on_axes(border=b) for b in BORDERS if self._is_as_good(tied.on_axes(border=b), tied)]
        fit = next(itertools.chain(*map(self._roundings, dict.fromkeys(variants))), None)
        return fit and self._pruned(fit)

    def _with_gain_from(self, dim: Trial, fit: Fit) -> Fit | None:
        """In a half type small values are held more finely, so they can settle an offset that large ones could not."""
        gains = fitting.gains(dim, fit.recipe._replace(gain=None)) if fit.arithmetic.storage else []
        fits = (fit._replace(recipe=fit.recipe._replace(gain=gain)) for gain in gains)
        return next((other for other in fits if self._passes(dim, other) and self.passes(other)), None)

    @cached_property
    def _output_scale(self) -> float:
        """How much larger the output's range is than the input's."""
        seen, span = self.patch.seen[self.patch.usable], np.ptp(self.trial.problem.extremes[:2])
        return float(np.ptp(seen) / span) if seen.size and span else 1.0

    def _roundings(self, recipe: Recipe) -> Iterator[Fit]:
        """The ways to round, and the gains, under which the recipe passes: the strictest first."""
        own = self.definition.arithmetic
        recipes = [recipe]
        if not self.patch.counted(recipe).all() or self.gain_helps(recipe):
            gains = filter(self._is_a_gain, fitting.gains(self.trial, recipe))
            # A free gain hides a clamp at the end, as it cuts the prediction off where the output is.
            hides_clamp = recipe.axes[0].filter.overshoots and not (recipe.clamp or self.definition.transpose)
            clamps = [recipe.clamp, *([Clamp(suspects.limits_for(self.own)[0])] if hides_clamp else [])]
            recipes += [recipe._replace(gain=gain, clamp=clamp) for gain in gains for clamp in clamps]
        yield from self._passing([self._rounded(r, own) for r in recipes])
        if not recipe.axes[0].filter.jumps and self.passes(Fit(recipe, own._replace(row_wide=True))):
            forward = self.experiments.forward
            measured = nudges.with_normalised_grid(forward.noise or forward.own, recipe)
            if measured and self.passes(fit := Fit(measured, own, normalised=True)):
                yield fit
        levelled = [(r, rounding.on_levels(self.trials, r, self.patch)) for r in recipes]
        yield from self._passing([self._rounded(r, levels) for r, levels in levelled if levels])
        for option, arithmetic in itertools.product(recipes, rounding.narrower(own)):

            def under(trial: Trial, option: Recipe = option) -> Problem:
                return trial.problem.under(option)

            if self.passes(Fit(option, arithmetic)) and rounding.shows_narrower(self.experiments, under, arithmetic):
                yield Fit(option, arithmetic)

    def _is_a_gain(self, gain: Gain) -> bool:
        """A factor within float32's rounding of 1 is a weight that was held in float32."""
        has_offset = max(map(abs, gain.offsets)) > _FLOAT64_NOISE * self.definition.extremes.peak
        return has_offset or max(abs(factor - 1) for factor in gain.factors) > 2 * U32

    def gain_helps(self, recipe: Recipe) -> bool:
        if recipe not in self._helped_by_gain:
            within = None if self.patch.counted(recipe).any() else self.patch.usable  # every row may be a tie
            plain, free = (np.abs(self.patch.residual(recipe, free_gain, within)).sum() for free_gain in (False, True))
            self._helped_by_gain[recipe] = free < _HELPFUL * plain
        return self._helped_by_gain[recipe]

    def _rounded(self, recipe: Recipe, arithmetic: Arithmetic) -> tuple[float, Fit]:
        """The fit with the bias that its errors show, and how far that way of rounding is from the output."""
        exact_copy = recipe.axes[0].filter.copies and not (recipe.gain or arithmetic.any_step)
        if not rounding.Levels.of(arithmetic) or self.definition.transpose or exact_copy:
            return 0.0, Fit(recipe, arithmetic)
        tried = rounding.Roundings(self.patch, recipe, arithmetic)
        if not recipe.gain and tried.is_biased:
            return tried.biased, Fit(recipe, arithmetic, tried.direction)
        return tried.honest, Fit(recipe, arithmetic)

    def _passing(self, options: list[tuple[float, Fit]]) -> Iterator[Fit]:
        """A gain has free numbers, so it comes first only if it is much closer, and too large for a kernel's bias."""

        def is_preferred(distance: float, fit: Fit) -> bool:
            if not fit.recipe.gain or distance >= 0.5 * options[0][0]:
                return False
            moved = self.patch.with_gain(plain := self.patch.predict(fit.recipe), fit.recipe) - plain
            return rms(moved) > 0.6 * fit.arithmetic.whole

        ordered = sorted(options, key=lambda option: not is_preferred(*option))
        return (fit for _, fit in ordered if self.passes(fit))

    def passes(self, fit: Fit) -> bool:
        for patch in dict.fromkeys([self.patch, self.own_patch]) if self.definition.extremes.all_finite else ():
            errors = patch.residual(fit.recipe)
            typical = rms(errors) - fit.allowed.slack  # every value may use up the slack that the user gave
            if max(np.abs(errors).max(), _PEAK_OVER_TYPICAL * typical) > patch.ceiling(fit.recipe, fit.allowed):
                return False
        return all(self._passes(trial, fit) for trial in reversed(self.trials))  # noise fails sooner

    def _passes(self, trial: Trial, fit: Fit) -> bool:
        self.experiments.checkpoint()
        return trial.problem.under(fit.recipe, fit.allowed).passes(trial.output)

    def _pruned(self, fit: Fit) -> Fit | None:
        """Without whatever it can do without. None if all that some cause brings is a wider bound."""
        recipe, own = fit.recipe, self.definition.recipe.axes[0]
        # The filter is tried again last: without its shift or stretch, it may have the definition's own weights.
        for field in ("border", "antialias", "blurred", "filter", "alignment", "shift", "stretch", "filter"):
            simpler = recipe.on_axes(**{field: getattr(own, field)})
            if simpler != recipe and self.passes(fit._replace(recipe=simpler)):
                recipe = simpler
            elif simpler != recipe and all(map(self._same_weights, simpler.axes, recipe.axes)):
                return None
        for field in ("overflow", "premultiplied", "reversed_channels"):
            simpler = recipe._replace(**{field: Recipe._field_defaults[field]})
            recipe = simpler if simpler != recipe and self.passes(fit._replace(recipe=simpler)) else recipe
        return fit._replace(recipe=recipe)

    def _same_weights(self, a: Axis, b: Axis) -> bool:
        return abs(reference.matrix(a) - reference.matrix(b)).max() <= 4 * self.definition.arithmetic.compute

    def as_on_own_input(self, fit: Fit) -> Fit:
        """Without a clamp or a tie that only the noise shows."""
        simpler = [fit.recipe._replace(clamp=None)] if fit.recipe.clamp else []
        simpler += [fit.recipe.on_axes(nudges=None)] if fit.breaks_ties else []
        return next((f for recipe in simpler if self._passes(self.own, f := fit._replace(recipe=recipe))), fit)

    def _only_own_values_show(self, fit: Fit) -> bool:
        recipe = fit.recipe._replace(clamp=None, overflow="")
        return recipe != fit.recipe and np.array_equal(self.patch.residual(recipe), self.patch.residual(fit.recipe))

    def _is_borne_out(self, fit: Fit) -> bool:
        """With no second run, a few values can be fitted by anything. Each number needs several distinct ones."""
        axes, gain = fit.recipe.axes, fit.recipe.gain
        numbers = len({a.shift for a in axes} - {0}) + len({a.stretch for a in axes} - {1})
        numbers += axes[0].filter not in suspects.FILTERS
        numbers += len(gain.factors) + len(gain.offsets) if gain else 0
        numbers += sum(axis.n_out for axis in axes) if fit.normalised else 0
        return not numbers or len(np.unique(self.own.output)) >= 3 * numbers + 2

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
