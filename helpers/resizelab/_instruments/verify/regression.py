"""A failure of `verify` as a short test in plain torch. Each test is run on the function before it is handed out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from ..._case.case import GRAD_MODES, Case, keywords_text, output_shape, unchecked
from ..._case.definition import problem_of
from ..._case.tensors import memory_format, to_numpy
from ..._judge.outcome import Outcome
from ..._referee.problem import Problem
from ..._runners import pytorch
from ..._runners.runner import Runner
from ..._torch import compiling
from ..._workers import schedule
from ..._workers.calls import Call
from ..sweeps.sweep import outcome_in
from .hard_cases import Chosen, input_source, made_by

_MOST_TRIES = 30
_MOST_LITERALS = 48  # expected values that can be written out
_MARGIN = 1.01  # so that three digits never round a bound down
_BIASED = 1.6  # times the mean error of rounding once. Two honest passes reach 1.3, and truncating gives 2.
_LEAST_FOR_A_MEAN = 500  # values
_CHECKS = {
    "other form": "assert y.dtype == x.dtype",
    "changed input": "assert torch.equal(x, before)",
    "no gradient": "torch.autograd.grad(y.sum(), x)",
}


def regression_test(failure: Any, chosen: list[Chosen]) -> str:
    """On the shrunk case if that still fails with the test's own values, and else on one of the hard cases."""
    first = failure.rows.iloc[0]
    outcome = outcome_in(first)
    name, own = next(iter(first.settings.runners.items()))
    error = Exception if outcome.state in ("error", "no gradient") else AssertionError
    tries = [(first, failure.case)] + [(row, row.case) for _, row in failure.rows.iterrows()]
    if "truncation" in outcome.causes:
        tries = [(row, case) for row, case in tries if np.prod(output_shape(case)) > _LEAST_FOR_A_MEAN]
    for row, case in tries[:_MOST_TRIES]:
        hard, layout, _ = chosen[row.case_id]
        making = input_source(tuple(case.input.shape), case.input.dtype, hard.peak, layout)
        case = unchecked(case, input=made_by(making, "cpu"))
        if row.device != "cpu":
            making += f"x = x.to({row.device!r})\n"
        for checks in _checks(case, outcome):
            source = _written(name, row.settings.runners[row.runner], case, making, checks)
            if outcome.state == "timeout" or schedule.call(_fails, own, case, source, name, error, fresh=True):
                return source
    raise ValueError("No short test was found that fails. Use compare(report.case, ...).script for a longer one.")


def _written(name: str, runner: Runner, case: Case, making: str, checks: str) -> str:
    assert runner.function
    setup = ""
    call = f"{name}(x, {pytorch.users_arguments(runner.function, case)})"
    if runner.compiler:
        source, arguments = pytorch.traced(runner.compiler, case)
        stand_in = pytorch.write_stand_in(runner.function, case).replace("return function(", f"return {name}(")
        setup = stand_in + source[source.index("def ") :] + compiling.swap_decorators(pytorch.reached_op(case))
        backend = "aot_eager" if runner.compiler.function else runner.compiler.backend  # the test cannot name theirs
        making += f"compiled = torch.compile(interpolate, backend={backend!r}, dynamic=True)\n"
        call = f"compiled({', '.join(['x', *map(repr, arguments)])})"
    making += "x.requires_grad_()\n" if case.requires_grad else ""
    making += pytorch.earlier_call(runner.compiler, case) if runner.compiler else ""
    making += "before = x.detach().clone()\n" if "before" in checks else ""
    if case.grad_mode != "grad":
        setup += f"@torch.{GRAD_MODES[case.grad_mode]}()\n"
    body = f"{making}y = {call}\n{checks.replace('AGAIN', call)}".replace("\n", "\n    ")
    imports = "import torch\nimport torch.nn.functional as F\n" + (
        "from unittest.mock import patch\n" if runner.compiler else ""
    )
    return f"{imports}# Import {name} here.\n\n{setup}def test_{name}():\n    {body}\n"


