package runtime

import (
	"internal/goarch"
	"internal/runtime/gc"
	"math/bits"
	"unsafe"
)

// For sizes that are known only at run time, there are three sets of classes. Those of the program's types follow.
const (
	plainClasses   = 0
	pointerClasses = gc.NumSizeClasses
	typedClasses   = 2 * gc.NumSizeClasses
	sizedClasses   = 3 * gc.NumSizeClasses
	// The most that one word of mask describes.
	maxShapedBytes = 64 * wordBytes
	maxAlloc       = 1 << (48 - 16*goarch.IsWasm)
)

// The compiler fills it in.
var shapedClasses []struct{ size, mask uintptr }

var classes []struct{ unswept uint32 }

// A run is zeroed room for objects of one class.
type run struct {
	next, end, size uintptr
	// The span that it is in, and the index of the first object after it.
	span, index uint32
}

// A cache belongs to one processor. A run for each class follows it.
type cache struct {
	// Not yet counted in the heap.
	bytes uintptr
	// Those of all its runs, used or not.
	objects, totalBytes uint64
	_                   uintptr
}

var zerobase uintptr

var smallIntegers [256]uint64

func classCount() uintptr { return sizedClasses + uintptr(len(shapedClasses)) }

func cacheBytes() uintptr { return unsafe.Sizeof(cache{}) + classCount()*unsafe.Sizeof(run{}) }

func (c *cache) run(class uintptr) *run {
	return (*run)(unsafe.Add(unsafe.Pointer(c), unsafe.Sizeof(cache{})+class*unsafe.Sizeof(run{})))
}

// release gives up the rest of each run.
func (c *cache) release() {
	for class := range classCount() {
		if r := c.run(class); r.span != 0 {
			c.objects -= uint64((r.end - r.next) / r.size)
			c.totalBytes -= uint64(r.end - r.next)
			*r = run{}
		}
	}
	heap.used += c.bytes
	c.bytes = 0
}

func initHeap() {
	heap.top, heap.epoch, heap.goal = 1, 1, leastGoal
	*(*slice)(unsafe.Pointer(&classes)) = slice{allocateForever(4 * classCount()), int(classCount()), int(classCount())}
	for index := range smallIntegers {
		smallIntegers[index] = uint64(index)
	}
	reserveHeap()
}

//go:nosplit
//go:noinline
func allocate(class uintptr) unsafe.Pointer {
	r := regs().cache.run(class)
	if p := r.next; p < r.end {
		r.next = p + r.size
		return unsafe.Pointer(p)
	}
	return refill(class)
}

//go:noinline
func refill(class uintptr) unsafe.Pointer {
	for mayCollect := true; ; mayCollect = false {
		c := regs().cache
		r := c.run(class)
		if r.span != 0 && r.sweep() {
			c.bytes += r.end - r.next
			c.totalBytes += uint64(r.end - r.next)
			c.objects += uint64(uint32(r.end-r.next) / uint32(r.size))
			r.next += r.size
			return unsafe.Pointer(r.next - r.size)
		}
		if mayCollect {
			collectIfDue(0)
		}
		onSystemStack(takeSpan, class, 0)
	}
}

// sweep moves on to the next objects that the last collection did not mark. The stack must not grow meanwhile, since
// its new room could come from this very run.
//
//go:nosplit
func (r *run) sweep() bool {
	first := uintptr(r.span)
	count := uintptr(pageAt(first).count) << pageShift * uintptr(pageAt(first).reciprocal) >> 32
	marks := heap.marks + first*marksPerPage
	start := skipMarks(marks, uintptr(r.index), count, true)
	end := skipMarks(marks, start, count, false)
	if start == end {
		r.index = uint32(count)
		return false
	}
	// A dead object's mark must not come to look current.
	memclr(unsafe.Pointer(marks+start), end-start)
	base := heap.base + first<<pageShift
	r.next, r.end, r.index = base+start*r.size, base+end*r.size, uint32(end)
	memclr(unsafe.Pointer(r.next), r.end-r.next)
	return true
}

// skipMarks gives the first index whose object is not as live, or as dead, as asked.
//
//go:nosplit
func skipMarks(marks, index, count uintptr, areLive bool) uintptr {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; index < count; index += 8 {
		different := uint64(*wordAt(marks + index)) ^ ones*uint64(heap.epoch)
		if !areLive {
			different = (different - ones) &^ different & highs
		}
		if different != 0 {
			return min(index+uintptr(bits.TrailingZeros64(different))/8, count)
		}
	}
	return count
}

func takeSpan(class, _ uintptr) uintptr {
	c := regs().cache
	lock(&heap.lock)
	heap.used += c.bytes
	c.bytes = 0
	first := uintptr(classes[class].unswept)
	if first != 0 {
		classes[class].unswept = pageAt(first).next
	} else {
		count, kind, size, mask := describeClass(class)
		first, _ = newSpan(count, kind, class, size, mask)
		memclr(unsafe.Pointer(heap.marks+first*marksPerPage), count<<pageShift/size)
	}
	unlock(&heap.lock)
	*c.run(class) = run{size: uintptr(pageAt(first).size), span: uint32(first)}
	return 0
}

