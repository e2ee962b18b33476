package runtime

import "internal/abi"

// An Error is a failure at run time.
type Error interface {
	error

	// RuntimeError does nothing. It tells these errors from others.
	RuntimeError()
}

type errorString string

func (e errorString) RuntimeError() {}
func (e errorString) Error() string { return "runtime error: " + string(e) }

// A plainError has no prefix.
type plainError string

func (e plainError) RuntimeError() {}
func (e plainError) Error() string { return string(e) }

type errorAddressString struct {
	errorString
	address uintptr
}

func (e errorAddressString) Addr() uintptr { return e.address }

// A PanicNilError is what a call of panic with nil panics with.
type PanicNilError struct{ _ [0]*PanicNilError }

func (*PanicNilError) RuntimeError() {}
func (*PanicNilError) Error() string {
	return "panic called with nil argument"
}

// A TypeAssertionError tells why a type assertion failed.
type TypeAssertionError struct{ static, held, asserted *_type }

func (*TypeAssertionError) RuntimeError() {}

func (e *TypeAssertionError) Error() string {
	const prefix = "interface conversion: "
	static, asserted := "interface", typeString(e.asserted)
	if e.static != nil && e.asserted.Kind() != abi.Interface {
		static = typeString(e.static)
	}
	if e.held == nil {
		return prefix + static + " is nil, not " + asserted
	}
	held := typeString(e.held)
	if inter := e.asserted.InterfaceType(); inter != nil {
		return prefix + held + " is not " + asserted + ": missing method " + missingMethod(inter, e.held, nil)
	}
	message := prefix + static + " is " + held + ", not " + asserted
	if held != asserted {
		return message
	} else if typePackage(e.held) != typePackage(e.asserted) {
		return message + " (types from different packages)"
	}
	return message + " (types from different scopes)"
}

func typePackage(t *_type) string {
	if uncommon := t.Uncommon(); uncommon != nil {
		return nameAt(uncommon.PkgPath).Name()
	} else if t.Kind() == abi.Struct {
		return t.StructType().PkgPath.Name()
	}
	return ""
}

//go:noescape
func panicAssertion(held, asserted, static *_type) {
	panic(&TypeAssertionError{static, held, asserted})
}

// The ways to be out of bounds.
const (
	indexAboveLen = iota
	highAboveLen
	highAboveCap
	lowAboveHigh
	maxAboveLen
	maxAboveCap
	highAboveMax
	lowAboveHighOfThree
	arrayAboveLen
)

type boundsError struct {
	x, y int64
	// Twice the way, plus one if x is signed.
	code uint8
}

func (boundsError) RuntimeError() {}

func (e boundsError) Error() string {
	way, x, y := e.code/2, itoa(e.x, e.code&1 != 0), itoa(e.y, true)
	if way == arrayAboveLen {
		return "runtime error: cannot convert slice with length " + y + " to array or pointer to array with length " + x
	}
	what, after := "slice bounds", "] with length "+y
	if way == highAboveCap || way == maxAboveCap {
		after = "] with capacity " + y
	}
	if x[0] == '-' {
		y, after = "", "]"
	}
	switch way {
	case indexAboveLen:
		what = "index"
	case highAboveLen, highAboveCap:
		x = ":" + x
	case maxAboveLen, maxAboveCap:
		x = "::" + x
	case lowAboveHigh:
		x, after = x+":"+y, "]"
	case highAboveMax:
		x, after = ":"+x+":"+y, "]"
	default:
		x, after = x+":"+y+":", "]"
	}
	return "runtime error: " + what + " out of range [" + x + after
}

//go:noinline
func panicBounds(x, y, code int64) { panic(boundsError{x, y, uint8(code)}) }

func panicIndex(x, y int64)         { panic(boundsError{x, y, 2*indexAboveLen + 1}) }
func panicUnsignedIndex(x, y int64) { panic(boundsError{x, y, 2 * indexAboveLen}) }
func panicSliceToArray(x, y int64)  { panic(boundsError{x, y, 2*arrayAboveLen + 1}) }
func panicDivide()                  { panic(errorString("integer divide by zero")) }
func panicShift()                   { panic(errorString("negative shift amount")) }

// Package math/bits panics with these.
var (
	divideError   error = errorString("integer divide by zero")
	overflowError error = errorString("integer overflow")
)

const nilMessage = "invalid memory address or nil pointer dereference"

func panicRangeRecovered() {
	panic(errorString("range function recovered a loop body panic and did not resume panicking"))
}

func panicRangeState(state int) {
	const prefix = "range function continued iteration after "
	switch state {
	case 1:
		panic(errorString(prefix + "loop body panic"))
	case 2:
		panic(errorString(prefix + "whole loop exit"))
	}
	panic(errorString(prefix + "function for loop body returned false"))
}

// panicWrap is called by the method of a pointer type whose own method takes a value.
//
//go:noinline
func panicWrap(t *_type, method string) {
	name := typeString(t)
	if name = name[indexByteString(name, '.')+1:]; name[len(name)-1] == ']' {
		name = name[:indexByteString(name, '[')] + "[...]"
	}
	panic(plainError("value method " + typePackage(t) + "." + name + "." + method + " called using nil *" + name + " pointer"))
}
