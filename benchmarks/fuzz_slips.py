"""A fuzzer that does not know the kit's catalogue: one slip in one line of plain resizing code."""

import ast
import random
from collections import Counter
from collections.abc import Iterator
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
        elif isinstance(node, ast.Constant) and node.value is not ...:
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

    def resize(x, size, mode):
        y = scope["along"](x.double(), x.shape[3], size[1])
        y = scope["along"](y.mT, x.shape[2], size[0]).mT
        return (y if x.is_floating_point() else y.round().clamp(0, 255)).to(x.dtype)

    return resize


@cache
def photo(name: str) -> torch.Tensor:
    return rl.load_image(Image.open(Path(skimage.data_dir, name)).convert("RGB"))


def random_case(draw: random.Random, mode: str) -> rl.Case:
    """At a whole ratio half of the time."""
    sizes = [draw.randint(4, draw.choice([8, 20, 40])) for _ in range(2)]
    if draw.random() < 0.5:
        factor = draw.choice([2, 2, 3, 4])
        sizes, outputs = draw.sample([sizes, [factor * n for n in sizes]], 2)
    else:
        outputs = [max(3, round(n * draw.uniform(0.3, 2.5))) for n in sizes]
    if draw.random() < 0.4:
        x = torch.from_numpy(np.random.RandomState(draw.randrange(2**31)).randint(0, 256, (1, 3, *sizes)))
    else:
        top, left = draw.randint(0, 130), draw.randint(0, 280)
        x = photo(draw.choice(PHOTOS))[..., top : top + sizes[0], left : left + sizes[1]]
    x = x[:, : draw.choice([1, 3])].contiguous().to(draw.choice(DTYPES))
    return rl.Case(x, mode=mode, size=tuple(outputs))


class Outcome(NamedTuple):
    label: str
    said: str
    kind: str  # of the answer: a name, rows, taps, or none of those
    lies: list[str]


def planted(seed: int) -> tuple[claims.Function, rl.Case, str, set[str]]:
    """It draws again until the slip runs, and moves a value clearly."""
    draw = random.Random(f"slip {seed}")
    while True:
        mode = draw.choice(["nearest", "nearest-exact", "bilinear", "bilinear", "bicubic"])
        case, lines = random_case(draw, mode), [line for line, _ in LINES[mode]]
        k = draw.randrange(len(lines))
        lines[k] = draw.choice(list(slips(lines[k])) or [lines[k]])
        function = written(lines)
        try:
            exact = claims.run(function, case, case.input.double())
        except Exception:
            continue
        # NaN has no meaning in an integer type.
        runs = exact.shape[2:] == case.output_size and (case.input.is_floating_point() or np.isfinite(exact).all())
        if runs and not claims.is_right(function, case):
            return function, case, lines[k], LINES[mode][k][1]


def run(seed: int, judge: Any = in_process.compare) -> Outcome:
    function, case, line, possible = planted(seed)
    finding = judge(function, case).finding("mine")
    said, causes = finding.explanation, finding.causes
    lies = [f"{cause} belongs to another line" for cause in causes if cause not in possible]
    if causes == ("tie",):  # any slip can move only ties at some size, and that is checked below
        lies = []
    elif finding.verdict != "defect":
        lies.append(f"the verdict is {finding.verdict}")
    try:
        lies += claims.false_names(function, case, said, causes, elsewhere=causes != ("tie",))
    except LookupError as name:
        lies.append(f"no slip makes {name}")
    lies += claims.false_claims(function, case, said)
    kind = (
        "a name" if causes else "rows" if " from the definition" in said else "taps" if " takes " in said else "neither"
    )
    return Outcome(f"slip {seed}: `{line}` on {case!r}", said, kind, lies)


def report(runs: list[Outcome]) -> bool:
    """Print the figures, and say whether they are as wanted."""
    wrong = [run for run in runs if run.lies]
    kinds = ", ".join(f"{kind} {count}" for kind, count in Counter(run.kind for run in runs).most_common())
    print(f"\n{len(runs)} slips in one line, answered by {kinds}")
    print(f"With a false claim: {len(wrong)}", *(f"  {run.label} -> {run.lies}: {run.said}" for run in wrong), sep="\n")
    return not wrong
