package runtime

import (
	"internal/abi"
	"sync/atomic"
	"unsafe"
)

type channel struct {
	lock     mutex
	isClosed bool
	// The buffer is a ring.
	count, capacity, first uintptr
	elementSize            uintptr
	buffer                 unsafe.Pointer
	receivers, senders     waitList
	timer                  *timer
	bubble                 *bubble
}

// A selectCase is an operation on a channel. While it waits, it is in that channel's list.
type selectCase struct {
	channel    *channel
	element    unsafe.Pointer
	next, prev *selectCase
	g          *g
	// The cases to try and to lock at this one's index.
	tryOrder, lockOrder uint32
	isSend, isInSelect  bool
	// It is false if the channel was closed.
	succeeded bool
}

type waitList struct{ head, tail *selectCase }

func (l *waitList) add(w *selectCase) {
	if w.next, w.prev = nil, l.tail; l.tail == nil {
		l.head = w
	} else {
		l.tail.next = w
	}
	l.tail = w
}

func (l *waitList) remove(w *selectCase) {
	if w.prev != nil {
		w.prev.next = w.next
	} else if l.head == w {
		l.head = w.next
	} else {
		return
	}
	if w.next != nil {
		w.next.prev = w.prev
	} else {
		l.tail = w.prev
	}
	w.next, w.prev = nil, nil
}

// take passes over the cases of a select that another has ended.
func (l *waitList) take() *selectCase {
	for w := l.head; w != nil; w = l.head {
		l.remove(w)
		if !w.isInSelect || atomic.CompareAndSwapUint32(&w.g.selectDone, 0, 1) {
			w.g.winner = w
			return w
		}
	}
	return nil
}

var (
	receiving     = [2]waitReason{{"chan receive", false}, {"chan receive (durable)", true}}
	sending       = [2]waitReason{{"chan send", false}, {"chan send (durable)", true}}
	onNilReceive  = waitReason{"chan receive (nil chan)", true}
	onNilSend     = waitReason{"chan send (nil chan)", true}
	errSendClosed = plainError("send on closed channel")
)

func makeChannel(element *_type, capacity int) *channel {
	size, fits := arrayBytes(element, capacity)
	if !fits || size > maxAlloc-unsafe.Sizeof(channel{}) {
		panic(plainError("makechan: size out of range"))
	}
	buffer := mallocgc(size, element, true)
	return &channel{capacity: uintptr(capacity), elementSize: element.Size_, buffer: buffer, bubble: getg().bubble}
}

//aloop:provides reflect.makechan
func makeChannelOf(t *abi.ChanType, capacity int) *channel { return makeChannel(t.Elem, capacity) }

func (c *channel) slot(index uintptr) unsafe.Pointer {
	if index += c.first; index >= c.capacity {
		index -= c.capacity
	}
	return unsafe.Add(c.buffer, index*c.elementSize)
}

func (c *channel) move(to, from unsafe.Pointer) {
	if c.elementSize == wordBytes && to != nil {
		*(*uintptr)(to) = *(*uintptr)(from)
	} else if to != nil {
		memmove(to, from, c.elementSize)
	}
}

// trySend also gives the goroutine to wake once the channel is unlocked. The channel is open.
func (c *channel) trySend(element unsafe.Pointer) (isDone bool, woken *g) {
	if w := c.receivers.take(); w != nil {
		c.move(w.element, element)
		w.succeeded = true
		return true, w.g
	} else if c.count < c.capacity {
		c.move(c.slot(c.count), element)
		c.count++
		return true, nil
	}
	return false, nil
}

func (c *channel) tryReceive(element unsafe.Pointer) (isDone, isOpen bool, woken *g) {
	w := c.senders.take()
	if w != nil {
		w.succeeded, woken = true, w.g
	}
	switch {
	case c.count > 0:
		slot := c.slot(0)
		c.move(element, slot)
		if c.first++; c.first == c.capacity {
			c.first = 0
		}
		if w != nil {
			c.move(slot, w.element)
		} else {
			c.count--
			memclr(slot, c.elementSize)
		}
	case w != nil:
		c.move(element, w.element)
	default:
		if c.isClosed && element != nil {
			memclr(element, c.elementSize)
		}
		return c.isClosed, false, nil
	}
	return true, true, woken
}

