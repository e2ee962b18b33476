package runtime

import "unsafe"

// moveLong takes more than 64 bytes.
//
//go:noinline
func moveLong(to, from unsafe.Pointer, n uintptr) {
	switch distance := uintptr(to) - uintptr(from); {
	case distance >= n && -distance >= 64:
		for at := uintptr(0); at < n-64; at += 64 {
			moveFour(unsafe.Add(to, at), unsafe.Add(from, at), 0, 16, 32, 48)
		}
		moveFour(unsafe.Add(to, n-64), unsafe.Add(from, n-64), 0, 16, 32, 48)
	case distance >= n:
		for ; n > 64; n -= 64 {
			moveFour(to, from, 0, 16, 32, 48)
			to, from = unsafe.Add(to, 64), unsafe.Add(from, 64)
		}
		memmove(to, from, n)
	case distance != 0:
		for ; n > 64; n -= 64 {
			moveFour(unsafe.Add(to, n-64), unsafe.Add(from, n-64), 0, 16, 32, 48)
		}
		memmove(to, from, n)
	}
}

//go:nosplit
func clearLong(p unsafe.Pointer, n uintptr) {
	for at := uintptr(0); at < n-64; at += 64 {
		clearLine(unsafe.Add(p, at))
	}
	clearLine(unsafe.Add(p, n-64))
}

//go:nosplit
func clearLine(p unsafe.Pointer) {
	clearVector(p)
	clearVector(unsafe.Add(p, 16))
	clearVector(unsafe.Add(p, 32))
	clearVector(unsafe.Add(p, 48))
}
