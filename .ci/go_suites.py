"""Holds aloop against Go's own tests and against gofmt. Needs Go 1.26 and qemu on the PATH, and ../shared.

python3 .ci/go_suites.py ALOOP
"""

import filecmp
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from go_conformance import CONFORMANCE, conformance, output

# How many of the run tests each way gets.
SAMPLES = {"native": 30, "stress": 15, "arm64": 15, "wasm": 30}


def valid_programs(aloop: str, root: Path) -> list[str]:
    names = re.findall(r"^(?:run|compile) (\S+)$", output(CONFORMANCE, "--list"), re.MULTILINE)
    print(f"checking {len(names)} valid programs")
    check = [aloop, "check", "--goroot", str(root)]
    refused = [name for name in names if subprocess.run([*check, root / "test" / name], check=False).returncode]
    return [f"{name} is refused" for name in refused] if names else ["no valid program was found"]


def formatting(aloop: str, root: Path, dedent: bool) -> list[str]:
    files = [path for path in (root / "src").rglob("*.go") if path.is_file() and "testdata" not in path.parts]
    print(f"formatting {len(files)} files{' without their indentation' if dedent else ''}")
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        names = ["-".join(path.relative_to(root).parts) for path in files]
        for path, name in zip(files, names):
            source = re.sub(rb"(?m)^[ \t]+", b"", path.read_bytes()) if dedent else path.read_bytes()
            Path(ours, name).write_bytes(source)
            Path(theirs, name).write_bytes(source)
        # Dedenting breaks a few files, which both must then leave alone.
        for command in ([aloop, "fmt", "-w", ours], ["gofmt", "-w", theirs]):
            subprocess.run(command, check=not dedent, stderr=subprocess.DEVNULL if dedent else None)
        _, different, unread = filecmp.cmpfiles(ours, theirs, names, shallow=False)
    return [f"{name} differs from gofmt's" for name in different + unread] if files else ["no file was formatted"]


def vet_runtime(root: Path) -> list[str]:
    """The runtime imports internal packages, so vet must see it inside GOROOT."""
    files = (Path(__file__).resolve().parents[1] / "crates/go-compile/runtime").glob("*.go")
    places = {str(path): "" for path in (root / "src/runtime").glob("*.*")}
    places |= {str(root / "src/runtime" / path.name): str(path) for path in files}
    problems = []
    with tempfile.NamedTemporaryFile("w") as overlay:
        json.dump({"Replace": places}, overlay)
        overlay.flush()
        for system, processor in (("linux", "amd64"), ("linux", "arm64"), ("wasip1", "wasm")):
            command = ["go", "vet", "-unsafeptr=false", "-overlay", overlay.name, "runtime"]
            if subprocess.run(command, check=False, env=dict(os.environ, GOOS=system, GOARCH=processor)).returncode:
                problems.append(f"go vet refuses the runtime for {system}/{processor}")
    return problems


def main() -> None:
    aloop, root = sys.argv[1], Path(output("go", "env", "GOROOT").strip())
    problems = conformance(aloop, "errorcheck") + valid_programs(aloop, root) + vet_runtime(root)
    for way, count in SAMPLES.items():
        problems += conformance(aloop, way, count)
    problems += formatting(aloop, root, dedent=False) + formatting(aloop, root, dedent=True)
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
