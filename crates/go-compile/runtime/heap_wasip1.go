package runtime

import "unsafe"

// The heap starts where the module's own memory ends. Its marks, its table of pages and the marker's items lie above it,
// and move up as it grows.

const memoryPageBytes = 64 << 10

//go:wasmimport wasm memory.size
func memorySize() uint32

//go:wasmimport wasm memory.grow
func memoryGrow(pages uint32) int32

func memoryEnd() uintptr { return uintptr(memorySize()) * memoryPageBytes }

// reach tells whether memory could be made to go up to an address. The last page is left, so no address wraps.
func reach(end uintptr) bool {
	missing := end - memoryEnd()
	return int(missing) <= 0 || end <= 1<<32-memoryPageBytes && memoryGrow(uint32(alignUp(missing, memoryPageBytes)/memoryPageBytes)) >= 0
}

// allocateForever is called only before the heap is reserved.
func allocateForever(size uintptr) unsafe.Pointer {
	if heap.base == 0 {
		heap.base = memoryEnd()
	}
	if heap.base += alignUp(size, 16); !reach(heap.base) {
		outOfMemory(size)
	}
	return unsafe.Pointer(heap.base - alignUp(size, 16))
}

func reserveHeap() { heap.base = alignUp(heap.base, pageBytes) }

// growHeap tells whether the host lets the heap have so many pages.
func growHeap(pages uintptr) bool {
	const leastGrowth, leastItemBytes, bytesPerPage = 32, 16 << 10, pageBytes + marksPerPage + unsafe.Sizeof(page{})
	spare := heap.mapped/8 + leastGrowth
	for ; !reach(heap.base + (pages+spare)*bytesPerPage + leastItemBytes); spare /= 2 {
		if spare == 0 {
			return false
		}
	}
	pages += spare
	w, marks := &collector.marker, heap.base+pages<<pageShift
	table := marks + pages*marksPerPage
	memmove(unsafe.Pointer(table), unsafe.Pointer(heap.pages), heap.mapped*unsafe.Sizeof(page{}))
	memmove(unsafe.Pointer(marks), unsafe.Pointer(heap.marks), heap.mapped*marksPerPage)
	// The new pages are taken to be zero.
	memclr(unsafe.Pointer(heap.marks), min(w.end, marks)-heap.marks)
	heap.marks, heap.pages, heap.mapped = marks, table, pages
	w.base = table + pages*unsafe.Sizeof(page{})
	w.top, w.end = w.base, memoryEnd()
	return true
}

// Linear memory cannot shrink.
func returnFreePages(_, _ uintptr) uintptr { return 0 }

//go:noinline
func (w *marker) grow() {
	if !reach(w.end + memoryPageBytes) {
		outOfMemory(memoryPageBytes)
	}
	w.end = memoryEnd()
}

// finishMarking scans until nothing is left.
func finishMarking(w *marker) {
	for w.drain(1 << 30) {
	}
}

func getStaticuint64s() *[256]uint64 { return &smallIntegers }
