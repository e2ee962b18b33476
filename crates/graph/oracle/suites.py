"""Holds aloop's objects and conversions against folders of cases.

    suites.py ALOOP CASES [SUITE...] [--only REGEX] [--all]

targets   Each timed case is right on x86-64, on arm64 and as WebAssembly. With --all, every case is.
size      Each timed case's object has at most 150 KiB besides its weights.
convert   Each GraphDef passes as MLIR, and as the GraphDef that is made from that, with structured loops and with
          frames. TensorFlow verifies the MLIR, and gives the expected results for the GraphDef.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import targets
from case import Case, Failure, call, load

MAX_CODE_BYTES = 150 << 10
Check = Callable[[Path], None]


def check_size(aloop: str, case: Case, scratch: Path) -> None:
    from reference import v1

    built, frozen = scratch / "model.o", scratch / "model.pb"
    call(aloop, "build", case.model, *case.selection(), "--cpu", "x86-64-v4", "-o", built)
    call(aloop, "convert", case.model, *case.selection(), "-o", frozen)
    graph = v1.GraphDef.FromString(frozen.read_bytes())
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    spare = built.stat().st_size - sum(map(len, {node.attr["value"].tensor.tensor_content for node in nodes}))
    if spare > MAX_CODE_BYTES:
        raise Failure(f"the object has {spare} bytes besides its weights")


def check_conversion(aloop: str, case: Case, passes: str, scratch: Path) -> None:
    from reference import evaluate, tf

    text, graph = scratch / "model.mlir", scratch / "model.pb"
    call(aloop, "convert", case.model, *case.selection(), "--passes", passes, "-o", text)
    call(aloop, "convert", text, "--passes", passes, "-o", graph)
    for model in (text, graph):
        case.check(aloop, scratch, model)
    try:
        tf.mlir.experimental.run_pass_pipeline(text.read_text(), "")
        results = evaluate(graph.read_bytes(), case.fetches, [load(run.inputs) for run in case.runs])
    except (tf.errors.OpError, ValueError, TypeError) as error:
        raise Failure(f"TensorFlow refuses it: {str(error)[:600]}") from None
    for run, arrays in zip(case.runs, results, strict=True):
        case.verify(run, arrays)


def checks(options: argparse.Namespace, case: Case) -> Iterator[tuple[str, Check]]:
    suites = options.suites or ["targets", "size", "convert"]
    if "targets" in suites and (case.is_timed or options.all):
        yield from ((target, partial(targets.check, options.aloop, case, target)) for target in targets.TARGETS)
    if "size" in suites and case.is_timed:
        yield "size", partial(check_size, options.aloop, case)
    if "convert" in suites and (case.model.suffix in (".pb", ".pbtxt") or options.all and "tfl" not in case.name):
        yield from ((it, partial(check_conversion, options.aloop, case, it)) for it in ("raise", "lower-to-frames"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("aloop")
    parser.add_argument("cases", type=Path)
    parser.add_argument("suites", nargs="*")
    parser.add_argument("--only", default="")
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()
    folders = [file.parent for file in sorted(options.cases.glob("*/case.json"))]
    passed = failed = 0
    for case in (Case(folder) for folder in folders if re.search(options.only, folder.name)):
        for name, check in checks(options, case):
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    check(Path(scratch))
                    passed += 1
                except Failure as failure:
                    print(f"FAIL {case.name} ({name}): {failure}", flush=True)
                    failed += 1
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
