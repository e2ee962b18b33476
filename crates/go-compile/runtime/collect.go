package runtime

import "unsafe"

const leastGoal = 4 << 20

// The variables that hold pointers, with their types. The compiler fills it in.
var roots []struct{ address, typ uint32 }

var collector struct {
	marker marker
	// GOGC less 100, and the limit from SetMemoryLimit or zero.
	extraPercent int32
	memoryLimit  int64
	// Above zero, a collection starts once in so many chances, and stacks move whenever they can.
	stress, chances          uint32
	liveBytes                uintptr
	cycles, forced           uint32
	lastEnd                  int64
	totalPause, freedObjects uint64
	pauses, ends             [256]uint64
	// These are set by what needs them, so that other programs are spared their code.
	clearPools func()
	specials   func(*marker)
	afterwards func()
}

func collectIfDue(bytes uintptr) {
	isDue := heap.used+bytes >= heap.goal
	if collector.stress != 0 {
		collector.chances++
		isDue = isDue || collector.chances%collector.stress == 0
	}
	if regs().locks != 0 || !isOnGoroutine() {
		return
	} else if isDue {
		collectOrWait()
	} else if isAskedToYield() {
		yield()
	}
}

// collectOrWait tells whether it was this call that collected.
func collectOrWait() bool {
	if onSystemStack(collect, 0, 0) == 0 && !isWasm {
		yield()
		return false
	}
	if !isWasm && collector.afterwards != nil {
		collector.afterwards()
	}
	return true
}

// GC runs a collection.
func GC() {
	regs().closure = nil
	for !collectOrWait() {
	}
	collector.forced++
	letFinalizersRun()
}

//go:noinline
func collect(_, _ uintptr) uintptr {
	start := nanotime()
	if !stopWorld() {
		return 0
	}
	if collector.clearPools != nil {
		collector.clearPools()
	}
	objects := uint64(0)
	for index := range cacheCount() {
		cacheAt(index).release()
		objects += cacheAt(index).objects
	}
	heap.epoch = heap.epoch%255 + 1
	w := &collector.marker
	w.liveBytes, w.liveObjects = 0, 0
	rootBytes := markGoroutines(w)
	for _, root := range roots {
		t := (*_type)(unsafe.Pointer(uintptr(root.typ)))
		w.markValues(t, uintptr(root.address), uintptr(root.address)+t.Size_)
		rootBytes += t.PtrBytes
	}
	finishMarking(w)
	if collector.specials != nil {
		collector.specials(w)
	}
	freeUnmarkedSpans()
	heap.used, collector.liveBytes = w.liveBytes, w.liveBytes+rootBytes
	collector.freedObjects = objects - min(objects, uint64(w.liveObjects))
	setGoal()
	seconds, nanos := walltime()
	pause := uint64(nanotime() - start)
	collector.lastEnd, collector.totalPause = seconds*1e9+int64(nanos), collector.totalPause+pause
	collector.pauses[collector.cycles%256], collector.ends[collector.cycles%256] = pause, uint64(collector.lastEnd)
	collector.cycles++
	startWorld()
	return 1
}

func setGoal() {
	live, percent := collector.liveBytes, uintptr(collector.extraPercent+100)
	heap.goal = max(live+live/100*percent, leastGoal/100*percent)
	if collector.extraPercent < -100 {
		heap.goal = ^uintptr(0) >> 1
	}
	// Near the limit, some room is left all the same, or the program would only collect.
	if limit := uintptr(collector.memoryLimit); limit != 0 {
		heap.goal = min(heap.goal, max(limit, live+live/16))
	}
	heap.goal = max(heap.goal, heap.used+pageBytes)
}

// markGoroutines forgets those that have ended. It gives the bytes of the others' frames.
func markGoroutines(w *marker) (bytes uintptr) {
	forgetDeadGoroutines()
	for link := &allGoroutines; *link != nil; {
		gp := *link
		if gp.status == statusDead {
			*link = gp.allLink
			continue
		}
		bytes += markStack(w, gp)
		link = &gp.allLink
	}
	return bytes
}

func configureCollector() {
	if text := getenv("GOGC"); text == "off" {
		collector.extraPercent = -101
	} else if percent, rest := leadingNumber(text); text != "" && rest == "" {
		collector.extraPercent = int32(percent) - 100
	}
	limit, unit := leadingNumber(getenv("GOMEMLIMIT"))
	for index, name := range [...]string{"KiB", "MiB", "GiB", "TiB"} {
		if unit == name {
			limit <<= 10 * (index + 1)
		}
	}
	stress, _ := leadingNumber(getenv("ALOOP_STRESS"))
	collector.memoryLimit, collector.stress = int64(limit), uint32(stress)
	setGoal()
}

//aloop:provides runtime/debug.setGCPercent
func setGCPercent(percent int32) int32 {
	old := collector.extraPercent + 100
	collector.extraPercent = max(percent, -1) - 100
	setGoal()
	return old
}

//aloop:provides runtime/debug.setMemoryLimit
func setMemoryLimit(limit int64) int64 {
	old := collector.memoryLimit
	if limit >= 0 {
		collector.memoryLimit = max(limit, 1)
		setGoal()
	}
	if old == 0 {
		return 1<<63 - 1
	}
	return old
}

//aloop:provides runtime/debug.freeOSMemory
func freeOSMemory() {
	GC()
	onSystemStack(returnFreePages, 0, 0)
}

//aloop:provides sync.runtime_registerPoolCleanup
func registerPoolCleanup(cleanup func()) { collector.clearPools = cleanup }
