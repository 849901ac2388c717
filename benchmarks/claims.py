"""Read an explanation as a user would, and check each number, row, tap and clue in it against the function itself.

It shares no code with the kit: the definition comes from `by_hand`, and the function's weights from impulses.
A claim about a gradient is checked against the transpose of the function's own backward.
"""

import math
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
NOUN = "slice|row|column|pixel"
OUTPUT = rf"(?:output )?(?:{NOUN}) \d+|{INDEX}"
THEIRS = "where the definition"


def value_of(text: str) -> float:
    top, _, bottom = text.rstrip(".").partition("/")
    return float(top) / float(bottom or 1)


def index_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def tolerance(case: rl.Case, said: str = "") -> float:
    """Of a measured weight: its type's, or twice the doubt that an explanation owns up to."""
    doubts = [2 * value_of(doubt) for doubt in re.findall(rf"ones may be off by about ({NUMBER})", said)]
    return max([{torch.float16: 0.008, torch.bfloat16: 0.04, torch.uint8: 0.02}.get(case.input.dtype, 0.001), *doubts])


def run(function: Function, case: rl.Case, x: torch.Tensor | None = None) -> np.ndarray:
    return function(case.input if x is None else x, **case.keywords).detach().double().numpy()


def random_like(case: rl.Case, shape: Any = None, seed: int = 0) -> torch.Tensor:
    """Float64 noise. At the case's own shape, its axes lie in the same order in memory."""
    x = torch.from_numpy(np.random.RandomState(seed).uniform(0, 255, shape or case.input.shape))
    return x if shape else torch.empty_like(case.input, dtype=x.dtype).copy_(x)


def seed_of(case: rl.Case) -> torch.Tensor:
    """The gradient that a comparison gives to the output."""
    shape = (*case.input.shape[:2], *case.output_size)
    return torch.from_numpy(np.random.RandomState(0).standard_normal(shape)).to(case.input.dtype)


def as_forward(function: Function, case: rl.Case) -> Function:
    """The resize whose backward is this function's, at the case's input."""

    def forward(x, **call):
        at = (case.input if x.shape == case.input.shape else x).detach().double().requires_grad_()
        y = function(at, **call)
        seed = torch.zeros_like(y, requires_grad=True)
        (gradient,) = torch.autograd.grad(y, at, seed, create_graph=True)
        return torch.autograd.grad(gradient, seed, x, create_graph=x.requires_grad)[0]

    return forward


def both_values(function: Function, case: rl.Case, of: str = "output") -> tuple[np.ndarray, np.ndarray]:
    """What it gives, and what the definition gives."""
    if of == "output":
        return run(function, case), by_hand.resize(case, case.input.detach().double().numpy())
    x, seed = case.input.detach().requires_grad_(), seed_of(case)
    (got,) = torch.autograd.grad(function(x, **case.keywords), x, seed)
    return got.double().numpy(), by_hand.resize(case, seed.double().numpy(), True)


def is_right(function: Function, case: rl.Case, of: str = "output") -> bool:
    """Within a coarse allowance that owes nothing to the kit's bound."""
    try:
        got, want = both_values(function, case, of)
    except Exception:
        return False
    want = want if case.input.is_floating_point() else want.clip(0, 255)
    size = float(case.input.double().abs().max()) if of == "output" else max(1, np.abs(want).max())
    allowed = tolerance(case) * size + (0 if case.input.is_floating_point() else 2)
    return got.shape == want.shape and bool(np.abs(got - want).max() <= allowed)


def differs_only_in_ties(function: Function, case: rl.Case) -> bool:
    """For nearest: whether each output is the defined pixel, or the one before where its coordinate is whole."""
    if not case.mode.startswith("nearest"):
        return False
    shape, half = case.input.shape, Fraction(case.mode == "nearest-exact", 2)
    for k, n in enumerate(shape[2:]):
        places = np.indices(shape)[2 + k].astype(float)
        picked = np.moveaxis(run(function, case, torch.from_numpy(places)), 2 + k, 0)
        for i, pixels in enumerate(picked):
            coordinate = (i + half) * by_hand.step_of(case, k)
            if not np.isin(pixels, np.clip([math.floor(coordinate), math.ceil(coordinate) - 1], 0, n - 1)).all():
                return False
    return True


