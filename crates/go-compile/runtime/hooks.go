package runtime

import (
	"sync/atomic"
	"unsafe"
)

// Small things that the library asks of the runtime.

//aloop:provides sync.runtime_procUnpin sync/atomic.runtime_procUnpin
func procUnpin() { regs().locks-- }

//aloop:provides sync.runtime_procPin sync/atomic.runtime_procPin
func procPin() int {
	regs().locks++
	return processorIndex()
}

//aloop:provides internal/sync.runtime_nanotime
func monotonicTime() int64 { return nanotime() }

//aloop:provides sync.runtime_LoadAcquintptr
//aloop:inline
func loadWord(p *uintptr) uintptr { return atomic.LoadUintptr(p) }

//aloop:provides sync.runtime_StoreReluintptr
//aloop:inline
func storeWord(p *uintptr, word uintptr) { atomic.StoreUintptr(p, word) }

//aloop:provides syscall.Exit
func exitProcess(code int) { exit(int32(code)) }

//aloop:provides os.runtime_beforeExit
func beforeExit(int) {}

//aloop:provides crypto/internal/fips140.getIndicator
func fipsIndicator() uint8 { return getg().fipsIndicator }

//aloop:provides crypto/internal/fips140.setIndicator
func setFIPSIndicator(indicator uint8) { getg().fipsIndicator = indicator }

//aloop:provides crypto/fips140.isBypassed
func bypassesFIPS() bool { return getg().fipsBypass }

//aloop:provides crypto/fips140.setBypass
func bypassFIPS() { getg().fipsBypass = true }

//aloop:provides crypto/fips140.unsetBypass
func stopBypassingFIPS() { getg().fipsBypass = false }

// These only mark gc's binaries, or switch a mode of the processor that is never used here.
//
//aloop:provides crypto/internal/boring/sig.StandardCrypto crypto/internal/boring/sig.FIPSOnly
//aloop:provides crypto/subtle.setDITDisabled os.ignoreSIGSYS os.restoreSIGSYS
func nothing() {}

//aloop:provides crypto/subtle.setDITEnabled
func wasDITEnabled() bool { return false }

// The library is read without its assembly, so it is told of no features.
//
//aloop:provides internal/cpu.cpuid vendor/golang.org/x/sys/cpu.cpuid
func cpuid(_, _ uint32) (a, b, c, d uint32) { return }

//aloop:provides internal/cpu.xgetbv vendor/golang.org/x/sys/cpu.xgetbv
func xgetbv() (a, d uint32) { return }

//aloop:provides runtime/debug.setPanicOnFault
func setPanicOnFault(panics bool) (old bool) {
	old, getg().panicsOnFault = getg().panicsOnFault, panics
	return old
}

//aloop:provides runtime/pprof.runtime_setProfLabel
func setLabels(labels unsafe.Pointer) { getg().labels = labels }

//aloop:provides runtime/pprof.runtime_getProfLabel
func labels() unsafe.Pointer { return getg().labels }

// NumCgoCall is zero, since there is no cgo.
func NumCgoCall() int64 { return 0 }

// SetCgoTraceback does nothing, since there is no cgo.
func SetCgoTraceback(version int, traceback, context, symbolizer unsafe.Pointer) {}

// The tests of the library ask for these.

var haveHighResSleep = true

// It has nothing to tell, since no object here has gc's bitmap.
//
//aloop:provides reflect.gcbits
func gcbits(any) []byte { return nil }

//aloop:provides sync_test.runtime_blockUntilEmptyCleanupQueue unique.runtime_blockUntilEmptyCleanupQueue
func waitForCleanups(timeout int64) bool {
	for start := nanotime(); specials.due != nil || specials.isRunning; yield() {
		if nanotime()-start > timeout {
			return false
		}
	}
	return true
}
