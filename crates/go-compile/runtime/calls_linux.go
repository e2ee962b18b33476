package runtime

import (
	"sync/atomic"
	"unsafe"
)

// System calls for package syscall.

// blockingCall lets another thread take the processor meanwhile. The collector may then walk the stack from here, so
// this frame holds no pointer, and the stack must not move.
//
//go:nosplit
//go:noinline
func blockingCall(number, a, b, c, d, e, f uintptr) uintptr {
	gp := uintptr(unsafe.Pointer(regs()))
	pc, sp := here()
	(*g)(unsafe.Pointer(gp)).callPC, (*g)(unsafe.Pointer(gp)).callSP = pc, sp
	pp := (*g)(unsafe.Pointer(gp)).m.p
	pp.calls++
	calls := pp.calls
	atomic.StoreUint32(&pp.status, processorInCall|calls<<2)
	result := systemCall(number, a, b, c, d, e, f)
	if atomic.CompareAndSwapUint32(&pp.status, processorInCall|calls<<2, processorRunning) {
		(*g)(unsafe.Pointer(gp)).callSP = 0
	} else {
		toScheduler(requestProcessor)
	}
	return result
}

func splitResult(result uintptr) (r1, r2, errno uintptr) {
	if failed(result) {
		return ^uintptr(0), 0, -result
	}
	return result, 0, 0
}

//aloop:provides syscall.Syscall6
func syscall6(number, a, b, c, d, e, f uintptr) (r1, r2, errno uintptr) {
	return splitResult(blockingCall(number, a, b, c, d, e, f))
}

//aloop:provides syscall.Syscall
func syscall3(number, a, b, c uintptr) (r1, r2, errno uintptr) {
	return splitResult(blockingCall(number, a, b, c, 0, 0, 0))
}

//aloop:provides internal/runtime/syscall/linux.Syscall6
func rawSyscall6(number, a, b, c, d, e, f uintptr) (r1, r2, errno uintptr) {
	return splitResult(systemCall(number, a, b, c, d, e, f))
}

//aloop:provides syscall.rawSyscallNoError
func rawSyscallNoError(number, a, b, c uintptr) (r1, r2 uintptr) {
	return systemCall(number, a, b, c, 0, 0, 0), 0
}

// A child that shared the parent's memory would spoil its frames, so it gets a copy.
//
//aloop:provides syscall.rawVforkSyscall
func fork(number, a, b, c uintptr) (pid, errno uintptr) {
	const sharesMemory, waitsForExec = 0x100, 0x4000
	if number == sysClone {
		a &^= sharesMemory | waitsForExec
	} else {
		*wordAt(a) &^= sharesMemory | waitsForExec
	}
	pid, _, errno = splitResult(systemCall(number, a, b, c, 0, 0, 0))
	return pid, errno
}

// The child may find the heap locked for ever, so both stacks get ample room first.
//
//aloop:provides syscall.runtime_BeforeFork
func beforeFork() {
	const ample = 32 << 10
	for _, sp := here(); sp-regs().runtimeLimit < ample; _, sp = here() {
		toScheduler(requestStack)
	}
	regs().locks++
	moreFrames(ample)
	getg().m.signalMask = setSignalMask(^uint64(0))
}

//aloop:provides syscall.runtime_AfterFork
func afterFork() {
	setSignalMask(getg().m.signalMask)
	regs().locks--
}

//aloop:provides syscall.runtime_AfterForkInChild
func afterForkInChild() {
	restoreDefaultSignals()
	setSignalMask(getg().m.signalMask)
}

//aloop:provides syscall.runtime_BeforeExec
func beforeExec() { regs().locks++ }

//aloop:provides syscall.runtime_AfterExec
func afterExec() { regs().locks-- }

// Linux keeps a user and a group for each thread, so each must make the call that changes them.
var sharedCall struct {
	lock     mutex
	number   uint32
	operands [7]uintptr
	result   uintptr
}

//aloop:provides syscall.runtime_doAllThreadsSyscall
func allThreadsSyscall(number, a, b, c, d, e, f uintptr) (r1, r2, errno uintptr) {
	lock(&sharedCall.lock)
	result := systemCall(number, a, b, c, d, e, f)
	if !failed(result) {
		sharedCall.operands, sharedCall.result = [...]uintptr{number, a, b, c, d, e, f}, result
		getg().m.sharedCalls = atomic.AddUint32(&sharedCall.number, 1)
		// A thread that has yet to make it may start another meanwhile.
		for newest := (*m)(nil); newest != threads.newest.Load(); {
			newest = threads.newest.Load()
			for mp := newest; mp != nil; mp = mp.older {
				mp.awaitSharedCall()
			}
		}
	}
	unlock(&sharedCall.lock)
	return splitResult(result)
}

// awaitSharedCall gives up on a thread that has ended.
func (mp *m) awaitSharedCall() {
	for atomic.LoadUint32(&mp.sharedCalls) != sharedCall.number {
		if id := atomic.LoadUintptr(&mp.id); id != 0 && failed(systemCall(sysTgkill, processID, id, signalSharedCall, 0, 0, 0)) {
			return
		}
		pauseThread(100e3)
	}
}

func (mp *m) makeSharedCall() {
	if number, o := atomic.LoadUint32(&sharedCall.number), &sharedCall.operands; mp.sharedCalls != number {
		if systemCall(o[0], o[1], o[2], o[3], o[4], o[5], o[6]) != sharedCall.result {
			throw("AllThreadsSyscall6 results differ between threads; runtime corrupted")
		}
		atomic.StoreUint32(&mp.sharedCalls, number)
	}
}

//aloop:provides syscall.cgocaller
func callC(unsafe.Pointer, ...uintptr) uintptr {
	throw("cgo is not supported")
	return 0
}

//aloop:provides syscall.gettimeofday
func gettimeofday(time unsafe.Pointer) uintptr {
	return -systemCall(sysGettimeofday, uintptr(time), 0, 0, 0, 0, 0)
}

func fcntl(fd, command, argument int32) (int32, int32) {
	result, _, errno := rawSyscall6(sysFcntl, uintptr(fd), uintptr(command), uintptr(argument), 0, 0, 0)
	return int32(result), int32(errno)
}

func vgetrandom([]byte, uint32) (n int, isSupported bool) { return 0, false }

//aloop:provides syscall.Getpagesize
func getpagesize() int { return int(systemPageBytes) }
