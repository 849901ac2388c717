"""Complete one grid and filter with its border, clamp, ties, rounding and gain, and test it on every value."""

import itertools
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from . import fitting, nudges, reference, rounding, suspects
from .arrays import rms
from .borders import BORDERS
from .bound import U32, Arithmetic
from .experiments import Experiments
from .fit import Fit
from .patch import Patch
from .problem import Check, Problem, Trial
from .recipe import Axis, Clamp, Gain, Recipe

_NEAR = 0.012  # of the data's range: a typical error above this is more than any rounding to 8 bits
_HELPFUL = 0.8  # of the error without it: below this, a gain is worth checking
_FLOAT64_NOISE = 1e-13  # of the data's peak
_PEAK_OVER_TYPICAL = 4  # at least, of a generous limit on rounding errors
_PICTURE_DENSITY = 3  # of a patch, where there is no noise: a picture tells less
_MOST_FOCI = 6  # elements that such a patch is made to hold
_DECIDED = 0.5  # an alternative must at least halve the squared errors that it changes


class Confirmer:
    def __init__(self, experiments: Experiments, check: Check | None = None) -> None:
        self.experiments, self.own = experiments, experiments.own
        self.definition = self.own.problem
        self._patch = partial(Patch, checkpoint=experiments.checkpoint, is_picture=not experiments.noise)
        self.trial = experiments.noise or self.own  # what is searched on
        self.trials = [self.own, experiments.noise] if experiments.noise else [self.own]
        check = check or self.definition.check(self.own.output)
        worst = self.definition.worst(self.own.output, check.outside if check.beyond else None)
        self.own_patch = self._patch(self.own, [worst], 1 if experiments.noise else _PICTURE_DENSITY)
        self.patch = self._patch(self.trial) if experiments.noise else self.own_patch
        self.near = _NEAR * np.ptp(self.trial.problem.extremes[:2]) + 2 * self.definition.arithmetic.whole
        if self.definition.transpose:
            self.near *= max(1.0, self.trial.problem.data.size / self.trial.output.size) ** 0.5
        self._known_errors: dict[tuple[Recipe, bool], np.ndarray] = {}
        self._helped_by_gain: dict[Recipe, bool] = {}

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
        whole = recipe._replace(gain=gains[-1], clamp=self._clamps_under_gain(recipe)[-1]) if gains else recipe
        worst = self.definition.under(whole).worst(self.own.output)
        if worst not in self.own_patch.around:
            self.own_patch = self._patch(self.own, [*self.own_patch.around, worst], _PICTURE_DENSITY)
            self.patch = self.patch if self.experiments.noise else self.own_patch
            self._known_errors.clear()
        return self.trimmed(recipe)

    def confirm(self, recipe: Recipe) -> Fit | None:
        """What this grid and filter need around them to reproduce every value of every trial, if they can."""
        recipe = self.patch.bordered.get(recipe, recipe)
        if self.patch.counted(recipe).any():
            trimmed = self.trimmed(recipe)
        else:  # every row is a tie, so nothing can be compared until they are roughly settled
            trimmed = self.trimmed(nudges.with_ties(self.trial, recipe)).on_axes(nudges=None)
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
                return self._with_clamp_from(rearranged, fit)
        if self.experiments.noise and fit.recipe.gain and not fit.arithmetic.any_step:
            dim = self.experiments.scaled_noise(1 / 4)  # over a narrow range, a curve passes for a gain
            if dim and not self._passes(dim, fit):
                fit = self._with_gain_from(dim, fit)
            shaded = self.experiments.shaded_noise  # a curve may also follow the input's own peak
            return None if fit and shaded and not self._passes(shaded, fit) else fit
        return fit if self.experiments.noise or self._is_borne_out(fit) else None

    def _completed(self, recipe: Recipe) -> Fit | None:
        """With the ties, rounding and gain under which it passes."""
        tied = nudges.with_ties(self.trial, recipe)
        variants = [tied, tied._replace(clamp=None)]
        if not self.experiments.noise and tied.axes[0].filter.widens:  # a patch of a picture may not show its border
            variants += [tied.on_axes(border=b) for b in BORDERS if self._is_as_good(tied.on_axes(border=b), tied)]
        fit = next(itertools.chain(*map(self._roundings, dict.fromkeys(variants))), None)
        return fit and self._pruned(fit)

    def _with_clamp_from(self, rearranged: Trial, fit: Fit) -> Fit | None:
        """The user's values may reach a clamp between the passes only once they are rearranged."""
        clamp = fit.recipe.clamp
        clamps = [clamp._replace(between=first) for first in ("width", "height")] if clamp else []
        fits = (fit._replace(recipe=fit.recipe._replace(clamp=option)) for option in clamps)
        return next((other for other in fits if self._passes(rearranged, other) and self.passes(other)), None)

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
            clamps = self._clamps_under_gain(recipe)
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

    def _clamps_under_gain(self, recipe: Recipe) -> list[Clamp | None]:
        """A free gain hides a clamp at the end, as it cuts the prediction off where the output is."""
        if recipe.clamp or self.definition.transpose or not recipe.axes[0].filter.overshoots:
            return [recipe.clamp]
        return [None, Clamp(suspects.limits_for(self.own)[0])]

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
