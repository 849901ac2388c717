"""In a worker: timing several runners on one case, so that a busy machine slows them all alike."""

import contextlib
import functools
import os
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ..._case.case import Case, cotangent, output_shape, wants_grad
from ..._case.outputs import as_output
from ..._runners.runner import Runner
from ..._workers import errors
from ..._workers.backward import as_gradient_of
from ..._workers.calls import Call
from .counts import Counts, count

_ROUNDS = 5
_FEWEST_TURNS, _MOST_TURNS = 3, 12  # of each runner in a round
_ROUND_SECONDS = 0.25  # after which a round has had enough turns
_SCHEDULER = "/proc/thread-self/schedstat"  # Linux: its second number is the nanoseconds spent waiting for a core

Clock = Callable[[Callable[[], Any]], tuple[Any, float]]  # does some work, and gives its result and its seconds


@dataclass
class Timed:
    """What one runner's turns showed."""

    rounds: list[np.ndarray] = field(default_factory=list)  # each has the least seconds: forward, then any backward
    code: str = ""  # Inductor's, of the forward
    counts: Counts | None = None
    failure: str = ""


class _Entrant:
    """A runner that is compiled and warm."""

    def __init__(self, runner: Runner, case: Case, x: torch.Tensor) -> None:
        self.call = Call(runner, case)
        self.x = x
        self.timed = Timed()
        with self._noting_failure(), self.call.ready() as self.resize:
            output, _ = as_output(self.resize(self.x), output_shape(case))
            if wants_grad(case):
                self.gradient = as_gradient_of(self.x, output, cotangent(case))
                torch.autograd.grad(output, self.x, self.gradient)
            if self.call.compiled and self.call.compiled.ran and self.call.compiled.ran.code:
                self.timed.code = errors.without_paths(self.call.compiled.ran.code[0])
                self.timed.counts = count(self.timed.code, output)

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # sys.exit() in a user's function is an error like any other
            self.timed.failure = f"It failed while it was timed. {errors.classify(error)[1]}"

    def turn(self, clock: Clock) -> list[float]:
        """The seconds of one call. The call before it fills the caches, which the last runner had taken over."""
        self.call.restart_clock()
        if not self.timed.failure:
            with self._noting_failure():
                self._seconds(clock)
                return self._seconds(clock)
        return []

    def _seconds(self, clock: Clock) -> list[float]:
        """Each backward has its own forward, as a compiled one may write over what was saved for it."""
        output, forward = clock(lambda: self.resize(self.x))
        if not wants_grad(self.call.case):
            return [forward]
        output, _ = as_output(output, output_shape(self.call.case))
        _, backward = clock(lambda: torch.autograd.grad(output, self.x, self.gradient))
        return [forward, backward]


def take_turns(runners: list[Runner], case: Case) -> list[Timed]:
    """The runners go in a new order each time. Noise only adds time, so a round keeps each one's least."""
    conditions = Call(runners[0], case)  # the threads, the grad mode and the time limit, which are the same for all
    with conditions.ready():
        x = conditions.fresh_input()  # one for all, as its place in memory changes the time
    entrants = [_Entrant(runner, case, x) for runner in runners]
    shuffler = random.Random(0)
    with conditions.ready(), _clock(conditions) as clock:
        for _ in range(_ROUNDS):
            turns: dict[_Entrant, list[list[float]]] = {entrant: [] for entrant in entrants}
            end = time.monotonic() + _ROUND_SECONDS
            for number in range(_MOST_TURNS):
                if number >= _FEWEST_TURNS and time.monotonic() > end:
                    break
                for entrant in shuffler.sample(entrants, len(entrants)):
                    turns[entrant].append(entrant.turn(clock))
            for entrant, seconds in turns.items():
                if not entrant.timed.failure:
                    entrant.timed.rounds.append(np.min(seconds, axis=0))
    return [entrant.timed for entrant in entrants]


@contextlib.contextmanager
def _clock(call: Call) -> Iterator[Clock]:
    """Wall time, until the device has finished. One thread on a CPU is not charged for its waits for a core.

    CPU time would leave those out too, but also a sleep, and any work that a function hands to another thread.
    """
    if call.case.input.is_cpu and torch.get_num_threads() == 1 and os.path.exists(_SCHEDULER):
        with open(_SCHEDULER, "rb") as file:
            yield functools.partial(_measure, call, lambda: int(os.pread(file.fileno(), 100, 0).split()[1]))
    else:
        yield functools.partial(_measure, call, lambda: 0)


def _measure(call: Call, waited: Callable[[], int], work: Callable[[], Any]) -> tuple[Any, float]:
    """The waits are read within the timed span, so that none from outside it is taken off."""
    call.synchronise()
    start = time.perf_counter_ns()
    before = waited()
    result = work()
    call.synchronise()
    waits = waited() - before
    return result, (time.perf_counter_ns() - start - waits) / 1e9
