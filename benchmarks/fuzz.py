"""How often the verdicts lie, in both directions. `fuzz.py --help` lists the counts."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

import fuzz_torch
import fuzz_users

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--planted", type=int, default=1500, help="runs with one or two planted faults")
parser.add_argument("--correct", type=int, default=1000, help="runs of correct resizes")
parser.add_argument("--cases", type=int, default=2000, help="cases through eager, the decomposition, OpenCV and Pillow")
parser.add_argument("--compiled", type=int, default=150, help="cases through Inductor")
parser.add_argument("--first", type=int, default=0, help="the first seed")
counts = parser.parse_args()


def seeds(count: int) -> range:
    return range(counts.first, counts.first + count)


with ThreadPoolExecutor(2) as threads:
    planted = list(threads.map(fuzz_users.planted_run, seeds(counts.planted)))
    correct = list(threads.map(fuzz_users.correct_run, seeds(counts.correct)))
holds = [fuzz_users.report(planted, correct)]
for count, runners in ((counts.cases, ["eager", "decomposed", "opencv", "pillow"]), (counts.compiled, ["compiled"])):
    if count:
        holds.append(fuzz_torch.report(seeds(count), runners))
sys.exit(not all(holds))