def _checks(case: Case, outcome: Outcome) -> Iterator[str]:
    """Lines that assert what is right, given `x` and `y`. A later one is for when an earlier one does not fail."""
    call = keywords_text(case.keywords)
    if "memory format" in outcome.causes:
        yield f"assert y.squeeze().stride() == F.interpolate(x, {call}).squeeze().stride()"
    elif outcome.state == "drift" or "on a later call" in outcome.causes:
        yield "y = y.clone()\nfor _ in range(5):\n    assert torch.equal(y, AGAIN)"
    elif outcome.state in _CHECKS:
        yield _CHECKS[outcome.state]
    elif outcome.of == "grad":
        yield from _of_the_gradient(case, call)
    else:
        problem = problem_of(case)
        saturated = "" if case.input.is_floating_point() else f".clamp(0, {int(torch.iinfo(case.input.dtype).max)})"
        expected = _expected(
            case, problem, F.interpolate(case.input.double(), **case.keywords), f"F.interpolate(x.double(), {call})"
        )
        if expected and "truncation" in outcome.causes:
            exact = torch.from_numpy(problem.expected)
            rounded = exact.to(case.input.dtype) if case.input.is_floating_point() else exact.round()
            limit = _BIASED * (rounded - exact).abs().mean()
            yield f"assert (y - {expected}{saturated}).abs().mean() <= {limit:.3g}  # it rounds to nearest"
        elif expected:
            yield f"expected = {expected}{saturated}\n{_close('y', problem)}"


def _of_the_gradient(case: Case, call: str) -> Iterator[str]:
    making = "g = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y)\n"
    x = case.input.double().requires_grad_()
    y = F.interpolate(x, **case.keywords)
    g = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(case.input.dtype)
    usual = problem_of(case, "grad")
    problem = Problem(to_numpy(g), usual.axes, usual.arithmetic, transpose=True)
    like = "x" if memory_format(case.input) == "strided" else "y"
    making += f"g = torch.empty_permuted(g.shape, {like}.dim_order(), dtype=g.dtype, device=g.device).copy_(g)\n"
    making += "(grad,) = torch.autograd.grad(y, x, g)\n"
    if case.mode.startswith("nearest"):  # it may break ties either way, if its backward does the same
        allowed = _MARGIN * (problem.bound * np.abs(to_numpy(x))).sum()
        yield f"{making}assert ((y.double() * g).sum() - (x.double() * grad).sum()).abs() <= {allowed:.3g}"
    eager = f"torch.autograd.grad(F.interpolate(wide, {call}), wide, g.double())[0]"
    expected = _expected(case, problem, torch.autograd.grad(y, x, g.double())[0], eager)
    if expected:
        yield f"{making}wide = x.double()\nexpected = {expected}\n{_close('grad', problem)}"


def _expected(case: Case, problem: Problem, eager: torch.Tensor, eagers_source: str) -> str:
    """Source for the right values: eager's in float64 if they are right, or else a literal if that is short."""
    if not problem.check(to_numpy(eager)).beyond:
        return eagers_source
    may_be_a_tie = case.mode.startswith("nearest") and case.output_size != case.input.shape[2:]
    if may_be_a_tie or problem.expected.size > _MOST_LITERALS:
        return ""
    return f"y.new_tensor({problem.expected.tolist()}, dtype=torch.float64)"


def _close(name: str, problem: Problem) -> str:
    allowed = _MARGIN * problem.bound.max()
    if problem.arithmetic.name == "float64":  # eager rounds as much
        allowed *= 2
    return f"torch.testing.assert_close({name}.double(), expected, rtol=0, atol={allowed:.3g})  # what rounding allows"


def _fails(runner: Runner, case: Case, source: str, name: str, error: type[Exception]) -> bool:
    """In a worker: whether the test fails with such an error."""
    call = Call(runner, case)
    with call.ready():
        scope = {"__name__": "__main__", name: call.function}
        exec(source, scope)
        try:
            scope[f"test_{name}"]()
        except Exception as raised:
            return isinstance(raised, error)
    return False
