package runtime

import (
	"internal/abi"
	"math/bits"
	"sync/atomic"
	"unsafe"
)

var (
	systemPageBytes uintptr
	auxiliary       []uintptr
)

// start gets the stack that the kernel made: the count of arguments, they, the environment and the auxiliary vector.
//
//go:nosplit
func start(stack uintptr) {
	mp := layOutThread()
	if mp == nil {
		exit(2)
	}
	stubSetContext(&mp.g0)
	stubCallOnStack(stack, 0, 0, abi.FuncPCABIInternal(boot), mp.g0.stackTop)
}

//go:noinline
func boot(stack uintptr) {
	mp := getg().m
	processID = systemCall(sysGetpid, 0, 0, 0, 0, 0, 0)
	mp.id = processID
	mp.enlist()
	initRandom()
	initHeap()
	setProcessors(1)
	arguments, stack = readStrings(stack + wordBytes)
	environment, stack = readStrings(stack)
	readAuxiliary(stack)
	configureCollector()
	var usable [maxProcessors / 64]uint64
	systemCall(sysSchedGetaffinity, 0, unsafe.Sizeof(usable), uintptr(unsafe.Pointer(&usable)), 0, 0, 0)
	for _, word := range usable {
		processorCount += bits.OnesCount64(word)
	}
	processorCount = max(processorCount, 1)
	count, rest := leadingNumber(getenv("GOMAXPROCS"))
	if count <= 0 || rest != "" {
		count = processorCount
	}
	setProcessors(int32(min(count, maxProcessors)))
	initSignals(mp)
	mp.p.queue.add(newGoroutine(main, false))
	schedule(0)
}

// readStrings also gives the address after the list's null.
func readStrings(list uintptr) (strings []string, after uintptr) {
	for ; *wordAt(list) != 0; list += wordBytes {
		strings = append(strings, cString(*(**byte)(unsafe.Pointer(list))))
	}
	return strings, list + wordBytes
}

func readAuxiliary(first uintptr) {
	const pageSize, kernelLibrary = 6, 33
	at := first
	for ; *wordAt(at) != 0; at += 2 * wordBytes {
		switch value := *wordAt(at + wordBytes); *wordAt(at) {
		case pageSize:
			systemPageBytes = value
		case kernelLibrary:
			findClock(unsafe.Pointer(value))
		}
	}
	auxiliary = unsafe.Slice(wordAt(first), (at-first)/wordBytes)
}

func getAuxv() []uintptr { return auxiliary }

func main() {
	// A program may lock the first thread in an init function.
	LockOSThread()
	initializePackages()
	UnlockOSThread()
	callMain()
	for crashing.Load() != 0 {
		pauseThread(1e8)
	}
	exit(0)
}

// The thread that reports a crash, or zero.
var crashing atomic.Uintptr

// saveStack has nothing to do, since the stack can be walked where it is.
func saveStack() {}

// beginCrash lets one thread report, and holds the others back.
func beginCrash() {
	regs().locks++
	if id := getg().m.id; !crashing.CompareAndSwap(0, id) {
		for crashing.Load() != id {
			pauseThread(1e8)
		}
	}
}

func crash() {
	level := currentTracebackLevel()
	own := userGoroutine()
	if level != "none" && level != "0" {
		if isOnGoroutine() {
			print("\n")
			printStack(own, walkHere(here()), 0)
		} else if own != nil && getg() == &getg().m.g0 {
			print("\n")
			printStack(own, walkStopped(own), 0)
		} else {
			own = nil
		}
		// Without a goroutine, it is a deadlock or a signal.
		if own == nil || level != "" && level != "single" {
			printStoppedStacks(own)
		}
	}
	if level == "crash" {
		dieOf(signalAbort)
	}
	exit(2)
}

// printStoppedStacks cannot walk the goroutines that threads may be running.
func printStoppedStacks(own *g) {
	sched.isStopping.Store(true)
	for gp := allGoroutines; gp != nil; gp = gp.allLink {
		if gp == own || gp.status == statusDead || gp.isSystem {
			continue
		} else if gp.m != nil && gp.m.current == gp && !isInSystemCall(gp) {
			print("\ngoroutine ", gp.id, " [running]:\n\tstack unavailable\n")
		} else {
			print("\n")
			printStack(gp, walkStopped(gp), 0)
		}
	}
}
