package runtime

import (
	"internal/abi"
	"unsafe"
)

type _defer struct {
	link *_defer
	// If it is listMarker, the record is the head of a deferList.
	fn     func()
	anchor *anchor
}

// A deferList gathers the calls that the body of a loop over a function defers.
type deferList struct {
	_defer
	calls *_defer
}

// An anchor is in the frame of a function that a panic may return to. The addresses of its results follow.
type anchor struct {
	// The newest record when the function began.
	base *_defer
	// Where it made the anchor, how far from the top of the machine's stack, and its frame on the second stack.
	pc, depth, frame uintptr
}

type _panic struct {
	link  *_panic
	value any
	// The frame that holds this record.
	frame                 uintptr
	isRecovered, isGoexit bool
}

func deferOnHeap(fn func(), anchor *anchor) {
	regs().defers = &_defer{regs().defers, fn, hideAnchor(anchor)}
}

// The anchor outlasts the records that point to it.
func hideAnchor(a *anchor) *anchor { return (*anchor)(noescape(unsafe.Pointer(a))) }

func newDeferList(anchor *anchor) *deferList {
	list := &deferList{_defer: _defer{regs().defers, listMarker, hideAnchor(anchor)}}
	regs().defers = &list._defer
	return list
}

func listMarker() {}

func deferInList(fn func(), list *deferList) {
	record := &_defer{fn: fn}
	lock(&deferListLock)
	record.link, list.calls = list.calls, record
	unlock(&deferListLock)
}

// A loop's body may run on other goroutines.
var deferListLock mutex

// popDefer takes the next call from above a record, and tells whether there was one.
func popDefer(base *_defer) (fn func(), anchor *anchor, isFound bool) {
	for r := regs(); r.defers != base; {
		record := r.defers
		if record.fn == nil || codeOf(record.fn) != codeOf(listMarker) {
			r.defers = record.link
			return record.fn, record.anchor, true
		}
		if list := (*deferList)(unsafe.Pointer(record)); list.calls != nil {
			fn, list.calls = list.calls.fn, list.calls.link
			return fn, record.anchor, true
		}
		r.defers = record.link
	}
	return nil, nil, false
}

func runDefers(base *_defer) {
	for {
		fn, _, isFound := popDefer(base)
		if !isFound {
			return
		} else if fn == nil {
			panicNil()
		}
		fn()
	}
}

func panicNil() { panic(errorString(nilMessage)) }

// gopanic runs the deferred calls on top of the stack that panicked.
//
//go:noinline
func gopanic(value any) {
	if value == nil && !allowsNilPanic() {
		value = new(PanicNilError)
	}
	p := _panic{link: getg().panic, value: abi.Escape(value), frame: regs().frame}
	getg().panic = (*_panic)(noescape(unsafe.Pointer(&p)))
	for {
		fn, anchor, isFound := popDefer(nil)
		if !isFound {
			fatalPanic(getg().panic)
		} else if fn == nil {
			panicNil()
		}
		regs().target = codeOf(fn)
		fn()
		regs().target = 0
		if p.isRecovered {
			resumeAt(anchor)
		}
	}
}

// resumeAt also ends the panics that began in the frames that it leaves.
func resumeAt(a *anchor) {
	gp := getg()
	for frame := regs().frame; frame != a.frame; frame = frameAt(frame).previous {
		for gp.panic != nil && gp.panic.frame == frame {
			if gp.panic.isGoexit {
				finishGoroutine()
			}
			gp.panic = gp.panic.link
		}
	}
	regs().frame = a.frame
	land(a)
}

// takeToken is called by the function that a panic called, and gives what its recover needs.
func takeToken() uintptr {
	regs().target = 0
	return uintptr(unsafe.Pointer(getg().panic))
}

func gorecover(token uintptr) any {
	p := getg().panic
	if p == nil || uintptr(unsafe.Pointer(p)) != token || p.isRecovered {
		return nil
	}
	p.isRecovered = true
	return p.value
}

// Goexit ends the goroutine after its deferred calls.
//
//go:noinline
func Goexit() {
	p := _panic{link: getg().panic, frame: regs().frame, isGoexit: true}
	getg().panic = (*_panic)(noescape(unsafe.Pointer(&p)))
	finishGoroutine()
}

func finishGoroutine() {
	runDefers(nil)
	endGoroutine()
}

func fatalPanic(newest *_panic) {
	for p := newest; p != nil; p = p.link {
		switch value := p.value.(type) {
		case error:
			p.value = value.Error()
		case interface{ String() string }:
			p.value = value.String()
		}
	}
	saveStack()
	beginCrash()
	printPanics(newest)
	crash()
}

func printPanics(p *_panic) {
	isRepeated := func(p *_panic) bool {
		return p.link != nil && !p.link.isGoexit && abi.TypeOf(p.value) != nil && abi.TypeOf(p.value).Equal != nil && p.value == p.link.value
	}
	first, wasRepanicked := p, false
	for isRepeated(first) {
		first, wasRepanicked = first.link, true
	}
	if first.link != nil {
		printPanics(first.link)
		if !first.link.isGoexit {
			print("\t")
		}
	}
	if p.isGoexit {
		return
	}
	print("panic: ")
	printPanicValue(p.value)
	if first.isRecovered && wasRepanicked {
		print(" [recovered, repanicked]")
	} else if first.isRecovered {
		print(" [recovered]")
	}
	print("\n")
}

//aloop:provides sync.throw sync.fatal internal/sync.throw internal/sync.fatal internal/runtime/maps.fatal
//aloop:provides crypto/rand.fatal crypto/internal/sysrand.fatal crypto/internal/fips140.fatal
//go:noinline
func throw(message string) {
	beginCrash()
	print("fatal error: ")
	printIndented(message)
	print("\n")
	crash()
}

// Breakpoint stops the program.
func Breakpoint() { throw("breakpoint") }
