package runtime

import (
	"math/bits"
	"unsafe"
)

func makeSlice(t *_type, len, cap int) unsafe.Pointer {
	size, fits := arrayBytes(t, cap)
	if !fits || uint(len) > uint(cap) {
		if _, fits := arrayBytes(t, len); !fits {
			len = -1
		}
		panicMakeSlice(len)
	}
	return mallocgc(size, t, true)
}

func panicMakeSlice(len int) {
	if len < 0 {
		panic(errorString("makeslice: len out of range"))
	}
	panic(errorString("makeslice: cap out of range"))
}

// growSlice copies the elements to an array for at least newLen, and gives that with its capacity.
//
//go:noescape
//go:noinline
func growSlice(old unsafe.Pointer, len, cap, newLen int, t *_type) (unsafe.Pointer, int) {
	// Programs have come to expect gc's steps: double, and from 256 on ease towards a quarter more.
	wanted := 2 * cap
	if cap >= 256 {
		wanted = cap + cap/4 + 192
	}
	for wanted < newLen && newLen <= 2*cap && wanted > 0 {
		wanted += wanted/4 + 192
	}
	size, fits := arrayBytes(t, max(wanted, newLen))
	if !fits || newLen < 0 {
		panic(errorString("growslice: len out of range"))
	} else if size == 0 {
		return unsafe.Pointer(&zerobase), newLen
	}
	size = usableBytes(size, t)
	grown := mallocgc(size, t, true)
	memmove(grown, old, uintptr(len)*t.Size_)
	if t.Size_&(t.Size_-1) == 0 {
		return grown, int(size >> (bits.TrailingZeros64(uint64(t.Size_)) & 63))
	}
	return grown, int(size / t.Size_)
}

//aloop:inline
//go:noescape
func checkUnsafeSlice(p unsafe.Pointer, len int, size uintptr, isString bool) {
	if high, bytes := bits.Mul64(uint64(len), uint64(size)); len < 0 || high != 0 || uintptr(bytes) > roomAbove(p) || p == nil && len > 0 {
		panicUnsafeSlice(p == nil && len > 0, isString)
	}
}

//go:noinline
func panicUnsafeSlice(isNil, isString bool) {
	name := "unsafe.Slice: "
	if isString {
		name = "unsafe.String: "
	}
	if isNil {
		panic(errorString(name + "ptr is nil and len is not zero"))
	}
	panic(errorString(name + "len out of range"))
}

//aloop:provides internal/bytealg.MakeNoZero
func makeNoZero(len int) []byte {
	if uintptr(len) > maxAlloc {
		panicMakeSlice(-1)
	}
	size := uintptr(0)
	if len > 0 {
		size = usableBytes(uintptr(len), nil)
	}
	return unsafe.Slice((*byte)(mallocgc(size, nil, false)), size)[:len]
}

func roomAbove(p unsafe.Pointer) uintptr {
	if isWasm {
		return 1<<32 - uintptr(p)
	}
	return -uintptr(p)
}
