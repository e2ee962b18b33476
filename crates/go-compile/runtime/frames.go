package runtime

import "unsafe"

// Variables whose address is needed live on a second stack, which grows downwards through segments that never move.

type frameHeader struct {
	previous, limit uintptr
	// If odd, its other bits tell which of the words that follow are pointers. Else half of it is in longMasks.
	mask uintptr
}

// A segment is bytes in the heap. It is in its goroutine's list whether or not it is in use.
type segment struct {
	next   *segment
	memory unsafe.Pointer
	size   uintptr
}

const (
	leastSegment = 256
	mostSegment  = 1 << 20
)

// In order of number. The compiler fills it in.
var longMasks []struct{ number, record uint32 }

// Where a goroutine without frames points.
var noFrame = frameHeader{limit: 1 << 62, mask: 1}

func frameAt(address uintptr) *frameHeader { return (*frameHeader)(unsafe.Pointer(address)) }

// moreFrames gives room for a frame in the next segment. It must have no frame itself.
//
//go:noinline
func moreFrames(size uintptr) (frame, limit uintptr) {
	gp := getg()
	current, link, total := frameAt(regs().frame).limit, &gp.segments, uintptr(0)
	if current != noFrame.limit {
		for isCurrent := false; !isCurrent; link = &(*link).next {
			isCurrent = uintptr((*link).memory) == current
			total += (*link).size
		}
	}
	if *link == nil || (*link).size < size {
		if total > maxStackBytes {
			stackOverflow()
		}
		bytes := usableBytes(max(leastSegment, 2*size, min(total, mostSegment), total/4), nil)
		regs().locks++
		*link = &segment{memory: unsafe.Pointer(allocateQuietly(bytes, 0)), size: bytes}
		regs().cache.objects--
		regs().locks--
	}
	limit = uintptr((*link).memory)
	return limit + (*link).size - size, limit
}

var maxStackBytes uintptr = 1000000000

//aloop:provides runtime/debug.setMaxStack
func setMaxStack(bytes int) int {
	old := maxStackBytes
	maxStackBytes = uintptr(bytes)
	return int(old)
}

func stackOverflow() {
	print("runtime: goroutine stack exceeds ", maxStackBytes, "-byte limit\n")
	throw("stack overflow")
}

func markFrames(w *marker, frame uintptr) {
	for ; frame != 0; frame = frameAt(frame).previous {
		if mask, words := frameAt(frame).mask, frame+unsafe.Sizeof(noFrame); mask&1 != 0 {
			w.markMasked(words, mask>>1)
		} else {
			w.markBytewise(words, longMask(uint32(mask>>1)))
		}
	}
}

func longMask(number uint32) []byte {
	low, high := 0, len(longMasks)
	for high-low > 1 {
		if middle := (low + high) / 2; longMasks[middle].number <= number {
			low = middle
		} else {
			high = middle
		}
	}
	text := textRecord(longMasks[low].record)
	return unsafe.Slice(unsafe.StringData(text), len(text))
}
