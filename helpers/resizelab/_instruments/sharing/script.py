"""A stand-alone reproducer."""

import ast
import base64
import re
import textwrap
import zlib

import numpy as np
import torch

from ..._case.case import GRAD_MODES, Case
from ..._case.tensors import ALIGNMENT, may_overlap, memory_format, poison, span, to_numpy, unexpanded
from ..._judge.comparison import Comparison
from ..._judge.findings import Finding
from ..._judge.grade import RIGHT
from ..._referee.arrays import difference
from ..._runners import pytorch
from ..._runners.run import LEFT_BEHIND
from ..._runners.runner import Conditions, Runner, Settings, Shipped
from ..._torch import compiling
from ..._torch.state import IMPORT_CONFIGS
from .paths import without_paths
from .users_code import pickle_of, source_of

_LONGEST_LITERAL = 300  # values
_WIDTH = 116
_PREAMBLE = """# Exits 1 while they differ beyond rounding, 0 once they do not, and 2 if it cannot run.
import atexit, os, sys
atexit.register(os._exit, 2)  # until it has a verdict
"""
_UNPACK = """import base64
import zlib
import numpy as np

def unpack(dtype, text):
    return torch.from_numpy(np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).copy())
"""
_GRADIENT = """import numpy as np

def gradient(resize):
    x = make_input()
    output = resize(x)
    seed = torch.from_numpy(np.random.RandomState(0).standard_normal(output.shape)).to(x.dtype)
    given = torch.empty_permuted(output.shape, {like}.dim_order(), dtype=output.dtype, device=output.device)
    return torch.autograd.grad(output, x, given.copy_(seed))[0]
"""
_SUMMED = """x = make_input()  # its elements share memory, so only the sums of their gradients count
places = torch.arange(len(x.untyped_storage()), device="cpu").as_strided(x.shape, x.stride()).flatten()
bound = bound + torch.finfo(x.dtype).eps * (a.abs() + b.abs())  # sharing a sum out rounds it again
a, b, bound = (torch.bincount(places, y)[places] for y in (a, b, bound))"""


def comment(text: str) -> str:
    """Any text as comment lines. Whatever could end a line becomes a space first."""
    flat = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(flat, _WIDTH, initial_indent="# ", subsequent_indent="# ")


def script(comparison: Comparison, a: str, b: str, of: str | None, public: bool = False) -> str:
    """A `public` script holds only what the user's functions read, and no pickle or path."""
    of = comparison.side_at_fault(a, b, of)
    finding = comparison.finding(a, b, of)
    if not len(comparison.case.input) or (of == "grad" and finding.verdict == "not-compared"):
        raise ValueError(f"There is nothing to reproduce. {finding.explanation}")
    environment = comparison.environment
    sides = [("a", a, b), ("b", b, a)]
    settings = without_paths(comparison.settings) if public else comparison.settings
    runner = settings.runners.get(a)
    if runner and runner.function:  # it goes last, so that nothing that it leaves behind can reach the other side
        sides.reverse()
    parts = [_set_up(settings.conditions) + _input(comparison)]
    if of == "grad":
        parts.append(_GRADIENT.format(like="x" if memory_format(comparison.case.input) == "strided" else "output"))
    parts += [_side(comparison, settings, *side, of, public) for side in sides]
    body = "\n".join(filter(None, [*parts, _verdict(comparison, finding)]))
    if 'unpack("' in body:
        body = f"{_UNPACK}\n{body}"
    first_sentence = re.split(r"(?<=[^.]\.) ", finding.explanation.lead)[0]
    header = comment(f"{first_sentence} Seen with torch {environment['torch']} on {environment['device']}.")
    return f"{_PREAMBLE}{header}\nimport torch\n{body}"


def _tensor(values: np.ndarray, digits: int | None = None) -> str:
    """An expression for a flat tensor: a literal while that is short enough to read."""
    values = values.ravel()
    if values.size > _LONGEST_LITERAL:
        text = base64.encodebytes(zlib.compress(values.tobytes(), 1)).decode()
        return f'unpack("{values.dtype.name}", """\n{text}""")'
    items = ", ".join(f"{value:.{digits}g}" if digits else repr(value) for value in values.tolist())
    items = re.sub(r"\b(inf|nan)\b", r"torch.\1", items)
    items = textwrap.fill(items, _WIDTH - 36, subsequent_indent=" " * 8)
    return f"torch.tensor([{items}], dtype=torch.{'float64' if values.dtype.kind == 'f' else 'int64'}, device='cpu')"


