package runtime

import "unsafe"

// An address from Callers has, in its high bits, how many inlined calls to step out of.
const levelShift = 48

// A scope is a function's own code in one file, or one call that was inlined there.
type scope struct {
	name, file string
	// That of the call, with its line. It is zero in the function's own code.
	parent, callLine uint32
	isHidden         bool
}

func scopeAt(f *function, record uint32) (s scope) {
	file, at := readNumber(record)
	s.file, s.name, s.isHidden = textRecord(file), textRecord(f.name), f.isHidden()
	if s.parent, at = readNumber(at); s.parent != 0 {
		var name, hidden uint32
		s.callLine, at = readNumber(at)
		name, at = readNumber(at)
		hidden, _ = readNumber(at)
		s.name, s.isHidden = textRecord(name), hidden != 0
	}
	return s
}

// locate takes an address from Callers, or one less.
func locate(pc uintptr) (f *function, s scope, line int) {
	address := pc & (1<<levelShift - 1)
	if address>>codeShift == 0 {
		address <<= codeShift
	}
	if f = findFunction(address); f == nil {
		return nil, s, 0
	}
	site := f.siteFrom(address)
	s, line = scopeAt(f, scopeRecords[site.scope]), int(site.line)
	for level := pc >> levelShift; level > 0 && s.parent != 0; level-- {
		s, line = scopeAt(f, s.parent), int(s.callLine)
	}
	return f, s, line
}

// forEachCall visits the calls that a goroutine is in, innermost first, while visit gives true.
func forEachCall(w walker, visit func(pc uintptr, s scope) bool) {
	for ; w.function != nil; w.next() {
		s := scopeAt(w.function, scopeRecords[w.function.siteFrom(w.pc).scope])
		for level := uintptr(0); ; level++ {
			if !s.isHidden && !visit(w.pc|level<<levelShift, s) {
				return
			} else if s.parent == 0 {
				break
			}
			s = scopeAt(w.function, s.parent)
		}
	}
}

func fillCallers(w walker, skip int, out []uintptr) (n int) {
	forEachCall(w, func(pc uintptr, _ scope) bool {
		if skip--; skip < 0 && n < len(out) {
			out[n] = pc
			n++
		}
		return n < len(out)
	})
	return n
}

// callersOf takes a goroutine that is stopped.
func callersOf(gp *g, skip int, out []uintptr) int { return fillCallers(walkStopped(gp), skip, out) }

// Callers gives the return addresses of the goroutine's calls. With skip zero, the first is in Callers itself.
//
//go:noinline
func Callers(skip int, out []uintptr) int { return fillCallers(walkHere(here()), skip, out) }

// Caller tells where a call is. With skip zero, it is that of Caller itself.
func Caller(skip int) (pc uintptr, file string, line int, ok bool) {
	var found [1]uintptr
	if Callers(skip+2, found[:]) == 0 {
		return 0, "", 0, false
	}
	_, s, line := locate(found[0])
	return found[0] - 1, s.file, line, true
}

// A Frame is one call.
type Frame struct {
	PC       uintptr
	Func     *Func
	Function string
	File     string
	Line     int
	Entry    uintptr

	startLine int
}

// Frames describes the addresses from Callers in turn.
type Frames struct{ callers []uintptr }

// CallersFrames keeps the slice, which must not change meanwhile.
func CallersFrames(callers []uintptr) *Frames { return &Frames{callers} }

func (fs *Frames) skipUnknown() bool {
	for len(fs.callers) > 0 && findFunction(fs.callers[0]&(1<<levelShift-1)) == nil {
		fs.callers = fs.callers[1:]
	}
	return len(fs.callers) > 0
}

// Next gives a frame, and tells whether another follows.
func (fs *Frames) Next() (frame Frame, more bool) {
	if !fs.skipUnknown() {
		return frame, false
	}
	pc := fs.callers[0]
	fs.callers = fs.callers[1:]
	f, s, line := locate(pc)
	if pc > f.start() {
		pc--
	}
	frame = Frame{PC: pc, Function: s.name, File: s.file, Line: line, Entry: f.start()}
	if s.parent == 0 {
		frame.Func, frame.startLine = (*Func)(unsafe.Pointer(f)), int(f.siteFrom(f.start()).line)
	}
	return frame, fs.skipUnknown()
}

//aloop:provides runtime/pprof.runtime_FrameStartLine
func frameStartLine(f *Frame) int { return f.startLine }

//aloop:provides runtime/pprof.runtime_FrameSymbolName
func frameSymbolName(f *Frame) string { return f.Function }

// A Func is a function of the program. It points at an entry of the table, or at an inlinedFunction.
type Func struct{ opaque struct{} }

type inlinedFunction struct {
	// Where an entry of the table has its address.
	zero  uint32
	outer *function
	name  string
}

// FuncForPC gives the innermost function that an address is in, or nil.
func FuncForPC(pc uintptr) *Func {
	f, s, _ := locate(pc)
	if s.parent != 0 {
		return (*Func)(unsafe.Pointer(&inlinedFunction{0, f, s.name}))
	}
	return (*Func)(unsafe.Pointer(f))
}

// Name is its name, with the path of its package.
func (f *Func) Name() string {
	if f == nil {
		return ""
	} else if inlined := (*inlinedFunction)(unsafe.Pointer(f)); inlined.zero == 0 {
		return inlined.name
	}
	return textRecord((*function)(unsafe.Pointer(f)).name)
}

// Entry is the address of its code, or of the code that it is inlined in.
//
//aloop:inline
func (f *Func) Entry() uintptr {
	if inlined := (*inlinedFunction)(unsafe.Pointer(f)); inlined.zero == 0 {
		return inlined.outer.start()
	}
	return (*function)(unsafe.Pointer(f)).start()
}

// FileLine tells where an address is in the source.
func (f *Func) FileLine(pc uintptr) (file string, line int) {
	_, s, line := locate(pc)
	return s.file, line
}