def false_claims(function: Function, case: rl.Case, explanation: str, of: str = "output") -> list[str]:
    checks = _values, _rows, _grids, _totals, _centres, _taps, _clues, _linearity
    return [claim for check in checks for claim in check(function, case, explanation, of)]


def _values(function: Function, case: rl.Case, said: str, of: str) -> Iterator[str]:
    for at, got, want in re.findall(rf"At ({INDEX}): got ({NUMBER}), expected ({NUMBER})", said):
        true = [values[index_of(at)] for values in both_values(function, case, of)]
        if not np.allclose([value_of(got), value_of(want)], true, rtol=1e-5, atol=1e-9):
            yield f"the values at {at} are {true}"
        if value_of(got) == value_of(want):
            yield f"the two values at {at} look alike"


def _axis_of(case: rl.Case, noun: str) -> int:
    count = len(case.output_size)
    return ("slice", "row", "column")[-count:].index(noun.lower()) if count > 1 else 0


def _axis_matrix(function: Function, case: rl.Case, k: int, of: str = "output") -> np.ndarray:
    """Out × in, from inputs that are 1 on one line and 0 elsewhere. It is read along the typical line."""
    function, zeros = as_forward(function, case) if of == "grad" else function, torch.zeros(case.input.shape).double()
    inputs = (zeros.index_fill(2 + k, torch.tensor(j), 1) for j in range(case.input.shape[2 + k]))
    responses = np.array([run(function, case, x) for x in inputs]) - run(function, case, zeros)
    lines = np.moveaxis(responses, 3 + k, 0).reshape(case.output_size[k], len(responses), -1)
    live = lines[..., lines.any(axis=(0, 1))]
    return np.median(live if live.size else lines, axis=2)


def _element(function: Function, case: rl.Case, at: tuple[int, ...], of: str) -> np.ndarray:
    """The weight of every input element in one output element. A gradient's input is the output's gradient."""
    if of == "grad":
        impulse = torch.zeros(case.input.shape).double()
        impulse[at] = 1
        return run(as_forward(function, case), case, impulse)
    x = random_like(case).requires_grad_()
    try:
        return torch.autograd.grad(function(x, **case.keywords)[at], x)[0].numpy()
    except RuntimeError:  # code that rounds its values has no gradient, so it gets a slope over a long way
        slopes = np.zeros(x.shape)
        for index in np.ndindex(*x.shape[2:]):
            raised = x.detach().clone()
            raised[(*at[:2], *index)] += 1e6
            slopes[(*at[:2], *index)] = (run(function, case, raised) - run(function, case, x))[at] / 1e6
        return slopes


def _weights(function: Function, case: rl.Case, of: str, output: str) -> tuple[np.ndarray, np.ndarray]:
    """The true and the defined weights of an output, which is named as in "row 3" or "[0, 0, 3, 4]"."""
    at = index_of(output)
    if output.startswith("["):
        impulse = np.zeros(case.input.shape if of == "grad" else seed_of(case).shape)
        impulse[at] = 1
        return _element(function, case, at, of), by_hand.resize(case, impulse, of == "output")
    k = _axis_of(case, output.split()[-2])
    return _axis_matrix(function, case, k, of)[at], by_hand.weights(case, k)[at]


def listed_rows(text: str) -> tuple[set[int], int]:
    """The rows that a sentence names, and how many it counts."""
    numbers = [int(n.replace(",", "")) for n in re.findall(r"\d[\d,]*\d|\d", text.replace(", ", " "))]
    if " to " in text:
        return set(range(numbers[0], numbers[1] + 1)), numbers[1] - numbers[0] + 1
    return (set(numbers[:-1]), numbers[-1]) if "in all" in text else (set(numbers), len(numbers))


