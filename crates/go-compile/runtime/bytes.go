package runtime

import (
	"math/bits"
	"unsafe"
)

func load64(p unsafe.Pointer, at uintptr) uint64 { return *(*uint64)(unsafe.Add(p, at)) }
func load32(p unsafe.Pointer, at uintptr) uint32 { return *(*uint32)(unsafe.Add(p, at)) }
func load8(p unsafe.Pointer, at uintptr) uint8   { return *(*uint8)(unsafe.Add(p, at)) }

// Short ranges are covered by pieces that overlap.
//
//aloop:provides reflect.memmove
//go:noescape
//go:noinline
func memmove(to, from unsafe.Pointer, n uintptr) {
	switch {
	case n > 16:
		if n <= 32 {
			moveTwo(to, from, 0, n-16)
		} else if n <= 64 {
			moveFour(to, from, 0, 16, n-32, n-16)
		} else {
			moveLong(to, from, n)
		}
	case n >= 8:
		*(*uint64)(to), *(*uint64)(unsafe.Add(to, n-8)) = load64(from, 0), load64(from, n-8)
	case n >= 4:
		*(*uint32)(to), *(*uint32)(unsafe.Add(to, n-4)) = load32(from, 0), load32(from, n-4)
	case n > 0:
		*(*uint8)(to), *(*uint8)(unsafe.Add(to, n/2)), *(*uint8)(unsafe.Add(to, n-1)) = load8(from, 0), load8(from, n/2), load8(from, n-1)
	}
}

//go:noescape
//go:noinline
//go:nosplit
func memclr(p unsafe.Pointer, n uintptr) {
	switch {
	case n > 64:
		clearLong(p, n)
	case n >= 16:
		clearVector(p)
		clearVector(unsafe.Add(p, n-16))
		if n > 32 {
			clearVector(unsafe.Add(p, 16))
			clearVector(unsafe.Add(p, n-32))
		}
	case n >= 8:
		*(*uint64)(p), *(*uint64)(unsafe.Add(p, n-8)) = 0, 0
	case n >= 4:
		*(*uint32)(p), *(*uint32)(unsafe.Add(p, n-4)) = 0, 0
	case n > 0:
		*(*uint8)(p), *(*uint8)(unsafe.Add(p, n/2)), *(*uint8)(unsafe.Add(p, n-1)) = 0, 0, 0
	}
}

//go:noescape
//go:noinline
func memequal(p, q unsafe.Pointer, n uintptr) bool {
	switch {
	case n > 16:
		for at := uintptr(0); at < n-16 && p != q; at += 16 {
			if matchBytes(unsafe.Add(p, at), unsafe.Add(q, at)) != 0xffff {
				return false
			}
		}
		return matchBytes(unsafe.Add(p, n-16), unsafe.Add(q, n-16)) == 0xffff
	case n >= 8:
		return (load64(p, 0)^load64(q, 0))|(load64(p, n-8)^load64(q, n-8)) == 0
	case n >= 4:
		return (load32(p, 0)^load32(q, 0))|(load32(p, n-4)^load32(q, n-4)) == 0
	}
	return n == 0 || (load8(p, 0)^load8(q, 0))|(load8(p, n/2)^load8(q, n/2))|(load8(p, n-1)^load8(q, n-1)) == 0
}

//aloop:provides internal/bytealg.CompareString
//go:noescape
func compareStrings(a, b string) int {
	p, q, n := unsafe.Pointer(unsafe.StringData(a)), unsafe.Pointer(unsafe.StringData(b)), uintptr(min(len(a), len(b)))
	at := uintptr(0)
	for at+16 <= n && matchBytes(unsafe.Add(p, at), unsafe.Add(q, at)) == 0xffff {
		at += 16
	}
	for ; at+8 <= n; at += 8 {
		if different := load64(p, at) ^ load64(q, at); different != 0 {
			at += uintptr(bits.TrailingZeros64(different)) / 8
			break
		}
	}
	for at < n && load8(p, at) == load8(q, at) {
		at++
	}
	x, y := len(a), len(b)
	if at < n {
		x, y = int(load8(p, at)), int(load8(q, at))
	}
	if x < y {
		return -1
	} else if x > y {
		return 1
	}
	return 0
}

func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

//aloop:provides internal/bytealg.Compare
func compareBytes(a, b []byte) int { return compareStrings(asString(a), asString(b)) }

//aloop:provides internal/bytealg.IndexByte
func indexByte(b []byte, c byte) int { return indexByteString(asString(b), c) }

//aloop:provides internal/bytealg.IndexByteString
func indexByteString(s string, c byte) int {
	if len(s) < 16 {
		for at := 0; at < len(s); at++ {
			if s[at] == c {
				return at
			}
		}
		return -1
	}
	for at := 0; ; at += 16 {
		at = min(at, len(s)-16)
		if found := matchByte(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), at), c); found != 0 {
			return at + bits.TrailingZeros32(found)
		} else if at == len(s)-16 {
			return -1
		}
	}
}

//aloop:provides internal/bytealg.Count
func countByte(b []byte, c byte) int { return countByteString(asString(b), c) }

//aloop:provides internal/bytealg.CountString
func countByteString(s string, c byte) (count int) {
	at := 0
	for ; at+16 <= len(s); at += 16 {
		count += bits.OnesCount32(matchByte(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), at), c))
	}
	for ; at < len(s); at++ {
		if s[at] == c {
			count++
		}
	}
	return count
}
