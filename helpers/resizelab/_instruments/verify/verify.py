"""Whether a function is a right resize: a sweep of the hard cases."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F

from ..._case.case import DTYPES, Case, sides
from ..._case.tensors import to_numpy
from ..._judge.findings import Finding
from ..._referee.arrays import difference
from ..._referee.problem import Check
from ..._runners import catalogue
from ..._runners.pytorch import takes
from ..._runners.run import Run
from ..._runners.runner import Runner, Settings, Shipped
from ..._workers import jobs
from ..._workers.settings import make_settings
from ..sweeps.options import cases, listed
from ..sweeps.sweep import Grading, check_against, default_workers, run_batches, table_of, tasks_of
from .hard_cases import HARD, Chosen, hard_cases

_AXES = {"linear": 1, "trilinear": 3}
_MOST_CRASHES = 20  # each costs a new process


class _Verifying(Grading):
    """It grades against the reference, and seeks no more causes than it needs to tell right from wrong."""

    def __init__(self, number: int, case: Case, eager: Runner, parity: bool, shown: set[Any]) -> None:
        """`shown` is shared by a batch. It holds each side and dtype in which a defect has been confirmed."""
        super().__init__(number, case, eager if parity else None)
        self.eager = eager
        self.shown = shown

    def gives_up(self, deaths: list[Run]) -> bool:
        return deaths[-1].status == "timeout" or len(deaths) >= _MOST_CRASHES

    def findings(self, run: Run) -> list[Finding]:
        judge = self.judge
        reference = judge.reference()
        found: list[Finding] = []
        for of in sides(judge.case):
            kind = of, judge.case.input.dtype
            is_beyond = self._is_beyond(run, of)
            if found and found[0].verdict in ("defect", "unexamined"):  # a wrong output has a wrong gradient
                found.append(Finding(run.name, "reference", of, "not-compared"))
            elif is_beyond and self.baseline and self._follows_eager(run, of):
                found.append(Finding(run.name, "reference", of, "convention", causes=("as eager",)))
            elif is_beyond and kind in self.shown and not self._follows_eager(run, of):
                # The function has failed already, and seeking each cause would take a hundred times as long as a run.
                apart = judge.gap(run, reference, of)
                found.append(Finding(run.name, "reference", of, "unexamined", **apart._asdict() if apart else {}))
            else:
                found.append(judge.finding(run, reference, of))
                if found[-1].blamed:
                    self.shown.add(kind)
        return found

    def _is_beyond(self, run: Run, of: str) -> bool:
        look = self.judge.first_look(run, of)
        return isinstance(look, Check) and look.beyond > 0

    def _follows_eager(self, run: Run, of: str) -> bool:
        """Whether eager leaves the definition too, and the two agree to within rounding."""
        eager = self.base if self.baseline else jobs.execute(self.eager, self.judge.case)
        ours, theirs = run.values(of), eager.values(of)
        if ours is None or theirs is None or not self._is_beyond(eager, of):
            return False
        apart = np.abs(difference(to_numpy(ours), to_numpy(theirs)))
        return bool((apart <= self.judge.allowance(run, eager, of, ...)).all())


def run_hard_cases(
    function: Callable[..., Any], against: str, backend: Any, progress: bool, **choices: Any
) -> tuple[pd.DataFrame, list[Chosen]]:
    """A sweep's table, and the chosen case for each `case_id`. `choices` are the other keywords of `verify`."""
    check_against(against)
    settings = _settings(function, backend)
    own, *compiled = settings.runners.values()
    assert own.function
    chosen = list(_choose(own.function, **choices))
    eager = catalogue.built_in(settings)["eager"]
    shown: set[Any] = set()
    gradings = [_Verifying(k, choice.case, eager, against == "eager", shown) for k, choice in enumerate(chosen)]
    # Each dtype stays in one batch, so that no outcome depends on the number of workers.
    dtypes = list(dict.fromkeys(choice.case.input.dtype for choice in chosen))
    workers = min(default_workers(), len(dtypes)) if chosen[0].case.input.is_cpu else 1
    shares = [dtypes[k::workers] for k in range(workers)]
    batches = [tasks_of([own], [g for g in gradings if chosen[g.number].case.input.dtype in share]) for share in shares]
    batches += [tasks_of([runner], [gradings[k] for k in _worth_compiling(chosen)]) for runner in compiled]
    rows, interrupted = run_batches(batches, None, len(batches), progress)
    if interrupted:  # part of the cases must not pass for all of them
        raise KeyboardInterrupt
    table = table_of([choice.case for choice in chosen], rows, settings, against)
    table.insert(1, "reason", [chosen[k].hard.reason for k in table["case_id"]])
    return table, chosen


