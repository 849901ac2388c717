"""Grade the built-in runners on seeded random cases, and check every defect by hand arithmetic."""

from collections import Counter
from typing import Any, NamedTuple

import by_hand
import numpy as np
import torch
from random_cases import random_case

import resizelab as rl
from resizelab._case.case import cotangent
from resizelab._case.tensors import exact_copy, filled_like


class Report(NamedTuple):
    table: Any
    real: Counter  # the defects that hand arithmetic bears out, by kind
    false: list[str]
    unexplained: int
    outside: int  # OpenCV and Pillow findings


def is_real(case: rl.Case, runner: str, of: str) -> bool:
    """On the case's input, or on noise: an inconclusive result is asked again on that.

    In a half type the allowance is up to a sixteenth of the range, so the same call is tried in float32 too.
    """
    noise = torch.from_numpy(np.random.RandomState(0).randint(0, 256, case.input.shape))
    loud = case.replace(input=filled_like(case.input, noise))
    tries = [case, loud]
    if case.input.dtype in (torch.float16, torch.bfloat16):
        tries.append(case.replace(input=exact_copy(case.input, torch.float32)))
    return any(_is_far_off(each, runner, of) for each in tries)


def _is_far_off(case: rl.Case, runner: str, of: str) -> bool:
    """Whether the run is further from hand arithmetic than a coarse allowance that owes nothing to the kit's bound."""
    run = rl.compare(case, runners=[runner])[runner]
    source, got = (cotangent(case), run.grad) if of == "grad" else (case.input, run.output)
    got = got.cpu()
    want = by_hand.resize(case, source.cpu().double().numpy(), of == "grad")
    if case.input.dtype == torch.uint8:
        error = got.double().numpy() - want.clip(0, 255)
        truncates = (error <= 1e-9).all() and (error < -0.5 - 1e-9).any()  # never up, even where up is nearer
        return bool(np.abs(error).max() > 2 or (truncates and case.mode == "area"))  # which rounds only once
    allowed = max(8 * torch.finfo(got.dtype).eps, 4 * torch.finfo(torch.float32).eps * sum(case.input.shape[2:]))
    return not np.abs(got.double().numpy() - want).max() <= allowed * float(source.abs().max())


def kind(case: rl.Case, causes: tuple[str, ...]) -> str:
    if "scale" in causes:
        return "a scale is replaced by in/out"
    if case.antialias and case.align_corners and "alignment" in causes:
        return "antialias with align_corners keeps the half-pixel offset"
    if case.output_size[-1] == 1 and (case.antialias or case.input.dtype == torch.uint8) and case.mode != "area":
        return "an output of width 1 repeats its first row"
    if case.mode == "area":
        return (
            "uint8 area overflows or truncates"
            if case.input.dtype == torch.uint8
            else "3-D area sums in half precision"
        )
    return f"OTHER: {case!r}"


def fuzz(seeds: range, runners: list[str], device: str = "cpu") -> Report:
    cases = (case.replace(input=exact_copy(case.input, device=device)) for case in map(random_case, seeds))
    table = rl.sweep(cases, runners=runners, progress=False)
    real, false = Counter(), []
    for row in table.to_dict("records"):
        for of, prefix in (("output", ""), ("grad", "grad_")):
            if row.get(f"{prefix}verdict") != "defect":
                continue
            if is_real(row["case"], row["runner"], of):
                real[row["runner"], of, kind(row["case"], row[f"{prefix}causes"])] += 1
            else:
                false.append(f"seed {seeds[row['case_id']]}, {row['runner']} {of}: {row['case']!r}, {row['max_abs']}")
    outside = table[table["ran"] == "library"]
    return Report(table, real, false, int((outside["verdict"] == "unexplained").sum()), len(outside))


def report(seeds: range, runners: list[str], device: str) -> bool:
    """Print the figures, and say whether they are as wanted."""
    found = fuzz(seeds, runners, device)
    print(f"\n{len(seeds)} cases", found.table.groupby(["runner", "status", "verdict"]).size(), sep="\n")
    broken = found.table[found.table["status"].isin(["error", "crashed", "timeout"])]
    for row in broken.to_dict("records"):
        print(f"Seed {seeds[row['case_id']]}, {row['runner']} {row['status']}: {row['case']!r} {row['message'][:200]}")
    print("Real defects:", *(f"  {n} {what}" for what, n in sorted(found.real.items())), sep="\n")
    print(f"False defects: {len(found.false)}", *found.false, sep="\n")
    print(f"Unexplained: {found.unexplained} of {found.outside} OpenCV and Pillow findings")
    return not found.false and found.unexplained <= 0.01 * found.outside
