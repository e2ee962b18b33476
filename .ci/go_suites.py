"""Holds aloop's Go front end against Go's own tests and against gofmt. Needs Go 1.26 on the PATH, and ../shared.

python3 .ci/go_suites.py ALOOP
"""

import filecmp
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CONFORMANCE = HERE.parents[1] / "shared/go/conformance"
KNOWN_FAILURES = HERE / "go-known-failures"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def error_lines(aloop: str) -> list[str]:
    """A listed test that passes is a problem too, so that the list can only shrink."""
    command = [str(CONFORMANCE), "--aloop", aloop, "--kind", "errorcheck", "--list-failures"]
    report = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True).stdout
    print(report, end="")
    if not re.search(r"^errorcheck: \d+ of \d+", report, re.MULTILINE):
        return ["the errorcheck tests did not run"]
    failed = set(re.findall(r"^FAIL errorcheck (\S+):", report, re.MULTILINE))
    known = set(re.findall(r"^[^#\s]+", KNOWN_FAILURES.read_text(), re.MULTILINE))
    mended = [f"{name} passes: take it off {KNOWN_FAILURES.name}" for name in known - failed]
    return mended + [f"{name} fails" for name in failed - known]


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


def main() -> None:
    aloop, root = sys.argv[1], Path(output("go", "env", "GOROOT").strip())
    problems = error_lines(aloop) + valid_programs(aloop, root)
    problems += formatting(aloop, root, dedent=False) + formatting(aloop, root, dedent=True)
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
