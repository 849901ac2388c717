"""How often the verdicts lie, in both directions. `fuzz.py --help` lists the counts."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import fuzz_torch
import fuzz_users


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planted", type=int, default=1500, help="runs with one or two planted faults")
    parser.add_argument("--correct", type=int, default=1000, help="runs of correct resizes")
    parser.add_argument("--cases", type=int, default=2000, help="cases through every runner but the compiled one")
    parser.add_argument("--compiled", type=int, default=150, help="cases through Inductor")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    counts = parser.parse_args()

    def seeds(count: int) -> range:
        return range(counts.first, counts.first + count)

    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        planted = list(processes.map(fuzz_users.planted_run, seeds(counts.planted)))
        correct = list(processes.map(fuzz_users.correct_run, seeds(counts.correct)))
    holds = [fuzz_users.report(planted, correct)]
    if counts.cases:
        holds.append(fuzz_torch.report(seeds(counts.cases), ["eager", "decomposed", "opencv", "pillow"]))
    if counts.compiled:
        holds.append(fuzz_torch.report(seeds(counts.compiled), ["compiled"]))
    return all(holds)


if __name__ == "__main__":
    sys.exit(not main())
