package runtime

import "sync/atomic"

// Package poll waits for files through these.

// The results that package poll knows.
const (
	pollReady = iota
	pollClosing
	pollTimedOut
	pollFailed
)

// A pollSide is reading or writing.
type pollSide struct {
	waiter  *g
	isReady bool
	// It is negative once it has passed.
	deadline int64
	timer    timer
}

// A pollFile is never freed, since the system may still name it. A late event is only a needless wake.
type pollFile struct {
	lock                mutex
	fd                  uintptr
	isClosing, hasError bool
	sides               [2]pollSide
	nextFree, nextMade  *pollFile
}

var poller struct {
	lock       mutex
	free, made *pollFile
}

var pollWaiters atomic.Int32

var waitingForFile = waitReason{"IO wait", false}

func (f *pollFile) side(mode int) *pollSide {
	if mode == 'r' {
		return &f.sides[0]
	}
	return &f.sides[1]
}

//aloop:provides internal/poll.runtime_pollOpen
func openPollFile(fd uintptr) (*pollFile, int) {
	lock(&poller.lock)
	f := poller.free
	if f == nil {
		f = &pollFile{nextMade: poller.made}
		poller.made = f
	}
	poller.free = f.nextFree
	unlock(&poller.lock)
	lock(&f.lock)
	f.fd, f.isClosing, f.hasError = fd, false, false
	for index := range f.sides {
		f.sides[index].isReady, f.sides[index].deadline = false, 0
	}
	unlock(&f.lock)
	if errno := watchFile(f); errno != 0 {
		f.recycle()
		return nil, errno
	}
	return f, 0
}

func (f *pollFile) recycle() {
	lock(&poller.lock)
	f.nextFree, poller.free = poller.free, f
	unlock(&poller.lock)
}

//aloop:provides internal/poll.runtime_pollClose
func closePollFile(f *pollFile) {
	forgetFile(f)
	f.recycle()
}

func (f *pollFile) problem(mode int) int {
	switch {
	case f.isClosing:
		return pollClosing
	case f.side(mode).deadline < 0:
		return pollTimedOut
	case f.hasError && mode == 'r':
		return pollFailed
	}
	return pollReady
}

//aloop:provides internal/poll.runtime_pollReset
func resetPollFile(f *pollFile, mode int) int {
	lock(&f.lock)
	problem := f.problem(mode)
	if problem == pollReady {
		f.side(mode).isReady = false
	}
	unlock(&f.lock)
	return problem
}

//aloop:provides internal/poll.runtime_pollWait
func waitForFile(f *pollFile, mode int) int {
	startPolling()
	for side := f.side(mode); ; pollWaiters.Add(-1) {
		lock(&f.lock)
		if problem := f.problem(mode); problem != pollReady || side.isReady {
			side.isReady = false
			unlock(&f.lock)
			return problem
		}
		side.waiter = getg()
		pollWaiters.Add(1)
		unlock(&f.lock)
		park(&waitingForFile)
	}
}

// release unlocks it, and wakes those whose wait is over.
func (f *pollFile) release() {
	var reader, writer *g
	if f.sides[0].isReady || f.problem('r') != pollReady {
		reader, f.sides[0].waiter = f.sides[0].waiter, nil
	}
	if f.sides[1].isReady || f.problem('w') != pollReady {
		writer, f.sides[1].waiter = f.sides[1].waiter, nil
	}
	if unlock(&f.lock); reader != nil {
		ready(reader)
	}
	if writer != nil {
		ready(writer)
	}
}

//aloop:provides internal/poll.runtime_pollSetDeadline
func setDeadline(f *pollFile, delay int64, mode int) {
	deadline := delay
	if delay > 0 {
		startTimers()
		if deadline += nanotime(); deadline <= 0 {
			deadline = never
		}
	}
	lock(&f.lock)
	for index, letter := range [...]int{'r', 'w'} {
		if side := &f.sides[index]; (mode == letter || mode == 'r'+'w') && (deadline > 0 || side.deadline != deadline) {
			side.deadline, side.timer.run, side.timer.arg = deadline, checkDeadlines, f
			if deadline > 0 || side.timer.when != 0 {
				side.timer.set(max(deadline, 0), 0)
			}
		}
	}
	f.release()
}

func checkDeadlines(file any, _ uintptr, _ int64) {
	f, now := file.(*pollFile), nanotime()
	lock(&f.lock)
	for index := range f.sides {
		if side := &f.sides[index]; side.deadline > 0 && side.deadline <= now {
			side.deadline = -1
		}
	}
	f.release()
}

//aloop:provides internal/poll.runtime_pollUnblock
func unblockPollFile(f *pollFile) {
	lock(&f.lock)
	f.isClosing = true
	f.release()
	setDeadline(f, 0, 'r'+'w')
}
