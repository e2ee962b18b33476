package runtime

import (
	"sync/atomic"
	"unsafe"
)

const (
	hugePageBytes = 2 << 20
	// So many take whole pages of the system, of any size, in each of the three parts.
	growthPages = 2048
	mostPages   = 1 << (40 - pageShift)
)

// reserveHeap only chooses addresses, far above the program and far below where Linux maps things. A reservation would
// count against limits, and take an emulator many seconds.
func reserveHeap() {
	heap.pages, heap.marks, heap.base = 8<<30, 16<<30, 128<<30
	if !growHeap(1) {
		outOfMemory(growthPages << pageShift)
	}
}

// growHeap tells whether the system lets the heap have so many pages.
func growHeap(pages uintptr) bool {
	pages = alignUp(pages, growthPages)
	more := pages - heap.mapped
	extend := func(base, bytesPerPage uintptr) bool {
		const privateAnonymous = 0x22
		wanted := base + heap.mapped*bytesPerPage
		return systemCall(sysMmap, wanted, more*bytesPerPage, readAndWrite, privateAnonymous, ^uintptr(0), 0) == wanted
	}
	if pages > mostPages || !extend(heap.base, pageBytes) || !extend(heap.marks, marksPerPage) || !extend(heap.pages, unsafe.Sizeof(page{})) {
		return false
	}
	// A small program is spared the cost of clearing a huge page.
	const wantHugePages = 14
	from := max(heap.mapped<<pageShift, hugePageBytes)
	systemCall(sysMadvise, heap.base+from, pages<<pageShift-from, wantHugePages, 0, 0, 0)
	heap.mapped = pages
	return true
}

var readOnlyIntegers atomic.Pointer[[256]uint64]

// Package reflect hands out slices of these, and counts on a fault if one is written.
func getStaticuint64s() *[256]uint64 {
	if readOnlyIntegers.Load() == nil {
		const readOnly = 1
		table := (*[256]uint64)(allocateForever(unsafe.Sizeof(smallIntegers)))
		*table = smallIntegers
		systemCall(sysMprotect, uintptr(unsafe.Pointer(table)), unsafe.Sizeof(smallIntegers), readOnly, 0, 0, 0)
		readOnlyIntegers.Store(table)
	}
	return readOnlyIntegers.Load()
}

func returnFreePages(_, _ uintptr) uintptr {
	const notNeeded = 4
	lock(&heap.lock)
	for first := uintptr(heap.free[longRun]); first != 0; first = uintptr(pageAt(first).next) {
		start := alignUp(heap.base+first<<pageShift, systemPageBytes)
		end := (heap.base + (first+uintptr(pageAt(first).count))<<pageShift) &^ (systemPageBytes - 1)
		systemCall(sysMadvise, start, end-start, notNeeded, 0, 0, 0)
	}
	unlock(&heap.lock)
	return 0
}

//go:noinline
func (w *marker) grow() {
	used := w.end - w.base
	size := max(2*used, 64<<10)
	base := uintptr(allocateForever(size))
	if used != 0 {
		memmove(unsafe.Pointer(base), unsafe.Pointer(w.base), used)
		systemCall(sysMunmap, w.base, used, 0, 0, 0, 0)
	}
	w.base, w.top, w.end = base, base+used, base+size
}

// With this much live, other threads help to mark. Two may then mark one object, which does no harm.
const leastSharedHeap = 32 << 20

const maxHelpers = 15

var sharing struct {
	lock mutex
	// Items that any thread may take.
	pool marker
	// How many threads have items, and how many helpers are awake.
	busy, awake atomic.Int32
	started     int
	helpers     [maxHelpers]struct {
		marker marker
		wake   event
		_      [64]byte
	}
}

// finishMarking scans until nothing is left.
func finishMarking(w *marker) {
	count := min(min(int(sched.count), processorCount)-1, maxHelpers)
	if count == 0 || collector.liveBytes < leastSharedHeap {
		for w.drain(1 << 30) {
		}
		return
	} else if !w.drain(4096) {
		return
	}
	sharing.busy.Store(1)
	sharing.awake.Store(int32(count))
	for index := range count {
		if index == sharing.started {
			sharing.started++
			startThread(helpMarking, uintptr(index), nil)
		}
		sharing.helpers[index].wake.set()
	}
	markTogether(w)
	for sharing.awake.Load() != 0 {
		yieldThread()
	}
	for index := range count {
		helper := &sharing.helpers[index].marker
		w.liveBytes, w.liveObjects = w.liveBytes+helper.liveBytes, w.liveObjects+helper.liveObjects
		helper.liveBytes, helper.liveObjects = 0, 0
	}
}

func helpMarking(index uintptr) {
	for helper := &sharing.helpers[index]; ; sharing.awake.Add(-1) {
		if helper.wake.wait(); takeShare(&helper.marker) {
			markTogether(&helper.marker)
		}
	}
}

// markTogether is called by a thread that counts as busy.
func markTogether(w *marker) {
	for isBusy := true; isBusy; isBusy = takeShare(w) {
		for w.drain(512) {
			if pool := &sharing.pool; atomic.LoadUintptr(&pool.top) == pool.base && w.top-w.base > unsafe.Sizeof(item{}) {
				lock(&sharing.lock)
				moveItems(pool, w)
				unlock(&sharing.lock)
			}
		}
		sharing.busy.Add(-1)
	}
}

// takeShare waits for items, and gives false once no thread has any.
func takeShare(w *marker) bool {
	for {
		lock(&sharing.lock)
		pool := &sharing.pool
		hasItems, isOver := pool.top != pool.base, sharing.busy.Load() == 0
		if hasItems {
			sharing.busy.Add(1)
			moveItems(w, pool)
		}
		if unlock(&sharing.lock); hasItems || isOver {
			return hasItems
		}
		pauseThread(20e3)
	}
}

// moveItems takes the older half, which leads to the most work, or as many as 1024.
func moveItems(to, from *marker) {
	const size = unsafe.Sizeof(item{})
	bytes := min((from.top-from.base+size)/(2*size), 1024) * size
	for at := from.base; at < from.base+bytes; at += size {
		if to.top == to.end {
			to.grow()
		}
		*(*item)(unsafe.Pointer(to.top)) = *(*item)(unsafe.Pointer(at))
		to.top += size
	}
	from.top -= bytes
	memmove(unsafe.Pointer(from.base), unsafe.Pointer(max(from.top, from.base+bytes)), min(bytes, from.top-from.base))
}
