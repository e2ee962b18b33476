"""Holds aloop against TensorFlow on random graphs of nested loops and conditions.

    fuzz.py ALOOP [--seed N] [--count N] [--keep DIR]

Each seed makes one graph and two sets of inputs, and chooses one way to run it: a processor, a level, threads, a
conversion, or another target. `--seed N --count 1` repeats a failure.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from random import Random

import suites
import targets
from case import Case, Failure, call


def write_case(seed: int, folder: Path) -> None:
    # A run over kept cases does not wait for TensorFlow to load.
    from control import generate
    from reference import evaluate

    graph = generate(seed)
    results = evaluate(graph.graph_def, graph.fetches, graph.input_sets)
    Case.write(folder, graph.graph_def, graph.input_sets, results, 1e-3)


def ways() -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    cpus = [f"--cpu x86-64-{level}" for level, flag in [("v2", "sse4_2"), ("v3", "avx2")] if flag in flags]
    return [*["--threads 1"] * 6, *cpus * 2, "-O0", "--verify", "raise", "lower-to-frames", *targets.TARGETS]


def check(aloop: str, case: Case, way: str, scratch: Path) -> None:
    if way in targets.TARGETS:
        targets.check(aloop, case, way, scratch)
    elif way.startswith("-"):
        case.check(aloop, scratch, options=tuple(way.split()))
    else:
        suites.check_conversion(aloop, case, way, scratch)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("aloop")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the cases, and whose cases are used again")
    options = parser.parse_args()
    call(options.aloop, "--version")
    choices, failed = ways(), 0
    for seed in range(options.seed, options.seed + options.count):
        with tempfile.TemporaryDirectory() as scratch:
            folder, way = (options.keep or Path(scratch)) / f"seed{seed}", Random(f"way {seed}").choice(choices)
            if not (folder / "case.json").exists():
                write_case(seed, folder)
            try:
                check(options.aloop, Case(folder), way, Path(scratch))
            except Failure as failure:
                print(f"FAIL seed {seed} ({way}): {failure}", flush=True)
                failed += 1
    print(f"{options.count - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
