package runtime

import (
	"internal/abi"
	"internal/runtime/maps"
	"unsafe"
)

type mapIterator = maps.Iter

var zeroVal [abi.ZeroValSize]byte

//go:linkname errNilAssign internal/runtime/maps.errNilAssign
var errNilAssign error = plainError("assignment to entry in nil map")

// Package maps defines these under the runtime's name. The compiler tells that a key which is inserted escapes.

//go:noescape
func mapaccess2(t *abi.MapType, m *maps.Map, key unsafe.Pointer) (unsafe.Pointer, bool)

//go:noescape
func mapassign(t *abi.MapType, m *maps.Map, key unsafe.Pointer) unsafe.Pointer

//go:noescape
func mapaccess2_fast32(t *abi.MapType, m *maps.Map, key uint32) (unsafe.Pointer, bool)

//go:noescape
func mapassign_fast32(t *abi.MapType, m *maps.Map, key uint32) unsafe.Pointer

//go:noescape
func mapdelete_fast32(t *abi.MapType, m *maps.Map, key uint32)

//go:noescape
func mapaccess2_fast64(t *abi.MapType, m *maps.Map, key uint64) (unsafe.Pointer, bool)

//go:noescape
func mapassign_fast64(t *abi.MapType, m *maps.Map, key uint64) unsafe.Pointer

//go:noescape
func mapdelete_fast64(t *abi.MapType, m *maps.Map, key uint64)

//go:noescape
func mapaccess2_faststr(t *abi.MapType, m *maps.Map, key string) (unsafe.Pointer, bool)

//go:noescape
func mapassign_faststr(t *abi.MapType, m *maps.Map, key string) unsafe.Pointer

//go:noescape
func mapdelete_faststr(t *abi.MapType, m *maps.Map, key string)

//go:noescape
func mapassign_fast64ptr(t *abi.MapType, m *maps.Map, key unsafe.Pointer) unsafe.Pointer

//aloop:provides reflect.mapdelete
//go:noescape
func mapdelete(t *abi.MapType, m *maps.Map, key unsafe.Pointer) { m.Delete(t, key) }

//aloop:provides reflect.mapdelete_faststr
func deleteStringKey(t *abi.MapType, m *maps.Map, key string) { mapdelete_faststr(t, m, key) }

//aloop:provides reflect.makemap
func makemap(t *abi.MapType, hint int) *maps.Map {
	if hint <= abi.MapGroupSlots {
		return maps.NewEmptyMap()
	}
	return maps.NewMap(t, uintptr(hint), nil, maxAlloc)
}

//aloop:provides reflect.mapclear
func mapclear(t *abi.MapType, m *maps.Map) { m.Clear(t) }

//go:noescape
func mapIterStart(t *abi.MapType, m *maps.Map, it *mapIterator) {
	*it = mapIterator{}
	it.Init(t, m)
	it.Next()
}

//go:noescape
//aloop:inline
func mapIterNext(it *mapIterator) { it.Next() }

//aloop:provides reflect.maplen internal/reflectlite.maplen
func maplen(m *maps.Map) int {
	if m == nil {
		return 0
	}
	return int(m.Used())
}

func foundOrNil(element unsafe.Pointer, isPresent bool) unsafe.Pointer {
	if !isPresent {
		return nil
	}
	return element
}

//aloop:provides reflect.mapaccess
func lookUpKey(t *abi.MapType, m *maps.Map, key unsafe.Pointer) unsafe.Pointer {
	return foundOrNil(mapaccess2(t, m, key))
}

//aloop:provides reflect.mapaccess_faststr
func lookUpStringKey(t *abi.MapType, m *maps.Map, key string) unsafe.Pointer {
	return foundOrNil(mapaccess2_faststr(t, m, key))
}

//aloop:provides reflect.mapassign0
func assignKey(t *abi.MapType, m *maps.Map, key, element unsafe.Pointer) {
	typedmemmove(t.Elem, mapassign(t, m, key), element)
}

//aloop:provides reflect.mapassign_faststr0
func assignStringKey(t *abi.MapType, m *maps.Map, key string, element unsafe.Pointer) {
	typedmemmove(t.Elem, mapassign_faststr(t, m, key), element)
}

//aloop:provides maps.clone
func cloneMap(m any) any {
	value := efaceOf(&m)
	value.data = unsafe.Pointer((*maps.Map)(value.data).Clone(value.typ.MapType()))
	return m
}
