"""What came of a run, all told. Every summary reads this, and ranks it by the one table here."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._case.case import Case, wants_grad
from .._runners.run import Run
from .._runners.runner import Runner
from .findings import Finding
from .notes import other_form

FAILURES = ("defect", "crashed", "error", "timeout", "no gradient", "other form", "changed input", "drift")
DIFFERENCES = ("unexplained", "convention")  # beyond rounding, with nobody to blame
AGREEMENTS = ("rounding", "identical", "same-kernel")
GRAVEST_FIRST = (*FAILURES, *DIFFERENCES, "inconclusive", *AGREEMENTS, "unsupported", "not-compared")
"""Every verdict, every status but "ok", and what else can be wrong with a run that has the right values."""


class Outcome(NamedTuple):
    state: str  # one of GRAVEST_FIRST
    causes: tuple[str, ...] = ()  # of a verdict. For "other form": which of shape, dtype and memory format.
    of: str = "output"  # the side that shows it

    @property
    def failed(self) -> bool:
        return self.state in FAILURES

    @property
    def rank(self) -> int:
        """The gravest has the lowest."""
        return GRAVEST_FIRST.index(self.state)

    def __str__(self) -> str:
        """As in "defect in the gradient (gain)"."""
        words = self.state
        if self.of == "grad" and self.state not in ("no gradient", *AGREEMENTS):
            words += " in the gradient"
        return f"{words} ({', '.join(self.causes)})" if self.causes else words


def outcome_of(case: Case, runner: Runner, run: Run, base: Run, findings: Iterable[Finding]) -> Outcome:
    """The gravest thing about a run. `findings` compare it with `base`: the outputs, then any gradients."""
    outcomes = [Outcome(finding.verdict, finding.causes, finding.of) for finding in findings]
    outcomes += _besides_values(case, runner, run, base)
    return min(outcomes, key=lambda outcome: outcome.rank)


def _besides_values(case: Case, runner: Runner, run: Run, base: Run) -> Iterator[Outcome]:
    if run.status != "ok":
        yield Outcome(run.status, of="output" if run.output is None else "grad")
    if run.output is None:
        return
    if run.later_failure:
        yield Outcome("error", ("on a later call",))
    if run.wrote_to_input:
        yield Outcome("changed input")
    if run.repeated is not None:
        yield Outcome("drift")
    if base.ran != "reference" and (form := other_form(run, base)):
        yield Outcome("other form", form)
    if not runner.claims_torch or run.ran == "recorded":  # neither promises torch's dtype, or a gradient
        return
    if run.output.dtype != case.input.dtype:
        yield Outcome("other form", ("dtype",))
    torch_declined_its_backward = run.requires_grad and not runner.function
    if wants_grad(case) and run.grad is None and not torch_declined_its_backward:
        yield Outcome("no gradient", of="grad")
