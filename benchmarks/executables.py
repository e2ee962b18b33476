"""Builds each workload as an executable for both native targets, checks its output, and sizes its arm64 code.

The folder holds modules and a manifest.json, as ../shared/wasm/build-workloads writes them. A size is the sum
over the module's own functions, with their constants and without either runtime. Needs an x86-64 machine,
qemu-aarch64, binutils and Cargo. Exits with 1 if any output is wrong.
"""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import workloads

RUNNERS: dict[str, list[str]] = {"x86_64-linux": [], "aarch64-linux": ["qemu-aarch64", "-cpu", "cortex-a72"]}
MANIFEST = Path(__file__).parent / "cranelift/Cargo.toml"
PRECOMPILE = ["cargo", "run", "--quiet", "--release", f"--manifest-path={MANIFEST}", "--bin=precompile"]


def code_bytes(path: Path, is_own: Callable[[str], bool]) -> int:
    symbols = subprocess.run(["readelf", "-sW", path], capture_output=True, text=True, check=True).stdout
    rows = (line.split(maxsplit=7) for line in symbols.splitlines())
    return sum(int(row[2], 0) for row in rows if row[3:4] == ["FUNC"] and is_own(row[7]))


def measure(folder: Path, scratch: Path, aloop: str, workload: workloads.Workload) -> str:
    module = folder / workload["wasm"]
    grants = [f"--dir={mapping}" for mapping in workload["dirs"]]
    grants += [f"--env={name}={value}" for name, value in workload["env"].items()]
    for target, runner in RUNNERS.items():
        subprocess.run([aloop, "build", module, "-o", scratch / target, "--target", target, *grants], check=True)
        workloads.run_checked([*runner, scratch / target, *workload["args"]], folder, workload, f"{target} executable")
    subprocess.run([*PRECOMPILE, "aarch64-unknown-linux-gnu", module, scratch / "cranelift"], check=True)
    theirs = code_bytes(scratch / "cranelift", lambda name: "::function[" in name)
    ours = code_bytes(scratch / "aarch64-linux", lambda name: not name.startswith("aloop."))
    return f"| {workload['name']} | {theirs // 1024} | {ours // 1024} | {ours / theirs:.2f} |"


def main() -> None:
    options = workloads.parser(__doc__).parse_args()
    print("| workload | arm64 code of Cranelift, KiB | of aloop, KiB | aloop / Cranelift |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for workload in workloads.chosen(options):
            print(measure(options.folder, Path(scratch), options.aloop, workload), flush=True)


if __name__ == "__main__":
    main()
