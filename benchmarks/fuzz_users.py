"""Lies in both directions, on users' code: seeded planted faults, and seeded correct resizes."""

import random
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import by_hand
import claims
import in_process
import numpy as np
import resizes
import torch
from resizes import SMOOTH, Planted

import resizelab as rl
from resizelab._case.case import DTYPES, cotangent
from resizelab._case.definition import problem_of

PHOTO = rl.pattern("photo")
PASSING = ("identical", "rounding", "inconclusive", "convention")
SIDES = ("output", "gradient", "dump")
_ALONE = {"", "shape"}  # faults that are never planted with another
_PLACING = {"crop", "pad", "scale", "alignment"}  # a crop or a pad is also a scale and a shift, so it gets neither
_WORDS = {
    "alignment": "samples ",
    "scale": "steps by",
    "filter": "uses ",
    "border": "border",
    "antialias": "antialias",
    "crop": "crops",
    "pad": "pads ",
    "flip": "mirrored",
}
_OF_GRADIENTS = {"alignment", "scale", "border", "filter", "antialias", "gain", "flip", "crop", "channels", "batch"}


def judge(function: Callable[..., Any], case: rl.Case, side: str = "output") -> tuple[str, tuple[str, ...]]:
    comparison = in_process.compare(function, case, recorded=side == "dump", brief=True)
    finding = comparison.finding("mine", of="grad" if side == "gradient" else "output")
    return finding.verdict, finding.causes


def causes_of_others(function: Callable[..., Any], case: rl.Case) -> list[set[str]]:
    """For a dump: the causes of each other resize that the explanation lists, read from its words."""
    said = in_process.compare(function, case, recorded=True).finding("mine").explanation
    others = re.findall(r"cannot tell that from a resize that (.*)", said)
    return [{cause for cause, words in _WORDS.items() if words in other} for other in others]


