package runtime

import (
	"internal/abi"
	"unsafe"
)

type _type = abi.Type

// An offset in a descriptor is an address, but for small ones, which count in packagePaths, and for negative ones,
// which count in what reflection has made. The compiler fills in these two.
var (
	packagePaths []uint32
	typeLinks    []int32
)

var madeAtRunTime struct {
	lock    mutex
	objects []unsafe.Pointer
}

//aloop:provides reflect.addReflectOff
func addReflectOff(p unsafe.Pointer) int32 {
	if address := uintptr(p); address > uintptr(len(packagePaths)) && address < heap.base && address < 1<<31 {
		return int32(address)
	}
	lock(&madeAtRunTime.lock)
	madeAtRunTime.objects = append(madeAtRunTime.objects, p)
	// Minus one means nothing.
	offset := -1 - int32(len(madeAtRunTime.objects))
	unlock(&madeAtRunTime.lock)
	return offset
}

//aloop:provides reflect.resolveTypeOff reflect.resolveTextOff internal/reflectlite.resolveTypeOff
func resolveOffset(_ unsafe.Pointer, offset int32) (p unsafe.Pointer) {
	if offset >= -1 {
		return unsafe.Pointer(uintptr(max(offset, 0)))
	}
	lock(&madeAtRunTime.lock)
	p = madeAtRunTime.objects[-2-offset]
	unlock(&madeAtRunTime.lock)
	return p
}

//aloop:provides reflect.resolveNameOff internal/reflectlite.resolveNameOff
func resolveName(_ unsafe.Pointer, offset int32) unsafe.Pointer {
	if uint(offset-1) < uint(len(packagePaths)) {
		offset = int32(packagePaths[offset-1])
	}
	return resolveOffset(nil, offset)
}

func nameAt(offset abi.NameOff) abi.Name {
	return abi.Name{Bytes: (*byte)(resolveName(nil, int32(offset)))}
}

//aloop:provides reflect.typelinks
func typelinks() ([]unsafe.Pointer, [][]int32) { return []unsafe.Pointer{nil}, [][]int32{typeLinks} }

//aloop:provides internal/runtime/maps.typeString
func typeString(t *_type) string { return nameAt(t.Str).Name() }

// packageOf gives the path that an unexported method's name has, or else that of its owner.
func packageOf(name abi.Name, owner abi.Name) string {
	const hasPath = 4
	if name.IsExported() {
		return ""
	} else if *name.Bytes&hasPath == 0 {
		return owner.Name()
	}
	width, length := name.ReadVarint(1)
	return nameAt(*(*abi.NameOff)(unsafe.Pointer(name.Data(1 + width + length)))).Name()
}

//aloop:provides reflect.typedmemmove internal/reflectlite.typedmemmove internal/runtime/maps.typedmemmove
//go:noescape
func typedmemmove(t *_type, to, from unsafe.Pointer) { memmove(to, from, t.Size_) }

//aloop:provides reflect.typedmemclr internal/runtime/maps.typedmemclr
func typedmemclr(t *_type, p unsafe.Pointer) { memclr(p, t.Size_) }

//aloop:provides reflect.typedmemclrpartial
func typedmemclrpartial(_ *_type, p unsafe.Pointer, _, size uintptr) { memclr(p, size) }

//aloop:provides reflect.typedarrayclear
func typedarrayclear(t *_type, p unsafe.Pointer, len int) { memclr(p, t.Size_*uintptr(len)) }

//aloop:provides reflect.typedslicecopy
func typedslicecopy(t *_type, to, from slice) int {
	count := min(to.len, from.len)
	memmove(to.data, from.data, t.Size_*uintptr(count))
	return count
}

//aloop:provides reflect.growslice
func growSliceBy(t *_type, old slice, count int) slice {
	// The elements past its length are kept too.
	old.data, old.cap = growSlice(old.data, old.cap, old.cap, old.len+count, t)
	return old
}

//aloop:provides reflect.unsafeslice
func unsafeslice(t *_type, p unsafe.Pointer, len int) { checkUnsafeSlice(p, len, t.Size_, false) }

//aloop:provides reflect.verifyNotInHeapPtr
func isOutsideHeap(p uintptr) bool {
	object, _, _ := findObject(p)
	return object == 0
}
