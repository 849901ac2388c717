"""A saved comparison run again here, beside its saved runs."""

from dataclasses import replace
from typing import Any

import torch

from .._case.case import check_call
from .._case.tensors import exact_copy
from .._judge.comparison import Comparison
from .._runners import catalogue
from .._runners.runner import Settings
from .._workers import schedule
from .._workers.settings import callers_conditions, make_settings, ship_backend
from .comparing import run_case

SAVED = " (saved)"
# A kernel of another build, or on another machine, is not the same kernel: there, equality does prove something.
_KERNEL_DEPENDS_ON = {"torch", "device", "cpu_capability", "system"}


def rerun(old: Comparison, **functions: Any) -> Comparison:
    case = old.case
    check_call(case)
    if old.environment["device"].startswith("cuda") and torch.cuda.is_available():
        case = case.replace(input=exact_copy(case.input, device="cuda"))
    settings = _with_functions(old.settings, make_settings([], **functions))
    here = schedule.environment_of(case, settings.conditions)
    changed = {key: value for key, value in old.environment.items() if here.get(key, value) != value}
    mark = SAVED if changed.keys() & _KERNEL_DEPENDS_ON else ""
    runners, earlier = [], {}
    for name, runner in settings.runners.items():
        runners.append(runner)
        if name in old.runs:
            run = old[name]
            kernels, grad_kernels = (tuple(k + mark for k in used) for used in (run.kernels, run.grad_kernels))
            earlier[name + SAVED] = replace(run, name=name + SAVED, kernels=kernels, grad_kernels=grad_kernels)
            runners.append(catalogue.earlier(name + SAVED, runner.claims_torch))
    new = run_case(case, settings.with_runners(runners), earlier)
    new.environment |= {key + SAVED: value for key, value in changed.items()}
    return new


def _with_functions(old: Settings, given: Settings) -> Settings:
    """The old settings under this process's conditions, with the functions that were given again."""
    compiler, decomposition = old.compiler, given.decomposition or old.decomposition
    if not compiler.function and any(runner.compiler for runner in old.runners.values()):
        compiler = replace(compiler, function=ship_backend(compiler.backend))
    built_in = catalogue.built_in(compiler, decomposition)
    runners = {name: built_in.get(name, runner) for name, runner in old.runners.items() if not runner.is_earlier}
    return Settings(runners | given.runners, compiler, decomposition, callers_conditions(old.conditions.timeout))
