package runtime

import (
	"structs"
	"unsafe"
)

// What the runtime asks of a WASI host. There is one thread, so locks do nothing.

type mutex struct{}

func lock(*mutex)   {}
func unlock(*mutex) {}

//go:wasmimport wasi_snapshot_preview1 proc_exit
func wasiExit(code int32)

//go:wasmimport wasi_snapshot_preview1 fd_write
//go:noescape
func wasiWrite(fd int32, pieces *wasiBytes, count uint32, written *uint32) uint32

//go:wasmimport wasi_snapshot_preview1 clock_time_get
//go:noescape
func wasiClock(clock uint32, precision uint64, time *int64) uint32

//go:wasmimport wasi_snapshot_preview1 random_get
//go:noescape
func wasiRandom(bytes unsafe.Pointer, count uint32) uint32

//go:wasmimport wasi_snapshot_preview1 args_sizes_get
//go:noescape
func wasiArgumentSizes(count, bytes *uint32) uint32

//go:wasmimport wasi_snapshot_preview1 args_get
//go:noescape
func wasiArguments(pointers *uint32, text *byte) uint32

//go:wasmimport wasi_snapshot_preview1 environ_sizes_get
//go:noescape
func wasiEnvironmentSizes(count, bytes *uint32) uint32

//go:wasmimport wasi_snapshot_preview1 environ_get
//go:noescape
func wasiEnvironment(pointers *uint32, text *byte) uint32

type wasiBytes struct {
	_              structs.HostLayout
	address, count uint32
}

// What the host reads and writes is here, since a crash may leave no room for a frame.
var host struct {
	bytes        wasiBytes
	count, total uint32
	time         int64
}

func exit(code int32) {
	for {
		wasiExit(code)
	}
}

func write(fd uintptr, p unsafe.Pointer, count int32) int32 {
	host.bytes.address, host.bytes.count = uint32(uintptr(p)), uint32(count)
	if wasiWrite(int32(fd), &host.bytes, 1, &host.count) != 0 {
		return -1
	}
	return int32(host.count)
}

func writeError(text []byte) {
	for len(text) > 0 {
		count := write(2, unsafe.Pointer(&text[0]), int32(len(text)))
		if count <= 0 {
			return
		}
		text = text[count:]
	}
}

func readClock(clock uint32) int64 {
	if wasiClock(clock, 0, &host.time) != 0 {
		throw("clock_time_get failed")
	}
	return host.time
}

// A host's clock may start at zero, which stands for no time.
func nanotime() int64 { return readClock(1) + 1 }

//aloop:provides syscall.now
func walltime() (int64, int32) {
	now := readClock(0)
	return now / 1e9, int32(now % 1e9)
}

func readRandom(p unsafe.Pointer, count uintptr) {
	if wasiRandom(p, uint32(count)) != 0 {
		throw("random_get failed")
	}
}

var onlyRandom randomState

func threadRandom() *randomState { return &onlyRandom }

// readStrings gives the arguments, or else the environment.
//
//go:noinline
func readStrings(areArguments bool) []string {
	if areArguments {
		wasiArgumentSizes(&host.count, &host.total)
	} else {
		wasiEnvironmentSizes(&host.count, &host.total)
	}
	if host.count == 0 {
		return nil
	}
	pointers, text, strings := make([]uint32, host.count), (*byte)(mallocgc(uintptr(host.total), nil, true)), make([]string, host.count)
	if areArguments {
		wasiArguments(&pointers[0], text)
	} else {
		wasiEnvironment(&pointers[0], text)
	}
	for index, pointer := range pointers {
		strings[index] = cString((*byte)(unsafe.Pointer(uintptr(pointer))))
	}
	return strings
}

//aloop:provides syscall.Getpagesize
func getpagesize() int { return memoryPageBytes }

// There are no signals.
//
//aloop:provides os.sigpipe os/signal.signalWaitUntilIdle
func noSignal() {}

//aloop:provides os/signal.signal_enable os/signal.signal_disable os/signal.signal_ignore
func chooseSignal(uint32) {}

//aloop:provides os/signal.signal_ignored
func isSignalIgnored(uint32) bool { return false }

var waitingForSignal = waitReason{"signal", false}

//aloop:provides os/signal.signal_recv
func receiveSignal() uint32 {
	park(&waitingForSignal)
	return 0
}