def random_image(draw: random.Random, shape: list[int], dtype: torch.dtype, kinds: tuple[str, ...]) -> torch.Tensor:
    kind, (batch, channels, *size) = draw.choice(kinds), shape
    if batch > 1:
        return torch.cat([random_image(draw, [1, *shape[1:]], torch.uint8, kinds) for _ in range(batch)]).to(dtype)
    if channels == 4:  # alpha is never faint, as a colour is divided by it
        colours, alpha = (random_image(draw, [1, c, *size], torch.uint8, kinds) for c in (3, 1))
        return torch.cat([colours, 128 + alpha // 2], 1).to(dtype)
    if kind == "noise" or (kind != "ramp" and (len(size) != 2 or size[1] > 400)):
        x = torch.from_numpy(np.random.RandomState(draw.randrange(2**31)).randint(0, 256, shape)).float()
    elif kind == "ramp":
        x = rl.pattern("ramp", size, channels)
    else:
        top, left = draw.randint(0, 600 - size[0]), draw.randint(0, 512 - size[1])
        x = PHOTO[:, :channels, top : top + size[0], left : left + size[1]]
    if kind == "mask":
        x = 255.0 * (x > x.mean())
    if dtype.is_floating_point and draw.random() < 0.3:
        x = x / 255
    return x.to(dtype).contiguous()


def random_case(
    draw: random.Random,
    modes: list[str],
    dtypes: tuple[str, ...] = DTYPES,
    plain: bool = False,
    kinds: tuple[str, ...] = ("noise", "photo", "ramp", "mask"),
) -> rl.Case:
    """Small or large, at a whole or a fractional step. A `plain` one has two axes, and no antialias."""
    mode, axes = draw.choice(modes), 2
    if mode not in ("bicubic", "area") and not plain:
        axes = draw.choice([1, 2, 2, 2, 2, 2, 3])
        mode = {1: "linear", 3: "trilinear"}.get(axes, mode) if mode == "bilinear" else mode
    longest = {1: draw.choice([40, 3000]), 2: draw.choice([12, 40, 40, 250]), 3: 10}[axes]
    sizes = [draw.randint(max(4, longest // 4), longest) for _ in range(axes)]
    if draw.random() < 0.35:
        factor = draw.choice([2, 2, 3, 4])
        outputs = [n * factor if longest < 100 else n for n in sizes]
        sizes, outputs = (outputs, [n // factor for n in outputs]) if draw.random() < 0.5 else (sizes, outputs)
        outputs = [2 * n for n in sizes] if outputs == sizes else outputs
        sizes = [m * factor for m in outputs] if outputs[0] < sizes[0] else sizes
    else:
        outputs = [max(3, round(n * draw.uniform(0.3, 2.2))) for n in sizes]
    planes = draw.choice([(1, 1), (1, 1), (1, 3), (1, 3), (1, 3), (2, 1), (2, 3), (1, 4)])
    x = random_image(draw, [*planes, *sizes], getattr(torch, draw.choice(dtypes)), kinds)
    antialias = mode in ("bilinear", "bicubic") and not plain and draw.random() < 0.25
    corners = mode in SMOOTH and not antialias and draw.random() < 0.2
    return rl.Case(x, mode=mode, size=tuple(outputs), antialias=antialias, align_corners=corners or None)


def possible_faults(draw: random.Random, case: rl.Case) -> dict[str, dict[str, Any]]:
    """For each cause that this case could have, the fields that plant it. The empty cause has nothing to name."""
    x, mode, peak = case.input, case.mode, float(case.input.max()) or 1.0
    shift = round(draw.choice([-1, 1]) * draw.uniform(0.1, 1.2), 2)
    gains = [{"factors": (round(draw.uniform(0.7, 0.97), 3),)}, {"offset": round(peak * draw.uniform(0.02, 0.1), 2)}]
    options: dict[str, list[dict[str, Any]]] = {"gain": gains, "flip": [{"flips": True}]}
    options[""] = [{"damage": damage} for damage in ("one pixel", "last line", "noise", "gamma")]
    options |= {"crop": [{"margin": 1}, {"margin": 3}], "shape": [{"extra": 1}]}
    if min(case.output_size) > 7:
        options["pad"] = [{"margin": -1}, {"margin": -2}]
    if len(x) > 1:
        options["batch"] = [{"items": (1, 0)}, {"items": (0, 0)}]
    if x.shape[1] == 4 and mode in SMOOTH:
        options["alpha"] = [{"premultiplies": True}]
    if x.shape[1] == 3:
        options["channels"] = [{"reverses": True}]
        gains.append({"factors": (0.9, 1, 0.8)})
    if x.ndim == 4:
        options["axes"] = [{"transposes": True}]
    options |= _faults_of_the_axes(draw, case, shift) | _faults_of_the_type(case)
    return {cause: draw.choice(fields) for cause, fields in options.items()}


def _faults_of_the_axes(draw: random.Random, case: rl.Case, shift: float) -> dict[str, list[dict[str, Any]]]:
    mode, options = case.mode, {}
    if mode != "area":
        own = "corners" if case.align_corners else "no offset" if mode == "nearest" else "centres"
        options["alignment"] = [{"grid": grid} for grid in ("corners", "no offset", "centres") if grid != own]
        options["alignment"] += [{"shift": (shift,) * 3}, {"shift": (shift, 0, 0)}]
    if mode != "area" and not case.align_corners:
        options["scale"] = [{"stretch": round(draw.uniform(0.92, 0.99), 3)}, {"short_step": True}]
    if mode in SMOOTH:
        options["border"] = [{"border": border} for border in ("zero", "wrap", "reflect")]
        options["filter"] = [{"mode": other} for other in ("lanczos", "bilinear" if mode == "bicubic" else "bicubic")]
    if mode == "bicubic":
        options["filter"] += [{"coefficient": a} for a in (-0.6, -1.0, -0.75 if case.antialias else -0.5)]
    if mode in ("bilinear", "bicubic") and not case.align_corners:
        options["antialias"] = [{"other_antialias": True}]
    return options


def _faults_of_the_type(case: rl.Case) -> dict[str, list[dict[str, Any]]]:
    x, mode, options = case.input, case.mode, {}
    if x.dtype in (torch.float32, torch.float64):
        options["precision"] = [{"narrow": narrow} for narrow in ("float16", "bfloat16", "8 bits")]
        options["precision"] += [{"narrow_coordinates": "float16"}] if mode in SMOOTH else []
    if x.dtype == torch.uint8:
        options["truncation"] = [{"rounds": "floor"}, {"rounds": "ceil"}]
        options |= {"overflow": [{"wraps": True}]} if mode == "bicubic" else {}
    return options


class Outcome(NamedTuple):
    label: str
    verdict: str
    causes: tuple[str, ...]
    beyond: bool = False  # the output is beyond the bound about the hand-worked result
    planted: frozenset[str] = frozenset()
    showing: frozenset[str] = frozenset()  # the planted causes whose own effect on this output is beyond the bound
    is_listed: bool = False  # a dump's planted rule is among the others that fit

    @property
    def wrong_causes(self) -> set[str]:
        return set() if self.is_listed else set(self.causes) - self.planted - {"tie"}

    @property
    def wrongly_passed(self) -> bool:
        return self.beyond and self.verdict in PASSING and not self.is_listed


def plant(seed: int, side: str) -> tuple[rl.Case, dict[str, dict[str, Any]]]:
    draw = random.Random(f"planted {side} {seed}")
    modes = ["nearest", "nearest-exact", "area", *["bilinear", "bicubic"] * 3]
    if side == "gradient":
        case = random_case(draw, modes, ("float32", "float64", "float16")).replace(requires_grad=True)
    elif side == "dump":  # in one output of a ramp, nobody can tell a shift from an offset
        case = random_case(draw, modes, kinds=("noise", "photo"))
    else:
        case = random_case(draw, modes)
    faults = possible_faults(draw, case)
    chosen = draw.sample(sorted(faults.keys() & _OF_GRADIENTS if side == "gradient" else faults), 2)
    is_ambiguous = set(chosen) <= _PLACING and set(chosen) & {"crop", "pad"}
    if set(chosen) & _ALONE or is_ambiguous or draw.random() < 2 / 3:
        chosen.pop()
    return case, {cause: faults[cause] for cause in chosen}


def with_faults(faults: dict[str, dict[str, Any]]) -> Planted:
    return replace(Planted(), **{name: value for fields in faults.values() for name, value in fields.items()})


def planted_run(seed: int, side: str = "output", judge: Callable[..., Any] = judge) -> Outcome:
    case, faults = plant(seed, side)
    is_gradient, label = side == "gradient", f"planted {side} {seed}: {faults} on {case!r}"
    judged = judge(with_faults(faults), case, side)
    if "shape" in faults:
        return Outcome(label, *judged, True, frozenset(faults), frozenset(faults))

    def output(faults: dict[str, dict[str, Any]]) -> np.ndarray:
        seed = cotangent(case) if is_gradient else None
        return in_process.call(with_faults(faults), case, case.input, seed).double().numpy()

    source = cotangent(case) if is_gradient else case.input
    got, exact = output(faults), by_hand.resize(case, source.detach().double().numpy(), is_gradient)
    exact = exact if case.input.is_floating_point() else exact.clip(0, 255)
    bound = problem_of(case, "grad" if is_gradient else "output").bound
    beyond = bool((np.abs(got - exact) > 1.001 * bound + 1e-12).any())
    if judged == ("convention", ("tie",)):  # the definition leaves a tie open, however it came about
        beyond = not claims.differs_only_in_ties(with_faults(faults), case)
    showing = set()
    for cause in filter(None, faults):
        change = got - output({other: fields for other, fields in faults.items() if other != cause})
        is_biased = cause == "truncation" and abs(change.mean()) > 0.25
        showing |= {cause} if is_biased or (beyond and (np.abs(change) > 2 * bound + 1e-12).any()) else set()
    outcome = Outcome(label, *judged, beyond, frozenset(faults), frozenset(showing))
    if side == "dump" and (outcome.wrong_causes or outcome.wrongly_passed):
        others = causes_of_others(with_faults(faults), case)
        return outcome._replace(is_listed=any(other <= outcome.planted for other in others if other))
    return outcome


def correct_resize(seed: int) -> tuple[rl.Case, Callable[..., Any]]:
    draw, smooth = random.Random(f"correct {seed}"), ["bilinear", "bicubic"]
    kind = draw.choice(["matrix", "matrix", "lerp", "lerp", "grid_sample", "grid_sample", "fixed point", "index"])
    kind = draw.choice([kind] * 8 + ["clamp", "infinity"])
    if kind == "clamp":
        return random_case(draw, ["bicubic"], ("float32", "float64")), resizes.clamped
    if kind == "infinity":
        case = random_case(draw, ["bilinear"], ("float32", "float64")).replace(antialias=False)
        x = case.input.clone()
        x.view(-1)[draw.randrange(x.numel())] = torch.inf
        return case.replace(input=x), resizes.by_lerp
    if kind == "matrix":
        return random_case(draw, [*smooth, *smooth, "area", "nearest", "nearest-exact"]), resizes.by_matrix
    if kind == "lerp":
        return random_case(draw, ["bilinear"]).replace(antialias=False), resizes.by_lerp
    if kind == "grid_sample":
        return random_case(draw, smooth, plain=True), resizes.by_grid_sample
    if kind == "fixed point":
        return random_case(draw, smooth, ("uint8",)), resizes.by_fixed_point
    return random_case(draw, ["nearest", "nearest-exact"]), resizes.by_index


def correct_run(seed: int, side: str = "output", judge: Callable[..., Any] = judge) -> Outcome:
    """A correct resize may still differ where the definition leaves it open, and that must be named too."""
    case, function = correct_resize(seed)
    label = f"correct {side} {seed}: {function.__name__} on {case!r}"
    if side == "gradient" and case.input.is_floating_point() and function is not resizes.clamped:
        return Outcome(label, *judge(function, case.replace(requires_grad=True), side))
    problem, got = problem_of(case), function(case.input, **case.keywords).double().numpy()
    open_points = {resizes.by_index: "tie", resizes.clamped: "clamp"}
    cause = open_points.get(function, "" if case.input.isfinite().all() else "non-finite")
    with np.errstate(invalid="ignore"):
        differs = np.isnan(got).any() or (np.abs(got - problem.expected) > 2 * problem.bound).any()
    planted = frozenset([cause] if cause else [])
    judged = judge(function, case, "dump" if side == "dump" else "output")
    return Outcome(label, *judged, False, planted, planted if differs else frozenset())


def report(planted: list[Outcome], correct: list[Outcome], least_named: float = 0.9) -> bool:
    """Print the figures, and say whether they are as wanted."""
    missed = [run for run in planted + correct if run.showing - set(run.causes)]
    lies = {
        "Wrong causes": [run for run in planted + correct if run.wrong_causes],
        "Passes for a fault beyond the bound": [run for run in planted if run.wrongly_passed],
        "False defects": [run for run in correct if run.verdict not in PASSING],
    }
    print(f"{len(planted)} planted runs, {sum(run.beyond for run in planted)} of them beyond the bound;", end=" ")
    print(f"{len(correct)} correct runs")
    for title, runs in (lies | {"Runs with a cause not named": missed}).items():
        print(f"{title}: {len(runs)}", *(f"  {run.label} -> {run.verdict} {run.causes}" for run in runs), sep="\n")
    showing = Counter(cause for run in planted + correct for cause in run.showing)
    named = Counter(cause for run in planted + correct for cause in run.showing & set(run.causes))
    share = named.total() / max(showing.total(), 1)
    print(f"Planted causes named: {named.total()} of the {showing.total()} that show ({share:.1%})")
    print(", ".join(f"{cause} {named[cause]}/{count}" for cause, count in sorted(showing.items())))
    return not any(lies.values()) and share >= least_named