def _rows(function: Function, case: rl.Case, said: str, of: str) -> Iterator[str]:
    odd = re.findall(rf"^(?:Every )?(?:output )?({NOUN})s? ?(.*?) ?differs? from the definition", said, re.I | re.M)
    for noun, listed in odd:
        k = _axis_of(case, noun)
        apart = np.abs(_axis_matrix(function, case, k, of) - by_hand.weights(case, k)).max(axis=1)
        rows, count = listed_rows(listed) if listed else (set(range(len(apart))), len(apart))
        surely, perhaps = (set(np.flatnonzero(apart > limit).tolist()) for limit in (2 * tolerance(case, said), 1e-7))
        if not (rows <= perhaps and len(surely) <= count <= len(perhaps)):
            yield f"the {noun}s that differ are {sorted(surely)}"


def _grids(function: Function, case: rl.Case, said: str, of: str) -> Iterator[str]:
    """The centres of the rows that read no edge pixel must lie on the line, to half a pixel where it picks pixels."""
    numbers = rf"step of about ({NUMBER}) and an offset of about ({NUMBER}), {THEIRS} has ({NUMBER}) and ({NUMBER})"
    for noun, *stated in re.findall(rf"its ({NOUN})s are centred at a {numbers}", said):
        k = _axis_of(case, noun)
        matrices = _axis_matrix(function, case, k, of), by_hand.weights(case, k)
        rows = np.flatnonzero(sum(np.abs(matrix[:, [0, -1]]).sum(axis=1) for matrix in matrices) < 1e-9)
        allowed = 0.75 if case.mode in ("nearest", "nearest-exact", "area") else 0.1
        for matrix, line in zip(matrices, (stated[:2], stated[2:]), strict=True):
            centres = matrix[rows] @ np.arange(matrix.shape[1]) / matrix[rows].sum(axis=1)
            if not (np.abs(np.polyval(list(map(value_of, line)), rows) - centres) <= allowed).all():
                yield f"{noun}s {rows} are centred on {centres}"


def _totals(function: Function, case: rl.Case, said: str, of: str) -> Iterator[str]:
    for output, got, want in re.findall(rf"weights of ({OUTPUT}) add up to ({NUMBER}), {THEIRS} has ({NUMBER})", said):
        true, defined = _weights(function, case, of, output)
        allowed = tolerance(case, said) * max(1, np.abs(true).sum()) * max(1, np.count_nonzero(true)) ** 0.5
        if not abs(true.sum() - value_of(got)) <= allowed:
            yield f"the weights of {output} add up to {true.sum()}"
        if abs(defined.sum() - value_of(want)) > 1e-3 * max(1, defined.sum()):
            yield f"the definition's total for {output} is misquoted"


def _centres(function: Function, case: rl.Case, said: str, of: str) -> Iterator[str]:
    place = rf"input \w+ {NUMBER}|\[.*?\]"
    for output, got, want in re.findall(rf"({OUTPUT}) is centred on ({place}), {THEIRS} has ({place})", said):
        for weights, text in zip(_weights(function, case, of, output), (got, want), strict=True):
            places = np.indices(weights.shape).reshape(weights.ndim, -1)
            centre = places @ weights.ravel() / weights.sum()
            spread = np.abs(places.T - centre)[weights.ravel() != 0].max()
            allowed = 2 * tolerance(case, said) * max(1, spread) / min(1, abs(weights.sum()))
            printed = re.findall(NUMBER, text.rstrip("."))
            last_digits = [10.0 ** -len(number.partition(".")[2]) if "." in number else 0 for number in printed]
            if not (np.abs(centre - list(map(value_of, printed))) <= allowed + np.divide(last_digits, 2)).all():
                yield f"{output} is centred on {centre}, not on {text}"


