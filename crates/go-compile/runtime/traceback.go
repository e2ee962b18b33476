package runtime

import "unsafe"

// Of a deeper stack, only this many calls at each end are shown.
const shownCalls = 50

// isInternal tells whether a call is the runtime's own business.
func isInternal(name string) bool {
	const prefix = "runtime."
	return hasPrefix(name, prefix) && name != "runtime.gopanic" && name[len(prefix)]-'A' >= 26
}

func printStack(gp *g, w walker, skip int) {
	state := "runnable"
	if gp == userGoroutine() {
		state = "running"
	} else if gp.reason != nil {
		state = gp.reason.text
	} else if isInSystemCall(gp) {
		state = "syscall"
	}
	print("goroutine ", gp.id, " [", state, "]:\n")
	count, index := 0, 0
	forEachCall(w, func(_ uintptr, s scope) bool {
		if !isInternal(s.name) {
			count++
		}
		return true
	})
	forEachCall(w, func(pc uintptr, s scope) bool {
		if isInternal(s.name) {
			return true
		}
		if index++; index == shownCalls+1 && count > 2*shownCalls {
			print("...", count-2*shownCalls, " frames elided...\n")
		}
		if index > skip && (index <= shownCalls || index > count-shownCalls) {
			printCall(pc)
		}
		return true
	})
}

func printCall(pc uintptr) {
	f, s, line := locate(pc)
	if s.name == "runtime.gopanic" {
		s.name = "panic"
	}
	print(s.name, "(...)\n\t", s.file, ":", line)
	if s.parent == 0 {
		print(" +", unsafe.Pointer(pc&(1<<levelShift-1)-f.start()))
	}
	print("\n")
}

func printOtherStacks(own *g) {
	for gp := allGoroutines; gp != nil; gp = gp.allLink {
		if gp != own && gp.status != statusDead && !gp.isSystem {
			print("\n")
			printStack(gp, walkStopped(gp), 0)
		}
	}
}

// Stack writes a traceback of the goroutine, or of all, and gives its length.
//
//go:noinline
func Stack(buffer []byte, all bool) (n int) {
	own, w := getg(), walkHere(here())
	write := func() {
		printLock()
		if printer.capture = buffer[:0:len(buffer)]; buffer == nil {
			printer.capture = printer.buffer[:0:0]
		}
		if printStack(own, w, 1); all {
			printOtherStacks(own)
		}
		n, printer.capture = len(printer.capture), nil
		printUnlock()
	}
	if all {
		whileStopped(write)
	} else {
		write()
	}
	return n
}

// forEachGoroutine visits those of the program, with the world stopped.
func forEachGoroutine(visit func(*g)) {
	whileStopped(func() {
		for gp := allGoroutines; gp != nil; gp = gp.allLink {
			if gp.status != statusDead && !gp.isSystem {
				visit(gp)
			}
		}
	})
}

func whileStopped(run func()) {
	for onSystemStack(runStopped, uintptr(noescape(unsafe.Pointer(&run))), 0) == 0 {
		yield()
	}
}

func runStopped(run, _ uintptr) uintptr {
	if !stopWorld() {
		return 0
	}
	(*(*func())(unsafe.Pointer(run)))()
	startWorld()
	return 1
}

// It is empty until the program sets it.
var tracebackLevel string

//aloop:provides runtime/debug.SetTraceback
func setTraceback(level string) { tracebackLevel = level }

func currentTracebackLevel() string {
	if tracebackLevel != "" {
		return tracebackLevel
	}
	return getenv("GOTRACEBACK")
}
