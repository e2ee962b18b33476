"""Runs plans in Wasmtime: one JSON object a line in, one JSON list of observations a line out.

The observations are spelled as in modules.rs.
"""

import json
import math
import struct
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import wasmtime
from wasmtime import TrapCode

TRAPS = {
    TrapCode.UNREACHABLE: "Unreachable",
    TrapCode.MEMORY_OUT_OF_BOUNDS: "MemoryOutOfBounds",
    TrapCode.TABLE_OUT_OF_BOUNDS: "TableOutOfBounds",
    TrapCode.INTEGER_DIVISION_BY_ZERO: "DivisionByZero",
    TrapCode.INTEGER_OVERFLOW: "IntegerOverflow",
    TrapCode.BAD_CONVERSION_TO_INTEGER: "InvalidConversion",
    TrapCode.NULL_REFERENCE: "NullReference",
    TrapCode.INDIRECT_CALL_TO_NULL: "NullReference",
    TrapCode.BAD_SIGNATURE: "SignatureMismatch",
    TrapCode.STACK_OVERFLOW: "StackOverflow",
}


def show(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return "nan" if math.isnan(value) else struct.pack(">d", value).hex()


def failure(error: Exception) -> str:
    if isinstance(error, wasmtime.Trap) and error.trap_code in TRAPS:
        return TRAPS[error.trap_code]
    return "Exception" if "exception" in str(error) else str(error)


def clear_ends(store: wasmtime.Store, exports: list[Any], count: int) -> None:
    for memory in exports:
        if count and isinstance(memory, wasmtime.Memory) and memory.data_len(store):
            memory.write(store, bytes(count), memory.data_len(store) - count)


def observe(engine: wasmtime.Engine, plan: dict[str, Any]) -> Iterator[str]:
    store = wasmtime.Store(engine)
    try:
        module = wasmtime.Module(engine, plan["text"])
        exports: Any = wasmtime.Instance(store, module, []).exports(store)
    except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
        yield failure(error)
        return
    yield "instantiated"
    for name, args in plan["steps"]:
        export = exports[name]
        if isinstance(export, wasmtime.Memory):
            yield f"{export.data_len(store)} bytes, CRC {zlib.crc32(export.read(store)):08x}"
        elif isinstance(export, wasmtime.Global):
            yield show(export.value(store))
        else:
            try:
                results = export(store, *(float(arg) if isinstance(arg, str) else arg for arg in args))
            except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
                if failure(error) == "MemoryOutOfBounds":
                    clear_ends(store, exports.values(), int(sys.argv[1]))
                yield failure(error)
            else:
                results = [] if results is None else results if isinstance(results, list) else [results]
                yield f"[{' '.join(map(show, results))}]"


def main() -> None:
    config = wasmtime.Config()
    config.parallel_compilation = False
    engine = wasmtime.Engine(config)
    print("[]", flush=True)
    for line in sys.stdin:
        print(json.dumps(list(observe(engine, json.loads(line)))), flush=True)


if __name__ == "__main__":
    main()
