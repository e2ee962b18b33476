package runtime

import (
	"sync/atomic"
	"unsafe"
)

const (
	processorIdle = iota
	processorRunning
	// Its thread is in a system call, and another may take it. The status then also has the number of the call.
	processorInCall
)

const maxProcessors = 1024

// A p is the right to run Go code. It is outside the heap, followed by its cache.
type p struct {
	status uint32
	index  int32
	m      *m
	queue  runQueue
	// The address of a goroutine that was woken by the running one, and runs after it. No thread is woken for it,
	// since the waker mostly blocks soon. If it does not, the monitor moves it to the queue.
	next uintptr
	// How many goroutines it has started to run, and how many system calls those have made.
	turns, calls uint32
	// What the monitor saw of those, and since when.
	seenTurns, seenCalls uint32
	seenAt               int64
	nextIdle             *p
	dead                 *g
	deadCount            int32
	cache                cache
}

type runQueue struct {
	lock  mutex
	count int32
	queue
}

func (q *runQueue) isEmpty() bool { return atomic.LoadInt32(&q.count) == 0 }

func (q *runQueue) add(gp *g) {
	lock(&q.lock)
	q.push(gp)
	q.count++
	unlock(&q.lock)
}

func (q *runQueue) take() *g {
	if q.isEmpty() {
		return nil
	}
	lock(&q.lock)
	gp := q.pop()
	if gp != nil {
		q.count--
	}
	unlock(&q.lock)
	return gp
}

var sched struct {
	lock mutex
	// The first count of them are in use.
	all         [maxProcessors]*p
	count, made int32
	idle        *p
	idleThreads *m
	idleCount   atomic.Int32
	searching   atomic.Int32
	// For goroutines that became ready on a thread without a processor.
	queue      runQueue
	isStopping atomic.Bool
	// The goroutines in system calls that have lost their processors.
	away          int
	mainHasExited bool
}

var processorCount int

// NumCPU is the number of processors that the process could use when it started.
func NumCPU() int { return processorCount }

func processorIndex() int { return int(getg().m.p.index) }

func cacheCount() int { return int(sched.made) }

func cacheAt(index int) *cache { return &sched.all[index].cache }

// setProcessors is called with the world stopped. The thread ends up with the first.
func setProcessors(count int32) {
	mp := getg().m
	for ; sched.made < count; sched.made++ {
		pp := (*p)(allocateForever(unsafe.Sizeof(p{}) + cacheBytes()))
		pp.index, sched.all[sched.made] = sched.made, pp
	}
	lock(&sched.lock)
	sched.idle, sched.count = nil, count
	sched.idleCount.Store(0)
	for index := sched.made - 1; index >= 0; index-- {
		pp := sched.all[index]
		pp.demoteNext()
		for index >= count && !pp.queue.isEmpty() {
			sched.queue.add(pp.queue.take())
		}
		if pp.status = processorIdle; index > 0 && index < count {
			pp.makeIdle()
		}
	}
	mp.acquire(sched.all[0])
	unlock(&sched.lock)
}

// GOMAXPROCS sets how many goroutines may run at once, if n is above zero, and gives the number before.
func GOMAXPROCS(n int) int {
	old := int(atomic.LoadInt32(&sched.count))
	if n > 0 && n != old {
		whileStopped(func() { setProcessors(int32(min(n, maxProcessors))) })
	}
	return old
}

// SetDefaultGOMAXPROCS goes back to one for each processor.
func SetDefaultGOMAXPROCS() { GOMAXPROCS(processorCount) }

func (mp *m) acquire(pp *p) {
	mp.p, pp.m, mp.g0.cache = pp, mp, &pp.cache
	atomic.StoreUint32(&pp.status, processorRunning)
}

// makeIdle and takeIdle are called with the scheduler locked.
func (pp *p) makeIdle() {
	atomic.StoreUint32(&pp.status, processorIdle)
	pp.m, pp.nextIdle, sched.idle = nil, sched.idle, pp
	sched.idleCount.Add(1)
}

func takeIdle() *p {
	pp := sched.idle
	if pp == nil || sched.isStopping.Load() {
		return nil
	}
	sched.idle, pp.status = pp.nextIdle, processorRunning
	sched.idleCount.Add(-1)
	rouseMonitor()
	return pp
}

func (pp *p) takeNext() *g {
	if atomic.LoadUintptr(&pp.next) == 0 {
		return nil
	}
	return (*g)(unsafe.Pointer(atomic.SwapUintptr(&pp.next, 0)))
}

// demoteNext puts it where other threads look.
func (pp *p) demoteNext() bool {
	gp := pp.takeNext()
	if gp != nil {
		pp.queue.add(gp)
	}
	return gp != nil
}

func hasWork() bool {
	for _, pp := range sched.all[:sched.count] {
		if !pp.queue.isEmpty() {
			return true
		}
	}
	return !sched.queue.isEmpty()
}

// wakeProcessor sets an idle one searching for work, unless one is.
func wakeProcessor() {
	if sched.idleCount.Load() == 0 || sched.searching.Load() != 0 || !sched.searching.CompareAndSwap(0, 1) {
		return
	}
	lock(&sched.lock)
	pp, mp := takeIdle(), sched.idleThreads
	if pp == nil {
		// Under the lock, so that one which goes idle next does not count on this search.
		sched.searching.Add(-1)
	} else if mp != nil {
		sched.idleThreads = mp.nextIdle
	}
	if unlock(&sched.lock); pp != nil && mp == nil {
		startThread(schedule, 0, pp)
	} else if pp != nil {
		mp.p, mp.isSearching = pp, true
		mp.wake.set()
	}
}

// release makes a processor idle, and sees that no work is left waiting.
func (pp *p) release() {
	pp.demoteNext()
	lock(&sched.lock)
	pp.makeIdle()
	isStuck := sched.idleCount.Load() == sched.count && sched.away == 0 && !awaitsEvents() && !hasWork()
	if unlock(&sched.lock); isStuck {
		deadlock(sched.mainHasExited)
	} else if hasWork() {
		wakeProcessor()
	}
}

// takeFromCall is called with the scheduler locked.
func (pp *p) takeFromCall() bool {
	status := atomic.LoadUint32(&pp.status)
	if status&3 != processorInCall || !atomic.CompareAndSwapUint32(&pp.status, status, processorIdle) {
		return false
	}
	sched.away++
	pp.demoteNext()
	pp.makeIdle()
	return true
}

// preempt is called with the scheduler locked. A signal also stops a loop that makes no calls.
func (pp *p) preempt(signals bool) {
	if mp := pp.m; mp != nil {
		if gp := mp.current; gp != nil {
			atomic.StoreUintptr(&gp.limit, askToYield)
			if signals {
				signalThread(mp, signalPreempt)
			}
		}
	}
}

// stopWorld leaves the thread's own processor as the only one that is not idle. It fails if another thread is at it.
func stopWorld() bool {
	if !sched.isStopping.CompareAndSwap(false, true) {
		return false
	}
	for attempt := 0; ; attempt++ {
		const patience = 20
		lock(&sched.lock)
		for _, pp := range sched.all[:sched.count] {
			if pp != getg().m.p && !pp.takeFromCall() {
				pp.preempt(attempt >= patience)
			}
		}
		isStopped := sched.idleCount.Load() == sched.count-1
		if unlock(&sched.lock); isStopped {
			return true
		} else if attempt < patience {
			yieldThread()
		} else {
			pauseThread(20e3)
		}
	}
}

func startWorld() {
	if sched.isStopping.Store(false); hasWork() {
		wakeProcessor()
	}
}
