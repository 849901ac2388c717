"""How often the verdicts lie, in both directions. `fuzz.py --help` lists the counts."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import fuzz_slips
import fuzz_torch
import fuzz_unnamed
import fuzz_users
import torch


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planted", type=int, default=1200, help="runs with one or two planted faults")
    parser.add_argument("--correct", type=int, default=600, help="runs of correct resizes")
    parser.add_argument("--gradients", type=int, default=300, help="of each of those two, for gradients")
    parser.add_argument("--dumps", type=int, default=300, help="of each of those two, for recorded outputs")
    parser.add_argument("--unnamed", type=int, default=500, help="linear faults that have no name")
    parser.add_argument("--slips", type=int, default=1000, help="slips in one line of plain code")
    parser.add_argument("--verified", type=int, default=50, help="of those slips, through verify")
    parser.add_argument("--cases", type=int, default=2000, help="cases through every runner but the compiled one")
    parser.add_argument("--compiled", type=int, default=150, help="cases through Inductor")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--device", default="cpu", help="where --cases and --compiled run")
    counts = parser.parse_args()

    def seeds(count: int) -> range:
        return range(counts.first, counts.first + count)

    holds = []
    with ProcessPoolExecutor(2, get_context("spawn"), torch.set_num_threads, (1,)) as processes:
        amounts = (counts.planted, counts.correct), (counts.gradients,) * 2, (counts.dumps,) * 2
        for side, (faulty, sound) in zip(fuzz_users.SIDES, amounts, strict=True):
            planted = list(processes.map(partial(fuzz_users.planted_run, side=side), seeds(faulty)))
            correct = list(processes.map(partial(fuzz_users.correct_run, side=side), seeds(sound)))
            if planted or correct:
                print(f"\nUsers' code, judged by its {side}")
                # One output cannot always tell two faults apart, and then it names neither.
                holds.append(fuzz_users.report(planted, correct, least_named=0.7 if side == "dump" else 0.9))
        if counts.unnamed:
            holds.append(fuzz_unnamed.report(list(processes.map(fuzz_unnamed.run, seeds(counts.unnamed)))))
        if counts.slips:
            holds.append(fuzz_slips.report(list(processes.map(fuzz_slips.run, seeds(counts.slips)))))
    if counts.verified:
        entries = [entry for seed in seeds(counts.verified) for entry in fuzz_slips.run_verified(seed)]
        holds.append(fuzz_slips.report(entries, "entries in verify's reports"))
    if counts.cases:
        holds.append(fuzz_torch.report(seeds(counts.cases), ["eager", "decomposed", "opencv", "pillow"], counts.device))
    if counts.compiled:
        holds.append(fuzz_torch.report(seeds(counts.compiled), ["compiled"], counts.device))
    return all(holds)


if __name__ == "__main__":
    sys.exit(not main())
