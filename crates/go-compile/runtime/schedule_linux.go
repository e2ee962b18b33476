package runtime

import (
	"sync/atomic"
	"unsafe"
)

// What a goroutine asks when it switches to its thread's scheduler.
const (
	requestCall = iota
	requestStack
	requestStackOrYield
	requestYield
	requestPark
	requestProcessor
	requestEnd
)

//go:nosplit
func toScheduler(request uint8) {
	gp := (*g)(unsafe.Pointer(regs()))
	mp := gp.m
	if gp != mp.current {
		// The system stack itself has run out.
		systemCall(sysExitGroup, 2, 0, 0, 0, 0, 0)
	}
	mp.request = request
	stubSwitch(&gp.sp, mp.g0.sp, &mp.g0)
}

// onSystemStack makes a call on a stack that need not grow. The goroutine keeps its thread and its processor.
func onSystemStack(call func(a, b uintptr) uintptr, a, b uintptr) uintptr {
	mp := getg().m
	if !isOnGoroutine() {
		return call(a, b)
	}
	mp.call, mp.first, mp.other = call, a, b
	toScheduler(requestCall)
	return mp.first
}

func yield()   { toScheduler(requestYield) }
func suspend() { toScheduler(requestPark) }

func endGoroutine() {
	retire(getg())
	toScheduler(requestEnd)
}

// launch lets a new goroutine run, on another processor if one is idle.
func launch(gp *g) {
	startMonitor()
	getg().m.p.queue.add(gp)
	wakeProcessor()
}

func resume(gp *g) {
	pp := getg().m.p
	if pp == nil {
		sched.queue.add(gp)
	} else if older := atomic.SwapUintptr(&pp.next, uintptr(unsafe.Pointer(gp))); older != 0 {
		pp.queue.add((*g)(unsafe.Pointer(older)))
	} else {
		return
	}
	wakeProcessor()
}

func schedule(uintptr) {
	mp := getg().m
	for mp.acquire(mp.p); ; {
		gp := mp.locked
		if gp != nil {
			mp.waitForOwnTurn()
		} else if gp = mp.findWork(); gp.thread != nil {
			gp.thread.handed, mp.p = mp.p, nil
			gp.thread.wake.set()
			mp.sleep()
			continue
		}
		mp.run(gp)
	}
}

// waitForOwnTurn gives up the processor, until a thread that takes this one's goroutine from a queue hands over its own.
func (mp *m) waitForOwnTurn() {
	if pp := mp.p; pp != nil {
		mp.p = nil
		pp.release()
	}
	mp.wake.wait()
	mp.acquire(mp.handed)
}

func (mp *m) sleep() {
	lock(&sched.lock)
	mp.nextIdle, sched.idleThreads = sched.idleThreads, mp
	unlock(&sched.lock)
	mp.wake.wait()
	mp.acquire(mp.p)
}

func (mp *m) findWork() *g {
	for {
		var gp *g
		if mp.p != nil && !sched.isStopping.Load() {
			gp = mp.p.findWork()
		}
		if mp.isSearching {
			mp.isSearching = false
			if sched.searching.Add(-1); gp != nil && hasWork() {
				wakeProcessor()
			}
		}
		if gp != nil {
			return gp
		}
		if pp := mp.p; pp != nil {
			mp.p = nil
			pp.release()
		}
		mp.sleep()
	}
}

func (pp *p) findWork() (gp *g) {
	// Now and then the queues go first, so that goroutines which wake each other do not starve them.
	if pp.turns%61 == 0 {
		if gp = sched.queue.take(); gp != nil {
			return gp
		} else if gp = pp.queue.take(); gp != nil {
			return gp
		}
	}
	if gp = pp.takeNext(); gp != nil {
		return gp
	} else if gp = pp.queue.take(); gp != nil {
		return gp
	} else if gp = sched.queue.take(); gp != nil {
		return gp
	}
	for step := int32(1); step < sched.count; step++ {
		victim := &sched.all[(pp.index+step)%sched.count].queue
		if gp = victim.take(); gp != nil {
			for count := min(atomic.LoadInt32(&victim.count)/2, 64); count > 0; count-- {
				if more := victim.take(); more != nil {
					pp.queue.add(more)
				}
			}
			return gp
		}
	}
	return nil
}

