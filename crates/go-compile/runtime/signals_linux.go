package runtime

import (
	"internal/abi"
	"math/bits"
	"sync/atomic"
	"unsafe"
)

const (
	signalQuit       = 3
	signalIllegal    = 4
	signalAbort      = 6
	signalBus        = 7
	signalFloat      = 8
	signalFault      = 11
	signalPipe       = 13
	signalPreempt    = 23
	signalSharedCall = 33
	signalCount      = 65

	// Each set has a bit for each signal, from the lowest for signal one.
	faults = 1<<(signalIllegal-1) | 1<<(signalBus-1) | 1<<(signalFloat-1) | 1<<(signalFault-1)
	// These end the program with a traceback.
	aborts = 1<<(signalQuit-1) | 1<<(signalAbort-1)
	// These would end a C program, but do nothing to one in Go: USR1, USR2, PIPE, ALRM, XCPU, XFSZ, VTALRM, PROF, IO, PWR.
	harmless      = 1<<9 | 1<<11 | 1<<12 | 1<<13 | 1<<23 | 1<<24 | 1<<25 | 1<<26 | 1<<28 | 1<<29
	own           = 1<<(signalPreempt-1) | 1<<(signalSharedCall-1)
	alwaysHandled = faults | aborts | harmless | own

	defaultAction, ignoreAction = 0, 1
)

var signals struct {
	// The signals that each thread blocks.
	threadMask uint64
	// Those that os/signal wants, those that it has not had yet, and those that were ignored before it asked.
	wanted, pending, wereIgnored atomic.Uint64
	arrived                      uint32
	isDelivering                 atomic.Bool
}

var processID uintptr

type signalAction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

func signalBit(signal uint32) uint64 { return 1 << (signal - 1) }

// setAction gives the handler from before.
func setAction(signal uint32, handler uintptr) uintptr {
	const withInfoAndRestorerOnStackRestarting = 0x1c000004
	action := signalAction{handler, withInfoAndRestorerOnStackRestarting, abi.FuncPCABI0(stubSignalReturn), ^uint64(0)}
	var old signalAction
	systemCall(sysSigaction, uintptr(signal), uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&old)), 8, 0, 0)
	return old.handler
}

