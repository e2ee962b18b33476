package runtime

const (
	sysWrite            = 1
	sysMmap             = 9
	sysMprotect         = 10
	sysMunmap           = 11
	sysSigaction        = 13
	sysSigprocmask      = 14
	sysSchedYield       = 24
	sysMadvise          = 28
	sysNanosleep        = 35
	sysGetpid           = 39
	sysClone            = 56
	sysExit             = 60
	sysFcntl            = 72
	sysGettimeofday     = 96
	sysSigaltstack      = 131
	sysGettid           = 186
	sysFutex            = 202
	sysSchedGetaffinity = 204
	sysClockGettime     = 228
	sysExitGroup        = 231
	sysEpollCtl         = 233
	sysTgkill           = 234
	sysEpollPwait       = 281
	sysEpollCreate      = 291
	sysGetrandom        = 318

	vdsoClockGettime = "__vdso_clock_gettime"

	// Offsets in a signal's context. There is no link register.
	contextPC, contextSP, contextLink = 168, 160, 0
	// What stubSwitch leaves on the stack, and where the return address is in that.
	switchBytes, switchReturnAt = 48, 40
	// What a call pushes.
	pushedBytes = 8
)

// The kernel packs it.
type epollEvent struct {
	events uint32
	data   [2]uint32
}