def _taps(function: Function, case: rl.Case, said: str, of: str) -> Iterator[str]:
    def shares(listed: str) -> dict[tuple[int, ...], float]:
        pairs = re.findall(rf"(\S+) of (input \w+ \d+|{INDEX})", listed)
        return {index_of(place): value_of({"all": "1", "none": "0"}.get(share, share)) for share, place in pairs}

    for output, got, want in re.findall(rf"^({OUTPUT}) takes (.*), {THEIRS} takes (.*)", said, re.I | re.M):
        true, defined = _weights(function, case, of, output)
        taken, due = shares(got), shares(want)
        if list(taken) != list(due) or not taken:
            yield f"the two lists for {output} have other pixels"
        if any(0 < abs(weight) < 1e-5 * np.abs(true).max() for weight in taken.values()):
            yield f"{output} has a tap that is only rounding"
        stated = true.copy() if "differ most" in want else np.zeros(true.shape)
        for index, weight in taken.items():
            is_true_to_its_digits = weight % 1 and round(true[index], len(str(weight).partition(".")[2])) == weight
            stated[index] = true[index] if is_true_to_its_digits else weight
        if not np.abs(stated - true).max() <= tolerance(case, said) * max(1, np.abs(true).max()):
            yield f"{output} takes {true[true != 0]}"
        scale = max(1, np.abs(true).max())
        if any(abs(weight - defined[index]) > 1e-3 * scale for index, weight in due.items()):
            yield f"the definition's {output} is misquoted"
        apart = np.abs(true - defined)
        if apart[next(iter(taken))] < apart.max() - 2 * tolerance(case, said) * scale:
            yield f"another tap of {output} differs more"


def _clues(function: Function, case: rl.Case, said: str, of: str) -> Iterator[str]:
    """The call is read from the clue, and run on new noise."""
    for clue in re.findall(r"It is right .*", said):
        if not (call := re.search(r": Case\((\w+) ([\d×]+), (.*)\) with strides \((.*)\)\.$", clue)):
            yield f"no call is given in: {clue}"
            continue
        x = random_like(case, index_of(call[2]), seed=1).to(getattr(torch, call[1]))
        x = torch.empty_strided(x.shape, index_of(call[4]), dtype=x.dtype).copy_(x)
        if not is_right(function, rl.Case(x, **eval(f"dict({call[3]})")), of):
            yield f"it is wrong on {call[0]}"


def _linearity(function: Function, case: rl.Case, said: str, of: str) -> Iterator[str]:
    if "not linear" in said and case.input.is_floating_point():
        function = as_forward(function, case) if of == "grad" else function
        a, b = random_like(case), random_like(case, seed=1)

        def averages(x: torch.Tensor, y: torch.Tensor) -> bool:
            mean = (run(function, case, x) + run(function, case, y)) / 2
            return np.allclose(run(function, case, (x + y) / 2), mean)

        if averages(a, b) and averages(a, 0 * a):  # on a few pixels, one pair can lie on one straight piece
            yield "it is linear"


# What the words for a named cause say, as a resize of one axis.


