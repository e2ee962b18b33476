"""Times a large float32 matrix product in aloop beside numpy's, on one core.

matmul.py ALOOP [SIZE...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Both must be settled before numpy loads. Variables that hold OpenBLAS to an older processor would flatter aloop.
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)

import numpy as np

MODEL = """func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c = "tf.MatMul"(%a, %b) : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %c : tensor<?x?xf32>
}"""
ROUNDS = 5


def compare(aloop: str, size: int, folder: Path) -> str:
    a, b, product = np.random.default_rng(size).uniform(-1, 1, (3, size, size)).astype(np.float32)
    (folder / "model.mlir").write_text(MODEL)
    np.savez(folder / "in.npz", arg0=a, arg1=b)
    repeat = max(1, (1024 // size) ** 3 * 3)

    def numpy_seconds() -> float:
        start = time.perf_counter()
        np.matmul(a, b, out=product)
        return time.perf_counter() - start

    def aloop_seconds() -> float:
        words = [aloop, "run", "model.mlir", "--inputs", "in.npz", "--save", "out.npz", "--repeat", str(repeat)]
        return float(subprocess.run(words, cwd=folder, capture_output=True, check=True).stderr.split()[-1])

    rounds = [(aloop_seconds(), np.median([numpy_seconds() for _ in range(repeat)])) for _ in range(ROUNDS)]
    np.testing.assert_allclose(np.load(folder / "out.npz")["output0"], product, atol=1e-3)
    own, other = 2 * size**3 / np.min(rounds, axis=0) / 1e9
    return f"| {size} | {own:.0f} | {other:.0f} | {own / other:.0%} |"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("| size | aloop, GFLOP/s | numpy | aloop's share |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for word in sys.argv[2:] or ["256", "1024", "2048", "4096"]:
            print(compare(os.path.abspath(sys.argv[1]), int(word), Path(scratch)), flush=True)
