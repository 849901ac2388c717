"""Grades the runs of one case, each once, and pairs them."""

import contextlib
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch

from .._case.case import Case, wants_grad
from .._case.definition import problem_of
from .._case.tensors import to_numpy
from .._causes.subject import Refused, Subject
from .._recipes.prediction import Prediction, Trial
from .._referee.arrays import Gap, difference, gap
from .._referee.bound import Arithmetic
from .._referee.problem import Check, Problem
from .._runners.pytorch import withheld
from .._runners.run import Run
from .._runners.runner import Runner
from . import causes
from .asking import subject_of
from .explanation import Fact
from .findings import Finding
from .grade import RIGHT, Grade, fault
from .grades import first_look, investigate, other_shape
from .gradients import through_a_clamp, with_other_ties
from .measured import with_taps
from .onnx import onnx_words
from .outcome import GRAVEST_FIRST
from .variants import clues

_MOST_COMPILES = 2  # of variants, to say when a compiled run goes wrong
_UNSTEADY = "gives different results for the same input: its first was right, and a later one was not"
_REFERENCE_CALL = "# One sparse float64 matrix per axis, from exact coordinates. No torch is involved.\n"


class Judge:
    """`respond` is an `asking.Respond` that takes the runner first. A `brief` judge makes no run just for words."""

    def __init__(
        self, case: Case, runners: Mapping[str, Runner], respond: Callable[..., Any], brief: bool = False
    ) -> None:
        self.case, self.runners, self.respond, self.brief = case, runners, respond, brief
        self.device: str | None = None  # where the runs were made, if not on the case's own device
        self._problems: dict[str, Problem] = {}
        self._earned: dict[tuple[str, Arithmetic], Problem] = {}
        self._grades: dict[tuple[str, str], Grade | Check] = {}
        self._gaps: dict[tuple[frozenset[str], str], Gap] = {}

    def problem(self, of: str = "output") -> Problem:
        if of not in self._problems:
            self._problems[of] = problem_of(self.case, of, self.device)
        return self._problems[of]

    def reference(self) -> Run:
        output = torch.from_numpy(self.problem().expected)
        grad = torch.from_numpy(self.problem("grad").expected) if wants_grad(self.case) else None
        return Run("reference", "ok", "reference", output=output, grad=grad, call=_REFERENCE_CALL)

    def first_look(self, run: Run, of: str) -> Grade | Check | None:
        """The grade if that is known, or needs no further run. None for the reference, and with nothing to grade."""
        values = run.values(of)
        if values is None or run.ran == "reference":
            return None
        if not len(self.case.input):  # it has no values, and only its shape can be wrong
            got, want = tuple(values.shape), self.problem(of).expected.shape
            return None if got == want else other_shape(got, want, self.runners[run.name].claims_torch)
        if (run.name, of) not in self._grades:
            problem, output = self.problem(of), to_numpy(values)
            look = first_look(problem, output)
            may_have_ties = of == "grad" and problem.axes[0].filter.jumps and not self.is_within_bound(run, "output")
            self._grades[run.name, of] = problem.check(output) if may_have_ties and isinstance(look, Grade) else look
        return self._grades[run.name, of]

    def subject(self, run: Run, of: str) -> Subject:
        runner, values = self.runners[run.name], run.values(of)
        assert values is not None
        respond = None if runner.refusal else partial(self.respond, runner)
        subject = subject_of(self.case, of, Trial(Prediction.of(self.problem(of)), to_numpy(values)), respond)
        subject.claims_torch = runner.claims_torch
        return subject

    @np.errstate(all="ignore")
    def _investigated(self, run: Run, of: str, check: Check) -> Grade:
        """If names do not cover it all: with the taps of its worst output, and with what makes it right."""
        runner, subject = self.runners[run.name], self.subject(run, of)
        has_forward = of == "grad" and run.output is not None and run.output.shape == subject.own.problem.data.shape
        if has_forward and subject.ask:
            graded = _of_gradient(subject, self.subject(run, "output"), check, self.grade(run, "output"))
        else:
            graded = investigate(subject, check)
        if runner.function and graded.outside and (graded.symptom or {"filter", "antialias"} & set(graded.causes)):
            for name in withheld(runner.function, self.case):
                untold = f"{run.name} has no {name} parameter, so it was not told {name}={getattr(self.case, name)!r}."
                graded = graded.adding(Fact("Call", untold))
        is_foreign = not subject.ask or (runner.function and not runner.claims_torch)
        if graded.fit and is_foreign and set(graded.causes) & causes.GEOMETRY:
            return graded.adding(Fact("ONNX", onnx_words(graded.fit)))
        worst = graded.breach
        if self.brief or not (graded.symptom and worst and subject.ask):
            return graded
        if not any(fact.taps for fact in graded.facts):
            graded = with_taps(graded, subject, worst)
        most = _MOST_COMPILES if runner.compiler else None
        return graded.adding(*clues(self.case, of, partial(self.respond, runner), worst, most))

    def grade(self, run: Run, of: str) -> Grade | None:
        graded = self.first_look(run, of)
        if graded is None:
            return None
        runner = self.runners[run.name]
        if isinstance(graded, Check):
            graded = self._grades[run.name, of] = self._investigated(run, of, graded)
        is_right = graded.kind in RIGHT
        if is_right and of == "output" and run.repeated is not None and self._is_wrong(run.repeated, graded):
            graded = Grade(fault(runner.claims_torch), lead=_UNSTEADY, unsteady=True)
            self._grades[run.name, of] = graded
        return graded

    def grades(self, a: Run, b: Run, of: str) -> dict[Run, Grade]:
        """Of those sides that have one."""
        grades = {run: self.grade(run, of) for run in (a, b)}
        return {run: graded for run, graded in grades.items() if graded}

    def is_within_bound(self, run: Run, of: str) -> bool:
        """Whether every value is known to be, with no further run."""
        look = self.first_look(run, of)
        return look is None or (isinstance(look, Grade) and look.kind in RIGHT)

    def _is_wrong(self, output: torch.Tensor, graded: Grade) -> bool:
        problem = self._allowed("output", graded)
        return output.shape != problem.expected.shape or bool(problem.check(to_numpy(output)).beyond)

    def remember(self, name: str, of: str, graded: Grade) -> None:
        self._grades[name, of] = graded

    def gap(self, a: Run, b: Run, of: str) -> Gap | None:
        x, y = a.values(of), b.values(of)
        if x is None or y is None or x.shape != y.shape or not x.numel():
            return None
        key = (frozenset((a.name, b.name)), of)
        if key not in self._gaps:
            self._gaps[key] = gap(to_numpy(x), to_numpy(y))
        return self._gaps[key]

    def _allowed(self, of: str, graded: Grade | Check) -> Problem:
        """The problem, with the bound that a grade has earned."""
        problem = self.problem(of)
        if isinstance(graded, Check) or not graded.arithmetic:
            return problem
        key = of, graded.arithmetic
        if key not in self._earned:
            self._earned[key] = problem.in_arithmetic(graded.arithmetic)
        return self._earned[key]

    def bound(self, run: Run, of: str) -> np.ndarray:
        """The rounding allowed to one side, in each element."""
        graded = self.first_look(run, of)
        return self._allowed(of, graded).bound if graded else np.broadcast_to(0.0, self.problem(of).expected.shape)

    def saturation(self, a: Run, b: Run, of: str, where: Any) -> Any:
        """How far saturating to an integer type alone sets the two apart."""
        outputs = [values for values in (a.values(of), b.values(of)) if values is not None]
        if all(values.is_floating_point() for values in outputs):
            return 0.0
        problem = self.problem(of)
        exact = np.asarray(problem.expected[where])
        x, y = (problem.stored(exact, to_numpy(values.new_empty(0))) for values in outputs)
        return np.nan_to_num(np.abs(difference(x, y)))

    def allowance(self, a: Run, b: Run, of: str, where: Any) -> Any:
        """How far rounding, with saturation, can set two runs apart."""
        return self.bound(a, of)[where] + self.bound(b, of)[where] + self.saturation(a, b, of, where)

    def finding(self, a: Run, b: Run, of: str) -> Finding:
        """The finding, without its explanation."""
        grades = {run.name: graded for run, graded in self.grades(a, b, of).items()}
        blamed = tuple(name for name, graded in grades.items() if graded.kind == "defect")
        if a.values(of) is None or b.values(of) is None or not grades:
            return Finding(a.name, b.name, of, "not-compared", blamed=blamed)
        apart = self.gap(a, b, of)
        # Further runs can show a fault in a side that equals the reference here.
        is_hidden = any(graded.unsteady for graded in grades.values()) or (blamed and len(grades) == 1)
        if apart and not apart.unequal and not is_hidden:
            verdict = "same-kernel" if shared_kernels(a, b, of) else "identical"
        else:
            verdict = min((graded.kind for graded in grades.values()), key=GRAVEST_FIRST.index)
        at_fault = blamed if verdict == "defect" else grades
        facts: dict[str, Any] = {
            "causes": tuple(dict.fromkeys(cause for name in at_fault for cause in grades[name].causes)),
            "blamed": blamed,
            "beyond": max(grades[name].outside for name in at_fault),
        }
        if apart:
            has_shape = not any("shape" in graded.causes for graded in grades.values())
            bound = float(self.allowance(a, b, of, apart.worst)) if has_shape else math.nan
            facts |= apart._asdict() | {"bound": bound}
        return Finding(a.name, b.name, of, verdict, **facts)


def _of_gradient(backward: Subject, forward: Subject, check: Check, of_forward: Grade | None) -> Grade:
    """As `investigate`, beside what its own forward does."""
    backward.forward = forward
    may_clamp = of_forward and of_forward.kind != "defect"  # on a mask, many a fault leaves its values at the limits
    with contextlib.suppress(Refused):
        if check.beyond and may_clamp and (graded := through_a_clamp(check, backward, forward)):
            return graded
    graded = investigate(backward, check)
    with contextlib.suppress(Refused):
        return with_other_ties(graded, backward, forward)
    return graded


def shared_kernels(a: Run, b: Run, of: str) -> list[str]:
    """The native kernels that both ran, the most specific first."""
    ours, theirs = (a.grad_kernels, b.grad_kernels) if of == "grad" else (a.kernels, b.kernels)
    return sorted(set(ours) & set(theirs))
