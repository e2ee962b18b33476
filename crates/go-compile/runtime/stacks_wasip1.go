package runtime

import "unsafe"

// The engine's stack cannot be read or switched. So functions keep what must outlive a call in spill frames, which are
// rows of two 32-bit pointers and one scalar, and grow down from spillBase. A goroutine stops by returning from all its
// functions, which note their frames on the way. These are saved, and each is resumed when the one above it returns.

const (
	spillBase = 64 << 10
	// Past this, a recursive function sheds the stack. The engine's own then holds about 20 times as much.
	spillLimit = spillBase - 20<<10
	rowBytes   = 16
	// The site where a recovered panic goes on.
	landingSite = 1
)

// These two are WebAssembly globals. The first starts at spillBase. The second is -1 while functions unwind, and the site while one is resumed.
var spillTop, unwinding int32

// What a function gave, for its caller to take as it resumes. Engines allow no more results.
var resumedResults [1000]uint64

// A savedFrame follows the rows of a frame. It is a row itself, and its first two fields are too small for pointers.
type savedFrame struct {
	site, rows    uint32
	code, resumer uint32
}

var noted struct {
	count  uintptr
	frames [2 * spillBase / rowBytes]struct {
		savedFrame
		address uint32
	}
}

// What a goroutine has of the machine.
type machine struct {
	// Its saved frames, the outermost first.
	stack          unsafe.Pointer
	used, capacity uintptr
	// What an exported function gave.
	result uint64
}

// The compiler supplies it: whether it has written the tables of functions and lines.
func recordsCalls() bool

// unwind returns when the goroutine is next run.
//
//go:noinline
func unwind() { unwinding = -1 }

//go:nosplit
//go:noinline
func noteFrame(address, site, rows, code, resumer uint32) {
	// Those without rows are only for tracebacks.
	if rows != 0 || noted.count < spillBase/rowBytes {
		f := &noted.frames[noted.count]
		f.site, f.rows, f.code, f.resumer, f.address = site, rows, code, resumer, address
		noted.count++
	}
}

// shedStack tells whether all the goroutine's frames are saved now.
//
//go:noinline
func shedStack() bool {
	if regs().locks != 0 || !isOnGoroutine() {
		return false
	}
	stop(requestNothing)
	return true
}

func copyRows(to, from unsafe.Pointer, bytes uintptr) {
	for at := uintptr(0); at < bytes; at += rowBytes {
		moveTwo(unsafe.Add(to, at), unsafe.Add(from, at), 0, 0)
	}
}

func (gp *g) saveNotedFrames() {
	for noted.count > 0 {
		noted.count--
		f := &noted.frames[noted.count]
		bytes := uintptr(f.rows) * rowBytes
		if gp.used+bytes+rowBytes > gp.capacity {
			gp.growStack(gp.used + bytes + rowBytes)
		}
		copyRows(unsafe.Add(gp.stack, gp.used), unsafe.Pointer(uintptr(f.address)), bytes)
		gp.used += bytes + rowBytes
		*gp.frameBelow(gp.used) = f.savedFrame
	}
}

//go:noinline
func (gp *g) growStack(size uintptr) {
	if size > maxStackBytes {
		stackOverflow()
	}
	gp.capacity = usableBytes(max(2*size, 256), nil)
	larger := unsafe.Pointer(allocateQuietly(gp.capacity, 0))
	memmove(larger, gp.stack, gp.used)
	gp.stack = larger
}

func (gp *g) frameBelow(depth uintptr) *savedFrame {
	return (*savedFrame)(unsafe.Add(gp.stack, depth-rowBytes))
}

func (f *savedFrame) bytes() uintptr { return uintptr(f.rows+1) * rowBytes }

//go:nosplit
func (gp *g) resumeFrame() {
	f := gp.frameBelow(gp.used)
	gp.used -= f.bytes()
	bytes := f.bytes() - rowBytes
	copyRows(unsafe.Pointer(uintptr(spillTop)-bytes), unsafe.Add(gp.stack, gp.used), bytes)
	unwinding = int32(f.site)
	callCode(uintptr(f.resumer), unsafe.Pointer(uintptr(f.code)), nil)
}

func land(a *anchor) {
	sched.landing = a
	stop(requestLanding)
}

// dropFramesAbove leaves the frame that has an anchor. Its first scalar is the address of its slots.
func (gp *g) dropFramesAbove(a *anchor) {
	for {
		f := gp.frameBelow(gp.used)
		if uintptr(f.code) == a.pc && uintptr(load64(gp.stack, gp.used-f.bytes()+8)) == a.frame {
			f.site, resumedResults[0] = landingSite, uint64(uintptr(unsafe.Pointer(a)))
			return
		}
		gp.used -= f.bytes()
	}
}

func (w *marker) markRows(address, end uintptr) {
	for ; address < end; address += rowBytes {
		w.mark(uintptr(load32(unsafe.Pointer(address), 0)))
		w.mark(uintptr(load32(unsafe.Pointer(address), 4)))
	}
}

// markStack gives the bytes in use.
func markStack(w *marker, gp *g) uintptr {
	if gp == sched.current {
		gp.frame = regs().frame
		w.markRows(uintptr(spillTop), spillBase)
	}
	markFrames(w, gp.frame)
	w.markRows(uintptr(gp.stack), uintptr(gp.stack)+gp.used)
	return gp.used
}

// pushFrame makes a frame on the second stack.
//
//go:noinline
func pushFrame(size, mask uintptr) uintptr {
	previous := regs().frame
	frame, limit := previous-size, frameAt(previous).limit
	if int(frame) < int(limit) {
		frame, limit = moreFrames(size)
	}
	*frameAt(frame), regs().frame = frameHeader{previous, limit, mask}, frame
	return frame
}

// A walker goes through saved frames. Its addresses are a function's index and twice the number of a site.
type walker struct {
	gp *g
	// It is nil past the last frame.
	function  *function
	pc, depth uintptr
}

// here saves the stack, and gives its depth with the caller's frame.
//
//go:noinline
func here() (_, depth uintptr) {
	if recordsCalls() && shedStack() {
		depth = getg().used
	}
	return getg().pcBelow(depth), getg().depthBelow(depth)
}

func (gp *g) pcBelow(depth uintptr) uintptr {
	if depth == 0 || !recordsCalls() {
		return 0
	}
	return uintptr(gp.frameBelow(depth).code)<<codeShift | 2*uintptr(gp.frameBelow(depth).site)
}

func (gp *g) depthBelow(depth uintptr) uintptr {
	if depth == 0 {
		return 0
	}
	return depth - gp.frameBelow(depth).bytes()
}

func walkHere(pc, depth uintptr) walker { return walker{getg(), findFunction(pc), pc, depth} }

func walkStopped(gp *g) walker {
	w := walker{gp: gp, depth: gp.used}
	w.next()
	return w
}

func (w *walker) next() {
	w.pc, w.depth = w.gp.pcBelow(w.depth), w.gp.depthBelow(w.depth)
	w.function = findFunction(w.pc)
}

func isInSystemCall(*g) bool { return false }