func currentAction(signal uint32) uintptr {
	var action signalAction
	systemCall(sysSigaction, uintptr(signal), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	return action.handler
}

func setSignalMask(mask uint64) (old uint64) {
	const replace = 2
	systemCall(sysSigprocmask, replace, uintptr(unsafe.Pointer(&mask)), uintptr(unsafe.Pointer(&old)), 8, 0, 0)
	return old
}

func useSignalStack(mp *m) {
	stack := [3]uintptr{uintptr(unsafe.Pointer(mp)) + threadBytes, 0, signalStackBytes}
	systemCall(sysSigaltstack, uintptr(unsafe.Pointer(&stack)), 0, 0, 0, 0, 0)
}

func initSignals(mp *m) {
	useSignalStack(mp)
	for set := uint64(alwaysHandled); set != 0; set &= set - 1 {
		setAction(uint32(bits.TrailingZeros64(set)+1), abi.FuncPCABIInternal(enterHandler))
	}
	signals.threadMask = setSignalMask(0) &^ (faults | aborts | own)
	setSignalMask(signals.threadMask)
}

func restoreDefaultSignals() {
	for set := alwaysHandled | signals.wanted.Load(); set != 0; set &= set - 1 {
		if signal := uint32(bits.TrailingZeros64(set) + 1); setAction(signal, defaultAction) == ignoreAction {
			setAction(signal, ignoreAction)
		}
	}
}

func signalThread(mp *m, signal uint32) {
	systemCall(sysTgkill, processID, mp.id, uintptr(signal), 0, 0, 0)
}

// The kernel's code for the clock may be using the context register, so the thread is found by its stack for signals.
//
//go:nosplit
//go:noinline
func enterHandler(signal uint32, info, context uintptr) {
	const stackAt = 16
	mp := (*m)(unsafe.Pointer(*(*uintptr)(unsafe.Pointer(context + stackAt)) - threadBytes))
	stubSetContext(&mp.signalG)
	handleSignal(signal, info, context)
}

//go:noinline
func handleSignal(signal uint32, info, context uintptr) {
	const codeAt, addressAt = 8, 16
	mp, bit := getg().m, signalBit(signal)
	isFromKernel := *(*int32)(unsafe.Pointer(info + codeAt)) > 0
	if bit&faults != 0 && isFromKernel {
		mp.faultSignal, mp.faultAddress = signal, *wordAt(info + addressAt)
		handleFault(mp, context)
		return
	}
	if signal == signalSharedCall {
		mp.makeSharedCall()
	} else if signals.wanted.Load()&bit != 0 {
		signals.pending.Or(bit)
		atomic.AddUint32(&signals.arrived, 1)
		systemCall(sysFutex, uintptr(unsafe.Pointer(&signals.arrived)), 129, 1, 0, 0, 0)
	} else if bit&(aborts|faults) != 0 {
		beginCrash()
		switch signal {
		case signalQuit:
			print("SIGQUIT: quit\n")
		case signalAbort:
			print("SIGABRT: abort\n")
		default:
			print("signal ", signal, "\n")
		}
		tracebackLevel = "all"
		crash()
	}
	if signal == signalPreempt {
		interrupt(mp, context)
	}
}

// interrupt gives up the processor, and waits within the handler for the goroutine's next turn.
func interrupt(mp *m, context uintptr) {
	gp, f := mp.current, findFunction(*wordAt(context + contextPC))
	if gp == nil || gp.limit != askToYield || gp.locks != 0 || f == nil || !f.isPreemptible() || !gp.holds(context) {
		return
	}
	thread := gp.thread
	gp.thread, gp.limit, mp.interruptedAt = mp, gp.runtimeLimit, context
	mp.requeue(gp)
	// The handler blocks all signals, but a call for all threads must reach this one while it waits.
	setSignalMask(^uint64(1 << (signalSharedCall - 1)))
	mp.waitForOwnTurn()
	mp.p.turns++
	gp.thread, gp.cache, mp.current, mp.interruptedAt = thread, &mp.p.cache, gp, 0
}

// holds tells whether the signal came while the thread was on the goroutine's stack.
func (gp *g) holds(context uintptr) bool {
	sp := *wordAt(context + contextSP)
	return sp >= uintptr(gp.stack) && sp < gp.stackTop
}

// handleFault makes it look as if the instruction had called sigpanic.
func handleFault(mp *m, context uintptr) {
	const unmappedBytes = 4096
	pc, sp, gp := wordAt(context+contextPC), wordAt(context+contextSP), mp.current
	f := findFunction(*pc)
	isSite := gp != nil && gp.holds(context) && f != nil && f.siteFrom(*pc+1).pc == *pc+1
	if mp.faultSignal == signalIllegal {
		mp.faultAddress = 0
	}
	if !isSite || gp.locks != 0 || mp.faultAddress >= unmappedBytes && !gp.panicsOnFault {
		beginCrash()
		print("unexpected fault address ", unsafe.Pointer(mp.faultAddress), "\nfatal error: fault\n")
		print("[signal ", mp.faultSignal, " pc=", unsafe.Pointer(*pc), "]\n")
		if f != nil {
			print("\n")
			printCall(*pc)
		}
		exit(2)
	}
	at := (*sp - unsafe.Sizeof(faultRecord{})) &^ 15
	record := (*faultRecord)(unsafe.Pointer(at))
	record.pc, record.distance = *pc+1, *sp-at
	*pc, *sp = abi.FuncPCABIInternal(sigpanic), at-pushedBytes
	if pushedBytes == 0 {
		record.link, *wordAt(context + contextLink) = *wordAt(context + contextLink), afterFault
	} else {
		*wordAt(*sp) = afterFault
	}
}

//go:noinline
func sigpanic() {
	if address := getg().m.faultAddress; address >= 4096 {
		panic(errorAddressString{nilMessage, address})
	}
	panicmem()
}

func panicmem() { panic(errorString(nilMessage)) }

//aloop:provides os.sigpipe
func brokenPipe() {
	if signals.wanted.Load()&signalBit(signalPipe) == 0 && currentAction(signalPipe) != ignoreAction {
		dieOf(signalPipe)
	}
}

func dieOf(signal uint32) {
	setAction(signal, defaultAction)
	setSignalMask(0)
	signalThread(getg().m, signal)
	exit(2)
}

//aloop:provides os/signal.signal_enable
func enableSignal(signal uint32) {
	if signal-1 < signalCount-1 {
		signals.wanted.Or(signalBit(signal))
		if setAction(signal, abi.FuncPCABIInternal(enterHandler)) == ignoreAction {
			signals.wereIgnored.Or(signalBit(signal))
		}
	}
}

//aloop:provides os/signal.signal_disable
func disableSignal(signal uint32) {
	if bit := signalBit(signal); signals.wanted.And(^bit)&bit != 0 && bit&alwaysHandled == 0 {
		if signals.wereIgnored.And(^bit)&bit != 0 {
			setAction(signal, ignoreAction)
		} else {
			setAction(signal, defaultAction)
		}
	}
}

//aloop:provides os/signal.signal_ignore
func ignoreSignal(signal uint32) {
	if signals.wanted.And(^signalBit(signal)); signalBit(signal)&(faults|1<<(signalPreempt-1)) == 0 {
		setAction(signal, ignoreAction)
	}
}

//aloop:provides os/signal.signal_ignored
func isSignalIgnored(signal uint32) bool { return currentAction(signal) == ignoreAction }

//aloop:provides os/signal.signal_recv
func receiveSignal() uint32 {
	const privateWait = 128
	for {
		arrived := atomic.LoadUint32(&signals.arrived)
		pending := signals.pending.Load()
		if signals.isDelivering.Store(pending != 0); pending != 0 {
			signals.pending.And(^(pending & -pending))
			return uint32(bits.TrailingZeros64(pending) + 1)
		}
		blockingCall(sysFutex, uintptr(unsafe.Pointer(&signals.arrived)), privateWait, uintptr(arrived), 0, 0, 0)
	}
}

//aloop:provides os/signal.signalWaitUntilIdle
func waitForSignalsToBeDelivered() {
	for signals.pending.Load() != 0 || signals.isDelivering.Load() {
		yield()
	}
}
