package runtime

import "unsafe"

// A timer starts as time.Timer and time.Ticker do.
type timer struct {
	c             unsafe.Pointer
	isInitialized bool
	// It is zero if the timer is not set.
	when, period int64
	run          func(arg any, sequence uintptr, delay int64)
	arg          any
	// A timer with a channel is in the heap only while goroutines wait for that, so that it can be collected.
	channel *channel
	waiting int
	// Its index in the heap, plus one.
	place  int
	bubble *bubble
	// Of timers that are due together, the one that was set first runs first.
	order uint64
}

type timerHeap []*timer

// One lock serves the heaps of bubbles too.
var timers struct {
	lock      mutex
	heap      timerHeap
	lastOrder uint64
}

// Channels reach timers through these, so that a program without timers is spared their code.
var timerHooks struct {
	poll  func(*timer)
	watch func(t *timer, change int)
}

const never = 1<<63 - 1

func (t *timer) isBefore(other *timer) bool {
	return t.when < other.when || t.when == other.when && t.order < other.order
}

// settle puts a timer at an index, or above or below it.
func (h timerHeap) settle(t *timer, index int) {
	for {
		parent, next := (index-1)/2, 2*index+1
		if next+1 < len(h) && h[next+1].isBefore(h[next]) {
			next++
		}
		if index > 0 && t.isBefore(h[parent]) {
			next = parent
		} else if next >= len(h) || !h[next].isBefore(t) {
			break
		}
		h[index], h[next].place = h[next], index+1
		index = next
	}
	h[index], t.place = t, index+1
}

func (h timerHeap) earliest() int64 {
	if len(h) == 0 {
		return never
	}
	return h[0].when
}

func (t *timer) now() int64 {
	if t.bubble != nil {
		return t.bubble.now
	}
	return nanotime()
}

// refile puts it where its fields say. The timers are locked.
func (t *timer) refile() {
	h := &timers.heap
	if t.bubble != nil {
		h = &t.bubble.timers
	}
	if isWanted := t.when != 0 && (t.channel == nil || t.waiting > 0); isWanted {
		if t.place == 0 {
			*h = append(*h, t)
			t.place = len(*h)
		}
		h.settle(t, t.place-1)
	} else if t.place != 0 {
		last := (*h)[len(*h)-1]
		(*h)[len(*h)-1], *h = nil, (*h)[:len(*h)-1]
		if last != t {
			h.settle(last, t.place-1)
		}
		t.place = 0
	}
	if t.bubble == nil {
		setAlarm(h.earliest())
	}
}

// fire unlocks the timers.
func (t *timer) fire(now int64) {
	run, arg, delay := t.run, t.arg, now-t.when
	if t.period <= 0 {
		t.when = 0
	} else if t.when += t.period * (1 + delay/t.period); t.when < 0 {
		t.when = never
	}
	t.refile()
	// A send never waits. Under the lock, it cannot come after a Stop.
	if t.channel != nil {
		run(arg, 0, delay)
		unlock(&timers.lock)
		return
	}
	unlock(&timers.lock)
	run(arg, 0, delay)
}

func (h *timerHeap) runDue(now int64) {
	for {
		if lock(&timers.lock); h.earliest() > now {
			unlock(&timers.lock)
			return
		}
		(*h)[0].fire(now)
	}
}

func pollTimer(t *timer) {
	lock(&timers.lock)
	if now := t.now(); t.when != 0 && t.when <= now {
		t.fire(now)
		return
	}
	unlock(&timers.lock)
}

func watchTimer(t *timer, change int) {
	lock(&timers.lock)
	t.waiting += change
	t.refile()
	unlock(&timers.lock)
}

// set tells whether it was pending, which it is until its value is received.
func (t *timer) set(when, period int64) bool {
	startTimers()
	lock(&timers.lock)
	wasPending := t.when != 0
	if c := t.channel; c != nil {
		lock(&c.lock)
		wasPending, c.count = wasPending || c.count > 0, 0
		unlock(&c.lock)
	}
	timers.lastOrder++
	t.when, t.period, t.order = when, period, timers.lastOrder
	t.refile()
	unlock(&timers.lock)
	return wasPending
}

//aloop:provides time.newTimer
func newTimer(when, period int64, run func(any, uintptr, int64), arg any, c *channel) *timer {
	t := &timer{isInitialized: true, run: run, arg: arg, channel: c, bubble: getg().bubble}
	if c != nil {
		timerHooks.poll, timerHooks.watch, c.timer = pollTimer, watchTimer, t
	}
	t.set(max(when, 1), period)
	return t
}

func (t *timer) checkBubble(operation string) {
	if t.bubble != nil && getg().bubble == nil {
		throw(operation + " of synctest timer from outside bubble")
	}
}

//aloop:provides time.stopTimer
func stopTimer(t *timer) bool {
	t.checkBubble("stop")
	return t.set(0, 0)
}

//aloop:provides time.resetTimer
func resetTimer(t *timer, when, period int64) bool {
	t.checkBubble("reset")
	return t.set(max(when, 1), period)
}

var sleeping = waitReason{"sleep", true}

//aloop:provides time.Sleep
func sleep(nanoseconds int64) {
	if nanoseconds <= 0 {
		return
	}
	// It lasts as long as the goroutine waits.
	own := timer{run: wakeSleeper, arg: getg(), bubble: getg().bubble}
	t := (*timer)(noescape(unsafe.Pointer(&own)))
	when := t.now() + nanoseconds
	if when < 0 {
		when = never
	}
	t.set(when, 0)
	park(&sleeping)
}

func wakeSleeper(gp any, _ uintptr, _ int64) { ready(gp.(*g)) }

//aloop:provides time.now
func timeNow() (int64, int32, int64) {
	seconds, nanoseconds := walltime()
	return seconds, nanoseconds, nanotime()
}

//aloop:provides time.runtimeNow
func bubbleOrTimeNow() (int64, int32, int64) {
	if b := getg().bubble; b != nil {
		return b.now / 1e9, int32(b.now % 1e9), 0
	}
	return timeNow()
}

//aloop:provides time.runtimeNano
func bubbleOrNanotime() int64 {
	if b := getg().bubble; b != nil {
		return b.now
	}
	return nanotime()
}
