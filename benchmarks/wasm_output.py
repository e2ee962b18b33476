"""Rewrites each workload with aloop, checks its output under Wasmtime, and compares it with the original.

The folder holds modules and a manifest.json, as ../shared/wasm/build-workloads writes them. Each module is compiled
once by Cranelift, and each sample is a new process. The two versions take turns, and the time is the least CPU time
from instantiation to exit. Needs the package wasmtime. Exits with 1 if any output is wrong.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import wasmtime
import workloads


def run_here(compiled: str, workload: workloads.Workload) -> None:
    """Runs a compiled module, and ends standard error with the seconds that it took."""
    engine = wasmtime.Engine()
    module = wasmtime.Module.deserialize_file(engine, compiled)
    wasi = wasmtime.WasiConfig()
    wasi.argv = [workload["wasm"], *workload["args"]]
    wasi.env = list(workload["env"].items())
    wasi.inherit_stdin()
    wasi.inherit_stdout()
    wasi.inherit_stderr()
    for host, _, guest in (mapping.partition("::") for mapping in workload["dirs"]):
        wasi.preopen_dir(host, guest or host)
    store, linker = wasmtime.Store(engine), wasmtime.Linker(engine)
    store.set_wasi(wasi)
    linker.define_wasi()
    started, code = time.process_time(), 0
    try:
        start: Any = linker.instantiate(store, module).exports(store)["_start"]
        start(store)
    except wasmtime.ExitTrap as trap:
        code = trap.code
    print(f"\n{time.process_time() - started}", file=sys.stderr, flush=True)
    os._exit(code)


def sample(folder: Path, compiled: Path, workload: workloads.Workload) -> float:
    command = [sys.executable, str(Path(__file__).resolve()), "--run", str(compiled), json.dumps(workload)]
    return float(workloads.run_checked(command, folder, workload, f"{compiled.name} module").split()[-1])


def measure(folder: Path, scratch: Path, aloop: str, runs: int, workload: workloads.Workload) -> str:
    modules = {"original": folder / workload["wasm"], "rewritten": scratch / "rewritten.wasm"}
    build = [aloop, "build", str(modules["original"]), "-o", str(modules["rewritten"]), "--target", "wasm32-wasip1"]
    subprocess.run(build, check=True)
    for name, path in modules.items():
        (scratch / name).write_bytes(wasmtime.Module.from_file(wasmtime.Engine(), str(path)).serialize())
    rounds = [[sample(folder, scratch / name, workload) for name in modules] for _ in range(runs)]
    before, after = map(min, zip(*rounds))
    old, new = (path.stat().st_size for path in modules.values())
    return f"| {workload['name']} | {before:.2f} | {after / before:.2f} | {old // 1024} | {new / old:.2f} |"


def main() -> None:
    if sys.argv[1:2] == ["--run"]:
        run_here(sys.argv[2], json.loads(sys.argv[3]))
    parser = workloads.parser(__doc__)
    parser.add_argument("--runs", metavar="N", type=int, default=9, help="samples of each version (default 9)")
    options = parser.parse_args()
    print("| workload | original, s | time, rewritten / original | original, KiB | size, rewritten / original |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for workload in workloads.chosen(options):
            print(measure(options.folder, Path(scratch), options.aloop, options.runs, workload), flush=True)


if __name__ == "__main__":
    main()
