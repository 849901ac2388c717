"""A failure of `verify` as a short test in plain torch. Each test is run on the function before it is handed out."""

import inspect
import re
import textwrap
from collections.abc import Iterator

import pandas as pd
import torch

from ..._case.case import GRAD_MODES, Case, unchecked
from ..._case.tensors import exact_copy
from ..._runners import pytorch
from ..._runners.run import LEFT_BEHIND, Run
from ..._runners.runner import Conditions, Runner
from ..._torch import compiling
from ..._torch.state import IMPORT_CONFIGS
from ..._workers import schedule
from ..._workers.calls import Call
from ..sweeps.sweep import Row, outcome_in
from . import tuning
from .assertions import assertions
from .entries import Entry
from .samples import THEIRS, Sample, layout_source, made_by, values_source
from .verify import Verification

_MOST_TRIES = 40
_MOST_LITERALS = 64  # values of the user's own that can be written out
_REPEATS = 300  # for a failure that does not come every time


def regression_test(entry: Entry, verification: Verification, table: pd.DataFrame) -> str:
    """On the smallest case if that still fails with the test's own values, and else on another that failed."""
    outcome = outcome_in(entry.row)
    own = verification.own
    if entry.row.get("failure") == LEFT_BEHIND:
        raise ValueError(f"The function got no verdict, so there is no failure to test. {entry.row['message']}")
    tries = [(entry.smallest, entry.row, entry.settings), (entry.explained, entry.row, entry.settings)]
    for k in entry.rows:
        tries.append((verification.samples[table["case_id"][k]], verification.rows[k], table["settings"][k]))
    if "truncation" in outcome.causes:  # a mean needs many values
        tries.sort(key=lambda found: found[0].plan.values != "noise" or not 1000 < found[0].case.input.numel() < 10**4)
    expected = {"error": Exception, "no gradient": Exception, "crashed": ()}.get(outcome.state, AssertionError)
    config = verification.configs.get(entry.row["runner"])
    for repeats, some in (1, tries[:_MOST_TRIES]), (_REPEATS, tries[:2]):
        for sample, row, settings in some:
            for source in _tests(own.name, settings.runners[row["runner"]], sample, row, config, repeats):
                if outcome.state == "timeout":  # running it would take the whole time limit
                    return source
                answer = schedule.call(_fails, own, sample.case, source, expected, fresh=True)
                if answer is True or (isinstance(answer, Run) and outcome.state == "crashed"):
                    return source
    raise ValueError("No short test was found that fails. Use compare(report.case, ...).script for a longer one.")


def _tests(name: str, runner: Runner, sample: Sample, row: Row, config: int | None, repeats: int) -> Iterator[str]:
    x = sample.case.input
    makings = [values_source(sample.plan.values, tuple(x.shape), x.dtype)]
    if sample.plan.values == THEIRS and x.numel() <= _MOST_LITERALS:
        values = re.sub("nan|inf", r"torch.\g<0>", repr(x.tolist()))
        makings.append(f"x = torch.tensor({values}, dtype={x.dtype}, device='cpu')\n")
    for making in makings:
        case = unchecked(sample.case, input=exact_copy(made_by(making + layout_source(x, "cpu"))))
        making += layout_source(x, str(x.device))
        for checks in assertions(sample._replace(case=case), row):
            yield _written(name, runner, sample, making, checks, config, repeats)


def _written(
    name: str, runner: Runner, sample: Sample, making: str, checks: str, config: int | None, repeats: int
) -> str:
    """`checks` may use `x`, and `resize`, which takes only x."""
    assert runner.function
    case = sample.case
    setup = _settings_source(runner.conditions)
    decorators = "@settings()\n" if setup else ""
    body = f"{sample.earlier}  # an earlier call\n" if sample.earlier else ""
    body += making + ("x.requires_grad_()\n" if case.requires_grad else "")
    call = f"function(x, {pytorch.users_arguments(runner.function, case)})"
    if runner.compiler:
        source, arguments = pytorch.traced(runner.compiler, case)
        setup += pytorch.write_stand_in(runner.function, case) + source[source.index("def ") :]
        swap, _, swapping = compiling.swap_decorators(pytorch.reached_op(case)).partition("\n")
        setup += f"{swap}\n"
        decorators += swapping
        backend = "aot_eager" if runner.compiler.function else runner.compiler.backend  # the test cannot name theirs
        body += f"compiled = torch.compile(interpolate, backend={backend!r}, dynamic=True)\n"
        body += pytorch.earlier_call(runner.compiler, case)
        call = f"compiled({', '.join(['x', *map(repr, arguments)])})"
    if config is not None:
        setup += re.sub(r": (Any|int)| -> Any", "", inspect.getsource(tuning.only_config))
        decorators += f"@only_config({config})\n"
    if checks.count("resize(") == 1 and "y = resize(x)\n" in checks:
        checks = checks.replace("resize(x)", call)
    else:
        body += f"def resize(x):\n    return {call}\n"
    if case.grad_mode != "grad":
        checks = f"with torch.{GRAD_MODES[case.grad_mode]}():\n{_indented(checks)}"
    if repeats > 1:
        checks = f"for _ in range({repeats}):  # it does not fail every time\n{_indented(checks)}"
    test = f"{setup}{decorators}def test_{name}():\n{_indented(body + checks)}\n".replace("function(", f"{name}(")
    imports = {"contextlib.": "import contextlib", "patch": "from unittest.mock import patch", "torch": "import torch"}
    imports |= {"F.": "import torch.nn.functional as F"}
    return "".join(f"{line}\n" for word, line in imports.items() if word in test) + f"# Import {name} here.\n\n{test}"


def _indented(source: str) -> str:
    return textwrap.indent(source, "    ")


def _settings_source(conditions: Conditions) -> str:
    """A context manager `settings`, which sets what the user had changed, and puts it back for their other tests."""
    undoing = []
    lines = []
    if conditions.deterministic:
        undoing.append("torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode()")
        lines.append(f"torch.set_deterministic_debug_mode({conditions.deterministic})")
    for setting in conditions.settings:
        owner, _, attribute = setting.name.rpartition(".")
        if setting.name.startswith("autocast on "):
            lines.append(f"undo.enter_context(torch.autocast({setting.name.split()[-1]!r}, {setting.literal()}))")
            continue
        lines.append(setting.source())
        if lines[-1].startswith("#"):  # it has no source
            continue
        if owner:
            undoing.append(f"setattr, torch.{owner}, {attribute!r}, torch.{setting.name}")
        else:
            undoing.append(f"torch.set_{attribute}, torch.get_{attribute}()")
    if not lines:
        return ""
    imports = f"{IMPORT_CONFIGS}\n" if any(setting.is_the_compilers for setting in conditions.settings) else ""
    body = "\n".join([*(f"undo.callback({arguments})" for arguments in undoing), *lines, "yield"])
    block = _indented(f"with contextlib.ExitStack() as undo:\n{_indented(body)}")
    return f"{imports}@contextlib.contextmanager\ndef settings():\n{block}\n"


def _fails(runner: Runner, case: Case, source: str, expected: type[Exception]) -> bool:
    """In a worker: whether the test fails with such an error."""
    call = Call(runner, case)
    with call.ready(), torch.inference_mode(False):
        scope = {"__name__": "__main__", runner.name: call.function}
        exec(source, scope)
        try:
            scope[f"test_{runner.name}"]()
        except Exception as raised:
            return isinstance(raised, expected)
    return False
