"""Runs all of Go's language tests, and the tests of its library, against the list of known failures.

python3 .ci/go_conformance.py ALOOP [WAY...]

The ways are errorcheck, native, stress, arm64, wasm, library and wasm-library. The default is all, which takes about
half an hour.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CONFORMANCE = HERE.parents[1] / "shared/go/conformance"
KNOWN_FAILURES = HERE / "go-known-failures"
WASM = ["--target", "wasm32-wasip1"]
# For each way: the part of the list that applies, and the options.
WAYS = {
    "errorcheck": ("errorcheck", ["--kind", "errorcheck"]),
    "native": ("native", ["--kind", "run", "--kind", "compile"]),
    "stress": ("native", ["--kind", "run"]),
    "arm64": ("native", ["--kind", "run"]),
    "wasm": ("wasm", ["--kind", "run", "--kind", "compile", *WASM]),
}
WASM_PACKAGES = "fmt strings sort sync reflect encoding/json text/template"
PACKAGES = WASM_PACKAGES + " bytes strconv slices maps context time regexp math/big compress/flate io os net/http"
# It stands in for aloop, and leaves a script where the program is expected.
UNDER_QEMU = """#!/bin/sh
{aloop} "$1" "$2" -o "$4.arm64" --target aarch64-linux || exit
printf '#!/bin/sh\\nexec qemu-aarch64 "$0.arm64"\\n' >"$4" && chmod +x "$4"
"""


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def against_list(part: str, failed: set[str], is_whole: bool) -> list[str]:
    """A listed test that passes is a problem too, so that the list can only shrink."""
    rows = re.findall(r"^([^#\s]+) +(\S+)", KNOWN_FAILURES.read_text(), re.MULTILINE)
    known = {name for parts, name in rows if part in parts.split(",")}
    mended = [f"{name} passes as {part}: take it off {KNOWN_FAILURES.name}" for name in known - failed if is_whole]
    return mended + [f"{name} fails as {part}" for name in failed - known]


def conformance(aloop: str, way: str, sample: int | None = None) -> list[str]:
    part, options = WAYS[way]
    environment = dict(os.environ, ALOOP_STRESS="100" if way == "stress" else "0")
    with tempfile.TemporaryDirectory() as folder:
        if way == "arm64":
            Path(folder, "aloop").write_text(UNDER_QEMU.format(aloop=shlex.quote(os.path.abspath(aloop))))
            Path(aloop := f"{folder}/aloop").chmod(0o700)
        command = [str(CONFORMANCE), "--aloop", aloop, "--list-failures", *options]
        command += ["--sample", str(sample)] if sample else []
        report = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True, env=environment).stdout
    print(f"{way}:\n{report}", end="", flush=True)
    if not re.search(r"^\d+ passed", report, re.MULTILINE):
        return [f"the {way} tests did not run"]
    return against_list(part, set(re.findall(r"^FAIL \w+ (\S+):", report, re.MULTILINE)), not sample and way == part)


def library(aloop: str, way: str) -> list[str]:
    packages, options = (PACKAGES, []) if way == "library" else (WASM_PACKAGES, WASM)
    failed = set()
    for package in packages.split():
        command = [aloop, "test", "-short", *options, package]
        report = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True, errors="replace").stdout
        print(*re.findall(r"^(?:ok  \t|FAIL\t|--- FAIL).*", report, re.MULTILINE), sep="\n", flush=True)
        failed |= {f"{package}.{name}" for name in re.findall(r"^--- FAIL: (\S+)", report, re.MULTILINE)}
        # A crash ends the run before this line, and hides the tests after it.
        if not re.search(r"^(ok  \t.*|FAIL\nFAIL\t.*\ds)$", report, re.MULTILINE):
            failed.add(package)
    return against_list(way, failed, is_whole=True)


def main() -> None:
    aloop, problems = sys.argv[1], []
    for way in sys.argv[2:] or [*WAYS, "library", "wasm-library"]:
        problems += conformance(aloop, way) if way in WAYS else library(aloop, way)
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
