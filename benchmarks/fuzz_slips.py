"""A fuzzer that does not know the kit's catalogue: one slip in one line of plain resizing code."""

import ast
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import claims
import in_process
import numpy as np
import skimage
import torch
from PIL import Image

import resizelab as rl

# Each line, with the causes that a slip in it can have. A move of the taps is a move of the grid.
GRID = {"scale", "alignment", "tie", "flip"}
PICK = {"alignment", "tie", "flip", "filter"}
WEIGH = {"filter", "gain", "alignment"}
EDGE = {"border"}
START = [("i = torch.arange(m, dtype=torch.float64)", set()), ("step = n / m", {"scale", "tie"})]
CENTRES = ("centre = (i + 0.5) * step - 0.5", GRID)
LINES = {
    "nearest": [
        *START,
        ("centre = i * step + 0.000000001", GRID),
        ("left = centre.floor().long()", PICK),
        ("left = left.clamp(0, n - 1)", EDGE),
        ("return x[..., left]", set()),
    ],
    "nearest-exact": [
        *START,
        ("centre = (i + 0.5) * step + 0.000000001", GRID),
        ("left = centre.floor().long()", PICK),
        ("left = left.clamp(0, n - 1)", EDGE),
        ("return x[..., left]", set()),
    ],
    "bilinear": [
        *START,
        CENTRES,
        ("centre = centre.clamp(0, n - 1)", EDGE),
        ("left = centre.floor().long()", PICK),
        ("right = (left + 1).clamp(0, n - 1)", PICK | EDGE),
        ("t = centre - left", WEIGH),
        ("return x[..., left] * (1 - t) + x[..., right] * t", WEIGH),
    ],
    "bicubic": [
        *START,
        CENTRES,
        ("left = centre.floor().long()", PICK),
        ("t = centre - left", WEIGH),
        ("a = -0.75", {"filter"}),
        ("near = lambda d: ((a + 2) * d - (a + 3)) * d * d + 1", WEIGH),
        ("far = lambda d: ((a * d - 5 * a) * d + 8 * a) * d - 4 * a", WEIGH),
        ("weights = [far(t + 1), near(t), near(1 - t), far(2 - t)]", WEIGH),
        ("pixels = [(left + k - 1).clamp(0, n - 1) for k in range(4)]", PICK | EDGE),
        ("return sum(x[..., p] * w for p, w in zip(pixels, weights))", WEIGH),
    ],
    "bilinear by lerp": [
        *START,
        CENTRES,
        ("centre = centre.clamp(min=0)", EDGE),
        ("left = centre.long().clamp(0, n - 1)", PICK | EDGE),
        ("a, b = x[..., left], x[..., (left + 1).clamp(0, n - 1)]", PICK | EDGE | WEIGH),
        ("return a + (b - a) * (centre - left)", WEIGH),
    ],
    "bilinear with antialias": [
        *START,
        CENTRES,
        ("width = max(step, 1)", {"antialias"}),
        ("distance = (torch.arange(n) - centre[:, None]) / width", PICK | {"antialias"}),
        ("weights = (1 - distance.abs()).clamp(min=0)", WEIGH | {"antialias"}),
        ("return x @ (weights / weights.sum(1)[:, None]).T", WEIGH | EDGE),
    ],
}
OPERATORS = [ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv]
METHODS = {"floor": ["ceil", "round", "trunc"]}
PHOTOS = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "hubble_deep_field.jpg"]
DTYPES = [torch.float32] * 4 + [torch.float64, torch.float16, torch.uint8]


def slips(line: str) -> Iterator[str]:
    """The line with one operator, constant, sign or method changed, or with two names swapped."""
    for k, node in enumerate(ast.walk(ast.parse(line))):
        changes: list[tuple[str, Any]] = []
        if isinstance(node, ast.BinOp):
            changes = [("op", operator()) for operator in OPERATORS if not isinstance(node.op, operator)]
        elif isinstance(node, ast.Constant) and node.value not in (..., None):
            options = {0, 1, -node.value, node.value + 1, node.value - 1, 2 * node.value, node.value + 0.25}
            changes = [("value", value) for value in sorted(options - {node.value})]
        elif isinstance(node, ast.Attribute):
            changes = [("attr", name) for name in METHODS.get(node.attr, [])]
        for field, value in changes:
            tree = ast.parse(line)
            setattr(list(ast.walk(tree))[k], field, value)
            yield ast.unparse(tree)
    names = [k for k, node in enumerate(ast.walk(ast.parse(line))) if isinstance(getattr(node, "ctx", None), ast.Load)]
    for first in names:
        for second in names:
            tree = ast.parse(line)
            a, b = list(ast.walk(tree))[first], list(ast.walk(tree))[second]
            if first < second and isinstance(a, ast.Name) and isinstance(b, ast.Name) and a.id != b.id:
                a.id, b.id = b.id, a.id
                yield ast.unparse(tree)


def written(lines: list[str]) -> claims.Function:
    scope = {"torch": torch}
    exec("def along(x, n, m):\n" + "".join(f"    {line}\n" for line in lines), scope)

    def resize(x, size, mode=None, antialias=False):
        y = scope["along"](x.double(), x.shape[3], size[1])
        y = scope["along"](y.mT, x.shape[2], size[0]).mT
        return (y if x.is_floating_point() else y.round().clamp(0, 255)).to(x.dtype)

    return resize


def only_in_backward(wrong: claims.Function, right: claims.Function) -> claims.Function:
    def resize(x, size, mode=None, antialias=False):
        y = wrong(x, size)
        return right(x, size).detach() + (y - y.detach())

    return resize


