package runtime

import (
	"internal/abi"
	"unsafe"
)

// Reflection holds arguments and results in one frame. Compiled code takes their scalars, and the addresses of those
// with many. An adapter for each list of machine types passes the scalars from and to an array of words.

const maxScalars = 10

// In order of name. The compiler fills it in.
var adapters []struct {
	name        string
	call, entry uintptr
}

// A scalar is part of a frame. One with no size stands for its own address.
type scalar struct {
	offset   uintptr
	size     uint8
	isSigned bool
	letter   byte
	// Of a value that is passed by its address.
	bytes uintptr
}

type callPlan struct {
	params, results []scalar
	// How many of the parameters are arguments. The others are room for results.
	arguments             int
	resultsAt, frameBytes uintptr
	// They are zero for a signature that only reflection has made.
	callAdapter, entryAdapter uintptr
}

func appendScalars(list []scalar, t *_type, at uintptr) ([]scalar, bool) {
	word := func(index uintptr, letter byte) scalar {
		return scalar{offset: at + index*wordBytes, size: wordBytes, letter: letter}
	}
	switch kind, size := t.Kind(), uint8(t.Size_); {
	case t.Size_ == 0:
		return list, true
	case kind == abi.Array:
		list, fits := appendScalars(list, t.Elem(), at)
		return list, fits && t.Len() == 1
	case kind == abi.Struct:
		fits := true
		for _, field := range t.StructType().Fields {
			if fits {
				list, fits = appendScalars(list, field.Typ, at+field.Offset)
			}
		}
		return list, fits
	case kind == abi.String:
		return append(list, word(0, 'p'), word(1, 'l')), true
	case kind == abi.Slice:
		return append(list, word(0, 'p'), word(1, 'l'), word(2, 'l')), true
	case kind == abi.Interface:
		return append(list, word(0, 'l'), word(1, 'p')), true
	case kind == abi.Complex128:
		return append(list, word(0, 'd'), word(1, 'd')), true
	case kind == abi.Complex64:
		return append(list, scalar{offset: at, size: 4, letter: 's'}, scalar{offset: at + 4, size: 4, letter: 's'}), true
	case kind == abi.Float32:
		return append(list, scalar{offset: at, size: 4, letter: 's'}), true
	case kind == abi.Float64:
		return append(list, word(0, 'd')), true
	case kind > abi.Complex128:
		return append(list, word(0, 'p')), true
	case size == wordBytes:
		return append(list, word(0, 'l')), true
	default:
		return append(list, scalar{offset: at, size: size, isSigned: kind == abi.Int8 || kind == abi.Int16, letter: 'w'}), true
	}
}

// place lays out values as package reflect does when there are no registers.
func (p *callPlan) place(types []*_type, scalars *[]scalar) {
	for _, t := range types {
		at := alignUp(p.frameBytes, uintptr(t.Align_))
		p.frameBytes = at + t.Size_
		if own, fits := appendScalars(nil, t, at); fits && len(own) <= maxScalars {
			*scalars = append(*scalars, own...)
		} else {
			p.params = append(p.params, scalar{offset: at, letter: 'p', bytes: t.Size_})
		}
	}
	p.frameBytes = alignUp(p.frameBytes, wordBytes)
}

func planCall(t *abi.FuncType, hasReceiver bool) *callPlan {
	p := new(callPlan)
	if hasReceiver {
		p.params, p.frameBytes = []scalar{{size: wordBytes, letter: 'p'}}, wordBytes
	}
	p.place(t.InSlice(), &p.params)
	p.arguments, p.resultsAt = len(p.params), p.frameBytes
	p.place(t.OutSlice(), &p.results)
	var name []byte
	for _, s := range p.params {
		name = append(name, s.letter)
	}
	name = append(name, ':')
	for _, s := range p.results {
		name = append(name, s.letter)
	}
	for _, adapter := range adapters {
		if adapter.name == string(name) {
			p.callAdapter, p.entryAdapter = adapter.call, adapter.entry
		}
	}
	return p
}

func (s scalar) read(frame unsafe.Pointer) uintptr {
	switch p := unsafe.Add(frame, s.offset); {
	case s.size == 0:
		return uintptr(p)
	case s.size == 8:
		return *(*uintptr)(p)
	case s.size == 4:
		return uintptr(*(*uint32)(p))
	case s.size == 2 && s.isSigned:
		return uintptr(*(*int16)(p))
	case s.size == 2:
		return uintptr(*(*uint16)(p))
	case s.isSigned:
		return uintptr(*(*int8)(p))
	default:
		return uintptr(*(*uint8)(p))
	}
}

// call runs a closure on the arguments in a frame, and puts the results there.
func (p *callPlan) call(closure, frame unsafe.Pointer) {
	// The frame keeps the arguments alive, and nothing can collect between the return and the copy of the results.
	var few [16]uintptr
	words := few[:]
	if count := max(len(p.params), len(p.results)); count > len(few) {
		words = make([]uintptr, count)
	}
	for index, s := range p.params {
		words[index] = s.read(frame)
	}
	callCode(p.callAdapter, closure, unsafe.Pointer(&words[0]))
	for index, s := range p.results {
		memmove(unsafe.Add(frame, s.offset), unsafe.Pointer(&words[index]), uintptr(s.size))
	}
}