func describeClass(class uintptr) (pages uintptr, kind uint8, size, mask uintptr) {
	if class >= sizedClasses {
		pages, size, mask = 1, shapedClasses[class-sizedClasses].size, shapedClasses[class-sizedClasses].mask
	} else {
		sizeClass := class % gc.NumSizeClasses
		pages, size = uintptr(gc.SizeClassToNPages[sizeClass]), max(uintptr(gc.SizeClassToSize[sizeClass]), leastObject)
		if class >= typedClasses {
			return pages, pageTyped, size, 0
		} else if class >= pointerClasses {
			mask = 1<<(size/wordBytes) - 1
		}
	}
	if mask == 0 {
		return pages, pagePlain, size, 0
	}
	return pages, pageShaped, size, mask
}

func sizeClassOf(size uintptr) uintptr {
	if size <= gc.SmallSizeMax-8 {
		return uintptr(gc.SizeToSizeClass8[(size+7)/8])
	}
	return uintptr(gc.SizeToSizeClass128[(size-gc.SmallSizeMax+127)/128])
}

// headerBytes is how much room the type takes before so many bytes of its values.
func headerBytes(size uintptr, t *_type) uintptr {
	if t == nil || t.PtrBytes == 0 || t.Size_ == wordBytes && size <= maxShapedBytes {
		return 0
	}
	return wordBytes
}

// usableBytes is the size of the object that would be given for a size.
func usableBytes(size uintptr, t *_type) uintptr {
	header := headerBytes(size, t)
	if size+header > gc.MaxSmallSize {
		return alignUp(size, pageBytes)
	}
	return uintptr(gc.SizeClassToSize[sizeClassOf(size+header)]) - header
}

// mallocgc makes room for values of a type, or for bytes if that is nil.
func mallocgc(size uintptr, t *_type, needsZeros bool) unsafe.Pointer {
	header := headerBytes(size, t)
	switch {
	case size == 0:
		return unsafe.Pointer(&zerobase)
	case size+header > gc.MaxSmallSize:
		return allocateLarge(size, t, needsZeros)
	case header != 0:
		p := allocate(typedClasses + sizeClassOf(size+header))
		*(*uintptr)(p) = uintptr(unsafe.Pointer(t))
		return unsafe.Add(p, wordBytes)
	case t != nil && t.PtrBytes != 0:
		return allocate(pointerClasses + sizeClassOf(size))
	}
	return allocate(plainClasses + sizeClassOf(size))
}

func allocateLarge(size uintptr, t *_type, needsZeros bool) unsafe.Pointer {
	size = alignUp(size, pageBytes)
	collectIfDue(size)
	if t != nil && t.PtrBytes == 0 {
		t = nil
	}
	address := onSystemStack(takeLargeSpan, size, uintptr(unsafe.Pointer(t)))
	if address&1 == 0 && (needsZeros || t != nil) {
		memclr(unsafe.Pointer(address), size)
	}
	return unsafe.Pointer(address &^ 1)
}

// takeLargeSpan gives its address, plus one if it is zero.
func takeLargeSpan(size, t uintptr) uintptr {
	kind, c := uint8(pageLarge), regs().cache
	if t == 0 {
		kind = pagePlain
	}
	c.objects++
	c.totalBytes += uint64(size)
	lock(&heap.lock)
	first, isFresh := newSpan(size>>pageShift, kind, 0, 0, t)
	heap.used += size
	unlock(&heap.lock)
	if isFresh {
		return heap.base + first<<pageShift + 1
	}
	return heap.base + first<<pageShift
}

// allocateQuietly gives bytes for a stack. No collection starts, since the caller's frame is not ready for one.
func allocateQuietly(size, _ uintptr) uintptr {
	regs().locks++
	p := mallocgc(size, nil, false)
	regs().locks--
	regs().cache.objects--
	return uintptr(p)
}

//aloop:provides internal/runtime/maps.newobject reflect.unsafe_New internal/reflectlite.unsafe_New
func newobject(t *_type) unsafe.Pointer { return mallocgc(t.Size_, t, true) }

//aloop:provides internal/runtime/maps.newarray reflect.unsafe_NewArray
func newarray(t *_type, count int) unsafe.Pointer {
	size, fits := arrayBytes(t, count)
	if !fits {
		panic(plainError("runtime: allocation size out of range"))
	}
	return mallocgc(size, t, true)
}

func arrayBytes(t *_type, count int) (uintptr, bool) {
	if uintptr(count)|t.Size_ < 1<<16 {
		return uintptr(count) * t.Size_, true
	}
	high, size := bits.Mul64(uint64(t.Size_), uint64(count))
	return uintptr(size), high == 0 && size <= maxAlloc && count >= 0
}

func boxWord(word uint64) unsafe.Pointer {
	if word < uint64(len(smallIntegers)) {
		return unsafe.Pointer(&smallIntegers[word])
	}
	box := allocate(plainClasses + 1)
	*(*uint64)(box) = word
	return box
}
