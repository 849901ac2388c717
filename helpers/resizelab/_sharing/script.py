"""A stand-alone reproducer."""

import base64
import textwrap
import zlib

import numpy as np

from .._case.case import GRAD_MODES
from .._case.tensors import storage_of, to_numpy
from .._judge.comparison import Comparison
from .._math.arrays import difference
from .._runners import pytorch
from .._runners.runner import Shipped
from .._torch import compiling

_TEMPLATE = """# Exits 1 while the two differ beyond rounding, else 0.
#
{header}
import base64
import sys
import zlib

import numpy as np
import torch

torch.set_num_threads({threads})
inf, nan = float("inf"), float("nan")


def unpack(dtype, text):
    return torch.from_numpy(np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).copy())


def make_input():
    storage = {storage}
    return storage.to({to}).as_strided({shape}, {strides}){requires_grad}


def run(resize):
    x = make_input()
    with torch.{grad_mode}():
        output = resize(x)
{gradient}    return output.detach().cpu()


{first}


{second}


a, b = first(), second()
torch.set_printoptions(precision=6, sci_mode=False, linewidth=120, threshold=200)
print({a!r}, a, sep="\\n")
print({b!r}, b, sep="\\n")
if a.shape != b.shape:
    sys.exit(f"The shapes differ: {{tuple(a.shape)}} and {{tuple(b.shape)}}.")

# How far rounding can set the two apart, in each element.
bound = {bound}
a, b = a.double().flatten(), b.double().flatten()
same = (a == b) | (a.isnan() & b.isnan())
error = torch.where(same, 0.0, a - b)
beyond = ~(error.abs() <= bound)
print(f"{{int(beyond.sum())}} of {{len(a)}} values differ beyond rounding.")
print(f"The largest difference is {{error.abs().max():.3g}}.")
{verdict}
"""


def comment(text: str) -> str:
    """Any text as comment lines. Whatever could end a line becomes a space first."""
    flat = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(flat, 116, initial_indent="# ", subsequent_indent="# ")


def _tensor(values: np.ndarray, digits: int | None = None) -> str:
    """An expression for a flat tensor: a literal while that is short enough to read."""
    values = values.ravel()
    if values.size <= 300:
        items = ", ".join(f"{value:.{digits}g}" if digits else repr(value) for value in values.tolist())
        items = items if len(items) < 70 else f"\n{textwrap.indent(textwrap.fill(items, 108), ' ' * 8)}\n    "
        return f"torch.tensor([{items}], dtype=torch.{'float64' if values.dtype.kind == 'f' else 'int64'})"
    text = base64.encodebytes(zlib.compress(values.tobytes(), 1)).decode()
    return f'unpack("{values.dtype.name}", """\n{text}""")'


def _source_of(shipped: Shipped) -> str:
    data = textwrap.fill(base64.b64encode(shipped.pickled).decode(), 100)
    return shipped.text or (
        "# The function has no plain source, so it is pickled. This needs cloudpickle and the same Python.\n"
        f'import base64\nimport pickle\n\nfunction = pickle.loads(base64.b64decode("""\n{data}\n"""))\n'
    )


def _side(result: Comparison, name: str, of: str, function: str, other: str) -> str:
    case, runner = result.case, result.runnable(name)
    if runner is None:
        exact = result.judge.problem(of).expected
        body = f"exact = {_tensor(exact)}.reshape{exact.shape}"
        theirs = result[other].values(of)
        if theirs is not None and (dtype := to_numpy(theirs).dtype).kind in "iu":
            body += f"\n    exact = exact.clamp({np.iinfo(dtype).min}, {np.iinfo(dtype).max})  # as {dtype} saturates"
        return f"def {function}():\n    # The definition, worked in float64.\n    {body}\n    return exact"
    shipped, source = runner.function, runner.source(case)
    if shipped and runner.compiler:
        source += f"\n{pytorch.write_stand_in(shipped, case)}\n{compiling.swap_source(pytorch.reached_op(case))}"
    if shipped:
        source = f"{_source_of(shipped)}\n{source}"
    if runner.compiler and runner.compiler.function:
        backend = textwrap.indent(_source_of(runner.compiler.function), "    ")
        source = f"def make_backend():\n{backend}\n    return function\n\nbackend = make_backend()\n{source}"
    if shipped is None:
        source = source.replace("import torch\n", "").replace("import numpy as np\n", "")
    else:  # the function's own names stay out of the way of this script's
        inner = textwrap.indent(f"{source}\nreturn resize", "    ")
        source = f"def make_resize():\n{inner}\n\nresize = make_resize()\n"
    body = textwrap.indent(f"{comment(name)}\n{source.lstrip()}\nreturn run(resize)", "    ")
    return f"def {function}():\n{body}"


def script(result: Comparison, a: str, b: str, of: str | None) -> str:
    of = result.side_at_fault(a, b, of)
    case, judge, x = result.case, result.judge, result.case.input
    finding = result.finding(a, b, of)
    if not len(x) or of == "grad" and finding.verdict == "not-compared":
        raise ValueError(f"There is nothing to reproduce. {finding.explanation}")
    for run in (result[a], result[b]):
        if run.status == "unsupported" and not run.call:
            raise ValueError(f"There is no call of {run.name} to reproduce. {run.message}")
    # A side that has no output now is allowed the usual rounding once it has one.
    bound = sum(
        judge.bound(result[n], of) if judge.grade(result[n], of) else judge.problem(of).bound
        for n in {a, b} - {"reference"}
    )
    if finding.worst is not None and "reference" not in (a, b) and "shape" not in finding.causes:
        bound = bound + judge.saturation(result[a], result[b], of, ...)
    bound = np.asarray(bound) * 1.01  # so that three digits never round it down
    verdict = "sys.exit(1 if beyond.any() else 0)"
    if "truncation" in finding.causes and finding.worst is not None:
        one, other = (to_numpy(values) for n in (a, b) if (values := result[n].values(of)) is not None)
        bias = abs(float(np.nanmean(difference(one, other) * (np.abs(difference(one, other)) <= bound))))
        verdict = (
            'print(f"The mean signed difference is {error.mean():.3g}.")  # truncation hides inside the bound\n'
            f"sys.exit(1 if beyond.any() or abs(error.mean()) > {bias / 2:.3g} else 0)"
        )
    gradient = (
        "        seed = torch.from_numpy(np.random.RandomState(0).standard_normal(output.shape)).to(x.dtype)\n"
        "        (output,) = torch.autograd.grad(output, x, seed.to(output))\n"
    )
    versions = f"Seen with torch {result.environment['torch']} on {result.environment['device']}."
    text = _TEMPLATE.format(
        header=comment(f"{finding.explanation} {versions}"),
        threads=result.settings.conditions.threads,
        storage=_tensor(to_numpy(storage_of(x))),
        to=f"{x.dtype}" if x.is_cpu else f"'{x.device}', {x.dtype}",
        shape=tuple(x.shape),
        strides=x.stride(),
        requires_grad=".requires_grad_()" * case.requires_grad,
        grad_mode=GRAD_MODES[case.grad_mode],
        gradient=gradient * (of == "grad"),
        first=_side(result, a, of, "first", b),
        second=_side(result, b, of, "second", a),
        a=a,
        b=b,
        bound=_tensor(bound, 3),
        verdict=verdict,
    )
    if 'unpack("' not in text:
        start, end = text.index("def unpack("), text.index("def make_input(")
        text = (text[:start] + text[end:]).replace("import base64\nimport sys\nimport zlib\n", "import sys\n", 1)
    return text
