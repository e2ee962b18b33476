package runtime

import (
	"sync/atomic"
	"unsafe"
)

// A waiter is in the frame of its goroutine.
type waiter struct {
	g *g
	// The next that waits for the same thing.
	next *waiter
	// These count only in the first waiter for a semaphore: the last one, and the first for another semaphore.
	last, other *waiter
	address     *uint32
	ticket      uint32
	// The semaphore was taken for it.
	wasGiven bool
}

type semaphoreBucket struct {
	lock    mutex
	waiting atomic.Int32
	first   *waiter
}

var semaphores [251]semaphoreBucket

var (
	onSemaphore = waitReason{"semacquire", false}
	onMutex     = waitReason{"sync.Mutex.Lock", false}
	onReadLock  = waitReason{"sync.RWMutex.RLock", false}
	onWriteLock = waitReason{"sync.RWMutex.Lock", false}
	onGroup     = [2]waitReason{{"sync.WaitGroup.Wait", false}, {"sync.WaitGroup.Wait (durable)", true}}
	onCondition = waitReason{"sync.Cond.Wait", true}
)

func bucketOf(address *uint32) *semaphoreBucket {
	return &semaphores[uint32(uintptr(unsafe.Pointer(address))>>2)%uint32(len(semaphores))]
}

func (b *semaphoreBucket) find(address *uint32) **waiter {
	link := &b.first
	for *link != nil && (*link).address != address {
		link = &(*link).other
	}
	return link
}

func tryAcquire(address *uint32) bool {
	for {
		if count := atomic.LoadUint32(address); count == 0 {
			return false
		} else if atomic.CompareAndSwapUint32(address, count, count-1) {
			return true
		}
	}
}

func acquire(address *uint32, goesFirst bool, reason *waitReason) {
	var own waiter
	b, w := bucketOf(address), (*waiter)(noescape(unsafe.Pointer(&own)))
	for !w.wasGiven && !tryAcquire(address) {
		lock(&b.lock)
		if b.waiting.Add(1); tryAcquire(address) {
			b.waiting.Add(-1)
			unlock(&b.lock)
			return
		}
		*w = waiter{g: getg(), last: w, address: address}
		if link := b.find(address); *link == nil {
			*link = w
		} else if first := *link; goesFirst {
			w.next, w.last, w.other, *link = first, first.last, first.other, w
		} else {
			first.last.next, first.last = w, w
		}
		unlock(&b.lock)
		park(reason)
	}
}

//aloop:provides sync.runtime_Semrelease internal/sync.runtime_Semrelease
func release(address *uint32, handsOver bool, _ int) {
	b := bucketOf(address)
	if atomic.AddUint32(address, 1); b.waiting.Load() == 0 {
		return
	}
	lock(&b.lock)
	link := b.find(address)
	w := *link
	if w == nil {
		unlock(&b.lock)
		return
	}
	if *link = w.other; w.next != nil {
		w.next.last, w.next.other, *link = w.last, w.other, w.next
	}
	b.waiting.Add(-1)
	unlock(&b.lock)
	w.wasGiven = handsOver && tryAcquire(address)
	wasGiven := w.wasGiven
	if ready(w.g); wasGiven && regs().locks == 0 {
		yield()
	}
}

//aloop:provides internal/poll.runtime_Semrelease
func releasePlainly(address *uint32) { release(address, false, 0) }

//aloop:provides sync.runtime_Semacquire internal/poll.runtime_Semacquire
func acquirePlainly(address *uint32) { acquire(address, false, &onSemaphore) }

//aloop:provides internal/sync.runtime_SemacquireMutex
func acquireMutex(address *uint32, goesFirst bool, _ int) { acquire(address, goesFirst, &onMutex) }

//aloop:provides sync.runtime_SemacquireRWMutexR
func acquireForReading(address *uint32, goesFirst bool, _ int) {
	acquire(address, goesFirst, &onReadLock)
}

//aloop:provides sync.runtime_SemacquireRWMutex
func acquireForWriting(address *uint32, goesFirst bool, _ int) {
	acquire(address, goesFirst, &onWriteLock)
}

//aloop:provides sync.runtime_SemacquireWaitGroup
func acquireGroup(address *uint32, isDurable bool) {
	if isDurable {
		acquire(address, false, &onGroup[1])
	} else {
		acquire(address, false, &onGroup[0])
	}
}

// As package sync declares it. Tickets are served in order.
type notifyList struct {
	issued, served uint32
	lock           mutex
	_              [wordBytes - unsafe.Sizeof(mutex{})]byte
	head, tail     *waiter
}

//aloop:provides sync.runtime_notifyListCheck
func checkNotifyList(size uintptr) {
	if size != unsafe.Sizeof(notifyList{}) {
		throw("sync.notifyList has another size than the runtime's")
	}
}

//aloop:provides sync.runtime_notifyListAdd
func takeTicket(l *notifyList) uint32 { return atomic.AddUint32(&l.issued, 1) - 1 }

//aloop:provides sync.runtime_notifyListWait
func waitForTicket(l *notifyList, ticket uint32) {
	own := waiter{g: getg(), ticket: ticket}
	w := (*waiter)(noescape(unsafe.Pointer(&own)))
	if lock(&l.lock); int32(ticket-l.served) < 0 {
		unlock(&l.lock)
		return
	}
	if l.tail == nil {
		l.head = w
	} else {
		l.tail.next = w
	}
	l.tail = w
	unlock(&l.lock)
	park(&onCondition)
}

//aloop:provides sync.runtime_notifyListNotifyAll
func serveAll(l *notifyList) {
	if atomic.LoadUint32(&l.issued) == atomic.LoadUint32(&l.served) {
		return
	}
	lock(&l.lock)
	w := l.head
	l.head, l.tail, l.served = nil, nil, atomic.LoadUint32(&l.issued)
	unlock(&l.lock)
	for w != nil {
		gp := w.g
		w = w.next
		ready(gp)
	}
}

//aloop:provides sync.runtime_notifyListNotifyOne
func serveOne(l *notifyList) {
	if atomic.LoadUint32(&l.issued) == atomic.LoadUint32(&l.served) {
		return
	}
	lock(&l.lock)
	var before, w *waiter
	if l.served != atomic.LoadUint32(&l.issued) {
		// Its holder may not wait yet. It then finds that it was served.
		for w = l.head; w != nil && w.ticket != l.served; w = w.next {
			before = w
		}
		l.served++
	}
	if w != nil {
		if before == nil {
			l.head = w.next
		} else {
			before.next = w.next
		}
		if w.next == nil {
			l.tail = before
		}
	}
	if unlock(&l.lock); w != nil {
		ready(w.g)
	}
}