func (c *channel) release(woken *g) {
	if unlock(&c.lock); woken != nil {
		ready(woken)
	}
}

// kind is one for a channel of a bubble.
func (c *channel) kind() int {
	if c.bubble == nil {
		return 0
	} else if c.bubble != getg().bubble {
		throw("operation on synctest channel from outside bubble")
	}
	return 1
}

// wait unlocks the channel, and tells whether it was still open.
func (c *channel) wait(list *waitList, element unsafe.Pointer, reason *waitReason) bool {
	w := selectCase{element: element, g: getg()}
	list.add((*selectCase)(noescape(unsafe.Pointer(&w))))
	unlock(&c.lock)
	if c.timer != nil {
		timerHooks.watch(c.timer, 1)
	}
	park(reason)
	if c.timer != nil {
		timerHooks.watch(c.timer, -1)
	}
	return w.succeeded
}

//go:noescape
func chanSend(c *channel, element unsafe.Pointer) { send(c, element, false) }

//aloop:provides reflect.chansend0
func send(c *channel, element unsafe.Pointer, neverWaits bool) bool {
	if c == nil {
		for !neverWaits {
			park(&onNilSend)
		}
		return false
	}
	kind := c.kind()
	if lock(&c.lock); c.isClosed {
		unlock(&c.lock)
		panic(errSendClosed)
	}
	isDone, woken := c.trySend(element)
	if isDone || neverWaits {
		c.release(woken)
		return isDone
	} else if !c.wait(&c.senders, element, &sending[kind]) {
		panic(errSendClosed)
	}
	return true
}

//go:noescape
func chanReceive(c *channel, element unsafe.Pointer) bool {
	_, isOpen := receive(c, false, element)
	return isOpen
}

//aloop:provides reflect.chanrecv
func receive(c *channel, neverWaits bool, element unsafe.Pointer) (isDone, isOpen bool) {
	if c == nil {
		for !neverWaits {
			park(&onNilReceive)
		}
		return false, false
	}
	kind := c.kind()
	if c.timer != nil {
		timerHooks.poll(c.timer)
	}
	lock(&c.lock)
	isDone, isOpen, woken := c.tryReceive(element)
	if isDone || neverWaits {
		c.release(woken)
		return isDone, isOpen
	}
	return true, c.wait(&c.receivers, element, &receiving[kind])
}

//aloop:provides reflect.chanclose
func chanClose(c *channel) {
	if c == nil {
		panic(plainError("close of nil channel"))
	}
	c.kind()
	if lock(&c.lock); c.isClosed {
		unlock(&c.lock)
		panic(plainError("close of closed channel"))
	}
	c.isClosed = true
	var first, last *selectCase
	for {
		w := c.receivers.take()
		if w != nil && w.element != nil {
			memclr(w.element, c.elementSize)
		} else if w == nil {
			if w = c.senders.take(); w == nil {
				break
			}
		}
		if w.succeeded = false; first == nil {
			first = w
		} else {
			last.next = w
		}
		last = w
	}
	unlock(&c.lock)
	for first != nil {
		// The case is in its goroutine's frame, which may be gone once that is ready.
		gp := first.g
		first = first.next
		ready(gp)
	}
}

// A timer's channel seems to have no buffer.
//
//aloop:provides reflect.chanlen internal/reflectlite.chanlen
func chanlen(c *channel) int {
	if c == nil || c.timer != nil {
		return 0
	}
	return int(atomic.LoadUintptr(&c.count))
}

//aloop:provides reflect.chancap
func chancap(c *channel) int {
	if c == nil || c.timer != nil {
		return 0
	}
	return int(c.capacity)
}
