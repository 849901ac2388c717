"""The lines of a regression test that assert what is right. They use `x`, and `resize`, which takes only x."""

import inspect
import textwrap
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F

from ..._case.case import Case, keywords_text, wants_grad
from ..._case.definition import problem_of
from ..._case.tensors import memory_format, to_numpy
from ..._referee.problem import Problem
from ..sweeps.sweep import Row, outcome_in
from .checking import Promise, promises_for
from .samples import Sample

_MOST_LITERALS = 48  # expected values that can be written out
_MARGIN = 1.01  # so that three digits never round a bound down
_BIASED = 1.6  # times the mean error of rounding once. Two honest passes reach 1.3, and truncating gives 2.
_LEAST_FOR_A_MEAN = 500  # values
_CALL = "y = resize(x)\n"
_BACKWARD = "torch.autograd.grad(y, x, torch.ones_like(y))"


def assertions(sample: Sample, row: Row) -> Iterator[str]:
    """A later one is for when an earlier one does not fail."""
    case = sample.case
    outcome = outcome_in(row)
    if row.get("broken"):
        yield _of_a_promise(row["broken"])
    elif "memory format" in outcome.causes:
        eager = f"F.interpolate(x, {keywords_text(case.keywords)})"
        yield f"{_CALL}assert y.squeeze().stride() == {eager}.squeeze().stride()"
    elif outcome.state == "other form":
        yield f"{_CALL}assert y.dtype == x.dtype"
    elif outcome.state == "changed input":
        yield f"before = x.detach().clone()\n{_CALL}assert torch.equal(x, before)"
    elif outcome.state == "defect" and "shape" not in outcome.causes:
        for checks in _of_the_gradient(case) if outcome.of == "grad" else _of_the_output(case):
            yield _CALL + checks
    else:  # a wrong shape, or it raised, crashed or hung
        shape = f"{_CALL}assert y.shape == {(*case.input.shape[:2], *case.output_size)}"
        if outcome.of == "output" and not (outcome.state == "timeout" and wants_grad(case)):
            yield shape
        if wants_grad(case):
            yield f"{shape}\n{_BACKWARD}"
        if outcome.state == "crashed":
            yield from map(_of_a_promise, promises_for(sample))


def _of_a_promise(promise: Promise) -> str:
    """The body of its check, after its arguments."""
    body = inspect.getsource(promise.check).partition(" -> None:\n")[2]
    lines = [f"{name} = {source}" for name, source in promise.arguments.items()]
    return "\n".join([*lines, textwrap.dedent(body).rstrip()])


def _of_the_output(case: Case) -> Iterator[str]:
    problem = problem_of(case)
    eager = f"F.interpolate(x.double(), {keywords_text(case.keywords)})"
    expected = _expected(case, problem, F.interpolate(case.input.double(), **case.keywords), eager)
    if not expected:
        return
    exact = torch.from_numpy(problem.expected)
    rounded = exact.to(case.input.dtype)
    if not case.input.is_floating_point():
        top = 1 if case.input.dtype == torch.bool else torch.iinfo(case.input.dtype).max
        expected += f".clamp(0, {top})"
        exact = exact.clamp(0, top)
        rounded = exact.round()
    yield f"expected = {expected}\n{_close('y', problem)}"
    limit = _BIASED * (rounded - exact).abs().mean()
    if exact.numel() > _LEAST_FOR_A_MEAN and (problem.arithmetic.whole or problem.arithmetic.storage):
        yield f"assert (y - {expected}).abs().mean() <= {limit:.3g}  # it rounds to nearest"


def _of_the_gradient(case: Case) -> Iterator[str]:
    """On a gradient of both signs, and then on one that is positive, whose sums lose most in a half type."""
    x = case.input.double().detach().requires_grad_()
    y = F.interpolate(x, **case.keywords)
    usual = problem_of(case, "grad")
    like = "x" if memory_format(case.input) == "strided" else "y"
    for draw, arithmetic in ("randn", usual.arithmetic), ("rand", usual.arithmetic._replace(wide_sums=True)):
        drawing = (
            f"torch.{draw}(y.shape, dtype=torch.float64, device='cpu', generator=torch.Generator().manual_seed(1))"
        )
        g = eval(drawing, {"torch": torch, "y": y}).to(case.input.dtype)
        problem = Problem(to_numpy(g), usual.axes, arithmetic, transpose=True)
        making = (
            f"g = {drawing}\n"
            f"g = torch.empty_permuted(g.shape, {like}.dim_order(), dtype=y.dtype, device=y.device).copy_(g)\n"
            "(grad,) = torch.autograd.grad(y, x, g)\n"
        )
        if (
            case.mode.startswith("nearest") and draw == "randn"
        ):  # it may break ties either way, if its backward does too
            allowed = _MARGIN * (problem.bound * np.abs(to_numpy(x))).sum()
            yield f"{making}assert ((y.double() * g).sum() - (x.double() * grad).sum()).abs() <= {allowed:.3g}"
        eager = f"torch.autograd.grad(F.interpolate(wide, {keywords_text(case.keywords)}), wide, g.double())[0]"
        expected = _expected(case, problem, torch.autograd.grad(y, x, g.double(), retain_graph=True)[0], eager)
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
