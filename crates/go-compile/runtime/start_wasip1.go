package runtime

import "unsafe"

// The compiler supplies it: whether the module is a library, whose main is not called.
func isLibrary() bool

// The arguments of an exported function, on their way to its goroutine.
var hostWords [1000]uint64

// start is exported as _start, or by a library as _initialize.
//
//go:nosplit
func start() {
	sched.current, maxStackBytes = &sched.g0, 250000000
	regs().frame, regs().cache = uintptr(unsafe.Pointer(&noFrame)), (*cache)(allocateForever(cacheBytes()))
	initRandom()
	initHeap()
	arguments, environment = readStrings(true), readStrings(false)
	configureCollector()
	for gp := newGoroutine(nil, false); ; gp = nextGoroutine() {
		if runUntilEnded(gp); isLibrary() {
			return
		}
	}
}

func main() {
	if initializePackages(); !isLibrary() {
		callMain()
		exit(0)
	}
}

// runExport gives what the function has put in its goroutine.
//
//go:nosplit
func runExport(call func()) uint64 {
	if sched.current == nil {
		print("runtime: wasmexport function called before runtime initialization\n\tcall ")
		if isLibrary() {
			print("_initialize first\n")
		} else {
			print("_start first\n")
		}
		exit(2)
	}
	gp := newGoroutine(call, false)
	runUntilEnded(gp)
	result := gp.result
	// Nothing else may ever make the module wait.
	for startsGoroutines() && sched.isFinalizing && sched.queue.head != nil && !isOnGoroutine() {
		runUntilEnded(newGoroutine(yield, true))
	}
	return result
}

func setHostResult(word uint64) { getg().result = word }

var isStackSaved bool

// saveStack makes a traceback of the running goroutine possible.
func saveStack() { isStackSaved = recordsCalls() && shedStack() }

func beginCrash() { regs().locks++ }

//go:nosplit
func crash() {
	own := userGoroutine()
	if level := currentTracebackLevel(); level == "none" || level == "0" {
		exit(2)
	} else if !recordsCalls() && own != nil {
		print("\ngoroutine ", own.id, " [running]:\n(build with -g for a traceback)\n")
	} else if recordsCalls() {
		if own != nil && isStackSaved {
			print("\n")
			printStack(own, walkStopped(own), 0)
		}
		if own == nil || level != "" && level != "single" {
			printOtherStacks(own)
		}
	}
	exit(2)
}
