"""The button in the explorer that races its runners."""

from dataclasses import replace

from ..._judge.comparison import Comparison
from ..._views.live.buttons import Answer, Progress, Question


def _race(result: Comparison, progress: Progress) -> Answer:
    """Torch's own, any decomposition in its place, and the user's functions as they are."""
    from .race import entrants, race_one

    settings = result.settings
    result.check_device()
    runners = entrants(settings, {"decomposition": settings.decomposition} if settings.decomposition else {})
    taken = {runner.name for runner in runners}
    for name, runner in settings.runners.items():
        if runner.function and runner.claims_torch and not (runner.compiler or runner.decomposes):
            runners.append(replace(runner, name=f"your {name}") if name in taken else runner)
    race = race_one(result.case, [runner for runner in runners if not runner.refusal], progress)
    return Answer(race._repr_html_(), race.markdown())


BUTTONS = [Question("Race", "How fast is each one, and why?", _race, reads_runs=False)]
