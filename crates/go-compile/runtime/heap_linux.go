package runtime

import (
	"sync/atomic"
	"unsafe"
)

var reservedPages uintptr

// reserveHeap takes as much address space as it is allowed, up to 1 TiB.
func reserveHeap() {
	const bytesPerPage = pageBytes + marksPerPage + unsafe.Sizeof(page{})
	for reservedPages = 1 << (40 - pageShift); heap.base == 0; reservedPages = reservedPages / 8 * 7 &^ (growthPages - 1) {
		if reservedPages == 0 {
			outOfMemory(growthPages << pageShift)
		} else if heap.base = mapMemory((reservedPages+growthPages)*bytesPerPage, 0); heap.base != 0 {
			heap.base = alignUp(heap.base, hugePageBytes)
			heap.marks = heap.base + reservedPages<<pageShift
			heap.pages = heap.marks + reservedPages*marksPerPage
			break
		}
	}
	growHeap(1)
}

const (
	hugePageBytes = 2 << 20
	// So many take whole pages of the system, of any size, in each of the three parts.
	growthPages = 2048
)

// growHeap tells whether the system lets the heap have so many pages.
func growHeap(pages uintptr) bool {
	pages = alignUp(pages, growthPages)
	more := pages - heap.mapped
	if pages > reservedPages || !canCommit(more<<pageShift) {
		return false
	}
	allow := func(base, bytesPerPage uintptr) bool {
		return !failed(systemCall(sysMprotect, base+heap.mapped*bytesPerPage, more*bytesPerPage, readAndWrite, 0, 0, 0))
	}
	if !allow(heap.base, pageBytes) || !allow(heap.marks, marksPerPage) || !allow(heap.pages, unsafe.Sizeof(page{})) {
		return false
	}
	// A small program is spared the cost of clearing a huge page.
	const wantHugePages = 14
	from := max(heap.mapped<<pageShift, hugePageBytes)
	systemCall(sysMadvise, heap.base+from, pages<<pageShift-from, wantHugePages, 0, 0, 0)
	heap.mapped = pages
	return true
}

// canCommit asks whether the system would promise so much at once. The reservation itself is not counted.
func canCommit(size uintptr) bool {
	const privateAnonymous = 0x22
	if size < 1<<30 {
		return true
	}
	address := systemCall(sysMmap, 0, size, readAndWrite, privateAnonymous, ^uintptr(0), 0)
	return !failed(address) && !failed(systemCall(sysMunmap, address, size, 0, 0, 0, 0))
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
