"""Holds each op in `operators.py` against TensorFlow, and the table of signatures against its registry.

check_ops.py ALOOP [--only REGEX] [--keep DIR]
"""

import argparse
import importlib
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from case import Case, Failure
from operators import EXAMPLES, Example
from reference import evaluate, tf, v1

SIGNATURES = Path(__file__).parents[2] / "graph-format/src/signatures.txt"


def write_case(example: Example, is_dynamic: bool, folder: Path) -> None:
    inputs = {f"input{index}": array for index, array in enumerate(example.arrays)}
    with tf.Graph().as_default() as graph:
        shapes = [[None] * array.ndim if is_dynamic else array.shape for array in example.arrays]
        tensors = [
            v1.placeholder(it.dtype, shape, key) for (key, it), shape in zip(inputs.items(), shapes, strict=True)
        ]
        results = tf.nest.flatten(example.function(*tensors))
        fetches = [tf.identity(result, name=f"output{index}").name for index, result in enumerate(results)]
    graph_def = graph.as_graph_def().SerializeToString()
    Case.write(folder, graph_def, [inputs], evaluate(graph_def, fetches, [inputs]), 1e-4)


def spelled(argument: Any) -> str:
    dtype = argument.type_attr or (tf.as_dtype(argument.type).name if argument.type else "")
    count = (
        "*" + argument.type_list_attr
        if argument.type_list_attr
        else argument.number_attr and argument.number_attr + "*"
    )
    return f"{'&' * argument.is_ref}{count}{dtype}"


def wrong_signatures() -> Iterator[str]:
    registry: Any = importlib.import_module("tensorflow.python.framework.op_def_registry")
    for line in SIGNATURES.read_text().splitlines():
        names, _, stated = line.partition(";")[0].partition(":")
        for name in [] if line.startswith("#") else names.split():
            definition = registry.get(name)
            results = [f"{it.name}={spelled(it)}" for it in definition.output_arg]
            if stated.split() != (wanted := [*map(spelled, definition.input_arg), "->", *results]):
                yield f"{name}: {' '.join(wanted)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("aloop")
    parser.add_argument("--only", default="")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the cases")
    options = parser.parse_args()
    passed, faults = 0, [f"the signature should be {it}" for it in wrong_signatures()]
    for example in (it for it in EXAMPLES if re.search(options.only, it.name)):
        for shapes in ("static", "dynamic"):
            with tempfile.TemporaryDirectory() as scratch:
                folder = (options.keep or Path(scratch)) / f"{example.name}_{shapes}"
                try:
                    write_case(example, shapes == "dynamic", folder)
                    Case(folder).check(options.aloop, Path(scratch))
                    passed += 1
                except (Failure, tf.errors.OpError, TypeError, ValueError) as failure:
                    faults.append(f"{folder.name}: {type(failure).__name__}: {failure}")
    print(*(f"FAIL {fault}\n" for fault in faults), f"{passed} passed, {len(faults)} failed", sep="")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
