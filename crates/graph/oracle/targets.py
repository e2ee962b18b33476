"""Builds a case once for a target, and calls that one file with each set of inputs."""

import io
import platform
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import wasmtime
from case import Arrays, Case, Failure, call, load
from numpy.typing import NDArray

TARGETS = ["x86_64-linux", "aarch64-linux", "wasm32-wasip1"]
TENSOR = struct.Struct("<10q")


@dataclass
class Call:
    """The inputs in the model's order, and the key and type of each output."""

    inputs: list[NDArray[Any]]
    outputs: list[tuple[str, np.dtype[Any]]]


def check(aloop: str, case: Case, target: str, scratch: Path, options: tuple[str, ...] = ()) -> None:
    first = load(case.runs[0].inputs)
    ranks = [word for key, array in first.items() for word in ("--shape", f"{key}={','.join('?' * array.ndim)}")]
    selection = [*case.selection(), *ranks]
    ports = [line.rpartition(": ")[0].split(" ", 1) for line in call(aloop, "run", case.model, *selection).splitlines()]
    calls = []
    for run in case.runs:
        inputs, expected = load(run.inputs), load(run.expected)
        given = [inputs[name if name in inputs else name.removesuffix(":0")] for side, name in ports if side == "input"]
        calls.append(Call(given, [(name, expected[name].dtype) for side, name in ports if side == "output"]))
    built = scratch / ("model.wasm" if target.startswith("wasm") else "model.o")
    call(aloop, "build", case.model, *selection, "--target", target, "-o", built, *options)
    results = call_wasm(built, calls) if target.startswith("wasm") else call_native(built, target.split("-")[0], calls)
    for run, arrays in zip(case.runs, results, strict=True):
        case.verify(run, arrays)


def call_native(built: Path, processor: str, calls: list[Call]) -> list[Arrays]:
    program, caller = built.with_suffix(""), Path(__file__).with_name("caller.c")
    call(f"{processor}-linux-gnu-gcc", "-Wall", "-Werror", "-I", built.parent, caller, built, "-o", program)
    emulator = [] if processor == platform.machine() else [f"qemu-{processor}", "-L", f"/usr/{processor}-linux-gnu"]
    types = [array.dtype for array in calls[0].inputs] + [dtype for _, dtype in calls[0].outputs]
    sent = b"".join(
        b"!" + b"".join(np.array([it.ndim, *it.shape], np.int64).tobytes() + it.tobytes() for it in each.inputs)
        for each in calls
    )
    words = [*emulator, str(program), *(str(dtype.itemsize) for dtype in types)]
    done = subprocess.run(words, input=sent, capture_output=True, timeout=120, check=False)
    if done.returncode:
        raise Failure(f"exit {done.returncode}: {done.stderr.decode(errors='replace').strip()}")
    stream = io.BytesIO(done.stdout)

    def tensor(dtype: np.dtype[Any]) -> NDArray[Any]:
        shape = np.frombuffer(stream.read(8 * int.from_bytes(stream.read(8), "little")), np.int64)
        return np.frombuffer(stream.read(dtype.itemsize * int(shape.prod())), dtype).reshape(shape)

    return [{key: tensor(dtype) for key, dtype in each.outputs} for each in calls]


def call_wasm(built: Path, calls: list[Call]) -> list[Arrays]:
    store = wasmtime.Store()
    exports: Any = wasmtime.Instance(store, wasmtime.Module(store.engine, built.read_bytes()), []).exports(store)
    memory = exports["memory"]

    def place(data: bytes) -> int:
        address = int(exports["model_aligned_alloc"](store, 64, len(data) + 1))
        memory.write(store, data + b"\0", address)
        return address

    def described(array: NDArray[Any]) -> bytes:
        return TENSOR.pack(place(array.tobytes()), array.ndim, *array.shape, *[0] * (8 - array.ndim))

    def tensor(address: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        data, rank, *shape = TENSOR.unpack(memory.read(store, address, address + TENSOR.size))
        size = dtype.itemsize * int(np.prod(shape[:rank]))
        return np.frombuffer(memory.read(store, data, data + size) if size else b"", dtype).reshape(shape[:rank])

    context, results = place(bytes(exports["model_context_size"](store))), []
    for each in calls:
        inputs, outputs = place(b"".join(map(described, each.inputs))), place(bytes(TENSOR.size * len(each.outputs)))
        if code := exports["model_run"](store, context, inputs, outputs):
            text = exports["model_error"](store, code)
            raise Failure(memory.read(store, text, text + 200).partition(b"\0")[0].decode(errors="replace"))
        results.append({key: tensor(outputs + at * TENSOR.size, dtype) for at, (key, dtype) in enumerate(each.outputs)})
        exports["model_release"](store, context)
    return results
