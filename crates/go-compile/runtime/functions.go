package runtime

import "internal/goarch"

// In WebAssembly, a function's address is its index. Its sites lie after this multiple of that.
const codeShift = 20 * goarch.IsWasm

// The compiler fills these in. The functions are in order of address, and the others hold offsets of records.
var (
	functions                  []function
	frameRecords, scopeRecords []uint32
)

type function struct {
	entry uint32
	// Four times its length, plus two if it may be preempted, plus one if tracebacks leave it out.
	lengthAndFlags uint32
	name, sites    uint32
	// Where a recovered panic goes on, from its start.
	landing uint32
}

func (f *function) start() uintptr      { return uintptr(f.entry) << codeShift }
func (f *function) isHidden() bool      { return f.lengthAndFlags&1 != 0 }
func (f *function) isPreemptible() bool { return f.lengthAndFlags&2 != 0 }

func findFunction(pc uintptr) *function {
	low, high := 0, len(functions)
	if high == 0 {
		return nil
	}
	for high-low > 1 {
		if middle := (low + high) / 2; functions[middle].start() <= pc {
			low = middle
		} else {
			high = middle
		}
	}
	if f := &functions[low]; pc-f.start() <= uintptr(f.lengthAndFlags/4) {
		return f
	}
	return nil
}

// A site is a return address, or one past the start of an instruction that may fault. Each function has one at its start.
type site struct {
	pc           uintptr
	frame, scope uint32
	line         uint32
}

func unzigzag(n uint32) uint32 { return n>>1 ^ -(n & 1) }

// siteFrom gives the first site at or after an address, or else the last.
func (f *function) siteFrom(pc uintptr) site {
	s := site{pc: f.start()}
	count, at := readNumber(f.sites)
	for ; count > 0; count-- {
		var distance, line, scope uint32
		distance, at = readNumber(at)
		s.frame, at = readNumber(at)
		if line, at = readNumber(at); line&1 != 0 {
			scope, at = readNumber(at)
		}
		s.pc, s.line, s.scope = s.pc+uintptr(distance), s.line+unzigzag(line>>1), s.scope+unzigzag(scope)
		if s.pc >= pc {
			break
		}
	}
	return s
}
