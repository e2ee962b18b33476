package runtime

import (
	"internal/abi"
	"sync/atomic"
	"unsafe"
)

const (
	leastStack = 2048
	// Below the limit, there is room for small frames, for a fault's record, and for the way to the system stack.
	redZone = 896
	// As a limit, it makes every check fail.
	askToYield = ^uintptr(0) >> 1
	// As a return address, it says that a faultRecord follows.
	afterFault = 1
)

// What a goroutine has of the machine.
type machine struct {
	m *m
	// The stack is bytes in the heap. Nothing points into it, so it may move.
	stack unsafe.Pointer
	// Where stubSwitch left it.
	sp uintptr
	// In a system call: where the walk of its stack starts.
	callPC, callSP uintptr
	// The only thread that it may run on.
	thread      *m
	threadLocks int32
}

// A faultRecord is put on the stack by the handler of a fault.
type faultRecord struct {
	pc, link uintptr
	// How far above the record the stack pointer was.
	distance, _ uintptr
}

func (gp *g) setStack(size uintptr) {
	gp.stack = unsafe.Pointer(allocateQuietly(size, 0))
	gp.stackTop, gp.runtimeLimit = uintptr(gp.stack)+size, uintptr(gp.stack)+redZone
	gp.limit = gp.runtimeLimit
}

// prepareMachine makes its stack look as if goexit had called stubSwitch before its first instruction.
func prepareMachine(gp *g) {
	if gp.stack == nil {
		gp.setStack(leastStack)
	}
	gp.sp = gp.stackTop - 16 - pushedBytes - switchBytes
	*wordAt(gp.sp + switchReturnAt) = abi.FuncPCABIInternal(goexit)
}

// goexit is at the bottom of each stack, under the name that gc has there.
//
//go:noinline
func goexit() {
	gp := getg()
	start := gp.start
	gp.start, gp.status = nil, statusStarted
	start()
	endGoroutine()
}

// The code before a function calls one of these when its check fails, and then checks again.

//go:nosplit
func moreStack() { toScheduler(requestStackOrYield) }

//go:nosplit
func moreRuntimeStack() { toScheduler(requestStack) }

func moveStack(gp *g, size uintptr) {
	if size > maxStackBytes {
		stackOverflow()
	}
	used, old := gp.stackTop-gp.sp, gp.sp
	gp.setStack(size)
	gp.sp = gp.stackTop - used
	memmove(unsafe.Pointer(gp.sp), unsafe.Pointer(old), used)
	if collector.stress != 0 {
		memclr(unsafe.Pointer(old), used)
	}
}

func land(a *anchor) {
	f := findFunction(a.pc)
	stubLand(uintptr(unsafe.Pointer(a)), f.start()+uintptr(f.landing), regs().stackTop-a.depth)
}

// A walker goes through the frames of a stack, which may move meanwhile.
type walker struct {
	gp *g
	// It is nil past the last frame.
	function *function
	pc       uintptr
	// The stack pointer's distance from the top.
	depth uintptr
	// The link register, after a fault.
	link uintptr
}

// A return address in the high half, and the record of its frame in the low.
var frameCache [2048]uint64

func walkFrom(gp *g, pc, sp uintptr) walker {
	return walker{gp: gp, function: findFunction(pc), pc: pc, depth: gp.stackTop - sp}
}

// The stack must not move before the depth is known.
//
//go:nosplit
func walkHere(pc, sp uintptr) walker {
	depth := regs().stackTop - sp
	return walker{gp: getg(), function: findFunction(pc), pc: pc, depth: depth}
}

// walkStopped finds no frames in a goroutine that is new, or that a signal interrupted.
func walkStopped(gp *g) walker {
	if gp.callSP != 0 {
		return walkFrom(gp, gp.callPC, gp.callSP)
	} else if gp.status == statusNew && *wordAt(gp.sp + switchReturnAt) == abi.FuncPCABIInternal(goexit) || gp.isInterrupted() {
		return walker{}
	}
	return walkFrom(gp, *wordAt(gp.sp + switchReturnAt), gp.sp+switchBytes)
}

func (gp *g) isInterrupted() bool { return gp.thread != nil && gp.thread.interruptedAt != 0 }

func isInSystemCall(gp *g) bool { return gp.callSP != 0 }

// frameRecord tells where the return address is, the frame's size, and where its pointers are.
func (w *walker) frameRecord() uint32 {
	cached := &frameCache[w.pc%uintptr(len(frameCache))]
	if entry := atomic.LoadUint64(cached); uintptr(entry>>32) == w.pc {
		return uint32(entry)
	}
	s := w.function.siteFrom(w.pc)
	if s.pc != w.pc {
		print("runtime: no frame at ", unsafe.Pointer(w.pc), " in ", textRecord(w.function.name), "\n")
		exit(2)
	}
	*cached = uint64(w.pc)<<32 | uint64(frameRecords[s.frame])
	return frameRecords[s.frame]
}

func (w *walker) word(index uint32) uintptr {
	return *wordAt(w.gp.stackTop - w.depth + uintptr(index)*wordBytes)
}

func (w *walker) next() {
	if w.function.start() == abi.FuncPCABIInternal(goexit) {
		w.function = nil
		return
	}
	returnAt, at := readNumber(w.frameRecord())
	size, _ := readNumber(at)
	if w.pc = w.link; returnAt != 0 {
		w.pc = w.word(returnAt - 1)
	}
	if w.depth -= uintptr(size) * wordBytes; w.pc == afterFault {
		record := (*faultRecord)(unsafe.Pointer(w.gp.stackTop - w.depth))
		w.pc, w.link, w.depth = record.pc, record.link, w.depth-record.distance
	}
	if w.pc-w.function.start() > uintptr(w.function.lengthAndFlags/4) {
		w.function = findFunction(w.pc)
	}
}

// markStack gives the bytes in use.
func markStack(marker *marker, gp *g) uintptr {
	markFrames(marker, gp.frame)
	if gp.isInterrupted() {
		// No map describes its last frame or its registers, which the kernel saved on the stack for signals.
		context := gp.thread.interruptedAt
		marker.markRange(context, gp.thread.signalG.stackTop)
		marker.markRange(*wordAt(context + contextSP), gp.stackTop)
		return gp.stackTop - *wordAt(context + contextSP)
	}
	w := walkStopped(gp)
	used := w.depth
	for ; w.function != nil; w.next() {
		_, at := readNumber(w.frameRecord())
		_, at = readNumber(at)
		count, at := readNumber(at)
		for slot := uint32(0); count > 0; count-- {
			slot, at = readNumber(at)
			marker.mark(w.word(slot))
		}
	}
	return used
}

func isAskedToYield() bool { return atomic.LoadUintptr(&regs().limit) == askToYield }
