"""Read an explanation as a user would, and check each number, row, tap and clue in it against the function itself.

It shares no code with the kit: the definition comes from `by_hand`, and the function's weights from impulses.
"""

import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import by_hand
import numpy as np
import torch

import resizelab as rl

Function = Callable[..., torch.Tensor]
NUMBER = r"-?\d[\d.]*(?:e[-+]?\d+)?(?:/-?\d[\d.]*)?"
INDEX = r"\[[\d, ]+\]"


def value_of(text: str) -> float:
    top, _, bottom = text.rstrip(".").partition("/")
    return float(top) / float(bottom or 1)


def index_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def tolerance(case: rl.Case) -> float:
    """Of a measured weight."""
    return {torch.float16: 0.008, torch.bfloat16: 0.04, torch.uint8: 0.02}.get(case.input.dtype, 0.001)


def run(function: Function, case: rl.Case, x: torch.Tensor | None = None) -> np.ndarray:
    return function(case.input if x is None else x, **case.keywords).detach().double().numpy()


def random_like(case: rl.Case, shape: Any = None, seed: int = 0) -> torch.Tensor:
    return torch.from_numpy(np.random.RandomState(seed).uniform(0, 255, shape or case.input.shape))


def is_right(function: Function, case: rl.Case) -> bool:
    """Within a coarse allowance that owes nothing to the kit's bound."""
    x = case.input.detach().double().numpy()
    want = by_hand.resize(case, x)
    want = want if case.input.is_floating_point() else want.clip(0, 255)
    try:
        got = run(function, case)
    except Exception:
        return False
    allowed = tolerance(case) * np.abs(x).max() + (0 if case.input.is_floating_point() else 2)
    return got.shape == want.shape and bool(np.abs(got - want).max() <= allowed)


def false_claims(function: Function, case: rl.Case, explanation: str) -> list[str]:
    checks = _values, _rows, _taps, _clues, _linearity
    return [claim for check in checks for claim in check(function, case, explanation)]


def _values(function: Function, case: rl.Case, said: str) -> Iterator[str]:
    for at, got, want in re.findall(rf"At ({INDEX}): got ({NUMBER}), expected ({NUMBER})", said):
        true = run(function, case)[index_of(at)], by_hand.resize(case, case.input.double().numpy())[index_of(at)]
        if not np.allclose([value_of(got), value_of(want)], true, rtol=0, atol=1e-5 * np.abs(true).max()):
            yield f"the values at {at} are {true}"


def _gradient(function: Function, case: rl.Case, at: tuple[int, ...], among: list[tuple[int, ...]]) -> np.ndarray:
    """Code that rounds its values has none. It gets a slope over a long way, for the elements `among` alone."""
    x = random_like(case).requires_grad_()
    try:
        return torch.autograd.grad(function(x, **case.keywords)[at], x)[0].numpy()
    except RuntimeError:
        slopes = np.zeros(x.shape)
        for index in among:
            raised = x.detach().clone()
            raised[index] += 1e6
            slopes[index] = (run(function, case, raised) - run(function, case, x))[at] / 1e6
        return slopes


def _axis_matrix(function: Function, case: rl.Case, k: int) -> np.ndarray:
    """Out × in, from inputs that are 1 on one line and 0 elsewhere. It is read along the typical line."""
    columns = []
    for j in range(case.input.shape[2 + k]):
        x = torch.zeros(case.input.shape, dtype=torch.float64).index_fill(2 + k, torch.tensor(j), 1)
        columns.append(np.median(np.moveaxis(run(function, case, x), 2 + k, 0).reshape(case.output_size[k], -1), 1))
    return np.transpose(columns)


def listed_rows(text: str) -> tuple[set[int], int]:
    """The rows that a sentence names, and how many it counts."""
    numbers = [int(n.replace(",", "")) for n in re.findall(r"\d[\d,]*\d|\d", text.replace(", ", " "))]
    if " to " in text:
        return set(range(numbers[0], numbers[1] + 1)), numbers[1] - numbers[0] + 1
    return (set(numbers[:-1]), len(numbers) - 1 + numbers[-1]) if "more" in text else (set(numbers), len(numbers))


