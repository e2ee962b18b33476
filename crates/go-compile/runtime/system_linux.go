package runtime

import (
	"sync/atomic"
	"unsafe"
)

// The compiler supplies these. See aloop_codegen::Stub.

func systemCall(number, a, b, c, d, e, f uintptr) uintptr
func here() (pc, sp uintptr)
func stubSwitch(at *uintptr, sp uintptr, context *g)
func stubSetContext(context *g)
func stubClone(flags, stack uintptr, context *g, code uintptr) uintptr
func stubCallOnStack(a, b, c, code, stack uintptr) uintptr
func stubLand(value, pc, sp uintptr)
func stubSignalReturn()

const (
	errInterrupted = 4
	errPermission  = 1
)

func failed(result uintptr) bool { return result > ^uintptr(4095) }

//go:nosplit
func exit(code int32) { systemCall(sysExitGroup, uintptr(code), 0, 0, 0, 0, 0) }

func write(fd uintptr, p unsafe.Pointer, n int32) int32 {
	return int32(systemCall(sysWrite, fd, uintptr(p), uintptr(n), 0, 0, 0))
}

func writeAll(fd uintptr, b []byte) {
	for len(b) > 0 {
		if n := write(fd, unsafe.Pointer(&b[0]), int32(len(b))); n > 0 {
			b = b[n:]
		} else if n != -errInterrupted {
			return
		}
	}
}

// A crash is also written here, unless it is all ones.
var crashFile = ^uintptr(0)

func setCrashFD(fd uintptr) uintptr { return atomic.SwapUintptr(&crashFile, fd) }

func writeError(b []byte) {
	if writeAll(2, b); crashing.Load() != 0 && crashFile != ^uintptr(0) {
		writeAll(crashFile, b)
	}
}

func readRandom(p unsafe.Pointer, n uintptr) {
	for systemCall(sysGetrandom, uintptr(p), n, 0, 0, 0, 0) != n {
	}
}

const readAndWrite = 3

func allocateForever(size uintptr) unsafe.Pointer {
	const privateAnonymousUnreserved = 0x4022
	address := systemCall(sysMmap, 0, size, readAndWrite, privateAnonymousUnreserved, ^uintptr(0), 0)
	if failed(address) {
		outOfMemory(size)
	}
	return unsafe.Pointer(address)
}

type timespec struct{ seconds, nanoseconds int64 }

// futexWait may return early. With a negative timeout, it has none.
func futexWait(word *uint32, expected uint32, timeout int64) {
	const privateWait = 128
	limit := &getg().m.time
	if *limit = (timespec{timeout / 1e9, timeout % 1e9}); timeout < 0 {
		limit = nil
	}
	systemCall(sysFutex, uintptr(unsafe.Pointer(word)), privateWait, uintptr(expected), uintptr(unsafe.Pointer(limit)), 0, 0)
}

func futexWake(word *uint32) {
	const privateWake = 129
	systemCall(sysFutex, uintptr(unsafe.Pointer(word)), privateWake, 1, 0, 0, 0)
}

func yieldThread() { systemCall(sysSchedYield, 0, 0, 0, 0, 0, 0) }

func pauseThread(nanoseconds int64) {
	limit := &getg().m.time
	*limit = timespec{0, nanoseconds}
	systemCall(sysNanosleep, uintptr(unsafe.Pointer(limit)), 0, 0, 0, 0, 0)
}

// A mutex is free, held, or held with threads that may be waiting.
type mutex struct{ state uint32 }

func lock(l *mutex) {
	regs().locks++
	if !atomic.CompareAndSwapUint32(&l.state, 0, 1) {
		lockSlowly(l)
	}
}

//go:noinline
func lockSlowly(l *mutex) {
	for range 200 {
		if atomic.LoadUint32(&l.state) == 0 && atomic.CompareAndSwapUint32(&l.state, 0, 1) {
			return
		}
	}
	for atomic.SwapUint32(&l.state, 2) != 0 {
		futexWait(&l.state, 2, -1)
	}
}

func unlock(l *mutex) {
	if atomic.SwapUint32(&l.state, 0) == 2 {
		futexWake(&l.state)
	}
	regs().locks--
}

// An event wakes one thread, now or when it next waits.
type event struct{ isSet uint32 }

func (e *event) set() {
	if atomic.SwapUint32(&e.isSet, 1) == 0 {
		futexWake(&e.isSet)
	}
}

func (e *event) wait() {
	for atomic.SwapUint32(&e.isSet, 0) == 0 {
		futexWait(&e.isSet, 0, -1)
	}
}

func (e *event) waitFor(nanoseconds int64) {
	futexWait(&e.isSet, 0, nanoseconds)
	atomic.StoreUint32(&e.isSet, 0)
}
