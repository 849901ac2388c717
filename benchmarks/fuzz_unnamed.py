"""Linear faults that have no name: are the rows or the taps that the kit reports the planted ones?"""

import functools
import random
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import claims
import in_process
import numpy as np
import torch
from fuzz_users import random_case
from resizes import Planted

import resizelab as rl
from resizelab._comparing.weights import taps

DTYPES = ("float32", "float32", "float64", "float16", "uint8")
TOLERANCES = {torch.float16: 0.005, torch.uint8: 0.02}  # of a measured weight; 0.001 in finer types
NOUNS = ("slice", "row", "column")
LEAST_EDIT = 0.1  # a row counts as edited once one of its weights has moved so far

# Each gives a new row, from the matrix, the row's index and a random generator.
ROW_EDITS: dict[str, Callable[[np.ndarray, int, random.Random], np.ndarray]] = {
    "copies its neighbour": lambda w, i, draw: w[i - 1 if i else 1],
    "reads further along": lambda w, i, draw: np.roll(w[i], draw.choice([-3, -2, -1, 1, 2, 3])),
    "reads far away": lambda w, i, draw: w[draw.randrange(len(w))],
    "is never written": lambda w, i, draw: 0 * w[i],
    "is scaled": lambda w, i, draw: draw.uniform(0.3, 0.8) * w[i],
    "has random weights": lambda w, i, draw: (r := np.array([draw.random() * (v != 0) for v in w[i]])) / r.sum(),
}
# Each gives a tap's offset in the flat input, from its plane, row and column before any clamp, and the sizes.
INDEX_EDITS: dict[str, Callable[..., torch.Tensor]] = {
    "no clamp on the column": lambda p, y, x, h, w, k: (p * h + y.clamp(max=h - 1)) * w + x,
    "no clamp on the row": lambda p, y, x, h, w, k: (p * h + y) * w + x.clamp(max=w - 1),
    "a wrong row stride": lambda p, y, x, h, w, k: p * h * w + y.clamp(max=h - 1) * (w - k) + x.clamp(max=w - 1),
    "a wrong plane stride": lambda p, y, x, h, w, k: p * (h * w - k) + y.clamp(max=h - 1) * w + x.clamp(max=w - 1),
    "the height as the row stride": lambda p, y, x, h, w, k: p * h * w + y.clamp(max=h - 1) * h + x.clamp(max=w - 1),
    "a flat offset": lambda p, y, x, h, w, k: (p * h + y.clamp(max=h - 1)) * w + x.clamp(max=w - 1) + k,
    "a lost bit": lambda p, y, x, h, w, k: (p * h + y.clamp(max=h - 1)) * w + x.clamp(max=w - 1) & ~(1 << k),
}


class Outcome(NamedTuple):
    label: str
    is_right: bool
    said: str
    is_passed: bool  # the verdict was no defect
    lies: list[str]


