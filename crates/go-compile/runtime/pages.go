package runtime

import (
	"math/bits"
	"unsafe"
)

// The heap is one range of pages. A span is some pages with objects of one class, or with one large object.
const (
	pageShift = 13
	pageBytes = 1 << pageShift
	// Each object has a byte for its mark, and none is smaller than this.
	leastObject  = 16
	marksPerPage = pageBytes / leastObject
	// Free runs of up to this many pages have a list for each length.
	longRun = 63
)

const (
	pageFree = iota
	// No pointers.
	pagePlain
	// The page's mask tells which words of each object are pointers.
	pageShaped
	// Each object starts with the type of its elements.
	pageTyped
	// The page's mask is the type of the one object's elements.
	pageLarge
)

// A page is described by its index, since the table may move. Page zero is never used.
type page struct {
	first uint32
	// An offset in the span times this, over 2^32, is the object's index.
	reciprocal uint32
	mask       uintptr
	// Of an object. It is zero for a large one.
	size uint32
	// These three count only on a span's first page.
	count, next uint32
	class       uint16
	kind        uint8
	markedIn    uint8
}

var heap struct {
	lock mutex
	// The addresses of the first page, of the table of pages, and of the marks.
	base, pages, marks uintptr
	// How many pages were ever used, and how many could be.
	top, mapped uintptr
	free        [longRun + 1]uint32
	// A bit for each list that is not empty.
	hasFree uint64
	// The value of a mark that the last collection set. It is never zero.
	epoch uint8
	// Bytes in use, and how many start a collection.
	used, goal uintptr
}

func pageAt(index uintptr) *page {
	return (*page)(unsafe.Pointer(heap.pages + index*unsafe.Sizeof(page{})))
}

func addFreeRun(first, count uintptr) {
	list, run := min(count, longRun), pageAt(first)
	run.count, run.next = uint32(count), heap.free[list]
	heap.free[list] = uint32(first)
	heap.hasFree |= 1 << list
}

func takeFreeRun(count uintptr) uintptr {
	lists := heap.hasFree >> min(count, longRun) << min(count, longRun)
	if lists == 0 {
		return 0
	}
	list := bits.TrailingZeros64(lists)
	link := &heap.free[list]
	for *link != 0 && uintptr(pageAt(uintptr(*link)).count) < count {
		link = &pageAt(uintptr(*link)).next
	}
	first := uintptr(*link)
	if first == 0 {
		return 0
	}
	run := pageAt(first)
	if *link = run.next; heap.free[list] == 0 {
		heap.hasFree &^= 1 << list
	}
	if rest := uintptr(run.count) - count; rest > 0 {
		addFreeRun(first+count, rest)
	}
	return first
}

// newSpan takes pages, and tells whether they are still zero. The heap is locked.
func newSpan(count uintptr, kind uint8, class, size, mask uintptr) (first uintptr, isFresh bool) {
	if first = takeFreeRun(count); first == 0 {
		// One more stays mapped, so that a stray pointer never leads the collector off the end.
		if heap.top+count >= heap.mapped && !growHeap(heap.top+count+1) {
			outOfMemory(count << pageShift)
		}
		first, isFresh = heap.top, true
		heap.top += count
	}
	reciprocal := uint32(0)
	if size != 0 {
		reciprocal = ^uint32(0)/uint32(size) + 1
	}
	for index := first; index < first+count; index++ {
		*pageAt(index) = page{uint32(first), reciprocal, mask, uint32(size), uint32(count), 0, uint16(class), kind, 0}
	}
	return first, isFresh
}

func outOfMemory(bytes uintptr) {
	print("runtime: out of memory: cannot allocate ", bytes, "-byte block (", heap.used, " in use)\n")
	throw("out of memory")
}

// freeUnmarkedSpans leaves the others for the allocator to sweep. It goes downwards, so that lists start low.
func freeUnmarkedSpans() {
	heap.free, heap.hasFree = [longRun + 1]uint32{}, 0
	for index := range classes {
		classes[index].unswept = 0
	}
	end := heap.top
	for index := heap.top; index > 1; {
		if pageAt(index-1).kind == pageFree {
			index--
			continue
		}
		after := index
		index = uintptr(pageAt(index - 1).first)
		span := pageAt(index)
		if span.markedIn != heap.epoch {
			for freed := index; freed < after; freed++ {
				pageAt(freed).kind = pageFree
			}
			continue
		}
		if after < end {
			addFreeRun(after, end-after)
		}
		end = index
		if span.size != 0 {
			class := &classes[span.class]
			span.next, class.unswept = class.unswept, uint32(index)
		}
	}
	if end > 1 {
		addFreeRun(1, end-1)
	}
}