def _rows(function: Function, case: rl.Case, said: str) -> Iterator[str]:
    """A factor may be in either axis's weights, so the weights are compared up to one where both axes have odd rows."""
    nouns = ("slice", "row", "column")[-len(case.output_size) :] if len(case.output_size) > 1 else ("pixel",)
    odd = re.findall(r"(?:Only |Every )?(slice|row|column|pixel)s? ?([^.]*?) ?differs? from (the def|that)", said, re.I)
    for noun, listed, rule in odd:
        k = nouns.index(noun.lower())
        true, defined = _axis_matrix(function, case, k), by_hand.weights(case, k)
        row, taken, ours = re.search(rf"{noun} (\d+) takes (.*?), where .*? takes (.*?)\.(?: |$)", said, re.I).groups()
        shares = {int(j): value_of(w.replace("all", "1")) for w, j in re.findall(r"(\S+) of input \w+ (\d+)", taken)}
        row = int(row)
        if (len(odd) > 1 or rule == "that" or "multiplies" in said) and shares:
            j = max(shares, key=lambda j: abs(shares[j]))
            true = true * shares[j] / (true[row, j] or 1)
        allowed = tolerance(case) * max(1, np.abs(true[row]).max())
        stated = np.zeros(true.shape[1]) if "more" not in taken else true[row].copy()
        stated[list(shares)] = list(shares.values())
        if np.abs(stated - true[row]).max() > allowed:
            yield f"{noun} {row} takes {true[row][true[row] != 0]}"
        if rule == "that":
            continue
        for w, j in re.findall(r"(\S+) of input \w+ (\d+)", ours):
            if abs(value_of(w.replace("all", "1")) - defined[row, int(j)]) > 1e-3:
                yield f"the definition's {noun} {row} is misquoted"
        apart = np.abs(true - defined).max(axis=1)
        rows, count = listed_rows(listed) if listed else (set(range(len(true))), len(true))
        surely, perhaps = (set(np.flatnonzero(apart > limit).tolist()) for limit in (2 * tolerance(case), 1e-7))
        if not (rows <= perhaps and len(surely) <= count <= len(perhaps)):
            yield f"the {noun}s that differ are {sorted(surely)}"


def _taps(function: Function, case: rl.Case, said: str) -> Iterator[str]:
    for at, taken in re.findall(rf"({INDEX}) takes (.*?)\. The definition", said):
        true = _gradient(function, case, index_of(at), list(map(index_of, re.findall(INDEX, taken))))
        stated = true.copy() if "more" in taken else np.zeros(true.shape)
        for weight, index in re.findall(rf"(\S+) of ({INDEX})", taken):
            stated[index_of(index)] = value_of(weight.replace("all", "1"))
        if not np.abs(stated - true).max() <= tolerance(case) * max(1, np.abs(true).max()):
            yield f"{at} takes {true[true != 0]}"


def _clues(function: Function, case: rl.Case, said: str) -> Iterator[str]:
    clue, x = "".join(re.findall(r"It is right [^.]*", said)), case.input
    variants = {
        "on noise": [case.replace(input=(random_like(case, seed=1) * (x.max() / 255)).to(x.dtype))],
        "contiguous": [case.replace(input=x.contiguous())],
        "in float64": [case.replace(input=x.double())],
        "in float32": [case.replace(input=x.float())],
        "one batch item": [case.replace(input=x[:1])],
        "one channel": [case.replace(input=x[:, :1])],
    }
    for sizes in re.findall(r"square input \((.*?)\)", clue):
        shapes = [(*x.shape[:2], *index_of(size)) for size in re.findall(r"[\d×]+", sizes)]
        variants["square"] = [case.replace(input=random_like(case, shape).to(x.dtype)) for shape in shapes]
    for before, after in re.findall(r"another size \((\S+) to (\S+)\)", clue):
        other = random_like(case, (*x.shape[:2], *index_of(before))).to(x.dtype)
        variants["another size"] = [case.replace(input=other, size=index_of(after))]
    for words, cases in variants.items():
        if words in clue and not all(is_right(function, each) for each in cases):
            yield f"it is wrong {words}"


def _linearity(function: Function, case: rl.Case, said: str) -> Iterator[str]:
    if "not linear" in said and case.input.is_floating_point():
        a, b = random_like(case), random_like(case, seed=1)
        mixed, parts = run(function, case, (a + b) / 2), (run(function, case, a) + run(function, case, b)) / 2
        if np.allclose(mixed, parts):
            yield "it is linear"


# What the words for a named cause say, as a resize of one axis.