def _input(comparison: Comparison) -> str:
    """Only the values of the view go in. The rest of its storage is filled as it is in a worker."""
    case = comparison.case
    device = comparison.environment["device"]
    x = case.input
    values = unexpanded(x)
    offset = x.storage_offset()
    shape = tuple(values.shape)
    length = offset + span(x.shape, x.stride()) + ALIGNMENT
    filler = "torch.nan" if x.is_floating_point() else poison(x.dtype)
    tracked = ".requires_grad_()" if case.requires_grad else ""
    return (
        f"\ndef make_input():\n    values = {_tensor(to_numpy(values))}\n"
        f"    storage = torch.full(({length},), {filler}, dtype={x.dtype}, device={device!r})  # a stray read shows\n"
        f"    storage.as_strided({shape}, {x.stride()}, {offset}).copy_(values.view{shape})\n"
        f"    return storage.as_strided({tuple(x.shape)}, {x.stride()}, {offset}){tracked}\n"
    )


def _exact(comparison: Comparison, like: torch.Tensor | None, of: str) -> np.ndarray:
    problem = comparison.judge.problem(of)
    return problem.expected if like is None else problem.stored(problem.expected, to_numpy(like))


def _side(
    comparison: Comparison, settings: Settings, variable: str, name: str, other: str, of: str, public: bool
) -> str:
    case = comparison.case
    run = comparison[name]
    runner = settings.runners.get(name)
    if runner is None:
        exact = _exact(comparison, comparison[other].values(of), of)
        return f"{variable} = {_tensor(exact)}.reshape{exact.shape}  # the definition, in float64\n"
    if runner.recorded and run.output is not None:
        return f"{comment(name)}\n{variable} = {_tensor(to_numpy(run.output))}.reshape({list(run.output.shape)})\n"
    runner.check_runnable()
    if run.failure == LEFT_BEHIND or (run.status == "unsupported" and not run.call):
        raise ValueError(f"There is no call of {name} to reproduce. {run.message}")
    call = "gradient(resize)" if of == "grad" else "resize(make_input())"
    if case.grad_mode != "grad":
        call = f"torch.{GRAD_MODES[case.grad_mode]}()(resize)(make_input())"
    imports = ""
    if run.layout is not None:
        imports = "import numpy as np\n"
        call = f"torch.from_numpy(np.array({call}).copy()){run.layout}"
    if run.repeated is not None:
        call = (
            f"[{call} for _ in range(5)]  # its calls differ, so take one that does\n"
            f"{variable} = next((y for y in {variable} if not y.equal({variable}[0])), {variable}[0])"
        )
    return f"{imports}{comment(name)}\n{_source(runner, case, public, run.status == 'ok')}{variable} = {call}\n"


def _source(runner: Runner, case: Case, public: bool, has_run: bool) -> str:
    source = re.sub(r"\n+", "\n", runner.source(case)).replace("import torch\n", "")
    if runner.compiler and runner.compiler.function:
        source = _users_code("backend", runner.compiler.function, public, None) + source
    if runner.compiler and runner.function:
        stand_in = pytorch.write_stand_in(runner.function, case)
        source += f"\n{stand_in}\n{compiling.swap_source(pytorch.reached_op(case))}"
    if runner.function:
        code = _users_code("function", runner.function, public, case if has_run else None)
        source = f"{code}torch.manual_seed(0)\n\n{source}"
    return source


def _users_code(name: str, shipped: Shipped, public: bool, case: Case | None) -> str:
    """It runs as a module of its own, so that its names and its imports stay out of the way of this script's."""
    text = source_of(shipped, public=True)
    if not public and (pytorch.BLANK in text or not text):  # it needs whole values, and not just parts of them
        text = source_of(shipped)
    if text or public:
        quoted = ast.unparse(ast.Module([ast.Expr(ast.Constant(f"\n{text.strip()}\n"))], []))  # as a docstring
        return f"exec({quoted}, scope := {{'__name__': '__main__'}})\n{name} = scope['function']\n"
    return (
        "# It has no plain source, so it is pickled. This needs cloudpickle and the same Python.\n"
        "import base64, pickle\n"
        f'{name} = pickle.loads(base64.b64decode("""\n{base64.encodebytes(pickle_of(shipped, case)).decode()}"""))\n'
    )


