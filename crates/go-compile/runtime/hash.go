package runtime

import (
	"internal/abi"
	"internal/goarch"
	"math/bits"
	"unsafe"
)

// They are random for each process, and odd.
var hashKeys [3]uint64

// mix folds a full product. WebAssembly has no instruction for that, so it takes two short ones.
//
//aloop:inline
func mix(a, b uint64) uint64 {
	if isWasm {
		a = (a ^ a>>32) * 0x9fb21c651e98df25
		b = (b ^ a ^ a>>29) * 0xd6e8feb86659fd93
		return b ^ b>>32
	}
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// On WebAssembly, the library's maps take hashes to have 32 bits.
//
//aloop:inline
func asHash(bits uint64) uintptr { return uintptr(bits >> (32 * goarch.IsWasm)) }

//aloop:inline
func hashWord(word uint64, seed uintptr) uintptr {
	if isWasm {
		return asHash(mix(word^hashKeys[0], uint64(seed)))
	}
	return uintptr(mix(mix(word^hashKeys[0], uint64(seed)^hashKeys[1]), hashKeys[2]))
}

//aloop:inline
func memhash32(p *uint32, seed uintptr) uintptr { return hashWord(uint64(*p), seed) }

//aloop:inline
func memhash64(p *uint64, seed uintptr) uintptr { return hashWord(*p, seed) }

//aloop:inline
func strhash(s *string, seed uintptr) uintptr {
	return memhash(unsafe.Pointer(unsafe.StringData(*s)), seed, uintptr(len(*s)))
}

//go:noescape
func memhash(p unsafe.Pointer, seed, n uintptr) uintptr {
	state, a, b := uint64(seed)^hashKeys[1], uint64(0), uint64(0)
	switch {
	case n > 16:
		other := state
		at := uintptr(0)
		for ; at+32 < n; at += 32 {
			state = mix(load64(p, at)^hashKeys[0], load64(p, at+8)^state)
			other = mix(load64(p, at+16)^hashKeys[2], load64(p, at+24)^other)
		}
		if at+16 < n {
			state = mix(load64(p, at)^hashKeys[0], load64(p, at+8)^state)
		}
		state += bits.RotateLeft64(other, 29)
		a, b = load64(p, n-16), load64(p, n-8)
	case n >= 8:
		a, b = load64(p, 0), load64(p, n-8)
	case n >= 4:
		a, b = uint64(load32(p, 0)), uint64(load32(p, n-4))
	case n > 0:
		a = uint64(load8(p, 0))<<16 | uint64(load8(p, n/2))<<8 | uint64(load8(p, n-1))
	}
	return asHash(mix(mix(a^hashKeys[0], b^state), hashKeys[2]^uint64(n)))
}

func hashFloat(x float64, seed uintptr) uintptr {
	if x != x {
		return hashWord(cheapRandom(), seed)
	}
	// Both zeros are equal.
	if x == 0 {
		return hashWord(0, seed)
	}
	return hashWord(*(*uint64)(unsafe.Pointer(&x)), seed)
}

// typehash agrees with the functions that the compiler writes.
//
//aloop:provides reflect.typehash
//go:noescape
func typehash(t *_type, p unsafe.Pointer, seed uintptr) uintptr {
	if t.TFlag&abi.TFlagRegularMemory != 0 {
		if t.Size_ == 4 {
			return hashWord(uint64(load32(p, 0)), seed)
		} else if t.Size_ == 8 {
			return hashWord(load64(p, 0), seed)
		}
		return memhash(p, seed, t.Size_)
	}
	switch t.Kind() {
	case abi.Float32, abi.Complex64:
		for _, part := range unsafe.Slice((*float32)(p), t.Size_/4) {
			seed = hashFloat(float64(part), seed)
		}
	case abi.Float64, abi.Complex128:
		for _, part := range unsafe.Slice((*float64)(p), t.Size_/8) {
			seed = hashFloat(part, seed)
		}
	case abi.String:
		return strhash((*string)(p), seed)
	case abi.Interface:
		return hashInterface(t, (*eface)(p), seed)
	case abi.Array:
		for index := range t.ArrayType().Len {
			seed = typehash(t.Elem(), unsafe.Add(p, index*t.Elem().Size_), seed)
		}
	case abi.Struct:
		for _, field := range t.StructType().Fields {
			if !field.Name.IsBlank() {
				seed = typehash(field.Typ, unsafe.Add(p, field.Offset), seed)
			}
		}
	default:
		panicIncomparable("hash of unhashable type ", t)
	}
	return seed
}

func hashInterface(static *_type, value *eface, seed uintptr) uintptr {
	t := value.typ
	if t == nil {
		return seed
	} else if len(static.InterfaceType().Methods) != 0 {
		t = (*abi.ITab)(unsafe.Pointer(t)).Type
	}
	if t.Equal == nil {
		panicIncomparable("hash of unhashable type ", t)
	} else if t.IsDirectIface() {
		return hashWord(uint64(uintptr(value.data)), seed^uintptr(t.Hash))
	}
	descend(1)
	seed = typehash(t, value.data, seed^uintptr(t.Hash))
	descend(-1)
	return seed
}

// How many interfaces are being hashed or compared, one within another.
var nesting int32

// In WebAssembly, this code cannot shed the engine's stack, so it stops before that is full.
func descend(step int32) {
	const deepest = 1000
	if isWasm {
		if nesting += step; nesting > deepest {
			throw("stack overflow")
		}
	}
}

func panicIncomparable(what string, t *_type) {
	nesting = 0
	panic(errorString(what + typeString(t)))
}

//go:noescape
func equalOfType(t *_type, x, y unsafe.Pointer) bool {
	switch {
	case t == nil:
		return true
	case t.Equal == nil:
		panicIncomparable("comparing uncomparable type ", t)
	case t.IsDirectIface():
		return x == y
	}
	descend(1)
	isEqual := t.Equal(x, y)
	descend(-1)
	return isEqual
}

//go:noescape
func equalOfItab(tab *abi.ITab, x, y unsafe.Pointer) bool {
	return tab == nil || equalOfType(tab.Type, x, y)
}
