package runtime

import "unsafe"

// Engines leave the module to run these instructions, which is slower for less than this.
const leastBulkBytes = 256

//go:wasmimport wasm memory.copy
func memoryCopy(to, from, count uint64)

//go:wasmimport wasm memory.fill
func memoryFill(to uint64, value uint32, count uint64)

// moveLong takes more than 64 bytes.
func moveLong(to, from unsafe.Pointer, n uintptr) {
	if distance := uintptr(to) - uintptr(from); n >= leastBulkBytes || distance < n || -distance < n {
		memoryCopy(uint64(uintptr(to)), uint64(uintptr(from)), uint64(n))
		return
	}
	for at := uintptr(0); at < n-32; at += 32 {
		moveTwo(unsafe.Add(to, at), unsafe.Add(from, at), 0, 16)
	}
	moveTwo(unsafe.Add(to, n-32), unsafe.Add(from, n-32), 0, 16)
}

func clearLong(p unsafe.Pointer, n uintptr) {
	if n >= leastBulkBytes {
		memoryFill(uint64(uintptr(p)), 0, uint64(n))
		return
	}
	for at := uintptr(0); at < n-16; at += 16 {
		clearVector(unsafe.Add(p, at))
	}
	clearVector(unsafe.Add(p, n-16))
}
