package runtime

import (
	"internal/profilerecord"
	"unsafe"
)

// There is no profiler or tracer. The profile of goroutines is real, the others are empty, and starting to sample the
// processor or to trace is refused.

// MemProfileRate has no effect.
var MemProfileRate = 512 * 1024

// A StackRecord is the return addresses of a stack, up to the first zero.
type StackRecord struct{ Stack0 [32]uintptr }

// Stack gives the addresses.
func (r *StackRecord) Stack() []uintptr { return upToZero(&r.Stack0) }

func upToZero(addresses *[32]uintptr) []uintptr {
	n := 0
	for n < len(addresses) && addresses[n] != 0 {
		n++
	}
	return addresses[:n]
}

// A MemProfileRecord counts what was allocated from one stack.
type MemProfileRecord struct {
	AllocBytes, FreeBytes, AllocObjects, FreeObjects int64
	Stack0                                           [32]uintptr
}

func (r *MemProfileRecord) InUseBytes() int64   { return r.AllocBytes - r.FreeBytes }
func (r *MemProfileRecord) InUseObjects() int64 { return r.AllocObjects - r.FreeObjects }
func (r *MemProfileRecord) Stack() []uintptr    { return upToZero(&r.Stack0) }

// A BlockProfileRecord counts the waits from one stack.
type BlockProfileRecord struct {
	Count, Cycles int64
	StackRecord
}

func MemProfile([]MemProfileRecord, bool) (int, bool) { return 0, true }
func BlockProfile([]BlockProfileRecord) (int, bool)   { return 0, true }
func MutexProfile([]BlockProfileRecord) (int, bool)   { return 0, true }
func ThreadCreateProfile([]StackRecord) (int, bool)   { return 0, true }
func SetBlockProfileRate(int)                         {}
func SetMutexProfileFraction(int) int                 { return 0 }
func CPUProfile() []byte                              { panic("CPUProfile no longer available") }
func StartTrace() error                               { return errorString("aloop's runtime has no tracer") }
func StopTrace()                                      {}

// SetCPUProfileRate says that it cannot.
func SetCPUProfileRate(hertz int) {
	if hertz > 0 {
		print("runtime: aloop's runtime has no profiler; use perf\n")
	}
}

// ReadTrace gives nothing.
//
//aloop:provides runtime/trace.runtime_readTrace
func ReadTrace() []byte { return nil }

// GoroutineProfile gives the stack of each goroutine, if there is room for all.
func GoroutineProfile(out []StackRecord) (int, bool) {
	stacks := make([]profilerecord.StackRecord, len(out))
	n, fits := pprof_goroutineProfileWithLabels(stacks, nil)
	for index := 0; fits && index < n; index++ {
		clear(out[index].Stack0[copy(out[index].Stack0[:], stacks[index].Stack):])
	}
	return n, fits
}

func pprof_goroutineProfileWithLabels(out []profilerecord.StackRecord, labels []unsafe.Pointer) (n int, fits bool) {
	const deepest = 128
	room := make([]uintptr, deepest*len(out))
	forEachGoroutine(func(gp *g) {
		if n < len(out) {
			own := room[n*deepest : (n+1)*deepest]
			if out[n].Stack = own[:callersOf(gp, 0, own)]; n < len(labels) {
				labels[n] = gp.labels
			}
		}
		n++
	})
	return n, n <= len(out)
}

//aloop:provides runtime.pprof_blockProfileInternal runtime.pprof_mutexProfileInternal runtime.pprof_threadCreateInternal
func emptyProfile(slice) (int, bool) { return 0, true }

func pprof_memProfileInternal(slice, bool) (int, bool)              { return 0, true }
func pprof_goroutineLeakProfileWithLabels(slice, slice) (int, bool) { return 0, true }
func pprof_fpunwindExpand(to, from []uintptr) int                   { return copy(to, from) }
func pprof_makeProfStack() []uintptr                                { return make([]uintptr, 128) }

//aloop:provides runtime/pprof.readProfile
func readProfile() (data []uint64, tags []unsafe.Pointer, isAtEnd bool) { return nil, nil, true }

//aloop:provides runtime/pprof.runtime_cyclesPerSecond runtime/trace.runtime_traceClockUnitsPerSecond
func nanosecondsPerSecond() int64 { return 1e9 }

func traceClockNow() int64 { return nanotime() }
func traceAdvance(bool)    {}

//aloop:provides runtime/pprof.runtime_goroutineleakcount
func leakedGoroutines() int { return 0 }

//aloop:provides runtime/pprof.runtime_goroutineLeakGC
func collectForLeaks() { GC() }

//aloop:provides runtime/pprof.runtime_expandFinalInlineFrame
func expandFinalInlineFrame(stack []uintptr) []uintptr { return stack }

//aloop:provides runtime/trace.userTaskCreate
func traceTask(_, _ uint64, _ string) {}

//aloop:provides runtime/trace.userTaskEnd
func traceTaskEnd(uint64) {}

//aloop:provides runtime/trace.userRegion
func traceRegion(_, _ uint64, _ string) {}

//aloop:provides runtime/trace.userLog
func traceLog(_ uint64, _, _ string) {}

//aloop:provides runtime/debug.WriteHeapDump
func writeHeapDump(uintptr) { throw("aloop's runtime cannot write a heap dump") }
