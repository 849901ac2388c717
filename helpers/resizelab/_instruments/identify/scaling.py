"""A gain as people write it: (y / divisor - mean) / std."""

from typing import NamedTuple

import numpy as np

from ..._causes.fit import Fit
from ..._causes.regression import shortest
from ..._causes.subject import Subject
from ..._causes.values import with_fill
from ..._recipes.recipe import Gain

_SAME = 3e-6  # relative: numbers this close are one number that went through float32
_DIVISORS = 1.0, 255.0, 256.0


class Scaling(NamedTuple):
    divisor: float = 1.0
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    def gain(self) -> Gain:
        mean, std = np.array(self.mean), np.array(self.std)
        return Gain(tuple((1 / (self.divisor * std)).tolist()), tuple((0 - mean / std).tolist()))


def with_round_numbers(subject: Subject, fit: Fit) -> tuple[Fit, Scaling | None]:
    """The fit with the roundest scaling that its values cannot tell from its own, and that still gives them all."""
    gain, problem = fit.recipe.gain, subject.own.problem
    if not gain:
        return fit, None
    peak, arithmetic = problem.extremes.peak or 1, problem.arithmetic
    doubt = _SAME + arithmetic.storage + arithmetic.slack / (peak * np.abs(gain.factors).min())
    if not fit.arithmetic.any_step:  # else it was fitted to the levels themselves, which rounding does not move
        doubt += arithmetic.whole / peak
    for tolerance in (doubt, doubt / 10, doubt / 100):
        scaled = _scaling(gain, peak, tolerance)
        is_none = scaled == Scaling()  # an offset of a fraction of a level can round to nothing
        recipe = fit.recipe._replace(gain=None if is_none else scaled.gain())
        option = fit._replace(recipe=with_fill(subject.trials[0], recipe))
        if all(map(option.gives, subject.trials)):
            return option, None if is_none else scaled
    return fit, _scaling(gain, peak, 0)


def _scaling(gain: Gain, peak: float, tolerance: float) -> Scaling:
    factors, offsets = np.array(gain.factors), np.array(gain.offsets)

    def short(values: np.ndarray, size: float) -> tuple[float, ...]:
        rounded = shortest(values, tolerance * size).tolist()
        return tuple(rounded) if len(set(rounded)) > 1 else (rounded[0],)

    if len(factors) == 1 and not offsets.any() and abs(factors[0]) < 1:
        return Scaling(short(1 / factors, abs(1 / factors[0]))[0])
    forms = []
    for divisor in _DIVISORS:
        std = 1 / (divisor * factors)
        forms.append(Scaling(divisor, short(-offsets * std, peak / divisor), short(std, float(np.abs(std).max()))))
    return min(forms, key=lambda form: len(str(form)))
