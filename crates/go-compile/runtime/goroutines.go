package runtime

import (
	"sync/atomic"
	"unsafe"
)

const (
	statusNew = iota
	statusStarted
	statusDead
)

// A goroutine may be woken before it has got round to parking.
const (
	notParked = iota
	parked
	wokenEarly
)

type g struct {
	registers
	machine
	segments *segment
	panic    *_panic
	// In a queue of those that can run, or of the dead.
	link    *g
	allLink *g
	start   func()
	bubble  *bubble
	labels  unsafe.Pointer
	// The case that ended its select.
	winner    *selectCase
	id        uint64
	reason    *waitReason
	parkState uint32
	// Set by whoever ends its select.
	selectDone uint32
	status     uint8
	// The runtime's own are not counted or shown.
	isSystem bool
	// Its bubble does not count it as running.
	isIdleInBubble bool
	panicsOnFault  bool
	fipsIndicator  uint8
	fipsBypass     bool
}

type waitReason struct {
	text string
	// Whether only a goroutine of its own bubble can end the wait.
	isDurable bool
}

var (
	allGoroutines *g
	goroutines    struct {
		lock   mutex
		lastID uint64
		// Those of the program that have not ended.
		count atomic.Int32
	}
)

type queue struct {
	head, tail *g
}

func (q *queue) push(gp *g) {
	if gp.link = nil; q.head == nil {
		q.head = gp
	} else {
		q.tail.link = gp
	}
	q.tail = gp
}

func (q *queue) pop() *g {
	gp := q.head
	if gp != nil {
		if q.head, gp.link = gp.link, nil; q.head == nil {
			q.tail = nil
		}
	}
	return gp
}

// newGoroutine makes one that does not run yet.
func newGoroutine(start func(), isSystem bool) *g {
	gp := reuseGoroutine()
	if gp == nil {
		gp = new(g)
		lock(&goroutines.lock)
		gp.allLink, allGoroutines = allGoroutines, gp
		unlock(&goroutines.lock)
	}
	gp.status, gp.start, gp.isSystem, gp.frame = statusNew, start, isSystem, uintptr(unsafe.Pointer(&noFrame))
	gp.id = atomic.AddUint64(&goroutines.lastID, 1)
	prepareMachine(gp)
	if !isSystem {
		goroutines.count.Add(1)
		if parent := getg(); parent != nil {
			gp.labels, gp.fipsBypass = parent.labels, parent.fipsBypass
			if parent.bubble != nil {
				bubbles.add(parent.bubble, gp)
			}
		}
	}
	return gp
}

func newproc(start func()) {
	if start == nil {
		throw("go of nil func value")
	}
	launch(newGoroutine(start, false))
}

// retire is the last that a goroutine does on its own stack.
func retire(gp *g) {
	if gp.bubble != nil {
		bubbles.remove(gp)
	}
	if !gp.isSystem {
		goroutines.count.Add(-1)
	}
	gp.panic, gp.labels, gp.closure, gp.defers, gp.target = nil, nil, nil, nil, 0
	gp.panicsOnFault, gp.fipsIndicator = false, 0
}

// park waits for the one call of ready that the goroutine has arranged.
func park(reason *waitReason) {
	gp := getg()
	gp.reason, regs().closure = reason, nil
	if gp.bubble != nil && reason.isDurable {
		bubbles.block(gp)
	}
	suspend()
	gp.reason = nil
}

func ready(gp *g) {
	if gp.bubble != nil {
		bubbles.wake(gp)
	} else if wakeParked(gp) {
		resume(gp)
	}
}

// wakeParked tells whether the goroutine has stopped, and so must be queued.
func wakeParked(gp *g) bool {
	if atomic.LoadUint32(&gp.parkState) == notParked && atomic.CompareAndSwapUint32(&gp.parkState, notParked, wokenEarly) {
		return false
	}
	gp.parkState = notParked
	return true
}

// finishParking tells whether a goroutine that has stopped is to wait.
func finishParking(gp *g) bool {
	if atomic.CompareAndSwapUint32(&gp.parkState, notParked, parked) {
		return true
	}
	gp.parkState = notParked
	return false
}

func deadlock(mainHasExited bool) {
	if mainHasExited && goroutines.count.Load() == 0 {
		throw("no goroutines (main called runtime.Goexit) - deadlock!")
	}
	throw("all goroutines are asleep - deadlock!")
}

// Gosched lets other goroutines run.
func Gosched() { yield() }

// NumGoroutine tells how many exist.
func NumGoroutine() int { return int(goroutines.count.Load()) }

// A coro holds whichever of two goroutines is not running.
type coro struct{ other *g }

var inCoroutine = waitReason{"coroutine", true}

func newcoro(run func(*coro)) *coro {
	c := new(coro)
	c.other = newGoroutine(func() {
		defer c.handOver(nil)
		run(c)
	}, false)
	if c.other.parkState = parked; c.other.bubble != nil {
		bubbles.block(c.other)
	}
	return c
}

func (c *coro) handOver(waiting *g) {
	next := c.other
	if next == nil {
		throw("coroswitch on exited coro")
	}
	c.other = waiting
	ready(next)
}

func coroswitch(c *coro) {
	c.handOver(getg())
	park(&inCoroutine)
}
