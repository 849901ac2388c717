"""Autotuned Triton kernels. Any config may win on the next run or the next card, so each is graded."""

import contextlib
import functools
import pickle
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from ..._runners.runner import Shipped


@contextlib.contextmanager
def counting_configs() -> Iterator[list[int]]:
    """In a worker: a list that gets the number of configs of each autotuned kernel that is launched meanwhile."""
    counts: list[int] = []
    module = sys.modules.get("triton.runtime.autotuner")
    if module is None:
        yield counts
        return
    tune = module.Autotuner.run

    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        counts.append(len(self.configs))
        return tune(self, *args, **kwargs)

    module.Autotuner.run = run
    try:
        yield counts
    finally:
        if module.Autotuner.run is run:  # else a config has been forced meanwhile, and must stay so
            module.Autotuner.run = tune


def only_config(number: int) -> Any:
    """A patch under which each autotuned kernel takes this one of the configs that it would choose from."""
    from triton.runtime import Autotuner

    def run(self: Any, *args: Any, tune: Any = Autotuner.run, **kwargs: Any) -> Any:
        self.nargs = dict(zip(self.arg_names, args, strict=False))
        configs = self.prune_configs(kwargs)
        with patch.object(self, "configs", [configs[number % len(configs)]]):
            return tune(self, *args, **kwargs)

    return patch.object(Autotuner, "run", run)


def with_config(function: Shipped, number: int) -> Shipped:
    """The function, which has a worker of its own, with that config in force there."""
    return replace(function, pickled=pickle.dumps(_Loader(function.pickled, number)))


class _Loader:
    def __init__(self, pickled: bytes, number: int) -> None:
        self.arguments = pickled, number

    def __reduce__(self) -> tuple[Any, ...]:
        return _load, self.arguments


def _load(pickled: bytes, number: int) -> Any:
    _force(number)
    return pickle.loads(pickled)


@functools.cache
def _force(number: int) -> None:
    """For as long as the process lives, as a backward launches its kernels after the function has returned."""
    only_config(number).start()
