package runtime

import (
	"internal/abi"
	"sync/atomic"
	"unsafe"
)

// An m is a thread. It is outside the heap, followed by its stacks.
type m struct {
	// The scheduler runs as g0, and the handler of signals as signalG.
	g0, signalG g
	current     *g
	p           *p
	// The goroutine that has locked itself to it.
	locked *g
	// The processor that comes with that goroutine.
	handed *p
	// What the current goroutine asks of the scheduler.
	request      uint8
	call         func(a, b uintptr) uintptr
	first, other uintptr
	// Whether it has a processor but no goroutine yet.
	isSearching bool
	nextIdle    *m
	wake        event
	id          uintptr
	main        func(uintptr)
	argument    uintptr
	// The context of the signal whose handler waits for a processor.
	interruptedAt uintptr
	clockStack    uintptr
	time          timespec
	random        randomState
	signalMask    uint64
	faultAddress  uintptr
	faultSignal   uint32
	older         *m
	// The number of the last call for all threads that it has made.
	sharedCalls uint32
}

const (
	threadBytes      = 64 << 10
	signalStackBytes = 64 << 10
	systemFrameBytes = 64 << 10
	clockStackBytes  = 16 << 10
	systemStackBytes = 256 << 10
)

var threads struct {
	count  atomic.Int32
	newest atomic.Pointer[m]
	// It is zero until the program sets it.
	most int
}

func getg() *g { return (*g)(unsafe.Pointer(regs())) }

func isOnGoroutine() bool { return getg() == getg().m.current }

// userGoroutine is the one that the thread works for, or nil.
func userGoroutine() *g { return getg().m.current }

func threadRandom() *randomState { return &getg().m.random }

// layOutThread runs before the first thread has a context.
//
//go:nosplit
func layOutThread() *m {
	const size = threadBytes + signalStackBytes + 2*systemFrameBytes + clockStackBytes + systemStackBytes
	at := systemCall(sysMmap, 0, size, readAndWrite, 0x4022, ^uintptr(0), 0)
	if at > ^uintptr(4095) {
		return nil
	}
	mp := (*m)(unsafe.Pointer(at))
	at = mp.signalG.layOut(mp, at+threadBytes, signalStackBytes)
	mp.clockStack = mp.g0.layOut(mp, at, systemStackBytes) + clockStackBytes
	return mp
}

// layOut gives a system goroutine its two stacks, and returns the address after them.
//
//go:nosplit
func (gp *g) layOut(mp *m, at, stackBytes uintptr) uintptr {
	gp.m, gp.limit, gp.runtimeLimit, gp.stackTop = mp, at+redZone, at+redZone, at+stackBytes
	gp.frame = gp.stackTop + systemFrameBytes - 32
	first := (*frameHeader)(unsafe.Pointer(gp.frame))
	first.limit, first.mask = gp.stackTop, 1
	return gp.stackTop + systemFrameBytes
}

func startThread(main func(uintptr), argument uintptr, pp *p) {
	// The memory, files, handlers of signals and undoing of semaphores are shared.
	const sharesAll = 0x50f00
	most := threads.most
	if most == 0 {
		most = 10000
	}
	if int(threads.count.Add(1)) >= most {
		print("runtime: program exceeds ", most, "-thread limit\n")
		throw("thread exhaustion")
	}
	mp := layOutThread()
	if mp == nil {
		outOfMemory(systemStackBytes)
	}
	mp.main, mp.argument, mp.p, mp.isSearching, mp.random.cheap = main, argument, pp, pp != nil, cheapRandom()
	// No signal may arrive before the thread has a stack for them.
	old := setSignalMask(^uint64(0))
	mp.sharedCalls = getg().m.sharedCalls
	mp.enlist()
	result := stubClone(sharesAll, mp.g0.stackTop, &mp.g0, abi.FuncPCABIInternal(threadMain))
	if setSignalMask(old); failed(result) {
		print("runtime: failed to create new OS thread (errno=", -result, ")\n")
		throw("newosproc")
	}
}

func (mp *m) enlist() {
	for mp.older = threads.newest.Load(); !threads.newest.CompareAndSwap(mp.older, mp); {
		mp.older = threads.newest.Load()
	}
}

//go:noinline
func threadMain() {
	mp := getg().m
	mp.id = systemCall(sysGettid, 0, 0, 0, 0, 0, 0)
	useSignalStack(mp)
	setSignalMask(signals.threadMask)
	mp.main(mp.argument)
}

//aloop:provides runtime/debug.setMaxThreads
func setMaxThreads(most int) (old int) {
	if old, threads.most = threads.most, most; old == 0 {
		return 10000
	}
	return old
}

// LockOSThread keeps the goroutine on its thread, and all others off it.
func LockOSThread() {
	gp := getg()
	gp.thread, gp.m.locked = gp.m, gp
	gp.threadLocks++
}

// UnlockOSThread undoes one call of LockOSThread.
func UnlockOSThread() {
	if gp := getg(); gp.threadLocks > 0 {
		if gp.threadLocks--; gp.threadLocks == 0 {
			gp.thread, gp.m.locked = nil, nil
		}
	}
}