@cache
def photo(name: str) -> torch.Tensor:
    return rl.load_image(Image.open(Path(skimage.data_dir, name)).convert("RGB"))


def random_case(draw: random.Random, kind: str) -> rl.Case:
    """At a whole ratio half of the time. One in five is tiny."""
    least = draw.choice([1, 4, 4, 4, 4])
    sizes = [draw.randint(least, draw.choice([8, 20, 40]) if least > 1 else 3) for _ in range(2)]
    if draw.random() < 0.5:
        factor = draw.choice([2, 2, 3, 4])
        sizes, outputs = draw.sample([sizes, [factor * n for n in sizes]], 2)
    else:
        outputs = [max(min(3, least), round(n * draw.uniform(0.3, 2.5))) for n in sizes]
    if draw.random() < 0.4:
        x = torch.from_numpy(np.random.RandomState(draw.randrange(2**31)).randint(0, 256, (1, 3, *sizes)))
    else:
        top, left = draw.randint(0, 130), draw.randint(0, 280)
        x = photo(draw.choice(PHOTOS))[..., top : top + sizes[0], left : left + sizes[1]]
    x = x[:, : draw.choice([1, 3])].contiguous().to(draw.choice(DTYPES))
    return rl.Case(x, mode=kind.split()[0], size=tuple(outputs), antialias="antialias" in kind)


class Outcome(NamedTuple):
    label: str
    said: str
    kind: str  # of the answer: a name, rows, taps, or none of those
    lies: list[str]


def side_of(case: rl.Case) -> str:
    return "grad" if case.requires_grad else "output"


def planted(seed: int) -> tuple[claims.Function, rl.Case, str, set[str]]:
    """It draws again until the slip runs, and moves a value clearly. One in four is only in the backward."""
    draw = random.Random(f"slip {seed}")
    while True:
        mode = draw.choice(list(LINES))
        case, lines = random_case(draw, mode), [line for line, _ in LINES[mode]]
        k, right = draw.randrange(len(lines)), written(lines)
        lines[k] = draw.choice(list(slips(lines[k])) or [lines[k]])
        function = written(lines)
        try:
            exact = claims.run(function, case, case.input.double())
        except Exception:
            continue
        # NaN has no meaning in an integer type.
        runs = exact.shape[2:] == case.output_size and (case.input.is_floating_point() or np.isfinite(exact).all())
        if seed % 4 == 3:
            runs = runs and np.isfinite(exact).all() and "//" not in lines[k]  # which has no derivative
            x = case.input if case.input.dtype == torch.float64 else case.input.float()
            function, case = only_in_backward(function, right), case.replace(input=x, requires_grad=True)
        if runs and not claims.is_right(function, case, side_of(case)):
            return function, case, lines[k], LINES[mode][k][1]


def lies_in(finding: rl.Finding, function: claims.Function, case: rl.Case, possible: set[str]) -> list[str]:
    """`possible` are the causes that the slip can have."""
    said, causes, of = finding.explanation, finding.causes, finding.of
    # At one size, any slip can move only ties, or equal torch under other keywords. Both are checked below.
    is_chance = causes == ("tie",) or said.startswith("At this size")
    lies = [f"{cause} belongs to another line" for cause in causes if cause not in possible and not is_chance]
    if finding.verdict != "defect" and causes != ("tie",):
        lies.append(f"the verdict is {finding.verdict}")
    try:
        lies += claims.false_names(function, case, said, causes, causes != ("tie",), of)
    except LookupError as name:
        lies.append(f"no slip makes {name}")
    return lies + claims.false_claims(function, case, said, of)


def kind_of(finding: rl.Finding) -> str:
    said = finding.explanation
    if finding.causes:
        return "a name"
    return "rows" if " from the definition" in said else "taps" if " takes " in said else "neither"


def run(seed: int) -> Outcome:
    function, case, line, possible = planted(seed)
    finding = in_process.compare(function, case).finding("mine", of=side_of(case))
    lies = lies_in(finding, function, case, possible)
    return Outcome(f"slip {seed}: `{line}` on {case!r}", finding.explanation, kind_of(finding), lies)


def run_verified(seed: int) -> list[Outcome]:
    """What `verify` prints of the same slip, on the cases that it picks: one for each entry on wrong values."""
    function, case, line, possible = planted(seed)
    keywords = dict(mode=case.mode, antialias=case.antialias, requires_grad=case.requires_grad)
    verified = rl.verify(function, **keywords, dtype="float32", large=False, progress=False)
    if verified.passed:
        return [Outcome(f"verified slip {seed}: `{line}`", str(verified), "a pass", ["it passes"])]
    outcomes = []
    for entry in verified._entries:
        if entry.row["outcome"] == "defect" and not entry.row["broken"]:
            shown = entry.explained.case
            finding = in_process.compare(function, shown).finding("mine", of=entry.row["outcome_of"])
            finding = replace(finding, explanation=entry.explanation)
            lies = lies_in(finding, function, shown, possible)
            outcomes.append(
                Outcome(f"verified slip {seed}: `{line}` on {shown!r}", entry.explanation, kind_of(finding), lies)
            )
    return outcomes


def report(runs: list[Outcome], what: str = "slips in one line") -> bool:
    """Print the figures, and say whether they are as wanted."""
    wrong = [run for run in runs if run.lies]
    kinds = ", ".join(f"{kind} {count}" for kind, count in Counter(run.kind for run in runs).most_common())
    print(f"\n{len(runs)} {what}, answered by {kinds}")
    print(f"With a false claim: {len(wrong)}", *(f"  {run.label} -> {run.lies}: {run.said}" for run in wrong), sep="\n")
    return not wrong