// run goes on until the goroutine is in a queue, waits, or has ended.
func (mp *m) run(gp *g) {
	mp.p.turns++
	if collector.stress != 0 && gp.callSP == 0 {
		moveStack(gp, gp.stackTop-uintptr(gp.stack))
	}
	gp.m, gp.limit, gp.callSP, mp.current = mp, gp.runtimeLimit, 0, gp
	for {
		gp.cache = &mp.p.cache
		stubSwitch(&mp.g0.sp, gp.sp, gp)
		switch mp.request {
		case requestCall:
			mp.first = mp.call(mp.first, mp.other)
			continue
		case requestStack, requestStackOrYield:
			if mp.request == requestStack || atomic.SwapUintptr(&gp.limit, gp.runtimeLimit) != askToYield {
				moveStack(gp, 2*(gp.stackTop-uintptr(gp.stack)))
				continue
			} else if gp.locks > 0 {
				continue
			}
			mp.requeue(gp)
		case requestYield:
			mp.requeue(gp)
		case requestPark:
			if mp.current = nil; !finishParking(gp) {
				mp.current = gp
				continue
			}
		case requestProcessor:
			if mp.returnFromCall(gp) {
				gp.callSP = 0
				continue
			}
		case requestEnd:
			mp.bury(gp)
		}
		return
	}
}

// requeue puts it behind all that wait.
func (mp *m) requeue(gp *g) {
	mp.current = nil
	if waiting := sched.queue.take(); waiting != nil {
		mp.p.queue.add(waiting)
	}
	mp.p.queue.add(gp)
	if atomic.LoadInt32(&mp.p.queue.count) > 1 || atomic.LoadUintptr(&mp.p.next) != 0 {
		wakeProcessor()
	}
}

// returnFromCall tells whether the thread has got a processor. If not, the goroutine is queued.
func (mp *m) returnFromCall(gp *g) bool {
	lock(&sched.lock)
	sched.away--
	pp := takeIdle()
	if mp.p = nil; pp == nil {
		mp.current = nil
		sched.queue.add(gp)
	} else {
		mp.acquire(pp)
	}
	if unlock(&sched.lock); pp == nil {
		wakeProcessor()
	}
	return pp != nil
}

func (mp *m) bury(gp *g) {
	const mostKept, largestKept = 256, 32 << 10
	pp := mp.p
	mp.current, gp.status, gp.thread, gp.threadLocks = nil, statusDead, nil, 0
	sched.mainHasExited = sched.mainHasExited || gp.id == 1
	if pp.deadCount < mostKept && gp.stackTop-uintptr(gp.stack) <= largestKept {
		gp.link, pp.dead, pp.deadCount = pp.dead, gp, pp.deadCount+1
	}
	// A goroutine may have changed the thread that it had locked, so no other may get it.
	if mp.locked != nil {
		pp.release()
		for mp.id == processID {
			mp.wake.wait()
		}
		threads.count.Add(-1)
		systemCall(sysExit, 0, 0, 0, 0, 0, 0)
	}
}

func reuseGoroutine() *g {
	pp := getg().m.p
	gp := pp.dead
	if gp != nil {
		pp.dead, pp.deadCount, gp.link = gp.link, pp.deadCount-1, nil
	}
	return gp
}

func forgetDeadGoroutines() {
	for _, pp := range sched.all[:sched.made] {
		pp.dead, pp.deadCount = nil, 0
	}
}

//aloop:provides internal/sync.runtime_canSpin
func canSpin(attempts int) bool {
	pp := getg().m.p
	return attempts < 4 && processorCount > 1 && sched.count-sched.idleCount.Load() > 1 && pp.queue.isEmpty() && pp.next == 0
}

//aloop:provides internal/sync.runtime_doSpin
func spin() {
	for range 100 {
		sched.searching.Load()
	}
}