def as_named(case: rl.Case, said: str, k: int, nudge: float = 0.0) -> np.ndarray:
    """The matrix of axis k of a 2-D case, built from the sentences alone. LookupError for a name that it lacks."""
    n, m, along = case.input.shape[2 + k], case.output_size[k], ("height", "width")[k]

    def clause(pattern: str) -> str:
        """What is said of this axis after the pattern."""
        found = re.search(rf"{pattern}(.*?)(?:, where torch|, and with a shift|\. |\.$)", said, re.M)
        parts = re.findall(r"(?:^| and )(.*?) along the (height|width)", found[1]) if found else []
        return "".join(words for words, name in parts if name == along) if parts else found[1] if found else ""

    step, grid, filter = _step(clause("steps by "), n, m), clause("samples at "), clause(" uses (?!only)")
    is_nearest = "pixel" in filter if filter else case.mode.startswith("nearest")
    grid = grid or ("i × step" if case.mode == "nearest" else "pixel centres")
    floors = "rounded down" in grid or "before the coordinate" in filter or grid.startswith("i × step, with no")
    floors = floors or (grid == "i × step" and case.mode == "nearest")
    if "(in - 1)/(out - 1)" in grid or "corners" in grid:
        step = step * Fraction(m, n) * Fraction(n - 1, max(m - 1, 1)) * (m > 1) if "steps by" not in said else step
    shift = re.match(NUMBER, clause("a shift of "))
    widening = clause(r"(?=antialiases|does not antialias)")
    antialias = widening.startswith("antialiases") if widening else case.antialias
    width = max(step, 1) if antialias else 1
    border = clause("at the edge it ") or ("inside" if case.antialias else "")
    matrix = np.zeros((m, n))
    for i in range(m):
        centre = (i + Fraction(1, 2)) * step - Fraction(1, 2) if "centres" in grid or "+ 0.5" in grid else i * step
        centre += Fraction(value_of(shift[0])).limit_denominator(10**9) if shift else 0
        centre += Fraction(nudge)
        if is_nearest:
            taps = {int((centre if floors else centre + Fraction(1, 2)) // 1): 1.0}
        else:
            reach = range(int((centre - 2 * width) // 1), int((centre + 2 * width) // 1) + 2)
            taps = {j: _weight(filter, case, (j - centre) / width) for j in reach}
            taps = {j: weight / sum(taps.values()) for j, weight in taps.items()}
        _fold(matrix[i], taps, border)
    return matrix[::-1] if re.search(rf"mirrored along the [^.]*{along}", said) else matrix


def _step(words: str, n: int, m: int) -> Fraction:
    rules = {"(in - 1)/out": (n - 1, m), "in/(out - 1)": (n, max(m - 1, 1)), "in // out": (n // m, 1), "in/out": (n, m)}
    factor = re.match(rf"({NUMBER})( ×|$)", words)
    rule = next((Fraction(*parts) for name, parts in rules.items() if name in words), 1 if words else Fraction(n, m))
    return rule * (Fraction(value_of(factor[1])).limit_denominator(10**9) if factor else 1)


def _weight(filter: str, case: rl.Case, distance: Fraction) -> float:
    t = abs(float(distance))
    if coefficient := re.search(rf"coefficient of ({NUMBER})", filter):
        a = value_of(coefficient[1])
        return (a + 2) * t**3 - (a + 3) * t**2 + 1 if t <= 1 else a * (t**3 - 5 * t**2 + 8 * t - 4) * (t < 2)
    if filter and "linear" not in filter:
        raise LookupError(filter)
    return by_hand.weigh("bilinear" if filter else case.mode, case.antialias, distance)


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
    function: Function, case: rl.Case, said: str, causes: tuple[str, ...], elsewhere: bool = True, of: str = "output"
) -> Iterator[str]:
    """The named resize must give the function's output: here, and unless it says "At this size", at a third size."""
    if not causes or "shape" in causes:
        return
    if set(causes) - {"scale", "alignment", "filter", "border", "flip", "gain", "tie", "antialias"}:
        raise LookupError(causes)
    function = as_forward(function, case) if of == "grad" else function
    (h, w), (rows, columns) = case.input.shape[2:], case.output_size
    larger = random_like(case, (*case.input.shape[:2], 2 * h + 5, 2 * w + 3))
    third = case.replace(input=larger, size=(2 * rows + 8, 2 * columns + 6))
    factors = _for_each_channel("multiplies (?:the result|its channels) by", said, 1)
    offsets = _for_each_channel("adds", said, 0)
    for each in [case.replace(input=random_like(case))] + ([third] if elsewhere and "At this size" not in said else []):
        if "steps by" in said and each is third and not re.search(r"steps by [^,]*(in/|//|\)/)", said):
            yield "a step that is one number cannot hold at every size"
        # A tie may go either way at the third size, and here if that is said.
        may_tie = each is third or "tie" in causes
        rows, columns = (_as_near_as_named(function, each, said, k, may_tie) for k in (0, 1))
        named = rows @ each.input.detach().numpy() @ columns.T
        named = named * factors + offsets
        if (np.abs(run(function, each) - named) > 1e-6 * np.abs(named).max()).any():
            yield f"the named resize is not the function at {tuple(each.input.shape[2:])}"


def _for_each_channel(words: str, said: str, default: float) -> np.ndarray:
    """The number, or the numbers in brackets, that follow the words. They broadcast over C × H × W."""
    found = re.search(rf"{words} ({NUMBER}|\(.*?\))", said)
    return np.reshape(list(map(value_of, re.findall(NUMBER, found[1]))) if found else default, (-1, 1, 1))


def _as_near_as_named(function: Function, case: rl.Case, said: str, k: int, may_tie: bool) -> np.ndarray:
    up, down = as_named(case, said, k), as_named(case, said, k, -1e-8)
    if not may_tie or np.allclose(up, down, atol=1e-6):
        return up
    goes_down = _axis_matrix(function, case, k).argmax(axis=1) == down.argmax(axis=1)
    return np.where(goes_down[:, None], down, up)
