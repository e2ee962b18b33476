package runtime

import "unsafe"

var (
	selecting     = [2]waitReason{{"select", false}, {"select (durable)", true}}
	onEmptySelect = waitReason{"select (no cases)", true}
)

// chanSelect gives the index of the case that was done, or -1, and whether its channel was open.
//
//go:noescape
func chanSelect(cases []selectCase, mayWait bool) (int, bool) {
	if len(cases) == 1 {
		return selectOne(&cases[0], mayWait)
	}
	for len(cases) == 0 && mayWait {
		park(&onEmptySelect)
	}
	kind := orderCases(cases)
	forEachChannel(cases, lock)
	for index := range cases {
		chosen := int(cases[index].tryOrder)
		c, element := cases[chosen].channel, cases[chosen].element
		var isDone, isOpen bool
		var woken *g
		switch {
		case c == nil:
		case !cases[chosen].isSend:
			isDone, isOpen, woken = c.tryReceive(element)
		case c.isClosed:
			forEachChannel(cases, unlock)
			panic(errSendClosed)
		default:
			isDone, woken = c.trySend(element)
		}
		if isDone {
			if forEachChannel(cases, unlock); woken != nil {
				ready(woken)
			}
			return chosen, isOpen
		}
	}
	if !mayWait {
		forEachChannel(cases, unlock)
		return -1, false
	}
	return waitForCase(cases, &selecting[kind])
}

func selectOne(only *selectCase, mayWait bool) (int, bool) {
	isDone, isOpen := false, false
	if only.isSend {
		isDone = send(only.channel, only.element, !mayWait)
	} else {
		isDone, isOpen = receive(only.channel, !mayWait, only.element)
	}
	if !isDone {
		return -1, false
	}
	return 0, isOpen
}

// orderCases shuffles them for trying, and sorts them by channel for locking. It gives one if all are of a bubble.
func orderCases(cases []selectCase) (kind int) {
	kind = 1
	for index := range cases {
		other := randn(uint32(index) + 1)
		cases[index].tryOrder = cases[other].tryOrder
		cases[other].tryOrder, cases[index].lockOrder = uint32(index), uint32(index)
		if c := cases[index].channel; c != nil {
			if kind &= c.kind(); c.timer != nil {
				timerHooks.poll(c.timer)
			}
		}
	}
	key := func(index uint32) uintptr { return uintptr(unsafe.Pointer(cases[index].channel)) }
	for gap := len(cases)/3 + 1; ; gap = gap/3 + 1 {
		for index := gap; index < len(cases); index++ {
			moved, at := cases[index].lockOrder, index
			for ; at >= gap && key(cases[at-gap].lockOrder) > key(moved); at -= gap {
				cases[at].lockOrder = cases[at-gap].lockOrder
			}
			cases[at].lockOrder = moved
		}
		if gap == 1 {
			return kind
		}
	}
}

func forEachChannel(cases []selectCase, do func(*mutex)) {
	var last *channel
	for index := range cases {
		if c := cases[cases[index].lockOrder].channel; c != last {
			do(&c.lock)
			last = c
		}
	}
}

func (w *selectCase) list() *waitList {
	if w.isSend {
		return &w.channel.senders
	}
	return &w.channel.receivers
}

func watchTimers(cases []selectCase, change int) {
	for index := range cases {
		if c := cases[index].channel; c != nil && c.timer != nil {
			timerHooks.watch(c.timer, change)
		}
	}
}

// waitForCase is called with the channels locked.
func waitForCase(cases []selectCase, reason *waitReason) (int, bool) {
	gp := getg()
	gp.selectDone = 0
	for index := range cases {
		if w := &cases[index]; w.channel != nil {
			w.g, w.isInSelect = gp, true
			w.list().add(w)
		}
	}
	forEachChannel(cases, unlock)
	watchTimers(cases, 1)
	park(reason)
	watchTimers(cases, -1)
	winner, chosen := gp.winner, 0
	for index := range cases {
		if w := &cases[index]; w == winner {
			chosen = index
		} else if w.channel != nil {
			lock(&w.channel.lock)
			w.list().remove(w)
			unlock(&w.channel.lock)
		}
	}
	if winner.isSend && !winner.succeeded {
		panic(errSendClosed)
	}
	return chosen, winner.succeeded && !winner.isSend
}

// As package reflect declares it.
type reflectedCase struct {
	direction int
	_         *_type
	channel   *channel
	element   unsafe.Pointer
}

//aloop:provides reflect.rselect
func selectReflected(given []reflectedCase) (int, bool) {
	const isSend, isDefault = 1, 3
	cases, otherwise := make([]selectCase, len(given)), -1
	for index, c := range given {
		if cases[index] = (selectCase{channel: c.channel, element: c.element, isSend: c.direction == isSend}); c.direction == isDefault {
			otherwise = index
		}
	}
	chosen, isOpen := chanSelect(cases, otherwise < 0)
	// The lists of the channels point into the cases.
	KeepAlive(cases)
	if chosen < 0 {
		return otherwise, false
	}
	return chosen, isOpen
}
