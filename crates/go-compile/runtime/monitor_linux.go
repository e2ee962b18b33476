package runtime

import "sync/atomic"

// The monitor is a thread without a processor. It watches the others, and the time. A program that starts no goroutine
// and no timer has none.
var monitor struct {
	isStarted, isResting atomic.Bool
	wake                 event
	// When the first timer is due, and when the monitor will next look. The first is zero if there is no timer.
	alarm, looksAt atomic.Int64
	timerGoroutine worker
}

const (
	shortestTick = 50e3
	longestTick  = 5e6
	timeSlice    = 10e6
)

func startMonitor() {
	if !monitor.isStarted.Load() && monitor.isStarted.CompareAndSwap(false, true) {
		startThread(watch, 0, nil)
	}
}

// rouseMonitor is called when a processor stops being idle.
func rouseMonitor() {
	if monitor.isResting.Load() {
		monitor.isResting.Store(false)
		monitor.wake.set()
	}
}

func watch(uintptr) {
	for tick := int64(shortestTick); ; {
		now := nanotime()
		lock(&sched.lock)
		hasActed := !sched.isStopping.Load() && checkProcessors(now)
		isResting := sched.idleCount.Load() == sched.count
		monitor.isResting.Store(isResting)
		unlock(&sched.lock)
		if tick = min(2*tick, longestTick); hasActed || isResting {
			tick = shortestTick
		}
		if hasActed && hasWork() {
			wakeProcessor()
		}
		until := now + tick
		if isResting {
			until = never
		}
		// A timer that is set after this store wakes the monitor, and one that is set before is seen.
		monitor.looksAt.Store(never)
		if alarm := monitor.alarm.Load(); alarm > now {
			until = min(until, alarm)
		} else if alarm != 0 {
			monitor.timerGoroutine.rouse()
		}
		monitor.looksAt.Store(until)
		monitor.wake.waitFor(until - now)
	}
}

// checkProcessors tells whether it made work available.
func checkProcessors(now int64) (hasActed bool) {
	for _, pp := range sched.all[:sched.count] {
		turns, calls := atomic.LoadUint32(&pp.turns), atomic.LoadUint32(&pp.calls)
		if turns != pp.seenTurns {
			pp.seenTurns, pp.seenAt = turns, now
		} else if atomic.LoadUint32(&pp.status) != processorIdle {
			if sched.idle != nil && pp.demoteNext() {
				hasActed = true
			} else if ran := now - pp.seenAt; ran > timeSlice && sched.idle == nil && (pp.next != 0 || hasWork()) {
				pp.preempt(ran > timeSlice+longestTick)
			}
		}
		if calls == pp.seenCalls && pp.takeFromCall() {
			hasActed = true
		}
		pp.seenCalls = calls
	}
	return hasActed
}

// setAlarm is called with the timers locked.
func setAlarm(when int64) {
	if when == never && len(timers.heap) == 0 {
		when = 0
	}
	// An alarm that has rung is not waited for, so the monitor must hear of the next.
	if monitor.alarm.Swap(when) != when && when != 0 && when < monitor.looksAt.Load() {
		monitor.wake.set()
	}
}

// awaitsEvents tells whether anything but a goroutine can wake one.
func awaitsEvents() bool { return monitor.alarm.Load() != 0 || pollWaiters.Load() != 0 }

// A worker is a goroutine of the runtime that sleeps until it is needed.
type worker struct {
	g     *g
	state atomic.Uint32
}

const (
	workerAbsent = iota
	workerBusy
	workerWanted
	workerAsleep
)

var workerIdle = waitReason{"idle", false}

func (w *worker) start(work func()) {
	if w.state.Load() != workerAbsent || !w.state.CompareAndSwap(workerAbsent, workerBusy) {
		return
	}
	w.g = newGoroutine(func() {
		for {
			if work(); w.state.CompareAndSwap(workerBusy, workerAsleep) {
				park(&workerIdle)
			}
			w.state.Store(workerBusy)
		}
	}, true)
	launch(w.g)
}

func (w *worker) rouse() {
	if w.state.Swap(workerWanted) == workerAsleep && wakeParked(w.g) {
		sched.queue.add(w.g)
		wakeProcessor()
	}
}

func startTimers() { monitor.timerGoroutine.start(runTimers) }

func runTimers() { timers.heap.runDue(nanotime()) }

var finalizerGoroutine worker

func startFinalizers() {
	if specials.due != nil {
		finalizerGoroutine.start(runFinalizers)
		finalizerGoroutine.rouse()
	}
}

func runFinalizers() {
	for runDueSpecials() {
	}
}

func letFinalizersRun() { yield() }
