"""The runners that there are: the five built in, and those made from what a user brings."""

from functools import partial

from . import opencv, pillow, pytorch
from .runner import Runner, Settings

BUILT_IN_NAMES = ("eager", "compiled", "decomposed", "opencv", "pillow")
SAVED = " (saved)"  # ends the name of an earlier run

users = partial(Runner, write=pytorch.write_users)
"""A runner for what a user brings. Give it a `function`, a `recorded` output or `is_earlier`."""


def built_in(settings: Settings) -> dict[str, Runner]:
    """All five, with the compiler, decomposition and conditions of these settings."""
    decomposition = settings.decomposition
    write_decomposed = pytorch.write_users if decomposition else pytorch.write_decomposed
    made = partial(Runner, conditions=settings.conditions)
    runners = [
        made("eager", pytorch.write_eager),
        made("compiled", pytorch.write_compiled, function=decomposition, compiler=settings.compiler),
        made("decomposed", write_decomposed, function=decomposition, decomposes=True),
        made("opencv", opencv.write, claims_torch=False),
        made("pillow", pillow.write, claims_torch=False, caveat=pillow.caveat),
    ]
    return {runner.name: runner for runner in runners}
