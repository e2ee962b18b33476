"""Times `aloop check` beside go/types, and `aloop fmt` beside gofmt. Needs Go 1.26 on the PATH.

Each sample is a new process, the two tools take turns, and the table holds medians.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def sample(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak resident MiB. A small parent starts the command, since a child's peak includes the parent's."""
    with tempfile.NamedTemporaryFile("r") as report:
        started = time.perf_counter()
        subprocess.run(["time", "-f", "%M", "-o", report.name, *command], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started, int(report.read()) / 1024


def compare(job: str, peer: list[str], ours: list[str], runs: int) -> None:
    rounds = [(*sample(peer), *sample(ours)) for _ in range(runs)]
    peer_time, peer_memory, our_time, our_memory = map(statistics.median, zip(*rounds))
    times = f"{peer_time:.2f} | {our_time:.2f} | {our_time / peer_time:.2f}"
    print(f"| {job} | {times} | {peer_memory:.0f} | {our_memory:.0f} | {our_memory / peer_memory:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aloop", required=True, metavar="PATH")
    parser.add_argument("--runs", metavar="N", type=int, default=7, help="samples of each tool (default 7)")
    options = parser.parse_args()
    root = Path(output("go", "env", "GOROOT").strip())
    os.environ.update(GOROOT=str(root), CGO_ENABLED="0")
    # aloop skips the function bodies of a standard package that is not named.
    packages = output("go", "list", "-deps", "net/http").split()
    files = [str(path) for path in (root / "src").rglob("*.go") if path.is_file() and "testdata" not in path.parts]
    print("| job | peer, s | aloop, s | ratio | peer, MiB | aloop, MiB | ratio |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        peer = f"{scratch}/gotypes"
        output("go", "build", "-C", str(Path(__file__).with_name("gotypes")), "-buildvcs=false", "-o", peer)
        compare(
            f"check {len(packages)} packages", [peer, "net/http"], [options.aloop, "check", *packages], options.runs
        )
    compare(f"format {len(files)} files", ["gofmt", *files], [options.aloop, "fmt", *files], options.runs)


if __name__ == "__main__":
    main()
