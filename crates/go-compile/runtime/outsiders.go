package runtime

import (
	"internal/abi"
	"internal/runtime/maps"
	"unsafe"
)

// Popular packages outside the standard library link to these, so gc keeps them too.

// An outsideIterator is the start of a struct that those packages declare for themselves.
type outsideIterator struct {
	key, element unsafe.Pointer
	typ          *abi.MapType
	inner        *mapIterator
}

//aloop:provides reflect.mapiterinit
func mapiterinit(t *abi.MapType, m *maps.Map, it *outsideIterator) {
	it.typ, it.inner = t, new(mapIterator)
	it.inner.Init(t, m)
	mapiternext(it)
}

//aloop:provides reflect.mapiternext
func mapiternext(it *outsideIterator) {
	it.inner.Next()
	it.key, it.element = it.inner.Key(), it.inner.Elem()
}

//aloop:provides reflect.mapiterkey
func currentKey(it *outsideIterator) unsafe.Pointer { return it.key }

//aloop:provides reflect.mapiterelem
func currentElement(it *outsideIterator) unsafe.Pointer { return it.element }

func memclrNoHeapPointers(p unsafe.Pointer, n uintptr) { memclr(p, n) }

func fastrand() uint32          { return uint32(cheapRandom()) }
func fastrandn(n uint32) uint32 { return randn(n) }
func fastrand64() uint64        { return cheapRandom() }
func cputicks() int64           { return nanotime() }
