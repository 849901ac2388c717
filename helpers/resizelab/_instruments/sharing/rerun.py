"""A saved comparison run again here, beside its saved runs."""

from dataclasses import replace
from typing import Any

import torch

from ..._case.case import check_call, check_runnable, sides
from ..._case.tensors import exact_copy
from ..._comparing.comparing import run_case
from ..._judge.comparison import Comparison
from ..._runners import catalogue
from ..._runners.catalogue import SAVED
from ..._runners.runner import Conditions, Settings
from ..._workers import schedule
from ..._workers.settings import make_settings, ship_backend

# A kernel of another build, or on another machine, is not the same kernel: there, equality does prove something.
_KERNEL_DEPENDS_ON = {"torch", "device", "gpu", "cuda", "cpu_capability", "system"}


def rerun(old: Comparison, **functions: Any) -> Comparison:
    """If the old comparison is itself a rerun, it is the runs that were first saved that stay."""
    case = old.case
    check_call(case)
    check_runnable(case)
    # The saved values of an earlier rerun come last, and so they win.
    saved = {key.removesuffix(SAVED): value for key, value in old.environment.items()}
    kind = torch.device(saved["device"]).type
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if case.input.is_cpu and accelerator and accelerator.type == kind:
        case = case.replace(input=exact_copy(case.input, device=kind))
    settings = _with_functions(old.settings, make_settings([], **functions))
    here = schedule.environment_of(case, settings.conditions)
    changed = {key: value for key, value in saved.items() if here.get(key) != value}
    mark = SAVED if changed.keys() & _KERNEL_DEPENDS_ON else ""
    runners = []
    earlier = {}
    for name, runner in settings.runners.items():
        runners.append(runner)
        run = old.runs.get(name + SAVED) or old.runs.get(name)
        if run and not runner.recorded:
            claims_torch = old.settings.runners[run.name].claims_torch
            runners.append(catalogue.users(name + SAVED, claims_torch=claims_torch, is_earlier=True))
            earlier[name + SAVED] = run
    renamed = {
        name: replace(run, name=name, kernels=_marked(run.kernels, mark), grad_kernels=_marked(run.grad_kernels, mark))
        for name, run in earlier.items()
    }
    new = run_case(case, settings.with_runners(runners), renamed)
    for name, run in earlier.items():  # their grades were made where they could be asked again
        for of in sides(case):
            graded = old.judge.grade(run, of)
            if graded:
                new.judge.remember(name, of, graded)
    new.environment |= {key + SAVED: value for key, value in changed.items()}
    return new


def _marked(kernels: tuple[str, ...], mark: str) -> tuple[str, ...]:
    return tuple(kernel.removesuffix(SAVED) + mark for kernel in kernels)


def _with_functions(old: Settings, given: Settings) -> Settings:
    """The old settings under this process's conditions, with the functions that were given again."""
    compiler = old.compiler
    if not compiler.function and any(runner.compiler for runner in old.runners.values()):
        compiler = replace(compiler, function=ship_backend(compiler.backend))
    new = Settings({}, compiler, given.decomposition or old.decomposition, Conditions(old.conditions.timeout))
    built_in = catalogue.built_in(new)
    kept = [built_in.get(name, runner) for name, runner in old.runners.items() if not runner.is_earlier]
    return new.with_runners([*kept, *given.runners.values()])