def as_named(case: rl.Case, said: str, k: int, nudge: float = 0.0) -> np.ndarray:
    """The matrix of axis k of a 2-D case, built from the sentences alone. LookupError for a name that it lacks."""
    n, m, along = case.input.shape[2 + k], case.output_size[k], ("height", "width")[k]

    def clause(pattern: str) -> str:
        """What is said of this axis after the pattern."""
        found = re.search(rf"{pattern}(.*?)(?:, where torch|\. |\.$)", said)
        parts = re.findall(r"(?:^| and )(.*?) along the (height|width)", found[1]) if found else []
        return "".join(words for words, name in parts if name == along) if parts else found[1] if found else ""

    step, grid, filter = _step(clause("steps by "), n, m), clause("samples at "), clause(" uses (?!only)")
    is_nearest = "pixel" in filter if filter else case.mode.startswith("nearest")
    grid = grid or ("i × step" if case.mode == "nearest" else "pixel centres")
    floors = "rounded down" in grid or "before the coordinate" in filter or grid.startswith("i × step, with no")
    floors = floors or (grid == "i × step" and case.mode == "nearest")
    if "(in - 1)/(out - 1)" in grid or "corners" in grid:
        step = step * Fraction(m, n) * Fraction(n - 1, m - 1) if "steps by" not in said else step
    shift = re.match(NUMBER, clause("a shift of "))
    matrix = np.zeros((m, n))
    for i in range(m):
        centre = (i + Fraction(1, 2)) * step - Fraction(1, 2) if "centres" in grid or "+ 0.5" in grid else i * step
        centre += Fraction(value_of(shift[0])).limit_denominator(10**9) if shift else 0
        centre += Fraction(nudge)
        if is_nearest:
            taps = {int((centre if floors else centre + Fraction(1, 2)) // 1): 1.0}
        else:
            taps = {
                j: _weight(filter, case.mode, j - centre) for j in range(int(centre // 1) - 1, int(centre // 1) + 3)
            }
        _fold(matrix[i], taps, clause("at the edge it "))
    return matrix[::-1] if re.search(rf"mirrored along the [^.]*{along}", said) else matrix


def _step(words: str, n: int, m: int) -> Fraction:
    rules = {"(in - 1)/out": (n - 1, m), "in/(out - 1)": (n, m - 1), "in // out": (n // m, 1), "in/out": (n, m)}
    factor = re.match(rf"({NUMBER})( ×|$)", words)
    rule = next((Fraction(*parts) for name, parts in rules.items() if name in words), 1 if words else Fraction(n, m))
    return rule * (Fraction(value_of(factor[1])).limit_denominator(10**9) if factor else 1)


def _weight(filter: str, mode: str, distance: Fraction) -> float:
    t = abs(float(distance))
    if coefficient := re.search(rf"coefficient of ({NUMBER})", filter):
        a = value_of(coefficient[1])
        return (a + 2) * t**3 - (a + 3) * t**2 + 1 if t <= 1 else a * (t**3 - 5 * t**2 + 8 * t - 4) * (t < 2)
    if filter and "linear" not in filter:
        raise LookupError(filter)
    return by_hand.weigh("bilinear" if filter else mode, False, distance)


def _fold(row: np.ndarray, taps: dict[int, float], border: str) -> None:
    n = len(row)
    pads = {"wraps": "wrap", "about the edge pixel": "reflect", "about the image's edge": "symmetric"}
    margin = max(map(abs, taps)) + 1
    pixels = np.pad(np.arange(n), margin, next((mode for words, mode in pads.items() if words in border), "edge"))
    for j, weight in taps.items():
        if 0 <= j < n or not ("zeros" in border or "inside" in border):
            row[pixels[j + margin]] += weight
    if "inside" in border:
        row /= row.sum() or 1


def false_names(
    function: Function, case: rl.Case, said: str, causes: tuple[str, ...], elsewhere: bool = True
) -> Iterator[str]:
    """The named resize must give the function's output: here, and unless it says "At this size", at a third size."""
    if not causes or "measured weights" in said or "shape" in causes:
        return
    if set(causes) - {"scale", "alignment", "filter", "border", "flip", "gain", "tie"}:
        raise LookupError(causes)
    (h, w), (rows, columns) = case.input.shape[2:], case.output_size
    third = case.replace(input=random_like(case, (1, 1, 2 * h + 5, 2 * w + 3)), size=(2 * rows + 8, 2 * columns + 6))
    factor, offset = (re.search(rf"{words} ({NUMBER})", said) for words in ("result by", "adds"))
    for each in [case.replace(input=random_like(case))] + ([third] if elsewhere and "At this size" not in said else []):
        if "steps by" in said and each is third and not re.search(r"steps by [^,]*(in/|//|\)/)", said):
            yield "a step that is one number cannot hold at every size"
        # A tie may go either way at the third size, and here if that is said.
        may_tie = each is third or "tie" in causes
        rows, columns = (_as_near_as_named(function, each, said, k, may_tie) for k in (0, 1))
        named = rows @ each.input.numpy() @ columns.T
        named = named * (value_of(factor[1]) if factor else 1) + (value_of(offset[1]) if offset else 0)
        if (np.abs(run(function, each) - named) > 1e-6 * np.abs(named).max()).any():
            yield f"the named resize is not the function at {tuple(each.input.shape[2:])}"


def _as_near_as_named(function: Function, case: rl.Case, said: str, k: int, may_tie: bool) -> np.ndarray:
    up, down = as_named(case, said, k), as_named(case, said, k, -1e-8)
    if not may_tie or np.allclose(up, down, atol=1e-6):
        return up
    goes_down = _axis_matrix(function, case, k).argmax(axis=1) == down.argmax(axis=1)
    return np.where(goes_down[:, None], down, up)