def _verdict(comparison: Comparison, finding: Finding) -> str:
    judge = comparison.judge
    of = finding.of
    a, b = comparison[finding.a], comparison[finding.b]
    x, y = a.values(of), b.values(of)
    # A side that has no output now is allowed the usual rounding once it has one.
    graded = [run for run in (a, b) if run.ran != "reference"]
    bound = sum(judge.bound(run, of) if judge.grade(run, of) else judge.problem(of).bound for run in graded)
    is_comparable = x is not None and y is not None and x.shape == y.shape == np.shape(bound)
    if is_comparable and len(graded) == 2:
        bound = bound + judge.saturation(a, b, of, ...)
    lines = [
        f"print({finding.a!r}, a, {finding.b!r}, b, sep='\\n')",
        "if a.shape != b.shape:\n    atexit.unregister(os._exit)\n    sys.exit('The shapes differ.')",
        "a, b = (y.detach().cpu().double().flatten() for y in (a, b))",
    ]
    if judge.problem(of).extremes.all_finite and any(y is not None and y.isinf().any() for y in (x, y)):
        dtype = comparison.case.input.dtype
        largest = torch.finfo(dtype).max if dtype.is_floating_point else "torch.inf"
        lines.append(f"a, b = (y.clamp(-{largest}, {largest}) for y in (a, b))  # past that, rounding gives infinity")
    lines.append(f"bound = {_tensor(_rounded_up(bound), 5)}  # what rounding allows")
    if of == "grad" and may_overlap(comparison.case.input):
        lines.append(_SUMMED)
    lines.append("beyond = ~((a - b).abs() <= bound) & (a != b) & ~(a.isnan() & b.isnan())")
    condition = "beyond.any()"
    if is_comparable and finding.verdict in ("defect", "convention", "unexplained"):
        more, condition = _hidden_fault(comparison, finding, np.asarray(bound))
        lines += more
    lines += [
        'print(f"{int(beyond.sum())} of {len(a)} values differ beyond rounding.")',
        "atexit.unregister(os._exit)",
        f"sys.exit(1 if {condition} else 0)",
    ]
    return "\n".join(lines) + "\n"


def _rounded_up(bound: object) -> np.ndarray:
    return np.asarray(bound) * 1.0001  # so that five digits never round it down


def _hidden_fault(comparison: Comparison, finding: Finding, bound: np.ndarray) -> tuple[list[str], str]:
    """Further lines and the exit condition, for a fault that the two sides' bounds together would let through."""
    judge = comparison.judge
    of = finding.of
    runs = {"a": comparison[finding.a], "b": comparison[finding.b]}
    outputs = {variable: values for variable, run in runs.items() if (values := run.values(of)) is not None}
    is_apart = not (np.abs(difference(*map(to_numpy, outputs.values()))) <= _rounded_up(bound)).all()
    lines = []
    conditions = ["beyond.any()"]
    for variable, run in runs.items():
        graded = judge.grade(run, of)
        if not graded or graded.kind in RIGHT:
            continue
        is_seen = is_apart
        if "reference" in (finding.a, finding.b):
            is_seen = bool(graded.outside or graded.unsteady or "non-finite" in graded.causes)
        if is_seen and "truncation" not in graded.causes:
            continue
        exact = _exact(comparison, outputs[variable], of)
        lines.append(f"exact = {_tensor(exact)}  # the definition, in float64")
        if graded.outside:
            lines.append(f"beyond |= ({variable} - exact).abs() > {_tensor(_rounded_up(judge.bound(run, of)), 5)}")
        if not graded.outside or "truncation" in graded.causes:
            error = np.nan_to_num(difference(to_numpy(outputs[variable]), exact))
            biases = {"": error.mean(), " * exact.sign()": (error * np.sign(np.nan_to_num(exact))).mean()}
            sign, bias = max(biases.items(), key=lambda item: abs(item[1]))
            lines.append(f"bias_{variable} = (({variable} - exact){sign}).nanmean()  # it hides inside the bound")
            lines.append(f'print(f"The mean signed error is {{bias_{variable}:.3g}}.")')
            conditions.append(f"bias_{variable} {'>' if bias > 0 else '<'} {bias * 0.75:.3g}")
    return lines, " or ".join(conditions)


def _set_up(conditions: Conditions) -> str:
    """Lines that set the threads, the determinism and the settings."""
    lines = [f"torch.set_num_threads({conditions.threads})"]
    if conditions.deterministic:
        lines.append(f"torch.set_deterministic_debug_mode({conditions.deterministic})")
    if any(setting.is_the_compilers for setting in conditions.settings):
        lines.append(IMPORT_CONFIGS)
    lines += [setting.source() for setting in conditions.settings]
    return "".join(f"{line}\n" for line in lines)
