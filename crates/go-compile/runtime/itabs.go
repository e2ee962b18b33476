package runtime

import (
	"internal/abi"
	"sync/atomic"
	"unsafe"
)

// Those that the compiler made. Interfaces are compared by their tables, so no second one may be made for them.
var staticItabs []uint32

type itabEntry struct {
	inter *abi.InterfaceType
	typ   *_type
	// It is nil if the type lacks a method.
	tab *abi.ITab
}

// An itabTable is read without a lock. It is never more than half full.
type itabTable struct{ entries []atomic.Pointer[itabEntry] }

var itabs struct {
	lock  mutex
	table atomic.Pointer[itabTable]
	count int
}

func (t *itabTable) find(inter *abi.InterfaceType, typ *_type) (*atomic.Pointer[itabEntry], *itabEntry) {
	for index := uintptr(inter.Hash ^ typ.Hash); ; index++ {
		link := &t.entries[index&uintptr(len(t.entries)-1)]
		if entry := link.Load(); entry == nil || entry.inter == inter && entry.typ == typ {
			return link, entry
		}
	}
}

// itabFor gives zero for a nil type, and for one that does not implement the interface.
//
//go:noescape
func itabFor(inter *abi.InterfaceType, typ *_type) uintptr {
	if typ == nil {
		return 0
	}
	if table := itabs.table.Load(); table != nil {
		if _, entry := table.find(inter, typ); entry != nil {
			return uintptr(unsafe.Pointer(entry.tab))
		}
	}
	return addItab(inter, typ)
}

//go:noinline
func addItab(inter *abi.InterfaceType, typ *_type) uintptr {
	lock(&itabs.lock)
	old := itabs.table.Load()
	if old == nil || 2*itabs.count >= len(old.entries) {
		table := &itabTable{make([]atomic.Pointer[itabEntry], max(64, 4*itabs.count))}
		for index := 0; old != nil && index < len(old.entries); index++ {
			if entry := old.entries[index].Load(); entry != nil {
				link, _ := table.find(entry.inter, entry.typ)
				link.Store(entry)
			}
		}
		itabs.table.Store(table)
	}
	link, entry := itabs.table.Load().find(inter, typ)
	if entry == nil {
		entry = &itabEntry{inter, typ, makeItab(inter, typ)}
		link.Store(entry)
		itabs.count++
	}
	unlock(&itabs.lock)
	return uintptr(unsafe.Pointer(entry.tab))
}

func makeItab(inter *abi.InterfaceType, typ *_type) *abi.ITab {
	for _, address := range staticItabs {
		if tab := (*abi.ITab)(unsafe.Pointer(uintptr(address))); tab.Type == typ && haveSameMethods(tab.Inter, inter) {
			return tab
		}
	}
	// Reflection names an interface by its own descriptor, and compiled code by that of the underlying type.
	table := itabs.table.Load()
	for index := 0; index < len(table.entries); index++ {
		if entry := table.entries[index].Load(); entry != nil && entry.typ == typ && haveSameMethods(entry.inter, inter) {
			return entry.tab
		}
	}
	if missingMethod(inter, typ, nil) != "" {
		return nil
	}
	tab := (*abi.ITab)(mallocgc(unsafe.Sizeof(abi.ITab{})+uintptr(len(inter.Methods))*wordBytes, nil, true))
	tab.Inter, tab.Type, tab.Hash = inter, typ, typ.Hash
	missingMethod(inter, typ, unsafe.Slice(&tab.Fun[0], len(inter.Methods)))
	return tab
}

func haveSameMethods(a, b *abi.InterfaceType) bool {
	if len(a.Methods) != len(b.Methods) || a.PkgPath != b.PkgPath {
		return false
	}
	for index, method := range a.Methods {
		if method != b.Methods[index] {
			return false
		}
	}
	return true
}

// missingMethod names the first that the type lacks. It writes the code of the others, if it is given room.
func missingMethod(inter *abi.InterfaceType, typ *_type, code []uintptr) string {
	var methods []abi.Method
	var owner abi.Name
	if uncommon := typ.Uncommon(); uncommon != nil {
		methods, owner = uncommon.Methods(), nameAt(uncommon.PkgPath)
	}
wanted:
	for index, wanted := range inter.Methods {
		name, signature := nameAt(wanted.Name), resolveOffset(nil, int32(wanted.Typ))
		for _, method := range methods {
			if resolveOffset(nil, int32(method.Mtyp)) != signature {
				continue
			}
			if own := nameAt(method.Name); own.Name() == name.Name() && packageOf(own, owner) == packageOf(name, inter.PkgPath) {
				if code != nil {
					code[index] = uintptr(resolveOffset(nil, int32(method.Ifn)))
				}
				continue wanted
			}
		}
		return name.Name()
	}
	return ""
}

//aloop:provides reflect.ifaceE2I internal/reflectlite.ifaceE2I
func ifaceE2I(inter *abi.InterfaceType, value eface, to *eface) {
	tab := itabFor(inter, value.typ)
	if tab == 0 {
		panicAssertion(value.typ, &inter.Type, nil)
	}
	*to = eface{(*_type)(unsafe.Pointer(tab)), value.data}
}
