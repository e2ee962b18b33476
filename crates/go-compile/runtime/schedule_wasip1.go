package runtime

// Goroutines take turns on the one thread, and each runs until it waits or yields.

// Why a goroutine has unwound.
const (
	requestNothing = iota
	requestLanding
	requestSwitch
	requestEnd
)

var liveRegisters registers

var sched struct {
	current *g
	// It stands for the scheduler, which runs timers.
	g0      g
	queue   queue
	dead    *g
	request uint8
	landing *anchor
	turns   uint32
	// It readies those whose time or file is ready, and tells whether any still could be. Timers and files set it.
	poll          func(mayBlock bool) bool
	isFinalizing  bool
	mainHasExited bool
}

// The compiler supplies it: whether the program can start a goroutine. If not, waiting unwinds nothing.
func startsGoroutines() bool

func getg() *g             { return sched.current }
func isOnGoroutine() bool  { return sched.current != &sched.g0 }
func isAskedToYield() bool { return false }
func processorIndex() int  { return 0 }
func cacheCount() int      { return 1 }
func cacheAt(int) *cache   { return regs().cache }
func prepareMachine(*g)    {}

func userGoroutine() *g {
	if !isOnGoroutine() {
		return nil
	}
	return sched.current
}

// The compiler makes it a direct call.
func onSystemStack(run func(a, b uintptr) uintptr, a, b uintptr) uintptr

// The collector's own frames must not take a new segment, which it would then free.
func stopWorld() bool {
	const ample = 1 << 10
	moreFrames(ample)
	regs().locks++
	return true
}

func startWorld() {
	if collector.afterwards != nil {
		collector.afterwards()
	}
	regs().locks--
}

// NumCPU is one.
func NumCPU() int { return 1 }

// GOMAXPROCS is one, whatever is asked.
func GOMAXPROCS(int) int { return 1 }

// SetDefaultGOMAXPROCS does nothing.
func SetDefaultGOMAXPROCS() {}

// LockOSThread does nothing, since there is one thread.
func LockOSThread() {}

// UnlockOSThread does nothing, since there is one thread.
func UnlockOSThread() {}

//aloop:provides runtime/debug.setMaxThreads
func setMaxThreads(int) int { return 1 }

//aloop:provides internal/sync.runtime_canSpin
func canSpin(int) bool { return false }

//aloop:provides internal/sync.runtime_doSpin
func spin() {}

func reuseGoroutine() *g {
	gp := sched.dead
	if gp != nil {
		sched.dead, gp.link = gp.link, nil
	}
	return gp
}

func forgetDeadGoroutines() { sched.dead = nil }

func launch(gp *g) { sched.queue.push(gp) }

func resume(gp *g) {
	if startsGoroutines() {
		sched.queue.push(gp)
	}
}

func stop(request uint8) {
	sched.request = request
	unwind()
}

func suspend() {
	if gp := getg(); !finishParking(gp) {
		return
	} else if startsGoroutines() {
		stop(requestSwitch)
	} else {
		waitAlone(gp)
	}
}

//go:nosplit
func waitAlone(gp *g) {
	regs().locks++
	for gp.parkState == parked {
		waitForEvent()
	}
	regs().locks--
}

func yield() {
	if startsGoroutines() {
		sched.queue.push(getg())
		stop(requestSwitch)
	}
}

func endGoroutine() {
	sched.mainHasExited = sched.mainHasExited || getg().id == 1
	stop(requestEnd)
}

func waitForEvent() {
	if sched.poll == nil || !sched.poll(true) {
		deadlock(sched.mainHasExited)
	}
}

func nextGoroutine() *g {
	// Reading the clock is a call to the host.
	if sched.turns++; sched.turns%32 == 0 && sched.poll != nil {
		sched.poll(false)
	}
	for sched.queue.head == nil {
		waitForEvent()
	}
	return sched.queue.pop()
}

func enter(gp *g) {
	r := regs()
	from := &sched.current.registers
	from.closure, from.frame, from.defers, from.target = r.closure, r.frame, r.defers, r.target
	r.closure, r.frame, r.defers, r.target, sched.current = gp.closure, gp.frame, gp.defers, gp.target, gp
}

// runUntilEnded runs a goroutine, and others while it waits. A host may call an export meanwhile, so it may nest.
//
//go:nosplit
func runUntilEnded(goal *g) {
	outer, id := sched.current, goal.id
	for gp := goal; ; gp = nextGoroutine() {
		if gp.takeTurn() {
			retire(gp)
			enter(&sched.g0)
			if gp.capacity > pageBytes {
				gp.stack, gp.capacity = nil, 0
			}
			gp.status, gp.used, gp.link, sched.dead = statusDead, 0, sched.dead, gp
		} else {
			enter(&sched.g0)
		}
		if goal.status == statusDead || goal.id != id {
			enter(outer)
			return
		}
	}
}

// takeTurn tells whether the goroutine has ended.
//
//go:nosplit
func (gp *g) takeTurn() bool {
	base := spillTop
	for enter(gp); gp.status == statusNew || gp.used != 0; {
		if gp.status == statusNew {
			goexit()
		} else {
			gp.resumeFrame()
		}
		if unwinding == 0 {
			continue
		}
		unwinding = 0
		gp.saveNotedFrames()
		switch spillTop = base; sched.request {
		case requestLanding:
			gp.dropFramesAbove(sched.landing)
		case requestSwitch:
			return false
		case requestEnd:
			return true
		}
	}
	return true
}

// goexit is at the bottom of each stack, under the name that gc has there.
//
//go:noinline
func goexit() {
	gp := getg()
	start := gp.start
	if gp.start, gp.status = nil, statusStarted; start == nil {
		main()
	} else {
		start()
	}
}

func startFinalizers() {
	if startsGoroutines() && specials.due != nil && !sched.isFinalizing {
		sched.isFinalizing = true
		launch(newGoroutine(runFinalizers, true))
	}
}

func runFinalizers() {
	for runDueSpecials() {
	}
	sched.isFinalizing = false
}

// Without goroutines, only package os has finalizers. They close files, and never wait.
func letFinalizersRun() {
	if startsGoroutines() {
		yield()
	} else if collector.specials != nil {
		runFinalizers()
	}
}
