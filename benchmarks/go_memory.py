"""Compares the peak memory of Go programs, and the longest pause with a large heap, with gc's. Needs Go 1.26."""

import argparse
import statistics
import tempfile
from pathlib import Path

from go_front_end import output, sample

HERE = Path(__file__).resolve().parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aloop", required=True, metavar="PATH")
    parser.add_argument("--runs", metavar="N", type=int, default=3, help="samples of each build (default 3)")
    options, ratios = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        builds = peer, ours = f"{scratch}/gc", f"{scratch}/aloop"

        def build(source: Path) -> None:
            output("go", "build", "-o", peer, str(source))
            output(options.aloop, "build", str(source), "-o", ours)

        print("| program | gc, MiB | aloop, MiB | ratio |\n|---|---|---|---|")
        for source in sorted((HERE.parents[1] / "shared/go/programs").glob("*.go")):
            build(source)
            theirs, own = (statistics.median(sample([path])[1] for _ in range(options.runs)) for path in builds)
            ratios.append(own / theirs)
            print(f"| {source.stem} | {theirs:.1f} | {own:.1f} | {ratios[-1]:.2f} |", flush=True)
        print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")
        build(HERE / "pause/main.go")
        print(f"longest pause with 1 GiB alive: gc {float(output(peer))} ms, aloop {float(output(ours))} ms")


if __name__ == "__main__":
    main()
