package runtime

import (
	"structs"
	"unsafe"
)

// The scheduler waits for timers and files in one call to the host.

const (
	eventClock = iota
	eventRead
	eventWrite
)

type subscription struct {
	_       structs.HostLayout
	context uint64
	kind    uint64
	// A clock, or a file.
	source                    uint64
	timeout, precision, flags uint64
}

type event struct {
	_       structs.HostLayout
	context uint64
	error   uint16
	kind    uint8
	_, _    uint64
}

//go:wasmimport wasi_snapshot_preview1 poll_oneoff
//go:noescape
func wasiPoll(subscriptions *subscription, events *event, count uint32, happened *uint32) uint32

var waits struct {
	subscriptions []subscription
	events        []event
}

func startTimers() { sched.poll = pollEvents }

func setAlarm(int64) {}

//aloop:provides internal/poll.runtime_pollServerInit
func initPoller() {}

//aloop:provides internal/poll.runtime_isPollServerDescriptor
func isPoller(uintptr) bool { return false }

func watchFile(*pollFile) (errno int) { return 0 }
func forgetFile(*pollFile)            {}
func startPolling()                   { sched.poll = pollEvents }

func pollEvents(mayBlock bool) bool {
	list, due := waits.subscriptions[:0], timers.heap.earliest()
	for f := poller.made; f != nil && pollWaiters.Load() != 0; f = f.nextMade {
		for index := range f.sides {
			if f.sides[index].waiter != nil {
				list = append(list, subscription{context: uint64(uintptr(unsafe.Pointer(f))), kind: eventRead + uint64(index), source: uint64(f.fd)})
			}
		}
	}
	if len(list) == 0 && len(timers.heap) == 0 {
		return false
	}
	const monotonic, longest = 1, 1 << 50
	now := nanotime()
	clock := subscription{kind: eventClock, source: monotonic}
	if mayBlock && due > now {
		clock.timeout = uint64(min(due-now, longest))
	}
	if len(list) != 0 || clock.timeout != 0 {
		waitForAny(append(list, clock))
		now = nanotime()
	}
	timers.heap.runDue(now)
	return true
}

func waitForAny(list []subscription) {
	const interrupted = 27
	if waits.subscriptions = list; len(waits.events) < len(list) {
		waits.events = make([]event, cap(list))
	}
	if errno := wasiPoll(&list[0], &waits.events[0], uint32(len(list)), &host.count); errno == interrupted {
		return
	} else if errno != 0 {
		print("runtime: poll_oneoff failed with ", errno, "\n")
		throw("poll_oneoff failed")
	}
	for _, e := range waits.events[:host.count] {
		if f := (*pollFile)(unsafe.Pointer(uintptr(e.context))); e.kind != eventClock {
			f.sides[e.kind-eventRead].isReady = true
			f.release()
		}
	}
}
