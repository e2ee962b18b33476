package runtime

import (
	"internal/abi"
	"math/bits"
	"unsafe"
)

// Marking follows only words whose type is a pointer, but it bears any value in them. So a frame need not be cleared,
// and an interrupted goroutine's registers need no map.

// An item is an object to scan. Its address is odd if it has a type and not a mask.
type item struct{ address, mask uintptr }

// A marker is the work of one thread.
type marker struct {
	// The items are from base up to top.
	base, top, end uintptr
	// Of what it has marked.
	liveBytes, liveObjects uintptr
}

// mark notes the object that an address points into, if there is one.
func (w *marker) mark(address uintptr) {
	offset := address - heap.base
	if offset>>pageShift >= heap.top {
		return
	}
	pg := pageAt(offset >> pageShift)
	first := uintptr(pg.first)
	index := (offset - first<<pageShift) * uintptr(pg.reciprocal) >> 32
	mark := (*uint8)(unsafe.Pointer(heap.marks + first*marksPerPage + index))
	span := pageAt(first)
	if pg.kind == pageFree || *mark == heap.epoch && span.markedIn == heap.epoch {
		return
	}
	*mark, span.markedIn = heap.epoch, heap.epoch
	size := uintptr(pg.size)
	object := heap.base + first<<pageShift + index*size
	if size == 0 {
		size = uintptr(pg.count) << pageShift
	}
	w.liveBytes += size
	w.liveObjects++
	if pg.kind == pagePlain {
		return
	}
	if w.top == w.end {
		w.grow()
	}
	it := (*item)(unsafe.Pointer(w.top))
	w.top += unsafe.Sizeof(item{})
	if pg.kind == pageShaped {
		*it = item{object, pg.mask}
	} else {
		*it = item{object + 1, size}
	}
}

// findObject gives the start of the object that an address points into, or zero, and whether it is marked.
func findObject(address uintptr) (object uintptr, pg *page, isMarked bool) {
	offset := address - heap.base
	if offset>>pageShift >= heap.top || pageAt(offset>>pageShift).kind == pageFree {
		return 0, nil, true
	}
	pg = pageAt(offset >> pageShift)
	first := uintptr(pg.first)
	index := (offset - first<<pageShift) * uintptr(pg.reciprocal) >> 32
	isMarked = *(*uint8)(unsafe.Pointer(heap.marks + first*marksPerPage + index)) == heap.epoch
	return heap.base + first<<pageShift + index*uintptr(pg.size), pg, isMarked && pageAt(first).markedIn == heap.epoch
}

func (w *marker) markMasked(address, mask uintptr) {
	for ; mask != 0; mask &= mask - 1 {
		if pointer := *wordAt(address + uintptr(bits.TrailingZeros64(uint64(mask)))*wordBytes); pointer != 0 {
			w.mark(pointer)
		}
	}
}

// markBytewise takes a mask of any length and alignment.
func (w *marker) markBytewise(address uintptr, mask []byte) {
	for index, bits := range mask {
		w.markMasked(address+uintptr(index)*8*wordBytes, uintptr(bits))
	}
}

func (w *marker) markRange(address, end uintptr) {
	for ; address < end; address += wordBytes {
		if pointer := *wordAt(address); pointer != 0 {
			w.mark(pointer)
		}
	}
}

// markValues scans as many values of a type as fit.
func (w *marker) markValues(t *_type, address, end uintptr) {
	words := t.PtrBytes / wordBytes
	switch {
	case words == 0:
	case t.Size_ == wordBytes:
		w.markRange(address, end)
	case t.TFlag&abi.TFlagGCMaskOnDemand == 0:
		mask := unsafe.Slice(t.GCData, (words+7)/8)
		short := uintptr(0)
		for index := 0; index < len(mask) && words <= 64; index++ {
			short |= uintptr(mask[index]) << (8 * index)
		}
		for ; address+t.Size_ <= end; address += t.Size_ {
			if short != 0 {
				w.markMasked(address, short)
			} else {
				w.markBytewise(address, mask)
			}
		}
	case t.Kind() == abi.Array:
		w.markValues(t.Elem(), address, end)
	default:
		for ; address+t.Size_ <= end; address += t.Size_ {
			for _, field := range t.StructType().Fields {
				w.markValues(field.Typ, address+field.Offset, address+field.Offset+field.Typ.Size_)
			}
		}
	}
}

func (w *marker) scanTyped(object, size uintptr) {
	pg := pageAt((object - heap.base) >> pageShift)
	if pg.kind == pageLarge {
		w.markValues((*_type)(unsafe.Pointer(pg.mask)), object, object+size)
		return
	}
	isWhole := object+size <= heap.base+uintptr(pg.first+pg.count)<<pageShift
	if isWhole && *wordAt(object) != 0 {
		w.markValues((*_type)(unsafe.Pointer(*wordAt(object))), object+wordBytes, object+size)
	}
}

// scanObject marks what an object points to, but not the object.
func (w *marker) scanObject(address uintptr) {
	switch object, pg, _ := findObject(address); {
	case object == 0 || pg.kind == pagePlain:
	case pg.kind == pageShaped:
		w.markMasked(object, pg.mask)
	case pg.kind == pageTyped:
		w.scanTyped(object, uintptr(pg.size))
	default:
		w.scanTyped(object, uintptr(pg.count)<<pageShift)
	}
}

// drain scans up to so many items, and tells whether any are left.
func (w *marker) drain(budget int) bool {
	for ; w.top != w.base && budget > 0; budget-- {
		w.top -= unsafe.Sizeof(item{})
		if it := *(*item)(unsafe.Pointer(w.top)); it.address&1 == 0 {
			w.markMasked(it.address, it.mask)
		} else {
			w.scanTyped(it.address-1, it.mask)
		}
	}
	return w.top != w.base
}
