package runtime

const (
	sysEpollCreate      = 20
	sysEpollCtl         = 21
	sysEpollPwait       = 22
	sysFcntl            = 25
	sysWrite            = 64
	sysExit             = 93
	sysExitGroup        = 94
	sysFutex            = 98
	sysNanosleep        = 101
	sysClockGettime     = 113
	sysSchedGetaffinity = 123
	sysSchedYield       = 124
	sysTgkill           = 131
	sysSigaltstack      = 132
	sysSigaction        = 134
	sysSigprocmask      = 135
	sysGettimeofday     = 169
	sysGetpid           = 172
	sysGettid           = 178
	sysMunmap           = 215
	sysClone            = 220
	sysMmap             = 222
	sysMprotect         = 226
	sysMadvise          = 233
	sysGetrandom        = 278

	vdsoClockGettime = "__kernel_clock_gettime"

	// Offsets in a signal's context.
	contextPC, contextSP, contextLink = 440, 432, 424
	// What stubSwitch leaves on the stack, and where the return address is in that.
	switchBytes, switchReturnAt = 160, 8
	// What a call pushes.
	pushedBytes = 0
)

type epollEvent struct {
	events, _ uint32
	data      [2]uint32
}
