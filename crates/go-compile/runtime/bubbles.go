package runtime

import "unsafe"

// A bubble is a group of goroutines under testing/synctest. Its clock moves only when all of them wait for each other.
type bubble struct {
	lock   mutex
	now    int64
	timers timerHeap
	// The caller of Run, that of Wait, and the first goroutine.
	root, waiter, main *g
	// The root is not among them.
	total, running int
	isRootParked   bool
}

// Goroutines reach bubbles through these, so that other programs are spared their code.
var bubbles struct {
	add                 func(*bubble, *g)
	remove, block, wake func(*g)
	lock                mutex
	owners              map[unsafe.Pointer]*bubble
}

var (
	inRun  = waitReason{"synctest.Run (durable)", false}
	inWait = waitReason{"synctest.Wait (durable)", true}
)

type bubbleDeadlock string

func (e bubbleDeadlock) Error() string { return string(e) }

// release unlocks it, after waking whoever waits for all to be blocked.
func (b *bubble) release() {
	var woken *g
	if b.running == 0 && b.isRootParked {
		if b.waiter != nil && b.timers.earliest() > b.now {
			woken, b.waiter = b.waiter, nil
			woken.isIdleInBubble = false
			b.running++
		} else {
			woken, b.isRootParked = b.root, false
		}
	}
	isParked := woken != nil && wakeParked(woken)
	if unlock(&b.lock); isParked {
		resume(woken)
	}
}

func addToBubble(b *bubble, gp *g) {
	lock(&b.lock)
	gp.bubble, b.total, b.running = b, b.total+1, b.running+1
	unlock(&b.lock)
}

func removeFromBubble(gp *g) {
	b := gp.bubble
	lock(&b.lock)
	if gp.bubble, b.total, b.running = nil, b.total-1, b.running-1; gp == b.main {
		b.main = nil
	}
	b.release()
}

func blockInBubble(gp *g) {
	lock(&gp.bubble.lock)
	if gp.parkState != wokenEarly {
		gp.isIdleInBubble = true
		gp.bubble.running--
	}
	gp.bubble.release()
}

func wakeInBubble(gp *g) {
	b := gp.bubble
	lock(&b.lock)
	if gp.isIdleInBubble {
		gp.isIdleInBubble = false
		b.running++
	}
	isParked := wakeParked(gp)
	if unlock(&b.lock); isParked {
		resume(gp)
	}
}

//aloop:provides internal/synctest.Run
func runBubble(start func()) {
	const midnightOf2000 = 946684800e9
	gp := getg()
	if gp.bubble != nil {
		panic("synctest.Run called from within a synctest bubble")
	}
	bubbles.add, bubbles.remove, bubbles.block, bubbles.wake = addToBubble, removeFromBubble, blockInBubble, wakeInBubble
	b := &bubble{now: midnightOf2000, root: gp}
	gp.bubble = b
	b.main = newGoroutine(start, false)
	launch(b.main)
	for {
		b.timers.runDue(b.now)
		lock(&b.lock)
		b.isRootParked = true
		b.release()
		park(&inRun)
		if next := b.timers.earliest(); next > b.now {
			if next == never || b.main == nil {
				break
			}
			b.now = next
		}
	}
	gp.bubble = nil
	if b.total > 0 && b.main == nil {
		panic(bubbleDeadlock("deadlock: main bubble goroutine has exited but blocked goroutines remain"))
	} else if b.total > 0 {
		panic(bubbleDeadlock("deadlock: all goroutines in bubble are blocked"))
	}
}

//aloop:provides internal/synctest.Wait
func waitInBubble() {
	b := getg().bubble
	if b == nil {
		panic("goroutine is not in a bubble")
	}
	if lock(&b.lock); b.waiter != nil {
		unlock(&b.lock)
		panic("wait already in progress")
	}
	b.waiter = getg()
	unlock(&b.lock)
	park(&inWait)
}

//aloop:provides internal/synctest.IsInBubble time.runtimeIsBubbled
func isInBubble() bool { return getg().bubble != nil }

//aloop:provides internal/synctest.associate
func associate(p unsafe.Pointer) int {
	const ours, another = 1, 2
	lock(&bubbles.lock)
	if bubbles.owners == nil {
		bubbles.owners = map[unsafe.Pointer]*bubble{}
	}
	if bubbles.owners[p] == nil {
		bubbles.owners[p] = getg().bubble
	}
	owner := bubbles.owners[p]
	if unlock(&bubbles.lock); owner != getg().bubble {
		return another
	}
	return ours
}

//aloop:provides internal/synctest.disassociate
func disassociate(p unsafe.Pointer) {
	lock(&bubbles.lock)
	delete(bubbles.owners, p)
	unlock(&bubbles.lock)
}

//aloop:provides internal/synctest.isAssociated
func isAssociated(p unsafe.Pointer) bool {
	lock(&bubbles.lock)
	owner := bubbles.owners[p]
	unlock(&bubbles.lock)
	return owner == getg().bubble
}

//aloop:provides internal/synctest.acquire
func holdBubble() any {
	b := getg().bubble
	if b == nil {
		return nil
	}
	lock(&b.lock)
	b.running++
	unlock(&b.lock)
	return b
}

//aloop:provides internal/synctest.release
func releaseBubble(held any) {
	b := held.(*bubble)
	lock(&b.lock)
	b.running--
	b.release()
}

//aloop:provides internal/synctest.inBubble
func enterBubble(held any, run func()) {
	gp := getg()
	if gp.bubble != nil {
		panic("goroutine is already bubbled")
	}
	addToBubble(held.(*bubble), gp)
	defer removeFromBubble(gp)
	run()
}