def _settings(function: Callable[..., Any], backend: Any) -> Settings:
    """The function under its own name, and then the compiled runner if there is a backend."""
    if not callable(function):
        raise ValueError(f"Expected a function, not {type(function).__name__}.")
    if backend == "eager":
        raise ValueError("The backend 'eager' runs no decomposition. Use 'aot_eager' or 'inductor'.")
    settings = make_settings([], backend or "inductor", dynamic=bool(backend), decomposition=function)
    shipped = settings.decomposition
    assert shipped
    if shipped.problem:
        raise ValueError(shipped.problem)
    if not (takes(shipped, "size") or takes(shipped, "scale_factor")):
        raise ValueError(
            f"{shipped.name} is called as F.interpolate is, so it needs a parameter named size or scale_factor. "
            "With ATen's signature, it needs one named output_size."
        )
    shipped = replace(shipped, withheld=tuple(name for name in ("mode", "antialias") if not takes(shipped, name)))
    settings = replace(settings, decomposition=shipped)
    is_free = shipped.name.isidentifier() and shipped.name not in ("reference", *catalogue.BUILT_IN_NAMES)
    own = catalogue.users(shipped.name if is_free else "yours", function=shipped)
    return settings.with_runners([own, catalogue.built_in(settings)["compiled"]] if backend else [own])


def _choose(
    function: Shipped, mode: Any, antialias: Any, axes: int | None, dtype: Any, device: str, requires_grad: bool
) -> Iterator[Chosen]:
    if axes not in (None, 1, 2, 3):
        raise ValueError(f"axes must be 1, 2 or 3, not {axes!r}.")
    for name, values in {"mode": listed(mode), "antialias": listed(antialias)}.items():
        if not values or (name in function.withheld and len(values) > 1):
            raise ValueError(f"{name}={values!r} cannot be used: give one value, or several if the function takes it.")
    for each in listed(mode):
        count = axes or _AXES.get(str(each), 2)
        flags = True if each == "lanczos" else antialias  # it has no other form
        small = cases(
            shape=(1, 1, *[4] * count), dtype=dtype or list(DTYPES), device=device, mode=each, antialias=flags, size=3
        )
        for flag in dict.fromkeys(case.antialias for case in small):
            dtypes = [case.input.dtype for case in small if case.antialias == flag and (dtype or _eager_takes(case))]
            yield from hard_cases(
                function, count, dtypes, str(device), mode=each, antialias=flag, requires_grad=requires_grad
            )


def _eager_takes(case: Case) -> bool:
    try:
        F.interpolate(case.input, **case.keywords)
    except (RuntimeError, NotImplementedError):
        return False
    return True


def _worth_compiling(chosen: list[Chosen]) -> list[int]:
    """The numbers of some cases, the plain ones first, so that the first graph is a general one.

    Each dtype, layout and alignment needs a graph of its own, which takes seconds. So every reason is compiled once, in
    one dtype. The two plain reasons, which share their graphs, cover the other dtypes, layouts and alignments.
    """
    dtypes = [choice.case.input.dtype for choice in chosen]
    main = torch.float32 if torch.float32 in dtypes else dtypes[0]
    picked: dict[Any, int] = {}
    for k in sorted(range(len(chosen)), key=lambda k: (HARD.index(chosen[k].hard), bool(chosen[k].case.align_corners))):
        hard, layout, case = chosen[k]
        is_plain = hard in HARD[:2]
        if is_plain or dtypes[k] == main:
            variant = (layout, case.align_corners) if is_plain and dtypes[k] == main else ()
            picked.setdefault((HARD.index(hard), case.mode, case.antialias, dtypes[k], variant), k)
    return list(picked.values())
