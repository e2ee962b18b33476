"""What the benchmarks share: their options, and running a workload with its output checked."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Workload = dict[str, Any]


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("folder", type=lambda name: Path(name).resolve())
    options.add_argument("--aloop", metavar="PATH", required=True, help="the aloop executable")
    options.add_argument("--only", metavar="NAME", action="append", help="just this workload (may be repeated)")
    return options


def chosen(options: argparse.Namespace) -> list[Workload]:
    workloads = json.loads((options.folder / "manifest.json").read_text())
    return [workload for workload in workloads if not options.only or workload["name"] in options.only]


def run_checked(command: Sequence[str | Path], folder: Path, workload: Workload, label: str) -> bytes:
    """Returns standard error. It exits with 1 if the output is wrong."""
    with open(folder / workload["stdin"] if workload["stdin"] else os.devnull, "rb") as stdin:
        child = subprocess.run(command, cwd=folder, stdin=stdin, capture_output=True, check=False)
    if child.returncode or hashlib.sha256(child.stdout).hexdigest() != workload["sha256"]:
        sys.exit(f"{workload['name']}: wrong output from the {label}, exit {child.returncode}: {child.stderr[-500:]!r}")
    return child.stderr