def _stored(y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return (y if x.is_floating_point() else y.round().clamp(0, 255)).to(x.dtype)


def edited_rows(draw: random.Random) -> tuple[rl.Case, Callable[..., Any], str, set[tuple[str, int]]]:
    """A resize with up to four rows of one matrix changed. At other sizes it is right."""
    modes = ["nearest", "nearest-exact", "area", *["bilinear", "bicubic"] * 3]
    case = random_case(draw, modes, DTYPES, kinds=("noise", "photo"))
    sizes, call = case.input.shape[2:], (case.mode, bool(case.align_corners), case.antialias)
    k, name = draw.randrange(len(sizes)), draw.choice(sorted(ROW_EDITS))
    right = Planted().matrix(sizes[k], case.output_size[k], k, *call)
    wrong = right.copy()
    for i in draw.sample(range(len(right)), draw.randint(1, min(4, len(right) // 3))):
        row = ROW_EDITS[name](right, i, draw)
        wrong[i] = row if np.abs(row - right[i]).max() >= LEAST_EDIT else right[i]

    @functools.cache
    def matrix(n, m, j):
        """Sparse, as the claims are checked with one call for each pixel of an axis."""
        dense = wrong if j == k and (m, n) == wrong.shape else Planted().matrix(n, m, j, *call)
        return torch.from_numpy(dense).to_sparse()

    def resize(x, size, **_):
        y = x.double()
        for j, m in enumerate(size):
            y = y.movedim(2 + j, 0)
            y = (matrix(len(y), m, j) @ y.flatten(1)).view(m, *y.shape[1:]).movedim(0, 2 + j)
        return _stored(y, x)

    noun = NOUNS[k - len(sizes)] if len(sizes) > 1 else "pixel"
    return case, resize, name, {(noun, int(i)) for i in np.flatnonzero((wrong != right).any(axis=1))}


def edited_index(draw: random.Random) -> tuple[rl.Case, Callable[..., Any], str]:
    """A bilinear kernel that reads a flat buffer, with a slip in its offsets."""
    case = random_case(draw, ["bilinear"], DTYPES, plain=True, kinds=("noise", "photo")).replace(align_corners=None)
    name, k = draw.choice(sorted(INDEX_EDITS)), draw.randint(1, 3)

    def resize(x, size, **_):
        h, w = x.shape[2:]
        grids = [
            ((torch.arange(m).double() + 0.5) * n / m - 0.5).clamp(min=0) for n, m in zip((h, w), size, strict=True)
        ]
        rows, columns = torch.meshgrid(*grids, indexing="ij")
        planes, flat, y = torch.arange(x.shape[0] * x.shape[1]).view(*x.shape[:2], 1, 1), x.double().flatten(), 0
        for down, across in ((0, 0), (0, 1), (1, 0), (1, 1)):
            offset = INDEX_EDITS[name](planes, rows.long() + down, columns.long() + across, h, w, k)
            y = y + flat[offset % len(flat)] * (1 - down - rows.frac()).abs() * (1 - across - columns.frac()).abs()
        return _stored(y, x)

    return case, resize, f"{name} ({k})"


def reported_rows(explanation: str) -> set[tuple[str, int]]:
    found = set()
    for noun, listed in re.findall(r"(slice|row|column|pixel)s? ([\d, andto]+) differs? from", explanation, re.I):
        rows = list(map(int, re.findall(r"\d+", listed)))
        found |= {(noun.lower(), row) for row in (range(rows[0], rows[1] + 1) if " to " in listed else rows)}
    return found


def has_true_taps(comparison: Any, resize: Callable[..., Any]) -> bool:
    """Whether the taps of the worst output are those that autograd gives."""
    case = comparison.case
    x = case.input.double().clone().requires_grad_()
    (true,) = torch.autograd.grad(resize(x, **case.keywords)[comparison.finding("mine").worst], x)
    try:
        table = taps(comparison, "mine")
    except ValueError:
        return False
    for row in table.itertuples():
        true[row.input] -= row.measured
    return bool(true.abs().max() < TOLERANCES.get(case.input.dtype, 0.001))


def run(seed: int) -> Outcome:
    """It draws again until the fault moves a value by a twentieth of the input's peak, and is not just a tie."""
    draw = random.Random(f"unnamed {seed}")
    while True:
        case, resize, name, *rows = edited_rows(draw) if seed % 2 else edited_index(draw)
        change = resize(case.input, **case.keywords).double() - Planted()(case.input, **case.keywords).double()
        if change.abs().max() > case.input.max().double() / 20 and not claims.differs_only_in_ties(resize, case):
            break
    comparison = in_process.compare(resize, case)
    finding = comparison.finding("mine")
    is_right = reported_rows(finding.explanation) == rows[0] if rows else has_true_taps(comparison, resize)
    label = f"unnamed {seed}: {name} {sorted(rows[0]) if rows else ''} on {case!r}"
    lies = claims.false_claims(resize, case, finding.explanation)
    if finding.causes == ("alignment",) and "flat offset" in name:  # where it reaches no edge, that is a shift
        lies += claims.false_names(resize, case, finding.explanation, finding.causes, elsewhere=False)
    else:
        lies += [f"it has no {cause}" for cause in finding.causes]
    return Outcome(label, is_right, finding.explanation, finding.verdict != "defect", lies)


def report(runs: list[Outcome]) -> bool:
    """Print the figures, and say whether they are as wanted."""
    wrong, passed = [run for run in runs if not run.is_right], [run for run in runs if run.is_passed]
    print(f"\n{len(runs)} linear faults with no name")
    false = [run for run in runs if run.lies]
    lists = {"Passes": passed, "With a false claim": false, "Not answered by the planted rows or taps": wrong}
    for title, listed in lists.items():
        print(f"{title}: {len(listed)}", *(f"  {run.label} -> {run.lies} {run.said}" for run in listed), sep="\n")
    print(f"The planted rows or taps: {1 - len(wrong) / len(runs):.1%}")
    return not (passed or false) and len(wrong) <= 0.1 * len(runs)
